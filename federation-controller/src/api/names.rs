//! Labels, annotations and object names. Stored objects depend on every one of them.

/// The program, its Helm release, Deployment, ServiceAccount and field manager.
pub const CONTROLLER: &str = "federation-controller";
/// Holds a `Cluster` or `ClusterNS` until its namespace is gone or parked.
pub const FINALIZER: &str = "slateci.io/cleanup";
/// The CRD of `Cluster`.
pub const CLUSTER_CRD: &str = "clusters.slateci.io";
/// The CRD of `ClusterNS`.
pub const GROUP_CRD: &str = "clusternss.slateci.io";

/// The chart's empty namespace, in which a dry run shows the API server's default pod security level.
pub const PROBE_NAMESPACE: &str = "federation-controller-probe";

/// The chart's policy that shows that all are in force, and the Event that it refuses.
pub const PROBE_POLICY: &str = "federation-controller-probe";

/// A `GroupUsage` that the controller keeps equal to the records.
pub const DERIVED: &str = "derived";
/// A `GroupUsage` of release 0.6 that stays as it was, and no longer counts.
pub const IMPORTED: &str = "imported";

/// The chart's PriorityClass. Its pods count against `spare`.
pub const SPARE_CLASS: &str = "federation-spare";

/// Label keys.
pub mod label {
    /// Has the value [`CONTROLLER`](super::CONTROLLER) on all that the controller made.
    pub const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
    /// The federation that an object belongs to.
    pub const CLUSTER: &str = "slateci.io/cluster";
    /// The group that an object belongs to.
    pub const GROUP: &str = "slateci.io/group";
    /// `"true"` on a namespace that has outlived its owner.
    pub const PARKED: &str = "slateci.io/parked";
    /// `"true"` on a namespace under site suspension.
    pub const SUSPENDED: &str = "slateci.io/suspended";
    /// `"true"` on a group's namespace that its federation has suspended.
    pub const GROUP_SUSPENDED: &str = "slateci.io/group-suspended";
    /// `"true"` on a namespace whose `ClusterNS` or `Cluster` is being deleted.
    pub const DELETING: &str = "slateci.io/deleting";
    /// `"true"` on a namespace whose annotations have its `allow`.
    pub const ALLOW: &str = "slateci.io/allow";
    /// `"true"` on a namespace whose pods are to be given a node selector or a priority class.
    pub const FILL: &str = "slateci.io/fill";
    /// `"true"` on a namespace that may have spare pods.
    pub const SPARE: &str = "slateci.io/spare";
    /// On a `GroupUsage` or `UsageRecord`: its month, such as `2027-01`.
    pub const MONTH: &str = "slateci.io/month";
    /// `"true"` on the `UsageRecord` that is written next for its namespace.
    pub const LATEST: &str = "slateci.io/latest";
    /// On a `GroupUsage` whose hours are in `UsageRecord`s: [`DERIVED`](super::DERIVED) or [`IMPORTED`](super::IMPORTED).
    pub const USAGE: &str = "slateci.io/usage";
}

