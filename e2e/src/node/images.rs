//! Builds the images with no registry and no daemon, and hands them to containerd.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use federation_tests::process::run;
use federation_tests::workspace;

use super::file;

pub const CONTROLLER: &str = "localhost/federation-controller";
pub const PEER: &str = "localhost/peer:1";
pub const PAUSE: &str = "localhost/pause:1";

pub fn build(binary: &Path, scratch: &Path) -> Result<()> {
    let compiled = scratch.join("compiled");
    fs::create_dir_all(compiled.join("root-fs"))?;
    fs::copy(binary, compiled.join("root-fs/federation-controller"))?;
    let context = format!("--build-context=compile={}", compiled.display());
    import(
        &format!("{CONTROLLER}:{}", env!("CARGO_PKG_VERSION")),
        &workspace().join("Dockerfile"),
        &compiled,
        &[&context],
    )?;
    compile(PAUSE, "pause", scratch)?;
    compile(PEER, "peer", scratch)
}

/// Where the host has one of the C programs.
pub fn compiled(name: &str, scratch: &Path) -> PathBuf {
    scratch.join(name).join(name)
}

/// An image that holds only one of the C programs in `e2e/node`.
fn compile(image: &str, name: &str, scratch: &Path) -> Result<()> {
    let folder = scratch.join(name);
    fs::create_dir(&folder)?;
    run(Command::new("cc")
        .args(["-static", "-Wall", "-Wextra", "-Werror", "-o"])
        .arg(compiled(name, scratch))
        .arg(file(&format!("{name}.c"))))?;
    fs::write(
        folder.join("Dockerfile"),
        format!("FROM scratch\nCOPY {name} /\nUSER 65535\nENTRYPOINT [\"/{name}\"]\n"),
    )?;
    import(image, &folder.join("Dockerfile"), &folder, &[])
}

fn import(image: &str, dockerfile: &Path, context: &Path, flags: &[&str]) -> Result<()> {
    let buildah = || {
        let mut command = Command::new("buildah");
        command
            .env("STORAGE_DRIVER", "vfs")
            .env("BUILDAH_ISOLATION", "chroot");
        command
    };
    let archive = context.with_extension("tar");
    run(buildah()
        .args(["build", "--pull-never", "--tag", image])
        .args(flags)
        .arg("--file")
        .arg(dockerfile)
        .arg(context))?;
    run(buildah().args([
        "push",
        image,
        &format!("docker-archive:{}:{image}", archive.display()),
    ]))?;
    run(Command::new("ctr")
        .args([
            "--namespace=k8s.io",
            "images",
            "import",
            "--snapshotter=native",
        ])
        .arg(&archive))?;
    println!(
        "Built {image}: {:.1} MiB",
        fs::metadata(archive)?.len() as f64 / 1_048_576.0
    );
    Ok(())
}
