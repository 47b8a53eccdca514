//! No policy of the chart refuses the site's own requests, whatever becomes of the API server or the release.

use federation_tests::actor::name;
use federation_tests::manifests::{binding, pod, suspension_sign, with};
use federation_tests::plane::CONTROLLER_USER;
use federation_tests::process::run;
use federation_tests::programs::program;
use federation_tests::site::chart;
use federation_tests::{Actor, Site, Value, json, text};

pub const RELEASE: &str = "federation-controller -n kube-system";

/// Waits until the site can write a pod, a binding of each kind and a namespace of its own.
pub fn until_the_site_is_admitted(admin: &Actor) {
    let of_daemon = json!({"metadata": {"labels": {"pod-template-generation": "1"}}});
    let account = binding("view", "kube-system", "default");
    for (collection, object) in [
        ("pods/kube-system", with(pod(json!({})), of_daemon)),
        ("rolebindings/kube-system", account.clone()),
        ("clusterrolebindings", account),
        ("namespaces", json!({})),
    ] {
        admin.until_admitted(collection, &object);
    }
}

#[test]
fn the_site_is_admitted_with_no_parameters_with_their_kinds_gone_and_after_an_uninstall() {
    let site = Site::private();
    let admin = &site.admin;
    let controller = site.controller("");
    // There is no node, no federation and no suspended namespace yet, so those policies have no parameters.
    until_the_site_is_admitted(admin);
    let tenancy = site.register("f", json!({}));
    tenancy.group("g", json!({}));
    assert!(controller.stop());

    // No API server runs without namespaces or nodes, so the policies are made to name a kind that is not served.
    let gone = json!({"spec": {"paramKind": {"apiVersion": "example.org/v1", "kind": "Gone"}}});
    let mut policies = admin.list("validatingadmissionpolicies");
    policies.retain(|policy| policy["spec"]["paramKind"].is_object());
    // The refusal by the last one shows that the API server has seen all the changes.
    policies.sort_by_key(|policy| name(policy).ends_with("-cluster-suspension"));
    for policy in &policies {
        admin.patch(
            &format!("validatingadmissionpolicies/{}", name(policy)),
            gone.clone(),
        );
    }
    let refusal = ["cluster-suspension", "paramKind"];
    admin.until_refused("configmaps/g", &json!({}), &refusal);
    until_the_site_is_admitted(admin);

    admin.run(&format!("helm uninstall {RELEASE}")).unwrap();
    until_the_site_is_admitted(admin);

    // When the last policy with some kind of parameters goes, the API server can stop watching that kind for good.
    admin
        .run("kubectl delete validatingadmissionpolicies,validatingadmissionpolicybindings --all --wait=false")
        .unwrap();
    admin.until_admitted("configmaps/g", &json!({}));
    let site = Site::install(site.plane, "helm", &chart(), "").unwrap();
    let admin = &site.admin;
    let controller = site.controller("");
    let later = site.register("later", json!({}));
    later.group("h", json!({}));
    let for_tenant = binding("view", "later", "default");
    admin.until_refused("clusterrolebindings", &for_tenant, &["trust-tenant"]);
    let lent = json!({"allow": {"nodes": {"lent": "yes"}}});
    later.set(json!({"groupDefaults": lent}));
    admin.create("nodes/kept", json!({}));
    admin.until_refused("pods/h", &daemon_for("kept"), &["does not lend node kept"]);
    until_the_site_is_admitted(admin);

    // With no controller, only the policy can carry a suspension from its sign to a group.
    assert!(controller.stop());
    admin.create(
        "clusterrolebindings/slate:suspended:later",
        suspension_sign(),
    );
    later
        .slate
        .until_refused("configmaps/h", &json!({}), &["all of Cluster later"]);
}

/// A pod as a DaemonSet makes it for one node, with the selector of the lent nodes.
fn daemon_for(node: &str) -> Value {
    let term =
        json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]});
    let required =
        json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}});
    with(
        pod(json!({})),
        json!({
            "metadata": {"labels": {"pod-template-generation": "1"}},
            "spec": {"nodeSelector": {"lent": "yes"}, "affinity": {"nodeAffinity": required}},
        }),
    )
}

