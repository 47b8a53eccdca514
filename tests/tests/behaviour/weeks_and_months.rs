//! The guide's sections on lending by the week and the month do what they say.

use federation_tests::docs::blocks;
use federation_tests::loans::{GPUS, booking, gpu_pod, gpus, lending};
use federation_tests::manifests::{pod, with};
use federation_tests::process::run;
use federation_tests::wait::{PATIENCE, within};
use federation_tests::{Site, Tenancy, assert_has, eventually, json};
use jiff::tz::{TimeZone, TimeZoneDatabase};
use jiff::{Timestamp, ToSpan};

use crate::usage_command::record;

fn apply(site: &Site, heading: &str, federation: &str) -> Tenancy {
    site.admin
        .submit("apply", &blocks("guide.md", heading, "yaml")[0])
        .unwrap();
    site.tenancy(federation)
}

#[test]
fn nights_and_weekends_are_lent() {
    let site = Site::shared();
    let tenancy = apply(site, "Lend nights and weekends", "nights");
    tenancy.group("nights-g", json!({}));
    let member = tenancy.member("nights-g");
    let chicago = TimeZoneDatabase::bundled().get("America/Chicago").unwrap();
    eventually(
        "the quota and the member's status go by the clocks of Chicago",
        || {
            let clock = Timestamp::now().to_zoned(chicago.clone());
            let is_work_time =
                clock.weekday().to_monday_one_offset() <= 5 && (8..18).contains(&clock.hour());
            let (count, told, next) = match is_work_time {
                true => ("0", "is closed, and opens on", "18:00 C"),
                false => ("4", "is open, and closes on", "08:00 C"),
            };
            let status = member.says("status");
            let is_right = tenancy.hard("nights-g")[GPUS] == count
                && status.contains(told)
                && status.contains(next);
            if is_right { Ok(()) } else { Err(status) }
        },
    );
    tenancy
        .slate
        .until_admitted("pods/nights-g", &pod(json!({})));
    assert_has(
        &tenancy.slate.says("calendar"),
        &[
            "in the time of America/Chicago",
            "Fri 18:00–Mon 08:00",
            "Tue 18:00–Wed 08:00",
        ],
    );
    let by_day = site
        .admin
        .says("calendar nights --fit nvidia.com/gpu=1 --days Wed --start 9:00 --end 12:00");
    assert_has(&by_day, &["the windows never lend"]);
}

#[test]
fn two_courses_share_the_gpus() {
    let site = Site::shared();
    let heading = "Share GPUs between two courses";
    let tenancy = apply(site, heading, "school");
    tenancy
        .slate
        .submit("apply", &blocks("guide.md", heading, "yaml")[1])
        .unwrap();
    for course in ["school-vision", "school-language"] {
        tenancy.until(course, "Provisioned");
    }
    let commands = blocks("guide.md", heading, "sh").concat();
    let [table, collides, fits] = [0, 1, 2]
        .map(|index| run(&mut site.admin.shell(commands.lines().nth(index).unwrap())).unwrap());
    assert_has(&table, &["open Tue 13:00–17:00", "open Thu 13:00–17:00"]);
    assert!(
        table.lines().all(|line| line.chars().count() <= 80),
        "{table}"
    );
    assert_has(&collides, &["It does not fit."]);
    assert_has(&fits, &["It fits."]);
    assert_has(
        &tenancy.slate.says("calendar -o html"),
        &["The week from", "Thu 13:00–17:00"],
    );
    let mistake = site
        .admin
        .fails("calendar school --fit cpu=1 --days Funday");
    assert_has(&mistake, &["Funday", "no day of the week"]);
}

