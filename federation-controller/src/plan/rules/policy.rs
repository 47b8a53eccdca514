//! Resolves what the site and the federation wrote into what holds for one namespace.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::jiff::SignedDuration;

use super::{allow, resource_list};
use crate::api::{
    Access, Allow, Amount, ClusterNSSpec, ClusterSpec, GroupPolicy, PodSecurity, Reason, ResourceList, Resources, Term,
};
use crate::plan::finding::{Finding, quoted, some_of};

/// The pod security level of a namespace.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Enforce {
    Nothing,
    /// What `Edit` brings: a stricter level that the admin put on the namespace stays.
    AtLeastBaseline,
    Level(PodSecurity),
}

/// The site's policy for one group, or for the system namespace.
#[derive(Clone, Copy)]
pub struct Policy<'a> {
    federation: &'a str,
    spec: &'a ClusterSpec,
    group: Option<&'a str>,
}

impl<'a> Policy<'a> {
    pub fn new(federation: &'a str, spec: &'a ClusterSpec, group: Option<&'a str>) -> Self {
        Self { federation, spec, group }
    }

    pub fn is_for_group(self) -> bool {
        self.group.is_some()
    }

    fn defaults(self) -> Option<&'a GroupPolicy> {
        self.spec.group_defaults.as_ref()
    }

    fn named(self) -> Option<&'a GroupPolicy> {
        self.spec.groups.as_ref()?.get(self.group?)
    }

    /// A setting that only groups have.
    fn setting<T>(self, field: impl Fn(&'a GroupPolicy) -> Option<T>) -> Option<T> {
        self.group?;
        self.named().and_then(&field).or_else(|| self.defaults().and_then(&field))
    }

    pub fn access(self) -> Access {
        self.setting(|policy| policy.access).unwrap_or(Access::View)
    }

    /// The most that a member may have.
    pub fn member_access(self) -> Access {
        self.setting(|policy| policy.member_access).unwrap_or_else(|| self.access())
    }

    /// The group's own term. The `Cluster`'s binds beside it.
    pub fn term(self) -> Option<Term> {
        let term = Term {
            until: self.setting(|policy| policy.term.as_ref()?.until.clone()),
            hours: self.setting(|policy| policy.term.as_ref()?.hours.clone()),
            count_from: self.setting(|policy| policy.term.as_ref()?.count_from.clone()),
        };
        (term != Term::default()).then_some(term)
    }

    /// The length of a notice, if the site takes hardware back.
    pub fn reclaim_after(self) -> Option<Duration> {
        Some(self.spec.reclaim_after.as_deref()?.parse::<SignedDuration>().ok()?.unsigned_abs())
    }

    pub fn isolated(self) -> bool {
        self.setting(|policy| policy.isolate_network) == Some(true)
    }

    /// `None` if everything is allowed.
    pub fn allow(self) -> Option<Allow> {
        let [named, defaults] = [self.named(), self.defaults()].map(|policy| policy?.allow.as_ref());
        allow::resolve(named, defaults, self.group.unwrap_or(self.federation))
    }

    pub fn default_priority_class(self) -> Option<&'a str> {
        [self.named(), self.defaults()]
            .into_iter()
            .flatten()
            .find_map(|policy| policy.default_priority_class.as_deref())
    }

    pub fn allow_from(self) -> &'a [String] {
        self.setting(|policy| policy.allow_from.as_deref()).unwrap_or_default()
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
        let layers = [self.defaults(), self.named()].into_iter().flatten().filter_map(field);
        layers.flatten().map(|(key, value)| (key.as_str(), value.as_str())).collect()
    }

    pub fn enforce(self) -> Enforce {
        match [self.named(), self.defaults()].into_iter().flatten().find_map(|policy| policy.pod_security) {
            Some(level) => Enforce::Level(level),
            None if self.access().max(self.member_access()) == Access::Edit => Enforce::AtLeastBaseline,
            None => Enforce::Nothing,
        }
    }

    /// The site suspension that covers this namespace, if there is one.
    pub fn suspension(self) -> Option<Finding> {
        let federation = self.federation;
        let message = if self.spec.suspended == Some(true) {
            format!(
                "The site has suspended Cluster {federation}. A site admin can run: federation-controller resume --cluster {federation}"
            )
        } else {
            let group = self.group.filter(|_| self.setting(|policy| policy.suspended) == Some(true))?;
            format!(
                "The site has suspended {group} in Cluster {federation}. A site admin can run: federation-controller resume {group}"
            )
        };
        Some(Finding::new(Reason::Suspended, message))
    }

    pub fn credential_ttl(self) -> Duration {
        let written = self.spec.credential_ttl.as_deref().and_then(|text| text.parse::<SignedDuration>().ok());
        written.map_or(Duration::from_hours(168), |ttl| ttl.unsigned_abs().max(Duration::from_mins(10)))
    }

    pub fn budget(self) -> Result<Resources, Finding> {
        self.read("budget", self.spec.budget.as_ref(), resource_list::parse)
    }

    pub fn system_quota(self) -> Result<Resources, Finding> {
        self.read("systemQuota", self.spec.system_quota.as_ref(), resource_list::parse)
    }

    /// The part of the group's quota that the site has fixed by name.
    pub fn fixed_quota(self) -> Result<Resources, Finding> {
        self.read(
            &self.named_field("quota"),
            self.named().and_then(|policy| policy.quota.as_ref()),
            resource_list::parse,
        )
    }

    /// The quota that the group should have, if the budget allows.
    pub fn quota(self, asked: &ClusterNSSpec, adopted: bool) -> Result<Resources, Finding> {
        let mut quota = match self.defaults().and_then(|policy| policy.quota.as_ref()) {
            None if !adopted => built_in([("requests.cpu", "32"), ("requests.memory", "128Gi"), ("pods", "200")]),
            list => self.read("groupDefaults.quota", list, resource_list::parse)?,
        };
        if let Some(list) = &asked.quota {
            let group = self.group.unwrap_or_default();
            quota.append(
                &mut *resource_list::parse(list)
                    .map_err(|cause| invalid(&format!("spec.quota of ClusterNS {group}"), &cause))?,
            );
        }
        quota.append(&mut *self.fixed_quota()?);
        Ok(quota)
    }

    /// Says what the policy by name has cut of what the group asks for.
    pub fn cut_warning(self, asked: &ClusterNSSpec) -> Option<String> {
        let (asked, fixed) = (resource_list::parse(asked.quota.as_ref()?).ok()?, self.fixed_quota().ok()?);
        let cut = |(name, &limit): (&String, &Amount)| {
            let [from, to] = [asked.amount(name), limit].map(|amount| Resources::show(name, amount));
            (asked.amount(name) > limit).then(|| format!("{name} from {from} to {to}"))
        };
        let cuts: Vec<_> = fixed.iter().filter_map(cut).collect();
        (!cuts.is_empty()).then(|| format!("The site's policy for this group cuts {}.", some_of(&cuts)))
    }

    /// The LimitRange's requests. The built-in ones come only with a quota, which needs them.
    pub fn default_requests(self, has_quota: bool) -> Result<Resources, Finding> {
        let mut requests = if has_quota { built_in_requests() } else { Resources::default() };
        if self.group.is_none() && !has_quota {
            return Ok(requests);
        }
        let layers = [
            ("groupDefaults.defaultRequests".into(), self.defaults()),
            (self.named_field("defaultRequests"), self.named()),
        ];
        for (field, policy) in layers {
            match policy.and_then(|policy| policy.default_requests.as_ref()) {
                Some(list) if list.0.is_empty() => requests.clear(),
                list => requests.append(&mut *self.read(&field, list, resource_list::parse_requests)?),
            }
        }
        Ok(requests)
    }

    /// Checks every list on the `Cluster`, and returns what its admin should be warned of.
    pub fn review(self) -> Result<Vec<String>, Finding> {
        let budget = self.budget()?;
        let mut warnings = Vec::new();
        if !budget.is_empty() && self.system_quota()?.is_empty() {
            warnings.push(format!(
                "The budget does not cover namespace {}, which stays unbounded until spec.systemQuota is set.",
                self.federation
            ));
        }
        let mut all = budget;
        all.raise_to(&self.system_quota()?);
        let named = self.spec.groups.iter().flatten().map(|(group, _)| Some(group.as_str()));
        for group in named.chain([None]) {
            let policy = Self { group, ..self };
            policy.default_requests(true)?;
            all.raise_to(&policy.quota(&ClusterNSSpec::default(), true)?);
        }
        warnings.extend(limits_warning(&all));
        let policies = self.defaults().into_iter().chain(self.spec.groups.iter().flat_map(BTreeMap::values));
        let mut addresses = policies.filter_map(|policy| policy.allow.as_ref()?.external_ips.as_ref()).flatten();
        let malformed = addresses.find(|entry| allow::network(entry).is_none());
        warnings.extend(malformed.map(|entry| {
            format!("{} in allow.externalIPs is no address or range, and allows nothing.", quoted(entry))
        }));
        Ok(warnings)
    }

    fn named_field(self, field: &str) -> String {
        format!("groups[{}].{field}", quoted(self.group.unwrap_or_default()))
    }

    fn read(
        self,
        field: &str,
        list: Option<&ResourceList>,
        parse: fn(&ResourceList) -> Result<Resources, String>,
    ) -> Result<Resources, Finding> {
        let parsed = list
            .map(parse)
            .transpose()
            .map_err(|cause| invalid(&format!("spec.{field} of Cluster {}", self.federation), &cause));
        Ok(parsed?.unwrap_or_default())
    }
}

