//! How many control planes run at once, and which test gets which.
//!
//! A process has one shared site and at most [`MOST_PRIVATE`] other planes, however many threads run tests. A test waits here
//! for its turn. A private site goes from test to test, and is reset in between.

use std::cell::OnceCell;
use std::sync::Arc;
use std::thread::sleep;
use std::time::Duration;

use anyhow::Result;
use parking_lot::{FairMutex, Mutex};

use crate::plane::Plane;
use crate::reset::Original;

/// With the shared site that makes four, which two cores can bear.
pub const MOST_PRIVATE: usize = 3;
/// So many tests work on the shared site at once.
const MOST_SHARING: usize = 8;
const PAUSE: Duration = Duration::from_millis(20);

static PLANES: Limit = Limit(Mutex::new(MOST_PRIVATE));
static SHARERS: Limit = Limit(Mutex::new(MOST_SHARING));
/// The private sites, whether a test has them or not.
static KEPT: Mutex<Vec<Kept>> = Mutex::new(Vec::new());
/// Held by the test that is next in line for a private site.
static LINE: FairMutex<()> = FairMutex::new(());

/// How many places are free.
struct Limit(Mutex<usize>);

/// One of a limit's places, until it is dropped.
pub struct Place(&'static Limit);

impl Limit {
    fn take(&'static self) -> Option<Place> {
        let mut free = self.0.lock();
        *free = free.checked_sub(1)?;
        Some(Place(self))
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        *self.0.0.lock() += 1;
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

/// It has no deadline, since the tests ahead have theirs.
fn until<T>(mut look: impl FnMut() -> Option<T>) -> T {
    loop {
        match look() {
            Some(found) => return found,
            None => sleep(PAUSE),
        }
    }
}

fn take_idle() -> Option<Kept> {
    let mut kept = KEPT.lock();
    let idle = kept.iter().position(Kept::is_idle)?;
    Some(kept.swap_remove(idle))
}

/// How many planes could be had at once.
fn unused() -> usize {
    let idle = KEPT.lock().iter().filter(|it| it.is_idle()).count();
    idle + *PLANES.0.lock()
}

/// Waits until the calling test may work on the shared site. Its turn ends with its thread.
pub fn join_shared() {
    thread_local! {
        static TURN: OnceCell<Place> = const { OnceCell::new() };
    }
    // The threads that a test starts have no name, and are part of its turn.
    if std::thread::current().name().is_some() {
        TURN.with(|turn| {
            turn.get_or_init(|| until(|| SHARERS.take()));
        });
    }
}

/// Waits for room for a plane that no other test can use afterwards. That may end a private site, so those who wait for one go first.
pub fn place() -> Place {
    until(|| {
        let _first = LINE.try_lock()?;
        PLANES.take().or_else(|| {
            drop(take_idle());
            PLANES.take()
        })
    })
}

/// Waits for planes that have the chart and nothing else. `install` makes a new one.
///
/// A test must ask for all of its planes in one call, or several tests could wait for each other's.
pub fn private<const N: usize>(install: impl Fn(Place) -> Result<Arc<Plane>>) -> [Arc<Plane>; N] {
    const { assert!(N <= MOST_PRIVATE) };
    if N > 1 {
        // At the head of the line it would keep planes idle until the longest test had ended.
        until(|| (unused() >= N).then_some(()));
    }
    let turns = {
        let _first = LINE.lock();
        let next = || {
            take_idle()
                .map(Turn::Reuse)
                .or_else(|| PLANES.take().map(Turn::Start))
        };
        [(); N].map(|()| until(next))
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
