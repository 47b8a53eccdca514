//! Reads the site for `status`.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use k8s_openapi::jiff::Timestamp;

use super::objects::Objects;
use super::report::{FederationReport, Report};
use super::running::Running;
use super::{hours, workloads};
use crate::api::{ClusterViewStatus, ResourceName, Resources};
use crate::cli::inventory::Inventory;
use crate::cli::rights::RoleBinding;
use crate::cli::site::{Forbidden, Site, Unserved, unless};
use crate::cli::target::asking_for;
use crate::object::Object;
use crate::plan::address::Kind;
use crate::plan::observed::Workload;
use crate::plan::owner::Owner;

/// `None` if the caller may not list the groups of any federation.
pub async fn report(site: &Site, only: Option<&str>, now: Timestamp) -> Result<Option<Report>> {
    let group = match only {
        Some(name) => group_named(site, name).await?,
        None => None,
    };
    let (inventory, holders) =
        tokio::try_join!(Inventory::take_only(site, group.as_ref()), async {
            unless::<Forbidden, _>(site.holders().await)
        })?;
    let mut inventory = inventory.but_for::<Unserved>()?;
    let only = group
        .as_ref()
        .map(|owner| owner.federation.as_str())
        .or(only);
    // A federation's token sees its own system namespace, which its kubeconfig names.
    let only = only.or((!inventory.has(Kind::ClusterNS)).then(|| site.client.default_namespace()));
    let mut view = None;
    if let Some(federation) = only {
        if !inventory.add_federations_own(site, federation).await? {
            return Ok(None);
        }
        if !inventory.has(Kind::Cluster) || group.is_some() {
            view = unless::<Forbidden, _>(site.view(federation).await)?.flatten();
        }
    }
    let hidden = [
        (holders.is_some(), "whether a controller is running"),
        (
            inventory.has(Kind::Cluster),
            if view.is_some() {
                "the Cluster's condition"
            } else {
                "the Cluster and its budget"
            },
        ),
        (inventory.has(Kind::ResourceQuota), "what is used"),
        (inventory.has(Kind::Namespace), "parked namespaces"),
        (
            inventory.has(Kind::ClusterRoleBinding),
            "cluster-wide rights",
        ),
    ];
    let mut objects = Objects {
        inventory,
        role_bindings: Vec::new(),
        now,
    };
    if objects.may_have_bindings_left() {
        let place = group.as_ref().map_or("", Owner::name);
        objects.role_bindings =
            unless::<Forbidden, _>(RoleBinding::list(site, place).await)?.unwrap_or_default();
    }
    let mut federations = Vec::new();
    for name in objects
        .federations()
        .into_iter()
        .filter(|name| only.is_none_or(|only| only == *name))
    {
        let mut federation = objects.federation(name);
        if let Some(view) = &view {
            complete_from(view, &mut federation);
        }
        if group.is_some() {
            federation.is_excerpt = true;
            // These are sums over all groups, which the view does not have.
            federation.used = None;
            federation.unused = None;
            federation.spare_used = None;
        }
        count_system_pods(site, &mut federation).await?;
        hours::count(site, &objects.inventory, &mut federation, now).await?;
        federations.push(federation);
    }
    ensure!(
        only.is_none() || !federations.is_empty(),
        "there is no Cluster {}, and no group of that name",
        only.unwrap_or_default()
    );
    add_running(site, &objects.inventory, &mut federations, now).await?;
    add_troubles(site, &mut federations).await?;
    Ok(Some(Report {
        controller_running: holders
            .as_ref()
            .map(|holders| holders.values().any(Option::is_some)),
        shards: holders
            .map(|holders| objects.shards(holders))
            .unwrap_or_default(),
        federations,
        hidden: hidden
            .into_iter()
            .filter_map(|(is_visible, what)| (!is_visible).then_some(what))
            .collect(),
        ..Report::default()
    }))
}

