//! Hardware that is promised for a date.

use federation_tests::actor::reason;
use federation_tests::docs::blocks;
use federation_tests::manifests::{brief, claim, pod, service, with};
use federation_tests::pods::{date_ahead, now, second, time, until_past};
use federation_tests::wait::in_parallel;
use federation_tests::{Site, Tenancy, Value, assert_has, eventually, json, text};

const GPU: &str = "nvidia.com/gpu";
const GPUS: &str = "requests.nvidia.com/gpu";

fn lending(gpus: u64, notice: &str) -> Value {
    json!({"budget": {GPU: gpus}, "reclaimAfter": notice})
}

fn booking(gpus: u64, from: &str, until: &str) -> Value {
    json!({"quota": {GPU: gpus}, "term": {"from": from, "until": until}})
}

/// Two groups have a GPU each, one until a far date and one from then.
fn book_in_turn(tenancy: &Tenancy, first: &str, second: &str) {
    let turn = "2033-01-01T00:00:00Z";
    tenancy.group(second, booking(1, turn, "2034-01-01"));
    tenancy.group(first, json!({"quota": {GPU: 1}, "term": {"until": turn}}));
}

/// Brings their handover forward to this second.
fn hand_over_at(tenancy: &Tenancy, first: &str, second: &str, turn: i64) {
    for (group, field) in [(first, "until"), (second, "from")] {
        tenancy.change(group, json!({"term": {field: time(turn)}}));
        tenancy.admin.until_observed(&tenancy.address(group));
    }
}

fn findings(site: &Site, line: &str) -> String {
    let output = site
        .admin
        .command_line(&format!("federation-controller check {line} -o json"))
        .unwrap()
        .output()
        .unwrap();
    String::from_utf8_lossy(&output.stdout).into()
}

#[test]
fn the_workshop_is_booked_as_the_guide_says() {
    let site = Site::shared();
    let [cluster, workshop, course] = &blocks("guide.md", "Book hardware for a date", "yaml")[..]
    else {
        panic!("three manifests")
    };
    site.admin.submit("apply", cluster).unwrap();
    let tenancy = site.tenancy("campus");
    let slate = &tenancy.slate;
    slate.submit("apply", workshop).unwrap();
    tenancy.until("campus-workshop", "Provisioned");
    tenancy.until_term("campus-workshop", "NotStarted");
    slate.until_refused(
        "pods/campus-workshop",
        &pod(json!({GPU: 1})),
        &["exceeded quota"],
    );
    slate.until_admitted("pods/campus-workshop", &pod(json!({})));
    slate.until_admitted("persistentvolumeclaims/campus-workshop", &claim(None));

    slate.submit("apply", course).unwrap();
    assert_has(
        &tenancy.until("campus-course", "BudgetExceeded"),
        &["It would fit with a term from 2035-02-04."],
    );
    let commands = blocks("guide.md", "Book hardware for a date", "sh").concat();
    let printed = String::from_utf8(site.admin.shell(&commands).output().unwrap().stdout).unwrap();
    assert_has(
        &printed,
        &["campus: It does not fit then. It would from 2035-02-04."],
    );
    tenancy.until("campus-course", "Provisioned");
    let table = site
        .admin
        .run("federation-controller calendar campus")
        .unwrap();
    assert_eq!(
        table,
        blocks("guide.md", "Book hardware for a date", "text")[0]
    );
    assert_eq!(slate.run("federation-controller calendar").unwrap(), table);
    assert!(table.lines().all(|line| line.chars().count() <= 80));
    assert_has(
        &slate.says("calendar -o html"),
        &["campus-workshop", "2035-02-01 to 2035-02-03"],
    );
    assert_has(
        &slate.says("calendar --all-contexts --fit nvidia.com/gpu=16 --until 2035-01-31"),
        &["campus at fixture: It fits."],
    );
    assert_has(
        &site.admin.says("status campus"),
        &[
            "Booked from 2035-02-01 until 2035-02-03:",
            "nvidia.com/gpu 16",
        ],
    );
    slate.until("clusterviews/campus/campus", |view| {
        let steps = view["status"]["calendar"]
            .as_array()
            .cloned()
            .unwrap_or_default();
        let free: Vec<_> = steps.iter().map(|step| text(&step["free"][GPUS])).collect();
        free == ["16", "0", "16", "0", "16"]
            && steps[1]["from"] == "2035-02-01T00:00:00Z"
            && view["status"]["free"][GPUS] == "0"
    });

    // Until the day, it can be lent to a group that ends in time, and to no other.
    tenancy.group(
        "campus-meanwhile",
        json!({"quota": {GPU: 15}, "term": {"until": "2035-01-31"}}),
    );
    slate.until_admitted("pods/campus-meanwhile", &pod(json!({GPU: 15})));
    tenancy.ask("campus-undated", json!({"quota": {GPU: 1}}));
    assert_has(
        &tenancy.until("campus-undated", "BudgetExceeded"),
        &["from 2035-02-10"],
    );
    tenancy.change("campus-meanwhile", json!({"term": {"until": "2035-02-01"}}));
    tenancy.until("campus-meanwhile", "BudgetExceeded");
    let kept = site.admin.get(&tenancy.address("campus-meanwhile"))["status"]["booking"].take();
    assert!(
        kept["until"] == "2035-02-01T00:00:00Z" && tenancy.hard("campus-meanwhile")[GPUS] == "15",
        "{kept}"
    );
}

