//! What a group keeps when its dates change, or cannot be read.

use federation_tests::actor::{condition, reason};
use federation_tests::loans::{GPU, GPUS, booking, gpus, lending};
use federation_tests::manifests::with;
use federation_tests::pods::{date_ahead, now, second, time};
use federation_tests::{Site, Tenancy, Value, assert_has, json, text};

/// The API server takes it, and it has more decimal places than a time can hold.
const UNREADABLE: &str = "2035-03-01T00:00:00.123456789012Z";

fn until(end: &str) -> Value {
    json!({"term": {"until": end}})
}

/// The first instant of the group's booking and the first after it, as days.
#[track_caller]
fn booked(tenancy: &Tenancy, group: &str) -> [String; 2] {
    let booking = tenancy.status(group)["booking"].take();
    ["from", "until"].map(|field| text(&booking[field]).replace("T00:00:00Z", ""))
}

#[test]
fn a_booking_that_is_moved_to_taken_dates_keeps_its_own_until_the_new_ones_fit() {
    let site = Site::shared();
    let tenancy = site.register("moved", lending(4, "1h"));
    let own = booking(4, "2035-03-01", "2035-03-05");
    tenancy.group("moved-g", own.clone());
    tenancy.group("moved-other", booking(3, "2035-03-11", "2035-03-15"));
    tenancy.ask("moved-waiting", own.clone());
    tenancy.until("moved-waiting", "BudgetExceeded");

    let asked = now();
    let taken = booking(4, "2035-03-10", "2035-03-14");
    tenancy.change("moved-g", taken.clone());
    tenancy.until("moved-g", "BudgetExceeded");
    site.until_settled("moved");
    assert_eq!(booked(&tenancy, "moved-g"), ["2035-03-01", "2035-03-06"]);
    assert!(!site.admin.exists("namespaces/moved-waiting"));
    let waiting = tenancy.status("moved-g")["waiting"].take();
    assert_eq!(waiting["quota"][GPUS], "4");
    assert!((asked..=now()).contains(&second(&waiting["asOf"])));
    assert_eq!(
        json!(["cause", "from", "until", "free", "fitsFrom"].map(|field| &waiting[field])),
        json!(["NewDates", "2035-03-10T00:00:00Z", "2035-03-15T00:00:00Z", {GPUS: "1"}, "2035-03-16T00:00:00Z"])
    );

    let fit = "calendar moved --fit nvidia.com/gpu=4 --from 2035-03-03 --until 2035-03-07";
    for actor in [&tenancy.admin, &tenancy.slate] {
        assert_has(&actor.says(fit), &["It does not fit then"]);
        assert_has(
            &actor.says(&format!("{fit} --group moved-g")),
            &["It fits."],
        );
    }
    assert_has(
        &site.admin.fails(&format!("{fit} --group moved-typo")),
        &["no group moved-typo"],
    );

    tenancy.change("moved-g", own);
    tenancy.until("moved-g", "Provisioned");
    assert!(tenancy.status("moved-g")["waiting"].is_null());

    tenancy.change("moved-g", taken);
    tenancy.until("moved-g", "BudgetExceeded");
    tenancy.change("moved-other", json!({"term": {"from": "2035-03-15"}}));
    tenancy.until("moved-g", "Provisioned");
    assert_eq!(booked(&tenancy, "moved-g"), ["2035-03-10", "2035-03-15"]);
    tenancy.until("moved-waiting", "Provisioned");
}

#[test]
fn when_the_site_moves_the_dates_a_group_keeps_the_days_in_both_until_the_new_ones_fit() {
    let site = Site::shared();
    let dates =
        |from, until| json!({"groups": {"shifted-g": {"term": {"from": from, "until": until}}}});
    let spec = with(lending(4, "1h"), dates("2035-03-01", "2035-03-10"));
    let tenancy = site.register("shifted", spec);
    tenancy.group("shifted-g", gpus(4));
    tenancy.group("shifted-other", booking(4, "2035-03-14", "2035-03-20"));

    tenancy.set(dates("2035-03-06", "2035-03-15"));
    tenancy.until("shifted-g", "BudgetExceeded");
    tenancy.group("shifted-before", booking(4, "2035-03-01", "2035-03-05"));
    assert_eq!(booked(&tenancy, "shifted-g"), ["2035-03-06", "2035-03-11"]);
    let waiting = tenancy.status("shifted-g")["waiting"].take();
    assert_eq!(waiting["until"], "2035-03-16T00:00:00Z");

    tenancy.change("shifted-other", json!({"term": {"from": "2035-03-16"}}));
    tenancy.until("shifted-g", "Provisioned");
    assert_eq!(booked(&tenancy, "shifted-g"), ["2035-03-06", "2035-03-16"]);
}

