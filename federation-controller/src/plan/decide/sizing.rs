//! How large a namespace's quota is: what it keeps in any case, and what more it gets if the budget allows.

use super::access::global_binding_guard;
use super::diff;
use super::standing::{Standing, Tenancy, policy};
use super::withdrawals::check_credential_names;
use crate::api::names::{LIMITS, label};
use crate::api::{Access, Reason, Resources};
use crate::plan::desired::layout::Layout;
use crate::plan::finding::Finding;
use crate::plan::observed::{Allowance, Credentials, Snapshot};
use crate::plan::rules::grant::Grant;
use crate::plan::rules::ownership::{Claim, check_inherited_rights};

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
    pub fn of(snapshot: &Snapshot, standing: &Standing<'_>) -> Option<Self> {
        match standing {
            Standing::Active(tenancy) => match tenancy.claim {
                Claim::Ours(_) => Some(Self::resized(snapshot, tenancy)),
                Claim::Vacant => Self::initial(snapshot, tenancy),
                Claim::HandedOver => None,
            },
            // It follows the site's policy for as long as there is one, but gains nothing.
            Standing::Parked { .. } | Standing::Blocked(_) => {
                snapshot.owned().filter(|namespace| !namespace.is_terminating())?;
                let recorded = recorded(snapshot);
                let layout = match policy(snapshot) {
                    Some(policy) => Layout::new(snapshot, policy, &recorded, recorded.kept(policy, None)),
                    None => Layout::frozen(&recorded),
                };
                Some(Self { layout, raise: None, refusal: None })
            }
            Standing::Undecided | Standing::Doomed(_) | Standing::Terminating(_) | Standing::Gone => None,
        }
    }

    /// Whether the namespace is less limited than it should be.
    pub fn cuts(&self, snapshot: &Snapshot) -> bool {
        let hard = &self.layout.hard;
        let is_lax = snapshot.quota(LIMITS).map_or(!hard.is_empty(), |quota| !quota.laxer_than(hard).is_empty());
        // One that the site's admission has loosened cannot be helped by writing it again at once.
        is_lax && diff::quota(snapshot, LIMITS, hard, None).is_some()
    }

    pub fn request(snapshot: &Snapshot, tenancy: &Tenancy<'_>) -> Option<Resources> {
        tenancy.group?;
        match tenancy.claim {
            Claim::Vacant => admissible(snapshot, tenancy).ok(),
            Claim::HandedOver => None,
            Claim::Ours(_) => {
                needed(tenancy, &recorded(snapshot), &wanted(tenancy).ok()?).ok().filter(|raise| !raise.is_empty())
            }
        }
    }

    /// Why an owner that has no namespace gets none.
    pub fn refusal_of_namespace(snapshot: &Snapshot, tenancy: &Tenancy<'_>) -> Option<Finding> {
        match (admissible(snapshot, tenancy), &snapshot.around.allowance) {
            (Err(refusal), _) => Some(refusal),
            (Ok(_), Allowance::Refused(shortfall)) => Some(shortfall.clone()),
            (Ok(_), _) => None,
        }
    }

    fn initial(snapshot: &Snapshot, tenancy: &Tenancy<'_>) -> Option<Self> {
        let (quota, around) = (admissible(snapshot, tenancy).ok()?, &snapshot.around);
        // Until the accounts are known, a name may yet turn out to be taken.
        let may_start = around.allowance == Allowance::Promised && around.credentials == Credentials::Known;
        let layout = Layout::new(snapshot, tenancy.policy, &Grant::default(), quota);
        (may_start || tenancy.group.is_none()).then_some(Self { layout, raise: None, refusal: None })
    }

    fn resized(snapshot: &Snapshot, tenancy: &Tenancy<'_>) -> Self {
        let (recorded, policy) = (recorded(snapshot), tenancy.policy);
        let lay_out = |quota| {
            let layout = Layout::new(snapshot, policy, &recorded, quota);
            Layout { marks: layout.marks.flag(label::PARKED, false), ..layout }
        };
        let keep = |wanted, raise, refusal| Self { layout: lay_out(recorded.kept(policy, wanted)), raise, refusal };
        let wanted = match wanted(tenancy) {
            Ok(wanted) => wanted,
            Err(refusal) => return keep(None, None, Some(refusal)),
        };
        match (needed(tenancy, &recorded, &wanted), &snapshot.around.allowance) {
            (Ok(amounts), _) if amounts.is_empty() => Self { layout: lay_out(wanted), raise: None, refusal: None },
            (Ok(amounts), Allowance::Promised) => {
                keep(Some(&wanted), Some(Raise { amounts, layout: lay_out(wanted.clone()) }), None)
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

pub fn recorded(snapshot: &Snapshot) -> Grant {
    snapshot.owned().map(|namespace| Grant::recorded(&namespace, snapshot.quota(LIMITS))).unwrap_or_default()
}

/// The quota that the specs add up to.
fn wanted(tenancy: &Tenancy<'_>) -> Result<Resources, Finding> {
    let Some(group) = tenancy.group else { return tenancy.policy.system_quota() };
    if let Some(unreadable) = &group.unreadable {
        return Err((**unreadable).clone());
    }
    tenancy.policy.default_requests(true)?;
    tenancy.policy.quota(&group.spec, tenancy.claim.is_adopted())
}

/// What a namespace that exists needs of the budget. The system namespace is outside it.
fn needed(tenancy: &Tenancy<'_>, recorded: &Grant, wanted: &Resources) -> Result<Resources, Finding> {
    tenancy.check_prefix()?;
    let raise = if tenancy.group.is_some() { recorded.raise(wanted) } else { Resources::default() };
    if !raise.is_empty() {
        tenancy.policy.budget()?;
    }
    Ok(raise)
}

/// The quota of a namespace that may be made or adopted, the budget's room aside.
fn admissible(snapshot: &Snapshot, tenancy: &Tenancy<'_>) -> Result<Resources, Finding> {
    let (owner, policy) = (&snapshot.owner, tenancy.policy);
    if tenancy.group.is_none() {
        global_binding_guard(snapshot, tenancy)?;
    }
    let quota = wanted(tenancy)?;
    if tenancy.group.is_some() {
        tenancy.check_enforced(snapshot)?;
    }
    if tenancy.group.is_some() && matches!(tenancy.claim, Claim::Vacant) {
        tenancy.check_prefix()?;
        if let Some(suspension) = policy.suspension() {
            return Err(suspension);
        }
        let bindings = snapshot.around.cluster_bindings.iter();
        check_inherited_rights(owner, bindings.filter_map(|(name, part)| Some((name.as_str(), part.binding()?))))?;
        if policy.access() != Access::None {
            check_credential_names(snapshot)?;
        }
        policy.budget()?;
    }
    Ok(quota)
}
