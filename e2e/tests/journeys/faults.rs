//! The controller behind a proxy that delays, refuses or never answers certain requests.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use federation_e2e::faults::mutants::mutants;
use federation_e2e::proxy::{Fault, Proxy, behind_proxy};
use federation_tests::controller::binary;
use federation_tests::manifests::{handed_to, pod};
use federation_tests::pods::{now, time};
use federation_tests::sharing::takes_about;
use federation_tests::wait::{PATIENCE, in_parallel, within};
use federation_tests::{Site, eventually, json};

#[test]
fn retry_after_pauses_the_whole_process_but_not_its_lease() {
    takes_about(25);
    let site = Site::private();
    let (proxy, controller) = behind_proxy(&site, "").unwrap();
    let tenancy = site.register("eager", json!({}));
    site.until_settled("eager");
    let refused = Arc::new(AtomicUsize::new(0));
    let mut first_write = None;
    let counted = refused.clone();
    proxy.rules().judge = Some(Box::new(move |_| {
        // For longer than a replica may work on a Lease that it has not renewed.
        (first_write.get_or_insert_with(Instant::now).elapsed() < Duration::from_secs(12))
            .then(|| counted.fetch_add(1, Relaxed))
            .map(|_| Fault::RetryAfter(4))
    }));
    in_parallel(4, &(0..60).collect::<Vec<_>>(), |index| {
        tenancy.ask(&format!("eager-{index}"), json!({}))
    });
    let are_served = || site.admin.get("clusters/eager")["status"]["groups"] == 60;
    within(3 * PATIENCE, "all are served in the end", are_served).unwrap();
    assert!(
        (1..30).contains(&refused.load(Relaxed)),
        "{refused:?} writes were refused"
    );
    assert_eq!(controller.log().matches("holding the lease").count(), 1);
}

/// A federation with a warning, whose first write that has this text in it meets this fault.
fn warning_is_an_event_despite(fault: Fault, text: &'static str, meanwhile: impl FnOnce(&Proxy)) {
    let site = Site::private();
    let (proxy, _controller) = behind_proxy(&site, "").unwrap();
    let seen = Arc::new(AtomicUsize::new(0));
    let counted = seen.clone();
    proxy.rules().judge = Some(Box::new(move |write| {
        (write.body.contains(text) && counted.fetch_add(1, Relaxed) == 0).then_some(fault)
    }));
    let limited = json!({"groups": {"f-g": {"quota": {"limits.memory": "1Gi"}}}});
    let tenancy = site.register("f", limited);
    eventually("the fault strikes", || seen.load(Relaxed) > 0);
    meanwhile(&proxy);
    tenancy.until_event("f", "PolicyWarning");
}

#[test]
fn an_event_outlasts_a_failed_request() {
    warning_is_an_event_despite(Fault::Status(500), "PolicyWarning", |_| ());
}

#[test]
fn a_warning_is_an_event_though_the_answer_to_its_status_is_lost() {
    warning_is_an_event_despite(Fault::LostReply, "is ready.", |_| ());
}

#[test]
fn an_event_outlasts_a_lease_that_lapses() {
    takes_about(20);
    warning_is_an_event_despite(Fault::Hang, "PolicyWarning", |proxy| {
        // For longer than a replica may work on a Lease that it has not renewed.
        proxy.rules().cut_off = true;
        std::thread::sleep(Duration::from_secs(12));
        proxy.rules().cut_off = false;
    });
}

#[test]
fn revocations_that_keep_hanging_do_not_hold_up_a_cut() {
    takes_about(20);
    let site = Site::private();
    let (proxy, _controller) = behind_proxy(&site, "").unwrap();
    let tenancy = site.register("f", json!({}));
    // Twice as many as a federation has places for taking away.
    let revoked: Vec<_> = (0..16).map(|index| format!("f-{index}")).collect();
    in_parallel(4, &revoked, |group| tenancy.group(group, json!({})));
    tenancy.group("f-cut", json!({}));
    let hung = Arc::new(AtomicUsize::new(0));
    let counted = hung.clone();
    proxy.rules().judge = Some(Box::new(move |write| {
        (write.method == "DELETE" && write.path.contains("/serviceaccounts/"))
            .then(|| counted.fetch_add(1, Relaxed))
            .map(|_| Fault::Hang)
    }));
    for group in &revoked {
        tenancy.change(group, json!({"credentialsRevision": 1}));
    }
    eventually("they fill the places", || hung.load(Relaxed) >= 8);
    tenancy.change("f-cut", json!({"quota": {"cpu": 1}}));
    eventually("the quota is cut", || {
        tenancy.hard("f-cut")["requests.cpu"] == "1"
    });
}

