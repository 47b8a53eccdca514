//! A revoked token is dead for good, whatever state its owner was in, and the status says which tokens still work.

use federation_tests::actor::message;
use federation_tests::manifests::stuck;
use federation_tests::pods::{now, second};
use federation_tests::wait::each;
use federation_tests::{Actor, Site, Tenancy, Value, assert_has, eventually, json, text};

fn is_dead(holder: &Actor) -> bool {
    holder
        .request("GET", "/api", &Value::Null)
        .is_err_and(|refusal| refusal.code == 401)
}

fn status(tenancy: &Tenancy, group: &str) -> Value {
    tenancy.admin.get(&tenancy.address(group))["status"].take()
}

fn suspend_and_delete_namespace(tenancy: &Tenancy, group: &str) {
    tenancy.set(json!({"groups": {group: {"suspended": true}}}));
    tenancy.until(group, "Suspended");
    tenancy.admin.delete(&format!("namespaces/{group}"));
    tenancy.admin.until_gone(&format!("namespaces/{group}"));
}

fn park(tenancy: &Tenancy, group: &str) {
    tenancy.set(json!({"deletionPolicy": "Retain"}));
    tenancy.admin.delete(&tenancy.address(group));
    tenancy.admin.until_gone(&tenancy.address(group));
}

fn take_labels_off(tenancy: &Tenancy, namespace: &str) {
    tenancy.admin.patch(
        &format!("namespaces/{namespace}"),
        json!({"metadata": {"labels": {"app.kubernetes.io/managed-by": null}}}),
    );
}

#[test]
fn a_groups_revision_revokes_again_after_it_was_dropped() {
    let tenancy = Site::shared().register("again", json!({}));
    tenancy.group("again-g", json!({}));
    assert!(status(&tenancy, "again-g")["credentialsRevokedAt"].is_null());
    let set_revision = |revision: Value| {
        tenancy.change("again-g", json!({"credentialsRevision": revision}));
        tenancy.until("again-g", "Provisioned");
    };
    set_revision(json!(1));
    let leaked = tenancy.member("again-g");
    set_revision(Value::Null);
    assert_eq!(tenancy.member("again-g").token, leaked.token);

    let leaked_at = now();
    set_revision(json!(1));
    assert_ne!(tenancy.member("again-g").token, leaked.token);
    assert!(second(&status(&tenancy, "again-g")["credentialsRevokedAt"]) >= leaked_at);
    eventually("the leaked token is dead", || is_dead(&leaked));
}

#[test]
fn a_cluster_keeps_its_highest_revision_and_says_when_it_was_revoked() {
    let site = Site::shared();
    let first = site.register("highest", json!({}));
    let asked_at = now();
    first.set(json!({"credentialsRevision": 2}));
    let token = site.tenancy("highest").slate.token;
    assert_ne!(token, first.slate.token);
    let revoked_at = || site.admin.get("clusters/highest")["status"]["credentialsRevokedAt"].take();
    let before = revoked_at();
    assert!(second(&before) >= asked_at);
    for revision in [Value::Null, json!(1), json!(2)] {
        first.set(json!({"credentialsRevision": revision}));
        assert_eq!(site.tenancy("highest").slate.token, token);
    }
    assert_eq!(revoked_at(), before);
}

#[test]
fn a_revision_revokes_a_group_that_has_no_namespace() {
    let tenancy = Site::shared().register("roofless", json!({}));
    let [own, with_federation] = ["roofless-a", "roofless-b"].map(|group| {
        tenancy.group(group, json!({}));
        suspend_and_delete_namespace(&tenancy, group);
        tenancy.member(group)
    });
    tenancy.change("roofless-a", json!({"credentialsRevision": 1}));
    tenancy.until("roofless-a", "Suspended");
    let revoked = status(&tenancy, "roofless-a");
    assert!(revoked["credentialsRevokedAt"].is_string(), "{revoked}");
    assert!(revoked["credentialsValidUntil"].is_null());
    eventually("its token is dead", || is_dead(&own));

    assert!(!is_dead(&with_federation));
    assert!(status(&tenancy, "roofless-b")["credentialsValidUntil"].is_string());
    tenancy.set(json!({"credentialsRevision": 1}));
    eventually("the other's is too", || is_dead(&with_federation));
}

