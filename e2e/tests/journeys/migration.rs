//! A live site moves in.

use std::io::Write;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use federation_e2e::proxy::{Fault, Proxy};
use federation_tests::sharing::takes_about;
use federation_tests::site::chart;
use federation_tests::{Actor, Site, Value, eventually, json};

use crate::legacy::{GROUPS, Legacy, OldSite};

fn uids(admin: &Actor) -> Vec<String> {
    let system = [
        "namespaces/slate-system",
        "serviceaccounts/slate-system/slate-system",
        "secrets/slate-system/slate-system-token-3f9a",
        "rolebindings/slate-system/slate-system",
        "clusterrolebindings/slate-system",
    ];
    let groups = GROUPS.iter().flat_map(|group| {
        [
            format!("namespaces/{group}"),
            format!("secrets/{group}/data"),
            format!("pods/{group}/big"),
            format!("rolebindings/{group}/{group}"),
        ]
    });
    system
        .map(String::from)
        .into_iter()
        .chain(groups)
        .map(|address| admin.uid(&address))
        .inspect(|uid| assert!(!uid.is_empty()))
        .collect()
}

fn untouched(admin: &Actor) -> [Value; 5] {
    [
        "namespaces/payroll",
        "rolebindings/payroll/payroll",
        "namespaces/slate-system-0",
        "namespaces/slate-group-unbound",
        "clusterrolebindings/long-gone",
    ]
    .map(|address| admin.get(address))
}

