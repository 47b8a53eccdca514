//! Finds the programs: in `KUBEBUILDER_ASSETS`, or else in pinned conda-forge packages or Go modules.

pub mod features;
pub mod go;

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use rattler_conda_types::{Channel, ChannelConfig, Subdir};
use rattler_package_streaming::read::{extract_conda_via_streaming, extract_tar_bz2};

/// Each line has a package's file and its SHA-256.
const PINS: &str = include_str!("../packages.txt");

/// The minor release of Kubernetes to run, such as `1.34`.
pub fn kubernetes_version() -> String {
    env::var("KUBERNETES_VERSION")
        .ok()
        .filter(|version| !version.is_empty())
        .unwrap_or_else(|| "1.34".into())
}

/// Whether the Kubernetes to run is release 1.`minor` or a later one.
pub fn kubernetes_is_at_least(minor: u32) -> bool {
    let version = kubernetes_version();
    let running = version.strip_prefix("1.").and_then(|it| it.parse().ok());
    running.is_some_and(|running: u32| running >= minor)
}

/// The path of a program, which is downloaded or built if need be. `helm` is Helm 4, and `helm3` Helm 3.
pub fn program(name: &str) -> Result<PathBuf> {
    let kubernetes = |part| format!("kubernetes-{part}-{}.", kubernetes_version());
    let (package, is_asset) = match name {
        "kube-apiserver" | "kube-controller-manager" => (kubernetes("server"), true),
        "kubectl" => (kubernetes("client"), true),
        "etcd" => ("etcd-".into(), true),
        "etcdctl" => ("etcd-".into(), false),
        "helm" => ("kubernetes-helm-4.".into(), true),
        "helm3" => ("kubernetes-helm-3.".into(), false),
        "kube-scheduler" => (kubernetes("server"), false),
        "kubelet" | "kube-proxy" => (kubernetes("node"), false),
        "promtool" => ("prometheus-".into(), false),
        other => (format!("{other}-"), false),
    };
    if let Some(folder) = env::var_os("KUBEBUILDER_ASSETS").filter(|folder| !folder.is_empty()) {
        let path = std::path::absolute(Path::new(&folder).join(name))?;
        if path.is_file() {
            return Ok(path);
        }
        ensure!(
            !is_asset,
            "KUBEBUILDER_ASSETS has no {name}: add it to {folder:?}, or unset the variable to have it downloaded"
        );
    }
    let module = if ["server", "client", "node"]
        .map(kubernetes)
        .contains(&package)
    {
        format!("kubernetes-{}", kubernetes_version())
    } else {
        name.into()
    };
    if let Some(module) = go::Module::find(&module) {
        return module.program(name);
    }
    let Some((file, checksum)) = PINS
        .lines()
        .filter_map(|line| line.split_once(' '))
        .find(|(file, _)| file.starts_with(&package))
    else {
        bail!("no package of {name} is pinned; KUBERNETES_VERSION can be 1.30, 1.34, 1.36 or 1.37");
    };
    Ok(cached(file, |out| unpack(file, checksum, out))
        .with_context(|| format!("cannot get {file} from conda-forge"))?
        .join("bin")
        .join(name.trim_end_matches('3')))
}

/// A folder of the cache. If it is not there yet, one process has `fill` make it while the others wait.
fn cached(name: &str, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let cache = dirs::cache_dir()
        .context("there is no cache folder")?
        .join("federation-controller");
    let folder = cache.join(name);
    fs::create_dir_all(&cache)?;
    let lock = File::create(cache.join(format!("{name}.lock")))?;
    lock.lock()?;
    if !folder.is_dir() {
        // What an interrupted attempt leaves here is replaced by the next.
        let partial = cache.join(format!("{name}.partial"));
        let _ = fs::remove_dir_all(&partial);
        fill(&partial)?;
        fs::rename(partial, &folder)?;
    }
    Ok(folder)
}

fn unpack(file: &str, checksum: &str, out: &Path) -> Result<()> {
    ensure!(
        cfg!(all(target_os = "linux", target_arch = "x86_64")),
        "the pinned packages are for Linux on x86-64; set KUBEBUILDER_ASSETS"
    );
    let channel = Channel::from_name(
        "conda-forge",
        &ChannelConfig::default_with_root_dir(out.into()),
    );
    crate::use_ring();
    let response = reqwest::blocking::get(channel.platform_url(Subdir::Linux64).join(file)?)?
        .error_for_status()?;
    let style = ProgressStyle::with_template("{msg:44!} {wide_bar} {bytes:>10}/{total_bytes}")?;
    let bar = ProgressBar::new(response.content_length().unwrap_or_default())
        .with_style(style)
        .with_message(file.to_owned());
    let download = bar.wrap_read(response);
    let extracted = if file.ends_with(".conda") {
        extract_conda_via_streaming(download, out)
    } else {
        extract_tar_bz2(download, out)
    }?;
    bar.finish();
    ensure!(
        hex::encode(extracted.sha256) == checksum,
        "its checksum is not the pinned one"
    );
    Ok(())
}
