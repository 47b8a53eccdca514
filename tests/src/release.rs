//! An earlier release, built from this repository's history.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use crate::controller::{PROFILE, built};
use crate::process::run;
use crate::workspace;

const COMMIT_OF_0_5_0: &str = "b4a4db8";

pub struct Release {
    pub program: PathBuf,
    /// The folder of its chart.
    pub chart: String,
}

impl Release {
    pub fn v0_5_0() -> Result<Self> {
        let target = workspace().join("target");
        let (source, archive) = (target.join("0.5.0"), target.join("0.5.0.tar"));
        fs::create_dir_all(&source)?;
        let lock = File::create(target.join("0.5.0.lock"))?;
        lock.lock()?;
        // Under another name it can share the compiled dependencies without taking the place of today's program.
        let main = source.join("federation-controller/src/bin/released.rs");
        if !main.exists() {
            let mut git = Command::new("git");
            run(git.current_dir(workspace()).args(["archive", COMMIT_OF_0_5_0, "--output"]).arg(&archive)).with_context(
                || format!("this checkout lacks commit {COMMIT_OF_0_5_0}, release 0.5.0; if it is shallow, run: git fetch --unshallow"),
            )?;
            run(Command::new("tar").arg("-xf").arg(&archive).current_dir(&source))?;
            fs::copy(source.join("federation-controller/src/main.rs"), main)?;
        }
        // With today's feature, most of those dependencies are the same.
        let build = format!(
            "build --quiet --locked --workspace --bin released --features serde_json/raw_value --profile {PROFILE} --target-dir .."
        );
        let chart = source.join("charts/federation-controller").display().to_string();
        Ok(Self { program: built(&source, &build)?, chart })
    }
}
