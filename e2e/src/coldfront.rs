//! Runs the ColdFront plugin's tools, in an environment that uv makes and keeps.

use std::process::Command;

use anyhow::{Context, Result};
use federation_tests::controller::binary;
use federation_tests::process::{Daemon, Scratch};
use federation_tests::programs::program;
use federation_tests::wait::{PATIENCE, within};
use federation_tests::{Controller, Options, Site, workspace};

/// A site with personal logins, as the plugin needs one.
pub struct Centre {
    controller: Controller,
    pub site: Site,
    issuer: Issuer,
}

/// An OpenID Connect provider on loopback.
struct Issuer {
    _daemon: Daemon,
    _scratch: Scratch,
    url: String,
    certificate: String,
}

impl Centre {
    pub fn start() -> Result<Self> {
        let issuer = Issuer::start()?;
        let login = format!(
            "--oidc-issuer-url={} --oidc-client-id=kubernetes",
            issuer.url
        );
        let mut options = Options::with_idle_nodes(&Vec::from_iter(login.split(' ')));
        options.api_server_flags.extend([
            format!("--oidc-ca-file={}", issuer.certificate),
            "--oidc-username-prefix=oidc:".into(),
        ]);
        let site = Site::start(&options)?;
        Ok(Self {
            controller: site.controller(&format!("--site-name north {login}")),
            site,
            issuer,
        })
    }

    /// A program of the plugin's environment, such as `pytest`, which is told of this site. The line is split at spaces.
    pub fn command(&self, line: &str) -> Result<Command> {
        let mut command = in_environment(line)?;
        command
            .env("SITE_KUBECONFIG", self.site.admin.kubeconfig())
            .env("SITE_CONTROLLER_PID", self.controller.pid().to_string())
            .env("SITE_ISSUER_CA", &self.issuer.certificate)
            .env("FEDERATION_CONTROLLER", binary()?)
            .env("KUBECTL", program("kubectl")?)
            .env("TMPDIR", self.site.scratch.path());
        Ok(command)
    }
}

impl Issuer {
    fn start() -> Result<Self> {
        let scratch = Scratch::new()?;
        let stem = scratch.path().join("issuer");
        let mut command = in_environment("python sample/issuer.py")?;
        let mut daemon = Daemon::spawn(command.arg(&stem), scratch.path(), "issuer")?;
        let address = |log: &str| {
            let mut lines = log.split_inclusive('\n');
            lines.find_map(|it| Some(it.strip_prefix("https://")?.strip_suffix('\n')?.to_owned()))
        };
        // The first run also makes the environment.
        within(10 * PATIENCE, "the provider starts or ends", || {
            address(&daemon.log()).is_some() || daemon.exit_status().is_some()
        })?;
        let host = address(&daemon.log())
            .with_context(|| format!("the provider has ended: {}", daemon.tail()))?;
        Ok(Self {
            url: format!("https://{host}"),
            certificate: format!("{}.crt", stem.display()),
            _daemon: daemon,
            _scratch: scratch,
        })
    }
}

fn in_environment(line: &str) -> Result<Command> {
    let mut command = Command::new(workspace().join("integrations/coldfront/run"));
    command
        .args(line.split(' '))
        .env("UV", program("uv")?)
        .env_remove("KUBECONFIG")
        // Without bytecode each Python process compiles Django and the Kubernetes client again.
        .env_remove("PYTHONDONTWRITEBYTECODE");
    Ok(command)
}
