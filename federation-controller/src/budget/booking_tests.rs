//! The book over time, against a slow count of each day.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use k8s_openapi::jiff::Timestamp;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::book::Book;
use super::entry::Holding;
use super::limits::Limits;
use crate::api::{Amount, Resources};
use crate::plan::calendar::at;
use crate::plan::observed::{Booking, Share, Window};

const GPU: &str = "requests.nvidia.com/gpu";
const DAY: i64 = 86_400;
const LAST_DAY: i64 = 100;

fn gpus(count: u64) -> Resources {
    [(GPU, Amount::whole(count))].into_iter().collect()
}

fn booking(count: u64, from: i64, until: i64) -> Share {
    let window = Window::between(at(from * DAY), at(until * DAY));
    Share {
        grant: gpus(0),
        booking: Booking {
            window,
            quota: gpus(count),
            ..Booking::default()
        },
    }
}

fn limits(budget: u64, notice_days: Option<u64>) -> Limits {
    Limits {
        budget: gpus(budget),
        notice: notice_days.map(|days| Duration::from_hours(24 * days)),
        ..Limits::default()
    }
}

fn show(book: &mut Book, group: &str, share: &Share) {
    book.observe(
        group,
        Holding {
            charge: share.grant.clone(),
            share: Some(share.clone().into()),
            ..Holding::default()
        },
        true,
    );
}

/// As a replica that has just started finds it.
fn opened(
    limits: &Limits,
    now: Timestamp,
    shares: &BTreeMap<String, Share>,
    rng: &mut StdRng,
) -> Book {
    let (mut book, mut shares) = (Book::default(), Vec::from_iter(shares));
    book.now = now;
    shares.shuffle(rng);
    let (early, late) = shares.split_at(rng.random_range(0..=shares.len()));
    early
        .iter()
        .for_each(|(group, share)| show(&mut book, group, share));
    book.set_limits(limits.clone());
    late.iter()
        .for_each(|(group, share)| show(&mut book, group, share));
    book
}

fn load<'a>(limits: &Limits, shares: impl IntoIterator<Item = &'a Share>, day: i64) -> Amount {
    let holds = |share: &&Share| {
        share.booking.window.start() <= at(day * DAY)
            && (limits.notice.is_none() || at(day * DAY) < share.booking.window.end())
    };
    shares
        .into_iter()
        .filter(holds)
        .fold(Amount::ZERO, |sum, share| {
            sum + share.booking.quota.amount(GPU)
        })
}

#[test]
fn the_budget_holds_on_every_day_an_offered_date_is_the_first_that_fits_and_a_restart_changes_nothing()
 {
    for seed in 0..60 {
        let mut rng = StdRng::seed_from_u64(seed);
        let limits = limits(16, (seed % 5 != 0).then_some(seed % 3));
        let (mut shares, mut today) = (BTreeMap::<String, Share>::new(), 1);
        let mut book = opened(&limits, at(today * DAY + 1), &shares, &mut rng);
        for index in 0..40 {
            if rng.random_bool(0.3) {
                today += 1;
                book.now = at(today * DAY + 1);
                for (group, share) in &mut shares {
                    let is_open = share.booking.window.contains(book.now);
                    share.booking.quota = if share.booking.window.end() <= book.now {
                        gpus(0)
                    } else {
                        share.booking.quota.clone()
                    };
                    share.grant = if is_open {
                        share.booking.quota.clone()
                    } else {
                        gpus(0)
                    };
                    show(&mut book, group, share);
                }
            }
            let (group, count) = (format!("g{index}"), rng.random_range(1..=16));
            let (from, days) = (today + rng.random_range(1..20), rng.random_range(1..8));
            let (asked, restarted) = (
                booking(count, from, from + days),
                opened(&limits, book.now, &shares, &mut rng),
            );
            assert_eq!(
                (restarted.fits(&group, &asked), restarted.calendar()),
                (book.fits(&group, &asked), book.calendar()),
                "seed {seed}"
            );
            match book.ask(&group, book.now, &asked) {
                Ok(share) => {
                    let draft = book.draft();
                    book.reserve(&draft, Instant::now());
                    show(&mut book, &group, &share);
                    shares.insert(group, share);
                }
                Err(shortfall) => {
                    book.withdraw(&group);
                    let is_far =
                        |day: &i64| at(day * DAY) >= book.now + limits.notice.unwrap_or_default();
                    let fits = |day: &i64| {
                        book.fits("other", &booking(count, *day, day + days))
                            .is_ok()
                    };
                    assert_eq!(
                        shortfall.offer(),
                        (from..LAST_DAY)
                            .filter(is_far)
                            .find(fits)
                            .map(|day| at(day * DAY)),
                        "seed {seed}"
                    );
                }
            }
            assert!(
                book.displaced(&BTreeMap::new()).is_empty(),
                "seed {seed}: a request displaced a booking"
            );
            let calendar = book.calendar();
            for day in today..today + 30 {
                let (_, free) = calendar
                    .iter()
                    .rfind(|(from, _)| *from <= at(day * DAY + 1))
                    .unwrap();
                assert_eq!(
                    load(&limits, shares.values(), day) + free.amount(GPU),
                    Amount::whole(16),
                    "seed {seed}, day {day}"
                );
            }
        }
    }
}

