//! An owner's objects.

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::{
    LimitRange, LimitRangeItem, LimitRangeSpec, ObjectReference, ResourceQuota, ResourceQuotaSpec,
    Secret, ServiceAccount,
};
use k8s_openapi::api::rbac::v1::{RoleBinding, RoleRef, Subject};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;

use super::object::{Annotations, Desired};
use crate::api::names::{self, annotation, label, role};
use crate::api::{Access, Resources};
use crate::plan::address::{Id, Kind};
use crate::plan::observed::{ACCOUNT_ANNOTATION, RBAC, scope_of};
use crate::plan::owner::Owner;

pub fn quota(owner: &Owner, name: &str, hard: &Resources) -> Desired {
    let spec = ResourceQuotaSpec {
        hard: Some(quantities(hard)),
        scope_selector: scope_of(name),
        ..Default::default()
    };
    Desired::new(
        owner,
        owner.child(Kind::ResourceQuota, name),
        ResourceQuota {
            spec: Some(spec),
            ..Default::default()
        },
    )
}

pub fn limit_range(owner: &Owner, requests: &Resources) -> Desired {
    let limit = LimitRangeItem {
        type_: "Container".into(),
        default_request: Some(quantities(requests)),
        ..Default::default()
    };
    let range = LimitRange {
        spec: Some(LimitRangeSpec {
            limits: vec![limit],
        }),
        ..Default::default()
    };
    Desired::new(owner, owner.child(Kind::LimitRange, names::LIMITS), range)
}

pub fn federation_binding(owner: &Owner) -> Desired {
    binding(
        owner,
        owner.federation_binding_id(),
        role::FEDERATION,
        &owner.federation,
        &owner.federation,
    )
}

pub fn global_binding(owner: &Owner) -> Desired {
    binding(
        owner,
        owner.global_binding_id(),
        role::GLOBAL,
        &owner.federation,
        &owner.federation,
    )
}

/// While this exists, one of the chart's policies refuses tenants' writes in all the federation's groups. It binds nobody.
///
/// The API server looks through every object of the sign's kind at each such write, and always watches only a few kinds.
/// Of those, this one does not grow with the groups.
pub fn suspension_sign(owner: &Owner) -> Desired {
    let mut sign = RoleBinding {
        role_ref: cluster_role(role::GLOBAL),
        ..Default::default()
    };
    sign.metadata.labels = Some([(label::SUSPENDED.into(), "true".into())].into());
    Desired::new(owner, owner.suspension_sign_id(), sign)
}

pub fn members_binding(owner: &Owner, access: Access) -> Desired {
    binding(
        owner,
        owner.members_id(),
        members_role(access),
        &owner.federation,
        owner.name(),
    )
}

pub fn members_role(access: Access) -> &'static str {
    match access {
        Access::Admin => role::ADMIN,
        Access::Edit => role::EDIT,
        Access::View | Access::None => role::VIEW,
    }
}

pub fn controller_binding(owner: &Owner, controller_namespace: &str) -> Desired {
    let id = owner.child(Kind::RoleBinding, names::CONTROLLER_BINDING);
    binding(
        owner,
        id,
        role::CREDENTIALS,
        controller_namespace,
        names::CONTROLLER,
    )
}

pub fn reclaimer_binding(owner: &Owner, controller_namespace: &str) -> Desired {
    binding(
        owner,
        owner.reclaimer_id(),
        role::RECLAIM,
        controller_namespace,
        names::CONTROLLER,
    )
}

/// To change a binding's subjects takes every right of its role.
pub fn closer_binding(owner: &Owner, controller_namespace: &str) -> Desired {
    binding(
        owner,
        owner.closer_id(),
        role::FEDERATION,
        controller_namespace,
        names::CONTROLLER,
    )
}

/// A user, or a group of users.
pub struct Person<'a> {
    pub kind: &'static str,
    pub name: &'a str,
}

pub fn people_binding(owner: &Owner, access: Access, people: &[Person<'_>]) -> Desired {
    let subject = |person: &Person<'_>| Subject {
        kind: person.kind.into(),
        name: person.name.into(),
        api_group: Some(RBAC.into()),
        namespace: None,
    };
    bind(
        owner,
        owner.people_id(access),
        members_role(access),
        people.iter().map(subject).collect(),
    )
}

fn binding(owner: &Owner, id: Id, role: &str, namespace: &str, account: &str) -> Desired {
    let subject = Subject {
        kind: "ServiceAccount".into(),
        namespace: Some(namespace.into()),
        name: account.into(),
        api_group: None,
    };
    bind(owner, id, role, vec![subject])
}

/// A ClusterRoleBinding has the same fields.
fn bind(owner: &Owner, id: Id, role: &str, subjects: Vec<Subject>) -> Desired {
    Desired::new(
        owner,
        id,
        RoleBinding {
            role_ref: cluster_role(role),
            subjects: Some(subjects),
            ..Default::default()
        },
    )
}

fn cluster_role(name: &str) -> RoleRef {
    RoleRef {
        api_group: RBAC.into(),
        kind: "ClusterRole".into(),
        name: name.into(),
    }
}

/// SLATE's client finds the federation's token through the first entry of `secrets`.
pub fn account(owner: &Owner) -> Desired {
    let token = ObjectReference {
        name: Some(owner.secret_id().name),
        ..Default::default()
    };
    let secrets = owner.group.is_none().then(|| vec![token]);
    Desired::new(
        owner,
        owner.account_id(),
        ServiceAccount {
            secrets,
            ..Default::default()
        },
    )
}

pub fn token_secret(owner: &Owner, is_recreated: bool) -> Desired {
    let secret = Secret {
        type_: Some("kubernetes.io/service-account-token".into()),
        ..Default::default()
    };
    let mut annotations =
        Annotations::from([(ACCOUNT_ANNOTATION.into(), owner.federation.clone())]);
    if is_recreated {
        annotations.insert(annotation::RECREATED.into(), "true".into());
    }
    Desired::new(owner, owner.secret_id(), secret).annotated(annotations)
}

pub fn kubeconfig_secret(owner: &Owner, kubeconfig: String) -> Desired {
    let data = [(
        names::KUBECONFIG_KEY.into(),
        ByteString(kubeconfig.into_bytes()),
    )];
    let secret = Secret {
        type_: Some("Opaque".into()),
        data: Some(data.into()),
        ..Default::default()
    };
    Desired::new(owner, owner.secret_id(), secret)
}

fn quantities(resources: &Resources) -> BTreeMap<String, Quantity> {
    resources
        .iter()
        .map(|(name, &amount)| (name.clone(), Quantity(Resources::show(name, amount))))
        .collect()
}
