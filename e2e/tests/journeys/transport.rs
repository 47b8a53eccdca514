//! What the server, and proxies before it, do to requests and watches.

use std::sync::Arc;
use std::time::{Duration, Instant};

use federation_e2e::proxy::{Fault, Proxy};
use federation_tests::controller::binary;
use federation_tests::wait::{in_parallel, within};
use federation_tests::{
    Controller, Options, Site, Tenancy, assert_has, eventually, json, throughout,
};
use parking_lot::Mutex;

#[test]
fn reads_and_watches_that_fail_cost_little() {
    let site = Site::private();
    let proxy = Proxy::start(&site).unwrap();
    let controller = proxy
        .controller(&site, &binary().unwrap(), "")
        .unwrap()
        .ready()
        .unwrap();
    let tenancy = site.register("f", json!({}));
    tenancy.group("f-a", json!({}));
    site.until_quiet("");
    a_watch_goes_on_from_its_version(&proxy, &controller, &tenancy);
    a_suspension_does_not_wait_for_a_get_that_hangs(&proxy, &tenancy);
    a_watch_that_is_closed_at_once_backs_off(&proxy, &controller);
    a_cache_that_is_filling_holds_up_only_its_own_watch(&proxy, &tenancy);
}

/// Breaks the open watches, and answers each read of pods as `fate` says of its number. Returns those reads.
fn strike_pods(proxy: &Proxy, fate: fn(usize) -> Option<Fault>) -> Arc<Mutex<Vec<String>>> {
    let reads = Arc::new(Mutex::new(Vec::new()));
    let seen = reads.clone();
    let mut rules = proxy.rules();
    rules.read_judge = Some(Box::new(move |target| {
        target
            .starts_with("/api/v1/pods?")
            .then(|| seen.lock().push(target.to_owned()))?;
        fate(seen.lock().len())
    }));
    rules.resets += 1;
    reads
}

fn a_watch_goes_on_from_its_version(proxy: &Proxy, controller: &Controller, tenancy: &Tenancy) {
    let reads = strike_pods(proxy, |number| (number == 1).then_some(Fault::Status(429)));
    throughout(4, "it stays ready", || controller.fetch("/readyz").is_ok());
    eventually("it watches again", || reads.lock().len() > 1);
    tenancy.group("f-b", json!({}));
    assert!(
        reads
            .lock()
            .iter()
            .all(|target| target.contains("watch=true")),
        "{:?}",
        reads.lock()
    );
}

fn a_suspension_does_not_wait_for_a_get_that_hangs(proxy: &Proxy, tenancy: &Tenancy) {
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
    let started = Instant::now();
    tenancy.set(json!({"groups": {"f-a": {"suspended": true}, "f-b": {"suspended": true}}}));
    for group in ["f-a", "f-b"] {
        eventually("writes are refused", || !tenancy.slate.can_write(group));
    }
    // The request that hangs is given up after 15 s.
    assert!(
        started.elapsed() < Duration::from_secs(10),
        "it waited for {:?}",
        hung.lock()
    );
}

fn a_watch_that_is_closed_at_once_backs_off(proxy: &Proxy, controller: &Controller) {
    let reads = strike_pods(proxy, |_| Some(Fault::Empty));
    throughout(5, "it asks seldom", || reads.lock().len() < 15);
    assert!(reads.lock().len() > 1);
    eventually("it says so", || controller.fetch("/readyz").is_err());
    proxy.rules().read_judge = None;
    within(Duration::from_secs(30), "it recovers", || {
        controller.fetch("/readyz").is_ok()
    })
    .unwrap();
}

fn a_cache_that_is_filling_holds_up_only_its_own_watch(proxy: &Proxy, tenancy: &Tenancy) {
    tenancy.group("f-c", json!({}));
    let reads = strike_pods(proxy, |number| {
        (number == 1).then_some(Fault::CacheFilling(60))
    });
    eventually("it is turned away", || !reads.lock().is_empty());
    tenancy.set(json!({"groups": {"f-c": {"suspended": true}}}));
    tenancy.until("f-c", "Suspended");
    throughout(6, "the watch still waits", || reads.lock().len() == 1);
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
