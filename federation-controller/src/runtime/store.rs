//! A cache of small views of objects, fed by a watch and by the answers to requests.
//!
//! Taking in answers means that the controller reads its own writes at once. Resource versions
//! order the two sources, so that neither can take the cache back in time.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::watch::Event;
use crate::object::{Object, abridged};

/// An object's name, then its namespace. RBAC's names have no limit, so a long one is abridged.
pub type Key = (String, String);

pub enum Update<'a> {
    Watched(&'a Event),
    /// The answer to a request.
    Read(&'a Object),
    /// A request found the object absent. This is what the store had when the request began.
    Gone(Key, Option<u64>),
}

pub struct Change<V> {
    pub key: Key,
    pub old: Option<Arc<V>>,
    pub new: Option<Arc<V>>,
}

struct Entry<V> {
    version: u64,
    /// Set when a relisting begins, until the list shows that the object still exists.
    awaits_list: bool,
    view: Arc<V>,
}

pub struct Store<V> {
    entries: BTreeMap<Key, Entry<V>>,
    /// The watch has told of everything up to this version.
    watched: u64,
    synced: bool,
}

impl<V> Default for Store<V> {
    fn default() -> Self {
        Self {
            entries: BTreeMap::new(),
            watched: 0,
            synced: false,
        }
    }
}

impl<V: PartialEq> Store<V> {
    pub fn get(&self, namespace: &str, name: &str) -> Option<&Arc<V>> {
        self.entries
            .get(&(name.into(), namespace.into()))
            .map(|entry| &entry.view)
    }

    pub fn version(&self, key: &Key) -> Option<u64> {
        self.entries.get(key).map(|entry| entry.version)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Arc<V>)> {
        self.entries
            .iter()
            .map(|((name, _), entry)| (name.as_str(), &entry.view))
    }

    /// The namespaces that have an object of this name.
    pub fn namespaces_with<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        let keys = self
            .entries
            .range((name.into(), String::new())..)
            .map(|(key, _)| key);
        keys.take_while(move |(own, _)| own == name)
            .map(|(_, namespace)| namespace.as_str())
    }

    pub fn is_synced(&self) -> bool {
        self.synced
    }

    pub fn watched(&self) -> u64 {
        self.watched
    }

    /// Takes in an update. An object for which `view` gives `None` is not kept.
    pub fn update(
        &mut self,
        update: Update<'_>,
        view: impl Fn(&Object) -> Option<V>,
    ) -> Vec<Change<V>> {
        let (object, exists) = match update {
            Update::Watched(Event::Listing) => {
                self.watched = 0;
                self.entries
                    .values_mut()
                    .for_each(|entry| entry.awaits_list = true);
                return Vec::new();
            }
            Update::Watched(Event::ListDone) => {
                self.synced = true;
                let gone = self.entries.extract_if(.., |_, entry| entry.awaits_list);
                return gone
                    .map(|(key, entry)| Change {
                        key,
                        old: Some(entry.view),
                        new: None,
                    })
                    .collect();
            }
            Update::Watched(Event::Interrupted | Event::Resumed) => return Vec::new(),
            Update::Gone(key, version) => {
                return if self.version(&key) == version {
                    self.set(key, 0, None)
                } else {
                    Vec::new()
                };
            }
            Update::Watched(Event::Deleted(object)) => (object, false),
            Update::Watched(Event::Applied(object) | Event::Listed(object))
            | Update::Read(object) => (object, true),
        };
        let key = (abridged(object.name()), object.namespace().to_owned());
        let version = object.version().parse().unwrap_or_default();
        let is_news = match (self.entries.get(&key), &update) {
            // A list wins even if it is older, as it is after etcd has been restored.
            (Some(entry), _) => {
                entry.awaits_list
                    || version > entry.version
                    || (!exists && version == entry.version)
            }
            // If the watch is past this version and the object is not here, it has been deleted since.
            (None, Update::Read(_)) => version > self.watched,
            (None, _) => true,
        };
        if let Update::Watched(Event::Applied(_) | Event::Deleted(_)) = update {
            self.watched = version;
        }
        if is_news {
            self.set(key, version, exists.then(|| view(object)).flatten())
        } else {
            Vec::new()
        }
    }

    /// Works each view out again, after a change in something else that it depends on.
    pub fn revise(&mut self, revised: impl Fn(&V) -> V) -> Vec<Change<V>> {
        let revise = |(key, entry): (&Key, &mut Entry<V>)| {
            let new = Some(Arc::new(revised(&entry.view))).filter(|new| *new != entry.view)?;
            Some(Change {
                key: key.clone(),
                old: Some(std::mem::replace(&mut entry.view, new.clone())),
                new: Some(new),
            })
        };
        self.entries.iter_mut().filter_map(revise).collect()
    }

    fn set(&mut self, key: Key, version: u64, view: Option<V>) -> Vec<Change<V>> {
        let new = view.map(Arc::new);
        let old = match new.clone() {
            Some(view) => self.entries.insert(
                key.clone(),
                Entry {
                    version,
                    awaits_list: false,
                    view,
                },
            ),
            None => self.entries.remove(&key),
        };
        let old = old.map(|entry| entry.view);
        if old == new {
            Vec::new()
        } else {
            vec![Change { key, old, new }]
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(version: u64) -> Object {
        Object::of(
            &serde_json::json!({"metadata": {"name": "a", "resourceVersion": version.to_string()}}),
        )
    }

    fn after<const N: usize>(updates: [Update<'_>; N]) -> Option<String> {
        let mut store = Store::default();
        for update in updates {
            store.update(update, |object| Some(object.version().to_owned()));
        }
        store.get("", "a").map(ToString::to_string)
    }

    #[test]
    fn a_lagging_watch_does_not_undo_a_write() {
        let late = [Event::Applied(at(1)), Event::Deleted(at(2))];
        assert_eq!(
            after([
                Update::Read(&at(3)),
                Update::Watched(&late[0]),
                Update::Watched(&late[1])
            ])
            .unwrap(),
            "3"
        );
    }

    #[test]
    fn a_late_answer_neither_revives_nor_removes() {
        assert_eq!(
            after([
                Update::Watched(&Event::Deleted(at(2))),
                Update::Read(&at(1))
            ]),
            None
        );
        assert_eq!(
            after([
                Update::Watched(&Event::Applied(at(2))),
                Update::Gone(("a".into(), String::new()), None)
            ])
            .unwrap(),
            "2"
        );
    }

    #[test]
    fn a_relisting_is_the_truth() {
        let [init, listed, done] = [Event::Listing, Event::Listed(at(4)), Event::ListDone];
        assert_eq!(
            after([
                Update::Read(&at(9)),
                Update::Watched(&init),
                Update::Watched(&done)
            ]),
            None
        );
        assert_eq!(
            after([
                Update::Read(&at(9)),
                Update::Watched(&init),
                Update::Watched(&listed),
                Update::Watched(&done)
            ])
            .unwrap(),
            "4"
        );
    }
}
