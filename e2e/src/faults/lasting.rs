//! One kind of write fails for good, and all that is taken away without that write must still be.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use federation_tests::actor::reason;
use federation_tests::address::path;
use federation_tests::manifests::{cpus, pod, stuck};
use federation_tests::wait::{caught, each};
use federation_tests::{Value, eventually, json, text};
use parking_lot::Mutex;

use super::loans;
use super::rig::Rig;
use super::run::Run;
use crate::proxy::{Fault, Write};

pub const FAULTS: [Fault; 2] = [Fault::Status(403), Fault::Hang];
const GROUPS: [&str; 6] = ["suspended", "revoked", "parked", "cut", "deleted", "ended"];
/// No condition goes on telling of these.
const UNREPORTED: [&str; 5] = [
    // Reports themselves.
    "PUT clusternss/status",
    "POST events",
    "PUT clusterviews",
    // The controller manager makes up for the first, and a deletion for the second.
    "PUT resourcequotas/status",
    "POST pods/eviction",
];
/// The cut, the notice, and the right to evict. If the eviction itself fails, the pod is deleted.
const NEEDED_TO_EVICT: [&str; 3] = [
    "PUT resourcequotas",
    "PATCH namespaces",
    "POST rolebindings",
];
/// Only the suspension of the whole `Cluster` makes these.
const ONLY_AT_THE_END: [&str; 2] = ["DELETE clusterrolebindings", "POST clusterrolebindings"];

/// One federation's lasting fault, and the kinds of write that it has seen.
#[derive(Default)]
struct Script {
    fault: Option<(String, Fault)>,
    seen: BTreeSet<String>,
}

pub struct Saboteur {
    rig: Rig,
    scripts: Arc<Mutex<HashMap<String, Script>>>,
}

/// A federation in which writes of one kind, such as `DELETE rolebindings`, fail.
struct Case<'a> {
    run: Run,
    kind: &'a str,
}

impl Saboteur {
    pub fn start(program: &Path) -> Result<Self> {
        let rig = Rig::start(program, &[])?;
        let scripts = Arc::<Mutex<HashMap<String, Script>>>::default();
        let judged = scripts.clone();
        rig.proxy.rules().judge = Some(Box::new(move |write| {
            let mut scripts = judged.lock();
            let kind = kind_of(write);
            let names =
                |name: &str| write.path.contains(name) || write.body.contains(&format!("\"{name}"));
            let (_, script) = scripts
                .iter_mut()
                .find(|(federation, _)| names(federation))?;
            script.seen.insert(kind.clone());
            script
                .fault
                .as_ref()
                .filter(|(broken, _)| *broken == kind)
                .map(|(_, fault)| *fault)
        }));
        Ok(Self { rig, scripts })
    }

    /// The kinds of write that the story makes when nothing fails.
    pub fn kinds(&self) -> Result<Vec<String>> {
        let seen = self.play(&[""], Fault::Hang)?;
        Ok(seen.into_iter().flatten().collect())
    }

    /// Plays the story once for each kind, all at once. Returns the kinds of write that each play saw.
    pub fn play(&self, kinds: &[impl AsRef<str>], fault: Fault) -> Result<Vec<BTreeSet<String>>> {
        let cases: Vec<_> = kinds
            .iter()
            .map(|kind| Case {
                run: self.rig.run(),
                kind: kind.as_ref(),
            })
            .collect();
        let all = |act: &(dyn Fn(&Case<'_>) + Sync)| {
            let one = |case: &Case<'_>| {
                caught(|| act(case)).with_context(|| {
                    format!("{} under {fault:?} at {}", case.run.federation, case.kind)
                })
            };
            self.rig
                .during(|| (), || each(cases.len(), &cases, one))
                .flatten()
        };
        all(&|case| case.prepare())?;
        let script = |case: &Case<'_>| Script {
            fault: Some((case.kind.into(), fault)),
            seen: BTreeSet::new(),
        };
        self.scripts.lock().extend(
            cases
                .iter()
                .map(|case| (case.run.federation.clone(), script(case))),
        );
        let check_report = |case: &Case<'_>, is_last: bool| {
            if !case.kind.is_empty()
                && !UNREPORTED.contains(&case.kind)
                && is_last == ONLY_AT_THE_END.contains(&case.kind)
            {
                case.until_reported();
            }
        };
        all(&|case| case.take_from_groups())?;
        all(&|case| check_report(case, false))?;
        self.rig.crash()?;
        all(&|case| case.take_from_federation())?;
        all(&|case| check_report(case, true))?;
        self.rig.verdict()?;
        let mut scripts = self.scripts.lock();
        Ok(cases
            .iter()
            .map(|case| {
                scripts
                    .remove(&case.run.federation)
                    .unwrap_or_default()
                    .seen
            })
            .collect())
    }
}

