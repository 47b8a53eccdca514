//! Whether an owner is within its terms, and what they leave of its grant.

use std::collections::BTreeSet;

use k8s_openapi::jiff::{SignedDuration, Timestamp};

use super::term::Limits;
use crate::api::{Amount, Reason, ResourceName, Resources, Term};
use crate::plan::observed::{Level, Reading};
use crate::plan::owner::Owner;

/// What an owner's terms come to at one time.
#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    pub reason: Reason,
    /// It has no figure that moves.
    pub message: String,
    pub ceiling: Ceiling,
    /// When a date changes the verdict.
    pub holds_until: Option<Timestamp>,
}

/// What terms leave of a grant.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ceiling {
    has_ended: bool,
    /// By their names in a quota.
    spent: BTreeSet<String>,
    /// The resources whose hours may be spent, for all that is known.
    unknown: BTreeSet<String>,
}

impl Ceiling {
    pub fn is_in_term(&self) -> bool {
        !self.has_ended
    }

    pub fn closes(&self, resource: &str) -> bool {
        (self.has_ended && ResourceName::of(resource).is_held_by_pods()) || self.spent.contains(resource)
    }

    pub fn apply(&self, mut quota: Resources) -> Resources {
        quota.iter_mut().filter(|(name, _)| self.closes(name)).for_each(|(_, amount)| *amount = Amount::ZERO);
        let closed = self.spent.iter().map(String::as_str).chain(self.has_ended.then_some("pods"));
        quota.extend(closed.map(|name| (name.into(), Amount::ZERO)));
        quota
    }

    /// Whether going from one grant to another could give a resource whose hours are spent. `None` is no namespace.
    pub fn may_reopen(&self, granted: Option<&Resources>, wanted: &Resources) -> bool {
        let reopens = |name: &String| match (granted.map(|granted| granted.get(name)), wanted.get(name)) {
            (None, _) => true,
            (Some(None), _) => false,
            (Some(Some(&had)), None) => had == Amount::ZERO,
            (Some(Some(had)), Some(asked)) => asked > had,
        };
        self.unknown.iter().any(reopens)
    }
}

/// When two hold, the earlier one here is the condition's.
const REASONS: [Reason; 8] = [
    Reason::Ended,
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
        let mut changes = Vec::new();
        let mut findings = Vec::new();
        for (index, (level, term)) in terms.iter().enumerate() {
            let (limits, name) = (Limits::parse(term), describe(owner, *level));
            findings.extend(
                limits.mistakes.iter().map(|cause| (Reason::InvalidQuota, format!("Correct the {name}: {cause}."))),
            );
            if let (Some(until), Some(written)) = (limits.until, &term.until) {
                ceiling.has_ended |= now >= until;
                changes.extend([until - SOON, until].into_iter().filter(|&change| change > now));
                findings.push(judge_date(&name, written, until, now));
            }
            for (resource, &hours) in &limits.hours {
                let (reason, state) = judge_hours(reading, index, resource, hours);
                let in_quota = ResourceName::of(resource).in_quota();
                match reason {
                    Reason::HoursSpent => drop(ceiling.spent.insert(in_quota)),
                    Reason::ApiError => drop(ceiling.unknown.insert(in_quota)),
                    _ => {}
                }
                findings.push((reason, format!("The {name} gives {hours} hours of {resource}{state}.")));
            }
        }
        findings.sort_by_key(|(reason, _)| REASONS.iter().position(|known| known == reason));
        let reason = findings.first().map_or(Reason::Open, |(reason, _)| *reason);
        let message: Vec<_> = findings.into_iter().map(|(_, sentence)| sentence).take(6).collect();
        let message = if message.is_empty() { "The term has no end.".into() } else { message.join(" ") };
        Self { reason, message, ceiling, holds_until: changes.into_iter().min() }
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
    let when = if written.contains(':') { format!("at {until}") } else { format!("on {written}") };
    if now >= until {
        return (
            Reason::Ended,
            format!("The {name} ended {when}, so no pod can start until it is extended. Access and data stay."),
        );
    }
    (if now >= until - SOON { Reason::EndingSoon } else { Reason::Open }, format!("The {name} ends {when}."))
}

