//! What kind of thing a resource's name stands for.

use super::quantity::Amount;

/// Pods can ask for a device of any class as an extended resource under this domain.
pub const DEVICE_CLASS_DOMAIN: &str = "deviceclass.resource.kubernetes.io";
/// A quota counts the devices that are claimed of a DeviceClass under its name and this.
pub const CLAIMED_DEVICES: &str = ".deviceclass.resource.k8s.io/devices";
/// A quota counts the storage of one class under its name, this, and the usual name.
pub const OF_STORAGE_CLASS: &str = ".storageclass.storage.k8s.io/";

/// In hours and notices, what spare pods hold goes by this and its bare name.
pub const SPARE: &str = "spare:";

/// In hours and rates, this parts a resource from its *kind*: a device's model, or a volume's StorageClass.
const KIND: char = '@';
/// What volumes hold, in hours and rates.
pub const STORAGE: &str = "storage";

/// A name as a quota has it, such as `requests.cpu`, or as a pod does, such as `cpu`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ResourceName<'a>(&'a str);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ResourceClass {
    Cpu,
    Memory,
    /// Huge pages, and ephemeral storage.
    OtherNodeBytes,
    /// An extended resource.
    Device,
    /// The devices of a DeviceClass.
    ClaimedDevice,
    Pods,
    StorageBytes,
    StorageClaims,
    /// Load balancers and node ports.
    PublishedServices,
    /// Any other count of objects.
    Objects,
}

impl<'a> ResourceName<'a> {
    pub fn of(name: &'a str) -> Self {
        Self(name)
    }

