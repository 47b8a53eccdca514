//! From release 0.6.0, whose tenants use all that is now closed, by the steps in the changelog.

use std::collections::BTreeMap;

use federation_tests::actor::name;
use federation_tests::closed::{self, Closed};
use federation_tests::manifests::{claim, pod, service, with, workload};
use federation_tests::plane::AUDITED;
use federation_tests::release::Release;
use federation_tests::{
    Controller, Options, Plane, Site, Tenancy, Value, assert_has, eventually, json, text,
};

use crate::changelog;

const FEDERATION: &str = "slate-system";

fn gpus(count: &str) -> Value {
    json!({"amd.com/gpu": count})
}

/// Each thing that is now closed in a group of its own, and some in the system namespace. By address.
fn workloads() -> BTreeMap<String, Value> {
    let own = |Closed {
                   name, plural, body, ..
               }: Closed| (format!("{plural}/{name}/work"), body);
    let nightly = |pod: Value| {
        let template = with(pod, json!({"spec": {"restartPolicy": "Never"}}));
        json!({"spec": {"schedule": "0 0 29 2 *", "jobTemplate": {"spec": {"template": template}}}})
    };
    let others = [
        ("pods/asked/work", pod(gpus("4"))),
        (
            "cronjobs/nightly/work",
            nightly(closed::requests().remove(0).body),
        ),
        ("deployments/plain/work", workload(pod(json!({})))),
        (
            "services/plain/work",
            service(json!({"type": "NodePort", "selector": {"app": "work"}})),
        ),
        ("pods/slate-system/big", pod(json!({"cpu": "6"}))),
        ("pods/slate-system/nfs", closed::requests().remove(2).body),
        ("persistentvolumeclaims/slate-system/data", claim(None)),
    ];
    closed::requests()
        .into_iter()
        .map(own)
        .chain(others.map(|(address, body)| (address.into(), body)))
        .collect()
}

fn expected_patch() -> Value {
    let mut groups: Value = closed::requests()
        .into_iter()
        .map(|request| (request.name, request.exception))
        .collect();
    groups["asked"] = json!({"quota": {"requests.amd.com/gpu": "4"}});
    groups["nightly"] = json!({"podSecurity": "privileged"});
    groups[FEDERATION] = json!({"allow": {"volumeTypes": ["nfs"]}});
    let system = json!({"requests.cpu": "6100m", "requests.memory": "8Gi", "pods": "20", "requests.storage": "1Gi"});
    json!({"spec": {"groups": groups, "systemQuota": system}})
}

fn fill(site: &Site) -> Tenancy {
    closed::prepare(site);
    // Or Kubernetes would delete the pod that names it.
    site.add_node("reserved", json!({}), json!({}), json!([]));
    let tenancy = site.register(FEDERATION, Value::Null);
    let strict = json!({"allow": {"registries": ["registry.example.org"]}});
    tenancy.set(json!({"budget": {"requests.storage": "1Ti"}, "reclaimAfter": "0s", "credentialsRevision": 1}));
    site.admin
        .until(&format!("namespaces/{FEDERATION}"), |namespace| {
            namespace.to_string().contains("credentials-revision")
        });
    let tenancy = eventually("the new token works", || {
        Some(site.tenancy(FEDERATION)).filter(|new| new.slate.token != tenancy.slate.token)
    });
    for group in closed::requests()
        .iter()
        .map(|request| request.name)
        .chain(["nightly", "plain", "strict"])
    {
        tenancy.group(group, json!({}));
    }
    tenancy.group("asked", json!({"quota": gpus("4")}));
    for (address, body) in workloads() {
        tenancy.slate.create(&address, body);
    }
    // It breaks a rule of the site's own, and so earns no exception.
    tenancy
        .slate
        .create("pods/strict/work", closed::requests().remove(2).body);
    tenancy.set(json!({"groups": {"strict": strict}}));

    let orphaned = site.register("gone", json!({"deletionPolicy": "Retain"}));
    orphaned.group("gone-g", json!({}));
    site.admin.delete("clusters/gone");
    site.admin.until_gone("clusters/gone");
    tenancy
}

