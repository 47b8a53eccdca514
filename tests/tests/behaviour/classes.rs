//! What tenants get from the site's classes, and what they are told of them.

use federation_tests::manifests::{pod, with};
use federation_tests::{Site, Value, assert_has, eventually, json};

fn pod_with(spec: Value) -> Value {
    with(pod(json!({})), json!({"spec": spec}))
}

#[test]
fn a_runtime_class_brings_its_own_tolerations_and_no_others() {
    let site = Site::private();
    let _controller = site.controller("");
    let toleration = json!({"key": "sandbox", "value": "gvisor", "effect": "NoSchedule"});
    site.admin
        .create("runtimeclasses/plain", json!({"handler": "runc"}));
    let allow = json!({"runtimeClasses": ["gvisor", "plain"]});
    let tenancy = site.register("f", json!({"groupDefaults": {"allow": allow}}));
    tenancy.group("g", json!({}));
    // The class comes after the group.
    let class = json!({"handler": "runsc", "scheduling": {"tolerations": [toleration]}});
    site.admin.create("runtimeclasses/gvisor", class);
    let sandboxed = pod_with(json!({"runtimeClassName": "gvisor"}));
    let created = eventually("the pod is admitted", || {
        tenancy
            .slate
            .try_create("pods/g/sandboxed", sandboxed.clone())
    });
    assert_has(&created["spec"]["tolerations"].to_string(), &["sandbox"]);
    assert_eq!(site.admin.findings("", "allow.tolerations"), [""; 0]);

    let wider = json!({"key": "sandbox", "operator": "Exists"});
    for spec in [
        json!({"tolerations": [toleration]}),
        json!({"tolerations": [toleration], "runtimeClassName": "plain"}),
        json!({"tolerations": [wider], "runtimeClassName": "gvisor"}),
    ] {
        let said = tenancy.slate.objections("pods/g", pod_with(spec));
        assert_has(&said, &["Failure", "allow.tolerations"]);
    }
    site.admin
        .patch("runtimeclasses/gvisor", json!({"scheduling": null}));
    let own = with(sandboxed, json!({"spec": {"tolerations": [toleration]}}));
    tenancy
        .slate
        .until_refused("pods/g", &own, &["allow.tolerations"]);
}

#[test]
fn the_site_can_add_a_toleration_to_a_pod_that_exists_and_a_tenant_cannot() {
    let site = Site::shared();
    let tenancy = site.register("ungate", json!({}));
    tenancy.group("ungate-g", json!({}));
    let gated = pod_with(json!({"schedulingGates": [{"name": "example.org/queue"}]}));
    let mut stored = tenancy.slate.create("pods/ungate-g/job", gated);
    let flavor = json!({"key": "example.org/flavor", "operator": "Exists"});
    let mut tolerations = stored["spec"]["tolerations"].take();
    tolerations.as_array_mut().unwrap().push(flavor.clone());
    let ungating = json!({"spec": {"schedulingGates": null, "tolerations": tolerations}});
    let refusal = tenancy
        .slate
        .try_patch("pods/ungate-g/job", ungating.clone());
    assert_has(&refusal.unwrap_err().message, &["allow.tolerations"]);
    site.admin.patch("pods/ungate-g/job", ungating);

    // Kubernetes' controllers have the site's rights, and create what tenants have written.
    let new = pod_with(json!({"tolerations": [flavor]}));
    assert_has(
        &site.admin.objections("pods/ungate-g", new),
        &["Failure", "allow.tolerations"],
    );
}

#[test]
fn a_members_status_lists_the_classes_that_she_may_use() {
    let site = Site::private();
    let _controller = site.controller("");
    let allow = json!({"storageClasses": ["scratch", "fast", "missing"], "maxPriority": 10});
    let tenancy = site.register("f", json!({"groupDefaults": {"allow": allow}}));
    tenancy.group("g", json!({}));
    let member = tenancy.member("g");
    assert_has(&member.says("status"), &["StorageClass: none"]);

    let default = json!({"annotations": {"storageclass.kubernetes.io/is-default-class": "true"}});
    for (name, metadata) in [
        ("scratch", default),
        ("fast", json!({})),
        ("private", json!({})),
    ] {
        let class = json!({"metadata": metadata, "provisioner": "example.org/disk"});
        site.admin.create(&format!("storageclasses/{name}"), class);
    }
    site.admin.create(
        "ingressclasses/public",
        json!({"spec": {"controller": "example.org/ingress"}}),
    );
    site.admin
        .create("priorityclasses/urgent", json!({"value": 11}));
    site.admin
        .create("priorityclasses/usual", json!({"value": 10}));
    let listed =
        "StorageClass: fast, scratch (the default) IngressClass: public PriorityClass: usual";
    eventually("the status has them", || {
        let said = member.says("status");
        said.contains(listed).then_some(()).ok_or(said)
    });
    site.until_settled("g");
}