impl Case<'_> {
    fn prepare(&self) {
        let run = &self.run;
        run.register_with(json!({
            "budget": {"requests.cpu": 20}, "systemQuota": {"pods": 5}, "reclaimAfter": "1s", "groupDefaults": {"memberAccess": "Edit"},
        }));
        GROUPS
            .iter()
            .for_each(|group| run.group(group, 2, "Provisioned"));
        for group in ["suspended", "revoked", "parked"] {
            run.change(
                &run.owner(group),
                json!({"members": {"users": {"ada": "Edit", "bob": "Edit", "eve": "View"}}}),
            );
            run.until(
                &format!("rolebindings/{}/slate:viewers", run.name(group)),
                Value::is_object,
            );
            run.until(
                &format!("rolebindings/{}/slate:editors", run.name(group)),
                Value::is_object,
            );
        }
        loans::queue_two_pods(run, "cut");
        run.admin
            .run_pod(&run.pod("revoked", "job"), pod(json!({"cpu": 1})));
        run.until(
            &format!("limitranges/{}/slate", run.federation),
            Value::is_object,
        );
        run.admin.patch(
            &format!("rolebindings/{0}/{0}", run.name("suspended")),
            stuck(),
        );
    }

    /// Every owner is first given repairs to make, so that its giving is in trouble when the taking comes.
    fn take_from_groups(&self) {
        let run = &self.run;
        let admin = &self.run.admin;
        let old_hash = token_hash(&admin.get(&run.cluster())).clone();
        for group in GROUPS.map(|group| run.name(group)) {
            admin.delete(&format!("limitranges/{group}/slate"));
            admin.patch(
                &format!("networkpolicies/{group}/slate"),
                json!({"spec": {"ingress": [{}]}}),
            );
        }
        admin.delete(&format!("limitranges/{}/slate", run.federation));
        ["suspended", "parked", "cut"].iter().for_each(|group| {
            admin.delete(&format!(
                "secrets/{}/{}-kubeconfig",
                run.federation,
                run.name(group)
            ))
        });
        run.create(&run.owner("new"), json!({}));

        run.change(
            &run.cluster(),
            json!({"groups": {run.name("suspended"): {"suspended": true}}}),
        );
        run.change(&run.owner("cut"), cpus(1));
        run.change(
            &run.owner("ended"),
            json!({"term": {"until": "2020-01-01"}}),
        );
        run.change(
            &run.owner("revoked"),
            json!({"members": {"users": {"ada": null}}}),
        );
        loans::finish(run, &run.pod("revoked", "job"));
        admin.delete(&run.owner("deleted"));
        admin
            .request(
                "DELETE",
                &path(&run.owner("parked")),
                &json!({"propagationPolicy": "Orphan"}),
            )
            .expect("a deletion");
        self.revoke(1);
        self.until_shut(&run.name("suspended"), "slateci.io/suspended");
        self.until_shut(&run.name("parked"), "slateci.io/parked");
        self.unless(
            "PUT resourcequotas",
            &format!("resourcequotas/{}/slate", run.name("cut")),
            |quota| quota["spec"]["hard"]["requests.cpu"] == "1",
        );
        self.unless(
            "PUT resourcequotas",
            &format!("resourcequotas/{}/slate", run.name("ended")),
            |quota| quota["spec"]["hard"]["pods"] == "0",
        );
        self.unless(
            "PUT rolebindings",
            &format!("rolebindings/{}/slate:editors", run.name("revoked")),
            |binding| !binding["subjects"].to_string().contains("ada"),
        );
        if !NEEDED_TO_EVICT.contains(&self.kind) {
            run.until(&run.pod("cut", "second"), Value::is_null);
        }
        if self.kind.is_empty() {
            run.until(&run.owner("new"), |group| reason(group) == "Provisioned");
            run.until(&run.cluster(), |cluster| *token_hash(cluster) != old_hash);
            run.until(&run.owner("deleted"), Value::is_null);
        }
    }

    fn take_from_federation(&self) {
        let run = &self.run;
        self.revoke(2);
        run.change(&run.cluster(), json!({"suspended": true}));
        [run.federation.clone(), run.name("revoked"), run.name("cut")]
            .iter()
            .for_each(|name| self.until_shut(name, "slateci.io/suspended"));
        self.unless(
            "DELETE clusterrolebindings",
            &format!("clusterrolebindings/{}", run.federation),
            Value::is_null,
        );
        self.unless(
            "POST clusterrolebindings",
            &format!("clusterrolebindings/slate:suspended:{}", run.federation),
            Value::is_object,
        );
    }

    fn revoke(&self, revision: u32) {
        let run = &self.run;
        for (owner, account) in [
            (run.owner("revoked"), run.name("revoked")),
            (run.cluster(), run.federation.clone()),
        ] {
            let account = format!("serviceaccounts/{}/{account}", run.federation);
            let old = run.admin.uid(&account);
            run.change(&owner, json!({"credentialsRevision": revision}));
            self.unless("DELETE serviceaccounts", &account, |account| {
                account["metadata"]["uid"] != old
            });
        }
    }

    fn until_shut(&self, namespace: &str, label: &str) {
        self.unless(
            "PATCH namespaces",
            &format!("namespaces/{namespace}"),
            |namespace| namespace["metadata"]["labels"][label] == "true",
        );
        for binding in ["slate:members", "slate:viewers", "slate:editors"] {
            self.unless(
                "DELETE rolebindings",
                &format!("rolebindings/{namespace}/{binding}"),
                Value::is_null,
            );
        }
        // Only a patch takes a tenant's finalizer off.
        if self.kind != "PATCH rolebindings" {
            self.unless(
                "DELETE rolebindings",
                &format!("rolebindings/{namespace}/{namespace}"),
                Value::is_null,
            );
        }
        if label.ends_with("suspended") {
            let quota = format!("resourcequotas/{namespace}/slate-suspended");
            self.unless("POST resourcequotas", &quota, |quota| {
                quota["status"]["hard"]["pods"] == "0"
            });
        }
    }

    /// Waits for an effect, unless it needs the very write that fails.
    fn unless(&self, needed: &str, address: &str, test: impl Fn(&Value) -> bool) {
        if self.kind != needed {
            self.run.until(address, test);
        }
    }

    fn until_reported(&self) {
        // `Metered` tells of the meter's writes, and `Ready` of the others.
        let is_about_it = |condition: &Value| {
            condition["reason"] == "ApiError"
                && ["a fault from the proxy", "no answer within"]
                    .iter()
                    .any(|cause| text(&condition["message"]).contains(cause))
        };
        let names_it = |owner: &Value| {
            let conditions = owner["status"]["conditions"].as_array();
            conditions.into_iter().flatten().any(is_about_it)
        };
        eventually(
            &format!("a condition names the failure of {}", self.kind),
            || {
                let groups = self
                    .run
                    .admin
                    .list(&format!("clusternss/{}", self.run.federation));
                groups.iter().any(names_it) || names_it(&self.run.admin.get(&self.run.cluster()))
            },
        );
    }
}

fn token_hash(cluster: &Value) -> &Value {
    &cluster["metadata"]["annotations"]["slateci.io/token-hash"]
}

/// The method, the resource and any subresource.
fn kind_of(write: &Write) -> String {
    let segments: Vec<_> = write
        .path
        .split('/')
        .skip(if write.path.starts_with("/api/") {
            3
        } else {
            4
        })
        .collect();
    let own = if segments.len() > 2 && segments[0] == "namespaces" {
        &segments[2..]
    } else {
        &segments[..]
    };
    format!(
        "{} {}",
        write.method,
        own.iter().copied().step_by(2).collect::<Vec<_>>().join("/")
    )
}
