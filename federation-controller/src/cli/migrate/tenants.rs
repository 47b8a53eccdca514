//! Plans which namespaces are handed over. Only bindings that an admin or the old controller made
//! vouch for one: `spec.Namespace` proves nothing, since tenants and restarts rewrite it.

use std::collections::{BTreeMap, BTreeSet};

use kube::ResourceExt;
use kube::core::DynamicObject;
use serde_json::json;

use super::steps::{Action, MigrationPlan};
use super::survey::{NRP_GROUP, NrpSpec, Objects, Survey, UPGRADED_BY};
use crate::api::names::{CONTROLLER, annotation, is_dns_label, role};
use crate::cli::rights::foreign_rights;
use crate::object::Object;
use crate::plan::address::{Id, Kind};
use crate::plan::observed::Binding;
use crate::plan::owner::Owner;
use crate::plan::rules::ownership::{is_reserved, vouches_for};
use crate::plan::rules::policy::SLATE_PREFIX;

pub fn hand_over(survey: &Survey, plan: &mut MigrationPlan) {
    let mut tenants = Tenants {
        survey,
        plan,
        kept: BTreeSet::new(),
    };
    // Each owner, and the NRP object to copy if today's kind does not have it yet.
    let system_of = |old: &Object| {
        Owner::system(
            old.spec::<NrpSpec>()
                .namespace
                .as_deref()
                .unwrap_or(old.name()),
        )
    };
    let nrp_clusters = survey
        .nrp_clusters
        .iter()
        .map(|old| (system_of(old), Some(old)));
    let nrp_groups = survey
        .nrp_groups
        .iter()
        .map(|old| (Owner::group(old.namespace(), old.name()), Some(old)));
    let today = survey
        .inventory
        .clusters
        .keys()
        .map(|name| Owner::system(name))
        .chain(survey.inventory.groups.keys().cloned());
    let owners: BTreeMap<_, _> = nrp_clusters
        .chain(nrp_groups)
        .chain(today.map(|owner| (owner, None)))
        .collect();
    for (owner, old) in &owners {
        tenants.consider(owner, *old);
    }
    tenants.list_strays(&owners);
}

struct Tenants<'a> {
    survey: &'a Survey,
    plan: &'a mut MigrationPlan,
    /// The namespaces that are the federations' once the plan has run.
    kept: BTreeSet<String>,
}

