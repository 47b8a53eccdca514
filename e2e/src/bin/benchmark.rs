//! Measures the controller against the direct baseline.

use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;
use federation_e2e::benchmark::report::Report;
use federation_e2e::benchmark::{Contender, Figures, Size, measure};

/// Measures the controller against a client that makes the same objects itself.
#[derive(Parser)]
#[command(name = "cargo benchmark", bin_name = "cargo benchmark")]
struct Cli {
    /// How many groups to ask for at once
    #[arg(long, default_value_t = 1000)]
    groups: usize,
    /// How many groups to ask for one at a time
    #[arg(long, default_value_t = 200)]
    singles: usize,
    /// How many groups the federation has in which suspension is measured
    #[arg(long, default_value_t = 2000)]
    suspension: usize,
    /// How many pods to create in each kind of namespace, to measure what `allow` adds
    #[arg(long, default_value_t = 400)]
    pods: usize,
    /// How many times to run each contender
    #[arg(long, default_value_t = 3)]
    rounds: usize,
    /// Whom to measure
    #[arg(long, value_delimiter = ',', default_value = "direct,released,controller,budgeted")]
    contenders: Vec<Contender>,
    /// Where to write benchmark.json and benchmark.svg
    #[arg(long, value_name = "DIR", default_value = "target/benchmark")]
    out: PathBuf,
}

fn main() -> Result<()> {
    let cli = Cli::parse();
    let size = Size { singles: cli.singles, burst: cli.groups, suspension: cli.suspension, pods: cli.pods };
    let mut report = Report { size, rounds: cli.contenders.iter().map(|&contender| (contender, Vec::new())).collect() };
    // The contenders take turns, so that a slow spell of the machine falls on all of them.
    for round in 1..=cli.rounds {
        report.rounds.iter_mut().for_each(|(_, rounds)| rounds.push(Figures::new()));
        for trial in size.trials() {
            for (contender, rounds) in &mut report.rounds {
                eprintln!("Round {round} of {}, {trial:?}: {contender:?}", cli.rounds);
                rounds[round - 1].extend(measure(*contender, trial)?);
            }
        }
    }
    print!("{}", report.table());
    report.save(&cli.out)
}
