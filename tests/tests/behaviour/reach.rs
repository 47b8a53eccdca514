//! Fields by which a tenant's object would reach past its namespace: admission refuses them, and `check` knows them.

use federation_tests::manifests::{binding, claim, device_claim, pod, with, workload};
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

#[test]
fn an_affinity_reaches_other_namespaces_only_under_its_exception() {
    let site = Site::shared();
    let tenancy = site.register("aff", json!({}));
    tenancy.group("aff-g", json!({}));
    let slate = &tenancy.slate;
    let pods_with = |scope: Value| {
        let term = with(
            json!({"topologyKey": "topology.kubernetes.io/zone", "labelSelector": {}}),
            scope,
        );
        let required = json!({"requiredDuringSchedulingIgnoredDuringExecution": [term]});
        let preferred = json!({"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "podAffinityTerm": term}]});
        [
            json!({"podAntiAffinity": required}),
            json!({"podAntiAffinity": preferred}),
            json!({"podAffinity": required}),
            json!({"podAffinity": preferred}),
        ]
        .map(|affinity| pod_with(json!({"affinity": affinity})))
    };
    let by_name = |name: &str| json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}}});
    let foreign = [
        json!({"namespaceSelector": {}}),
        json!({"namespaces": ["aff-g", "kube-system"]}),
        by_name("kube-system"),
    ];
    let foreign: Vec<_> = foreign.into_iter().flat_map(pods_with).collect();
    for body in &foreign {
        let refusal = slate.objections("pods/aff-g", body.clone());
        assert_has(
            &refusal,
            &[
                "Failure",
                "allow.crossNamespaceAffinity: ",
                "remove namespaces and namespaceSelector",
            ],
        );
    }
    let own = [
        json!({}),
        json!({"namespaces": ["aff-g"]}),
        by_name("aff-g"),
    ];
    for body in own.into_iter().flat_map(pods_with) {
        assert_eq!(slate.objections("pods/aff-g", body), "");
    }

    let exception = json!({"groups": {"aff-g": {"allow": {"crossNamespaceAffinity": true}}}});
    tenancy.set(exception.clone());
    for body in &foreign {
        slate.until_admitted("pods/aff-g", body);
    }
    slate.create("pods/aff-g/old", foreign[0].clone());
    tenancy.set(json!({"groups": null}));
    slate.until_refused("pods/aff-g", &foreign[0], &["allow.crossNamespaceAffinity"]);
    slate.patch(
        "pods/aff-g/old",
        json!({"spec": {"activeDeadlineSeconds": 3600}}),
    );
    assert_eq!(findings(&tenancy, "allow.crossNamespaceAffinity").len(), 1);
    assert_eq!(
        check(&tenancy, "--exceptions").0,
        json!({"spec": exception})
    );
}

#[test]
fn a_probe_names_no_host_whichever_release_judges_pod_security() {
    let site = Site::shared();
    let tenancy = site.register("probing", json!({}));
    tenancy.group("probing-g", json!({}));
    let slate = &tenancy.slate;
    let as_on_1_30 =
        json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce-version": "v1.30"}}});
    site.admin.patch("namespaces/probing-g", as_on_1_30);
    let pods_with = |target: Value| {
        [
            json!({"livenessProbe": {"httpGet": target}}),
            json!({"readinessProbe": {"tcpSocket": target}}),
            json!({"startupProbe": {"httpGet": target}}),
            json!({"lifecycle": {"postStart": {"httpGet": target}}}),
            json!({"lifecycle": {"preStop": {"httpGet": target}}}),
        ]
        .map(|handler| {
            pod_with(json!({"containers": [with(container("main", json!([])), handler)]}))
        })
    };
    let probing = pods_with(json!({"host": "192.0.2.1", "port": 80}));
    for body in &probing {
        slate.until_refused(
            "pods/probing-g",
            body,
            &[
                "podSecurity: a probe or hook of container main",
                "remove host",
            ],
        );
    }
    for body in pods_with(json!({"port": 80})) {
        assert_eq!(slate.objections("pods/probing-g", body), "");
    }

    let exception = json!({"groups": {"probing-g": {"podSecurity": "privileged"}}});
    tenancy.set(exception.clone());
    eventually("it is admitted", || {
        slate.try_create("pods/probing-g/old", probing[0].clone())
    });
    tenancy.set(json!({"groups": null}));
    slate.until_refused("pods/probing-g", &probing[0], &["remove host"]);
    slate.patch(
        "pods/probing-g/old",
        json!({"spec": {"activeDeadlineSeconds": 3600}}),
    );
    assert_has(
        &findings(&tenancy, "podSecurity").concat(),
        &["old: A probe or hook names a host"],
    );
    assert_eq!(
        check(&tenancy, "--exceptions").0,
        json!({"spec": exception})
    );
}

