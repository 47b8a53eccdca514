//! The resource lists of a policy: the budget, a namespace's quota and its default requests.

use std::collections::BTreeMap;

use super::allow::{self, ANY, device_name};
use super::policy::Policy;
use super::resource_list;
use crate::api::{
    Amount, ClusterNSSpec, GroupPolicy, Reason, ResourceList, ResourceName, Resources,
};
use crate::plan::finding::{Finding, quoted, some_of};

impl Policy<'_> {
    pub fn budget(self) -> Result<Resources, Finding> {
        self.read("budget", self.spec.budget.as_ref(), resource_list::parse)
    }

    /// Other counts are never closed with the budget's hardware, since the groups' credentials live there.
    pub fn system_quota(self) -> Result<Resources, Finding> {
        let mut quota = match &self.spec.system_quota {
            None => built_in([
                ("requests.cpu", "4"),
                ("requests.memory", "8Gi"),
                ("pods", "20"),
            ]),
            Some(list) if list.0.is_empty() => return Ok(Resources::default()),
            list => self.read("systemQuota", list.as_ref(), resource_list::parse)?,
        };
        let is_hardware = |name: &String| {
            let name = ResourceName::of(name);
            name.is_device() || name.is_lasting_hardware()
        };
        for name in resource_list::names(self.spec.budget.as_ref()).filter(is_hardware) {
            quota.entry(name).or_default();
        }
        Ok(quota)
    }

    fn is_budgeted(self, name: &str) -> bool {
        resource_list::names(self.spec.budget.as_ref()).any(|budgeted| budgeted == name)
    }

    /// The most that the group can have, whatever its `ClusterNS` asks for.
    pub fn caps(self) -> Result<Resources, Finding> {
        let defaults = self
            .defaults()
            .and_then(|policy| policy.quota.as_ref())
            .filter(|_| self.is_for_group());
        let mut caps = self
            .read("groupDefaults.quota", defaults, resource_list::parse)
            .unwrap_or_default();
        caps.retain(|name, _| ResourceName::of(name).is_device() && !self.is_budgeted(name));
        caps.append(&mut *self.fixed_quota()?);
        Ok(caps)
    }

    /// Whether the site has named a device in no way, so that no pod can have it.
    fn withholds(self, name: &str) -> bool {
        let is_listed = |entry: &String| entry == ANY || device_name(entry) == device_name(name);
        ResourceName::of(name).is_device()
            && !self.named_devices().contains(name)
            && !self.written_allow().devices.iter().flatten().any(is_listed)
    }

    /// What a group asks for of devices that only `groupDefaults` holds it below. As under a change of `allow`, no pod goes for that.
    pub fn spared_devices(self, asked: &ClusterNSSpec) -> Resources {
        let mut asked = self.asked(asked).unwrap_or_default();
        let fixed = self.fixed_quota().unwrap_or_default();
        asked.retain(|name, _| {
            ResourceName::of(name).is_device()
                && !self.is_budgeted(name)
                && !fixed.contains_key(name)
        });
        asked
    }

    fn asked(self, asked: &ClusterNSSpec) -> Result<Resources, Finding> {
        let parsed = asked.quota.as_ref().map(resource_list::parse).transpose();
        let place = || format!("spec.quota of ClusterNS {}", self.namespace());
        Ok(parsed
            .map_err(|cause| invalid(&place(), &cause))?
            .unwrap_or_default())
    }

    /// The part of the group's quota that the site has fixed by name.
    fn fixed_quota(self) -> Result<Resources, Finding> {
        self.read(
            &self.named_field("quota"),
            self.named().and_then(|policy| policy.quota.as_ref()),
            resource_list::parse,
        )
    }

    /// The quota that the group should have, if the budget allows.
    pub fn quota(self, asked: &ClusterNSSpec, adopted: bool) -> Result<Resources, Finding> {
        let mut quota = match self.defaults().and_then(|policy| policy.quota.as_ref()) {
            None if !adopted => built_in([
                ("requests.cpu", "32"),
                ("requests.memory", "128Gi"),
                ("pods", "200"),
            ]),
            list => self.read("groupDefaults.quota", list, resource_list::parse)?,
        };
        let asked = self.asked(asked)?;
        let caps = self.caps()?;
        for (name, &amount) in asked.iter().filter(|(name, _)| !self.withholds(name)) {
            quota.insert(
                name.clone(),
                caps.get(name).map_or(amount, |&cap| amount.min(cap)),
            );
        }
        quota.append(&mut *self.fixed_quota()?);
        Ok(quota)
    }

    /// Says what the site's policy has cut of what the group asks for.
    pub fn cut_warning(self, asked: &ClusterNSSpec) -> Option<String> {
        let asked = self.asked(asked).ok()?;
        let mut caps = self.caps().ok()?;
        caps.extend(
            asked
                .keys()
                .filter(|name| self.withholds(name))
                .map(|name| (name.clone(), Amount::ZERO)),
        );
        let cut = |(name, &limit): (&String, &Amount)| {
            let [from, to] =
                [asked.amount(name), limit].map(|amount| Resources::show(name, amount));
            (asked.amount(name) > limit).then(|| format!("{name} from {from} to {to}"))
        };
        let cuts: Vec<_> = caps.iter().filter_map(cut).collect();
        (!cuts.is_empty()).then(|| {
            let cuts = some_of(&cuts);
            let group = self.namespace();
            format!("The site's policy for this group cuts {cuts}, until the site gives more in groups.{group}.quota.")
        })
    }

    /// The LimitRange's requests. The built-in ones come only with a quota, which needs them.
    pub fn default_requests(self, has_quota: bool) -> Result<Resources, Finding> {
        let requests = if has_quota {
            built_in_requests()
        } else {
            Resources::default()
        };
        if self.group.is_none() && !has_quota {
            return Ok(requests);
        }
        self.lay_over(
            requests,
            "defaultRequests",
            |policy| &policy.default_requests,
            resource_list::parse_requests,
        )
    }

    /// What the group's spare pods may have. It is empty if there are to be none.
    pub fn spare(self) -> Result<Resources, Finding> {
        let mut named = self.lay_over(
            Resources::default(),
            "spare",
            |policy| &policy.spare,
            resource_list::parse_spare,
        )?;
        if named.is_empty() || !self.is_for_group() {
            return Ok(Resources::default());
        }
        let mut spare = built_in([
            ("requests.cpu", "0"),
            ("requests.memory", "0"),
            ("pods", "200"),
        ]);
        spare.append(&mut named);
        Ok(spare)
    }

    /// What the group may have outside its term. It is no more than its `quota` inside.
    pub fn outside_term(self, quota: &Resources) -> Result<Resources, Finding> {
        let mut listed = self.lay_over(
            Resources::default(),
            "outsideTerm",
            |policy| &policy.outside_term,
            resource_list::parse,
        )?;
        if listed.is_empty() || !self.is_for_group() {
            return Ok(Resources::default());
        }
        let mut outside = built_in([
            ("requests.cpu", "0"),
            ("requests.memory", "0"),
            ("pods", "1"),
        ]);
        for limit in quota
            .keys()
            .filter(|name| ResourceName::of(name).is_limit())
        {
            outside.insert(
                limit.clone(),
                listed.amount(&ResourceName::of(limit).in_quota()),
            );
        }
        outside.append(&mut listed);
        outside.lower_to(
            &self
                .budget()
                .unwrap_or_default()
                .zeroed()
                .only(|name| !quota.contains_key(name.as_str())),
        );
        outside.lower_to(quota);
        Ok(outside)
    }

    /// Lays a list of the defaults, and then that of the policy by name, over `base` key by key. An empty list clears it.
    fn lay_over(
        self,
        mut base: Resources,
        field: &str,
        list_of: fn(&GroupPolicy) -> &Option<ResourceList>,
        parse: fn(&ResourceList) -> Result<Resources, String>,
    ) -> Result<Resources, Finding> {
        for (is_named, policy) in [(false, self.defaults()), (true, self.named())] {
            let Some(list) = policy.and_then(|policy| list_of(policy).as_ref()) else {
                continue;
            };
            if list.0.is_empty() {
                base.clear();
            }
            let place = if is_named {
                self.named_field(field)
            } else {
                format!("groupDefaults.{field}")
            };
            base.append(&mut *self.read(&place, Some(list), parse)?);
        }
        Ok(base)
    }

    /// Checks every list on the `Cluster`, and returns what its admin should be warned of.
    pub fn review(self) -> Result<Vec<String>, Finding> {
        self.zone()?;
        self.rates()?;
        let mut all = self.budget()?;
        let mut warnings = Vec::new();
        all.raise_to(&self.system_quota()?);
        let named = self
            .spec
            .groups
            .iter()
            .flatten()
            .map(|(group, _)| Some(group.as_str()));
        for group in named.chain([None]) {
            let policy = Self { group, ..self };
            policy.default_requests(true)?;
            policy.spare()?;
            policy.outside_term(&Resources::default())?;
            all.raise_to(&policy.quota(&ClusterNSSpec::default(), true)?);
        }
        warnings.extend(limits_warning(&all));
        warnings.extend(self.malformed_address());
        Ok(warnings)
    }

    /// The schema's pattern lets some through, such as `1:2:3`.
    fn malformed_address(self) -> Option<String> {
        let named = self.spec.groups.iter().flat_map(BTreeMap::values);
        let mut entries = self.defaults().into_iter().chain(named).flat_map(|policy| {
            let external = policy
                .allow
                .iter()
                .flat_map(|it| &it.external_ips)
                .flatten();
            let peers = policy.allow_from.iter().flatten();
            let external = external.map(|entry| ("allow.externalIPs", entry));
            external.chain(peers.map(|entry| ("allowFrom", entry)))
        });
        let (field, entry) =
            entries.find(|(_, entry)| entry.contains(':') && allow::network(entry).is_none())?;
        Some(format!(
            "{} in {field} is no address or range, and allows nothing.",
            quoted(entry)
        ))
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
        let parsed = list.map(parse).transpose().map_err(|cause| {
            invalid(
                &format!("spec.{field} of Cluster {}", self.federation),
                &cause,
            )
        });
        Ok(parsed?.unwrap_or_default())
    }
}

