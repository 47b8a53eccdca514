//! Starts the watch of DeviceClasses when something first needs them, so that other sites pay nothing for them.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;

use super::context::Context;
use crate::cache::Feed;
use crate::plan::address::Kind;
use crate::plan::observed::DeviceSupport;
use crate::request::Error;
use crate::runtime::failure::Cause;
use crate::runtime::retry::Backoff;

/// An upgrade, a rollback or a flag can give the API server DeviceClasses or take them away while the controller runs.
const RECHECK: Duration = Duration::from_secs(10);

pub async fn run(context: Arc<Context>) {
    context
        .cache
        .until(|cache| cache.admission.devices != DeviceSupport::Unasked)
        .await;
    loop {
        until_served(&context).await;
        tokio::select! {
            () = context.watches.watch(Feed::Site(Kind::DeviceClass)) => {}
            () = until_unserved(&context) => {}
        }
    }
}

async fn until_served(context: &Context) {
    let mut backoff = Backoff::up_to(RECHECK);
    while let Err(error) = list(context).await {
        if error.is(Cause::NotFound) {
            record(context, DeviceSupport::Unserved);
            sleep(RECHECK).await;
        } else {
            record(context, DeviceSupport::Failing(error.to_string()));
            sleep(backoff.fail()).await;
        }
    }
}

/// It makes a request only while some watch is failing.
async fn until_unserved(context: &Context) {
    loop {
        sleep(RECHECK).await;
        let is_gone = |error: Error| error.is(Cause::NotFound);
        if !context.health.problems().is_empty() && list(context).await.is_err_and(is_gone) {
            return;
        }
    }
}

async fn list(context: &Context) -> Result<(), Error> {
    let api = context.api(false);
    api.each_metadata(Kind::DeviceClass, "", drop).await
}

fn record(context: &Context, support: DeviceSupport) {
    let mut cache = context.cache.lock();
    if cache.admission.devices != support {
        cache.admission.devices = support;
        cache
            .federations()
            .iter()
            .for_each(|federation| context.wakeups.wake_all(federation));
        context.cache.watched.notify_waiters();
    }
}
