//! Random actions of an admin and a tenant under random faults. The seed fixes both, though not the timing.

use std::path::Path;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use federation_tests::actor::{name, reason};
use federation_tests::manifests::cpus;
use federation_tests::wait::{PATIENCE, within};
use federation_tests::{Value, json, text};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::rig::Rig;
use super::run::Run;
use crate::proxy::Fault;

const GROUPS: [&str; 5] = ["a", "b", "c", "d", "theirs"];
const ACTIONS: usize = 80;

pub fn explore(program: &Path, seeds: std::ops::Range<u64>) -> Result<()> {
    let rig = Rig::start(program, &[])?;
    seeds.into_iter().try_for_each(|seed| {
        play(&rig, seed).with_context(|| {
            format!(
                "the model test failed; to try again: cargo faults model --seed {seed} --seeds 1"
            )
        })
    })
}

fn play(rig: &Rig, seed: u64) -> Result<()> {
    let run = rig.run();
    let mut rng = StdRng::seed_from_u64(seed);
    let mut fates = StdRng::seed_from_u64(!seed);
    run.with_a_group();
    rig.proxy.rules().judge = Some(Box::new(move |_| match fates.random_range(0..100) {
        0..2 => Some(Fault::Kill),
        2..7 => Some(Fault::LostReply),
        7..16 => [409, 429, 500]
            .choose(&mut fates)
            .map(|&code| Fault::Status(code)),
        _ => None,
    }));
    let mut fates = StdRng::seed_from_u64(seed.rotate_left(32));
    rig.proxy.rules().read_judge = Some(Box::new(move |_| match fates.random_range(0..100) {
        0..3 => Some(Fault::LostReply),
        3..9 => [429, 500]
            .choose(&mut fates)
            .map(|&code| Fault::Status(code)),
        _ => None,
    }));
    let acted = rig.during(
        || (),
        || {
            for _ in 0..ACTIONS {
                act(rig, &run, &mut rng);
                sleep(Duration::from_millis(rng.random_range(0..250)));
            }
            let mut rules = rig.proxy.rules();
            rules.judge = None;
            rules.read_judge = None;
            rules.lag = None;
        },
    );
    // A write that was judged before the faults ended may still call for a kill.
    let converged = rig.during(
        || (),
        || {
            within(PATIENCE * 2, "the cluster is as the specs say", || {
                check(&run).map_err(|error| error.to_string())
            })
            .and_then(|()| rig.proxy.until_quiet(""))
        },
    );
    rig.verdict().and(acted).and(converged.flatten())
}

/// An action on a group that does not exist just fails, as it would for a person.
fn act(rig: &Rig, run: &Run, rng: &mut StdRng) {
    let group = *GROUPS.choose(rng).expect("a group");
    let admin = &run.admin;
    let owner = run.owner(group);
    let namespace = run.name(group);
    let on = rng.random_bool(0.35);
    let set = |address: &str, spec: Value| admin.try_patch(address, json!({"spec": spec}));
    let raised = |address: &str, pointer: &str| {
        admin
            .get(address)
            .pointer(pointer)
            .and_then(Value::as_u64)
            .unwrap_or(0)
            + 1
    };
    let _ = match rng.random_range(0..20) {
        0..4 => admin.try_create(&owner, json!({"spec": cpus(rng.random_range(1..4))})),
        4..7 => set(&owner, cpus(rng.random_range(1..5))),
        7..9 => admin.try_delete(&owner),
        9 => set(&owner, json!({"suspended": on})),
        10 => set(
            &owner,
            json!({"credentialsRevision": raised(&owner, "/spec/credentialsRevision")}),
        ),
        11 => set(
            &run.cluster(),
            json!({"groups": {namespace: {"suspended": on}}}),
        ),
        12 => set(
            &run.cluster(),
            json!({"groups": {namespace: {"access": (["None", "View", "Edit"].choose(rng))}}}),
        ),
        13 => set(
            &run.cluster(),
            json!({"suspended": on && rng.random_bool(0.5)}),
        ),
        14 => set(
            &run.cluster(),
            json!({"deletionPolicy": if on { "Retain" } else { "Delete" }}),
        ),
        15 => set(
            &run.cluster(),
            json!({"budget": {"requests.cpu": rng.random_range(0..10)}}),
        ),
        16 => admin.try_delete(&format!(
            "rolebindings/{namespace}/{}",
            [&namespace, "slate:members"].choose(rng).expect("a name")
        )),
        17 => admin.try_delete(&format!(
            "secrets/{}/{namespace}-kubeconfig",
            run.federation
        )),
        18 => {
            let watch = *[
                "",
                "/clusters?",
                "/clusternss?",
                "/namespaces?",
                "/resourcequotas?",
            ]
            .choose(rng)
            .expect("a watch");
            rig.proxy.rules().lag = Some((watch, Duration::from_millis(rng.random_range(0..1500))));
            return;
        }
        _ if rng.random() => return rig.proxy.rules().resets += 1,
        _ => return rig.proxy.rules().expiries += 1,
    };
}

