//! With `reclaimAfter` the site gets its hardware back.

use federation_tests::actor::message;
use federation_tests::manifests::{pod, service, with};
use federation_tests::pods::{now, second, time, until_past};
use federation_tests::{Site, Tenancy, Value, assert_has, eventually, json, text};

const GPU: &str = "nvidia.com/gpu";
const GPUS: &str = "requests.nvidia.com/gpu";

fn lend(name: &str, gpus: u64, each: u64) -> Tenancy {
    Site::shared().register(
        name,
        json!({"budget": {GPU: gpus}, "groupDefaults": {"quota": {GPU: each}}}),
    )
}

fn job(fields: Value) -> Value {
    with(pod(json!({GPU: 1})), fields)
}

fn notice(tenancy: &Tenancy, namespace: &str) -> Value {
    let namespace = tenancy.admin.get(&format!("namespaces/{namespace}"));
    serde_json::from_str(text(
        &namespace["metadata"]["annotations"]["slateci.io/notice"],
    ))
    .unwrap_or_default()
}

fn is_leaving(pod: &Value) -> bool {
    pod["metadata"]["deletionTimestamp"].is_string()
}

#[test]
fn grants_are_cut_and_after_the_notice_the_newest_pods_go() {
    let site = Site::shared();
    let tenancy = lend("recall", 8, 4);
    ["recall-busy", "recall-idle"]
        .iter()
        .for_each(|group| tenancy.group(group, json!({})));
    let start = site.admin.run_pod("pods/recall-busy/old", job(json!({})));
    tenancy
        .slate
        .create("pods/recall-busy/waiting", job(json!({})));
    until_past(start);
    site.admin.run_pod(
        "pods/recall-busy/new",
        job(json!({"spec": {"terminationGracePeriodSeconds": 86_400}})),
    );
    site.admin
        .run_pod("pods/recall-busy/no-gpu", pod(json!({})));

    tenancy.set(json!({"budget": {GPU: 1}}));
    site.admin.until_reason(&tenancy.cluster(), "Provisioned");
    assert_eq!(tenancy.hard("recall-idle")[GPUS], "4");
    tenancy.set(json!({"reclaimAfter": "1h"}));
    tenancy.until_hard("recall-idle", json!({GPUS: "0"}));
    tenancy.until_hard("recall-busy", json!({GPUS: "1"}));
    let given = eventually("there is a notice", || {
        Some(notice(&tenancy, "recall-busy")[GPUS].take()).filter(Value::is_object)
    });
    assert_eq!(second(&given["deadline"]) - second(&given["since"]), 3600);
    site.admin.until(&tenancy.address("recall-busy"), |group| {
        message(group).contains(text(&given["deadline"]))
    });
    let events = tenancy
        .member("recall-busy")
        .list("events/recall-busy?fieldSelector=reason=ReclaimNotice");
    assert_has(text(&events[0]["message"]), &[text(&given["deadline"])]);
    assert!(
        notice(&tenancy, "recall-idle").is_null()
            && !site
                .admin
                .exists("rolebindings/recall-idle/slate:reclaimer")
    );

    site.admin
        .until("rolebindings/recall-busy/slate:reclaimer", Value::is_object);
    assert_eq!(
        tenancy
            .slate
            .try_delete("rolebindings/recall-busy/slate:reclaimer")
            .unwrap_err()
            .code,
        403
    );
    tenancy.change("recall-busy", json!({"quota": {"nonsense": 1}}));
    tenancy.until("recall-busy", "InvalidQuota");
    assert_eq!(notice(&tenancy, "recall-busy")[GPUS], given);
    assert!(!site.admin.list("pods/recall-busy").iter().any(is_leaving));

    tenancy.end_notices_now(GPUS);
    site.admin.until_gone("pods/recall-busy/waiting");
    assert_eq!(
        site.admin.until("pods/recall-busy/new", is_leaving)["metadata"]["deletionGracePeriodSeconds"],
        300
    );
    site.admin.until_reconciled(&tenancy.address("recall-busy"));
    assert!(stays(site, "pods/recall-busy/old") && stays(site, "pods/recall-busy/no-gpu"));
    site.admin.remove_pod("pods/recall-busy/new");
    site.admin
        .until_gone("rolebindings/recall-busy/slate:reclaimer");

    tenancy.change("recall-busy", json!({"quota": null}));
    tenancy.set(json!({"budget": {GPU: 8}}));
    ["recall-busy", "recall-idle"]
        .iter()
        .for_each(|group| tenancy.until_hard(group, json!({GPUS: "4"})));
}

