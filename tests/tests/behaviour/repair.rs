//! The controller converges, and then writes nothing.

use federation_tests::address::path;
use federation_tests::manifests::binding;
use federation_tests::{Site, eventually, json};

#[test]
fn every_object_carries_the_labels_and_comes_back_when_deleted() {
    let site = Site::shared();
    let tenancy = site.register(
        "mend",
        json!({"systemQuota": {"pods": 9}, "groupDefaults": {"isolateNetwork": true}}),
    );
    tenancy.group("mend-g", json!({}));
    let of_group = [
        "resourcequotas/mend-g/slate",
        "limitranges/mend-g/slate",
        "networkpolicies/mend-g/slate",
        "rolebindings/mend-g/mend-g",
        "rolebindings/mend-g/slate:members",
        "secrets/mend/mend-g-kubeconfig",
        "serviceaccounts/mend/mend-g",
        "namespaces/mend-g",
    ];
    let of_cluster = [
        "resourcequotas/mend/slate",
        "limitranges/mend/slate",
        "rolebindings/mend/mend",
        "rolebindings/mend/slate:controller",
        "clusterrolebindings/mend",
        "secrets/mend/mend-token",
        "serviceaccounts/mend/mend",
    ];
    for address in of_group.into_iter().chain(of_cluster) {
        let uid = site.admin.uid(address);
        site.admin.delete(address);
        let metadata = site.admin.until(address, |object| {
            !object.is_null() && object["metadata"]["uid"] != uid
        })["metadata"]
            .clone();
        assert!(
            metadata["labels"]["app.kubernetes.io/managed-by"] == "federation-controller"
                && metadata["labels"]["slateci.io/cluster"] == "mend",
            "{address}"
        );
        assert_eq!(
            metadata["labels"]["slateci.io/group"] == "mend-g",
            of_group.contains(&address),
            "{address}"
        );
        assert!(metadata["ownerReferences"].is_null(), "{address}");
    }
    eventually("the kubeconfig works", || {
        tenancy.member("mend-g").can_read("mend-g")
    });
}

#[test]
fn a_changed_object_is_put_right_and_what_others_added_stays() {
    let site = Site::shared();
    let tenancy = site.register("drift", json!({}));
    tenancy.group("drift-g", json!({}));
    let changes = [
        (
            "resourcequotas/drift-g/slate",
            "/spec",
            json!({"spec": {"hard": {"pods": "999", "secrets": "1"}}}),
        ),
        (
            "limitranges/drift-g/slate",
            "/spec",
            json!({"spec": {"limits": [{"type": "Container", "max": {"cpu": "1"}}]}}),
        ),
        (
            "rolebindings/drift-g/slate:members",
            "/subjects",
            json!({"subjects": [{"kind": "Group", "name": "system:authenticated"}]}),
        ),
        (
            "rolebindings/drift-g/drift-g",
            "/metadata/labels/slateci.io~1cluster",
            json!({"metadata": {"labels": {"app.kubernetes.io/managed-by": null, "slateci.io/cluster": "other"}}}),
        ),
        (
            "clusterrolebindings/drift",
            "/subjects",
            json!({"subjects": []}),
        ),
        (
            "namespaces/drift-g",
            "/metadata/labels/pod-security.kubernetes.io~1warn",
            json!({"metadata": {"labels": {"pod-security.kubernetes.io/warn": null}}}),
        ),
        (
            "clusternss/drift/drift-g",
            "/metadata/finalizers",
            json!({"metadata": {"finalizers": null}}),
        ),
    ];
    for (address, field, mut patch) in changes {
        let before = site.admin.get(address).pointer(field).cloned();
        (
            patch["metadata"]["labels"]["team"],
            patch["metadata"]["annotations"]["note"],
        ) = ("blue".into(), "mine".into());
        site.admin.patch(address, patch);
        let after = site
            .admin
            .until(address, |object| object.pointer(field) == before.as_ref());
        assert!(
            after["metadata"]["labels"]["team"] == "blue"
                && after["metadata"]["annotations"]["note"] == "mine",
            "{address}"
        );
    }
    tenancy.slate.patch(
        "secrets/drift/drift-g-kubeconfig",
        json!({"stringData": {"kubeconfig": "nonsense"}, "immutable": true}),
    );
    eventually("the kubeconfig works", || {
        site.admin
            .secret("drift", "drift-g-kubeconfig", "kubeconfig")
            != "nonsense"
            && tenancy.member("drift-g").can_read("drift-g")
    });

    let status = site.admin.get("clusternss/drift/drift-g")["status"].clone();
    site.admin
        .patch("clusternss/drift/drift-g/status", json!({"status": null}));
    site.admin.until("clusternss/drift/drift-g", |group| {
        group["status"]["quota"] == status["quota"]
            && group["status"]["credentialExpiry"].is_string()
    });
}

