//! All that release 0.5.0 offered is still there. What it offered is read from the release itself.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use federation_tests::controller::binary;
use federation_tests::manifests::{budget, with};
use federation_tests::process::run;
use federation_tests::programs::program;
use federation_tests::release::Release;
use federation_tests::site::chart;
use federation_tests::{Controller, Options, Plane, Site, Value, eventually, json};

type Offers = BTreeSet<String>;

/// `sample` is one that 0.5.0 is known to have, which shows that they were read at all.
fn kept(old: &Offers, new: &Offers, sample: &str) -> Result<(), String> {
    assert!(old.contains(sample), "{sample} is not among {old:?}");
    let lost: Vec<_> = old.difference(new).collect();
    if lost.is_empty() { Ok(()) } else { Err(format!("these are gone: {lost:?}")) }
}

fn read(chart: &str, file: &str) -> Value {
    serde_saphyr::from_str(&fs::read_to_string(Path::new(chart).join(file)).unwrap()).unwrap()
}

/// The path of each value that holds no others, and the value. An array's items share its path.
fn leaves<'a>(value: &'a Value, path: &str) -> Vec<(String, &'a Value)> {
    match value {
        Value::Object(fields) => {
            fields.iter().flat_map(|(key, field)| leaves(field, &format!("{path}.{key}"))).collect()
        }
        Value::Array(items) => items.iter().flat_map(|item| leaves(item, path)).collect(),
        _ => vec![(path.into(), value)],
    }
}

/// Each field with its type and choices, and the names that kubectl knows.
fn fields(schema: &Value) -> Offers {
    let endings = [".type", ".enum", ".jsonPath", ".shortNames", ".plural", ".scope", ".x-kubernetes-int-or-string"];
    let promised = leaves(schema, "").into_iter().filter(|(path, _)| endings.iter().any(|end| path.ends_with(end)));
    promised.map(|(path, value)| format!("{}={value}", path.replace(".properties", ""))).collect()
}

/// Each command, flag and choice that `--help` shows, after the command that has it.
fn flags(program: &Path, command: &str) -> Offers {
    let help = run(Command::new(program).args(command.split_whitespace()).arg("-h")).unwrap();
    let long_help = run(Command::new(program).args(command.split_whitespace()).arg("--help")).unwrap();
    let lines = long_help.lines().map(str::trim_start).filter(|line| line.starts_with('-'));
    let names = lines.flat_map(|line| {
        line.split([' ', ',']).filter(|word| !word.is_empty()).take_while(|word| word.starts_with('-'))
    });
    let choices = help.split("[possible").skip(1).filter_map(|rest| rest.split_once(':')?.1.split(']').next());
    let mut offers: Offers = names
        .chain(choices.flat_map(|list| list.split(',')))
        .map(|name| format!("{command} {}", name.trim()))
        .collect();
    let commands = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    for name in commands.filter_map(|line| line.strip_prefix("  ")?.split(' ').next()) {
        if !["", "help"].contains(&name) {
            offers.extend(flags(program, name));
        }
    }
    offers
}

/// Each series' name, with the names of its labels.
fn metrics(controller: &Controller) -> Offers {
    let page = controller.fetch("/metrics").unwrap();
    let series = page.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split(' ').next());
    series.map(|series| series.split('"').step_by(2).collect()).collect()
}

#[test]
fn its_crd_fields_chart_values_and_flags_are_still_there() {
    let old = Release::v0_5_0().unwrap();
    let samples = [
        ("crds/clusters.slateci.io.yaml", r#".spec.versions.schema.openAPIV3Schema.spec.deletionPolicy.enum="Retain""#),
        ("crds/clusternss.slateci.io.yaml", r#".spec.versions.schema.openAPIV3Schema.spec.suspended.type="boolean""#),
        ("values.schema.json", r#".profile.enum="high-availability""#),
    ];
    for (file, sample) in samples {
        kept(&fields(&read(&old.chart, file)), &fields(&read(&chart(), file)), sample).expect(file);
    }
    let values = format!("{}/values.yaml", old.chart);
    run(Command::new(program("helm").unwrap()).args([
        "template",
        "federation-controller",
        &chart(),
        "-n",
        "kube-system",
        "-f",
        &values,
    ]))
    .unwrap();
    let (old_flags, new_flags) = (flags(&old.program, ""), flags(&binary().unwrap(), ""));
    for sample in [" --shards", "status -o", "status yaml"] {
        kept(&old_flags, &new_flags, sample).unwrap();
    }
}

#[test]
fn its_metrics_and_json_fields_are_still_there() {
    let old = Release::v0_5_0().unwrap();
    let site = Site::install(Plane::start(&Options::default()).unwrap(), "helm", &old.chart, "").unwrap();
    let json_fields = |program: &Path| -> Offers {
        let report = run(site.admin.command(program).args(["status", "-o", "json"])).unwrap();
        let report: Value = serde_json::from_str(&report).unwrap();
        let filled = leaves(&report, "").into_iter().filter(|(_, value)| !value.is_null());
        filled.map(|(path, value)| format!("{path}{}", if value.is_string() { " (text)" } else { "" })).collect()
    };
    let controller = Controller::spawn(&mut site.account.command(&old.program)).unwrap().ready().unwrap();
    let limits = json!({"maxGroups": 9, "systemQuota": {"pods": 5}, "deletionPolicy": "Retain"});
    let tenancy = site.register("old", with(budget(2), limits));
    ["live", "parked"].iter().for_each(|group| tenancy.group(group, json!({})));
    tenancy.slate.delete(&tenancy.address("parked"));
    tenancy.until_parked("parked");
    tenancy.ask("waiting", json!({}));
    tenancy.until("waiting", "BudgetExceeded");
    let (old_metrics, old_fields) = (metrics(&controller), json_fields(&old.program));
    controller.stop();

    site.admin.run(&format!("helm upgrade federation-controller {} -n kube-system", chart())).unwrap();
    let controller = site.controller("");
    tenancy.set(budget(3));
    tenancy.until("waiting", "Provisioned");
    tenancy.ask("next", json!({}));
    tenancy.until("next", "BudgetExceeded");
    let sample = "federation_controller_allocated{federation=,resource=}";
    eventually("the metrics are all there", || kept(&old_metrics, &metrics(&controller), sample));
    kept(&old_fields, &json_fields(&binary().unwrap()), ".federations.groups.name (text)").unwrap();
}