fn judge_hours(reading: &Reading, term: usize, resource: &str, hours: f64) -> (Reason, String) {
    let used = match (reading.of_term(term), reading) {
        (Some(used), _) => used.get(resource).copied().unwrap_or_default(),
        (None, Reading::Off) => {
            return (Reason::NotEnforced, ", which nothing counts, since the site has turned usage off".into());
        }
        (None, Reading::Failing(cause)) => {
            return (Reason::ApiError, format!(", and their use cannot be read: {cause}"));
        }
        (None, _) => return (Reason::ApiError, ", and their use has not been read yet".into()),
    };
    if used >= hours {
        (Reason::HoursSpent, ", which are spent, so no pod that requests it can start until more are given".into())
    } else if used >= hours * 0.9 {
        (Reason::HoursLow, ", of which at most a tenth is left".into())
    } else {
        (Reason::Open, String::new())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn verdict(term: Value, gpu_hours: f64, now: &str) -> Verdict {
        let hours = crate::api::Hours::from([("nvidia.com/gpu".into(), gpu_hours), ("memory".into(), 99.0)]);
        let terms = [(Level::Cluster, serde_json::from_value(term).unwrap())];
        Verdict::of(
            &Owner::system("f"),
            &terms,
            &Reading::Known { by_term: vec![hours.clone()], own: hours },
            now.parse().unwrap(),
        )
    }

    #[test]
    fn a_day_counts_to_its_end_in_utc() {
        let reason = |until, now| verdict(json!({"until": until}), 0.0, now).reason;
        assert_eq!(reason("2027-06-30", "2027-06-16T23:59:59Z"), Reason::Open);
        assert_eq!(reason("2027-06-30", "2027-06-30T23:59:59Z"), Reason::EndingSoon);
        assert_eq!(reason("2027-06-30", "2027-07-01T00:00:00Z"), Reason::Ended);
        assert_eq!(reason("2027-06-30T12:00:00+02:00", "2027-06-30T10:00:00Z"), Reason::Ended);
        assert_eq!(reason("9999-12-31", "2027-06-30T10:00:00Z"), Reason::Open);
    }

    #[test]
    fn hours_run_low_and_then_out_however_they_are_spelt() {
        let reason = |hours, used| verdict(json!({"hours": hours}), used, "2027-01-01T00:00:00Z").reason;
        assert_eq!(reason(json!({"nvidia.com/gpu": 100}), 89.9), Reason::Open);
        assert_eq!(reason(json!({"requests.nvidia.com/gpu": "0.1k"}), 90.0), Reason::HoursLow);
        assert_eq!(reason(json!({"nvidia.com/gpu": 100, "pods": 1}), 100.0), Reason::HoursSpent);
        assert_eq!(reason(json!({"memory": "100Gi"}), 0.0), Reason::HoursLow);
        assert_eq!(reason(json!({"memory": 100}), 0.0), Reason::HoursLow);
        assert_eq!(reason(json!({"gpu": 100}), 0.0), Reason::InvalidQuota);
    }

    #[test]
    fn an_end_leaves_storage_and_spent_hours_leave_the_other_resources() {
        let quota: Resources = ["requests.cpu", "limits.memory", "requests.storage", "secrets"]
            .into_iter()
            .map(|name| (name, Amount::whole(1)))
            .collect();
        let zeros = |term| {
            let left = verdict(term, 1.0, "2027-01-01T00:00:00Z").ceiling.apply(quota.clone());
            left.iter().filter(|(_, amount)| **amount == Amount::ZERO).map(|(name, _)| name.clone()).collect::<Vec<_>>()
        };
        assert_eq!(zeros(json!({"until": "2026-01-01"})), ["limits.memory", "pods", "requests.cpu"]);
        assert_eq!(zeros(json!({"hours": {"nvidia.com/gpu": 1}})), ["requests.nvidia.com/gpu"]);
    }
}
