//! Child processes and folders that cannot outlive their owner, however it ends.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;

/// Runs a shell command when it is dropped, or when this process dies, even by SIGKILL.
struct Undertaker(Child);

impl Undertaker {
    fn new(script: &str, argument: impl AsRef<std::ffi::OsStr>) -> Result<Self> {
        // The pipe closes either way. In a group of its own the shell is spared by Ctrl-C.
        let mut shell = Command::new("sh");
        shell
            .args(["-c", &format!("read -r _; {script}"), "sh"])
            .arg(argument)
            .process_group(0);
        Ok(Self(
            shell
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()?,
        ))
    }
}

impl Drop for Undertaker {
    fn drop(&mut self) {
        drop(self.0.stdin.take());
        let _ = self.0.wait();
    }
}

/// A private temporary folder.
pub struct Scratch {
    path: PathBuf,
    _undertaker: Undertaker,
}

impl Scratch {
    pub fn new() -> Result<Self> {
        let path = tempfile::Builder::new()
            .prefix("federation-")
            .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700))
            .tempdir()?
            .keep();
        // Twice, because a process that is being killed may still add a file.
        Ok(Self {
            _undertaker: Undertaker::new(r#"rm -rf "$1"; sleep 0.1; rm -rf "$1""#, &path)?,
            path,
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Writes a file, and returns its path.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.path.join(name);
        fs::write(&path, content).expect("the scratch folder is writable");
        path.display().to_string()
    }
}

/// A program that runs in the background, with its output in a file.
pub struct Daemon {
    child: Child,
    log: PathBuf,
    undertaker: Option<Undertaker>,
}

impl Daemon {
    pub fn spawn(command: &mut Command, folder: &Path, name: &str) -> Result<Self> {
        let (file, log) = tempfile::Builder::new()
            .prefix(name)
            .suffix(".log")
            .tempfile_in(folder)?
            .keep()?;
        let child = command
            .stdin(Stdio::null())
            .stdout(File::try_clone(&file)?)
            .stderr(file)
            .process_group(0)
            .spawn()
            .with_context(|| format!("cannot start {name}"))?;
        Ok(Self {
            undertaker: Some(Undertaker::new(
                r#"kill -s KILL -- "-$1""#,
                child.id().to_string(),
            )?),
            child,
            log,
        })
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap_or_default()
    }

    /// The last lines of the log.
    pub fn tail(&self) -> String {
        let log = self.log();
        let lines: Vec<_> = log.lines().collect();
        lines[lines.len().saturating_sub(25)..].join("\n")
    }

    /// User and system time, in seconds.
    pub fn cpu_time(&self) -> f64 {
        let stat =
            fs::read_to_string(format!("/proc/{}/stat", self.pid())).expect("a running process");
        stat.split(' ')
            .skip(13)
            .take(2)
            .filter_map(|ticks| ticks.parse::<f64>().ok())
            .sum::<f64>()
            / 100.0
    }

    /// Sends a signal such as `TERM` or `STOP`.
    pub fn signal(&self, name: &str) {
        signal(self.pid(), name);
    }

    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        let status = self.child.try_wait().ok()??;
        // Its id is free for reuse now, so nothing may be sent to it later.
        if let Some(mut undertaker) = self.undertaker.take() {
            let _ = undertaker.0.kill();
        }
        Some(status)
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        drop(self.undertaker.take());
        let _ = self.child.wait();
    }
}

pub fn signal(pid: u32, name: &str) {
    let _ = Command::new("sh")
        .args(["-c", r#"kill -s "$0" "$1""#, name, &pid.to_string()])
        .status();
}

/// A port below the range from which the kernel picks for outgoing connections. None is given twice, since its
/// taker may not be listening yet.
pub fn free_port() -> u16 {
    static GIVEN: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());
    std::iter::repeat_with(|| rand::random_range(10_000..30_000))
        .find(|&port| GIVEN.lock().insert(port) && TcpListener::bind(("127.0.0.1", port)).is_ok())
        .expect("an endless search")
}

/// Runs a command to its end. Gives its output, or an error with all that it printed.
pub fn run(command: &mut Command) -> Result<String> {
    let output = command
        .output()
        .with_context(|| format!("cannot run {:?}", command.get_program()))?;
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    ensure!(
        output.status.success(),
        "{}",
        format!("{stdout}{stderr}").trim_end()
    );
    Ok(stdout)
}

/// Cargo, without the variables that it set for us: build scripts would see a change and run again.
pub fn cargo() -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    let is_inherited = |name: &str| {
        [
            "CARGO_PKG_",
            "CARGO_MANIFEST_",
            "CARGO_BIN_",
            "CARGO_CRATE_",
            "OUT_DIR",
        ]
        .iter()
        .any(|prefix| name.starts_with(prefix))
    };
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_inherited))
    {
        cargo.env_remove(name);
    }
    cargo.current_dir(crate::workspace());
    cargo
}
