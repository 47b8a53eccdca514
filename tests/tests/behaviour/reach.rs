//! Fields by which a tenant's object would reach past its namespace: admission refuses them, and `check` knows them.

use federation_tests::manifests::{pod, with, workload};
use federation_tests::{Site, Tenancy, Value, assert_has, eventually, json, text};

/// The messages of `check`'s findings under one rule, each after its object's name.
fn findings(tenancy: &Tenancy, rule: &str) -> Vec<String> {
    let (report, _) = check(tenancy, "-o json");
    let all = report["findings"].as_array().unwrap();
    all.iter()
        .filter(|found| found["rule"] == rule)
        .map(|found| format!("{}: {}", text(&found["name"]), text(&found["message"])))
        .collect()
}

/// What it prints, and its notes with their wrapping undone.
fn check(tenancy: &Tenancy, flags: &str) -> (Value, String) {
    let line = format!("federation-controller check {} {flags}", tenancy.name);
    let output = tenancy.admin.command_line(&line).unwrap().output().unwrap();
    let printed = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    let notes = String::from_utf8_lossy(&output.stderr);
    (printed, Vec::from_iter(notes.split_whitespace()).join(" "))
}

fn pod_with(spec: Value) -> Value {
    with(pod(json!({})), json!({"spec": spec}))
}

fn container(name: &str, env: Value) -> Value {
    json!({"name": name, "image": "pause", "env": env})
}

fn visible(value: &str) -> Value {
    json!({"name": "NVIDIA_VISIBLE_DEVICES", "value": value})
}

fn with_env(env: Value) -> Value {
    pod_with(json!({"containers": [container("main", env)]}))
}

fn annotation(key: &str, value: &str) -> Value {
    json!({"metadata": {"annotations": {key: value}}})
}

#[test]
fn no_variable_or_annotation_takes_a_device() {
    let site = Site::shared();
    let tenancy = site.register(
        "env",
        json!({"groupDefaults": {"quota": {"nvidia.com/gpu": 1}}}),
    );
    tenancy.group("env-g", json!({}));
    let said = |body: Value| tenancy.slate.objections("pods/env-g", body);

    let variable = "the variable NVIDIA_VISIBLE_DEVICES of container main";
    let greedy = with_env(json!([visible("all")]));
    let mut with_one_gpu = pod(json!({"nvidia.com/gpu": "1"}));
    with_one_gpu["spec"]["containers"][0]["env"] = json!([visible("all")]);
    let from_field = json!({"name": "NVIDIA_VISIBLE_DEVICES", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}});
    let annotated = |key| with(pod(json!({})), annotation(key, "nvidia.com/gpu=all"));
    let refused = [
        (greedy.clone(), variable),
        (with_one_gpu, variable),
        (with_env(json!([visible("0")])), variable),
        (with_env(json!([visible("none,0")])), variable),
        (with_env(json!([visible("void"), visible("all")])), variable),
        (
            with_env(json!([{"name": "A", "value": "all"}, visible("$(A)")])),
            variable,
        ),
        (with_env(json!([from_field])), variable),
        (
            pod_with(json!({"initContainers": [container("first", json!([visible("all")]))]})),
            "of container first",
        ),
        (
            with_env(json!([{"name": "NVIDIA_IMEX_CHANNELS", "value": "0"}])),
            "NVIDIA_IMEX_CHANNELS",
        ),
        (
            with_env(json!([{"name": "AMD_VISIBLE_DEVICES", "value": "all"}])),
            "AMD_VISIBLE_DEVICES",
        ),
        (
            annotated("cdi.k8s.io/gpus"),
            "the annotation cdi.k8s.io/gpus",
        ),
        (
            annotated("nvidia.cdi.k8s.io/container.main"),
            "the annotation nvidia.cdi.k8s.io/container.main",
        ),
    ];
    for (body, cause) in &refused {
        let refusal = said(body.clone());
        assert_has(
            &refusal,
            &["Failure", "allow.devices: ", cause, "remove it"],
        );
        assert!(!refusal.contains('*'), "{refusal}");
        let warning = tenancy
            .slate
            .objections("deployments/env-g", workload(body.clone()));
        assert_has(&warning, &[cause]);
    }
    let from_map = json!({"name": "main", "image": "pause", "envFrom": [{"configMapRef": {"name": "settings"}}]});
    for body in [
        with_env(json!([visible("none")])),
        with_env(json!([visible("void")])),
        with_env(json!([visible("")])),
        with_env(json!([{"name": "CUDA_VISIBLE_DEVICES", "value": "0"}])),
        pod_with(json!({"containers": [from_map]})),
    ] {
        assert_eq!(said(body), "");
    }

    tenancy.set(json!({"groups": {"env-g": {"allow": {"devices": ["*"]}}}}));
    for (body, _) in &refused {
        tenancy.slate.until_admitted("pods/env-g", body);
    }
}

#[test]
fn a_pod_that_has_such_a_variable_already_goes_on_and_check_advises_removing_it() {
    let site = Site::shared();
    let open = json!({"allow": {"devices": ["*"], "tolerations": ["*"]}});
    let tenancy = site.register("had", json!({"groups": {"had-g": open}}));
    tenancy.group("had-g", json!({}));
    let slate = &tenancy.slate;
    let greedy = with_env(json!([visible("all")]));
    let annotated = with(
        pod(json!({})),
        annotation("cdi.k8s.io/gpus", "nvidia.com/gpu=0"),
    );
    let tolerant = json!({"spec": {"tolerations": [{"key": "spot", "operator": "Exists"}]}});
    slate.create("pods/had-g/variable", with(greedy.clone(), tolerant));
    slate.create("pods/had-g/annotation", annotated);
    let debug = |containers: Value| {
        let patch = json!({"spec": {"ephemeralContainers": containers}});
        slate.try_patch("pods/had-g/variable/ephemeralcontainers", patch)
    };
    let old_debugger = container("old", json!([visible("all")]));
    debug(json!([old_debugger])).unwrap();
    tenancy.set(json!({"groups": null}));
    eventually("the exception is gone", || {
        site.admin.get("namespaces/had-g")["metadata"]["annotations"]["slateci.io/allow-devices"]
            == ""
    });

    assert_has(
        &findings(&tenancy, "allow.devices").join("\n"),
        &[
            "variable: It has the variable NVIDIA_VISIBLE_DEVICES",
            "annotation: It has the annotation \"cdi.k8s.io/gpus\"",
        ],
    );
    let (patch, notes) = check(&tenancy, "--exceptions");
    assert_eq!(
        patch,
        json!({"spec": {"groups": {"had-g": {"allow": {"tolerations": ["spot"]}}}}})
    );
    assert_has(
        &notes,
        &["no exception for Pod had-g/variable", "Remove that"],
    );

    slate.until_refused("pods/had-g", &greedy, &["allow.devices"]);
    for pod in ["pods/had-g/variable", "pods/had-g/annotation"] {
        slate.patch(pod, annotation("note", "harmless"));
        slate.patch(pod, json!({"spec": {"activeDeadlineSeconds": 3600}}));
    }
    let changed = slate.try_patch(
        "pods/had-g/annotation",
        annotation("cdi.k8s.io/gpus", "nvidia.com/gpu=all"),
    );
    assert_has(
        &changed.unwrap_err().message,
        &["the annotation cdi.k8s.io/gpus"],
    );
    let added = debug(json!([
        old_debugger,
        container("new", json!([visible("all")]))
    ]));
    assert_has(&added.unwrap_err().message, &["of container new"]);
    debug(json!([old_debugger, container("new", json!([]))])).unwrap();
}
