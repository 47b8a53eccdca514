//! The models of the nodes' devices, which are all that the meter keeps of a node.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use crate::api::{ResourceClass, ResourceName, Resources};

/// By resource, a label that has its model in place of the usual ones.
pub type ModelLabels = BTreeMap<String, String>;
/// By resource.
type Models = BTreeMap<String, String>;

/// The first wins.
const SUFFIXES: [&str; 2] = [".product", ".product-name"];

#[derive(Debug, Default)]
pub struct Nodes {
    /// Only those that have a model. Most share theirs with many others.
    models: HashMap<Box<str>, Arc<Models>>,
    shared: HashSet<Arc<Models>>,
    /// While they are being listed, those that the list has yet to show.
    unlisted: HashSet<Box<str>>,
}

impl Nodes {
    /// By resource, the models that a node with these labels has.
    pub fn models(labels: &BTreeMap<String, String>, own: &ModelLabels) -> Models {
        let mut models = Models::new();
        for suffix in SUFFIXES {
            for (key, model) in labels.iter().filter(|(_, model)| !model.is_empty()) {
                if let Some(resource) = key.strip_suffix(suffix).filter(|&it| !own.contains_key(it))
                {
                    models
                        .entry(resource.into())
                        .or_insert_with(|| model.clone());
                }
            }
        }
        for (resource, key) in own {
            let model = labels.get(key).filter(|model| !model.is_empty());
            models.extend(model.map(|model| (resource.clone(), model.clone())));
        }
        models
    }

    /// A node that is deleted has no models.
    pub fn see(&mut self, node: &str, models: Models) {
        self.unlisted.remove(node);
        if models.is_empty() {
            self.models.remove(node);
        } else if self.models.get(node).is_none_or(|known| **known != models) {
            let shared = self
                .shared
                .get(&models)
                .cloned()
                .unwrap_or_else(|| models.into());
            self.shared.insert(shared.clone());
            self.models.insert(node.into(), shared);
            self.shared.retain(|models| Arc::strong_count(models) > 1);
        }
    }

    pub fn begin_list(&mut self) {
        self.unlisted = self.models.keys().cloned().collect();
    }

    pub fn finish_list(&mut self) {
        for node in std::mem::take(&mut self.unlisted) {
            self.models.remove(&node);
        }
    }

    /// Adds the model of each device among the requests of a pod on this node. A device of a DeviceClass has none, and nor has a spare one.
    pub fn add_kinds(&self, node: &str, requests: &mut Resources) {
        for (resource, model) in self
            .models
            .get(node)
            .iter()
            .flat_map(|models| models.iter())
        {
            let name = ResourceName::of(resource);
            if let Some(&amount) = requests
                .get(resource)
                .filter(|_| name.class() == ResourceClass::Device)
            {
                requests.insert(name.of_kind(model), amount);
            }
        }
    }
}
