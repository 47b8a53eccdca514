//! Windows and closures: hardware that is lent only at some times.

use federation_tests::actor::{condition, reason};
use federation_tests::loans::{GPU, GPUS, gpu_pod, gpus, lending};
use federation_tests::manifests::{brief, pod, spare, with};
use federation_tests::pods::{date_ahead, now, second, time, until_past};
use federation_tests::{Site, Tenancy, Value, assert_has, eventually, json, text};

const FAR: &str = "2040-01-01T00:00:00Z";

fn open(count: u64, window: Value) -> Value {
    with(
        gpus(count),
        json!({"term": {"open": [with(window, json!({"resources": [GPU]}))]}}),
    )
}

fn set_window(tenancy: &Tenancy, group: &str, window: Value) {
    tenancy.change(group, open(1, window));
    tenancy.admin.until_observed(&tenancy.address(group));
}

fn events(tenancy: &Tenancy, group: &str) -> Vec<String> {
    let all = tenancy
        .admin
        .list(&format!("events?fieldSelector=involvedObject.name={group}"));
    all.iter()
        .map(|event| text(&event["reason"]).into())
        .collect()
}

#[test]
fn at_a_closing_the_pods_go_and_the_next_window_opens() {
    let site = Site::shared();
    let tenancy = site.register("shifts", lending(1, "1s"));
    tenancy.group("shifts-day", open(1, json!({"until": FAR})));
    tenancy.group("shifts-night", open(1, json!({"from": FAR})));
    assert_has(
        &tenancy.until_term("shifts-night", "Closed"),
        &[GPU, "opens on Sun 2040-01-01 00:00 UTC"],
    );
    site.admin.run_pod("pods/shifts-day/job", gpu_pod(1));
    site.admin
        .run_pod("pods/shifts-day/editor", brief(pod(json!({}))));

    let turn = date_ahead(|lead| {
        let turn = now() + lead + 2;
        set_window(&tenancy, "shifts-day", json!({"until": time(turn)}));
        set_window(&tenancy, "shifts-night", json!({"from": time(turn)}));
        turn - 2
    }) + 2;
    tenancy.until_gpus("shifts-night", "1");
    assert!(now() >= turn);
    assert_eq!(site.admin.staying_pods("shifts-day"), ["editor"]);
    assert_has(
        &tenancy.until_term("shifts-day", "Closed"),
        &["never opens"],
    );
    assert_eq!(tenancy.hard("shifts-day")["requests.cpu"], "32");
    for group in ["shifts-day", "shifts-night"] {
        tenancy.until(group, "Provisioned");
    }
    assert_has(
        text(&tenancy.until_event("shifts-day", "ReclaimNotice")["message"]),
        &["closes on"],
    );
}

#[test]
fn a_notice_ends_with_the_closing_and_a_late_one_is_not_cut_short() {
    let site = Site::shared();
    let tenancy = site.register("dusk", lending(1, "1h"));
    let closing = now() + 3625;
    tenancy.group("dusk-g", open(1, json!({"until": time(closing)})));
    let notice = tenancy.until_notice("dusk-g", GPUS, "0");
    assert_eq!(second(&notice["closing"]), closing);
    assert_eq!(
        second(&notice["deadline"]),
        closing.max(second(&notice["since"]) + 3600)
    );
    site.admin.run_pod("pods/dusk-g/job", gpu_pod(1));
    let status = tenancy.until_status("dusk-g", |status| status["notice"][GPUS]["grant"] == "0");
    assert_eq!(status["notice"][GPUS]["deadline"], notice["deadline"]);
    assert_has(
        &tenancy.member("dusk-g").says("status"),
        &["is open, and closes on", "these would go", "pod job"],
    );

    let added = now();
    tenancy.set(json!({"term": {"closed": [{"until": FAR, "reason": "Fire"}]}}));
    tenancy.until_gpus("dusk-g", "0");
    assert_has(&tenancy.until_term("dusk-g", "Closed"), &["(Fire)"]);
    let notice = tenancy.until_notice("dusk-g", "pods", "0");
    assert!(second(&notice["deadline"]) >= added + 3600);
    assert_eq!(site.admin.staying_pods("dusk-g"), ["job"]);
}

