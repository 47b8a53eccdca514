use kube::ResourceExt;
use kube::core::DynamicObject;

use super::json::items;
use crate::api::names::ALLOW_POLICIES;
use crate::plan::address::Kind;

/// Whether an admission policy, or a binding, is one of those that enforce `allow`. A binding that only warns is not.
pub fn enforces_allow(kind: Kind, object: &DynamicObject) -> bool {
    let denies = items(&object.data["spec"]["validationActions"]).any(|action| action == "Deny");
    ALLOW_POLICIES.contains(&object.name_any().as_str()) && (denies || kind == Kind::ValidatingAdmissionPolicy)
}
