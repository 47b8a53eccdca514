//! `usage`, over records that the admin writes.

use federation_tests::manifests::with;
use federation_tests::plane::AUDITED;
use federation_tests::pods::{now, time};
use federation_tests::wait::in_parallel;
use federation_tests::{Actor, Site, Value, assert_has, eventually, json};

/// The year before this one, whose records are still kept.
fn last_year() -> i32 {
    time(now())[..4].parse::<i32>().unwrap() - 1
}

/// A record with some GPU-hours and a core-hour and a half on the 10th, and the same on the 20th.
pub fn record(federation: &str, group: &str, month: &str, gpu_hours: u64) -> Value {
    let day = json!({"nvidia.com/gpu": (gpu_hours * 3_600_000).to_string(), "cpu": "5400000"});
    let labels = json!({
        "app.kubernetes.io/managed-by": "federation-controller",
        "slateci.io/cluster": federation,
        "slateci.io/group": group,
        "slateci.io/month": month,
    });
    let status = json!({
        "site": "=north",
        "federation": federation,
        "group": group,
        "month": month,
        "exact": {format!("{month}-10"): day, format!("{month}-20"): day},
        "completeUntil": format!("{month}-21T00:00:00Z"),
    });
    json!({"metadata": {"labels": labels}, "status": status})
}

/// The exit code, stdout and stderr.
pub fn usage(actor: &Actor, arguments: &str) -> (i32, String, String) {
    let output = actor
        .command_line(&format!("federation-controller usage {arguments}"))
        .unwrap()
        .output()
        .unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    (output.status.code().unwrap(), stdout, stderr)
}

