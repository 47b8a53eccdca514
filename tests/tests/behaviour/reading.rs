//! What people are told of terms and bookings: by the commands, by kubectl, in Events and in metrics.

use federation_tests::actor::condition;
use federation_tests::manifests::pod;
use federation_tests::pods::{now, second, time, until_past};
use federation_tests::{Site, Tenancy, Value, assert_has, eventually, json, text};

const GPU: &str = "nvidia.com/gpu";
const DAY: i64 = 86_400;

/// The day that is so many days ahead.
fn day_in(days: i64) -> String {
    time(now() + days * DAY)[..10].into()
}

#[track_caller]
fn until_in_term(tenancy: &Tenancy, group: &str, reason: &str) {
    tenancy.admin.until(&tenancy.address(group), |group| {
        condition(group, "InTerm")["reason"] == reason
    });
}

#[test]
fn calendar_refuses_a_time_with_no_zone() {
    let tenancy = Site::shared().register("zoned", json!({"budget": {GPU: 1}}));
    let fit = |dates: &str| {
        let line = format!("federation-controller calendar --fit {GPU}=1 {dates}");
        tenancy.slate.run(&line)
    };
    for dates in [
        "--from 2035-02-09T08:00:00",
        "--until 2035-02-09T08:00",
        "--from 2035-02-09T08:00:00[America/Chicago]",
    ] {
        let error = format!("{:#}", fit(dates).unwrap_err());
        assert_has(&error, &["Z for UTC"]);
    }
    let answer = fit("--from 2035-02-09T08:00:00+01:00 --until 2035-02-10").unwrap();
    assert_has(&answer, &["It fits."]);
}

#[test]
fn a_booking_far_ahead_says_when_it_starts_and_why_nothing_is_free() {
    let lending = json!({"budget": {GPU: 16}, "reclaimAfter": "1h"});
    let tenancy = Site::shared().register("ahead", lending);
    let term = json!({"from": "2099-02-01", "until": "2099-02-05"});
    tenancy.group("ahead-g", json!({"quota": {GPU: 16}, "term": term}));
    tenancy.slate.until("clusterviews/ahead/ahead", |view| {
        view["status"]["free"]["requests.nvidia.com/gpu"] == "0"
    });
    for actor in [&tenancy.admin, &tenancy.slate, &tenancy.member("ahead-g")] {
        let shown = actor.says("status ahead-g");
        assert_has(&shown, &["from 2099-02-01, until 2099-02-05 (starts in "]);
        assert!(!shown.contains("d left"), "{shown}");
    }
    for actor in [&tenancy.admin, &tenancy.slate] {
        assert_has(
            &actor.says("status ahead"),
            &[
                "Free: nvidia.com/gpu 0 Booked for later: nvidia.com/gpu 16. That is free until 2099-01-31",
            ],
        );
    }
}

#[test]
fn hours_run_out_at_the_rate_of_the_pods_that_run() {
    let hours = |count: u64| json!({"hours": {GPU: count}});
    let spec = json!({"budget": {GPU: 16}, "term": hours(1200)});
    let tenancy = Site::shared().register("paced", spec);
    let admin = &tenancy.admin;
    tenancy.group("paced-g", json!({"quota": {GPU: 8}, "term": hours(500)}));
    tenancy.group("paced-h", json!({"quota": {GPU: 1}}));
    admin.run_pod("pods/paced-g/job", pod(json!({GPU: 4})));
    admin.run_pod("pods/paced-h/job", pod(json!({GPU: 1})));
    // This one waits for a node, and so uses no hours.
    admin.create("pods/paced-g/next", pod(json!({GPU: 4})));
    until_in_term(&tenancy, "paced-g", "Open");

    let days_left = |term: &Value| {
        let runs_out = &term["hours"][GPU]["runsOut"];
        runs_out
            .is_string()
            .then(|| (second(runs_out) - now() + DAY / 2) / DAY)
    };
    let report = |actor: &federation_tests::Actor, name: &str| -> Value {
        serde_json::from_str(&actor.says(&format!("status {name} -o json"))).unwrap()
    };
    for actor in [admin, &tenancy.slate] {
        // For one group, the others' pods are not read.
        for (name, of_all) in [("paced", Some(10)), ("paced-g", None)] {
            let federation = &report(actor, name)["federations"][0];
            let days = [federation, &federation["groups"][0]]
                .map(|it| days_left(&it["term"]["limits"][0]));
            assert_eq!(days, [of_all, Some(5)], "{federation}");
        }
    }
    // A member cannot see what the other groups run.
    let member = tenancy.member("paced-g");
    let terms = &report(&member, "paced-g")["memberships"][0]["term"]["limits"];
    assert_eq!([0, 1].map(|it| days_left(&terms[it])), [None, Some(5)]);
    assert_has(
        &member.says("status"),
        &["at the present rate they run out on", "(in 5d)"],
    );
}

