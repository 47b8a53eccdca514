//! What a namespace's annotations say of its terms, of what waits, and of any notice. Every kind of caller can read them.

use k8s_openapi::jiff::Timestamp;
use serde::Serialize;

use super::evictions::Eviction;
use super::term::TermsReport;
use crate::api::names::annotation;
use crate::api::{Quantity, ResourceList, Resources, Term, WaitingCause};
use crate::lending::{Booking, Record, notice};
use crate::plan::observed::{Level, Namespace};

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct LendingReport {
    /// `None` where no term applies. Its dates are those in force.
    pub term: Option<TermsReport>,
    /// `None` unless hardware is held for its dates.
    pub booking: Option<Booking>,
    /// What the site has taken back for now.
    pub cuts: Vec<CutReport>,
    /// What the group asks for and does not have.
    pub waiting: Option<ResourceList>,
    pub waiting_cause: Option<WaitingCause>,
    /// The new dates, if it is those that wait.
    pub waiting_term: Option<Term>,
    /// Whether a lower budget has sent its booking back to waiting.
    pub sent_back: bool,
    pub notices: Vec<NoticeReport>,
    /// What would go if no pod started or ended before the deadlines. `None` without a notice, or without the right to see it.
    pub evictions: Option<Vec<Eviction>>,
    /// Set if the caller cannot see which pods serve a webhook of the site, and so would be spared.
    pub evictions_may_differ: bool,
}

#[derive(Serialize)]
pub struct CutReport {
    pub resource: String,
    pub from: String,
    pub to: String,
}

#[derive(Serialize)]
pub struct NoticeReport {
    pub resource: String,
    pub since: Timestamp,
    pub deadline: Timestamp,
    /// What the use has to fit by then.
    pub grant: Option<Quantity>,
    /// Whether it is for the end of the term, which another booking follows.
    pub early: bool,
    /// Set if it is for a window that closes, or a closure that starts, at this time.
    pub closing: Option<Timestamp>,
}

impl LendingReport {
    pub fn of(namespace: &Namespace, now: Timestamp) -> Self {
        let record = Record::of(namespace, None);
        let term = namespace.term();
        let waiting = namespace.resources(annotation::WAITING);
        let waiting_term = term.as_ref().and_then(|term| term.waiting.clone());
        let cut = |(resource, &cap): (&String, _)| CutReport {
            resource: resource.clone(),
            from: Resources::show(resource, record.granted_at(resource, now)),
            to: Resources::show(resource, cap),
        };
        let notices = namespace.notices();
        let early = notice::are_early(&notices, namespace, now);
        let notices = notices.into_iter().map(|(resource, notice)| NoticeReport {
            resource,
            since: notice.next().since,
            closing: notice.next().closing,
            deadline: notice.first_deadline(),
            grant: notice.next().grant.clone(),
            early,
        });
        Self {
            term: term.map(|term| TermsReport::of(term, namespace.zone())),
            booking: namespace.booking().filter(Booking::is_booked),
            cuts: record.cap.iter().map(cut).collect(),
            waiting_cause: waiting
                .as_ref()
                .map(|asked| cause(asked, &record, waiting_term.is_some(), now)),
            waiting: waiting.map(Into::into),
            waiting_term,
            sent_back: record.is_sent_back,
            notices: notices.collect(),
            evictions: None,
            evictions_may_differ: false,
        }
    }

    /// For a group that is shown under its federation.
    pub fn without_federations_term(mut self) -> Self {
        if let Some(term) = &mut self.term {
            term.limits.retain(|limit| limit.of != Level::Cluster);
        }
        self.term.take_if(|term| term.limits.is_empty());
        self
    }

    pub fn has_metered_hours(&self) -> bool {
        self.term
            .as_ref()
            .is_some_and(|term| term.metered().next().is_some())
    }
}

/// Members cannot read `status.waiting`, so its cause is worked out from how the amounts that wait stand to the record.
fn cause(asked: &Resources, record: &Record, has_new_dates: bool, now: Timestamp) -> WaitingCause {
    let is_late = |(name, &amount): (&String, _)| {
        amount == record.allowed(name, now) && record.quota.amount(name) < amount
    };
    let is_cut = |(name, &amount): (&String, _)| {
        amount == record.granted_at(name, now) && record.cap.contains_key(name)
    };
    if has_new_dates {
        WaitingCause::NewDates
    } else if asked.iter().all(is_late) {
        WaitingCause::Handover
    } else if asked.iter().all(is_cut) {
        WaitingCause::Cut
    } else {
        WaitingCause::Budget
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::Amount;
    use crate::lending::Annotations;

    #[test]
    fn the_cause_follows_from_the_amounts() {
        let gpus = |count| Resources::from_iter([("requests.a.org/gpu", Amount::whole(count))]);
        let mut record = Record::read(&Annotations {
            quota: gpus(4),
            ..Annotations::default()
        });
        let told =
            |asked, record: &Record| cause(&gpus(asked), record, false, Timestamp::UNIX_EPOCH);
        assert_eq!(told(6, &record), WaitingCause::Budget);
        record.quota = gpus(2);
        assert_eq!(told(4, &record), WaitingCause::Handover);
        record.cap = gpus(2);
        assert_eq!(told(4, &record), WaitingCause::Cut);
        assert_eq!(told(6, &record), WaitingCause::Budget);
        // The cut has been eased, and the room is not free yet.
        record.cap = gpus(3);
        assert_eq!(told(3, &record), WaitingCause::Handover);
    }
}
