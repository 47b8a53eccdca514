//! The program: both controllers, or one of the admin's commands.

#[cfg(test)]
mod any_input;
mod calendar;
mod check;
mod contexts;
mod inventory;
mod kubeconfig;
mod migrate;
mod output;
mod page;
mod preview;
mod reclaim;
mod release;
mod remove_ingress;
mod revoke;
mod rights;
mod run;
mod site;
mod status;
mod suspension;
mod target;
mod usage;
mod workloads;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use self::output::{harmless, print_aside};
use self::site::Site;
use self::suspension::{resume, suspend};
use self::target::Change;
use crate::runtime::client::Connection;
use crate::runtime::failure::describe;

const PLUGIN: &str = "kubectl-federation";

/// Lends part of a Kubernetes cluster to a federation such as SLATE.
/// With no command it runs both controllers.
#[derive(Parser)]
#[command(version, max_term_width = 100, args_override_self = true)]
struct Cli {
    #[command(flatten)]
    connection: Connection,
    /// Where the controller's account and Leases are
    #[arg(long, global = true, value_name = "NS", default_value = "kube-system")]
    controller_namespace: String,
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    run: run::Args,
}

#[derive(Subcommand)]
enum Command {
    /// Show each federation and group at a glance
    Status(status::Args),
    /// List what a policy would refuse, and its holes. Changes nothing, and exits with 2 if it finds any
    Check(check::Args),
    /// Report hours of use by group
    Usage(usage::Args),
    /// Show who holds how much of the budget and when, what is free, and where a request would fit
    Calendar(calendar::Args),
    /// Lower a federation's budget, and wait until the hardware is back
    Reclaim(reclaim::Args),
    /// Print a group's kubeconfig, or the federation's own
    Kubeconfig(kubeconfig::Args),
    /// Replace a token, and kill every old copy
    Revoke(Change),
    /// Take access away, without deleting anything
    Suspend(Change),
    /// Lift a suspension
    Resume(Change),
    /// Take a site over from the Go or the NRP controller
    Migrate(migrate::Args),
    /// Remove the finalizers, so that the CRDs can go and all data stays
    Release(release::Args),
    /// Delete the ingress-nginx that slate cluster create has put in a federation's namespace
    RemoveIngress(remove_ingress::Args),
    /// Print a completion script
    Completions { shell: clap_complete::Shell },
}

/// Runs the program with the process's arguments.
pub fn main() -> ExitCode {
    #[expect(
        deprecated,
        reason = "ring is kube's provider, and needs no more than a C compiler"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let matches = definition().try_get_matches_from(std::env::args_os().map(with_two_dashes));
    let cli = match matches.and_then(|matches| Cli::from_arg_matches(&matches)) {
        Ok(cli) => cli,
        Err(error) => {
            let _ = error.print();
            // As with kubectl, every failure is 1.
            return ExitCode::from(u8::from(error.use_stderr()));
        }
    };
    let outcome = dispatch(cli);
    if crate::object::unreadable_count() > 0 {
        print_aside(
            "warning: parts of some objects could not be read, so something may be missing above. A later release of federation-controller may read them.\n",
        );
    }
    outcome.unwrap_or_else(|error| {
        let cause = harmless(describe(&*error).lines().next().unwrap_or_default());
        print_aside(&format!("error: {cause}\n"));
        ExitCode::FAILURE
    })
}

fn dispatch(cli: Cli) -> Result<ExitCode> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let Some(command) = cli.command else {
        return run::run(&runtime, &cli.connection, cli.controller_namespace, cli.run)
            .map(|()| ExitCode::SUCCESS);
    };
    let site = Site::connect(&cli.connection, cli.controller_namespace.clone());
    runtime.block_on(async {
        let done = match command {
            Command::Check(args) => return check::run(&site.await?, args).await,
            Command::Status(args) => {
                return status::run(&cli.connection, &cli.controller_namespace, args).await;
            }
            Command::Usage(args) => {
                return usage::run(&cli.connection, &cli.controller_namespace, args).await;
            }
            Command::Calendar(args) => {
                return calendar::run(&cli.connection, &cli.controller_namespace, args).await;
            }
            Command::Reclaim(args) => reclaim::run(&site.await?, args).await,
            Command::Kubeconfig(args) => kubeconfig::run(&site.await?, args).await,
            Command::Revoke(change) => revoke::run(&site.await?, &change).await,
            Command::Suspend(change) => suspend::run(&site.await?, &change).await,
            Command::Resume(change) => resume::run(&site.await?, &change).await,
            Command::Migrate(args) => migrate::run(&site.await?, args).await,
            Command::Release(args) => release::run(&site.await?, args).await,
            Command::RemoveIngress(args) => remove_ingress::run(&site.await?, args).await,
            Command::Completions { shell } => {
                let mut script = Vec::new();
                let mut definition = definition();
                let name = definition.get_name().to_owned();
                clap_complete::generate(shell, &mut definition, name, &mut script);
                output::print(&String::from_utf8_lossy(&script))
            }
        };
        done.map(|()| ExitCode::SUCCESS)
    })
}

/// As a plugin the program has only the commands: `kubectl federation` must never start a controller.
fn definition() -> clap::Command {
    let is_plugin = std::env::args_os().next().is_some_and(|path| {
        Path::new(&path)
            .file_stem()
            .is_some_and(|name| name == PLUGIN)
    });
    if !is_plugin {
        return Cli::command();
    }
    let command = Cli::command()
        .name(PLUGIN)
        .bin_name("kubectl federation")
        .about("Looks after the federations at a site");
    command
        .subcommand_required(true)
        .arg_required_else_help(true)
        .mut_args(|arg| {
            if arg.is_global_set() {
                arg
            } else {
                arg.hide(true)
            }
        })
}

/// Programs in Go take `-kubeconfig` for `--kubeconfig`.
fn with_two_dashes(argument: OsString) -> OsString {
    let name = argument
        .to_str()
        .and_then(|text| text.strip_prefix('-')?.split('=').next());
    if name.is_some_and(|name| {
        Cli::command()
            .get_arguments()
            .any(|known| known.get_long() == Some(name))
    }) {
        return [OsString::from("-"), argument].into_iter().collect();
    }
    argument
}