#[test]
fn usage_claims_nothing_of_pods_that_are_in_no_record_yet() {
    let tenancy = Site::shared().register("partly", json!({}));
    let admin = &tenancy.admin;
    tenancy.group("partly-g", json!({}));
    tenancy.group("partly-h", json!({}));
    let start = admin.run_pod("pods/partly-g/long", pod(json!({"cpu": 1})));
    until_past(admin.run_pod("pods/partly-h/short", pod(json!({"cpu": 1}))));
    admin.finish_pod("pods/partly-h/short");
    eventually("the short pod is recorded", || {
        tenancy.hours("partly-h", "cpu") > 0.0
    });
    for actor in [admin, &tenancy.slate] {
        let shown = actor.says("usage partly");
        assert!(!shown.contains("no pod was running"), "{shown}");
    }
    let shown = tenancy.slate.says("usage");
    let (_, rest) = shown.split_once("reach until ").expect(&shown);
    let reach = second(&json!(rest[..19].replace(' ', "T") + "Z"));
    assert!(reach <= start || shown.contains("partly-g"), "{shown}");
}

#[test]
fn kubectl_lists_a_groups_devices_and_the_end_that_is_in_force() {
    let lending = json!({"budget": {GPU: 4, "amd.com/gpu": 2}, "reclaimAfter": "1h"});
    let tenancy = Site::shared().register("listed", lending);
    let end = day_in(3);
    let quota = json!({GPU: 4, "amd.com/gpu": 2});
    tenancy.group("listed-g", json!({"quota": quota, "term": {"until": end}}));
    let later = json!({"quota": quota, "term": {"from": day_in(30)}});
    tenancy.group("listed-h", later);
    tenancy.change("listed-g", json!({"term": {"until": "2099-01-01"}}));
    tenancy.until("listed-g", "BudgetExceeded");
    assert_has(
        &tenancy.slate.run("kubectl get clusternss").unwrap(),
        &["amd.com/gpu 2, nvidia.com/gpu 4", "EndingSoon", &end],
    );
}

#[test]
fn a_term_near_its_end_is_told_to_the_members_and_named_in_the_metrics() {
    let (site, controller) = Site::shared_with_controller();
    let tenancy = site.register("nearing", json!({"budget": {GPU: 3600}}));
    tenancy.group("nearing-open", json!({"term": {"until": "2099-01-01"}}));
    let hours = json!({"quota": {GPU: 3600}, "term": {"hours": {GPU: 1_000_000}}});
    tenancy.group("nearing-low", hours);
    // This one is ending before it has a namespace.
    let ending = json!({"quota": {GPU: 1}, "term": {"until": day_in(3)}});
    tenancy.ask("nearing-soon", ending);
    until_in_term(&tenancy, "nearing-soon", "EndingSoon");
    tenancy.change("nearing-soon", json!({"quota": null}));
    tenancy.until("nearing-soon", "Provisioned");

    let job = "pods/nearing-low/job";
    until_past(site.admin.run_pod(job, pod(json!({GPU: 3600}))));
    site.admin.finish_pod(job);
    let used = eventually("it is recorded", || {
        Some(tenancy.hours("nearing-low", GPU)).filter(|&hours| hours > 0.0)
    });
    let few = format!("{:.3}", used * 1.05);
    tenancy.change("nearing-low", json!({"term": {"hours": {GPU: few}}}));

    let named = || {
        let page = controller.fetch("/metrics").unwrap();
        let lines = page.lines().filter(|line| line.contains("\"nearing-"));
        let lines = lines.filter(|line| !line.starts_with("federation_controller_devices_"));
        lines.map(String::from).collect::<Vec<_>>()
    };
    for (group, reason) in [("nearing-soon", "EndingSoon"), ("nearing-low", "HoursLow")] {
        until_in_term(&tenancy, group, reason);
        let event = tenancy.until_event("slate", &format!("{reason},metadata.namespace={group}"));
        assert_has(text(&event["message"]), &[group]);
        let seen = tenancy.member(group).run("kubectl get events").unwrap();
        assert_has(&seen, &[reason]);
        let labels = format!(r#"group="{group}",reason="{reason}"}} 1"#);
        eventually("a series names the group", || {
            named().iter().any(|line| line.contains(&labels))
        });
    }
    assert_eq!(named().len(), 2);

    // The end of the whole federation's term is one alert, however many groups it binds.
    tenancy.set(json!({"term": {"until": day_in(5)}}));
    for group in ["nearing-open", "nearing-low"] {
        until_in_term(&tenancy, group, "EndingSoon");
    }
    eventually("no series names a group", || named().is_empty());
}
