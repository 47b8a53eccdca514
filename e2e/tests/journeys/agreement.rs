//! Random objects and policies go to both `check` and the real API server, and they must agree.

use std::collections::{BTreeMap, BTreeSet};

use federation_tests::manifests::{backend, claim, ingress, service, with, workload};
use federation_tests::wait::in_parallel;
use federation_tests::{Site, Value, eventually, json, text};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

const SEED: u64 = 12;
const GROUPS: usize = 12;
const OBJECTS: usize = 30;

struct Dice(StdRng);

impl Dice {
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

    fn policy(&mut self) -> Value {
        let lists = json!({
            "tolerations": ["gpu", "spot"],
            "storageClasses": ["scratch", "fast"],
            "registries": ["docker.io/library", "r.org/a", "R.org:5000", "index.docker.io/team/app", "docker.io/alpine", "localhost"],
            "ingressClasses": ["public", "internal"],
            "hosts": ["a.org", "x.b.org"],
            "volumeTypes": ["nfs", "iscsi"],
            "devices": ["a.org/gpu", "b.org/nic"],
            "runtimeClasses": ["kata"],
            "externalIPs": ["192.0.2.0/25", "192.0.2.200", "2001:db8::/64", "2001:db8:1::8/126"],
        });
        let mut allow = json!({"nodes": self.maybe(0.4, json!([{"pool": "a"}, {"pool": "a", "zone": ""}, {}])), "maxPriority": self.maybe(0.5, json!([-1, 0, 10]))});
        for (key, entries) in lists.as_object().unwrap() {
            let chosen = self.some(entries.clone());
            allow[key] = self.maybe(0.8, json!([chosen, chosen, ["*"]]));
        }
        json!({"allow": allow, "podSecurity": self.one(json!(["privileged", "privileged", "baseline", "restricted"]))})
    }

    fn pod(&mut self) -> Value {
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
        let container = |dice: &mut Self, name| json!({"name": name, "image": dice.one(images.clone()), "securityContext": with(hardened.clone(), dice.one(lapses.clone()))});
        let (mut main, first, scratch) = (
            container(self, "main"),
            container(self, "first"),
            self.claim(),
        );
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
        json!({"spec": {
            "containers": [main],
            "initContainers": self.maybe(0.2, json!([[first]])),
            "nodeSelector": self.maybe(0.8, json!([{"pool": "a"}, {"pool": "a", "zone": ""}, {"pool": "b"}])),
            "nodeName": self.maybe(0.1, json!(["n"])),
            "tolerations": self.maybe(0.4, tolerations),
            "priorityClassName": self.maybe(0.5, json!(["low", "high"])),
            "runtimeClassName": self.maybe(0.1, json!(["kata"])),
            "volumes": self.maybe(0.3, volumes),
            "hostPID": self.maybe(0.05, json!([true])),
            "securityContext": self.maybe(0.3, json!([{"runAsNonRoot": true}, {"seccompProfile": {"type": "RuntimeDefault"}}, {"sysctls": [{"name": "kernel.sem", "value": "1"}]}])),
        }})
    }

    fn claim(&mut self) -> Value {
        let class = self.maybe(0.8, json!(["scratch", "fast", ""]));
        let old = self
            .maybe(
                0.3,
                json!([{"volume.beta.kubernetes.io/storage-class": "fast"}]),
            )
            .clone();
        let old = if class.is_null() { old } else { Value::Null };
        with(
            claim(class.as_str()),
            json!({"metadata": {"annotations": old}}),
        )
    }

    fn object(&mut self) -> (&'static str, &'static str, Value) {
        match self.0.random_range(0..10) {
            0..3 => ("pods", "Pod", self.pod()),
            3 => (
                "deployments",
                "Deployment",
                with(workload(self.pod()), json!({"spec": {"replicas": 0}})),
            ),
            4 => ("daemonsets", "DaemonSet", workload(self.pod())),
            5 => (
                "persistentvolumeclaims",
                "PersistentVolumeClaim",
                self.claim(),
            ),
            6 | 7 => {
                let hosts = json!([
                    "a.org", "w.a.org", "*.a.org", "ba.org", "b.org", "x.b.org", ""
                ]);
                let (class, host) = (
                    self.maybe(0.8, json!(["public", "internal"])),
                    self.one(hosts),
                );
                let more = json!({"tls": self.maybe(0.3, json!([[{"hosts": ["w.a.org"]}], [{"hosts": ["c.org"]}]])), "defaultBackend": self.maybe(0.1, json!([backend()]))});
                (
                    "ingresses",
                    "Ingress",
                    with(
                        ingress(class.as_str(), &[text(&host)]),
                        json!({"spec": more}),
                    ),
                )
            }
            _ => {
                let addresses = json!([
                    "192.0.2.127",
                    "192.0.2.128",
                    "192.0.2.200",
                    "192.0.2.20",
                    "2001:db8::1",
                    "2001:DB8:0:0:1::",
                    "2001:db8:1::b",
                    "2001:db8:1::c",
                    "2001:db8:0:1::"
                ]);
                (
                    "services",
                    "Service",
                    service(json!({"externalIPs": [self.one(addresses)]})),
                )
            }
        }
    }
}

