//! `cargo demo`

use std::process::Command;

use federation_tests::controller::binary;
use federation_tests::process::{Daemon, Scratch, run};
use federation_tests::programs::program;
use federation_tests::sharing::takes_about;
use federation_tests::wait::{PATIENCE, within};
use federation_tests::{eventually, text};

#[test]
#[ignore = "slow: .ci/run runs it"]
fn the_demo_tells_its_story_stays_up_and_leaves_nothing_after_ctrl_c() {
    takes_about(35);
    // The demo starts its control plane in a process of its own.
    let _place = federation_tests::sharing::place();
    let logs = Scratch::new().unwrap();
    let temporary = Scratch::new().unwrap();
    // As in a terminal. A script's background job ignores SIGINT, and its children would inherit that.
    let mut command = Command::new("env");
    command.args(["--default-signal=INT", env!("CARGO_BIN_EXE_demo"), "--keep"]);
    command
        .env("TMPDIR", temporary.path())
        .env("FEDERATION_CONTROLLER", binary().unwrap());
    let mut demo = Daemon::spawn(&mut command, logs.path(), "demo").unwrap();
    within(PATIENCE * 3, "the story ends", || {
        demo.log().contains("federation's kubeconfig is") || demo.exit_status().is_some()
    })
    .unwrap();
    let story = demo.log();
    let lending = [
        "in the namespace \"cms\"",
        "exceeded quota",
        "allow.hosts: the host",
        "web created",
        "BudgetExceeded",
        "icecube   True",
    ];
    let taking_back = [
        "atlas/simulation (cpu 3",
        "use fits: cpu 100m of 2",
        "ReclaimNotice",
        "Evicted",
        "The loan is closed (Power work)",
        "Closed: Power work",
    ];
    for part in lending.into_iter().chain(taking_back) {
        assert!(story.contains(part), "no {part:?} in:\n{story}");
    }
    let kubeconfig = story
        .lines()
        .find_map(|line| line.strip_prefix("export KUBECONFIG="))
        .unwrap();
    let cluster = run(Command::new(program("kubectl").unwrap())
        .env("HOME", logs.path())
        .args([
            "--kubeconfig",
            kubeconfig,
            "get",
            "cluster",
            "slate-system",
            "-o",
            "json",
        ]))
    .unwrap();
    assert_eq!(
        text(&serde_json::from_str::<serde_json::Value>(&cluster).unwrap()["spec"]["Namespace"]),
        "slate-system"
    );

    let processes = || {
        let folders = std::fs::read_dir("/proc")
            .unwrap()
            .filter_map(|entry| std::fs::read_link(entry.ok()?.path().join("cwd")).ok());
        folders
            .filter(|folder| folder.starts_with(temporary.path()))
            .count()
    };
    assert_eq!(processes(), 4);
    demo.signal("INT");
    eventually("nothing is left", || {
        processes() == 0
            && std::fs::read_dir(temporary.path())
                .unwrap()
                .next()
                .is_none()
    });
}
