//! A quick, seeded sample of the fault suite. `cargo faults` runs all of it.

use federation_e2e::faults::disturbances::{Disturbance, Disturber};
use federation_e2e::faults::journeys::JOURNEYS;
use federation_e2e::faults::mutants::MUTANTS;
use federation_e2e::faults::{model, writes};
use federation_tests::controller::binary;

#[test]
fn journeys_survive_a_sample_of_faults_at_their_writes() {
    let replayer = writes::Replayer::start(&binary().unwrap()).unwrap();
    let sampled = JOURNEYS
        .iter()
        .filter(|journey| ["create", "wait-on-budget", "revoke", "delete-group"].contains(&journey.name));
    for (journey, seed) in sampled.zip(1..) {
        let tally = replayer.replay(journey, Some((6, seed))).unwrap();
        assert!(tally.survived >= 3, "{}: {tally:?}", journey.name);
    }
}

#[test]
fn journeys_survive_a_lagging_watch_and_two_leaders() {
    let disturber = Disturber::start(&binary().unwrap()).unwrap();
    [Disturbance::ClustersLag, Disturbance::TwoLeaders]
        .into_iter()
        .try_for_each(|disturbance| disturber.disturb(disturbance))
        .unwrap();
}

#[test]
fn journeys_survive_watches_that_go_silent() {
    Disturber::start(&binary().unwrap()).unwrap().disturb(Disturbance::WatchesGoSilent).unwrap();
}

#[test]
fn random_actions_under_random_faults_end_as_the_specs_say() {
    model::explore(&binary().unwrap(), 1..2).unwrap();
}

#[test]
fn the_mutants_still_fit_the_source() {
    MUTANTS.iter().for_each(|mutant| drop(mutant.edited().unwrap()));
}
