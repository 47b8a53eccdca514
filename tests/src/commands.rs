//! Runs kubectl, Helm and the product with an actor's credentials.

use std::process::Command;

use serde_json::Value;

use crate::actor::Actor;
use crate::controller::binary;
use crate::process::run;
use crate::programs::program;

impl Actor {
    /// A program that sees this actor's kubeconfig, and nothing of the environment of whoever runs the tests.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        let home = self.endpoint.scratch.path();
        command
            .env_clear()
            .env("GOGC", "400")
            .env("HOME", home)
            .env("KUBECONFIG", self.kubeconfig())
            .env("PATH", std::env::var_os("PATH").unwrap_or_default())
            .current_dir(home);
        command
    }

    /// Runs `kubectl`, `helm`, `helm3` or `federation-controller`. The line is split at spaces.
    pub fn run(&self, line: &str) -> anyhow::Result<String> {
        run(&mut self.command_line(line)?)
    }

    pub fn command_line(&self, line: &str) -> anyhow::Result<Command> {
        let mut words = line.split_whitespace();
        let name = words.next().unwrap_or_default();
        let mut command = self.command(if name == "federation-controller" {
            binary()?
        } else {
            program(name)?
        });
        command.args(words);
        Ok(command)
    }

    /// What a command of the product's prints when it succeeds, with its wrapping undone.
    #[track_caller]
    pub fn says(&self, line: &str) -> String {
        self.run(&format!("federation-controller {line}"))
            .expect(line)
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// The messages of what `check` finds under one rule.
    #[track_caller]
    pub fn findings(&self, arguments: &str, rule: &str) -> Vec<String> {
        let line = format!("federation-controller check -o json {arguments}");
        let output = self.command_line(&line).and_then(|mut it| Ok(it.output()?));
        let report: Value =
            serde_json::from_slice(&output.expect("it starts").stdout).expect(&line);
        let all = report["findings"].as_array().expect("findings").iter();
        all.filter(|finding| finding["rule"] == rule)
            .map(|finding| {
                format!(
                    "{}: {}",
                    crate::text(&finding["name"]),
                    crate::text(&finding["message"])
                )
            })
            .collect()
    }

    /// The one line with which it fails.
    #[track_caller]
    pub fn fails(&self, line: &str) -> String {
        let mut command = self
            .command_line(&format!("federation-controller {line}"))
            .expect("the program");
        let output = command.output().expect("it starts");
        let error = String::from_utf8_lossy(&output.stderr).into_owned();
        assert!(
            output.status.code() == Some(1)
                && error.starts_with("error: ")
                && error.lines().count() == 1,
            "{line}: {error}"
        );
        error
    }

    /// The path of a kubeconfig that `change` makes of this actor's.
    pub fn kubeconfig_with(&self, change: impl FnOnce(&mut Value)) -> String {
        let mut config = serde_saphyr::from_str(
            &std::fs::read_to_string(self.kubeconfig()).expect("the kubeconfig"),
        )
        .expect("YAML");
        change(&mut config);
        self.endpoint.scratch.write(
            &format!("kubeconfig-{:08x}", rand::random::<u32>()),
            config.to_string(),
        )
    }

    /// Runs `kubectl apply` or `kubectl create` on a manifest.
    pub fn submit(&self, verb: &str, manifest: &str) -> anyhow::Result<String> {
        let file = self.endpoint.scratch.write(
            &format!("manifest-{:08x}.yaml", rand::random::<u32>()),
            manifest,
        );
        self.run(&format!("kubectl {verb} -f {file}"))
    }
}
