//! How an owner's terms stand, as the condition `InTerm` tells it.

use k8s_openapi::jiff::{SignedDuration, Timestamp};

use super::dates::Dates;
use super::term::{self, ParsedTerm, count_from, describe, next_renewal};
use crate::api::{Reason, Term, UNITS};
use crate::plan::finding::some_of;
use crate::plan::observed::{Level, Reading, WindowState};
use crate::plan::owner::Owner;
use crate::plan::zone::Zone;

/// What an owner's terms come to at one time.
#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    /// Each sentence with its reason. None has a figure that moves.
    findings: Vec<(Reason, String)>,
    /// When a date changes the verdict.
    pub holds_until: Option<Timestamp>,
}

/// When two hold, the earlier one here is the condition's.
const REASONS: [Reason; 10] = [
    Reason::Ended,
    Reason::NotStarted,
    Reason::HoursSpent,
    Reason::InvalidQuota,
    Reason::Closed,
    Reason::NotEnforced,
    Reason::ApiError,
    Reason::EndingSoon,
    Reason::HoursLow,
    Reason::Open,
];
const MOST_SENTENCES: usize = 8;
const SOON: SignedDuration = SignedDuration::from_hours(14 * 24);

impl Verdict {
    /// `kept` are the dates in force, if those are not the terms' own.
    pub fn of(
        owner: &Owner,
        terms: &[(Level, Term)],
        reading: &Reading,
        kept: Option<Dates>,
        zone: &Zone,
        now: Timestamp,
    ) -> Self {
        let mut changes = Vec::new();
        let mut findings = Vec::new();
        let mut judge = |name: &str, dates: Dates, end: Option<String>| {
            let soon = dates.until.map(|until| until - SOON);
            changes.extend(
                [dates.from, soon, dates.until]
                    .into_iter()
                    .flatten()
                    .filter(|&change| change > now),
            );
            let start = dates.from.filter(|&from| from > now).map(|from| {
                (
                    Reason::NotStarted,
                    format!("The {name} starts with {}.", zone.as_from(from)),
                )
            });
            let end = dates
                .until
                .zip(end)
                .map(|(until, written)| judge_end(name, &written, until, zone, now));
            start.into_iter().chain(end)
        };
        if let Some(kept) = kept {
            let name = format!("term that is in force for {}", owner.name());
            findings.extend(judge(&name, kept, kept.until.map(|it| zone.as_until(it))));
        }
        let mut renewals = Vec::new();
        for (index, (level, term)) in terms.iter().enumerate() {
            let parsed = ParsedTerm::of(term, zone);
            let name = describe(owner, *level);
            for cause in &parsed.mistakes {
                findings.push((
                    Reason::InvalidQuota,
                    format!("Correct the {name}: {cause}."),
                ));
            }
            if kept.is_none() {
                findings.extend(judge(&name, parsed.dates, term.until.clone()));
            }
            if let Some(from) = parsed.count_from.filter(|_| reading.has_whole_day(index)) {
                findings.push((
                    Reason::Open,
                    format!("The {name} counts from {from}, but the hours of that day were not recorded apart at that time, so that whole day counts."),
                ));
            }
            let renewal = next_renewal(term, zone).filter(|_| !parsed.hours.is_empty());
            renewals.extend(renewal.map(|it| it.max(now + SignedDuration::from_secs(1))));
            let renews = renewal.map(|it| format!(" They renew on {}.", zone.spell(it)));
            for (resource, &hours) in &parsed.hours {
                let reason = hours_state(reading, index, resource, hours);
                let state = tell_hours(reason, resource, reading);
                let renews = renews.as_deref().unwrap_or_default();
                findings.push((
                    reason,
                    format!(
                        "The {name} gives {}{state}.{renews}",
                        term::spell_hours(resource, hours)
                    ),
                ));
            }
        }
        Self {
            findings,
            holds_until: changes.into_iter().chain(renewals).min(),
        }
    }

    pub fn add(&mut self, reason: Reason, sentence: String) {
        self.findings.push((reason, sentence));
    }

