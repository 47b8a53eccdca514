//! Who is measured, and at what.

use anyhow::Result;
use federation_tests::controller::binary;
use federation_tests::manifests::with;
use federation_tests::site::chart;
use federation_tests::{Options, Plane, Site, json};

use super::controlled::{Run, Specs};
use super::timing::{Figures, Turn, until_idle, whole_allow};
use super::{
    admission, bookings, commands, cuts, devices, direct, kinds, large, metering, records,
    suspension, windows,
};

/// What kube-controller-manager has unless a site sets them. The fixture's has more.
const DEFAULT_RATE: [&str; 2] = ["--kube-api-qps=20", "--kube-api-burst=30"];

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Contender {
    Direct,
    Controller,
    /// The controller, with a budget and `maxGroups` that every group fits in.
    Budgeted,
    /// The same, with `allow`, a term and members too.
    Everything,
}

/// How much to do. A trial of size 0 is left out.
#[derive(Clone, Copy, clap::Args, serde::Serialize)]
pub struct Size {
    /// How many groups to ask for at once
    #[arg(long = "groups", value_name = "GROUPS", default_value_t = 1000)]
    pub burst: usize,
    /// How many groups to ask of all contenders at the same moment, to compare the CPU time that they cost
    #[arg(long, default_value_t = 1000)]
    pub together: usize,
    /// How many groups to ask for at once where kube-controller-manager keeps to its default rate of requests
    #[arg(long, default_value_t = 1000)]
    pub default_rate: usize,
    /// How many groups to ask for one at a time
    #[arg(long, default_value_t = 200)]
    pub singles: usize,
    /// How many groups the federation has in which suspension is measured
    #[arg(long, default_value_t = 2000)]
    pub suspension: usize,
    /// How many pods to create in each kind of namespace, to measure what admission adds
    #[arg(long, default_value_t = 400)]
    pub pods: usize,
    /// For how many groups quota, isolation and pod security change at once
    #[arg(long, default_value_t = 200)]
    pub rollout: usize,
    /// With how many federations to count the controller's connections
    #[arg(long, default_value_t = 200)]
    pub federations: usize,
    /// How many groups run 20 pods each, beside as many pods that are not ours
    #[arg(long, default_value_t = 1000)]
    pub metering: usize,
    /// How many groups have a year of usage records
    #[arg(long, default_value_t = 1000)]
    pub records: usize,
    /// How many groups write the largest objects that they can, and then lose their pods
    #[arg(long, default_value_t = 60)]
    pub large: usize,
    /// How many ResourceClaims are allocated to running pods
    #[arg(long, default_value_t = 5000)]
    pub claims: usize,
    /// How many nodes have a model, beside twice as many bound volumes
    #[arg(long, default_value_t = 5000)]
    pub nodes: usize,
    /// How many pods take the place of a spare pod, and as many that of a plain one
    #[arg(long, default_value_t = 40)]
    pub preemptions: usize,
    /// How many bookings a federation has over a year, beside one with as many groups that have no dates
    #[arg(long, default_value_t = 2000)]
    pub bookings: usize,
    /// Over how many groups the budget is halved, and then over a tenth as many
    #[arg(long, default_value_t = 2000)]
    pub cuts: usize,
    /// How many groups have weekly windows, beside as many with none, on which a window then closes at once
    #[arg(long, default_value_t = 1000)]
    pub windows: usize,
    /// Among how many groups the commands for one group are run, and before that among 10
    #[arg(long, default_value_t = 2000)]
    pub commands: usize,
}

/// Each has a control plane of its own, so that none leaves objects to another.
#[derive(Clone, Copy, Debug)]
pub enum Trial {
    Singles(usize),
    Burst(usize),
    Together(usize),
    DefaultRate(usize),
    Suspension(usize),
    Pods(usize),
    Rollout(usize),
    Federations(usize),
    Metering(usize),
    Records(usize),
    Large(usize),
    Claims(usize),
    Nodes(usize),
    Preemptions(usize),
    Bookings(usize),
    Cuts(usize),
    Windows(usize),
    Commands(usize),
}

impl Size {
    pub fn trials(self) -> impl Iterator<Item = Trial> {
        let sized = |trial: fn(usize) -> Trial, size| (size > 0).then(|| trial(size));
        let all = [
            sized(Trial::Burst, self.burst),
            sized(Trial::Together, self.together),
            sized(Trial::DefaultRate, self.default_rate),
            sized(Trial::Singles, self.singles),
            sized(Trial::Suspension, self.suspension),
            sized(Trial::Pods, self.pods),
            sized(Trial::Rollout, self.rollout),
            sized(Trial::Federations, self.federations),
            sized(Trial::Metering, self.metering),
            sized(Trial::Records, self.records),
            sized(Trial::Large, self.large),
            sized(Trial::Claims, self.claims),
            sized(Trial::Nodes, self.nodes),
            sized(Trial::Preemptions, self.preemptions),
            sized(Trial::Bookings, self.bookings),
            sized(Trial::Cuts, self.cuts),
            sized(Trial::Windows, self.windows),
            sized(Trial::Commands, self.commands),
        ];
        all.into_iter().flatten()
    }
}

