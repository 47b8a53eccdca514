//! The rows as people read them, in a terminal or on a page: by resource, with the largest user first.

use std::collections::BTreeMap;

use super::bill::{Bill, Line, Row};
use super::report::Report;
use crate::api::{ResourceClass, ResourceName, UNITS};

pub struct Section {
    pub title: String,
    /// What a bar stands for.
    pub subject: &'static str,
    pub charts: Vec<Chart>,
    pub bill: Bill,
}

pub struct Chart {
    pub resource: String,
    pub total: f64,
    pub bars: Vec<Bar>,
}

pub struct Bar {
    pub name: String,
    pub hours: f64,
    pub by_period: BTreeMap<String, f64>,
}

/// One for each federation at each site. If there are several, their sum comes first.
pub fn sections(report: &Report) -> Vec<Section> {
    let place = |row: &Row| format!("{} at {}", row.federation, row.site);
    let section = |rows: &[Row]| Section {
        title: place(&rows[0]),
        subject: "Group",
        charts: charts(rows, |row| row.group.clone()),
        bill: sum(rows),
    };
    let places = report
        .rows
        .chunk_by(|a, b| a.site == b.site && a.federation == b.federation);
    let mut sections: Vec<_> = places.map(section).collect();
    if sections.len() > 1 {
        let charts = charts(&report.rows, place);
        sections.insert(
            0,
            Section {
                title: "All together".into(),
                subject: "Federation and site",
                charts,
                bill: sum(&report.rows),
            },
        );
    }
    sections
}

fn charts(rows: &[Row], name: impl Fn(&Row) -> String) -> Vec<Chart> {
    let mut users = BTreeMap::<String, BTreeMap<&str, Bill>>::new();
    for row in rows {
        users
            .entry(name(row))
            .or_default()
            .entry(&row.period)
            .or_default()
            .add(&row.bill);
    }
    let mut bars = BTreeMap::<String, Vec<Bar>>::new();
    for (name, periods) in &users {
        let hours_by_period: Vec<_> = periods
            .iter()
            .map(|(period, bill)| (*period, bill.figures()))
            .collect();
        for (resource, hours) in Bill::sum(periods.values()).figures() {
            let by_period = hours_by_period
                .iter()
                .filter_map(|(period, all)| Some((period.to_string(), *all.get(&resource)?)));
            let bar = Bar {
                name: name.clone(),
                hours,
                by_period: by_period.collect(),
            };
            bars.entry(resource).or_default().push(bar);
        }
    }
    let chart = |(resource, total): (String, f64)| {
        let mut bars = bars.remove(&resource).unwrap_or_default();
        bars.sort_by(|a, b| b.hours.total_cmp(&a.hours));
        Chart {
            resource,
            total,
            bars,
        }
    };
    let mut charts: Vec<_> = sum(rows).figures().into_iter().map(chart).collect();
    // Devices are what a loan is usually about.
    charts.sort_by_key(|chart| {
        (
            chart.resource != UNITS,
            chart.is_spare(),
            !ResourceName::of(&chart.resource).is_device(),
        )
    });
    charts
}

fn sum(rows: &[Row]) -> Bill {
    Bill::sum(rows.iter().map(|row| &row.bill))
}

impl Chart {
    pub fn is_spare(&self) -> bool {
        ResourceName::of(&self.resource).of_spare_pods().is_some()
    }

    pub fn title(&self) -> String {
        if self.resource == UNITS {
            return "Service units".into();
        }
        let name = ResourceName::of(&self.resource);
        let of_class = name
            .device_class()
            .map(|class| format!("DeviceClass {class}"));
        of_class
            .or_else(|| Some(format!("spare {}", name.of_spare_pods()?)))
            .unwrap_or_else(|| self.resource.clone())
    }

    pub fn unit(&self) -> &'static str {
        match self.resource.as_str() {
            UNITS => UNITS,
            name if ResourceName::of(name).class() == ResourceClass::Cpu => "core-hours",
            name if name.ends_with("/gpu") => "GPU-hours",
            name if ResourceName::of(name).is_bytes() => "GiB-hours",
            _ => "device-hours",
        }
    }

    pub fn share(&self, bar: &Bar) -> String {
        match fraction(bar.hours, self.total) * 100.0 {
            ..0.5 => "<1%".into(),
            percent => format!("{percent:.0}%"),
        }
    }
}

impl Line {
    /// Its hours, rate and units, for people.
    pub fn cells(&self) -> [String; 3] {
        let [rate, units] = match self.price {
            Some((rate, _)) if rate.is_free() => ["0".into(), "0".into()],
            Some((rate, units)) => [rate.to_string(), figure(units)],
            None => ["none".into(), String::new()],
        };
        [figure(self.hours), rate, units]
    }
}

pub fn fraction(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
}

/// Hours to a tenth, or finer if there are very few, with commas between the thousands.
pub fn figure(hours: f64) -> String {
    let mut text = match hours {
        ..0.0005 => return "<0.001".into(),
        ..0.1 => return format!("{hours:.3}"),
        _ => format!("{hours:.1}"),
    };
    for place in (1..text.len() - ".0".len()).rev().skip(2).step_by(3) {
        text.insert(place, ',');
    }
    text
}

#[cfg(test)]
mod tests {
    #[test]
    fn figures_are_grouped_and_a_little_use_is_not_shown_as_none() {
        let figures = [0.0001, 0.01, 999.94, 999.96, 123_456.0, 1_234_567.89].map(super::figure);
        assert_eq!(
            figures,
            [
                "<0.001",
                "0.010",
                "999.9",
                "1,000.0",
                "123,456.0",
                "1,234,567.9"
            ]
        );
    }
}
