//! `suspend`

use std::cell::RefCell;
use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use serde_json::json;

use super::scope::{Scope, cluster_to_change};
use crate::api::names::label;
use crate::cli::output::{list, say};
use crate::cli::rights;
use crate::cli::site::{Forbidden, Site, unless};
use crate::cli::target::{Change, count};
use crate::plan::address::Kind;
use crate::plan::decide::is_closed;
use crate::plan::observed::Namespace;
use crate::plan::owner::Owner;

pub async fn run(site: &Site, change: &Change) -> Result<()> {
    let owner = change.owner(site).await?;
    match cluster_to_change(site, &owner).await? {
        Some(_) => at_site_level(site, change, &owner).await,
        None => at_group_level(site, change, &owner).await,
    }
}

async fn at_site_level(site: &Site, change: &Change, owner: &Owner) -> Result<()> {
    let (name, federation) = (owner.name(), &owner.federation);
    let spec = if owner.group.is_some() {
        json!({"groups": {name: {"suspended": true}}})
    } else {
        json!({"suspended": true})
    };
    site.patch(&Kind::Cluster.named(federation), json!({"spec": spec}))
        .await?;
    let last_seen = RefCell::new(None);
    let pending = async || {
        let scope = Scope::read(site, owner).await?;
        let open = scope
            .namespaces
            .iter()
            .filter(|namespace| is_open(&scope, namespace))
            .count();
        last_seen.replace(Some(scope));
        if open == 0
            && owner.group.is_none()
            && site.has_own(owner, &owner.global_binding_id()).await?
        {
            return Ok(Some(format!("{} to go", owner.global_binding_id())));
        }
        Ok(count("namespaces to close", open))
    };
    change.wait(site, owner, pending).await?;
    let scope = last_seen.take().expect("the wait looks at least once");

    let closed = scope.names();
    let stranded = rights::stranded(&scope.bindings, federation, |namespace| {
        closed.contains(namespace)
    });
    ensure!(
        owner.group.is_none() || stranded.is_empty(),
        "the change is stored but not in force, because namespace {name} no longer has the controller's labels; put them back, or delete these: {}",
        stranded.join("; ")
    );
    let extent = match (&owner.group, stranded.is_empty()) {
        (Some(_), _) => "its namespace",
        (None, true) => "any of its namespaces",
        (None, false) => "the namespaces that still have the controller's labels",
    };
    say(&format!(
        "Suspended {name} at the site's level, in Cluster {federation}. Tenants cannot enter {extent}, and no new pod can start there. Running pods and data stay."
    ))?;
    list(
        &format!(
            "{} Tenants still read and write through these bindings, until you delete them:",
            rights::UNLABELLED
        ),
        &stranded,
    )?;
    let (others, webhooks) = tokio::try_join!(
        rights::other_bindings(site, &scope.bindings, &closed),
        rights::webhooks(site, &closed)
    )?;
    list(
        "The controller cannot close these bindings. Their subjects can still read, until you delete them:",
        &others,
    )?;
    list(
        "It has closed these, and resume restores them. Delete those that you distrust:",
        &rights::closed(&scope.bindings, |namespace| closed.contains(namespace)),
    )?;
    list(
        "These webhooks are served from a suspended namespace, where a lost pod cannot be replaced:",
        &webhooks,
    )
}

fn is_open(scope: &Scope, namespace: &Namespace) -> bool {
    let has_binding = namespace
        .owner
        .iter()
        .flat_map(Owner::tenant_binding_ids)
        .any(|id| scope.has_binding(&id));
    let has_binding = has_binding || !scope.pending(namespace).is_settled();
    !is_closed(
        namespace,
        has_binding,
        scope.suspension_quotas.get(&namespace.meta.name),
    )
}

async fn at_group_level(site: &Site, change: &Change, owner: &Owner) -> Result<()> {
    let (name, mut members) = (owner.name(), owner.tenant_binding_ids().to_vec());
    members.retain(|id| *id != owner.federation_binding_id());
    site.patch(&owner.id(), json!({"spec": {"suspended": true}}))
        .await?;
    let pending = async || {
        // Under the site's suspension the binding is gone, and the federation cannot look.
        if site
            .namespace(owner)
            .await?
            .is_some_and(|namespace| namespace.is(label::SUSPENDED))
        {
            return Ok(None);
        }
        for binding in &members {
            if unless::<Forbidden, _>(site.has_own(owner, binding).await)? == Some(true) {
                return Ok(Some(format!("{binding} to go")));
            }
        }
        Ok(None)
    };
    change.wait(site, owner, pending).await?;
    say(&format!(
        "Suspended {name} at the level of its ClusterNS, since these credentials may not change Cluster {}. Its kubeconfig and its members have no access; all else goes on.",
        owner.federation
    ))?;
    let bindings =
        unless::<Forbidden, _>(rights::RoleBinding::list(site, name).await)?.unwrap_or_default();
    let others = rights::other_bindings(site, &bindings, &BTreeSet::from([name.into()])).await?;
    list(
        "The controller did not make these bindings. Their subjects keep their access:",
        &others,
    )
}
