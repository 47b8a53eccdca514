//! Sums the records of one or more sites into rows, and says what may be missing from them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use k8s_openapi::jiff::Timestamp;
use serde::Serialize;

use super::bill::{Bill, Row};
use super::period::Period;
use super::query::Query;
use super::rates::{SiteRates, Tariff};
use super::record::MonthlyUse;
use crate::api::Gap;
use crate::meter::rules::WRITE_PERIOD;
use crate::plan::calendar::at;

/// What one context of the kubeconfig gave.
pub struct SiteRecords {
    pub site: String,
    pub records: Vec<MonthlyUse>,
    /// Those that are in no record yet.
    pub gaps: Vec<Gap>,
    /// When metering first began, if the caller may know.
    pub began: Option<Timestamp>,
    /// Likewise for storage and models.
    pub kinds_since: Option<Timestamp>,
    pub rates: SiteRates,
    /// By the meter's own word, if the caller may read that.
    pub complete_until: Option<Timestamp>,
    /// Why use may be going unrecorded there.
    pub warning: Option<String>,
}

pub struct Report {
    pub period: Period,
    /// The one group that it is about, if it is about one.
    pub group: Option<String>,
    /// In order of site, federation, group and period.
    pub rows: Vec<Row>,
    pub gaps: Vec<Outage>,
    pub tariffs: Vec<Tariff>,
    /// The rows have all use before this, but for the gaps. `None` if that is not known of some site.
    pub complete_until: Option<Timestamp>,
    /// From when, and until when, each site's records are complete.
    completeness: BTreeSet<String>,
    warnings: Vec<String>,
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

    /// What the period lacks because it starts before the site ran a release that records storage and models.
    fn lack_of_kinds(&self, period: Period) -> Option<String> {
        let site = &self.site;
        let of_records = self.records.iter().filter_map(|record| record.kinds_since);
        let has_old_record = self.records.iter().any(|it| it.kinds_since.is_none());
        match self.kinds_since.or(of_records.min()) {
            Some(since)
                if since > period.start() && (has_old_record || self.began != Some(since)) =>
            {
                Some(format!(
                    "Storage and models are recorded at {site} only from {}. Earlier hours of a device count as its plain resource.",
                    moment(since)
                ))
            }
            None if has_old_record => Some(format!(
                "The records of {site} have no storage and no models. They are from a release before 0.8.0."
            )),
            _ => None,
        }
    }
}

/// What all the contexts that lead to one site gave.
#[derive(Default)]
struct Merged {
    records: Vec<MonthlyUse>,
    gaps: Vec<Gap>,
    reach: Option<Timestamp>,
    rates: SiteRates,
}

impl Report {
    /// `unread` has a sentence for each context that gave nothing.
    pub fn new(query: &Query, readings: Vec<SiteRecords>, unread: Vec<String>) -> Self {
        let &Query { period, now, .. } = query;
        let complete_until = readings.iter().map(|it| it.reach(now)).min().flatten();
        let complete_until = complete_until
            .filter(|_| unread.is_empty())
            .map(|time| time.min(period.end()));
        let mut warnings = BTreeSet::from_iter(unread);
        let mut completeness = BTreeSet::new();
        let mut sites = BTreeMap::<String, Merged>::new();
        for reading in readings {
            let reach = reading.reach(now);
            completeness.extend(reading.lack_of_kinds(period));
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
            merged.rates.extend(reading.rates);
            merged.reach = merged.reach.max(reach);
        }
        let warnings = warnings.into_iter().collect();
        let mut report = Self {
            period,
            group: query.group.clone(),
            rows: Vec::new(),
            tariffs: Vec::new(),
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
            report.add_rows(&site, &records, &merged.rates);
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

    fn add_rows(&mut self, site: &str, records: &[MonthlyUse], rates: &SiteRates) {
        let group = self.group.as_deref();
        let wanted = records
            .iter()
            .filter(|it| group.is_none_or(|only| only == it.owner.name()));
        let rows = rows(site, wanted, rates);
        for own in rows.chunk_by(|one, other| one.federation == other.federation) {
            let federation = &own[0].federation;
            match rates.get(federation) {
                Some(Ok(rates)) => self.tariffs.push(Tariff::of(own, rates, self.period)),
                Some(Err(finding)) => self.warnings.push(format!(
                    "This report has no units for {federation} at {site}. {}",
                    finding.message
                )),
                None => {}
            }
        }
        self.rows.extend(rows);
    }

    pub fn title(&self) -> String {
        let of_group = self.group.as_ref().map(|group| format!(" by {group}"));
        format!(
            "Hours of use{}, {}",
            of_group.unwrap_or_default(),
            self.period.in_words()
        )
    }

    /// What a reader must know before trusting the figures.
    pub fn notes(&self) -> Vec<String> {
        let gap = |Outage { site, from, to }: &Outage| {
            let from = moment(*from);
            let to = moment(*to);
            format!(
                "Gap at {site} from {from} to {to}: pods and volumes that came or went in it may be undercounted."
            )
        };
        self.warnings
            .iter()
            .cloned()
            .chain(self.gaps.iter().map(gap))
            .chain(self.tariffs.iter().flat_map(Tariff::notes))
            .chain(self.completeness.iter().cloned())
            .collect()
    }

    /// Whether some use may be missing for good, or a whole site.
    pub fn has_holes(&self) -> bool {
        !self.gaps.is_empty() || !self.warnings.is_empty()
    }
}

fn rows<'a>(
    site: &str,
    records: impl Iterator<Item = &'a MonthlyUse>,
    rates: &SiteRates,
) -> Vec<Row> {
    let mut sums = BTreeMap::<_, Bill>::new();
    for MonthlyUse {
        owner,
        month,
        usage,
        ..
    } in records
    {
        let rates = rates.get(&owner.federation).and_then(|it| it.as_ref().ok());
        for (period, usage) in usage {
            sums.entry((&owner.federation, owner.name(), period))
                .or_default()
                .add_month(*month, usage, rates);
        }
    }
    let row = |((federation, group, period), bill): ((&String, &str, &String), Bill)| Row {
        site: site.into(),
        federation: federation.clone(),
        group: group.into(),
        period: period.clone(),
        bill,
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
