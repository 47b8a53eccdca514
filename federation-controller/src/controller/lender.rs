//! Keeps the book of each federation that this replica works in step with the cache, and has `lending` decide.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::observe::Observer;
use crate::lending::{Book, Budget, Decision, News, Pods, allocate, decide_alone};
use crate::plan::decide::news;
use crate::plan::observed::Snapshot;
use crate::plan::owner::Owner;
use crate::wakeups::Wakeups;

pub struct Lender {
    pub observer: Observer,
    wakeups: Arc<Wakeups>,
    /// By federation.
    accounts: Mutex<HashMap<String, Account>>,
    /// Fires when a book has come to want its federation's pods.
    pub wants_pods: Notify,
}

#[derive(Default)]
struct Account {
    book: Book,
    /// The groups that may have changed since the book last heard of them. `None` stands for all.
    changed: Option<BTreeSet<String>>,
    /// The `Cluster`'s UID and stamp at which the book was last known to have every reservation.
    link: Option<Link>,
}

pub type Link = (String, Option<i64>);

impl Lender {
    pub fn new(observer: Observer, wakeups: Arc<Wakeups>) -> Self {
        Self {
            observer,
            wakeups,
            accounts: Mutex::default(),
            wants_pods: Notify::new(),
        }
    }

    /// The group's request, record or use may have changed.
    pub fn note(&self, group: &Owner) {
        let mut accounts = self.accounts.lock();
        if let Some(changed) = accounts
            .get_mut(&group.federation)
            .and_then(|account| account.changed.as_mut())
        {
            changed.insert(group.name().into());
        }
    }

    pub fn note_all(&self, federation: &str) {
        if let Some(account) = self.accounts.lock().get_mut(federation) {
            account.changed = None;
        }
    }

    /// The decision for the owner of a snapshot that has just been taken.
    pub fn decide(&self, snapshot: &Snapshot, now: Timestamp) -> Decision {
        let owner = &snapshot.owner;
        let given = snapshot
            .owned()
            .map(|namespace| namespace.notices())
            .unwrap_or_default();
        let own = news(snapshot, now);
        if owner.group.is_none() {
            self.update(&owner.federation, None, &Pods::NotListed, now);
            let budget = self.budget(&owner.federation).for_system_namespace();
            return decide_alone(&budget, own, now).decision(owner.name(), &given);
        }
        self.update(&owner.federation, Some(own), &Pods::NotListed, now);
        self.edit(&owner.federation, |book| {
            book.decision(owner.name(), &given)
        })
    }

    /// Tells the book all that has changed, and wakes the other groups whose answers that changes.
    pub fn update(&self, federation: &str, own: Option<News>, pods: &Pods, now: Timestamp) {
        let mut changed = self.take_changed(federation);
        let asker = own.as_ref().map(|news| news.group.clone());
        changed.retain(|group| Some(group) != asker.as_ref());
        let read = |group: &String| {
            news(
                &self
                    .observer
                    .snapshot(&Owner::group(federation, group), now),
                now,
            )
        };
        let all_news = own.into_iter().chain(changed.iter().map(read));
        let budget = self.budget(federation);
        let (answered, wants_pods) = self.edit(federation, |book| {
            (
                allocate(book, &budget, all_news, pods, now),
                book.wants_pods(),
            )
        });
        for group in answered
            .iter()
            .filter(|group| Some(*group) != asker.as_ref())
        {
            self.wakeups.wake(Owner::group(federation, group));
        }
        if !answered.is_empty() {
            self.wakeups.recount(federation);
        }
        if wants_pods {
            self.wants_pods.notify_one();
        }
    }

    fn take_changed(&self, federation: &str) -> BTreeSet<String> {
        let changed = self.account(federation, |account| {
            account.changed.replace(BTreeSet::new())
        });
        changed.unwrap_or_else(|| {
            let owners = self.observer.cache.lock().owners_in(federation);
            let mut all: BTreeSet<_> = owners.into_iter().filter_map(|owner| owner.group).collect();
            self.edit(federation, |book| all.extend(book.groups().cloned()));
            all
        })
    }

    fn budget(&self, federation: &str) -> Budget {
        let cache = self.observer.cache.lock();
        Budget::of(
            cache.clusters.get("", federation).map(Arc::as_ref),
            !cache.settings.no_usage,
        )
    }

    /// The book as the last decision left it. What is changed there is judged at the next.
    pub fn edit<T>(&self, federation: &str, action: impl FnOnce(&mut Book) -> T) -> T {
        self.account(federation, |account| action(&mut account.book))
    }

    /// Likewise, if there is a book.
    pub fn read<T>(&self, federation: &str, action: impl FnOnce(&Book) -> T) -> Option<T> {
        Some(action(&self.accounts.lock().get(federation)?.book))
    }

    /// A book that is dropped takes its link with it.
    pub fn link<T>(&self, federation: &str, action: impl FnOnce(&mut Option<Link>) -> T) -> T {
        self.account(federation, |account| action(&mut account.link))
    }

    fn account<T>(&self, federation: &str, action: impl FnOnce(&mut Account) -> T) -> T {
        action(self.accounts.lock().entry(federation.into()).or_default())
    }

    pub fn federations(&self, test: impl Fn(&Book) -> bool) -> Vec<String> {
        let accounts = self.accounts.lock();
        let passing = accounts.iter().filter(|(_, account)| test(&account.book));
        passing.map(|(federation, _)| federation.clone()).collect()
    }

    pub fn forget(&self, federation: &str) {
        self.accounts.lock().remove(federation);
    }

    /// Adds the book's figures to a snapshot.
    pub fn describe(&self, snapshot: &mut Snapshot) {
        let Snapshot { owner, related, .. } = snapshot;
        self.read(&owner.federation, |book| match &owner.group {
            Some(group) => related.charge = book.charge(group),
            None => {
                let (open, parked) = book.counts();
                related.group_count = open + parked;
                related.open_namespaces = book.open_namespaces();
                related.allocated = book.published();
                related.calendar = book.calendar();
            }
        });
    }
}
