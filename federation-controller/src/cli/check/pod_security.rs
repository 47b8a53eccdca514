//! Has the API server judge pods by a level of pod security, since each release of Kubernetes has its own rules.
//!
//! Each distinct pod is created as a dry run, in some namespace that enforces or warns at that level.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use http::header::WARNING;
use kube::api::{Patch, PatchParams, PostParams};
use kube::core::{Request, Status};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::findings::Subject;
use super::survey::Survey;
use crate::api::PodSecurity;
use crate::cli::site::Site;
use crate::object::Object;
use crate::plan::address::Kind;
use crate::plan::finding::some_of;
use crate::plan::observed::{ENFORCE, Namespace, WARN};
use crate::runtime::transport::Built;

/// How many namespaces to try, since one may be exempt.
const TRIES: usize = 5;
const AT_ONCE: usize = 8;
/// What pod security does not look at, and what would tie a pod to its own namespace, set it apart from its like, or is secret.
const LEFT_OUT: &str = "serviceAccount serviceAccountName imagePullSecrets priority priorityClassName preemptionPolicy overhead \
    nodeName nodeSelector affinity tolerations topologySpreadConstraints schedulingGates hostname subdomain resourceClaims \
    resources ephemeralContainers targetContainerName command args env envFrom volumeMounts volumeDevices dnsConfig dnsPolicy hostAliases";
/// A pod that has more left than this is not kept.
const LARGEST_SAMPLE: usize = 64 << 10;

/// The tenants' pods and templates, each distinct one with the objects that have it.
#[derive(Default)]
pub struct Samples(BTreeMap<Option<String>, Vec<Subject>>);

impl Samples {
    pub fn add(&mut self, subject: &Subject, pod: &Object) {
        self.0.entry(sample(pod)).or_default().push(subject.clone());
    }

    /// The objects in these namespaces that break the level, each with the server's words. What it cannot judge goes to `notes`.
    pub async fn violations(
        &self,
        site: &Site,
        survey: &Survey,
        (level, namespaces): (PodSecurity, &BTreeSet<&str>),
        notes: &mut BTreeSet<String>,
    ) -> Result<Vec<(Subject, String)>> {
        let is_concerned = |subject: &&Subject| namespaces.contains(subject.namespace.as_str());
        let too_large: Vec<_> = self
            .0
            .get(&None)
            .into_iter()
            .flatten()
            .filter(is_concerned)
            .map(Subject::to_string)
            .collect();
        notes.extend((!too_large.is_empty()).then(|| {
            format!(
                "The pods of {} are too large to try against pod security.",
                some_of(&too_large)
            )
        }));
        let samples: Vec<_> = self
            .0
            .iter()
            .filter_map(|(pod, subjects)| Some((pod.as_ref()?, subjects)))
            .filter(|(_, subjects)| subjects.iter().any(|it| is_concerned(&it)))
            .collect();
        if level == PodSecurity::Privileged || samples.is_empty() {
            return Ok(Vec::new());
        }
        let Some(judge) = find_judge(site, survey, level).await? else {
            let level_name = level.as_str();
            notes.insert(format!(
                "No namespace enforces or warns at {level_name}, so the API server judged only the pods that exist by it, and no \
                 workload that has none now. To have those judged, label any namespace {WARN}={level_name}."
            ));
            return of_existing_pods(site, level, namespaces).await;
        };
        let asked = stream::iter(&samples).map(|(pod, _)| try_pod(site, judge, pod));
        let answers: Vec<_> = asked.buffered(AT_ONCE).try_collect().await?;
        let mut found = Vec::new();
        let mut unjudged = Vec::new();
        for ((_, subjects), answer) in samples.iter().zip(answers) {
            let subjects = subjects.iter().filter(is_concerned);
            match answer.violation(level) {
                Some(words) => {
                    found.extend(subjects.map(|subject| (subject.clone(), words.to_owned())))
                }
                None if answer.came_too_early() => {
                    unjudged.extend(subjects.map(Subject::to_string))
                }
                None => {}
            }
        }
        notes.extend((!unjudged.is_empty()).then(|| {
            format!(
                "The API server refuses the pods of {} before pod security judges them.",
                some_of(&unjudged)
            )
        }));
        Ok(found)
    }
}

/// Its fields are not typed, since a later Kubernetes may judge some that this program does not know.
fn sample(pod: &Object) -> Option<String> {
    type Fields<'a> = BTreeMap<&'a str, &'a RawValue>;
    let trim = |fields: &mut Fields<'_>| {
        fields.retain(|field, _| !LEFT_OUT.split_whitespace().any(|name| name == *field))
    };
    let mut spec: Fields<'_> = pod.spec();
    let mut lists = [
        "containers",
        "ephemeralContainers",
        "initContainers",
        "volumes",
    ]
    .map(|list| {
        spec.remove(list)
            .and_then(|list| serde_json::from_str::<Vec<Fields<'_>>>(list.get()).ok())
            .unwrap_or_default()
    });
    trim(&mut spec);
    lists.iter_mut().flatten().for_each(trim);
    let size = |fields: &Fields<'_>| {
        fields
            .iter()
            .map(|(field, value)| field.len() + value.get().len())
            .sum::<usize>()
    };
    if lists
        .iter()
        .flatten()
        .chain([&spec])
        .map(size)
        .sum::<usize>()
        > LARGEST_SAMPLE
    {
        return None;
    }
    let [containers, ephemeral, init, mut volumes] = lists;
    let with_probe = |container: Fields<'_>| {
        let mut container = json!(container);
        container["image"] = "probe".into();
        container
    };
    // Admission gives each pod one of these, under a name of its own.
    volumes.retain(|volume| !volume.contains_key("projected"));
    let mut spec = json!(spec);
    spec["containers"] = containers
        .into_iter()
        .chain(ephemeral)
        .map(with_probe)
        .collect::<Value>();
    spec["initContainers"] = init.into_iter().map(with_probe).collect::<Value>();
    spec["volumes"] = json!(volumes);
    let mut annotations = pod.metadata.annotations.clone().unwrap_or_default();
    annotations.retain(|key, _| key.contains(".security."));
    let metadata = json!({"generateName": "probe-", "annotations": annotations});
    Some(json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}).to_string())
}