#[test]
fn dates_are_taken_as_people_type_them_or_refused_by_name() {
    let tenancy = Site::shared().register("dates", lending(1, "1h"));
    tenancy.group("dates-day", booking(1, "2035-03-01", "2035-03-01"));
    tenancy.group(
        "dates-offset",
        booking(1, "2035-03-02T01:00:00+01:00", "2035-03-02T12:00:00Z"),
    );
    let booked =
        |group: &str| tenancy.admin.get(&tenancy.address(group))["status"]["booking"].take();
    assert_eq!(
        [
            &booked("dates-day")["until"],
            &booked("dates-offset")["from"]
        ],
        ["2035-03-02T00:00:00Z"; 2]
    );
    let refusal = |spec| {
        tenancy
            .slate
            .try_create(&tenancy.address("dates-bad"), json!({"spec": spec}))
            .unwrap_err()
            .message
    };
    assert_has(
        &refusal(booking(1, "2035-03-02", "2035-03-01")),
        &["(until: 2035-03-01) before it starts (from: 2035-03-02)"],
    );
    assert_has(
        &refusal(booking(1, "2035-02-30", "2035-03-05")),
        &["spec.term.from", "2035-02-30"],
    );
    tenancy.set(json!({"term": {"until": "2035-06-30"}}));
    tenancy.ask("dates-late", json!({"term": {"from": "2035-07-01"}}));
    assert_has(
        &tenancy.until("dates-late", "InvalidQuota"),
        &["no time", "2035-06-30", "2035-07-01"],
    );
}

#[test]
fn a_lower_budget_sends_the_newest_booking_back_to_waiting_and_check_says_which() {
    let site = Site::shared();
    let tenancy = site.register("shed", lending(4, "1h"));
    for (group, from, until) in [
        ("shed-z", "2035-03-01", "2035-03-05"),
        ("shed-a", "2035-03-04", "2035-03-08"),
        ("shed-m", "2035-04-01", "2035-04-02"),
    ] {
        tenancy.group(group, booking(2, from, until));
    }
    let manifest = json!({"apiVersion": "slateci.io/v1alpha2", "kind": "Cluster", "metadata": {"name": "shed"}, "spec": lending(3, "1h")});
    let found = findings(
        site,
        &format!(
            "-f {}",
            site.scratch.write("shed.json", manifest.to_string())
        ),
    );
    assert!(
        found.contains("shed-a")
            && found.contains("from 2035-03-04 until 2035-03-08")
            && !found.contains("shed-z")
            && !found.contains("shed-m"),
        "{found}"
    );

    let until_reasons = |expected: [&str; 3]| {
        eventually("those that fit are booked", || {
            let reasons = ["shed-z", "shed-a", "shed-m"]
                .map(|group| reason(&site.admin.get(&tenancy.address(group))).to_owned());
            if reasons == expected {
                Ok(())
            } else {
                Err(reasons)
            }
        });
    };
    tenancy.set(lending(3, "1h"));
    until_reasons(["Provisioned", "BudgetExceeded", "Provisioned"]);
    tenancy.set(lending(4, "1h"));
    until_reasons(["Provisioned"; 3]);
    tenancy.set(json!({"reclaimAfter": null}));
    until_reasons(["Provisioned", "BudgetExceeded", "Provisioned"]);
}

