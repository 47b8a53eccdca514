//! Random policies, and random objects for them to judge.

use federation_tests::manifests::{backend, claim, ingress, service, with, workload};
use federation_tests::{Value, json, text};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

pub fn spare_list(devices: Value) -> Value {
    with(json!({"cpu": 99, "memory": "99Gi", "pods": 99}), devices)
}

pub struct Dice(StdRng);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(StdRng::seed_from_u64(seed))
    }

    fn one(&mut self, of: Value) -> Value {
        of.as_array().unwrap().choose(&mut self.0).unwrap().clone()
    }

    fn some(&mut self, of: Value) -> Value {
        of.as_array()
            .unwrap()
            .iter()
            .filter(|_| self.0.random_bool(0.6))
            .cloned()
            .collect()
    }

    /// One of them with this chance, and otherwise null.
    fn maybe(&mut self, chance: f64, of: Value) -> Value {
        if self.0.random_bool(chance) {
            self.one(of)
        } else {
            Value::Null
        }
    }

    pub fn policy(&mut self) -> Value {
        let lists = json!({
            "tolerations": ["gpu", "spot"],
            "storageClasses": ["scratch", "fast"],
            "registries": ["docker.io/library", "r.org/a", "R.org:5000", "index.docker.io/team/app", "docker.io/alpine", "localhost"],
            "ingressClasses": ["public", "internal"],
            "hosts": ["a.org", "x.b.org"],
            "volumeTypes": ["nfs", "iscsi"],
            "devices": ["a.org/gpu", "b.org/nic", "a100"],
            "volumeAttributesClasses": ["gold", "silver"],
            "runtimeClasses": ["kata"],
            "externalIPs": ["192.0.2.0/25", "192.0.2.200", "2001:db8::/64", "2001:db8:1::8/126"],
        });
        let mut allow = json!({"nodes": self.maybe(0.4, json!([{"pool": "a"}, {"pool": "a", "zone": ""}, {}])), "maxPriority": self.maybe(0.5, json!([-1, 0, 10]))});
        for (key, entries) in lists.as_object().unwrap() {
            let chosen = self.some(entries.clone());
            allow[key] = self.maybe(0.8, json!([chosen, chosen, ["*"]]));
        }
        allow["crossNamespaceAffinity"] = self.maybe(0.5, json!([true, false]));
        json!({
            "allow": allow,
            "podSecurity": self.one(json!(["privileged", "privileged", "baseline", "restricted"])),
            "spare": self.maybe(0.6, json!([spare_list(json!({})), spare_list(json!({"a.org/gpu": 99}))])),
        })
    }

    fn pod(&mut self, namespace: &str) -> Value {
        let images = json!([
            "nginx",
            "library/nginx:1",
            "team/app:2",
            "team/application",
            "r.org/a/x",
            "r.org/ab",
            "r.org:5000/x",
            "localhost/x",
            "Host/x",
            "R.Org/a/x",
            "alpine:3"
        ]);
        let hardened = json!({"runAsNonRoot": true, "allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}, "seccompProfile": {"type": "RuntimeDefault"}});
        let lapses = json!([
            {"capabilities": {"add": ["CHOWN"]}}, {"capabilities": {"add": ["NET_RAW"]}}, {"capabilities": {"add": ["NET_BIND_SERVICE"]}}, {"runAsUser": 0},
            {"runAsNonRoot": null}, {"seccompProfile": null}, {"seccompProfile": {"type": "Unconfined"}}, {"privileged": true, "allowPrivilegeEscalation": true},
            {"seLinuxOptions": {"user": "root"}}, {"appArmorProfile": {"type": "Unconfined"}}, {}, {}, {}, {}, {}, {}, {}, {},
        ]);
        let mut container = |name| {
            let security = with(hardened.clone(), self.one(lapses.clone()));
            let variables = self.variables();
            json!({"name": name, "image": self.one(images.clone()), "securityContext": security, "env": self.maybe(0.2, json!([variables]))})
        };
        let mut main = container("main");
        let first = container("first");
        let scratch = self.claim_template();
        let affinity = self.affinity(namespace);
        main["livenessProbe"] = self.maybe(0.15, json!([
            {"httpGet": {"port": 80}}, {"httpGet": {"host": "192.0.2.1", "port": 80}}, {"tcpSocket": {"host": "localhost", "port": 80}},
        ]));
        main["resources"]["limits"] = self.maybe(
            0.3,
            json!([{"a.org/gpu": "1"}, {"a.org/gpu": "0"}, {"b.org/nic": "1"}]),
        );
        let tolerations = json!([
            [{"key": "gpu", "operator": "Exists"}], [{"key": "spot", "value": "x"}, {"key": "gpu", "operator": "Exists"}], [{"operator": "Exists"}],
            [{"key": "node.kubernetes.io/unreachable", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 5}],
            [{"key": "node.kubernetes.io/unreachable", "operator": "Exists", "effect": "NoExecute"}],
            [{"key": "a.org/present", "operator": "Exists"}],
            [{"key": "node.kubernetes.io/memory-pressure", "operator": "Exists", "effect": "NoSchedule"}],
            [{"key": "node.kubernetes.io/disk-pressure", "operator": "Exists", "effect": "NoSchedule"}],
        ]);
        let volumes = json!([[{"name": "v", "ephemeral": {"volumeClaimTemplate": scratch}}], [{"name": "v", "hostPath": {"path": "/"}}], [{"name": "v", "nfs": {"server": "s", "path": "/"}}]]);
        let annotations = self.maybe(0.1, json!([{"cdi.k8s.io/a": "a.org/gpu=0"}, {"nvidia.cdi.k8s.io/a": "a.org/gpu=0"}, {"k8s.io/cdi": "a"}]));
        json!({"metadata": {"annotations": annotations}, "spec": {
            "affinity": self.maybe(0.25, json!([affinity])),
            "containers": [main],
            "initContainers": self.maybe(0.2, json!([[first]])),
            "nodeSelector": self.maybe(0.8, json!([{"pool": "a"}, {"pool": "a", "zone": ""}, {"pool": "b"}])),
            "nodeName": self.maybe(0.1, json!(["n"])),
            "tolerations": self.maybe(0.4, tolerations),
            "priorityClassName": self.maybe(0.5, json!(["low", "high", "federation-spare"])),
            "runtimeClassName": self.maybe(0.1, json!(["kata"])),
            "volumes": self.maybe(0.3, volumes),
            "hostPID": self.maybe(0.05, json!([true])),
            "securityContext": self.maybe(0.3, json!([{"runAsNonRoot": true}, {"seccompProfile": {"type": "RuntimeDefault"}}, {"sysctls": [{"name": "kernel.sem", "value": "1"}]}])),
        }})
    }

    /// Affinities of a pod in this namespace.
    fn affinity(&mut self, namespace: &str) -> Value {
        let by_name = |name: &str| json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}}});
        let scope = self.one(json!([
            {}, {"namespaces": [namespace]}, by_name(namespace),
            {"namespaces": [namespace, "other"]}, by_name("other"), {"namespaceSelector": {}},
            {"namespaceSelector": {"matchExpressions": [{"key": "team", "operator": "Exists"}]}},
        ]));
        let term = with(json!({"topologyKey": "zone", "labelSelector": {}}), scope);
        let terms = self.one(json!([
            {"requiredDuringSchedulingIgnoredDuringExecution": [term]},
            {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "podAffinityTerm": term}]},
        ]));
        self.one(json!([{"podAffinity": terms}, {"podAntiAffinity": terms}]))
    }

    fn variables(&mut self) -> Value {
        let name = self.one(json!([
            "NVIDIA_VISIBLE_DEVICES",
            "NVIDIA_IMEX_CHANNELS",
            "NVIDIA_MIG_CONFIG_DEVICES",
            "NVIDIA_MIG_MONITOR_DEVICES",
            "AMD_VISIBLE_DEVICES",
            "HABANA_VISIBLE_DEVICES",
            "CUDA_VISIBLE_DEVICES",
        ]));
        let source = self.one(json!([
            {"value": "all"}, {"value": "0"}, {"value": "$(A)"}, {"valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
            {"value": "none"}, {"value": "void"}, {},
        ]));
        json!([{"name": "A", "value": "all"}, with(json!({"name": name}), source)])
    }

    /// A workload's template, which may have what no policy admits in a spare pod.
    fn template(&mut self, namespace: &str) -> Value {
        let lapse = self.one(json!([
            {"terminationGracePeriodSeconds": 120}, {"terminationGracePeriodSeconds": 121},
            {"resourceClaims": [{"name": "gpu", "resourceClaimName": "gpu"}]}, {}, {},
        ]));
        with(self.pod(namespace), json!({"spec": lapse}))
    }

    fn claim(&mut self) -> Value {
        let class = self.maybe(0.8, json!(["scratch", "fast", ""]));
        let mut claim = claim(class.as_str());
        if class.is_null() {
            claim["metadata"]["annotations"] = self.maybe(
                0.3,
                json!([{"volume.beta.kubernetes.io/storage-class": "fast"}]),
            );
        }
        claim["spec"]["volumeAttributesClassName"] = self.maybe(0.4, json!(["gold", "silver"]));
        claim
    }

    fn claim_template(&mut self) -> Value {
        let mut claim = self.claim();
        if self.0.random_bool(0.3) {
            claim["metadata"]["annotations"]["volume.kubernetes.io/selected-node"] = "n".into();
        }
        claim
    }

    fn device_claim(&mut self) -> Value {
        let mut way = |name: &str| {
            let toleration = self.maybe(0.5, json!([{"key": "gpu", "operator": "Exists"}, {"key": "spot", "value": "x"}, {"operator": "Exists"}]));
            let tolerations = Vec::from_iter(toleration.as_object().cloned());
            json!({"name": name, "deviceClassName": self.one(json!(["a100", "a100", "h100"])), "tolerations": tolerations})
        };
        let mut only = way("");
        only["name"].take();
        let requests = json!([{"name": "gpu", "exactly": only}, {"name": "any", "firstAvailable": [way("a"), way("b")]}]);
        json!({"spec": {"devices": {"requests": [self.one(requests)]}}})
    }

    fn host(&mut self) -> Value {
        self.one(json!([
            "a.org", "w.a.org", "*.a.org", "ba.org", "b.org", "x.b.org", null
        ]))
    }

    fn address(&mut self) -> Value {
        self.one(json!([
            "192.0.2.127",
            "192.0.2.128",
            "192.0.2.200",
            "192.0.2.20",
            "2001:db8::1",
            "2001:DB8:0:0:1::",
            "2001:db8:1::b",
            "2001:db8:1::c",
            "2001:db8:0:1::",
        ]))
    }

    fn ingress(&mut self) -> Value {
        let class = self.maybe(0.8, json!(["public", "internal"]));
        let host = self.host();
        let more = json!({
            "tls": self.maybe(0.3, json!([[{"hosts": ["w.a.org"]}], [{"hosts": ["c.org"]}]])),
            "defaultBackend": self.maybe(0.1, json!([backend()])),
        });
        with(
            ingress(class.as_str(), &[text(&host)]),
            json!({"spec": more}),
        )
    }

    fn of_gateway_api(&mut self, kind: &str) -> Value {
        let parent = json!({"name": "public", "namespace": "gateways"});
        let host = self.host();
        let listeners = json!([{"name": "raw", "port": 22, "protocol": "TCP"}, {"name": "web", "port": 80, "protocol": "HTTP", "hostname": host}]);
        let spec = match kind {
            "Gateway" => {
                let address = self.address();
                let addresses = json!([
                    [{"value": address}], [{"type": "IPAddress"}, {"type": "IPAddress", "value": address}],
                    [{"type": "NamedAddress", "value": "login"}], [{"type": "IPAddress"}],
                ]);
                json!({"gatewayClassName": "public", "listeners": listeners, "addresses": self.maybe(0.8, addresses)})
            }
            "ListenerSet" => json!({"parentRef": parent, "listeners": listeners}),
            _ => {
                let rules = json!([{"backendRefs": [{"name": "web", "port": 80}]}]);
                json!({"parentRefs": [parent], "hostnames": Vec::from_iter(host.as_str()), "rules": rules})
            }
        };
        json!({"apiVersion": "gateway.networking.k8s.io/v1", "kind": kind, "spec": spec})
    }

    pub fn object(&mut self, kind: &str, namespace: &str) -> Value {
        let idle = json!({"spec": {"replicas": 0}});
        match kind {
            "Pod" => self.pod(namespace),
            "Deployment" => with(workload(self.template(namespace)), idle),
            "DaemonSet" => workload(self.template(namespace)),
            "StatefulSet" => {
                let data = with(self.claim_template(), json!({"metadata": {"name": "data"}}));
                let own = json!({"spec": {"serviceName": "s", "volumeClaimTemplates": [data]}});
                with(with(workload(self.template(namespace)), idle), own)
            }
            "PersistentVolumeClaim" => self.claim(),
            "ResourceClaim" => self.device_claim(),
            "ResourceClaimTemplate" => json!({"spec": self.device_claim()}),
            "Ingress" => self.ingress(),
            "Service" => service(json!({"externalIPs": [self.address()]})),
            _ => self.of_gateway_api(kind),
        }
    }
}
