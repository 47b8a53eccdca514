//! Sums the records of one or more sites into rows, and says what may be missing from them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use k8s_openapi::jiff::Timestamp;
use serde::{Serialize, Serializer};

use super::period::Period;
use super::record::MonthlyUse;
use crate::api::Gap;
use crate::meter::rules::{Usage, WRITE_PERIOD};
use crate::plan::calendar::at;

/// What one context of the kubeconfig gave.
pub struct SiteRecords {
    pub site: String,
    pub records: Vec<MonthlyUse>,
    /// Those that are in no record yet.
    pub gaps: Vec<Gap>,
    /// When metering first began, if the caller may know.
    pub began: Option<Timestamp>,
    /// By the meter's own word, if the caller may read that.
    pub complete_until: Option<Timestamp>,
    /// Why use may be going unrecorded there.
    pub warning: Option<String>,
}

pub struct Report {
    pub period: Period,
    /// In order of site, federation, group and period.
    pub rows: Vec<Row>,
    pub gaps: Vec<Outage>,
    /// The rows have all use before this, but for the gaps. `None` if that is not known of some site.
    pub complete_until: Option<Timestamp>,
    /// From when, and until when, each site's records are complete.
    completeness: BTreeSet<String>,
    warnings: Vec<String>,
}

#[derive(Serialize)]
pub struct Row {
    pub site: String,
    pub federation: String,
    pub group: String,
    pub period: String,
    #[serde(flatten, serialize_with = "in_hours")]
    pub usage: Usage,
}

fn in_hours<S: Serializer>(usage: &Usage, serializer: S) -> Result<S::Ok, S::Error> {
    let spare = Some(usage.spare_hours()).filter(|hours| !hours.is_empty());
    serializer.collect_map(
        [("hours", usage.hours())]
            .into_iter()
            .chain(spare.map(|hours| ("spareHours", hours))),
    )
}

#[derive(Serialize)]
pub struct Outage {
    pub site: String,
    pub from: Timestamp,
    pub to: Timestamp,
}

impl SiteRecords {
    /// The time before which the records have all use. A pod that has just started is in no record yet.
    fn reach(&self, now: Timestamp) -> Option<Timestamp> {
        let surely_written = at(now.as_second() - WRITE_PERIOD);
        let of_records = || Some(written_until(&self.records)?.min(surely_written));
        self.complete_until.or_else(of_records)
    }
}

/// What all the contexts that lead to one site gave.
#[derive(Default)]
struct Merged {
    records: Vec<MonthlyUse>,
    gaps: Vec<Gap>,
    reach: Option<Timestamp>,
}

impl Report {
    /// `unread` has a sentence for each context that gave nothing.
    pub fn new(
        period: Period,
        readings: Vec<SiteRecords>,
        unread: Vec<String>,
        now: Timestamp,
    ) -> Self {
        let complete_until = readings.iter().map(|it| it.reach(now)).min().flatten();
        let complete_until = complete_until
            .filter(|_| unread.is_empty())
            .map(|time| time.min(period.end()));
        let mut warnings = BTreeSet::from_iter(unread);
        let mut completeness = BTreeSet::new();
        let mut sites = BTreeMap::<String, Merged>::new();
        for reading in readings {
            let reach = reading.reach(now);
            warnings.extend(reading.warning);
            if let Some(began) = reading.began.filter(|began| *began > period.start()) {
                completeness.insert(format!(
                    "Metering at {} began at {}.",
                    reading.site,
                    moment(began)
                ));
            }
            let merged = sites.entry(reading.site).or_default();
            merged.records.extend(reading.records);
            merged.gaps.extend(reading.gaps);
            merged.reach = merged.reach.max(reach);
        }
        let warnings = warnings.into_iter().collect();
        let mut report = Self {
            period,
            rows: Vec::new(),
            gaps: Vec::new(),
            complete_until,
            completeness,
            warnings,
        };
        for (site, merged) in sites {
            let mut records = merged.records;
            // Two contexts can lead to one site, and for a moment the same hours are in two forms.
            records.sort_by_key(|record| Reverse((record.origins.len(), record.complete_until)));
            let mut seen = HashSet::new();
            records.retain(|record| {
                record
                    .origins
                    .iter()
                    .all(|origin| seen.insert(origin.clone()))
            });
            report.rows.extend(rows(&site, &records));
            report.gaps.extend(outages(
                &site,
                records
                    .iter()
                    .flat_map(|record| &record.gaps)
                    .chain(&merged.gaps),
                period,
            ));
            let reach = merged.reach.filter(|_| !records.is_empty());
            report.completeness.insert(tell_reach(&site, reach, period));
        }
        report
    }