#[test]
fn the_earlier_group_gets_its_notice_in_time_and_the_later_one_starts_when_its_pods_are_gone() {
    let (site, controller) = Site::shared_with_controller();
    let admin = &site.admin;
    let policy = json!({"groupDefaults": {"outsideTerm": {"cpu": 1, "memory": "2Gi"}, "allow": {"devices": ["rdma/hca"]}}});
    let mut arranged = None;
    let notice_begins = date_ahead(|lead| {
        let tenancy = site.register(
            &format!("turns{lead}"),
            with(lending(1, "4s"), policy.clone()),
        );
        let [first, later] = ["first", "later"].map(|group| format!("turns{lead}-{group}"));
        book_in_turn(&tenancy, &first, &later);
        admin.run_pod(&format!("pods/{first}/job"), pod(json!({GPU: 1})));
        // The notice's start is rounded up to a whole second.
        let end = now() + lead + 5;
        hand_over_at(&tenancy, &first, &later, end);
        tenancy.change(&first, json!({"term": {"until": time(end + 600)}}));
        admin.until_observed(&tenancy.address(&first));
        admin.until(&format!("namespaces/{first}"), |namespace| {
            namespace["metadata"]["annotations"]["slateci.io/notice"].is_string()
                || now() >= end - 4
        });
        arranged = Some((tenancy, first, later));
        end - 4
    });
    let (tenancy, first, later) = &arranged.unwrap();
    let end = notice_begins + 4;

    let noticed = admin.get(&format!("namespaces/{first}"));
    let notice: Value = serde_json::from_str(text(
        &noticed["metadata"]["annotations"]["slateci.io/notice"],
    ))
    .unwrap();
    assert!(
        second(&notice[GPUS]["deadline"]) == end && second(&notice[GPUS]["since"]) == end - 4,
        "{notice}"
    );
    let evicted = admin.until(&format!("pods/{first}/job"), |pod| {
        pod["metadata"]["deletionTimestamp"].is_string()
    });
    assert!(second(&evicted["metadata"]["deletionTimestamp"]) - 30 >= end);
    tenancy.until_term(first, "Ended");

    // No kubelet stops the pod, so the hardware is not free.
    assert_has(
        &tenancy.until(later, "BudgetExceeded"),
        &[&format!("still held by {first}")],
    );
    assert_eq!(
        controller.metric(&format!(
            r#"late_handovers{{federation="{}",holder="{first}""#,
            tenancy.name
        )),
        1.0
    );
    assert_eq!(tenancy.hard(later)[GPUS], "0");
    admin.remove_pod(&format!("pods/{first}/job"));
    tenancy
        .slate
        .until_admitted(&format!("pods/{later}"), &pod(json!({GPU: 1})));
    tenancy.until(later, "Provisioned");

    // What is left is one small pod.
    let refused = |kind: &str, body: Value, word: &str| {
        tenancy
            .slate
            .until_refused(&format!("{kind}/{first}"), &body, &[word])
    };
    refused("pods", pod(json!({"cpu": 2})), "exceeded quota");
    refused("pods", pod(json!({"rdma/hca": 1})), "allow.devices");
    refused("persistentvolumeclaims", claim(None), "exceeded quota");
    refused(
        "services",
        service(json!({"type": "LoadBalancer"})),
        "exceeded quota",
    );
    refused(
        "services",
        service(json!({"type": "NodePort"})),
        "exceeded quota",
    );
    admin.run_pod(&format!("pods/{first}/copy"), pod(json!({"cpu": 1})));
    refused("pods", pod(json!({"cpu": 0})), "exceeded quota");
}

#[test]
fn of_bookings_that_race_one_wins_across_crashes_and_a_start_that_was_missed_is_caught_up() {
    let site = Site::private();
    let mut controller = site.controller("");
    let admin = &site.admin;
    let tenancy = site.register("race", lending(1, "1s"));
    let groups = || admin.list("clusternss/race");
    let winners = || {
        groups()
            .into_iter()
            .filter(|group| group["status"]["booking"].is_object())
            .collect::<Vec<_>>()
    };
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let date = |index: &u32| format!("2035-01-{:02}", 1 + index % 20);
            in_parallel(8, &Vec::from_iter(0..60), |index| {
                tenancy.ask(&format!("r{index}"), booking(1, &date(index), &date(index)))
            });
        });
        for progress in [2, 8] {
            eventually("bookings are under way", || {
                admin
                    .list("namespaces?labelSelector=slateci.io/group")
                    .len()
                    >= progress
            });
            let next = site.spawn_controller("");
            site.crash(std::mem::replace(&mut controller, next));
        }
    });
    eventually("all are answered", || {
        winners().len() == 20
            && groups()
                .iter()
                .filter(|group| reason(group) == "BudgetExceeded")
                .count()
                == 40
    });
    let days: std::collections::BTreeSet<_> = winners()
        .iter()
        .map(|group| group["status"]["booking"]["from"].to_string())
        .collect();
    assert!(
        days.len() == 20
            && admin
                .list("namespaces?labelSelector=slateci.io/group")
                .len()
                == 20
    );

    book_in_turn(&tenancy, "first", "second");
    admin.run_pod("pods/first/job", brief(pod(json!({GPU: 1}))));
    let start = now() + 6;
    hand_over_at(&tenancy, "first", "second", start);
    controller.stop();
    until_past(start);
    let _controller = site.controller("");
    tenancy
        .slate
        .until_admitted("pods/second", &pod(json!({GPU: 1})));
    assert!(admin.list("pods/first").is_empty());
}
