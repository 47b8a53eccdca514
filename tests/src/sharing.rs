//! How many control planes run at once, and which test gets which.
//!
//! A process has at most [`MOST_PLANES`], however many threads run tests, and a test waits here for its turn. A private site goes
//! from test to test, and is reset in between. Any other plane is new: it is the shared site, or it ends with its test.
//!
//! While tests wait for both kinds, each kind has half of the places. Starting a new plane keeps the processor busy,
//! and many tests on private sites mostly wait, so they go well together.

use std::cell::{Cell, OnceCell};
use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread::sleep;
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;

use crate::plane::Plane;
use crate::reset::Original;

/// Two cores can bear so many.
pub const MOST_PLANES: usize = 4;
/// So many tests work on the shared site at once.
const MOST_SHARING: usize = 8;
const PAUSE: Duration = Duration::from_millis(50);
/// The rank of those who go before all others.
const FIRST: u32 = u32::MAX;

static PLANES: Limit = Limit::of(MOST_PLANES);
/// Counts those of the planes that are not private sites.
static NEW_PLANES: Limit = Limit::of(MOST_PLANES);
static SHARERS: Limit = Limit::of(MOST_SHARING);
/// The private sites, whether a test has them or not.
static KEPT: Mutex<Vec<Kept>> = Mutex::new(Vec::new());
static FOR_PRIVATE: Line = Line::new();
/// A rank here is the number of planes that the test needs.
static FOR_SEVERAL: Line = Line::new();
static FOR_NEW: Line = Line::new();
static FOR_SHARED: Line = Line::new();

thread_local! {
    static SECONDS: Cell<u32> = const { Cell::new(0) };
}

/// A long test calls this before it asks for a plane. The longest go first, so that none is left to run alone at the end.
pub fn takes_about(seconds: u32) {
    SECONDS.set(seconds);
}

struct Limit {
    most: usize,
    taken: Mutex<usize>,
}

