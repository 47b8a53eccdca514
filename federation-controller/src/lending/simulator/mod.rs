//! Plays stories through the real rules of lending, under a virtual clock. `docs/development.md` lists their verbs.
//!
//! | File | Job |
//! |---|---|
//! | [`line`] | Reads one line of a story |
//! | [`units`] | The small numbers that stories and the checker count in |
//! | [`specs`], [`timetable`] | What the site and the federation have written |
//! | [`store`] | Stands in for the API server |
//! | [`replica`] | Stands in for the controller, and makes its requests in the same order |
//! | [`world`], [`expect`] | Plays a story, and tests what it expects |
//! | [`check`] | Judges every write, and every state in which the controller has come to rest |
//! | [`histories`], [`seasons`] | Makes up random stories: of one day, and of weeks with windows |

mod check;
mod expect;
mod histories;
mod line;
mod replica;
mod seasons;
mod specs;
mod store;
mod timetable;
mod units;
mod world;

use std::path::Path;
use std::{env, fs};

use proptest::strategy::BoxedStrategy;
use proptest::test_runner::{Config, RngSeed, TestCaseError, TestError, TestRunner};

#[test]
fn every_story_ends_as_it_says() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/lending/simulator/stories");
    let mut failures = Vec::new();
    for file in fs::read_dir(folder).unwrap() {
        let path = file.unwrap().path();
        if let Err(error) = world::play(&fs::read_to_string(&path).unwrap()) {
            failures.push(format!("{}: {error:#}", path.display()));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn random_histories_break_no_rule() {
    play_random(&histories::history(), 2000);
}

#[test]
fn random_crowds_break_no_rule() {
    play_random(&histories::crowd(), 300);
}

#[test]
fn random_seasons_break_no_rule() {
    play_random(&seasons::history(), 100);
}

fn play_random(histories: &BoxedStrategy<String>, usual_count: u32) {
    let setting = |name, default| env::var(name).map_or(default, |text| text.parse().unwrap());
    let mut runner = TestRunner::new(Config {
        cases: setting("HISTORIES", usual_count),
        rng_seed: RngSeed::Fixed(setting("HISTORIES_SEED", 1).into()),
        failure_persistence: None,
        max_shrink_iters: setting("HISTORIES_SHRINKS", 2000),
        ..Config::default()
    });
    let outcome = runner.run(histories, |story| {
        world::play(&story).map_err(|error| TestCaseError::fail(format!("{error:#}")))
    });
    match outcome {
        Ok(()) => {}
        Err(TestError::Fail(cause, story)) => panic!("{cause}\n\n{story}\n\n{runner}"),
        Err(error) => panic!("{error}"),
    }
}
