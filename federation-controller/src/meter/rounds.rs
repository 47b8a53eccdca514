//! The meter's round, once a second: it takes federations over, lets them go, and keeps the heartbeat.

use std::collections::{BTreeMap, BTreeSet};

use super::federation::LONGEST_WIND_DOWN;
use super::requests::lease::{self, Lease};
use super::rules::{Began, Handover, Heartbeat};
use super::state::Meter;
use crate::api::names;
use crate::meter::clock::this_second;
use crate::meter::rules::Second;
use crate::plan::address::Kind;
use crate::request::{Api, Fence, Result};

/// In seconds.
const HEARTBEAT: i64 = 10;
/// All heartbeats have to fit in the Lease's annotations.
const MOST_HANDOVERS: usize = 1000;

pub struct Rounds<'a> {
    meter: &'a Meter,
    api: Api<'a>,
    fence: &'a Fence,
    /// When metering first began at this site.
    began: Option<Began>,
    /// The shards whose last heartbeats have been taken in.
    inherited: BTreeSet<u32>,
    last: BTreeMap<u32, Heartbeat>,
}

impl<'a> Rounds<'a> {
    pub fn new(meter: &'a Meter, api: Api<'a>, fence: &'a Fence) -> Self {
        Self {
            meter,
            api,
            fence,
            began: None,
            inherited: BTreeSet::new(),
            last: BTreeMap::new(),
        }
    }

    pub async fn round(&mut self) -> Result<()> {
        self.update_accounts();
        if !self.meter.knows_pods() || !self.meter.lock().latest.is_synced() {
            return Ok(());
        }
        self.take_over().await?;
        self.beat().await
    }

    fn update_accounts(&mut self) {
        self.inherited
            .retain(|&shard| self.fence.tenure.holds(shard));
        let cache = self.api.cache.lock();
        let mut state = self.meter.lock();
        for (name, _) in cache.clusters.iter() {
            state.federation(name);
        }
        let now = state.horizon();
        state.federations.retain(|name, federation| {
            if federation.account.is_worked() && !self.inherited.contains(&cache.shard_of(name)) {
                federation.hand_over();
            }
            // The handover has not come, and another would need what has ended since.
            federation
                .wind_down
                .take_if(|wind_down| wind_down.began.elapsed() > 2 * LONGEST_WIND_DOWN);
            federation.account.advance(self.began, now);
            let has_work = !federation.unimported.is_empty()
                || !federation.imported.is_empty()
                || federation.has_jobs_running;
            has_work || !federation.account.is_empty() || cache.clusters.get("", name).is_some()
        });
    }

    /// The heartbeats are read before the first of this replica replaces them.
    async fn take_over(&mut self) -> Result<()> {
        let held: BTreeSet<_> = self.fence.tenure.held().collect();
        if held == self.inherited && self.newly_worked(&held).is_empty() {
            return Ok(());
        }
        let is_off = self.meter.lock().is_off;
        let lease = if is_off {
            None
        } else {
            Some(lease::read(self.api, self.began).await?)
        };
        self.began = lease.as_ref().map(|lease| lease.began);
        if held != self.inherited || self.api.cache.lock().settings.shards > 1 {
            let home = self.api.cache.lock().settings.namespace.clone();
            let note = |copy| {
                self.meter.lock().see_copy(&home, &copy, true);
            };
            self.api
                .each_metadata(Kind::GroupUsage, &names::unimported(), note)
                .await?;
        }
        for name in self.newly_worked(&held) {
            let handover = lease
                .as_ref()
                .and_then(|lease| self.handover_of(&name, lease));
            let mut state = self.meter.lock();
            let seen_since = state.seen_since().unwrap_or_default();
            let now = state.horizon();
            let account = &mut state.federation(&name).account;
            account.advance(self.began, now);
            account.take_over(handover, seen_since);
        }
        self.inherited = held;
        self.meter.hurry();
        Ok(())
    }

