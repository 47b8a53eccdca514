//! What an owner's specs add up to, and how much of that needs the budget.

use super::access::global_binding_guard;
use super::loan::Loan;
use super::phase::Tenancy;
use super::withdrawals::check_credential_names;
use crate::api::{Access, Amount, Reason, ResourceName, Resources};
use crate::plan::calendar::{as_from, as_until};
use crate::plan::finding::Finding;
use crate::plan::observed::{Booking, DeviceSupport, Share, Snapshot};
use crate::plan::rules::grant::Grant;
use crate::plan::rules::ownership::{Claim, check_inherited_rights, check_prefix};
use crate::plan::rules::suspension::Suspension;

pub struct Wish {
    /// What should be in its quota now.
    pub quota: Resources,
    pub booking: Booking,
}

impl Wish {
    pub fn of(snapshot: &Snapshot, tenancy: &Tenancy<'_>, loan: &Loan) -> Result<Self, Finding> {
        let (whole, window) = (whole_quota(tenancy)?, loan.window);
        if window.is_empty() && loan.now < window.end() {
            let (name, from, until) = (
                snapshot.owner.name(),
                as_from(window.start()),
                as_until(window.end()),
            );
            let message = format!(
                "The terms of {name} leave it no time: one ends with {until}, and another starts with {from}."
            );
            return Err(Finding::new(Reason::InvalidQuota, message));
        }
        let outside_term = if snapshot.terms.is_empty() {
            Resources::default()
        } else {
            tenancy.policy.outside_term(&whole)?
        };
        let booking = loan.booking_for(&whole, outside_term);
        Ok(Self {
            quota: loan.ceiling.under(&booking, loan.now).apply(whole),
            booking,
        })
    }

    /// That of a namespace which may be made or adopted, the budget's room aside.
    pub fn of_newcomer(
        snapshot: &Snapshot,
        tenancy: &Tenancy<'_>,
        loan: &Loan,
    ) -> Result<Self, Finding> {
        let (owner, policy) = (&snapshot.owner, tenancy.policy);
        if tenancy.group.is_none() {
            global_binding_guard(snapshot, tenancy)?;
        }
        let wish = Self::of(snapshot, tenancy, loan)?;
        check_countable(snapshot, &wish.share().peak())?;
        if tenancy.group.is_some() {
            loan.check_known(snapshot, None, &wish.quota)?;
            tenancy.check_enforced(snapshot)?;
        }
        if let (Some(group), Claim::Vacant) = (tenancy.group, &tenancy.claim) {
            check_prefix(owner.name(), &policy.prefixes())?;
            if let Some(suspension) = Suspension::of(snapshot).finding() {
                return Err(suspension);
            }
            // That is how a portal withdraws a request without risking the data of one that was just granted.
            if group.spec.suspended == Some(true) && loan.now >= loan.window.end() {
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
            if policy.access(&group.spec) != Access::None {
                check_credential_names(snapshot)?;
            }
            policy.budget()?;
        }
        Ok(wish)
    }

    pub fn share(&self) -> Share {
        let booking = Some(&self.booking).filter(|booking| !booking.is_plain());
        Share {
            grant: self.quota.clone(),
            booking: booking.cloned().unwrap_or_default(),
        }
    }

    /// What is left of a booking that gains nothing.
    pub fn kept_of(&self, had: &Booking) -> Booking {
        let kept = |had: &Resources, wished: &Resources| {
            let mut kept = had.only(|name| wished.contains_key(name.as_str()));
            kept.lower_to(wished);
            kept
        };
        let (quota, outside_term) = (
            kept(&had.quota, &self.booking.quota),
            kept(&had.outside_term, &self.booking.outside_term),
        );
        // Dates on which it has nothing cost nothing.
        let (window, made) = if quota.is_zero() {
            (self.booking.window, None)
        } else {
            (had.window, had.made)
        };
        Booking {
            window,
            quota,
            outside_term,
            made,
        }
    }

    /// The entries that are more than a namespace has.
    pub fn beyond(&self, grant: &Grant, kept: &Booking) -> Share {
        let mut raise = Share::from(grant.raise(&self.quota));
        if !(self.booking.is_plain() && kept.is_plain()) {
            let window = self.booking.window;
            let booked = if kept.window.covers(window) {
                &kept.quota
            } else {
                &Resources::default()
            };
            let outside_term = self.booking.outside_term.above(&kept.outside_term);
            raise.booking = Booking {
                window,
                quota: self.booking.quota.above(booked),
                outside_term,
                made: None,
            };
        }
        raise
    }

    /// What a namespace that exists asks of the budget next. The system namespace is outside it.
    pub fn request(
        &self,
        snapshot: &Snapshot,
        tenancy: &Tenancy<'_>,
        loan: &Loan,
    ) -> Result<Option<Share>, Finding> {
        let kept = self.kept_of(&loan.share.booking);
        let grant = loan.grant(snapshot, &kept);
        loan.check_known(snapshot, Some(&grant.total()), &self.quota)?;
        let raise = self.beyond(&grant, &kept);
        check_countable(snapshot, &raise.peak())?;
        // What is booked opens on its day, whatever becomes of a change that has been asked for since.
        let due = if kept.window.contains(loan.now) {
            grant.raise(&kept.quota)
        } else {
            Resources::default()
        };
        let raise = if due.is_empty() {
            raise
        } else {
            Share {
                grant: due,
                booking: Booking {
                    window: kept.window,
                    ..Booking::default()
                },
            }
        };
        if tenancy.group.is_none() || raise.peak().is_zero() {
            return Ok(None);
        }
        tenancy.policy.budget()?;
        if snapshot.demands.is_displaced {
            let message = format!(
                "The booking of {} no longer fits in the budget, and waits again.",
                snapshot.owner.name()
            );
            return Err(Finding::new(Reason::BudgetExceeded, message));
        }
        Ok(Some(raise))
    }
}

/// Inside the term.
fn whole_quota(tenancy: &Tenancy<'_>) -> Result<Resources, Finding> {
    let Some(group) = tenancy.group else {
        return tenancy.policy.system_quota();
    };
    if let Some(unreadable) = &group.unreadable {
        return Err((**unreadable).clone());
    }
    tenancy.policy.default_requests(true)?;
    tenancy.policy.spare()?;
    tenancy
        .policy
        .quota(&group.spec, tenancy.claim.is_adopted())
}

/// A quota takes the key of a DeviceClass on any server, and limits nothing by it on one that has no such classes.
fn check_countable(snapshot: &Snapshot, amounts: &Resources) -> Result<(), Finding> {
    let is_of_class = |(name, amount): &(&String, &Amount)| {
        ResourceName::of(name).device_class().is_some() && **amount > Amount::ZERO
    };
    let Some((key, _)) = amounts.iter().find(is_of_class) else {
        return Ok(());
    };
    let (reason, cause) = match &snapshot.admission.devices {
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
        format!("{} is not granted {key}: {cause}.", snapshot.owner.name()),
    ))
}