#[test]
fn a_lower_budget_displaces_the_newest_and_no_more_than_it_must_in_whatever_order_they_give_way() {
    for seed in 0..200 {
        let mut rng = StdRng::seed_from_u64(seed);
        let share = |made| {
            let from = rng.random_range(5..30);
            let mut share = booking(rng.random_range(1..8), from, from + rng.random_range(1..8));
            share.booking.made = Some(at(made));
            (format!("g{made}"), share)
        };
        let mut shares: BTreeMap<_, _> = (0..9).map(share).collect();
        let limits = limits(rng.random_range(0..16), rng.random_bool(0.7).then_some(1));
        let mut displaced = opened(&limits, at(DAY), &shares, &mut rng).displaced(&BTreeMap::new());
        let mut kept = Vec::new();
        for (group, share) in &shares {
            let fits = (0..40).all(|day| {
                load(&limits, kept.iter().copied().chain([share]), day) <= limits.budget.amount(GPU)
            });
            assert_eq!(fits, !displaced.contains(group), "seed {seed}");
            kept.extend(fits.then_some(share));
        }
        while !displaced.is_empty() {
            shares
                .get_mut(&displaced.remove(rng.random_range(0..displaced.len())))
                .unwrap()
                .cancel();
            assert_eq!(
                opened(&limits, at(DAY), &shares, &mut rng).displaced(&BTreeMap::new()),
                displaced,
                "seed {seed}"
            );
        }
    }
}

#[test]
fn hardware_changes_hands_only_where_there_is_time_for_the_notice() {
    let running = Share {
        grant: gpus(16),
        ..booking(16, 0, 10)
    };
    let book_on = |day, shares: &[(&str, &Share)]| {
        let shares = shares
            .iter()
            .map(|&(group, share)| (group.into(), share.clone()))
            .collect();
        opened(
            &limits(16, Some(2)),
            at(day * DAY),
            &shares,
            &mut StdRng::seed_from_u64(0),
        )
    };
    let next = booking(16, 10, 12);
    assert_eq!(
        [8, 9].map(|day| book_on(day, &[("first", &running)])
            .fits("next", &next)
            .is_ok()),
        [true, false]
    );
    let meanwhile = Share {
        grant: gpus(16),
        ..booking(16, 0, 10)
    };
    assert_eq!(
        [8, 9].map(|day| book_on(day, &[("next", &next)])
            .fits("short", &meanwhile)
            .is_ok()),
        [true, false]
    );
    let followed =
        [7, 8].map(|day| book_on(day, &[("first", &running), ("next", &next)]).followed("first"));
    assert_eq!(followed, [vec![], vec![GPU]]);
}

#[test]
fn another_replicas_reservation_of_the_same_dates_displaces_a_promise() {
    let mut book = Book::default();
    book.set_limits(limits(16, Some(1)));
    book.ask("ours", at(0), &booking(16, 10, 12)).unwrap();
    book.ask("later", at(0), &booking(16, 13, 14)).unwrap();
    book.reserve(
        &[("theirs".into(), booking(1, 11, 13))].into(),
        Instant::now(),
    );
    assert_eq!(Vec::from_iter(book.draft().into_keys()), ["later"]);
}
