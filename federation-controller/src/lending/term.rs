//! Reads terms, and finds those that bind an owner.

use k8s_openapi::jiff::Timestamp;

use super::dates::Dates;
use super::window::ParsedWindow;
use crate::api::{Amount, Hours, Renewal, ResourceName, Term, UNITS};
use crate::plan::calendar::{Month, at};
use crate::plan::finding::quoted;
use crate::plan::observed::{Federation, Group, Level, Namespace};
use crate::plan::owner::Owner;
use crate::plan::rules::policy::Policy;
use crate::plan::rules::resource_list;
use crate::plan::zone::Zone;

/// No loan has so many hours. An amount this large, such as 100G, was meant as bytes.
const ABSURD_HOURS: f64 = 1e9;

/// A term, read.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ParsedTerm {
    pub dates: Dates,
    /// With the service units among them.
    pub hours: Hours,
    pub count_from: Option<Timestamp>,
    /// What was left out because it cannot be read. The rest still binds, and nothing new is granted.
    pub mistakes: Vec<String>,
}

impl ParsedTerm {
    pub fn of(term: &Term, zone: &Zone) -> Self {
        let dates = Dates {
            from: term.from.as_deref().and_then(|from| zone.start(from)),
            until: term.until.as_deref().and_then(|until| zone.end(until)),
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
        for (field, list) in [("open", &term.open), ("closed", &term.closed)] {
            for (index, window) in list.iter().flatten().enumerate() {
                let mistake = ParsedWindow::of(window, zone).err();
                parsed
                    .mistakes
                    .extend(mistake.map(|it| format!("the window {field}[{index}] {it}")));
            }
        }
        parsed.read_hours(term);
        parsed
    }

    fn read_hours(&mut self, term: &Term) {
        match term.units.as_ref().map(|units| units.0.parse::<Amount>()) {
            Some(Ok(units)) => self.hours.extend([(UNITS.into(), units.approximate())]),
            Some(Err(cause)) => self.mistakes.push(format!("units {cause}")),
            None => {}
        }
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
                        self.mistakes.push(format!(
                            "{} of {} would be {hours} hours; write a plain number of core-hours, GiB-hours or device-hours, such as 100",
                            quoted(&quantity.0),
                            quoted(written)
                        ));
                        continue;
                    }
                    self.hours
                        .entry(name)
                        .and_modify(|other| *other = other.min(hours))
                        .or_insert(hours);
                }
                (None, _) => self.mistakes.push(format!(
                    "{} in hours is not metered; use cpu, memory or a name such as nvidia.com/gpu",
                    quoted(written)
                )),
                (_, Err(cause)) => self
                    .mistakes
                    .push(format!("the hours of {} {cause}", quoted(written))),
            }
        }
    }
}

/// As in "500 hours of cpu", or "9000 units".
pub fn spell_hours(resource: &str, hours: f64) -> String {
    match resource {
        UNITS => format!("{hours} units"),
        _ => format!("{hours} hours of {resource}"),
    }
}

/// Why a term's units cannot be counted now, if it has some and they cannot.
pub fn unpriced(term: &Term, policy: Policy<'_>, now: Timestamp) -> Option<String> {
    term.units.as_ref()?;
    let month = Month::of(now);
    match policy.rates() {
        Ok(rates) if rates.at(month).is_some_and(|list| !list.is_empty()) => None,
        Ok(_) => Some(format!(
            "it has units, and the Cluster has no rates for {month}"
        )),
        Err(_) => Some("it has units, and the Cluster's rates cannot be read".into()),
    }
}

/// The hours that a term gives, by the resource's bare name, and its units.
pub fn hours(term: &Term) -> Hours {
    let mut parsed = ParsedTerm::default();
    parsed.read_hours(term);
    parsed.hours
}

/// Use is counted in whole seconds, and in the days of UTC.
pub fn count_from(term: &Term) -> Option<Timestamp> {
    Some(at(Zone::default()
        .start(term.count_from.as_deref()?)?
        .as_second()))
}

fn months(renewal: Renewal) -> i32 {
    match renewal {
        Renewal::Monthly => 1,
        Renewal::Quarterly => 3,
        Renewal::Yearly => 12,
    }
}

/// Has a term that renews count from the start of the present period, unless it counts from later than that.
pub fn renew(term: &mut Term, now: Timestamp) {
    let Some(renewal) = term.renew else { return };
    let start = Month::of(now).first_of(months(renewal)).start();
    let is_unreadable = term.count_from.is_some() && count_from(term).is_none();
    if count_from(term) < Some(start) && !is_unreadable {
        term.count_from = Some(Zone::default().as_from(start));
    }
}

/// When the hours of a term that has been through [`renew`] next count anew. `None` if that is not before its end.
pub fn next_renewal(term: &Term, zone: &Zone) -> Option<Timestamp> {
    let months = months(term.renew?);
    let next = Month::of(count_from(term)?)
        .first_of(months)
        .plus(months)
        .start();
    let end = term.until.as_deref().and_then(|until| zone.end(until));
    end.is_none_or(|end| next < end).then_some(next)
}

/// The time that is in all of these terms.
pub fn dates<'a>(terms: impl IntoIterator<Item = &'a (Level, Term)>, zone: &Zone) -> Dates {
    let each = terms
        .into_iter()
        .map(|(_, term)| ParsedTerm::of(term, zone).dates);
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
    // The same day in both counts as such a start, in any zone.
    let start = |from: &String| Zone::default().start(from);
    let starts_with_count = |term: &Term| term.from.as_ref().and_then(start) >= count_from(term);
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
            // Only the site closes.
            group.and_then(|group| {
                Some(Term {
                    closed: None,
                    ..group.spec.term.clone()?
                })
            }),
        ),
    ];
    written
        .into_iter()
        .filter_map(|(level, term)| Some((level, term.filter(|term| *term != Term::default())?)))
        .collect()
}
