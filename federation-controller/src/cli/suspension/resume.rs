//! `resume`

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use serde_json::{Value, json};

use super::scope::{Scope, SiteLevel, SuspensionLevel};
use crate::api::names::{annotation, label};
use crate::api::{Access, GroupPolicy, Reason, ready};
use crate::cli::output::{list, say};
use crate::cli::rights;
use crate::cli::site::{Forbidden, Site, unless};
use crate::cli::target::{Change, count};
use crate::plan::decide::{members_access, people_bindings};
use crate::plan::observed::{Federation, Group, Hold, Namespace, Shut};
use crate::plan::owner::Owner;
use crate::plan::rules::entry::{Life, State, Way};
use crate::plan::rules::policy::Policy;
use crate::plan::rules::suspension::{Extent, Suspension};

pub async fn run(site: &Site, change: &Change) -> Result<()> {
    let owner = change.owner(site).await?;
    let name = owner.name();
    let level = SuspensionLevel::of(site, &owner).await?;
    match &level {
        SuspensionLevel::Site(level) => {
            lift_site_level(site, change, &owner, level).await?;
            if level.cluster.is_none() {
                return conclude(site, &owner).await;
            }
        }
        SuspensionLevel::Federation => {
            site.patch(&owner.id(), json!({"spec": {"suspended": null}}))
                .await?;
        }
    }
    if owner.group.is_none() {
        conclude(site, &owner).await?;
        let groups = site.groups(name).await?;
        let saying = |reason| -> Vec<_> {
            groups
                .iter()
                .filter(|group| says(&group.status.conditions, reason))
                .map(|group| group.meta.name.clone())
                .collect()
        };
        list(
            "These groups have a suspension of their own:",
            &saying(Reason::Suspended),
        )?;
        return list(
            "These groups may not have their access back, and federation-controller status says why:",
            &saying(Reason::ApiError),
        );
    }
    let pending = async || {
        let Some(group) = site.get(&owner.id()).await?.as_ref().map(Group::of) else {
            return Ok(None);
        };
        if group.spec.suspended == Some(true) {
            bail!(
                "the federation's own suspension of {name} still holds: it is spec.suspended of {owner}"
            );
        }
        let is_seen = group.status.observed_generation == Some(group.meta.generation);
        let is_suspended = says(&group.status.conditions, Reason::Suspended);
        let is_stopped = is_suspended
            || site
                .namespace(&owner)
                .await?
                .is_some_and(|namespace| namespace.is(label::SUSPENDED));
        if is_seen && is_stopped && matches!(level, SuspensionLevel::Federation) {
            bail!("the site's suspension of {name} still holds, and only a site admin can lift it");
        }
        Ok((!is_seen || is_suspended).then(|| format!("{name} to have its access back")))
    };
    change.wait(site, &owner, pending).await?;
    conclude(site, &owner).await
}

/// Says that access is back only if nothing else keeps it away.
async fn conclude(site: &Site, owner: &Owner) -> Result<()> {
    let name = owner.name();
    let namespace = site.namespace(owner).await?;
    // The federation may not look, and learns of it from the condition.
    if unless::<Forbidden, _>(site.has_policies().await)? == Some(false) {
        bail!(
            "{name} is not suspended, but gets no access back while the chart's admission policies are missing; run helm upgrade"
        );
    }
    say(&match (namespace, site.failure(owner).await?) {
        (Some(namespace), _) if State::recorded(&namespace).life == Life::BeingDeleted => {
            format!("{name} is not suspended, but its namespace is being deleted.")
        }
        (Some(namespace), _) if namespace.is(label::PARKED) => {
            format!(
                "{name} is not suspended, but it is parked, so its tenants have no access. To get it back, create {owner} again."
            )
        }
        (_, Some(failure)) => {
            format!("{name} is not suspended, but may not have its access back. {failure}")
        }
        _ => format!("Resumed {name}, with the same tokens."),
    })
}

/// The patch of a `Cluster`'s spec that ends the site's suspension of an owner.
fn lifting(owner: &Owner, cluster: &Federation, hold: Hold) -> Value {
    let name = owner.name();
    let spec = &cluster.spec;
    let named = spec.groups.as_ref().and_then(|groups| groups.get(name));
    // The `false` that `suspend` found is put back, so that the next `suspend` finds it too.
    let said_false = hold == Hold::UntilResume;
    let defaults = spec.group_defaults.as_ref();
    match &owner.group {
        None => json!({"suspended": said_false.then_some(false)}),
        Some(_) if said_false || defaults.is_some_and(|it| it.suspended == Some(true)) => {
            json!({"groups": {name: {"suspended": false}}})
        }
        Some(_) if named.is_none() => json!({}),
        Some(_)
            if named
                == Some(&GroupPolicy {
                    suspended: Some(true),
                    ..GroupPolicy::default()
                }) =>
        {
            json!({"groups": {name: null}})
        }
        Some(_) => json!({"groups": {name: {"suspended": null}}}),
    }
}

