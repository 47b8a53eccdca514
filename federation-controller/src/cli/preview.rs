//! Gives `lending` what a command has read, so that the command shows what the controller decides.

use k8s_openapi::jiff::Timestamp;

use super::inventory::Inventory;
use crate::api::Term;
use crate::api::names::{annotation, label};
use crate::lending::{
    Book, Budget, News, Pods, Record, Request, Seen, Standing, Use, Written, allocate, term,
};
use crate::plan::observed::{Federation, Level, Namespace, Reading};
use crate::plan::owner::Owner;
use crate::plan::rules::policy::Policy;
use crate::plan::zone::Zone;

impl Inventory {
    /// A federation's book with what its namespaces show, and no requests.
    pub fn book(&self, federation: &str, budget: &Budget, now: Timestamp) -> Book {
        let news = self
            .group_namespaces_of(federation)
            .map(|namespace| self.recorded(namespace));
        decided(budget, news, &Pods::Unavailable, now)
    }

    pub fn group_namespaces_of<'a>(
        &'a self,
        federation: &'a str,
    ) -> impl Iterator<Item = &'a Namespace> {
        self.namespaces_of(federation)
            .filter(move |namespace| namespace.meta.name != federation)
    }

    pub fn record(&self, namespace: &Namespace) -> Record {
        Record::of(namespace, self.quotas.get(&namespace.meta.name))
    }

    /// A namespace that asks for nothing, and gives nothing up.
    pub fn recorded(&self, namespace: &Namespace) -> News {
        let name = &namespace.meta.name;
        let record = self.record(namespace);
        let spare = self
            .spare_quotas
            .get(name)
            .map(|quota| quota.used.as_spare());
        let usage = Use {
            used_besides: spare.unwrap_or_default(),
            ..Use::of(namespace, &record, self.quotas.get(name))
        };
        News {
            group: name.clone(),
            created: namespace.meta.created,
            request: Request::default(),
            namespace: Some(Seen {
                version: namespace.meta.version.clone(),
                record,
                usage,
            }),
        }
    }

    /// A namespace with what it would ask for under this `Cluster`, which need not be the stored one.
    pub fn asking(&self, cluster: &Federation, namespace: &Namespace, now: Timestamp) -> News {
        let owner = Owner::of_namespace(&cluster.meta.name, &namespace.meta.name);
        let group = self
            .groups
            .get(&owner)
            .map(|group| group.clone().respelt(&cluster.aliases()));
        let mut terms = term::terms(&owner, Some(cluster), group.as_ref());
        for (_, term) in &mut terms {
            term::renew(term, now);
        }
        let written = Written {
            owner: &owner,
            policy: Policy::new(&owner.federation, &cluster.spec, owner.group.as_deref()),
            group: group.as_ref(),
            is_adopted: namespace.is(annotation::ADOPTED),
            terms: &terms,
            hours: &recorded_hours(namespace, &terms),
            zone: Zone::of(&cluster.spec).unwrap_or_else(|_| namespace.zone()),
        };
        let request = if namespace.is(label::PARKED) {
            Request::keeping(&written, now).with(Standing::Parked)
        } else if owner.group.is_some() && group.is_none() {
            Request::keeping(&written, now)
        } else {
            Request::asking(&written, now)
        };
        let recorded = self.recorded(namespace);
        News {
            request,
            created: group.map_or(recorded.created, |group| group.meta.created),
            ..recorded
        }
    }
}

/// The book that a controller which starts now would come to.
pub fn decided(
    budget: &Budget,
    news: impl IntoIterator<Item = News>,
    pods: &Pods,
    now: Timestamp,
) -> Book {
    let mut book = Book::default();
    allocate(&mut book, budget, news, pods, now);
    book
}

/// The hours that the controller has last noted on the namespace.
fn recorded_hours(namespace: &Namespace, terms: &[(Level, Term)]) -> Reading {
    let recorded = namespace
        .term()
        .map(|record| record.terms)
        .unwrap_or_default();
    let hours = |(level, _): &(Level, Term)| {
        let entry = recorded.iter().find(|entry| entry.of == *level);
        entry
            .and_then(|entry| entry.used.counted())
            .unwrap_or_default()
    };
    Reading::Pending(terms.iter().map(hours).collect())
}
