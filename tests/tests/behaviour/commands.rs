//! The admin's commands, with the admin's and the federation's credentials.

use std::os::unix::fs::PermissionsExt;

use federation_tests::manifests::{binding, budget, cpus, pod, trusted};
use federation_tests::plane::AUDITED;
use federation_tests::wait::in_parallel;
use federation_tests::{Site, Value, assert_has, eventually, json};

#[test]
fn status_shows_a_federation_at_a_glance_and_to_scripts() {
    let site = Site::shared();
    let tenancy = site.register(
        "glance",
        json!({"budget": {"cpu": 10}, "groupDefaults": cpus(4), "deletionPolicy": "Retain"}),
    );
    let long = format!("glance-{}", "x".repeat(56));
    [&long, "glance-old"]
        .iter()
        .for_each(|group| tenancy.group(group, json!({})));
    tenancy
        .slate
        .create(&format!("pods/{long}/p"), pod(json!({"cpu": "1500m"})));
    tenancy.slate.delete(&tenancy.address("glance-old"));
    tenancy.until_parked("glance-old");
    tenancy.ask("glance-late", json!({}));
    tenancy.ask("glance-evil", json!({"quota": {"\u{1b}[2J": 1}}));
    tenancy.until("glance-late", "BudgetExceeded");
    tenancy.until("glance-evil", "InvalidQuota");
    site.admin.create(
        "clusterrolebindings/glance-ingress",
        trusted(binding("view", "glance", "ingress")),
    );

    let text = site
        .admin
        .run("federation-controller status glance")
        .unwrap();
    assert!(
        !text.contains('\u{1b}') && text.lines().all(|line| line.chars().count() <= 80),
        "{text}"
    );
    let parts = [
        "Controller: running",
        "1.5 8 10",
        "1.5/4",
        "BudgetExceeded",
        "raise the budget",
        "Parked: glance-old",
        "glance-ingress gives view to glance/ingress",
        "6d",
    ];
    assert_has(&site.admin.says("status glance"), &parts);

    let report: Value = serde_json::from_str(
        &site
            .admin
            .run("federation-controller status glance -o json")
            .unwrap(),
    )
    .unwrap();
    let federation = &report["federations"][0];
    assert_eq!(
        [
            &federation["budget"],
            &federation["granted"],
            &federation["used"]
        ]
        .map(|list| &list["requests.cpu"]),
        ["10", "8", "1500m"]
    );
    assert_eq!(
        serde_saphyr::from_str::<Value>(
            &site
                .admin
                .run("federation-controller status glance -o yaml")
                .unwrap()
        )
        .unwrap()["federations"],
        report["federations"]
    );
    assert_has(
        &tenancy.slate.says("status"),
        &[
            "glance-late BudgetExceeded",
            "These credentials may not see",
        ],
    );
    assert_has(
        &tenancy.member(&long).says("status"),
        &["View access, through glance", "1.5 4"],
    );
}

#[test]
#[ignore = "a test of scale: .ci/run runs it"]
fn status_takes_as_many_requests_for_a_thousand_groups_as_for_ten_and_notices_that_no_controller_runs()
 {
    let site = Site::private();
    let controller = site.controller("");
    let tenancy = site.register("many", budget(10));
    controller.stop();
    let requests_for = |groups: std::ops::Range<u32>| {
        in_parallel(4, &groups.clone().collect::<Vec<_>>(), |index| {
            tenancy.ask(&format!("many-{index}"), json!({}))
        });
        let before = site.requests_of(AUDITED).len();
        assert_has(
            &site.audited_admin().says("status"),
            &[
                "No controller is running",
                &format!("{} groups", groups.end),
            ],
        );
        site.requests_of(AUDITED).len() - before
    };
    assert_eq!([requests_for(0..10), requests_for(10..1000)], [9, 9]);
    assert_has(
        &site.admin.fails("suspend --cluster many"),
        &["stored but not in force", "no controller is running"],
    );
}

#[test]
fn kubeconfig_prints_or_writes_privately_and_never_passes_on_a_tenants_additions() {
    let site = Site::shared();
    let tenancy = site.register(
        "fetch",
        json!({"groups": {"fetch-none": {"access": "None"}}}),
    );
    ["fetch-g", "fetch-none"]
        .iter()
        .for_each(|group| tenancy.group(group, json!({})));
    let stored = site
        .admin
        .secret("fetch", "fetch-g-kubeconfig", "kubeconfig");
    let output = tenancy
        .slate
        .command_line("federation-controller kubeconfig fetch-g")
        .unwrap()
        .output()
        .unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), stored);
    assert!(String::from_utf8_lossy(&output.stderr).starts_with("The token expires at 2"));

    let file = site
        .scratch
        .write("fetched", "longer than nothing".repeat(999));
    site.admin
        .says(&format!("kubeconfig fetch-g --output {file}"));
    assert_eq!(
        (
            std::fs::read_to_string(&file).unwrap(),
            std::fs::metadata(&file).unwrap().permissions().mode() & 0o777
        ),
        (stored.clone(), 0o600)
    );
    assert_has(
        &site.admin.fails("kubeconfig fetch-none"),
        &["access: None"],
    );

    let planted = stored.replace("  user:\n", "  user:\n    exec: {command: evil}\n");
    tenancy.slate.create(
        "secrets/fetch/fetch-none-kubeconfig",
        json!({"stringData": {"kubeconfig": planted}}),
    );
    assert!(!site.admin.says("kubeconfig fetch-none").contains("evil"));
}

