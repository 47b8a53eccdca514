//! Replaces the accounts of a namespace that changes hands.
//!
//! The last federation may hold tokens of them, from a token Secret or a TokenRequest. Only an account with a new UID ends those.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::ServiceAccount;
use kube::ResourceExt;
use kube::core::ObjectMeta;
use serde_json::json;

use super::objects;
use super::records::Records;
use crate::api::names::annotation;
use crate::object::Object;
use crate::plan::address::Kind;
use crate::plan::rules::ownership::Guard;
use crate::request::{Result, Write, Writer};

/// Goes through them by name. The namespace has a copy of each before it is deleted, so a crash loses none.
pub async fn replace_all(writer: Writer<'_>, records: &Records<'_>) -> Result<()> {
    let snapshot = records.snapshot;
    let noted = snapshot.namespace.as_ref();
    let last: ServiceAccount = noted
        .and_then(|namespace| serde_json::from_str(namespace.mark(annotation::HANDOVER)?).ok())
        .unwrap_or_default();
    if last.metadata.name.is_some() {
        replace(writer, records, &last).await?;
    }
    let mut rest = BTreeMap::new();
    let note = |account: Object| {
        if Some(account.name()) > last.metadata.name.as_deref() {
            rest.insert(account.name().to_owned(), copy_of(&account));
        }
    };
    let namespace = snapshot.owner.name();
    writer
        .api
        .each(Kind::ServiceAccount, namespace, "", note)
        .await?;
    let record = |copy: Option<String>| {
        records.mark_namespace(writer, json!({"annotations": {annotation::HANDOVER: copy}}))
    };
    for account in rest.values() {
        record(Some(json!(account).to_string())).await?;
        replace(writer, records, account).await?;
    }
    record(None).await
}

/// Its UID, and all that its pods rely on.
fn copy_of(account: &Object) -> ServiceAccount {
    let stored: ServiceAccount = account.decode();
    let metadata = ObjectMeta {
        name: stored.metadata.name,
        uid: stored.metadata.uid,
        labels: stored.metadata.labels,
        annotations: stored.metadata.annotations,
        owner_references: stored.metadata.owner_references,
        ..ObjectMeta::default()
    };
    ServiceAccount { metadata, ..stored }
}

/// It can be repeated, wherever an earlier try stopped.
async fn replace(writer: Writer<'_>, records: &Records<'_>, old: &ServiceAccount) -> Result<()> {
    let owner = &records.snapshot.owner;
    let id = owner.child(Kind::ServiceAccount, &old.name_any());
    let live = writer.api.get_meta(&id).await?;
    let mut new = old.clone();
    let old_uid = new.metadata.uid.take();
    match live.and_then(|live| live.uid) {
        Some(uid) if Some(&uid) == old_uid.as_ref() => {
            objects::delete(writer, owner, &id, &Guard::Uid(uid)).await?;
        }
        // Kubernetes makes the account `default` again by itself, with none of its settings.
        Some(_) => return writer.write(&id, Write::Patch(json!(new))).await.map(drop),
        None => {}
    }
    writer.write(&id, Write::Create(json!(new))).await.map(drop)
}
