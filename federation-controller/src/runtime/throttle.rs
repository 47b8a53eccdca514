//! Honours `Retry-After`, for the whole process or for one request.

use std::time::Duration;

use http::header::RETRY_AFTER;
use http::{Response, StatusCode};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, sleep_until};

const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// For up to this long after a pause, the requests in line start one by one: all at once they would all be refused again.
const RECOVERY: Duration = Duration::from_secs(1);
const SPACING: Duration = Duration::from_millis(25);

#[derive(Default)]
pub struct Throttle {
    paused_until: Mutex<Option<Instant>>,
    line: tokio::sync::Mutex<()>,
}

impl Throttle {
    pub fn observe<B>(&self, response: &Response<B>) {
        if ![
            StatusCode::TOO_MANY_REQUESTS,
            StatusCode::SERVICE_UNAVAILABLE,
        ]
        .contains(&response.status())
        {
            return;
        }
        let seconds = response
            .headers()
            .get(RETRY_AFTER)
            .and_then(|value| value.to_str().ok()?.parse().ok());
        if let Some(seconds) = seconds {
            let mut until = self.paused_until.lock();
            *until =
                Some(Instant::now() + Duration::from_secs(seconds).min(LONGEST_PAUSE)).max(*until);
        }
    }

    /// Waits for the end of any pause. What is urgent waits for no more than that.
    pub async fn pause(&self) {
        while let Some(end) = self.end_within(Duration::ZERO) {
            sleep_until(end).await;
        }
    }

    /// Waits for the end of any pause, and for a turn after it.
    pub async fn turn(&self) {
        let is_alone = || self.end_within(Duration::ZERO).is_none() && self.line.try_lock().is_ok();
        if self.end_within(RECOVERY).is_none() || is_alone() {
            return;
        }
        let _first_in_line = self.line.lock().await;
        while self.end_within(RECOVERY).is_some() {
            self.pause().await;
            sleep(SPACING).await;
            if self.end_within(Duration::ZERO).is_none() {
                return;
            }
        }
    }

    /// The end of the last pause, unless it is longer ago than `past`.
    fn end_within(&self, past: Duration) -> Option<Instant> {
        self.paused_until
            .lock()
            .filter(|&end| Instant::now() < end + past)
    }
}

/// How long the server has asked this request alone to wait.
pub fn asked_wait(error: &kube::Error) -> Duration {
    let seconds = match error {
        kube::Error::Api(status) => status
            .details
            .as_ref()
            .map_or(0, |it| it.retry_after_seconds),
        _ => 0,
    };
    Duration::from_secs(seconds.into()).min(LONGEST_PAUSE)
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn after_a_pause_a_request_waits_only_behind_others() {
        let throttle = Throttle::default();
        *throttle.paused_until.lock() = Some(Instant::now());
        assert!(throttle.turn().now_or_never().is_some());
        let ahead = throttle.line.lock().await;
        assert!(throttle.turn().now_or_never().is_none());
        drop(ahead);
        *throttle.paused_until.lock() = Some(Instant::now() + LONGEST_PAUSE);
        assert!(throttle.turn().now_or_never().is_none());
    }
}
