//! Reads terms, and finds those that bind an owner.

use k8s_openapi::jiff::Timestamp;
use k8s_openapi::jiff::civil::Date;

use super::schedule::Dates;
use crate::api::{Amount, Hours, ResourceName, Term};
use crate::plan::calendar::{at, day_of, midnight};
use crate::plan::finding::quoted;
use crate::plan::observed::{Federation, Group, Level, Namespace};
use crate::plan::owner::Owner;
use crate::plan::rules::policy::Policy;
use crate::plan::rules::resource_list;

/// No loan has so many hours. An amount this large, such as 100G, was meant as bytes.
const ABSURD_HOURS: f64 = 1e9;

/// A term, read.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ParsedTerm {
    pub dates: Dates,
    pub hours: Hours,
    pub count_from: Option<Timestamp>,
    /// What was left out because it cannot be read. The rest still binds, and nothing new is granted.
    pub mistakes: Vec<String>,
}

impl ParsedTerm {
    pub fn of(term: &Term) -> Self {
        let dates = Dates {
            from: term.from.as_deref().and_then(start),
            until: term.until.as_deref().and_then(end),
        };
        let mut parsed = Self {
            count_from: count_from(term),
            dates,
            ..Self::default()
        };
        let fields = [
            ("from", &term.from, dates.from.is_some()),
            ("until", &term.until, dates.until.is_some()),
            ("countFrom", &term.count_from, parsed.count_from.is_some()),
        ];
        for (field, text, is_read) in fields {
            let unread = text.as_ref().filter(|_| !is_read);
            parsed.mistakes.extend(
                unread.map(|text| {
                    format!("{field} is {}, and no day such as 2027-06-30", quoted(text))
                }),
            );
        }
        parsed.dates.until.take_if(|until| *until == Timestamp::MAX);
        for (written, quantity) in term.hours.iter().flat_map(|list| &list.0) {
            match (
                resource_list::metered_name(written),
                quantity.0.parse::<Amount>(),
            ) {
                (Some(name), Ok(amount)) => {
                    // 100Gi of memory can only mean 100 GiB-hours.
                    let hours = if quantity.0.ends_with('i') {
                        ResourceName::of(&name).in_units(amount)
                    } else {
                        amount.approximate()
                    };
                    if hours >= ABSURD_HOURS && quantity.0.ends_with(char::is_alphabetic) {
                        parsed.mistakes.push(format!(
                            "{} of {} would be {hours} hours; write a plain number of core-hours, GiB-hours or device-hours, such as 100",
                            quoted(&quantity.0),
                            quoted(written)
                        ));
                        continue;
                    }
                    parsed
                        .hours
                        .entry(name)
                        .and_modify(|other| *other = other.min(hours))
                        .or_insert(hours);
                }
                (None, _) => parsed.mistakes.push(format!(
                    "{} in hours is not metered; use cpu, memory or a name such as nvidia.com/gpu",
                    quoted(written)
                )),
                (_, Err(cause)) => parsed
                    .mistakes
                    .push(format!("the hours of {} {cause}", quoted(written))),
            }
        }
        parsed
    }
}

/// Use is counted in whole seconds.
pub fn count_from(term: &Term) -> Option<Timestamp> {
    Some(at(start(term.count_from.as_deref()?)?.as_second()))
}

pub fn start(from: &str) -> Option<Timestamp> {
    from.parse()
        .ok()
        .or_else(|| from.parse().ok().map(midnight))
        .or_else(|| end_of_time(from))
}

/// The first instant outside a term.
pub fn end(until: &str) -> Option<Timestamp> {
    let through_day = || {
        until
            .parse::<Date>()
            .ok()
            .map(|day| day.tomorrow().map_or(Timestamp::MAX, midnight))
    };
    until
        .parse()
        .ok()
        .or_else(through_day)
        .or_else(|| end_of_time(until))
}

/// Programs write the last moments of 9999 for "never". Those lie beyond what a `Timestamp` can hold.
fn end_of_time(time: &str) -> Option<Timestamp> {
    let day: Date = time.get(..10)?.parse().ok()?;
    (day >= day_of(Timestamp::MAX)).then_some(Timestamp::MAX)
}

/// The time that is in all of these terms.
pub fn dates<'a>(terms: impl IntoIterator<Item = &'a (Level, Term)>) -> Dates {
    let each = terms
        .into_iter()
        .map(|(_, term)| ParsedTerm::of(term).dates);
    each.fold(Dates::ALWAYS, Dates::within)
}

/// A term as a message names it.
pub fn describe(owner: &Owner, level: Level) -> String {
    match level {
        Level::Cluster => format!("term of Cluster {}", owner.federation),
        Level::GroupPolicy => format!("site's term for {}", owner.name()),
        Level::ClusterNS => format!("term of ClusterNS {}", owner.name()),
    }
}

/// Gives a term whose `countFrom` has not come yet the count that was in force before, which `namespace` has recorded.
/// Otherwise no hours would count until then. With no such record all hours count, as they do by default.
pub fn keep_count(level: Level, term: &mut Term, namespace: Option<&Namespace>, now: Timestamp) {
    let is_ahead = |term: &Term| count_from(term).is_some_and(|from| from > now);
    // Nothing is lent before such a term starts, and the hours of an earlier loan must not keep it from being booked.
    let starts_with_count = |term: &Term| term.from.as_deref().and_then(start) >= count_from(term);
    if !is_ahead(term) || starts_with_count(term) {
        return;
    }
    let recorded = namespace.and_then(Namespace::term);
    let earlier = recorded
        .into_iter()
        .flat_map(|record| record.terms)
        .find(|entry| entry.of == level)
        .map(|entry| entry.term);
    term.count_from = earlier
        .filter(|earlier| !(is_ahead(earlier) && starts_with_count(earlier)))
        .and_then(|earlier| earlier.count_from);
}

/// The terms that bind an owner, each on its own, as they are written.
pub fn terms(
    owner: &Owner,
    cluster: Option<&Federation>,
    group: Option<&Group>,
) -> Vec<(Level, Term)> {
    let Some(cluster) = cluster else {
        return Vec::new();
    };
    let written = [
        (Level::Cluster, cluster.spec.term.clone()),
        (
            Level::GroupPolicy,
            Policy::new(&owner.federation, &cluster.spec, owner.group.as_deref()).term(),
        ),
        (
            Level::ClusterNS,
            group.and_then(|group| group.spec.term.clone()),
        ),
    ];
    written
        .into_iter()
        .filter_map(|(level, term)| Some((level, term.filter(|term| *term != Term::default())?)))
        .collect()
}