/// The rules that a refusal or warnings name.
fn rules_in(said: &str) -> BTreeSet<String> {
    let allow = said
        .match_indices(": allow.")
        .map(|(at, _)| said[at + 2..].split(':').next().unwrap().into());
    allow
        .chain(said.contains("PodSecurity").then(|| "podSecurity".into()))
        .collect()
}

#[test]
fn check_and_the_api_server_agree() {
    let (site, mut dice) = (Site::private(), Dice(StdRng::seed_from_u64(SEED)));
    let (_controller, admin) = (site.controller(""), &site.admin);
    admin.create("priorityclasses/low", json!({"value": -5}));
    admin.create("priorityclasses/high", json!({"value": 10}));
    admin.create("runtimeclasses/kata", json!({"handler": "kata"}));
    let lists = [
        "tolerations",
        "hosts",
        "externalIPs",
        "devices",
        "runtimeClasses",
    ];
    let open = with(
        lists.iter().map(|&list| (list, json!(["*"]))).collect(),
        json!({"maxPriority": 99}),
    );
    let tenancy = site.register(
        "f",
        json!({"groupDefaults": {"podSecurity": "privileged", "allow": open}}),
    );
    let policies: BTreeMap<_, _> = (0..GROUPS)
        .map(|index| (format!("g{index}"), dice.policy()))
        .collect();
    let objects: Vec<_> = policies
        .keys()
        .flat_map(|group| (0..OBJECTS).map(move |index| (group, format!("o{index}"))))
        .map(|(group, name)| (group, name, dice.object()))
        .collect();
    in_parallel(4, &policies.keys().collect::<Vec<_>>(), |group| {
        tenancy.group(group, json!({}))
    });
    in_parallel(4, &objects, |(group, name, (plural, _, body))| {
        drop(
            tenancy
                .slate
                .create(&format!("{plural}/{group}/{name}"), body.clone()),
        )
    });

    let manifest = json!({"apiVersion": "slateci.io/v1alpha2", "kind": "Cluster", "metadata": {"name": "f"}, "spec": {"groupDefaults": null, "groups": policies}});
    let file = site.scratch.write("policy.json", manifest.to_string());
    let output = admin
        .command_line(&format!("federation-controller check -o json -f {file}"))
        .unwrap()
        .output()
        .unwrap();
    let report: Value =
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    tenancy.set(manifest["spec"].clone());
    for (group, policy) in &policies {
        admin.until(&format!("namespaces/{group}"), |namespace| {
            namespace["metadata"]["labels"]["pod-security.kubernetes.io/enforce"]
                == policy["podSecurity"]
        });
    }
    eventually("admission has seen them", || {
        site.until_quiet("namespaces").pop()
    });

    let (mut seen, mut disputes) = (BTreeMap::<String, usize>::new(), Vec::new());
    for (group, name, (plural, kind, body)) in &objects {
        let findings = report["findings"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|found| {
                found["namespace"] == **group && found["name"] == *name && found["kind"] == *kind
            });
        let found: BTreeSet<String> = findings.map(|found| text(&found["rule"]).into()).collect();
        let said = tenancy
            .slate
            .objections(&format!("{plural}/{group}"), body.clone());
        let mut named = rules_in(&said);
        // Every namespace warns at baseline, whatever it enforces.
        named.retain(|rule| {
            rule != "podSecurity" || policies[*group]["podSecurity"] != "privileged"
        });
        // A refusal names only the first rule that is broken, and warnings name them all.
        let agrees = if said.contains("Failure") {
            !named.is_empty() && named.is_subset(&found)
        } else {
            named == found
        };
        disputes.extend((!agrees).then(|| {
            format!(
                "{body}\nunder {}\ncheck: {found:?}\nserver: {said}\n",
                policies[*group]
            )
        }));
        named
            .into_iter()
            .chain(found.is_empty().then(|| "none".into()))
            .for_each(|rule| *seen.entry(rule).or_default() += 1);
    }
    assert!(disputes.is_empty(), "seed {SEED}:\n{}", disputes.join("\n"));
    assert!(
        seen.len() == 13 && seen["none"] > objects.len() / 5,
        "the sample lacks a case: {seen:?}"
    );
}
