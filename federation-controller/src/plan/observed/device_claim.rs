//! A ResourceClaim: what a quota charges for it, and what it has been allocated.

use k8s_openapi::jiff::Timestamp;
use serde::Deserialize;

use super::meta::Meta;
use crate::api::{Amount, CLAIMED_DEVICES, Resources};
use crate::object::Object;

/// Admission lets only the scheduler write it.
const FOR_EXTENDED_RESOURCES: &str = "resource.kubernetes.io/extended-resource-claim";
/// What a quota charges for `allocationMode: All`.
const MOST_DEVICES: u64 = 32;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct DeviceClaimSpec {
    /// In a template.
    spec: Option<Box<Self>>,
    devices: Devices,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Devices {
    requests: Vec<Request>,
}

/// Before Kubernetes 1.34 a request has its class and count itself.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Request {
    name: String,
    device_class_name: Option<String>,
    count: Option<u64>,
    exactly: Option<Box<Self>>,
    first_available: Vec<Self>,
    tolerations: Vec<Toleration>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Toleration {
    key: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    allocation: Option<StoredAllocation>,
    reserved_for: Vec<Consumer>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StoredAllocation {
    devices: Results,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Results {
    results: Vec<Allocated>,
}

#[derive(Deserialize)]
struct Allocated {
    /// Its name, and for one of `firstAvailable` a slash and the name of that.
    request: String,
}

#[derive(Deserialize)]
struct Consumer {
    uid: String,
}

impl Request {
    fn ways(&self) -> impl Iterator<Item = (&Self, &str)> {
        let ways = self
            .first_available
            .iter()
            .chain(self.exactly.as_deref())
            .chain([self]);
        ways.filter_map(|way| Some((way, way.device_class_name.as_deref()?)))
    }
}

impl DeviceClaimSpec {
    fn requests(&self) -> &[Request] {
        &self.spec.as_deref().unwrap_or(self).devices.requests
    }

    pub fn classes(&self) -> impl Iterator<Item = &str> {
        self.requests()
            .iter()
            .flat_map(Request::ways)
            .map(|(_, class)| class)
    }

    /// The keys of the devices' taints. An empty one stands for all.
    pub fn tolerated_taints(&self) -> impl Iterator<Item = &str> {
        let ways = self.requests().iter().flat_map(Request::ways);
        ways.flat_map(|(way, _)| &way.tolerations)
            .map(|toleration| toleration.key.as_str())
    }

    /// The most that it could be allocated of each class.
    pub fn charge(&self) -> Resources {
        let mut charge = Resources::default();
        for request in self.requests() {
            let mut most = Resources::default();
            request.ways().for_each(|(way, class)| {
                most.raise_to(&devices(class, way.count.unwrap_or(MOST_DEVICES)))
            });
            charge.add(&most);
        }
        charge
    }

    fn class_of(&self, result: &Allocated) -> Option<&str> {
        let (name, way) = result
            .request
            .split_once('/')
            .unwrap_or((&result.request, ""));
        let mut ways = self
            .requests()
            .iter()
            .find(|request| request.name == name)?
            .ways();
        ways.find(|(own, _)| way.is_empty() || own.name == way)
            .map(|(_, class)| class)
    }
}

fn devices(class: &str, count: u64) -> Resources {
    [(format!("{class}{CLAIMED_DEVICES}"), Amount::whole(count))]
        .into_iter()
        .collect()
}

/// Whether the scheduler made it for a pod's extended resources. Those are counted in the pod.
pub fn stands_for_requests(claim: &Object) -> bool {
    claim.annotation(FOR_EXTENDED_RESOURCES).is_some()
}

/// A claim as the meter sees it.
#[derive(Debug, Default)]
pub struct Allocation {
    pub devices: Resources,
    /// The UIDs of the pods that it is reserved for.
    pub holders: Vec<String>,
}

impl Allocation {
    pub fn of(claim: &Object) -> Self {
        let Status {
            allocation,
            reserved_for,
        } = claim.status();
        let Some(allocation) = allocation.filter(|_| !stands_for_requests(claim)) else {
            return Self::default();
        };
        let spec = claim.spec::<DeviceClaimSpec>();
        let mut allocated = Resources::default();
        for class in allocation
            .devices
            .results
            .iter()
            .filter_map(|result| spec.class_of(result))
        {
            allocated.add(&devices(class, 1));
        }
        Self {
            devices: allocated,
            holders: reserved_for
                .into_iter()
                .map(|consumer| consumer.uid)
                .collect(),
        }
    }
}

/// A claim as a reclaim sees it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DeviceClaim {
    pub name: String,
    pub version: String,
    pub created: Timestamp,
    /// The most that it could be given of each class. The quota counts that for as long as it exists.
    pub charge: Resources,
    /// The devices that it has been given, if it is allocated.
    pub allocated: Option<Resources>,
}

impl DeviceClaim {
    /// What its pods need room for. A class that it only listed as an alternative is not among that.
    pub fn needed(&self) -> &Resources {
        self.allocated.as_ref().unwrap_or(&self.charge)
    }

    /// `None` unless it is charged for something that is `limited`.
    pub fn of(claim: &Object, limited: impl Fn(&str) -> bool) -> Option<Self> {
        let mut charge = claim.spec::<DeviceClaimSpec>().charge();
        charge.retain(|name, _| limited(name));
        let Meta {
            name,
            version,
            created,
            ..
        } = Meta::of(&claim.metadata);
        let is_allocated = claim.status::<Status>().allocation.is_some();
        (!charge.is_empty() && !stands_for_requests(claim)).then_some(Self {
            name,
            version,
            created,
            charge,
            allocated: is_allocated.then(|| Allocation::of(claim).devices),
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_claim_is_charged_the_most_that_it_could_get_and_metered_at_what_it_got() {
        let way =
            |name, class, count| json!({"name": name, "deviceClassName": class, "count": count});
        let requests = json!([
            {"name": "all", "exactly": {"deviceClassName": "nic", "allocationMode": "All"}},
            {"name": "gpu", "firstAvailable": [way("big", "h100", 1), way("small", "a100", 2), way("one", "a100", 1)]},
        ]);
        let results = ["all", "gpu/small", "gpu/small"].map(|request| json!({"request": request}));
        let status =
            json!({"allocation": {"devices": {"results": results}}, "reservedFor": [{"uid": "p"}]});
        let claim =
            Object::of(&json!({"spec": {"devices": {"requests": requests}}, "status": status}));
        let sum = |parts: &[(&str, u64)]| {
            parts
                .iter()
                .map(|&(class, count)| devices(class, count))
                .collect::<Vec<_>>()
                .iter()
                .sum()
        };
        assert_eq!(
            DeviceClaim::of(&claim, |_| true).unwrap().charge,
            sum(&[("nic", 32), ("h100", 1), ("a100", 2)])
        );
        assert_eq!(
            Allocation::of(&claim).devices,
            sum(&[("nic", 1), ("a100", 2)])
        );
    }
}