#[test]
fn while_an_extension_waits_all_that_people_read_has_the_end_that_is_in_force() {
    let site = Site::shared();
    let tenancy = site.register("longer", lending(1, "1h"));
    let end = time(now() + 5 * 86_400);
    tenancy.group("longer-g", with(gpus(1), until(&end)));
    tenancy.group("longer-next", booking(1, "2099-01-01", "2099-01-31"));
    tenancy.change("longer-g", until("2099-01-15"));
    tenancy.until("longer-g", "BudgetExceeded");
    site.until_settled("longer-g");

    let group = site.admin.get(&tenancy.address("longer-g"));
    let in_term = condition(&group, "InTerm");
    assert_eq!(in_term["reason"], "EndingSoon");
    assert_has(text(&in_term["message"]), &[&format!("ends at {end}")]);
    assert_eq!(group["status"]["booking"]["until"], end);
    let waiting = &group["status"]["waiting"];
    assert_eq!(waiting["until"], "2099-01-16T00:00:00Z");
    assert!(waiting["fitsFrom"].is_null(), "it has started: {waiting}");
    // ColdFront reads this annotation.
    let term = tenancy.recorded("longer-g", "term");
    assert_eq!(term["terms"][0]["until"], end);
    assert_eq!(term["waiting"]["until"], "2099-01-15");
    let report: Value = serde_json::from_str(&site.admin.says("status longer-g -o json")).unwrap();
    let shown = &report["federations"][0]["groups"][0]["term"];
    assert_eq!(shown["limits"][0]["end"], end);
}

#[test]
fn a_group_with_storage_ends_on_its_old_date_while_its_extension_waits() {
    let site = Site::shared();
    let tenancy = site.register("lapsed", lending(1, "0s"));
    let quota = json!({"quota": {GPU: 1, "requests.storage": "10Gi"}});
    tenancy.group("lapsed-g", with(quota, until("2098-01-01")));
    tenancy.group("lapsed-next", booking(1, "2099-01-01", "2099-01-31"));
    date_ahead(|lead| {
        let end = now() + lead;
        tenancy.change("lapsed-g", until(&time(end)));
        tenancy.until("lapsed-g", "Provisioned");
        tenancy.change("lapsed-g", until("2099-01-15"));
        tenancy.until("lapsed-g", "BudgetExceeded");
        end
    });

    tenancy.until_gpus("lapsed-g", "0");
    site.until_settled("lapsed-g");
    let group = site.admin.get(&tenancy.address("lapsed-g"));
    assert_eq!(reason(&group), "BudgetExceeded");
    assert_eq!(condition(&group, "InTerm")["reason"], "Ended");
    assert_eq!(tenancy.hard("lapsed-g")["requests.storage"], "0");

    tenancy.change("lapsed-next", json!({"term": {"from": "2099-01-16"}}));
    tenancy.until_gpus("lapsed-g", "1");
    assert_eq!(tenancy.hard("lapsed-g")["requests.storage"], "10Gi");
}

#[test]
fn a_term_that_cannot_be_read_gives_nothing_new_and_cuts_still_bind() {
    let site = Site::shared();
    let tenancy = site.register("garbled", lending(8, "1h"));
    let bad_start = json!({"term": {"from": UNREADABLE}});
    tenancy.ask("garbled-new", with(gpus(1), bad_start.clone()));
    site.until_settled("garbled-new");
    assert!(!site.admin.exists("namespaces/garbled-new"));
    assert_has(&tenancy.until("garbled-new", "InvalidQuota"), &[UNREADABLE]);

    tenancy.group("garbled-booked", booking(1, "2035-02-01", "2035-03-05"));
    tenancy.group("garbled-g", with(gpus(2), until("2034-12-31")));
    tenancy.change("garbled-booked", bad_start);
    tenancy.change("garbled-g", with(gpus(4), until(UNREADABLE)));
    site.until_settled("garbled");
    assert_eq!(tenancy.hard("garbled-booked")[GPUS], "0");
    assert_eq!(
        booked(&tenancy, "garbled-booked"),
        ["2035-02-01", "2035-03-06"]
    );
    assert_eq!(tenancy.hard("garbled-g")[GPUS], "2");
    assert_eq!(booked(&tenancy, "garbled-g"), ["", "2035-01-01"]);
    assert_has(&tenancy.until("garbled-g", "InvalidQuota"), &[UNREADABLE]);

    tenancy.set(lending(1, "1h"));
    tenancy.until_gpus("garbled-g", "1");
}
