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
    let old = giver(site, "giver", "giver-g");
    let app = json!({"imagePullSecrets": [{"name": "pull"}]});
    old.slate.create("serviceaccounts/giver-g/app", app);
    old.slate.create("serviceaccounts/giver/friend", json!({}));
    old.slate.create(
        "rolebindings/giver-g/app",
        binding("view", "giver-g", "app"),
    );
    old.slate.create(
        "rolebindings/giver-g/friend",
        binding("view", "giver", "friend"),
    );
    old.slate
        .create("secrets/giver-g/lasting", token_secret("app"));
    site.admin.until("secrets/giver-g/lasting", |secret| {
        secret["data"]["token"].is_string()
    });
    let ways_in = [
        old.slate.clone(),
        old.member("giver-g"),
        old.slate.as_account("giver", "friend"),
        old.slate.as_account("giver-g", "app"),
        site.admin
            .with_token(&site.admin.secret("giver-g", "lasting", "token"), "giver-g"),
    ];
    eventually("all work", || {
        ways_in.iter().all(|it| it.can_read("giver-g"))
    });
    park(&old, "giver-g");

    let was_unlimited = Arc::new(AtomicBool::new(false));
    let note = was_unlimited.clone();
    let _watching = watch(
        &site.admin,
        "resourcequotas/giver-g",
        move |event, quota| {
            if quota["metadata"]["name"] == "slate"
                && (event == "DELETED" || quota["spec"]["hard"]["requests.cpu"].is_null())
            {
                note.store(true, Relaxed);
            }
        },
    );
    let new = site.register("taker", json!({"namespacePrefix": "taker-"}));
    site.admin.patch("namespaces/giver-g", handed_to("taker"));
    new.group("giver-g", json!({}));
    assert_eq!(new.hard("giver-g")["requests.cpu"], "32");
    assert!(!was_unlimited.load(Relaxed));
    assert!(new.slate.try_get("configmaps/giver-g/data").is_ok());
    eventually("no old way in works", || {
        ways_in.iter().all(|it| !it.can_read("giver-g"))
    });
    assert!(site.admin.get("rolebindings/giver-g/friend")["subjects"].is_null());

    // Its applications go on with new tokens.
    let account = site.admin.get("serviceaccounts/giver-g/app");
    assert_eq!(account["imagePullSecrets"][0]["name"], "pull");
    assert!(new.slate.as_account("giver-g", "app").can_read("giver-g"));
    site.admin.until(&old.cluster(), |cluster| {
        cluster["status"]["parkedGroups"].as_u64().unwrap_or(0) == 0
    });
    old.ask("giver-g", json!({}));
    old.until("giver-g", "NameTaken");
    site.until_settled("taker");
}

#[test]
fn it_stays_parked_under_its_old_limits_until_it_fits_the_new_budget() {
    let site = Site::shared();
    let old = giver(site, "lender", "cramped-g");
    park(&old, "cramped-g");
    let new = site.register("cramped", budget(1));
    site.admin
        .patch("namespaces/cramped-g", handed_to("cramped"));
    new.ask("cramped-g", cpus(3));
    new.until("cramped-g", "BudgetExceeded");
    assert_eq!(old.hard("cramped-g")["requests.cpu"], "2");
    assert!(!new.slate.can_read("cramped-g"));
    new.set(json!({"budget": {"requests.cpu": 3}}));
    new.until("cramped-g", "Provisioned");
    new.until_hard("cramped-g", json!({"requests.cpu": "3"}));
}

#[test]
fn a_namespace_of_ours_whose_labels_were_taken_off_gets_its_quota_again() {
    let site = Site::shared();
    let old = giver(site, "former", "former-g");
    park(&old, "former-g");
    let labels = json!({"app.kubernetes.io/managed-by": null, "slateci.io/cluster": null, "slateci.io/group": null, "slateci.io/parked": null});
    site.admin.patch(
        "namespaces/former-g",
        with(handed_to("latter"), json!({"metadata": {"labels": labels}})),
    );
    let new = site.register("latter", json!({}));
    new.group("former-g", json!({}));
    assert_eq!(new.hard("former-g")["requests.cpu"], "32");
}

#[test]
fn a_namespace_that_is_in_use_does_not_change_hands() {
    let site = Site::shared();
    let old = giver(site, "occupant", "occupant-g");
    let new = site.register("envious", json!({}));
    site.admin
        .patch("namespaces/occupant-g", handed_to("envious"));
    new.ask("occupant-g", json!({}));
    new.until("occupant-g", "NameTaken");
    let relabel = json!({"metadata": {"labels": {"slateci.io/cluster": "envious"}}});
    let refusal = site
        .account
        .try_patch("namespaces/occupant-g", relabel)
        .unwrap_err();
    assert_has(&refusal.message, &["federation-controller may"]);
    assert!(old.slate.can_write("occupant-g"));

    // The request that waited goes ahead once it is parked.
    old.slate.delete(&old.address("occupant-g"));
    new.until("occupant-g", "Provisioned");
}
