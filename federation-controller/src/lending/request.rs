//! What a group asks for: its quota inside all of its terms and their windows, and `outsideTerm` at other times.

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;

use super::dates::Dates;
use super::schedule::Schedule;
use super::term::{self, ParsedTerm};
use super::verdict::hours_state;
use super::windows::{Closures, Open};
use crate::api::{Amount, Reason, ResourceName, Resources, STORAGE, Term, UNITS};
use crate::plan::calendar::Month;
use crate::plan::finding::Finding;
use crate::plan::observed::{Group, Level, Reading};
use crate::plan::owner::Owner;
use crate::plan::rules::policy::Policy;
use crate::plan::zone::Zone;

/// The default asks for nothing, and gives nothing up.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Request {
    pub standing: Standing,
    /// Inside its terms. Unless the standing [lists all](Standing::lists_all), these are only upper limits.
    pub quota: Resources,
    /// `None` leaves it as it is recorded.
    pub outside_term: Option<Resources>,
    pub has_terms: bool,
    /// The time that is in all of its terms.
    pub dates: Dates,
    /// The dates that bind at once, whether or not the request fits. They are the site's.
    pub binding_dates: Dates,
    /// The windows of all its terms, and those that bind at once.
    pub open: Open,
    pub binding_open: Open,
    /// `None` leaves these two as they are recorded.
    pub closures: Option<Closures>,
    pub zone: Option<Zone>,
    /// The resources whose hours are spent, each until the hours renew. That is `Timestamp::MAX` if they never do.
    pub spent: BTreeMap<String, Timestamp>,
    /// The resources that may not rise for now, each with the cause.
    pub withheld: BTreeMap<String, Finding>,
    /// Use up to this gets no notice, though it is above the grant.
    pub tolerated: Resources,
    /// What its spare pods may have.
    pub spare: Resources,
    /// The system namespace loses pods only to the `Cluster`'s term.
    pub is_system: bool,
}

/// Whether a group can get more than it has.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Standing {
    Asks,
    /// A new group that cannot start just yet. It is judged all the same, and so keeps its place.
    Early(Finding),
    /// It gets nothing new. That is worth saying only if it asks for something new.
    Held(Finding),
    /// What it asks for cannot be read, or is not allowed.
    Refused(Finding),
    /// Nobody asks for it.
    #[default]
    Keeps,
    /// Likewise, and it loses a booking that has not started.
    Parked,
}

impl Standing {
    /// Whether a resource that the request leaves out is not wanted.
    pub fn lists_all(&self) -> bool {
        matches!(self, Self::Asks | Self::Early(_) | Self::Held(_))
    }
}

/// What the site and the federation have written for one namespace.
pub struct Written<'a> {
    pub owner: &'a Owner,
    pub policy: Policy<'a>,
    /// `None` for the system namespace.
    pub group: Option<&'a Group>,
    pub is_adopted: bool,
    pub terms: &'a [(Level, Term)],
    pub hours: &'a Reading,
    pub zone: Zone,
}

impl Request {
    /// That of a group whose `ClusterNS` asks for it, or of a system namespace.
    pub fn asking(written: &Written<'_>, now: Timestamp) -> Self {
        let mut request = Self::keeping(written, now);
        let (quota, outside_term) = match lists(written, request.dates, now) {
            Ok(lists) => lists,
            Err(finding) => return request.with(Standing::Refused(finding)),
        };
        request.quota = quota;
        request.outside_term = Some(outside_term);
        if let Some(finding) = unreadable_term(written, now) {
            request.binding_dates = request.dates;
            request.binding_open = request.open.clone();
            return request.with(Standing::Held(finding));
        }
        if let Some(finding) = written.policy.zone().err().filter(|_| request.has_terms) {
            return request.with(Standing::Held(finding));
        }
        match written.policy.budget() {
            Err(finding) if !request.is_system => request.with(Standing::Held(finding)),
            _ => request.with(Standing::Asks),
        }
    }

