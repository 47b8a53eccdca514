//! Nobody is let in until the API server is seen to enforce the chart's policies.

use federation_tests::actor::reason;
use federation_tests::manifests::service;
use federation_tests::plane::CONTROLLER_USER;
use federation_tests::{Site, Value, assert_has, eventually, json, text};

fn dry_runs(site: &Site) -> usize {
    let requests = site.requests_of(CONTROLLER_USER);
    let is_proof = |request: &&Value| {
        request["objectRef"]["resource"] == "events"
            && text(&request["requestURI"]).contains("dryRun=All")
    };
    requests.iter().filter(is_proof).count()
}

#[test]
fn access_waits_for_a_dry_run_and_taking_away_does_not() {
    let site = Site::private();
    let admin = &site.admin;
    let controller = site.controller("");
    let tenancy = site.register("f", json!({}));
    let at_start = dry_runs(&site);
    tenancy.group("old", json!({}));
    assert_eq!(dry_runs(&site), at_start, "a group costs no dry run");

    // A group waits for the policies, which then come back. It is held to them from the moment that it is ready.
    let capturing = service(json!({"externalIPs": ["192.0.2.1"]}));
    admin
        .run("kubectl delete validatingadmissionpolicies,validatingadmissionpolicybindings --all --wait=false")
        .unwrap();
    admin.until_admitted("services/old", &capturing);
    tenancy.until("old", "NotEnforced");
    tenancy.ask("new", json!({}));
    tenancy.until("new", "NotEnforced");
    std::thread::scope(|scope| {
        scope.spawn(|| site.upgrade_chart());
        admin.until("rolebindings/new/new", Value::is_object);
        assert_has(
            &admin.objections("services/new", capturing),
            &["allow.externalIPs"],
        );
    });
    tenancy.until("old", "Provisioned");
    assert!(dry_runs(&site) > at_start);

    // This API server stores the policies, and never enforces them.
    assert!(controller.stop());
    site.restart_api_server_with(&["--disable-admission-plugins=ValidatingAdmissionPolicy"])
        .unwrap();
    tenancy.ask("waiting", json!({}));
    tenancy.set(json!({"groups": {"old": {"suspended": true}}}));
    let _controller = site.controller("");
    admin.until_gone("rolebindings/old/old");
    let waiting = admin.until(&tenancy.address("waiting"), |group| {
        ["Provisioned", "NotEnforced"].contains(&reason(group))
    });
    assert_has(
        &waiting["status"].to_string(),
        &["NotEnforced", "admission plugin ValidatingAdmissionPolicy"],
    );
    assert!(!admin.exists("namespaces/waiting") && tenancy.slate.can_write("new"));

    site.restart_api_server().unwrap();
    tenancy.until("waiting", "Provisioned");
    eventually("the federation is let in", || {
        tenancy.slate.can_write("waiting")
    });
}
