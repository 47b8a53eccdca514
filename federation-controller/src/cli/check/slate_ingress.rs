//! Finds the ingress-nginx that `slate cluster create` puts in a system namespace, or what a refused attempt has left.
//!
//! Some of its cluster-wide parts have the same names and labels as those of any ingress-nginx. SLATE applies its own
//! over them, so the labels cannot tell whose they are.

use anyhow::Result;
use k8s_openapi::api::{
    apps::v1 as apps, batch::v1 as batch, core::v1 as core, networking::v1 as networking,
    rbac::v1 as rbac,
};
use kube::core::ApiResource;

use super::fields::{PodSpec, WorkloadSpec};
use super::findings::{Findings, Subject};
use super::survey::Survey;
use crate::api::names::{CONTROLLER, label};
use crate::cli::site::{Site, resource};
use crate::object::{Object, abridged};
use crate::plan::address::Kind;
use crate::plan::observed::{Binding, Meta, Namespace, Webhook};

const NAME_LABEL: &str = "app.kubernetes.io/name";
const NGINX: &str = "app.kubernetes.io/name=ingress-nginx";
/// SLATE puts this on most parts. The others have only the release of ingress-nginx that it installs.
const SLATE_LABEL: &str = "slate-ingress-version";
const RELEASE: &str = "1.4.0";
/// One of the Jobs makes this Secret, with no labels.
const CERTIFICATE: &str = "ingress-nginx-admission";
/// More than SLATE makes. A federation can give any number of its own objects such labels.
const MOST_NAMED: usize = 32;

/// One object of the ingress.
pub struct Part {
    pub kind: ApiResource,
    pub meta: Meta,
}

impl Part {
    fn of(kind: &ApiResource, object: &Object) -> Self {
        Self {
            kind: kind.clone(),
            meta: Meta::of(&object.metadata),
        }
    }
}

impl std::fmt::Display for Part {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.kind.kind, abridged(&self.meta.name))
    }
}

/// One finding for each federation that has any part left.
pub async fn check(site: &Site, survey: &Survey, findings: &mut Findings) -> Result<()> {
    for (system, owner, _) in survey.tenants() {
        if owner.group.is_some() {
            continue;
        }
        let parts = find(site, system).await?;
        if parts.is_empty() {
            continue;
        }
        let of_kind = |kind: &str| parts.iter().find(|part| part.kind.kind == kind);
        let federation = &owner.federation;
        let subject = of_kind("Deployment").map_or(Subject::cluster(federation), |part| Subject {
            kind: part.kind.kind.clone(),
            namespace: federation.clone(),
            name: part.meta.name.clone(),
        });
        let names: Vec<_> = parts.iter().take(MOST_NAMED).map(Part::to_string).collect();
        let danger = if of_kind("ClusterRoleBinding").is_some() {
            "Whoever can write an Ingress can get its token, which reads every Secret in the cluster."
        } else {
            "It cannot work without its ClusterRoleBindings, but its Services may hold public addresses."
        };
        let message = format!(
            "These parts of SLATE's ingress-nginx are there: {}. {danger} To delete them, run: {CONTROLLER} remove-ingress {federation}",
            names.join(", ")
        );
        findings.add("slateIngress", &subject, message);
    }
    Ok(())
}