async fn lift_site_level(
    site: &Site,
    change: &Change,
    owner: &Owner,
    level: &SiteLevel,
) -> Result<()> {
    let federation = &owner.federation;
    let spec = level
        .cluster
        .as_ref()
        .map(|cluster| lifting(owner, cluster, level.hold_to_mark(owner)));
    let cluster = level.write(site, owner, json!(spec), false).await?;
    let system = async || site.namespace(&Owner::system(federation)).await;
    if owner.group.is_some() {
        let system = system().await?;
        let suspension = Suspension {
            owner,
            cluster: cluster.as_ref(),
            system: system.as_ref(),
            namespace: None,
        };
        if suspension.extent() == Some(Extent::Cluster) {
            bail!(
                "the suspension of Cluster {federation} still holds; to lift it, run: federation-controller resume --cluster {federation}"
            );
        }
    }
    match &cluster {
        Some(cluster) if cluster.unreadable.is_some() => bail!(
            "the stored spec of Cluster {federation} cannot be read, so what is suspended stays so; correct it with kubectl edit"
        ),
        Some(_) => {}
        None => remove_labels(site, owner).await?,
    }
    let pending = async || {
        let unopened = unopened(site, owner, cluster.as_ref(), system().await?.as_ref()).await?;
        Ok(count("namespaces to open", unopened))
    };
    change.wait(site, owner, pending).await?;
    let scope = Scope::read(site, owner).await?;
    let open = scope
        .namespaces
        .iter()
        .filter(|namespace| State::recorded(namespace).shut() == Shut::default());
    let open: BTreeSet<_> = open.map(|namespace| namespace.meta.name.as_str()).collect();
    list(
        "The controller has not restored these bindings, and the conditions say why:",
        &rights::closed(&scope.bindings, |namespace| open.contains(namespace)),
    )
}

/// With no `Cluster`, the controller keeps every namespace suspended that has the label. A group with a mark of its own stays so.
async fn remove_labels(site: &Site, owner: &Owner) -> Result<()> {
    let mut namespaces = Scope::read(site, owner).await?.namespaces;
    namespaces
        .retain(|it| it.is(label::SUSPENDED) && it.mark(annotation::STAY_SUSPENDED).is_none());
    // The system namespace goes first, or the controller would label the groups again.
    namespaces.sort_by_key(|namespace| namespace.meta.name != owner.federation);
    for Namespace { meta, .. } in &namespaces {
        let patch = json!({"metadata": {"uid": meta.uid, "labels": {label::SUSPENDED: null}}});
        let id = Owner::of_namespace(&owner.federation, &meta.name).namespace_id();
        site.patch(&id, patch).await?;
    }
    Ok(())
}

/// How many namespaces, and conditions, still show a suspension that has been lifted.
async fn unopened(
    site: &Site,
    owner: &Owner,
    cluster: Option<&Federation>,
    system: Option<&Namespace>,
) -> Result<usize> {
    let federation = &owner.federation;
    let scope = Scope::read(site, owner).await?;
    let groups = match owner.group {
        Some(_) => site.get(&owner.id()).await?.iter().map(Group::of).collect(),
        None => site.groups(federation).await?,
    };
    let groups: BTreeMap<_, _> = groups
        .into_iter()
        .map(|group| (group.meta.name.clone(), group))
        .collect();
    let own_conditions = match cluster {
        Some(_) => site.cluster(federation).await?.status.conditions,
        None => Vec::new(),
    };
    let has_policies = site.has_policies().await?;
    let has_global_binding = site.get(&owner.global_binding_id()).await?.is_some();
    let has_sign = site.get(&owner.suspension_sign_id()).await?.is_some();
    let is_unopened = |namespace: &&Namespace| {
        let Some(owner) = &namespace.owner else {
            return false;
        };
        let group = groups.get(owner.name());
        let conditions = group.map_or(&own_conditions, |group| &group.status.conditions);
        let suspension = Suspension {
            owner,
            cluster,
            system,
            namespace: Some(namespace),
        };
        let state = State {
            is_suspended_by_federation: group.is_some_and(|it| it.spec.suspended == Some(true)),
            ..State::recorded(namespace)
        };
        if suspension.holds() || state.life == Life::BeingDeleted {
            return false;
        }
        if has_sign
            || namespace.is(label::SUSPENDED)
            || scope.suspension_quotas.contains_key(owner.name())
        {
            return true;
        }
        let is_held_up = [Reason::ApiError, Reason::NameTaken]
            .into_iter()
            .any(|reason| says(conditions, reason));
        if is_held_up || !has_policies {
            return false;
        }
        if !scope.pending(namespace).is_settled() {
            return true;
        }
        let Some(cluster) = cluster.filter(|_| state.binds(Way::Federation)) else {
            return false;
        };
        let policy = Policy::new(federation, &cluster.spec, owner.group.as_deref());
        let has_members = group
            .filter(|_| state.binds(Way::Kubeconfig))
            .is_none_or(|group| {
                members_access(group, policy) == Access::None
                    || scope.has_binding(&owner.members_id())
            });
        let has_people = group
            .filter(|_| state.binds(Way::Member))
            .is_none_or(|group| {
                people_bindings(owner, group, policy)
                    .iter()
                    .all(|id| scope.has_binding(id))
            });
        let has_access = has_members
            && has_people
            && (group.is_some() || has_global_binding)
            && scope.has_binding(&owner.federation_binding_id());
        !has_access || (!state.is_suspended_by_federation && says(conditions, Reason::Suspended))
    };
    Ok(scope.namespaces.iter().filter(is_unopened).count())
}

fn says(conditions: &[Condition], reason: Reason) -> bool {
    reason.is_in(ready(conditions))
}
