//! Notes a group's recorded hours and units on its namespace, since members cannot read the records.

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;
use serde_json::json;

use super::diff;
use super::in_term::REFRESH;
use crate::api::names::annotation;
use crate::plan::calendar::at;
use crate::plan::desired::marks::Marks;
use crate::plan::observed::{MonthUsed, Namespace, RecentUse, Snapshot};
use crate::plan::step::{Plan, Task};

/// It is written at most once an hour, and only when the plan has nothing else to do.
pub fn note(plan: &mut Plan, snapshot: &Snapshot, now: Timestamp) {
    let Some((months, namespace)) = snapshot.related.recent_use.as_ref().zip(snapshot.owned())
    else {
        return;
    };
    if let Some(due) = next_refresh(&namespace, now) {
        plan.look_again(due.duration_since(now).unsigned_abs());
    } else if is_stale(&namespace, months) && !plan.has_tasks() {
        let used = RecentUse {
            months: months.clone(),
            as_of: at(now.as_second()),
        };
        let marks = Marks::default().set(annotation::USED, Some(json!(used)));
        plan.renew
            .extend(diff::mark(snapshot, &marks).map(Task::from));
    }
}

/// `None` if the note may be written now.
pub fn next_refresh(namespace: &Namespace, now: Timestamp) -> Option<Timestamp> {
    Some(namespace.recent_use()?.as_of + REFRESH).filter(|&due| due > now)
}

pub fn is_stale(namespace: &Namespace, months: &BTreeMap<String, MonthUsed>) -> bool {
    let noted = namespace
        .recent_use()
        .map(|noted| noted.months)
        .unwrap_or_default();
    months
        .iter()
        .any(|(month, used)| noted.get(month) != Some(used))
}
