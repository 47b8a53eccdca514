//! A term ends by itself, and takes nothing but the right to start pods.

use federation_tests::actor::condition;
use federation_tests::manifests::{pod, with};
use federation_tests::pods::{date_ahead, now, second, time, until_past};
use federation_tests::{Actor, Site, Tenancy, Value, assert_has, eventually, json, text};

const GPU: &str = "nvidia.com/gpu";

/// Waits for a reason of `InTerm`, and returns the object.
#[track_caller]
fn until_term(admin: &Actor, address: &str, status: &str, reason: &str) -> Value {
    admin.until(address, |object| {
        in_term(object)["status"] == status && in_term(object)["reason"] == reason
    })
}

#[test]
fn a_term_ends_at_its_time_and_an_extension_brings_the_grant_back() {
    let site = Site::shared();
    let quota = json!({"requests.cpu": "2", "requests.storage": "1Gi"});
    let tenancy = site.register(
        "dated",
        json!({"budget": {"cpu": 4}, "term": {"until": "2999-01-01"}, "groupDefaults": {"quota": quota}}),
    );
    tenancy.group("dated-g", json!({}));
    let before = until_term(&site.admin, &tenancy.address("dated-g"), "True", "Open");

    tenancy.set(json!({"term": {"until": time(now() + 5)}}));
    until_term(&site.admin, &tenancy.cluster(), "False", "Ended");
    let ended = until_term(&site.admin, &tenancy.address("dated-g"), "False", "Ended");
    assert_eq!(condition(&ended, "Ready"), condition(&before, "Ready"));
    let closed = [
        "pods",
        "requests.cpu",
        "requests.storage",
        "persistentvolumeclaims",
        "services.loadbalancers",
        "services.nodeports",
    ];
    assert_eq!(
        tenancy.hard("dated-g"),
        closed
            .into_iter()
            .map(|name| (name, "0"))
            .collect::<Value>()
    );
    for namespace in ["dated", "dated-g"] {
        eventually("no pod can start", || {
            tenancy
                .slate
                .objections(&format!("pods/{namespace}"), pod(json!({})))
                .contains("exceeded quota")
        });
        assert!(tenancy.slate.can_write(namespace));
    }
    tenancy.until_event("dated-g", "Ended");
    site.admin.until(&tenancy.cluster(), |cluster| {
        cluster["status"]["allocated"]["requests.cpu"].is_null()
    });

    tenancy.set(json!({"term": null}));
    tenancy.until_hard("dated-g", quota);
    eventually("the system namespace is open", || {
        tenancy.hard("dated")["pods"] == "20"
    });
    site.admin.until(&tenancy.address("dated-g"), |group| {
        in_term(group).is_null()
    });
    assert!(
        site.admin.get("namespaces/dated-g")["metadata"]["annotations"]["slateci.io/term"]
            .is_null()
    );
}

#[test]
fn spent_hours_close_that_resource_and_asking_again_does_not_renew_them() {
    let site = Site::shared();
    let tenancy = site.register(
        "hourly",
        json!({"groupDefaults": {"term": {"hours": {GPU: 3}}, "allow": {"devices": [GPU]}}}),
    );
    let asked = json!({"term": {"hours": {GPU: 1_000_000}}});
    tenancy.group("hourly-g", asked.clone());
    until_term(&site.admin, &tenancy.address("hourly-g"), "True", "Open");
    site.admin
        .run_pod("pods/hourly-g/job", pod(json!({GPU: 3600})));
    let spent = until_term(
        &site.admin,
        &tenancy.address("hourly-g"),
        "False",
        "HoursSpent",
    );
    assert!(spent["status"]["hoursUsed"][GPU].as_f64() >= Some(3.0));
    assert_eq!(
        (
            &tenancy.hard("hourly-g")["requests.nvidia.com/gpu"],
            &tenancy.hard("hourly-g")["requests.cpu"]
        ),
        (&json!("0"), &json!("32"))
    );
    let namespace = tenancy.member("hourly-g").get("namespaces/hourly-g");
    assert_has(
        text(&namespace["metadata"]["annotations"]["slateci.io/term"]),
        &["HoursSpent", "hoursUsed"],
    );
    assert!(in_term(&site.admin.get(&tenancy.cluster())).is_null());

    site.admin.remove_pod("pods/hourly-g/job");
    tenancy.slate.delete(&tenancy.address("hourly-g"));
    site.admin.until_gone(&tenancy.address("hourly-g"));
    tenancy.group("hourly-g", asked);
    assert_eq!(tenancy.hard("hourly-g")["requests.nvidia.com/gpu"], "0");

    // A new name has fresh hours, so only the Cluster's term binds the federation.
    tenancy.group("hourly-h", json!({}));
    until_term(&site.admin, &tenancy.address("hourly-h"), "True", "Open");
    tenancy.set(json!({"term": {"hours": {GPU: 3}}}));
    until_term(
        &site.admin,
        &tenancy.address("hourly-h"),
        "False",
        "HoursSpent",
    );
    date_ahead(|lead| {
        let from = now() + lead;
        let anew = json!({"term": {"countFrom": time(from)}});
        tenancy.set(with(anew.clone(), json!({"groups": {"hourly-g": anew}})));
        site.admin.until_observed(&tenancy.cluster());
        site.admin.until_reconciled(&tenancy.address("hourly-g"));
        from
    });
    until_term(&site.admin, &tenancy.address("hourly-g"), "True", "Open");
    eventually("the limit is lifted", || {
        tenancy.hard("hourly-g")["requests.nvidia.com/gpu"].is_null()
    });
}