    /// That of a namespace which gains nothing. The site's limits and all terms still bind.
    pub fn keeping(written: &Written<'_>, now: Timestamp) -> Self {
        let policy = written.policy;
        let of_site = written
            .terms
            .iter()
            .filter(|(level, _)| *level != Level::ClusterNS);
        let zone = &written.zone;
        let is_system = written.owner.group.is_none();
        let mut request = Self {
            quota: policy.caps().unwrap_or_default(),
            has_terms: !written.terms.is_empty(),
            dates: term::dates(written.terms, zone),
            binding_dates: term::dates(of_site.clone(), zone),
            open: Open::of_terms(written.terms, is_system, zone),
            binding_open: Open::of_terms(of_site, is_system, zone),
            closures: Some(Closures::of_terms(written.terms, is_system, zone)),
            zone: Some(zone.clone()),
            tolerated: written
                .group
                .map(|group| policy.spared_devices(&group.spec))
                .unwrap_or_default(),
            spare: policy.spare().unwrap_or_default().as_spare(),
            is_system,
            ..Self::default()
        };
        for (index, (_, term)) in written.terms.iter().enumerate() {
            for (resource, &hours) in &term::hours(term) {
                let state = hours_state(written.hours, index, resource, hours);
                if ![Reason::HoursSpent, Reason::ApiError].contains(&state) {
                    continue;
                }
                let renewal = term::next_renewal(term, zone).filter(|_| hours > 0.0);
                for name in limited_by(resource, policy, now) {
                    if state == Reason::ApiError {
                        request.withheld.insert(name, unknown_hours(written));
                    } else {
                        let until = request.spent.entry(name).or_insert(Timestamp::MIN);
                        *until = renewal.unwrap_or(Timestamp::MAX).max(*until);
                    }
                }
            }
        }
        request
    }

    /// That of a new group with no policy, as `calendar --fit` asks.
    pub fn of_amounts(quota: Resources, dates: Dates, open: Open) -> Self {
        Self {
            standing: Standing::Asks,
            quota,
            outside_term: Some(Resources::default()),
            dates,
            open,
            ..Self::default()
        }
    }

    pub fn with(self, standing: Standing) -> Self {
        Self { standing, ..self }
    }

    /// The resources that it limits. One whose hours are spent is limited even if the quota leaves it open.
    pub fn resources(&self) -> impl Iterator<Item = &String> {
        let only_spent = self
            .spent
            .keys()
            .filter(|name| !self.quota.contains_key(*name));
        self.quota.keys().chain(only_spent)
    }

    /// Whether a resource is among those.
    pub fn lists(&self, resource: &str) -> bool {
        self.quota.contains_key(resource) || self.spent.contains_key(resource)
    }

    /// How much of a resource it may have inside its terms, given what it has outside them. `None` if it does not say.
    pub fn amount(&self, resource: &str, outside: Amount) -> Option<Amount> {
        let spent = self.spent.contains_key(resource).then_some(outside);
        self.quota.get(resource).copied().or(spent)
    }

    pub fn is_spent(&self, resource: &str, time: Timestamp) -> bool {
        self.spent.get(resource).is_some_and(|&until| time < until)
    }

    /// What these dates leave of an amount. While its hours are spent, the group has what it has outside them.
    pub fn between(
        &self,
        dates: Dates,
        resource: &str,
        inside: Amount,
        outside: Amount,
    ) -> Schedule {
        let unspent = self.spent.get(resource).copied().map(Dates::since);
        let unspent = Schedule::during(unspent.unwrap_or_default(), inside, outside.min(inside));
        shape(resource, inside, outside, dates).min(&unspent)
    }

    fn outside(&self, resource: &str) -> Amount {
        let outside = self.outside_term.as_ref().map(|list| list.amount(resource));
        outside.unwrap_or_default()
    }

    /// What it asks for of a resource that it lists, before its windows shape that.
    pub fn dated(&self, resource: &str, now: Timestamp) -> Schedule {
        let outside = self.outside(resource);
        let inside = self.amount(resource, outside).unwrap_or_default();
        self.trimmed(
            resource,
            self.between(self.dates, resource, inside, outside),
            now,
        )
    }

    /// What it asks for of a resource that it lists.
    pub fn schedule(&self, resource: &str, now: Timestamp) -> Schedule {
        self.open
            .shape(resource, self.dated(resource, now), self.outside(resource))
    }

