//! The rules for each single write, whoever makes it and however late.

use anyhow::{Result, ensure};
use k8s_openapi::jiff::Timestamp;

use super::Recent;
use super::facts::{Asked, Facts, Grant, Holder};
use crate::lending::simulator::specs::Site;
use crate::lending::simulator::store::{Namespace, Store};
use crate::lending::simulator::units::{
    GPU, Group, HOURS, LENT, MEMORY, NAMES, OF_PODS, Resource, WORDS, count, hours,
};

/// Judges a write that has just landed. `before` is what the group's namespace was.
pub fn write(store: &mut Store, group: Group, before: Option<&Namespace>) -> Result<()> {
    let after = store.objects.namespaces[&group].clone();
    if let Some(before) = before.filter(|before| before.grant == after.grant) {
        let hard = store.hard(group);
        let is_stray = |it: &Resource| {
            let recorded = after.grant.quota[*it];
            recorded.is_some() && hard[*it].is_none_or(|hard| Some(hard) > recorded)
        };
        store.recent.has_stray_quota |=
            before.version == after.version && LENT.iter().any(is_stray);
        return notices(store, before, &after);
    }
    let change = Change {
        facts: Facts::of(store),
        recent: &store.recent,
        group,
        is_new: before.is_none(),
        before: before.map(|before| before.grant).unwrap_or_default(),
        after: after.grant,
    };
    change.follows_the_request()?;
    change.is_stored()?;
    change.has_a_place()?;
    for resource in LENT {
        change.fits_the_budget(resource)?;
        change.opens_only_what_is_free(resource)?;
    }
    Ok(())
}

struct Change<'a> {
    facts: Facts,
    recent: &'a Recent,
    group: Group,
    is_new: bool,
    before: Grant,
    after: Grant,
}

