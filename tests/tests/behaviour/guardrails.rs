//! Pod security, network isolation and access apply at once, and go when their setting does.

use federation_tests::manifests::{pod, privileged_pod};
use federation_tests::{Actor, Site, eventually, json};

fn admits_privileged(actor: &Actor, namespace: &str) -> bool {
    let mut pod = privileged_pod();
    pod["metadata"] = json!({"name": "root"});
    match actor.request(
        "POST",
        &format!("/api/v1/namespaces/{namespace}/pods?dryRun=All"),
        &pod,
    ) {
        Err(refusal) if refusal.message.contains("violates PodSecurity") => false,
        answer => answer.is_ok() || panic!("{answer:?}"),
    }
}

#[test]
fn baseline_is_enforced_until_the_site_sets_another_level() {
    let site = Site::shared();
    let tenancy = site.register("psa", json!({}));
    ["psa-a", "psa-b"]
        .iter()
        .for_each(|group| tenancy.group(group, json!({})));
    let labels = site.admin.get("namespaces/psa-a")["metadata"]["labels"].clone();
    assert!(
        labels["pod-security.kubernetes.io/warn"] == "baseline"
            && labels["pod-security.kubernetes.io/audit"] == "baseline"
    );
    let admitted =
        || ["psa", "psa-a", "psa-b"].map(|namespace| admits_privileged(&tenancy.slate, namespace));
    assert_eq!(admitted(), [false; 3]);
    tenancy
        .set(json!({"groupDefaults": {"podSecurity": "privileged"}, "groups": {"psa-b": {"podSecurity": "baseline"}}}));
    eventually("the default covers the system namespace too", || {
        admitted() == [true, true, false]
    });
    tenancy.set(json!({"groupDefaults": null, "groups": null}));
    eventually("baseline is back", || admitted() == [false; 3]);
}

#[test]
fn access_changes_at_once() {
    let site = Site::shared();
    let tenancy = site.register("access", json!({}));
    tenancy.group("access-g", json!({}));
    let member = tenancy.member("access-g");
    eventually("the member reads", || member.can_read("access-g"));
    assert!(!member.can_write("access-g"));

    tenancy.set(json!({"groups": {"access-g": {"access": "Edit"}}}));
    eventually("the member writes", || member.can_write("access-g"));
    assert!(!admits_privileged(&member, "access-g"));
    member.create("pods/access-g/plain", pod(json!({})));

    tenancy.set(json!({"groups": {"access-g": {"access": "None"}}}));
    site.admin.until(&tenancy.address("access-g"), |group| {
        group["status"]["kubeconfigSecret"].is_null()
    });
    assert!(
        !member.can_read("access-g") && !site.admin.exists("secrets/access/access-g-kubeconfig")
    );
    assert!(tenancy.slate.can_write("access-g"));

    tenancy.set(json!({"groups": null}));
    site.admin.until(&tenancy.address("access-g"), |group| {
        group["status"]["kubeconfigSecret"].is_string()
    });
    eventually("View is back", || {
        tenancy.member("access-g").can_read("access-g")
    });
    assert!(!tenancy.member("access-g").can_write("access-g"));
}

#[test]
fn isolation_admits_the_group_and_the_system_namespace_and_comes_back_if_deleted() {
    let site = Site::shared();
    let tenancy = site.register("net", json!({"groupDefaults": {"isolateNetwork": true}}));
    tenancy.group("net-g", json!({}));
    let from = json!([{"podSelector": {}}, {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "net"}}}]);
    let expected =
        json!({"podSelector": {}, "policyTypes": ["Ingress"], "ingress": [{"from": from}]});
    assert_eq!(
        site.admin.get("networkpolicies/net-g/slate")["spec"],
        expected
    );
    tenancy.slate.patch(
        "networkpolicies/net-g/slate",
        json!({"spec": {"ingress": [{}]}}),
    );
    site.admin.until("networkpolicies/net-g/slate", |policy| {
        policy["spec"] == expected
    });
    tenancy.slate.delete("networkpolicies/net-g/slate");
    site.admin.until("networkpolicies/net-g/slate", |policy| {
        policy["spec"] == expected
    });
    tenancy.set(json!({"groups": {"net-g": {"isolateNetwork": false}}}));
    site.admin.until_gone("networkpolicies/net-g/slate");
}
