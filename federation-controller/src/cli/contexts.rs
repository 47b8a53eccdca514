//! `--all-contexts`: one question to every site in the kubeconfig.

use std::fmt;
use std::process::ExitCode;

use anyhow::Result;
use futures::future::join_all;
use kube::Config;
use serde::Serialize;
use serde_json::{Value, json};

use super::output::harmless;
use super::site::Site;
use crate::runtime::client::{Connection, address};
use crate::runtime::failure::describe;

/// Each list is in the order of the kubeconfig.
pub struct Answers<T> {
    /// With the name of the context.
    pub reached: Vec<(String, T)>,
    pub failed: Vec<Failure>,
}

impl<T> Answers<T> {
    pub fn exit_code(&self) -> ExitCode {
        if self.failed.is_empty() {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        }
    }
}

#[derive(Clone, Serialize)]
pub struct Failure {
    pub context: String,
    pub error: String,
}

impl Failure {
    fn new(context: String, error: &anyhow::Error) -> Self {
        Self {
            context,
            error: describe(&**error).lines().next().unwrap_or_default().into(),
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", harmless(&self.context), harmless(&self.error))
    }
}

/// The contexts that name one server with the same credentials.
struct Target {
    context: String,
    identity: Value,
    config: Config,
    namespaces: Vec<String>,
}

/// Asks all sites at once. Fails only if the kubeconfig cannot be read.
pub async fn ask_all<T>(
    connection: &Connection,
    controller_namespace: &str,
    ask: impl AsyncFn(&Site) -> Result<T>,
) -> Result<Answers<T>> {
    let mut targets = Vec::new();
    let mut answers = Answers {
        reached: Vec::new(),
        failed: Vec::new(),
    };
    for (context, connection) in connection.each_context()? {
        match connection.config().await {
            Ok(config) => add(&mut targets, context, config),
            Err(error) => answers.failed.push(Failure::new(context, &error)),
        }
    }
    let ask_one = async |target: &Target| {
        let mut site = Site::open(target.config.clone(), controller_namespace.into()).await?;
        site.namespaces.clone_from(&target.namespaces);
        ask(&site).await
    };
    let outcomes = join_all(targets.iter().map(ask_one)).await;
    for (target, outcome) in targets.into_iter().zip(outcomes) {
        match outcome {
            Ok(answer) => answers.reached.push((target.context, answer)),
            Err(error) => answers.failed.push(Failure::new(target.context, &error)),
        }
    }
    Ok(answers)
}

fn add(targets: &mut Vec<Target>, context: String, config: Config) {
    let identity = json!([
        address(&config),
        config.proxy_url.as_ref().map(ToString::to_string),
        config.auth_info
    ]);
    let namespace = config.default_namespace.clone();
    let Some(known) = targets
        .iter_mut()
        .find(|target| target.identity == identity)
    else {
        targets.push(Target {
            context,
            identity,
            config,
            namespaces: vec![namespace],
        });
        return;
    };
    // Of `G` and `G@SITE`, only the second says which site it is.
    if context.starts_with(&format!("{}@", known.context)) {
        known.context = context;
    }
    if !known.namespaces.contains(&namespace) {
        known.namespaces.push(namespace);
    }
}