#[test]
fn no_setting_of_a_tenant_keeps_a_pod_and_only_a_webhook_of_the_site_does() {
    let site = Site::shared();
    let tenancy = lend("holdout", 2, 2);
    tenancy.group(
        "holdout-g",
        json!({"quota": {"count/rolebindings.rbac.authorization.k8s.io": 2, "count/events.events.k8s.io": 0}}),
    );
    for name in ["guarded", "hook"] {
        site.admin.run_pod(
            &format!("pods/holdout-g/{name}"),
            job(json!({"metadata": {"labels": {"app": name}}})),
        );
    }
    let selector = json!({"matchLabels": {"app": "guarded"}});
    tenancy.slate.create(
        "poddisruptionbudgets/holdout-g/never",
        json!({"spec": {"minAvailable": 1, "selector": selector}}),
    );
    tenancy.slate.create(
        "services/holdout-g/hook",
        service(json!({"selector": {"app": "hook"}})),
    );
    let client = json!({"service": {"namespace": "holdout-g", "name": "hook"}});
    let webhook = json!({"name": "hook.example.org", "clientConfig": client, "sideEffects": "None", "admissionReviewVersions": ["v1"]});
    site.admin.create(
        "validatingwebhookconfigurations/holdout",
        json!({"webhooks": [webhook]}),
    );
    site.admin.run_pod("pods/holdout/system", pod(json!({})));

    tenancy.set(json!({"budget": {GPU: 0}, "reclaimAfter": "0s", "systemQuota": {"pods": 0}}));
    site.admin.until(&tenancy.address("holdout-g"), |group| {
        message(group).contains("not evicted: hook.")
    });
    assert!(!is_leaving(&site.admin.get("pods/holdout-g/guarded")));
    tenancy.set(json!({"deletionPolicy": "Retain"}));
    site.admin.until_reason(&tenancy.cluster(), "Provisioned");
    tenancy.slate.delete(&tenancy.address("holdout-g"));
    tenancy.until_parked("holdout-g");
    site.admin.until("pods/holdout-g/guarded", is_leaving);
    assert!(
        !is_leaving(&site.admin.get("pods/holdout-g/hook"))
            && !is_leaving(&site.admin.get("pods/holdout/system"))
    );

    tenancy.set(json!({"term": {"until": time(now())}}));
    site.admin.until("pods/holdout/system", is_leaving);
}

#[test]
fn deleting_a_group_does_not_leave_its_pods_a_long_grace_period() {
    let site = Site::shared();
    let tenancy = lend("lingerer", 1, 1);
    tenancy.set(json!({"reclaimAfter": "1h"}));
    tenancy.group("lingerer-g", json!({}));
    site.admin.run_pod(
        "pods/lingerer-g/job",
        job(json!({"spec": {"terminationGracePeriodSeconds": 31_000_000}})),
    );
    tenancy.slate.delete(&tenancy.address("lingerer-g"));
    tenancy.until("lingerer-g", "Terminating");
    let grace = site.admin.until("pods/lingerer-g/job", is_leaving)["metadata"]["deletionGracePeriodSeconds"].as_u64();
    assert!(grace <= Some(300), "{grace:?}");
}

fn stays(site: &Site, address: &str) -> bool {
    let pod = site.admin.get(address);
    pod.is_object() && !is_leaving(&pod)
}

#[test]
fn no_pod_goes_that_could_have_stayed_and_the_last_to_start_goes_first() {
    let site = Site::shared();
    let tenancy = lend("thrift", 4, 4);
    tenancy.group("thrift-g", json!({}));
    tenancy
        .slate
        .create("pods/thrift-g/made-first", job(json!({})));
    for (name, gpus) in [("large", 2), ("small", 1)] {
        let start = site
            .admin
            .run_pod(&format!("pods/thrift-g/{name}"), pod(json!({GPU: gpus})));
        until_past(start);
    }
    site.admin.start_pod("pods/thrift-g/made-first");
    tenancy.set(json!({"budget": {GPU: 1}, "reclaimAfter": "0s"}));
    ["large", "made-first"].iter().for_each(|name| {
        site.admin
            .until(&format!("pods/thrift-g/{name}"), is_leaving);
    });
    site.admin.until_reconciled(&tenancy.address("thrift-g"));
    assert!(
        stays(site, "pods/thrift-g/small"),
        "the small pod was evicted"
    );
}

