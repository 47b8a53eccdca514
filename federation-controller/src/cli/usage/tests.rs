use serde_json::{Value, json};

use super::period::{Period, Step, parse_day, parse_month};
use super::query::Query;
use super::record::MonthlyUse;
use super::report::{Report, SiteRecords};
use super::{html, table};
use crate::api::names::annotation;
use crate::plan::owner::Owner;

const NOW: &str = "2027-06-25T12:00:00Z";

/// A record of June 2027, with some hours of CPU on the 10th and one on the 20th.
fn record(group: &str, hours: u64) -> Value {
    let day = |hours: u64| json!({"cpu": (hours * 3_600_000).to_string()});
    let exact = json!({"2027-06-10": day(hours), "2027-06-20": day(1)});
    let mut labels = Owner::group("f", group).labels();
    labels.insert("slateci.io/month".into(), "2027-06".into());
    json!({
        "metadata": {"uid": group, "labels": labels},
        "status": {"month": "2027-06", "exact": exact, "kindsSince": "2027-01-01T00:00:00Z", "completeUntil": "2027-06-21T00:00:00Z"},
    })
}

fn report(period: Period, by: Option<Step>, sites: &[(&str, &[Value])]) -> Report {
    let read =
        |object: &Value| MonthlyUse::of_group_usage(&crate::object::Object::of(object), period, by);
    let reading = |&(site, objects): &(&str, &[Value])| SiteRecords {
        site: site.into(),
        records: objects.iter().filter_map(read).collect(),
        gaps: Vec::new(),
        began: None,
        kinds_since: None,
        rates: Default::default(),
        complete_until: None,
        warning: None,
    };
    let readings = sites.iter().map(reading).collect();
    let query = Query {
        federation: None,
        group: None,
        period,
        by,
        now: NOW.parse().unwrap(),
    };
    Report::new(&query, readings, Vec::new())
}

fn june() -> Period {
    parse_month("2027-06").unwrap()
}

fn june_until(day: &str) -> Period {
    Period::between(june().first, parse_day(day).unwrap()).unwrap()
}

#[test]
fn a_record_counts_once_however_it_was_reached_and_a_copy_only_without_its_original() {
    let copy_of = |original: &str, hours| {
        let mut copy = record("g", hours);
        copy["metadata"]["uid"] = json!(format!("copy-of-{original}"));
        copy["metadata"]["annotations"] = json!({annotation::COPY_OF: original});
        copy["status"]["completeUntil"] = json!("2027-06-20T12:00:00Z");
        copy
    };
    let admins = [copy_of("g", 9), record("g", 10), copy_of("earlier", 100)];
    let report = report(
        june_until("2027-06-19"),
        None,
        &[("s", &admins), ("s", &[record("g", 10)])],
    );
    let hours: Vec<_> = report
        .rows
        .iter()
        .map(|row| row.bill.usage.hours()["cpu"])
        .collect();
    assert_eq!(hours, [110.0]);
}

#[test]
fn gaps_that_overlap_are_one_and_those_outside_the_period_are_left_out() {
    let with_gaps = |group, gaps: &[(u8, u8)]| {
        let time = |day: u8| format!("2027-06-{day:02}T00:00:00Z");
        let mut record = record(group, 1);
        record["status"]["gaps"] = gaps
            .iter()
            .map(|&(from, to)| json!({"from": time(from), "to": time(to)}))
            .collect();
        record
    };
    let records = [
        with_gaps("a", &[(2, 6), (8, 9), (11, 12)]),
        with_gaps("b", &[(3, 4), (5, 7)]),
    ];
    let report = report(june_until("2027-06-10"), None, &[("s", &records)]);
    let days: Vec<_> = report
        .gaps
        .iter()
        .map(|gap| format!("{}-{}", gap.from.strftime("%d"), gap.to.strftime("%d")))
        .collect();
    assert_eq!(days, ["02-07", "08-09"]);
}

#[test]
fn the_records_reach_as_far_as_the_oldest_that_had_pods_running() {
    let mut busy = record("busy", 1);
    busy["status"]["runningPods"] = json!(1);
    busy["status"]["completeUntil"] = json!("2027-06-20T12:00:00Z");
    let records = [record("idle", 1), busy];
    let note = |period, records: &[Value]| report(period, None, &[("s", records)]).notes().concat();
    assert!(note(june(), &records).contains("until 2027-06-20 12:00:00 UTC. Later use"));
    assert!(note(june(), &records[..1]).contains("until 2027-06-21 00:00:00 UTC. Later use"));
    assert!(note(june_until("2027-06-19"), &records).contains("to the end of the period"));
    assert!(note(parse_month("2027-07").unwrap(), &records).contains("no records"));

    let mut records = records;
    records[0]["status"]["gaps"] =
        json!([{"from": "2027-06-20T12:00:00Z", "to": "2027-06-20T13:00:00Z"}]);
    assert!(note(june(), &records).contains("until 2027-06-21 00:00:00 UTC. Later use"));
}

#[test]
fn a_record_that_was_just_written_says_nothing_of_other_groups_pods() {
    let mut ended = record("ended", 1);
    ended["status"]["completeUntil"] = json!(NOW);
    assert_eq!(
        report(june(), None, &[("s", &[ended])]).notes(),
        ["The records of s reach until 2027-06-25 11:45:00 UTC. Later use may not be in them yet."]
    );
}

#[test]
fn the_table_keeps_to_80_columns_and_names_stay_text_in_it_and_on_the_page() {
    let records = [record(&"x".repeat(63), 99_999_999), record("small", 0)];
    let report = report(
        june(),
        Some(Step::Day),
        &[("<script>\u{1b}[2J", &records), ("other", &records[1..])],
    );
    let table = table::render(&report, true);
    let table = console::strip_ansi_codes(&table);
    assert!(
        table.lines().all(|line| line.chars().count() <= 80),
        "{table}"
    );
    assert!(
        table.contains(r"<script>\u{1b}[2J") && table.contains("100,000,002.0"),
        "{table}"
    );
    let page = html::render(&report, Step::Day, true);
    assert!(
        page.contains("&lt;script&gt;") && !page.contains("<script") && !page.contains('\u{1b}')
    );
}

#[test]
fn a_report_says_what_it_lacks_from_before_an_upgrade() {
    let notes = |since: Value| {
        let mut record = record("g", 1);
        record["status"]["kindsSince"] = since;
        report(june(), None, &[("s", &[record])]).notes().concat()
    };
    assert!(notes(Value::Null).contains("have no storage and no models"));
    assert!(notes(json!("2027-06-15T08:00:00Z")).contains("only from 2027-06-15 08:00:00 UTC"));
    assert!(!notes(json!("2027-06-01T00:00:00Z")).contains("models"));
}
