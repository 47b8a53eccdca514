//! What the admin asked for, as a change to the `Cluster`.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::api::names::annotation;
use crate::api::{ClusterSpec, Quantity, ResourceList, Resources};
use crate::plan::calendar::at;
use crate::plan::observed::{Federation, Recall, Recalls};
use crate::plan::rules::policy::Policy;
use crate::plan::rules::resource_list;

const USUAL_NOTICE: Duration = Duration::from_mins(15);
const LONGEST_NOTICE: Duration = Duration::from_hours(720);

/// One `RESOURCE=AMOUNT`, as it was typed.
pub type Entry = (String, Quantity);

pub struct Request {
    /// The amounts that were asked for, by the names of a quota.
    pub amounts: Resources,
    pub old_budget: Resources,
    /// The whole budget after the change.
    pub budget: Resources,
    pub notice: Duration,
    /// Whether that was given with `--after`, which also brings the running notices of these resources forward.
    is_recall: bool,
    /// The keys to write, spelt as the `Cluster` has them.
    keys: ResourceList,
}

impl Request {
    pub fn new(
        federation: &str,
        spec: &ClusterSpec,
        entries: &[Entry],
        notice: Option<Duration>,
    ) -> Result<Self> {
        let policy = Policy::new(federation, spec, None);
        let written = spec.budget.clone().unwrap_or_default();
        let mut amounts = Resources::default();
        let mut keys = ResourceList::default();
        for (typed, quantity) in entries {
            let read = |key: &String| {
                resource_list::parse(&ResourceList([(key.clone(), quantity.clone())].into()))
            };
            let mut amount = read(typed).map_err(anyhow::Error::msg)?;
            if let Some(name) = amount.keys().find(|name| amounts.contains_key(*name)) {
                return Err(anyhow!("{name} is given twice"));
            }
            // A second spelling beside the old one would make the budget invalid.
            let mut spellings: Vec<_> = written
                .0
                .keys()
                .filter(|key| read(key).as_ref() == Ok(&amount))
                .collect();
            if spellings.is_empty() {
                spellings.push(typed);
            }
            keys.0.extend(
                spellings
                    .into_iter()
                    .map(|key| (key.clone(), quantity.clone())),
            );
            amounts.append(&mut amount);
        }
        let mut changed = written;
        changed.0.extend(keys.0.clone());
        let budget = resource_list::parse(&changed).map_err(|cause| {
            anyhow!("first correct spec.budget of Cluster {federation}: {cause}")
        })?;
        let is_recall = notice.is_some();
        let notice = notice.or(policy.reclaim_after()).unwrap_or(USUAL_NOTICE);
        Ok(Self {
            amounts,
            old_budget: policy.budget().unwrap_or_default(),
            budget,
            notice,
            is_recall,
            keys,
        })
    }

    /// The `Cluster` as it will be, with each device under the name that it goes by.
    pub fn applied_to(&self, cluster: &Federation) -> Federation {
        let mut changed = cluster.clone();
        let mut budget = ResourceList::from(&self.budget);
        cluster.aliases().respell(&mut budget);
        changed.spec.budget = Some(budget);
        changed.spec.reclaim_after = Some(spell(self.notice));
        changed
    }

    pub fn annotations(&self, cluster: &Federation, now: Timestamp) -> Value {
        if !self.is_recall {
            return json!({});
        }
        json!({annotation::RECALL: json!(self.recalls(cluster, now)).to_string()})
    }

    /// Those that the `Cluster` will have if the request is stored now.
    pub fn recalls(&self, cluster: &Federation, now: Timestamp) -> Recalls {
        let mut recalls = cluster.recalls.clone();
        if !self.is_recall {
            return recalls;
        }
        // A notice's start is rounded up to a whole second.
        let as_of = at(now.as_second() + 1);
        let recall = Recall {
            as_of,
            deadline: as_of + self.notice,
        };
        recalls.retain(|resource, _| self.budget.contains_key(resource));
        recalls.extend(
            self.amounts
                .keys()
                .map(|resource| (resource.clone(), recall)),
        );
        recalls
    }

    pub fn spec(&self) -> Value {
        json!({"budget": self.keys, "reclaimAfter": spell(self.notice)})
    }
}

pub fn parse_entry(text: &str) -> Result<Entry> {
    let (name, amount) = text
        .split_once('=')
        .context("write the resource and its amount, as in nvidia.com/gpu=2")?;
    Ok((name.into(), Quantity(amount.into())))
}

pub fn parse_notice(text: &str) -> Result<Duration> {
    let notice = text
        .parse::<SignedDuration>()
        .ok()
        .and_then(|notice| Duration::try_from(notice).ok());
    notice
        .filter(|notice| *notice <= LONGEST_NOTICE && notice.subsec_nanos() == 0)
        .context("it must be from 0s to 720h, in h, m and s: write a day as 24h")
}

/// As `reclaimAfter` takes it.
pub fn spell(duration: Duration) -> String {
    let seconds = duration.as_secs();
    let parts = [
        (seconds / 3600, 'h'),
        (seconds / 60 % 60, 'm'),
        (seconds % 60, 's'),
    ];
    let text: String = parts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, unit)| format!("{count}{unit}"))
        .collect();
    if text.is_empty() { "0s".into() } else { text }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn change(spec: Value, line: &str) -> Result<Value> {
        let entries: Vec<_> = line.split(' ').map(parse_entry).collect::<Result<_>>()?;
        Ok(Request::new("f", &serde_json::from_value(spec)?, &entries, None)?.spec())
    }

    #[test]
    fn only_the_named_keys_change_in_the_spellings_that_they_have() {
        let spec = json!({"budget": {"cpu": 8, "requests.cpu": 8, "limits.cpu": 9, "limits.nvidia.com/gpu": 4}, "reclaimAfter": "1.5h"});
        let budget =
            json!({"cpu": "2", "requests.cpu": "2", "limits.nvidia.com/gpu": "0", "memory": "1Gi"});
        assert_eq!(
            change(spec, "cpu=2 nvidia.com/gpu=0 memory=1Gi").unwrap(),
            json!({"budget": budget, "reclaimAfter": "1h30m"})
        );
    }

    #[test]
    fn what_the_controller_would_refuse_is_refused_first() {
        let refusal = |spec, line| change(spec, line).unwrap_err().to_string();
        assert!(refusal(json!({}), "gpu=1").contains("not a resource"));
        assert!(refusal(json!({}), "cpu=-1").contains("not a quantity"));
        assert!(refusal(json!({}), "cpu=1 requests.cpu=2").contains("twice"));
        assert!(
            refusal(json!({"budget": {"gpu": 1}}), "cpu=1").contains("first correct spec.budget")
        );
        assert!(
            ["1d", "-1s", "721h", "1ms", "15"]
                .iter()
                .all(|text| parse_notice(text).is_err())
        );
        assert_eq!(
            ["0s", "90s", "720h"].map(|text| spell(parse_notice(text).unwrap())),
            ["0s", "1m30s", "720h"]
        );
    }
}