    /// Tells when the windows next close or open.
    pub fn add_windows(&mut self, states: &[WindowState], zone: &Zone) {
        for state in states {
            let reason = if state.open {
                Reason::Open
            } else {
                Reason::Closed
            };
            self.add(reason, tell_window(state, zone));
            self.holds_until = self.holds_until.into_iter().chain(state.until).min();
        }
    }

    fn in_order(&self) -> Vec<&(Reason, String)> {
        let mut findings = Vec::from_iter(&self.findings);
        findings.sort_by_key(|(reason, _)| REASONS.iter().position(|known| known == reason));
        findings
    }

    pub fn reason(&self) -> Reason {
        self.in_order()
            .first()
            .map_or(Reason::Open, |(reason, _)| *reason)
    }

    pub fn message(&self) -> String {
        if self.findings.is_empty() {
            return "The term has no end.".into();
        }
        let first = self.in_order().into_iter().take(MOST_SENTENCES);
        Vec::from_iter(first.map(|(_, sentence)| sentence.as_str())).join(" ")
    }

    /// Tells of each written `countFrom` that is not in force yet, and has the verdict end when it comes.
    pub fn await_counts(
        &mut self,
        owner: &Owner,
        written: &[(Level, Term)],
        in_force: &[(Level, Term)],
        now: Timestamp,
    ) {
        for ((level, written), (_, in_force)) in written.iter().zip(in_force) {
            let has_renewed =
                written.renew.is_some() && count_from(written) <= count_from(in_force);
            let next = count_from(written)
                .filter(|_| written.count_from != in_force.count_from && !has_renewed);
            let Some(next) = next else { continue };
            let name = describe(owner, *level);
            self.add(
                Reason::Open,
                format!(
                    "The {name} counts its hours anew from {}.",
                    Zone::default().as_from(next)
                ),
            );
            // The time may have come since the terms were read.
            let change = next.max(now + SignedDuration::from_secs(1));
            self.holds_until = self.holds_until.into_iter().chain([change]).min();
        }
    }
}

pub fn tell_window(state: &WindowState, zone: &Zone) -> String {
    let what = match &state.resources[..] {
        [] => "The loan".into(),
        names => format!("The loan of {}", some_of(names)),
    };
    let reason = state.reason.as_ref().map(|reason| format!(" ({reason})"));
    let reason = reason.unwrap_or_default();
    match state.until.map(|until| zone.spell(until)) {
        Some(until) if state.open => format!("{what} is open, and closes on {until}{reason}."),
        Some(until) => format!("{what} is closed{reason}, and opens on {until}."),
        None => format!("{what} is closed{reason}, and never opens in what is left of the term."),
    }
}

fn judge_end(
    name: &str,
    written: &str,
    until: Timestamp,
    zone: &Zone,
    now: Timestamp,
) -> (Reason, String) {
    let when = if written.contains(':') {
        format!("at {}", zone.as_time(until))
    } else {
        format!("on {written}")
    };
    if now >= until {
        return (
            Reason::Ended,
            format!(
                "The {name} ended {when}, so no pod can start beyond outsideTerm until it is extended. Access and data stay."
            ),
        );
    }
    (
        if now >= until - SOON {
            Reason::EndingSoon
        } else {
            Reason::Open
        },
        format!("The {name} ends {when}."),
    )
}

/// How the hours of one resource stand under the term at this place. `ApiError` means that they are not known.
pub fn hours_state(reading: &Reading, term: usize, resource: &str, hours: f64) -> Reason {
    match reading
        .of_term(term)
        .map(|used| used.get(resource).copied().unwrap_or_default())
    {
        None if *reading == Reading::Off => Reason::NotEnforced,
        None => Reason::ApiError,
        Some(used) if used >= hours => Reason::HoursSpent,
        Some(used) if used >= hours * 0.9 => Reason::HoursLow,
        Some(_) => Reason::Open,
    }
}

/// The same for all hours of all terms.
pub fn hours_states(terms: &[(Level, Term)], reading: &Reading) -> Vec<Reason> {
    let mut states = Vec::new();
    for (index, (_, term)) in terms.iter().enumerate() {
        for (resource, &hours) in &term::hours(term) {
            states.push(hours_state(reading, index, resource, hours));
        }
    }
    states
}

