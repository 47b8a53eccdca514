use std::fmt;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;

/// The type of the condition that both kinds always have.
pub const READY: &str = "Ready";
/// The type of the condition that they have where a term applies.
pub const IN_TERM: &str = "InTerm";
/// The type of the condition that a `Cluster` has while its hours cannot be recorded.
pub const METERED: &str = "Metered";

/// Why an object is ready or is not, and in its term or not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// Everything works, and `Ready` is true.
    Provisioned,
    /// Waiting for Kubernetes.
    Provisioning,
    /// Something that is not this object's has a name that it needs.
    NameTaken,
    /// The name is reserved, outside the prefix, or would inherit rights.
    NameNotAllowed,
    /// The `ClusterNS` is not in a system namespace.
    NoFederation,
    /// A resource list has a key or value that Kubernetes would refuse or never count.
    InvalidQuota,
    /// The request waits for room in the budget.
    BudgetExceeded,
    /// The request waits for a place under `maxGroups`.
    TooManyGroups,
    /// Access is suspended, and that is wholly in force. `Ready` is true for a `Cluster`, and false for a `ClusterNS`.
    Suspended,
    /// The namespace is being deleted.
    Terminating,
    /// A request to the API server keeps failing, or the stored object cannot be read.
    ApiError,
    /// The chart's admission policies are missing or too old, or a setting needs the usage that is turned off.
    NotEnforced,
    /// Of `InTerm`: no end is near.
    Open,
    /// Of `InTerm`: a term ends within 14 days.
    EndingSoon,
    /// Of `InTerm`: at most a tenth of some hours is left.
    HoursLow,
    /// Of `InTerm`: a term's start has not come.
    NotStarted,
    /// Of `InTerm`: a term's date has passed.
    Ended,
    /// Of `InTerm`: some resource's hours are spent.
    HoursSpent,
    /// Of `InTerm`: some resource is outside its windows, or the site has closed it.
    Closed,
}

impl Reason {
    /// Whether a condition has this reason.
    pub fn is_in(self, condition: Option<&Condition>) -> bool {
        condition.is_some_and(|condition| condition.reason == self.to_string())
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// The `Ready` condition in a list.
pub fn ready(conditions: &[Condition]) -> Option<&Condition> {
    conditions.iter().find(|condition| condition.type_ == READY)
}

/// The `InTerm` condition in a list.
pub fn in_term(conditions: &[Condition]) -> Option<&Condition> {
    conditions
        .iter()
        .find(|condition| condition.type_ == IN_TERM)
}
