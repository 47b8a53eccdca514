//! Waiting for a condition with a deadline, and for work on several threads.

pub mod markers;

use std::fmt::Debug;
use std::thread::sleep;
use std::time::{Duration, Instant};

/// Long enough for a loaded two-core machine. No test measures speed by it.
pub const PATIENCE: Duration = Duration::from_secs(90);

/// The result of one look: a value, or what was seen instead.
pub trait Look {
    type Value;
    fn outcome(self) -> Result<Self::Value, String>;
}

impl Look for bool {
    type Value = ();

    fn outcome(self) -> Result<(), String> {
        self.then_some(()).ok_or_else(|| "not so".into())
    }
}

impl<T> Look for Option<T> {
    type Value = T;

    fn outcome(self) -> Result<T, String> {
        self.ok_or_else(|| "nothing".into())
    }
}

impl<T, E: Debug> Look for Result<T, E> {
    type Value = T;

    fn outcome(self) -> Result<T, String> {
        self.map_err(|seen| format!("{seen:?}"))
    }
}

pub fn within<L: Look>(
    limit: Duration,
    what: &str,
    mut look: impl FnMut() -> L,
) -> anyhow::Result<L::Value> {
    let started = Instant::now();
    loop {
        let looked = Instant::now();
        match look().outcome() {
            Ok(value) => return Ok(value),
            Err(seen) if started.elapsed() > limit => {
                anyhow::bail!("gave up after {limit:?} waiting until {what}; last seen: {seen}")
            }
            Err(_) => sleep(pause(started.elapsed(), looked.elapsed())),
        }
    }
}

/// Each look takes processor time from the work that it waits for. So looks grow rarer, and slow ones, such as long lists, rarer still.
fn pause(waited: Duration, last_look: Duration) -> Duration {
    let millis = Duration::from_millis;
    let longest = (last_look * 6).clamp(millis(200), millis(1000));
    (waited / 4).clamp(millis(10), longest)
}

#[track_caller]
pub fn eventually<L: Look>(what: &str, look: impl FnMut() -> L) -> L::Value {
    match within(PATIENCE, what, look) {
        Ok(value) => value,
        Err(error) => panic!("{error}"),
    }
}

/// Does `work` for each item, `width` at a time.
pub fn in_parallel<T: Sync>(width: usize, items: &[T], work: impl Fn(&T) + Sync) {
    let rest = parking_lot::Mutex::new(items.iter());
    std::thread::scope(|scope| {
        for _ in 0..width {
            scope.spawn(|| std::iter::from_fn(|| rest.lock().next()).for_each(&work));
        }
    });
}

/// The fixture's waits panic when they give up.
pub fn caught<T>(work: impl FnOnce() -> T) -> anyhow::Result<T> {
    let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
    result.map_err(|panic| {
        anyhow::anyhow!(
            "{}",
            panic
                .downcast_ref::<String>()
                .map_or("a panic", String::as_str)
        )
    })
}

/// Does `work` for each item, `width` at a time, and gives the results in order.
pub fn each<T: Sync, R: Send>(
    width: usize,
    items: &[T],
    work: impl Fn(&T) -> anyhow::Result<R> + Sync,
) -> anyhow::Result<Vec<R>> {
    let results = parking_lot::Mutex::new(std::collections::BTreeMap::new());
    let indexed = items.iter().enumerate().collect::<Vec<_>>();
    in_parallel(width, &indexed, |(index, item)| {
        // After a failure the rest would only make it slower to hear of.
        if results.lock().values().all(Result::is_ok) {
            let result = caught(|| work(item)).flatten();
            results.lock().insert(*index, result);
        }
    });
    results.into_inner().into_values().collect()
}
