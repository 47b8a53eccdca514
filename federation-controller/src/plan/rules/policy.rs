//! Resolves what the site and the federation wrote into what holds for one namespace.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use k8s_openapi::jiff::SignedDuration;

use super::allow::{self, Setting};
use super::rates::Rates;
use super::resource_list;
use crate::api::{
    Access, Allow, ClusterNSSpec, ClusterSpec, GroupPolicy, PodSecurity, ResourceName, Term,
};
use crate::plan::finding::Finding;
use crate::plan::observed::Priorities;
use crate::plan::zone::Zone;

/// What SLATE's group namespaces start with.
pub const SLATE_PREFIX: &str = "slate-group-";

/// Whose pods may connect to a namespace's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Isolation {
    None,
    /// Other tenants reach only the ports that Services publish.
    FromTenants,
    /// The site is kept out too, and no port is open.
    Full,
}

/// The site's policy for one group, or for the system namespace.
#[derive(Clone, Copy)]
pub struct Policy<'a> {
    pub(super) federation: &'a str,
    pub(super) spec: &'a ClusterSpec,
    pub(super) group: Option<&'a str>,
}

impl<'a> Policy<'a> {
    pub fn new(federation: &'a str, spec: &'a ClusterSpec, group: Option<&'a str>) -> Self {
        Self {
            federation,
            spec,
            group,
        }
    }

    /// That of a group with no policy by name. None has the empty name.
    pub fn of_any_group(self) -> Self {
        Self {
            group: Some(""),
            ..self
        }
    }

    pub fn is_for_group(self) -> bool {
        self.group.is_some()
    }