/// Its name, and how to bring a federation and one of its groups into it.
type State = (&'static str, fn(&Tenancy, &str));

const STATES: [State; 8] = [
    ("paused", |tenancy, group| {
        tenancy.change(group, json!({"suspended": true}));
        tenancy.until(group, "Suspended");
    }),
    ("suspended", |tenancy, group| {
        tenancy.set(json!({"suspended": true}));
        tenancy.until(group, "Suspended");
    }),
    ("no-namespace", suspend_and_delete_namespace),
    ("parked", park),
    ("all-parked", |tenancy, _| {
        tenancy.set(json!({"deletionPolicy": "Retain"}));
        tenancy.admin.delete(&tenancy.cluster());
        tenancy.admin.until_gone(&tenancy.cluster());
    }),
    ("being-deleted", |tenancy, group| {
        let held = format!("configmaps/{group}/held");
        tenancy.slate.create(&held, stuck());
        tenancy.admin.delete(&tenancy.cluster());
        tenancy.until(group, "Terminating");
    }),
    ("refused", |tenancy, group| {
        take_labels_off(tenancy, group);
        tenancy.until(group, "NameTaken");
    }),
    ("all-refused", |tenancy, group| {
        take_labels_off(tenancy, &tenancy.name);
        tenancy.until(group, "NoFederation");
    }),
];

#[test]
fn revoke_works_in_every_state_of_a_group_and_of_a_cluster() {
    let site = Site::shared();
    let failures = each(STATES.len(), &STATES, |(state, enter)| {
        let federation = format!("revoke-{state}");
        let group = format!("{federation}-g");
        let tenancy = site.register(&federation, json!({}));
        tenancy.group(&group, json!({}));
        let member = tenancy.member(&group);
        enter(&tenancy, &group);
        let revoke = |target: &str, holder: &Actor| {
            let said = site
                .admin
                .run(&format!("federation-controller revoke {target}"));
            (said.is_err() || !is_dead(holder)).then(|| format!("revoke {target}: {said:?}"))
        };
        let of_group = revoke(&group, &member);
        assert!(!is_dead(&tenancy.slate), "a group's revocation is its own");
        let of_cluster = revoke(&format!("--cluster {federation}"), &tenancy.slate);
        Ok([of_group, of_cluster])
    });
    let failures: Vec<_> = failures.unwrap().into_iter().flatten().flatten().collect();
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn tokens_that_were_revoked_while_parked_stay_dead_when_their_owners_return() {
    let site = Site::shared();
    let old = site.register("return", json!({}));
    let [first, second] = ["return-a", "return-b"].map(|group| {
        old.group(group, json!({}));
        old.member(group)
    });
    old.slate.patch("serviceaccounts/return/return-a", stuck());
    park(&old, "return-a");
    assert_has(&old.slate.says("revoke return-a"), &["is dead", "no new"]);
    assert!(is_dead(&first) && !is_dead(&second));

    site.admin.delete(&old.cluster());
    site.admin.until_gone(&old.cluster());
    old.slate.fails("revoke return-b");
    site.admin.says("revoke --cluster return");
    let new = site.register("return", json!({}));
    new.group("return-a", json!({}));
    new.until("return-b", "Provisioned");
    for group in ["return-a", "return-b"] {
        eventually("the new token works", || new.member(group).can_read(group));
    }
    assert!([first, second, old.slate].iter().all(is_dead));
    assert!(site.admin.get(&new.cluster())["status"]["credentialsRevokedAt"].is_string());
}

#[test]
fn revoke_leaves_an_account_that_the_controller_did_not_make_and_says_so() {
    let site = Site::shared();
    let tenancy = site.register("namesake", json!({}));
    let account = "serviceaccounts/namesake/namesake-g";
    tenancy.slate.create(account, json!({}));
    tenancy
        .slate
        .create("clusternss/namesake/namesake-g", json!({}));
    site.admin.until(&tenancy.address("namesake-g"), |group| {
        message(group).contains("did not make it")
    });
    assert_has(
        &site.admin.fails("revoke namesake-g"),
        &["ServiceAccount namesake/namesake-g", "did not make"],
    );
    assert!(site.admin.exists(account));
    assert_has(
        &site.admin.fails("revoke nobody -n namesake"),
        &["there is no ClusterNS namesake/nobody"],
    );
}

#[test]
fn the_status_says_until_when_a_token_from_before_a_lower_ttl_works() {
    let site = Site::shared();
    let tenancy = site.register("decade", json!({"credentialTTL": "87600h"}));
    tenancy.group("decade-g", json!({}));
    let old = tenancy.member("decade-g");
    let in_ten_years = status(&tenancy, "decade-g")["credentialExpiry"].take();
    let until_expiry_within = |seconds: i64| {
        site.admin.until(&tenancy.address("decade-g"), |group| {
            let expiry = &group["status"]["credentialExpiry"];
            expiry.is_string() && second(expiry) <= now() + seconds
        })
    };
    tenancy.set(json!({"credentialTTL": "1h"}));
    until_expiry_within(3600);
    tenancy.set(json!({"credentialTTL": "10m"}));
    let group = until_expiry_within(600);
    assert_eq!(group["status"]["credentialsValidUntil"], in_ten_years);
    let words = [text(&in_ten_years), "federation-controller revoke decade-g"];
    assert_has(message(&group), &words);
    assert_has(&tenancy.slate.says("status decade-g"), &words);
    assert!(old.can_read("decade-g"));

    // The ClusterNS and the Secret can both be lost while the token lives on.
    park(&tenancy, "decade-g");
    site.admin.delete("secrets/decade/decade-g-kubeconfig");
    tenancy.group("decade-g", json!({}));
    assert_eq!(
        status(&tenancy, "decade-g")["credentialsValidUntil"],
        in_ten_years
    );

    tenancy.slate.says("revoke decade-g");
    assert!(is_dead(&old));
    assert!(!tenancy.until("decade-g", "Provisioned").contains("revoke"));
    let revoked = status(&tenancy, "decade-g");
    assert_eq!(
        revoked["credentialsValidUntil"],
        revoked["credentialExpiry"]
    );
}
