//! Decisions that are stored on the `Cluster`, while the writes to their namespaces do not get through.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use federation_e2e::proxy::{Fault, Proxy, Write, behind_proxy};
use federation_tests::loans::{GPUS, booking, gpu_pod, gpus, lending, recorded};
use federation_tests::{Site, eventually, text};

/// Has every write to the namespace object fail so. The flag is set when one has.
fn fail_writes(proxy: &Proxy, namespace: &str, fault: Fault) -> Arc<AtomicBool> {
    let has_struck = Arc::new(AtomicBool::new(false));
    let flag = has_struck.clone();
    let path = format!("/api/v1/namespaces/{namespace}");
    proxy.rules().judge = Some(Box::new(move |write| {
        let is_meant = write.path.split('?').next() == Some(&path);
        flag.fetch_or(is_meant, Relaxed);
        is_meant.then_some(fault)
    }));
    has_struck
}

#[test]
fn a_new_replica_finishes_a_cut_that_was_on_its_way_and_cuts_no_other_group() {
    let site = Site::private();
    let (proxy, controller) = behind_proxy(&site, "").unwrap();
    let tenancy = site.register("f", lending(2, "1h"));
    for group in ["a", "b"] {
        tenancy.group(group, gpus(1));
        site.admin.create(&format!("pods/{group}/job"), gpu_pod(1));
    }
    site.until_settled("f");
    let is_on_its_way = fail_writes(&proxy, "b", Fault::Hang);
    tenancy.set(lending(1, "1h"));
    eventually("the cut is on its way", || is_on_its_way.load(Relaxed));
    site.crash(controller);

    // Had this come before, the cut would have fallen on the other.
    site.admin.start_pod("pods/b/job");
    let _controller = site.controller("");
    site.until_settled("f");
    let kept = tenancy.hard("a")[GPUS].take();
    assert_eq!(kept, "1", "the other group lost its grant");
    tenancy.until_notice("b", GPUS, "0");
    assert!(tenancy.recorded("a", "notice").is_null());
}

#[test]
fn two_reservations_of_one_group_give_it_no_day_between_them() {
    let site = Site::private();
    let (proxy, _controller) = behind_proxy(&site, "").unwrap();
    let tenancy = site.register("f", lending(8, "1h"));
    let on = |gpus, day| booking(gpus, day, day);
    tenancy.group("holder", on(8, "2035-03-03"));
    tenancy.group("mover", gpus(0));
    site.until_settled("f");

    fail_writes(&proxy, "mover", Fault::Status(409));
    for (day, end) in [("2035-03-01", "2035-03-02"), ("2035-03-05", "2035-03-06")] {
        tenancy.change("mover", on(2, day));
        site.admin.until(&tenancy.cluster(), |cluster| {
            text(&cluster["status"]["reservations"]["bookings"]["mover"]).contains(end)
        });
    }
    tenancy.change("mover", on(2, "2035-03-03"));
    proxy.rules().judge = None;
    tenancy.until("mover", "BudgetExceeded");
    site.admin.until_reconciled(&tenancy.address("mover"));
    let overbooks = |write: &Write| {
        let booking = recorded(
            &serde_json::from_str(&write.body).unwrap_or_default(),
            "booking",
        );
        booking["from"] == "2035-03-03T00:00:00Z" && booking["quota"][GPUS] == "2"
    };
    let writes = std::mem::take(&mut proxy.rules().passed);
    let overbooking = writes.iter().find(|(_, write)| overbooks(write));
    assert!(overbooking.is_none(), "{overbooking:?}");
    assert_eq!(tenancy.status("holder")["booking"]["quota"][GPUS], "8");
}