impl Change<'_> {
    fn sites(&self) -> impl Iterator<Item = &Site> {
        self.recent.specs.iter().map(|it| &it.cluster.spec.site)
    }

    /// The highest budget that the write can have been decided under. A resource that is newly held is not given.
    fn budget(&self, resource: Resource) -> Option<i64> {
        let budgets: Option<Vec<_>> = self.sites().map(|site| site.budget[resource]).collect();
        let is_newly_limited = !self.is_new && self.before.granted[resource].is_none();
        budgets?.into_iter().max().filter(|_| !is_newly_limited)
    }

    fn rises(&self, resource: Resource) -> impl Iterator<Item = usize> {
        let before = self.before.hourly(resource);
        let after = self.after.hourly(resource);
        let was_limited = self.is_new || self.before.granted[resource].is_some();
        (self.facts.now..HOURS).filter(move |&at| was_limited && after[at] > before[at])
    }

    fn fits_the_budget(&self, resource: Resource) -> Result<()> {
        let may_evict = self.sites().any(|site| site.notice().is_some());
        self.fits_with(resource, may_evict)
            .or_else(|_| self.fits_with(resource, false))
    }

    /// With `may_evict` the end of a grant is counted on, even if the site has taken `reclaimAfter` away since.
    fn fits_with(&self, resource: Resource, may_evict: bool) -> Result<()> {
        let Some(budget) = self.budget(resource) else {
            return Ok(());
        };
        let facts = &self.facts;
        let cost = |grant: &Grant| match grant.hourly(resource) {
            granted if may_evict && OF_PODS.contains(&resource) => granted,
            granted => facts.cost(resource, granted),
        };
        let before = cost(&self.before);
        let after = cost(&self.after);
        for at in (facts.now..HOURS).filter(|&at| after[at] > before[at]) {
            let mut taken = after[at];
            for other in facts.others(self.group) {
                let counts_use = at == facts.now && !self.recent.has_stray_quota;
                let used = if counts_use { other.used[resource] } else { 0 };
                taken += cost(&other.grant)[at].max(used);
            }
            ensure!(
                taken <= budget,
                "a grant passed the budget: {taken} of {budget} {} at {at}:00",
                WORDS[resource]
            );
        }
        Ok(())
    }

    fn opens_only_what_is_free(&self, resource: Resource) -> Result<()> {
        let quota = self.after.quota[resource];
        let allowed = self.after.allowed(resource, self.facts.now);
        ensure!(quota <= allowed, "a quota is above its grant or its cap");
        let has_risen = quota.unwrap_or(0) > self.before.quota[resource].unwrap_or(0);
        let Some((budget, quota)) = self.budget(resource).zip(quota).filter(|_| has_risen) else {
            return Ok(());
        };
        // A quota that only covers the group's own pods lets no more in.
        let is_in_use = quota <= self.facts.holders[&self.group].used[resource];
        let taken = self.facts.others(self.group).map(|other| {
            if is_in_use || self.recent.has_stray_quota {
                other.grant.quota[resource].unwrap_or(0)
            } else {
                other.charge(resource)
            }
        });
        ensure!(
            quota + taken.sum::<i64>() <= budget,
            "a quota opened on hardware that is not free"
        );
        Ok(())
    }

    fn is_stored(&self) -> Result<()> {
        let now = self.facts.now;
        let cap = self.after.cap[GPU];
        let is_cut = cap.is_some() && cap < self.before.allowed(GPU, now);
        ensure!(
            !is_cut || self.sites().any(|site| site.reclaim_after.is_some()),
            "a grant was cut without reclaimAfter"
        );
        let gains = self.is_new || self.rises(GPU).next().is_some();
        ensure!(
            !(gains || is_cut) || self.recent.stored.contains(&self.group),
            "a decision was acted on before it was stored"
        );
        Ok(())
    }

    fn has_a_place(&self) -> Result<()> {
        let groups = self.facts.holders.len() as i64;
        let has_place = |site: &Site| site.max_groups.is_none_or(|most| groups <= most);
        ensure!(
            !self.is_new || self.sites().any(has_place),
            "there are more groups than maxGroups"
        );
        Ok(())
    }

    fn follows_the_request(&self) -> Result<()> {
        let mut verdict = Ok(());
        for objects in &self.recent.specs {
            let request = Asked::of(objects, self.group, self.facts.now);
            verdict = self
                .gains_what_is_asked(&request)
                .and(self.keeps_the_rest(&request));
            if verdict.is_ok() {
                break;
            }
        }
        verdict
    }

    fn gains_what_is_asked(&self, request: &Asked) -> Result<()> {
        let now = self.facts.now;
        for resource in LENT {
            for at in self.rises(resource) {
                ensure!(
                    request.can_gain,
                    "a group that may get nothing new got more"
                );
                let asked = request.asked(resource).unwrap_or_default();
                ensure!(
                    self.after.hourly(resource)[at] <= asked[at],
                    "a group got more than it asks for"
                );
            }
        }
        let is_all_met = request.is_all_met(&self.after, now);
        ensure!(!self.is_new || is_all_met, "a new group got only a part");
        let had = self.before.span;
        let has = self.after.span;
        let has_dates_to_keep = [GPU, MEMORY].into_iter().any(|resource| {
            let before = self.before.hourly(resource);
            let most = request.shape(
                resource,
                request.inside[resource].unwrap_or(0),
                request.binding,
            );
            let kept = |at: usize| before[at].min(most[at]);
            !self.before.is_held[resource] && (now..HOURS).any(|at| kept(at) != kept(now))
        });
        let has_new_hours = (now..HOURS).any(|at| has.contains(at) && !had.contains(at));
        ensure!(
            !(has_new_hours && has_dates_to_keep && request.can_gain)
                || is_all_met
                || self.is_sent_back(),
            "new dates did not come in one step"
        );
        Ok(())
    }

    /// Whether it says that its booking was sent back, and the budget may be the cause.
    fn is_sent_back(&self) -> bool {
        let facts = &self.facts;
        let is_overbooked = |&resource: &Resource| {
            let taken = |grant: &Grant, at: usize| facts.cost(resource, grant.hourly(resource))[at];
            // Where nothing is evicted, a quota that is still open can be filled for good.
            let held = |other: &Holder| match facts.evicts(resource) {
                true => other.used[resource],
                false => other.charge(resource),
            };
            let sum = |at| {
                let others = facts
                    .others(self.group)
                    .map(|other| taken(&other.grant, at).max(held(other)));
                taken(&self.before, at) + others.sum::<i64>()
            };
            facts.site().budget[resource]
                .is_some_and(|budget| (facts.now..HOURS).any(|at| sum(at) > budget))
        };
        self.after.is_sent_back && (self.recent.has_new_budget || LENT.iter().any(is_overbooked))
    }

    fn keeps_the_rest(&self, request: &Asked) -> Result<()> {
        let now = self.facts.now;
        let may_be_sent_back = self.is_sent_back();
        // Dates that only shorten the term are its own. Any others must not cost it the old ones while they wait.
        let span = if self.after.span == request.span {
            request.span
        } else {
            request.binding
        };
        for resource in LENT {
            let (Some(before), Some(after)) =
                (self.before.granted[resource], self.after.granted[resource])
            else {
                continue;
            };
            let left_out = if request.lists_all { 0 } else { i64::MAX };
            let mut kept =
                request.shape(resource, request.inside[resource].unwrap_or(left_out), span);
            if self.before.is_held[resource] && request.inside[resource].is_none() {
                kept = [request.shape(resource, before[now], self.after.span)[now]; HOURS];
            } else if self.before.is_held[resource] {
                kept = request.shape(resource, kept[now], span.within(self.before.span));
            }
            // A parked group has no policy that says what it keeps after its term.
            let is_judged =
                |&at: &usize| !request.is_parked || at == now || self.after.span.contains(at);
            for at in (now..HOURS).filter(is_judged) {
                let mut least = before[at].min(kept[at]);
                if request.is_parked || may_be_sent_back {
                    least = least.min(before[now]).min(kept[now]);
                }
                ensure!(
                    after[at] >= least,
                    "a booking was lost: {} at {at}:00",
                    WORDS[resource]
                );
            }
        }
        Ok(())
    }
}

