//! Records a journey's writes, and replays the journey with a fault at each of them.

use std::collections::{HashMap, VecDeque};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use federation_tests::wait::each;
use federation_tests::{Value, text};
use parking_lot::Mutex;
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;

use super::journeys::Journey;
use super::rig::Rig;
use super::run::Run;
use super::state::State;
use crate::proxy::{Fault, Write};

const FAULTS: [Fault; 5] = [
    Fault::Kill,
    Fault::LostReply,
    Fault::Status(409),
    Fault::Status(429),
    Fault::Status(500),
];
/// How many replays share the controller at once. Each has a federation of its own.
const WIDTH: usize = 8;
/// Some writes depend on timing, such as a status that says "waiting". A replay may miss them.
const TRIES: usize = 3;

#[derive(Debug, Default)]
pub struct Tally {
    pub writes: usize,
    /// Replays in which the fault struck, and that ended in the fault-free state.
    pub survived: usize,
    /// Faults whose write did not happen in any try.
    pub missed: Vec<String>,
}

/// A write, and how many like it came before in the journey. That holds even when writes overlap.
type Position = (String, usize);

/// One federation's writes so far, and the fault that awaits one of them.
#[derive(Default)]
struct Script {
    seen: Vec<Position>,
    fault: Option<(Position, Fault)>,
}

type Scripts = Arc<Mutex<HashMap<String, Script>>>;

pub struct Replayer {
    rig: Rig,
    scripts: Scripts,
}

impl Replayer {
    pub fn start(program: &Path) -> Result<Self> {
        let rig = Rig::start(program, &[])?;
        let scripts = Scripts::default();
        let judged = scripts.clone();
        rig.proxy.rules().judge = Some(Box::new(move |write| {
            let mut scripts = judged.lock();
            let described = describe(write);
            let (federation, script) = scripts
                .iter_mut()
                .find(|(federation, _)| described.contains(*federation))?;
            let described = described.replace(federation, "F");
            let earlier = script
                .seen
                .iter()
                .filter(|(seen, _)| *seen == described)
                .count();
            script.seen.push((described, earlier));
            script
                .fault
                .take_if(|(position, _)| script.seen.last() == Some(position))
                .map(|(_, fault)| fault)
        }));
        Ok(Self { rig, scripts })
    }

    /// Tries every fault at every write. With `sample` it draws faults by a seed, until so many have struck.
    pub fn replay(&self, journey: &Journey, sample: Option<(usize, u64)>) -> Result<Tally> {
        let rig = &self.rig;
        let run = self.rig.run();
        self.play(journey, &run, None)
            .with_context(|| format!("{} with no fault", journey.name))?;
        let expected = rig.settled_state(&run)?;
        rig.verdict()?;
        let positions = self
            .scripts
            .lock()
            .remove(&run.federation)
            .unwrap_or_default()
            .seen;
        let mut cases: Vec<_> = FAULTS
            .iter()
            .flat_map(|&fault| {
                positions
                    .iter()
                    .map(move |position| (position.clone(), fault))
            })
            .collect();
        let mut wanted = cases.len();
        if let Some((count, seed)) = sample {
            cases.shuffle(&mut StdRng::seed_from_u64(seed));
            wanted = count;
        }
        let mut tally = Tally {
            writes: positions.len(),
            ..Tally::default()
        };
        let mut waiting: VecDeque<_> = cases.into_iter().map(|case| (case, 1)).collect();
        let mut runs = Vec::new();
        while tally.survived < wanted && !waiting.is_empty() {
            let count = waiting.len().min(wanted - tally.survived);
            let batch: Vec<_> = waiting.drain(..count).collect();
            let survive_all = || {
                each(WIDTH, &batch, |(case, _)| {
                    self.survive(journey, case, &expected)
                })
            };
            let results = rig.during(|| (), survive_all).flatten()?;
            for ((case, tries), (run, struck)) in batch.into_iter().zip(results) {
                runs.push(run);
                if struck {
                    tally.survived += 1;
                } else if tries < TRIES {
                    waiting.push_back((case, tries + 1));
                } else {
                    let ((write, earlier), fault) = case;
                    tally
                        .missed
                        .push(format!("{fault:?} at {write} #{}", earlier + 1));
                }
            }
        }
        // A state that was right for a moment must still be right when all is at rest.
        runs.iter()
            .try_for_each(|run| rig.until_state(run, &expected))?;
        rig.verdict()?;
        Ok(tally)
    }

    /// Also says whether the fault struck.
    fn survive(
        &self,
        journey: &Journey,
        case: &(Position, Fault),
        expected: &State,
    ) -> Result<(Run, bool)> {
        let run = self.rig.run();
        let outcome = self
            .play(journey, &run, Some(case.clone()))
            .and_then(|()| self.rig.until_state(&run, expected));
        outcome.with_context(|| {
            format!(
                "{} as {} with {:?} at {:?}",
                journey.name, run.federation, case.1, case.0
            )
        })?;
        let is_pending = || self.scripts.lock()[&run.federation].fault.is_some();
        if is_pending() {
            self.rig.proxy.until_quiet(&run.federation)?;
        }
        let struck = self
            .scripts
            .lock()
            .remove(&run.federation)
            .is_some_and(|script| script.fault.is_none());
        Ok((run, struck))
    }

    fn play(&self, journey: &Journey, run: &Run, fault: Option<(Position, Fault)>) -> Result<()> {
        self.rig.play(journey, run, || {
            self.scripts.lock().insert(
                run.federation.clone(),
                Script {
                    seen: Vec::new(),
                    fault,
                },
            );
        })
    }
}

/// The method and the object. An Event has a name of the moment, and goes by what it regards.
fn describe(write: &Write) -> String {
    let body: Value = serde_json::from_str(&write.body).unwrap_or_default();
    let name = body["regarding"]["name"]
        .as_str()
        .unwrap_or(text(&body["metadata"]["name"]));
    let name = if write.method == "POST" { name } else { "" };
    let described = format!("{} {} {name}", write.method, write.path);
    match described.rsplit_once('.') {
        // A record's name ends in a part of its namespace's UID, which no two runs share.
        Some((start, _)) if write.path.contains("/usagerecords") => start.into(),
        _ => described.trim_end().into(),
    }
}
