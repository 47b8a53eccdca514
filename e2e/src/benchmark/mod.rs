//! The controller beside a client that makes the same objects itself, each on a fresh control plane.

mod controlled;
mod direct;
pub mod report;

use std::collections::BTreeMap;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;
use federation_tests::wait::PATIENCE;
use federation_tests::{Actor, Options, Site, json};

const FEDERATION: &str = "slate-system";
/// How many groups the baseline makes at a time, and how many the controller is asked for at a time.
const WIDTH: usize = 16;

/// Measured values by name. The unit ends the name, or `_total` if the rounds are to be added up.
pub type Figures = BTreeMap<String, f64>;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Contender {
    Direct,
    Controller,
    /// The controller, with a budget and `maxGroups` that every group fits in.
    Budgeted,
}

/// How much to do.
#[derive(Clone, Copy)]
pub struct Size {
    /// Groups that are asked for one at a time.
    pub singles: usize,
    /// Groups that are asked for at once.
    pub burst: usize,
}

/// Each has a control plane of its own, so that neither leaves objects to the other.
#[derive(Clone, Copy, Debug)]
pub enum Trial {
    Singles(usize),
    Burst(usize),
}

impl Size {
    pub fn trials(self) -> impl Iterator<Item = Trial> {
        [Trial::Burst(self.burst)].into_iter().chain((self.singles > 0).then_some(Trial::Singles(self.singles)))
    }
}

pub fn measure(contender: Contender, trial: Trial) -> Result<Figures> {
    let site = Site::start(&Options { benchmark: true, ..Options::default() })?;
    match contender {
        Contender::Direct => Ok(direct::measure(&site, trial)),
        _ => controlled::measure(&site, trial, contender == Contender::Budgeted),
    }
}

fn names(prefix: &str, count: usize) -> Vec<String> {
    (0..count).map(|index| format!("slate-group-{prefix}{index}")).collect()
}

/// Tries to create a Secret until that works.
fn first_write(slate: &Actor, group: &str) {
    let started = Instant::now();
    while let Err(refusal) = slate.try_create(&format!("secrets/{group}/first"), json!({})) {
        assert!(started.elapsed() < PATIENCE, "{group} never became usable: {refusal:?}");
        sleep(Duration::from_millis(2));
    }
}

/// Times `until_usable` for one group after another, each on a control plane that has come to rest.
fn latency(figures: &mut Figures, label: &str, count: usize, until_usable: impl Fn(&str), finish: impl Fn(&str)) {
    const WARM_UP: usize = 5;

    let time = |group: &String| {
        sleep(Duration::from_millis(60));
        let started = Instant::now();
        until_usable(group);
        let took = started.elapsed();
        finish(group);
        took.as_secs_f64() * 1000.0
    };
    let mut times: Vec<_> =
        names(&label.replace('_', "-"), WARM_UP + count).iter().map(time).collect::<Vec<_>>().split_off(WARM_UP);
    for percent in [50, 95] {
        figures.insert(format!("{label}_p{percent}_ms"), percentile(&mut times, percent));
    }
}

/// By nearest rank.
fn percentile(values: &mut [f64], percent: usize) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() * percent).div_ceil(100) - 1]
}
