//! `reclaim`: its plan, its question, and what it says of the outcome.

use std::io::Write;
use std::process::{Child, Stdio};

use federation_tests::manifests::{claim, pod, service, with};
use federation_tests::{Actor, Site, Value, assert_has, eventually, json};

fn gpus(count: u64) -> Value {
    pod(json!({"nvidia.com/gpu": count.to_string()}))
}

fn start(admin: &Actor, arguments: &str) -> Child {
    let mut command = admin
        .command_line(&format!("federation-controller reclaim {arguments}"))
        .unwrap();
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap()
}

fn answering(mut command: Child, answer: &str) -> Child {
    command
        .stdin
        .take()
        .unwrap()
        .write_all(answer.as_bytes())
        .unwrap();
    command
}

/// Whether it succeeded, and all that it printed with the wrapping undone.
fn outcome(command: Child) -> (bool, String) {
    let output = command.wait_with_output().unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (
        output.status.success(),
        printed.split_whitespace().collect::<Vec<_>>().join(" "),
    )
}

fn until_used(site: &Site, group: &str, resource: &str, amount: &str) {
    site.admin
        .until(&format!("resourcequotas/{group}/slate"), |quota| {
            quota["status"]["used"][resource] == amount
        });
}

#[test]
fn reclaim_does_what_its_plan_says_only_after_a_yes_and_returns_when_the_pods_are_gone() {
    let site = Site::shared();
    let budget = json!({"limits.nvidia.com/gpu": 8, "cpu": 100});
    let tenancy =
        site.register("back", json!({"budget": budget, "systemQuota": {"nvidia.com/gpu": 1}, "groupDefaults": {"quota": {"cpu": 4, "nvidia.com/gpu": 4}}}));
    ["back-a", "back-b"]
        .iter()
        .for_each(|group| tenancy.group(group, json!({})));
    // Within one second, the later name counts as the newer pod.
    for (address, count) in [
        ("back-a/first", 2),
        ("back-a/second", 2),
        ("back-b/only", 1),
        ("back/own", 1),
    ] {
        site.admin.run_pod(&format!("pods/{address}"), gpus(count));
    }
    until_used(site, "back-a", "requests.nvidia.com/gpu", "4");
    until_used(site, "back-b", "requests.nvidia.com/gpu", "1");

    let line = "--cluster back nvidia.com/gpu=3 --after 2s";
    let plan = [
        "nvidia.com/gpu: from 8 to 3. The groups use 5.",
        "back-a nvidia.com/gpu 4 4 2 back-b nvidia.com/gpu 1 4 1",
        "first: - back-a/second (nvidia.com/gpu 2) The system namespace is outside the budget, and keeps nvidia.com/gpu 1",
    ];
    assert_has(
        &site.admin.says(&format!("reclaim {line} --dry-run")),
        &plan,
    );
    for (answer, message) in [("n\n", "nothing was changed"), ("", "pass --yes")] {
        let (is_done, printed) = outcome(answering(start(&site.admin, line), answer));
        assert!(!is_done && printed.contains(message), "{printed}");
    }
    assert_has(
        &tenancy.slate.fails(&format!("reclaim {line} --yes")),
        &["may not"],
    );
    assert_eq!(site.admin.get("clusters/back")["spec"]["budget"], budget);

    let mut reclaim = answering(start(&site.admin, line), "y\n");
    site.admin.until("pods/back-a/second", |pod| {
        pod["metadata"]["deletionTimestamp"].is_string()
    });
    // The same command with no patience says what there is to wait for.
    eventually("only the pod is left to wait for", || {
        site.admin
            .fails(&format!("reclaim {line} --yes --timeout 0s"))
            .contains("still waiting for pod back-a/second to stop")
    });
    assert!(reclaim.try_wait().unwrap().is_none());
    site.admin.remove_pod("pods/back-a/second");
    let (is_done, printed) = outcome(reclaim);
    assert!(
        is_done && printed.contains("use fits: nvidia.com/gpu 3 of 3"),
        "{printed}"
    );
    let spec = &site.admin.get("clusters/back")["spec"];
    assert_eq!(
        spec["budget"],
        json!({"limits.nvidia.com/gpu": "3", "cpu": 100})
    );
    assert_eq!(spec["reclaimAfter"], "2s");
    assert_eq!(
        ["back-a", "back-b"].map(|group| tenancy.hard(group)["requests.nvidia.com/gpu"].clone()),
        ["2", "1"]
    );
    for kept in ["back-a/first", "back-b/only", "back/own"] {
        assert!(
            site.admin.get(&format!("pods/{kept}"))["metadata"]["deletionTimestamp"].is_null(),
            "{kept}"
        );
    }
}

