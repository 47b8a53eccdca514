//! `suspend`

use std::cell::RefCell;

use anyhow::{Result, ensure};
use serde_json::json;

use super::scope::{Scope, SiteLevel, SuspensionLevel};
use crate::api::names::label;
use crate::api::{Reason, ready};
use crate::cli::output::{list, say};
use crate::cli::rights;
use crate::cli::site::{Forbidden, Site, unless};
use crate::cli::target::{Change, count};
use crate::plan::decide::is_closed;
use crate::plan::observed::{Group, Namespace, Shut};
use crate::plan::owner::Owner;

const UNCLOSED: &str = "The controller cannot close these bindings. Their subjects can still read, until you delete them:";
const CLOSED: &str =
    "It has closed these, and resume restores them. Delete those that you distrust:";

pub async fn run(site: &Site, change: &Change) -> Result<()> {
    let owner = change.owner(site).await?;
    match SuspensionLevel::of(site, &owner).await? {
        SuspensionLevel::Site(level) => at_site_level(site, change, &owner, &level).await,
        SuspensionLevel::Federation => at_group_level(site, change, &owner).await,
    }
}

async fn at_site_level(
    site: &Site,
    change: &Change,
    owner: &Owner,
    level: &SiteLevel,
) -> Result<()> {
    let name = owner.name();
    let federation = &owner.federation;
    let spec = if owner.group.is_some() {
        json!({"groups": {name: {"suspended": true}}})
    } else {
        json!({"suspended": true})
    };
    level.write(site, owner, spec, true).await?;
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
    let place = match level.cluster {
        Some(_) => format!("in Cluster {federation}"),
        None => "by a mark on its namespace".into(),
    };
    say(&format!(
        "Suspended {name} at the site's level, {place}. Tenants cannot enter {extent}, and no new pod can start there. Running pods and data stay."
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
    list(UNCLOSED, &others)?;
    list(
        CLOSED,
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
    let name = owner.name();
    site.patch(&owner.id(), json!({"spec": {"suspended": true}}))
        .await?;
    let last_seen = RefCell::new(None);
    let pending = async || {
        let scope = unless::<Forbidden, _>(Scope::read(site, owner).await)?;
        let pending = match &scope {
            Some(scope) => still_open_to_members(scope, owner),
            None => still_unanswered(site, owner).await?,
        };
        last_seen.replace(scope);
        Ok(pending)
    };
    change.wait(site, owner, pending).await?;
    say(&format!(
        "Suspended {name} at the level of its ClusterNS, since these credentials may not change Cluster {}. Its kubeconfig, its members and the accounts in its namespace have no access. Its pods go on.",
        owner.federation
    ))?;
    let Some(scope) = last_seen.take() else {
        return Ok(());
    };
    let own_accounts = Shut {
        own_accounts: true,
        guests: false,
    };
    let unclosed = scope.bindings.iter().filter(|binding| {
        let holders = binding.holders.as_ref();
        holders.is_some_and(|holders| holders.has_some_to_close(own_accounts))
    });
    let unclosed: Vec<_> = unclosed
        .map(|binding| binding.description.clone())
        .collect();
    let mut others = rights::other_bindings(site, &scope.bindings, &scope.names()).await?;
    others.retain(|binding| !unclosed.contains(binding));
    list(UNCLOSED, &unclosed)?;
    list(CLOSED, &rights::closed(&scope.bindings, |_| true))?;
    list(
        "These bindings let others in, who keep their access:",
        &others,
    )
}

fn still_open_to_members(scope: &Scope, owner: &Owner) -> Option<String> {
    let ours = owner.tenant_binding_ids().into_iter();
    let mut members = ours.filter(|id| *id != owner.federation_binding_id());
    if let Some(binding) = members.find(|id| scope.has_binding(id)) {
        return Some(format!("{binding} to go"));
    }
    let is_open = |namespace: &Namespace| {
        !namespace.is(label::GROUP_SUSPENDED) || !scope.pending(namespace).is_settled()
    };
    let is_open = scope.namespaces.iter().any(is_open);
    is_open.then(|| format!("the accounts of {} to lose their rights", owner.name()))
}

/// For a caller that cannot look into the namespace. The controller answers a spec only when it has carried it out.
async fn still_unanswered(site: &Site, owner: &Owner) -> Result<Option<String>> {
    let Some(group) = site.get(&owner.id()).await?.as_ref().map(Group::of) else {
        return Ok(None);
    };
    let is_answered = group.status.observed_generation == Some(group.meta.generation)
        && !Reason::ApiError.is_in(ready(&group.status.conditions));
    Ok((!is_answered).then(|| format!("the controller to answer {owner}")))
}