#[test]
fn a_restart_mends_what_happened_meanwhile_and_otherwise_only_reads() {
    let site = Site::private();
    let controller = site.controller("");
    let tenancy = site.register("still", json!({"budget": {"cpu": "2000m"}, "groupDefaults": {"quota": {"cpu": "1000m", "memory": "1.5Gi"}, "isolateNetwork": true}}));
    ["still-a", "still-b"]
        .iter()
        .for_each(|group| tenancy.group(group, json!({})));
    controller.stop();
    site.admin.delete("rolebindings/still-a/slate:members");
    site.admin.create(
        "rolebindings/still-a/slate:members",
        binding("admin", "still", "still-a"),
    );
    let controller = site.controller("");
    site.admin
        .until("rolebindings/still-a/slate:members", |binding| {
            binding["roleRef"]["name"] == "federation-group-view"
        });
    site.admin.until("clusters/still", |cluster| {
        cluster["status"]["reservations"]["groups"].is_null()
    });

    site.until_settled("");
    assert!(controller.stop());
    let before = site.requests().len();
    let controller = site.controller("");
    eventually("it has looked at everything", || {
        controller.metric("reconciles_total") >= 3.0
    });
    assert_eq!(controller.metric("unreadable_total"), 0.0);
    let since = site.until_settled("").split_off(before);
    assert!(
        since
            .iter()
            .all(|request| request.starts_with("list")
                || request.starts_with("get /apis/apiextensions")),
        "{since:?}"
    );
}

#[test]
fn an_error_that_a_replica_reported_as_it_left_does_not_stay() {
    let site = Site::shared();
    let tenancy = site.register("parting", json!({}));
    tenancy.group("parting-g", json!({}));
    let marker = site.register("after-parting", json!({}));
    for owner in [tenancy.cluster(), tenancy.address("parting-g")] {
        // No reconcile that is still due may mend it by chance. The other Cluster's timers ring after those of this one.
        site.until_settled("parting");
        site.admin.until_reconciled(&marker.cluster());
        let mut conditions = site.admin.get(&owner)["status"]["conditions"].take();
        let mut all = conditions.as_array_mut().unwrap().iter_mut();
        let ready = all.find(|condition| condition["type"] == "Ready").unwrap();
        ready["status"] = "False".into();
        ready["reason"] = "ApiError".into();
        let status = format!("{}/status", path(&owner));
        let patch = json!({"status": {"conditions": conditions}});
        site.admin.request("PATCH", &status, &patch).unwrap();
        site.admin.until_reason(&owner, "Provisioned");
    }
}

#[test]
fn an_error_that_lasts_is_reported_and_holds_up_nobody_else() {
    let site = Site::shared();
    // The quota leaves no room for the controller's own bindings.
    let tenancy = site.register("erring", json!({}));
    tenancy.ask(
        "erring-bad",
        json!({"quota": {"count/rolebindings.rbac.authorization.k8s.io": 0}}),
    );
    let message = tenancy.until("erring-bad", "ApiError");
    assert!(
        message.contains("cannot create RoleBinding erring-bad/")
            && message.contains("exceeded quota"),
        "{message}"
    );
    assert!(site.admin.get(&tenancy.address("erring-bad"))["spec"]["Namespace"].is_null());
    tenancy.group("erring-good", json!({}));
    tenancy.change("erring-bad", json!({"quota": null}));
    tenancy.until("erring-bad", "Provisioned");
}
