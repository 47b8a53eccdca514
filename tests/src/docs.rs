//! The examples in `docs/`, for tests to run.

use std::env::{join_paths, split_paths, var_os};
use std::process::Command;

use crate::actor::Actor;
use crate::controller::binary;
use crate::programs::program;
use crate::workspace;

/// The text from a heading of a page up to the next.
#[track_caller]
fn section(page: &str, heading: &str) -> String {
    let text = std::fs::read_to_string(workspace().join("docs").join(page)).expect(page);
    let (_, rest) = text.split_once(&format!("# {heading}\n")).expect(heading);
    rest.split("\n##").next().unwrap_or_default().into()
}

/// The cells of the table under a heading, row by row, without its header.
#[track_caller]
pub fn table(page: &str, heading: &str) -> Vec<Vec<String>> {
    let section = section(page, heading);
    let rows = section
        .lines()
        .filter_map(|line| line.strip_prefix('|')?.strip_suffix('|'));
    let rows: Vec<_> = rows
        .skip(2)
        .map(|row| row.split('|').map(|cell| cell.trim().into()).collect())
        .collect();
    assert!(!rows.is_empty(), "{page} has no table under {heading}");
    rows
}

/// The fenced blocks of one language under a heading.
#[track_caller]
pub fn blocks(page: &str, heading: &str, language: &str) -> Vec<String> {
    let section = section(page, heading);
    let fence = format!("{language}\n");
    let blocks: Vec<_> = section
        .split("```")
        .filter_map(|block| block.strip_prefix(&fence))
        .map(Into::into)
        .collect();
    assert!(
        !blocks.is_empty(),
        "{page} has no {language} under {heading}"
    );
    blocks
}

impl Actor {
    /// A shell that runs a script until a command fails. It finds kubectl, Helm, the product, and plugins in its folder.
    pub fn shell(&self, script: &str) -> Command {
        let programs =
            [binary(), program("kubectl"), program("helm")].map(|path| path.expect("a program"));
        let folders = programs
            .iter()
            .filter_map(|path| path.parent())
            .chain([self.endpoint.scratch.path()]);
        let inherited = var_os("PATH").unwrap_or_default();
        let path = join_paths(folders.map(Into::into).chain(split_paths(&inherited)))
            .expect("a search path");
        let mut shell = self.command("sh");
        shell.args(["-ec", script]).env("PATH", path);
        shell
    }
}
