//! How large a namespace's quota is: what it keeps in any case, and what more it gets if the budget allows.

use serde_json::json;

use super::diff;
use super::loan::Loan;
use super::phase::{Phase, Tenancy, policy};
use super::wish::Wish;
use crate::api::names::{SPARE_QUOTA, annotation, label};
use crate::api::{Reason, Resources};
use crate::plan::desired::layout::Layout;
use crate::plan::desired::quotas::quotas;
use crate::plan::finding::Finding;
use crate::plan::observed::{Allowance, Booking, Credentials, Quota, Share, Snapshot};
use crate::plan::rules::grant::Grant;
use crate::plan::rules::ownership::Claim;
use crate::plan::rules::policy::Policy;

pub struct Sizing {
    /// What needs no budget. For a namespace that is to be made, it is all that the namespace gets.
    pub layout: Layout,
    /// What it gets instead, once the budget's promise is reserved.
    pub raised: Option<Layout>,
    /// Why the owner does not get what it asks for. It keeps what it has, and cuts still apply.
    pub refusal: Option<Finding>,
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
                snapshot
                    .owned()
                    .filter(|namespace| !namespace.is_terminating())?;
                let mut share = loan.share.clone();
                if let Phase::Parked { .. } = phase {
                    share.cancel();
                }
                let recorded = loan.grant(snapshot, &share.booking);
                let layout = match policy(snapshot) {
                    Some(policy) => lay_out(
                        snapshot,
                        policy,
                        loan,
                        &recorded,
                        recorded.kept(policy, None),
                        &share.booking,
                    ),
                    None => Layout::frozen(snapshot, &recorded),
                };
                Some(Self {
                    layout,
                    raised: None,
                    refusal: None,
                })
            }
            Phase::Undecided | Phase::Doomed(_) | Phase::Terminating(_) | Phase::Gone => None,
        }
    }

    /// Whether the namespace is less limited than it should be.
    pub fn cuts(&self, snapshot: &Snapshot) -> bool {
        let is_lax = |quota: Option<&Quota>, hard: &Resources| {
            quota.map_or(!hard.is_empty(), |quota| !quota.laxer_than(hard).is_empty())
        };
        let is_any_lax = is_lax(snapshot.limits().as_deref(), &self.layout.hard)
            || snapshot
                .quota(SPARE_QUOTA)
                .is_some_and(|quota| is_lax(Some(quota), &self.layout.spare.hard));
        // One that the site's admission has loosened cannot be helped by writing it again at once.
        is_any_lax
            && quotas(snapshot, &self.layout)
                .iter()
                .any(|(name, hard)| diff::quota(snapshot, name, hard, None).is_some())
    }

    pub fn request(snapshot: &Snapshot, tenancy: &Tenancy<'_>, loan: &Loan) -> Option<Share> {
        tenancy.group?;
        match tenancy.claim {
            Claim::Vacant => Some(Wish::of_newcomer(snapshot, tenancy, loan).ok()?.share()),
            Claim::HandedOver => None,
            Claim::Ours(_) => Wish::of(snapshot, tenancy, loan)
                .ok()?
                .request(snapshot, tenancy, loan)
                .ok()?,
        }
    }

    /// Why an owner that has no namespace gets none.
    pub fn refusal_of_namespace(
        snapshot: &Snapshot,
        tenancy: &Tenancy<'_>,
        loan: &Loan,
    ) -> Option<Finding> {
        match (
            Wish::of_newcomer(snapshot, tenancy, loan),
            &snapshot.related.allowance,
        ) {
            (Err(refusal), _) => Some(refusal),
            (Ok(_), Allowance::Refused(shortfall)) => Some(shortfall.clone()),
            (Ok(_), _) => None,
        }
    }

    fn initial(snapshot: &Snapshot, tenancy: &Tenancy<'_>, loan: &Loan) -> Option<Self> {
        let (wish, related) = (
            Wish::of_newcomer(snapshot, tenancy, loan).ok()?,
            &snapshot.related,
        );
        // Otherwise the name of its account or Secret may yet turn out to be taken.
        let knows_names =
            related.credentials == Credentials::Known || related.are_names_free == Some(true);
        let may_start = knows_names
            && related
                .allowance
                .promise()
                .is_some_and(|promise| promise.covers(&wish.share()));
        let booking = Booking {
            made: Some(loan.now),
            ..wish.booking
        };
        let layout = lay_out(
            snapshot,
            tenancy.policy,
            loan,
            &Grant::default(),
            wish.quota,
            &booking,
        );
        (may_start || tenancy.group.is_none()).then_some(Self {
            layout,
            raised: None,
            refusal: None,
        })
    }

    fn resized(snapshot: &Snapshot, tenancy: &Tenancy<'_>, loan: &Loan) -> Self {
        let (wish, policy) = (Wish::of(snapshot, tenancy, loan), tenancy.policy);
        let kept = wish.as_ref().map_or_else(
            |_| loan.share.booking.clone(),
            |wish| wish.kept_of(&loan.share.booking),
        );
        let recorded = loan.grant(snapshot, &kept);
        let kept_quota = recorded.kept(policy, wish.as_ref().ok().map(|wish| &wish.quota));
        let lay_out = |quota: &Resources, booking: &Booking| {
            let layout = lay_out(snapshot, policy, loan, &recorded, quota.clone(), booking);
            Layout {
                marks: layout
                    .marks
                    .flag(label::PARKED, false)
                    .flag(label::DELETING, false),
                ..layout
            }
        };
        let keep = |raised, refusal| Self {
            layout: lay_out(&kept_quota, &kept),
            raised,
            refusal,
        };
        let (asked, wish) =
            match wish.and_then(|wish| Ok((wish.request(snapshot, tenancy, loan)?, wish))) {
                Ok(found) => found,
                Err(refusal) => return keep(None, Some(refusal)),
            };
        let made = kept.made.or(Some(loan.now));
        match (asked, &snapshot.related.allowance) {
            (None, _) => Self {
                layout: lay_out(
                    &wish.quota,
                    &Booking {
                        made: kept.made,
                        ..wish.booking
                    },
                ),
                raised: None,
                refusal: None,
            },
            (_, Allowance::Promised(promise)) if promise.covers(&wish.beyond(&recorded, &kept)) => {
                keep(
                    Some(lay_out(
                        &wish.quota,
                        &Booking {
                            made,
                            ..wish.booking
                        },
                    )),
                    None,
                )
            }
            // The next plan asks for the rest, and says why that waits.
            (_, Allowance::Promised(promise)) => {
                let mut share = Share {
                    grant: kept_quota.clone(),
                    booking: Booking {
                        made,
                        ..kept.clone()
                    },
                };
                share.raise_to(promise);
                share.booking.window = if promise.booking.quota.is_empty() {
                    kept.window
                } else {
                    promise.booking.window
                };
                keep(Some(lay_out(&share.grant, &share.booking)), None)
            }
            (Some(asked), Allowance::Refused(shortfall)) => {
                keep(None, Some(shortfall.clone())).waiting_for(Some(asked.peak()))
            }
            (_, Allowance::None) => {
                let message = format!(
                    "The raise of {} is not reserved yet.",
                    snapshot.owner.name()
                );
                let waiting = snapshot
                    .owned()
                    .and_then(|namespace| namespace.resources(annotation::WAITING));
                keep(None, Some(Finding::new(Reason::Provisioning, message))).waiting_for(waiting)
            }
        }
    }

    /// Members cannot read the `ClusterNS`, so the namespace tells them. Nothing is said of other groups.
    fn waiting_for(mut self, raise: Option<Resources>) -> Self {
        let marks = self.layout.marks;
        self.layout.marks = marks.resources(annotation::WAITING, raise.as_ref());
        self
    }
}

fn lay_out(
    snapshot: &Snapshot,
    policy: Policy<'_>,
    loan: &Loan,
    recorded: &Grant,
    quota: Resources,
    booking: &Booking,
) -> Layout {
    let layout = Layout::new(
        snapshot,
        policy,
        recorded,
        quota,
        &loan.ceiling.under(booking, loan.now),
    );
    let record = (policy.is_for_group() && !booking.is_plain()).then(|| json!(booking));
    Layout {
        marks: loan
            .mark(layout.marks)
            .set(annotation::BOOKING, record)
            .resources(annotation::WAITING, None),
        ..layout
    }
}
