//! The token Secrets in groups' namespaces. Their tokens never expire, and no removal of a member ends them.

use std::collections::BTreeMap;

use anyhow::Result;

use super::findings::{Findings, Subject};
use super::survey::Survey;
use crate::cli::site::{Forbidden, Site, unless};
use crate::object::Object;
use crate::plan::address::Kind;
use crate::plan::finding::{quoted, some_of};
use crate::plan::observed::ACCOUNT_ANNOTATION;

const UNREAD: &str = "Groups' token Secrets were not looked for, because you may not list Secrets across the cluster.";

/// Each with the name of its account. `None` if the caller may not list Secrets. No token is read.
async fn find(site: &Site, survey: &Survey) -> Result<Option<BTreeMap<Subject, String>>> {
    let mut found = BTreeMap::new();
    let note = |secret: Object| {
        let owner = survey.checked_owner_of(secret.namespace());
        if owner.is_some_and(|owner| owner.group.is_some()) {
            let subject = Subject {
                kind: "Secret".into(),
                namespace: secret.namespace().into(),
                name: secret.name().into(),
            };
            let account = secret.annotation(ACCOUNT_ANNOTATION).unwrap_or_default();
            found.insert(subject, account.to_owned());
        }
    };
    let listed = site
        .for_some(
            &Kind::Secret.resource(),
            "",
            |all| {
                all.with_field("type", "kubernetes.io/service-account-token")
                    .metadata_only()
            },
            note,
        )
        .await;
    Ok(unless::<Forbidden, _>(listed)?.map(|()| found))
}

pub async fn check(site: &Site, survey: &Survey, findings: &mut Findings) -> Result<()> {
    let Some(found) = find(site, survey).await? else {
        findings.notes.insert(UNREAD.into());
        return Ok(());
    };
    for (secret, account) in found {
        // Deleting only the Secret would not do: whoever has the token could store it under the same name again.
        let message = format!(
            "Its token never expires, and works for anyone who has copied it, a removed member too. Unless the federation means to have it, \
             delete its account {} with kubectl delete serviceaccount, and make that account again.",
            quoted(&account)
        );
        findings.add("tokenSecret", &secret, message);
    }
    Ok(())
}

/// What `--exceptions` says of them.
pub async fn remark(site: &Site, survey: &Survey) -> Result<Option<String>> {
    let Some(found) = find(site, survey).await? else {
        return Ok(Some(UNREAD.into()));
    };
    let names: Vec<_> = found
        .keys()
        .map(|secret| format!("{}/{}", secret.namespace, secret.name))
        .collect();
    Ok((!names.is_empty()).then(|| {
        format!(
            "No member can make a token Secret, and there is no exception. These stay, and only the federation or you could make them again: {}.",
            some_of(&names)
        )
    }))
}
