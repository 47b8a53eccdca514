//! A quick, seeded sample of the fault suite. `cargo faults` runs all of it.

use federation_e2e::faults::disturbances::{Disturbance, Disturber};
use federation_e2e::faults::journeys::JOURNEYS;
use federation_e2e::faults::{lasting, model, writes};
use federation_tests::controller::binary;

#[test]
#[ignore = "the fault sample: .ci/run runs it"]
fn journeys_survive_a_sample_of_faults_at_their_writes() {
    let replayer = writes::Replayer::start(&binary().unwrap()).unwrap();
    let sampled = JOURNEYS.iter().filter(|journey| {
        ["create", "wait-on-budget", "revoke", "delete-group"].contains(&journey.name)
    });
    for (journey, seed) in sampled.zip(1..) {
        let tally = replayer.replay(journey, Some((6, seed))).unwrap();
        assert_eq!(tally.survived, 6, "{}: {tally:?}", journey.name);
    }
}

#[test]
#[ignore = "the fault sample: .ci/run runs it"]
fn taking_away_goes_on_while_a_sample_of_writes_fails_for_good() {
    let saboteur = lasting::Saboteur::start(&binary().unwrap()).unwrap();
    let samples = [
        [
            "PATCH namespaces",
            "DELETE rolebindings",
            "PUT clusters/status",
        ],
        ["POST limitranges", "POST secrets", "PUT networkpolicies"],
    ];
    for (kinds, fault) in samples.iter().zip(lasting::FAULTS) {
        let seen = saboteur.play(kinds, fault).unwrap();
        assert!(
            kinds
                .iter()
                .zip(seen)
                .all(|(kind, seen)| seen.contains(*kind)),
            "a fault never struck"
        );
    }
}

#[test]
#[ignore = "the fault sample: .ci/run runs it"]
fn journeys_survive_a_lagging_watch_and_two_leaders() {
    let disturber = Disturber::start(&binary().unwrap()).unwrap();
    [Disturbance::ClustersLag, Disturbance::TwoLeaders]
        .into_iter()
        .try_for_each(|disturbance| disturber.disturb(disturbance))
        .unwrap();
}

#[test]
#[ignore = "the fault sample: .ci/run runs it"]
fn journeys_survive_watches_that_go_silent() {
    Disturber::start(&binary().unwrap())
        .unwrap()
        .disturb(Disturbance::WatchesGoSilent)
        .unwrap();
}

#[test]
#[ignore = "the fault sample: .ci/run runs it"]
fn random_actions_under_random_faults_end_as_the_specs_say() {
    model::explore(&binary().unwrap(), 1..2).unwrap();
}
