//! What needs a feature gate on Kubernetes 1.34, and is on by default in later releases. One control plane serves every case.

use federation_tests::manifests::{device_claim, pod, with};
use federation_tests::programs::features::{mutates_by_default, mutating_policies};
use federation_tests::wait::caught;
use federation_tests::{Options, Site, Tenancy, Value, assert_has, eventually, json};

#[test]
fn with_mutating_policies_and_other_newer_features() {
    let mut flags = mutating_policies().to_vec();
    if !mutates_by_default() {
        flags.push("--feature-gates=DRADeviceTaints=true,PodLevelResources=false");
    }
    let site = Site::start(&Options::with_idle_nodes(&flags)).unwrap();
    let _controller = site.controller("");
    let tenancy = site.register("f", json!({}));
    type Case = fn(&Site, &Tenancy);
    let cases: [(&str, Case); 4] = [
        ("cuda", a_container_with_no_device_sees_no_gpu),
        ("taints", a_claim_tolerates_only_the_allowed_taints),
        ("whole", a_pod_with_only_limits_of_its_own_requests_them),
        (
            "charged",
            the_quota_charges_a_pod_with_only_limits_of_its_own,
        ),
    ];
    let failures = cases.map(|(group, case)| {
        tenancy.group(group, json!({}));
        let outcome = caught(|| case(&site, &tenancy));
        outcome.err().map(|error| format!("{group}: {error}"))
    });
    assert_eq!(Vec::from_iter(failures.into_iter().flatten()), [""; 0]);
}

fn a_container_with_no_device_sees_no_gpu(site: &Site, tenancy: &Tenancy) {
    let slate = &tenancy.slate;
    let container =
        |name: &str, fields: Value| with(json!({"name": name, "image": "cuda"}), fields);
    let gpus = |count: &str| json!({"resources": {"limits": {"nvidia.com/gpu": count}}});
    let variables = |pod: &Value, list: &str| -> Value {
        let containers = pod["spec"][list].as_array().unwrap();
        containers
            .iter()
            .map(|container| container["env"].clone())
            .collect()
    };
    let void = json!({"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"});
    let none = json!({"name": "NVIDIA_VISIBLE_DEVICES", "value": "none"});
    let other = json!({"name": "A", "value": "b"});
    let mixed = json!({"spec": {
        "resourceClaims": [{"name": "gpu", "resourceClaimName": "gpu"}],
        "initContainers": [container("first", json!({}))],
        "containers": [
            container("device", gpus("1")),
            container("claim", json!({"resources": {"claims": [{"name": "gpu"}]}})),
            container("plain", json!({})),
            container("zero", gpus("0")),
            container("other", json!({"env": [other]})),
            container("own", json!({"env": [none]})),
        ],
    }});
    tenancy.set(json!({"groups": {"cuda": {"quota": {"nvidia.com/gpu": 1}}}}));
    let made = eventually("the GPU is lent", || {
        slate.try_create("pods/cuda/mixed", mixed.clone())
    });
    assert_eq!(
        variables(&made, "containers"),
        json!([null, null, [void], [void], [other, void], [none]])
    );
    assert_eq!(variables(&made, "initContainers"), json!([[void]]));
    let sites_own = site.admin.create("pods/default/own", pod(json!({})));
    assert_eq!(variables(&sites_own, "containers"), json!([null]));

    tenancy.set(json!({"groups": {"cuda": {"allow": {"devices": ["*"]}}}}));
    slate.until_admitted("pods/cuda", &pod(json!({"a.org/nic": "1"})));
    let open = slate.create("pods/cuda/open", pod(json!({})));
    assert_eq!(variables(&open, "containers"), json!([null]));
    let debug = |name: &str| {
        slate
            .run(&format!(
                "kubectl debug open -n cuda --image cuda --profile baseline -c {name}"
            ))
            .unwrap();
        slate.get("pods/cuda/open")
    };
    debug("old");

    // The containers that a pod has already cannot be changed.
    tenancy.set(json!({"groups": {"cuda": {"allow": null}}}));
    slate.until_refused(
        "pods/cuda",
        &pod(json!({"a.org/nic": "1"})),
        &["allow.devices"],
    );
    let debugged = debug("new");
    assert_eq!(
        variables(&debugged, "ephemeralContainers"),
        json!([null, [void]])
    );
    assert_eq!(variables(&debugged, "containers"), json!([null]));
}