pub fn built_in_requests() -> Resources {
    built_in([("cpu", "100m"), ("memory", "128Mi")])
}

/// No default limits are given, because they would break applications that ran without.
pub fn limits_warning(quota: &Resources) -> Option<String> {
    let name = ["limits.cpu", "limits.memory"]
        .into_iter()
        .find(|name| quota.contains_key(*name))?;
    Some(format!(
        "A quota on {name} refuses every pod that sets no such limit."
    ))
}

fn built_in<const N: usize>(entries: [(&str, &str); N]) -> Resources {
    entries
        .into_iter()
        .map(|(name, text)| (name, text.parse::<Amount>().expect("a built-in quantity")))
        .collect()
}

fn invalid(place: &str, cause: &str) -> Finding {
    Finding::new(Reason::InvalidQuota, format!("Correct {place}: {cause}."))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::api::ClusterSpec;

    fn spec(value: Value) -> ClusterSpec {
        serde_json::from_value(value).unwrap()
    }

    fn quota(cluster: Value, asked: Value, adopted: bool) -> Value {
        let asked = serde_json::from_value(json!({"quota": asked})).unwrap();
        json!(ResourceList::from(
            &Policy::new("f", &spec(cluster), Some("g"))
                .quota(&asked, adopted)
                .unwrap()
        ))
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
        assert_eq!(
            quota(json!({}), json!({}), false)["requests.memory"],
            "128Gi"
        );
        assert_eq!(
            quota(json!({"groupDefaults": {"quota": {}}}), json!({}), false),
            json!({})
        );
        assert_eq!(quota(json!({}), json!({}), true), json!({}));
    }

    #[test]
    fn outside_the_budget_a_group_gets_no_more_of_a_device_than_the_sites_figure() {
        let defaults = json!({"quota": {"a.org/figure": 1}, "allow": {"devices": ["a.org/free"]}});
        let asked =
            json!({"a.org/figure": 8, "a.org/free": 8, "a.org/budgeted": 8, "a.org/unnamed": 8});
        assert_eq!(
            quota(
                json!({"budget": {"a.org/budgeted": 9}, "groupDefaults": defaults}),
                asked,
                false
            ),
            json!({"requests.a.org/figure": "1", "requests.a.org/free": "8", "requests.a.org/budgeted": "8"})
        );
    }

    #[test]
    fn the_system_namespace_has_none_of_the_budgets_hardware_unless_it_is_named() {
        let budget = json!({"cpu": 9, "a.org/gpu": 9, "requests.storage": 9, "services.nodeports": 9, "secrets": 9});
        let system = |quota: Value| {
            let spec = spec(json!({"budget": budget, "systemQuota": quota}));
            json!(ResourceList::from(
                &Policy::new("f", &spec, None).system_quota().unwrap()
            ))
        };
        assert_eq!(
            system(Value::Null),
            json!({"requests.cpu": "4", "requests.memory": "8Gi", "pods": "20", "requests.a.org/gpu": "0",
                "requests.storage": "0", "services.nodeports": "0"})
        );
        assert_eq!(
            system(json!({"a.org/gpu": 1})),
            json!({"requests.a.org/gpu": "1", "requests.storage": "0", "services.nodeports": "0"})
        );
        assert_eq!(system(json!({})), json!({}));
    }
}
