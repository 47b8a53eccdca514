//! The ColdFront plugin's own tests, with the real ColdFront against a real site.

use std::time::Duration;

use federation_e2e::coldfront::Centre;
use federation_tests::process::Daemon;
use federation_tests::sharing::takes_about;
use federation_tests::wait::within;

#[test]
fn the_plugin_passes_its_tests() {
    takes_about(200);
    passes("not slow");
}

/// A first install, a database of 0.7.0, and 1,000 allocations.
#[test]
#[ignore = "slow: .ci/run runs it"]
fn the_plugin_passes_its_slow_tests() {
    takes_about(150);
    passes("slow");
}

fn passes(markers: &str) {
    let centre = Centre::start().unwrap();
    let mut command = centre.command("pytest -m").unwrap();
    command.arg(markers);
    let mut pytest = Daemon::spawn(&mut command, centre.site.scratch.path(), "pytest").unwrap();
    // Each of its own waits has a deadline. This one is only for a hang.
    let status = within(Duration::from_hours(1), "pytest ends", || {
        pytest.exit_status()
    });
    println!("{}", pytest.log());
    assert!(status.unwrap().success());
}
