//! One portal over three sites, with the commands in the docs.

use std::net::TcpListener;

use federation_tests::docs::blocks;
use federation_tests::manifests::pod;
use federation_tests::pods::now;
use federation_tests::process::run;
use federation_tests::{Site, Value, assert_has, eventually, json};

const SITES: [(&str, u32); 3] = [("north", 4), ("south", 8), ("west", 2)];

fn commands(heading: &str) -> Vec<String> {
    blocks("portals.md", heading, "sh")
}

#[test]
fn a_portal_picks_the_site_with_free_gpus_and_reports_use_with_one_site_down() {
    let sites = Site::several::<{ SITES.len() }>();
    let [merge, status, report, views] = &commands("Use many sites")[..] else {
        panic!("four blocks")
    };
    let [fetch] = &commands("Get a kubeconfig")[..] else {
        panic!("one block")
    };
    let fetch = fetch.lines().last().unwrap();
    let mut controllers = Vec::new();
    let mut portals = Vec::new();
    for (site, (name, gpus)) in sites.iter().zip(SITES) {
        controllers.push(site.controller(&format!("--site-name {name}")));
        let portal = site.register("portal", json!({"budget": {"nvidia.com/gpu": gpus}}));
        portal.group("cms", json!({"quota": {"nvidia.com/gpu": 2}}));
        site.admin.until("clusterviews/portal/portal", |view| {
            view["status"]["groups"] == 1
        });
        let file = sites[0].scratch.path().join(format!("{name}.yaml"));
        run(&mut site
            .admin
            .shell(&fetch.replace("portal.yaml", file.to_str().unwrap())))
        .unwrap();
        portals.push(portal);
    }
    let [north, south, west] = sites;
    let shell = |script: &str| {
        north
            .admin
            .shell(&format!("export KUBECONFIG=sites.yaml\n{script}"))
    };
    run(&mut shell(merge)).unwrap();

    let overview = run(&mut shell(status)).unwrap();
    let headings: Vec<_> = overview
        .lines()
        .filter(|line| line.starts_with("=="))
        .collect();
    assert_eq!(
        headings,
        ["== portal@north", "== portal@south", "== portal@west"],
        "four contexts name three sites"
    );
    assert_has(&overview, &["Free: nvidia.com/gpu 6"]);
    let free =
        |view: &str| serde_json::from_str::<Value>(view).unwrap()["requests.nvidia.com/gpu"].take();
    let free_gpus = || {
        run(&mut shell(views))
            .unwrap()
            .lines()
            .take(SITES.len())
            .map(free)
            .collect::<Vec<_>>()
    };
    assert_eq!(
        free_gpus(),
        ["2", "6", "0"],
        "only the second has room for four"
    );

    north.scratch.write(
        "group.yaml",
        &blocks("portals.md", "Make a group", "yaml")[0],
    );
    run(&mut shell(&commands("Make a group").concat())).unwrap();
    eventually("the group's kubeconfig works", || {
        run(&mut shell("kubectl --kubeconfig atlas.yaml get pods"))
    });
    eventually("the view shows the grant", || {
        free_gpus() == ["2", "2", "0"]
    });

    let work = [
        (&portals[0], "cms"),
        (&portals[1], "portal-atlas"),
        (&portals[2], "cms"),
    ];
    let starts = work.map(|(portal, group)| {
        portal.admin.run_pod(
            &format!("pods/{group}/job"),
            pod(json!({"nvidia.com/gpu": "2"})),
        )
    });
    eventually("each has run for a while", || now() > starts[2] + 1);
    for (portal, group) in work.iter() {
        portal.admin.finish_pod(&format!("pods/{group}/job"));
    }
    eventually("all is recorded", || {
        work.iter()
            .all(|(portal, group)| portal.hours(group, "nvidia.com/gpu") > 0.0)
    });
    let gpu_rows = |csv: &str| -> Vec<String> {
        let rows = csv.lines().filter(|row| row.contains(",nvidia.com/gpu,"));
        rows.map(|row| row.split(',').take(3).collect::<Vec<_>>().join(" "))
            .collect()
    };
    assert_eq!(
        gpu_rows(&run(&mut shell(report)).unwrap()),
        [
            "north portal cms",
            "south portal portal-atlas",
            "west portal cms"
        ]
    );

    // One site stops, and its address goes on to take connections and never answer.
    let address = west.admin.endpoint.url.replace("https://", "");
    drop(controllers.pop());
    west.stop_api_server();
    let silent = eventually("the port is free", || TcpListener::bind(&address));
    let failing = |script: &str| {
        let output = shell(script).output().unwrap();
        assert_eq!(output.status.code(), Some(1), "{script}");
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap())
    };
    let [csv, errors] = failing(report);
    assert_eq!(
        gpu_rows(&csv),
        ["north portal cms", "south portal portal-atlas"]
    );
    assert_has(&errors, &["portal@west", "cannot reach"]);
    let [overview, _] = failing(status);
    assert_has(
        &overview,
        &["== portal@north", "atlas", "of 500 hours left"],
    );
    assert_has(
        overview.lines().last().unwrap(),
        &["== portal@west: cannot reach", "no answer"],
    );

    // A site's suspension is one line too.
    drop(silent);
    south.admin.says("suspend --cluster portal");
    let [json, _] = failing("federation-controller status --all-contexts -o json");
    let report: Value = serde_json::from_str(&json).unwrap();
    assert_eq!(
        report["sites"][0]["federations"][0]["free"],
        json!({"requests.nvidia.com/gpu": "2"})
    );
    assert_eq!(
        [
            &report["failed"][0]["context"],
            &report["failed"][1]["context"]
        ],
        ["portal@south", "portal@west"]
    );
    assert_has(
        &report["failed"][0]["error"].to_string(),
        &["the site has suspended the federation portal"],
    );
}
