//! What a member can see: the group's own namespace, and the quota in it.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use k8s_openapi::jiff::Timestamp;

use super::lending::LendingReport;
use super::report::{MembershipReport, Report, SpareReport};
use super::running::Running;
use super::workloads;
use crate::api::Access;
use crate::api::names::{self, annotation};
use crate::cli::site::{Forbidden, Site, unless};
use crate::plan::address::Kind;
use crate::plan::observed::{ENFORCE, Namespace, Quota};
use crate::plan::rules::allow::ANY;

/// The settings of the site's policy that a namespace records, each with its mark.
const ALLOWED: [(&str, &str); 15] = [
    ("nodes", annotation::ALLOW_NODES),
    ("tolerations", annotation::ALLOW_TOLERATIONS),
    ("maxPriority", annotation::ALLOW_MAX_PRIORITY),
    ("storageClasses", annotation::ALLOW_STORAGE_CLASSES),
    ("registries", annotation::ALLOW_REGISTRIES),
    ("ingressClasses", annotation::ALLOW_INGRESS_CLASSES),
    ("hosts", annotation::ALLOW_HOSTS),
    ("externalIPs", annotation::ALLOW_EXTERNAL_IPS),
    ("volumeTypes", annotation::ALLOW_VOLUME_TYPES),
    ("devices", annotation::ALLOW_DEVICES),
    ("runtimeClasses", annotation::ALLOW_RUNTIME_CLASSES),
    (
        "volumeAttributesClasses",
        annotation::ALLOW_VOLUME_ATTRIBUTES_CLASSES,
    ),
    (
        "crossNamespaceAffinity",
        annotation::ALLOW_CROSS_NAMESPACE_AFFINITY,
    ),
    ("defaultPriorityClass", annotation::DEFAULT_PRIORITY_CLASS),
    ("podSecurity", ENFORCE),
];

/// The groups that the kubeconfig's contexts name.
pub async fn report(site: &Site, only: Option<&str>, now: Timestamp) -> Result<Report> {
    let mut report = Report::default();
    for name in &site.namespaces {
        let found = membership(site, name, now).await;
        // For a tenant's token the error already says why.
        let found = if site.caller.tenant.is_some() {
            found?
        } else {
            unless::<Forbidden, _>(found)?.flatten()
        };
        match found {
            Some(group) if only.is_none_or(|only| only == group.federation || only == name) => report.memberships.push(group),
            Some(group) => report.warnings.push(format!("{name} belongs to the federation {}", group.federation)),
            None => report.warnings.push(format!(
                "if {name} is your group, it is suspended, parked or being deleted, or you are not a member; ask your federation"
            )),
        }
    }
    if report.memberships.is_empty() {
        bail!(
            "these credentials may not list clusternss, and show no group: {}",
            report.warnings.join("; ")
        );
    }
    Ok(report)
}

async fn membership(site: &Site, name: &str, now: Timestamp) -> Result<Option<MembershipReport>> {
    let Some(namespace) = site
        .get(&Kind::Namespace.named(name))
        .await?
        .as_ref()
        .map(Namespace::of)
    else {
        return Ok(None);
    };
    let Some(owner) = namespace
        .owner
        .as_ref()
        .filter(|owner| owner.group.is_some())
    else {
        return Ok(None);
    };
    let pods = owner.child(Kind::Pod, "");
    let ours = names::selector();
    let bindings = owner.child(Kind::RoleBinding, "");
    let names = [name].into();
    let namespaces = [&namespace];
    let (quotas, may_edit, may_bind, mut troubles, running) = tokio::try_join!(
        site.list(Kind::ResourceQuota, name, &ours),
        site.may("create", &pods),
        site.may("create", &bindings),
        workloads::troubles(site, &names),
        Running::read(site, &namespaces),
    )?;
    let quotas: BTreeMap<_, _> = quotas
        .iter()
        .map(|quota| (quota.name(), Quota::of(quota)))
        .collect();
    let quota = Quota::of_grant(&namespace, |name| quotas.get(name)).unwrap_or_default();
    let allowed = ALLOWED
        .into_iter()
        .filter_map(|(setting, mark)| Some((setting, namespace.mark(mark)?.to_owned())));
    let allowed = allowed.filter(|(_, value)| value != ANY);
    let mut lending = LendingReport::of(&namespace, now);
    running.complete(&mut lending, &namespace, now);
    Ok(Some(MembershipReport {
        name: name.into(),
        federation: owner.federation.clone(),
        access: match (may_edit, may_bind) {
            (true, true) => Access::Admin,
            (true, false) => Access::Edit,
            (false, _) => Access::View,
        },
        troubles: troubles.remove(name).unwrap_or_default(),
        granted: (&quota.hard).into(),
        used: (&quota.used).into(),
        spare: quotas
            .get(names::SPARE_QUOTA)
            .map(SpareReport::of)
            .unwrap_or_default(),
        allowed: allowed.collect::<BTreeMap<_, _>>(),
        classes: namespace
            .mark(annotation::CLASSES)
            .and_then(|text| serde_json::from_str(text).ok())
            .unwrap_or_default(),
        lending,
        recent_use: namespace.recent_use(),
        credential_expiry: site.caller.expires,
    }))
}
