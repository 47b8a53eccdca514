//! The report for a script.

use anyhow::Result;
use serde::Serialize;

use super::report::{Outage, Report, Row};

#[derive(Serialize)]
struct Document<'a> {
    rows: &'a [Row],
    gaps: &'a [Outage],
}

pub fn render(report: &Report) -> Result<String> {
    Ok(serde_json::to_string_pretty(&Document {
        rows: &report.rows,
        gaps: &report.gaps,
    })? + "\n")
}
