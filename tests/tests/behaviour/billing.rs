//! Models, storage and service units: what is recorded, what a report makes of it, and what `term.units` binds.

use federation_tests::docs::{blocks, table};
use federation_tests::manifests::{claim, pod};
use federation_tests::pods::{NODE, now, time, until_past};
use federation_tests::wait::{PATIENCE, within};
use federation_tests::{Actor, Site, Value, assert_has, eventually, json};
use jiff::ToSpan;
use jiff::civil::Date;

use crate::usage_command::{record, usage};

const HEADING: &str = "Bill in service units";

fn month(months_ago: i32) -> String {
    let today: Date = time(now())[..10].parse().unwrap();
    (today.first_of_month() - months_ago.months()).to_string()[..7].into()
}

fn report(actor: &Actor, arguments: &str) -> Value {
    let (_, report, notes) = usage(actor, &format!("{arguments} -o json"));
    serde_json::from_str(&report).expect(&notes)
}

/// What `check` finds in a `Cluster` of this name and spec.
fn check(site: &Site, name: &str, spec: Value) -> String {
    let cluster = json!({"apiVersion": "slateci.io/v1alpha2", "kind": "Cluster", "metadata": {"name": name}, "spec": spec});
    let file = site
        .scratch
        .write(&format!("{name}.json"), cluster.to_string());
    let line = format!("federation-controller check -o json -f {file}");
    let output = site.admin.command_line(&line).unwrap().output().unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

#[test]
fn the_guides_month_comes_out_to_the_last_digit() {
    let site = Site::shared();
    let month = month(1);
    let manifest = blocks("guide.md", HEADING, "yaml")[0].replace("2027-01", &month);
    site.admin.submit("apply", &manifest).unwrap();
    let tenancy = site.tenancy("centre");
    let plain = |cell: &str| cell.replace([',', '`', '*'], "");
    let mut rows = table("guide.md", HEADING);
    let total = plain(&rows.pop().unwrap()[4]);
    let mut exact = serde_json::Map::new();
    for row in &rows {
        let name = plain(&row[0]);
        let factors = plain(&row[1]);
        let factors = factors
            .split(' ')
            .filter_map(|word| word.parse::<f64>().ok());
        let hours: f64 = factors.product();
        let [stated, rate, units] =
            [2, 3, 4].map(|column| plain(&row[column]).parse::<f64>().unwrap());
        assert!(
            hours == stated && (hours * rate - units).abs() < 1e-9,
            "{row:?}"
        );
        let resource = name.split('@').next().unwrap();
        let unit = if ["memory", "storage"].contains(&resource) {
            1 << 30
        } else {
            1
        };
        for name in std::collections::BTreeSet::from([resource, &name]) {
            let had = exact
                .get(name)
                .map_or(0, |had| had.as_str().unwrap().parse().unwrap());
            let used: i128 = had + (hours * 3_600_000.0) as i128 * unit;
            exact.insert(name.into(), used.to_string().into());
        }
    }
    exact.insert("spare:nvidia.com/gpu".into(), "360000000".into());
    let mut atlas = record("centre", "centre-atlas", &month, 0);
    atlas["status"]["exact"] = json!({format!("{month}-10"): exact});
    site.admin
        .create(&format!("groupusages/centre/centre-atlas.{month}"), atlas);
    let other = record("centre", "centre-other", &month, 1);
    site.admin
        .create(&format!("groupusages/centre/centre-other.{month}"), other);
    site.admin.until("clusterviews/centre/centre", |view| {
        view["status"]["rates"].is_object()
    });

    let of_atlas = format!("centre --month {month} --group centre-atlas");
    for actor in [&site.admin, &tenancy.slate] {
        let report = report(actor, &of_atlas);
        let [row] = &report["rows"].as_array().unwrap()[..] else {
            panic!("{report}")
        };
        assert_eq!(row["units"].to_string(), total);
        assert_eq!(row["hours"]["nvidia.com/gpu"], 322.5);
        assert_eq!(row["hoursByKind"]["storage@fast"], 372_000.0);
        assert_eq!(report["rates"][0]["rates"][&month]["memory"], 0.25);
    }
    let (_, csv, _) = usage(&site.admin, &format!("{of_atlas} -o csv"));
    assert!(
        csv.contains(&format!(",units,{total}\n")) && !csv.contains('@'),
        "{csv}"
    );
    let (_, csv, _) = usage(&site.admin, &format!("{of_atlas} -o csv --kinds"));
    assert_has(&csv, &[",storage@fast,372000\n", ",storage,1895712\n"]);
    assert_has(
        &site.admin.says(&format!("usage {of_atlas}")),
        &[
            "nvidia.com/gpu@NVIDIA-H100-80GB-HBM3 122.0 60 7,320.0",
            "nvidia.com/gpu@Tesla-T4 200.5 20 4,010.0",
            "Total 18,002.7",
        ],
    );
    let (_, page, _) = usage(&site.admin, &format!("{of_atlas} -o html"));
    assert!(
        page.contains("18,002.7") && !page.contains("centre-other"),
        "{page}"
    );
    let (code, _, complaint) = usage(&tenancy.slate, "--group centre-atlsa");
    assert!(
        code == 1 && complaint.contains("no group centre-atlsa"),
        "{complaint}"
    );
}

#[test]
fn each_month_has_its_own_rates_and_use_with_none_is_named() {
    let site = Site::shared();
    let [first, second, third] = [3, 2, 1].map(month);
    let rates =
        json!({&second: {"nvidia.com/gpu": "0.5"}, &third: {"nvidia.com/gpu": 9e-6, "cpu": 0}});
    site.register("tariffs", json!({"rates": rates}));
    for month in [&first, &second, &third] {
        let address = format!("groupusages/tariffs/tariffs-g.{month}");
        site.admin
            .create(&address, record("tariffs", "tariffs-g", month, 5));
    }
    let period = format!("tariffs --from {first}-01");
    let by_month = report(&site.admin, &format!("{period} --by month"));
    let units = Vec::from_iter(
        by_month["rows"]
            .as_array()
            .unwrap()
            .iter()
            .map(|row| &row["units"]),
    );
    assert_eq!(json!(units), json!([0.0, 5.0, 0.00009]));
    assert_eq!(report(&site.admin, &period)["rows"][0]["units"], 5.00009);
    assert_has(
        &site.admin.says(&format!("usage {period}")),
        &[
            "has no rate, and costs no units: cpu",
            "Storage and models are recorded at =north only from",
        ],
    );
}

#[test]
fn a_pods_model_and_a_volumes_class_are_recorded() {
    let site = Site::shared();
    let admin = &site.admin;
    let device = "kinds.example/gpu";
    let _ = admin.try_create(&format!("nodes/{NODE}"), json!({}));
    let label = json!({"metadata": {"labels": {format!("{device}.product"): "Big-80GB"}}});
    admin.patch(&format!("nodes/{NODE}"), label);
    let rates = json!({month(1): {device: 1, format!("{device}@Big-80GB"): 10}});
    let policy = json!({"quota": {device: 3600}, "allow": {"storageClasses": ["*"]}});
    let tenancy = site.register("kinds", json!({"rates": rates, "groupDefaults": policy}));
    tenancy.group("kinds-g", json!({}));
    admin.bind_volume("kinds-g/data", "fast", "3600Gi");
    let waiting = claim(Some("never-bound"));
    admin.create("persistentvolumeclaims/kinds-g/waiting", waiting);
    let start = admin.run_pod("pods/kinds-g/job", pod(json!({device: 3600})));
    until_past(start + 1);
    let seconds = (admin.finish_pod("pods/kinds-g/job") - start) as f64;

    eventually("the pod's end is recorded", || {
        tenancy.hours("kinds-g", device) == seconds
    });
    assert_eq!(
        tenancy.hours("kinds-g", &format!("{device}@Big-80GB")),
        seconds
    );
    let storage = tenancy.hours("kinds-g", "storage");
    assert!(storage >= seconds && storage.fract() == 0.0, "{storage}");
    assert_eq!(tenancy.hours("kinds-g", "storage@fast"), storage);
    let member = tenancy.member("kinds-g");
    let told = format!(
        "This month: {} units, from hours of cpu <0.1, {device} {seconds},",
        seconds * 10.0
    );
    eventually("a member sees it with no term", || {
        let status = member.says("status");
        if status.contains(&told) {
            Ok(())
        } else {
            Err(status)
        }
    });
}

#[test]
fn spent_units_close_what_has_a_rate_until_the_rate_is_corrected() {
    let site = Site::shared();
    let month = month(1);
    let spec = |rate: u32| {
        let policy = json!({"quota": {"cpu": 4, "memory": "4Gi", "nvidia.com/gpu": 2}, "term": {"units": 100}});
        json!({"rates": {&month: {"nvidia.com/gpu@H100": 3, "cpu": rate}}, "groupDefaults": policy})
    };
    let tenancy = site.register("units", spec(10));
    let address = format!("groupusages/units/units-g.{month}");
    site.admin
        .create(&address, record("units", "units-g", &month, 1));
    within(2 * PATIENCE, "the record is imported", || {
        let records = site
            .admin
            .list("usagerecords?labelSelector=slateci.io/cluster=units");
        records.len() >= 2
    })
    .unwrap();
    tenancy.group("units-g", json!({}));
    tenancy.until_status("units-g", |status| status["unitsUsed"] == 30.0);
    assert_has(
        &tenancy.member("units-g").says("status"),
        &["70 of 100 units left"],
    );
    site.admin.bind_volume("units-g/data", "", "1Gi");

    assert!(!check(site, "units", spec(20)).contains("unitsSpent"));
    assert_has(
        &check(site, "units", spec(100)),
        &["unitsSpent", "units-g", "used 300 of the 100 units"],
    );
    tenancy.set(spec(100));
    assert_has(
        &tenancy.until_term("units-g", "HoursSpent"),
        &["100 units, which are spent"],
    );
    let limits = [
        "requests.cpu",
        "requests.nvidia.com/gpu",
        "requests.storage",
        "requests.memory",
    ];
    let until_limits = |wanted: Value| {
        eventually("the quota follows", || {
            let hard = tenancy.hard("units-g");
            if json!(limits.map(|name| &hard[name])) == wanted {
                Ok(())
            } else {
                Err(hard)
            }
        })
    };
    until_limits(json!(["0", "0", "0", "4Gi"]));
    let volume = site.admin.get("persistentvolumeclaims/units-g/data");
    assert!(volume["metadata"]["deletionTimestamp"].is_null());

    tenancy.set(spec(10));
    tenancy.until_term("units-g", "Open");
    until_limits(json!(["4", "2", null, "4Gi"]));
}

#[test]
fn the_site_can_name_another_label_for_a_devices_model() {
    let site = Site::private();
    let admin = &site.admin;
    let device = "gpu.example/i915";
    let _controller = site.controller(&format!("--model-label={device}=gpu.example/model"));
    let labels = json!({"gpu.example/model": "Named", format!("{device}.product"): "Usual"});
    admin.create(
        &format!("nodes/{NODE}"),
        json!({"metadata": {"labels": labels}}),
    );
    let policy = json!({"quota": {device: 3600}});
    let tenancy = site.register("labelled", json!({"groupDefaults": policy}));
    tenancy.group("labelled-g", json!({}));
    let start = admin.run_pod("pods/labelled-g/job", pod(json!({device: 3600})));
    until_past(start + 1);
    let seconds = (admin.finish_pod("pods/labelled-g/job") - start) as f64;
    eventually("the pod's end is recorded", || {
        tenancy.hours("labelled-g", device) == seconds
    });
    let kind = format!("{device}@Named");
    assert_eq!(tenancy.hours("labelled-g", &kind), seconds);
}

#[test]
fn units_with_no_rates_give_nothing_new() {
    let site = Site::shared();
    let tenancy = site.register("unpriced", json!({"rates": {"2999-01": {"cpu": 1}}}));
    tenancy.ask("unpriced-g", json!({"term": {"units": 5}}));
    assert_has(
        &tenancy.until("unpriced-g", "InvalidQuota"),
        &["no rates for", &month(0)],
    );
    tenancy.set(json!({"rates": {month(0): {"cpu": 1}}}));
    tenancy.until("unpriced-g", "Provisioned");
}

#[test]
fn check_names_the_mistakes_in_rates() {
    let site = Site::shared();
    let device = "rated.example/gpu";
    let labels = json!({"pool": "rated", format!("{device}.product"): "Small"});
    site.add_node("rated", labels, json!({device: 4}), json!([]));
    let found = |rates: Value| {
        let policy = json!({"allow": {"nodes": {"pool": "rated"}}});
        check(
            site,
            "rated",
            json!({"budget": {device: 4}, "rates": rates, "groupDefaults": policy}),
        )
    };
    for (rates, named) in [
        (json!({"2020-01": {"cpu": -1}}), &["-1", "cpu"][..]),
        (json!({"2020-13": {"cpu": 1}}), &["2020-13"]),
        (json!({"2020-01": {"pods": 1}}), &["pods", "never metered"]),
        (
            json!({"2020-01": {"storage@nowhere": 1}}),
            &["unknownKind", "nowhere"],
        ),
        (
            json!({"2020-01": {format!("{device}@Smal"): 1}}),
            &["which no node has", "@Small\\\" is lent and has no rate"],
        ),
    ] {
        assert_has(&found(rates), named);
    }
    let sound = found(json!({"2020-01": {format!("{device}@Small"): 0.25}}));
    assert!(
        sound.contains("findings") && !sound.contains("unrated") && !sound.contains("unknownKind"),
        "{sound}"
    );
    assert_has(
        &check(site, "rated", json!({"term": {"units": 1}})),
        &["no rates for"],
    );
}
