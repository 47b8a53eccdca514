//! What the meter knows, and what the rest of the controller may ask of it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Instant;

use k8s_openapi::jiff::Timestamp;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;

use super::federation::{LONGEST_WIND_DOWN, MeteredFederation, PATIENCE, WindDown};
use super::rules::{Latest, Nodes, Usage, series_name};
use crate::api::{Amount, Hours, Resources, Term};
use crate::lending::term::count_from;
use crate::meter::clock::this_second;
use crate::meter::rules::Second;
use crate::plan::calendar::Month;
use crate::plan::observed::{Level, MonthUsed, Namespace, Reading};
use crate::plan::owner::Owner;
use crate::plan::rules::rates::Rates;
use crate::runtime::store::Store;

/// Volumes use units slowly, and most namespaces have one. So their terms are looked at only this often, in seconds.
const VOLUME_ROUND: i64 = 10;

#[derive(Default)]
pub struct Meter {
    state: Mutex<State>,
    /// These fire when the rounds, the jobs, or those who wait for hours should not wait for their next second.
    pub(super) round_due: Notify,
    pub(super) jobs_due: Notify,
    pub hours_changed: Notify,
}

#[derive(Default)]
pub(super) struct State {
    /// Whether the controller has no rights on pods. Then it only looks after the records that there are.
    pub is_off: bool,
    pub federations: HashMap<String, MeteredFederation>,
    pub latest: Store<Latest>,
    pub pods: Sight,
    pub volumes: Sight,
    pub claims: ClaimWatch,
    pub nodes: Nodes,
    /// When the namespaces that have only volumes were last counted as active.
    volumes_counted_at: Second,
    /// What fails for all federations, with since when and why.
    pub troubles: BTreeMap<Trouble, (Second, String)>,
    /// By federation, what its condition is to say. A change wakes the `Cluster`, so no failure stays there after its end.
    pub reported: HashMap<String, String>,
}

