//! When a federation loses a group, that group's accounts lose their rights in its other namespaces.

use federation_tests::manifests::{binding, handed_to, with};
use federation_tests::{Site, Tenancy, Value, assert_has, eventually, json, text};

/// Binds the accounts of `group` in each of the three ways, beside a subject that is to stay.
fn share(tenancy: &Tenancy, namespace: &str, group: &str) {
    let subjects = json!([
        {"kind": "ServiceAccount", "namespace": group, "name": "default"},
        {"kind": "User", "name": format!("system:serviceaccount:{group}:default")},
        {"kind": "Group", "name": format!("system:serviceaccounts:{group}")},
        {"kind": "ServiceAccount", "namespace": "monitoring", "name": "stays"},
    ]);
    tenancy.slate.create(
        &format!("rolebindings/{namespace}/shared"),
        with(
            binding("federation-group-edit", "", ""),
            json!({"subjects": subjects}),
        ),
    );
    let account = tenancy.admin.as_account(group, "default");
    eventually("the account reads", || account.can_read(namespace));
}

#[track_caller]
fn until_only_the_rest_is_bound(tenancy: &Tenancy, namespace: &str) {
    let rest = json!([{"kind": "ServiceAccount", "namespace": "monitoring", "name": "stays"}]);
    let address = format!("rolebindings/{namespace}/shared");
    tenancy
        .admin
        .until(&address, |binding| binding["subjects"] == rest);
}

fn federation(site: &Site, name: &str, spec: Value) -> Tenancy {
    let tenancy = site.register(name, spec);
    for group in ["x", "y"] {
        tenancy.group(&format!("{name}-{group}"), json!({}));
    }
    tenancy
}

#[test]
fn another_federation_that_takes_a_deleted_groups_name_inherits_no_rights() {
    let site = Site::shared();
    let first = federation(site, "prior", json!({}));
    for namespace in ["prior", "prior-y"] {
        share(&first, namespace, "prior-x");
    }
    site.admin.create(
        "rolebindings/prior-y/staff",
        binding("cluster-admin", "prior-x", "operator"),
    );
    first.slate.delete(&first.address("prior-x"));
    site.admin.until_gone(&first.address("prior-x"));
    for namespace in ["prior", "prior-y"] {
        until_only_the_rest_is_bound(&first, namespace);
    }
    site.admin.until(&first.address("prior-y"), |group| {
        let message = federation_tests::actor::message(group);
        message.contains("RoleBinding \"staff\"") && message.contains("prior-x")
    });
    first.until("prior-y", "Provisioned");

    site.register("later", json!({}))
        .group("prior-x", json!({}));
    let newcomer = site.admin.as_account("prior-x", "default");
    assert!(!newcomer.can_read("prior") && !newcomer.can_read("prior-y"));
    let mut check = site
        .admin
        .command_line("federation-controller check prior -o json")
        .unwrap();
    let findings = String::from_utf8(check.output().unwrap().stdout).unwrap();
    assert_has(&findings, &["strangersAccount", "prior-y/staff"]);

    site.admin.delete("rolebindings/prior-y/staff");
    site.admin.until("namespaces/prior-y", |namespace| {
        let annotations = &namespace["metadata"]["annotations"];
        ["bound-groups", "departed-groups", "stuck-bindings"]
            .iter()
            .all(|key| text(&annotations[format!("slateci.io/{key}")]).is_empty())
    });
}

#[test]
fn a_closed_subject_of_a_group_that_was_handed_over_is_not_restored() {
    let site = Site::shared();
    let tenancy = federation(site, "ceded", json!({"deletionPolicy": "Retain"}));
    share(&tenancy, "ceded-y", "ceded-x");
    site.admin.says("suspend ceded-y");
    tenancy.slate.delete(&tenancy.address("ceded-x"));
    site.admin.until_gone(&tenancy.address("ceded-x"));
    let subjects = || {
        site.admin.get("rolebindings/ceded-y/shared")["subjects"]
            .as_array()
            .map(Vec::len)
    };
    assert_eq!(
        subjects(),
        Some(4),
        "a parked group is still the federation's"
    );

    let unlabelled = json!({"metadata": {"labels": {"app.kubernetes.io/managed-by": null}}});
    site.admin
        .patch("namespaces/ceded-x", with(handed_to("another"), unlabelled));
    eventually("its accounts are out", || subjects() == Some(1));
    site.admin.says("resume ceded-y");
    until_only_the_rest_is_bound(&tenancy, "ceded-y");
}
