//! Each public item of release 0.5.0, with the signature that it had. If this stops compiling, a user's code does.

use std::collections::BTreeMap;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::ops::{Add, DerefMut, Sub};
use std::process::ExitCode;
use std::str::FromStr;

use federation_controller::api::names::{self, annotation, label, role};
use federation_controller::api::{
    self, Access, Amount, Cluster, ClusterNS, ClusterNSSpec, ClusterNSStatus, ClusterSpec, ClusterStatus,
    DeletionPolicy, GroupPolicy, PodSecurity, Quantity, Reason, Reservations, ResourceList, Resources,
};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, ObjectMeta, Time};
use k8s_openapi::{ClusterResourceScope, Metadata, NamespaceResourceScope};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The type has these fields, of these types.
macro_rules! fields {
    ($owner:ty { $($field:ident: $kind:ty),* $(,)? }) => {
        $(let _: fn($owner) -> $kind = |owner| owner.$field;)*
    };
}

/// Each of the types has all the traits, and can be shared between threads.
macro_rules! traits {
    ($($kind:ty),*: $($bounds:tt)*) => {{
        fn has<T: Clone + Debug + PartialEq + Send + Sync + Unpin + $($bounds)*>() {}
        $(has::<$kind>();)*
    }};
}

#[test]
fn the_types_keep_their_fields_and_traits() {
    let _ = Cluster { metadata: ObjectMeta::default(), spec: ClusterSpec::default(), status: ClusterStatus::default() };
    let _ = ClusterNS {
        metadata: ObjectMeta::default(),
        spec: ClusterNSSpec::default(),
        status: ClusterNSStatus::default(),
    };
    let _ = ResourceList(BTreeMap::from([(String::new(), Quantity(String::new()))]));
    fields!(ClusterSpec {
        namespace: Option<String>,
        organization: Option<String>,
        budget: Option<ResourceList>,
        max_groups: Option<u32>,
        namespace_prefix: Option<String>,
        system_quota: Option<ResourceList>,
        group_defaults: Option<GroupPolicy>,
        groups: Option<BTreeMap<String, GroupPolicy>>,
        suspended: Option<bool>,
        deletion_policy: Option<DeletionPolicy>,
        credential_ttl: Option<String>,
        credentials_revision: Option<i64>,
        shard: Option<u32>,
    });
    fields!(ClusterStatus {
        observed_generation: Option<i64>,
        conditions: Vec<Condition>,
        groups: Option<u32>,
        parked_groups: Option<u32>,
        allocated: Option<ResourceList>,
        summary: Option<String>,
        reservations: Option<Reservations>,
        shard: Option<u32>,
        next_shard: Option<u32>,
    });
    fields!(Reservations { stamp: i64, groups: BTreeMap<String, ResourceList> });
    fields!(ClusterNSSpec {
        namespace: Option<String>,
        organization: Option<String>,
        quota: Option<ResourceList>,
        suspended: Option<bool>,
        credentials_revision: Option<i64>,
    });
    fields!(ClusterNSStatus {
        observed_generation: Option<i64>,
        conditions: Vec<Condition>,
        quota: Option<ResourceList>,
        kubeconfig_secret: Option<String>,
        credential_expiry: Option<Time>,
    });
    fields!(GroupPolicy {
        quota: Option<ResourceList>,
        default_requests: Option<ResourceList>,
        pod_security: Option<PodSecurity>,
        isolate_network: Option<bool>,
        access: Option<Access>,
        suspended: Option<bool>,
    });

    traits!(Cluster: Metadata<Ty = ObjectMeta, Scope = ClusterResourceScope>);
    traits!(ClusterNS: Metadata<Ty = ObjectMeta, Scope = NamespaceResourceScope>);
    traits!(Cluster, ClusterSpec, ClusterStatus, Reservations: Default + Serialize + DeserializeOwned + JsonSchema);
    traits!(ClusterNS, ClusterNSSpec, ClusterNSStatus, GroupPolicy: Default + Serialize + DeserializeOwned + JsonSchema);
    traits!(Access, DeletionPolicy, PodSecurity: Copy + Eq + Serialize + DeserializeOwned + JsonSchema);
    traits!(Quantity, ResourceList: Eq + Serialize + DeserializeOwned + JsonSchema);
    traits!(ResourceList: Default + for<'a> From<&'a Resources>);
    traits!(Resources: Default + Eq + Hash + DerefMut<Target = BTreeMap<String, Amount>> + for<'a> From<&'a ResourceList>);
    traits!(Resources: FromIterator<(String, Amount)> + FromIterator<(&'static str, Amount)>);
    traits!(Amount: Copy + Default + Ord + Hash + Display + FromStr<Err = &'static str> + Add<Output = Amount> + Sub<Output = Amount>);
    traits!(Reason: Copy + Eq + Display);
}

#[test]
fn the_functions_keep_their_signatures() {
    let _: fn() -> ExitCode = federation_controller::cli::main;
    let _: fn() -> [CustomResourceDefinition; 2] = api::crds;
    let _: fn(&[Condition]) -> Option<&Condition> = api::ready;
    let _: fn(&ClusterSpec) -> &str = ClusterSpec::organization;
    let _: fn(PodSecurity) -> &'static str = PodSecurity::as_str;
    let _: fn(u64) -> Amount = Amount::whole;
    let _: fn(Amount) -> bool = Amount::is_whole;
    let _: fn(Amount) -> f64 = Amount::approximate;
    let _: fn(Amount) -> String = Amount::as_bytes;
    let _: fn(&Resources, &str) -> Amount = Resources::amount;
    let _: [fn(&mut Resources, &Resources); 2] = [Resources::raise_to, Resources::add];
    let _: fn(&Resources, &Resources) -> bool = Resources::covers;
    let _: fn(&str, Amount) -> String = Resources::show;
    let _: [fn(&str) -> bool; 2] = [Resources::is_size, names::is_dns_label];
    let _: [fn(&str) -> String; 3] = [names::kubeconfig_secret, names::token_secret, names::selector_of];
    let _: fn(&str) -> Option<&str> = names::group_of_secret;
    let _: fn() -> String = names::selector;
}

#[test]
fn the_enums_keep_their_variants() {
    // A user's `match` on these three needs no wildcard, so they cannot gain a variant either.
    let _ = |(DeletionPolicy::Delete | DeletionPolicy::Retain)| ();
    let _ = |(PodSecurity::Privileged | PodSecurity::Baseline | PodSecurity::Restricted)| ();
    let _ = |(Access::None | Access::View | Access::Edit)| ();
    let reasons = [
        (Reason::Provisioned, "Provisioned"),
        (Reason::Provisioning, "Provisioning"),
        (Reason::NameTaken, "NameTaken"),
        (Reason::NameNotAllowed, "NameNotAllowed"),
        (Reason::NoFederation, "NoFederation"),
        (Reason::InvalidQuota, "InvalidQuota"),
        (Reason::BudgetExceeded, "BudgetExceeded"),
        (Reason::TooManyGroups, "TooManyGroups"),
        (Reason::Suspended, "Suspended"),
        (Reason::Terminating, "Terminating"),
        (Reason::ApiError, "ApiError"),
    ];
    reasons.iter().for_each(|(reason, name)| assert_eq!(reason.to_string(), *name));
}

#[test]
fn the_constants_keep_their_values() {
    assert_eq!(Amount::ZERO, Amount::whole(0));
    let constants: &[(&str, &str)] = &[
        (api::VERSION, env!("CARGO_PKG_VERSION")),
        (api::READY, "Ready"),
        (names::CONTROLLER, "federation-controller"),
        (names::FINALIZER, "slateci.io/cleanup"),
        (names::CLUSTER_CRD, "clusters.slateci.io"),
        (names::GROUP_CRD, "clusternss.slateci.io"),
        (label::MANAGED_BY, "app.kubernetes.io/managed-by"),
        (label::CLUSTER, "slateci.io/cluster"),
        (label::GROUP, "slateci.io/group"),
        (label::PARKED, "slateci.io/parked"),
        (label::SUSPENDED, "slateci.io/suspended"),
        (annotation::ADOPT, "slateci.io/adopt"),
        (annotation::ADOPTED, "slateci.io/adopted"),
        (annotation::QUOTA, "slateci.io/quota"),
        (annotation::HELD, "slateci.io/held"),
        (annotation::CHARGE, "slateci.io/charge"),
        (annotation::REVISION, "slateci.io/credentials-revision"),
        (annotation::ENFORCED_BEFORE, "slateci.io/enforced-before"),
        (annotation::TOKEN_HASH, "slateci.io/token-hash"),
        (annotation::RENEW_AT, "slateci.io/renew-at"),
        (annotation::TTL, "slateci.io/ttl"),
        (annotation::VERSION, "slateci.io/version"),
        (role::FEDERATION, "federation-cluster"),
        (role::GLOBAL, "federation-cluster-global"),
        (role::VIEW, "federation-group-view"),
        (role::EDIT, "federation-group-edit"),
        (role::CREDENTIALS, "federation-controller-credentials"),
        (names::LIMITS, "slate"),
        (names::SUSPENSION_QUOTA, "slate-suspended"),
        (names::MEMBERS_BINDING, "slate:members"),
        (names::CONTROLLER_BINDING, "slate:controller"),
        (names::KUBECONFIG_KEY, "kubeconfig"),
    ];
    constants.iter().for_each(|(constant, value)| assert_eq!(constant, value));
}
