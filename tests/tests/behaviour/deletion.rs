//! Data is deleted only on purpose.

use federation_tests::manifests::{cpus, pod, stuck, unstuck};
use federation_tests::{Site, Tenancy, eventually, json};

fn with_data(site: &Site, name: &str, spec: federation_tests::Value) -> (Tenancy, String) {
    let tenancy = site.register(name, spec);
    let group = format!("{name}-g");
    tenancy.group(&group, cpus(3));
    tenancy
        .slate
        .create(&format!("configmaps/{group}/data"), json!({}));
    (tenancy, group)
}

fn assert_parked(tenancy: &Tenancy, group: &str) {
    tenancy.until_parked(group);
    assert!(
        tenancy.admin.exists(&format!("configmaps/{group}/data"))
            && tenancy
                .admin
                .list(&format!("rolebindings/{group}"))
                .is_empty()
    );
    assert_eq!(tenancy.hard(group)["requests.cpu"], "3");
}

#[test]
fn deleting_a_cluster_deletes_its_groups_and_then_itself() {
    let site = Site::shared();
    let (tenancy, group) = with_data(site, "entire", json!({}));
    tenancy.group("entire-first", json!({}));
    tenancy.slate.delete(&tenancy.address("entire-first"));
    site.admin.until_gone(&tenancy.address("entire-first"));
    for address in [
        "namespaces/entire-first",
        "serviceaccounts/entire/entire-first",
        "secrets/entire/entire-first-kubeconfig",
    ] {
        assert!(!site.admin.exists(address), "{address}");
    }
    site.admin.delete("clusters/entire");
    site.admin.until_gone("clusters/entire");
    for address in [
        &format!("namespaces/{group}"),
        "namespaces/entire",
        "clusterrolebindings/entire",
    ] {
        assert!(!site.admin.exists(address), "{address}");
    }
}

#[test]
fn a_foreign_finalizer_is_named_and_not_forced_and_a_new_request_waits() {
    let site = Site::shared();
    let (tenancy, group) = with_data(site, "held", json!({}));
    let first = site.admin.uid("namespaces/held-g");
    tenancy.slate.patch("configmaps/held-g/data", stuck());
    tenancy.slate.delete(&tenancy.address(&group));
    eventually("the condition names it", || {
        tenancy
            .until(&group, "Terminating")
            .contains("example.org/hold")
    });

    tenancy.slate.patch(&tenancy.address(&group), unstuck());
    tenancy.ask(&group, json!({}));
    tenancy.until(&group, "Terminating");
    site.admin.patch("configmaps/held-g/data", unstuck());
    tenancy.until(&group, "Provisioned");
    assert_ne!(site.admin.uid("namespaces/held-g"), first);
}

#[test]
fn retain_parks_and_new_owners_take_everything_back_with_the_same_tokens() {
    let site = Site::shared();
    let (tenancy, group) = with_data(site, "retain", json!({"deletionPolicy": "Retain"}));
    let member = tenancy.member(&group);
    tenancy.slate.create("pods/retain-g/app", pod(json!({})));
    tenancy.slate.delete(&tenancy.address(&group));
    site.admin.until_gone(&tenancy.address(&group));
    assert_parked(&tenancy, &group);
    tenancy.group(&group, cpus(3));
    eventually("the member is back", || member.can_read(&group));

    site.admin.delete("clusters/retain");
    site.admin.until_gone("clusters/retain");
    assert_parked(&tenancy, &group);
    tenancy.until_parked("retain");
    assert!(!site.admin.exists("clusterrolebindings/retain"));

    assert_eq!(
        site.register("retain", json!({})).slate.token,
        tenancy.slate.token
    );
    tenancy.until(&group, "Provisioned");
    eventually("all is back", || {
        tenancy.slate.try_get("pods/retain-g/app").is_ok() && member.can_read(&group)
    });
    assert!(
        site.admin.get("namespaces/retain-g")["metadata"]["labels"]["slateci.io/parked"].is_null()
    );
}

