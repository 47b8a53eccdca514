//! The real controller, as a process under the chart's account.

use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{LazyLock, OnceLock};

use anyhow::{Context, Result, anyhow};
use reqwest::blocking::Client;
use serde_json::Value;

use crate::actor::Actor;
use crate::process::{Daemon, cargo, free_port, run};
use crate::wait::{PATIENCE, within};

/// Programs are built as the code that asks for them was.
pub const PROFILE: &str = if cfg!(debug_assertions) {
    "dev"
} else {
    "release"
};

/// The program under test: `FEDERATION_CONTROLLER`, or else a fresh build of the checkout.
pub fn binary() -> Result<PathBuf> {
    static BUILT: OnceLock<Result<PathBuf, String>> = OnceLock::new();
    let build = || {
        built(
            crate::workspace(),
            &format!("build --quiet --workspace --bin federation-controller --profile {PROFILE}"),
        )
        .map_err(|error| format!("{error:#}"))
    };
    match std::env::var_os("FEDERATION_CONTROLLER") {
        Some(path) => Ok(std::path::absolute(path)?),
        None => BUILT
            .get_or_init(build)
            .clone()
            .map_err(|error| anyhow!(error)),
    }
}

/// Runs a cargo command that builds one program in `folder`, and returns the program's path.
pub fn built(folder: &Path, line: &str) -> Result<PathBuf> {
    let mut words = line.split_whitespace();
    let mut cargo = cargo();
    cargo
        .args(words.next())
        .arg("--message-format=json-render-diagnostics")
        .args(words);
    let messages = run(cargo.current_dir(folder).stderr(Stdio::inherit()))
        .map_err(|_| anyhow!("cargo {line} failed"))?;
    let mut messages = messages
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok());
    messages
        .find_map(|message| message["executable"].as_str().map(PathBuf::from))
        .context("cargo built no program")
}

pub struct Controller {
    daemon: Daemon,
    pub address: String,
}

impl Controller {
    /// Starts `command`, which is [`Self::command`] with whatever was added to it.
    pub fn spawn(command: &mut Command) -> Result<Self> {
        let address = format!("127.0.0.1:{}", free_port());
        let folder = command.get_current_dir().context("no folder")?.to_owned();
        let daemon = Daemon::spawn(command.args(["--listen", &address]), &folder, "controller")?;
        let mut controller = Self { daemon, address };
        within(PATIENCE, "it serves its port, or has ended", || {
            controller.fetch("/healthz").is_ok() || controller.exit_status().is_some()
        })?;
        Ok(controller)
    }

    /// With the address for kubeconfigs, as the README's install gives it.
    pub fn command(account: &Actor) -> Result<Command> {
        let mut command = Self::command_with_defaults(account)?;
        command.args(["--api-server-url", &account.endpoint.url]);
        Ok(command)
    }

    pub fn command_with_defaults(account: &Actor) -> Result<Command> {
        let mut command = account.command(binary()?);
        command.args(cfg!(debug_assertions).then_some("-v=4"));
        Ok(command)
    }

    pub fn ready(self) -> Result<Self> {
        within(PATIENCE, "the controller is ready", || {
            self.fetch("/readyz")
        })
        .with_context(|| self.tail())?;
        Ok(self)
    }

    /// The body of a page on the admin port, as an error unless the status is 200.
    pub fn fetch(&self, path: &str) -> Result<String, String> {
        // It keeps no connection, so a process that has ended is seen to refuse.
        static CLIENT: LazyLock<Client> = LazyLock::new(|| {
            let client = crate::http().pool_max_idle_per_host(0).build();
            client.expect("an HTTP client")
        });
        let response = CLIENT
            .get(format!("http://{}{path}", self.address))
            .send()
            .map_err(|error| error.to_string())?;
        let is_ok = response.status().is_success();
        let body = response.text().unwrap_or_default();
        if is_ok { Ok(body) } else { Err(body) }
    }

    /// The sum of the series whose name and labels begin so, without the common prefix. It panics if there is no such series.
    #[track_caller]
    pub fn metric(&self, start: &str) -> f64 {
        match self.try_metric(start) {
            Some(sum) => sum,
            None => panic!("there is no metric {start}"),
        }
    }

    /// Likewise, for a wait on a series that may not exist yet. It panics if the process is gone.
    pub fn try_metric(&self, start: &str) -> Option<f64> {
        let page = self.fetch("/metrics").expect("the metrics");
        let start = format!("federation_controller_{start}");
        let value = |line: &str| {
            let number = line.rsplit(' ').next().unwrap_or_default();
            number.parse::<f64>().expect(line)
        };
        page.lines()
            .filter(|line| line.starts_with(&start))
            .map(value)
            .reduce(|sum, value| sum + value)
    }

    pub fn shards_held(&self) -> usize {
        self.metric("shard_held") as usize
    }

    /// The most memory that the process has had resident, in MiB.
    pub fn peak_memory(&self) -> f64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.pid()))
            .expect("a running process");
        let kibibytes = status.lines().find_map(|line| {
            line.strip_prefix("VmHWM:")?
                .split_whitespace()
                .next()?
                .parse::<f64>()
                .ok()
        });
        kibibytes.expect("VmHWM") / 1024.0
    }

    /// How many of its sockets are connected to the port of this URL.
    pub fn connections_to(&self, url: &str) -> usize {
        let port: u16 = url
            .rsplit(':')
            .next()
            .and_then(|port| port.parse().ok())
            .expect("a URL with a port");
        let process = Path::new("/proc").join(self.pid().to_string());
        let descriptors = std::fs::read_dir(process.join("fd")).expect("a running process");
        let files: Vec<_> = descriptors
            .filter_map(|file| std::fs::read_link(file.ok()?.path()).ok())
            .collect();
        let is_counted = |line: &&str| {
            let columns: Vec<_> = line.split_whitespace().collect();
            let remote = columns[2];
            let inode = columns[9];
            remote.ends_with(&format!(":{port:04X}"))
                && files.contains(&format!("socket:[{inode}]").into())
        };
        std::fs::read_to_string(process.join("net/tcp"))
            .expect("a running process")
            .lines()
            .filter(is_counted)
            .count()
    }

    /// Sends SIGTERM, and says whether the exit was clean.
    pub fn stop(mut self) -> bool {
        self.signal("TERM");
        crate::eventually("the controller exits", || self.exit_status()).success()
    }
}

impl Deref for Controller {
    type Target = Daemon;

    fn deref(&self) -> &Daemon {
        &self.daemon
    }
}

impl DerefMut for Controller {
    fn deref_mut(&mut self) -> &mut Daemon {
        &mut self.daemon
    }
}

impl Drop for Controller {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- the controller's log ends:\n{}", self.tail());
        }
    }
}
