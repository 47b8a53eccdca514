//! The benchmark's results as a table, as JSON and as a plot.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::Result;
use federation_tests::json;

use super::{Contender, Figures, Size, percentile};
use crate::plot::{Panel, draw};

pub struct Report {
    pub size: Size,
    /// Each contender's figures, round by round. The baseline comes first.
    pub rounds: Vec<(Contender, Vec<Figures>)>,
}

impl Report {
    pub fn table(&self) -> String {
        let names: BTreeSet<_> = self.rounds.iter().flat_map(|(_, rounds)| rounds).flat_map(Figures::keys).collect();
        let row = |first: &str, cells: Vec<String>| {
            cells.iter().fold(format!("{first:24}"), |row, cell| format!("{row}{cell:>18}")) + "\n"
        };
        let heading = row("median", self.rounds.iter().map(|(contender, _)| format!("{contender:?}")).collect());
        names.into_iter().fold(heading, |table, name| {
            table + &row(name, (0..self.rounds.len()).map(|index| self.caption(index, name)).collect())
        })
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        fs::create_dir_all(folder)?;
        let rounds: federation_tests::Value =
            self.rounds.iter().map(|(contender, rounds)| (format!("{contender:?}"), json!(rounds))).collect();
        fs::write(
            folder.join("benchmark.json"),
            format!("{:#}\n", json!({"singles": self.size.singles, "burst": self.size.burst, "rounds": rounds})),
        )?;
        let panels = [
            ("first_write_p50_ms", "From asking to the first write, p50 (ms)".into()),
            ("first_write_p95_ms", "From asking to the first write, p95 (ms)".into()),
            ("burst_usable_s", format!("{} groups at once, until each has been written in (s)", self.size.burst)),
            ("burst_complete_s", "The same, until each also has its kubeconfig and status (s)".into()),
        ];
        let panel = |(name, title): (&str, String)| {
            let bar = |(index, (contender, _)): (usize, &(Contender, _))| {
                Some((format!("{contender:?}"), self.figure(index, name)?, self.caption(index, name)))
            };
            Panel { title, bars: self.rounds.iter().enumerate().filter_map(bar).collect() }
        };
        draw(&folder.join("benchmark.svg"), &panels.map(panel), true)
    }

    /// The median of the rounds. Failures and needless writes are added up, since a median would hide a rare one.
    fn figure(&self, index: usize, name: &str) -> Option<f64> {
        let mut values: Vec<_> = self.rounds[index].1.iter().filter_map(|figures| figures.get(name).copied()).collect();
        let is_total = name.ends_with("_total");
        (!values.is_empty()).then(|| if is_total { values.iter().sum() } else { percentile(&mut values, 50) })
    }

    /// The figure, and its ratio to the baseline's.
    fn caption(&self, index: usize, name: &str) -> String {
        let baseline = self.figure(0, name).filter(|_| index > 0 && self.rounds[0].0 == Contender::Direct);
        match (self.figure(index, name), baseline) {
            (Some(value), Some(baseline)) => format!("{value:.1} ({:.2}x)", value / baseline),
            (Some(value), None) => format!("{value:.1}"),
            (None, _) => "-".into(),
        }
    }
}
