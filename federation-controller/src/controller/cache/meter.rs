//! What the meter knows, for all federations.

use std::collections::HashMap;

use crate::plan::observed::Namespace;
use crate::plan::owner::Owner;
use crate::plan::rules::usage::Account;

/// Times are in seconds since 1970.
#[derive(Default)]
pub struct Meter {
    /// By federation.
    pub accounts: HashMap<String, Account>,
    /// When metering first began at this site.
    pub began: i64,
    /// When the watch of pods first listed them.
    pub listed_at: Option<i64>,
    /// While that watch is broken: since when.
    pub blind_since: Option<i64>,
    /// Why the meter has not started, if that has lasted.
    pub failure: Option<String>,
    /// By federation: how many pods this process has evicted.
    pub evictions: HashMap<String, u64>,
}

impl Meter {
    pub fn account(&mut self, federation: &str) -> &mut Account {
        self.accounts.entry(federation.into()).or_default()
    }

    /// Until when all is known.
    pub fn horizon(&self, now: i64) -> i64 {
        self.blind_since.unwrap_or(now)
    }

    pub(super) fn listed(&mut self, now: i64) {
        self.listed_at.get_or_insert(now);
        let Some(since) = self.blind_since.take() else { return };
        for account in self.accounts.values_mut() {
            let lost = account.tabs.values_mut().map(|tab| tab.end_doubted(since)).filter(|&lost| lost).count();
            // The server ends a watch now and then, and the next list comes at once.
            if lost > 0 || now - since > 1 {
                account.add_gap(since, now.max(since + 1));
            }
        }
    }

    /// A namespace that becomes ours may have pods already, and one that stops being ours has none that count.
    pub(super) fn change_hands(&mut self, old: Option<&Namespace>, new: Option<&Namespace>, now: i64) {
        let [before, after] = [old, new].map(|namespace| owner_of(namespace?));
        if before == after || self.listed_at.is_none() {
            return;
        }
        if let Some(tab) = before.and_then(|owner| self.accounts.get_mut(&owner.federation)?.tabs.get_mut(owner.name()))
        {
            tab.doubt_all();
            tab.end_doubted(now);
        }
        if let Some(owner) = after.filter(|_| old.is_some()) {
            let account = self.account(&owner.federation);
            account.tabs.entry(owner.name().into()).or_default().raise_floor(now);
            account.unlisted.insert(owner.name().into());
        }
    }
}

pub(super) fn owner_of(namespace: &Namespace) -> Option<&Owner> {
    namespace.owner.as_ref().filter(|owner| owner.name() == namespace.meta.name)
}