    pub fn as_str(self) -> &'a str {
        self.0
    }

    pub fn class(self) -> ResourceClass {
        use ResourceClass::*;
        if let Some((resource, _)) = self.kind() {
            return Self(resource).class();
        }
        if let Some(resource) = self.of_spare_pods() {
            return Self(resource).class();
        }
        if let Some((_, counted)) = self.0.split_once(OF_STORAGE_CLASS) {
            return if counted == "requests.storage" {
                StorageBytes
            } else {
                StorageClaims
            };
        }
        match self.bare() {
            _ if self.device_class().is_some() => ClaimedDevice,
            "cpu" => Cpu,
            "memory" => Memory,
            "ephemeral-storage" => OtherNodeBytes,
            "pods" => Pods,
            "storage" => StorageBytes,
            "persistentvolumeclaims" | "count/persistentvolumeclaims" => StorageClaims,
            "services.nodeports" | "services.loadbalancers" => PublishedServices,
            _ if self.0.starts_with("count/") => Objects,
            bare if bare.contains('/') => Device,
            bare if bare.starts_with("hugepages-") => OtherNodeBytes,
            _ => Objects,
        }
    }

    /// As a pod names it.
    pub fn bare(self) -> &'a str {
        let has_class = self.device_class().or(self.storage_class()).is_some();
        let stripped = self
            .0
            .strip_prefix("requests.")
            .or_else(|| self.0.strip_prefix("limits."));
        stripped.filter(|_| !has_class).unwrap_or(self.0)
    }

    /// As people are shown it.
    pub fn short(self) -> &'a str {
        if self.is_limit() { self.0 } else { self.bare() }
    }

    /// The name under which a quota counts pods' requests of it.
    pub fn in_quota(self) -> String {
        match self.class() {
            ResourceClass::ClaimedDevice => self.0.into(),
            _ => format!("requests.{}", self.bare()),
        }
    }

    /// Whether it is about what pods may burst to, and not what they request.
    pub fn is_limit(self) -> bool {
        self.0.strip_prefix("limits.") == Some(self.bare())
    }

    pub fn device_class(self) -> Option<&'a str> {
        let class = self.0.strip_suffix(CLAIMED_DEVICES);
        class.filter(|_| self.kind().is_none())
    }

    /// The resource and the kind, if this is a part of a resource's hours.
    pub fn kind(self) -> Option<(&'a str, &'a str)> {
        self.0.split_once(KIND)
    }

    pub fn of_kind(self, kind: &str) -> String {
        format!("{}{KIND}{kind}", self.0)
    }

    /// The DeviceClass's own name, if this is how a pod asks for its devices with no claim.
    pub fn as_claimed(self) -> Option<String> {
        let class = self
            .bare()
            .strip_prefix(DEVICE_CLASS_DOMAIN)?
            .strip_prefix('/')?;
        Some(format!("{class}{CLAIMED_DEVICES}"))
    }

    pub fn as_spare(self) -> String {
        format!("{SPARE}{}", self.bare())
    }

    /// The bare name, if this is what spare pods hold of it.
    pub fn of_spare_pods(self) -> Option<&'a str> {
        self.0.strip_prefix(SPARE)
    }

    /// Whether a quota can count it for the pods of some PriorityClasses only.
    pub fn can_be_scoped(self) -> bool {
        use ResourceClass::*;
        matches!(self.class(), Cpu | Memory | Device | Pods) || self.0 == "count/pods"
    }

    pub fn storage_class(self) -> Option<&'a str> {
        Some(self.0.split_once(OF_STORAGE_CLASS)?.0)
    }

    pub fn is_bytes(self) -> bool {
        use ResourceClass::*;
        matches!(self.class(), Memory | OtherNodeBytes | StorageBytes)
    }

    /// How many of it make one of the unit in which hours are counted: a core, a GiB or a device.
    pub fn unit(self) -> i128 {
        if self.is_bytes() { 1 << 30 } else { 1 }
    }

    pub fn in_units(self, amount: Amount) -> f64 {
        amount.approximate() / self.unit() as f64
    }

    /// Whether there can be a fraction of one.
    pub fn is_divisible(self) -> bool {
        self.class() == ResourceClass::Cpu || self.is_bytes()
    }

    pub fn is_device(self) -> bool {
        matches!(
            self.class(),
            ResourceClass::Device | ResourceClass::ClaimedDevice
        )
    }

    pub fn is_storage(self) -> bool {
        matches!(
            self.class(),
            ResourceClass::StorageBytes | ResourceClass::StorageClaims
        )
    }

    /// Whether it is storage, a load balancer or a node port: hardware that no eviction frees.
    pub fn is_lasting_hardware(self) -> bool {
        self.is_storage() || self.class() == ResourceClass::PublishedServices
    }

    /// Whether nodes list it among what they have for pods.
    pub fn is_of_nodes(self) -> bool {
        use ResourceClass::*;
        matches!(self.class(), Cpu | Memory | OtherNodeBytes | Device) && !self.is_limit()
    }

    /// Whether evicting pods, and deleting the claims that they leave, frees it.
    pub fn is_held_by_pods(self) -> bool {
        self.is_of_nodes()
            || self.is_limit()
            || matches!(
                self.class(),
                ResourceClass::Pods | ResourceClass::ClaimedDevice
            )
    }

    /// Whether its hours are counted.
    pub fn is_metered(self) -> bool {
        use ResourceClass::*;
        matches!(self.class(), Cpu | Memory | Device | ClaimedDevice) && !self.is_limit()
    }
}

#[cfg(test)]
mod tests {
    use super::ResourceClass::*;
    use super::*;

    #[test]
    fn a_name_has_its_class_in_either_spelling_whatever_it_looks_like() {
        let cases = [
            ("example.org/storage", Device),
            ("requests.example.org/fast-storage", Device),
            ("example.org/gpu.memory", Device),
            ("hugepages-x.example.org/hugepages-2Mi", Device),
            ("count/widgets.example.storage", Objects),
            ("requests.storage", StorageBytes),
            (
                "requests.storageclass.storage.k8s.io/requests.storage",
                StorageBytes,
            ),
            (
                "fast.storageclass.storage.k8s.io/persistentvolumeclaims",
                StorageClaims,
            ),
            ("limits.deviceclass.resource.k8s.io/devices", ClaimedDevice),
            ("limits.memory", Memory),
            ("requests.hugepages-2Mi", OtherNodeBytes),
        ];
        for (name, class) in cases {
            assert_eq!(ResourceName::of(name).class(), class, "{name}");
        }
    }
}
