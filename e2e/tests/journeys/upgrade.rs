//! From release 0.5.0, built from this repository's history, by the steps in the changelog.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{scope, sleep};
use std::time::Duration;

use federation_e2e::faults::state::PARTS;
use federation_tests::actor::{name, reason};
use federation_tests::manifests::{cpus, handed_to, stuck, unstuck};
use federation_tests::release::Release;
use federation_tests::{Controller, Options, Plane, Site, Tenancy, Value, eventually, json, text};

use crate::changelog;

const GROUPS: [(&str, &str); 5] = [
    ("live", "Provisioned"),
    ("waiting", "BudgetExceeded"),
    ("suspended", "Suspended"),
    ("adopted", "Provisioned"),
    ("going", "Terminating"),
];

fn fill(site: &Site) -> Tenancy {
    let tenancy = site.tenancy("old");
    let system = json!({"pods": 5, "nvidia.com/gpu": 0});
    tenancy.set(json!({"budget": {"cpu": 10, "nvidia.com/gpu": 2}, "systemQuota": system, "deletionPolicy": "Retain"}));
    tenancy.set(json!({"namespacePrefix": "", "groupDefaults": {"podSecurity": "baseline"}}));
    tenancy.set(json!({"groupDefaults": {"quota": {"cpu": 1}, "isolateNetwork": true, "access": "Edit"}, "groups": {"adopted": {"podSecurity": "restricted"}}}));
    site.admin.create("namespaces/adopted", handed_to("old"));
    for group in ["live", "suspended", "parked", "adopted", "going"] {
        tenancy.group(group, json!({}));
        tenancy
            .slate
            .create(&format!("configmaps/{group}/data"), stuck());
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
    for (group, expected) in GROUPS.iter() {
        tenancy.until(group, expected);
    }
    site.until_settled("");
    let made = PARTS.iter().flat_map(|kind| {
        site.admin
            .list(&format!("{kind}?labelSelector=slateci.io/cluster"))
            .into_iter()
            .map(move |object| (*kind, object))
    });
    let owners = ["clusters", "clusternss"].into_iter().flat_map(|kind| {
        site.admin
            .list(kind)
            .into_iter()
            .map(move |object| (kind, object))
    });
    let entry = |(kind, object): (&str, Value)| {
        let metadata = &object["metadata"];
        let status = &object["status"];
        let record = ["quota", "held", "adopted"]
            .map(|key| &metadata["annotations"][format!("slateci.io/{key}")]);
        let flags = [
            "slateci.io/parked",
            "slateci.io/suspended",
            "pod-security.kubernetes.io/enforce",
        ]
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
        (
            format!("{kind}/{}/{}", text(&metadata["namespace"]), name(&object)),
            essence,
        )
    };
    let tokens = (
        "tokens".into(),
        json!([
            site.tenancy("old").slate.token,
            tenancy.member("live").token
        ]),
    );
    made.chain(owners).map(entry).chain([tokens]).collect()
}

#[track_caller]
fn assert_same(before: &BTreeMap<String, Value>, after: &BTreeMap<String, Value>) {
    before
        .keys()
        .chain(after.keys())
        .for_each(|key| assert_eq!(before.get(key), after.get(key), "{key}"));
}

fn upgrade(helm: &str) {
    let old = Release::v0_5_0().unwrap();
    let site = Site::install(
        Plane::start(&Options::default()).unwrap(),
        helm,
        &old.chart,
        "--set clusters.old.maxGroups=9",
    )
    .unwrap();
    let controller = Controller::spawn(&mut site.account.command(&old.program))
        .unwrap()
        .ready()
        .unwrap();
    let tenancy = fill(&site);
    let before = inventory(&site, &tenancy);
    let member = tenancy.member("live");
    let is_over = AtomicBool::new(false);

    let move_about = || {
        let controller = changelog::upgrade(&site, helm, "old", controller);
        eventually("it has looked at every group", || {
            controller.metric("reconciles_total") > GROUPS.len() as f64
        });
        assert_same(&before, &inventory(&site, &tenancy));
        controller
    };
    let _controller = scope(|scope| {
        let client = scope.spawn(|| {
            while !is_over.load(Relaxed) {
                assert!(
                    tenancy.slate.can_write("live")
                        && tenancy.slate.can_write("old")
                        && member.can_write("live"),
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
}

#[test]
#[ignore = "an old release: .ci/run runs it"]
fn with_helm_4() {
    upgrade("helm");
}

#[test]
#[ignore = "an old release: .ci/run runs it"]
fn with_helm_3() {
    upgrade("helm3");
}
