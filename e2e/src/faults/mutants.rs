//! Shows that the checks can fail: builds broken copies of the product, and expects each to be caught.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use federation_tests::controller::built;
use federation_tests::workspace;

use super::disturbances::{Disturbance, Disturber};
use crate::checkout::copy_checkout;

pub struct Mutant {
    pub name: &'static str,
    /// A file under the controller's folder, text in it, and what takes its place.
    edits: &'static [(&'static str, &'static str, &'static str)],
    disturbance: Disturbance,
    pub complaint: &'static str,
}

pub const MUTANTS: [Mutant; 4] = [
    Mutant {
        name: "no finalizer",
        edits: &[("session.rs", "meta.finalizers.push(FINALIZER.into());", "meta.finalizers.clear();")],
        disturbance: Disturbance::AllWatchesLag,
        complaint: "a namespace was made for an owner with no finalizer",
    },
    Mutant {
        name: "access before quota",
        edits: &[(
            "namespace.rs",
            "let quota = self.limit(LIMITS,",
            "if current.is_none() { self.ensure(&self.owner.federation_binding(), BY_NAME).await?; } let quota = self.limit(LIMITS,",
        )],
        disturbance: Disturbance::AllWatchesLag,
        complaint: "there was access without limits",
    },
    Mutant {
        name: "deletion from the cache",
        edits: &[
            ("session.rs", "ids.iter().map(", "ids.iter().take(0).map("),
            (
                "finalize.rs",
                "let (context, system) =",
                "let cached = session.scene().cluster.as_deref().cloned(); let (context, system) =",
            ),
            (
                "finalize.rs",
                "cluster: cluster.as_ref().map(Stored::of),",
                "cluster: cached.or(cluster.as_ref().map(Stored::of)),",
            ),
        ],
        disturbance: Disturbance::ClustersLag,
        complaint: "a namespace was deleted unasked",
    },
    Mutant {
        name: "no reservation",
        edits: &[("ledger.rs", "book.limits().bind());", "book.limits().bind() && book.limits().budget.is_empty());")],
        disturbance: Disturbance::TwoLeaders,
        complaint: "the budget was exceeded",
    },
];

impl Mutant {
    pub fn is_caught(&self) -> Result<()> {
        let program = self.build().with_context(|| format!("cannot build the mutant: {}", self.name))?;
        match Disturber::start(&program).and_then(|disturber| disturber.disturb(self.disturbance)) {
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