/// One place of each of these limits, until it is dropped.
pub struct Place(Vec<&'static Limit>);

impl Limit {
    const fn of(most: usize) -> Self {
        Self {
            most,
            taken: Mutex::new(0),
        }
    }

    fn take(&'static self) -> Option<Place> {
        let mut taken = self.taken.lock();
        (*taken < self.most).then(|| {
            *taken += 1;
            Place(vec![self])
        })
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.0.iter().for_each(|limit| *limit.taken.lock() -= 1);
    }
}

/// Those who wait, by rank and then in the order in which they came.
struct Line(Mutex<BTreeSet<(Reverse<u32>, usize)>>);

impl Line {
    const fn new() -> Self {
        Self(Mutex::new(BTreeSet::new()))
    }

    /// Waits to be at the head, and then until `take` succeeds. It has no deadline, since the tests ahead have theirs.
    fn wait<T>(&self, rank: u32, mut take: impl FnMut() -> Option<T>) -> T {
        static ARRIVALS: AtomicUsize = AtomicUsize::new(0);
        let ticket = (Reverse(rank), ARRIVALS.fetch_add(1, Relaxed));
        self.0.lock().insert(ticket);
        loop {
            // The first pause lets the tests that start together all get in line.
            sleep(PAUSE);
            let is_next = self.0.lock().first() == Some(&ticket);
            if let Some(taken) = is_next.then(&mut take).flatten() {
                self.0.lock().remove(&ticket);
                return taken;
            }
        }
    }

    fn highest_rank(&self) -> Option<u32> {
        self.0.lock().first().map(|(rank, _)| rank.0)
    }
}

struct Kept {
    plane: Arc<Plane>,
    original: Original,
}

impl Kept {
    fn is_idle(&self) -> bool {
        Arc::strong_count(&self.plane) == 1
    }
}

enum Turn {
    Reuse(Kept),
    Start(Place),
}

fn take_idle() -> Option<Kept> {
    let mut kept = KEPT.lock();
    let idle = kept.iter().position(Kept::is_idle)?;
    Some(kept.swap_remove(idle))
}

fn new_planes_have_their_half() -> bool {
    *NEW_PLANES.taken.lock() >= MOST_PLANES / 2
}

/// It ends an idle private site if it must.
fn take_for_new_plane() -> Option<Place> {
    let mut place = PLANES.take().or_else(|| {
        drop(take_idle());
        PLANES.take()
    })?;
    place.0.append(&mut NEW_PLANES.take()?.0);
    Some(place)
}

/// Takes all or none.
fn take_for_private<const N: usize>() -> Option<[Turn; N]> {
    let next = || {
        let idle = take_idle().map(Turn::Reuse);
        idle.or_else(|| PLANES.take().map(Turn::Start))
    };
    let turns: Vec<_> = std::iter::from_fn(next).take(N).collect();
    let too_few: Vec<_> = match turns.try_into() {
        Ok(turns) => return Some(turns),
        Err(too_few) => too_few,
    };
    for turn in too_few {
        if let Turn::Reuse(kept) = turn {
            KEPT.lock().push(kept);
        }
    }
    None
}

/// Waits until the calling test may work on the shared site. Its turn ends with its thread.
pub fn join_shared() {
    thread_local! {
        static TURN: OnceCell<Place> = const { OnceCell::new() };
    }
    // The threads that a test starts have no name, and are part of its turn.
    if std::thread::current().name().is_some() {
        TURN.with(|turn| {
            turn.get_or_init(|| FOR_SHARED.wait(SECONDS.get(), || SHARERS.take()));
        });
    }
}

/// Waits for room for the shared site, which keeps it.
pub(crate) fn shared_place() -> Place {
    FOR_NEW.wait(FIRST, take_for_new_plane)
}

/// Whether the others must leave the unused planes to a test that needs several.
///
/// Such a test holds nobody up until there are enough for it, as when the tests begin or another of its kind has ended.
fn several_can_go() -> bool {
    let idle = KEPT.lock().iter().filter(|it| it.is_idle()).count();
    let unused = idle + MOST_PLANES - *PLANES.taken.lock();
    FOR_SEVERAL
        .highest_rank()
        .is_some_and(|needed| needed as usize <= unused)
}

/// Waits for room for a plane that no other test can use afterwards.
pub fn place() -> Place {
    FOR_NEW.wait(SECONDS.get(), || {
        let is_others_turn = FOR_PRIVATE.highest_rank().is_some() && new_planes_have_their_half();
        (!is_others_turn && !several_can_go()).then(take_for_new_plane)?
    })
}

/// Waits for planes that have the chart and nothing else. `install` makes a new one.
///
/// A test must ask for all of its planes in one call, or several tests could wait for each other's.
pub fn private<const N: usize>(install: impl Fn(Place) -> Result<Arc<Plane>>) -> [Arc<Plane>; N] {
    const { assert!(N < MOST_PLANES, "the shared site needs a place") };
    let turns: [Turn; N] = if N > 1 {
        FOR_SEVERAL.wait(N as u32, take_for_private)
    } else {
        FOR_PRIVATE.wait(SECONDS.get(), || {
            let is_others_turn = FOR_NEW
                .highest_rank()
                .is_some_and(|rank| rank == FIRST || !new_planes_have_their_half());
            (!is_others_turn && !several_can_go()).then(take_for_private)?
        })
    };
    turns.map(|turn| {
        let kept = prepare(turn, &install).expect("a control plane");
        let plane = kept.plane.clone();
        KEPT.lock().push(kept);
        plane
    })
}

fn prepare(turn: Turn, install: impl Fn(Place) -> Result<Arc<Plane>>) -> Result<Kept> {
    let place = match turn {
        Turn::Start(place) => place,
        Turn::Reuse(mut kept) => {
            if kept.original.restore(&kept.plane)? {
                return Ok(kept);
            }
            let plane = Arc::into_inner(kept.plane).expect("no test has it");
            plane.stop().expect("a private site has a place")
        }
    };
    let plane = install(place)?;
    let original = Original::of(&plane)?;
    Ok(Kept { plane, original })
}
