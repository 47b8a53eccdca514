//! How large a namespace's quota is: what it keeps in any case, and what more it gets if the budget allows.

use super::access::global_binding_guard;
use super::diff;
use super::loan::Loan;
use super::phase::{Phase, Tenancy, policy};
use super::withdrawals::check_credential_names;
use crate::api::names::{SPARE_QUOTA, label};
use crate::api::Amount;
use crate::api::ResourceName;
use crate::plan::observed::{DeviceSupport, Quota};
use crate::plan::desired::quotas::quotas;
use crate::api::{Access, Reason, Resources};
use crate::plan::desired::layout::Layout;
use crate::plan::finding::Finding;
use crate::plan::observed::{Allowance, Credentials, Snapshot};
use crate::plan::rules::grant::Grant;
use crate::plan::rules::ownership::{Claim, check_inherited_rights, check_prefix};
use crate::plan::rules::policy::Policy;

pub struct Sizing {
    /// What needs no budget. For a namespace that is to be made, it is all that the namespace gets.
    pub layout: Layout,
    pub raise: Option<Raise>,
    /// Why the owner does not get what it asks for. It keeps what it has, and cuts still apply.
    pub refusal: Option<Finding>,
}

pub struct Raise {
    /// The entries that grow.
    pub amounts: Resources,
    pub layout: Layout,
}

impl Sizing {
    /// `None` if there is no namespace to keep limits in, and none is to be made now.
    pub fn of(snapshot: &Snapshot, phase: &Phase<'_>, loan: &Loan) -> Option<Self> {
        match phase {
            Phase::Active(tenancy) => match tenancy.claim {
                Claim::Ours(_) => Some(Self::resized(snapshot, tenancy, loan)),
                Claim::Vacant => Self::initial(snapshot, tenancy, loan),
                Claim::HandedOver => None,
            },
            // It follows the site's policy for as long as there is one, but gains nothing.
            Phase::Parked { .. } | Phase::Blocked(_) => {
                snapshot.owned().filter(|namespace| !namespace.is_terminating())?;
                let recorded = loan.grant(snapshot);
                let layout = match policy(snapshot) {
                    Some(policy) => lay_out(snapshot, policy, loan, &recorded, recorded.kept(policy, None)),
                    None => Layout::frozen(snapshot, &recorded),
                };
                Some(Self { layout, raise: None, refusal: None })
            }
            Phase::Undecided | Phase::Doomed(_) | Phase::Terminating(_) | Phase::Gone => None,
        }
    }

    /// Whether the namespace is less limited than it should be.
    pub fn cuts(&self, snapshot: &Snapshot) -> bool {
        let is_lax = |quota: Option<&Quota>, hard: &Resources| quota.map_or(!hard.is_empty(), |quota| !quota.laxer_than(hard).is_empty());
        let is_any_lax = is_lax(snapshot.limits().as_deref(), &self.layout.hard)
            || snapshot.quota(SPARE_QUOTA).is_some_and(|quota| is_lax(Some(quota), &self.layout.spare.hard));
        // One that the site's admission has loosened cannot be helped by writing it again at once.
        is_any_lax && quotas(snapshot, &self.layout).iter().any(|(name, hard)| diff::quota(snapshot, name, hard, None).is_some())
    }

    pub fn request(snapshot: &Snapshot, tenancy: &Tenancy<'_>, loan: &Loan) -> Option<Resources> {
        tenancy.group?;
        match tenancy.claim {
            Claim::Vacant => admissible(snapshot, tenancy, loan).ok(),
            Claim::HandedOver => None,
            Claim::Ours(_) => {
                let wanted = loan.ceiling.apply(wanted(tenancy).ok()?);
                needed(snapshot, tenancy, loan, &loan.grant(snapshot), &wanted).ok().filter(|raise| !raise.is_empty())
            }
        }
    }

    /// Why an owner that has no namespace gets none.
    pub fn refusal_of_namespace(snapshot: &Snapshot, tenancy: &Tenancy<'_>, loan: &Loan) -> Option<Finding> {
        match (admissible(snapshot, tenancy, loan), &snapshot.related.allowance) {
            (Err(refusal), _) => Some(refusal),
            (Ok(_), Allowance::Refused(shortfall)) => Some(shortfall.clone()),
            (Ok(_), _) => None,
        }
    }

    fn initial(snapshot: &Snapshot, tenancy: &Tenancy<'_>, loan: &Loan) -> Option<Self> {
        let (quota, related) = (admissible(snapshot, tenancy, loan).ok()?, &snapshot.related);
        // Otherwise the name of its account or Secret may yet turn out to be taken.
        let knows_names = related.credentials == Credentials::Known || related.are_names_free == Some(true);
        let may_start = matches!(related.allowance, Allowance::Promised(_)) && knows_names;
        let layout = lay_out(snapshot, tenancy.policy, loan, &Grant::default(), quota);
        (may_start || tenancy.group.is_none()).then_some(Self { layout, raise: None, refusal: None })
    }

