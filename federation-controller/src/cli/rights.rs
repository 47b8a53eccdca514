//! Rights and powers that a tenant has by other means than the controller's bindings.

use std::collections::BTreeSet;

use anyhow::Result;
use k8s_openapi::api::admissionregistration::v1::{MutatingWebhookConfiguration, ValidatingWebhookConfiguration};
use kube::ResourceExt;
use kube::core::DynamicObject;
use serde::Serialize;
use serde_json::Value;

use super::site::{Forbidden, Site, resource, unless};
use crate::api::names::{
    CLOSER_BINDING, CONTROLLER_BINDING, EDITORS_BINDING, MEMBERS_BINDING, RECLAIMER_BINDING, VIEWERS_BINDING,
};
use crate::plan::address::Kind;
use crate::plan::finding::some_of;
use crate::plan::observed::{Binding, CLOSED_PREFIX, abridged, items, text};
use crate::plan::owner::Owner;
use crate::plan::rules::ownership::vouches_for;

/// Besides the federation's, which has its namespace's name.
const OUR_BINDINGS: [&str; 6] =
    [CLOSER_BINDING, MEMBERS_BINDING, VIEWERS_BINDING, EDITORS_BINDING, CONTROLLER_BINDING, RECLAIMER_BINDING];

/// A ClusterRoleBinding, not the controller's, that names an account in a tenant's namespace.
#[derive(Serialize)]
pub struct ForeignRight {
    pub binding: String,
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

/// Why [`stranded`] bindings stay.
pub const UNLABELLED: &str = "Some namespaces no longer have the controller's labels, and so it changes nothing there.";

/// The controller's own bindings for a federation's tenants, in namespaces that are no longer its own.
pub fn stranded(bindings: &[DynamicObject], federation: &str, is_ours: impl Fn(&str) -> bool) -> Vec<String> {
    let is_stranded = |binding: &&DynamicObject| {
        let id = Kind::RoleBinding.within(&binding.namespace().unwrap_or_default(), &binding.name_any());
        let owner = Owner::of(&binding.metadata).filter(|owner| owner.federation == federation);
        !is_ours(&id.namespace) && owner.is_some_and(|owner| owner.tenant_binding_ids().contains(&id))
    };
    bindings.iter().filter(is_stranded).map(describe).collect()
}

/// The RoleBindings in these namespaces that the controller did not make, and that let someone in.
pub fn not_ours(bindings: &[DynamicObject], is_listed: impl Fn(&str) -> bool) -> Vec<String> {
    let is_other = |binding: &&DynamicObject| {
        let (name, namespace) = (binding.name_any(), binding.namespace().unwrap_or_default());
        let has_our_name = name == namespace || OUR_BINDINGS.contains(&name.as_str());
        is_listed(&namespace) && !(has_our_name && Owner::of(&binding.metadata).is_some())
    };
    let is_open = |binding: &&DynamicObject| !items(&binding.data["subjects"]).all(is_closed);
    bindings.iter().filter(is_other).filter(is_open).map(describe).collect()
}

/// Those in which the controller has closed a subject.
pub fn closed(bindings: &[DynamicObject], is_listed: impl Fn(&str) -> bool) -> Vec<String> {
    let listed = bindings.iter().filter(|binding| is_listed(&binding.namespace().unwrap_or_default()));
    listed.filter(|binding| items(&binding.data["subjects"]).any(is_closed)).map(describe).collect()
}

fn is_closed(subject: &Value) -> bool {
    text(&subject["name"]).starts_with(CLOSED_PREFIX)
}

fn describe(binding: &DynamicObject) -> String {
    let subject = |subject: &Value| {
        let name = text(&subject["name"]);
        let name =
            name.strip_prefix(CLOSED_PREFIX).and_then(|closed| closed.split_once(':')).map_or(name, |(_, name)| name);
        [text(&subject["namespace"]), name].join("/").trim_start_matches('/').to_owned()
    };
    let subjects: Vec<_> = items(&binding.data["subjects"]).map(subject).collect();
    let (namespace, role) = (binding.namespace().unwrap_or_default(), text(&binding.data["roleRef"]["name"]));
    abridged(&format!("RoleBinding {namespace}/{} gives {role} to {}", binding.name_any(), some_of(&subjects)))
}

/// Those, and the ClusterRoleBindings for the namespaces' accounts, as far as the caller may see.
pub async fn other_bindings(
    site: &Site,
    bindings: &[DynamicObject],
    namespaces: &BTreeSet<String>,
) -> Result<Vec<String>> {
    let cluster_wide = unless::<Forbidden, _>(site.list(Kind::ClusterRoleBinding, "", "").await)?.unwrap_or_default();
    let rights = foreign_rights(&cluster_wide, |namespace| namespaces.contains(namespace));
    let rights = rights.iter().map(|right| format!("{right}, in the whole cluster, and no suspension stops that"));
    Ok(not_ours(bindings, |namespace| namespaces.contains(namespace)).into_iter().chain(rights).collect())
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
