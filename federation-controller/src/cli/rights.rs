//! Rights and powers that a tenant has by other means than the controller's bindings.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use k8s_openapi::api::rbac::v1::Subject;
use serde::Serialize;

use super::site::{Forbidden, Site, unless};
use crate::api::names::BINDINGS;
use crate::object::{Object, abridged};
use crate::plan::address::{Id, Kind};
use crate::plan::finding::some_of;
use crate::plan::observed::{Binding, BindingFields, CLOSED_PREFIX, Holders, Webhook, digest};
use crate::plan::owner::Owner;
use crate::plan::rules::ownership::vouches_for;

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
        let Self {
            binding,
            role,
            namespace,
            account,
        } = self;
        write!(
            f,
            "ClusterRoleBinding {binding} gives {role} to {namespace}/{}",
            account.as_deref().unwrap_or("*")
        )
    }
}

pub fn foreign_rights(
    bindings: &BTreeMap<String, Binding>,
    is_tenants: impl Fn(&str) -> bool,
) -> Vec<ForeignRight> {
    let mut rights = Vec::new();
    for (name, binding) in bindings
        .iter()
        .filter(|(name, binding)| !vouches_for(binding, name))
    {
        for accounts in binding
            .accounts
            .iter()
            .filter(|accounts| is_tenants(&accounts.namespace))
        {
            rights.push(ForeignRight {
                binding: name.clone(),
                role: binding.role.clone(),
                namespace: accounts.namespace.clone(),
                account: accounts.name.clone(),
            });
        }
    }
    rights
}

/// What the commands keep of a RoleBinding.
pub struct RoleBinding {
    /// With its name abridged.
    pub id: Id,
    pub digest: u64,
    pub holders: Option<Holders>,
    owner: Option<Owner>,
    has_open_subject: bool,
    has_closed_subject: bool,
    pub description: String,
}

impl RoleBinding {
    pub async fn list(site: &Site, namespace: &str) -> Result<Vec<Self>> {
        let mut bindings = Vec::new();
        site.for_each(Kind::RoleBinding, namespace, "", |binding| {
            bindings.push(Self::of(site, &binding))
        })
        .await?;
        Ok(bindings)
    }

    /// Whether someone other than the controller made it, and it lets someone in.
    pub fn is_others_and_open(&self) -> bool {
        let has_our_name = self.id.is_eponymous() || BINDINGS.contains(&self.id.name.as_str());
        self.has_open_subject && !(has_our_name && self.owner.is_some())
    }

    fn of(site: &Site, binding: &Object) -> Self {
        let BindingFields { role_ref, subjects } = binding.decode();
        let is_closed = |subject: Subject| subject.name.starts_with(CLOSED_PREFIX);
        let describe = |Subject {
                            name, namespace, ..
                        }| {
            let original = name
                .strip_prefix(CLOSED_PREFIX)
                .and_then(|closed| closed.split_once(':'));
            let name = original.map_or(name.as_str(), |(_, name)| name);
            namespace.map_or(name.into(), |namespace| format!("{namespace}/{name}"))
        };
        let id = Kind::RoleBinding.within(binding.namespace(), &abridged(binding.name()));
        let first: Vec<_> = subjects.iter().take(4).map(describe).collect();
        Self {
            description: abridged(&format!(
                "{id} gives {} to {}",
                role_ref.name,
                some_of(&first)
            )),
            id,
            digest: digest(Kind::RoleBinding, binding),
            holders: Holders::of(binding, &site.controller_namespace),
            owner: Owner::of(&binding.metadata),
            has_open_subject: !subjects.iter().all(is_closed),
            has_closed_subject: subjects.iter().any(is_closed),
        }
    }
}

/// Why [`stranded`] bindings stay.
pub const UNLABELLED: &str =
    "Some namespaces no longer have the controller's labels, and so it changes nothing there.";

/// The controller's own bindings for a federation's tenants, in namespaces that are no longer its own.
pub fn stranded(
    bindings: &[RoleBinding],
    federation: &str,
    is_ours: impl Fn(&str) -> bool,
) -> Vec<String> {
    describe(bindings, |RoleBinding { id, owner, .. }| {
        let owner = owner
            .as_ref()
            .filter(|owner| owner.federation == federation);
        !is_ours(&id.namespace)
            && owner.is_some_and(|owner| owner.tenant_binding_ids().contains(id))
    })
}

/// The RoleBindings in these namespaces that the controller did not make, and that let someone in.
pub fn not_ours(bindings: &[RoleBinding], is_listed: impl Fn(&str) -> bool) -> Vec<String> {
    describe(bindings, |binding| {
        is_listed(&binding.id.namespace) && binding.is_others_and_open()
    })
}

/// Those in which the controller has closed a subject.
pub fn closed(bindings: &[RoleBinding], is_listed: impl Fn(&str) -> bool) -> Vec<String> {
    describe(bindings, |binding| {
        is_listed(&binding.id.namespace) && binding.has_closed_subject
    })
}

fn describe(bindings: &[RoleBinding], test: impl Fn(&RoleBinding) -> bool) -> Vec<String> {
    bindings
        .iter()
        .filter(|binding| test(binding))
        .map(|binding| binding.description.clone())
        .collect()
}

/// Those, and the ClusterRoleBindings for the namespaces' accounts, as far as the caller may see.
pub async fn other_bindings(
    site: &Site,
    bindings: &[RoleBinding],
    namespaces: &BTreeSet<String>,
) -> Result<Vec<String>> {
    let cluster_wide = unless::<Forbidden, _>(site.cluster_bindings().await)?.unwrap_or_default();
    let rights = foreign_rights(&cluster_wide, |namespace| namespaces.contains(namespace));
    let rights = rights
        .iter()
        .map(|right| format!("{right}, in the whole cluster, and no suspension stops that"));
    Ok(
        not_ours(bindings, |namespace| namespaces.contains(namespace))
            .into_iter()
            .chain(rights)
            .collect(),
    )
}

/// The admission webhooks that are served from these namespaces.
pub async fn webhooks(site: &Site, namespaces: &BTreeSet<String>) -> Result<Vec<String>> {
    let mut found = Vec::new();
    for kind in Kind::WEBHOOKS {
        for configuration in
            unless::<Forbidden, _>(site.list(kind, "", "").await)?.unwrap_or_default()
        {
            for webhook in Webhook::all_in(&configuration) {
                if let Some((namespace, _)) = webhook
                    .service()
                    .filter(|(namespace, _)| namespaces.contains(*namespace))
                {
                    let id = Id::of(kind, &configuration);
                    let name = &webhook.name;
                    let policy = &webhook.failure_policy;
                    found.push(format!(
                        "{name} of {id}, in {namespace}, with failurePolicy {policy}"
                    ));
                }
            }
        }
    }
    Ok(found)
}