#[test]
fn a_maintenance_day_pauses_the_bookings_and_cancels_none() {
    let site = Site::shared();
    let tenancy = site.register("grounds", lending(16, "1h"));
    tenancy.group("grounds-workshop", booking(8, "2035-02-01", "2035-02-03"));
    tenancy.group("grounds-course", booking(8, "2035-02-05", "2035-02-09"));
    let heading = "Plan a maintenance day";
    site.scratch
        .write("closure.yaml", &blocks("guide.md", heading, "yaml")[0]);
    // Another test has the guide's `campus`.
    let commands = blocks("guide.md", heading, "sh")
        .concat()
        .replace("campus", "grounds");
    let printed = run(&mut site
        .admin
        .shell(&commands.replace("planned.yaml ||", "planned.yaml -o json ||")))
    .unwrap();
    let paused = r#"The new closure \"Power work\" pauses its booking from 2035-02-01 until 2035-02-03, first from 2035-02-02 until 2035-02-02."#;
    assert_has(&printed, &[paused, "(closed)", "Closed: Power work"]);
    assert_eq!(printed.matches("The new closure").count(), 1, "{printed}");

    tenancy.group(
        "grounds-long",
        with(gpus(8), json!({"term": {"until": "2036-01-01"}})),
    );
    assert_has(
        &tenancy.member("grounds-long").says("status"),
        &["closes on Fri 2035-02-02 00:00 UTC (Power work)"],
    );
    assert_eq!(
        tenancy.status("grounds-workshop")["booking"]["quota"][GPUS],
        "8"
    );
    tenancy.group("grounds-shut", booking(0, "2035-02-02", "2035-02-02"));
    assert_has(
        &tenancy.until_term("grounds-shut", "NotStarted"),
        &["never opens"],
    );
}

#[test]
fn hours_that_are_spent_free_the_hardware_until_they_renew() {
    let site = Site::shared();
    let tenancy = apply(site, "Give so many hours a month", "monthly");
    // So many GPUs use up a month's hours in seconds.
    let many = 400_000;
    tenancy.set(lending(many, "0s"));
    // The month must not end during the test.
    let month_in = |minutes: i64| {
        (Timestamp::now() + minutes.minutes())
            .to_zoned(TimeZone::UTC)
            .month()
    };
    within(2 * PATIENCE, "a month has begun", || {
        month_in(0) == month_in(2)
    })
    .unwrap();
    tenancy.group("monthly-g", gpus(many));
    let today = Timestamp::now().to_zoned(TimeZone::UTC).date();
    let renewal = (today.first_of_month() + 1.month()).to_string();
    assert_has(
        &tenancy.member("monthly-g").says("status"),
        &["500 of 500 hours left", "they renew on", &renewal],
    );

    site.admin.run_pod("pods/monthly-g/job", gpu_pod(many));
    assert_has(
        &tenancy.until_term("monthly-g", "HoursSpent"),
        &["They renew on", &renewal],
    );
    site.admin.remove_pod("pods/monthly-g/job");
    tenancy.until_gpus("monthly-g", "0");
    tenancy.ask("monthly-h", gpus(1));
    tenancy.until("monthly-h", "BudgetExceeded");
    tenancy.change(
        "monthly-h",
        json!({"term": {"until": today.last_of_month().to_string()}}),
    );
    tenancy.until("monthly-h", "Provisioned");
    assert_has(
        &site.admin.says("calendar monthly"),
        &[&format!("monthly-g {renewal} -")],
    );
}

#[test]
fn what_was_overdrawn_last_month_does_not_count() {
    let site = Site::shared();
    let tenancy = site.register(
        "overdrawn",
        json!({"groupDefaults": {"term": {"hours": {"cpu": 1}}}}),
    );
    let month = Timestamp::now()
        .to_zoned(TimeZone::UTC)
        .date()
        .first_of_month()
        - 1.month();
    let month = &month.to_string()[..7];
    site.admin.create(
        &format!("groupusages/overdrawn/overdrawn-g.{month}"),
        record("overdrawn", "overdrawn-g", month, 50),
    );
    tenancy.group("overdrawn-g", json!({}));
    tenancy.until_term("overdrawn-g", "HoursSpent");
    tenancy.set(json!({"groupDefaults": {"term": {"renew": "Monthly"}}}));
    tenancy.until_term("overdrawn-g", "Open");
    tenancy.until_status("overdrawn-g", |status| {
        status["quota"]["requests.cpu"] == "32"
    });
}