/// No deadline is sooner than a whole notice from now, unless it had been announced, or the site has recalled the resource.
fn notices(store: &Store, before: &Namespace, after: &Namespace) -> Result<()> {
    for resource in OF_PODS {
        let Some(notice) = after.notices.get(NAMES[resource]) else {
            continue;
        };
        let given = before.notices.get(NAMES[resource]);
        for cut in notice.cuts() {
            let grant = cut.amount().map(|amount| count(resource, amount));
            let earlier = given.iter().flat_map(|given| given.cuts());
            let announced = earlier.filter(|earlier| earlier.amount() <= cut.amount());
            let announced = announced.map(|earlier| earlier.deadline).min();
            let soonest = |site: &Site| -> Option<Timestamp> {
                let whole = store.now + hours(site.notice()?);
                let recall = site.recalls.get(NAMES[resource]);
                let recall = recall.filter(|recall| cut.since <= recall.as_of);
                Some(match (announced, recall) {
                    (None, _) => whole,
                    (Some(announced), None) if cut.since > store.now => announced.min(whole),
                    (Some(announced), None) => announced,
                    (Some(announced), Some(recall)) => announced.min(recall.deadline),
                })
            };
            let sites = store.recent.specs.iter().map(|it| &it.cluster.spec.site);
            ensure!(
                sites.filter_map(soonest).any(|it| cut.deadline >= it),
                "a notice is too short: {grant:?} {} by {}",
                WORDS[resource],
                cut.deadline
            );
        }
    }
    Ok(())
}
