//! Starts the watch of DeviceClasses when something first names one, so that a site with none pays nothing for them.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;

use super::context::Context;
use crate::cache::Feed;
use crate::plan::address::Kind;
use crate::plan::observed::DeviceSupport;
use crate::runtime::failure::Cause;
use crate::runtime::retry::Backoff;

/// A server that lacks them gets them only with an upgrade.
const WHILE_UNSERVED: Duration = Duration::from_mins(5);

pub async fn run(context: Arc<Context>) {
    context
        .cache
        .until(|cache| cache.admission.devices != DeviceSupport::Unasked)
        .await;
    let mut backoff = Backoff::up_to(Duration::from_secs(10));
    while let Err(error) = context
        .api(false)
        .each_metadata(Kind::DeviceClass, "", drop)
        .await
    {
        if error.is(Cause::NotFound) {
            record(&context, DeviceSupport::Unserved);
            sleep(WHILE_UNSERVED).await;
        } else {
            record(&context, DeviceSupport::Failing(error.to_string()));
            sleep(backoff.fail()).await;
        }
    }
    context.watches.watch(Feed::Site(Kind::DeviceClass)).await;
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
