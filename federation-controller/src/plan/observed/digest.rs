//! Sums up the fields that the controller sets in an object, so that the cache need not keep them.

use std::hash::{DefaultHasher, Hash, Hasher};

use k8s_openapi::api::networking::v1::NetworkPolicySpec;
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

use super::binding::BindingFields;
use super::credential::SecretFields;
use super::quota::Quota;
use crate::api::names::{SUSPENSION_SIGN_PREFIX, label};
use crate::api::{ClusterViewStatus, Resources};
use crate::object::{Items, Object};
use crate::plan::address::Kind;

/// The controller writes no NetworkPolicy that is larger, so such a one is not worth decoding.
const LARGEST_POLICY: usize = 128 << 10;

#[derive(Default, Deserialize)]
struct LimitRangeSpec {
    limits: Vec<Limit>,
}

#[derive(Default, Deserialize, Hash)]
#[serde(default, rename_all = "camelCase")]
struct Limit {
    #[serde(rename = "type")]
    type_: String,
    default_request: Resources,
    default: Resources,
    min: Resources,
    max: Resources,
    max_limit_request_ratio: Resources,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Account<'a> {
    #[serde(borrow)]
    secrets: Items<'a, Named>,
}

#[derive(Deserialize, Hash)]
struct Named {
    name: String,
}

/// Quantities are taken by value. Only the federation's account, which has its namespace's name, lists a Secret of ours.
pub fn digest(kind: Kind, object: &Object) -> u64 {
    let hasher = &mut DefaultHasher::new();
    match kind {
        Kind::ResourceQuota => {
            let quota = Quota::of(object);
            (quota.hard, quota.scopes).hash(hasher);
        }
        Kind::LimitRange => object.spec::<LimitRangeSpec>().limits.hash(hasher),
        Kind::RoleBinding | Kind::ClusterRoleBinding => {
            let BindingFields { role_ref, subjects } = object.decode();
            (role_ref.kind, role_ref.name).hash(hasher);
            if object.name().starts_with(SUSPENSION_SIGN_PREFIX) {
                object.label(label::SUSPENDED).hash(hasher);
            }
            for subject in subjects.iter() {
                (subject.kind, subject.namespace, subject.name).hash(hasher);
            }
        }
        Kind::ServiceAccount if object.name() == object.namespace() => object
            .decode::<Account>()
            .secrets
            .iter()
            .next()
            .hash(hasher),
        Kind::Secret => {
            let secret = SecretFields::of(object);
            (
                secret.split_kubeconfig().map(|(rest, _)| rest),
                secret.type_,
            )
                .hash(hasher);
        }
        Kind::NetworkPolicy => {
            let text = object
                .spec::<Option<&RawValue>>()
                .map(RawValue::get)
                .filter(|text| text.len() <= LARGEST_POLICY);
            json!(text.and_then(|text| serde_json::from_str::<NetworkPolicySpec>(text).ok()))
                .hash(hasher);
        }
        // The API server writes 2.0 as 2.
        Kind::ClusterView => json!(object.status::<ClusterViewStatus>()).hash(hasher),
        Kind::ValidatingAdmissionPolicy | Kind::ValidatingAdmissionPolicyBinding => {
            object.metadata.generation.hash(hasher);
        }
        _ => {}
    }
    hasher.finish()
}