/// `None` if the name is a federation's, or nobody's.
async fn group_named(site: &Site, name: &str) -> Result<Option<Owner>> {
    let namespace = unless::<Forbidden, _>(site.get(&Kind::Namespace.named(name)).await)?;
    let owner = namespace
        .flatten()
        .and_then(|namespace| Owner::of(&namespace.metadata));
    if owner.is_some() {
        return Ok(owner.filter(|owner| owner.group.as_deref() == Some(name)));
    }
    let cluster = unless::<Forbidden, _>(site.get(&Kind::Cluster.named(name)).await)?;
    if cluster.flatten().is_some() {
        return Ok(None);
    }
    // One that was refused has no namespace.
    let asking = unless::<Forbidden, _>(asking_for(site, name).await)?.unwrap_or_default();
    Ok(asking
        .first()
        .map(|federation| Owner::group(federation, name)))
}

async fn add_running(
    site: &Site,
    inventory: &Inventory,
    federations: &mut [FederationReport],
    now: Timestamp,
) -> Result<()> {
    let mut wanted = Vec::new();
    for federation in federations.iter() {
        let groups = federation.groups.iter().map(|group| &group.name);
        let shown: BTreeSet<_> = groups.chain([&federation.name]).collect();
        // The federation's own hours are used by all of its namespaces.
        let needs_all = federation.lending.has_metered_hours();
        let namespaces = inventory.namespaces_of(&federation.name);
        wanted.extend(namespaces.filter(|it| needs_all || shown.contains(&it.meta.name)));
    }
    let running = Running::read(site, &wanted).await?;
    for federation in federations {
        let groups = federation.groups.iter_mut();
        let groups = groups.map(|group| (&group.name, &mut group.lending));
        for (name, lending) in groups.chain([(&federation.name, &mut federation.lending)]) {
            if let Some(namespace) = inventory.namespaces.get(name) {
                running.complete(lending, namespace, now);
            }
        }
        if inventory.only.is_none() {
            let all: Vec<_> = inventory.namespaces_of(&federation.name).collect();
            running.complete_federation(&mut federation.lending, &all, now);
        }
    }
    Ok(())
}

async fn add_troubles(site: &Site, federations: &mut [FederationReport]) -> Result<()> {
    let groups = federations
        .iter_mut()
        .flat_map(|federation| &mut federation.groups);
    let groups: Vec<_> = groups.filter(|group| !group.refused).collect();
    let names = groups.iter().map(|group| group.name.as_str()).collect();
    let mut troubles = workloads::troubles(site, &names).await?;
    for group in groups {
        group.troubles = troubles.remove(&group.name).unwrap_or_default();
    }
    Ok(())
}

/// The view stands in for a `Cluster` that the caller may not read, and for the groups that were not read.
fn complete_from(view: &ClusterViewStatus, federation: &mut FederationReport) {
    federation.is_known = true;
    federation.budget = view.budget.clone().unwrap_or_default();
    federation.free = view.free.clone().unwrap_or_default();
    let steps = view.calendar.iter();
    let calendar: Vec<_> = steps
        .map(|step| (step.from.0, Resources::from(&step.free)))
        .collect();
    federation.note_bookings(&calendar);
    federation.max_groups = view.max_groups;
    federation.warnings.extend(view.server_warning.clone());
    federation
        .granted
        .0
        .extend(view.allocated.clone().unwrap_or_default().0);
}

/// Where no `systemQuota` counts a lent device, only the pods show who has it.
async fn count_system_pods(site: &Site, federation: &mut FederationReport) -> Result<()> {
    let mut used = federation
        .system_used
        .as_ref()
        .map(Resources::from)
        .unwrap_or_default();
    if federation
        .devices()
        .iter()
        .all(|device| used.contains_key(*device))
    {
        return Ok(());
    }
    let shown = federation
        .budget
        .0
        .keys()
        .map(String::as_str)
        .chain(federation.devices());
    let mut counted: Resources = shown
        .filter(|name| ResourceName::of(name).is_of_nodes())
        .map(|name| (name, Default::default()))
        .collect();
    let mut workload = Workload::new(counted.keys(), Default::default());
    let add = |pod: Object| workload.add_pod(&pod, &[]);
    if unless::<Forbidden, _>(site.for_each(Kind::Pod, &federation.name, "", add).await)?.is_none()
    {
        return Ok(());
    }
    counted.add(&workload.held());
    counted.append(&mut used);
    federation.system_used = Some(counted.into());
    Ok(())
}
