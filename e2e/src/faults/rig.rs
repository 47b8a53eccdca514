//! A site, a controller behind the proxy, and the independent watcher.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread::{scope, sleep};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use federation_tests::wait::{PATIENCE, caught, within};
use federation_tests::{Controller, Options, Site};
use parking_lot::Mutex;

use super::history::History;
use super::journeys::Journey;
use super::run::Run;
use super::state::State;
use crate::proxy::Proxy;

pub struct Rig {
    controller: Mutex<Option<Controller>>,
    pub proxy: Proxy,
    pub history: History,
    pub site: Site,
    pub program: PathBuf,
    runs: AtomicUsize,
}

impl Rig {
    pub fn start(program: &Path, api_server_flags: &[&str]) -> Result<Self> {
        let site = Site::start(&Options::with_idle_nodes(api_server_flags))?;
        let proxy = Proxy::start(&site)?;
        let controller = Mutex::new(Some(proxy.controller(&site, program, "")?.ready()?));
        Ok(Self {
            controller,
            proxy,
            history: History::record(&site.admin),
            site,
            program: program.into(),
            runs: 0.into(),
        })
    }

    /// A new federation's name. None is the start of another.
    pub fn run(&self) -> Run {
        Run::new(
            &self.site.admin,
            &format!("f{}x", self.runs.fetch_add(1, Relaxed)),
        )
    }

    /// Kills the controller with SIGKILL, and starts another.
    pub fn crash(&self) -> Result<()> {
        let mut controller = self.controller.lock();
        controller
            .take()
            .into_iter()
            .for_each(|controller| self.site.crash(controller));
        self.proxy.rules().awaits_kill = false;
        *controller = Some(self.proxy.controller(&self.site, &self.program, "")?);
        Ok(())
    }

    pub fn until_leading(&self) -> Result<()> {
        within(PATIENCE, "the controller leads", || {
            self.controller
                .lock()
                .as_ref()
                .is_some_and(|controller| controller.log().contains("holding the lease"))
        })
    }

    /// Does `work`, and meanwhile calls `trouble` again and again, and replaces the controller when the proxy asks.
    pub fn during<T>(&self, trouble: impl Fn() + Sync, work: impl FnOnce() -> T) -> Result<T> {
        let is_over = AtomicBool::new(false);
        scope(|scope| {
            let troubler = scope.spawn(|| {
                while !is_over.load(Relaxed) || self.proxy.rules().awaits_kill {
                    if self.proxy.rules().awaits_kill {
                        self.crash()?;
                    }
                    trouble();
                    sleep(Duration::from_millis(5));
                }
                anyhow::Ok(())
            });
            let result = caught(work);
            is_over.store(true, Relaxed);
            troubler
                .join()
                .map_err(|_| anyhow!("the trouble panicked"))??;
            result.with_context(|| {
                format!(
                    "the controller's log ends:\n{}",
                    self.controller
                        .lock()
                        .as_ref()
                        .map(|controller| controller.tail())
                        .unwrap_or_default()
                )
            })
        })
    }

    /// Plays a journey with no fault. `armed` is called between its preparation and its steps.
    pub fn play(&self, journey: &Journey, run: &Run, armed: impl FnOnce()) -> Result<()> {
        caught(|| (journey.prepare)(run))?;
        self.proxy.until_quiet(&run.federation)?;
        armed();
        caught(|| (journey.steps)(run))
    }

    /// A reservation for a name that proved to be taken stays until it expires, with no write meanwhile.
    pub fn settled_state(&self, run: &Run) -> Result<State> {
        caught(|| {
            run.until(&run.cluster(), |cluster| {
                cluster["status"]["reservations"]["groups"].is_null()
            })
        })?;
        self.proxy.until_quiet(&run.federation)?;
        Ok(State::of(run, &self.history))
    }

    pub fn until_state(&self, run: &Run, expected: &State) -> Result<()> {
        within(PATIENCE, "the state is the fault-free one", || {
            State::of(run, &self.history).compare(expected)
        })
    }

    /// Fails if the watcher has seen a promise broken at any moment.
    pub fn verdict(&self) -> Result<()> {
        let violations = self.history.violations();
        ensure!(violations.is_empty(), "{}", violations.join("\n"));
        Ok(())
    }
}
