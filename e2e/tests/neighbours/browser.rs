//! The pages of `calendar` and `usage`, as Chromium lays them out on a phone and on a desktop.

use std::os::unix::fs::MetadataExt;

use federation_tests::pods::{now, time};
use federation_tests::process::run;
use federation_tests::{Site, json};

/// Lists what cannot be read in a frame: a chart with no room, a number that is broken or cut, or a page that is too wide.
const MEASURE: &str = r#"
function measure(frame) {
  const page = frame.contentDocument;
  const faults = [];
  if (page.documentElement.scrollWidth > frame.clientWidth) faults.push("the page is too wide");
  const charts = [...page.querySelectorAll("svg")];
  if (charts.length == 0) faults.push("there is no chart");
  for (const chart of charts) {
    const width = chart.getBoundingClientRect().width;
    if (width < 250) faults.push(`a chart has ${width} px`);
  }
  for (const cell of page.querySelectorAll("td, .totals b")) {
    if (!/^[0-9][0-9,.]*(Mi|Gi|%)?$/.test(cell.textContent)) continue;
    const text = page.createRange();
    text.selectNodeContents(cell);
    if (text.getClientRects().length > 1 || cell.scrollWidth > cell.clientWidth) faults.push(`${cell.textContent} does not fit`);
  }
  document.title = faults.join("; ") || "readable";
}
"#;

fn faults(site: &Site, page: &str, width: u32) -> String {
    let page = page.replace('&', "&amp;").replace('"', "&quot;");
    let framed = format!(
        r#"<!DOCTYPE html><meta charset="utf-8"><title></title><script>{MEASURE}</script>
        <iframe width="{width}" height="5000" onload="measure(this)" srcdoc="{page}"></iframe>"#
    );
    let file = site.scratch.write("framed.html", framed);
    let mut chromium = site.admin.command("chromium");
    chromium.args([
        "--headless",
        "--disable-gpu",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--user-data-dir=chromium",
    ]);
    // As root it does not start otherwise.
    if std::fs::metadata(&file).unwrap().uid() == 0 {
        chromium.arg("--no-sandbox");
    }
    let shown = run(chromium.args(["--dump-dom", &format!("file://{file}")])).unwrap();
    let (_, title) = shown.split_once("<title>").expect(&shown);
    title.split('<').next().unwrap().into()
}

#[test]
fn the_pages_can_be_read_on_a_phone_and_on_a_desktop() {
    let site = Site::shared();
    let budget = json!({"nvidia.com/gpu": 16, "memory": "2000Gi"});
    let day_in = |days: i64| time(now() + days * 86_400)[..10].to_owned();
    let closed = json!([{"from": day_in(3), "until": day_in(3), "reason": "Power work in the machine room"}]);
    let spec = json!({"budget": budget, "reclaimAfter": "1h", "timeZone": "America/Chicago", "term": {"closed": closed}});
    let tenancy = site.register("paged", spec);
    let model = "nvidia.com/gpu@NVIDIA-H100-80GB-HBM3";
    tenancy.set(json!({"rates": {"2020-01": {"cpu": 0.25, model: 60}}}));
    for (group, window) in [
        ("paged-nights", json!({"start": "18:00", "end": "08:00"})),
        (
            "paged-course",
            json!({"days": ["Tue", "Thu"], "start": "13:00", "end": "17:00"}),
        ),
    ] {
        let quota = json!({"nvidia.com/gpu": 4, "memory": "100Gi"});
        tenancy.group(group, json!({"quota": quota, "term": {"open": [window]}}));
    }
    let quota = json!({"nvidia.com/gpu": 6, "memory": "900Gi"});
    let term = json!({"from": day_in(10), "until": day_in(20)});
    tenancy.group("paged-physics", json!({"quota": quota}));
    let long_name = "paged-summer-school-of-machine-learning";
    tenancy.group(long_name, json!({"quota": quota, "term": term}));

    let month = &day_in(-60)[..7];
    for (group, hours) in [("paged-physics", 123_456_789_u64), (long_name, 23_456_789)] {
        let labels = json!({
            "app.kubernetes.io/managed-by": "federation-controller",
            "slateci.io/cluster": "paged",
            "slateci.io/group": group,
            "slateci.io/month": month,
        });
        let [cpu, gpus, of_model] = [3_600_000, 3600, 1200].map(|it| (hours * it).to_string());
        let day = json!({"cpu": cpu, "nvidia.com/gpu": gpus, model: of_model});
        let exact = json!({format!("{month}-10"): day});
        let status = json!({"federation": "paged", "group": group, "month": month, "exact": exact, "completeUntil": format!("{month}-11T00:00:00Z")});
        site.admin.create(
            &format!("groupusages/paged/{group}.{month}"),
            json!({"metadata": {"labels": labels}, "status": status}),
        );
    }

    let mut found = Vec::new();
    let usage = format!("usage --month {month}");
    for command in [
        "calendar",
        &usage,
        &format!("{usage} --group paged-physics"),
    ] {
        let line = format!("federation-controller {command} -o html");
        let page = tenancy.slate.run(&line).unwrap();
        for width in [390, 1280] {
            found.push(format!(
                "{command} at {width} px: {}",
                faults(site, &page, width)
            ));
        }
    }
    assert!(
        found.iter().all(|it| it.ends_with(": readable")),
        "{found:#?}"
    );
}
