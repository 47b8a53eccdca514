//! From release 0.5.0, built from this repository's history, and back.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{scope, sleep};
use std::time::Duration;

use federation_e2e::faults::state::PARTS;
use federation_tests::actor::{name, reason};
use federation_tests::docs::blocks;
use federation_tests::manifests::{cpus, handed_to, pod, stuck, unstuck, with};
use federation_tests::process::run;
use federation_tests::programs::program;
use federation_tests::release::Release;
use federation_tests::site::chart;
use federation_tests::{Controller, Options, Plane, Site, Tenancy, Value, eventually, json, text};

const NEW_BINDINGS: [&str; 3] = ["slate:viewers", "slate:editors", "slate:reclaimer"];
const GROUPS: [(&str, &str); 5] = [
    ("live", "Provisioned"),
    ("waiting", "BudgetExceeded"),
    ("suspended", "Suspended"),
    ("adopted", "Provisioned"),
    ("going", "Terminating"),
];

fn fill(site: &Site) -> Tenancy {
    let tenancy = site.tenancy("old");
    tenancy.set(
        json!({"budget": {"cpu": 10, "nvidia.com/gpu": 2}, "systemQuota": {"pods": 5}, "deletionPolicy": "Retain"}),
    );
    tenancy.set(json!({"groupDefaults": {"quota": {"cpu": 1}, "isolateNetwork": true, "access": "Edit"}, "groups": {"adopted": {"podSecurity": "restricted"}}}));
    site.admin.create("namespaces/adopted", handed_to("old"));
    for group in ["live", "suspended", "parked", "adopted", "going"] {
        tenancy.group(group, json!({}));
        tenancy.slate.create(&format!("configmaps/{group}/data"), stuck());
    }
    tenancy.ask("waiting", cpus(9));
    tenancy.slate.delete(&tenancy.address("parked"));
    site.admin.until_gone(&tenancy.address("parked"));
    tenancy.set(json!({"deletionPolicy": "Delete", "groups": {"suspended": {"suspended": true}}}));
    tenancy.slate.delete(&tenancy.address("going"));
    site.admin.until_gone("resourcequotas/going/slate");
    tenancy
}

/// Which objects there are, what limits and rights they hold, and where each group stands.
fn inventory(site: &Site, tenancy: &Tenancy) -> BTreeMap<String, Value> {
    GROUPS.iter().for_each(|(group, expected)| drop(tenancy.until(group, expected)));
    site.until_quiet("");
    let made = PARTS.iter().flat_map(|kind| {
        site.admin
            .list(&format!("{kind}?labelSelector=slateci.io/cluster"))
            .into_iter()
            .map(move |object| (*kind, object))
    });
    let owners = ["clusters", "clusternss"]
        .into_iter()
        .flat_map(|kind| site.admin.list(kind).into_iter().map(move |object| (kind, object)));
    let entry = |(kind, object): (&str, Value)| {
        let (metadata, status) = (&object["metadata"], &object["status"]);
        let record = ["quota", "held", "adopted"].map(|key| &metadata["annotations"][format!("slateci.io/{key}")]);
        let flags = ["slateci.io/parked", "slateci.io/suspended", "pod-security.kubernetes.io/enforce"]
            .map(|key| &metadata["labels"][key]);
        let essence = json!([
            metadata["uid"],
            record,
            flags,
            object["spec"],
            object["subjects"],
            object["roleRef"],
            reason(&object),
            status["quota"],
            status["allocated"]
        ]);
        (format!("{kind}/{}/{}", text(&metadata["namespace"]), name(&object)), essence)
    };
    let tokens = ("tokens".into(), json!([site.tenancy("old").slate.token, tenancy.member("live").token]));
    made.chain(owners).map(entry).chain([tokens]).collect()
}

#[track_caller]
fn assert_same(before: &BTreeMap<String, Value>, after: &BTreeMap<String, Value>) {
    before.keys().chain(after.keys()).for_each(|key| assert_eq!(before.get(key), after.get(key), "{key}"));
}

/// As in a rolling upgrade, the new replica is ready before the old one stops.
fn replace(running: Controller, next: Controller) -> Controller {
    assert!(running.stop());
    settled(next)
}

fn settled(next: Controller) -> Controller {
    eventually("it has looked at every group", || next.metric("reconciles_total") > GROUPS.len() as f64);
    next
}

/// Gives a group members and a notice, and with them the bindings that 0.5.0 does not know.
fn use_new_fields(site: &Site, tenancy: &Tenancy) {
    let term = json!({"until": "2999-01-01", "hours": {"cpu": 1000}});
    tenancy
        .set(json!({"term": term, "reclaimAfter": "720h", "groups": {"live": {"memberAccess": "Edit", "term": term}}}));
    site.admin.create("pods/live/work", pod(json!({"cpu": "1"})));
    let members = json!({"users": {"ada": "Edit"}, "groups": {"staff": "View"}});
    tenancy.change("live", json!({"term": term, "members": members, "quota": {"cpu": "500m"}}));
    eventually("they are there", || new_bindings(site) == NEW_BINDINGS.len());
}