#[test]
fn a_pod_that_never_ran_goes_before_another_groups_that_runs() {
    let site = Site::shared();
    let tenancy = lend("fair", 2, 1);
    ["fair-a", "fair-b"]
        .iter()
        .for_each(|group| tenancy.group(group, json!({})));
    tenancy.slate.create("pods/fair-a/waiting", job(json!({})));
    site.admin.run_pod("pods/fair-b/running", job(json!({})));
    let (_, controller) = Site::shared_with_controller();
    eventually("the controller knows of the start", || {
        controller.try_metric(&format!(r#"in_use{{federation="fair",resource="{GPU}""#))
            == Some(1.0)
    });
    tenancy.set(json!({"budget": {GPU: 1}, "reclaimAfter": "0s"}));
    site.admin.until_gone("pods/fair-a/waiting");
    assert!(stays(site, "pods/fair-b/running") && tenancy.hard("fair-b")[GPUS] == "1");
}

#[test]
fn a_second_cut_has_a_notice_of_its_own() {
    let site = Site::shared();
    let tenancy = lend("twice", 2, 2);
    tenancy.group("twice-g", json!({}));
    ["a", "b"].iter().for_each(|name| {
        site.admin
            .run_pod(&format!("pods/twice-g/{name}"), job(json!({})));
    });
    tenancy.set(json!({"budget": {GPU: 1}, "reclaimAfter": "6s"}));
    site.admin.until("pods/twice-g/b", is_leaving);
    let asked = now();
    tenancy.set(json!({"budget": {GPU: 0}}));
    let evicted = site.admin.until("pods/twice-g/a", is_leaving);
    assert!(second(&evicted["metadata"]["deletionTimestamp"]) - 30 >= asked + 6);
}

#[test]
fn a_pod_that_is_shrinking_counts_at_its_old_size() {
    let site = Site::shared();
    let tenancy = site.register("resize", json!({"reclaimAfter": "0s"}));
    tenancy.group("resize-g", json!({"quota": {"limits.memory": "8Gi"}}));
    let sized = |size| json!({"requests": {"memory": size}, "limits": {"memory": size}});
    let container = json!({"name": "main", "image": "pause", "resources": sized("1Gi")});
    site.admin.run_pod(
        "pods/resize-g/job",
        json!({"spec": {"containers": [container]}}),
    );
    let status = json!({"name": "main", "image": "pause", "imageID": "", "ready": true, "restartCount": 0, "resources": sized("8Gi")});
    site.admin
        .set_pod_status("pods/resize-g/job", json!({"containerStatuses": [status]}));
    tenancy.change("resize-g", json!({"quota": {"limits.memory": "2Gi"}}));
    site.admin.until("pods/resize-g/job", is_leaving);
}

#[test]
fn a_full_count_of_bindings_does_not_keep_a_deleted_group() {
    let site = Site::shared();
    let tenancy = lend("brim", 1, 1);
    tenancy.set(json!({"reclaimAfter": "1h"}));
    tenancy.group("brim-g", json!({}));
    tenancy.change(
        "brim-g",
        json!({"quota": {"count/rolebindings.rbac.authorization.k8s.io": 0}}),
    );
    tenancy.until("brim-g", "Provisioned");
    site.admin.run_pod(
        "pods/brim-g/job",
        job(json!({"spec": {"terminationGracePeriodSeconds": 600}})),
    );
    tenancy.slate.delete(&tenancy.address("brim-g"));
    eventually("access has ended", || !tenancy.slate.can_read("brim-g"));
    site.admin.until("pods/brim-g/job", is_leaving);
    site.admin.remove_pod("pods/brim-g/job");
    site.admin.until_gone(&tenancy.address("brim-g"));
}