#[test]
fn a_cut_that_is_under_way_is_not_made_again_in_another_group() {
    const GPU: &str = "requests.nvidia.com/gpu";
    let site = Site::private();
    let (proxy, controller) = behind_proxy(&site, "").unwrap();
    let tenancy = site.register(
        "f",
        json!({"budget": {GPU: 2}, "groupDefaults": {"quota": {GPU: 1}}}),
    );
    for group in ["f-a", "f-b"] {
        tenancy.group(group, json!({}));
        let job = pod(json!({"nvidia.com/gpu": 1}));
        tenancy.slate.create(&format!("pods/{group}/job"), job);
    }
    site.until_settled("f");
    proxy.rules().holds =
        Some(|target| target.contains("/namespaces/f-b?") && target.contains("fieldManager"));
    tenancy.set(json!({"budget": {GPU: 1}, "reclaimAfter": "1h"}));
    tenancy.until_hard("f-b", json!({GPU: "0"}));

    // Had this come before, the cut would have fallen on the other.
    site.admin.start_pod("pods/f-b/job");
    eventually("the controller knows of the start", || {
        controller.try_metric(r#"in_use{federation="f",resource="nvidia.com/gpu""#) == Some(1.0)
    });
    site.admin.until_reconciled(&tenancy.cluster());
    site.admin.until_reconciled(&tenancy.address("f-a"));
    let is_spared = || tenancy.hard("f-a")[GPU] == "1";
    assert!(is_spared(), "the other group lost its grant");
    proxy.rules().holds = None;
    site.admin.until("namespaces/f-b", |namespace| {
        namespace["metadata"]["annotations"]["slateci.io/notice"].is_string()
    });
    assert!(is_spared(), "the other group lost its grant");
}

#[test]
fn a_new_group_does_not_wait_for_the_list_of_accounts_unless_its_names_are_taken() {
    let site = Site::private();
    let proxy = Proxy::start(&site).unwrap();
    let first = site.controller("");
    let tenancy = site.register("early", json!({}));
    first.stop();
    site.admin
        .create("serviceaccounts/early/early-account", json!({}));
    site.admin
        .create("secrets/early/early-secret-kubeconfig", json!({}));
    let taken = ["early-account", "early-secret"];
    taken
        .iter()
        .chain(&["early-free"])
        .for_each(|group| tenancy.ask(group, json!({})));

    proxy.rules().holds =
        Some(|target| target.contains("/namespaces/early/") && target.contains("limit="));
    let _controller = proxy.controller(&site, &binary().unwrap(), "").unwrap();
    eventually("the federation is let in", || {
        tenancy.slate.can_write("early-free")
    });
    proxy.rules().holds = None;
    tenancy.until("early-free", "Provisioned");
    for group in taken {
        tenancy.until(group, "NameTaken");
        assert!(!site.admin.exists(&format!("namespaces/{group}")));
    }
}

#[test]
fn a_term_ends_while_its_group_waits_behind_new_ones() {
    const NEW: usize = 32;
    let site = Site::private();
    let proxy = Proxy::start(&site).unwrap();
    let _controller = proxy.controller(&site, &binary().unwrap(), "").unwrap();
    let tenancy = site.register("crowd", json!({}));
    tenancy.group("crowd-old", json!({}));
    let begun = Arc::new(AtomicUsize::new(0));
    let counted = begun.clone();
    proxy.rules().judge = Some(Box::new(move |write| {
        let is_kubeconfig = write.method == "POST" && write.path.ends_with("/secrets");
        is_kubeconfig.then(|| {
            counted.fetch_add(1, Relaxed);
            Fault::Hang
        })
    }));
    let groups = Vec::from_iter((0..NEW).map(|index| format!("crowd-{index}")));
    in_parallel(4, &groups, |group| {
        tenancy.ask(group, json!({}));
        eventually("the federation is in", || tenancy.slate.can_write(group));
    });
    eventually("they hang", || begun.swap(0, Relaxed) > 0);
    tenancy.change("crowd-old", json!({"term": {"until": time(now() + 3)}}));
    eventually("its quota is cut", || {
        tenancy.hard("crowd-old")["pods"] == "0"
    });
    assert!(begun.load(Relaxed) <= NEW / 2, "{begun:?} went before it");
}

#[test]
fn a_page_that_gets_no_answer_is_asked_for_in_parts() {
    takes_about(20);
    let site = Site::private();
    let proxy = Proxy::start(&site).unwrap();
    proxy.rules().holds =
        Some(|target| target.contains("/clusternss?") && target.contains("limit=250"));
    let controller = proxy
        .controller(&site, &binary().unwrap(), "")
        .unwrap()
        .ready()
        .unwrap();
    assert_eq!(
        controller.metric(r#"api_requests_total{method="GET",code="none""#),
        1.0
    );
}

#[test]
fn the_mutants_still_fit_the_source() {
    for mutant in mutants() {
        mutant.edited().unwrap();
    }
}

#[test]
fn a_crash_in_a_handover_loses_no_account_and_lets_nobody_in_early() {
    let site = Site::private();
    let (proxy, controller) = behind_proxy(&site, "").unwrap();
    let old = site.register("old", json!({"deletionPolicy": "Retain"}));
    old.group("g", json!({}));
    let accounts = ["app", "default", "worker"].map(|name| format!("serviceaccounts/g/{name}"));
    let settings = json!({"imagePullSecrets": [{"name": "pull"}]});
    let uids = accounts.each_ref().map(|address| {
        let _ = old.slate.try_create(address, json!({}));
        old.slate.patch(address, settings.clone())["metadata"]["uid"].take()
    });
    old.slate.delete(&old.address("g"));
    old.until_parked("g");
    let new = site.register("new", json!({}));
    proxy.rules().judge = Some(Box::new(|write| {
        (write.method == "DELETE" && write.path.ends_with("/app")).then_some(Fault::Kill)
    }));
    site.admin.patch("namespaces/g", handed_to("new"));
    new.ask("g", json!({}));
    site.admin.until_gone(&accounts[0]);
    assert!(!new.slate.can_read("g"));
    site.crash(controller);

    let _controller = site.controller("");
    new.until("g", "Provisioned");
    for (address, uid) in accounts.iter().zip(uids) {
        let account = site.admin.get(address);
        assert_ne!(account["metadata"]["uid"], uid, "{address}");
        assert_eq!(account["imagePullSecrets"], settings["imagePullSecrets"]);
    }
}
