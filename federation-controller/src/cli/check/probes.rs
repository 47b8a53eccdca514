//! What the API server does to pods. It tells its settings to nobody, so dry runs find them out.

use anyhow::Result;
use kube::Error;
use kube::api::PostParams;
use kube::core::DynamicObject;
use serde_json::json;

use super::survey::Survey;
use crate::api::PodSecurity;
use crate::api::names::{PROBE_NAMESPACE, annotation, label};
use crate::cli::site::{OptionalKind, Site, resource};
use crate::controller::least_level;
use crate::plan::observed::{ENFORCE, Namespace};

const MUTATING_BINDINGS: OptionalKind = (
    "admissionregistration.k8s.io",
    "MutatingAdmissionPolicyBinding",
);
const FILLING_POLICY: &str = "federation-controller-fill";
/// How many namespaces to try, since one may be exempt or have no room.
const TRIES: usize = 3;

pub struct Abilities {
    pub has_policies: bool,
    pub fills_selector: bool,
    pub fills_class: bool,
    /// The level of a namespace whose policy sets none.
    pub least_level: PodSecurity,
}

pub async fn probe(site: &Site, survey: &Survey) -> Result<Abilities> {
    let bindings = site.list_if_served(MUTATING_BINDINGS).await?;
    let fills_class = bindings
        .iter()
        .any(|binding| binding.name() == FILLING_POLICY);
    Ok(Abilities {
        has_policies: site.has_policies().await?,
        fills_selector: fills_class || fills_selector(site, survey).await,
        fills_class,
        least_level: find_least_level(site, survey).await,
    })
}

/// A pod that is refused for anything but its selector shows as much as one that is admitted.
async fn fills_selector(site: &Site, survey: &Survey) -> bool {
    let has_nodes = |namespace: &&Namespace| {
        namespace
            .mark(annotation::ALLOW_NODES)
            .is_some_and(|nodes| !nodes.is_empty())
    };
    for namespace in survey
        .inventory
        .namespaces
        .values()
        .filter(has_nodes)
        .filter(|namespace| is_open(namespace))
        .take(TRIES)
    {
        match dry_run(site, namespace).await {
            Ok(pod) => return pod.data["spec"]["nodeSelector"].is_object(),
            Err(Error::Api(status)) if status.message.contains("denied request: allow.") => {
                return !status.message.contains("allow.nodes");
            }
            Err(Error::Api(status)) if status.message.contains("quota") => return true,
            Err(_) => {}
        }
    }
    false
}

/// Before the chart of this release is installed, other namespaces that have no level stand in for its own.
async fn find_least_level(site: &Site, survey: &Survey) -> PodSecurity {
    let named = [PROBE_NAMESPACE, "default"]
        .into_iter()
        .filter_map(|name| survey.inventory.namespaces.get(name));
    let tenants = survey
        .inventory
        .namespaces
        .values()
        .filter(|namespace| namespace.owner.is_some());
    for namespace in named
        .chain(tenants)
        .filter(|namespace| namespace.mark(ENFORCE).is_none())
        .take(TRIES)
    {
        if matches!(
            least_level(&site.client, &namespace.meta.name).await,
            Ok(PodSecurity::Restricted)
        ) {
            return PodSecurity::Restricted;
        }
    }
    PodSecurity::Baseline
}

fn is_open(namespace: &Namespace) -> bool {
    !namespace.is_terminating() && !namespace.is(label::SUSPENDED)
}

/// A pod that passes every level.
async fn dry_run(site: &Site, namespace: &Namespace) -> kube::Result<DynamicObject> {
    let hardening = json!({"runAsNonRoot": true, "allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}, "seccompProfile": {"type": "RuntimeDefault"}});
    let container = json!({"name": "probe", "image": "probe", "securityContext": hardening});
    let kind = resource::<k8s_openapi::api::core::v1::Pod>();
    let pod = DynamicObject::new("federation-controller-probe", &kind)
        .data(json!({"spec": {"containers": [container]}}));
    site.api(&kind, &namespace.meta.name)
        .create(
            &PostParams {
                dry_run: true,
                field_manager: None,
            },
            &pod,
        )
        .await
}
