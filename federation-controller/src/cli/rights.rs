//! Rights and powers that a tenant has by other means than the controller's bindings.

use std::collections::BTreeSet;

use anyhow::Result;
use k8s_openapi::api::admissionregistration::v1::{MutatingWebhookConfiguration, ValidatingWebhookConfiguration};
use kube::ResourceExt;
use kube::core::DynamicObject;
use serde::Serialize;

use super::site::{Forbidden, Site, resource, unless};
use crate::api::names::{CONTROLLER_BINDING, MEMBERS_BINDING};
use crate::plan::address::Kind;
use crate::plan::observed::{Binding, items, text};
use crate::plan::ownership::{Owner, vouches_for};

/// A ClusterRoleBinding, not the controller's, that names an account in a tenant's namespace.
#[derive(Serialize)]
pub struct ForeignRight {
    binding: String,
    role: String,
    namespace: String,
    /// `None` for all of the namespace's accounts.
    account: Option<String>,
}

impl std::fmt::Display for ForeignRight {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { binding, role, namespace, account } = self;
        write!(f, "ClusterRoleBinding {binding} gives {role} to {namespace}/{}", account.as_deref().unwrap_or("*"))
    }
}

pub fn foreign_rights(bindings: &[DynamicObject], is_tenants: impl Fn(&str) -> bool) -> Vec<ForeignRight> {
    let mut rights = Vec::new();
    for (name, binding) in bindings
        .iter()
        .map(|object| (object.name_any(), Binding::of(&object.data)))
        .filter(|(name, binding)| !vouches_for(binding, name))
    {
        for accounts in binding.accounts.into_iter().filter(|accounts| is_tenants(&accounts.namespace)) {
            rights.push(ForeignRight {
                binding: name.clone(),
                role: binding.role.clone(),
                namespace: accounts.namespace,
                account: accounts.name,
            });
        }
    }
    rights
}

/// The bindings in or for these namespaces that the controller did not make, as far as the caller may see.
pub async fn other_bindings(site: &Site, owner: &Owner, namespaces: &BTreeSet<String>) -> Result<Vec<String>> {
    let visible = async |kind, namespace| {
        Ok::<_, anyhow::Error>(unless::<Forbidden, _>(site.list(kind, namespace, "").await)?.unwrap_or_default())
    };
    let mut found = Vec::new();
    for binding in visible(Kind::RoleBinding, owner.group.as_deref().unwrap_or_default()).await? {
        let (name, namespace) = (binding.name_any(), binding.namespace().unwrap_or_default());
        let is_ours = Owner::of(&binding.metadata).is_some()
            && [namespace.as_str(), MEMBERS_BINDING, CONTROLLER_BINDING].contains(&name.as_str());
        if namespaces.contains(&namespace) && !is_ours {
            let subjects: Vec<_> = items(&binding.data["subjects"])
                .map(|subject| {
                    [&subject["namespace"], &subject["name"]].map(text).join("/").trim_start_matches('/').to_owned()
                })
                .collect();
            found.push(format!(
                "RoleBinding {namespace}/{name} gives {} to {}",
                text(&binding.data["roleRef"]["name"]),
                subjects.join(", ")
            ));
        }
    }
    let rights =
        foreign_rights(&visible(Kind::ClusterRoleBinding, "").await?, |namespace| namespaces.contains(namespace));
    found.extend(rights.iter().map(|right| format!("{right}, in the whole cluster, and no suspension stops that")));
    Ok(found)
}

/// The admission webhooks that are served from these namespaces.
pub async fn webhooks(site: &Site, namespaces: &BTreeSet<String>) -> Result<Vec<String>> {
    let mut found = Vec::new();
    for kind in [resource::<ValidatingWebhookConfiguration>(), resource::<MutatingWebhookConfiguration>()] {
        for configuration in
            unless::<Forbidden, _>(site.list_of(&kind, "", &Default::default()).await)?.unwrap_or_default()
        {
            for webhook in items(&configuration.data["webhooks"]) {
                let namespace = text(&webhook["clientConfig"]["service"]["namespace"]);
                if namespaces.contains(namespace) {
                    let (name, policy) = (text(&webhook["name"]), text(&webhook["failurePolicy"]));
                    found.push(format!(
                        "{name} of {} {}, in {namespace}, with failurePolicy {policy}",
                        kind.kind,
                        configuration.name_any()
                    ));
                }
            }
        }
    }
    Ok(found)
}
