//! The controller, asked for groups with the federation's token.

use std::path::Path;
use std::sync::mpsc;
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use federation_tests::actor::name;
use federation_tests::wait::{PATIENCE, in_parallel, within};
use federation_tests::watch::{Watching, watch};
use federation_tests::{Controller, Site, Tenancy, Value, json};
use parking_lot::Mutex;

use super::timing::{
    FEDERATION, Figures, Turn, WIDTH, cost_of, figures, first_write, latency, names, provide,
    rolling_change, until_quiet,
};

/// The specs of the federation's `Cluster` and of each of its groups.
pub struct Specs {
    pub cluster: Value,
    pub group: Value,
}

pub struct Run<'a> {
    site: &'a Site,
    program: &'a Path,
    controller: Option<Controller>,
    tenancy: Tenancy,
    /// The spec of each group that is asked for.
    group_spec: Value,
    openings: Openings,
    figures: Figures,
}

impl<'a> Run<'a> {
    pub fn start(site: &'a Site, program: &'a Path, specs: Specs) -> Result<Self> {
        let controller = Some(Controller::spawn(&mut site.account.command(program))?.ready()?);
        site.admin.create(
            &format!("clusters/{FEDERATION}"),
            json!({"spec": specs.cluster}),
        );
        let started = Instant::now();
        let tenancy = site.tenancy(FEDERATION);
        let figures = figures([("registration_ms", started.elapsed().as_secs_f64() * 1000.0)]);
        Ok(Self {
            site,
            program,
            controller,
            tenancy,
            group_spec: specs.group,
            openings: Openings::watch(site),
            figures,
        })
    }

    pub fn burst_and_restart(mut self, count: usize) -> Result<Figures> {
        let controller = self.controller.take().expect("the first controller");
        self.burst(&controller, count)?;
        controller.stop();
        self.restart()?;
        Ok(self.figures)
    }

    /// What a burst costs the control plane and the controller, while the other contenders have theirs.
    pub fn together(self, turn: Turn, count: usize) -> Result<Figures> {
        let controller = self.controller.as_ref().expect("the first controller");
        let used = || self.site.plane.cpu_time() + controller.cpu_time();
        cost_of(turn, &self.site.plane, used, || {
            self.ask_at_once(controller, count).map(drop)
        })
    }

    pub fn default_rate(self, count: usize) -> Result<Figures> {
        let (usable, complete) = self.ask_at_once(
            self.controller.as_ref().expect("the first controller"),
            count,
        )?;
        Ok(figures([
            ("default_rate_usable_s", usable.as_secs_f64()),
            ("default_rate_complete_s", complete.as_secs_f64()),
        ]))
    }

    pub fn singles(mut self, turn: &mut Turn, count: usize) -> Figures {
        let Self {
            tenancy,
            group_spec,
            openings,
            figures: measured,
            ..
        } = &mut self;
        let until_ready = |group: &str| {
            tenancy.until(group, "Provisioned");
        };
        let usable = |group: &str| until_usable(tenancy, openings, group, group_spec);
        measured.extend(latency(turn, "first_write", count, usable, until_ready));
        let bound = |group: &str| {
            tenancy.ask(group, group_spec.clone());
            openings.next();
        };
        measured.extend(latency(turn, "binding", count, bound, until_ready));
        let refusals = names("kubectl", count).into_iter().filter_map(|group| {
            turn.pass();
            let refusal = as_slate_does(tenancy, &group, group_spec).err();
            until_ready(&group);
            refusal
        });
        let mut failures = 0;
        for refusal in refusals {
            eprintln!("{refusal}");
            failures += 1;
        }
        self.record("kubectl_failures_total", failures as f64);
        self.figures
    }

    /// Quota, isolation and pod security change for all groups at once.
    pub fn rollout(self, count: usize) -> Result<Figures> {
        let controller = self.controller.as_ref().expect("the first controller");
        let groups = names("", count);
        provide(&self.tenancy, controller, &groups, &self.group_spec)?;
        let requests = controller.metric("api_requests_total");
        self.tenancy.set(rolling_change());
        until_quiet(controller)?;
        let quotas = self
            .site
            .admin
            .list("resourcequotas?labelSelector=slateci.io/group");
        let changed = quotas
            .iter()
            .filter(|quota| quota["spec"]["hard"]["requests.cpu"] == "16");
        ensure!(
            changed.count() == count,
            "the change did not reach every group"
        );
        let made = controller.metric("api_requests_total") - requests;
        Ok(figures([(
            "rollout_requests_per_group",
            made / count as f64,
        )]))
    }

