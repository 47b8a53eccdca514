//! The image and the chart on a one-node cluster with a real kubelet.

mod cluster;
mod images;
mod loan;
mod network;
mod story;

use std::path::Path;
use std::process::Command;

use anyhow::{Result, anyhow, ensure};
use federation_tests::controller::built;
use federation_tests::process::run;
use federation_tests::programs::program;
use federation_tests::workspace;

fn file(name: &str) -> std::path::PathBuf {
    workspace().join("e2e/node").join(name)
}

/// Fails with the reason if this host cannot run a kubelet.
pub fn check_host() -> Result<()> {
    run(Command::new(file("isolate.sh")).arg("check"))
        .map(drop)
        .map_err(|why| anyhow!("cannot run a node here: {why}"))
}

/// Gets all that needs the network, and then runs this program again with `arguments` where there is none.
pub fn isolate(profile: &str, arguments: &[&str]) -> Result<()> {
    for name in [
        "etcd",
        "kube-apiserver",
        "kubelet",
        "kubectl",
        "helm",
        "kube-router",
    ] {
        program(name)?;
    }
    // As in the Dockerfile.
    let binary = built(
        workspace(),
        &format!(
            "rustc --profile {profile} -p federation-controller --bin federation-controller -- -C target-feature=+crt-static"
        ),
    )?;
    let status = Command::new(file("isolate.sh"))
        .arg("run")
        .arg(std::env::current_exe()?)
        .args(arguments)
        .env("FEDERATION_CONTROLLER", binary)
        .status()?;
    ensure!(status.success(), "the test on a real node failed");
    Ok(())
}

/// The test itself, which must run under `isolate.sh`.
pub fn test(binary: &Path) -> Result<()> {
    let node = cluster::Node::start()?;
    images::build(binary, node.plane.scratch.path())?;
    node.join()?;
    story::play(&node.plane).inspect_err(|_| node.explain())
}
