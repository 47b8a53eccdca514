//! Shows that the checks can fail: builds broken copies of the product, and expects each to be caught.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use federation_tests::controller::built;
use federation_tests::workspace;

use super::disturbances::{Disturbance, Disturber};
use super::lasting::Saboteur;
use crate::checkout::copy_checkout;
use crate::proxy::Fault;

pub struct Mutant {
    pub name: &'static str,
    /// A file under the controller's folder, text in it, and what takes its place.
    edits: &'static [(&'static str, &'static str, &'static str)],
    trial: Trial,
    pub complaint: &'static str,
}

enum Trial {
    Disturbance(Disturbance),
    /// This kind of write is refused for good.
    Lasting(&'static str),
}

pub const MUTANTS: [Mutant; 5] = [
    Mutant {
        name: "no finalizer",
        edits: &[("execute/records.rs", "finalizers.push(FINALIZER.into());", "finalizers.clear();")],
        trial: Trial::Disturbance(Disturbance::AllWatchesLag),
        complaint: "a namespace was made for an owner with no finalizer",
    },
    Mutant {
        name: "access before quota",
        edits: &[(
            "execute/executor.rs",
            "let is_limited =",
            "self.run_all(runner, &plan.grant).await; let is_limited =",
        )],
        trial: Trial::Disturbance(Disturbance::AllWatchesLag),
        complaint: "there was access without limits",
    },
    Mutant {
        name: "deletion from the cache",
        edits: &[
            ("execute/fresh.rs", "let ids = [", "if owner.group.is_none() { return Ok(()); } let ids = ["),
            (
                "execute/steps.rs",
                "let system = Owner::",
                "let cached = api.informer.cache.lock().snapshot(owner).cluster; let system = Owner::",
            ),
            ("execute/steps.rs", "api.get(&cluster),", "api.get_meta(&cluster),"),
            (
                "execute/steps.rs",
                "cluster.as_ref().map(Federation::of),",
                "cluster.and(cached.as_deref().map(Federation::clone)),",
            ),
        ],
        trial: Trial::Disturbance(Disturbance::ClustersLag),
        complaint: "a namespace was deleted unasked",
    },
    Mutant {
        name: "no reservation",
        edits: &[(
            "execute/ledger.rs",
            "book.limits().bind());",
            "book.limits().bind() && book.limits().budget.is_empty());",
        )],
        trial: Trial::Disturbance(Disturbance::TwoLeaders),
        complaint: "the budget was exceeded",
    },
    Mutant {
        name: "one withdrawal waits for another",
        edits: &[(
            "execute/executor.rs",
            "join_all(runs).await.into_iter().all(|succeeded| succeeded)",
            "for run in runs { if !join_all([run]).await[0] { return false; } } true",
        )],
        trial: Trial::Lasting("PATCH namespaces"),
        complaint: "slate:members is as expected",
    },
];

impl Mutant {
    pub fn is_caught(&self) -> Result<()> {
        let program = self.build().with_context(|| format!("cannot build the mutant: {}", self.name))?;
        let outcome = match self.trial {
            Trial::Disturbance(disturbance) => {
                Disturber::start(&program).and_then(|disturber| disturber.disturb(disturbance))
            }
            Trial::Lasting(kind) => Saboteur::start(&program)?.play(&[kind], Fault::Status(403)).map(drop),
        };
        match outcome {
            Err(error) if format!("{error:#}").contains(self.complaint) => Ok(()),
            Err(error) => Err(error.context(format!("the mutant failed for another cause: {}", self.name))),
            Ok(()) => bail!("the mutant was not caught: {}", self.name),
        }
    }

    /// The edited files. Fails if an edit no longer fits the source.
    pub fn edited(&self) -> Result<Vec<(PathBuf, String)>> {
        let mut files: Vec<(PathBuf, String)> = Vec::new();
        for (file, before, after) in self.edits {
            let path = PathBuf::from("federation-controller/src/controller").join(file);
            let source = files
                .pop_if(|(last, _)| *last == path)
                .map_or_else(|| fs::read_to_string(workspace().join(&path)), |(_, source)| Ok(source))?;
            ensure!(source.matches(before).count() == 1, "{before:?} is not in {file} exactly once");
            files.push((path, source.replace(before, after)));
        }
        Ok(files)
    }

    fn build(&self) -> Result<PathBuf> {
        let (target, copy) = (workspace().join("target"), workspace().join("target/mutant"));
        copy_checkout(&copy)?;
        self.edited()?.into_iter().try_for_each(|(path, source)| fs::write(copy.join(path), source))?;
        // Under another version and name it shares the compiled dependencies, and cargo cannot take it for the real one.
        let manifest = copy.join("federation-controller/Cargo.toml");
        let version = concat!("\nversion = \"", env!("CARGO_PKG_VERSION"), "+mutant\"");
        fs::write(&manifest, fs::read_to_string(&manifest)?.replace("\nversion.workspace = true", version))?;
        fs::copy(copy.join("federation-controller/src/main.rs"), copy.join("federation-controller/src/bin/mutant.rs"))?;
        built(&copy, &format!("build --quiet --workspace --bin mutant --target-dir {}", target.display()))
    }
}
