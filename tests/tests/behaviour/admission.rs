//! A site's own admission changes, refuses or holds up the controller's writes.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use federation_tests::address::path;
use federation_tests::sharing::takes_about;
use federation_tests::{Site, Value, assert_has, eventually, json};

fn add(pointer: &str, value: Value) -> Result<Value, Value> {
    Ok(json!([{"op": "add", "path": pointer, "value": value}]))
}

/// The API server learns of a webhook a moment after it is stored.
fn until_hooked(
    site: &Site,
    namespace: &str,
    plural: &str,
    spec: Value,
    is_hooked: impl Fn(&str) -> bool,
) {
    let body = json!({"metadata": {"name": "probe"}, "spec": spec});
    eventually("the webhook is called", || {
        is_hooked(&format!(
            "{:?}",
            site.admin.request(
                "POST",
                &path(&format!("{plural}/{namespace}?dryRun=All")),
                &body
            )
        ))
    });
}

#[test]
fn changes_that_loosen_nothing_are_accepted_with_no_loop() {
    let site = Site::shared();
    let tenancy = site.register(
        "bent",
        json!({"groupDefaults": {"isolateNetwork": true, "namespaceLabels": {"team": "ours"}}}),
    );
    let here = ["bent-g", "bent-probe"];
    site.admin.create("namespaces/bent-probe", json!({}));
    let _webhooks = [
        site.webhook("bent-namespace", "namespaces", &here, |_| {
            add("/metadata/labels/team", json!("theirs"))
        }),
        site.webhook("bent-range", "limitranges", &here, |_| {
            add("/spec/limits/0/max", json!({"cpu": "64"}))
        }),
        site.webhook("bent-network", "networkpolicies", &here, |_| {
            add("/spec/ingress/-", json!({"ports": [{"port": 9090}]}))
        }),
        site.webhook("bent-quota", "resourcequotas", &here, |_| {
            add("/spec/hard/services.loadbalancers", json!("0"))
        }),
    ];
    until_hooked(
        site,
        "bent-probe",
        "resourcequotas",
        json!({"hard": {"pods": "1"}}),
        |answer| answer.contains("loadbalancers"),
    );
    tenancy.group("bent-g", json!({}));
    assert_eq!(tenancy.hard("bent-g")["services.loadbalancers"], "0");
    assert_eq!(
        site.admin.get("namespaces/bent-g")["metadata"]["labels"]["team"],
        "theirs"
    );
    let rewrites: Vec<_> = site
        .until_settled("bent-g")
        .into_iter()
        .filter(|request| request.starts_with("update") && request.contains("/slate?"))
        .collect();
    assert_eq!(rewrites, [""; 0]);

    // A tenant's change is still told from the webhook's, and a cut still goes through.
    tenancy.slate.patch(
        "networkpolicies/bent-g/slate",
        json!({"spec": {"ingress": [{}]}}),
    );
    site.admin.until("networkpolicies/bent-g/slate", |policy| {
        policy["spec"]["ingress"][0]["from"].is_array()
    });
    tenancy.change("bent-g", json!({"quota": {"pods": 1}}));
    site.admin.until(&tenancy.address("bent-g"), |group| {
        group["status"]["quota"]["pods"] == "1"
    });
    tenancy.until("bent-g", "Provisioned");
    site.until_settled("bent-g");
}

#[test]
fn a_loosened_quota_is_named_and_gives_no_access_until_the_webhook_is_mended() {
    let site = Site::shared();
    let tenancy = site.register("loose", json!({}));
    let is_mended = Arc::new(AtomicBool::new(false));
    let here = ["loose", "loose-higher", "loose-less", "loose-scoped"];
    let mended = is_mended.clone();
    let _webhook = site.webhook("loose", "resourcequotas", &here, move |quota| {
        match quota["metadata"]["namespace"].as_str() {
            _ if mended.load(Relaxed) => Ok(json!([])),
            Some("loose-less") => Ok(json!([{"op": "remove", "path": "/spec/hard/pods"}])),
            Some("loose-scoped") => add("/spec/scopes", json!(["Terminating"])),
            _ => add("/spec/hard/pods", json!("999")),
        }
    });
    until_hooked(
        site,
        "loose",
        "resourcequotas",
        json!({"hard": {"pods": "1"}}),
        |answer| answer.contains("999"),
    );
    for group in &here[1..] {
        tenancy.ask(group, json!({}));
        assert_has(
            &tenancy.until(group, "ApiError"),
            &["admission loosens", "pods"],
        );
        assert!(site.admin.list(&format!("rolebindings/{group}")).is_empty());
    }
    site.until_settled("loose");
    is_mended.store(true, Relaxed);
    for group in here[1..].iter() {
        tenancy.until(group, "Provisioned");
    }
}

#[test]
fn a_webhooks_refusal_is_told_in_its_own_words_whatever_its_code() {
    let site = Site::shared();
    let tenancy = site.register("veto", json!({}));
    let _webhook = site.webhook(
        "veto",
        "limitranges",
        &["veto", "veto-404", "veto-409"],
        |range| {
            let code = federation_tests::text(&range["metadata"]["namespace"])
                .trim_start_matches("veto-")
                .parse()
                .unwrap_or(400);
            Err(json!({"code": code, "message": "ask the helpdesk"}))
        },
    );
    until_hooked(
        site,
        "veto",
        "limitranges",
        json!({"limits": []}),
        |answer| answer.contains("helpdesk"),
    );
    for group in ["veto-404", "veto-409"] {
        tenancy.ask(group, json!({}));
        assert_eq!(
            tenancy.until(group, "ApiError"),
            format!(
                "The controller cannot create LimitRange {group}/slate: admission webhook \"veto.example.org\" denied the request: ask the helpdesk. It is being retried."
            )
        );
    }
}

#[test]
fn a_webhook_that_hangs_is_named_and_holds_up_no_suspension() {
    takes_about(20);
    let (site, controller) = Site::shared_with_controller();
    let tenancy = site.register("slow", json!({}));
    tenancy.group("slow-g", json!({}));
    let gate = Arc::new(parking_lot::Mutex::new(()));
    let _shut_until_the_end = gate.lock();
    let awaited = gate.clone();
    let _webhook = site.webhook("slow", "limitranges", &["slow-g"], move |range| {
        if range["metadata"]["name"] == "slate" {
            drop(awaited.lock());
        }
        Err(json!({"message": "too late"}))
    });
    until_hooked(
        site,
        "slow-g",
        "limitranges",
        json!({"limits": []}),
        |answer| answer.contains("too late"),
    );
    site.admin.delete("limitranges/slow-g/slate");
    assert_has(
        &tenancy.until("slow-g", "ApiError"),
        &["cannot create LimitRange slow-g/slate: no answer within 15 s"],
    );
    site.admin.says("suspend slow-g");
    assert!(
        !controller
            .log()
            .lines()
            .any(|line| line.contains("slow-g") && line.contains("no longer works"))
    );
}
