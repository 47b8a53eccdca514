//! What needs a feature gate on Kubernetes 1.34, and is on by default in later releases. One control plane serves every case.

use federation_tests::manifests::{pod, with};
use federation_tests::plane::MUTATING_POLICIES;
use federation_tests::programs::kubernetes_version;
use federation_tests::wait::caught;
use federation_tests::{Options, Site, Tenancy, Value, eventually, json};

#[test]
fn with_mutating_policies_and_other_newer_features() {
    assert_eq!(
        kubernetes_version(),
        "1.34",
        "only that release has these gates"
    );
    let site = Site::start(&Options::with_idle_nodes(&MUTATING_POLICIES)).unwrap();
    let _controller = site.controller("");
    let tenancy = site.register("f", json!({}));
    type Case = fn(&Site, &Tenancy);
    let cases: [(&str, Case); 1] = [("cuda", a_container_with_no_device_sees_no_gpu)];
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
