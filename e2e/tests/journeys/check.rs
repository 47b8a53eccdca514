//! `check`: holes, likely mistakes, and what a policy would break.

use std::io::Write;
use std::process::Stdio;

use federation_tests::manifests::{binding, pod, privileged_pod, with, workload};
use federation_tests::plane::AUDITED;
use federation_tests::programs::features::mutates_by_default;
use federation_tests::site::chart;
use federation_tests::{Actor, Options, Site, Tenancy, Value, assert_has, eventually, json, text};

/// The exit code, and what it printed.
fn check(admin: &Actor, arguments: &str, input: &[u8]) -> (i32, String) {
    let mut command = admin
        .command_line(&format!("federation-controller check {arguments}"))
        .unwrap();
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let _ = child.stdin.take().unwrap().write_all(input);
    let output = child.wait_with_output().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    )
}

/// Each as "rule kind namespace/name: message".
fn findings(admin: &Actor, arguments: &str, input: &[u8]) -> String {
    let (code, printed) = check(admin, &format!("-o json {arguments}"), input);
    assert_eq!(code, 2, "{printed}");
    let line = |found: &Value| {
        let [rule, kind, namespace, name, message] =
            ["rule", "kind", "namespace", "name", "message"].map(|key| text(&found[key]));
        format!("{rule} {kind} {namespace}/{name}: {message}\n")
    };
    serde_json::from_str::<Value>(&printed).unwrap()["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(line)
        .collect()
}

const HEAD: &str = "apiVersion: slateci.io/v1alpha2\nkind: Cluster\nmetadata: {name: f}\n";

#[test]
fn it_names_holes_mistakes_and_what_a_manifest_would_break_and_changes_nothing() {
    let site = Site::private();
    let _controller = site.controller("");
    let admin = &site.admin;
    site.add_node(
        "gpu",
        json!({"pool": "lent"}),
        json!({"cpu": "1280", "nvidia.com/gpu": "8"}),
        json!([]),
    );
    admin.submit("apply", &format!("{HEAD}spec: {{namespacePrefix: at, budget: {{cpu: 5000, nvidia.com/gpus: 1, nvidia.com/gpu: 4}}, systemQuota: {{nvidia.com/gpu: 3}}, groupDefaults: {{podSecurity: privileged}}, groups: {{atlsa: {{access: Edit}}, f: {{}}}}}}")).unwrap();
    let tenancy = site.tenancy("f");
    tenancy.group("atlas", json!({"quota": {"nvidia.com/gpu": 2}}));
    (0..10).for_each(|index| {
        tenancy
            .slate
            .create(&format!("pods/atlas/p{index}"), privileged_pod());
    });
    tenancy
        .slate
        .create("pods/atlas/train", pod(json!({"nvidia.com/gpu": "1"})));
    tenancy
        .slate
        .create("pods/f/hidden", pod(json!({"nvidia.com/gpu": "3"})));
    let of_slate =
        json!({"app.kubernetes.io/name": "ingress-nginx", "slate-ingress-version": "v1"});
    admin.create(
        "deployments/f/ingress",
        with(
            workload(pod(json!({}))),
            json!({"metadata": {"labels": of_slate}}),
        ),
    );
    let trusted = json!({"metadata": {"annotations": {"slateci.io/trust-tenant": "true"}}});
    admin.create(
        "clusterrolebindings/ingress",
        with(binding("view", "f", "ingress"), trusted),
    );
    assert_has(
        &admin.says("status"),
        &[
            "nvidia.com/gpu 1/2",
            "The system namespace also uses, outside the budget: nvidia.com/gpu 3",
        ],
    );

    let stored = findings(admin, "", b"");
    let expected = [
        "systemNamespace",
        "slateIngress Deployment f/ingress",
        "clusterWideRights ClusterRoleBinding /ingress",
        "No allowed node has nvidia.com/gpus",
        "policy for \"atlsa\"",
        "5000 of requests.cpu, and the allowed nodes have 1280",
    ];
    assert_has(&stored, &expected);
    assert!(
        ["policiesMissing", " Pod ", "policy for \"f\""]
            .iter()
            .all(|part| !stored.contains(part)),
        "{stored}"
    );

    // systemQuota was in the last manifest and is not in this one, so applying it would remove that.
    let policy = "{podSecurity: restricted, quota: {pods: 5}, defaultPriorityClass: nope, allow: {nodes: {pool: lend}, storageClasses: [nope]}}";
    let manifest = format!("{HEAD}spec:\n  budget: {{cpu: 8}}\n  groupDefaults: {policy}\n");
    let before = admin.get("clusters/f")["spec"].take();
    let proposed = findings(&site.audited_admin(), "f -f -", manifest.as_bytes());
    let expected = [
        "allow.devices Pod f/hidden",
        "podSecurity Pod atlas/p0: It breaks the level restricted: privileged",
        "podSecurity Deployment f/ingress",
        "No node has pool=lend",
        "no StorageClass nope",
        "no PriorityClass nope",
        "11 of pods (limit 5)",
        "budget Cluster",
    ];
    assert_has(&proposed, &expected);
    for unless_filled in ["notFilledIn", "allow.nodes Deployment f/ingress"] {
        assert_eq!(
            proposed.contains(unless_filled),
            !mutates_by_default(),
            "{proposed}"
        );
    }
    let (code, table) = check(admin, "-f -", manifest.as_bytes());
    (0..10).for_each(|index| assert_has(&table, &[&format!("atlas/p{index}")]));
    assert!(
        code == 2 && table.lines().all(|line| line.chars().count() <= 80),
        "{table}"
    );
    let is_harmless = |request: &Value| {
        ["get", "list"].contains(&text(&request["verb"]))
            || text(&request["requestURI"]).contains("dryRun=All")
    };
    assert!(
        site.requests_of(AUDITED).iter().all(is_harmless)
            && admin.get("clusters/f")["spec"] == before
    );

    let as_json = serde_saphyr::from_str::<Value>(&manifest).unwrap();
    let other = json!({"apiVersion": "cluster.x-k8s.io/v1beta1", "kind": "Cluster", "metadata": {"name": "f"}});
    let utf_16 = format!("\u{feff}{manifest}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let texts = [
        format!("\u{feff}# ours\n---\n{other}\n---\n{manifest}---\n").replace('\n', "\r\n"),
        format!("{other}{as_json:#}"),
        json!({"apiVersion": "v1", "kind": "List", "items": [as_json]}).to_string(),
    ];
    for form in texts.map(String::into_bytes).into_iter().chain([utf_16]) {
        assert_eq!(
            findings(admin, "-f -", &form),
            proposed,
            "{}",
            String::from_utf8_lossy(&form)
        );
    }
    let mistakes = [
        (format!("{HEAD}spec: {{maxgroups: 1}}"), "maxgroups"),
        (
            format!("{HEAD}spec: {{groupDefaults: {{allow: {{registries: [nginx]}}}}}}"),
            "registries",
        ),
        (format!("{HEAD}---\n{HEAD}"), "twice"),
        ("spec: {maxGroups: 1}".into(), "kind: Cluster"),
        ("a: [".into(), "cannot read"),
        (" ".repeat(9 << 20), "8 MiB"),
    ];
    for (manifest, named) in mistakes {
        let (code, printed) = check(admin, "-f -", manifest.as_bytes());
        assert!(
            code == 1 && printed.contains(named) && printed.lines().count() == 1,
            "{printed}"
        );
    }

    without_a_policy_nobody_new_is_let_in(&site, &tenancy);
}

fn without_a_policy_nobody_new_is_let_in(site: &Site, tenancy: &Tenancy) {
    let admin = &site.admin;
    let member = tenancy.member("atlas");
    let older = json!({"metadata": {"labels": {"app.kubernetes.io/version": "0.6.0"}}});
    type Lapse<'a> = &'a dyn Fn(&str);
    let lapses: [(&str, Lapse); 2] = [
        (
            "validatingadmissionpolicybindings/federation-controller-allow-pods",
            &|address| admin.delete(address),
        ),
        (
            "validatingadmissionpolicies/federation-controller-trust",
            &|address| {
                admin.patch(address, older.clone());
            },
        ),
    ];
    for (index, (address, lapse)) in lapses.into_iter().enumerate() {
        lapse(address);
        let policy = address.split_once('/').unwrap().1;
        let group = format!("at-{index}");
        assert_has(
            &tenancy.until("atlas", "NotEnforced"),
            &[policy, "helm upgrade"],
        );
        tenancy.ask(&group, json!({"quota": {"cpu": 1}}));
        tenancy.change("atlas", json!({"members": {"users": {&group: "View"}}}));
        for group in [&group, "atlas"].iter() {
            tenancy.until(group, "NotEnforced");
        }
        assert!(!admin.exists(&format!("namespaces/{group}")));
        assert!(
            !admin
                .get("rolebindings/atlas/slate:viewers")
                .to_string()
                .contains(&format!("\"{group}\""))
        );
        assert!(member.can_read("atlas") && findings(admin, "", b"").contains("policiesMissing"));
        admin
            .run(&format!(
                "helm upgrade federation-controller {} -n kube-system --force-conflicts",
                chart()
            ))
            .unwrap();
        for group in [&group, "atlas"].iter() {
            tenancy.until(group, "Provisioned");
        }
    }
}

#[test]
fn a_stricter_default_of_the_api_server_is_never_lowered() {
    let scratch = federation_tests::process::Scratch::new().unwrap();
    let defaults = json!({
        "apiVersion": "pod-security.admission.config.k8s.io/v1", "kind": "PodSecurityConfiguration",
        "defaults": {"enforce": "restricted"}, "exemptions": {"namespaces": ["cert-manager", "default", "kube-system", "kube-public"]},
    });
    let config = json!({"apiVersion": "apiserver.config.k8s.io/v1", "kind": "AdmissionConfiguration", "plugins": [{"name": "PodSecurity", "configuration": defaults}]});
    let flag = format!(
        "--admission-control-config-file={}",
        scratch.write("admission.json", config.to_string())
    );
    let site = Site::start(&Options::with_idle_nodes(&[&flag])).unwrap();
    let _controller = site.controller("");
    let tenancy = site.register("f", Value::Null);
    tenancy.set(json!({"groups": {"f-editors": {"access": "Edit"}}}));
    ["f-viewers", "f-editors"]
        .iter()
        .for_each(|group| tenancy.group(group, json!({})));
    for namespace in ["f", "f-viewers", "f-editors"] {
        assert_has(
            &tenancy
                .slate
                .objections(&format!("pods/{namespace}"), pod(json!({}))),
            &["PodSecurity \"restricted"],
        );
    }
    tenancy.ask("cert-manager", json!({}));
    tenancy.until("cert-manager", "NameNotAllowed");

    tenancy
        .slate
        .create("deployments/f-editors/plain", workload(pod(json!({}))));
    assert_has(
        &findings(&site.admin, "", b""),
        &["podSecurity Deployment f-editors/plain: It breaks the level restricted"],
    );
    let patch = serde_json::from_str::<Value>(
        &site
            .admin
            .run("federation-controller check f --exceptions")
            .unwrap(),
    )
    .unwrap();
    assert_eq!(
        patch,
        json!({"spec": {"groups": {"f-editors": {"podSecurity": "baseline"}}}})
    );
    site.admin.patch("clusters/f", patch);
    eventually("it has its pod", || {
        site.admin.list("pods/f-editors").len() == 1
    });
}

#[test]
fn limits_and_counts_below_use_terms_that_cannot_work_and_released_volumes_are_named() {
    let site = Site::private();
    let _controller = site.controller("");
    let tenancy = site.register("left", json!({"namespacePrefix": "left-", "groups": {"left-over": {"term": {"until": "2020-01-01"}}}}));
    tenancy.group("left-g", json!({}));
    let limited = json!({"name": "main", "image": "pause", "resources": {"requests": {"cpu": "100m"}, "limits": {"cpu": "2"}}});
    for name in ["a", "b"] {
        tenancy.slate.create(
            &format!("pods/left-g/{name}"),
            json!({"spec": {"containers": [limited]}}),
        );
        tenancy
            .slate
            .create(&format!("secrets/left-g/{name}"), json!({}));
        let stopped = with(workload(pod(json!({}))), json!({"spec": {"replicas": 0}}));
        tenancy
            .slate
            .create(&format!("deployments/left-g/{name}"), stopped);
    }
    for (name, namespace) in [("left-data", "left-gone"), ("sites-own", "elsewhere")] {
        let claim = json!({"namespace": namespace, "name": "results", "uid": "deleted"});
        let spec = json!({"capacity": {"storage": "5Ti"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": "/data"}, "claimRef": claim});
        let volume = format!("persistentvolumes/{name}");
        site.admin.create(&volume, json!({"spec": spec}));
        site.admin.patch(
            &format!("{volume}/status"),
            json!({"status": {"phase": "Released"}}),
        );
    }
    let manifest = format!(
        "{}spec:\n  term: {{until: 2021-06-30}}\n  groupDefaults:\n    term: {{hours: {{gpu: 5}}}}\n    \
         quota: {{limits.cpu: 3, count/pods: 1, secrets: 1, count/deployments.apps: 1, count/nothings.example.org: 1}}\n",
        HEAD.replace("name: f", "name: left")
    );
    let found = findings(&site.admin, "-f -", manifest.as_bytes());
    assert_has(
        &found,
        &[
            "4 of limits.cpu (limit 3)",
            "2 of count/pods (limit 1)",
            "2 of secrets (limit 1)",
            "2 of count/deployments.apps (limit 1)",
            "termEnded Cluster /left: Its term ended with 2021-06-30",
            "In groupDefaults.term, \"gpu\" in hours is not metered",
            "releasedVolume PersistentVolume /left-data: It is Released, and keeps 5Ti of the claim results of left-gone",
        ],
    );
    assert!(
        !found.contains("sites-own") && !found.contains("2020-01-01"),
        "{found}"
    );
}
