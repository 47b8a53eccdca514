//! A federation that edits its bookings faster than the controller can answer.

use std::thread::sleep;
use std::time::Duration;

use anyhow::{Result, ensure};
use federation_tests::actor::{name, reason};
use federation_tests::loans::{GPU, GPUS, booking, gpus};
use federation_tests::wait::{PATIENCE, within};
use federation_tests::{Value, json, text};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::run::Run;

const GROUPS: u32 = 14;
const ROUNDS: u32 = 10;
const EDITS_IN_A_ROUND: u32 = 40;
const LONGEST_PAUSE_IN_MILLIS: u64 = 40;

/// The groups move about in three weeks that have room for about half of them. The watcher judges the result.
///
/// All are answered after each round, so that the next begins with bookings that must not be lost.
pub fn edit_bookings(run: &Run) -> Result<()> {
    let mut rng = StdRng::seed_from_u64(1);
    run.register_with(json!({"budget": {"requests.cpu": GROUPS, GPU: 8}, "reclaimAfter": "1h"}));
    for group in 0..GROUPS {
        run.create(&run.owner(&group.to_string()), json!({"spec": gpus(0)}));
    }
    until_answered(run)?;
    let mut outcomes = Vec::new();
    let mut group = 0;
    for _ in 0..ROUNDS {
        for _ in 0..EDITS_IN_A_ROUND {
            // Most edits overtake one of the same group's that is still on its way.
            if rng.random_bool(0.3) {
                group = rng.random_range(0..GROUPS);
            }
            run.change(&run.owner(&group.to_string()), any_booking(&mut rng));
            let pause = rng.random_range(0..=LONGEST_PAUSE_IN_MILLIS);
            sleep(Duration::from_millis(pause));
        }
        for owner in until_answered(run)? {
            let is_ready = reason(&owner) == "Provisioned";
            ensure!(
                !is_ready || has_what_it_asks(&owner),
                "{} is Ready without its booking: {owner}",
                name(&owner)
            );
            outcomes.push(is_ready);
        }
    }
    ensure!(
        outcomes.contains(&true) && outcomes.contains(&false),
        "the edits never competed for the budget"
    );
    Ok(())
}

fn any_booking(rng: &mut StdRng) -> Value {
    let first = rng.random_range(1..20);
    let last = first + rng.random_range(0..3);
    let [from, until] = [first, last].map(|day| format!("2035-03-{day:02}"));
    booking(rng.random_range(2..=8), &from, &until)
}

fn has_what_it_asks(owner: &Value) -> bool {
    let booked = &owner["status"]["booking"];
    let amount = text(&booked["quota"][GPUS]).parse().unwrap_or(0_u64);
    owner["spec"]["quota"][GPU] == amount
        && text(&booked["from"]).starts_with(text(&owner["spec"]["term"]["from"]))
}

fn until_answered(run: &Run) -> Result<Vec<Value>> {
    within(PATIENCE, "every edit is answered", || {
        let owners = run.admin.list(&format!("clusternss/{}", run.federation));
        let is_open = |owner: &&Value| {
            owner["status"]["observedGeneration"] != owner["metadata"]["generation"]
                || !["Provisioned", "BudgetExceeded"].contains(&reason(owner))
        };
        match owners.iter().find(is_open) {
            Some(owner) => Err(owner.to_string()),
            None => Ok(owners),
        }
    })
}