    fn resized(snapshot: &Snapshot, tenancy: &Tenancy<'_>, loan: &Loan) -> Self {
        let (recorded, policy) = (loan.grant(snapshot), tenancy.policy);
        let lay_out = |quota| {
            let layout = lay_out(snapshot, policy, loan, &recorded, quota);
            Layout { marks: layout.marks.flag(label::PARKED, false), ..layout }
        };
        let keep = |wanted, raise, refusal| Self { layout: lay_out(recorded.kept(policy, wanted)), raise, refusal };
        let wanted = match wanted(tenancy) {
            Ok(wanted) => loan.ceiling.apply(wanted),
            Err(refusal) => return keep(None, None, Some(refusal)),
        };
        match (needed(snapshot, tenancy, loan, &recorded, &wanted), &snapshot.related.allowance) {
            (Ok(amounts), _) if amounts.is_empty() => Self { layout: lay_out(wanted), raise: None, refusal: None },
            (Ok(needed), Allowance::Promised(amounts)) if needed == *amounts => {
                keep(Some(&wanted), Some(Raise { amounts: needed, layout: lay_out(wanted.clone()) }), None)
            }
            // The next plan asks for the rest, and says why that waits.
            (Ok(_), Allowance::Promised(amounts)) => {
                let mut quota = recorded.kept(policy, Some(&wanted));
                quota.append(&mut amounts.clone());
                keep(Some(&wanted), Some(Raise { amounts: amounts.clone(), layout: lay_out(quota) }), None)
            }
            (Ok(_), Allowance::Refused(shortfall)) => keep(Some(&wanted), None, Some(shortfall.clone())),
            (Ok(_), Allowance::None) => {
                let message = format!("The raise of {} is not reserved yet.", snapshot.owner.name());
                keep(Some(&wanted), None, Some(Finding::new(Reason::Provisioning, message)))
            }
            (Err(refusal), _) => keep(Some(&wanted), None, Some(refusal)),
        }
    }
}

fn lay_out(snapshot: &Snapshot, policy: Policy<'_>, loan: &Loan, recorded: &Grant, quota: Resources) -> Layout {
    let layout = Layout::new(snapshot, policy, recorded, quota, &loan.ceiling);
    Layout { marks: loan.mark(layout.marks), ..layout }
}

/// The quota that the specs add up to.
fn wanted(tenancy: &Tenancy<'_>) -> Result<Resources, Finding> {
    let Some(group) = tenancy.group else { return tenancy.policy.system_quota() };
    if let Some(unreadable) = &group.unreadable {
        return Err((**unreadable).clone());
    }
    tenancy.policy.default_requests(true)?;
    tenancy.policy.spare()?;
    tenancy.policy.quota(&group.spec, tenancy.claim.is_adopted())
}

/// What a namespace that exists needs of the budget. The system namespace is outside it.
fn needed(
    snapshot: &Snapshot,
    tenancy: &Tenancy<'_>,
    loan: &Loan,
    recorded: &Grant,
    wanted: &Resources,
) -> Result<Resources, Finding> {
    loan.check_known(snapshot, Some(&recorded.total()), wanted)?;
    check_countable(snapshot, &recorded.raise(wanted))?;
    let raise = if tenancy.group.is_some() { recorded.raise(wanted) } else { Resources::default() };
    if !raise.is_empty() {
        tenancy.policy.budget()?;
    }
    Ok(raise)
}

/// The quota of a namespace that may be made or adopted, the budget's room aside.
fn admissible(snapshot: &Snapshot, tenancy: &Tenancy<'_>, loan: &Loan) -> Result<Resources, Finding> {
    let (owner, policy) = (&snapshot.owner, tenancy.policy);
    if tenancy.group.is_none() {
        global_binding_guard(snapshot, tenancy)?;
    }
    let quota = loan.ceiling.apply(wanted(tenancy)?);
    check_countable(snapshot, &quota)?;
    if tenancy.group.is_some() {
        loan.check_known(snapshot, None, &quota)?;
        tenancy.check_enforced(snapshot)?;
    }
    if tenancy.group.is_some() && matches!(tenancy.claim, Claim::Vacant) {
        check_prefix(owner.name(), &policy.prefixes())?;
        if let Some(suspension) = policy.suspension() {
            return Err(suspension);
        }
        let bindings = snapshot.related.cluster_bindings.iter();
        check_inherited_rights(owner, bindings.filter_map(|(name, cached)| Some((name.as_str(), cached.binding()?))))?;
        if policy.access() != Access::None {
            check_credential_names(snapshot)?;
        }
        policy.budget()?;
    }
    Ok(quota)
}

/// A quota takes the key of a DeviceClass on any server, and limits nothing by it on one that has no such classes.
fn check_countable(snapshot: &Snapshot, amounts: &Resources) -> Result<(), Finding> {
    let is_of_class = |(name, amount): &(&String, &Amount)| ResourceName::of(name).device_class().is_some() && **amount > Amount::ZERO;
    let Some((key, _)) = amounts.iter().find(is_of_class) else { return Ok(()) };
    let (reason, cause) = match &snapshot.admission.devices {
        DeviceSupport::Served => return Ok(()),
        DeviceSupport::Unasked | DeviceSupport::Pending => (Reason::Provisioning, "the site's DeviceClasses are still being read".into()),
        DeviceSupport::Failing(cause) => (Reason::ApiError, format!("the controller {cause}. It is being retried")),
        DeviceSupport::Unserved => (
            Reason::NotEnforced,
            "this API server does not serve resource.k8s.io/v1, so nothing would count it. That takes Kubernetes 1.34".into(),
        ),
    };
    Err(Finding::new(reason, format!("{} is not granted {key}: {cause}.", snapshot.owner.name())))
}
