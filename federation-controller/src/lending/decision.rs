//! The answer for one group, as a plan or a command reads it from the book.

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;

use super::book::Book;
use super::entry::Entry;
use super::fit::{self, Fit};
use super::record::Record;
use super::request::{Request, Standing};
use super::waiting::{Cause, Waiting};
use super::{grant, notice};
use crate::api::Resources;
use crate::plan::finding::Finding;
use crate::plan::observed::Notices;

#[derive(Clone, Debug, Default)]
pub struct Decision {
    /// What its namespace may be given at once, since that takes nobody's room. `None` if it has no namespace.
    pub kept: Option<Record>,
    /// What the namespace gets when this has been stored on the `Cluster`. `None` if that is no different.
    pub next: Option<Arc<Record>>,
    /// Whether that takes something away, so that storing it is urgent.
    pub is_cut: bool,
    /// Why its request is not judged.
    pub refusal: Option<Finding>,
    pub waiting: Option<Waiting>,
    pub hint: Hint,
    /// What its use has to fit, and the notices that it should have.
    pub limits: Resources,
    pub notices: Notices,
    /// Whether it is using nothing, so that an opening or a closing is no news to it.
    pub is_idle: bool,
    /// Set while a cut may be about to be eased. No pod goes meanwhile.
    pub is_provisional: bool,
    /// When time alone next changes the decision.
    pub next_change: Option<Timestamp>,
}

/// What a request that does not fit could do. It is true only of the moment.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Hint {
    /// What is free, for the request's dates, of each resource that does not fit.
    pub free: Resources,
    /// The first start with which a request of the same length would fit.
    pub fits_from: Option<Timestamp>,
}

impl Decision {
    /// The record that the group ends up with.
    pub fn record(&self) -> Option<&Record> {
        self.next.as_deref().or(self.kept.as_ref())
    }
}

impl Book {
    /// `given` are the notices that the group's namespace has.
    pub fn decision(&self, group: &str, given: &Notices) -> Decision {
        let Some(entry) = self.entries.get(group) else {
            return Decision::default();
        };
        let mut decision = Decision {
            kept: entry.kept(&self.budget, self.now),
            next: entry.decided.clone(),
            waiting: entry.waiting.as_deref().cloned(),
            is_idle: entry.usage.is_idle(),
            is_provisional: self.todo.wants_pods,
            next_change: entry.next_change(&self.budget),
            ..Decision::default()
        };
        if let Some((kept, order)) = decision.kept.as_mut().zip(entry.order.as_ref()) {
            let mut ordered = kept.clone();
            order.apply(&mut ordered, &self.budget, self.now);
            let stored = entry.reservation.as_ref().map(|stored| &stored.record);
            let is_stored = |record: &Record| {
                stored.is_some_and(|stored| {
                    stored.cap == record.cap && (order.sent_back.is_empty() || stored.is_sent_back)
                })
            };
            if is_stored(&ordered) {
                *kept = ordered;
            } else if !decision.next.as_deref().is_some_and(is_stored) {
                decision.is_cut =
                    !order.sent_back.is_empty() || ordered.is_cut_below(kept, self.now);
            }
        }
        decision
            .next
            .take_if(|next| Some(&**next) == decision.kept.as_ref());
        match &entry.request.standing {
            Standing::Refused(finding) => decision.refusal = Some(finding.clone()),
            Standing::Early(finding) | Standing::Held(finding) if entry.recorded.is_none() => {
                decision.refusal = Some(finding.clone());
                decision.next = None;
            }
            _ => {}
        }
        if let Some(kept) = &decision.kept {
            // No pod goes for a cut that is not stored, or for want of a raise that is decided.
            let mut limits = notice::limits(entry, kept, &self.budget, self.now);
            let mut coming = Resources::default();
            if let Some(next) = &decision.next {
                coming = notice::limits(entry, next, &self.budget, self.now);
                limits.retain(|name, _| coming.contains_key(name));
                limits.raise_to(&coming.only(|name| limits.contains_key(name.as_str())));
            }
            decision.notices = notice::notices(self, entry, &limits, &coming, given);
            decision.limits = limits;
        }
        match &decision.waiting {
            Some(waiting) if matches!(waiting.cause, Cause::Budget | Cause::NewDates) => {
                decision.hint = self.hint(entry)
            }
            Some(_) => {}
            None => decision.waiting = decision.record().and_then(|record| self.cut_of(record)),
        }
        decision
    }

    /// What the group's use has to fit once all that is decided has been stored.
    pub fn final_limits(&self, group: &str) -> Option<Resources> {
        let entry = self.entries.get(group)?;
        Some(notice::limits(
            entry,
            entry.decided.as_ref()?,
            &self.budget,
            self.now,
        ))
    }

    /// Whether a booking that the group's namespace shows goes back to waiting.
    pub fn sends_back(&self, group: &str) -> bool {
        let order = self
            .entries
            .get(group)
            .and_then(|entry| entry.order.as_ref());
        order.is_some_and(|order| !order.sent_back.is_empty())
    }

    /// What a new group with this request would be told. `None` if it fits. The group that is `left_out` gives its room to it.
    pub fn would_wait(&self, request: Request, left_out: Option<&str>) -> Option<(Cause, Hint)> {
        let own = left_out.and_then(|group| self.entries.get(group));
        let entry = Entry {
            request: request.into(),
            recorded: own.and_then(|own| own.recorded.clone()),
            decided: own.and_then(|own| own.decided.clone()),
            usage: own.map(|own| own.usage.clone()).unwrap_or_default(),
            counted_at: own.map_or(self.now, |own| own.counted_at),
            ..Entry::default()
        };
        let (_, waiting) = grant::admit(self, &entry);
        let nothing = grant::empty_record(self, &entry.request);
        Some((waiting?.cause, self.hint_beyond(&entry, &nothing, true)))
    }

    fn hint(&self, entry: &Entry) -> Hint {
        let Some(record) = &entry.decided else {
            return self.hint_beyond(entry, &grant::empty_record(self, &entry.request), true);
        };
        let is_running = record.has_started(self.now) && entry.request.dates.start() <= self.now;
        self.hint_beyond(entry, record, !is_running)
    }

    fn hint_beyond(&self, entry: &Entry, kept: &Record, can_start_later: bool) -> Hint {
        let request = &entry.request;
        let free = |name| {
            let fit = Fit::new(self, entry, String::as_str(name))?;
            Some((name, fit.shortfall(&fit.need(request, kept))?))
        };
        Hint {
            free: request.resources().filter_map(free).collect(),
            fits_from: can_start_later
                .then(|| fit::first_start(self, entry, kept))
                .flatten(),
        }
    }

    fn cut_of(&self, record: &Record) -> Option<Waiting> {
        (!record.cap.is_empty()).then(|| Waiting {
            cause: Cause::Cut,
            quota: record.uncut(self.now),
            dates: record.dates,
        })
    }
}
