//! What the site and the federation have written: as small numbers for the checker, and as real specs for the rules.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use k8s_openapi::jiff::Timestamp;
use serde_json::json;

use super::timetable::Timetable;
use super::units::{GPU, Group, Limits, hour, resources};
use crate::api::{GroupPolicy, Hours, Quantity, ResourceList, Term};
use crate::lending::{Budget, Request, Standing, Written, term};
use crate::object::Object;
use crate::plan::observed::{self, Federation, Reading, Recalls};
use crate::plan::owner::Owner;
use crate::plan::rules::policy::Policy;
use crate::plan::zone::Zone;

const FEDERATION: &str = "fed";

/// The spec of the `Cluster`.
#[derive(Clone, Debug, Default)]
pub struct Site {
    pub budget: Limits,
    /// `reclaimAfter`, in hours.
    pub reclaim_after: Option<usize>,
    pub is_unmetered: bool,
    pub max_groups: Option<i64>,
    pub recalls: Recalls,
    pub policies: BTreeMap<Group, SitePolicy>,
    pub zone: Option<String>,
    pub timetable: Timetable,
}

/// The site's policy for one group.
#[derive(Clone, Copy, Debug, Default)]
pub struct SitePolicy {
    pub quota: Limits,
    pub span: Span,
    /// The GPUs of `outsideTerm`.
    pub outside: Option<i64>,
    pub timetable: Timetable,
}

/// The spec of a `ClusterNS`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Ask {
    /// The older request has the lower number.
    pub created: u64,
    pub quota: Limits,
    pub span: Span,
    /// Whether its term has a part that cannot be read.
    pub is_unreadable: bool,
    /// When it used up its hours of GPUs, if it has.
    pub spent_at: Option<Timestamp>,
    pub timetable: Timetable,
}

/// A term's dates, in hours.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Span {
    pub from: Option<usize>,
    pub until: Option<usize>,
}

impl Span {
    pub fn start(self) -> usize {
        self.from.unwrap_or(0)
    }

    pub fn end(self) -> usize {
        self.until.unwrap_or(usize::MAX)
    }

    pub fn contains(self, hour: usize) -> bool {
        self.start() <= hour && hour < self.end()
    }

    pub fn within(self, other: Self) -> Self {
        Self {
            from: self.from.max(other.from),
            until: self.until.into_iter().chain(other.until).min(),
        }
    }

    fn term(self) -> Term {
        Term {
            from: self.from.map(|from| hour(from).to_string()),
            until: self.until.map(|until| hour(until).to_string()),
            ..Term::default()
        }
    }
}

impl Site {
    /// The length of a notice, if pods are ever evicted.
    pub fn notice(&self) -> Option<usize> {
        self.reclaim_after.filter(|_| !self.is_unmetered)
    }

    pub fn policy(&self, group: Group) -> SitePolicy {
        self.policies.get(&group).copied().unwrap_or_default()
    }

    pub fn cluster(&self) -> Federation {
        // The empty default quota keeps the built-in one out.
        static BLANK: LazyLock<Federation> = LazyLock::new(|| {
            Federation::of(&Object::of(
                &json!({"metadata": {}, "spec": {"groupDefaults": {"quota": {}}}}),
            ))
        });
        let policy = |(group, policy): (&Group, &SitePolicy)| {
            let policy = GroupPolicy {
                quota: Some(list(policy.quota)),
                term: Some(policy.timetable.add_to(policy.span.term())),
                outside_term: Some(list([policy.outside, None, None, None])),
                ..GroupPolicy::default()
            };
            (group.to_string(), policy)
        };
        let mut cluster = BLANK.clone();
        cluster.spec.budget = Some(list(self.budget));
        cluster.spec.reclaim_after = self.reclaim_after.map(|hours| format!("{hours}h"));
        cluster.spec.max_groups = self.max_groups.map(|most| most as u32);
        cluster.spec.groups = Some(self.policies.iter().map(policy).collect());
        cluster.spec.time_zone = self.zone.clone();
        cluster.spec.term = Some(self.timetable.add_to(Term::default()));
        cluster.recalls = self.recalls.clone();
        assert!(self.budget[GPU].is_some(), "the budget must list gpu");
        cluster
    }
}

impl Ask {
    fn cluster_ns(&self) -> observed::Group {
        static BLANK: LazyLock<observed::Group> =
            LazyLock::new(|| observed::Group::of(&Object::of(&json!({"metadata": {}}))));
        let mut term = self.timetable.add_to(self.span.term());
        if self.is_unreadable {
            term.from = Some("2030-01-01T05:00:00.000000000000Z".into());
        }
        if self.spent_at.is_some() {
            let hours = [("nvidia.com/gpu".into(), Quantity("1".into()))];
            term.hours = Some(ResourceList(hours.into()));
        }
        let mut group = BLANK.clone();
        group.spec.quota = Some(list(self.quota));
        group.spec.term = Some(term);
        group
    }
}

fn list(limits: Limits) -> ResourceList {
    resources(limits).into()
}

pub fn budget(site: &Site, cluster: &Federation) -> Budget {
    Budget::of(Some(cluster), !site.is_unmetered)
}

/// What `plan/decide/asking.rs` makes of the specs. A namespace with no `ClusterNS` is parked.
pub fn request(cluster: &Federation, group: Group, ask: Option<&Ask>, now: Timestamp) -> Request {
    let name = group.to_string();
    let owner = Owner::group(FEDERATION, &name);
    let cluster_ns = ask.map(Ask::cluster_ns);
    let mut terms = term::terms(&owner, Some(cluster), cluster_ns.as_ref());
    let mut used = Hours::from([("nvidia.com/gpu".into(), 1.0)]);
    if let Some((_, own)) = terms.last_mut() {
        term::renew(own, now);
        used.retain(|_, _| term::count_from(own) <= ask.and_then(|ask| ask.spent_at));
    }
    let written = Written {
        owner: &owner,
        policy: Policy::new(FEDERATION, &cluster.spec, Some(&name)),
        group: cluster_ns.as_ref(),
        is_adopted: false,
        terms: &terms,
        zone: Zone::of(&cluster.spec).unwrap(),
        hours: &Reading::Known {
            by_term: vec![used.clone(); terms.len()],
            own: used,
            whole_days: Vec::new(),
        },
    };
    match ask {
        Some(_) => Request::asking(&written, now),
        None => Request::keeping(&written, now).with(Standing::Parked),
    }
}