/// Works out from the specs alone what should exist.
fn check(run: &Run) -> Result<()> {
    let admin = &run.admin;
    let cluster = run.admin.get(&run.cluster());
    let granted = |namespace: &str| {
        text(&admin.get(&format!("resourcequotas/{namespace}/slate"))["spec"]["hard"]["requests.cpu"])
            .parse::<u64>()
            .unwrap_or(0)
    };
    let sum: u64 = GROUPS.iter().map(|group| granted(&run.name(group))).sum();
    let budget = cluster["spec"]["budget"]["requests.cpu"]
        .as_u64()
        .unwrap_or(0);
    ensure!(
        cluster["status"]["allocated"]["requests.cpu"]
            .as_str()
            .unwrap_or("0")
            == sum.to_string(),
        "allocated is not {sum}"
    );
    for group in GROUPS.iter().filter(|group| **group != "theirs") {
        let owner = admin.get(&run.owner(group));
        let namespace = admin.get(&run.namespace(group));
        let group = run.name(group);
        let policy = &cluster["spec"]["groups"][&group];
        let is_stopped = cluster["spec"]["suspended"] == true || policy["suspended"] == true;
        let asked = owner["spec"]["quota"]["requests.cpu"].as_u64().unwrap_or(0);
        let has = granted(&group);
        let fits = asked <= has || sum - has + asked <= budget;
        let is_open = owner.is_object() && namespace.is_object() && !is_stopped;
        let expected = match () {
            () if owner.is_null() => "",
            () if is_stopped => "Suspended",
            () if !fits => "BudgetExceeded",
            () if owner["spec"]["suspended"] == true => "Suspended",
            () => "Provisioned",
        };
        let has_kubeconfig = policy["access"] != "None";
        let mut bindings: Vec<_> = admin
            .list(&format!("rolebindings/{group}"))
            .iter()
            .map(|binding| name(binding).to_owned())
            .collect();
        bindings.sort();
        let wanted = [
            (is_open, group.as_str()),
            (
                is_open && has_kubeconfig && owner["spec"]["suspended"] != true,
                "slate:members",
            ),
        ];
        ensure!(
            reason(&owner) == expected,
            "{group} is {} and should be {expected}",
            reason(&owner)
        );
        ensure!(
            bindings.iter().eq(wanted
                .iter()
                .filter(|(is_wanted, _)| *is_wanted)
                .map(|(_, name)| name)),
            "{group} has the bindings {bindings:?}"
        );
        ensure!(
            owner.is_null() || !fits || (is_stopped && namespace.is_null()) || has == asked,
            "{group} has {has} CPUs and asks for {asked}"
        );
        ensure!(
            namespace.is_null()
                || owner.is_null()
                    == (namespace["metadata"]["labels"]["slateci.io/parked"] == "true"),
            "{group} is wrongly parked or not"
        );
        ensure!(
            namespace.is_null()
                || is_stopped == admin.exists(&format!("resourcequotas/{group}/slate-suspended")),
            "{group} wrongly refuses pods or not"
        );
        let has_secret = admin.exists(&format!("secrets/{}/{group}-kubeconfig", run.federation));
        ensure!(
            (owner.is_null() && namespace.is_object())
                || has_secret == (namespace.is_object() && has_kubeconfig),
            "{group} wrongly has a kubeconfig or not"
        );
    }
    Ok(())
}
