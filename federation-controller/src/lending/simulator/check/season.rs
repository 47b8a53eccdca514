//! The rules for windows, closures and renewals. They are about GPUs, and go by the steps of [`Season`].

use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use k8s_openapi::jiff::SignedDuration;

use super::pods::{divide, due};
use super::walk::{STEPS, Season, Steps};
use crate::lending::Cause;
use crate::lending::simulator::replica::Replica;
use crate::lending::simulator::store::{Namespace, Objects, Pod, Store};
use crate::lending::simulator::units::{GPU, Group, NAMES, PODS, count, hours, limits};
use crate::plan::observed::{Cut, Notice};

/// A notice may be given this much before it must be.
const SLACK: SignedDuration = SignedDuration::from_secs(31);

fn quota(namespace: &Namespace) -> i64 {
    limits(&namespace.record.quota)[GPU].unwrap_or(0)
}

fn others(store: &Store, group: Group) -> impl Iterator<Item = (Group, &Namespace)> {
    let all = store.objects.namespaces.iter();
    all.filter(move |(it, _)| **it != group)
        .map(|(&it, namespace)| (it, &**namespace))
}

fn charge(store: &Store, (group, namespace): (Group, &Namespace)) -> i64 {
    quota(namespace).max(store.used(group)[GPU])
}

fn budget(objects: &Objects) -> i64 {
    objects.cluster.spec.site.budget[GPU].unwrap_or(0)
}

impl Season {
    /// What a grant takes of the budget. Where nothing is evicted, nobody can count on a closing.
    fn cost(&self, store: &Store, granted: &[i64]) -> Vec<i64> {
        let mut cost = granted.to_vec();
        if store.site().notice().is_none() {
            for step in self.step(store.now) + 1..STEPS {
                cost[step] = cost[step].max(cost[step - 1]);
            }
        }
        cost
    }

    /// The smaller of the grant and the cap.
    fn allowed(&self, store: &Store, namespace: &Namespace) -> i64 {
        let granted = self.granted(&namespace.record)[self.step(store.now)];
        granted.min(limits(&namespace.record.cap)[GPU].unwrap_or(i64::MAX))
    }

    fn in_force(&self, store: &Store, group: Group) -> i64 {
        let is_closed = self.asked(&store.objects, group).is_closed[self.step(store.now)];
        i64::from(!is_closed) * self.allowed(store, &store.objects.namespaces[&group])
    }

    /// Judges a write that has just landed.
    pub fn write(&self, store: &Store, group: Group, before: Option<&Namespace>) -> Result<()> {
        let after = &store.objects.namespaces[&group];
        let most = store.recent.specs.iter().map(budget).max().unwrap_or(0);
        let taken = others(store, group).map(|(_, it)| quota(it)).sum::<i64>();
        ensure!(
            quota(after) <= before.map_or(0, quota) || quota(after) + taken <= most,
            "a quota opened on hardware that is not free"
        );
        for (name, notice) in &after.notices {
            let given = before
                .iter()
                .flat_map(|it| it.notices.get(name))
                .flat_map(Notice::cuts);
            for cut in notice.cuts() {
                let is_old = given
                    .clone()
                    .any(|it| it.since == cut.since && it.amount() <= cut.amount());
                ensure!(is_old || cut.since >= store.now, "a notice is too short");
            }
        }
        let has = self.granted(&after.record);
        let had = before.map_or_else(|| Rc::new(vec![0; STEPS]), |it| self.granted(&it.record));
        // A new zone moves all grants, and their namespaces show that one by one.
        let all = store
            .objects
            .namespaces
            .values()
            .map(|it| &**it)
            .chain(before);
        let mut zones = all
            .filter(|it| it.record.has_term())
            .map(|it| it.record.zone.stored());
        if has == had || zones.any(|zone| zone != store.site().zone) {
            return Ok(());
        }
        let mut verdicts = store
            .recent
            .specs
            .iter()
            .map(|specs| self.follows(store, specs, group, &had, &has));
        let first = verdicts.next().context("there are no specs")?;
        verdicts.fold(first, Result::or)?;
        let others = Vec::from_iter(others(store, group).map(|(_, it)| self.granted(&it.record)));
        for step in (self.step(store.now)..STEPS).filter(|&step| has[step] > had[step]) {
            let taken = has[step] + others.iter().map(|other| other[step]).sum::<i64>();
            // Where nothing is evicted, a group has paid already for all that follows its first opening.
            let has_paid = || self.cost(store, &had)[step] >= has[step];
            ensure!(
                taken <= most || has_paid(),
                "a grant passed the budget: {taken} at {}",
                self.time(step)
            );
        }
        Ok(())
    }

