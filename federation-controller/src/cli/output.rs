//! What the commands print, and how they show that they are working.

use std::io::{ErrorKind, IsTerminal, Write};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// If the reader has gone, as `head` does, the text is dropped. The command goes on, so that its exit code still tells
/// what it did and found.
pub fn print(text: &str) -> Result<()> {
    let mut stdout = std::io::stdout();
    match stdout
        .write_all(text.as_bytes())
        .and_then(|()| stdout.flush())
    {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write the output"),
    }
}

/// Prints on stderr. If that fails, there is nowhere left to say so.
pub fn print_aside(text: &str) {
    let _ = std::io::stderr().write_all(text.as_bytes());
}

/// Prints a paragraph.
pub fn say(text: &str) -> Result<()> {
    print(&wrap(text, "", ""))
}

/// Prints a list under a heading, unless it is empty.
pub fn list(heading: &str, items: &[String]) -> Result<()> {
    if items.is_empty() {
        return Ok(());
    }
    print(
        &items
            .iter()
            .fold(format!("\n{}", wrap(heading, "", "")), |text, item| {
                text + &wrap(item, "  - ", "    ")
            }),
    )
}

/// Makes text that tenants can write harmless to a terminal.
pub fn harmless(text: &str) -> String {
    let is_safe = |c: char| "\"'\\".contains(c) || c.escape_debug().len() == 1;
    text.chars()
        .map(|c| {
            if is_safe(c) {
                c.to_string()
            } else {
                c.escape_debug().to_string()
            }
        })
        .collect()
}

/// Plain text, wrapped to the terminal. Names and commands are never broken at a dash.
pub fn wrap(text: &str, first: &str, rest: &str) -> String {
    let width = console::Term::stdout()
        .size_checked()
        .map_or(80, |(_, columns)| usize::from(columns).clamp(40, 120));
    let options = textwrap::Options::new(width)
        .initial_indent(first)
        .subsequent_indent(rest);
    textwrap::fill(
        &harmless(text),
        options
            .break_words(false)
            .word_splitter(textwrap::WordSplitter::NoHyphenation),
    ) + "\n"
}

/// The first column of a row that is indented by two. A name that is too long for it gets a line of its own, so that
/// it can still be copied.
pub fn cell(name: &str, width: usize) -> String {
    let name = harmless(name);
    if name.len() > width {
        format!("{name}\n  {:width$}", "")
    } else {
        format!("{name:width$}")
    }
}

/// Asks on stderr. Only a yes lets the command go on.
pub fn confirm(question: &str) -> Result<()> {
    print_aside(&format!("{question} [y/N] "));
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    if !std::io::stdin().is_terminal() || answer.is_empty() {
        print_aside("\n");
    }
    match answer.trim().to_lowercase().as_str() {
        "y" | "yes" => Ok(()),
        _ if answer.is_empty() => {
            bail!("nothing was changed, since there was no answer; in a script, pass --yes")
        }
        _ => bail!("nothing was changed"),
    }
}

/// A spinner on stderr, if that is a terminal. It is cleared when dropped.
pub fn spinner(message: &str) -> ProgressBar {
    let style =
        ProgressStyle::with_template("{spinner} {wide_msg} {elapsed}").expect("a valid template");
    let spinner = ProgressBar::new_spinner()
        .with_style(style)
        .with_message(harmless(message))
        .with_finish(ProgressFinish::AndClear);
    spinner.enable_steady_tick(Duration::from_millis(120));
    spinner
}

/// A bar on stderr, likewise.
pub fn bar(steps: usize) -> ProgressBar {
    let style =
        ProgressStyle::with_template("{bar:24} {pos}/{len} {wide_msg}").expect("a valid template");
    ProgressBar::new(steps as u64)
        .with_style(style)
        .with_finish(ProgressFinish::AndClear)
}

#[cfg(test)]
mod tests {
    #[test]
    fn escapes_and_reordering_marks_do_not_reach_the_terminal() {
        assert_eq!(
            super::harmless("é \"a\"\u{1b}[2J\n\u{202e}"),
            r#"é "a"\u{1b}[2J\n\u{202e}"#
        );
    }
}
