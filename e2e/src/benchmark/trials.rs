//! Who is measured, and at what.

use anyhow::Result;
use federation_tests::controller::binary;
use federation_tests::plane::MUTATING_POLICIES;
use federation_tests::release::Release;
use federation_tests::site::chart;
use federation_tests::{Options, Plane, Site};

use super::controlled::Run;
use super::timing::Figures;
use super::{admission, direct, suspension};

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Contender {
    Direct,
    /// Release 0.5.0, with its own chart.
    Released,
    Controller,
    /// The controller, with a budget and `maxGroups` that every group fits in.
    Budgeted,
}

/// How much to do. A trial of size 0 is left out.
#[derive(Clone, Copy)]
pub struct Size {
    /// Groups that are asked for one at a time.
    pub singles: usize,
    /// Groups that are asked for at once.
    pub burst: usize,
    /// Groups in the federation that is suspended.
    pub suspension: usize,
    /// Pods that are created in each kind of namespace.
    pub pods: usize,
}

/// Each has a control plane of its own, so that none leaves objects to another.
#[derive(Clone, Copy, Debug)]
pub enum Trial {
    Singles(usize),
    Burst(usize),
    Suspension(usize),
    Pods(usize),
}

impl Size {
    pub fn trials(self) -> impl Iterator<Item = Trial> {
        let all = [
            Trial::Burst(self.burst),
            Trial::Singles(self.singles),
            Trial::Suspension(self.suspension),
            Trial::Pods(self.pods),
        ];
        all.into_iter().filter(|trial| {
            !matches!(trial, Trial::Burst(0) | Trial::Singles(0) | Trial::Suspension(0) | Trial::Pods(0))
        })
    }
}

pub fn measure(contender: Contender, trial: Trial) -> Result<Figures> {
    if matches!(trial, Trial::Suspension(_) | Trial::Pods(_)) && contender != Contender::Controller {
        return Ok(Figures::new());
    }
    let release = match contender {
        Contender::Released => Release::v0_5_0()?,
        _ => Release { program: binary()?, chart: chart() },
    };
    let api_server_flags =
        if matches!(trial, Trial::Pods(_)) { MUTATING_POLICIES.map(Into::into).into() } else { Vec::new() };
    let site = Site::install(
        Plane::start(&Options { benchmark: true, api_server_flags, ..Options::default() })?,
        "helm",
        &release.chart,
        "",
    )?;
    let run = || Run::start(&site, &release.program, contender == Contender::Budgeted);
    match (contender, trial) {
        (Contender::Direct, Trial::Singles(count)) => Ok(direct::singles(&site, count)),
        (Contender::Direct, Trial::Burst(count)) => Ok(direct::burst(&site, count)),
        (_, Trial::Singles(count)) => Ok(run()?.singles(count)),
        (_, Trial::Burst(count)) => run()?.burst_and_restart(count),
        (_, Trial::Suspension(count)) => suspension::measure(&site, count),
        (_, Trial::Pods(count)) => admission::measure(&site, count),
    }
}
