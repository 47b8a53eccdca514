//! The objects that should exist, and how a live one is compared with them.

use std::hash::{DefaultHasher, Hash, Hasher};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use kube::ResourceExt;
use kube::core::DynamicObject;
use serde_json::{Value, json};

use super::address::{Id, Kind};
use super::kubeconfig;
use super::observed::{Part, items, resources, text};
use super::ownership::Owner;
use crate::api::names::{self, role};
use crate::api::{Access, ResourceList, Resources};

const TOKEN_TYPE: &str = "kubernetes.io/service-account-token";

/// An object as it should be.
pub struct Desired {
    pub id: Id,
    pub owner: Owner,
    annotations: Value,
    /// The top-level fields that the controller sets.
    fields: Value,
}

impl Desired {
    pub fn matches(&self, part: &Part) -> bool {
        part.owner.as_ref() == Some(&self.owner)
            && part.digest == digest(self.id.kind, self.id.is_eponymous(), &self.fields)
    }

    pub fn manifest(&self) -> Value {
        let mut manifest = self.fields.clone();
        manifest["metadata"] =
            json!({"name": self.id.name, "labels": self.owner.labels(), "annotations": self.annotations});
        manifest
    }

    /// Whether `live` differs in a field that Kubernetes does not let anyone change.
    pub fn needs_recreating(&self, live: &DynamicObject) -> bool {
        let differs = |pointer| live.data.pointer(pointer) != self.fields.pointer(pointer);
        ["/roleRef", "/type", "/spec/scopes"].into_iter().any(differs)
            || (self.id.kind == Kind::Secret && live.data["immutable"] == true)
    }

    /// `live` with our fields put right. What others added to its metadata stays.
    pub fn merged(&self, mut live: DynamicObject) -> Value {
        live.labels_mut().remove(names::label::GROUP);
        let listed: Vec<_> =
            items(&live.data["secrets"]).filter(|secret| **secret != self.fields["secrets"][0]).cloned().collect();
        let mut merged = json!(live);
        for (key, value) in self.fields.as_object().into_iter().flatten() {
            merged[key] = value.clone();
        }
        if let Some(secrets) =
            merged.get_mut("secrets").and_then(Value::as_array_mut).filter(|_| self.id.is_eponymous())
        {
            secrets.extend(listed);
        }
        for (field, own) in [("labels", Some(&self.owner.labels())), ("annotations", self.annotations.as_object())] {
            own.into_iter().flatten().for_each(|(key, value)| merged["metadata"][field][key] = value.clone());
        }
        merged
    }
}

/// Sums up the fields that the controller sets, with quantities taken by value.
pub fn digest(kind: Kind, eponymous: bool, data: &Value) -> u64 {
    let (hasher, spec) = (&mut DefaultHasher::new(), &data["spec"]);
    match kind {
        Kind::ResourceQuota => (resources(&spec["hard"]), &spec["scopes"], &spec["scopeSelector"]).hash(hasher),
        Kind::LimitRange => items(&spec["limits"]).for_each(|limit| {
            (
                &limit["type"],
                ["defaultRequest", "default", "min", "max", "maxLimitRequestRatio"].map(|key| resources(&limit[key])),
            )
                .hash(hasher);
        }),
        Kind::RoleBinding | Kind::ClusterRoleBinding => (&data["roleRef"], &data["subjects"]).hash(hasher),
        Kind::ServiceAccount => eponymous.then(|| text(&data["secrets"][0]["name"])).hash(hasher),
        Kind::Secret => (&data["type"], kubeconfig::split(data).map(|(rest, _)| rest)).hash(hasher),
        _ => spec.hash(hasher),
    }
    hasher.finish()
}

pub fn members_role(access: Access) -> &'static str {
    if access == Access::Edit { role::EDIT } else { role::VIEW }
}

/// An owner's objects.
impl Owner {
    fn wants(&self, id: Id, fields: Value) -> Desired {
        Desired { id, owner: self.clone(), annotations: Value::Null, fields }
    }

    pub fn quota(&self, name: &str, hard: &Resources) -> Desired {
        self.wants(self.part(Kind::ResourceQuota, name), json!({"spec": {"hard": ResourceList::from(hard)}}))
    }

    pub fn limit_range(&self, requests: &Resources) -> Desired {
        let limit = json!({"type": "Container", "defaultRequest": ResourceList::from(requests)});
        self.wants(self.part(Kind::LimitRange, names::LIMITS), json!({"spec": {"limits": [limit]}}))
    }

    pub fn network_policy(&self) -> Desired {
        let from = json!([{"podSelector": {}}, {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": self.federation}}}]);
        let spec = json!({"podSelector": {}, "policyTypes": ["Ingress"], "ingress": [{"from": from}]});
        self.wants(self.part(Kind::NetworkPolicy, names::LIMITS), json!({"spec": spec}))
    }

    pub fn federation_binding(&self) -> Desired {
        self.binding(self.part(Kind::RoleBinding, self.name()), role::FEDERATION, &self.federation, &self.federation)
    }

    pub fn global_binding(&self) -> Desired {
        self.binding(Kind::ClusterRoleBinding.named(&self.federation), role::GLOBAL, &self.federation, &self.federation)
    }

    pub fn members_binding(&self, access: Access) -> Desired {
        self.binding(self.members_id(), members_role(access), &self.federation, self.name())
    }

    pub fn controller_binding(&self, controller_namespace: &str) -> Desired {
        self.binding(
            self.part(Kind::RoleBinding, names::CONTROLLER_BINDING),
            role::CREDENTIALS,
            controller_namespace,
            names::CONTROLLER,
        )
    }

    fn binding(&self, id: Id, role: &str, namespace: &str, account: &str) -> Desired {
        let fields = json!({
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role},
            "subjects": [{"kind": "ServiceAccount", "namespace": namespace, "name": account}],
        });
        self.wants(id, fields)
    }

    /// SLATE's client finds the federation's token through the first entry of `secrets`.
    pub fn account(&self) -> Desired {
        let fields =
            if self.group.is_some() { json!({}) } else { json!({"secrets": [{"name": self.secret_id().name}]}) };
        self.wants(self.account_id(), fields)
    }

    pub fn token_secret(&self) -> Desired {
        Desired {
            annotations: json!({kubeconfig::ACCOUNT_ANNOTATION: self.federation}),
            ..self.wants(self.secret_id(), json!({"type": TOKEN_TYPE}))
        }
    }

    pub fn kubeconfig_secret(&self, kubeconfig: &str, annotations: Value) -> Desired {
        let fields = json!({"type": "Opaque", "data": {names::KUBECONFIG_KEY: STANDARD.encode(kubeconfig)}});
        Desired { annotations, ..self.wants(self.secret_id(), fields) }
    }
}