    fn newly_worked(&self, held: &BTreeSet<u32>) -> Vec<String> {
        let cache = self.api.cache.lock();
        let state = self.meter.lock();
        let idle = state
            .federations
            .iter()
            .filter(|(_, federation)| !federation.account.is_worked());
        idle.map(|(name, _)| name)
            .filter(|name| held.contains(&cache.shard_of(name)))
            .cloned()
            .collect()
    }

    /// The newest heartbeat that names it counts, since it may have changed shards.
    fn handover_of(&self, federation: &str, lease: &Lease) -> Option<Handover> {
        let naming = lease
            .heartbeats
            .values()
            .filter_map(|beat| Some((beat.at, beat.open.get(federation)?)));
        let named = naming.max_by_key(|(at, _)| *at);
        let cache = self.api.cache.lock();
        let of_shard = lease
            .heartbeats
            .get(&cache.shard_of(federation))
            .map(|beat| beat.at);
        let created = cache
            .clusters
            .get("", federation)
            .map(|cluster| Second::of(cluster.meta.created));
        match named {
            Some((_, handover)) => Some(handover.clone()),
            None => of_shard.map(|at| Handover::idle(created.unwrap_or(this_second()).max(at))),
        }
    }

    /// A federation that has its first pods is worth a heartbeat at once, and so is one that is ready to be handed over.
    async fn beat(&mut self) -> Result<()> {
        let (beats, wound_down) = self.heartbeats();
        let gist = |beat: &Heartbeat| -> Vec<_> {
            let open = beat
                .open
                .iter()
                .filter(|(_, open)| open.uncounted_since.is_some() || !open.gaps.is_empty());
            open.map(|(name, open)| (name.clone(), open.gaps.clone()))
                .collect()
        };
        let is_due = |(shard, beat): (&u32, &Heartbeat)| {
            self.last
                .get(shard)
                .is_none_or(|last| beat.at >= last.at + HEARTBEAT || gist(beat) != gist(last))
        };
        let mut written = Ok(());
        if self.began.is_some() && (beats.iter().any(is_due) || !wound_down.is_empty()) {
            written = lease::beat(self.api, &beats).await;
            match &written {
                Ok(()) => self.last = beats,
                // Reading it makes it again, if it has been deleted.
                Err(_) => {
                    let _ = lease::read(self.api, self.began).await;
                }
            }
        }
        let mut state = self.meter.lock();
        for name in wound_down {
            if let Some(wind_down) = &mut state.federation(&name).wind_down {
                wind_down.is_done = true;
            }
        }
        written
    }

    /// With the federations that have just finished winding down.
    fn heartbeats(&self) -> (BTreeMap<u32, Heartbeat>, Vec<String>) {
        let cache = self.api.cache.lock();
        let mut state = self.meter.lock();
        let at = state.horizon();
        let is_blind = state.blind_since().is_some();
        let mut beats: BTreeMap<_, _> = self
            .inherited
            .iter()
            .map(|&shard| {
                (
                    shard,
                    Heartbeat {
                        at,
                        ..Heartbeat::default()
                    },
                )
            })
            .collect();
        let mut wound_down = Vec::new();
        for (name, federation) in state
            .federations
            .iter_mut()
            .filter(|(_, federation)| federation.account.is_worked())
        {
            if federation
                .wind_down
                .as_ref()
                .is_some_and(|wind_down| !wind_down.is_done)
                && !federation.has_jobs_running
                && federation
                    .jobs(at, is_blind, cache.has_home(name))
                    .is_empty()
                && !federation.has_failed_write()
            {
                wound_down.push(name.clone());
            }
            let handover = federation.account.handover(at);
            let beat = beats
                .get_mut(&cache.shard_of(name))
                .filter(|beat| beat.open.len() < MOST_HANDOVERS);
            if let Some(beat) = beat.filter(|_| {
                handover != Handover::idle(at) || cache.clusters.get("", name).is_some()
            }) {
                beat.open.insert(name.clone(), handover);
            }
        }
        (beats, wound_down)
    }
}
