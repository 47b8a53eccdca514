//! Runs the image and the chart on a real node.

use anyhow::Result;
use clap::Parser;
use federation_e2e::node;

/// Builds the image, starts a one-node cluster with a real kubelet, and installs and upgrades the chart. Needs root.
#[derive(Parser)]
#[command(name = "cargo node-test", bin_name = "cargo node-test")]
struct Cli {
    /// The cargo profile of the binary in the image
    #[arg(long, default_value = "dev")]
    profile: String,
    /// If this host cannot run a kubelet, say why and succeed
    #[arg(long)]
    if_possible: bool,
    #[arg(long, hide = true)]
    isolated: bool,
}

fn main() -> Result<()> {
    let cli = Cli::parse();
    if cli.isolated {
        return node::test(&federation_tests::controller::binary()?);
    }
    match node::check_host() {
        Ok(()) => node::isolate(&cli.profile, &["--isolated"]),
        Err(why) if cli.if_possible => {
            println!("Not run: {why}");
            Ok(())
        }
        Err(why) => Err(why),
    }
}
