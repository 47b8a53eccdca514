//! A parked namespace goes to another federation.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use federation_tests::manifests::{binding, budget, cpus, handed_to, token_secret, with};
use federation_tests::watch::watch;
use federation_tests::{Site, Tenancy, assert_has, eventually, json};

/// A federation that keeps its groups' data, with a group of 2 CPUs.
fn giver(site: &Site, name: &str, group: &str) -> Tenancy {
    let old = site.register(name, json!({"deletionPolicy": "Retain"}));
    old.group(group, cpus(2));
    old.slate
        .create(&format!("configmaps/{group}/data"), json!({}));
    old
}

fn park(old: &Tenancy, group: &str) {
    old.slate.delete(&old.address(group));
    old.until_parked(group);
}

#[test]
fn it_takes_one_step_keeps_its_limits_and_leaves_no_way_back_in() {
    let site = Site::shared();
    let old = giver(site, "giver", "given");
    let app = json!({"imagePullSecrets": [{"name": "pull"}]});
    old.slate.create("serviceaccounts/given/app", app);
    old.slate.create("serviceaccounts/giver/friend", json!({}));
    old.slate
        .create("rolebindings/given/app", binding("view", "given", "app"));
    old.slate.create(
        "rolebindings/given/friend",
        binding("view", "giver", "friend"),
    );
    old.slate
        .create("secrets/given/lasting", token_secret("app"));
    site.admin.until("secrets/given/lasting", |secret| {
        secret["data"]["token"].is_string()
    });
    let ways_in = [
        old.slate.clone(),
        old.member("given"),
        old.slate.as_account("giver", "friend"),
        old.slate.as_account("given", "app"),
        site.admin
            .with_token(&site.admin.secret("given", "lasting", "token"), "given"),
    ];
    eventually("all work", || ways_in.iter().all(|it| it.can_read("given")));
    park(&old, "given");

    let was_unlimited = Arc::new(AtomicBool::new(false));
    let note = was_unlimited.clone();
    let _watching = watch(&site.admin, "resourcequotas/given", move |event, quota| {
        if quota["metadata"]["name"] == "slate"
            && (event == "DELETED" || quota["spec"]["hard"]["requests.cpu"].is_null())
        {
            note.store(true, Relaxed);
        }
    });
    let new = site.register("taker", json!({"namespacePrefix": "taker-"}));
    site.admin.patch("namespaces/given", handed_to("taker"));
    new.group("given", json!({}));
    assert_eq!(new.hard("given")["requests.cpu"], "32");
    assert!(!was_unlimited.load(Relaxed));
    assert!(new.slate.try_get("configmaps/given/data").is_ok());
    eventually("no old way in works", || {
        ways_in.iter().all(|it| !it.can_read("given"))
    });
    assert!(site.admin.get("rolebindings/given/friend")["subjects"].is_null());

    // Its applications go on with new tokens.
    let account = site.admin.get("serviceaccounts/given/app");
    assert_eq!(account["imagePullSecrets"][0]["name"], "pull");
    assert!(new.slate.as_account("given", "app").can_read("given"));
    site.admin.until(&old.cluster(), |cluster| {
        cluster["status"]["parkedGroups"].as_u64().unwrap_or(0) == 0
    });
    old.ask("given", json!({}));
    old.until("given", "NameTaken");
    site.until_settled("taker");
}

#[test]
fn it_stays_parked_under_its_old_limits_until_it_fits_the_new_budget() {
    let site = Site::shared();
    let old = giver(site, "lender", "moved");
    park(&old, "moved");
    let new = site.register("tight", budget(1));
    site.admin.patch("namespaces/moved", handed_to("tight"));
    new.ask("moved", cpus(3));
    new.until("moved", "BudgetExceeded");
    assert_eq!(old.hard("moved")["requests.cpu"], "2");
    assert!(!new.slate.can_read("moved"));
    new.set(json!({"budget": {"requests.cpu": 3}}));
    new.until("moved", "Provisioned");
    new.until_hard("moved", json!({"requests.cpu": "3"}));
}

#[test]
fn a_namespace_of_ours_whose_labels_were_taken_off_gets_its_quota_again() {
    let site = Site::shared();
    let old = giver(site, "former", "bare");
    park(&old, "bare");
    let labels = json!({"app.kubernetes.io/managed-by": null, "slateci.io/cluster": null, "slateci.io/group": null, "slateci.io/parked": null});
    site.admin.patch(
        "namespaces/bare",
        with(handed_to("latter"), json!({"metadata": {"labels": labels}})),
    );
    let new = site.register("latter", json!({}));
    new.group("bare", json!({}));
    assert_eq!(new.hard("bare")["requests.cpu"], "32");
}

#[test]
fn a_namespace_that_is_in_use_does_not_change_hands() {
    let site = Site::shared();
    let old = giver(site, "user", "busy");
    let new = site.register("envious", json!({}));
    site.admin.patch("namespaces/busy", handed_to("envious"));
    new.ask("busy", json!({}));
    new.until("busy", "NameTaken");
    let relabel = json!({"metadata": {"labels": {"slateci.io/cluster": "envious"}}});
    let refusal = site
        .account
        .try_patch("namespaces/busy", relabel)
        .unwrap_err();
    assert_has(&refusal.message, &["federation-controller may"]);
    assert!(old.slate.can_write("busy"));

    // The request that waited goes ahead once it is parked.
    old.slate.delete(&old.address("busy"));
    new.until("busy", "Provisioned");
}
