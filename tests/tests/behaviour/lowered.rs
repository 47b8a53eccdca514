//! A group that gets less than it asks for is told so.

use std::collections::BTreeSet;

use federation_tests::actor::message;
use federation_tests::{Site, assert_has, eventually, json};

#[test]
fn every_field_against_a_cluster_with_no_spec() {
    let site = Site::shared();
    site.admin.create("clusters/nospec", json!({}));
    let tenancy = site.tenancy("nospec");
    let spec = json!({
        "Namespace": "nospec-other",
        "Organization": "other",
        "access": "Edit",
        "credentialsRevision": 1,
        "members": {"users": {"oidc:ada": "Admin"}},
        "quota": {"cpu": 2, "nvidia.com/gpu": 1},
        "suspended": false,
        "term": {"until": "2999-01-01"},
    });
    let crd = site
        .admin
        .get("customresourcedefinitions/clusternss.slateci.io");
    let schema = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"];
    let [fields, tried] = [&schema["properties"], &spec]
        .map(|map| BTreeSet::from_iter(map.as_object().unwrap().keys()));
    assert_eq!(fields, tried, "a new field belongs in this test");

    eventually("the federation asks", || {
        tenancy
            .slate
            .try_create(&tenancy.address("nospec-g"), json!({"spec": spec}))
    });
    let warnings = [
        "asks for access Edit, and its kubeconfig has View",
        "groups.nospec-g.access",
        "oidc:ada",
        "groups.nospec-g.memberAccess",
        "nvidia.com/gpu from 1 to 0",
        "groups.nospec-g.quota",
    ];
    assert_has(&tenancy.until("nospec-g", "Provisioned"), &warnings);
    let shown = tenancy.slate.says("status nospec-g");
    assert_has(&shown, &warnings);
    assert!(!shown.contains("1 group"), "it has not counted the others");
    let status = tenancy.status("nospec-g");
    assert_eq!([&status["access"], &status["memberAccess"]], ["View"; 2]);
    assert_eq!(status["quota"]["requests.cpu"], "2");
    assert!(!tenancy.member("nospec-g").can_write("nospec-g"));
    eventually("an Event says that the name was ignored", || {
        let events = site.admin.list("events/nospec");
        json!(events)
            .to_string()
            .contains("spec.Namespace is an output")
    });
    let view = tenancy
        .slate
        .until("clusterviews/nospec/nospec", |view| view.is_object());
    let defaults = &view["status"]["groupDefaults"];
    assert_eq!(
        [
            &defaults["access"],
            &defaults["memberAccess"],
            &defaults["podSecurity"],
            &defaults["quota"]["pods"]
        ],
        ["View", "View", "baseline", "200"]
    );

    // What the message says to do gives it all.
    let more = json!({"access": "Edit", "memberAccess": "Admin", "quota": {"nvidia.com/gpu": 1}});
    tenancy.set(json!({"groups": {"nospec-g": more}}));
    site.admin.until(&tenancy.address("nospec-g"), |group| {
        let status = &group["status"];
        status["access"] == "Edit"
            && status["memberAccess"] == "Admin"
            && !message(group).contains("Warning")
    });
}

#[test]
fn a_term_that_the_sites_own_shortens_says_so() {
    let site = Site::shared();
    let term = |until: &str, hours: u64| json!({"term": {"until": until, "hours": {"cpu": hours}}});
    let tenancy = site.register("shorter", json!({"groupDefaults": term("2998-01-01", 10)}));
    tenancy.ask("shorter-g", term("2999-01-01", 20));
    assert_has(
        &tenancy.until("shorter-g", "Provisioned"),
        &[
            "lasts until 2998-01-01 and has 10 hours of cpu",
            "A site admin can extend it",
        ],
    );
    assert_eq!(tenancy.status("shorter-g")["until"], "2998-01-01");
    tenancy.change("shorter-g", term("2998-01-01", 5));
    assert!(
        !tenancy
            .until("shorter-g", "Provisioned")
            .contains("Warning")
    );
}
