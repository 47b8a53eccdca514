//! Starts a ColdFront with the plugin, for a person to try.

use std::thread::sleep;
use std::time::Duration;

use anyhow::{Result, bail};
use clap::Parser;
use federation_e2e::coldfront::Centre;
use federation_tests::process::Daemon;

/// Starts a private control plane, and a ColdFront with sample data that is connected to it. Ctrl-C removes both.
#[derive(Parser)]
#[command(name = "cargo coldfront", bin_name = "cargo coldfront")]
struct Cli {}

fn main() -> Result<()> {
    Cli::parse();
    println!("Starting a control plane, and then ColdFront");
    let centre = Centre::start()?;
    println!(
        "The site admin's kubeconfig is {}",
        centre.site.admin.kubeconfig()
    );
    let mut serve = centre.command("python -u sample/serve.py")?;
    let mut server = Daemon::spawn(&mut serve, centre.site.scratch.path(), "coldfront")?;
    let mut shown = 0;
    loop {
        let status = server.exit_status();
        let log = server.log();
        print!("{}", log.get(shown..).unwrap_or_default());
        shown = log.len();
        if let Some(status) = status {
            bail!("ColdFront has ended with {status}");
        }
        sleep(Duration::from_millis(200));
    }
}