    fn follows(
        &self,
        store: &Store,
        specs: &Objects,
        group: Group,
        had: &Steps,
        has: &Steps,
    ) -> Result<()> {
        let asked = self.asked(specs, group);
        let to_come = || self.step(store.now)..STEPS;
        let is_sent_back = store.objects.namespaces[&group].record.is_sent_back;
        let keeps_old_times = to_come().any(|step| has[step] > asked.all[step]);
        let kept = if keeps_old_times {
            &asked.of_site
        } else {
            &asked.all
        };
        // An `outsideTerm` that still waits is no booking.
        let outside = specs.cluster.spec.site.policy(group).outside.unwrap_or(0);
        let record = &store.objects.namespaces[&group].record;
        let has_outside = limits(&record.outside_term)[GPU].unwrap_or(0);
        let kept = |step: usize| match kept[step] {
            amount if amount <= outside => amount.min(has_outside),
            amount => amount,
        };
        for step in to_come() {
            let time = || self.time(step);
            ensure!(
                has[step] <= had[step].max(asked.all[step]),
                "a group got more than it asks for at {}",
                time()
            );
            ensure!(
                has[step] <= had[step] || !keeps_old_times,
                "new windows did not come in one step"
            );
            ensure!(
                has[step] >= had[step].min(kept(step)) || is_sent_back,
                "a booking was lost at {}",
                time()
            );
        }
        Ok(())
    }

    pub fn eviction(
        &self,
        store: &Store,
        group: Group,
        is_named: impl Fn(&Pod) -> bool,
    ) -> Result<()> {
        let namespace = &store.objects.namespaces[&group];
        let length = hours(
            store
                .site()
                .notice()
                .context("a pod went with no reclaimAfter")?,
        );
        let cuts = namespace.notices.values().flat_map(Notice::cuts);
        for cut in cuts.filter(|cut| cut.deadline <= store.now) {
            ensure!(
                cut.since + length <= store.now,
                "a pod went before its notice had ended"
            );
        }
        let (_, going) = divide(&store.pods, group, due(namespace, store.now));
        let mut named = store.pods.iter().filter(|pod| is_named(pod));
        ensure!(
            named.all(|pod| going.contains(&pod)),
            "a pod went before its notice had ended"
        );
        let used = store.used(group);
        let hard = store.hard(group);
        let is_over = |it: usize| hard[it].is_some_and(|hard| used[it] > hard);
        ensure!(
            is_over(GPU) || is_over(PODS),
            "a pod went that fits its grant"
        );
        Ok(())
    }

    /// Judges a state in which the controller has nothing left to do. It is called at every step, woken or not.
    pub fn rest(&self, store: &Store, replica: &Replica) -> Result<()> {
        let allowed = store
            .objects
            .namespaces
            .values()
            .map(|it| self.allowed(store, it));
        ensure!(
            store.site().reclaim_after.is_none() || allowed.sum::<i64>() <= budget(&store.objects),
            "what is in force is over the budget"
        );
        for &group in store.objects.asks.keys() {
            let cause = replica.reported[&group]
                .waiting
                .as_ref()
                .map(|it| &it.cause);
            let waits = matches!(cause, Some(Cause::Budget | Cause::NewDates));
            let may_wait = matches!(cause, Some(Cause::Withheld(_)))
                || replica.reported[&group].refusal.is_some();
            self.has_its_answer(store, group, waits, may_wait)
                .context(group)?;
        }
        for &group in store.objects.namespaces.keys() {
            self.quota_is_in_force(store, group).context(group)?;
            self.has_due_notices(store, group).context(group)?;
        }
        Ok(())
    }

    fn has_its_answer(
        &self,
        store: &Store,
        group: Group,
        waits: bool,
        may_wait: bool,
    ) -> Result<()> {
        let now = self.step(store.now);
        let asked = self.asked(&store.objects, group);
        let has = store
            .objects
            .namespaces
            .get(&group)
            .map(|it| self.granted(&it.record));
        ensure!(
            has.as_ref()
                .is_none_or(|has| has[now] <= asked.of_site[now]),
            "a group keeps what the site does not lend"
        );
        if !waits {
            let is_met = has.is_some_and(|has| has[now..] == asked.all[now..]);
            ensure!(
                is_met || may_wait,
                "a group that does not wait lacks what it asks for"
            );
            return Ok(());
        }
        let renews_later = |&it: &Group| self.asked(&store.objects, it).renews_later;
        ensure!(
            store.objects.asks.keys().any(renews_later) || !self.has_room(store, group, &asked.all),
            "a request waits though there is room"
        );
        Ok(())
    }