    /// The past of a schedule is kept only for what pods hold, and only while the group asks for a time to come.
    /// That is how a group whose extension waits keeps its old dates, and one whose term is over has none to keep.
    pub(super) fn trimmed(&self, resource: &str, schedule: Schedule, now: Timestamp) -> Schedule {
        if ResourceName::of(resource).is_held_by_pods() && now < self.dates.end() {
            schedule
        } else {
            schedule.since(now)
        }
    }
}

/// What dates leave of an amount. Pods run only between them, and storage can be filled before the start.
pub fn shape(resource: &str, inside: Amount, outside: Amount, dates: Dates) -> Schedule {
    Schedule::during(open_dates(resource, dates), inside, outside.min(inside))
}

/// When a term with these dates lends a resource.
pub fn open_dates(resource: &str, dates: Dates) -> Dates {
    match ResourceName::of(resource) {
        name if name.is_held_by_pods() => dates,
        name if name.is_lasting_hardware() => Dates {
            from: None,
            ..dates
        },
        _ => Dates::ALWAYS,
    }
}

/// The resources of a quota that a term's hours of this name limit. Units limit all that costs any, and new storage.
fn limited_by(hours: &str, policy: Policy<'_>, now: Timestamp) -> Vec<String> {
    if hours != UNITS {
        return vec![ResourceName::of(hours).in_quota()];
    }
    let rates = policy.rates().unwrap_or_default();
    let priced = rates
        .at(Month::of(now))
        .into_iter()
        .flatten()
        .filter(|(_, rate)| !rate.is_free());
    let names = priced.map(|(name, _)| {
        ResourceName::of(name)
            .kind()
            .map_or(name.as_str(), |(resource, _)| resource)
    });
    names
        .chain([STORAGE])
        .map(|name| ResourceName::of(name).in_quota())
        .collect()
}

/// The quota inside the terms, and outside them.
fn lists(
    written: &Written<'_>,
    dates: Dates,
    now: Timestamp,
) -> Result<(Resources, Resources), Finding> {
    let policy = written.policy;
    let quota = match written.group {
        None => policy.system_quota()?,
        Some(group) => {
            if let Some(unreadable) = &group.unreadable {
                return Err((**unreadable).clone());
            }
            policy.default_requests(true)?;
            policy.spare()?;
            policy.quota(&group.spec, written.is_adopted)?
        }
    };
    if dates.is_empty() && now < dates.end() {
        let message = format!(
            "The terms of {} leave it no time: one ends with {}, and another starts with {}.",
            written.owner.name(),
            written.zone.as_until(dates.end()),
            written.zone.as_from(dates.start())
        );
        return Err(Finding::new(Reason::InvalidQuota, message));
    }
    // A group that asks for no term keeps its old one until the request fits, and so has a use for `outsideTerm` too.
    let outside_term = match policy.outside_term(&quota) {
        Err(_) if written.terms.is_empty() => Resources::default(),
        outside_term => outside_term?,
    };
    Ok((quota, outside_term))
}

fn unreadable_term(written: &Written<'_>, now: Timestamp) -> Option<Finding> {
    written.terms.iter().find_map(|(level, term)| {
        // Without metering, units do not bind.
        let unpriced =
            || term::unpriced(term, written.policy, now).filter(|_| *written.hours != Reading::Off);
        let mistake = ParsedTerm::of(term, &written.zone)
            .mistakes
            .into_iter()
            .next()
            .or_else(unpriced)?;
        let message = format!(
            "{} gets nothing new until the {} is corrected: {mistake}.",
            written.owner.name(),
            term::describe(written.owner, *level)
        );
        Some(Finding::new(Reason::InvalidQuota, message))
    })
}

fn unknown_hours(written: &Written<'_>) -> Finding {
    let waits = format!(
        "{} waits until its hours of use are known",
        written.owner.name()
    );
    match written.hours {
        Reading::Failing(cause) => Finding::new(
            Reason::ApiError,
            format!("{waits}: {cause}. It is being retried."),
        ),
        _ => Finding::new(Reason::Provisioning, format!("{waits}.")),
    }
}