#[test]
fn a_deleted_clusters_namespace_is_parked_while_one_of_its_groups_is() {
    let site = Site::shared();
    let (tenancy, group) = with_data(site, "vanish", json!({}));
    tenancy.set(json!({"deletionPolicy": "Retain"}));
    tenancy.slate.delete(&tenancy.address(&group));
    site.admin.until_gone(&tenancy.address(&group));
    tenancy.set(json!({"deletionPolicy": "Delete"}));
    site.admin.delete("clusters/vanish");
    site.admin.until_gone("clusters/vanish");
    assert_parked(&tenancy, &group);
    tenancy.until_parked("vanish");
}

#[test]
fn a_group_deleted_under_site_suspension_is_parked_and_stays_suspended() {
    let site = Site::shared();
    let (tenancy, group) = with_data(site, "evidence", json!({}));
    tenancy.set(json!({"groups": {&group: {"suspended": true}}}));
    tenancy.slate.delete(&tenancy.address(&group));
    site.admin.until_gone(&tenancy.address(&group));
    assert_parked(&tenancy, &group);
    assert!(
        site.admin
            .exists("resourcequotas/evidence-g/slate-suspended")
    );
}

#[test]
fn deleting_the_system_namespace_parks_the_groups() {
    let site = Site::shared();
    let (tenancy, group) = with_data(site, "homeless", json!({}));
    site.admin.delete("namespaces/homeless");
    assert_parked(&tenancy, &group);
    tenancy.until_event("homeless", "TokenChanged");
    site.tenancy("homeless").group(&group, json!({}));
    assert!(site.admin.exists("configmaps/homeless-g/data"));
}

#[test]
fn an_admin_keeps_a_namespace_by_removing_the_marks() {
    let site = Site::shared();
    let (tenancy, group) = with_data(site, "kept", json!({}));
    site.admin
        .run("kubectl label namespace kept-g app.kubernetes.io/managed-by- slateci.io/cluster- slateci.io/group-")
        .unwrap();
    site.admin.delete("resourcequotas/kept-g/slate");
    tenancy.slate.delete(&tenancy.address(&group));
    site.admin.until_gone(&tenancy.address(&group));
    assert_eq!(
        site.admin.get("namespaces/kept-g")["status"]["phase"],
        "Active"
    );
    assert!(!site.admin.exists("resourcequotas/kept-g/slate"));
}

#[test]
fn deleting_either_crd_parks_the_namespaces_with_their_data() {
    let site = Site::private();
    for (name, crd) in [("crd-a", "clusternss"), ("crd-b", "clusters")] {
        let controller = site.controller("");
        let (tenancy, group) = with_data(&site, name, json!({}));
        let crd = format!("customresourcedefinitions/{crd}.slateci.io");
        site.admin.delete(&crd);
        site.admin.until_gone(&crd);
        assert_parked(&tenancy, &group);
        assert_eq!(
            site.admin.get(&format!("namespaces/{name}"))["status"]["phase"],
            "Active"
        );
        assert!(controller.stop());
    }
}

#[test]
fn objects_that_went_while_the_controller_was_down_leave_parked_namespaces() {
    let site = Site::private();
    let controller = site.controller("");
    let (tenancy, group) = with_data(&site, "absent", json!({}));
    controller.stop();
    for address in [tenancy.address(&group), tenancy.cluster()] {
        site.admin.delete(&address);
        site.admin.patch(&address, unstuck());
    }
    let _controller = site.controller("");
    assert_parked(&tenancy, &group);
    tenancy.until_parked("absent");
    site.admin.until_gone("clusterrolebindings/absent");
}

#[test]
fn the_condition_says_how_to_find_a_pod_that_holds_up_a_deletion() {
    let site = Site::shared();
    let (tenancy, group) = with_data(site, "clung", json!({}));
    tenancy.slate.create("pods/clung-g/limpet", pod(json!({})));
    tenancy.slate.patch("pods/clung-g/limpet", stuck());
    tenancy.slate.delete(&tenancy.address(&group));
    let message = tenancy.until(&group, "Terminating");
    let found = site
        .admin
        .run(&message[message.find("kubectl").unwrap()..])
        .unwrap();
    federation_tests::assert_has(&found, &["limpet", "example.org/hold"]);
}
