//! No grant takes a federation over its budget.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use federation_tests::actor::reason;
use federation_tests::manifests::{budget, cpus, pod, stuck, unstuck};
use federation_tests::wait::markers::is_write;
use federation_tests::wait::{PATIENCE, in_parallel, within};
use federation_tests::watch::{Watching, watch};
use federation_tests::{Site, Tenancy, assert_has, eventually, json, text};

/// Follows the largest sum of CPUs that the federation's ResourceQuotas have ever had.
fn highest_sum(tenancy: &Tenancy) -> (Arc<AtomicU64>, Watching) {
    let highest = Arc::new(AtomicU64::new(0));
    let mut quotas = HashMap::new();
    let shared = highest.clone();
    let watching = watch(
        &tenancy.admin,
        &format!(
            "resourcequotas?labelSelector=slateci.io/group,slateci.io/cluster={}",
            tenancy.name
        ),
        move |change, quota| {
            let cpus: u64 = if change == "DELETED" {
                0
            } else {
                text(&quota["spec"]["hard"]["requests.cpu"])
                    .parse()
                    .unwrap_or_default()
            };
            quotas.insert(quota["metadata"]["uid"].clone(), cpus);
            shared.fetch_max(quotas.values().sum(), Relaxed);
        },
    );
    (highest, watching)
}

fn until_split(tenancy: &Tenancy, granted: usize, waiting: usize) {
    // A burst takes minutes while other tests have theirs.
    within(4 * PATIENCE, "every request is answered", || {
        let groups = tenancy.admin.list(&format!("clusternss/{}", tenancy.name));
        let counts = ["Provisioned", "BudgetExceeded"].map(|expected| {
            groups
                .iter()
                .filter(|group| reason(group) == expected)
                .count()
        });
        if counts == [granted, waiting] {
            Ok(())
        } else {
            Err(counts)
        }
    })
    .unwrap();
}

#[test]
fn of_forty_groups_at_once_exactly_ten_fit() {
    let tenancy = Site::shared().register("forty", budget(10));
    let (highest, _watching) = highest_sum(&tenancy);
    in_parallel(40, &(0..40).collect::<Vec<_>>(), |index| {
        tenancy.ask(&format!("forty-{index}"), json!({}))
    });
    until_split(&tenancy, 10, 30);
    assert_eq!(highest.load(Relaxed), 10);
    tenancy.admin.until("clusters/forty", |cluster| {
        cluster["status"]["allocated"] == json!({"requests.cpu": "10"})
            && cluster["status"]["groups"] == 10
    });
}

#[test]
fn the_budget_holds_while_two_hundred_requests_race_and_the_controller_is_killed() {
    let site = Site::private();
    let mut controller = site.controller("");
    let tenancy = site.register("race", budget(60));
    let (highest, _watching) = highest_sum(&tenancy);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            in_parallel(8, &(0..200).collect::<Vec<_>>(), |index| {
                tenancy.ask(&format!("race-{index}"), json!({}))
            })
        });
        for progress in [5, 25, 45] {
            eventually("grants are under way", || highest.load(Relaxed) >= progress);
            let next = site.spawn_controller("");
            site.crash(std::mem::replace(&mut controller, next));
        }
    });
    until_split(&tenancy, 60, 140);
    assert_eq!(highest.load(Relaxed), 60);

    site.admin.until("clusters/race", |cluster| {
        cluster["status"]["reservations"]["groups"].is_null()
    });
    site.until_settled("");
    site.crash(controller);
    let before = site.requests().len();
    let controller = site.controller("");
    eventually("it has looked at every group", || {
        controller.metric("reconciles_total") > 200.0 && controller.metric("queue_depth") == 0.0
    });
    let since: Vec<_> = site
        .until_settled("")
        .split_off(before)
        .into_iter()
        .filter(|request| is_write(request))
        .collect();
    assert_eq!(
        since, [""; 0],
        "a restart writes nothing, however many wait"
    );
}

#[test]
fn in_a_burst_groups_share_reservations_and_the_federation_is_let_in_before_the_members() {
    let site = Site::private();
    let controller = site.controller("");
    let tenancy = site.register("burst", budget(200));
    controller.stop();
    in_parallel(8, &(0..200).collect::<Vec<_>>(), |index| {
        tenancy.ask(&format!("burst-{index}"), json!({}))
    });
    let before = site.requests().len();
    let _controller = site.controller("");
    until_split(&tenancy, 200, 0);

    let requests = site.requests().split_off(before);
    let count = |requests: &[String], part| {
        requests
            .iter()
            .filter(|request| request.contains(part))
            .count()
    };
    assert!(
        count(&requests, "/clusters/burst/status") < 150,
        "{}",
        count(&requests, "/clusters/burst/status")
    );
    let last_limit = requests
        .iter()
        .rposition(|request| request.contains("/limitranges"))
        .unwrap();
    assert!(count(&requests[..last_limit], "/serviceaccounts?") < 100);
}

