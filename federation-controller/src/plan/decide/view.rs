//! What a federation may know of its `Cluster`.

use k8s_openapi::jiff::Timestamp;
use serde_json::json;

use super::diff;
use super::in_term::InTerm;
use super::phase::{Phase, Tenancy, notice_length};
use super::waiting::in_seconds;
use crate::api::{CalendarStep, ClusterViewStatus, GroupPolicy, ResourceList, Resources};
use crate::lending::Decision;
use crate::plan::desired::object::Desired;
use crate::plan::desired::site::{site, warning};
use crate::plan::desired::spare::usable;
use crate::plan::observed::Snapshot;
use crate::plan::rules::suspension::Suspension;

const MOST_STEPS: usize = 64;

/// The `ClusterView`, unless it is current. Like a status it changes with every group, and is written once a reconcile.
pub fn view(snapshot: &Snapshot, decision: &Decision, now: Timestamp) -> Option<Desired> {
    let Phase::Active(tenancy) = Phase::of(snapshot) else {
        return None;
    };
    snapshot.owned()?;
    let spec = &tenancy.cluster.spec;
    let related = &snapshot.related;
    let site = site(&snapshot.settings, &related.published)?;
    let budget = tenancy.policy.budget();
    // While the budget is invalid nothing is granted, so nothing is free.
    let calendar = if budget.as_ref().is_ok_and(|budget| !budget.is_empty()) {
        &related.calendar[..]
    } else {
        &[]
    };
    let steps = |steps| shortened(calendar, steps).into_iter();
    let free = steps(1).next().map(|(_, free)| free).unwrap_or_default();
    let step = |(from, free): (Timestamp, Resources)| CalendarStep {
        from: in_seconds(from.max(tenancy.cluster.meta.created)),
        free: free.into(),
    };
    let is_in_term = decision
        .record()
        .is_some_and(|record| record.dates.contains(now));
    let is_open = is_in_term && !Suspension::of(snapshot).holds();
    let spare = tenancy
        .policy
        .of_any_group()
        .spare()
        .ok()
        .map(|lent| usable(snapshot, &lent))
        .filter(|spare| is_open && !spare.is_empty());
    let record = InTerm::decided(snapshot, decision, now).record;
    let used = record.map(|record| record.used).unwrap_or_default();
    let status = ClusterViewStatus {
        site: site.name,
        server: site.url,
        server_warning: warning(&snapshot.settings, &related.published),
        certificate_authority_data: site.ca,
        budget: spec.budget.as_ref().map(|written| {
            budget
                .as_ref()
                .map_or_else(|_| written.clone(), ResourceList::from)
        }),
        allocated: Some((&related.allocated).into()),
        free: spec.budget.as_ref().map(|_| (&free).into()),
        calendar: steps(MOST_STEPS).map(step).collect(),
        reclaim_after: notice_length(snapshot).and(spec.reclaim_after.clone()),
        spare: spare.map(Into::into),
        max_groups: spec.max_groups,
        groups: related.group_count,
        namespace_prefix: tenancy.policy.prefixes().into_iter().next(),
        term: spec.term.clone(),
        time_zone: snapshot.zone().name().into(),
        hours_used: used.hours_used,
        units_used: used.units_used,
        rates: spec.rates.clone(),
        group_defaults: Some(defaults_in_force(snapshot, &tenancy)),
        login: snapshot.settings.login.clone(),
    };
    let view = Desired::new(
        &snapshot.owner,
        snapshot.owner.view_id(),
        json!({"status": status}),
    );
    (!diff::is_current(snapshot, &view)).then_some(view)
}

/// What the site wrote, with the built-in settings where it wrote none.
fn defaults_in_force(snapshot: &Snapshot, tenancy: &Tenancy<'_>) -> GroupPolicy {
    let policy = tenancy.policy.of_any_group();
    let written = tenancy.cluster.spec.group_defaults.clone();
    let written = written.unwrap_or_default();
    let quota = policy.quota(&Default::default(), false).unwrap_or_default();
    let requests = policy.default_requests(!quota.is_empty()).ok();
    GroupPolicy {
        quota: written.quota.or(Some(quota.into())),
        default_requests: requests.map(Into::into).or(written.default_requests),
        pod_security: written
            .pod_security
            .or(snapshot.admission.least_level.known()),
        access: Some(policy.access(&Default::default())),
        member_access: Some(policy.member_access()),
        ..written
    }
}

/// The last step has the least of all that are left out, so it promises nothing that is not there.
fn shortened(calendar: &[(Timestamp, Resources)], most: usize) -> Vec<(Timestamp, Resources)> {
    let mut steps: Vec<_> = calendar.iter().take(most).cloned().collect();
    if let Some((_, last)) = steps.last_mut() {
        calendar
            .iter()
            .skip(most)
            .for_each(|(_, free)| last.lower_to(free));
    }
    steps
}