    /// What a reader must know before trusting the figures.
    pub fn notes(&self) -> Vec<String> {
        let gap = |Outage { site, from, to }: &Outage| {
            let from = moment(*from);
            let to = moment(*to);
            format!(
                "Gap at {site} from {from} to {to}: pods that were deleted in it may be undercounted."
            )
        };
        self.warnings
            .iter()
            .cloned()
            .chain(self.gaps.iter().map(gap))
            .chain(self.completeness.iter().cloned())
            .collect()
    }

    /// Whether some use may be missing for good, or a whole site.
    pub fn has_holes(&self) -> bool {
        !self.gaps.is_empty() || !self.warnings.is_empty()
    }
}

fn rows(site: &str, records: &[MonthlyUse]) -> Vec<Row> {
    let mut sums = BTreeMap::<_, Usage>::new();
    for MonthlyUse { owner, usage, .. } in records {
        for (period, usage) in usage {
            sums.entry((&owner.federation, owner.name(), period))
                .or_default()
                .add(usage);
        }
    }
    let row = |((federation, group, period), usage): ((&String, &str, &String), Usage)| Row {
        site: site.into(),
        federation: federation.clone(),
        group: group.into(),
        period: period.clone(),
        usage,
    };
    sums.into_iter().map(row).collect()
}

/// One outage is in many records, each with a start of its own.
fn outages<'a>(site: &str, gaps: impl Iterator<Item = &'a Gap>, period: Period) -> Vec<Outage> {
    let gaps: BTreeSet<_> = gaps.map(|gap| (gap.from.0, gap.to.0)).collect();
    let mut merged = Vec::<Outage>::new();
    for (from, to) in gaps {
        match merged.last_mut() {
            Some(last) if from <= last.to => last.to = last.to.max(to),
            _ => merged.push(Outage {
                site: site.into(),
                from,
                to,
            }),
        }
    }
    merged.retain(|outage| outage.from < period.end() && outage.to > period.start());
    merged
}

/// The earliest time at which a record leaves off with pods running. If none does, the time of the latest record.
fn written_until(records: &[MonthlyUse]) -> Option<Timestamp> {
    // A record whose pods all went in a gap is never written again. The gap tells of that loss.
    let last_gap_end = records
        .iter()
        .flat_map(|record| &record.gaps)
        .map(|gap| gap.to.0)
        .max();
    // Of several records for one namespace and month, only the last is written again.
    let mut by_time: Vec<_> = records.iter().collect();
    by_time.sort_by_key(|record| (record.origins.len(), record.complete_until));
    let last: BTreeMap<_, _> = by_time
        .into_iter()
        .map(|record| ((&record.owner, &record.month), record))
        .collect();
    let open = last
        .values()
        .filter(|record| record.is_behind && record.complete_until >= last_gap_end);
    let behind = open.filter_map(|record| record.complete_until).min();
    let latest = records
        .iter()
        .filter_map(|record| record.complete_until)
        .max();
    behind.or(latest)
}

fn tell_reach(site: &str, reach: Option<Timestamp>, period: Period) -> String {
    match reach {
        Some(time) if time < period.end() => format!(
            "The records of {site} reach until {}. Later use may not be in them yet.",
            moment(time)
        ),
        Some(_) => format!("The records of {site} reach to the end of the period."),
        None => format!("There are no records at {site} for this period."),
    }
}

fn moment(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d %H:%M:%S UTC").to_string()
}