#[test]
fn a_closure_stops_spare_pods_too_and_frees_no_budget() {
    let site = Site::shared();
    let defaults = json!({"groupDefaults": {"spare": {"cpu": 4, "memory": "4Gi", GPU: 2}}});
    let tenancy = site.register("lull", with(lending(1, "0s"), defaults));
    tenancy.group("lull-g", open(1, json!({"from": FAR})));
    // Outside its windows a group may run spare pods.
    site.admin.run_pod("pods/lull-g/spare", spare(gpu_pod(2)));
    site.admin
        .run_pod("pods/lull-g/editor", brief(pod(json!({}))));
    tenancy.change("lull-g", json!({"term": null}));
    tenancy.until_status("lull-g", |status| status["quota"][GPUS] == "1");

    tenancy.set(json!({"term": {"closed": [{"until": FAR, "resources": [GPU]}]}}));
    eventually("the spare pod has gone", || {
        site.admin.staying_pods("lull-g") == ["editor"]
    });
    let status = tenancy.until_status("lull-g", |status| {
        status["spare"][GPUS] == "0" && status["quota"][GPUS] == "0"
    });
    assert_eq!(status["spare"]["requests.cpu"], "4");
    tenancy.ask(
        "lull-h",
        with(gpus(1), json!({"term": {"until": "2039-01-01"}})),
    );
    tenancy.until("lull-h", "BudgetExceeded");

    // A closure that names no resource is about all pods, and leaves the system namespace alone.
    tenancy.set(json!({"term": {"closed": [{"until": FAR}]}}));
    eventually("every pod has gone", || {
        site.admin.staying_pods("lull-g").is_empty()
    });
    site.admin.until(&tenancy.cluster(), |cluster| {
        text(&condition(cluster, "InTerm")["message"]).contains("The loan is closed")
    });
    assert_eq!(tenancy.hard("lull")["pods"], "20");

    tenancy.set(json!({"term": null}));
    tenancy.until_status("lull-g", |status| {
        status["quota"][GPUS] == "1" && status["spare"][GPUS] == "2"
    });
}

#[test]
fn new_windows_that_do_not_fit_change_nothing() {
    let site = Site::shared();
    let tenancy = site.register("weekly", lending(1, "0s"));
    tenancy.group("weekly-a", open(1, json!({"days": ["Tue"]})));
    tenancy.group("weekly-b", open(1, json!({"days": ["wednesday"]})));
    let far_tuesday = json!({"days": ["Tue"], "start": "23:59", "from": "2999-01-01"});
    tenancy.ask("weekly-c", open(1, far_tuesday));
    let status = tenancy.until_status("weekly-c", |status| status["waiting"]["free"][GPUS] == "0");
    assert!(status["waiting"]["fitsFrom"].is_null());

    tenancy.change("weekly-b", open(1, json!({"days": ["Tue"]})));
    tenancy.until_status("weekly-b", |status| {
        status["waiting"]["cause"] == "NewDates"
    });
    assert_eq!(
        tenancy.recorded("weekly-b", "booking")["open"][0][0]["days"],
        json!(["wednesday"])
    );
    assert_has(
        &tenancy.member("weekly-b").says("status"),
        &["in its new windows", "the old ones hold"],
    );
    tenancy.change("weekly-a", open(1, json!({"days": ["Mon"]})));
    tenancy.until("weekly-b", "Provisioned");
    assert_eq!(
        tenancy.recorded("weekly-b", "booking")["open"][0][0]["days"],
        json!(["Tue"])
    );

    tenancy.set(json!({"reclaimAfter": null}));
    tenancy.ask("weekly-d", open(1, json!({"days": ["Fri"]})));
    assert_has(
        &tenancy.until("weekly-d", "BudgetExceeded"),
        &["count as always open"],
    );
}

#[test]
fn a_mistake_in_a_window_is_named_and_the_recorded_windows_still_bind() {
    let site = Site::shared();
    let tenancy = site.register("slips", lending(1, "1h"));
    tenancy.group("slips-g", open(1, json!({"from": FAR})));
    let refused = |term: Value| {
        let answer = tenancy
            .slate
            .try_create("clusternss/slips/slips-h", json!({"spec": {"term": term}}));
        answer.unwrap_err().message
    };
    assert_has(
        &refused(json!({"open": [{"days": ["Funday"]}]})),
        &["Funday", "open[0].days[0]"],
    );
    assert_has(
        &refused(json!({"open": [{"start": "25:00"}]})),
        &["25:00", "open[0].start"],
    );
    assert_has(
        &refused(json!({"open": [{"from": "2035-02-30"}]})),
        &["2035-02-30"],
    );
    assert_has(
        &refused(json!({"open": [{"start": 1080}]})),
        &["open[0].start", "must be of type string"],
    );
    assert_has(
        &refused(json!({"open": vec![json!({"days": ["Mon"]}); 17]})),
        &["16"],
    );
    assert_has(
        &refused(json!({"closed": [{"days": ["Mon"]}]})),
        &["only the site"],
    );

    for (window, words) in [
        (json!({}), "open[0] is empty"),
        (
            json!({"days": ["Mon"], "resources": ["gpu"]}),
            "\"gpu\", which pods cannot request",
        ),
    ] {
        tenancy.change("slips-g", json!({"term": {"open": [window]}}));
        tenancy.admin.until_observed(&tenancy.address("slips-g"));
        assert_has(
            &tenancy.until_term("slips-g", "InvalidQuota"),
            &[words, "opens on Sun 2040-01-01"],
        );
        assert_eq!(tenancy.hard("slips-g")[GPUS], "0");
    }
}

