//! Whom an object belongs to.

use std::collections::BTreeMap;

use kube::core::ObjectMeta;

use crate::api::names::{CONTROLLER, label};

/// A federation's system namespace, or one of its groups. It is also the unit of work.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Owner {
    pub federation: String,
    pub group: Option<String>,
}

impl Owner {
    pub fn system(federation: &str) -> Self {
        Self {
            federation: federation.into(),
            group: None,
        }
    }

    pub fn group(federation: &str, group: &str) -> Self {
        Self {
            federation: federation.into(),
            group: Some(group.into()),
        }
    }

    /// The owner of one of a federation's namespaces.
    pub fn of_namespace(federation: &str, namespace: &str) -> Self {
        Self {
            federation: federation.into(),
            group: (namespace != federation).then(|| namespace.into()),
        }
    }

    /// The owner that an object's labels name.
    pub fn of(meta: &ObjectMeta) -> Option<Self> {
        let labels = meta.labels.as_ref().filter(|labels| {
            labels
                .get(label::MANAGED_BY)
                .is_some_and(|by| by == CONTROLLER)
        })?;
        Some(Self {
            federation: labels.get(label::CLUSTER)?.clone(),
            group: labels.get(label::GROUP).cloned(),
        })
    }

    /// The name of its namespace, and of its account.
    pub fn name(&self) -> &str {
        self.group.as_deref().unwrap_or(&self.federation)
    }

    pub fn labels(&self) -> BTreeMap<String, String> {
        let labels = [
            (label::MANAGED_BY, Some(CONTROLLER)),
            (label::CLUSTER, Some(&self.federation)),
            (label::GROUP, self.group.as_deref()),
        ];
        labels
            .into_iter()
            .filter_map(|(key, value)| Some((key.into(), value?.into())))
            .collect()
    }
}

impl std::fmt::Display for Owner {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.group {
            Some(group) => write!(f, "ClusterNS {}/{group}", self.federation),
            None => write!(f, "Cluster {}", self.federation),
        }
    }
}