fn new_bindings(site: &Site) -> usize {
    site.admin.list("rolebindings").iter().filter(|binding| NEW_BINDINGS.contains(&name(binding))).count()
}

fn remove_new_bindings(site: &Site, helm: &str, controller: Controller) {
    let [stop, remove] = &blocks("install.md", "Before a rollback to 0.5.0", "sh")[..] else { panic!("two blocks") };
    let helm = program(helm).unwrap().display().to_string();
    let stop = stop.replace("helm ", &format!("{helm} ")).replace("charts/federation-controller", &chart());
    run(&mut site.admin.shell(&stop)).unwrap();
    assert!(replicas(site) == 0 && controller.stop());
    run(&mut site.admin.shell(remove)).unwrap();
    assert_eq!(new_bindings(site), 0);
}

fn replicas(site: &Site) -> Value {
    site.admin.get("deployments/kube-system/federation-controller")["spec"]["replicas"].take()
}

fn upgrade_and_roll_back(helm: &str, flags: &str) {
    let old = Release::v0_5_0().unwrap();
    let site =
        Site::install(Plane::start(&Options::default()).unwrap(), helm, &old.chart, "--set clusters.old.maxGroups=9")
            .unwrap();
    let start_old = || Controller::spawn(&mut site.account.command(&old.program)).unwrap().ready().unwrap();
    let controller = start_old();
    let tenancy = fill(&site);
    let (before, member, is_over) = (inventory(&site, &tenancy), tenancy.member("live"), AtomicBool::new(false));

    let move_about = || {
        site.admin.run(&format!("{helm} upgrade federation-controller {} -n kube-system {flags}", chart())).unwrap();
        let controller = replace(controller, site.controller(""));
        assert_same(&before, &inventory(&site, &tenancy));

        // What only this release knows is stored too, and must outlast the rollback.
        let allow = site.has_admission_policies().then(|| json!({"maxPriority": 0}));
        tenancy.set(json!({"groups": {"live": {"namespaceLabels": {"team": "a"}, "namespaceAnnotations": {"note": "b"}, "allow": allow}, "parked": {"allowFrom": []}}}));
        site.admin.until("namespaces/live", |namespace| namespace["metadata"]["labels"]["team"] == "a");
        use_new_fields(&site, &tenancy);
        let mut upgraded = inventory(&site, &tenancy);
        upgraded.retain(|key, _| !NEW_BINDINGS.iter().any(|name| key.ends_with(name)));
        remove_new_bindings(&site, helm, controller);
        site.admin.run(&format!("{helm} rollback federation-controller 1 -n kube-system")).unwrap();
        assert_eq!(replicas(&site), 1);
        let controller = settled(start_old());
        let mut rolled_back = inventory(&site, &tenancy);
        // 0.5.0 gives a kubeconfig its own form again, with a new token. The old one works on.
        rolled_back.insert("tokens".into(), upgraded["tokens"].clone());
        assert_same(&upgraded, &rolled_back);
        assert_eq!(site.admin.get("namespaces/live")["metadata"]["labels"]["team"], "a");
        let critical = with(pod(json!({})), json!({"spec": {"priorityClassName": "system-node-critical"}}));
        assert_eq!(member.objections("pods/live", critical).contains("allow.maxPriority"), allow.is_some());
        controller
    };
    let _controller = scope(|scope| {
        let client = scope.spawn(|| {
            while !is_over.load(Relaxed) {
                assert!(
                    tenancy.slate.can_write("live") && tenancy.slate.can_write("old") && member.can_write("live"),
                    "a request failed"
                );
                sleep(Duration::from_millis(20));
            }
        });
        let moved = scope.spawn(move_about).join();
        is_over.store(true, Relaxed);
        client.join().unwrap();
        moved.unwrap()
    });

    assert!(
        ["live", "suspended", "parked", "adopted"]
            .iter()
            .all(|group| site.admin.exists(&format!("configmaps/{group}/data")))
    );
    site.admin.patch("configmaps/going/data", unstuck());
    site.admin.until_gone(&tenancy.address("going"));
    // The policies that the rollback left behind are Helm's to take back.
    site.admin.run(&format!("{helm} upgrade federation-controller {} -n kube-system {flags}", chart())).unwrap();
}

#[test]
fn with_helm_4_and_the_values_reused() {
    upgrade_and_roll_back("helm", "--reuse-values");
}

#[test]
fn with_helm_3_and_the_values_given_again() {
    upgrade_and_roll_back("helm3", "--set clusters.old.maxGroups=9");
}
