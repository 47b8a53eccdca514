//! Every way round `allow` that a tenant might try, with the controller stopped.

use federation_tests::address::path;
use federation_tests::manifests::{backend, binding, claim, ingress, pod, service, with, workload};
use federation_tests::programs::features::mutates_by_default;
use federation_tests::{Actor, Site, Value, assert_has, eventually, json};

fn allow() -> Value {
    json!({
        "nodes": {"pool": "lent"}, "tolerations": ["nvidia.com/gpu"], "maxPriority": 0, "storageClasses": ["scratch"],
        "registries": ["registry.example.org/physics/", "docker.io/library/busybox", "Docker.io/alpine"],
        "ingressClasses": ["public", "HAProxy"],
        "runtimeClasses": ["reserved"], "hosts": ["{group}.apps.example.org"], "externalIPs": ["192.0.2.0/28", "2001:db8::/120", "198.51.100.7"],
    })
}

/// A pod that is allowed, but for these fields of its spec.
fn lent(spec: Value) -> Value {
    json!({"spec": with(json!({"nodeSelector": {"pool": "lent"}, "containers": [{"name": "main", "image": "busybox"}]}), spec)})
}

fn annotated(object: Value, key: &str, value: &str) -> Value {
    with(object, json!({"metadata": {"annotations": {key: value}}}))
}

/// A container that takes every GPU of its node.
fn greedy(name: &str) -> Value {
    json!({"name": name, "image": "busybox", "env": [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}]})
}