/// Annotation keys.
pub mod annotation {
    /// On a namespace: the site admin hands it to the federation named.
    pub const ADOPT: &str = "slateci.io/adopt";
    /// On a namespace: the controller did not create it.
    pub const ADOPTED: &str = "slateci.io/adopted";
    /// On a namespace: its quota as granted, in JSON.
    pub const QUOTA: &str = "slateci.io/quota";
    /// On a namespace: budgeted resources that it has no grant of, at the use they are held to.
    pub const HELD: &str = "slateci.io/held";
    /// On a namespace that is being deleted: its charge, which outlasts its ResourceQuota.
    pub const CHARGE: &str = "slateci.io/charge";
    /// On a namespace: the last `credentialsRevision` carried out.
    pub const REVISION: &str = "slateci.io/credentials-revision";
    /// On a namespace: when its owner's token was last revoked.
    pub const REVOKED_AT: &str = "slateci.io/revoked-at";
    /// On a group's account: when the last token expires that was replaced by one with a shorter life.
    pub const OLD_TOKENS_UNTIL: &str = "slateci.io/old-tokens-until";
    /// On a namespace whose pod security level the controller set: the level it had before.
    pub const ENFORCED_BEFORE: &str = "slateci.io/enforced-before";
    /// On a namespace: the level that `podSecurity` or the server's default set, which tells it from one that an admin set.
    pub const ENFORCED: &str = "slateci.io/enforced";
    /// On a namespace whose warning level follows the enforced one: the level it goes back to.
    pub const WARNED_BEFORE: &str = "slateci.io/warned-before";
    /// On a namespace: the keys of the labels that `namespaceLabels` put there, with commas between them.
    pub const SITE_LABELS: &str = "slateci.io/site-labels";
    /// Likewise for `namespaceAnnotations`.
    pub const SITE_ANNOTATIONS: &str = "slateci.io/site-annotations";
    /// On a federation's token Secret: it takes the place of an earlier one, and the admin has yet to be told.
    pub const RECREATED: &str = "slateci.io/recreated";
    /// On a `Cluster` or a kubeconfig Secret: a hash of its token, to notice when that changes.
    pub const TOKEN_HASH: &str = "slateci.io/token-hash";
    /// On a kubeconfig Secret: when its token is due for renewal.
    pub const RENEW_AT: &str = "slateci.io/renew-at";
    /// On a kubeconfig Secret: the life asked for its token, in seconds.
    pub const TTL: &str = "slateci.io/ttl";
    /// On a namespace: `allow.nodes`, as `key=value` with commas between.
    pub const ALLOW_NODES: &str = "slateci.io/allow-nodes";
    /// On a namespace: `allow.tolerations`. This and the following lists have commas between their entries.
    pub const ALLOW_TOLERATIONS: &str = "slateci.io/allow-tolerations";
    /// On a namespace: `allow.maxPriority`.
    pub const ALLOW_MAX_PRIORITY: &str = "slateci.io/allow-max-priority";
    /// On a namespace: `allow.storageClasses`.
    pub const ALLOW_STORAGE_CLASSES: &str = "slateci.io/allow-storage-classes";
    /// On a namespace: `allow.registries`.
    pub const ALLOW_REGISTRIES: &str = "slateci.io/allow-registries";
    /// On a namespace: `allow.ingressClasses`.
    pub const ALLOW_INGRESS_CLASSES: &str = "slateci.io/allow-ingress-classes";
    /// On a namespace: `allow.hosts`, with the group's name filled in.
    pub const ALLOW_HOSTS: &str = "slateci.io/allow-hosts";
    /// On a namespace: `allow.externalIPs`.
    pub const ALLOW_EXTERNAL_IPS: &str = "slateci.io/allow-external-ips";
    /// On a namespace: the same as ranges of fixed width, which an admission policy can compare as text.
    pub const ALLOW_ADDRESS_RANGES: &str = "slateci.io/allow-address-ranges";
    /// On a namespace: `allow.volumeTypes`.
    pub const ALLOW_VOLUME_TYPES: &str = "slateci.io/allow-volume-types";
    /// On a namespace: `allow.devices`, and the devices that the site lends and its quota limits.
    pub const ALLOW_DEVICES: &str = "slateci.io/allow-devices";
    /// On a namespace: `allow.runtimeClasses`.
    pub const ALLOW_RUNTIME_CLASSES: &str = "slateci.io/allow-runtime-classes";
    /// On a namespace: `allow.volumeAttributesClasses`.
    pub const ALLOW_VOLUME_ATTRIBUTES_CLASSES: &str = "slateci.io/allow-volume-attributes-classes";
    /// `"true"` on a namespace that has `allow.crossNamespaceAffinity`.
    pub const ALLOW_CROSS_NAMESPACE_AFFINITY: &str = "slateci.io/allow-cross-namespace-affinity";
    /// On a namespace in which spare pods can start: the resources that they may ask for.
    pub const ALLOW_SPARE: &str = "slateci.io/allow-spare";
    /// On a namespace: the extended resources that count as the devices of a DeviceClass, in JSON.
    pub const DEVICE_ALIASES: &str = "slateci.io/device-aliases";
    /// `"true"` on a namespace whose policy has no `maxPriority`: a pod that names no class is admitted whatever the default.
    pub const ALLOW_DEFAULT_PRIORITY: &str = "slateci.io/allow-default-priority";
    /// On a system namespace: stands for the last revocation of the federation's token. On a group's: that its token was revoked too.
    pub const FEDERATION_REVOCATION: &str = "slateci.io/federation-revocation";
    /// On a namespace: a checksum of the RoleBindings that the controller has tried in vain to close or restore.
    pub const STUCK_BINDINGS: &str = "slateci.io/stuck-bindings";
    /// `"true"` or `"until-resume"` on a namespace or `Cluster` that the site has suspended with the command `suspend`.
    pub const STAY_SUSPENDED: &str = "slateci.io/stay-suspended";
    /// On a `Cluster`, with a group's name after it: the same for that group.
    pub const GROUP_STAYS_SUSPENDED: &str = "stay-suspended.slateci.io/";
    /// On a namespace: the federation's other groups whose accounts its RoleBindings name, with commas between them.
    pub const BOUND_GROUPS: &str = "slateci.io/bound-groups";
    /// On a namespace: those of them that the federation no longer has, until their accounts are out of the RoleBindings.
    pub const DEPARTED_GROUPS: &str = "slateci.io/departed-groups";
    /// On a namespace: `defaultPriorityClass`.
    pub const DEFAULT_PRIORITY_CLASS: &str = "slateci.io/default-priority-class";
    /// On a namespace: the tolerations that its allowed RuntimeClasses add, each as `CLASS:KEY:OPERATOR:VALUE:EFFECT`.
    pub const ALLOW_CLASS_TOLERATIONS: &str = "slateci.io/allow-class-tolerations";
    /// On a group's namespace: the site's classes that the group may use, in JSON.
    pub const CLASSES: &str = "slateci.io/classes";
    /// On a namespace, while the last federation's ways in are removed: the account that was replaced last, in JSON.
    pub const HANDOVER: &str = "slateci.io/handover";
    /// On a namespace that was handed over: when.
    pub const ADOPTED_AT: &str = "slateci.io/adopted-at";
    /// On a namespace: the terms that bind it and the hours used, in JSON.
    pub const TERM: &str = "slateci.io/term";
    /// On a namespace whose term has dates: what the budget holds for it, and for when, in JSON.
    pub const BOOKING: &str = "slateci.io/booking";
    /// On a namespace that is granted more than is in force: the grant and the cap of a cut, in JSON.
    pub const GRANTED: &str = "slateci.io/granted";
    /// On a namespace: the last `timeZone` of its `Cluster` that could be read, unless that is UTC.
    pub const TIME_ZONE: &str = "slateci.io/time-zone";
    /// On a namespace: its recorded hours and units of two months, in JSON.
    pub const USED: &str = "slateci.io/used";
    /// On the meter's Lease: from when storage and models have been recorded.
    pub const KINDS_SINCE: &str = "slateci.io/kinds-since";
    /// On a `Cluster`: the deadline that `reclaim --after` has set for the running notices, by resource, in JSON.
    pub const RECALL: &str = "slateci.io/recall";
    /// On a namespace whose request waits for the budget: what is asked for, in JSON.
    pub const WAITING: &str = "slateci.io/waiting";
    /// On a namespace that uses more than its grant: since when, and the deadline, by resource, in JSON.
    pub const NOTICE: &str = "slateci.io/notice";
    /// On a derived `GroupUsage`: the records that it sums up, with commas between them.
    pub const SOURCES: &str = "slateci.io/sources";
    /// On a derived `GroupUsage`: a checksum of the object and its sources, by which one that was restored or edited is told.
    pub const STAMP: &str = "slateci.io/stamp";
    /// On a `GroupUsage` that release 0.6 put in the controller's namespace: the UID of the one that it is a copy of.
    pub const COPY_OF: &str = "slateci.io/copy-of";
    /// On the meter's Lease, with a shard's number after it: that shard's heartbeat, in JSON.
    pub const SHARD: &str = "slateci.io/shard-";
    /// On a CRD: the release that wrote it.
    pub const VERSION: &str = "slateci.io/version";
}

