//! Builds the programs that conda-forge lacks. Each folder of `tests/go` is a Go module that names them as its tools.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::cached;
use crate::process::run;

/// A folder of `tests/go`.
pub struct Module {
    name: String,
    folder: PathBuf,
}

impl Module {
    pub fn find(name: &str) -> Option<Self> {
        let folder = crate::workspace().join("tests/go").join(name);
        let name = name.to_owned();
        folder.is_dir().then_some(Self { name, folder })
    }

    /// The path of one of the module's tools. The first call builds them all, and so does the first after the module changes.
    pub fn program(&self, name: &str) -> Result<PathBuf> {
        let manifest = fs::read_to_string(self.folder.join("go.mod"))?;
        let checksums = fs::read_to_string(self.folder.join("go.sum"))?;
        let linker_flags = linker_flags(&manifest);
        let mut hasher = DefaultHasher::new();
        (&manifest, &checksums, &linker_flags).hash(&mut hasher);
        let key = format!("{}-{:016x}", self.name, hasher.finish());
        let path = cached(&key, |out| self.build(&linker_flags, out))
            .with_context(|| format!("cannot build {name} from tests/go/{}", self.name))?
            .join(name);
        ensure!(
            path.is_file(),
            "{name} is not among the tools of tests/go/{}/go.mod",
            self.name
        );
        Ok(path)
    }

    /// The folder in which Go keeps a dependency, such as `sigs.k8s.io/kueue`, at the pinned version.
    pub fn source_of(&self, dependency: &str) -> Result<PathBuf> {
        let answer = run(self.go()?.args(["mod", "download", "-json", dependency]))?;
        let answer: Value = serde_json::from_str(&answer)?;
        Ok(answer["Dir"].as_str().context("Go names no folder")?.into())
    }

    fn build(&self, linker_flags: &str, out: &Path) -> Result<()> {
        let mut go = self.go()?;
        eprintln!("Building tests/go/{}, which takes minutes.", self.name);
        fs::create_dir(out)?;
        // Without debug information, and with fewer garbage collections, the build is much quicker.
        go.env("CGO_ENABLED", "0").env("GOGC", "400");
        go.args(["build", "-buildvcs=false", "-gcflags=all=-dwarf=false"]);
        go.args(["-ldflags", linker_flags, "-o"]).arg(out);
        run(go.arg("tool")).map(drop)
    }

    fn go(&self) -> Result<Command> {
        ensure!(
            run(Command::new("go").arg("version")).is_ok(),
            "this needs Go 1.26 or later, and there is no `go` on the PATH"
        );
        let mut go = Command::new("go");
        go.current_dir(&self.folder).env("GOWORK", "off");
        Ok(go)
    }
}

/// Kubernetes' programs learn their version from the linker. Without it they report v0.0.0, and Helm refuses the chart.
fn linker_flags(manifest: &str) -> String {
    let mut flags = String::from("-s -w");
    let version = manifest
        .split_whitespace()
        .skip_while(|&word| word != "k8s.io/kubernetes")
        .nth(1);
    if let Some(version) = version {
        let minor = version.split('.').nth(1).unwrap_or_default();
        for package in ["k8s.io/component-base", "k8s.io/client-go/pkg"] {
            for (name, value) in [("Version", version), ("Major", "1"), ("Minor", minor)] {
                flags += &format!(" -X {package}/version.git{name}={value}");
            }
        }
    }
    flags
}
