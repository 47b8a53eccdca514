//! All that exists for one federation, without what differs from run to run.

use std::collections::{BTreeMap, BTreeSet};

use federation_tests::actor::{name, reason};
use federation_tests::{Value, json, text};

use super::history::History;
use super::run::Run;

/// The built-in kinds of which the controller makes objects.
pub const PARTS: [&str; 8] = [
    "namespaces",
    "resourcequotas",
    "limitranges",
    "networkpolicies",
    "rolebindings",
    "clusterrolebindings",
    "serviceaccounts",
    "secrets",
];

pub struct State(BTreeMap<String, String>);

impl State {
    pub fn of(run: &Run, history: &History) -> Self {
        let federation = &run.federation;
        let labelled = PARTS.into_iter().chain(["clusterviews", "groupusages"]);
        let parts = labelled.map(|kind| {
            (
                kind,
                format!("{kind}?labelSelector=slateci.io/cluster={federation}"),
            )
        });
        let others = [
            (
                "leases",
                "leases/kube-system?fieldSelector=metadata.name=federation-controller-meter".into(),
            ),
            (
                "clusters",
                format!("clusters?fieldSelector=metadata.name={federation}"),
            ),
            (
                "clusternss",
                format!("clusternss?fieldSelector=metadata.namespace={federation}"),
            ),
        ];
        let mut entries = vec![(
            "namespaces created and deleted".to_owned(),
            json!(history.namespace_counts(federation)),
        )];
        for (kind, address) in parts.chain(others) {
            // From the API server's cache: etcd would decode every federation's objects for each list.
            let objects = federation_tests::eventually("the API server answers", || {
                run.admin.try_get(&format!("{address}&resourceVersion=0"))
            });
            // A crash can leave a record that has only its gap.
            let is_gap_only = |object: &&Value| {
                kind == "groupusages" && keys(&object["status"]["hours"]).is_empty()
            };
            let entry = |object: &Value| {
                let mut object = object.clone();
                without_times(kind, &mut object);
                (
                    format!(
                        "{kind}/{}/{}",
                        text(&object["metadata"]["namespace"]),
                        name(&object)
                    ),
                    essence(object),
                )
            };
            entries.extend(
                objects["items"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .filter(|object| !is_gap_only(object))
                    .map(entry),
            );
        }
        Self(
            entries
                .into_iter()
                .map(|(key, value)| {
                    (
                        key.replace(federation, "F"),
                        value.to_string().replace(federation, "F"),
                    )
                })
                .collect(),
        )
    }

    /// The first difference, if there is one.
    pub fn compare(&self, expected: &Self) -> Result<(), String> {
        let differing = self
            .0
            .keys()
            .chain(expected.0.keys())
            .find(|key| self.0.get(*key) != expected.0.get(*key));
        let [found, wanted] = [self, expected].map(|state| {
            differing
                .and_then(|key| state.0.get(key))
                .map_or("absent".into(), |value| value.replace('"', ""))
        });
        differing.map_or(Ok(()), |key| {
            Err(format!("{key} is {found} and should be {wanted}"))
        })
    }
}

/// Of times and hours, keeps only which there are. The journeys and the watcher judge their amounts.
fn without_times(kind: &str, object: &mut Value) {
    match kind {
        // Its heartbeats are about all federations.
        "leases" => {
            object["metadata"]["annotations"].take();
            object["spec"] = object["spec"]["acquireTime"].is_string().into();
        }
        "groupusages" => {
            let status = object["status"].take();
            let days = status["hours"].as_object().into_iter().flatten();
            let resources: BTreeSet<_> = days.flat_map(|(_, hours)| keys(hours)).collect();
            object["status"] = json!({"of": [status["federation"], status["group"], status["runningPods"]], "used": resources});
        }
        "clusterviews" => {
            if let Some(field) = object.pointer_mut("/status/calendar/0/from") {
                *field = Value::Null;
            }
        }
        "namespaces" => {
            if let Some(annotation) =
                object.pointer_mut("/metadata/annotations/slateci.io~1booking")
            {
                *annotation = serde_json::from_str(text(annotation)).unwrap_or_default();
                annotation["made"] = Value::Null;
            }
            if let Some(annotation) = object.pointer_mut("/metadata/annotations/slateci.io~1term") {
                let record: Value = serde_json::from_str(text(annotation)).unwrap_or_default();
                let terms = record["terms"].as_array().into_iter().flatten();
                let terms: Vec<_> = terms
                    .map(|term| [&term["of"], &term["until"], &term["hours"]])
                    .collect();
                *annotation = json!([record["reason"], terms]);
            }
        }
        _ => {}
    }
    if let Some(hours) = object.pointer_mut("/status/hoursUsed") {
        *hours = json!(keys(hours));
    }
}

fn keys(object: &Value) -> Vec<&String> {
    object
        .as_object()
        .into_iter()
        .flat_map(|fields| fields.keys())
        .collect()
}

fn essence(mut object: Value) -> Value {
    let mut metadata = object["metadata"].take();
    // The API server notes when a token was used, and the controller tries the tokens after each list.
    if let Some(labels) = metadata["labels"].as_object_mut() {
        labels.remove("kubernetes.io/legacy-token-last-used");
    }
    let mut annotations = metadata["annotations"]
        .as_object()
        .cloned()
        .unwrap_or_default();
    for varying in [
        "slateci.io/renew-at",
        "slateci.io/used",
        "slateci.io/adopted-at",
        "slateci.io/revoked-at",
        "slateci.io/token-hash",
        "slateci.io/stamp",
        "slateci.io/sources",
        "slateci.io/federation-revocation",
        "kubernetes.io/service-account.uid",
    ] {
        annotations
            .entry(varying)
            .and_modify(|value| *value = "set".into());
    }
    // With a lagging watch, only the attempt to make a namespace shows that it is taken, and the finalizer comes before that.
    if reason(&object) == "NameTaken" {
        metadata["finalizers"].take();
    }
    object["metadata"] = json!([
        metadata["labels"],
        annotations,
        metadata["finalizers"],
        metadata["deletionTimestamp"].is_string()
    ]);
    object["data"] = json!(keys(&object["data"]));
    let status = &mut object["status"];
    // No run should end in a failure, and one that does should show its cause.
    let gist = |condition: &Value| match text(&condition["reason"]) {
        "ApiError" => condition["message"].clone(),
        _ => condition["reason"].clone(),
    };
    let conditions = status["conditions"].as_array().into_iter().flatten();
    status["conditions"] = conditions
        .map(|condition| (text(&condition["type"]), gist(condition)))
        .collect();
    for time in [
        "credentialExpiry",
        "credentialsValidUntil",
        "credentialsRevokedAt",
    ] {
        status[time] = status[time].is_string().into();
    }
    status["observedGeneration"] = (status["observedGeneration"] == metadata["generation"]).into();
    status["reservations"] = status["reservations"]["groups"].take();
    object
}