#[test]
fn hours_count_from_a_time_of_day_and_the_report_says_how_far_it_reaches() {
    let site = Site::shared();
    let tenancy = site.register(
        "noon",
        json!({"groupDefaults": {"allow": {"devices": [GPU]}}}),
    );
    tenancy.group("noon-g", json!({}));
    site.admin.until_heartbeat();
    let reach = || {
        let report: Value = serde_json::from_str(&site.admin.says("usage noon -o json")).unwrap();
        second(&report["completeUntil"])
    };
    let start = site
        .admin
        .run_pod("pods/noon-g/job", pod(json!({GPU: 3600})));
    let from = date_ahead(|lead| {
        let from = now() + lead;
        let term = json!({"countFrom": time(from), "hours": {GPU: 1000}});
        change_term(&tenancy, "noon-g", term);
        from
    });
    until_past(from + 1);
    assert!(reach() < from, "the pod is in no record yet");
    let end = site.admin.finish_pod("pods/noon-g/job");
    eventually("all is recorded", || {
        tenancy.hours("noon-g", GPU) == (end - start) as f64
    });
    eventually("the report reaches the pod's end", || reach() >= end);

    tenancy.change("noon-g", json!({"term": {"hours": {GPU: 1}}}));
    let spent = until_term(
        &site.admin,
        &tenancy.address("noon-g"),
        "False",
        "HoursSpent",
    );
    assert_eq!(
        spent["status"]["hoursUsed"][GPU].as_f64(),
        Some((end - from) as f64),
        "the hours since countFrom"
    );
    let status: Value = serde_json::from_str(&site.admin.says("status noon-g -o json")).unwrap();
    let hours = &status["federations"][0]["groups"][0]["term"]["limits"][0]["hours"][GPU];
    assert_eq!(hours["left"], 0.0);
}

#[test]
fn a_date_or_a_notice_that_cannot_be_read_is_refused_with_its_form() {
    let admin = &Site::shared().admin;
    let refusal = |spec| {
        admin
            .try_create("clusters/misdated", json!({"spec": spec}))
            .unwrap_err()
            .message
    };
    for until in ["30/06/2027", "2027-02-30", "June", "2027-06-30 17:00"] {
        assert_has(
            &refusal(json!({"groupDefaults": {"term": {"until": until}}})),
            &["form 2027-06-30"],
        );
    }
    assert_has(
        &refusal(json!({"term": {"countFrom": "2027-1-1"}})),
        &["form 2027-06-30"],
    );
    ["1d", "721h", "-1s"]
        .iter()
        .for_each(|after| assert_has(&refusal(json!({"reclaimAfter": after})), &["0s to 720h"]));
}

#[test]
fn a_term_that_is_renewed_late_gets_back_what_still_fits() {
    let site = Site::shared();
    let quota = json!({"quota": {"cpu": 2, GPU: 2}});
    let tenancy = site.register(
        "late",
        json!({"budget": {"cpu": 4, GPU: 2}, "groupDefaults": quota}),
    );
    tenancy.group("late-a", json!({}));
    tenancy.change("late-a", json!({"term": {"until": "2020-01-01"}}));
    tenancy.group("late-b", json!({}));
    tenancy.change("late-a", json!({"term": null}));
    assert_has(&tenancy.until("late-a", "BudgetExceeded"), &[GPU]);
    let granted = |gpus| json!({"requests.cpu": "2", "requests.nvidia.com/gpu": gpus});
    tenancy.until_hard("late-a", granted("0"));
    tenancy.set(json!({"budget": {GPU: 4}}));
    tenancy.until_hard("late-a", granted("2"));
}

