//! What a group's quota is, and that it is in force before anyone gets in.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use federation_tests::manifests::{cpus, pod};
use federation_tests::wait::in_parallel;
use federation_tests::{Options, Site, Value, eventually, json};

#[test]
fn the_layers_apply_in_order_and_removing_one_restores_the_default() {
    let site = Site::shared();
    let tenancy = site.register("layers", json!({}));
    tenancy.group("layers-g", json!({"quota": {"cpu": 64, "secrets": 5}}));
    tenancy.until_hard(
        "layers-g",
        json!({"requests.cpu": "64", "requests.memory": "128Gi", "pods": "200", "secrets": "5"}),
    );
    tenancy.set(json!({"groupDefaults": {"quota": {"pods": 10}}, "groups": {"layers-g": cpus(2)}}));
    tenancy.until_hard(
        "layers-g",
        json!({"requests.cpu": "2", "pods": "10", "secrets": "5"}),
    );
    tenancy.change("layers-g", json!({"quota": null}));
    tenancy.set(json!({"groups": null, "groupDefaults": {"quota": {"pods": null}}}));
    site.admin.until_gone("resourcequotas/layers-g/slate");
    site.admin.until_gone("limitranges/layers-g/slate");
    tenancy.set(json!({"groupDefaults": null}));
    let built_in = json!({"requests.cpu": "32", "requests.memory": "128Gi", "pods": "200"});
    site.admin.until(&tenancy.address("layers-g"), |group| {
        group["status"]["quota"] == built_in
    });
    tenancy.until_hard("layers-g", built_in);
}

#[test]
fn a_pod_without_requests_gets_the_default_ones_and_no_limits() {
    let site = Site::shared();
    let tenancy = site.register(
        "requests",
        json!({"groups": {"requests-g": {"defaultRequests": {"requests.cpu": "0.25"}}}}),
    );
    tenancy.group("requests-g", json!({}));
    let pod = tenancy
        .slate
        .create("pods/requests-g/plain", pod(json!({})));
    assert_eq!(
        pod["spec"]["containers"][0]["resources"],
        json!({"requests": {"cpu": "250m", "memory": "128Mi"}})
    );
}