    pub(super) fn defaults(self) -> Option<&'a GroupPolicy> {
        self.spec.group_defaults.as_ref()
    }

    pub(super) fn named(self) -> Option<&'a GroupPolicy> {
        self.spec.groups.as_ref()?.get(self.group?)
    }

    /// By name and by default, for the two settings that the system namespace has by name too.
    fn layers(self) -> [Option<&'a GroupPolicy>; 2] {
        [
            self.spec
                .groups
                .as_ref()
                .and_then(|groups| groups.get(self.namespace())),
            self.defaults(),
        ]
    }

    pub fn namespace(self) -> &'a str {
        self.group.unwrap_or(self.federation)
    }

    /// A setting that only groups have.
    fn setting<T>(self, field: impl Fn(&'a GroupPolicy) -> Option<T>) -> Option<T> {
        self.group?;
        self.named()
            .and_then(&field)
            .or_else(|| self.defaults().and_then(&field))
    }

    /// What a group's kubeconfig can do. The federation can ask for less than the site allows.
    pub fn access(self, asked: &ClusterNSSpec) -> Access {
        let most = self.site_access();
        asked.access.map_or(most, |asked| asked.min(most))
    }

    fn site_access(self) -> Access {
        self.setting(|policy| policy.access).unwrap_or(Access::View)
    }

    /// The most that a member may have.
    pub fn member_access(self) -> Access {
        self.setting(|policy| policy.member_access)
            .unwrap_or_else(|| self.site_access())
    }

    /// The group's own term. The `Cluster`'s binds beside it.
    pub fn term(self) -> Option<Term> {
        let policies = [self.defaults(), self.named()].into_iter().flatten();
        let lists = policies.filter_map(|policy| policy.term.as_ref()?.closed.clone());
        let closed: Vec<_> = lists.flatten().collect();
        let term = Term {
            from: self.setting(|policy| policy.term.as_ref()?.from.clone()),
            until: self.setting(|policy| policy.term.as_ref()?.until.clone()),
            hours: self.setting(|policy| policy.term.as_ref()?.hours.clone()),
            count_from: self.setting(|policy| policy.term.as_ref()?.count_from.clone()),
            units: self.setting(|policy| policy.term.as_ref()?.units.clone()),
            renew: self.setting(|policy| policy.term.as_ref()?.renew),
            open: self.setting(|policy| policy.term.as_ref()?.open.clone()),
            closed: Some(closed).filter(|closed| self.is_for_group() && !closed.is_empty()),
        };
        (term != Term::default()).then_some(term)
    }

    pub fn rates(self) -> Result<Rates, Finding> {
        Rates::of(self.spec)
    }

    pub fn zone(self) -> Result<Zone, Finding> {
        Zone::of(self.spec)
    }

    /// The length of a notice, if the site takes hardware back.
    pub fn reclaim_after(self) -> Option<Duration> {
        Some(
            self.spec
                .reclaim_after
                .as_deref()?
                .parse::<SignedDuration>()
                .ok()?
                .unsigned_abs(),
        )
    }

    pub fn isolation(self) -> Isolation {
        match self.setting(|policy| policy.isolate_network) {
            Some(true) => Isolation::Full,
            None if self.is_for_group() => Isolation::FromTenants,
            _ => Isolation::None,
        }
    }

    /// One of these must start a new group's name. The view shows the first.
    pub fn prefixes(self) -> Vec<String> {
        let defaults = || vec![format!("{}-", self.federation), SLATE_PREFIX.into()];
        self.spec
            .namespace_prefix
            .clone()
            .map_or_else(defaults, |prefix| vec![prefix])
    }

    /// The keys of `allow` that the site has set.
    pub fn written_allow(self) -> Allow {
        let [named, defaults] = self.layers().map(|policy| policy?.allow.as_ref());
        allow::written(named, defaults)
    }

    /// What the API server is to allow. A device that the site lends is in it only if the namespace's quota `limits` it.
    pub fn allow(self, priorities: &Priorities, limits: impl Fn(&str) -> bool) -> Allow {
        let of_class = self
            .default_priority_class()
            .and_then(|class| priorities.classes.get(class));
        let devices = self.named_devices();
        let setting = Setting {
            namespace: self.namespace(),
            is_privileged: self.pod_security() == Some(PodSecurity::Privileged),
            default_priority: of_class
                .map_or(priorities.unnamed, |&value| value.max(priorities.unnamed)),
            lent_devices: devices
                .iter()
                .map(String::as_str)
                .filter(|name| limits(name))
                .collect(),
        };
        allow::resolve(self.written_allow(), &setting)
    }

    /// The devices that the site has named for this namespace, by their names in a quota.
    pub fn named_devices(self) -> BTreeSet<String> {
        let own = match self.group {
            Some(_) => [self.defaults(), self.named()].map(|policy| policy?.quota.as_ref()),
            None => [self.spec.system_quota.as_ref(), None],
        };
        let names = own
            .into_iter()
            .chain([self.spec.budget.as_ref()])
            .flat_map(resource_list::names);
        names
            .filter(|name| ResourceName::of(name).is_device())
            .collect()
    }

    /// Whether the site names a resource, by its bare name, in a budget, a quota, a term or a rate.
    pub fn names(self, resource: &str) -> bool {
        if self.rates().is_ok_and(|rates| rates.names(resource)) {
            return true;
        }
        let terms = [self.spec.term.clone(), self.term()];
        let hours = terms.iter().flat_map(|term| {
            resource_list::names(term.as_ref().and_then(|term| term.hours.as_ref()))
        });
        hours
            .chain(self.named_devices())
            .any(|name| ResourceName::of(&name).bare() == resource)
    }

    pub fn default_priority_class(self) -> Option<&'a str> {
        [self.named(), self.defaults()]
            .into_iter()
            .flatten()
            .find_map(|policy| policy.default_priority_class.as_deref())
    }

    pub fn allow_from(self) -> &'a [String] {
        self.setting(|policy| policy.allow_from.as_deref())
            .unwrap_or_default()
    }

    pub fn namespace_labels(self) -> BTreeMap<&'a str, &'a str> {
        self.merged(|policy| policy.namespace_labels.as_ref())
    }

    pub fn namespace_annotations(self) -> BTreeMap<&'a str, &'a str> {
        self.merged(|policy| policy.namespace_annotations.as_ref())
    }

    /// A map in which the policy by name beats the defaults key by key.
    fn merged(
        self,
        field: impl Fn(&'a GroupPolicy) -> Option<&'a BTreeMap<String, String>>,
    ) -> BTreeMap<&'a str, &'a str> {
        let layers = [self.defaults(), self.named()]
            .into_iter()
            .flatten()
            .filter_map(field);
        layers
            .flatten()
            .map(|(key, value)| (key.as_str(), value.as_str()))
            .collect()
    }

    /// The level that the site has set.
    pub fn pod_security(self) -> Option<PodSecurity> {
        self.layers()
            .into_iter()
            .flatten()
            .find_map(|policy| policy.pod_security)
    }

    pub fn credential_ttl(self) -> Duration {
        let written = self
            .spec
            .credential_ttl
            .as_deref()
            .and_then(|text| text.parse::<SignedDuration>().ok());
        written.map_or(Duration::from_hours(168), |ttl| {
            ttl.unsigned_abs().max(Duration::from_mins(10))
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn spec(value: Value) -> ClusterSpec {
        serde_json::from_value(value).unwrap()
    }

    #[test]
    fn only_the_pod_security_default_reaches_the_system_namespace() {
        let spec =
            spec(json!({"groupDefaults": {"podSecurity": "restricted", "isolateNetwork": true}}));
        let system = Policy::new("f", &spec, None);
        assert_eq!(system.pod_security(), Some(PodSecurity::Restricted));
        assert_eq!(system.isolation(), Isolation::None);
    }

    #[test]
    fn every_duration_that_the_schema_takes_is_understood() {
        for (text, seconds) in [
            ("10m", 600),
            ("1h30m", 5400),
            ("1.5h", 5400),
            ("90m", 5400),
            ("900s", 900),
            ("87600h", 315_360_000),
        ] {
            let spec = spec(json!({"credentialTTL": text}));
            assert_eq!(
                Policy::new("f", &spec, None).credential_ttl().as_secs(),
                seconds,
                "{text}"
            );
        }
    }
}
