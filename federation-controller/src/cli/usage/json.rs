//! The report for a script.

use anyhow::Result;
use k8s_openapi::jiff::Timestamp;
use serde::Serialize;

use super::bill::Row;
use super::rates::Tariff;
use super::report::{Outage, Report};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Document<'a> {
    rows: &'a [Row],
    gaps: &'a [Outage],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    rates: &'a [Tariff],
    complete_until: Option<Timestamp>,
}

pub fn render(report: &Report) -> Result<String> {
    Ok(serde_json::to_string_pretty(&Document {
        rows: &report.rows,
        gaps: &report.gaps,
        rates: &report.tariffs,
        complete_until: report.complete_until,
    })? + "\n")
}
