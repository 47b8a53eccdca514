//! Objects have addresses such as `namespaces/atlas` and `secrets/atlas/password`.

const RBAC: &str = "rbac.authorization.k8s.io/v1";
const GATEWAY: &str = "gateway.networking.k8s.io/v1";
const ADMISSION: &str = "admissionregistration.k8s.io/v1";
/// Plural, API version, kind, and whether it is namespaced.
const KINDS: &[(&str, &str, &str, bool)] = &[
    ("clusters", "slateci.io/v1alpha2", "Cluster", false),
    ("clusternss", "slateci.io/v1alpha2", "ClusterNS", true),
    ("clusterviews", "slateci.io/v1alpha2", "ClusterView", true),
    ("groupusages", "slateci.io/v1alpha2", "GroupUsage", true),
    ("usagerecords", "slateci.io/v1alpha2", "UsageRecord", false),
    ("clusters.nrp", "nrp-nautilus.io/v1alpha1", "Cluster", false),
    (
        "clusternamespaces",
        "nrp-nautilus.io/v1alpha1",
        "ClusterNamespace",
        true,
    ),
    (
        "customresourcedefinitions",
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        false,
    ),
    (
        "validatingwebhookconfigurations",
        ADMISSION,
        "ValidatingWebhookConfiguration",
        false,
    ),
    (
        "mutatingwebhookconfigurations",
        ADMISSION,
        "MutatingWebhookConfiguration",
        false,
    ),
    (
        "validatingadmissionpolicies",
        ADMISSION,
        "ValidatingAdmissionPolicy",
        false,
    ),
    (
        "validatingadmissionpolicybindings",
        ADMISSION,
        "ValidatingAdmissionPolicyBinding",
        false,
    ),
    ("namespaces", "v1", "Namespace", false),
    ("nodes", "v1", "Node", false),
    ("configmaps", "v1", "ConfigMap", true),
    ("endpoints", "v1", "Endpoints", true),
    (
        "endpointslices",
        "discovery.k8s.io/v1",
        "EndpointSlice",
        true,
    ),
    ("httproutes", GATEWAY, "HTTPRoute", true),
    ("grpcroutes", GATEWAY, "GRPCRoute", true),
    ("tlsroutes", GATEWAY, "TLSRoute", true),
    ("gateways", GATEWAY, "Gateway", true),
    ("listenersets", GATEWAY, "ListenerSet", true),
    ("persistentvolumes", "v1", "PersistentVolume", false),
    (
        "resourceclaims",
        "resource.k8s.io/v1",
        "ResourceClaim",
        true,
    ),
    (
        "resourceclaimtemplates",
        "resource.k8s.io/v1",
        "ResourceClaimTemplate",
        true,
    ),
    (
        "resourceslices",
        "resource.k8s.io/v1",
        "ResourceSlice",
        false,
    ),
    ("jobs", "batch/v1", "Job", true),
    ("events", "v1", "Event", true),
    ("limitranges", "v1", "LimitRange", true),
    (
        "persistentvolumeclaims",
        "v1",
        "PersistentVolumeClaim",
        true,
    ),
    ("pods", "v1", "Pod", true),
    ("resourcequotas", "v1", "ResourceQuota", true),
    ("secrets", "v1", "Secret", true),
    ("serviceaccounts", "v1", "ServiceAccount", true),
    ("services", "v1", "Service", true),
    ("deployments", "apps/v1", "Deployment", true),
    ("daemonsets", "apps/v1", "DaemonSet", true),
    ("statefulsets", "apps/v1", "StatefulSet", true),
    ("cronjobs", "batch/v1", "CronJob", true),
    ("ingresses", "networking.k8s.io/v1", "Ingress", true),
    (
        "ingressclasses",
        "networking.k8s.io/v1",
        "IngressClass",
        false,
    ),
    ("storageclasses", "storage.k8s.io/v1", "StorageClass", false),
    (
        "priorityclasses",
        "scheduling.k8s.io/v1",
        "PriorityClass",
        false,
    ),
    ("runtimeclasses", "node.k8s.io/v1", "RuntimeClass", false),
    ("deviceclasses", "resource.k8s.io/v1", "DeviceClass", false),
    ("leases", "coordination.k8s.io/v1", "Lease", true),
    (
        "networkpolicies",
        "networking.k8s.io/v1",
        "NetworkPolicy",
        true,
    ),
    (
        "poddisruptionbudgets",
        "policy/v1",
        "PodDisruptionBudget",
        true,
    ),
    ("roles", RBAC, "Role", true),
    ("rolebindings", RBAC, "RoleBinding", true),
    ("clusterroles", RBAC, "ClusterRole", false),
    ("clusterrolebindings", RBAC, "ClusterRoleBinding", false),
];

/// The URL path of an address.
pub fn path(address: &str) -> String {
    let (plural, version, _, namespaced) = kind(address);
    let (address, query) = address.split_at(address.find('?').unwrap_or(address.len()));
    let mut parts = address.split('/').skip(1);
    let namespace = if namespaced {
        parts
            .next()
            .map(|namespace| format!("/namespaces/{namespace}"))
    } else {
        None
    };
    let rest: String = parts.flat_map(|part| ["/", part]).collect();
    let root = if version == "v1" { "api" } else { "apis" };
    format!(
        "/{root}/{version}{}/{}{rest}{query}",
        namespace.unwrap_or_default(),
        plural.trim_end_matches(".nrp")
    )
}

pub(crate) fn kind(address: &str) -> (&'static str, &'static str, &'static str, bool) {
    KINDS
        .iter()
        .copied()
        .find(|(plural, ..)| address.split(['/', '?']).next() == Some(plural))
        .unwrap_or_else(|| panic!("{address} is of an unknown kind"))
}
