//! Random objects and policies go to both `check` and the real API server, and they must agree.

mod dice;

use std::collections::{BTreeMap, BTreeSet};

use federation_tests::manifests::{privileged_pod, with};
use federation_tests::programs::kubernetes_is_at_least;
use federation_tests::sharing::takes_about;
use federation_tests::site::chart;
use federation_tests::wait::{each, in_parallel};
use federation_tests::{Options, Plane, Site, Tenancy, Value, json, text};

use self::dice::{Dice, spare_list};
use crate::refusals::install_gateway_api;

/// They share one control plane. A group's name has its seed in it.
const SEEDS: [u64; 4] = [12, 13, 14, 15];
const GROUPS_OF_A_SEED: usize = 5;
const AT_ONCE: usize = 4;

/// Each kind, and how many objects of it a group has.
const KINDS: [(&str, usize); 12] = [
    ("Pod", 8),
    ("Deployment", 4),
    ("DaemonSet", 2),
    ("StatefulSet", 3),
    ("PersistentVolumeClaim", 2),
    ("Ingress", 3),
    ("Service", 2),
    ("HTTPRoute", 1),
    ("GRPCRoute", 1),
    ("TLSRoute", 1),
    ("Gateway", 2),
    ("ListenerSet", 1),
];
const KINDS_OF_1_34: [(&str, usize); 2] = [("ResourceClaim", 2), ("ResourceClaimTemplate", 1)];

/// What the API server must have said of some object of each kind, or the sample lacks a case.
const CASES: [(&str, &[&str]); 9] = [
    (
        "Pod",
        &[
            "violates PodSecurity",
            "allow.nodes",
            "allow.tolerations",
            "allow.registries",
            "the variable",
            "spare: ",
        ],
    ),
    (
        "Deployment",
        &[
            "allow.maxPriority",
            "allow.volumeTypes",
            "allow.runtimeClasses",
            "allow.crossNamespaceAffinity",
            "allow.devices: the device",
            "allow.devices: the variable",
            "allow.devices: the annotation",
            "podSecurity: a probe",
            "spare: no spare pod",
        ],
    ),
    ("StatefulSet", &["allow.storageClasses", "selected-node"]),
    ("PersistentVolumeClaim", &["allow.storageClasses"]),
    ("Ingress", &["allow.hosts", "allow.ingressClasses"]),
    ("Service", &["allow.externalIPs"]),
    ("HTTPRoute", &["allow.hosts"]),
    ("Gateway", &["allow.hosts", "allow.externalIPs"]),
    ("ListenerSet", &["allow.hosts"]),
];
const CASES_OF_1_34: [(&str, &[&str]); 4] = [
    ("PersistentVolumeClaim", &["allow.volumeAttributesClasses"]),
    ("StatefulSet", &["allow.volumeAttributesClasses"]),
    ("ResourceClaim", &["allow.devices", "allow.tolerations"]),
    (
        "ResourceClaimTemplate",
        &["allow.devices", "allow.tolerations"],
    ),
];

struct Sample {
    group: String,
    kind: &'static str,
    name: String,
    body: Value,
}

impl Sample {
    fn collection(&self) -> String {
        let ending = if self.kind.ends_with('s') { "es" } else { "s" };
        format!("{}{ending}/{}", self.kind.to_lowercase(), self.group)
    }

    /// The rules under which `check` reports it.
    fn found_in(&self, report: &Value) -> BTreeSet<String> {
        let findings = report["findings"].as_array().unwrap().iter();
        findings
            .filter(|found| {
                found["namespace"] == self.group
                    && found["name"] == self.name
                    && found["kind"] == self.kind
            })
            .map(|found| text(&found["rule"]).into())
            .collect()
    }
}

/// These, and from Kubernetes 1.34 the newer ones too.
fn and_from_1_34<T: Clone>(always: &[T], newer: &[T]) -> Vec<T> {
    let newer = if kubernetes_is_at_least(34) {
        newer
    } else {
        &[]
    };
    [always, newer].concat()
}

/// The rules that a refusal or warnings name.
fn rules_in(said: &str) -> BTreeSet<String> {
    let is_rule =
        |part: &&str| part.starts_with("allow.") || ["spare", "podSecurity"].contains(part);
    let ours = said.split(": ").filter(is_rule);
    let kubernetes = said.contains("PodSecurity").then_some("podSecurity");
    ours.chain(kubernetes).map(Into::into).collect()
}

/// Each group's policy, and the groups' objects.
fn draw() -> (BTreeMap<String, Value>, Vec<Sample>) {
    let mut policies = BTreeMap::new();
    let mut samples = Vec::new();
    for seed in SEEDS {
        let mut dice = Dice::new(seed);
        for index in 0..GROUPS_OF_A_SEED {
            let group = format!("seed{seed}-{index}");
            policies.insert(group.clone(), dice.policy());
            for (kind, count) in and_from_1_34(&KINDS, &KINDS_OF_1_34) {
                samples.extend((0..count).map(|index| Sample {
                    group: group.clone(),
                    kind,
                    name: format!("o{index}"),
                    body: dice.object(kind, &group),
                }));
            }
        }
    }
    (policies, samples)
}

