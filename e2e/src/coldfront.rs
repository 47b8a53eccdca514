//! Runs the ColdFront plugin's tools, in an environment that uv makes and keeps.

use std::process::Command;

use anyhow::Result;
use federation_tests::controller::binary;
use federation_tests::programs::program;
use federation_tests::{Controller, Site, workspace};

/// A site with personal logins, as the plugin needs one.
pub struct Centre {
    controller: Controller,
    pub site: Site,
}

impl Centre {
    pub fn start() -> Self {
        let site = Site::private();
        let flags = "--site-name north --oidc-issuer-url https://login.example.org --oidc-client-id kubernetes";
        Self {
            controller: site.controller(flags),
            site,
        }
    }

    /// A program of the plugin's environment, such as `pytest`, which is told of this site. The line is split at spaces.
    pub fn command(&self, line: &str) -> Result<Command> {
        let mut command = Command::new(workspace().join("integrations/coldfront/run"));
        command
            .args(line.split(' '))
            .env("UV", program("uv")?)
            .env_remove("KUBECONFIG")
            // Without bytecode each Python process compiles Django and the Kubernetes client again.
            .env_remove("PYTHONDONTWRITEBYTECODE")
            .env("SITE_KUBECONFIG", self.site.admin.kubeconfig())
            .env("FEDERATION_CONTROLLER", binary()?)
            .env("SITE_CONTROLLER_PID", self.controller.pid().to_string())
            .env("TMPDIR", self.site.scratch.path());
        Ok(command)
    }
}
