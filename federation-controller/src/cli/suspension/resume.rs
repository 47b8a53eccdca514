//! `resume`

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use serde_json::json;

use super::scope::{Scope, cluster_to_change};
use crate::api::names::label;
use crate::api::{Access, GroupPolicy, Reason, ready};
use crate::cli::output::{list, say};
use crate::cli::rights;
use crate::cli::site::{Forbidden, Site, unless};
use crate::cli::target::{Change, count};
use crate::plan::address::Kind;
use crate::plan::decide::{members_access, people_bindings};
use crate::plan::observed::{Federation, Group, Namespace, Shut};
use crate::plan::owner::Owner;
use crate::plan::rules::policy::Policy;

pub async fn run(site: &Site, change: &Change) -> Result<()> {
    let owner = change.owner(site).await?;
    let name = owner.name();
    let cluster = cluster_to_change(site, &owner).await?;
    match &cluster {
        Some(cluster) => lift_site_level(site, change, &owner, cluster).await?,
        None => drop(
            site.patch(&owner.id(), json!({"spec": {"suspended": null}}))
                .await?,
        ),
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
        if is_seen && is_stopped && cluster.is_none() {
            bail!("the site's suspension of {name} still holds, and only a site admin can lift it");
        }
        Ok((!is_seen || is_suspended).then(|| format!("{name} to have its access back")))
    };
    change.wait(site, &owner, pending).await?;
    conclude(site, &owner).await
}

/// Says that access is back only if nothing else keeps it away.
async fn conclude(site: &Site, owner: &Owner) -> Result<()> {
    let (name, namespace) = (owner.name(), site.namespace(owner).await?);
    // The federation may not look, and learns of it from the condition.
    if unless::<Forbidden, _>(site.has_policies().await)? == Some(false) {
        bail!(
            "{name} is not suspended, but gets no access back while the chart's admission policies are missing; run helm upgrade"
        );
    }
    say(&match (namespace, site.failure(owner).await?) {
        (Some(namespace), _) if namespace.is_terminating() => {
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

async fn lift_site_level(
    site: &Site,
    change: &Change,
    owner: &Owner,
    cluster: &Federation,
) -> Result<()> {
    let name = owner.name();
    let federation = &owner.federation;
    let spec = &cluster.spec;
    let named = spec.groups.as_ref().and_then(|groups| groups.get(name));
    let patch = match &owner.group {
        None => json!({"suspended": null}),
        Some(_)
            if spec
                .group_defaults
                .as_ref()
                .is_some_and(|policy| policy.suspended == Some(true)) =>
        {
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
    };
    let cluster = Federation::of(
        &site
            .patch(&Kind::Cluster.named(federation), json!({"spec": patch}))
            .await?,
    );
    if cluster.spec.suspended == Some(true) {
        bail!(
            "the suspension of Cluster {federation} still holds; to lift it, run: federation-controller resume --cluster {federation}"
        );
    }
    change
        .wait(site, owner, async || {
            Ok(count(
                "namespaces to open",
                unopened(site, owner, &cluster).await?,
            ))
        })
        .await?;
    let scope = Scope::read(site, owner).await?;
    let open = scope
        .namespaces
        .iter()
        .filter(|namespace| scope.pending(namespace).shut == Shut::Nobody);
    let open: BTreeSet<_> = open.map(|namespace| namespace.meta.name.as_str()).collect();
    list(
        "The controller has not restored these bindings, and the conditions say why:",
        &rights::closed(&scope.bindings, |namespace| open.contains(namespace)),
    )
}

/// How many namespaces, and conditions, still show a suspension that the policy has lifted.
async fn unopened(site: &Site, owner: &Owner, cluster: &Federation) -> Result<usize> {
    let (federation, scope) = (&owner.federation, Scope::read(site, owner).await?);
    let groups = match owner.group {
        Some(_) => site.get(&owner.id()).await?.iter().map(Group::of).collect(),
        None => site.groups(federation).await?,
    };
    let groups: BTreeMap<_, _> = groups
        .into_iter()
        .map(|group| (group.meta.name.clone(), group))
        .collect();
    let own_conditions = site.cluster(federation).await?.status.conditions;
    let has_policies = site.has_policies().await?;
    let has_global_binding = site.get(&owner.global_binding_id()).await?.is_some();
    let is_unopened = |namespace: &&Namespace| {
        let Some(owner) = &namespace.owner else {
            return false;
        };
        let (policy, group) = (
            Policy::new(federation, &cluster.spec, owner.group.as_deref()),
            groups.get(owner.name()),
        );
        let conditions = group.map_or(&own_conditions, |group| &group.status.conditions);
        if policy.suspension().is_some() || namespace.is_terminating() {
            return false;
        }
        if namespace.is(label::SUSPENDED) || scope.suspension_quotas.contains_key(owner.name()) {
            return true;
        }
        let is_held_up = [Reason::ApiError, Reason::NameTaken]
            .into_iter()
            .any(|reason| says(conditions, reason));
        if namespace.is(label::PARKED) || is_held_up || !has_policies {
            return false;
        }
        if !scope.pending(namespace).is_settled() {
            return true;
        }
        let has_members = group.is_none_or(|group| {
            members_access(group, policy) == Access::None || scope.has_binding(&owner.members_id())
        });
        let has_people = group.is_none_or(|group| {
            people_bindings(owner, group, policy)
                .iter()
                .all(|id| scope.has_binding(id))
        });
        let has_access = has_members
            && has_people
            && (group.is_some() || has_global_binding)
            && scope.has_binding(&owner.federation_binding_id());
        let is_withheld = group.is_some_and(|group| group.spec.suspended == Some(true));
        !has_access || (!is_withheld && says(conditions, Reason::Suspended))
    };
    Ok(scope.namespaces.iter().filter(is_unopened).count())
}

fn says(conditions: &[Condition], reason: Reason) -> bool {
    reason.is_in(ready(conditions))
}