/// The ClusterRoles that the chart installs and the controller binds.
pub mod role {
    /// The federation's rights in each of its namespaces.
    pub const FEDERATION: &str = "federation-cluster";
    /// The federation's cluster-wide read rights.
    pub const GLOBAL: &str = "federation-cluster-global";
    /// A member's rights under `access: View`.
    pub const VIEW: &str = "federation-group-view";
    /// A member's rights under `access: Edit`.
    pub const EDIT: &str = "federation-group-edit";
    /// A member's rights under `access: Admin`.
    pub const ADMIN: &str = "federation-group-admin";
    /// The controller's rights on accounts and Secrets in a system namespace.
    pub const CREDENTIALS: &str = "federation-controller-credentials";
    /// The controller's right to evict pods.
    pub const RECLAIM: &str = "federation-controller-reclaim";
}

/// The chart's ValidatingAdmissionPolicies that refuse something. Each has a binding of the same name.
pub const POLICIES: [&str; 25] = [
    "federation-controller-allow-pods",
    "federation-controller-allow-daemons",
    "federation-controller-allow-claims",
    "federation-controller-allow-devices",
    "federation-controller-allow-subresources",
    "federation-controller-allow-ingresses",
    "federation-controller-allow-routes",
    "federation-controller-allow-services",
    "federation-controller-allow-endpoints",
    "federation-controller-allow-spare-grace",
    "federation-controller-admins",
    "federation-controller-trust",
    "federation-controller-keys",
    "federation-controller-suspension",
    "federation-controller-cluster-suspension",
    "federation-controller-group-suspension",
    "federation-controller-parking",
    "federation-controller-deletion",
    "federation-controller-termination",
    "federation-controller-reclaimer",
    "federation-controller-orphan",
    "federation-controller-elsewhere",
    "federation-controller-namespaces",
    "federation-controller-bindings",
    PROBE_POLICY,
];

