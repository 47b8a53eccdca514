//! Where the site's policy gives a group less than its `ClusterNS` asks for, and who can change that.

use super::people;
use crate::api::{ClusterNSSpec, Term};
use crate::lending::Open;
use crate::lending::term::{ParsedTerm, describe, spell_hours};
use crate::plan::observed::{Group, Level, Snapshot};
use crate::plan::rules::policy::Policy;
use crate::plan::zone::Zone;

pub fn warnings(snapshot: &Snapshot, policy: Policy<'_>, group: &Group) -> Vec<String> {
    // Every field is named, so that a new one cannot be forgotten here.
    let ClusterNSSpec {
        access,
        term,
        quota: _,
        members: _,
        // The controller writes these two, and no policy limits the others.
        namespace: _,
        organization: _,
        suspended: _,
        credentials_revision: _,
    } = &group.spec;
    let given = policy.access(&group.spec);
    let of_access = access.filter(|&asked| asked > given).map(|asked| {
        format!(
            "The group asks for access {asked:?}, and its kubeconfig has {given:?}, until the site gives more in groups.{}.access.",
            policy.namespace()
        )
    });
    let all = [
        of_access,
        people::warning(group, policy),
        policy.cut_warning(&group.spec),
        term.as_ref().and_then(|asked| of_term(snapshot, asked)),
    ];
    all.into_iter().flatten().collect()
}

fn of_term(snapshot: &Snapshot, asked: &Term) -> Option<String> {
    let zone = &snapshot.zone();
    let windows = Open::new(asked.open.clone(), zone);
    let asked = ParsedTerm::of(asked, zone);
    let mut sentences = Vec::new();
    for (level, term) in &snapshot.terms {
        if *level == Level::ClusterNS {
            continue;
        }
        let mut limits = limits(&ParsedTerm::of(term, zone), &asked, zone);
        if !windows.is_empty() && !Open::new(term.open.clone(), zone).covers(&windows, asked.dates)
        {
            limits.push("has windows that leave some of the group's times out".into());
        }
        if !limits.is_empty() {
            sentences.push(format!(
                "The {} {}, which is less than the group's term asks for. A site admin can extend it.",
                describe(&snapshot.owner, *level),
                limits.join(" and ")
            ));
        }
    }
    (!sentences.is_empty()).then(|| sentences.join(" "))
}

/// What the site's term takes from the one that is asked for. What the group leaves open, it does not ask for.
fn limits(site: &ParsedTerm, asked: &ParsedTerm, zone: &Zone) -> Vec<String> {
    let starts = site.dates.from.zip(asked.dates.from);
    let later = starts.filter(|(site, asked)| site > asked);
    let ends = site.dates.until.zip(asked.dates.until);
    let earlier = ends.filter(|(site, asked)| site < asked);
    let is_fewer = |(name, hours): &(&String, &f64)| {
        asked.hours.get(*name).is_some_and(|asked| *hours < asked)
    };
    let fewer = site.hours.iter().find(is_fewer);
    let limits = [
        later.map(|(from, _)| format!("starts on {}", zone.as_from(from))),
        earlier.map(|(until, _)| format!("lasts until {}", zone.as_until(until))),
        fewer.map(|(name, hours)| format!("has {}", spell_hours(name, *hours))),
    ];
    limits.into_iter().flatten().collect()
}