/// A namespace in which a pod that breaks just this level is seen to break it.
async fn find_judge<'a>(
    site: &Site,
    survey: &'a Survey,
    level: PodSecurity,
) -> Result<Option<&'a str>> {
    let known_bad = json!({"spec": {"hostPID": level == PodSecurity::Baseline, "containers": [{"name": "probe"}]}});
    let living = || {
        survey
            .inventory
            .namespaces
            .values()
            .filter(|namespace| !namespace.is_terminating())
    };
    let labelled = |key| {
        living()
            .filter(move |namespace: &&Namespace| namespace.mark(key) == Some(level.as_str()))
            .take(TRIES)
    };
    for namespace in labelled(ENFORCE)
        .chain(labelled(WARN))
        .chain(survey.inventory.namespaces.get("default"))
    {
        let answer = try_pod(
            site,
            &namespace.meta.name,
            &sample(&Object::of(&known_bad)).unwrap_or_default(),
        )
        .await?;
        if answer
            .violations()
            .any(|(broken, _)| broken == level.as_str())
        {
            return Ok(Some(&namespace.meta.name));
        }
    }
    Ok(None)
}

/// A dry run of raising a namespace's level names the first pod that breaks each rule.
async fn of_existing_pods(
    site: &Site,
    level: PodSecurity,
    namespaces: &BTreeSet<&str>,
) -> Result<Vec<(Subject, String)>> {
    let patch = Patch::Merge(json!({"metadata": {"labels": {ENFORCE: level.as_str()}}}));
    let mut found = Vec::new();
    for &name in namespaces {
        let request = Request::new(Kind::Namespace.path("")).patch(
            name,
            &PatchParams::default().dry_run(),
            &patch,
        );
        let warnings = ask(site, request).await?.warnings;
        let after_heading = warnings
            .iter()
            .skip_while(|warning| !warning.starts_with("existing pods in namespace"))
            .skip(1);
        for (pods, words) in after_heading.filter_map(|warning| warning.split_once(": ")) {
            let first = pods.split(' ').next().unwrap_or_default();
            found.push((
                Subject {
                    kind: "Pod".into(),
                    namespace: name.into(),
                    name: first.into(),
                },
                words.into(),
            ));
        }
    }
    Ok(found)
}

struct Answer {
    refusal: Option<String>,
    warnings: Vec<String>,
}

impl Answer {
    /// Each level that it says is broken, and how.
    fn violations(&self) -> impl Iterator<Item = (&str, &str)> {
        self.refusal
            .iter()
            .chain(&self.warnings)
            .filter_map(|said| {
                let (policy, words) = said.split_once(" PodSecurity \"")?.1.split_once("\": ")?;
                Some((policy.split_once(':')?.0, words))
            })
    }

    /// What breaks `baseline` breaks `restricted` too.
    fn violation(&self, level: PodSecurity) -> Option<&str> {
        let mut violations = self.violations();
        violations
            .find(|(broken, _)| {
                [level, PodSecurity::Baseline]
                    .map(PodSecurity::as_str)
                    .contains(broken)
            })
            .map(|it| it.1)
    }

    fn came_too_early(&self) -> bool {
        let later_steps = [
            "PodSecurity",
            "ValidatingAdmissionPolicy",
            "admission webhook",
            "quota",
        ];
        self.refusal
            .as_ref()
            .is_some_and(|refusal| !later_steps.iter().any(|step| refusal.contains(step)))
    }
}

async fn try_pod(site: &Site, namespace: &str, pod: &str) -> Result<Answer> {
    let dry_run = PostParams {
        dry_run: true,
        field_manager: None,
    };
    ask(
        site,
        Request::new(Kind::Pod.path(namespace)).create(&dry_run, pod.into()),
    )
    .await
}

async fn ask(site: &Site, request: Built) -> Result<Answer> {
    let explain = |error| site.explain("try a pod as a dry run", error);
    let (head, body) = site
        .client
        .send(request?.map(Into::into))
        .await
        .map_err(explain)?
        .into_parts();
    let warnings = head.headers.get_all(WARNING).iter();
    let warnings = warnings.filter_map(|header| {
        serde_json::from_slice(header.as_bytes().strip_prefix(b"299 - ")?).ok()
    });
    let body = body.collect_bytes().await.map_err(explain)?;
    let refusal = (!head.status.is_success())
        .then(|| serde_json::from_slice::<Status>(&body))
        .transpose()?;
    match refusal {
        // Neither says anything of the pod.
        Some(status) if status.code >= 429 || status.message.contains("is forbidden: User") => {
            Err(explain(kube::Error::Api(status.boxed())))
        }
        refusal => Ok(Answer {
            refusal: refusal.map(|status| status.message),
            warnings: warnings.collect(),
        }),
    }
}
