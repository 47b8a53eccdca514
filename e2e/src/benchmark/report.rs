//! The benchmark's results as a table, as JSON and as a plot.

use std::collections::BTreeSet;
use std::fs;
use std::ops::Add;
use std::path::Path;

use anyhow::Result;
use federation_tests::json;

use super::timing::{Figures, percentile};
use super::trials::{Contender, Size};
use crate::plot::{Panel, draw};

pub struct Report {
    pub size: Size,
    /// Each contender's figures, round by round.
    pub rounds: Vec<(Contender, Vec<Figures>)>,
}

impl Report {
    pub fn table(&self) -> String {
        let names: BTreeSet<_> = self
            .rounds
            .iter()
            .flat_map(|(_, rounds)| rounds)
            .flat_map(Figures::keys)
            .collect();
        let row = |first: &str, cells: Vec<String>| {
            cells.iter().fold(format!("{first:32}"), |row, cell| {
                format!("{row}{cell:>30}")
            }) + "\n"
        };
        let contenders = || self.rounds.iter().map(|(contender, _)| *contender);
        let heading = row(
            "",
            contenders()
                .map(|contender| format!("{contender:?}"))
                .chain(["Budget's cost".into(), "Cost of all".into()])
                .collect(),
        );
        names.into_iter().fold(heading, |table, name| {
            let pairs = [
                (Contender::Budgeted, Contender::Controller),
                (Contender::Everything, Contender::Controller),
            ];
            let ratios = pairs.map(|(contender, other)| {
                self.ratio(contender, other, name)
                    .unwrap_or_else(|| "-".into())
            });
            table
                + &row(
                    name,
                    contenders()
                        .map(|contender| self.caption(contender, name))
                        .chain(ratios)
                        .collect(),
                )
        })
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        fs::create_dir_all(folder)?;
        let rounds: federation_tests::Value = self
            .rounds
            .iter()
            .map(|(contender, rounds)| (format!("{contender:?}"), json!(rounds)))
            .collect();
        let results = json!({"size": self.size, "rounds": rounds});
        fs::write(folder.join("benchmark.json"), format!("{results:#}\n"))?;
        let panels = [
            (
                "first_write_p50_ms",
                "From asking to the first write, p50 (ms)".into(),
            ),
            (
                "first_write_p95_ms",
                "From asking to the first write, p95 (ms)".into(),
            ),
            (
                "burst_usable_s",
                format!(
                    "{} groups at once, until each has been written in (s)",
                    self.size.burst
                ),
            ),
            (
                "burst_complete_s",
                "The same, until each also has its kubeconfig and status (s)".into(),
            ),
            (
                "together_cpu_s",
                "CPU time of that, control plane included, with all contenders at once (s)".into(),
            ),
        ];
        let panel = |(name, title): (&str, String)| {
            let bar = |&(contender, _): &(Contender, _)| {
                Some((
                    format!("{contender:?}"),
                    self.figure(contender, name)?,
                    self.caption(contender, name),
                ))
            };
            Panel {
                title,
                bars: self.rounds.iter().filter_map(bar).collect(),
            }
        };
        let measured: Vec<_> = panels
            .into_iter()
            .map(panel)
            .filter(|panel| !panel.bars.is_empty())
            .collect();
        if measured.is_empty() {
            return Ok(());
        }
        draw(&folder.join("benchmark.svg"), &measured, true)
    }

    fn values(&self, contender: Contender, name: &str) -> Vec<f64> {
        let rounds = self
            .rounds
            .iter()
            .filter(|(own, _)| *own == contender)
            .flat_map(|(_, rounds)| rounds);
        rounds
            .filter_map(|figures| figures.get(name).copied())
            .collect()
    }

    /// The median of the rounds. Failures and needless writes are added up, since a median would hide a rare one.
    fn figure(&self, contender: Contender, name: &str) -> Option<f64> {
        let values = self.values(contender, name);
        if name.ends_with("_total") {
            values.into_iter().reduce(f64::add)
        } else {
            median(values)
        }
    }

    /// The median of each round's own ratio, which a drift in the machine's speed does not change, and their spread.
    fn ratio(&self, contender: Contender, other: Contender, name: &str) -> Option<String> {
        if contender == other || name.ends_with("_total") {
            return None;
        }
        let pairs = self
            .values(contender, name)
            .into_iter()
            .zip(self.values(other, name));
        let ratios: Vec<_> = pairs.map(|(own, others)| own / others).collect();
        Some(format!("{:.2}x{}", median(ratios.clone())?, spread(ratios)))
    }

    /// The figure, and its ratio to the baseline's.
    fn caption(&self, contender: Contender, name: &str) -> String {
        match (
            self.figure(contender, name),
            self.ratio(contender, Contender::Direct, name),
        ) {
            (Some(value), Some(ratio)) => format!("{value:.1} ({ratio})"),
            (Some(value), None) => format!("{value:.2}{}", spread(self.values(contender, name))),
            (None, _) => "-".into(),
        }
    }
}

fn spread(mut values: Vec<f64>) -> String {
    values.sort_by(f64::total_cmp);
    match values[..] {
        [least, .., most] => format!(" [{least:.2} to {most:.2}]"),
        _ => String::new(),
    }
}

fn median(mut values: Vec<f64>) -> Option<f64> {
    (!values.is_empty()).then(|| percentile(&mut values, 50))
}
