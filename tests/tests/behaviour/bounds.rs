//! What a tenant writes cannot grow the controller's memory, its connections or the `Cluster`'s status.

use federation_tests::actor::reason;
use federation_tests::manifests::{binding, pod, with};
use federation_tests::sharing::takes_about;
use federation_tests::wait::{PATIENCE, in_parallel, within};
use federation_tests::{Site, Value, assert_has, json};

/// A debug build on a busy machine takes minutes to decode what these tests store.
const DECODING: std::time::Duration = PATIENCE.saturating_mul(5);

#[test]
fn long_quota_keys_do_not_reach_the_clusters_status() {
    let site = Site::shared();
    let tenancy = site.register(
        "wordy",
        json!({"budget": {"cpu": 1000}, "groupDefaults": {"allow": {"devices": ["*"]}}}),
    );
    let domain = vec!["d".repeat(58); 4].join(".");
    in_parallel(4, &(0..8).collect::<Vec<_>>(), |group| {
        let quota: Value = (0..64)
            .map(|key| (format!("{domain}/{group}-{key:061}"), json!(1)))
            .collect();
        tenancy.group(&format!("wordy-{group}"), json!({"quota": quota}));
    });
    let status = site
        .admin
        .until("clusters/wordy", |cluster| cluster["status"]["groups"] == 8)["status"]
        .take();
    assert!(
        status.to_string().len() < 25_000,
        "{}",
        status.to_string().len()
    );
    assert!(status["allocated"]["requests.cpu"] == "256" && status["allocated"]["pods"] == "1600");
}

#[test]
#[ignore = "a test of scale: .ci/run runs it"]
fn large_refused_objects_cost_no_memory_and_are_summed_up() {
    const COUNT: usize = 90;
    takes_about(40);
    let site = Site::private();
    let controller = site.controller("");
    let tenancy = site.register("heavy", json!({"maxGroups": 1}));
    tenancy.group("heavy-g", json!({}));
    let before = controller.peak_memory();
    controller.stop();
    site.store_long_keys();
    let text = "x".repeat(1_000_000);
    let name = |index| format!("example.org/{index:060}");
    in_parallel(2, &(0..COUNT).collect::<Vec<_>>(), |index| {
        let body = match index % 3 {
            0 if index % 2 == 0 => json!({"spec": {"term": {"hours": {&text[..500_000]: 1}}}}),
            0 => json!({"spec": {"Organization": text}}),
            1 => json!({"spec": {"quota": {&text[..500_000]: 1}}}),
            _ => json!({"metadata": {"finalizers": (0..5000).map(name).collect::<Vec<_>>()}}),
        };
        tenancy
            .slate
            .create(&tenancy.address(&format!("heavy-{index}")), body);
        tenancy.slate.create(
            &format!("rolebindings/heavy-g/b{index}"),
            binding("federation-cluster", "heavy", &format!("a{index}")),
        );
    });
    site.upgrade_chart();
    let controller = site.spawn_controller("");
    let refused = |reason: &str| {
        controller.try_metric(&format!(
            r#"objects{{kind="ClusterNS",federation="heavy",reason="{reason}""#
        ))
    };
    within(DECODING, "every one is answered", || {
        refused("TooManyGroups") == Some(45.0) && refused("InvalidQuota") == Some(45.0)
    })
    .unwrap();
    assert_eq!(
        reason(&site.admin.get(&tenancy.address("heavy-2"))),
        "TooManyGroups"
    );
    // The objects are over 50 MiB.
    assert!(
        controller.peak_memory() < before + 30.0,
        "{before} MiB, then {}",
        controller.peak_memory()
    );

    let status = site
        .admin
        .run("federation-controller status heavy")
        .unwrap();
    assert_has(
        &status,
        &[
            "1 group (at most 1), 90 refused",
            "45 refused with TooManyGroups",
            "45 refused with InvalidQuota",
        ],
    );
    assert!(status.lines().count() < 30, "{status}");
}

/// They have 120 watches, which is more than one connection can carry.
#[test]
fn the_watches_of_forty_federations_share_a_few_connections() {
    let site = Site::private();
    let controller = site.controller("");
    let tenancies: Vec<_> = (0..40)
        .map(|index| site.register(&format!("many-{index}"), json!({})))
        .collect();
    tenancies[39].group("many-g", json!({}));
    let connections = controller.connections_to(&site.admin.endpoint.url);
    assert!((15..29).contains(&connections), "{connections}");
}

#[test]
fn a_long_key_is_refused_and_one_that_is_stored_blocks_nothing() {
    let site = Site::private();
    let tenancy = {
        let controller = site.controller("");
        let tenancy = site.register("keys", json!({}));
        tenancy.group("keys-g", json!({}));
        controller.stop();
        tenancy
    };
    let list = json!({"x".repeat(300_000): 1});
    let term = json!({"term": {"hours": list}});
    for spec in [json!({"quota": list}), term.clone()] {
        tenancy.slate.until_refused(
            "clusternss/keys",
            &json!({"apiVersion": "slateci.io/v1alpha2", "kind": "ClusterNS", "spec": spec}),
            &["at most 330"],
        );
    }
    site.store_long_keys();
    tenancy.change("keys-g", term);
    site.upgrade_chart();

    let _controller = site.controller("");
    tenancy.set(json!({"groupDefaults": {"podSecurity": "restricted"}}));
    let enforced = "pod-security.kubernetes.io/enforce";
    site.admin.until("namespaces/keys-g", |namespace| {
        namespace["metadata"]["labels"][enforced] == "restricted"
    });
    tenancy.slate.delete(&tenancy.address("keys-g"));
    site.admin.until_gone(&tenancy.address("keys-g"));
}

#[test]
#[ignore = "a test of scale: .ci/run runs it"]
fn large_pods_cost_no_memory_when_they_are_metered_or_evicted() {
    takes_about(30);
    let site = Site::private();
    let controller = site.controller("");
    let tenancy = site.register("bulk", json!({"reclaimAfter": "0s"}));
    let groups = Vec::from_iter((0..3).map(|index| format!("bulk-{index}")));
    groups
        .iter()
        .for_each(|group| tenancy.group(group, json!({})));
    let before = controller.peak_memory();
    let options = vec![json!({"name": "a"}); 200_000];
    for group in &groups {
        tenancy.slate.create(
            &format!("pods/{group}/large"),
            with(
                pod(json!({})),
                json!({"spec": {"dnsConfig": {"options": options}}}),
            ),
        );
    }
    tenancy.set(json!({"groupDefaults": {"quota": {"pods": 0}}}));
    let are_evicted = || {
        // A look at the pods themselves would cost as much as the controller's.
        let quota = |group| site.admin.get(&format!("resourcequotas/{group}/slate"));
        groups
            .iter()
            .all(|group| quota(group)["status"]["used"]["pods"] == "0")
    };
    within(DECODING, "all are evicted", are_evicted).unwrap();
    for group in &groups {
        site.admin.until_gone(&format!("pods/{group}/large"));
    }
    assert!(
        controller.peak_memory() < before + 25.0,
        "{before} MiB, then {}",
        controller.peak_memory()
    );
}
