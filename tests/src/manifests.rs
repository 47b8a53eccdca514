//! Small objects that tests need.

use serde_json::{Value, json};

/// A pod with these requests. An extended resource is given the equal limit that it needs.
pub fn pod(requests: Value) -> Value {
    let extended = requests
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(name, _)| name.contains('/'));
    let limits: Value = extended
        .map(|(name, amount)| (name.clone(), amount.clone()))
        .collect();
    json!({"spec": {"containers": [{"name": "main", "image": "pause", "resources": {"requests": requests, "limits": limits}}]}})
}

pub fn privileged_pod() -> Value {
    json!({"spec": {"containers": [{"name": "main", "image": "pause", "securityContext": {"privileged": true}}]}})
}

/// A RoleBinding or ClusterRoleBinding of one account to a ClusterRole.
pub fn binding(role: &str, namespace: &str, account: &str) -> Value {
    json!({
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role},
        "subjects": [{"kind": "ServiceAccount", "namespace": namespace, "name": account}],
    })
}

/// A Secret that Kubernetes fills with a lasting token of the account.
pub fn token_secret(account: &str) -> Value {
    json!({"metadata": {"annotations": {"kubernetes.io/service-account.name": account}}, "type": "kubernetes.io/service-account-token"})
}

/// An object, or a patch, with a finalizer that nobody removes.
pub fn stuck() -> Value {
    json!({"metadata": {"finalizers": ["example.org/hold"]}})
}

pub fn unstuck() -> Value {
    json!({"metadata": {"finalizers": null}})
}

pub fn cpus(count: u64) -> Value {
    json!({"quota": {"requests.cpu": count}})
}

/// A `Cluster` spec with a budget of CPUs, whose groups get one each by default.
pub fn budget(count: u64) -> Value {
    json!({"budget": {"requests.cpu": count}, "groupDefaults": cpus(1)})
}

/// A namespace that the site admin hands to a federation.
pub fn handed_to(federation: &str) -> Value {
    json!({"metadata": {"annotations": {"slateci.io/adopt": federation}}})
}

/// An object with another laid over it, key by key.
pub fn with(mut object: Value, overlay: Value) -> Value {
    match overlay {
        Value::Object(fields) if object.is_object() => {
            for (key, value) in fields {
                object[&key] = with(object[&key].take(), value);
            }
            object
        }
        other => other,
    }
}

/// A Deployment, StatefulSet or DaemonSet of such pods.
pub fn workload(pod: Value) -> Value {
    let labels = json!({"app": "work"});
    json!({"spec": {"selector": {"matchLabels": labels}, "template": with(pod, json!({"metadata": {"labels": labels}}))}})
}

pub fn claim(class: Option<&str>) -> Value {
    json!({"spec": {"storageClassName": class, "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}})
}

pub fn service(fields: Value) -> Value {
    with(
        json!({"spec": {"ports": [{"port": 80}]}}),
        json!({"spec": fields}),
    )
}

pub fn backend() -> Value {
    json!({"service": {"name": "web", "port": {"number": 80}}})
}

pub fn ingress(class: Option<&str>, hosts: &[&str]) -> Value {
    let rule = |host| json!({"host": host, "http": {"paths": [{"path": "/", "pathType": "Prefix", "backend": backend()}]}});
    json!({"spec": {"ingressClassName": class, "rules": hosts.iter().map(rule).collect::<Value>()}})
}

/// A ClusterRoleBinding or webhook configuration with which the admin trusts a federation on purpose.
pub fn trusted(object: Value) -> Value {
    with(
        object,
        json!({"metadata": {"annotations": {"slateci.io/trust-tenant": "true"}}}),
    )
}

/// The key under which a quota counts a DeviceClass's devices.
pub fn devices_of(class: &str) -> String {
    format!("{class}.deviceclass.resource.k8s.io/devices")
}

/// A DeviceClass of one model.
pub fn device_class(model: &str) -> Value {
    let expression = format!(
        "device.attributes['{}'].productName == '{model}'",
        crate::plane::DRIVER
    );
    json!({"spec": {"selectors": [{"cel": {"expression": expression}}]}})
}

pub fn device_claim(class: &str, count: u64) -> Value {
    json!({"spec": {"devices": {"requests": [{"name": "gpu", "exactly": {"deviceClassName": class, "count": count}}]}}})
}

/// A pod that stops at once, since no kubelet will.
pub fn brief(pod: Value) -> Value {
    with(pod, json!({"spec": {"terminationGracePeriodSeconds": 0}}))
}

pub fn spare(pod: Value) -> Value {
    with(
        pod,
        json!({"spec": {"priorityClassName": "federation-spare"}}),
    )
}

/// The ClusterRoleBinding that stops a federation's writes, once it has the name `slate:suspended:FEDERATION`.
pub fn suspension_sign() -> Value {
    json!({
        "metadata": {"labels": {"slateci.io/suspended": "true"}},
        "roleRef": {"kind": "ClusterRole", "name": "federation-cluster-global"},
    })
}
