//! What `slate cluster create` leaves without `--no-ingress`, and its removal.

use std::collections::BTreeSet;

use federation_tests::docs::blocks;
use federation_tests::manifests::{binding, pod, service, trusted, with, workload};
use federation_tests::{Actor, Site, Value, assert_has, eventually, json};

const SYSTEM: &str = "slate-system";

/// The objects of an ingress-nginx 1.4.0 in one namespace, with the names and labels that SLATE gives them.
fn ingress_nginx(home: &str) -> Vec<(String, Value)> {
    let labels =
        json!({"app.kubernetes.io/name": "ingress-nginx", "app.kubernetes.io/version": "1.4.0"});
    let plain = |object| with(object, json!({"metadata": {"labels": labels}}));
    let slates = |object| {
        let label = json!({"metadata": {"labels": {"slate-ingress-version": "v1"}}});
        with(plain(object), label)
    };
    let template = with(
        pod(json!({})),
        json!({"spec": {"restartPolicy": "OnFailure"}}),
    );
    let job = json!({"spec": {"template": template}});
    let published = service(json!({"type": "LoadBalancer"}));
    let webhook = json!({"webhooks": [{
        "name": "validate.nginx.ingress.kubernetes.io", "sideEffects": "None", "admissionReviewVersions": ["v1"],
        "clientConfig": {"service": {"namespace": home, "name": "ingress-nginx-controller-admission"}},
    }]});
    let account = "slate-nginx-ingress-serviceaccount";
    let role = "slate-nginx-ingress-clusterrole";
    let admission = "ingress-nginx-admission";
    let class = json!({"spec": {"controller": "k8s.io/ingress-nginx"}});
    vec![
        (format!("configmaps/{home}/tcp-services"), slates(json!({}))),
        (
            format!("configmaps/{home}/ingress-nginx-controller"),
            plain(json!({})),
        ),
        (
            format!("serviceaccounts/{home}/{account}"),
            slates(json!({})),
        ),
        (
            format!("serviceaccounts/{home}/{admission}"),
            plain(json!({})),
        ),
        (format!("roles/{home}/{admission}"), plain(json!({}))),
        (
            format!("rolebindings/{home}/{admission}"),
            slates(binding("view", home, admission)),
        ),
        (format!("secrets/{home}/{admission}"), json!({})),
        (
            format!("deployments/{home}/nginx-ingress-controller"),
            slates(workload(pod(json!({})))),
        ),
        (
            format!("services/{home}/ingress-nginx"),
            slates(published.clone()),
        ),
        (
            format!("services/{home}/ingress-nginx-controller"),
            plain(published),
        ),
        (
            format!("jobs/{home}/{admission}-create"),
            plain(job.clone()),
        ),
        (format!("jobs/{home}/{admission}-patch"), plain(job)),
        (format!("clusterroles/{role}"), slates(json!({}))),
        (format!("clusterroles/{admission}"), plain(json!({}))),
        ("ingressclasses/nginx".into(), plain(class)),
        (
            format!("clusterrolebindings/{role}-nisa-binding"),
            slates(binding(role, home, account)),
        ),
        (
            format!("clusterrolebindings/{admission}"),
            slates(binding(admission, home, admission)),
        ),
        (
            format!("validatingwebhookconfigurations/{admission}"),
            plain(webhook),
        ),
    ]
}

/// As `kubectl apply` does, it changes what exists and goes on after a refusal. Returns the refusals.
fn apply(admin: &Actor, objects: &[(String, Value)]) -> Vec<String> {
    let answers = objects.iter().map(|(address, object)| {
        if admin.exists(address) {
            admin.try_patch(address, object.clone())
        } else {
            admin.try_create(address, object.clone())
        }
    });
    answers
        .filter_map(|answer| Some(answer.err()?.message))
        .collect()
}

fn existing<'a>(admin: &Actor, objects: &'a [(String, Value)]) -> BTreeSet<&'a str> {
    let addresses = objects.iter().map(|(address, _)| address.as_str());
    addresses.filter(|address| admin.exists(address)).collect()
}

/// What `check` says of the ingress.
fn finding(admin: &Actor) -> String {
    let mut check = admin
        .command_line("federation-controller check -o json")
        .unwrap();
    let report: Value = serde_json::from_slice(&check.output().unwrap().stdout).unwrap();
    let mut findings = report["findings"].as_array().unwrap().iter();
    let found = findings.find(|finding| finding["rule"] == "slateIngress");
    found.map(Value::to_string).unwrap_or_default()
}

#[test]
fn what_is_left_is_named_and_removed_and_the_sites_own_ingress_stays() {
    let site = Site::private();
    let _controller = site.controller("");
    let admin = &site.admin;
    let tenancy = site.register(SYSTEM, json!({}));
    tenancy
        .slate
        .create("configmaps/slate-system/unrelated", json!({}));
    let slates = ingress_nginx(SYSTEM);
    let command = "federation-controller remove-ingress slate-system";
    let remove = || admin.run(&format!("{command} --yes")).unwrap();
    admin.until_refused("clusterrolebindings", &binding("view", SYSTEM, "a"), &[]);

    let refusals = apply(admin, &slates);
    assert_eq!(refusals.len(), 3, "{refusals:?}");
    for refusal in &refusals {
        assert_has(refusal, &["parts are left", command, "--no-ingress"]);
    }
    let found = finding(admin);
    assert_has(
        &found,
        &[
            "Deployment nginx-ingress-controller",
            "Job ingress-nginx-admission-patch",
            "Service ingress-nginx-controller",
            "IngressClass nginx",
            command,
        ],
    );
    assert!(!found.contains("every Secret"), "{found}");
    assert_eq!(
        blocks("portals.md", "SLATE's ingress", "sh")[0].trim(),
        command
    );
    let left = existing(admin, &slates);
    admin.run(&format!("{command} --dry-run")).unwrap();
    assert!(admin.run(command).is_err(), "it asks first");
    assert_eq!(existing(admin, &slates), left);
    remove();
    eventually("all is gone", || existing(admin, &slates).is_empty());
    assert_eq!(finding(admin), "");
    assert!(admin.exists("configmaps/slate-system/unrelated"));
    assert_has(&remove(), &["No part"]);

    // As it was installed before the site had this controller.
    let whole: Vec<_> = ingress_nginx(SYSTEM)
        .into_iter()
        .map(|(address, object)| (address, trusted(object)))
        .collect();
    assert_eq!(apply(admin, &whole), [""; 0]);
    assert_has(&finding(admin), &["every Secret", "ClusterRoleBinding"]);
    remove();
    eventually("all is gone", || existing(admin, &slates).is_empty());

    // The site has an ingress-nginx of the same release, over whose cluster-wide parts SLATE applies its own.
    admin.create("namespaces/ingress-nginx", json!({}));
    let mut own = ingress_nginx("ingress-nginx");
    own.retain(|(address, _)| !address.contains("/slate-"));
    assert_eq!(apply(admin, &own), [""; 0]);
    assert_eq!(apply(admin, &slates).len(), 3);
    assert!(!finding(admin).contains("IngressClass"));
    remove();
    assert_eq!(existing(admin, &own).len(), own.len());
    eventually("only the site's parts are left", || {
        existing(admin, &slates).is_subset(&existing(admin, &own))
    });
    assert_has(
        &admin.fails("remove-ingress ingress-nginx --yes"),
        &["not the namespace of a Cluster"],
    );
}
