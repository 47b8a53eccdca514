//! Whether a request fits the budget at every moment, and if not, from when it would.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::book::Book;
use super::dates::Dates;
use super::entry::Entry;
use super::record::Record;
use super::request::{Request, open_dates};
use super::schedule::{EVERY_MINUTE, Schedule};
use super::sums::{Figures, Sum};
use crate::api::Amount;

/// One group's view of one budgeted resource.
pub struct Fit<'a> {
    book: &'a Book,
    resource: &'a str,
    limit: Amount,
    sum: &'a Sum,
    /// What the group itself counts for in the sum.
    own: Figures,
}

impl<'a> Fit<'a> {
    /// `None` if the budget does not cover the resource.
    pub fn new(book: &'a Book, entry: &Entry, resource: &'a str) -> Option<Self> {
        Some(Self {
            book,
            resource,
            limit: book.budget.amounts.amount(resource),
            sum: book.sums.get(resource)?,
            own: entry.figures(resource, &book.budget),
        })
    }

    /// Whether every group's use is known.
    pub fn is_counted(&self) -> bool {
        self.sum.all.cut.uncounted == 0
    }

    /// What the request needs that the group does not have: its amount at those moments, and zero at all others.
    pub fn need(&self, request: &Request, kept: &Record) -> Schedule {
        let now = self.book.now;
        let cost = |schedule| {
            self.book
                .budget
                .cost(self.resource, &schedule, now)
                .since(now)
        };
        let mut granted = kept.granted(self.resource);
        // A booking has to fit as a whole. So what a group keeps now under a lower budget cannot be moved to later dates.
        if kept.has_started(now) && open_dates(self.resource, request.dates).start() > now {
            granted = Schedule::constant(granted.since(now).lowest().min(self.outside(request)));
        }
        let has = cost(granted);
        let need = beyond(&cost(request.schedule(self.resource, now)), &has);
        // Hardware changes hands only after a notice. So what is needed before one could end is needed for all that time.
        // What is decided has passed that test already, and must not lose to a request that was judged after it.
        let soon = self.within_notice();
        let most = beyond(&need, &self.own.decided).only(soon).peak();
        let throughout = Schedule::during(soon, most, Amount::ZERO);
        beyond(&need.max(&throughout), &has).since(now)
    }

    fn outside(&self, request: &Request) -> Amount {
        request.schedule(self.resource, self.book.now).lowest()
    }

    /// If the need does not fit, the least that is free while it lasts.
    pub fn shortfall(&self, need: &Schedule) -> Option<Amount> {
        let plenty = self.limit + Amount::whole(1);
        let least = self.where_short(need, |free| free, plenty).lowest();
        (least < plenty).then(|| least.max(Amount::ZERO))
    }

    /// The stretches from this start on in which the need does not fit. After two weeks, a weekly collision counts as one that lasts.
    fn collisions(&self, need: &Schedule, start: Timestamp) -> Vec<Dates> {
        let short = self.where_short(need, |_| Amount::whole(1), Amount::ZERO);
        let exact = Dates::between(
            start,
            start.checked_add(EVERY_MINUTE).unwrap_or(Timestamp::MAX),
        );
        let short = short.flattened(exact);
        let found = short.stretches().filter(|&(_, it)| it > Amount::ZERO);
        found.map(|(dates, _)| dates).collect()
    }

    /// A schedule that has `short` of what is free where the need does not fit, and `elsewhere` at all other times.
    fn where_short(
        &self,
        need: &Schedule,
        short: impl Fn(Amount) -> Amount,
        elsewhere: Amount,
    ) -> Schedule {
        let Some(span) = need.span() else {
            return Schedule::constant(elsewhere);
        };
        let now = self.book.now;
        let free =
            Schedule::constant(self.limit).minus(&self.taken(span.within(Dates::since(now))));
        let judge = |needed, free| {
            if needed > Amount::ZERO && free < needed {
                short(free)
            } else {
                elsewhere
            }
        };
        need.combine(&free, judge).since(now)
    }

    /// From now until pods that got their notice now would go. It always has the present in it.
    fn within_notice(&self) -> Dates {
        let notice = self.book.budget.notice.unwrap_or_default();
        Dates::between(
            self.book.now,
            self.book.now + notice.max(Duration::from_nanos(1)),
        )
    }

    /// What the others take within a span. Until a notice could end, that is all that their pods may have come to hold.
    /// An early notice is not counted on, since it may have started too late to end with the grant.
    fn taken(&self, span: Dates) -> Schedule {
        let soon = self.within_notice();
        let promised = self.sum.all.promised.only(span).minus(&self.own.promised);
        let held = self.sum.all.held.only(soon).minus(&self.own.held);
        promised.max(&Schedule::during(soon, held.peak(), Amount::ZERO).min(&held))
    }

    /// How far the group's quota can rise now. What its pods hold already takes no more of the others' room.
    pub fn room_now(&self, used: Amount) -> Amount {
        let beside_quotas = self.limit - (self.sum.all.quota - self.own.quota);
        let beside_use = self.limit - (self.sum.all.charge - self.own.charge);
        beside_quotas.min(beside_use.max(used))
    }
}

/// What is asked for at the moments when that is more than the group has, and zero at all others.
fn beyond(asked: &Schedule, has: &Schedule) -> Schedule {
    asked.combine(
        has,
        |asked, has| if asked > has { asked } else { Amount::ZERO },
    )
}

/// The first start with which a request of the same length would fit. A request with windows is offered none.
pub fn first_start(book: &Book, entry: &Entry, kept: &Record) -> Option<Timestamp> {
    let request = &entry.request;
    let now = book.now;
    if !request.open.is_empty() {
        return None;
    }
    let start = request.dates.start().max(now);
    let mut busy = Vec::new();
    for resource in request.resources() {
        let Some(fit) = Fit::new(book, entry, resource) else {
            continue;
        };
        let asked = request.schedule(resource, now);
        let has = book.budget.cost(resource, &kept.granted(resource), now);
        let need = |amount| beyond(&Schedule::constant(amount), &has);
        // No date helps with what the group would have at all times.
        let starts_later = open_dates(resource, Dates::since(now)).from.is_some();
        let outside = request
            .outside_term
            .as_ref()
            .map(|list| list.amount(resource));
        let always = if starts_later {
            outside.unwrap_or_default()
        } else {
            asked.peak()
        };
        if fit.shortfall(&need(always)).is_some() {
            return None;
        }
        busy.extend(fit.collisions(&need(asked.peak()), start));
    }
    busy.sort_by_key(|when| when.start());
    let end = book.budget.notice.and(request.dates.until);
    let length = end.map(|end| end.duration_since(start));
    let first_from = |earliest: Timestamp| {
        busy.iter().fold(earliest, |start, when| {
            let end = length.and_then(|length| start.checked_add(length).ok());
            if when.start() < end.unwrap_or(Timestamp::MAX) {
                start.max(when.end())
            } else {
                start
            }
        })
    };
    let soonest = now + book.budget.notice.unwrap_or_default() + Duration::from_nanos(1);
    let mut first = first_from(request.dates.start().max(soonest));
    // That would be out of date at once, so the next whole day is offered in its place.
    if first == soonest {
        first = first_from(
            book.budget
                .zone
                .clone()
                .unwrap_or_default()
                .days_later(first, 1),
        );
    }
    (first < book.budget.until.unwrap_or(Timestamp::MAX)).then_some(first)
}
