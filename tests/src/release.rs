//! An earlier release, built from this repository's history.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::controller::{PROFILE, built};
use crate::process::run;
use crate::workspace;

const COMMIT_OF_0_7_0: &str = "9bb3676";

pub struct Release {
    pub program: PathBuf,
    /// The folder of its chart.
    pub chart: String,
}

impl Release {
    pub fn v0_5_0() -> Result<Self> {
        // With today's feature, most of its dependencies are the same as today's.
        Self::build("0.5.0", "b4a4db8", "--features serde_json/raw_value")
    }

    pub fn v0_6_0() -> Result<Self> {
        Self::build("0.6.0", "9edca3d", "")
    }

    pub fn v0_7_0() -> Result<Self> {
        Self::build("0.7.0", COMMIT_OF_0_7_0, "")
    }

    /// The folder of its chart, with no build of its program.
    pub fn chart_of_v0_7_0() -> Result<String> {
        Ok(chart_in(&unpack("0.7.0", COMMIT_OF_0_7_0)?))
    }

    fn build(version: &str, commit: &str, flags: &str) -> Result<Self> {
        let source = unpack(version, commit)?;
        let name = program_name(version);
        let build = format!(
            "build --quiet --locked --workspace --bin {name} {flags} --profile {PROFILE} --target-dir .."
        );
        Ok(Self {
            program: built(&source, &build)?,
            chart: chart_in(&source),
        })
    }
}

/// Under another name it can share the compiled dependencies without taking the place of today's program.
fn program_name(version: &str) -> String {
    format!("release-{}", version.replace('.', "-"))
}

fn chart_in(source: &Path) -> String {
    source.join(crate::site::CHART).display().to_string()
}

/// Returns the folder of its source.
fn unpack(version: &str, commit: &str) -> Result<PathBuf> {
    let target = workspace().join("target");
    let source = target.join(version);
    let archive = target.join(format!("{version}.tar"));
    fs::create_dir_all(&source)?;
    let lock = File::create(target.join(format!("{version}.lock")))?;
    lock.lock()?;
    let name = program_name(version);
    let main = source.join(format!("federation-controller/src/bin/{name}.rs"));
    if !main.exists() {
        let mut git = Command::new("git");
        run(git.current_dir(workspace()).args(["archive", commit, "--output"]).arg(&archive)).with_context(|| {
                format!("this checkout lacks commit {commit}, release {version}; if it is shallow, run: git fetch --unshallow")
            })?;
        run(Command::new("tar")
            .arg("-xf")
            .arg(&archive)
            .current_dir(&source))?;
        fs::copy(source.join("federation-controller/src/main.rs"), main)?;
    }
    Ok(source)
}
