//! Finds stored tokens that no longer work, as after the signing key of service accounts was replaced.
//!
//! A token is tried by using it, which needs no right. Those of one signer stand or fall together, so while all is
//! well it takes two requests for a federation's token and two for all of its groups'.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use http::header::AUTHORIZATION;
use http::{HeaderValue, Request, StatusCode};
use kube::Client;
use rand::seq::SliceRandom;
use tracing::{debug, warn};

use super::context::Context;
use crate::api::names::{group_of_secret, token_secret};
use crate::cache::Feed;
use crate::plan::address::Kind;
use crate::plan::observed::{CachedObject, SecretFields};
use crate::plan::owner::Owner;
use crate::runtime::failure::describe;
use crate::runtime::transport::Collection;

const PERIOD: Duration = Duration::from_mins(5);
/// After a refusal, or a trial that failed, the next comes this soon, and then less and less often.
const RECHECK: Duration = Duration::from_secs(10);

pub async fn run(context: Arc<Context>) {
    let mut pause = PERIOD;
    let mut last_full = tokio::time::Instant::now();
    loop {
        let federations = match tokio::time::timeout_at(
            last_full + pause,
            context.intake.signals.next_relisted(),
        )
        .await
        {
            Ok(relisted) => relisted,
            Err(_) => {
                (pause, last_full) = (PERIOD.min(pause * 2), tokio::time::Instant::now());
                context.watches.federations()
            }
        };
        for federation in federations {
            let was_sound = !context.cache.lock().rejected.contains_key(&federation);
            if let Err(error) = audit(&context, &federation).await {
                debug!(
                    federation,
                    cause = describe(&*error),
                    "cannot try the stored tokens"
                );
                if pause == PERIOD {
                    (pause, last_full) = (RECHECK, tokio::time::Instant::now());
                }
            }
            if was_sound && context.cache.lock().rejected.contains_key(&federation) {
                warn!(federation, "the API server refuses stored tokens");
                (pause, last_full) = (RECHECK, tokio::time::Instant::now());
            }
        }
    }
}

async fn audit(context: &Context, federation: &str) -> anyhow::Result<()> {
    let mut rejected = HashMap::new();
    for secrets in by_signer(context, federation).into_values() {
        // One that works speaks for the rest. One that does not may only have expired.
        for name in secrets {
            let Some((secret, token)) = read(context, federation, &name).await? else {
                continue;
            };
            let Some(hash) = secret.token_hash() else {
                continue;
            };
            context.transport.throttle.turn().await;
            if is_accepted(&context.anonymous, &token).await? {
                break;
            }
            rejected.insert(hash.to_owned(), secret.uid.clone());
            context
                .cache
                .lock()
                .rejected
                .entry(federation.into())
                .or_default()
                .insert(hash.into(), secret.uid.clone());
            let owner = Owner {
                federation: federation.into(),
                group: group_of_secret(&name).map(Into::into),
            };
            context.wakeups.wake(owner);
        }
    }
    let mut cache = context.cache.lock();
    let before = if rejected.is_empty() {
        cache.rejected.remove(federation)
    } else {
        cache.rejected.insert(federation.into(), rejected)
    };
    drop(cache);
    if before.is_some() {
        context.wakeups.wake(Owner::system(federation));
    }
    Ok(())
}

/// The names of the Secrets whose tokens should work, in random order. The federation's has no signer of a group's.
fn by_signer(context: &Context, federation: &str) -> BTreeMap<Option<u64>, Vec<String>> {
    let cache = context.cache.lock();
    let mut classes = BTreeMap::<_, Vec<_>>::new();
    let is_served = |name: &str| {
        let group = group_of_secret(name).and_then(|group| cache.groups.get(federation, group));
        group.is_some_and(|group| group.status.kubeconfig_secret.is_some())
    };
    for (name, secret) in cache.objects_in(&Feed::System(Kind::Secret, federation.into())) {
        let is_federations = name == token_secret(federation)
            && secret
                .token()
                .is_some_and(|token| token.hash.is_some() && !token.marked_invalid);
        let signer = secret
            .credential()
            .filter(|_| is_served(name))
            .map(|credential| credential.signer);
        if is_federations || signer.is_some() {
            classes.entry(signer).or_default().push(name.into());
        }
    }
    classes
        .values_mut()
        .for_each(|names| names.shuffle(&mut rand::rng()));
    classes
}

/// The cache keeps no token.
async fn read(
    context: &Context,
    federation: &str,
    name: &str,
) -> kube::Result<Option<(CachedObject, String)>> {
    let mut found = None;
    let note = |secret| {
        found = SecretFields::of(&secret)
            .token()
            .map(|token| (CachedObject::of(Kind::Secret, &secret), token))
    };
    context
        .transport
        .list(
            &Collection::new(&Kind::Secret.path(federation), "").named(name),
            note,
        )
        .await?;
    Ok(found)
}

async fn is_accepted(anonymous: &Client, token: &str) -> anyhow::Result<bool> {
    let Ok(mut bearer) = HeaderValue::try_from(format!("Bearer {token}")) else {
        return Ok(false);
    };
    bearer.set_sensitive(true);
    let request = Request::get("/api")
        .header(AUTHORIZATION, bearer)
        .body(Vec::new().into())?;
    Ok(anonymous.send(request).await?.status() != StatusCode::UNAUTHORIZED)
}