#[test]
fn the_admin_and_the_federation_get_the_same_hours_and_gaps_in_every_form() {
    let site = Site::shared();
    let year = last_year();
    let may = format!("{year}-05");
    let june = format!("{year}-06");
    let tenancy = site.register("hours", json!({}));
    tenancy.group("hours-g", json!({}));
    let gap = json!({"from": format!("{june}-11T08:00:00Z"), "to": format!("{june}-11T09:00:00Z")});
    for (group, month, hours) in [
        ("hours-g", &may, 7),
        ("hours-g", &june, 600),
        ("007", &june, 200),
    ] {
        let mut record = record("hours", group, month, hours);
        record["status"]["gaps"] = if *month == june {
            json!([gap])
        } else {
            json!([])
        };
        site.admin
            .create(&format!("groupusages/hours/{group}.{month}"), record);
    }

    let row = |group, gpus: f64| json!({"site": "=north", "federation": "hours", "group": group, "period": june, "hours": {"cpu": 3.0, "nvidia.com/gpu": gpus}});
    let expected = json!({
        "rows": [row("007", 400.0), row("hours-g", 1200.0)],
        "gaps": [{"site": "=north", "from": gap["from"], "to": gap["to"]}],
        "completeUntil": null,
    });
    site.admin.until_heartbeat();
    // Only the admin can read the meter's word that nothing has run since.
    for (actor, federation, reach) in [
        (&site.admin, "hours", "07-01"),
        (&tenancy.slate, "", "06-21"),
    ] {
        let expected = with(
            expected.clone(),
            json!({"completeUntil": format!("{year}-{reach}T00:00:00Z")}),
        );
        let (_, report, _) = usage(actor, &format!("{federation} --month {june} -o json"));
        assert_eq!(serde_json::from_str::<Value>(&report).unwrap(), expected);
    }
    let gap = format!("Gap at =north from {june}-11 08:00:00 UTC");
    let reach = format!("reach until {june}-21 00:00:00 UTC");
    let table = tenancy.slate.says(&format!("usage --month {june}"));
    let bars = format!(
        "hours-g {} 1,200.0 75% 007 {} 400.0 25% Total 1,600.0",
        "█".repeat(24),
        "█".repeat(8)
    );
    assert_has(&table, &[&bars, &gap, &reach]);
    let (_, page, _) = usage(&tenancy.slate, &format!("--month {june} -o html"));
    assert_has(
        &page,
        &[
            "1,600.0",
            &format!("{june}-20: 800.0 GPU-hours"),
            "may be missing",
            &gap,
            &reach,
        ],
    );

    let (_, csv, notes) = usage(
        &tenancy.slate,
        &format!("--from {may}-20 --to {june}-19 --by month -o csv"),
    );
    let lines = [
        "site,federation,group,period,resource,hours".into(),
        format!("'=north,hours,'007,{june},nvidia.com/gpu,200"),
        format!("'=north,hours,hours-g,{may},nvidia.com/gpu,7"),
        format!("'=north,hours,hours-g,{june},nvidia.com/gpu,600"),
    ];
    assert_eq!(
        csv.lines()
            .filter(|line| !line.ends_with(",cpu,1.5"))
            .collect::<Vec<_>>(),
        lines
    );
    assert_has(&notes, &[&gap, "reach to the end of the period"]);

    let began = format!("usage hours --month {june}");
    eventually("the admin is told when metering began", || {
        site.admin.says(&began).contains("Metering at =north began")
    });
    assert_has(&tenancy.slate.says("usage"), &["No use is recorded"]);
    assert_has(
        &tenancy.member("hours-g").fails("usage"),
        &["may not read", "ask whoever runs the federation hours"],
    );
    assert_has(
        &site.admin.fails("usage huors"),
        &["there is no Cluster huors"],
    );
    assert_has(
        &site.admin.fails("usage --from 2027-02-01 --to 2027-01-31"),
        &["is after --to"],
    );
    assert_has(&usage(&site.admin, "--from 01/02/2027").2, &["YYYY-MM-DD"]);

    // The federation's context and the admin's lead to one site, and the third to none.
    let merged = site.admin.kubeconfig_with(|config| {
        let user = &config["users"][0]["name"].clone();
        let cluster = &config["clusters"][0]["name"].clone();
        let token = site.admin.secret("hours", "hours-token", "token");
        let nowhere = format!("https://127.0.0.1:{}", federation_tests::process::free_port());
        let mut add = |list: &str, entry: Value| config[list].as_array_mut().unwrap().push(entry);
        add("users", json!({"name": "portal", "user": {"token": token}}));
        add("clusters", json!({"name": "down", "cluster": {"server": nowhere}}));
        add(
            "contexts",
            json!({"name": "portal", "context": {"cluster": cluster, "user": "portal", "namespace": "hours"}}),
        );
        add("contexts", json!({"name": "south", "context": {"cluster": "down", "user": user}}));
    });
    let (code, report, notes) = usage(
        &site.admin,
        &format!("hours --month {june} --all-contexts --kubeconfig {merged} -o json"),
    );
    assert_eq!(
        (code, serde_json::from_str::<Value>(&report).unwrap()),
        (1, expected)
    );
    assert_has(&notes, &["Not in this report: south: cannot reach"]);
}

#[test]
fn the_admin_finds_a_deleted_federations_records_in_as_many_requests_for_many_groups_as_for_few() {
    let site = Site::shared();
    let year = last_year();
    let requests_for = |groups: std::ops::Range<u32>| {
        in_parallel(4, &groups.clone().collect::<Vec<_>>(), |index| {
            let mut copy = record(
                "bygone",
                &format!("bygone-{index}"),
                &format!("{year}-03"),
                1,
            );
            copy["metadata"]["annotations"] = json!({"slateci.io/copy-of": format!("uid-{index}")});
            site.admin.create(
                &format!("groupusages/kube-system/bygone-{index}.{year}-03.uid"),
                copy,
            );
        });
        let before = site.requests_of(AUDITED).len();
        let report = site.audited_admin().says(&format!(
            "usage bygone --from {year}-01-01 --to {year}-12-31"
        ));
        assert_has(&report, &[&format!("Total {}.0", groups.end * 2)]);
        site.requests_of(AUDITED).len() - before
    };
    site.admin.until_heartbeat();
    assert_eq!([requests_for(0..3), requests_for(3..300)], [6, 6]);
}