#[test]
fn an_invalid_quota_gives_no_access_and_no_retry_loop() {
    let site = Site::shared();
    let tenancy = site.register("invalid", json!({}));
    tenancy.ask("invalid-g", json!({"quota": {"gpu": 1}}));
    assert!(
        tenancy
            .until("invalid-g", "InvalidQuota")
            .contains(r#""gpu""#)
    );
    assert_eq!(
        site.until_settled("invalid-g").len(),
        1,
        "only the status is written"
    );
    assert!(!site.admin.exists("namespaces/invalid-g"));
    tenancy.change("invalid-g", json!({"quota": {"gpu": null}}));
    tenancy.until("invalid-g", "Provisioned");
}

#[test]
fn an_existing_group_keeps_its_last_good_quota_but_cannot_dodge_a_cut() {
    let site = Site::shared();
    let tenancy = site.register("lastgood", json!({"groupDefaults": {"quota": {}}}));
    tenancy.group("lastgood-g", cpus(8));
    tenancy.change(
        "lastgood-g",
        json!({"quota": {"gpu": 1, "requests.cpu": 99}}),
    );
    tenancy.until("lastgood-g", "InvalidQuota");
    site.admin.delete("resourcequotas/lastgood-g/slate");
    tenancy.until_hard("lastgood-g", json!({"requests.cpu": "8"}));
    assert!(tenancy.slate.can_write("lastgood-g"));
    tenancy.set(json!({"groups": {"lastgood-g": cpus(2)}}));
    tenancy.until_hard("lastgood-g", json!({"requests.cpu": "2"}));
}

#[test]
fn the_system_namespace_has_a_quota_unless_the_site_sets_none() {
    let site = Site::shared();
    let tenancy = site.register("sysquota", json!({}));
    assert_eq!(
        tenancy.hard("sysquota"),
        json!({"pods": "20", "requests.cpu": "4", "requests.memory": "8Gi"})
    );
    tenancy.set(json!({"systemQuota": {"pods": 0}}));
    tenancy.until_hard("sysquota", json!({"pods": "0"}));
    assert!(
        tenancy
            .slate
            .try_create("pods/sysquota/p", pod(json!({})))
            .unwrap_err()
            .message
            .contains("exceeded quota")
    );
    tenancy.set(json!({"systemQuota": {"gpu": 1}}));
    assert!(
        site.admin
            .until_reason("clusters/sysquota", "InvalidQuota")
            .contains("systemQuota")
    );
    assert_eq!(tenancy.hard("sysquota"), json!({"pods": "0"}));
    tenancy.set(json!({"systemQuota": {"pods": null, "gpu": null}}));
    site.admin.until_gone("resourcequotas/sysquota/slate");
}

/// Kubernetes' own counting can let an extra object in while the controller manager is busy, so this has a site to itself.
#[test]
fn of_five_pods_sent_the_instant_that_access_appears_one_is_admitted() {
    let site = Site::private();
    let _controller = site.controller("");
    let tenancy = site.register("instant", json!({}));
    let admitted = AtomicUsize::new(0);
    tenancy.ask("instant-g", json!({"quota": {"pods": 1}}));
    in_parallel(5, &[1, 2, 3, 4, 5], |index| {
        eventually("the quota decides", || {
            match tenancy
                .slate
                .try_create(&format!("pods/instant-g/p{index}"), pod(json!({})))
            {
                Ok(_) => Ok(admitted.fetch_add(1, Relaxed)),
                Err(refusal) if refusal.message.contains("exceeded quota") => Ok(0),
                Err(refusal) => Err(refusal),
            }
        });
    });
    assert_eq!(admitted.into_inner(), 1);

    let requests = site.until_settled("instant-g");
    let last = |part: &str| {
        requests
            .iter()
            .rposition(|request| request.contains(part))
            .unwrap_or_else(|| panic!("no {part} in {requests:?}"))
    };
    let access = requests
        .iter()
        .position(|request| request.contains("/rolebindings"))
        .unwrap();
    assert!(
        last("/resourcequotas") < access && last("/limitranges") < access,
        "{requests:?}"
    );
    assert!(
        last("patch /apis/slateci.io") > last("/token"),
        "spec.Namespace is written last: {requests:?}"
    );
}

#[test]
fn a_new_group_that_nothing_waits_behind_is_not_read_back_and_has_no_event() {
    let site = Site::private();
    let _controller = site.controller("");
    let tenancy = site.register("lone", json!({}));
    site.until_settled("lone");
    let before = site.requests().len();
    tenancy.group("lone-g", json!({}));
    let requests = site.requests().split_off(before);
    let is_read_back =
        |request: &&String| request.starts_with("get") && request.contains("/clusternss/lone-g");
    assert_eq!(requests.iter().find(is_read_back), None, "{requests:?}");

    // Events are sent in order.
    tenancy.ask("kube-last", json!({}));
    tenancy.until_event("kube-last", "NameNotAllowed");
    let told = site
        .admin
        .list("events/lone?fieldSelector=involvedObject.name=lone-g");
    assert_eq!(told, [] as [Value; 0]);
}

#[test]
fn a_new_group_does_not_depend_on_the_controller_manager_to_count_its_quota() {
    let manager_flags = vec!["--controllers=*,-resourcequota".into()];
    let site = Site::start(&Options {
        manager_flags,
        ..Options::default()
    })
    .unwrap();
    let _controller = site.controller("");
    let tenancy = site.register("rush", json!({}));
    in_parallel(
        8,
        &Vec::from_iter((0..20).map(|index| format!("g{index}"))),
        |group| {
            tenancy.group(group, json!({}));
            assert_eq!(
                site.admin.get(&format!("resourcequotas/{group}/slate"))["status"]["hard"]["pods"],
                "200"
            );
        },
    );
}
