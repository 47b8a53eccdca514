//! Shows that the checks can fail: builds broken copies of the product, and expects each to be caught.

mod lending;
mod list;
mod windows;

use std::fs;
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use federation_tests::controller::built;
use federation_tests::process::{cargo, run};
use federation_tests::site::CHART;
use federation_tests::workspace;

use super::disturbances::{Disturbance, Disturber};
use super::journeys::Journey;
use super::lasting::Saboteur;
use super::rig::Rig;
use crate::checkout::copy_checkout;
use crate::proxy::Fault;

pub struct Mutant {
    pub name: &'static str,
    /// A file under the product's `src` or the chart's `templates`, text in it, and what takes its place.
    edits: &'static [(&'static str, &'static str, &'static str)],
    trial: Trial,
    pub complaint: &'static str,
}

enum Trial {
    Disturbance(Disturbance),
    /// This kind of write is refused for good.
    Lasting(&'static str),
    /// It is played with no fault, and then the controller restarts.
    Journey(Journey),
    /// One test, by its suite and its name.
    Test(&'static str, &'static str),
    /// The same, where the edits are to the chart.
    ChartTest(&'static str, &'static str),
    /// The random histories of the simulator, which is among the library's own tests.
    Histories,
    /// Its random crowds of pods, for the rules that few other histories reach.
    Crowds,
    /// Its random seasons, which run for days.
    Seasons,
}

pub fn mutants() -> impl Iterator<Item = &'static Mutant> {
    list::MUTANTS
        .iter()
        .chain(&lending::MUTANTS)
        .chain(&windows::MUTANTS)
}

impl Mutant {
    pub fn is_caught(&self) -> Result<()> {
        let copy = workspace().join("target/mutant");
        copy_checkout(&copy)?;
        self.edited()?
            .into_iter()
            .try_for_each(|(path, source)| fs::write(copy.join(path), source))?;
        set_version(&copy)?;
        let program =
            || build(&copy).with_context(|| format!("cannot build the mutant: {}", self.name));
        let outcome = match &self.trial {
            Trial::Disturbance(disturbance) => {
                Disturber::start(&program()?).and_then(|disturber| disturber.disturb(*disturbance))
            }
            Trial::Lasting(kind) => Saboteur::start(&program()?)?
                .play(&[kind], Fault::Status(403))
                .map(drop),
            Trial::Journey(journey) => play_and_restart(&program()?, journey),
            Trial::Test(suite, name) => test(suite, name, "FEDERATION_CONTROLLER", &program()?),
            Trial::ChartTest(suite, name) => {
                test(suite, name, "FEDERATION_CHART", &copy.join(CHART))
            }
            Trial::Histories => simulate(&copy, "random_histories"),
            Trial::Crowds => simulate(&copy, "random_crowds"),
            Trial::Seasons => simulate(&copy, "random_seasons"),
        };
        match outcome {
            Err(error) if format!("{error:#}").contains(self.complaint) => Ok(()),
            Err(error) => Err(error.context(format!(
                "the mutant failed for another cause: {}",
                self.name
            ))),
            Ok(()) => bail!("the mutant was not caught: {}", self.name),
        }
    }

    /// The edited files. Fails if an edit no longer fits the source.
    pub fn edited(&self) -> Result<Vec<(PathBuf, String)>> {
        let folder = match self.trial {
            Trial::ChartTest(..) => Path::new(CHART).join("templates"),
            _ => "federation-controller/src".into(),
        };
        let mut files: Vec<(PathBuf, String)> = Vec::new();
        for (file, before, after) in self.edits {
            let path = folder.join(file);
            let source = files.pop_if(|(last, _)| *last == path).map_or_else(
                || fs::read_to_string(workspace().join(&path)),
                |(_, source)| Ok(source),
            )?;
            ensure!(
                source.matches(before).count() == 1,
                "{before:?} is not in {file} exactly once"
            );
            files.push((path, source.replace(before, after)));
        }
        Ok(files)
    }
}

/// Under another version it shares the compiled dependencies, and cargo cannot take it for the real one.
fn set_version(copy: &Path) -> Result<()> {
    let manifest = copy.join("federation-controller/Cargo.toml");
    let version = concat!("\nversion = \"", env!("CARGO_PKG_VERSION"), "+mutant\"");
    fs::write(
        &manifest,
        fs::read_to_string(&manifest)?.replace("\nversion.workspace = true", version),
    )?;
    Ok(())
}

fn build(copy: &Path) -> Result<PathBuf> {
    // Under another name it does not replace the real program.
    fs::copy(
        copy.join("federation-controller/src/main.rs"),
        copy.join("federation-controller/src/bin/mutant.rs"),
    )?;
    built(
        copy,
        &format!(
            "build --quiet --workspace --bin mutant --target-dir {}",
            workspace().join("target").display()
        ),
    )
}

fn simulate(copy: &Path, test: &str) -> Result<()> {
    let mut cargo = cargo();
    cargo
        .args("test --quiet --package federation-controller --lib".split(' '))
        .arg(test);
    cargo.arg("--target-dir").arg(workspace().join("target"));
    // The run ends at the first history that fails, so a high number costs nothing. Nobody reads that history.
    cargo.envs([("HISTORIES", "50000"), ("HISTORIES_SHRINKS", "0")]);
    run(cargo.current_dir(copy)).map(drop)
}

fn play_and_restart(program: &Path, journey: &Journey) -> Result<()> {
    let rig = Rig::start(program, &[])?;
    let played = rig.play(journey, &rig.run(), || ());
    rig.crash().and_then(|()| rig.until_leading())?;
    sleep(Duration::from_secs(4));
    rig.verdict().and(played)
}

/// `variable` has the tests use the mutant in place of the real thing.
fn test(suite: &str, name: &str, variable: &str, mutant: &Path) -> Result<()> {
    let mut cargo = cargo();
    cargo.args([
        "test",
        "--quiet",
        "--workspace",
        "--test",
        suite,
        "--",
        "--exact",
        name,
    ]);
    run(cargo.env(variable, mutant)).map(drop)
}
