//! Plays stories through the real rules of lending, under a virtual clock. `docs/development.md` lists their verbs.
//!
//! | File | Job |
//! |---|---|
//! | [`line`] | Reads one line of a story |
//! | [`units`] | The small numbers that stories and the checker count in |
//! | [`specs`] | What the site and the federation have written |
//! | [`store`] | Stands in for the API server |
//! | [`replica`] | Stands in for the controller, and makes its requests in the same order |
//! | [`world`], [`expect`] | Plays a story, and tests what it expects |
//! | [`check`] | Judges every write, and every state in which the controller has come to rest |

mod check;
mod expect;
mod line;
mod replica;
mod specs;
mod store;
mod units;
mod world;

use std::fs;
use std::path::Path;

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