/// How the watch of pods stands, or that of volumes.
#[derive(Default)]
pub(super) struct Sight {
    /// Since when it has missed nothing.
    pub seen_since: Option<Second>,
    /// While it is broken: since when.
    pub blind_since: Option<Second>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Trouble {
    Nodes,
    Pods,
    Volumes,
    Claims,
    Records,
    Lease,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum ClaimWatch {
    /// The site has no DeviceClass that anything has named.
    #[default]
    Off,
    BlindSince(Second),
    Watching,
}

/// A federation's use, for the metrics.
#[derive(Default)]
pub struct UseFigures {
    pub held: Resources,
    pub written: Hours,
}

impl Meter {
    pub fn new(is_off: bool) -> Self {
        Self {
            state: Mutex::new(State {
                is_off,
                ..State::default()
            }),
            ..Self::default()
        }
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub(super) fn hurry(&self) {
        self.round_due.notify_one();
        self.jobs_due.notify_one();
        self.hours_changed.notify_one();
    }

    /// Whether the pods and volumes have been listed, or never will be.
    pub fn knows_pods(&self) -> bool {
        let state = self.lock();
        state.is_off || state.seen_since().is_some()
    }

    /// The hours and units that count against each of an owner's terms.
    pub fn reading(&self, owner: &Owner, terms: &[(Level, Term)], rates: &Rates) -> Reading {
        let mut state = self.lock();
        if terms.is_empty() || state.is_off {
            return Reading::Off;
        }
        let now = state.horizon();
        let MeteredFederation {
            account,
            totals,
            unimported,
            waiting,
            ..
        } = state.federation(&owner.federation);
        let mut used = |group: Option<&str>, term| {
            let is_importing = group.map_or(!unimported.is_empty(), |group| {
                unimported.contains_key(group)
            });
            (account.is_worked() && !is_importing)
                .then(|| totals.used(account, group, count_from(term), now))?
        };
        let own = owner.group.as_deref();
        let known = terms
            .iter()
            .map_while(|(level, term)| used(own.filter(|_| *level != Level::Cluster), term));
        let (by_term, whole_days): (Vec<_>, _) = known
            .map(|counted| (counted.hours(rates), counted.has_whole_day))
            .unzip();
        // A group's own hours count from the day of its policy's term, else of its own, else of the `Cluster`'s.
        let (_, main) = terms
            .iter()
            .find(|(level, _)| *level != Level::Cluster)
            .unwrap_or(&terms[0]);
        if let Some(own) = used(own, main).filter(|_| by_term.len() == terms.len()) {
            return Reading::Known {
                by_term,
                own: own.hours(rates),
                whole_days,
            };
        }
        if waiting.insert(owner.name().into()) {
            self.round_due.notify_one();
            self.jobs_due.notify_one();
        }
        state
            .failure(&owner.federation)
            .map_or(Reading::Pending(by_term), Reading::Failing)
    }

    /// What the records have of a namespace in this month and the last. `None` until they have been listed.
    pub fn recent_use(
        &self,
        owner: &Owner,
        rates: &Rates,
        now: Timestamp,
    ) -> Option<BTreeMap<String, MonthUsed>> {
        let state = self.lock();
        let federation = state
            .federations
            .get(&owner.federation)
            .filter(|_| state.latest.is_synced())?;
        let mut months = BTreeMap::<Month, Usage>::new();
        for (_, latest) in federation.account.latest_of(Some(owner.name())) {
            for (&month, total) in latest.totals().range(Month::of(now).plus(-1)..) {
                months.entry(month).or_default().add(total);
            }
        }
        let used = |(month, usage): (Month, Usage)| {
            let used = MonthUsed {
                hours: usage.hours(),
                hours_by_kind: usage.hours_by_kind(),
                units: rates.at(month).map(|rates| usage.units(rates).figure()),
            };
            (!used.hours.is_empty()).then(|| (month.to_string(), used))
        };
        Some(months.into_iter().filter_map(used).collect())
    }

    /// The groups whose records have changed since [`Self::take_active`] was last called.
    pub fn newly_recorded(&self) -> Vec<Owner> {
        let state = self.lock();
        let worked = state
            .federations
            .iter()
            .filter(|(_, it)| it.account.is_worked());
        let owners = worked.flat_map(|(name, it)| {
            it.changed
                .iter()
                .map(|group| Owner::of_namespace(name, group))
        });
        owners.filter(|owner| owner.group.is_some()).collect()
    }

    /// The owners whose hours may have changed since the last call, each with whether it was waiting for them.
    pub fn take_active(&self) -> BTreeMap<Owner, bool> {
        let mut active = BTreeMap::new();
        let mut state = self.lock();
        let counts_volumes = this_second() - state.volumes_counted_at >= VOLUME_ROUND;
        if counts_volumes {
            state.volumes_counted_at = this_second();
        }
        for (name, federation) in &mut state.federations {
            let busy = federation.account.series.values().filter(|series| {
                let has_volumes = || counts_volumes && series.runs.uncounted_of(true).is_some();
                series.runs.uncounted_of(false).is_some() || has_volumes()
            });
            let mut changed: BTreeSet<_> = busy.map(|series| series.group.clone()).collect();
            changed.append(&mut federation.changed);
            if federation.account.is_worked() && !changed.is_empty() {
                active.extend(
                    changed
                        .iter()
                        .chain([name])
                        .map(|group| (Owner::of_namespace(name, group), false)),
                );
            }
            let waiting = std::mem::take(&mut federation.waiting);
            active.extend(
                waiting
                    .iter()
                    .map(|group| (Owner::of_namespace(name, group), true)),
            );
        }
        active
    }

    /// Why a federation's hours are not being recorded, or not copied for it to read, if that has lasted.
    pub fn failure(&self, federation: &str) -> Option<String> {
        self.lock().reported.get(federation).cloned()
    }

    /// What the pods that have started in a namespace hold of what is metered, by bare name. `None` if that is not known.
    pub fn started_in(&self, namespace: &Namespace) -> Option<Resources> {
        let state = self.lock();
        let owner = owner_of(namespace)?;
        state.seen_since()?;
        let name = series_name(&owner.federation, owner.name(), series_id(namespace));
        let series = state
            .federations
            .get(&owner.federation)
            .and_then(|federation| federation.account.series.get(&name));
        let Some(runs) = series.map(|series| &series.runs) else {
            return Some(Resources::default());
        };
        let mut held: Resources = runs.running().sum();
        held.insert("pods".into(), Amount::whole(runs.count_running().1.into()));
        Some(held)
    }

    pub fn figures(&self, federation: &str) -> Option<UseFigures> {
        let state = self.lock();
        let federation = state
            .federations
            .get(federation)
            .filter(|_| !state.is_off)?;
        let series = federation.account.series.values();
        let held: Resources = series.flat_map(|series| series.runs.running()).sum();
        Some(UseFigures {
            held: held.only(|name| name.kind().is_none()),
            written: federation.written.clone(),
        })
    }

    /// Has these federations' use recorded for a handover, and says whether that is done or has taken too long.
    ///
    /// What was recorded for another successor lacks what has ended since, and this one may not have seen that.
    pub fn wind_down(&self, successor: &str, is_leaving: impl Fn(&str) -> bool) -> bool {
        let mut state = self.lock();
        let mut is_done = true;
        for (_, federation) in state
            .federations
            .iter_mut()
            .filter(|(name, it)| it.account.is_worked() && is_leaving(name))
        {
            let earlier = federation
                .wind_down
                .take_if(|wind_down| !wind_down.successors.contains(successor));
            let wind_down = federation.wind_down.get_or_insert_with(|| {
                self.hurry();
                let successors = earlier
                    .into_iter()
                    .flat_map(|earlier| earlier.successors)
                    .chain([successor.into()])
                    .collect();
                WindDown {
                    successors,
                    until: this_second(),
                    began: Instant::now(),
                    is_done: false,
                }
            });
            is_done &= wind_down.is_done || wind_down.began.elapsed() > LONGEST_WIND_DOWN;
        }
        is_done
    }

    /// A namespace that becomes ours may have pods already, and one that stops being ours has none that count.
    pub fn see_namespace(&self, old: Option<&Namespace>, new: Option<&Namespace>) {
        let mut state = self.lock();
        let [before, after] =
            [old, new].map(|namespace| Some((owner_of(namespace?)?, series_id(namespace?))));
        if before == after || state.seen_since().is_none() {
            return;
        }
        if let Some((owner, id)) = before {
            let runs = &mut state
                .federation(&owner.federation)
                .account
                .series_of(owner.name(), id)
                .runs;
            for volumes in [false, true] {
                runs.begin_list(volumes);
                runs.finish_list(volumes, this_second());
            }
        }
        if let Some((owner, id)) = after.filter(|_| old.is_some()) {
            let series = state
                .federation(&owner.federation)
                .account
                .series_of(owner.name(), id);
            series.runs.raise_floor(this_second());
            series.is_unlisted = true;
        }
    }
}

impl State {
    pub fn federation(&mut self, name: &str) -> &mut MeteredFederation {
        self.federations
            .entry(name.into())
            .or_insert_with(|| MeteredFederation::new(name))
    }

    /// Since when no pod and no volume has been missed.
    pub fn seen_since(&self) -> Option<Second> {
        Some(self.pods.seen_since?.max(self.volumes.seen_since?))
    }

    /// Since when the watch of pods or of volumes has been broken.
    pub fn blind_since(&self) -> Option<Second> {
        self.pods
            .blind_since
            .into_iter()
            .chain(self.volumes.blind_since)
            .min()
    }

    /// Until when all use is known.
    pub fn horizon(&self) -> Second {
        self.blind_since().unwrap_or_else(this_second)
    }

    pub fn note_trouble(&mut self, trouble: Trouble, cause: Option<String>) {
        let since = self
            .troubles
            .remove(&trouble)
            .map_or_else(this_second, |(since, _)| since);
        self.troubles
            .extend(cause.map(|cause| (trouble, (since, cause))));
    }

    pub fn failure(&self, federation: &str) -> Option<String> {
        let now = this_second();
        let general = self
            .troubles
            .values()
            .find(|(since, _)| *since + PATIENCE <= now);
        general
            .map(|(_, cause)| cause.clone())
            .or_else(|| self.federations.get(federation)?.failure(now))
    }
}

pub(super) fn owner_of(namespace: &Namespace) -> Option<&Owner> {
    namespace
        .owner
        .as_ref()
        .filter(|owner| owner.name() == namespace.meta.name)
}

pub(super) fn series_id(namespace: &Namespace) -> &str {
    namespace.meta.uid.split('-').next().unwrap_or_default()
}
