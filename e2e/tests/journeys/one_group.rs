//! A command for one group does not read the others.

use federation_e2e::benchmark::commands::{COMMANDS, FEW, measure};
use federation_tests::Site;
use federation_tests::sharing::takes_about;

#[test]
#[ignore = "a test of scale: .ci/run runs it"]
fn a_command_for_one_group_reads_no_more_among_more_groups() {
    takes_about(30);
    let more = 6;
    let figures = measure(&Site::private(), FEW + more).unwrap();
    for command in COMMANDS {
        let growth = |what: &str| {
            figures[&format!("{command}_many_{what}")] - figures[&format!("{command}_few_{what}")]
        };
        // A list that a command waits on can have an object more or less, by the moment at which it looks.
        let is_flat = growth("requests") <= 0.0 && growth("objects") < more as f64;
        assert!(is_flat, "{command}: {figures:#?}");
    }
}