fn words(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Works as SLATE's API does until told to stop. Any failed request is a panic.
fn keep_working(slate: Actor, stop: Arc<AtomicBool>) -> std::thread::JoinHandle<usize> {
    std::thread::spawn(move || {
        let round = |index| {
            let has_todays_kinds = slate
                .try_get("customresourcedefinitions/clusternss.slateci.io")
                .is_ok();
            slate
                .try_get(if has_todays_kinds {
                    "clusternss/slate-system"
                } else {
                    "clusternamespaces/slate-system"
                })
                .unwrap();
            slate.try_get("nodes").unwrap();
            for namespace in GROUPS.into_iter().chain(["slate-system"]) {
                slate.create(&format!("configmaps/{namespace}/c{index}"), json!({}));
            }
            std::thread::sleep(Duration::from_millis(50));
        };
        (0..).take_while(|_| !stop.load(Relaxed)).map(round).count()
    })
}

fn migrates(legacy: Legacy, helm: &str) {
    let OldSite { plane, slate } = legacy.site();
    let admin = plane.admin.clone();
    let stop = Arc::new(AtomicBool::new(false));
    let before = uids(&admin);
    let foreign = untouched(&admin);
    let client = keep_working(slate.clone(), stop.clone());

    let plan = admin
        .run("federation-controller migrate --dry-run")
        .unwrap();
    let expected = [
        "Delete ClusterRoleBinding federation-binding",
        "Hand namespace slate-system to slate-system",
        "Hand namespace slate-group-cms",
        "payroll is named by",
        "may have been hijacked",
        "kubectl delete namespace slate-system-0",
        "kubectl delete clusterrolebinding long-gone",
        "slate-group-unbound is named by",
        "ingress-nginx gives view",
    ];
    expected
        .iter()
        .for_each(|part| assert!(words(&plan).contains(part), "no {part:?} in:\n{plan}"));
    assert!(
        admin
            .run("federation-controller migrate")
            .unwrap_err()
            .to_string()
            .contains("nothing was changed")
    );
    assert_eq!(
        admin
            .run("federation-controller migrate --dry-run")
            .unwrap(),
        plan
    );

    // It is killed after each write in turn, and run again.
    let proxy = Proxy::start(&plane).unwrap();
    proxy.rules().judge = Some(Box::new(|_| Some(Fault::Kill)));
    let mut interruptions = 0;
    loop {
        let mut command = admin
            .through(proxy.url())
            .command_line("federation-controller migrate")
            .unwrap();
        let mut migration = command
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let _ = migration.stdin.take().unwrap().write_all(b"y\r\n");
        eventually("it has written or ended", || {
            proxy.rules().awaits_kill || migration.try_wait().unwrap().is_some()
        });
        migration.kill().unwrap();
        let status = migration.wait().unwrap();
        if !std::mem::take(&mut proxy.rules().awaits_kill) {
            assert!(status.success());
            break;
        }
        interruptions += 1;
    }
    assert!(interruptions >= 10, "{interruptions}");
    assert!(
        admin
            .run("federation-controller migrate --yes")
            .unwrap()
            .starts_with("There is nothing to migrate")
    );
    assert!(
        admin.list("deployments/kube-system").is_empty()
            && admin.list("pods/kube-system").is_empty()
    );
    assert_eq!(
        admin
            .list("clusterrolebindings")
            .iter()
            .filter(|binding| binding["roleRef"]["name"] == "cluster-admin")
            .count(),
        1
    );

    let site = Site::install(plane, helm, &chart(), "").unwrap();
    let _controller = site.controller("");
    let tenancy = site.tenancy("slate-system");
    for group in GROUPS.iter() {
        tenancy.until(group, "Provisioned");
    }
    slate.create("clusternss/slate-system/slate-group-new", json!({}));
    eventually("the old token gets a new group", || {
        slate.can_write("slate-group-new")
    });
    stop.store(true, Relaxed);
    assert!(client.join().expect("no request failed") > 10);
    eventually("the view is there", || {
        admin.run("federation-controller kubeconfig --cluster slate-system -o own.yaml")
    });
    assert!(
        admin
            .run("kubectl --kubeconfig own.yaml get clusternss")
            .unwrap()
            .contains("slate-group-new")
    );

    assert_eq!(
        admin.get("clusters/slate-system")["spec"]["Namespace"],
        "slate-system"
    );
    assert!(
        admin.list("resourcequotas/slate-group-atlas").is_empty()
            && admin.get("namespaces/slate-system")["metadata"]["ownerReferences"].is_null()
    );
    assert_eq!(
        slate
            .try_delete("customresourcedefinitions/clusters.slateci.io")
            .unwrap_err()
            .code,
        403
    );
    assert_eq!((uids(&admin), untouched(&admin)), (before, foreign));
    assert!(
        admin
            .run("federation-controller migrate --yes")
            .unwrap()
            .starts_with("There is nothing to migrate")
    );
}

#[test]
fn a_go_site_moves_in_with_helm_4() {
    takes_about(15);
    migrates(Legacy::Go, "helm");
}

#[test]
#[ignore = "Helm 3: .ci/run runs it"]
fn a_go_site_moves_in_with_helm_3() {
    migrates(Legacy::Go, "helm3");
}

#[test]
fn an_nrp_site_moves_in_with_helm_4() {
    takes_about(15);
    migrates(Legacy::Nrp, "helm");
}

#[test]
#[ignore = "Helm 3: .ci/run runs it"]
fn an_nrp_site_moves_in_with_helm_3() {
    migrates(Legacy::Nrp, "helm3");
}

#[test]
fn installing_without_migrating_harms_nothing_and_the_condition_names_the_command() {
    let OldSite { plane, slate } = Legacy::Go.site();
    let admin = plane.admin.clone();
    let before = uids(&admin);
    let foreign = untouched(&admin);
    assert!(
        admin
            .run(&format!(
                "helm3 install federation-controller {} -n kube-system",
                chart()
            ))
            .is_err()
    );
    admin
        .run("kubectl delete -n kube-system deployment/federation-controller clusterrolebinding/federation-controller")
        .unwrap();
    let site = Site::install(plane, "helm3", &chart(), "--take-ownership").unwrap();
    admin.delete("clusterrolebindings/federation-binding");
    let _controller = site.controller("");
    assert!(
        admin
            .until_reason("clusters/slate-system", "NameTaken")
            .contains("federation-controller migrate")
    );
    assert!(
        admin
            .until_reason("clusternss/slate-system/slate-group-atlas", "NoFederation")
            .contains("federation-controller migrate")
    );
    assert!(slate.can_write("slate-group-atlas"));

    admin.run("federation-controller migrate --yes").unwrap();
    admin.until_reason("clusternss/slate-system/slate-group-atlas", "Provisioned");
    assert!(admin.exists("deployments/kube-system/federation-controller"));
    assert_eq!((uids(&admin), untouched(&admin)), (before, foreign));
}