fn start() -> Site {
    let options = Options {
        api_server_flags: and_from_1_34(&[], &["--feature-gates=DRADeviceTaints=true".into()]),
        // It would delete the pods that name a node, since there is none.
        manager_flags: vec!["--controllers=*,-podgc".into()],
        ..Options::default()
    };
    let plane = Plane::start(&options).unwrap();
    let rule = json!({"apiGroups": ["gateway.networking.k8s.io"], "verbs": ["create"], "resources": ["tlsroutes", "gateways", "listenersets"]});
    let values = plane.scratch.write(
        "values.json",
        json!({"extraRules": {"federation": [rule]}}).to_string(),
    );
    let site = Site::install(plane, "helm", &chart(), &format!("-f {values}")).unwrap();
    install_gateway_api(&site);
    site.admin
        .create("priorityclasses/low", json!({"value": -5}));
    site.admin
        .create("priorityclasses/high", json!({"value": 10}));
    site.admin
        .create("runtimeclasses/kata", json!({"handler": "kata"}));
    site
}

/// A policy that admits every sample.
fn open_policy() -> Value {
    let lists = [
        "tolerations",
        "hosts",
        "externalIPs",
        "devices",
        "runtimeClasses",
        "volumeAttributesClasses",
    ];
    let allow = lists.iter().map(|&list| (list, json!(["*"]))).collect();
    json!({
        "podSecurity": "privileged",
        "allow": with(allow, json!({"maxPriority": 99, "crossNamespaceAffinity": true})),
        "spare": spare_list(json!({"a.org/gpu": 99, "b.org/nic": 99})),
    })
}

/// Waits until admission holds each group to its policy.
fn until_in_force(tenancy: &Tenancy, policies: &BTreeMap<String, Value>, round: &str) {
    let admin = &tenancy.admin;
    for (group, policy) in policies {
        let spare = policy["spare"].as_object().into_iter().flatten();
        let spare: BTreeSet<_> = spare.map(|(name, _)| name.as_str()).collect();
        admin.until(&format!("namespaces/{group}"), |namespace| {
            let annotations = &namespace["metadata"]["annotations"];
            let recorded = text(&annotations["slateci.io/allow-spare"]).split_terminator(',');
            annotations["round"] == round && BTreeSet::from_iter(recorded) == spare
        });
    }
    // Admission hears of changes to namespaces in order, so once it has heard of this one it has heard of those.
    admin.create(&format!("namespaces/{round}"), json!({}));
    admin.until_admitted(&format!("pods/{round}"), &privileged_pod());
    let baseline =
        json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "baseline"}}});
    admin.patch(&format!("namespaces/{round}"), baseline);
    admin.until_refused(
        &format!("pods/{round}"),
        &privileged_pod(),
        &["PodSecurity"],
    );
}

#[test]
fn check_and_the_api_server_agree() {
    takes_about(25);
    let (policies, samples) = draw();
    let site = start();
    let _controller = site.controller("");
    let marked = |round: &str| json!({"namespaceAnnotations": {"round": round}});
    let tenancy = site.register(
        "f",
        json!({"groupDefaults": with(open_policy(), marked("open"))}),
    );
    in_parallel(AT_ONCE, &Vec::from_iter(policies.keys()), |group| {
        tenancy.group(group, json!({}))
    });
    let open = policies.keys().map(|group| (group.clone(), open_policy()));
    until_in_force(&tenancy, &open.collect(), "open");
    in_parallel(AT_ONCE, &samples, |sample| {
        tenancy.slate.create(
            &format!("{}/{}", sample.collection(), sample.name),
            sample.body.clone(),
        );
    });

    let defaults = with(
        json!({"podSecurity": null, "allow": null, "spare": null}),
        marked("drawn"),
    );
    let spec = json!({"groupDefaults": defaults, "groups": policies});
    let manifest = json!({"apiVersion": "slateci.io/v1alpha2", "kind": "Cluster", "metadata": {"name": "f"}, "spec": spec});
    let file = site.scratch.write("policy.json", manifest.to_string());
    let output = site
        .admin
        .command_line(&format!("federation-controller check -o json -f {file}"))
        .unwrap()
        .output()
        .unwrap();
    let report: Value =
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    tenancy.set(spec);
    until_in_force(&tenancy, &policies, "drawn");
    let answers = each(AT_ONCE, &samples, |sample| {
        Ok(tenancy
            .slate
            .objections(&sample.collection(), sample.body.clone()))
    })
    .unwrap();

    let mut disputes = Vec::new();
    let mut said_by_kind = BTreeMap::<_, String>::new();
    let mut admitted_kinds = BTreeSet::new();
    for (sample, said) in samples.iter().zip(&answers) {
        let policy = &policies[&sample.group];
        let found = sample.found_in(&report);
        let mut named = rules_in(said);
        // Every namespace warns at baseline, whatever it enforces.
        if policy["podSecurity"] == "privileged" && !said.contains("podSecurity") {
            named.remove("podSecurity");
        }
        // A refusal names only the first rule that is broken, and warnings name them all.
        let agrees = if said.starts_with("Failure") {
            !named.is_empty() && named.is_subset(&found)
        } else {
            named == found
        };
        if !agrees {
            disputes.push(format!(
                "{} {}\nunder {policy}\ncheck: {found:?}\nserver: {said}\n",
                sample.collection(),
                sample.body
            ));
        }
        if found.is_empty() {
            admitted_kinds.insert(sample.kind);
        }
        said_by_kind.entry(sample.kind).or_default().push_str(said);
    }
    assert!(disputes.is_empty(), "{}", disputes.join("\n"));

    assert_eq!(
        admitted_kinds,
        said_by_kind.keys().copied().collect(),
        "some object of each kind is admitted"
    );
    let mut lacking = Vec::new();
    for (kind, cases) in and_from_1_34(&CASES, &CASES_OF_1_34) {
        let unmet = cases
            .iter()
            .filter(|&&words| !said_by_kind[kind].contains(words));
        lacking.extend(unmet.map(|words| (kind, words)));
    }
    assert!(lacking.is_empty(), "the sample lacks cases: {lacking:?}");
}
