//! One request on behalf of all who ask for it at about the same time.

use std::time::Instant;

use tokio::sync::Mutex;

/// Holds the time at which the last successful request began.
#[derive(Default)]
pub struct Batch(Mutex<Option<Instant>>);

impl Batch {
    /// Returns when a request that began after this call has succeeded, which may be another caller's.
    pub async fn share<E, F: Future<Output = Result<(), E>>>(
        &self,
        request: impl FnOnce() -> F,
    ) -> Result<(), E> {
        let asked = Instant::now();
        let mut last = self.0.lock().await;
        if last.is_none_or(|began| began <= asked) {
            let began = Instant::now();
            request().await?;
            *last = Some(began);
        }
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
        let batch = Batch::default();
        let made = Cell::new(0);
        let request = async || {
            made.set(made.get() + 1);
            yield_now().await;
            if made.get() == failing {
                Err(())
            } else {
                Ok(())
            }
        };
        (
            join_all((0..4).map(|_| batch.share(request))).await,
            made.get(),
        )
    }

    #[tokio::test]
    async fn those_who_ask_during_a_request_share_the_next() {
        assert_eq!(four_ask(0).await, (vec![Ok(()); 4], 2));
    }

    #[tokio::test]
    async fn a_failed_request_serves_nobody() {
        assert_eq!(
            four_ask(2).await,
            (vec![Ok(()), Err(()), Ok(()), Ok(())], 3)
        );
    }
}