#[test]
fn shrinking_a_quota_under_running_pods_frees_nothing_until_they_go() {
    let tenancy = Site::shared().register("shrink", budget(10));
    tenancy.group("shrink-a", cpus(8));
    tenancy
        .slate
        .create("pods/shrink-a/big", pod(json!({"cpu": "8"})));
    tenancy.ask("shrink-b", cpus(5));
    let message = tenancy.until("shrink-b", "BudgetExceeded");
    assert!(
        ["asks for 5 of cpu", "only 2 of cpu free"]
            .iter()
            .all(|figure| message.contains(figure)),
        "{message}"
    );
    tenancy.change("shrink-a", cpus(1));
    tenancy.until_hard("shrink-a", json!({"requests.cpu": "1"}));
    tenancy.until("shrink-a", "Provisioned");
    tenancy.admin.until_reconciled(&tenancy.address("shrink-b"));
    assert!(!tenancy.admin.exists("namespaces/shrink-b"));
    tenancy.slate.delete("pods/shrink-a/big");
    tenancy.until("shrink-b", "Provisioned");
}

#[test]
fn a_lingering_namespace_keeps_its_charge_across_a_restart() {
    let site = Site::private();
    let controller = site.controller("");
    let tenancy = site.register("linger", budget(10));
    tenancy.group("linger-a", cpus(8));
    tenancy
        .slate
        .create("pods/linger-a/big", pod(json!({"cpu": "8"})));
    tenancy.slate.create("configmaps/linger-a/held", stuck());
    tenancy.change("linger-a", cpus(1));
    tenancy.until_hard("linger-a", json!({"requests.cpu": "1"}));
    tenancy.slate.delete(&tenancy.address("linger-a"));
    site.admin.until_gone("resourcequotas/linger-a/slate");

    site.crash(controller);
    let _controller = site.controller("");
    tenancy.ask("linger-b", cpus(5));
    assert!(
        tenancy
            .until("linger-b", "BudgetExceeded")
            .contains("only 2 of cpu free")
    );
    site.admin.patch("configmaps/linger-a/held", unstuck());
    tenancy.until("linger-b", "Provisioned");
    assert!(!site.admin.exists("namespaces/linger-a"));
}

#[test]
fn a_raise_that_does_not_fit_keeps_the_old_grant_and_the_oldest_that_fits_goes_first() {
    let tenancy = Site::shared().register("queue", budget(4));
    tenancy.group("queue-a", cpus(4));
    tenancy.change("queue-a", cpus(99));
    tenancy.until("queue-a", "BudgetExceeded");
    assert_eq!(tenancy.hard("queue-a"), json!({"requests.cpu": "4"}));
    for group in ["queue-z", "queue-y"] {
        tenancy.ask(group, cpus(3));
        tenancy.until(group, "BudgetExceeded");
    }
    tenancy.set(budget(8));
    tenancy.until("queue-z", "Provisioned");
    tenancy.admin.until_reconciled(&tenancy.address("queue-y"));
    tenancy.until("queue-y", "BudgetExceeded");
    tenancy.set(budget(105));
    tenancy.until_hard("queue-a", json!({"requests.cpu": "99"}));
    tenancy.until("queue-y", "Provisioned");
}

#[test]
fn lowering_a_budget_takes_nothing_away_and_an_invalid_one_blocks_new_grants() {
    let tenancy = Site::shared().register("lower", budget(10));
    tenancy.group("lower-a", cpus(8));
    tenancy.set(budget(2));
    tenancy.ask("lower-b", json!({}));
    tenancy.until("lower-b", "BudgetExceeded");
    tenancy.set(json!({"budget": {"requests.cpu": 100, "gpu": 1}}));
    assert!(
        tenancy
            .until("lower-b", "InvalidQuota")
            .contains("spec.budget")
    );
    tenancy.admin.until_reason("clusters/lower", "InvalidQuota");
    tenancy.admin.until_reconciled(&tenancy.address("lower-a"));
    assert_eq!(
        reason(&tenancy.admin.get(&tenancy.address("lower-a"))),
        "Provisioned"
    );
    assert_eq!(tenancy.hard("lower-a"), json!({"requests.cpu": "8"}));
}

