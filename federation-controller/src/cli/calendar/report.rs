//! The `-o json` format, and the rows that people are shown.

use k8s_openapi::jiff::Timestamp;
use serde::Serialize;

use crate::api::{Amount, Resources, WaitingCause, WaitingStatus};
use crate::cli::contexts::Failure;
use crate::lending::Dates;
use crate::plan::calendar::{as_from, as_until};

/// Of more groups with no dates than this, people are shown the sum.
const MOST_UNDATED: usize = 10;

#[derive(Default, Serialize)]
pub struct Report {
    pub calendars: Vec<Calendar>,
    pub failed: Vec<Failure>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Calendar {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context: Option<String>,
    pub federation: String,
    pub budget: Resources,
    /// Whether pods are evicted at the end of a term, so that its hardware can be booked from then.
    pub takes_back: bool,
    /// By start.
    pub holders: Vec<Holder>,
    pub steps: Vec<FreeStep>,
    pub waiting: Vec<WaitingGroup>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<Answer>,
}

#[derive(Serialize)]
pub struct Holder {
    pub group: String,
    #[serde(flatten)]
    pub dates: Dates,
    pub amounts: Resources,
}

/// It lasts until the next. The first is from now.
#[derive(Serialize)]
pub struct FreeStep {
    pub from: Timestamp,
    pub free: Resources,
}

#[derive(Serialize)]
pub struct WaitingGroup {
    pub group: String,
    /// The rest, in words.
    pub message: String,
    #[serde(flatten)]
    pub request: WaitingStatus,
}

impl WaitingGroup {
    pub fn new(group: &str, request: WaitingStatus) -> Self {
        let dates = Dates {
            from: request.from.as_ref().map(|time| time.0),
            until: request.until.as_ref().map(|time| time.0),
        };
        let free = Resources::from(request.free.clone());
        let lacking = Resources::from(&request.quota)
            .only(|name| free.is_empty() || free.contains_key(name.as_str()));
        let asked = lacking.listed() + &dates.spelt();
        let mut message = match request.cause {
            WaitingCause::Budget => format!("{group} asks for {asked}."),
            WaitingCause::NewDates => {
                format!("{group} asks to move to {asked}, and keeps its old dates meanwhile.")
            }
            WaitingCause::MaxGroups => format!("{group} would be more than maxGroups allows."),
            WaitingCause::Cut => format!("{group} was cut by the site, and had {asked}."),
            WaitingCause::Handover => {
                format!("{group} is granted {asked}, which other groups' pods still hold.")
            }
        };
        if let Some(as_of) = &request.as_of {
            let as_of = as_of.0.strftime("%F %R UTC");
            message += &format!(" Free for it, as of {as_of}: {}.", free.listed());
        }
        if let Some(start) = &request.fits_from {
            message += &format!(" It would fit from {}.", as_from(start.0));
        }
        Self {
            group: group.into(),
            message,
            request,
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Answer {
    pub fits: bool,
    /// If it does not, the first start with which it would.
    pub first_date: Option<Timestamp>,
    pub message: String,
}

pub struct Row {
    pub name: String,
    pub dates: Dates,
    pub amount: Amount,
}

impl Calendar {
    pub fn at(self, context: &str) -> Self {
        Self {
            context: Some(context.into()),
            ..self
        }
    }

    pub fn title(&self) -> String {
        self.context.as_ref().map_or_else(
            || self.federation.clone(),
            |context| format!("{} at {context}", self.federation),
        )
    }

    pub fn rows(&self, resource: &str) -> Vec<Row> {
        let row = |holder: &Holder| Row {
            name: holder.group.clone(),
            dates: holder.dates,
            amount: holder.amounts.amount(resource),
        };
        let rows = self
            .holders
            .iter()
            .map(row)
            .filter(|row| row.amount > Amount::ZERO);
        let (dated, mut undated): (Vec<_>, Vec<_>) =
            rows.partition(|row| row.dates != Dates::ALWAYS);
        if undated.len() > MOST_UNDATED {
            let amount = undated
                .iter()
                .fold(Amount::ZERO, |sum, row| sum + row.amount);
            undated = vec![Row {
                name: format!("{} groups", undated.len()),
                dates: Dates::ALWAYS,
                amount,
            }];
        }
        undated.into_iter().chain(dated).collect()
    }

    /// The stretches in which what is free of one resource does not change.
    pub fn free(&self, resource: &str) -> Vec<(Dates, Amount)> {
        let mut starts: Vec<_> = self
            .steps
            .iter()
            .map(|step| (step.from, step.free.amount(resource)))
            .collect();
        starts.dedup_by_key(|(_, free)| *free);
        let stretch = |(index, &(from, free)): (usize, &(_, _))| {
            (
                Dates {
                    from: (index > 0).then_some(from),
                    until: starts.get(index + 1).map(|&(next, _)| next),
                },
                free,
            )
        };
        starts.iter().enumerate().map(stretch).collect()
    }

    pub fn note(&self) -> Option<&'static str> {
        if self.budget.is_empty() {
            return Some("There is no budget, so there is nothing to book.");
        }
        let has_ends = self
            .holders
            .iter()
            .any(|holder| holder.dates.until.is_some());
        (has_ends && !self.takes_back).then_some("Without reclaimAfter no pod is evicted, so nothing is free after a term until its pods have ended.")
    }
}

/// Each end as a term would have it, to the minute. An open one is a dash.
pub fn ends(dates: Dates) -> [String; 2] {
    let brief = |text: String| {
        text.get(..16)
            .map_or_else(|| text.clone(), |minute| minute.replace('T', " "))
    };
    [dates.from.map(as_from), dates.until.map(as_until)]
        .map(|end| end.map_or_else(|| "-".into(), brief))
}
