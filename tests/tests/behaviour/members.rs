//! People come and go one by one.

use federation_tests::manifests::binding;
use federation_tests::{Site, Tenancy, Value, assert_has, eventually, json, text};

#[track_caller]
fn until_bound(tenancy: &Tenancy, group: &str, viewers: &[&str], editors: &[&str]) {
    for (binding, expected) in [("viewers", viewers), ("editors", editors)] {
        tenancy.admin.until(
            &format!("rolebindings/{group}/slate:{binding}"),
            |binding| {
                let subjects = binding["subjects"].as_array().into_iter().flatten();
                subjects
                    .map(|subject| text(&subject["name"]))
                    .eq(expected.iter().copied())
                    && binding.is_null() == expected.is_empty()
            },
        );
    }
}

#[test]
fn members_get_at_most_what_the_site_allows_and_leave_one_by_one() {
    let site = Site::shared();
    let tenancy = site.register("crew", json!({}));
    tenancy.group(
        "crew-g",
        json!({"members": {"users": {"oidc:a": "Edit", "oidc:b": "Edit"}, "groups": {"oidc:all": "View"}}}),
    );
    assert_has(
        &tenancy.until("crew-g", "Provisioned"),
        &["memberAccess is View", "oidc:a"],
    );
    until_bound(&tenancy, "crew-g", &["oidc:a", "oidc:b", "oidc:all"], &[]);

    tenancy.set(json!({"groupDefaults": {"memberAccess": "Edit", "access": "None"}}));
    until_bound(&tenancy, "crew-g", &["oidc:all"], &["oidc:a", "oidc:b"]);
    assert_eq!(
        site.admin.get("namespaces/crew-g")["metadata"]["labels"]["pod-security.kubernetes.io/enforce"],
        "baseline"
    );

    // The others are never unbound, and a quota that is refused holds up no removal.
    let uid = site.admin.uid("rolebindings/crew-g/slate:editors");
    tenancy.change(
        "crew-g",
        json!({"members": {"users": {"oidc:a": null}}, "quota": {"nonsense": 1}}),
    );
    until_bound(&tenancy, "crew-g", &["oidc:all"], &["oidc:b"]);
    assert_eq!(site.admin.uid("rolebindings/crew-g/slate:editors"), uid);
    tenancy.slate.patch(
        "rolebindings/crew-g/slate:editors",
        json!({"subjects": binding("", "crew-g", "default")["subjects"]}),
    );
    until_bound(&tenancy, "crew-g", &["oidc:all"], &["oidc:b"]);

    tenancy.change("crew-g", json!({"suspended": true, "quota": null}));
    until_bound(&tenancy, "crew-g", &[], &[]);
    tenancy.change("crew-g", json!({"suspended": false}));
    until_bound(&tenancy, "crew-g", &["oidc:all"], &["oidc:b"]);
    tenancy.set(json!({"suspended": true}));
    site.admin.until_reason(&tenancy.cluster(), "Suspended");
    assert!(
        !site.admin.exists("rolebindings/crew-g/slate:editors")
            && !site.admin.exists("rolebindings/crew-g/slate:viewers")
    );
}

#[test]
fn kubernetes_own_names_and_too_many_members_are_refused() {
    let tenancy = Site::shared().register("crowd", json!({}));
    let refusal = |members| {
        tenancy
            .slate
            .try_create(
                "clusternss/crowd/crowd-g",
                json!({"spec": {"members": members}}),
            )
            .unwrap_err()
            .message
    };
    assert_has(
        &refusal(json!({"groups": {"system:authenticated": "View"}})),
        &["system:"],
    );
    assert_has(
        &refusal(json!({"users": {"system:serviceaccount:kube-system:default": "View"}})),
        &["system:"],
    );
    let many: Value = (0..1000)
        .map(|index| (format!("oidc:{index}"), json!("View")))
        .collect();
    assert_has(
        &refusal(json!({"users": many, "groups": {"oidc:all": "View"}})),
        &["at most 1,000"],
    );
    tenancy.group("crowd-g", json!({"members": {"users": many}}));
    assert_eq!(
        tenancy.admin.get("rolebindings/crowd-g/slate:viewers")["subjects"]
            .as_array()
            .unwrap()
            .len(),
        1000
    );
}

#[test]
fn a_portal_can_ask_for_less_access_than_the_site_allows_and_not_for_more() {
    let site = Site::shared();
    let tenancy = site.register("less", json!({"groupDefaults": {"access": "Edit"}}));
    tenancy.group(
        "less-g",
        json!({"access": "Admin", "members": {"users": {"oidc:a": "Edit"}}}),
    );
    let until_role = |role: &str| {
        site.admin
            .until("rolebindings/less-g/slate:members", |binding| {
                binding["roleRef"]["name"] == role
            })
    };
    until_role("federation-group-edit");
    let member = tenancy.member("less-g");
    tenancy.change("less-g", json!({"access": "View"}));
    until_role("federation-group-view");

    tenancy.change("less-g", json!({"access": "None"}));
    for gone in [
        "secrets/less/less-g-kubeconfig",
        "serviceaccounts/less/less-g",
        "rolebindings/less-g/slate:members",
    ] {
        site.admin.until_gone(gone);
    }
    eventually("the shared token is dead", || !member.can_read("less-g"));
    tenancy.until("less-g", "Provisioned");
    until_bound(&tenancy, "less-g", &[], &["oidc:a"]);
    assert_has(
        &tenancy.slate.fails("kubeconfig less-g"),
        &["access", "--login"],
    );
}