/// The API server watches these for its own admission and authorization. So they are always served, and their watches never stop.
const SAFE_PARAMETERS: [&str; 6] = [
    "ClusterRoleBinding",
    "Namespace",
    "Node",
    "LimitRange",
    "PriorityClass",
    "StorageClass",
];

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Whether a selector asks for a label that only the controller sets.
fn selects_ours(selector: &Value) -> bool {
    let labels = selector["matchLabels"].as_object().into_iter().flatten();
    let mut required = items(&selector["matchExpressions"])
        .filter(|expression| expression["operator"] == "Exists")
        .map(|expression| (text(&expression["key"]), ""))
        .chain(labels.map(|(key, value)| (key.as_str(), text(value))));
    required.any(|(key, value)| key.starts_with("slateci.io/") || value == "federation-controller")
}

/// What a policy could do to the site, if anything.
fn danger(policy: &Value, binding: &Value) -> Option<&'static str> {
    let constraints = &policy["matchConstraints"];
    let rules = || items(&constraints["resourceRules"]);
    let parameters = policy["paramKind"]["kind"].as_str();
    if parameters.is_some_and(|kind| !SAFE_PARAMETERS.contains(&kind)) {
        return Some("its kind of parameters may not be served or watched");
    }
    if parameters.is_some() && binding["paramRef"]["parameterNotFoundAction"] != "Allow" {
        return Some("it refuses when it has no parameters");
    }
    if policy["failurePolicy"] == "Ignore" {
        return None;
    }
    if parameters.is_some() {
        // A selector of namespaces holds back no object that is outside them.
        let is_namespaced =
            |rule: &Value| rule["scope"] == "Namespaced" || rule["resources"] == json!(["pods"]);
        let is_confined =
            selects_ours(&constraints["namespaceSelector"]) && rules().all(is_namespaced);
        return (!is_confined).then_some(
            "without its kind of parameters it refuses all that it matches, so it has to select tenants' namespaces itself",
        );
    }
    let is_controller = format!("request.userInfo.username == '{CONTROLLER_USER}'");
    let is_confined = [constraints, &binding["matchResources"]]
        .iter()
        .any(|scope| {
            selects_ours(&scope["namespaceSelector"]) || selects_ours(&scope["objectSelector"])
        })
        || rules().all(|rule| rule["apiGroups"] == json!(["slateci.io"]))
        || items(&policy["matchConditions"])
            .any(|condition| condition["expression"] == is_controller);
    (!is_confined).then_some("an error in it would refuse the site's own requests")
}

#[test]
fn no_policy_of_the_chart_can_fail_in_a_way_that_refuses_the_site() {
    let mut helm = std::process::Command::new(program("helm").unwrap());
    helm.args(["template", &chart(), "--namespace=kube-system"]);
    let plain = run(&mut helm).unwrap();
    helm.args([
        "--api-versions=resource.k8s.io/v1/DeviceClass",
        "--api-versions=admissionregistration.k8s.io/v1/MutatingAdmissionPolicy",
    ]);
    for rendered in [plain, run(&mut helm).unwrap()] {
        let documents: Vec<Value> = serde_saphyr::from_multiple(&rendered).unwrap();
        let mut dangers = Vec::new();
        let mut bindings = 0;
        for binding in &documents {
            let Some(kind) = text(&binding["kind"])
                .strip_suffix("Binding")
                .filter(|kind| kind.ends_with("AdmissionPolicy"))
            else {
                continue;
            };
            let bound = text(&binding["spec"]["policyName"]);
            let policy = documents
                .iter()
                .find(|policy| policy["kind"] == kind && name(policy) == bound)
                .expect(bound);
            dangers.extend(danger(&policy["spec"], &binding["spec"]).map(|why| (bound, why)));
            bindings += 1;
        }
        assert!(bindings > 20 && dangers.is_empty(), "{dangers:#?}");
    }
}
