//! Rates that name what the site lacks, lent devices that have no rate, and groups that new rates would stop.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use k8s_openapi::jiff::Timestamp;

use super::findings::{Findings, Subject};
use super::mistakes::lent_nodes;
use super::survey::{Survey, policies};
use crate::api::{Amount, GroupUsageStatus, ResourceName, STORAGE, UNITS, names};
use crate::cli::site::Site;
use crate::lending::term;
use crate::meter::rules::{Counted, ModelLabels, Nodes, Usage};
use crate::object::Object;
use crate::plan::address::Kind;
use crate::plan::calendar::{Month, day_of, midnight};
use crate::plan::finding::quoted;
use crate::plan::observed::{Federation, Level};
use crate::plan::owner::Owner;
use crate::plan::rules::rates::{RateList, Rates, rate_of};

/// One term's units, and the use that counts against them.
struct Allowance {
    of: String,
    units: f64,
    count_from: Option<Timestamp>,
    used: Counted,
}

pub async fn check(
    site: &Site,
    survey: &Survey,
    cluster: &Federation,
    findings: &mut Findings,
) -> Result<()> {
    let subject = Subject::cluster(&cluster.meta.name);
    let rates = match Rates::of(&cluster.spec) {
        Ok(rates) => rates,
        Err(finding) => {
            findings.add("invalid", &subject, finding.message);
            return Ok(());
        }
    };
    let lent = lent_devices(survey, cluster);
    for (_, list) in rates.entries_since(Month::of(survey.now)) {
        for message in unknown_kinds(survey, list) {
            findings.add("unknownKind", &subject, message);
        }
        for name in lent.iter().filter(|name| rate_of(list, name).is_none()) {
            let message = format!(
                "{} is lent and has no rate, so it costs no units. Give it one, or 0.",
                quoted(name)
            );
            findings.add("unrated", &subject, message);
        }
    }
    let stored = survey.stored.get(&cluster.meta.name);
    let old = stored.map(|stored| Rates::of(&stored.spec).unwrap_or_default());
    match old.filter(|old| *old != rates) {
        Some(old) => check_spending(site, survey, cluster, [&old, &rates], findings).await,
        None => Ok(()),
    }
}

fn unknown_kinds(survey: &Survey, list: &RateList) -> Vec<String> {
    // The chart can name any label for a model, so any will do here.
    let is_on_a_node = |model: &str| {
        let mut labels = survey
            .nodes
            .values()
            .flat_map(|(labels, _)| labels.values());
        labels.any(|value| value == model)
    };
    let mistake = |name: &String| {
        match ResourceName::of(name).kind()? {
        (STORAGE, class) => (!survey.storage_classes.contains(class))
            .then(|| format!("It has a rate for the StorageClass {}, which does not exist.", quoted(class))),
        (resource, model) => (!is_on_a_node(model)).then(|| {
            format!(
                "It has a rate for the model {}, which no node has. Write a model as the nodes' label {resource}.product does.",
                quoted(model)
            )
        }),
    }
    };
    list.keys().filter_map(mistake).collect()
}

/// Each by its model, if its node has one.
fn lent_devices(survey: &Survey, cluster: &Federation) -> BTreeSet<String> {
    let mut on_nodes = BTreeMap::<&str, BTreeSet<String>>::new();
    for node in lent_nodes(survey, cluster) {
        let (labels, allocatable) = &survey.nodes[node];
        let models = Nodes::models(labels, &ModelLabels::new());
        for (resource, _) in allocatable
            .iter()
            .filter(|(_, amount)| **amount > Amount::ZERO)
        {
            let name = models
                .get(resource)
                .map(|model| ResourceName::of(resource).of_kind(model));
            on_nodes
                .entry(resource)
                .or_default()
                .insert(name.unwrap_or(resource.clone()));
        }
    }
    on_nodes.retain(|resource, _| {
        ResourceName::of(resource).is_device()
            && policies(cluster).any(|policy| policy.names(resource))
    });
    on_nodes.into_values().flatten().collect()
}

async fn check_spending(
    site: &Site,
    survey: &Survey,
    cluster: &Federation,
    [old, new]: [&Rates; 2],
    findings: &mut Findings,
) -> Result<()> {
    let federation = cluster.meta.name.as_str();
    let mut allowances = allowances(survey, cluster);
    let count = |object: Object| {
        let record: GroupUsageStatus = object.status();
        for (day, usage) in Usage::by_day(&record) {
            for name in BTreeSet::from([record.group.as_str(), federation]) {
                let all = allowances.get_mut(name).into_iter().flatten();
                for allowance in all.filter(|it| it.count_from.map(day_of) <= Some(day)) {
                    allowance.used.add(Month::of(midnight(day)), &usage);
                }
            }
        }
    };
    site.for_each(Kind::GroupUsage, federation, &names::counting(), count)
        .await?;
    for (name, allowances) in allowances {
        for Allowance {
            of, units, used, ..
        } in allowances
        {
            let [was, is] =
                [old, new].map(|rates| used.hours(rates).remove(UNITS).unwrap_or_default());
            if was < units && units <= is {
                let subject = if name == federation {
                    Subject::cluster(name)
                } else {
                    Subject::group(federation, name)
                };
                let message = format!(
                    "At the new rates it has used {is} of the {units} units of the {of}, and at the old ones {was}. It would get nothing that has a rate."
                );
                findings.add("unitsSpent", &subject, message);
            }
        }
    }
    Ok(())
}

/// By namespace. The system namespace has those of the whole federation.
fn allowances<'a>(
    survey: &'a Survey,
    cluster: &'a Federation,
) -> BTreeMap<&'a str, Vec<Allowance>> {
    let inventory = &survey.inventory;
    let of_namespace = |name: &'a str| {
        let owner = Owner::of_namespace(&cluster.meta.name, name);
        let mut terms = term::terms(&owner, Some(cluster), inventory.groups.get(&owner));
        terms.retain(|(level, _)| (*level == Level::Cluster) == owner.group.is_none());
        let allowances = terms.into_iter().filter_map(|(level, mut own)| {
            term::renew(&mut own, survey.now);
            Some(Allowance {
                of: term::describe(&owner, level),
                units: term::hours(&own).remove(UNITS)?,
                count_from: term::count_from(&own).filter(|&from| from <= survey.now),
                used: Counted::default(),
            })
        });
        (name, allowances.collect())
    };
    let namespaces = inventory.namespaces_of(&cluster.meta.name);
    namespaces
        .map(|namespace| of_namespace(&namespace.meta.name))
        .collect()
}
