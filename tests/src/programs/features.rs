//! What differs between the releases of Kubernetes that the tests run.

use super::kubernetes_is_at_least;

/// Whether a plain API server has MutatingAdmissionPolicies, so that the chart fills pods in.
pub fn mutates_by_default() -> bool {
    kubernetes_is_at_least(36)
}

/// The flags that have the API server serve MutatingAdmissionPolicies.
pub fn mutating_policies() -> &'static [&'static str] {
    assert!(
        kubernetes_is_at_least(34),
        "this test needs Kubernetes 1.34 or later"
    );
    if mutates_by_default() {
        return &[];
    }
    &[
        "--feature-gates=MutatingAdmissionPolicy=true",
        "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
    ]
}

/// The flags that turn Dynamic Resource Allocation off in the controller manager. From 1.35 only an emulation of 1.34 can do that.
pub fn manager_without_device_classes() -> Vec<&'static str> {
    let gates = "--feature-gates=DynamicResourceAllocation=false,DRAExtendedResource=false,DRAAdminAccess=false,\
                 DRAPrioritizedList=false,DRAResourceClaimDeviceStatus=false,DRASchedulerFilterTimeout=false";
    if kubernetes_is_at_least(35) {
        vec!["--emulated-version=1.34", gates]
    } else {
        vec![gates]
    }
}

/// The flags that leave the API server with no DeviceClasses, like that of Kubernetes 1.33.
pub fn without_device_classes() -> Vec<&'static str> {
    let mut flags = manager_without_device_classes();
    flags.push("--runtime-config=resource.k8s.io/v1=false");
    flags
}
