//! Suspension is reversible and deletes nothing.

use federation_tests::manifests::{binding, pod, stuck};
use federation_tests::{Site, eventually, json};

#[test]
fn suspending_a_clusterns_only_shuts_out_its_members() {
    let tenancy = Site::shared().register("pause", json!({}));
    tenancy.group("pause-g", json!({}));
    let member = tenancy.member("pause-g");
    tenancy.change("pause-g", json!({"suspended": true}));
    tenancy.until("pause-g", "Suspended");
    eventually("the member is out", || !member.can_read("pause-g"));
    tenancy
        .slate
        .create("pods/pause-g/still-fine", pod(json!({})));
    tenancy.change("pause-g", json!({"suspended": null}));
    eventually("the same token works", || member.can_read("pause-g"));
}

#[test]
fn site_suspension_of_a_group_stops_new_pods_and_every_tenant_write() {
    let site = Site::shared();
    let tenancy = site.register("halt", json!({"groupDefaults": {"access": "Edit"}}));
    ["halt-g", "halt-free"]
        .iter()
        .for_each(|group| tenancy.group(group, json!({"quota": {"resourcequotas": 1}})));
    let slate = &tenancy.slate;
    let member = tenancy.member("halt-g");
    slate.create("pods/halt-g/app", pod(json!({})));
    // Ways to outlast it: that quota, finalizers on our bindings, and bindings for accounts here and elsewhere.
    for name in ["halt-g", "slate:members"].iter() {
        slate.patch(&format!("rolebindings/halt-g/{name}"), stuck());
    }
    let sleepers = ["halt-g", "halt-free", "halt"].map(|home| {
        slate.create(&format!("serviceaccounts/{home}/sleeper"), json!({}));
        // This role has more than the federation's, so the binding stays open and only admission stops it.
        site.admin.create(
            &format!("rolebindings/halt-g/from-{home}"),
            binding("cluster-admin", home, "sleeper"),
        );
        site.admin.as_account(home, "sleeper")
    });
    site.admin
        .create("serviceaccounts/default/halt-operator", json!({}));
    site.admin.create(
        "clusterrolebindings/halt-operator",
        binding("edit", "default", "halt-operator"),
    );
    let operator = site.admin.as_account("default", "halt-operator");

    tenancy.set(json!({"groups": {"halt-g": {"suspended": true}}}));
    tenancy.until("halt-g", "Suspended");
    eventually("our bindings are gone", || {
        !slate.can_read("halt-g") && !member.can_read("halt-g")
    });
    assert!(
        site.admin
            .try_create("pods/halt-g/new", pod(json!({})))
            .unwrap_err()
            .message
            .contains("slate-suspended")
    );
    for sleeper in &sleepers {
        assert!(sleeper.can_read("halt-g"), "admission never sees reads");
        assert!(!sleeper.can_write("halt-g"));
        let exec = sleeper.request(
            "POST",
            "/api/v1/namespaces/halt-g/pods/app/exec?command=sh&stdout=1",
            &json!(null),
        );
        for refused in [
            exec,
            sleeper.try_delete("pods/halt-g/app"),
            sleeper.try_patch("pods/halt-g/app", stuck()),
            sleeper.request("DELETE", "/api/v1/namespaces/halt-g/pods", &json!(null)),
        ] {
            assert!(
                refused
                    .unwrap_err()
                    .message
                    .contains("the site has suspended namespace halt-g")
            );
        }
    }
    assert!(
        operator.can_write("halt-g")
            && site.admin.can_write("halt-g")
            && slate.can_write("halt-free")
    );
    tenancy.change("halt-g", json!({"suspended": false}));
    tenancy.until("halt-g", "Suspended");

    tenancy.set(json!({"groups": null}));
    eventually("the same tokens work", || {
        slate.can_write("halt-g") && member.try_create("pods/halt-g/new", pod(json!({}))).is_ok()
    });
    assert!(site.admin.exists("pods/halt-g/app"));
}

#[test]
fn suspending_the_cluster_covers_every_namespace_and_the_cluster_binding() {
    let site = Site::shared();
    let tenancy = site.register("stop", json!({}));
    tenancy.group("stop-g", json!({}));
    let slate = &tenancy.slate;
    let member = tenancy.member("stop-g");
    slate.create(
        "rolebindings/stop/spare",
        binding("federation-cluster", "stop", "stop"),
    );
    tenancy.set(json!({"suspended": true}));
    site.admin.until_reason("clusters/stop", "Suspended");
    tenancy.until("stop-g", "Suspended");
    eventually("all access is gone", || {
        slate.try_get("nodes").is_err() && !slate.can_read("stop-g") && !member.can_read("stop-g")
    });
    assert!(
        site.admin
            .try_create("pods/stop/new", pod(json!({})))
            .is_err()
    );
    assert!(
        slate
            .try_create("clusternss/stop/stop-own", json!({}))
            .is_err()
    );
    site.admin.create("clusternss/stop/stop-new", json!({}));
    tenancy.until("stop-new", "Suspended");
    assert!(!site.admin.exists("namespaces/stop-new"));

    // A token can be revoked meanwhile.
    site.admin.patch(
        "clusternss/stop/stop-g",
        json!({"spec": {"credentialsRevision": 1}}),
    );
    eventually("the member's token is replaced", || {
        tenancy.member("stop-g").token != member.token
    });
    tenancy.set(json!({"suspended": false}));
    eventually("the federation's token works", || {
        slate.try_get("nodes").is_ok() && slate.can_write("stop-g") && slate.can_write("stop-new")
    });
}

#[test]
fn a_namespace_that_is_not_ours_is_neither_parked_nor_suspended_with_a_cluster() {
    let site = Site::shared();
    let tenancy = site.register("alike", json!({}));
    tenancy.group("alike-g", json!({}));
    let make = |name: &str, labels| {
        site.admin.create(
            &format!("namespaces/{name}"),
            json!({"metadata": {"labels": labels}}),
        )
    };
    make(
        "alike-home",
        json!({"slateci.io/cluster": "alike", "slateci.io/group": "alike-home", "slateci.io/parked": "true"}),
    );
    site.admin
        .create("serviceaccounts/alike-home/worker", json!({}));
    for namespace in ["alike-home", "alike-g"] {
        site.admin.create(
            &format!("rolebindings/{namespace}/worker"),
            binding("edit", "alike-home", "worker"),
        );
    }
    let worker = site.admin.as_account("alike-home", "worker");
    eventually("it works in both", || {
        worker.can_write("alike-home") && worker.can_write("alike-g")
    });

    tenancy.set(json!({"suspended": true}));
    site.admin.until_reason(&tenancy.cluster(), "Suspended");
    eventually("it is shut out of ours", || !worker.can_write("alike-g"));
    assert!(worker.can_write("alike-home"));
}