/// The rule that refuses each or warns of it, which is empty if none does.
fn creations() -> Vec<(&'static str, Value, &'static str)> {
    let tolerating = |toleration: Value| lent(json!({"tolerations": [toleration]}));
    let image = |name: &str| lent(json!({"containers": [{"name": "main", "image": name}]}));
    let cordon = json!({"key": "node.kubernetes.io/unschedulable", "operator": "Exists", "effect": "NoSchedule"});
    let owner = json!({"metadata": {"ownerReferences": [{"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "d", "uid": "1", "controller": true}]}});
    let old_class = "kubernetes.io/ingress.class";
    let old_storage = "volume.beta.kubernetes.io/storage-class";
    let public = |host: &str| ingress(Some("public"), &[host]);
    let own = || public("g.apps.example.org");
    let ips = |address: &str| service(json!({"externalIPs": ["192.0.2.1", address]}));
    let affinity = json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [{"matchExpressions": [{"key": "pool", "operator": "Exists"}]}]}}});
    let avoiding = |scope: Value| {
        let term = with(json!({"topologyKey": "zone", "labelSelector": {}}), scope);
        lent(
            json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}}),
        )
    };
    let cron = |pod: Value| json!({"spec": {"schedule": "@daily", "jobTemplate": {"spec": {"template": with(pod, json!({"spec": {"restartPolicy": "Never"}}))}}}});
    let unless_filled = if mutates_by_default() { "" } else { "nodes" };
    vec![
        ("pods", lent(json!({})), ""),
        ("pods", lent(json!({"nodeSelector": null})), unless_filled),
        (
            "pods",
            lent(json!({"nodeSelector": {"pool": "reserved"}})),
            "nodes",
        ),
        (
            "pods",
            lent(json!({"nodeSelector": null, "affinity": affinity})),
            unless_filled,
        ),
        ("pods", lent(json!({"nodeName": "reserved"})), "nodes"),
        (
            "pods",
            tolerating(json!({"key": "nvidia.com/gpu", "operator": "Exists"})),
            "",
        ),
        (
            "pods",
            tolerating(json!({"operator": "Exists"})),
            "tolerations",
        ),
        (
            "pods",
            tolerating(
                json!({"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 1}),
            ),
            "tolerations",
        ),
        (
            "pods",
            tolerating(json!({"key": "reserved", "operator": "Exists"})),
            "tolerations",
        ),
        (
            "pods",
            tolerating(json!({"key": "node.kubernetes.io/not-ready", "operator": "Exists"})),
            "tolerations",
        ),
        (
            "pods",
            with(tolerating(cordon.clone()), owner),
            "tolerations",
        ),
        ("pods", lent(json!({"runtimeClassName": "reserved"})), ""),
        ("pods", lent(json!({"priorityClassName": "backfill"})), ""),
        (
            "pods",
            lent(json!({"priorityClassName": "system-cluster-critical"})),
            "maxPriority",
        ),
        (
            "pods",
            lent(json!({"containers": [greedy("main")]})),
            "devices",
        ),
        (
            "pods",
            annotated(lent(json!({})), "cdi.k8s.io/gpus", "nvidia.com/gpu=all"),
            "devices",
        ),
        (
            "cronjobs",
            cron(lent(json!({"containers": [greedy("main")]}))),
            "devices",
        ),
        ("pods", avoiding(json!({"namespaces": ["g"]})), ""),
        (
            "pods",
            avoiding(json!({"namespaceSelector": {}})),
            "crossNamespaceAffinity",
        ),
        (
            "deployments",
            workload(avoiding(json!({"namespaces": ["kube-system"]}))),
            "crossNamespaceAffinity",
        ),
        ("pods", image("registry.example.org/physics/root:6"), ""),
        ("pods", image("index.docker.io/library/busybox:1"), ""),
        ("pods", image("Registry.Example.ORG/physics/root"), ""),
        ("pods", image("docker.io/alpine"), ""),
        ("pods", image("nginx"), "registries"),
        ("pods", image("busybox/evil"), "registries"),
        (
            "pods",
            image("registry.example.org/physics-evil/x"),
            "registries",
        ),
        (
            "pods",
            image("registry.example.org.evil.org/physics/x"),
            "registries",
        ),
        (
            "pods",
            image("evil.org/registry.example.org/physics/x"),
            "registries",
        ),
        (
            "pods",
            image("registry.example.org/physics/../other/x"),
            "registries",
        ),
        (
            "pods",
            lent(json!({"initContainers": [{"name": "first", "image": "nginx"}]})),
            "registries",
        ),
        (
            "pods",
            lent(
                json!({"volumes": [{"name": "v", "ephemeral": {"volumeClaimTemplate": claim(Some("fast"))}}]}),
            ),
            "storageClasses",
        ),
        ("persistentvolumeclaims", claim(Some("scratch")), ""),
        (
            "persistentvolumeclaims",
            claim(Some("fast")),
            "storageClasses",
        ),
        ("persistentvolumeclaims", claim(Some("")), "storageClasses"),
        ("persistentvolumeclaims", claim(None), "storageClasses"),
        (
            "persistentvolumeclaims",
            annotated(claim(None), old_storage, "fast"),
            "storageClasses",
        ),
        (
            "persistentvolumeclaims",
            annotated(
                claim(Some("scratch")),
                "pv.kubernetes.io/bind-completed",
                "yes",
            ),
            "storageClasses",
        ),
        (
            "persistentvolumeclaims",
            annotated(
                claim(Some("scratch")),
                "volume.kubernetes.io/selected-node",
                "reserved",
            ),
            "nodes",
        ),
        ("ingresses", own(), ""),
        ("ingresses", public("*.g.apps.example.org"), ""),
        (
            "ingresses",
            ingress(Some("internal"), &["g.apps.example.org"]),
            "ingressClasses",
        ),
        (
            "ingresses",
            ingress(None, &["g.apps.example.org"]),
            "ingressClasses",
        ),
        (
            "ingresses",
            annotated(
                ingress(None, &["g.apps.example.org"]),
                old_class,
                "internal",
            ),
            "ingressClasses",
        ),
        (
            "ingresses",
            annotated(ingress(None, &["g.apps.example.org"]), old_class, "HAProxy"),
            "",
        ),
        ("ingresses", public("big.apps.example.org"), "hosts"),
        ("ingresses", public("*.apps.example.org"), "hosts"),
        ("ingresses", public(""), "hosts"),
        (
            "ingresses",
            with(own(), json!({"spec": {"defaultBackend": backend()}})),
            "hosts",
        ),
        (
            "ingresses",
            with(
                own(),
                json!({"spec": {"tls": [{"hosts": ["www.example.org"]}]}}),
            ),
            "hosts",
        ),
        ("services", ips("192.0.2.15"), ""),
        ("services", ips("2001:db8::ff"), ""),
        ("services", ips("198.51.100.7"), ""),
        ("services", ips("192.0.2.16"), "externalIPs"),
        ("services", ips("198.51.100.70"), "externalIPs"),
        ("services", ips("2001:db8::100"), "externalIPs"),
        ("services", ips("::ffff:203.0.113.1"), "externalIPs"),
        (
            "services",
            service(json!({"type": "LoadBalancer", "loadBalancerIP": "203.0.113.1"})),
            "externalIPs",
        ),
        ("deployments", workload(lent(json!({}))), ""),
        ("deployments", workload(image("nginx")), "registries"),
        (
            "deployments",
            workload(tolerating(cordon.clone())),
            "tolerations",
        ),
        (
            "deployments",
            workload(lent(json!({"priorityClassName": "system-node-critical"}))),
            "maxPriority",
        ),
        ("daemonsets", workload(tolerating(cordon)), ""),
        (
            "statefulsets",
            with(
                workload(lent(json!({}))),
                json!({"spec": {"serviceName": "s", "volumeClaimTemplates": [with(claim(Some("fast")), json!({"metadata": {"name": "v"}}))]}}),
            ),
            "storageClasses",
        ),
        (
            "cronjobs",
            cron(lent(json!({"nodeName": "reserved"}))),
            "nodes",
        ),
    ]
}

/// Changes to objects that were there before `allow`, and break it.
fn changes() -> Vec<(&'static str, Value, &'static str)> {
    let relabel = || json!({"metadata": {"labels": {"a": "b"}}});
    let debugger =
        |image: &str| json!({"spec": {"ephemeralContainers": [{"name": "debug", "image": image}]}});
    vec![
        ("pods/g/old", relabel(), ""),
        (
            "pods/g/old",
            json!({"spec": {"containers": [{"name": "main", "image": "nginx"}]}}),
            "registries",
        ),
        (
            "pods/g/old",
            json!({"spec": {"tolerations": [{"key": "reserved", "operator": "Exists"}]}}),
            "tolerations",
        ),
        ("pods/g/old/ephemeralcontainers", debugger("busybox"), ""),
        (
            "pods/g/old/ephemeralcontainers",
            debugger("pause"),
            "registries",
        ),
        (
            "pods/g/old/ephemeralcontainers",
            json!({"spec": {"ephemeralContainers": [greedy("debug")]}}),
            "devices",
        ),
        (
            "pods/g/old",
            annotated(json!({}), "cdi.k8s.io/gpus", "nvidia.com/gpu=all"),
            "devices",
        ),
        ("persistentvolumeclaims/g/old", relabel(), ""),
        (
            "persistentvolumeclaims/g/old",
            json!({"spec": {"storageClassName": "fast"}}),
            "storageClasses",
        ),
        ("ingresses/g/old", relabel(), ""),
        (
            "ingresses/g/old",
            json!({"metadata": {"annotations": {"kubernetes.io/ingress.class": "internal"}}}),
            "ingressClasses",
        ),
        (
            "ingresses/g/old",
            json!({"spec": {"tls": [{"hosts": ["bank.example.org"]}]}}),
            "hosts",
        ),
        ("services/g/old", relabel(), ""),
        (
            "services/g/old",
            json!({"spec": {"externalIPs": ["203.0.113.1", "203.0.113.2"]}}),
            "externalIPs",
        ),
        (
            "services/g/old/status",
            json!({"status": {"loadBalancer": {"ingress": [{"ip": "203.0.113.2"}]}}}),
            "externalIPs",
        ),
    ]
}

fn change(actor: &Actor, address: &str, mut patch: Value) -> String {
    // A merge patch replaces a list, and a pod's may only grow.
    if let Some(added) = patch
        .pointer_mut("/spec/tolerations")
        .and_then(Value::as_array_mut)
    {
        added.extend(
            actor.get(address)["spec"]["tolerations"]
                .as_array()
                .unwrap()
                .clone(),
        );
    }
    if let Some(container) = patch.pointer_mut("/spec/containers/0") {
        *container = with(
            actor.get(address)["spec"]["containers"][0].take(),
            container.take(),
        );
    }
    actor
        .try_patch(&format!("{address}?dryRun=All"), patch)
        .err()
        .map(|refusal| refusal.message)
        .unwrap_or_default()
}

fn is_judged(said: &str, rule: &str) -> bool {
    if rule.is_empty() {
        !said.contains("allow") && !said.contains("Failure")
    } else {
        // From 1.36 Kubernetes refuses such an address before any policy sees it.
        said.contains(&format!("allow.{rule}: "))
            || said.contains("must not be an IPv4-mapped IPv6 address")
    }
}

fn prepare(site: &Site) {
    let admin = &site.admin;
    admin.create("priorityclasses/backfill", json!({"value": -10}));
    admin.create(
        "runtimeclasses/reserved",
        json!({"handler": "runc", "scheduling": {"tolerations": [{"key": "reserved", "operator": "Exists"}]}}),
    );
    admin.create(
        "pods/g/old",
        with(
            pod(json!({})),
            json!({"spec": {"tolerations": [{"key": "old", "operator": "Exists"}]}}),
        ),
    );
    admin.create("persistentvolumeclaims/g/old", claim(None));
    admin.create("ingresses/g/old", ingress(None, &["www.example.org"]));
    admin.create(
        "services/g/old",
        service(json!({"type": "LoadBalancer", "externalIPs": ["203.0.113.1"]})),
    );
    // Rights that a site might add to the chart's.
    let rules = json!([{"apiGroups": [""], "resources": ["pods/ephemeralcontainers", "pods/binding", "bindings", "services/status"], "verbs": ["create", "patch"]}]);
    admin.create("clusterroles/extra", json!({"rules": rules}));
    ["f", "g"].iter().for_each(|account| {
        admin.create(
            &format!("rolebindings/g/extra-{account}"),
            binding("extra", "f", account),
        );
    });
}

#[test]
fn no_way_round_works() {
    let site = Site::private();
    let controller = site.controller("");
    let open = json!({"tolerations": ["*"], "hosts": ["*"], "externalIPs": ["*"]});
    let tenancy = site.register(
        "f",
        json!({"groupDefaults": {"access": "Edit", "allow": open}}),
    );
    tenancy.group("g", json!({}));
    prepare(&site);
    tenancy.set(json!({"groupDefaults": {"allow": allow()}}));
    let elsewhere = lent(json!({"nodeSelector": {"pool": "reserved"}}));
    for namespace in ["f", "g"] {
        eventually("allow is in force", || {
            tenancy
                .slate
                .objections(&format!("pods/{namespace}"), elsewhere.clone())
                .contains("allow.nodes")
        });
    }
    controller.stop();
    site.admin
        .run("helm uninstall federation-controller -n kube-system")
        .unwrap();

    let mut wrong = Vec::new();
    for tenant in [&tenancy.slate, &tenancy.member("g")] {
        let created = creations().into_iter().map(|(kind, body, rule)| {
            (
                tenant.objections(&format!("{kind}/g"), body.clone()),
                body,
                rule,
            )
        });
        let changed = changes()
            .into_iter()
            .map(|(address, patch, rule)| (change(tenant, address, patch.clone()), patch, rule));
        let placed = ["/api/v1/namespaces/g/pods/old/binding", "/api/v1/namespaces/g/bindings"].map(|path| {
            let body = json!({"metadata": {"name": "old"}, "target": {"kind": "Node", "name": "reserved"}});
            (format!("{:?}", tenant.request("POST", path, &body)), body, "nodes")
        });
        let misjudged = created
            .chain(changed)
            .chain(placed)
            .filter(|(said, _, rule)| !is_judged(said, rule));
        wrong.extend(
            misjudged
                .map(|(said, body, rule)| format!("{body} should meet {rule:?}, and met: {said}")),
        );
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert_has(
        &tenancy.slate.objections("pods/g", elsewhere),
        &["put these labels in nodeSelector: [pool=lent]"],
    );
    assert_eq!(
        site.admin
            .objections("pods/default", lent(json!({"nodeName": "reserved"}))),
        ""
    );
    tenancy
        .slate
        .request("DELETE", &path("pods/g/old"), &Value::Null)
        .unwrap();

    // A workload's controller has rights everywhere, and lends them to no pod but a DaemonSet's.
    site.add_node(
        "lent",
        json!({"pool": "lent"}),
        json!({"cpu": "1"}),
        json!([]),
    );
    let cordon = json!({"tolerations": [{"key": "node.kubernetes.io/unschedulable", "operator": "Exists", "effect": "NoSchedule"}]});
    tenancy
        .slate
        .create("daemonsets/g/agent", workload(lent(json!({}))));
    tenancy
        .slate
        .create("deployments/g/sly", workload(lent(cordon)));
    site.admin.until("deployments/g/sly", |deployment| {
        deployment["status"]["conditions"]
            .to_string()
            .contains("allow.tolerations")
    });
    eventually("the DaemonSet has its pod", || {
        site.admin.list("pods/g").len() == 1
    });
}
