//! From release 0.7.0, with loans in each state that it could store.

use std::collections::BTreeMap;

use federation_tests::actor::{name, reason};
use federation_tests::loans::{GPU, GPUS, booking, gpu_pod, gpus, lending};
use federation_tests::manifests::{brief, cpus, pod, with};
use federation_tests::release::Release;
use federation_tests::sharing::takes_about;
use federation_tests::{Controller, Options, Plane, Site, Tenancy, Value, json};

use crate::changelog;

/// The device that is cut. The bookings are of another, so that the two do not meet.
const CUT: &str = "amd.com/gpu";
const CUT_IN_QUOTA: &str = "requests.amd.com/gpu";
/// The budget comes to cover it when a pod has some already.
const HELD: &str = "ephemeral-storage";
const HELD_IN_QUOTA: &str = "requests.ephemeral-storage";

const GROUPS: [(&str, &str); 7] = [
    ("booked", "Provisioned"),
    ("next", "Provisioned"),
    ("held", "Provisioned"),
    ("extended", "BudgetExceeded"),
    ("raised", "BudgetExceeded"),
    ("cut", "BudgetExceeded"),
    ("queued", "BudgetExceeded"),
];

fn fill(site: &Site) -> Tenancy {
    let admin = &site.admin;
    let policy = json!({
        "budget": {"cpu": 20, CUT: 4},
        "groupDefaults": cpus(2),
        "groups": {"booked": {"outsideTerm": {"cpu": 1, "memory": "1Gi"}}},
    });
    let tenancy = site.register("f", with(lending(8, "24h"), policy));
    tenancy.group("booked", booking(4, "2100-01-01", "2100-01-05"));
    admin.run_pod("pods/booked/copy", brief(pod(json!({"cpu": 1}))));
    tenancy.group("next", booking(8, "2100-02-01", "2100-02-05"));

    let until = |end: &str| json!({"term": {"until": end}});
    tenancy.group("extended", with(gpus(4), until("2100-01-31")));
    admin.run_pod("pods/extended/job", gpu_pod(4));
    tenancy.change("extended", until("2100-02-10"));

    tenancy.group("raised", json!({}));
    tenancy.change("raised", cpus(99));
    tenancy.ask("queued", booking(1, "2100-02-02", "2100-02-03"));

    tenancy.group("cut", json!({"quota": {CUT: 4}}));
    for pod_name in ["a", "b"] {
        let job = brief(pod(json!({CUT: 2})));
        admin.run_pod(&format!("pods/cut/{pod_name}"), job);
    }
    tenancy.group("held", json!({}));
    admin.run_pod("pods/held/job", brief(pod(json!({HELD: "1Gi"}))));

    tenancy.set(json!({"budget": {HELD: "64Gi", CUT: 2}}));
    tenancy.until_notice("cut", CUT_IN_QUOTA, "2");
    admin.until("resourcequotas/held/slate", |quota| {
        quota["status"]["hard"][HELD_IN_QUOTA] == "1Gi"
    });
    tenancy
}

/// Waits until each group stands where it should, and returns what the docs show of it.
fn stored(site: &Site, tenancy: &Tenancy) -> BTreeMap<String, Value> {
    let admin = &site.admin;
    for (group, reason) in GROUPS {
        tenancy.until(group, reason);
    }
    site.until_settled("f");
    let mut stored = BTreeMap::new();
    for (group, _) in GROUPS {
        let mut keep = |what: &str, value: &Value| {
            stored.insert(format!("{group}: {what}"), value.clone());
        };
        let owner = admin.get(&tenancy.address(group));
        keep("reason", &reason(&owner).into());
        for field in ["quota", "booking"] {
            keep(&format!("status.{field}"), &owner["status"][field]);
        }
        for key in ["quota", "held", "booking", "waiting", "notice"] {
            keep(&format!("slateci.io/{key}"), &tenancy.recorded(group, key));
        }
        keep("hard", &tenancy.hard(group));
        keep("uid", &admin.uid(&format!("namespaces/{group}")).into());
        for pod in admin.list(&format!("pods/{group}")) {
            let life = ["uid", "deletionTimestamp"].map(|field| &pod["metadata"][field]);
            keep(&format!("pod {}", name(&pod)), &json!(life));
        }
    }
    let allocated = admin.get(&tenancy.cluster())["status"]["allocated"].take();
    stored.insert("allocated".into(), allocated);
    stored
}

#[test]
#[ignore = "an old release: .ci/run runs it"]
fn the_upgrade_loses_no_loan_moves_no_deadline_and_stops_no_pod() {
    takes_about(30);
    let old = Release::v0_7_0().unwrap();
    let plane = Plane::start(&Options::with_idle_nodes(&[])).unwrap();
    let site = Site::install(plane, "helm", &old.chart, "").unwrap();
    let controller = Controller::spawn(&mut site.account.command(&old.program));
    let controller = controller.unwrap().ready().unwrap();
    let tenancy = fill(&site);
    let before = stored(&site, &tenancy);
    assert_eq!(before["held: slateci.io/held"][HELD_IN_QUOTA], "1Gi");
    let outside_term = &before["booked: slateci.io/booking"]["outsideTerm"];
    assert_eq!(outside_term["requests.cpu"], "1");

    let _controller = changelog::upgrade(&site, "helm", "f", controller);
    let after = stored(&site, &tenancy);
    let changes: Vec<_> = before
        .iter()
        .filter(|(what, kept)| after.get(*what) != Some(kept))
        .map(|(what, kept)| format!("{what} was {kept}, and is {}", json!(after.get(what))))
        .collect();
    assert!(changes.is_empty(), "{}", changes.join("\n"));

    // Release 0.7.0 did not keep the grant from before a cut, so that opens as a raise.
    let cut = tenancy.status("cut");
    assert_eq!(cut["waiting"]["cause"], "Budget");
    assert_eq!(cut["waiting"]["quota"], json!({CUT_IN_QUOTA: "4"}));
    let deadline = &before["cut: slateci.io/notice"][CUT_IN_QUOTA]["deadline"];
    assert_eq!(
        cut["notice"],
        json!({CUT_IN_QUOTA: {"deadline": deadline, "grant": "2"}})
    );
    assert_eq!(tenancy.status("extended")["waiting"]["cause"], "NewDates");

    tenancy.set(json!({"budget": {"cpu": 200, CUT: 4, GPU: 13}}));
    for (group, _) in GROUPS {
        tenancy.until(group, "Provisioned");
    }
    tenancy.until_status("cut", |status| status["notice"].is_null());
    assert_eq!(site.admin.staying_pods("cut"), ["a", "b"]);
    assert_eq!(
        tenancy.status("extended")["booking"]["until"],
        "2100-02-11T00:00:00Z"
    );
    assert_eq!(tenancy.status("queued")["booking"]["quota"][GPUS], "1");
}
