//! What `lending` is told of an owner: its request, its record and its use.

use k8s_openapi::jiff::Timestamp;

use super::access::global_binding_guard;
use super::phase::{Phase, Tenancy, check_readable, policy};
use super::withdrawals::{check_credential_names, is_suspension_in_force};
use crate::api::names::SPARE_QUOTA;
use crate::api::{Access, Amount, Reason, ResourceName};
use crate::lending::{News, Record, Request, Seen, Standing, Use, Written};
use crate::plan::finding::Finding;
use crate::plan::observed::{DeviceSupport, Namespace, Snapshot};
use crate::plan::rules::ownership::{Claim, check_inherited_rights, check_prefix};
use crate::plan::rules::policy::Policy;
use crate::plan::rules::suspension::Suspension;

pub fn news(snapshot: &Snapshot, now: Timestamp) -> News {
    News {
        group: snapshot.owner.name().into(),
        created: snapshot
            .subject()
            .map(|subject| subject.created)
            .unwrap_or_default(),
        request: request(snapshot, now),
        namespace: snapshot.owned().map(|namespace| seen(snapshot, &namespace)),
    }
}

fn seen(snapshot: &Snapshot, namespace: &Namespace) -> Seen {
    let quota = snapshot.limits();
    let record = Record::of(namespace, quota.as_deref());
    let mut used_besides = snapshot.claimed.clone();
    if let Some(spare) = snapshot.quota(SPARE_QUOTA) {
        used_besides.add(&spare.used.as_spare());
    }
    Seen {
        version: namespace.meta.version.clone(),
        usage: Use {
            used_besides,
            is_suspended: is_suspension_in_force(snapshot),
            ..Use::of(namespace, &record, quota.as_deref())
        },
        record,
    }
}

fn request(snapshot: &Snapshot, now: Timestamp) -> Request {
    let standing = match Phase::of(snapshot) {
        Phase::Active(tenancy) => return asking(snapshot, &tenancy, now),
        _ if snapshot.owned().is_none() => return Request::default(),
        Phase::Parked { .. } => Standing::Parked,
        _ => Standing::Keeps,
    };
    // It follows the site's policy for as long as there is one.
    let keeping =
        policy(snapshot).map(|policy| Request::keeping(&written(snapshot, policy, false), now));
    keeping.unwrap_or_default().with(standing)
}

fn written<'a>(snapshot: &'a Snapshot, policy: Policy<'a>, is_adopted: bool) -> Written<'a> {
    Written {
        owner: &snapshot.owner,
        policy,
        group: snapshot.group.as_deref(),
        is_adopted,
        terms: &snapshot.terms,
        hours: &snapshot.hours,
        zone: snapshot.zone(),
    }
}

fn asking(snapshot: &Snapshot, tenancy: &Tenancy<'_>, now: Timestamp) -> Request {
    let written = written(snapshot, tenancy.policy, tenancy.claim.is_adopted());
    let mut request = Request::asking(&written, now);
    for (name, _) in request
        .quota
        .iter()
        .filter(|(_, amount)| **amount > Amount::ZERO)
    {
        if let Err(finding) =
            check_readable(snapshot).and_then(|()| check_countable(snapshot, name))
        {
            request.withheld.insert(name.clone(), finding);
        }
    }
    if matches!(tenancy.claim, Claim::Ours(_)) {
        return request;
    }
    let standing = match check_newcomer(snapshot, tenancy, &request, now) {
        // A namespace that is handed over asks once it is ours.
        Ok(()) if matches!(tenancy.claim, Claim::HandedOver) => Standing::Keeps,
        Ok(()) => Standing::Asks,
        Err(finding) if finding.reason == Reason::Provisioning => Standing::Early(finding),
        Err(finding) => Standing::Refused(finding),
    };
    request.with(standing)
}

/// Whether a namespace may be made or adopted, the budget's room aside. What is only a matter of time is told last.
fn check_newcomer(
    snapshot: &Snapshot,
    tenancy: &Tenancy<'_>,
    request: &Request,
    now: Timestamp,
) -> Result<(), Finding> {
    let Some(group) = tenancy.group else {
        global_binding_guard(snapshot, tenancy)?;
        if let Standing::Refused(finding) | Standing::Held(finding) = &request.standing {
            return Err(finding.clone());
        }
        let mut lent = request
            .quota
            .iter()
            .filter(|(_, amount)| **amount > Amount::ZERO);
        return lent.try_for_each(|(name, _)| check_countable(snapshot, name));
    };
    let is_vacant = matches!(tenancy.claim, Claim::Vacant);
    match &request.standing {
        Standing::Refused(finding) => return Err(finding.clone()),
        Standing::Held(finding) if !matches!(tenancy.claim, Claim::HandedOver) => {
            return Err(finding.clone());
        }
        _ => {}
    }
    let mut obstacles: Vec<_> = request.withheld.values().cloned().collect();
    obstacles.extend(tenancy.check_enforced(snapshot).err());
    if is_vacant {
        let is_withdrawn = group.spec.suspended == Some(true) && now >= request.dates.end();
        let has_credentials = tenancy.policy.access(&group.spec) != Access::None;
        obstacles.extend(check_name(snapshot, tenancy.policy, is_withdrawn, has_credentials).err());
    }
    let first = obstacles
        .into_iter()
        .min_by_key(|finding| finding.reason == Reason::Provisioning);
    first.map_or(Ok(()), Err)
}

fn check_name(
    snapshot: &Snapshot,
    policy: Policy<'_>,
    is_withdrawn: bool,
    has_credentials: bool,
) -> Result<(), Finding> {
    let owner = &snapshot.owner;
    check_prefix(
        owner.name(),
        &policy.prefixes(),
        snapshot.related.rival_prefix,
    )?;
    if let Some(suspension) = Suspension::of(snapshot).finding() {
        return Err(suspension);
    }
    // That is how a portal withdraws a request without risking the data of one that was just granted.
    if is_withdrawn {
        let message = format!(
            "The federation has suspended {}, and its term has ended, so it gets no namespace.",
            owner.name()
        );
        return Err(Finding::new(Reason::Suspended, message));
    }
    let bindings = snapshot.related.cluster_bindings.iter();
    check_inherited_rights(
        owner,
        bindings.filter_map(|(name, cached)| Some((name.as_str(), cached.binding()?))),
    )?;
    if has_credentials {
        check_credential_names(snapshot)?;
    }
    Ok(())
}

/// A quota takes the key of a DeviceClass on any server, and limits nothing by it on one that has no such classes.
fn check_countable(snapshot: &Snapshot, resource: &str) -> Result<(), Finding> {
    let (reason, cause) = match &snapshot.admission.devices {
        _ if ResourceName::of(resource).device_class().is_none() => return Ok(()),
        DeviceSupport::Served => return Ok(()),
        DeviceSupport::Unasked | DeviceSupport::Pending => (Reason::Provisioning, "the site's DeviceClasses are still being read".into()),
        DeviceSupport::Failing(cause) => (Reason::ApiError, format!("the controller {cause}. It is being retried")),
        DeviceSupport::Unserved => (
            Reason::NotEnforced,
            "this API server does not serve resource.k8s.io/v1, so nothing would count it. That takes Kubernetes 1.34".into(),
        ),
    };
    Err(Finding::new(
        reason,
        format!(
            "{} is not granted {resource}: {cause}.",
            snapshot.owner.name()
        ),
    ))
}
