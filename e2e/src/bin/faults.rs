//! Runs the fault suite.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::{Parser, ValueEnum};
use federation_e2e::faults::disturbances::{Disturbance, Disturber};
use federation_e2e::faults::journeys::JOURNEYS;
use federation_e2e::faults::mutants::mutants;
use federation_e2e::faults::{lasting, model, writes};
use federation_e2e::plot::{Panel, draw};
use federation_tests::controller::binary;

/// Breaks things between the controller and the API server, and checks that its promises hold.
#[derive(Parser)]
#[command(name = "cargo faults", bin_name = "cargo faults")]
struct Cli {
    /// Which parts to run
    #[arg(default_values = ["writes", "lasting", "disturbances", "model", "mutants"])]
    parts: Vec<Part>,
    /// Only these journeys, in the part "writes"
    #[arg(long, value_delimiter = ',', value_parser = JOURNEYS.map(|journey| journey.name))]
    journeys: Vec<String>,
    /// Only these kinds of write, such as "POST pods/eviction", in the part "lasting"
    #[arg(long, value_delimiter = ',')]
    kinds: Vec<String>,
    /// Only these disturbances
    #[arg(long, value_delimiter = ',')]
    disturbances: Vec<Disturbance>,
    /// Only these mutants
    #[arg(long, value_delimiter = ',', value_parser = Vec::from_iter(mutants().map(|mutant| mutant.name)))]
    mutants: Vec<String>,
    /// The model test's first seed
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// How many seeds the model test tries
    #[arg(long, default_value_t = 10)]
    seeds: u64,
    /// Where to write faults.svg
    #[arg(long, value_name = "DIR", default_value = "target/faults")]
    out: PathBuf,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    /// Each fault at each write of each journey
    Writes,
    /// Each kind of write is refused, or hangs, for good
    Lasting,
    /// Bad watches, restarts and two leaders
    Disturbances,
    /// Random actions under random faults
    Model,
    /// Broken copies of the product, which must be caught
    Mutants,
}

fn main() -> Result<()> {
    let cli = Cli::parse();
    let program = binary()?;
    for part in &cli.parts {
        match part {
            Part::Writes => replay(&cli, &program)?,
            Part::Lasting => sabotage(&cli.kinds, &program)?,
            Part::Disturbances => {
                for &disturbance in if cli.disturbances.is_empty() {
                    Disturbance::value_variants()
                } else {
                    &cli.disturbances
                } {
                    // Each gets a new site. Listing all earlier federations every few seconds would leave a small machine no time.
                    Disturber::start(&program)?.disturb(disturbance)?;
                    println!(
                        "{disturbance:?}: all {} journeys ended as without it",
                        JOURNEYS.len()
                    );
                }
            }
            Part::Model => {
                model::explore(&program, cli.seed..cli.seed.saturating_add(cli.seeds))?;
                println!("Model: {} seeds passed", cli.seeds);
            }
            Part::Mutants => {
                for mutant in mutants().filter(|mutant| is_chosen(&cli.mutants, mutant.name)) {
                    mutant.is_caught()?;
                    println!(
                        "Mutant, {}: caught, because {}",
                        mutant.name, mutant.complaint
                    );
                }
            }
        }
    }
    Ok(())
}

fn is_chosen(chosen: &[String], name: &str) -> bool {
    chosen.is_empty() || chosen.iter().any(|own| own == name)
}

fn sabotage(chosen: &[String], program: &Path) -> Result<()> {
    let mut kinds = lasting::Saboteur::start(program)?.kinds()?;
    println!(
        "The story makes {} kinds of write: {}",
        kinds.len(),
        kinds.join(", ")
    );
    if let Some(unknown) = chosen.iter().find(|kind| !kinds.contains(kind)) {
        bail!("{unknown} is not one of them");
    }
    kinds.retain(|kind| is_chosen(chosen, kind));
    for fault in lasting::FAULTS {
        let seen = lasting::Saboteur::start(program)?.play(&kinds, fault)?;
        let missed: Vec<_> = kinds
            .iter()
            .zip(&seen)
            .filter(|(kind, seen)| !seen.contains(*kind))
            .map(|(kind, _)| kind)
            .collect();
        println!(
            "{fault:?}: {} struck, and all else was taken away",
            kinds.len() - missed.len()
        );
        missed
            .iter()
            .for_each(|kind| println!("  never came about: {kind}"));
    }
    Ok(())
}

fn replay(cli: &Cli, program: &Path) -> Result<()> {
    let mut bars = Vec::new();
    for journey in JOURNEYS
        .iter()
        .filter(|journey| is_chosen(&cli.journeys, journey.name))
    {
        let tally = writes::Replayer::start(program)?.replay(journey, None)?;
        println!(
            "{}: {} writes, {} faults struck and were survived",
            journey.name, tally.writes, tally.survived
        );
        tally
            .missed
            .iter()
            .for_each(|missed| println!("  never came about: {missed}"));
        bars.push((
            format!("{} ({} writes)", journey.name, tally.writes),
            tally.survived as f64,
            format!(
                "{} of {}",
                tally.survived,
                tally.survived + tally.missed.len()
            ),
        ));
    }
    std::fs::create_dir_all(&cli.out)?;
    draw(
        &cli.out.join("faults.svg"),
        &[Panel {
            title: "Faults that struck and were survived, of those tried".into(),
            bars,
        }],
        false,
    )
}
