//! Plays all the journeys at once while watches, the API server or leadership go wrong.

use std::path::Path;
use std::sync::Once;
use std::thread::{scope, sleep};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use federation_tests::actor::reason;
use federation_tests::wait::{PATIENCE, caught, each, in_parallel, within};
use federation_tests::{Value, json};

use super::booking_edits::edit_bookings;
use super::journeys::{JOURNEYS, Journey, RETAIN};
use super::rig::Rig;
use super::run::Run;
use super::state::State;
use crate::proxy::Proxy;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Disturbance {
    AllWatchesLag,
    /// The controller hears of a change to a `ClusterNS` before an earlier one to its `Cluster`.
    ClustersLag,
    QuotasLag,
    WatchesExpire,
    /// Events are dropped, and then the watches end with 410.
    WatchesSkip,
    WatchesGoSilent,
    /// The controller restarts, and its first lists show the past.
    StaleRestart,
    TwoLeaders,
    ApiServerRestart,
    /// Another federation edits its bookings a few milliseconds apart.
    BookingsEdited,
}

pub struct Disturber {
    rig: Rig,
    journeys: Vec<(&'static Journey, State)>,
}

impl Disturber {
    /// Plays each journey with no fault, to know how it should end.
    pub fn start(program: &Path) -> Result<Self> {
        // Served by etcd, the watcher can pick up where it was after the API server has restarted.
        let rig = Rig::start(program, &["--watch-cache=false"])?;
        let journeys: Vec<&'static Journey> = JOURNEYS.iter().collect();
        let runs = each(journeys.len(), &journeys, |journey| {
            let run = rig.run();
            rig.play(journey, &run, || ()).map(|()| run)
        });
        // While others are at work, a federation can be quiet only because it waits for its turn.
        let states = runs.and_then(|runs| {
            rig.proxy.until_quiet("")?;
            each(runs.len(), &runs, |run| rig.settled_state(run))
        });
        rig.verdict()?;
        Ok(Self {
            journeys: journeys.into_iter().zip(states?).collect(),
            rig,
        })
    }

    pub fn disturb(&self, disturbance: Disturbance) -> Result<()> {
        let rig = &self.rig;
        let runs: Vec<_> = self
            .journeys
            .iter()
            .map(|(journey, expected)| (*journey, expected, rig.run()))
            .collect();
        rig.during(
            || (),
            || {
                each(runs.len(), &runs, |(journey, _, run)| {
                    caught(|| (journey.prepare)(run))
                })
            },
        )
        .flatten()?;
        let steps = || {
            each(runs.len(), &runs, |(journey, _, run)| {
                caught(|| (journey.steps)(run)).context(journey.name)
            })
            .map(drop)
        };
        let outcome = self.under(disturbance, steps);
        rig.proxy.rules().lag = None;
        // What the watcher saw is the cause, and a journey that never ends only the symptom.
        rig.verdict()
            .and(outcome)
            .with_context(|| format!("{disturbance:?}"))?;
        let ended = rig.proxy.until_quiet("").and_then(|()| {
            runs.iter().try_for_each(|(journey, expected, run)| {
                rig.until_state(run, expected).context(journey.name)
            })
        });
        rig.verdict()
            .and(ended)
            .with_context(|| format!("{disturbance:?}"))
    }

    fn under(&self, disturbance: Disturbance, steps: impl FnOnce() -> Result<()>) -> Result<()> {
        let rig = &self.rig;
        let proxy = &self.rig.proxy;
        let millis = Duration::from_millis;
        let expire_after = |time, blackout| {
            proxy.rules().blackout = blackout;
            sleep(millis(time));
            let mut rules = proxy.rules();
            (rules.expiries, rules.blackout) = (rules.expiries + 1, false);
            drop(rules);
            sleep(millis(time * 2));
        };
        match disturbance {
            Disturbance::AllWatchesLag => proxy.rules().lag = Some(("", millis(700))),
            Disturbance::ClustersLag => return self.with_late_clusters(steps),
            Disturbance::QuotasLag => proxy.rules().lag = Some(("/resourcequotas?", millis(2000))),
            Disturbance::WatchesGoSilent => {
                proxy.rules().silences += 1;
                // The controller waits 50 s for a word, which would use up most of a step's patience.
                sleep(Duration::from_secs(30));
            }
            Disturbance::WatchesExpire => {
                return rig.during(|| expire_after(600, false), steps).flatten();
            }
            Disturbance::WatchesSkip => {
                return rig.during(|| expire_after(1500, true), steps).flatten();
            }
            Disturbance::StaleRestart => return self.restart_in_the_past(steps),
            Disturbance::TwoLeaders => return self.with_second_leader(steps),
            Disturbance::BookingsEdited => return self.beside_edits(steps),
            Disturbance::ApiServerRestart => {
                let once = Once::new();
                let restart = || {
                    sleep(millis(150));
                    rig.site
                        .restart_api_server()
                        .expect("the API server comes back");
                };
                return rig.during(|| once.call_once(restart), steps).flatten();
            }
        }
        rig.during(|| (), steps).flatten()
    }

