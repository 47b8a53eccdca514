//! The controller, asked for groups with the federation's token.

use std::sync::mpsc;
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use federation_tests::actor::name;
use federation_tests::wait::{PATIENCE, in_parallel, within};
use federation_tests::watch::watch;
use federation_tests::{Controller, Site, Tenancy, json};
use parking_lot::Mutex;

use super::{FEDERATION, Figures, Size, WIDTH, first_write, latency, names};

pub fn measure(site: &Site, size: Size, budgeted: bool) -> Result<Figures> {
    let controller = site.controller("");
    let limits = json!({"budget": {"requests.cpu": "1M", "requests.memory": "10Pi"}, "maxGroups": 100_000, "systemQuota": {"pods": 20}});
    let mut figures = Figures::new();
    site.admin.create(&format!("clusters/{FEDERATION}"), json!({"spec": if budgeted { limits } else { json!({}) }}));
    let started = Instant::now();
    let tenancy = site.tenancy(FEDERATION);
    figures.insert("registration_ms".into(), started.elapsed().as_secs_f64() * 1000.0);

    let openings = Openings::watch(site);
    let until_usable = |group: &str| {
        tenancy.ask(group, json!({}));
        first_write(&tenancy.slate, &openings.next());
    };
    latency(&mut figures, "first_write", size.singles, until_usable, |group| drop(tenancy.until(group, "Provisioned")));
    if size.singles > 0 {
        let refusals =
            names("kubectl", size.singles).into_iter().filter_map(|group| as_slate_does(&tenancy, &group).err());
        let failures = refusals.inspect(|refusal| eprintln!("{refusal}")).count();
        figures.insert("kubectl_failures_total".into(), failures as f64);
        (0..size.singles).for_each(|_| drop(openings.next()));
        until_quiet(&controller)?;
    }

    let (cpu, requests) = (controller.cpu_time(), controller.metric("api_requests_total"));
    let ready =
        || controller.metric(&format!(r#"objects{{kind="ClusterNS",federation="{FEDERATION}",reason="Provisioned""#));
    let (before, started) = (ready(), Instant::now());
    burst(&tenancy, &openings, &names("burst", size.burst));
    figures.insert("burst_usable_s".into(), started.elapsed().as_secs_f64());
    // A scrape costs the controller time too, so there are few while much is left.
    while let left @ 1.0.. = before + size.burst as f64 - ready() {
        ensure!(started.elapsed() < Duration::from_hours(1), "{left} groups never became ready");
        sleep(Duration::from_millis(20).mul_f64((left / 8.0).max(1.0)));
    }
    figures.insert("burst_complete_s".into(), started.elapsed().as_secs_f64());
    until_quiet(&controller)?;
    figures.insert("burst_cpu_s".into(), controller.cpu_time() - cpu);
    figures
        .insert("requests_per_group".into(), (controller.metric("api_requests_total") - requests) / size.burst as f64);
    figures.insert("peak_memory_mib".into(), controller.peak_memory());

    controller.stop();
    let controller = Controller::spawn(Controller::command(&site.account)?.arg("-v=4"))?;
    within(PATIENCE, "the controller leads", || controller.log().contains("holding the lease"))?;
    let started = Instant::now();
    until_usable("slate-group-after-restart");
    figures.insert("restart_first_write_s".into(), started.elapsed().as_secs_f64());
    until_quiet(&controller)?;
    // The new group is written, and the Cluster's count of groups with it.
    let is_needless =
        |line: &&str| line.contains(": wrote ") && !line.contains("after-restart") && !line.contains("object=Cluster ");
    figures.insert("restart_writes_total".into(), controller.log().lines().filter(is_needless).count() as f64);
    figures.insert("restart_peak_memory_mib".into(), controller.peak_memory());
    Ok(figures)
}

/// Two runs of kubectl, with no wait and no retry between them.
fn as_slate_does(tenancy: &Tenancy, group: &str) -> Result<String> {
    tenancy
        .slate
        .submit("create", &format!("apiVersion: slateci.io/v1alpha2\nkind: ClusterNS\nmetadata: {{name: {group}}}"))?;
    tenancy.slate.run(&format!("kubectl create secret generic first --namespace {group}"))
}

/// Tells of each namespace as the federation is bound in it. Trying the write until it works
/// would take the CPU from what is being measured.
struct Openings(Mutex<mpsc::Receiver<String>>);

impl Openings {
    fn watch(site: &Site) -> Self {
        let (opened, receiver) = mpsc::channel();
        watch(
            &site.admin,
            "rolebindings?labelSelector=slateci.io/group&fieldSelector=metadata.name!=slate:members",
            move |event, binding| event != "ADDED" || opened.send(name(binding).to_owned()).is_ok(),
        );
        Self(Mutex::new(receiver))
    }

    fn next(&self) -> String {
        self.0.lock().recv_timeout(PATIENCE).expect("another namespace opens")
    }
}

/// Asks for all the groups, and writes in each.
fn burst(tenancy: &Tenancy, openings: &Openings, groups: &[String]) {
    scope(|scope| {
        scope.spawn(|| in_parallel(WIDTH, groups, |group| tenancy.ask(group, json!({}))));
        in_parallel(WIDTH, groups, |_| first_write(&tenancy.slate, &openings.next()));
    });
}

/// Waits until a second has passed with no request but the Lease's.
fn until_quiet(controller: &Controller) -> Result<()> {
    within(PATIENCE * 4, "the controller is quiet", || {
        let before = controller.metric("api_requests_total");
        sleep(Duration::from_secs(1));
        controller.metric("api_requests_total") - before <= 1.0 && controller.metric("queue_depth") == 0.0
    })
}
