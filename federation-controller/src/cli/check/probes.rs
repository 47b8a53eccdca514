//! What the API server does to pods. It tells its settings to nobody, so dry runs find them out.

use anyhow::Result;
use kube::api::PostParams;
use kube::core::DynamicObject;
use kube::{Error, ResourceExt};
use serde_json::json;

use super::survey::Survey;
use crate::api::names::{ALLOW_POLICIES, annotation, label};
use crate::cli::site::{Site, resource};
use crate::plan::address::Kind;
use crate::plan::observed::{ENFORCE, Namespace, enforces_allow};

const GROUP: &str = "admissionregistration.k8s.io";
const FILLING_POLICY: &str = "federation-controller-fill";
/// How many namespaces to try, since one may be exempt or have no room.
const TRIES: usize = 3;

pub struct Abilities {
    pub enforces_allow: bool,
    pub fills_selector: bool,
    pub fills_class: bool,
    /// Whether a namespace with no level of its own is held to `restricted`.
    pub defaults_to_restricted: bool,
}

pub async fn probe(site: &Site, survey: &Survey) -> Result<Abilities> {
    let mut enforced = true;
    for kind in Kind::ADMISSION {
        let objects = site.list_if_served(GROUP, &["v1"], &kind.resource().plural).await?;
        enforced &= objects.iter().filter(|object| enforces_allow(kind, object)).count() == ALLOW_POLICIES.len();
    }
    let bindings = site.list_if_served(GROUP, &["v1", "v1beta1"], "mutatingadmissionpolicybindings").await?;
    let fills_class = bindings.iter().any(|binding| binding.name_any() == FILLING_POLICY);
    Ok(Abilities {
        enforces_allow: enforced,
        fills_selector: fills_class || fills_selector(site, survey).await,
        fills_class,
        defaults_to_restricted: defaults_to_restricted(site, survey).await,
    })
}

/// A pod that is refused for anything but its selector shows as much as one that is admitted.
async fn fills_selector(site: &Site, survey: &Survey) -> bool {
    let has_nodes =
        |namespace: &&Namespace| namespace.mark(annotation::ALLOW_NODES).is_some_and(|nodes| !nodes.is_empty());
    for namespace in survey.namespaces.values().filter(has_nodes).filter(|namespace| is_open(namespace)).take(TRIES) {
        match dry_run(site, namespace, true).await {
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

async fn defaults_to_restricted(site: &Site, survey: &Survey) -> bool {
    let tenants = survey.namespaces.values().filter(|namespace| namespace.owner.is_some());
    let unlabelled = survey
        .namespaces
        .get("default")
        .into_iter()
        .chain(tenants)
        .filter(|namespace| is_open(namespace) && namespace.mark(ENFORCE).is_none());
    for namespace in unlabelled.take(TRIES) {
        if matches!(dry_run(site, namespace, false).await, Err(Error::Api(status)) if status.message.contains("violates PodSecurity \"restricted"))
        {
            return true;
        }
    }
    false
}

fn is_open(namespace: &Namespace) -> bool {
    !namespace.is_terminating() && !namespace.is(label::SUSPENDED)
}

/// A pod that passes `baseline`, and `restricted` too if it is hardened.
async fn dry_run(site: &Site, namespace: &Namespace, is_hardened: bool) -> kube::Result<DynamicObject> {
    let hardening = json!({"runAsNonRoot": true, "allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}, "seccompProfile": {"type": "RuntimeDefault"}});
    let container = json!({"name": "probe", "image": "probe", "securityContext": is_hardened.then_some(hardening)});
    let kind = resource::<k8s_openapi::api::core::v1::Pod>();
    let pod =
        DynamicObject::new("federation-controller-probe", &kind).data(json!({"spec": {"containers": [container]}}));
    site.api(&kind, &namespace.meta.name).create(&PostParams { dry_run: true, field_manager: None }, &pod).await
}