fn a_claim_tolerates_only_the_allowed_taints(site: &Site, tenancy: &Tenancy) {
    let slate = &tenancy.slate;
    let allow = |tolerations: Value| {
        tenancy.set(json!({"groups": {"taints": {"allow": {"devices": ["a100"], "tolerations": tolerations}}}}));
    };
    let tolerating = |key: Option<&str>| {
        let way =
            json!({"deviceClassName": "a100", "tolerations": [{"key": key, "operator": "Exists"}]});
        let claim = |request: Value| json!({"spec": {"devices": {"requests": [request]}}});
        let exactly = claim(json!({"name": "gpu", "exactly": way}));
        let ways = json!([{"name": "plain", "deviceClassName": "a100"}, with(way, json!({"name": "tolerant"}))]);
        [
            ("resourceclaimtemplates/taints", json!({"spec": exactly})),
            ("resourceclaims/taints", exactly),
            (
                "resourceclaims/taints",
                claim(json!({"name": "gpu", "firstAvailable": ways})),
            ),
        ]
    };
    allow(Value::Null);
    slate.until_admitted("resourceclaims/taints", &device_claim("a100", 1));
    for (collection, body) in tolerating(Some("reserved")) {
        assert_has(
            &slate.objections(collection, body),
            &[
                "Failure",
                "allow.tolerations: the toleration key \"reserved\"",
            ],
        );
    }

    allow(json!(["reserved"]));
    for (index, (collection, body)) in tolerating(Some("reserved")).into_iter().enumerate() {
        eventually("it is admitted", || {
            slate.try_create(&format!("{collection}/old-{index}"), body.clone())
        });
    }
    for (collection, body) in tolerating(None) {
        assert_has(
            &slate.objections(collection, body),
            &["Failure", "allow.tolerations: ", "adds \"*\""],
        );
    }

    allow(Value::Null);
    let [_, (collection, body), _] = tolerating(Some("reserved"));
    slate.until_refused(collection, &body, &["allow.tolerations"]);
    slate.patch(
        "resourceclaims/taints/old-1",
        json!({"metadata": {"labels": {"a": "b"}}}),
    );
    let patch: Value = serde_json::from_str(&site.admin.says("check f --exceptions")).unwrap();
    assert_eq!(
        patch["spec"]["groups"]["taints"],
        json!({"allow": {"tolerations": ["reserved"]}})
    );
}

/// Kubernetes 1.37 fills in a pod's own requests only after admission. With `PodLevelResources` off, 1.34 gives admission the
/// same pod, and drops its resources afterwards. So a webhook, which comes after the policies, notes what they have made of it.
/// On later releases the finished pod tells.
fn a_pod_with_only_limits_of_its_own_requests_them(site: &Site, tenancy: &Tenancy) {
    let _witness = site.webhook("witness", "pods", &["whole"], |pod| {
        let seen = pod["spec"]["resources"]["requests"].to_string();
        Ok(json!([{"op": "add", "path": "/metadata/annotations/requests", "value": seen}]))
    });
    let requests_of = |resources: Value, of_first: Value| -> Value {
        let first = json!({"name": "first", "image": "pause", "resources": {"requests": of_first}});
        let spec = json!({"resources": resources, "initContainers": [first]});
        let body = with(
            pod(json!({})),
            json!({"metadata": {"generateName": "p"}, "spec": spec}),
        );
        eventually("the webhook has seen the pod", || {
            let made = tenancy
                .slate
                .request("POST", "/api/v1/namespaces/whole/pods?dryRun=All", &body)
                .ok()?;
            if mutates_by_default() {
                return Some(made["spec"]["resources"]["requests"].clone());
            }
            serde_json::from_str::<Value>(made["metadata"]["annotations"]["requests"].as_str()?)
                .ok()
        })
    };
    // For what is left open Kubernetes adds up the containers' requests, which the webhook on 1.34 does not see.
    let and_summed = |requests: Value, summed: Value| {
        if mutates_by_default() {
            with(requests, summed)
        } else {
            requests
        }
    };
    let limits = json!({"cpu": "8", "memory": "1Gi"});
    assert_eq!(requests_of(json!({"limits": limits}), json!({})), limits);
    assert_eq!(
        requests_of(json!({"limits": {"cpu": "8"}}), json!({})),
        and_summed(json!({"cpu": "8"}), json!({"memory": "128Mi"}))
    );
    assert_eq!(
        requests_of(
            json!({"limits": limits, "requests": {"cpu": "2"}}),
            json!({})
        ),
        json!({"cpu": "2", "memory": "1Gi"})
    );
    assert_eq!(
        requests_of(json!({"limits": limits}), json!({"cpu": "1"})),
        and_summed(json!({"memory": "1Gi"}), json!({"cpu": "1"}))
    );
}

fn the_quota_charges_a_pod_with_only_limits_of_its_own(site: &Site, tenancy: &Tenancy) {
    // On 1.34 this plane drops such limits, for the case above.
    if !mutates_by_default() {
        return;
    }
    let limited = |cpus: &str| {
        let resources = json!({"limits": {"cpu": cpus}});
        with(pod(json!({})), json!({"spec": {"resources": resources}}))
    };
    tenancy.set(json!({"groups": {"charged": {"quota": {"cpu": 4}}}}));
    let slate = &tenancy.slate;
    slate.until_refused(
        "pods/charged",
        &pod(json!({"cpu": "5"})),
        &["exceeded quota"],
    );
    assert_has(
        &slate.objections("pods/charged", limited("64")),
        &["exceeded quota", "requests.cpu=64"],
    );
    let made = slate.create("pods/charged/small", limited("3"));
    assert_eq!(made["spec"]["resources"]["requests"]["cpu"], "3");
    site.admin.until("resourcequotas/charged/slate", |quota| {
        quota["status"]["used"]["requests.cpu"] == "3"
    });
}
