//! What a tenant can ask for that is closed unless the site opens it.

use serde_json::{Value, json};

use crate::manifests::{ingress, pod, privileged_pod, service, with};
use crate::plane::Plane;

pub struct Closed {
    /// It can be a group's name, and an object's.
    pub name: &'static str,
    pub plural: &'static str,
    pub body: Value,
    /// What the refusal says.
    pub refusal: &'static [&'static str],
    /// The smallest group policy under which it is admitted.
    pub exception: Value,
}

/// The classes that [`requests`] name.
pub fn prepare(plane: &Plane) {
    let _ = plane
        .admin
        .try_create("runtimeclasses/exempt", json!({"handler": "runc"}));
}

pub fn requests() -> Vec<Closed> {
    let pod_with = |spec: Value| with(pod(json!({})), json!({"spec": spec}));
    let volume = |source: Value| pod_with(json!({"volumes": [with(json!({"name": "v"}), source)]}));
    let privileged = || json!({"podSecurity": "privileged"});
    let allow = |key: &str, value: Value| json!({"allow": {key: value}});
    let closed = |name, plural, body, refusal, exception| Closed {
        name,
        plural,
        body,
        refusal,
        exception,
    };
    vec![
        closed(
            "root",
            "pods",
            privileged_pod(),
            &["PodSecurity \"baseline", "privileged"][..],
            privileged(),
        ),
        closed(
            "disk",
            "pods",
            volume(json!({"hostPath": {"path": "/"}})),
            &["PodSecurity \"baseline", "hostPath"],
            privileged(),
        ),
        closed(
            "nfs",
            "pods",
            volume(json!({"nfs": {"server": "files.example.org", "path": "/"}})),
            &["allow.volumeTypes: the volume type \"nfs\""],
            allow("volumeTypes", json!(["nfs"])),
        ),
        closed(
            "critical",
            "pods",
            pod_with(json!({"priorityClassName": "system-cluster-critical"})),
            &["allow.maxPriority: a priority above 0"],
            allow("maxPriority", json!(2_000_000_000)),
        ),
        closed(
            "anywhere",
            "pods",
            pod_with(json!({"tolerations": [{"operator": "Exists"}]})),
            &["allow.tolerations: ", "adds \"*\""],
            allow("tolerations", json!(["*"])),
        ),
        closed(
            "tainted",
            "pods",
            pod_with(json!({"tolerations": [{"key": "nvidia.com/gpu", "operator": "Exists"}]})),
            &["allow.tolerations: the toleration key \"nvidia.com/gpu\""],
            allow("tolerations", json!(["nvidia.com/gpu"])),
        ),
        closed(
            "pinned",
            "pods",
            pod_with(json!({"nodeName": "reserved"})),
            &["allow.tolerations: a pod that names its own node"],
            allow("tolerations", json!(["*"])),
        ),
        closed(
            "gpus",
            "pods",
            pod(json!({"nvidia.com/gpu": "8"})),
            &["allow.devices: the device \"nvidia.com/gpu\""],
            allow("devices", json!(["nvidia.com/gpu"])),
        ),
        closed(
            "runtime",
            "pods",
            pod_with(json!({"runtimeClassName": "exempt"})),
            &["allow.runtimeClasses: the RuntimeClass \"exempt\""],
            allow("runtimeClasses", json!(["exempt"])),
        ),
        closed(
            "address",
            "services",
            service(json!({"externalIPs": ["203.0.113.9"]})),
            &["allow.externalIPs: the address \"203.0.113.9\""],
            allow("externalIPs", json!(["203.0.113.9"])),
        ),
        closed(
            "login",
            "ingresses",
            ingress(None, &["login.example.org"]),
            &["allow.hosts: the host \"login.example.org\""],
            allow("hosts", json!(["login.example.org"])),
        ),
    ]
}