    /// So many federations, with a group each.
    pub fn federations(self, count: usize) -> Result<Figures> {
        let admin = &self.site.admin;
        let controller = self.controller.as_ref().expect("the first controller");
        self.tenancy.group("slate-group-first", json!({}));
        in_parallel(WIDTH, &(1..count).collect::<Vec<_>>(), |index| {
            self.site
                .register(&format!("federation-{index}"), json!({}))
                .group(&format!("group-{index}"), json!({}));
        });
        until_quiet(controller)?;
        let connections = controller.connections_to(&admin.endpoint.url) as f64;
        Ok(figures([
            ("federations_connections", connections),
            ("federations_memory_mib", controller.peak_memory()),
        ]))
    }

    fn burst(&mut self, controller: &Controller, count: usize) -> Result<()> {
        let cpu = controller.cpu_time();
        let requests = controller.metric("api_requests_total");
        let (usable, complete) = self.ask_at_once(controller, count)?;
        self.record("burst_usable_s", usable.as_secs_f64());
        self.record("burst_complete_s", complete.as_secs_f64());
        until_quiet(controller)?;
        self.record("burst_cpu_s", controller.cpu_time() - cpu);
        self.record(
            "requests_per_group",
            (controller.metric("api_requests_total") - requests) / count as f64,
        );
        self.record("peak_memory_mib", controller.peak_memory());
        Ok(())
    }

    /// Returns the times until each group has been written in, and until each is ready.
    fn ask_at_once(&self, controller: &Controller, count: usize) -> Result<(Duration, Duration)> {
        let ready = || {
            let series = format!(
                r#"objects{{kind="ClusterNS",federation="{FEDERATION}",reason="Provisioned""#
            );
            // The series appears with the first such group.
            controller.try_metric(&series).unwrap_or_default()
        };
        let groups = names("burst", count);
        let started = Instant::now();
        scope(|scope| {
            scope.spawn(|| {
                in_parallel(WIDTH, &groups, |group| {
                    self.tenancy.ask(group, self.group_spec.clone())
                })
            });
            in_parallel(WIDTH, &groups, |_| {
                first_write(&self.tenancy.slate, &self.openings.next())
            });
        });
        let usable = started.elapsed();
        // A scrape costs the controller time too, so there are few while much is left.
        while let left @ 1.0.. = count as f64 - ready() {
            ensure!(
                started.elapsed() < Duration::from_hours(1),
                "{left} groups never became ready"
            );
            sleep(Duration::from_millis(20).mul_f64((left / 8.0).max(1.0)));
        }
        Ok((usable, started.elapsed()))
    }

    fn restart(&mut self) -> Result<()> {
        let controller = Controller::spawn(self.site.account.command(self.program).arg("-v=4"))?;
        within(PATIENCE, "the controller leads", || {
            controller.log().contains("holding the lease")
        })?;
        let started = Instant::now();
        until_usable(
            &self.tenancy,
            &self.openings,
            "slate-group-after-restart",
            &self.group_spec,
        );
        self.record("restart_first_write_s", started.elapsed().as_secs_f64());
        until_quiet(&controller)?;
        // The new group is written, and with it the count of groups in the Cluster and its view.
        let is_needless = |line: &&str| {
            line.contains(": wrote ")
                && !line.contains("after-restart")
                && !line.contains("object=Cluster ")
        };
        self.record(
            "restart_writes_total",
            controller.log().lines().filter(is_needless).count() as f64,
        );
        self.record("restart_peak_memory_mib", controller.peak_memory());
        Ok(())
    }

    fn record(&mut self, name: &str, value: f64) {
        self.figures.insert(name.into(), value);
    }
}

fn until_usable(tenancy: &Tenancy, openings: &Openings, group: &str, group_spec: &Value) {
    tenancy.ask(group, group_spec.clone());
    first_write(&tenancy.slate, &openings.next());
}

/// Two runs of kubectl, with no wait and no retry between them.
fn as_slate_does(tenancy: &Tenancy, group: &str, group_spec: &Value) -> Result<String> {
    let manifest = format!(
        "apiVersion: slateci.io/v1alpha2\nkind: ClusterNS\nmetadata: {{name: {group}}}\nspec: {group_spec}"
    );
    tenancy.slate.submit("create", &manifest)?;
    tenancy.slate.run(&format!(
        "kubectl create secret generic first --namespace {group}"
    ))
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
            "rolebindings?labelSelector=slateci.io/group&fieldSelector=metadata.name!=slate:members,metadata.name!=slate:viewers,metadata.name!=slate:editors,metadata.name!=slate:admins",
            move |event, binding| {
                if event == "ADDED" {
                    let _ = opened.send(name(binding).to_owned());
                }
            },
        );
        Self {
            names: Mutex::new(receiver),
            _watching: watching,
        }
    }

    fn next(&self) -> String {
        self.names
            .lock()
            .recv_timeout(PATIENCE)
            .expect("another namespace opens")
    }
}