/// The ResourceQuota, LimitRange and NetworkPolicy of a namespace.
pub const LIMITS: &str = "slate";
/// Starts the name of each NetworkPolicy that opens published ports.
pub const PUBLISHED_PREFIX: &str = "slate-published-";
/// Where there may be spare pods, the ResourceQuota that has what the other pods request.
pub const GUARANTEED_QUOTA: &str = "slate-guaranteed";
/// The ResourceQuota of spare pods.
pub const SPARE_QUOTA: &str = "slate-spare";
/// The ResourceQuota that holds an extended resource to the grant of the DeviceClass that backs it.
pub const ALIAS_QUOTA: &str = "slate-aliases";
/// The ResourceQuota that refuses new pods under site suspension.
pub const SUSPENSION_QUOTA: &str = "slate-suspended";
/// All the ResourceQuotas that a namespace can have.
pub const QUOTAS: [&str; 5] = [
    LIMITS,
    GUARANTEED_QUOTA,
    SPARE_QUOTA,
    ALIAS_QUOTA,
    SUSPENSION_QUOTA,
];
/// The RoleBinding of a group's account.
pub const MEMBERS_BINDING: &str = "slate:members";
/// The RoleBinding of the members who may view.
pub const VIEWERS_BINDING: &str = "slate:viewers";
/// The RoleBinding of the members who may edit.
pub const EDITORS_BINDING: &str = "slate:editors";
/// The RoleBinding of the members who may also write Roles, RoleBindings and NetworkPolicies.
pub const ADMINS_BINDING: &str = "slate:admins";
/// The RoleBindings of members who work under their own names.
pub const PEOPLE_BINDINGS: [&str; 3] = [VIEWERS_BINDING, EDITORS_BINDING, ADMINS_BINDING];
/// The RoleBinding of the controller's account in a namespace that has been given notice.
pub const RECLAIMER_BINDING: &str = "slate:reclaimer";
/// The RoleBinding that gives the controller the federation's rights, while it closes or restores other bindings.
pub const CLOSER_BINDING: &str = "slate:closer";
/// All the RoleBindings that have a fixed name. The federation's has that of its namespace.
pub const BINDINGS: [&str; 7] = [
    MEMBERS_BINDING,
    VIEWERS_BINDING,
    EDITORS_BINDING,
    ADMINS_BINDING,
    CONTROLLER_BINDING,
    RECLAIMER_BINDING,
    CLOSER_BINDING,
];
/// The Lease that says since when, and until when, pods have been metered.
pub const METER_LEASE: &str = "federation-controller-meter";
/// The RoleBinding of the controller's account in a system namespace.
pub const CONTROLLER_BINDING: &str = "slate:controller";
/// With a federation's name after it, the ClusterRoleBinding that tells the API server of that federation's suspension.
pub const SUSPENSION_SIGN_PREFIX: &str = "slate:suspended:";
/// The key of the kubeconfig in its Secret.
pub const KUBECONFIG_KEY: &str = "kubeconfig";

const KUBECONFIG_SUFFIX: &str = "-kubeconfig";

/// The Secret that holds a group's kubeconfig.
pub fn kubeconfig_secret(group: &str) -> String {
    format!("{group}{KUBECONFIG_SUFFIX}")
}

/// The group whose kubeconfig a Secret of this name would hold.
pub fn group_of_secret(secret: &str) -> Option<&str> {
    secret.strip_suffix(KUBECONFIG_SUFFIX)
}

/// The Secret that holds a federation's token.
pub fn token_secret(federation: &str) -> String {
    format!("{federation}-token")
}

/// The `GroupUsage` of a namespace, for a month such as `2027-01`.
pub fn usage_record(namespace: &str, month: impl std::fmt::Display) -> String {
    format!("{namespace}.{month}")
}

/// A label selector for all that the controller made.
pub fn selector() -> String {
    format!("{}={CONTROLLER}", label::MANAGED_BY)
}

/// A label selector for all that the controller made for one federation.
pub fn selector_of(federation: &str) -> String {
    format!("{},{}={federation}", selector(), label::CLUSTER)
}

/// A label selector for the `GroupUsage`s whose hours are in no `UsageRecord`.
pub fn unimported() -> String {
    format!("{},{},!{}", selector(), label::CLUSTER, label::USAGE)
}

/// A label selector for the `GroupUsage`s in a system namespace that add up to its federation's hours.
pub fn counting() -> String {
    format!("{}!={IMPORTED}", label::USAGE)
}

/// Whether `name` could name a namespace.
pub fn is_dns_label(name: &str) -> bool {
    let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    (1..=63).contains(&name.len())
        && name.chars().all(allowed)
        && !name.starts_with('-')
        && !name.ends_with('-')
}