#[test]
fn gpus_and_storage_classes_can_be_budgeted() {
    let fast = "fast.storageclass.storage.k8s.io/requests.storage";
    let tenancy = Site::shared().register(
        "gpus",
        json!({"budget": {"nvidia.com/gpu": 1, fast: "10Gi"}}),
    );
    tenancy.group("gpus-none", json!({}));
    tenancy.group(
        "gpus-one",
        json!({"quota": {"limits.nvidia.com/gpu": 1, fast: "10Gi"}}),
    );
    let with_gpus = |group: &str, count: &str| {
        tenancy.slate.try_create(
            &format!("pods/{group}/p{count}"),
            pod(json!({"nvidia.com/gpu": count})),
        )
    };
    let claim = json!({"spec": {"storageClassName": "fast", "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}});
    for refused in [
        with_gpus("gpus-none", "1"),
        with_gpus("gpus-one", "8"),
        tenancy
            .slate
            .try_create("persistentvolumeclaims/gpus-none/c", claim.clone()),
    ] {
        assert!(refused.unwrap_err().message.contains("exceeded quota"));
    }
    with_gpus("gpus-one", "1").unwrap();
    tenancy
        .slate
        .create("persistentvolumeclaims/gpus-one/c", claim);
}

#[test]
fn a_parked_namespace_counts_towards_max_groups() {
    let tenancy =
        Site::shared().register("max", json!({"maxGroups": 1, "deletionPolicy": "Retain"}));
    tenancy.group("max-a", json!({}));
    tenancy.slate.delete(&tenancy.address("max-a"));
    tenancy.until_parked("max-a");
    tenancy.ask("max-b", json!({}));
    tenancy.until("max-b", "TooManyGroups");
    tenancy.admin.until("clusters/max", |cluster| {
        cluster["status"]["parkedGroups"] == 1 && cluster["status"]["groups"] == 0
    });
    tenancy.admin.delete("namespaces/max-a");
    tenancy.until("max-b", "Provisioned");
    tenancy.admin.until_gone("secrets/max/max-a-kubeconfig");
    tenancy.admin.until_gone("serviceaccounts/max/max-a");
}

#[test]
fn the_admin_is_warned_of_quotas_on_limits() {
    let site = Site::shared();
    let spec = json!({"budget": {"cpu": 100}, "groups": {"warned-g": {"quota": {"limits.memory": "1Gi"}}}});
    let file = site.scratch.write(
        "warned.json",
        json!({"apiVersion": "slateci.io/v1alpha2", "kind": "Cluster", "metadata": {"name": "warned"}, "spec": spec})
            .to_string(),
    );
    let output = site
        .admin
        .command_line(&format!("kubectl apply -f {file}"))
        .unwrap()
        .output()
        .unwrap();
    let tenancy = site.tenancy("warned");
    let message = site.admin.until_reason("clusters/warned", "Provisioned");
    assert!(message.contains("limits.memory"), "{message}");
    assert!(
        String::from_utf8_lossy(&output.stderr).contains("limits.memory"),
        "{output:?}"
    );
    assert_eq!(
        tenancy.until_event("warned", "PolicyWarning")["type"],
        "Warning"
    );
    tenancy.set(json!({"groups": null}));
    assert!(
        !site
            .admin
            .until_reason("clusters/warned", "Provisioned")
            .contains("Warning")
    );
}

#[test]
fn a_refusal_names_every_resource_and_a_cut_by_name_says_what_was_cut() {
    let spec =
        json!({"budget": {"cpu": 4, "nvidia.com/gpu": 1}, "groups": {"refusal-cut": cpus(2)}});
    let tenancy = Site::shared().register("refusal", spec);
    tenancy.ask(
        "refusal-both",
        json!({"quota": {"cpu": 5, "nvidia.com/gpu": 2}}),
    );
    assert_has(
        &tenancy.until("refusal-both", "BudgetExceeded"),
        &[
            "asks for 5 of cpu and 2 of nvidia.com/gpu",
            "only 4 of cpu and 1 of nvidia.com/gpu free",
        ],
    );
    tenancy.ask("refusal-cut", json!({"quota": {"cpu": 3}}));
    assert_has(
        &tenancy.until("refusal-cut", "Provisioned"),
        &["cuts requests.cpu from 3 to 2"],
    );
}
