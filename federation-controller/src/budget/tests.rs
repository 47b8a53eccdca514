use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use k8s_openapi::jiff::Timestamp;
use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::book::{Book, RESERVATION_LIFE};
use super::entry::Holding;
use super::limits::Limits;
use super::shortfall::Shortfall;
use crate::api::{Amount, Resources};

fn cpus(count: u64) -> Resources {
    [("cpu", Amount::whole(count))].into_iter().collect()
}

fn book(budget: u64) -> Book {
    let mut book = Book::default();
    book.set_limits(Limits {
        budget: cpus(budget),
        ..Limits::default()
    });
    book
}

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

fn show(book: &mut Book, group: &str, granted: u64, used: u64) {
    book.observe(
        group,
        Holding {
            charge: cpus(granted.max(used)),
            share: Some(Box::new(cpus(granted).into())),
            ..Holding::default()
        },
        true,
    );
}

#[test]
fn room_goes_to_the_oldest_that_fits() {
    let mut book = book(10);
    show(&mut book, "first", 10, 0);
    for (group, created, count) in [
        ("young", 4, 3),
        ("too-big", 1, 9),
        ("old", 2, 3),
        ("small", 5, 1),
    ] {
        assert!(book.ask(group, at(created), &cpus(count).into()).is_err());
    }
    show(&mut book, "first", 6, 0);
    assert!(book.ask("newcomer", at(9), &cpus(1).into()).is_err());
    assert_eq!(book.take_woken(), ["old", "small"]);
}

#[test]
fn a_terminating_namespace_keeps_its_charge_without_its_quota() {
    let mut book = book(10);
    show(&mut book, "going", 2, 10);
    book.observe(
        "going",
        Holding {
            charge: cpus(2),
            terminating: true,
            ..Holding::default()
        },
        true,
    );
    assert!(book.ask("next", at(0), &cpus(1).into()).is_err());
    book.forget("going");
    assert_eq!(book.take_woken(), ["next"]);
}

#[test]
fn nothing_is_granted_while_a_groups_use_is_unknown() {
    let mut book = book(10);
    book.observe("adopted", Holding::default(), true);
    assert!(matches!(
        book.ask("next", at(0), &cpus(1).into()),
        Err(Shortfall::Uncounted { .. })
    ));
    show(&mut book, "adopted", 0, 9);
    assert_eq!(book.take_woken(), ["next"]);
}

#[test]
fn another_replicas_reservation_displaces_a_promise() {
    let (mut book, now) = (book(10), Instant::now());
    book.ask("old", at(1), &cpus(5).into()).unwrap();
    book.ask("young", at(2), &cpus(5).into()).unwrap();
    book.reserve(&[("theirs".into(), cpus(5).into())].into(), now);
    assert_eq!(book.draft().into_keys().collect::<Vec<_>>(), ["old"]);
    assert_eq!(
        book.reserved_for(RESERVATION_LIFE, now + RESERVATION_LIFE),
        ["theirs"]
    );
}

/// The cluster that the book describes, worked out the slow way.
#[derive(Default)]
struct Model {
    budget: u64,
    max_groups: u32,
    wanted: BTreeMap<String, u64>,
    /// Granted and used, for each namespace.
    namespaces: BTreeMap<String, (u64, u64)>,
    /// Grants that are reserved, and whose writes have not landed.
    in_flight: BTreeMap<String, u64>,
}

impl Model {
    fn sum(&self) -> u64 {
        self.namespaces
            .values()
            .map(|(granted, used)| granted.max(used))
            .sum()
    }

    fn committed(&self) -> u64 {
        let charge = |group| {
            self.namespaces
                .get(group)
                .map_or(0, |&(granted, used)| granted.max(used))
        };
        self.sum()
            + self
                .in_flight
                .iter()
                .map(|(group, count)| count.saturating_sub(charge(group)))
                .sum::<u64>()
    }

    fn places(&self) -> usize {
        self.namespaces
            .keys()
            .chain(self.in_flight.keys())
            .collect::<BTreeSet<_>>()
            .len()
    }

    fn reconcile(&mut self, book: &mut Book, group: &str) {
        let (Some(&wanted), false) = (self.wanted.get(group), self.in_flight.contains_key(group))
        else {
            return;
        };
        if let Some(namespace) = self
            .namespaces
            .get_mut(group)
            .filter(|(granted, _)| wanted <= *granted)
        {
            namespace.0 = wanted;
            book.withdraw(group);
            show(book, group, wanted, namespace.1);
        } else if book.ask(group, at(0), &cpus(wanted).into()).is_ok() {
            let (draft, places) = (book.draft(), self.places());
            book.reserve(&draft, Instant::now());
            self.in_flight.insert(group.into(), wanted);
            assert!(
                self.committed() <= self.budget,
                "a grant took the sum over the budget"
            );
            assert!(
                self.places() <= places.max(self.max_groups as usize),
                "a group was let in over maxGroups"
            );
        }
    }

    fn land(&mut self, book: &mut Book, group: &str) {
        if let Some(count) = self.in_flight.remove(group) {
            let namespace = self.namespaces.entry(group.into()).or_default();
            namespace.0 = count;
            show(book, group, count, namespace.1);
        }
    }
}

#[test]
fn the_budget_holds_over_random_histories() {
    for seed in 0..300 {
        let mut rng = StdRng::seed_from_u64(seed);
        let (mut book, mut model) = (
            Book::default(),
            Model {
                budget: 30,
                max_groups: 8,
                ..Model::default()
            },
        );
        for _ in 0..200 {
            book.set_limits(Limits {
                budget: cpus(model.budget),
                max_groups: Some(model.max_groups),
                ..Limits::default()
            });
            let group = format!("g{}", rng.random_range(0..10));
            match rng.random_range(0..12) {
                0..4 => drop(model.wanted.insert(group.clone(), rng.random_range(1..12))),
                4..7 => model.land(&mut book, &group),
                7..9 => {
                    if let Some((granted, used)) = model.namespaces.get_mut(&group) {
                        *used = rng.random_range(0..=*granted);
                        show(&mut book, &group, *granted, *used);
                    }
                }
                9 => {
                    model.wanted.remove(&group);
                    model.namespaces.remove(&group);
                    book.withdraw(&group);
                    book.forget(&group);
                }
                10 => model.budget = rng.random_range(0..60),
                _ => model.max_groups = rng.random_range(0..10),
            }
            book.set_limits(Limits {
                budget: cpus(model.budget),
                max_groups: Some(model.max_groups),
                ..Limits::default()
            });
            model.reconcile(&mut book, &group);
            while let woken @ [_, ..] = &book.take_woken()[..] {
                woken
                    .iter()
                    .for_each(|group| model.reconcile(&mut book, group));
            }
            assert_eq!(
                book.allocated().amount("cpu"),
                Amount::whole(model.committed()),
                "seed {seed}"
            );
            for (group, (request, _)) in &book.waiting {
                assert!(
                    book.fits(group, &request.raise).is_err(),
                    "seed {seed}: {group} fits and still waits"
                );
            }
        }
    }
}
