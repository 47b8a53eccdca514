//! The tenants' roles beside Kubernetes' own.

use std::collections::BTreeSet;

use federation_tests::docs::table;
use federation_tests::manifests::binding;
use federation_tests::{Site, Value, eventually, json, text};

/// Each as its API group, resource and verb.
fn rights(site: &Site, role: &str) -> BTreeSet<[String; 3]> {
    let role = site.admin.until(&format!("clusterroles/{role}"), |role| {
        role["rules"].is_array()
    });
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let mut rights = BTreeSet::new();
    for rule in list(&role["rules"]) {
        for group in list(&rule["apiGroups"]) {
            for resource in list(&rule["resources"]) {
                for verb in list(&rule["verbs"]) {
                    rights.insert([&group, &resource, &verb].map(|part| text(part).to_owned()));
                }
            }
        }
    }
    rights
}

/// The resources and verbs that the docs keep from a level.
fn kept_back(level: &str) -> BTreeSet<(String, String)> {
    let names = |cell: &str| -> Vec<String> {
        cell.split(", ")
            .map(|name| name.trim_matches('`').into())
            .collect()
    };
    let mut kept = BTreeSet::new();
    for row in table("security.md", "Rights that are kept back") {
        if names(&row[2]).iter().any(|name| name == level) {
            let resource = names(&row[0]).remove(0);
            kept.extend(
                names(&row[1])
                    .into_iter()
                    .map(|verb| (resource.clone(), verb)),
            );
        }
    }
    kept
}

#[test]
fn tenants_lack_only_the_rights_that_the_docs_give_a_reason_for() {
    let site = Site::shared();
    for (level, ours, theirs) in [
        ("View", "federation-group-view", "view"),
        ("Edit", "federation-group-edit", "edit"),
        ("Admin", "federation-group-admin", "admin"),
        ("The federation", "federation-cluster", "admin"),
    ] {
        let lacking = &rights(site, theirs) - &rights(site, ours);
        let lacking = lacking
            .into_iter()
            .map(|[_, resource, verb]| (resource, verb));
        assert_eq!(BTreeSet::from_iter(lacking), kept_back(level), "{level}");
    }
}

#[test]
fn the_roles_and_bindings_of_usual_charts_are_admitted() {
    let site = Site::shared();
    let tenancy = site.register("charts", json!({"groupDefaults": {"access": "Admin"}}));
    tenancy.group("charts-g", json!({}));
    let rules = json!([
        {"apiGroups": ["", "events.k8s.io"], "resources": ["events"], "verbs": ["create", "patch"]},
        {"apiGroups": [""], "resources": ["pods", "pods/exec"], "verbs": ["get", "list", "watch", "create", "delete"]},
        {"apiGroups": ["apps", "extensions"], "resources": ["deployments"], "verbs": ["get", "list", "watch"]},
    ]);
    let member = tenancy.member("charts-g");
    for installer in [&member, &tenancy.slate] {
        let role = json!({"rules": rules});
        eventually("the Role is admitted", || {
            installer
                .objections("roles/charts-g", role.clone())
                .is_empty()
        });
        let bound = |role: &str| {
            installer.objections(
                "rolebindings/charts-g",
                binding(role, "charts-g", "default"),
            )
        };
        assert_eq!(bound("view"), "");
        assert!(bound("cluster-admin").starts_with("Failure"));
    }
    // Those have the rights that members never get.
    for role in ["edit", "admin"] {
        let said = member.objections(
            "rolebindings/charts-g",
            binding(role, "charts-g", "default"),
        );
        assert!(said.contains("impersonate"), "{said}");
    }
    let outsider = member.objections(
        "rolebindings/charts-g",
        binding("view", "default", "default"),
    );
    assert!(outsider.starts_with("Failure"), "{outsider}");
}