impl Trial {
    /// The others are about requests, connections and memory, which need neither several rounds nor a real disk.
    pub fn is_timed(self) -> bool {
        !matches!(
            self,
            Self::Rollout(_)
                | Self::Federations(_)
                | Self::Metering(_)
                | Self::Records(_)
                | Self::Large(_)
                | Self::Claims(_)
                | Self::Nodes(_)
                | Self::Commands(_)
        )
    }

    pub fn is_for(self, contender: Contender) -> bool {
        match self {
            Self::Singles(_) | Self::Burst(_) | Self::Together(_) | Self::DefaultRate(_) => true,
            _ => contender == Contender::Controller,
        }
    }

    fn options(self) -> Options {
        let options = match self {
            Self::DefaultRate(_) => Options {
                manager_flags: DEFAULT_RATE.map(Into::into).into(),
                ..Options::default()
            },
            Self::Metering(_) | Self::Large(_) | Self::Claims(_) => metering::options(),
            Self::Nodes(_) => kinds::options(),
            Self::Preemptions(_) => Options::with_idle_nodes(&[]),
            _ => Options::default(),
        };
        Options {
            benchmark: self.is_timed(),
            ..options
        }
    }
}

impl Contender {
    fn specs(self) -> Specs {
        let limits = json!({"budget": {"requests.cpu": "1M", "requests.memory": "10Pi"}, "maxGroups": 100_000, "systemQuota": {"pods": 20}});
        let term = json!({"until": "2999-01-01", "hours": {"cpu": "1M"}});
        match self {
            Self::Budgeted => Specs {
                cluster: limits,
                group: json!({}),
            },
            Self::Everything => Specs {
                cluster: with(
                    limits,
                    json!({"term": term, "groupDefaults": {"allow": whole_allow(), "memberAccess": "Edit"}}),
                ),
                group: json!({"members": {"users": {"oidc:ada": "Edit"}, "groups": {"oidc:atlas": "View"}}}),
            },
            _ => Specs {
                cluster: json!({}),
                group: json!({}),
            },
        }
    }
}

/// Contenders may call this at once. They have the machine by turns for single groups, all at once for a burst together,
/// and otherwise one at a time for the whole trial.
pub fn measure(contender: Contender, trial: Trial) -> Result<Figures> {
    let mut turn = Turn::wait();
    eprintln!("  {trial:?}: {contender:?}");
    let program = binary()?;
    let site = Site::install(
        Plane::start_in(None, &trial.options())?,
        "helm",
        &chart(),
        "",
    )?;
    if trial.is_timed() {
        until_idle(&site.plane)?;
    }
    let run = || Run::start(&site, &program, contender.specs());
    match (contender, trial) {
        (Contender::Direct, Trial::Singles(count)) => Ok(direct::singles(&site, &mut turn, count)),
        (Contender::Direct, Trial::Burst(count)) => Ok(direct::burst(&site, count)),
        (Contender::Direct, Trial::DefaultRate(count)) => Ok(direct::default_rate(&site, count)),
        (Contender::Direct, Trial::Together(count)) => direct::together(&site, turn, count),
        (_, Trial::Singles(count)) => Ok(run()?.singles(&mut turn, count)),
        (_, Trial::Burst(count)) => run()?.burst_and_restart(count),
        (_, Trial::Together(count)) => run()?.together(turn, count),
        (_, Trial::DefaultRate(count)) => run()?.default_rate(count),
        (_, Trial::Suspension(count)) => suspension::measure(&site, count),
        (_, Trial::Pods(count)) => admission::measure(&site, count),
        (_, Trial::Rollout(count)) => run()?.rollout(count),
        (_, Trial::Federations(count)) => run()?.federations(count),
        (_, Trial::Metering(count)) => metering::measure(&site, count),
        (_, Trial::Records(count)) => records::measure(&site, count),
        (_, Trial::Large(count)) => large::measure(&site, count),
        (_, Trial::Claims(count)) => devices::claims(&site, count),
        (_, Trial::Nodes(count)) => kinds::measure(&site, count),
        (_, Trial::Preemptions(count)) => devices::preemption(&site, count),
        (_, Trial::Bookings(count)) => bookings::measure(&site, count),
        (_, Trial::Cuts(count)) => cuts::measure(&site, count),
        (_, Trial::Windows(count)) => windows::measure(&site, count),
        (_, Trial::Commands(count)) => commands::measure(&site, count),
    }
}