fn in_term(object: &Value) -> &Value {
    condition(object, "InTerm")
}

/// Changes a group's term, and returns the group as it is when the controller has answered.
fn change_term(tenancy: &Tenancy, group: &str, term: Value) -> Value {
    tenancy.change(group, json!({"term": term}));
    tenancy.admin.until(&tenancy.address(group), |group| {
        in_term(group)["observedGeneration"] == group["metadata"]["generation"]
    })
}

/// Records a run of some seconds, each of which is a GPU-hour. Returns its start and end.
fn use_gpus(tenancy: &Tenancy, group: &str) -> (i64, i64) {
    let admin = &tenancy.admin;
    let job = format!("pods/{group}/job");
    admin.until_heartbeat();
    let start = admin.run_pod(&job, pod(json!({GPU: 3600})));
    until_past(start + 2);
    let end = admin.finish_pod(&job);
    eventually("all is recorded", || {
        tenancy.hours(group, GPU) == (end - start) as f64
    });
    (start, end)
}

#[test]
fn a_count_from_a_time_of_day_that_has_passed_has_that_whole_day() {
    let allowed = json!({"groupDefaults": {"allow": {"devices": [GPU]}}});
    let tenancy = Site::shared().register("belated", allowed);
    tenancy.group("belated-g", json!({}));
    let (start, end) = use_gpus(&tenancy, "belated-g");
    // Midnight needs no dividing, and is not the case to try.
    let from = (start + 1..).find(|second| second % 86_400 != 0).unwrap();
    let term = json!({"countFrom": time(from), "hours": {GPU: 1000}});
    let group = change_term(&tenancy, "belated-g", term);
    let counted = end - start.max(from - from % 86_400);
    assert_eq!(group["status"]["hoursUsed"][GPU], counted as f64);
    assert_has(
        text(&in_term(&group)["message"]),
        &["that whole day counts"],
    );
}

#[test]
fn the_count_in_force_goes_on_until_a_later_count_from_has_come() {
    let allowed = json!({"groupDefaults": {"allow": {"devices": [GPU]}}});
    let tenancy = Site::shared().register("recount", allowed);
    tenancy.group("recount-g", json!({}));
    use_gpus(&tenancy, "recount-g");
    let change = |term| change_term(&tenancy, "recount-g", term);
    let until_reason = |reason: &str| {
        tenancy.admin.until(&tenancy.address("recount-g"), |group| {
            in_term(group)["reason"] == reason
        })
    };
    change(json!({"countFrom": "2020-01-01", "hours": {GPU: 1}}));
    until_reason("HoursSpent");
    let moved = change(json!({"countFrom": "2999-01-01"}));
    assert_eq!(in_term(&moved)["reason"], "HoursSpent");
    assert_has(text(&in_term(&moved)["message"]), &["anew from 2999-01-01"]);
    assert_eq!(tenancy.hard("recount-g")["requests.nvidia.com/gpu"], "0");

    // Only the controller's timer starts the new count.
    let from = date_ahead(|lead| {
        // If the last try's date came too soon, it has started a new count already.
        change(json!({"countFrom": "2020-01-01"}));
        until_reason("HoursSpent");
        let from = now() + lead;
        change(json!({"countFrom": time(from)}));
        from
    });
    until_reason("Open");
    assert!(now() >= from);
    // It is that count which goes on now, and not one of all hours.
    let moved = change(json!({"countFrom": "2999-01-01"}));
    assert_eq!(in_term(&moved)["reason"], "Open");
}

#[test]
fn hours_in_bytes_are_named_as_a_mistake_and_the_last_second_of_9999_is_no_end() {
    let tenancy = Site::shared().register("far", json!({}));
    tenancy.group("far-g", json!({}));
    let change = |term| in_term(&change_term(&tenancy, "far-g", term)).clone();
    let endless = change(json!({"until": "9999-12-31T23:59:59Z"}));
    let in_bytes = change(json!({"until": null, "hours": {"memory": "100G"}}));
    assert_eq!(
        json!([endless["reason"], endless["message"], in_bytes["reason"]]),
        json!(["Open", "The term has no end.", "InvalidQuota"])
    );
    assert_has(text(&in_bytes["message"]), &["100G", "GiB-hours"]);
}
