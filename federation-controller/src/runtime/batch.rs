//! One request on behalf of all who ask for it at about the same time.

use std::ops::Range;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until};

/// A patient caller lets this many times the last request's duration pass, so the pause suits any server's speed.
const SPACING: u32 = 4;
const LONGEST_PAUSE: Duration = Duration::from_millis(400);

/// Holds the time that the last successful request took up.
#[derive(Default)]
pub struct Batch(Mutex<Option<Range<Instant>>>);

impl Batch {
    /// Returns when a request that began after this call has succeeded, which may be another caller's.
    /// A patient caller first leaves time for others to join.
    pub async fn share<E>(&self, is_patient: bool, request: impl Future<Output = Result<(), E>>) -> Result<(), E> {
        let asked = Instant::now();
        let mut last = self.0.lock().await;
        match &*last {
            Some(last) if last.start > asked => return Ok(()),
            Some(last) if is_patient => {
                sleep_until(last.end + ((last.end - last.start) * SPACING).min(LONGEST_PAUSE)).await;
            }
            _ => {}
        }
        let started = Instant::now();
        request.await?;
        *last = Some(started..Instant::now());
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use futures::future::join_all;
    use tokio::task::yield_now;

    use super::*;

    /// Four callers ask, the last three while the first request is under way. Gives their results and the requests made.
    async fn four_ask(failing: u32) -> (Vec<Result<(), ()>>, u32) {
        let (batch, made) = (Batch::default(), Cell::new(0));
        let request = async || {
            made.set(made.get() + 1);
            yield_now().await;
            if made.get() == failing { Err(()) } else { Ok(()) }
        };
        (join_all((0..4).map(|_| batch.share(false, request()))).await, made.get())
    }

    #[tokio::test]
    async fn those_who_ask_during_a_request_share_the_next() {
        assert_eq!(four_ask(0).await, (vec![Ok(()); 4], 2));
    }

    #[tokio::test]
    async fn a_failed_request_serves_nobody() {
        assert_eq!(four_ask(2).await, (vec![Ok(()), Err(()), Ok(()), Ok(())], 3));
    }

    #[tokio::test]
    async fn a_patient_caller_waits_for_another_to_join() {
        let long_request = Instant::now() - LONGEST_PAUSE..Instant::now();
        let (batch, made) = (Batch(Some(long_request).into()), Cell::new(0));
        let request = async || Ok::<_, ()>(made.set(made.get() + 1));
        tokio::try_join!(batch.share(true, request()), batch.share(true, request())).unwrap();
        assert_eq!(made.get(), 1);
    }
}
