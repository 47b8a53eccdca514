//! Whether an owner is within its terms, and what they leave of its grant.

use k8s_openapi::jiff::{SignedDuration, Timestamp};

use super::ceiling::Ceiling;
use super::term::{Limits, count_from};
use crate::api::{Reason, ResourceName, Term};
use crate::plan::calendar::as_from;
use crate::plan::observed::{Level, Reading, Window};
use crate::plan::owner::Owner;

/// What an owner's terms come to at one time.
#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    pub reason: Reason,
    /// It has no figure that moves.
    pub message: String,
    /// What the hours leave of a grant.
    pub ceiling: Ceiling,
    /// The time that is in all the terms.
    pub window: Window,
    /// When a date changes the verdict.
    pub holds_until: Option<Timestamp>,
}

/// When two hold, the earlier one here is the condition's.
const REASONS: [Reason; 9] = [
    Reason::Ended,
    Reason::NotStarted,
    Reason::HoursSpent,
    Reason::InvalidQuota,
    Reason::NotEnforced,
    Reason::ApiError,
    Reason::EndingSoon,
    Reason::HoursLow,
    Reason::Open,
];
const SOON: SignedDuration = SignedDuration::from_hours(14 * 24);

impl Verdict {
    pub fn of(owner: &Owner, terms: &[(Level, Term)], reading: &Reading, now: Timestamp) -> Self {
        let mut ceiling = Ceiling::default();
        let mut window = Window::default();
        let mut changes = Vec::new();
        let mut findings = Vec::new();
        for (index, (level, term)) in terms.iter().enumerate() {
            let (limits, name) = (Limits::parse(term), describe(owner, *level));
            findings.extend(limits.mistakes.iter().map(|cause| {
                (
                    Reason::InvalidQuota,
                    format!("Correct the {name}: {cause}."),
                )
            }));
            window = window.within(limits.window);
            if let Some(from) = limits.window.from.filter(|&from| from > now) {
                changes.push(from);
                findings.push((
                    Reason::NotStarted,
                    format!("The {name} starts with {}.", as_from(from)),
                ));
            }
            if let (Some(until), Some(written)) = (limits.window.until, &term.until) {
                changes.extend(
                    [until - SOON, until]
                        .into_iter()
                        .filter(|&change| change > now),
                );
                findings.push(judge_date(&name, written, until, now));
            }
            if let Some(from) = limits.count_from.filter(|_| reading.has_whole_day(index)) {
                findings.push((
                    Reason::Open,
                    format!("The {name} counts from {from}, but the hours of that day were not recorded apart at that time, so that whole day counts."),
                ));
            }
            for (resource, &hours) in &limits.hours {
                let (reason, state) = judge_hours(reading, index, resource, hours);
                let in_quota = ResourceName::of(resource).in_quota();
                match reason {
                    Reason::HoursSpent => drop(ceiling.spent.insert(in_quota)),
                    Reason::ApiError => drop(ceiling.unknown.insert(in_quota)),
                    _ => {}
                }
                findings.push((
                    reason,
                    format!("The {name} gives {hours} hours of {resource}{state}."),
                ));
            }
        }
        findings.sort_by_key(|(reason, _)| REASONS.iter().position(|known| known == reason));
        let reason = findings.first().map_or(Reason::Open, |(reason, _)| *reason);
        let message: Vec<_> = findings
            .into_iter()
            .map(|(_, sentence)| sentence)
            .take(6)
            .collect();
        let message = if message.is_empty() {
            "The term has no end.".into()
        } else {
            message.join(" ")
        };
        Self {
            reason,
            message,
            ceiling,
            window,
            holds_until: changes.into_iter().min(),
        }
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
            let next = count_from(written).filter(|_| written.count_from != in_force.count_from);
            let Some(next) = next else { continue };
            let name = describe(owner, *level);
            self.message += &format!(" The {name} counts its hours anew from {}.", as_from(next));
            // The time may have come since the terms were read.
            let change = next.max(now + SignedDuration::from_secs(1));
            self.holds_until = self.holds_until.into_iter().chain([change]).min();
        }
    }
}

fn describe(owner: &Owner, level: Level) -> String {
    match level {
        Level::Cluster => format!("term of Cluster {}", owner.federation),
        Level::GroupPolicy => format!("site's term for {}", owner.name()),
        Level::ClusterNS => format!("term of ClusterNS {}", owner.name()),
    }
}

fn judge_date(name: &str, written: &str, until: Timestamp, now: Timestamp) -> (Reason, String) {
    let when = if written.contains(':') {
        format!("at {until}")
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

fn judge_hours(reading: &Reading, term: usize, resource: &str, hours: f64) -> (Reason, String) {
    let used = match (reading.of_term(term), reading) {
        (Some(used), _) => used.get(resource).copied().unwrap_or_default(),
        (None, Reading::Off) => {
            return (
                Reason::NotEnforced,
                ", which nothing counts, since the site has turned usage off".into(),
            );
        }
        (None, Reading::Failing(cause)) => {
            return (
                Reason::ApiError,
                format!(", and their use cannot be read: {cause}"),
            );
        }
        (None, _) => {
            return (
                Reason::ApiError,
                ", and their use has not been read yet".into(),
            );
        }
    };
    if used >= hours {
        (
            Reason::HoursSpent,
            ", which are spent, so no pod that requests it can start until more are given".into(),
        )
    } else if used >= hours * 0.9 {
        (
            Reason::HoursLow,
            ", of which at most a tenth is left".into(),
        )
    } else {
        (Reason::Open, String::new())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::api::{Amount, Resources};
    use crate::plan::observed::Booking;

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
            now.parse().unwrap(),
        )
    }

    #[test]
    fn a_day_counts_to_its_end_in_utc() {
        let reason = |until, now| verdict(json!({"until": until}), 0.0, now).reason;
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
            |hours, used| verdict(json!({"hours": hours}), used, "2027-01-01T00:00:00Z").reason;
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
            .reason
        };
        assert_eq!(reason("2027-01-31T23:59:59Z"), Reason::NotStarted);
        assert_eq!(reason("2027-02-01T00:00:00Z"), Reason::EndingSoon);
        assert_eq!(reason("2027-02-02T00:00:00Z"), Reason::Ended);
    }

    #[test]
    fn a_start_leaves_storage_an_end_only_counts_and_spent_hours_the_other_resources() {
        let quota: Resources = [
            "requests.cpu",
            "limits.memory",
            "requests.storage",
            "secrets",
        ]
        .into_iter()
        .map(|name| (name, Amount::whole(1)))
        .collect();
        let zeros = |term| {
            let now = "2027-01-01T00:00:00Z";
            let Verdict {
                ceiling, window, ..
            } = verdict(term, 1.0, now);
            let ceiling = ceiling.under(
                &Booking {
                    window,
                    ..Booking::default()
                },
                now.parse().unwrap(),
            );
            let left = ceiling.close(ceiling.apply(quota.clone()));
            left.iter()
                .filter(|(_, amount)| **amount == Amount::ZERO)
                .map(|(name, _)| name.as_str())
                .collect::<Vec<_>>()
                .join(" ")
        };
        assert_eq!(
            zeros(json!({"from": "2028-01-01"})),
            "limits.memory pods requests.cpu"
        );
        assert_eq!(
            zeros(json!({"until": "2026-01-01"})),
            "limits.memory persistentvolumeclaims pods requests.cpu requests.storage services.loadbalancers services.nodeports"
        );
        assert_eq!(
            zeros(json!({"hours": {"nvidia.com/gpu": 1}})),
            "requests.nvidia.com/gpu"
        );
    }
}
