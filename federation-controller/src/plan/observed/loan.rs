//! What a namespace's annotations say of its loan. Members can read them.

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::namespace::Namespace;
use crate::api::names::annotation;
use crate::api::{Amount, Hours, Quantity, Term, UNITS};
use crate::plan::zone::Zone;

/// The annotation `slateci.io/term`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TermRecord {
    /// That of the condition `InTerm`.
    pub reason: String,
    pub message: String,
    pub terms: Vec<TermEntry>,
    /// What the status says.
    #[serde(flatten)]
    pub used: Used,
    /// The dates that are asked for, while they wait for the budget. The terms above have the dates in force.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waiting: Option<Term>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub windows: Vec<WindowState>,
    /// When the hours were read.
    pub as_of: Timestamp,
}

/// Whether the windows and closures that are in force lend some resources now.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WindowState {
    /// By their bare names. It is empty for pods and all that they request.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resources: Vec<String>,
    pub open: bool,
    /// When they next close or open. `None` if they do not within the term.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
    /// That of the closure which holds now, or which they next close for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TermEntry {
    pub of: Level,
    #[serde(flatten)]
    pub term: Term,
    /// What counts against this term. For the `Cluster`'s that is the whole federation's use.
    #[serde(flatten)]
    pub used: Used,
}

/// Both are absent if use is not metered.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Used {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hours_used: Option<Hours>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub units_used: Option<f64>,
}

impl Used {
    /// From hours that may have the service units among them.
    pub fn of(counted: Option<&Hours>) -> Self {
        let mut hours_used = counted.cloned();
        Self {
            units_used: hours_used.as_mut().and_then(|hours| hours.remove(UNITS)),
            hours_used,
        }
    }

    /// Back to that form.
    pub fn counted(&self) -> Option<Hours> {
        let mut hours = self.hours_used.clone()?;
        hours.extend(self.units_used.map(|units| (UNITS.into(), units)));
        Some(hours)
    }
}

/// The annotation `slateci.io/used`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RecentUse {
    /// By month, such as 2027-01.
    pub months: BTreeMap<String, MonthUsed>,
    pub as_of: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MonthUsed {
    pub hours: Hours,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub hours_by_kind: Hours,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub units: Option<f64>,
}

/// Where a term is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Level {
    Cluster,
    GroupPolicy,
    ClusterNS,
}

/// The annotation `slateci.io/notice`, by the resource's name in the quota.
pub type Notices = BTreeMap<String, Notice>;

/// Each cut of a grant has a notice of its own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Notice {
    #[serde(flatten)]
    pub latest: Cut,
    /// Earlier cuts, to higher grants, that the use does not fit yet either. The oldest is first, and closings are last.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<Cut>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cut {
    pub since: Timestamp,
    pub deadline: Timestamp,
    /// Release 0.6 did not record it.
    pub grant: Option<Quantity>,
    /// The `asOf` of the last [`Recall`] that has been applied to it.
    #[serde(
        rename = "recalledAt",
        default,
        skip_serializing_if = "Option::is_none"
    )]
    pub recalled_at: Option<Timestamp>,
    /// Set if it announces that a window closes, or a closure starts, at this time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub closing: Option<Timestamp>,
}

/// The annotation `slateci.io/recall` of a `Cluster`, by the resource's name in the quota.
pub type Recalls = BTreeMap<String, Recall>;

/// `reclaim --after` has brought the notices that ran at one time forward to a deadline.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Recall {
    pub as_of: Timestamp,
    pub deadline: Timestamp,
}

impl Cut {
    pub fn amount(&self) -> Option<Amount> {
        self.grant.as_ref()?.0.parse().ok()
    }
}

impl Notice {
    /// The oldest is first.
    pub fn cuts(&self) -> impl Iterator<Item = &Cut> + Clone {
        self.earlier.iter().chain([&self.latest])
    }

    /// The cut whose deadline comes first. Of several, the one that leaves the least.
    pub fn next(&self) -> &Cut {
        let next = self.cuts().min_by_key(|cut| (cut.deadline, cut.amount()));
        next.unwrap_or(&self.latest)
    }

    pub fn first_deadline(&self) -> Timestamp {
        self.next().deadline
    }
}

impl Namespace {
    pub fn term(&self) -> Option<TermRecord> {
        serde_json::from_str(self.mark(annotation::TERM)?).ok()
    }

    pub fn recent_use(&self) -> Option<RecentUse> {
        serde_json::from_str(self.mark(annotation::USED)?).ok()
    }

    /// That in which its terms were last read.
    pub fn zone(&self) -> Zone {
        let name = self.mark(annotation::TIME_ZONE);
        name.and_then(Zone::named).unwrap_or_default()
    }

    pub fn notices(&self) -> Notices {
        self.mark(annotation::NOTICE)
            .and_then(|text| serde_json::from_str(text).ok())
            .unwrap_or_default()
    }

    /// Use from before this is not the federation's.
    pub fn ours_since(&self) -> Timestamp {
        self.mark(annotation::ADOPTED_AT)
            .and_then(|text| text.parse().ok())
            .unwrap_or(self.meta.created)
    }
}
