//! A suspension or parking closes the RoleBindings that tenants made, and its end restores them.

use federation_tests::manifests::{binding, stuck, with};
use federation_tests::{Actor, Site, Tenancy, Value, assert_has, eventually, json};

fn reads_secrets(actor: &Actor, namespace: &str) -> bool {
    actor.try_get(&format!("secrets/{namespace}")).is_ok()
}

/// Each binding, without what any write changes.
fn bindings(site: &Site, namespace: &str) -> Vec<Value> {
    let essence = |binding: Value| {
        let metadata = ["name", "labels", "annotations", "finalizers"]
            .map(|field| &binding["metadata"][field]);
        json!([metadata, binding["roleRef"], binding["subjects"]])
    };
    let mut all = site.admin.list(&format!("rolebindings/{namespace}"));
    all.retain(|binding| binding["metadata"]["labels"]["slateci.io/cluster"].is_null());
    all.into_iter().map(essence).collect()
}

/// The federation binds itself a second time, and an application of the group's to a Role. Returns that application.
fn bind_others(site: &Site, tenancy: &Tenancy, namespace: &str) -> Actor {
    let slate = &tenancy.slate;
    let federation = tenancy.name.as_str();
    let again = || binding("federation-cluster", federation, federation);
    slate.create(
        &format!("rolebindings/{namespace}/again"),
        with(again(), stuck()),
    );
    slate.create(
        &format!("rolebindings/{namespace}/{}", "long".repeat(500)),
        again(),
    );
    slate.create(&format!("serviceaccounts/{namespace}/app"), json!({}));
    let rules = json!([{"apiGroups": [""], "resources": ["secrets"], "verbs": ["list"]}]);
    slate.create(
        &format!("roles/{namespace}/reader"),
        json!({"rules": rules}),
    );
    let subjects = json!([
        {"kind": "User", "name": "ada"},
        {"kind": "ServiceAccount", "name": "app"},
        {"kind": "Group", "name": format!("system:serviceaccounts:{federation}")},
    ]);
    slate.create(
        &format!("rolebindings/{namespace}/mixed"),
        json!({"roleRef": {"kind": "Role", "name": "reader"}, "subjects": subjects}),
    );
    let app = site.admin.as_account(namespace, "app");
    eventually("it reads", || reads_secrets(&app, namespace));
    app
}

#[test]
fn a_suspension_ends_reads_through_any_binding_and_resuming_restores_each_exactly() {
    let site = Site::shared();
    let tenancy = site.register("close", json!({}));
    tenancy.group("close-g", json!({}));
    let apps =
        ["close", "close-g"].map(|namespace| (namespace, bind_others(site, &tenancy, namespace)));
    // Ways to outlast it: one of our names that the namespace has no use for, and a full count of bindings.
    tenancy.slate.create(
        "rolebindings/close-g/slate:controller",
        binding("federation-cluster", "close", "close"),
    );
    tenancy.change(
        "close-g",
        json!({"quota": {"count/rolebindings.rbac.authorization.k8s.io": 1}}),
    );
    tenancy.until("close-g", "Provisioned");
    let before = apps
        .each_ref()
        .map(|(namespace, _)| bindings(site, namespace));

    assert_has(
        &site.admin.says("suspend --cluster close"),
        &[
            "It has closed these",
            "close-g/again gives federation-cluster to close/close",
        ],
    );
    for (namespace, app) in &apps {
        eventually("reads have ended", || {
            !reads_secrets(&tenancy.slate, namespace) && !reads_secrets(app, namespace)
        });
        site.admin
            .until_gone(&format!("rolebindings/{namespace}/slate:closer"));
    }
    site.admin.until_reason("clusters/close", "Suspended");
    site.admin.patch(
        &tenancy.address("close-g"),
        json!({"spec": {"quota": null}}),
    );
    let late = binding("federation-group-view", "close", "close");
    eventually("there is room", || {
        site.admin
            .try_create("rolebindings/close-g/late", late.clone())
    });
    site.admin.until("rolebindings/close-g/late", |binding| {
        binding["subjects"][0]["kind"] == "Group"
    });
    site.admin.delete("rolebindings/close-g/late");

    site.admin.says("resume --cluster close");
    assert_eq!(
        apps.each_ref()
            .map(|(namespace, _)| bindings(site, namespace)),
        before
    );
    for (namespace, app) in &apps {
        eventually("it reads again", || reads_secrets(app, namespace));
        site.admin
            .until_gone(&format!("rolebindings/{namespace}/slate:closer"));
    }
}

#[test]
fn parking_leaves_only_the_namespaces_own_accounts_their_bindings() {
    let site = Site::shared();
    let tenancy = site.register("keep", json!({"deletionPolicy": "Retain"}));
    tenancy.group("keep-g", json!({}));
    let app = bind_others(site, &tenancy, "keep-g");
    let before = bindings(site, "keep-g");
    tenancy.slate.delete(&tenancy.address("keep-g"));
    site.admin.until_gone(&tenancy.address("keep-g"));
    eventually("the federation is out", || {
        !reads_secrets(&tenancy.slate, "keep-g")
    });
    assert!(reads_secrets(&app, "keep-g"));

    tenancy.set(json!({"groups": {"keep-g": {"suspended": true}}}));
    eventually("a suspension stops those too", || {
        !reads_secrets(&app, "keep-g")
    });
    tenancy.set(json!({"groups": null}));
    eventually("they are back", || reads_secrets(&app, "keep-g"));
    assert!(!reads_secrets(&tenancy.slate, "keep-g"));
    tenancy.group("keep-g", json!({}));
    assert_eq!(bindings(site, "keep-g"), before);
}

#[test]
fn the_condition_names_a_binding_that_cannot_be_closed_or_restored() {
    let site = Site::shared();
    let tenancy = site.register("stiff", json!({}));
    tenancy.group("stiff-g", json!({}));
    bind_others(site, &tenancy, "stiff-g");
    let staff = site.admin.create(
        "rolebindings/stiff-g/staff",
        binding("cluster-admin", "default", "staff"),
    );

    assert_has(
        &site.admin.says("suspend stiff-g"),
        &["cannot close these bindings", "stiff-g/staff"],
    );
    assert_has(
        &tenancy.until("stiff-g", "Suspended"),
        &["cannot close RoleBinding \"staff\","],
    );
    site.until_settled("stiff-g");
    assert!(
        site.admin.get("rolebindings/stiff-g/staff") == staff
            && !site.admin.exists("rolebindings/stiff-g/slate:closer")
    );

    site.admin.patch(
        "roles/stiff-g/reader",
        json!({"rules": [{"apiGroups": [""], "resources": ["podtemplates"], "verbs": ["delete"]}]}),
    );
    assert_has(
        &site.admin.says("resume stiff-g"),
        &["has not restored", "stiff-g/mixed"],
    );
    assert_has(
        &tenancy.until("stiff-g", "Provisioned"),
        &["cannot restore RoleBinding \"mixed\","],
    );
    site.admin.delete("rolebindings/stiff-g/mixed");
    site.admin.until(&tenancy.address("stiff-g"), |group| {
        !group["status"].to_string().contains("Warning")
    });
}
