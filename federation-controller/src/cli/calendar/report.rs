//! The `-o json` format, and the rows that people are shown.

use k8s_openapi::jiff::Timestamp;
use serde::Serialize;

use crate::api::{Amount, ResourceName, Resources, WaitingCause, WaitingStatus};
use crate::cli::contexts::Failure;
use crate::lending::Dates;
use crate::plan::zone::Zone;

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
    pub time_zone: Zone,
    /// The days for which windows are spelt out.
    #[serde(skip)]
    pub week: Dates,
    pub budget: Resources,
    /// Whether pods are evicted at the end of a term, so that its hardware can be booked from then.
    pub takes_back: bool,
    /// By start.
    pub holders: Vec<Holder>,
    pub steps: Vec<FreeStep>,
    pub closures: Vec<Closure>,
    pub waiting: Vec<WaitingGroup>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<Answer>,
}

#[derive(Serialize)]
pub struct Holder {
    pub group: String,
    #[serde(flatten)]
    pub dates: Dates,
    /// If it has these amounts only in windows: those of the coming week, or of its first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub windows: Option<Vec<Dates>>,
    pub amounts: Resources,
}

#[derive(Serialize)]
pub struct Closure {
    #[serde(flatten)]
    pub dates: Dates,
    /// `None` if it is for all groups.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// Empty for pods and all that they request.
    pub resources: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl Closure {
    /// As in "Closed for atlas: Power work".
    pub fn title(&self) -> String {
        let group = self.group.iter().map(|group| format!(" for {group}"));
        let reason = self.reason.iter().map(|reason| format!(": {reason}"));
        format!("Closed{}", String::from_iter(group.chain(reason)))
    }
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
    pub fn new(group: &str, request: WaitingStatus, zone: &Zone) -> Self {
        let dates = Dates {
            from: request.from.as_ref().map(|time| time.0),
            until: request.until.as_ref().map(|time| time.0),
        };
        let free = Resources::from(request.free.clone());
        let lacking = Resources::from(&request.quota)
            .only(|name| free.is_empty() || free.contains_key(name.as_str()));
        let asked = lacking.listed() + &dates.spelt(zone);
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
            let as_of = zone.format(as_of.0, "%F %R %Z");
            message += &format!(" Free for it, as of {as_of}: {}.", free.listed());
        }
        if let Some(start) = &request.fits_from {
            message += &format!(" It would fit from {}.", zone.as_from(start.0));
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
    pub windows: Option<Vec<Dates>>,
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
            windows: holder.windows.clone(),
            amount: holder.amounts.amount(resource),
        };
        let rows = self
            .holders
            .iter()
            .map(row)
            .filter(|row| row.amount > Amount::ZERO);
        let (dated, mut undated): (Vec<_>, Vec<_>) =
            rows.partition(|row| row.dates != Dates::ALWAYS || row.windows.is_some());
        if undated.len() > MOST_UNDATED {
            let amount = undated
                .iter()
                .fold(Amount::ZERO, |sum, row| sum + row.amount);
            undated = vec![Row {
                name: format!("{} groups", undated.len()),
                dates: Dates::ALWAYS,
                windows: None,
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

    pub fn closures_of(&self, resource: &str) -> impl Iterator<Item = &Closure> {
        self.closures.iter().filter(move |closure| {
            let is_general =
                closure.resources.is_empty() && ResourceName::of(resource).is_held_by_pods();
            is_general || closure.resources.iter().any(|name| name == resource)
        })
    }

    pub fn notes(&self) -> Vec<String> {
        if self.budget.is_empty() {
            let closed =
                |it: &Closure| format!("{},{}.", it.title(), it.dates.spelt(&self.time_zone));
            let none = "There is no budget, so there is nothing to book.".into();
            return [none]
                .into_iter()
                .chain(self.closures.iter().map(closed))
                .collect();
        }
        let has_ends = self.holders.iter().any(|it| it.dates.until.is_some());
        let has_windows = self.holders.iter().any(|it| it.windows.is_some());
        let note = match (self.takes_back, has_windows) {
            (true, true) => format!(
                "After {}, what is shown as free is the least that the windows leave. Ask for a window with --fit.",
                self.time_zone.as_until(self.week.end())
            ),
            (false, true) => "Without reclaimAfter no pod is evicted, so nothing is free outside a group's windows, or after its term until its pods have ended.".into(),
            (false, false) if has_ends => "Without reclaimAfter no pod is evicted, so nothing is free after a term until its pods have ended.".into(),
            _ => return Vec::new(),
        };
        vec![note]
    }

    /// Each end as a term would have it, to the minute. An open one is a dash.
    pub fn ends(&self, dates: Dates) -> [String; 2] {
        let brief = |text: String| {
            text.get(..16)
                .map_or_else(|| text.clone(), |minute| minute.replace('T', " "))
        };
        let zone = &self.time_zone;
        [
            dates.from.map(|it| zone.as_from(it)),
            dates.until.map(|it| zone.as_until(it)),
        ]
        .map(|end| end.map_or_else(|| "-".into(), brief))
    }

    /// As in "Tue 13:00–17:00, Fri 18:00–Mon 08:00". Windows beyond the coming week have their dates.
    pub fn spell_windows(&self, windows: &[Dates]) -> String {
        let zone = &self.time_zone;
        let spell = |window: &Dates| {
            let is_soon = window.start() < self.week.end();
            let start = zone.format(window.start(), if is_soon { "%a %R" } else { "%a %F %R" });
            let Some(end) = window.until else {
                return format!("from {start}");
            };
            let format = match end {
                _ if end < zone.days_later(window.start(), 1) => "%R",
                _ if end < zone.days_later(window.start(), 7) => "%a %R",
                _ => "%a %F %R",
            };
            format!("{start}–{}", zone.format(end, format))
        };
        Vec::from_iter(windows.iter().map(spell)).join(", ")
    }
}
