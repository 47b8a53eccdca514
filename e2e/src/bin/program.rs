//! Prints the path of a pinned program, such as `kubectl` or `actionlint`, and downloads it if need be.

use anyhow::{Context, Result};

fn main() -> Result<()> {
    let name = std::env::args()
        .nth(1)
        .context("usage: cargo program NAME")?;
    println!("{}", federation_tests::programs::program(&name)?.display());
    Ok(())
}
