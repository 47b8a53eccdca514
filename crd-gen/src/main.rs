//! Writes the CRDs of federation-controller from its Rust types.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Parser;

/// Prints the CRDs of federation-controller as YAML.
#[derive(Parser)]
#[command(version)]
struct Cli {
    /// Write a file for each CRD into this folder instead
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

fn main() -> Result<()> {
    let cli = Cli::parse();
    for crd in federation_controller::api::crds() {
        let yaml = serde_saphyr::to_string(&crd)?;
        let Some(folder) = &cli.out else {
            write!(std::io::stdout(), "---\n{yaml}")?;
            continue;
        };
        let path = folder.join(format!("{}.yaml", crd.metadata.name.unwrap_or_default()));
        std::fs::create_dir_all(folder)
            .and_then(|()| std::fs::write(&path, yaml))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}
