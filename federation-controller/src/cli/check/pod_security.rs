//! The Pod Security Standards of Kubernetes 1.34. The API server would name only the first pod that breaks each.

use serde_json::Value;

use crate::plan::observed::{containers, items, text};

const CAPABILITIES: &str =
    "AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE SETFCAP SETGID SETPCAP SETUID SYS_CHROOT";
const SELINUX_TYPES: &str = "container_t container_init_t container_kvm_t container_engine_t";
const SYSCTLS: &str = "kernel.shm_rmid_forced net.ipv4.ip_local_port_range net.ipv4.ip_local_reserved_ports net.ipv4.ip_unprivileged_port_start \
    net.ipv4.ping_group_range net.ipv4.tcp_syncookies net.ipv4.tcp_keepalive_time net.ipv4.tcp_keepalive_intvl net.ipv4.tcp_keepalive_probes \
    net.ipv4.tcp_fin_timeout net.ipv4.tcp_rmem net.ipv4.tcp_wmem";
const VOLUMES: &str = "name configMap csi downwardAPI emptyDir ephemeral image persistentVolumeClaim projected secret";
const PROFILES: &str = "RuntimeDefault Localhost";

/// What a pod or a template does that the level forbids.
pub fn breaches(level: &str, pod: &Value) -> Vec<&'static str> {
    let checks = match level {
        "baseline" => baseline(pod),
        "restricted" => [baseline(pod), restricted(&pod["spec"])].concat(),
        _ => Vec::new(),
    };
    checks.into_iter().filter_map(|(is_broken, what)| is_broken.then_some(what)).collect()
}

/// Whether a field is set to something that is not in the list.
fn is_other(value: &Value, list: &str) -> bool {
    !text(value).is_empty() && !list.split(' ').any(|entry| entry == text(value))
}

fn contexts(spec: &Value) -> impl Iterator<Item = &Value> {
    containers(spec).chain([spec]).map(|holder| &holder["securityContext"])
}

fn baseline(pod: &Value) -> Vec<(bool, &'static str)> {
    let spec = &pod["spec"];
    let any = |test: &dyn Fn(&Value) -> bool| contexts(spec).any(test);
    let mut annotations = pod["metadata"]["annotations"].as_object().into_iter().flatten();
    let has_old_apparmor = annotations.any(|(key, value)| {
        key.starts_with("container.apparmor.security.beta.kubernetes.io/")
            && is_other(value, "runtime/default")
            && !text(value).starts_with("localhost/")
    });
    let has_selinux = |options: &Value| {
        is_other(&options["type"], SELINUX_TYPES) || is_other(&options["user"], "") || is_other(&options["role"], "")
    };
    let mut handlers = containers(spec).flat_map(|container| {
        let probes = ["livenessProbe", "readinessProbe", "startupProbe"].map(|probe| &container[probe]);
        probes.into_iter().chain(["postStart", "preStop"].map(|hook| &container["lifecycle"][hook]))
    });
    vec![
        (["hostNetwork", "hostPID", "hostIPC"].iter().any(|field| spec[field] == true), "host namespaces"),
        (
            any(&|context| context["privileged"] == true || context["windowsOptions"]["hostProcess"] == true),
            "a privileged container",
        ),
        (
            any(&|context| items(&context["capabilities"]["add"]).any(|added| is_other(added, CAPABILITIES))),
            "added capabilities",
        ),
        (items(&spec["volumes"]).any(|volume| volume["hostPath"].is_object()), "a hostPath volume"),
        (
            containers(spec)
                .flat_map(|container| items(&container["ports"]))
                .any(|port| port["hostPort"].as_u64() > Some(0)),
            "a hostPort",
        ),
        (
            has_old_apparmor || any(&|context| is_other(&context["appArmorProfile"]["type"], PROFILES)),
            "an unconfined AppArmor profile",
        ),
        (any(&|context| has_selinux(&context["seLinuxOptions"])), "its own SELinux options"),
        (any(&|context| is_other(&context["procMount"], "Default")), "an unmasked procMount"),
        (any(&|context| is_other(&context["seccompProfile"]["type"], PROFILES)), "an unconfined seccomp profile"),
        (
            items(&spec["securityContext"]["sysctls"]).any(|sysctl| is_other(&sysctl["name"], SYSCTLS)),
            "an unsafe sysctl",
        ),
        (
            handlers.any(|handler| ["httpGet", "tcpSocket"].iter().any(|way| is_other(&handler[way]["host"], ""))),
            "a probe of another host",
        ),
    ]
}

fn restricted(spec: &Value) -> Vec<(bool, &'static str)> {
    let (is_linux, shared) = (spec["os"]["name"] != "windows", &spec["securityContext"]);
    let any = |test: &dyn Fn(&Value) -> bool| containers(spec).any(|container| test(&container["securityContext"]));
    let mut sources = items(&spec["volumes"]).filter_map(Value::as_object).flat_map(|volume| volume.keys());
    let may_be_root = contexts(spec).any(|context| context["runAsNonRoot"] == false)
        || (shared["runAsNonRoot"] != true && any(&|context| context["runAsNonRoot"] != true));
    let keeps_capabilities = |set: &Value| {
        !items(&set["drop"]).any(|name| name == "ALL") || items(&set["add"]).any(|name| name != "NET_BIND_SERVICE")
    };
    vec![
        (sources.any(|source| is_other(&source.as_str().into(), VOLUMES)), "a restricted type of volume"),
        (
            is_linux && any(&|context| context["allowPrivilegeEscalation"] != false),
            "no allowPrivilegeEscalation: false",
        ),
        (may_be_root, "no runAsNonRoot: true"),
        (contexts(spec).any(|context| context["runAsUser"] == 0), "runAsUser: 0"),
        (
            is_linux && shared["seccompProfile"].is_null() && any(&|context| context["seccompProfile"].is_null()),
            "no seccompProfile",
        ),
        (is_linux && any(&|context| keeps_capabilities(&context["capabilities"])), "capabilities that are not dropped"),
    ]
}
