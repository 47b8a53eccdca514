//! What the server, and proxies before it, do to requests and watches.

use std::sync::Arc;
use std::time::{Duration, Instant};

use federation_e2e::proxy::{Fault, Proxy, behind_proxy};
use federation_tests::sharing::takes_about;
use federation_tests::wait::in_parallel;
use federation_tests::wait::markers::Renewals;
use federation_tests::{Controller, Options, Site, Tenancy, assert_has, eventually, json};
use parking_lot::Mutex;

#[test]
fn reads_and_watches_that_fail_cost_little() {
    takes_about(30);
    let site = Site::private();
    let (proxy, controller) = behind_proxy(&site, "").unwrap();
    let tenancy = site.register("f", json!({}));
    tenancy.group("f-a", json!({}));
    site.until_settled("");
    a_watch_goes_on_from_its_version(&proxy, &controller, &tenancy);
    a_suspension_does_not_wait_for_a_get_that_hangs(&proxy, &controller, &tenancy);
    a_watch_that_is_closed_at_once_backs_off(&proxy, &controller);
    a_cache_that_is_filling_holds_up_only_its_own_watch(&proxy, &tenancy);
}

/// Each with the time at which it came.
type Reads = Arc<Mutex<Vec<(Instant, String)>>>;

/// Breaks the open watches, and answers each read of pods as `fate` says of its number. Returns those reads.
fn strike_pods(proxy: &Proxy, fate: fn(usize) -> Option<Fault>) -> Reads {
    let reads = Arc::new(Mutex::new(Vec::new()));
    let seen = reads.clone();
    let mut rules = proxy.rules();
    rules.read_judge = Some(Box::new(move |target| {
        target
            .starts_with("/api/v1/pods?")
            .then(|| seen.lock().push((Instant::now(), target.to_owned())))?;
        fate(seen.lock().len())
    }));
    rules.resets += 1;
    reads
}

fn a_watch_goes_on_from_its_version(proxy: &Proxy, controller: &Controller, tenancy: &Tenancy) {
    let reads = strike_pods(proxy, |number| (number == 1).then_some(Fault::Status(429)));
    eventually("it watches again", || {
        let is_watching = reads.lock().len() > 1;
        controller.fetch("/readyz").expect("it stays ready");
        is_watching
    });
    tenancy.group("f-b", json!({}));
    assert!(
        reads
            .lock()
            .iter()
            .all(|(_, target)| target.contains("watch=true")),
        "{:?}",
        reads.lock()
    );
}

fn a_suspension_does_not_wait_for_a_get_that_hangs(
    proxy: &Proxy,
    controller: &Controller,
    tenancy: &Tenancy,
) {
    let hung = Arc::new(Mutex::new(Vec::new()));
    let seen = hung.clone();
    proxy.rules().read_judge = Some(Box::new(move |target| {
        let is_first = seen.lock().is_empty() && !target.contains("watch=true");
        is_first
            .then(|| seen.lock().push(target.to_owned()))
            .map(|()| Fault::Hang)
    }));
    tenancy.change("f-b", json!({"quota": {"cpu": 1}}));
    eventually("a GET hangs", || !hung.lock().is_empty());
    tenancy.set(json!({"groups": {"f-a": {"suspended": true}, "f-b": {"suspended": true}}}));
    for group in ["f-a", "f-b"] {
        eventually("writes are refused", || !tenancy.slate.can_write(group));
    }
    // Had it waited, the request would have run into its timeout, and the reconcile would have failed for that.
    assert!(
        !controller.log().contains("no answer within"),
        "it waited for {:?}",
        hung.lock()
    );
}

fn a_watch_that_is_closed_at_once_backs_off(proxy: &Proxy, controller: &Controller) {
    let reads = strike_pods(proxy, |_| Some(Fault::Empty));
    eventually("it says so", || {
        controller
            .fetch("/readyz")
            .is_err_and(|page| page.contains("watch of pods"))
    });
    proxy.rules().read_judge = None;
    let times: Vec<_> = reads.lock().iter().map(|(at, _)| *at).collect();
    let early = times
        .iter()
        .filter(|at| **at < times[0] + Duration::from_secs(5));
    assert!(times.len() > 1 && early.count() < 15, "{times:?}");
    eventually("it recovers", || controller.fetch("/readyz"));
}

fn a_cache_that_is_filling_holds_up_only_its_own_watch(proxy: &Proxy, tenancy: &Tenancy) {
    tenancy.group("f-c", json!({}));
    let reads = strike_pods(proxy, |number| {
        (number == 1).then_some(Fault::CacheFilling(60))
    });
    eventually("it is turned away", || !reads.lock().is_empty());
    let renewals = Renewals::from_now(&tenancy.admin);
    tenancy.set(json!({"groups": {"f-c": {"suspended": true}}}));
    tenancy.until("f-c", "Suspended");
    // That is longer than the watch ever waits of its own accord.
    renewals.until(4);
    assert_eq!(reads.lock().len(), 1, "the watch still waits");
}

#[test]
fn requests_that_a_goaway_turned_back_are_sent_again() {
    let site = Site::start(&Options::with_idle_nodes(&["--goaway-chance=0.02"])).unwrap();
    let mut command = Controller::command(&site.account).unwrap();
    command
        .env("OTEL_EXPORTER_OTLP_ENDPOINT", "http://127.0.0.1:1")
        .env("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc");
    let controller = Controller::spawn(&mut command).unwrap().ready().unwrap();
    assert_has(
        &controller.log(),
        &["OTEL_EXPORTER_OTLP_PROTOCOL", "not supported"],
    );
    let tenancy = site.register("f", json!({}));
    let groups: Vec<_> = (0..100).map(|index| format!("f-{index}")).collect();
    in_parallel(16, &groups, |group| tenancy.group(group, json!({})));
    assert!(controller.metric("api_requests_total") > 500.0);
    let metrics = controller.fetch("/metrics").unwrap();
    assert!(!metrics.contains(r#"code="none""#), "{metrics}");
}