#[test]
fn reclaim_takes_what_had_no_budget_and_fails_for_storage_and_a_webhooks_pod() {
    let site = Site::shared();
    let tenancy = site.register(
        "abide",
        json!({"groupDefaults": {"quota": {"requests.storage": "10Gi"}, "allow": {"devices": ["nvidia.com/gpu"]}}}),
    );
    tenancy.group("abide-g", json!({}));
    site.admin.run_pod(
        "pods/abide-g/hook",
        with(gpus(1), json!({"metadata": {"labels": {"app": "hook"}}})),
    );
    site.admin.create("pods/abide-g/waiting", gpus(2));
    site.admin.create(
        "services/abide-g/hook",
        service(json!({"selector": {"app": "hook"}})),
    );
    // With no rules it is never called.
    let webhook = json!({"name": "stay.example.org", "sideEffects": "None", "admissionReviewVersions": ["v1"],
        "clientConfig": {"service": {"namespace": "abide-g", "name": "hook"}}});
    site.admin.create(
        "validatingwebhookconfigurations/stay",
        json!({"webhooks": [webhook]}),
    );
    eventually("the claim is admitted", || {
        site.admin
            .try_create("persistentvolumeclaims/abide-g/data", claim(None))
    });
    until_used(site, "abide-g", "requests.storage", "1Gi");

    let (is_done, printed) = outcome(start(
        &site.admin,
        "--cluster abide nvidia.com/gpu=0 requests.storage=0 --after 0s --yes",
    ));
    let parts = [
        "nvidia.com/gpu: from no limit to 0. The groups use 3.",
        "abide-g nvidia.com/gpu 3 3 0 abide-g requests.storage 1Gi 10Gi 1Gi",
        "abide-g/waiting (nvidia.com/gpu 2; not started yet)",
        "never evicted: - abide-g/hook",
        "error: the grants are cut, but use does not fit: 1 of nvidia.com/gpu stays in use",
        "1Gi of requests.storage stays in use",
    ];
    assert_has(&printed, &parts);
    assert!(
        !is_done
            && !site.admin.exists("pods/abide-g/waiting")
            && site.admin.exists("pods/abide-g/hook")
    );
}

#[test]
fn reclaim_fails_where_no_controller_runs_or_none_may_evict() {
    let site = Site::private();
    let controller = site.controller("--no-usage");
    let tenancy = site.register("f", json!({"budget": {"nvidia.com/gpu": 4}}));
    tenancy.group("g", json!({"quota": {"nvidia.com/gpu": 4}}));
    site.admin.run_pod("pods/g/job", gpus(4));
    until_used(&site, "g", "requests.nvidia.com/gpu", "4");

    let error = site
        .admin
        .fails("reclaim --cluster f nvidia.com/gpu=2 --yes");
    assert_has(
        &error,
        &["the grants are cut", "--no-usage", "delete pod g/job"],
    );
    assert_eq!(tenancy.hard("g")["requests.nvidia.com/gpu"], "2");
    assert_has(
        &site
            .admin
            .says("reclaim --cluster f nvidia.com/gpu=1 --dry-run"),
        &["15m", "evicts no pod"],
    );

    assert_has(&site.admin.says("usage"), &["Use is not metered"]);

    controller.stop();
    assert_has(&site.admin.says("usage"), &["No controller is running"]);
    let (is_done, printed) = outcome(start(&site.admin, "--cluster f nvidia.com/gpu=1 --yes"));
    assert_has(
        &printed,
        &[
            "none of this happens",
            "stored but not in force, because no controller is running",
        ],
    );
    assert!(!is_done);
}