impl Tenants<'_> {
    fn consider(&mut self, owner: &Owner, old: Option<&Object>) {
        let name = owner.name();
        let Some(namespace) = self.survey.namespaces.get("", name) else {
            if old.is_some() || !is_dns_label(name) {
                self.plan
                    .leftovers
                    .push(format!("{owner} has no namespace, and gets none. Delete the object if it is not needed."));
            }
            return;
        };
        let labelled = Owner::of(&namespace.metadata);
        let is_annotated = namespace.annotation(annotation::ADOPT) == Some(&owner.federation);
        if let Some(doubt) = self
            .doubt(owner, labelled.as_ref())
            .filter(|_| labelled.as_ref() != Some(owner) && !is_annotated)
        {
            return self.plan.leftovers.push(doubt);
        }
        self.kept.insert(name.into());
        // Once the controller has a namespace, a missing object was deleted on purpose.
        if labelled.is_some() {
            return;
        }
        self.plan.handed_over.push(owner.clone());
        self.disown(&self.survey.namespaces, &owner.namespace_id());
        self.disown(&self.survey.bindings, &owner.federation_binding_id());
        if owner.group.is_none() {
            self.disown(&self.survey.accounts, &owner.account_id());
            self.disown(&self.survey.cluster_bindings, &owner.global_binding_id());
        }
        if let Some(old) = old {
            let id = owner.id();
            let mut copy = DynamicObject::new(name, &id.kind.resource());
            copy.metadata.namespace = owner.group.as_ref().map(|_| id.namespace);
            copy.annotations_mut()
                .insert(UPGRADED_BY.into(), CONTROLLER.into());
            copy.data = json!({"spec": {"Namespace": name, "Organization": old.spec::<NrpSpec>().organization.as_deref().unwrap_or("slate")}});
            self.plan.step(
                format!("Copy the NRP object {} to {owner}", old.name()),
                Action::Create(id.kind.resource(), copy.into()),
            );
        }
        if !is_annotated {
            let patch = json!({"metadata": {"annotations": {annotation::ADOPT: owner.federation}}});
            self.plan.step(
                format!("Hand namespace {name} to {}", owner.federation),
                Action::patch(Kind::Namespace.resource(), namespace, patch),
            );
        }
    }

    /// Why the namespace is not handed over, and what the admin can do.
    fn doubt(&self, owner: &Owner, labelled: Option<&Owner>) -> Option<String> {
        let name = owner.name();
        let federation = &owner.federation;
        let by_hand = format!(
            "If it is the federation's, run: kubectl annotate namespace {name} {}={federation}",
            annotation::ADOPT
        );
        let is_bound = self.survey.bindings.get(name, name).is_some_and(|binding| {
            let Binding { role, accounts, .. } = Binding::of(binding);
            role == role::FEDERATION
                && accounts
                    .iter()
                    .any(|it| it.namespace == *federation && it.name.as_ref() == Some(federation))
        });
        let unbind = if is_bound {
            format!(" The federation has access to it; to end that, delete its RoleBinding {name}.")
        } else {
            String::new()
        };
        Some(match &owner.group {
            _ if labelled.is_some() || is_reserved(name, &self.survey.controller_namespace) => {
                format!(
                    "Namespace {name}, which {owner} names, can never be that object's.{unbind}"
                )
            }
            None if self.is_vouched_for(name) => return None,
            None => format!(
                "Namespace {name}: no ClusterRoleBinding vouches for it as the system namespace of {owner}. {by_hand}"
            ),
            Some(_) if !self.kept.contains(federation) => format!(
                "{owner} is not in a system namespace that is handed over. Hand {federation} over first, or delete the object."
            ),
            Some(_) if !name.starts_with(SLATE_PREFIX) => format!(
                "Namespace {name} is named by {owner}, but is not one of SLATE's and may have been hijacked.{unbind} {by_hand}"
            ),
            Some(_) if !is_bound => {
                format!(
                    "Namespace {name} is named by {owner}, but lacks the old controller's RoleBinding. {by_hand}"
                )
            }
            Some(_) => return None,
        })
    }

    fn is_vouched_for(&self, federation: &str) -> bool {
        self.survey
            .inventory
            .cluster_bindings
            .get(federation)
            .is_some_and(|binding| vouches_for(binding, federation))
    }

    /// An owner reference would have Kubernetes delete the object along with the old kinds.
    fn disown(&mut self, objects: &Objects, id: &Id) {
        let Some(object) = objects.get(&id.namespace, &id.name) else {
            return;
        };
        let is_old =
            |version: &str| version.starts_with(NRP_GROUP) || version.starts_with("slateci.io/");
        let (old, others): (Vec<_>, Vec<_>) = object
            .metadata
            .owner_references
            .iter()
            .flatten()
            .partition(|reference| is_old(&reference.api_version));
        if !old.is_empty() {
            let patch = json!({"metadata": {"ownerReferences": others}});
            self.plan.step(
                format!("Remove the old owner reference from {id}"),
                Action::patch(id.kind.resource(), object, patch),
            );
        }
    }

    fn list_strays(&mut self, owners: &BTreeMap<Owner, Option<&Object>>) {
        let survey = self.survey;
        let kept = &self.kept;
        let is_federation = |name: &str| owners.contains_key(&Owner::system(name));
        let is_claimed = |name: &str| owners.keys().any(|owner| owner.name() == name);
        let of_today = survey
            .inventory
            .groups
            .values()
            .map(|group| group.spec.namespace.clone());
        let of_nrp = survey
            .nrp_groups
            .iter()
            .map(|old| old.spec::<NrpSpec>().namespace);
        let pointed_at: BTreeSet<_> = of_today.chain(of_nrp).flatten().collect();
        for name in survey
            .namespaces
            .iter()
            .filter(|namespace| Owner::of(&namespace.metadata).is_none())
            .map(Object::name)
            .filter(|name| !kept.contains(*name) && !is_claimed(name))
        {
            let is_stray = name
                .rsplit_once('-')
                .is_some_and(|(stem, number)| number.parse::<u32>().is_ok() && is_claimed(stem));
            if is_stray {
                self.plan.leftovers.push(format!("Namespace {name} looks like a stray from a restart of the Go controller. If it is empty, run: kubectl delete namespace {name}"));
            } else if pointed_at.contains(name) {
                self.plan.leftovers.push(format!("Namespace {name} is in the spec.Namespace of a group that has another name. That gives the group nothing; check its RoleBindings."));
            } else if name.starts_with(SLATE_PREFIX) {
                self.plan.leftovers.push(format!(
                    "Namespace {name} has no ClusterNS. Delete it, or annotate it {} for SLATE to use it again.",
                    annotation::ADOPT
                ));
            }
        }
        let bindings = &survey.inventory.cluster_bindings;
        for (name, _) in bindings
            .iter()
            .filter(|(_, binding)| binding.role == role::GLOBAL)
        {
            if !is_federation(name) {
                self.plan.leftovers.push(format!("ClusterRoleBinding {name} was leaked by a Cluster that is gone. To remove it, run: kubectl delete clusterrolebinding {name}"));
            }
        }
        self.plan.rights = foreign_rights(bindings, |namespace| kept.contains(namespace))
            .iter()
            .map(ToString::to_string)
            .collect();
    }
}