/// The parts, in the order in which to delete them. The webhook is first, since it refuses every Ingress once its pod
/// is gone. The namespace's own parts are last, since the others are found through them.
pub async fn find(site: &Site, system: &Namespace) -> Result<Vec<Part>> {
    let name = system.meta.name.as_str();
    let inside = in_namespace(site, name).await?;
    let is_served_here = |configuration: &Object| {
        let webhooks = Webhook::all_in(configuration);
        !webhooks.is_empty()
            && webhooks
                .iter()
                .all(|webhook| webhook.service().is_some_and(|(home, _)| home == name))
    };
    let binds_only_here = |binding: &Object| {
        let binding = Binding::of(binding);
        let mut homes = binding.accounts.iter().map(|account| &account.namespace);
        !binding.binds_others && !binding.accounts.is_empty() && homes.all(|home| home == name)
    };
    let webhooks = Kind::ValidatingWebhookConfiguration.resource();
    let bindings = Kind::ClusterRoleBinding.resource();
    let mut parts = labelled(site, &webhooks, "", is_served_here).await?;
    let own_bindings = labelled(site, &bindings, "", binds_only_here).await?;
    if parts.is_empty() && own_bindings.is_empty() && inside.is_empty() {
        return Ok(parts);
    }

    let mut other_bindings = site.cluster_bindings().await?;
    for binding in &own_bindings {
        other_bindings.remove(&binding.meta.name);
    }
    let is_alone = !has_other_nginx(site, &inside).await?;
    // What is older than the namespace was there before SLATE came.
    let is_unshared =
        |object: &Object| is_alone && Meta::of(&object.metadata).created >= system.meta.created;
    let is_unused = |role: &Object| {
        (role.label(SLATE_LABEL).is_some() || is_unshared(role))
            && other_bindings
                .values()
                .all(|binding| binding.role != role.name())
    };
    parts.extend(own_bindings);
    parts.extend(labelled(site, &resource::<rbac::ClusterRole>(), "", is_unused).await?);
    let classes = resource::<networking::IngressClass>();
    parts.extend(labelled(site, &classes, "", is_unshared).await?);
    parts.extend(inside);
    Ok(parts)
}

async fn in_namespace(site: &Site, namespace: &str) -> Result<Vec<Part>> {
    let mut parts = Vec::new();
    for kind in [
        resource::<apps::Deployment>(),
        resource::<batch::Job>(),
        resource::<core::Service>(),
        resource::<rbac::RoleBinding>(),
        resource::<rbac::Role>(),
        resource::<core::ServiceAccount>(),
        resource::<core::ConfigMap>(),
    ] {
        parts.extend(labelled(site, &kind, namespace, |_| true).await?);
    }
    if parts.iter().any(|part| part.meta.name == CERTIFICATE) {
        let id = Kind::Secret.within(namespace, CERTIFICATE);
        let secret = site.get(&id).await?;
        parts.extend(secret.map(|secret| Part::of(&Kind::Secret.resource(), &secret)));
    }
    Ok(parts)
}

/// The objects of one kind that have the labels of SLATE's manifest, and pass `test`.
async fn labelled(
    site: &Site,
    kind: &ApiResource,
    namespace: &str,
    test: impl Fn(&Object) -> bool,
) -> Result<Vec<Part>> {
    let mut parts = Vec::new();
    let selector = format!("{NGINX},!{}", label::MANAGED_BY);
    site.for_each(kind.clone(), namespace, &selector, |object| {
        let is_slates = object.label(SLATE_LABEL).is_some()
            || object.label("app.kubernetes.io/version") == Some(RELEASE);
        if is_slates && test(&object) {
            parts.push(Part::of(kind, &object));
        }
    })
    .await?;
    Ok(parts)
}

/// Whether any other Deployment or DaemonSet may be an ingress-nginx, by its label or by its image.
async fn has_other_nginx(site: &Site, parts: &[Part]) -> Result<bool> {
    let names_it = |text: &str| text.contains("ingress-nginx") || text.contains("nginx-ingress");
    let mut found = false;
    for kind in [
        resource::<apps::Deployment>(),
        resource::<apps::DaemonSet>(),
    ] {
        site.for_each(kind, "", "", |workload| {
            let has_its_image = |template: Object| {
                let spec: PodSpec = template.spec();
                spec.images().any(|image| names_it(&image))
            };
            let template = workload.spec::<WorkloadSpec>().template;
            let is_nginx = workload.label(NAME_LABEL).is_some_and(names_it)
                || template.is_some_and(has_its_image);
            found |= is_nginx && parts.iter().all(|part| part.meta.uid != workload.uid());
        })
        .await?;
    }
    Ok(found)
}