    /// Whether a group could surely have all this. Until a notice could end, it counts on nobody's pods to go.
    fn has_room(&self, store: &Store, group: Group, asked: &[i64]) -> bool {
        let now = self.step(store.now);
        let last_soon = store
            .site()
            .notice()
            .map_or(STEPS - 1, |it| self.step(store.now + hours(it)));
        let others = Vec::from_iter(
            others(store, group).map(|it| (self.granted(&it.1.record), charge(store, it))),
        );
        let mut held = Vec::from_iter(others.iter().map(|(_, charge)| *charge));
        let need_soon = asked[now..=last_soon].iter().copied().max().unwrap_or(0);
        (now..STEPS).all(|step| {
            for (held, (granted, _)) in held.iter_mut().zip(&others) {
                *held = granted[step].max(if step <= last_soon { *held } else { 0 });
            }
            let need = if step <= last_soon {
                need_soon
            } else {
                asked[step]
            };
            need == 0 || need + held.iter().sum::<i64>() <= budget(&store.objects)
        })
    }

    fn quota_is_in_force(&self, store: &Store, group: Group) -> Result<()> {
        let own = quota(&store.objects.namespaces[&group]);
        let hard = store.hard(group);
        let in_force = self.in_force(store, group);
        ensure!(
            hard[GPU] == Some(own),
            "the ResourceQuota is not what the namespace says"
        );
        ensure!(own <= in_force, "a quota stays open after its closing");
        let taken = others(store, group)
            .map(|it| charge(store, it))
            .sum::<i64>();
        ensure!(
            own == in_force || own + taken >= budget(&store.objects),
            "a quota stays shut though there is room"
        );
        let is_shut = self.asked(&store.objects, group).is_shut[self.step(store.now)];
        ensure!(
            !is_shut || hard[PODS] == Some(0),
            "pods can start while the loan is closed"
        );
        Ok(())
    }

    fn has_due_notices(&self, store: &Store, group: Group) -> Result<()> {
        let namespace = &store.objects.namespaces[&group];
        let Some(length) = store.site().notice().map(hours) else {
            ensure!(namespace.notices.is_empty(), "a notice runs for nothing");
            return Ok(());
        };
        let (_, overdue) = divide(&store.pods, group, due(namespace, store.now));
        ensure!(overdue.is_empty(), "a pod stays after its notice");
        let now = self.step(store.now);
        let granted = self.granted(&namespace.record);
        let asked = self.asked(&store.objects, group);
        let lent = |step: usize| i64::from(!asked.is_closed[step]) * granted[step];
        let used = store.used(group)[GPU];
        let cuts = namespace
            .notices
            .get(NAMES[GPU])
            .into_iter()
            .flat_map(Notice::cuts);
        let in_force = self.in_force(store, group);
        let tells = |amount| {
            cuts.clone()
                .any(|cut| cut.amount().map(|it| count(GPU, it)) <= Some(amount))
        };
        ensure!(used <= in_force || tells(in_force), "overuse has no notice");
        for closing in cuts
            .clone()
            .filter_map(|cut| cut.closing)
            .filter(|&it| it > store.now)
        {
            let step = self.step(closing);
            let is_near = closing <= store.now + length + SLACK;
            // New windows that wait apply by themselves, once all that is left of them only takes time away.
            let falls = lent(step) < lent(step - 1).max(used)
                || asked.all[step] < asked.all[step - 1].min(lent(step - 1));
            ensure!(is_near && falls, "a notice is early for nothing");
        }
        // The end of a term with no windows gets its notice only when it has come.
        let record = &namespace.record;
        let has_ended = record.dates.end() <= store.now && !record.open.is_about(NAMES[GPU]);
        // A shorter `reclaimAfter` brings no deadline forward.
        let is_from_before = |cut: &Cut| cut.since <= store.recent.last_surprise + SLACK;
        let was_foreseen = store.recent.last_surprise + length + SLACK <= store.now
            && !cuts.clone().any(|cut| {
                is_from_before(cut) && cut.deadline > store.now && cut.closing <= Some(store.now)
            });
        ensure!(
            used <= lent(now) || has_ended || !was_foreseen,
            "a pod outlasts a closing"
        );
        Ok(())
    }
}