pub fn built_in_requests() -> Resources {
    built_in([("cpu", "100m"), ("memory", "128Mi")])
}

/// No default limits are given, because they would break applications that ran without.
pub fn limits_warning(quota: &Resources) -> Option<String> {
    let name = ["limits.cpu", "limits.memory"].into_iter().find(|name| quota.contains_key(*name))?;
    Some(format!("A quota on {name} refuses every pod that sets no such limit."))
}

fn built_in<const N: usize>(entries: [(&str, &str); N]) -> Resources {
    entries.into_iter().map(|(name, text)| (name, text.parse::<Amount>().expect("a built-in quantity"))).collect()
}

fn invalid(place: &str, cause: &str) -> Finding {
    Finding::new(Reason::InvalidQuota, format!("Correct {place}: {cause}."))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn spec(value: Value) -> ClusterSpec {
        serde_json::from_value(value).unwrap()
    }

    fn quota(cluster: Value, asked: Value, adopted: bool) -> Value {
        let asked = serde_json::from_value(json!({"quota": asked})).unwrap();
        json!(ResourceList::from(&Policy::new("f", &spec(cluster), Some("g")).quota(&asked, adopted).unwrap()))
    }

    #[test]
    fn the_request_beats_the_defaults_and_the_named_policy_beats_both() {
        let cluster = json!({"groupDefaults": {"quota": {"cpu": 1, "pods": 1, "secrets": 1}}, "groups": {"g": {"quota": {"requests.cpu": 3}}}});
        assert_eq!(
            quota(cluster, json!({"cpu": 2, "pods": 2}), false),
            json!({"requests.cpu": "3", "pods": "2", "secrets": "1"})
        );
    }

    #[test]
    fn the_built_in_quota_yields_to_an_empty_default_and_to_adoption() {
        assert_eq!(quota(json!({}), json!({}), false)["requests.memory"], "128Gi");
        assert_eq!(quota(json!({"groupDefaults": {"quota": {}}}), json!({}), false), json!({}));
        assert_eq!(quota(json!({}), json!({}), true), json!({}));
    }

    #[test]
    fn only_the_pod_security_default_reaches_the_system_namespace() {
        let spec =
            spec(json!({"groupDefaults": {"podSecurity": "restricted", "suspended": true, "isolateNetwork": true}}));
        let system = Policy::new("f", &spec, None);
        assert_eq!(system.enforce(), Enforce::Level(PodSecurity::Restricted));
        assert!(system.suspension().is_none() && !system.isolated());
    }

    #[test]
    fn a_named_policy_cannot_lift_the_suspension_of_the_cluster() {
        let spec = spec(json!({"suspended": true, "groups": {"g": {"suspended": false}}}));
        assert!(Policy::new("f", &spec, Some("g")).suspension().is_some());
    }

    #[test]
    fn every_duration_that_the_schema_takes_is_understood() {
        for (text, seconds) in
            [("10m", 600), ("1h30m", 5400), ("1.5h", 5400), ("90m", 5400), ("900s", 900), ("87600h", 315_360_000)]
        {
            let spec = spec(json!({"credentialTTL": text}));
            assert_eq!(Policy::new("f", &spec, None).credential_ttl().as_secs(), seconds, "{text}");
        }
    }
}
