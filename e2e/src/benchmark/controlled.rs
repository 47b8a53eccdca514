//! The controller, asked for groups with the federation's token.

use std::path::Path;
use std::sync::mpsc;
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use federation_tests::actor::name;
use federation_tests::wait::{PATIENCE, in_parallel, within};
use federation_tests::watch::{Watching, watch};
use federation_tests::{Controller, Site, Tenancy, json};
use parking_lot::Mutex;

use super::timing::{FEDERATION, Figures, WIDTH, first_write, latency, names, until_quiet};

pub struct Run<'a> {
    site: &'a Site,
    program: &'a Path,
    controller: Option<Controller>,
    tenancy: Tenancy,
    openings: Openings,
    figures: Figures,
}

impl<'a> Run<'a> {
    pub fn start(site: &'a Site, program: &'a Path, budgeted: bool) -> Result<Self> {
        let controller = Some(Controller::spawn(&mut site.account.command(program))?.ready()?);
        let limits = json!({"budget": {"requests.cpu": "1M", "requests.memory": "10Pi"}, "maxGroups": 100_000, "systemQuota": {"pods": 20}});
        site.admin
            .create(&format!("clusters/{FEDERATION}"), json!({"spec": if budgeted { limits } else { json!({}) }}));
        let started = Instant::now();
        let tenancy = site.tenancy(FEDERATION);
        let figures = Figures::from([("registration_ms".into(), started.elapsed().as_secs_f64() * 1000.0)]);
        Ok(Self { site, program, controller, tenancy, openings: Openings::watch(site), figures })
    }

    pub fn burst_and_restart(mut self, count: usize) -> Result<Figures> {
        let controller = self.controller.take().expect("the first controller");
        self.burst(&controller, count)?;
        controller.stop();
        self.restart()?;
        Ok(self.figures)
    }

    pub fn singles(mut self, count: usize) -> Figures {
        let Self { tenancy, openings, figures, .. } = &mut self;
        let until_ready = |group: &str| drop(tenancy.until(group, "Provisioned"));
        latency(figures, "first_write", count, |group| until_usable(tenancy, openings, group), until_ready);
        let refusals = names("kubectl", count).into_iter().filter_map(|group| as_slate_does(tenancy, &group).err());
        let failures = refusals.inspect(|refusal| eprintln!("{refusal}")).count();
        self.record("kubectl_failures_total", failures as f64);
        self.figures
    }

    fn burst(&mut self, controller: &Controller, count: usize) -> Result<()> {
        let (cpu, requests) = (controller.cpu_time(), controller.metric("api_requests_total"));
        let ready = || {
            controller.metric(&format!(r#"objects{{kind="ClusterNS",federation="{FEDERATION}",reason="Provisioned""#))
        };
        let (groups, started) = (names("burst", count), Instant::now());
        scope(|scope| {
            scope.spawn(|| in_parallel(WIDTH, &groups, |group| self.tenancy.ask(group, json!({}))));
            in_parallel(WIDTH, &groups, |_| first_write(&self.tenancy.slate, &self.openings.next()));
        });
        self.record("burst_usable_s", started.elapsed().as_secs_f64());
        // A scrape costs the controller time too, so there are few while much is left.
        while let left @ 1.0.. = count as f64 - ready() {
            ensure!(started.elapsed() < Duration::from_hours(1), "{left} groups never became ready");
            sleep(Duration::from_millis(20).mul_f64((left / 8.0).max(1.0)));
        }
        self.record("burst_complete_s", started.elapsed().as_secs_f64());
        until_quiet(controller)?;
        self.record("burst_cpu_s", controller.cpu_time() - cpu);
        self.record("requests_per_group", (controller.metric("api_requests_total") - requests) / count as f64);
        self.record("peak_memory_mib", controller.peak_memory());
        Ok(())
    }

    fn restart(&mut self) -> Result<()> {
        let controller = Controller::spawn(self.site.account.command(self.program).arg("-v=4"))?;
        within(PATIENCE, "the controller leads", || controller.log().contains("holding the lease"))?;
        let started = Instant::now();
        until_usable(&self.tenancy, &self.openings, "slate-group-after-restart");
        self.record("restart_first_write_s", started.elapsed().as_secs_f64());
        until_quiet(&controller)?;
        // The new group is written, and the Cluster's count of groups with it.
        let is_needless = |line: &&str| {
            line.contains(": wrote ") && !line.contains("after-restart") && !line.contains("object=Cluster ")
        };
        self.record("restart_writes_total", controller.log().lines().filter(is_needless).count() as f64);
        self.record("restart_peak_memory_mib", controller.peak_memory());
        Ok(())
    }

    fn record(&mut self, name: &str, value: f64) {
        self.figures.insert(name.into(), value);
    }
}

fn until_usable(tenancy: &Tenancy, openings: &Openings, group: &str) {
    tenancy.ask(group, json!({}));
    first_write(&tenancy.slate, &openings.next());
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
struct Openings {
    names: Mutex<mpsc::Receiver<String>>,
    _watching: Watching,
}

impl Openings {
    fn watch(site: &Site) -> Self {
        let (opened, receiver) = mpsc::channel();
        let watching = watch(
            &site.admin,
            "rolebindings?labelSelector=slateci.io/group&fieldSelector=metadata.name!=slate:members",
            move |event, binding| {
                if event == "ADDED" {
                    let _ = opened.send(name(binding).to_owned());
                }
            },
        );
        Self { names: Mutex::new(receiver), _watching: watching }
    }

    fn next(&self) -> String {
        self.names.lock().recv_timeout(PATIENCE).expect("another namespace opens")
    }
}
