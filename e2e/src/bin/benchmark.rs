//! Measures the controller against the direct baseline.

use std::path::PathBuf;
use std::thread::sleep;
use std::time::Duration;

use anyhow::Result;
use clap::Parser;
use federation_e2e::benchmark::report::Report;
use federation_e2e::benchmark::{Contender, Figures, Size, measure};
use federation_tests::wait::each;

/// Measures the controller against a client that makes the same objects itself.
#[derive(Parser)]
#[command(name = "cargo benchmark", bin_name = "cargo benchmark")]
struct Cli {
    #[command(flatten)]
    size: Size,
    /// How many times to run each contender in the trials that are about speed
    #[arg(long, default_value_t = 3)]
    rounds: usize,
    /// Whom to measure
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "direct,controller,budgeted,everything"
    )]
    contenders: Vec<Contender>,
    /// Where to write benchmark.json and benchmark.svg
    #[arg(long, value_name = "DIR", default_value = "target/benchmark")]
    out: PathBuf,
}

fn main() -> Result<()> {
    let cli = Cli::parse();
    let size = cli.size;
    let mut report = Report {
        size,
        rounds: cli
            .contenders
            .iter()
            .map(|&contender| (contender, Vec::new()))
            .collect(),
    };
    for round in 1..=cli.rounds {
        eprintln!("Round {round} of {}", cli.rounds);
        report
            .rounds
            .iter_mut()
            .for_each(|(_, rounds)| rounds.push(Figures::new()));
        for trial in size.trials().filter(|trial| round == 1 || trial.is_timed()) {
            let mut entrants: Vec<_> = report
                .rounds
                .iter_mut()
                .filter(|(contender, _)| trial.is_for(*contender))
                .collect();
            // Each round another goes first. Turns are given in the order of asking.
            let count = entrants.len();
            entrants.rotate_left((round - 1) % count.max(1));
            let places: Vec<_> = (0..)
                .zip(entrants.iter().map(|(contender, _)| *contender))
                .collect();
            let measured = each(count, &places, |&(place, contender)| {
                sleep(Duration::from_millis(100) * place);
                measure(contender, trial)
            })?;
            entrants
                .iter_mut()
                .zip(measured)
                .for_each(|((_, rounds), figures)| rounds[round - 1].extend(figures));
        }
    }
    print!("{}", report.table());
    report.save(&cli.out)
}