#[test]
fn a_new_zone_moves_all_days_at_once_and_an_unknown_one_moves_none() {
    let site = Site::shared();
    let tenancy = site.register("tzmove", lending(1, "1h"));
    let day = |day: &str| with(gpus(1), json!({"term": {"from": day, "until": day}}));
    tenancy.group("tzmove-a", day("2035-02-01"));
    tenancy.group("tzmove-b", day("2035-02-02"));
    let timed = json!({"from": "2035-02-03T00:00:00Z", "until": "2035-02-03T12:00:00Z"});
    tenancy.group("tzmove-c", with(gpus(1), json!({"term": timed})));

    let zone = json!({"timeZone": "America/Chicago"});
    let manifest = json!({"apiVersion": "slateci.io/v1alpha2", "kind": "Cluster", "metadata": {"name": "tzmove"}, "spec": zone});
    let file = site.scratch.write("tzmove.json", manifest.to_string());
    let [warned] = &site.admin.findings(&format!("-f {file}"), "booking")[..] else {
        panic!("one booking collides")
    };
    assert_has(warned, &["tzmove-c: ", "in this timeZone"]);
    tenancy.set(zone);
    tenancy.until("tzmove-c", "BudgetExceeded");
    let has_moved = |group: &str, from: &str| {
        let status = tenancy.until_status(group, |status| status["booking"]["from"] == from);
        assert!(status["waiting"].is_null());
    };
    has_moved("tzmove-a", "2035-02-01T06:00:00Z");
    has_moved("tzmove-b", "2035-02-02T06:00:00Z");

    tenancy.set(json!({"timeZone": "Chicago"}));
    assert_has(
        &site.admin.until_reason(&tenancy.cluster(), "InvalidQuota"),
        &["\"Chicago\""],
    );
    tenancy.ask("tzmove-d", day("2035-03-01"));
    tenancy.until("tzmove-d", "InvalidQuota");
    tenancy.admin.until(&tenancy.address("tzmove-a"), |group| {
        text(&condition(group, "InTerm")["message"]).contains("is unknown")
    });
    has_moved("tzmove-a", "2035-02-01T06:00:00Z");
    assert_eq!(
        tenancy.slate.get("clusterviews/tzmove/tzmove")["status"]["timeZone"],
        "America/Chicago"
    );
}

#[test]
fn a_controller_that_was_down_catches_up_and_tells_an_idle_group_nothing() {
    let site = Site::private();
    let controller = site.controller("");
    let tenancy = site.register("late", lending(2, "1h"));
    tenancy.group("late-closes", open(1, json!({"until": FAR})));
    tenancy.group("late-opens", open(1, json!({"from": FAR})));
    let turn = date_ahead(|lead| {
        let turn = now() + lead;
        set_window(&tenancy, "late-closes", json!({"until": time(turn)}));
        set_window(&tenancy, "late-opens", json!({"from": time(turn)}));
        turn
    });
    site.crash(controller);
    until_past(turn);

    let _controller = site.controller("");
    tenancy.until_gpus("late-closes", "0");
    tenancy.until_gpus("late-opens", "1");
    tenancy.until_term("late-closes", "Closed");
    tenancy.until_term("late-opens", "Open");
    assert_eq!(
        reason(&site.admin.get(&tenancy.address("late-closes"))),
        "Provisioned"
    );
    // Events are sent in order.
    tenancy.ask("kube-last", json!({}));
    tenancy.until_event("kube-last", "NameNotAllowed");
    let told = events(&tenancy, "late-closes");
    assert!(
        !told
            .iter()
            .any(|it| ["Closed", "ReclaimNotice"].contains(&it.as_str())),
        "{told:?}"
    );
    assert!(!events(&tenancy, "late-opens").contains(&"Open".into()));
}