    /// A busy controller can be later still than its watch. So a deletion that depends on the `Cluster` is then played alone.
    fn with_late_clusters(&self, steps: impl FnOnce() -> Result<()>) -> Result<()> {
        let rig = &self.rig;
        let lag =
            |seconds| rig.proxy.rules().lag = Some(("/clusters?", Duration::from_secs(seconds)));
        lag(2);
        let both = || {
            steps()?;
            lag(0);
            rig.play(&RETAIN, &rig.run(), || lag(10))
        };
        rig.during(|| (), both).flatten()
    }

    /// Each restart shows the controller another moment of the journeys, which are by then over.
    fn restart_in_the_past(&self, steps: impl FnOnce() -> Result<()>) -> Result<()> {
        let rig = &self.rig;
        let first = rig.history.latest_version();
        steps()?;
        let last = rig.history.latest_version();
        for fifth in 0..5 {
            let mut rules = rig.proxy.rules();
            (rules.stale_at, rules.lag) = (
                Some(first + (last - first) * fifth / 5),
                Some(("", Duration::from_secs(3))),
            );
            drop(rules);
            let restarted = rig.crash().and_then(|()| rig.until_leading());
            rig.proxy.rules().stale_at = None;
            restarted?;
            sleep(Duration::from_secs(4));
        }
        Ok(())
    }

    fn beside_edits(&self, steps: impl FnOnce() -> Result<()>) -> Result<()> {
        let run = self.rig.run();
        let both = || {
            scope(|scope| {
                let edits = scope.spawn(|| caught(|| edit_bookings(&run)).flatten());
                steps().and(edits.join().expect("its panics are caught"))
            })
        };
        self.rig.during(|| (), both).flatten()
    }

    fn with_second_leader(&self, steps: impl FnOnce() -> Result<()>) -> Result<()> {
        let rig = &self.rig;
        let proxy = Proxy::start(&self.rig.site)?;
        proxy.rules().own_lease = true;
        proxy.rules().lag = Some(("/resourcequotas?", Duration::from_millis(300)));
        let booked = json!({"term": {"from": "2035-02-01", "until": "2035-02-03"}});
        let second = proxy.controller(&rig.site, &rig.program, "")?;
        within(PATIENCE, "both lead", || second.shards_held() == 1)?;
        rig.during(
            || (),
            || {
                steps()
                    .and_then(|()| race(&rig.run(), &proxy, &json!({})))
                    .and_then(|()| race(&rig.run(), &proxy, &booked))
            },
        )
        .flatten()?;
        ensure!(
            !proxy.rules().passed.is_empty(),
            "the second leader did nothing"
        );
        second.stop();
        Ok(())
    }
}

/// Forty groups ask for a budget that has room for twelve, now or on the same dates. The second leader hears only of the last
/// twenty, and so believes that all the budget is free when it has just been spent.
fn race(run: &Run, second: &Proxy, spec: &Value) -> Result<()> {
    let ask = |indices: std::ops::Range<usize>| {
        let total = indices.end;
        in_parallel(8, &indices.collect::<Vec<_>>(), |index| {
            run.admin
                .create(&run.owner(&index.to_string()), json!({"spec": spec}));
        });
        within(PATIENCE, "every request is answered", || {
            let groups = run.admin.list(&format!("clusternss/{}", run.federation));
            let [granted, waiting] = ["Provisioned", "BudgetExceeded"].map(|expected| {
                groups
                    .iter()
                    .filter(|group| reason(group) == expected)
                    .count()
            });
            (granted >= 12 && granted + waiting == total).then_some(granted)
        })
    };
    run.register();
    run.change(&run.cluster(), json!({"budget": {"requests.cpu": 12}}));
    // Time for the second leader to learn of the federation, and later to act on what it hears.
    let settle = || {
        sleep(Duration::from_secs(1));
        second.until_quiet("")
    };
    settle()?;
    second.rules().blackout = true;
    ask(0..20)?;
    second.rules().blackout = false;
    ask(20..40)?;
    settle()?;
    second.rules().expiries += 1;
    ensure!(
        ask(40..40)? == 12,
        "more than twelve groups have a namespace"
    );
    Ok(())
}