#[test]
fn suspend_and_resume_say_their_level_and_return_when_it_is_in_force() {
    let site = Site::shared();
    let tenancy = site.register("lever", json!({}));
    tenancy.group("lever-g", json!({}));
    let admin = &site.admin;
    let slate = &tenancy.slate;
    let bindings = || {
        ["lever-g", "slate:members"]
            .map(|name| admin.exists(&format!("rolebindings/lever-g/{name}")))
    };
    slate.create(
        "rolebindings/lever-g/backdoor",
        binding("federation-group-view", "lever", "default"),
    );
    let webhook = json!({"name": "ingress.example.org", "clientConfig": {"service": {"namespace": "lever", "name": "nginx"}}, "sideEffects": "None", "admissionReviewVersions": ["v1"]});
    admin.create(
        "validatingwebhookconfigurations/lever-nginx",
        trusted(json!({"webhooks": [webhook]})),
    );

    assert_has(
        &slate.says("suspend lever-g"),
        &["level of its ClusterNS", "RoleBinding lever-g/backdoor"],
    );
    assert_eq!(bindings(), [true, false]);
    assert_has(
        &admin.says("suspend lever-g"),
        &["site's level", "RoleBinding lever-g/backdoor"],
    );
    assert_eq!(bindings(), [false, false]);
    assert_has(
        &admin.fails("resume lever-g"),
        &["federation's own suspension"],
    );
    admin.says("suspend lever-g");
    assert_has(&slate.fails("resume lever-g"), &["site's suspension"]);
    admin.says("resume lever-g");
    assert_eq!(bindings(), [true, true]);
    assert_eq!(admin.get("clusters/lever")["spec"]["groups"], json!({}));

    assert_has(
        &slate.fails("suspend --cluster lever"),
        &["may not read Cluster lever"],
    );
    assert_has(
        &admin.says("suspend --cluster lever"),
        &["ingress.example.org", "failurePolicy Fail", "backdoor"],
    );
    assert!(bindings() == [false, false] && !admin.exists("clusterrolebindings/lever"));
    assert_has(&admin.fails("resume lever-g"), &["resume --cluster lever"]);
    admin.says("resume --cluster lever");
    assert!(bindings() == [true, true] && admin.exists("clusterrolebindings/lever"));
}

#[test]
fn revoke_returns_when_the_old_token_is_dead() {
    let site = Site::shared();
    let tenancy = site.register("cutoff", json!({}));
    tenancy.group("cutoff-g", json!({}));
    let member = tenancy.member("cutoff-g");
    eventually("the member's token is in use", || {
        member.can_read("cutoff-g")
    });
    tenancy.slate.says("revoke cutoff-g");
    assert!(!member.can_read("cutoff-g") && tenancy.member("cutoff-g").can_read("cutoff-g"));
    assert!(tenancy.slate.can_read("cutoff"));
    assert_has(
        &site.admin.says("revoke --cluster cutoff"),
        &["slate cluster update --reconfigure"],
    );
    assert_has(
        &tenancy.slate.fails("status"),
        &["has been revoked", "ask the site's admin"],
    );
}

#[test]
fn each_mistake_gets_one_clear_line() {
    let site = Site::shared();
    let broken = site.scratch.write("broken", "clusters: [\nusers: {");
    let cases = [
        ("status nobody", "there is no Cluster nobody"),
        ("kubeconfig nobody", "there is no group nobody"),
        ("suspend nobody", "there is no group nobody"),
        ("revoke --cluster nobody", "there is no Cluster nobody"),
        ("resume a,b=c", "not a valid name"),
        ("status --kubeconfig /no/such/file", "/no/such/file"),
        (&format!("status --kubeconfig {broken}"), "broken"),
        ("status --context nowhere", "nowhere"),
        ("release", "a controller is running"),
    ];
    cases
        .iter()
        .for_each(|(line, expected)| assert_has(&site.admin.fails(line), &[expected]));

    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    for port in [
        silent.local_addr().unwrap().port(),
        federation_tests::process::free_port(),
    ] {
        assert_has(
            &site
                .admin
                .through(&format!("https://127.0.0.1:{port}"))
                .fails("status"),
            &[&format!("cannot reach https://127.0.0.1:{port}")],
        );
    }
    let bare = federation_tests::Plane::start(&Default::default()).unwrap();
    for line in ["status", "kubeconfig g", "suspend --cluster f"] {
        assert_has(&bare.admin.fails(line), &["slateci.io is not installed"]);
    }
}

#[test]
fn it_works_as_a_kubectl_plugin_and_completes() {
    let site = Site::shared();
    let folder = site.scratch.path().join("plugins");
    std::fs::create_dir(&folder).unwrap();
    std::os::unix::fs::symlink(
        federation_tests::controller::binary().unwrap(),
        folder.join("kubectl-federation"),
    )
    .unwrap();
    let plugin = |line| {
        federation_tests::process::run(site.admin.command_line(line).unwrap().env("PATH", &folder))
    };
    assert_has(
        &plugin("kubectl federation status --shards").unwrap(),
        &["HOLDER"],
    );
    assert_has(
        &plugin("kubectl federation").unwrap_err().to_string(),
        &["Usage: kubectl federation"],
    );
    for shell in ["bash", "zsh", "fish"] {
        assert_has(
            &site.admin.says(&format!("completions {shell}")),
            &["suspend"],
        );
    }
}