fn tell_hours(state: Reason, resource: &str, reading: &Reading) -> String {
    match (state, reading) {
        (Reason::NotEnforced, _) => {
            ", which nothing counts, since the site has turned usage off".into()
        }
        (Reason::ApiError, Reading::Failing(cause)) => {
            format!(", and their use cannot be read: {cause}")
        }
        (Reason::ApiError, _) => ", and their use has not been read yet".into(),
        (Reason::HoursSpent, _) if resource == UNITS => {
            ", which are spent, so no pod can start with anything that has a rate, and no volume can be made, until more are given".into()
        }
        (Reason::HoursSpent, _) => {
            ", which are spent, so no pod that requests it can start until more are given".into()
        }
        (Reason::HoursLow, _) => ", of which at most a tenth is left".into(),
        _ => String::new(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn verdict(term: Value, gpu_hours: f64, now: &str) -> Verdict {
        let hours = crate::api::Hours::from([
            ("nvidia.com/gpu".into(), gpu_hours),
            ("memory".into(), 99.0),
        ]);
        let terms = [(Level::Cluster, serde_json::from_value(term).unwrap())];
        Verdict::of(
            &Owner::system("f"),
            &terms,
            &Reading::Known {
                by_term: vec![hours.clone()],
                own: hours,
                whole_days: Vec::new(),
            },
            None,
            &Zone::default(),
            now.parse().unwrap(),
        )
    }

    #[test]
    fn a_day_counts_to_its_end_in_utc() {
        let reason = |until, now| verdict(json!({"until": until}), 0.0, now).reason();
        assert_eq!(reason("2027-06-30", "2027-06-16T23:59:59Z"), Reason::Open);
        assert_eq!(
            reason("2027-06-30", "2027-06-30T23:59:59Z"),
            Reason::EndingSoon
        );
        assert_eq!(reason("2027-06-30", "2027-07-01T00:00:00Z"), Reason::Ended);
        assert_eq!(
            reason("2027-06-30T12:00:00+02:00", "2027-06-30T10:00:00Z"),
            Reason::Ended
        );
        for never in ["9999-12-31", "9999-12-31T23:59:59Z", "9999-12-30T23:00:00Z"] {
            assert_eq!(reason(never, "2027-06-30T10:00:00Z"), Reason::Open);
        }
    }

    #[test]
    fn hours_run_low_and_then_out_however_they_are_spelt() {
        let reason =
            |hours, used| verdict(json!({"hours": hours}), used, "2027-01-01T00:00:00Z").reason();
        assert_eq!(reason(json!({"nvidia.com/gpu": 100}), 89.9), Reason::Open);
        assert_eq!(
            reason(json!({"requests.nvidia.com/gpu": "0.1k"}), 90.0),
            Reason::HoursLow
        );
        assert_eq!(
            reason(json!({"nvidia.com/gpu": 100, "pods": 1}), 100.0),
            Reason::HoursSpent
        );
        assert_eq!(reason(json!({"memory": "100Gi"}), 0.0), Reason::HoursLow);
        assert_eq!(reason(json!({"memory": 100}), 0.0), Reason::HoursLow);
        assert_eq!(reason(json!({"memory": "1M"}), 0.0), Reason::Open);
        assert_eq!(reason(json!({"memory": "100G"}), 0.0), Reason::InvalidQuota);
        assert_eq!(reason(json!({"cpu": "100Gi"}), 0.0), Reason::InvalidQuota);
        assert_eq!(reason(json!({"gpu": 100}), 0.0), Reason::InvalidQuota);
    }

    #[test]
    fn a_start_in_the_future_comes_before_a_near_end() {
        let reason = |now| {
            verdict(
                json!({"from": "2027-02-01", "until": "2027-02-01"}),
                0.0,
                now,
            )
            .reason()
        };
        assert_eq!(reason("2027-01-31T23:59:59Z"), Reason::NotStarted);
        assert_eq!(reason("2027-02-01T00:00:00Z"), Reason::EndingSoon);
        assert_eq!(reason("2027-02-02T00:00:00Z"), Reason::Ended);
    }
}