fn living_pods(site: &Site) -> Vec<Value> {
    let pods = site
        .admin
        .list("pods")
        .into_iter()
        .filter(|pod| pod["metadata"]["namespace"] != "kube-system");
    pods.map(|pod| {
        json!([
            name(&pod),
            pod["metadata"]["uid"],
            pod["metadata"]["deletionTimestamp"]
        ])
    })
    .collect()
}

fn upgrade_by_the_changelog(helm: &str) {
    let old = Release::v0_6_0().unwrap();
    let site = Site::install(
        Plane::start(&Options::with_idle_nodes(&[])).unwrap(),
        helm,
        &old.chart,
        "--set logLevel=debug",
    )
    .unwrap();
    let controller = Controller::spawn(&mut site.account.command(&old.program))
        .unwrap()
        .ready()
        .unwrap();
    let tenancy = fill(&site);
    eventually("the Deployment has its pod", || {
        site.admin.list("pods/plain").len() == 1
    });
    let member = tenancy.member("plain");
    let pods = living_pods(&site);

    let asked = site
        .audited_admin()
        .command_line("federation-controller check slate-system --exceptions")
        .unwrap()
        .output()
        .unwrap();
    assert_eq!(
        serde_json::from_slice::<Value>(&asked.stdout).unwrap_or_else(|_| panic!("{asked:?}")),
        expected_patch()
    );
    let notes = String::from_utf8_lossy(&asked.stderr)
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    assert_has(
        &notes,
        &[
            "cannot see traffic between groups",
            "Pod strict/work would still be refused",
            "namespacePrefix",
        ],
    );
    let is_harmless = |request: &Value| {
        ["get", "list"].contains(&text(&request["verb"]))
            || text(&request["requestURI"]).contains("dryRun=All")
    };
    assert!(site.requests_of(AUDITED).iter().all(is_harmless));

    let _controller = changelog::upgrade(&site, helm, FEDERATION, controller);

    for group in site.admin.list(&format!("clusternss/{FEDERATION}")) {
        site.admin.until(
            &format!("networkpolicies/{}/slate", name(&group)),
            Value::is_object,
        );
        tenancy.until(name(&group), "Provisioned");
    }
    site.until_settled("");
    assert_eq!(living_pods(&site), pods, "no pod is stopped");
    assert!(
        member.can_read("plain") && tenancy.member("plain").token == member.token,
        "no token is revoked"
    );
    for request in closed::requests() {
        for namespace in ["plain", "gone-g"] {
            assert_has(
                &site.admin.objections(
                    &format!("{}/{namespace}", request.plural),
                    request.body.clone(),
                ),
                request.refusal,
            );
        }
    }
    assert!(site.admin.exists("networkpolicies/gone-g/slate"));
    assert_eq!(site.admin.says("check slate-system --exceptions"), "{}");

    for (address, body) in workloads() {
        site.admin
            .patch(&address, json!({"metadata": {"finalizers": null}}));
        site.admin.remove_pod(&address);
        eventually(&format!("{address} is admitted again"), || {
            tenancy.slate.try_create(&address, body.clone())
        });
    }
    tenancy
        .slate
        .run("kubectl create job now --from cronjob/work -n nightly")
        .unwrap();
    eventually("the CronJob's pod is admitted", || {
        site.admin.list("pods/nightly").len() == 1
    });
}

#[test]
#[ignore = "an old release: .ci/run runs it"]
fn with_helm_4() {
    upgrade_by_the_changelog("helm");
}

#[test]
#[ignore = "an old release: .ci/run runs it"]
fn with_helm_3() {
    upgrade_by_the_changelog("helm3");
}
