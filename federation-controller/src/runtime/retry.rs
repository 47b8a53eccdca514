//! Exponential backoff with jitter. The only module that names the `backoff` crate.

use std::time::Duration;

use backoff::backoff::Backoff as _;
use backoff::{ExponentialBackoff, ExponentialBackoffBuilder};

pub struct Backoff {
    delays: ExponentialBackoff,
    failures: u32,
}

impl Backoff {
    pub fn up_to(longest: Duration) -> Self {
        let delays = ExponentialBackoffBuilder::new()
            .with_initial_interval(Duration::from_millis(10))
            .with_multiplier(2.0)
            .with_max_interval(longest)
            .with_max_elapsed_time(None)
            .build();
        Self {
            delays,
            failures: 0,
        }
    }

    /// Counts a failure, and says how long to wait.
    pub fn fail(&mut self) -> Duration {
        self.failures = self.failures.saturating_add(1);
        self.delays
            .next_backoff()
            .unwrap_or(self.delays.max_interval)
    }

    pub fn failures(&self) -> u32 {
        self.failures
    }
}