#[test]
fn only_the_site_chooses_the_node_of_a_volume() {
    let site = Site::shared();
    let tenancy = site.register("vol", json!({}));
    tenancy.group("vol-g", json!({}));
    let slate = &tenancy.slate;
    let key = "volume.kubernetes.io/selected-node";
    let placed = with(claim(None), annotation(key, "control-plane"));
    let scratch =
        pod_with(json!({"volumes": [{"name": "v", "ephemeral": {"volumeClaimTemplate": placed}}]}));
    let requests = [
        ("persistentvolumeclaims/vol-g", &placed),
        ("pods/vol-g", &scratch),
    ];
    for (collection, body) in requests {
        assert_has(
            &slate.objections(collection, body.clone()),
            &["Failure", "allow.nodes: ", key],
        );
    }

    let template = with(placed.clone(), json!({"metadata": {"name": "data"}}));
    let spec = json!({"replicas": 0, "serviceName": "s", "volumeClaimTemplates": [template]});
    slate.create(
        "statefulsets/vol-g/placed",
        with(workload(pod(json!({}))), json!({"spec": spec})),
    );
    slate.create("persistentvolumeclaims/vol-g/scheduled", claim(None));
    site.admin.patch(
        "persistentvolumeclaims/vol-g/scheduled",
        annotation(key, "worker"),
    );
    slate.patch(
        "persistentvolumeclaims/vol-g/scheduled",
        annotation("note", "harmless"),
    );
    let found = findings(&tenancy, "allow.nodes");
    assert!(
        found.len() == 1 && found[0].starts_with("placed: It chooses the node"),
        "{found:?}"
    );
    let (patch, notes) = check(&tenancy, "--exceptions");
    assert_eq!(patch, json!({}));
    assert_has(&notes, &["no exception for StatefulSet vol-g/placed"]);

    let rules = json!([{"apiGroups": [""], "resources": ["persistentvolumes", "persistentvolumeclaims"], "verbs": ["create", "patch"]}]);
    site.admin
        .create("clusterroles/vol-populator", json!({"rules": rules}));
    site.admin
        .create("serviceaccounts/default/vol-populator", json!({}));
    site.admin.create(
        "clusterrolebindings/vol-populator",
        binding("vol-populator", "default", "vol-populator"),
    );
    let populator = site.admin.as_account("default", "vol-populator");
    populator.until_admitted("persistentvolumeclaims/vol-g", &placed);

    tenancy.set(json!({"groups": {"vol-g": {"allow": {"tolerations": ["*"]}}}}));
    for (collection, body) in requests {
        slate.until_admitted(collection, body);
    }
}

#[test]
fn a_tenant_cannot_drop_a_claim_whose_devices_its_pod_still_has() {
    let site = Site::shared();
    let tenancy = site.register(
        "clasp",
        json!({"groupDefaults": {"allow": {"devices": ["clasp"]}}}),
    );
    tenancy.group("clasp-g", json!({}));
    let slate = &tenancy.slate;
    let finalizers = |names: &[&str]| json!({"metadata": {"finalizers": names}});
    let protection = "resource.kubernetes.io/delete-protection";
    let address = "resourceclaims/clasp-g/gpu";
    slate.create(
        address,
        with(
            device_claim("clasp", 1),
            finalizers(&[protection, "example.org/own"]),
        ),
    );
    // As the scheduler would. Kubernetes leaves a claim alone while it is reserved for something that is no pod.
    let result = json!({"request": "gpu", "driver": "gpu.example.org", "pool": "p", "device": "d"});
    let holder =
        json!({"apiGroup": "example.org", "resource": "trainers", "name": "t", "uid": "1"});
    let status = json!({"allocation": {"devices": {"results": [result]}}, "reservedFor": [holder]});
    site.admin
        .patch(&format!("{address}/status"), json!({"status": status}));

    let dropped = slate.try_patch(address, finalizers(&[]));
    assert_has(
        &dropped.unwrap_err().message,
        &["allow.devices: ", protection, "delete its pods"],
    );
    slate.patch(address, finalizers(&[protection]));
    site.admin
        .patch(&format!("{address}?dryRun=All"), finalizers(&[]));
    slate.delete(address);
    site.admin.patch(
        &format!("{address}/status"),
        json!({"status": {"reservedFor": null}}),
    );
    site.admin.until_gone(address);
}
