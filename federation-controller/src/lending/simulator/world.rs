//! Plays a story. After each line the controller works until it is at rest, unless the story has paused it.

use std::collections::BTreeSet;
use std::mem::take;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::jiff::{SignedDuration, Timestamp};

use super::check::{self, Facts, Season};
use super::expect::expect;
use super::line::{self, Line};
use super::replica::{KINDS, Replica};
use super::specs::{Ask, Span};
use super::store::{Pod, Store, Write};
use super::units::{DISK, GPU, Group, LENT, NAMES, PODS, hours};
use crate::lending::Cause;
use crate::plan::calendar::at;
use crate::plan::observed::Recall;

/// Against a controller that never comes to rest.
const MOST_STEPS: usize = 400;
/// After this long no reservation is honoured.
const EXPIRY: Duration = Duration::from_secs(30);

pub struct World {
    pub store: Store,
    /// The second is there only while the story is paused.
    pub replicas: Vec<Replica>,
    is_paused: bool,
    /// The writes that a replica had sent when it crashed. They may still land.
    late: Vec<(Group, Write)>,
    /// The groups that have been reconciled since the last line that changed something.
    pub reconciled: BTreeSet<Group>,
    pods_made: i64,
}

pub fn play(story: &str) -> Result<()> {
    let store = Store::new();
    let mut world = World {
        replicas: vec![Replica::start(&store)],
        store,
        is_paused: false,
        late: Vec::new(),
        reconciled: BTreeSet::new(),
        pods_made: 0,
    };
    for (index, text) in story.lines().enumerate() {
        let mut line = Line::new(text);
        let played = world.play(&mut line).and_then(|()| line.finish());
        played.with_context(|| format!("line {}, \"{text}\"", index + 1))?;
    }
    world.resume().context("at the end")?;
    world.restart(0).context("at a restart after the end")
}

impl World {
    fn play(&mut self, line: &mut Line<'_>) -> Result<()> {
        let Some(verb) = line.word() else {
            return Ok(());
        };
        let by = usize::from(line.get("by", line::number)? == Some(2));
        if by == self.replicas.len() {
            ensure!(self.is_paused, "a second leader needs a pause");
            self.replicas.push(Replica::start(&self.store));
        }
        match verb {
            "at" => {
                self.wait_until(line::time(line.word().context("a time is missing")?)?)?;
                self.play(line)?;
            }
            "wait" => {
                let length: SignedDuration = line.word().context("a length is missing")?.parse()?;
                self.wait_until(self.store.now + length)?;
            }
            "season" => {
                let day = line.word().context("a day is missing")?;
                self.store.now = format!("{day}T00:00Z").parse()?;
                self.store.season = Some(Season::new(self.store.now));
            }
            "expect" => expect(self, line)?,
            "pause" => {
                self.is_paused = true;
                self.store.recent.is_disturbed = true;
            }
            "resume" => self.resume()?,
            "restart" => self.restart(by)?,
            "step" => {
                let group = line.group()?;
                for _ in 0..line.get("times", line::number)?.unwrap_or(1) {
                    self.replicas[by].step(&mut self.store, group)?;
                }
            }
            "hear" => {
                let named = line.word();
                for kind in KINDS
                    .iter()
                    .filter(|kind| named.is_none_or(|it| it == **kind))
                {
                    self.replicas[by].hear(&self.store, kind, None);
                }
            }
            "list" => {
                self.replicas[by].serve_cut(&self.store);
            }
            "publish" => self.replicas[by].publish(&mut self.store),
            "deliver" => {
                for (group, write) in take(&mut self.late) {
                    self.store.write(group, write)?;
                }
            }
            _ => self.play_edit(verb, line)?,
        }
        Ok(())
    }

    fn play_edit(&mut self, verb: &str, line: &mut Line<'_>) -> Result<()> {
        self.reconciled.clear();
        let before = Facts::of(&self.store);
        match verb {
            "budget" | "recall" => self.edit_budget(verb == "recall", line)?,
            _ => self.edit_group(verb, line.group()?, line)?,
        }
        self.store.recent.remember(&self.store.objects);
        if !["run", "stop"].contains(&verb) {
            self.store.recent.last_surprise = self.store.now;
        }
        if self.is_paused {
            return Ok(());
        }
        self.store.recent.keep_only_the_last();
        self.settle()?;
        match verb {
            _ if self.store.season.is_some() => Ok(()),
            "budget" => check::new_budget(&before, &Facts::of(&self.store)),
            "recall" => check::recall(&before, &self.store),
            "delete" | "drop" => check::turns(&before, &Facts::of(&self.store)),
            _ => Ok(()),
        }
    }

    fn edit_budget(&mut self, is_recall: bool, line: &mut Line<'_>) -> Result<()> {
        let mut site = self.store.site().clone();
        line.set("notice", &mut site.reclaim_after, line::length)?;
        line.set("groups", &mut site.max_groups, line::number)?;
        line.set("zone", &mut site.zone, line::text)?;
        site.timetable.edit(line)?;
        if let Some(is_metered) = line.get("metering", line::yes)? {
            site.is_unmetered = !is_metered;
        }
        if is_recall {
            let amounts = line.amounts()?;
            let as_of = at(self.store.now.as_second() + 1);
            let deadline = as_of + hours(site.reclaim_after.context("a notice is missing")?);
            for resource in LENT.into_iter().filter(|&it| amounts[it].is_some()) {
                site.budget[resource] = amounts[resource];
                site.recalls
                    .insert(NAMES[resource].into(), Recall { as_of, deadline });
            }
        } else {
            line.set_amounts(&mut site.budget)?;
        }
        self.store.recent.has_new_budget = true;
        self.store.recent.is_disturbed |= !self.store.objects.namespaces.is_empty();
        self.store.set_site(site);
        Ok(())
    }

    /// What the API server would refuse is left out in silence.
    fn edit_group(&mut self, verb: &str, group: Group, line: &mut Line<'_>) -> Result<()> {
        let store = &mut self.store;
        match verb {
            "ask" => {
                let new = Ask {
                    created: store.next_version(),
                    ..Ask::default()
                };
                let mut ask = store.objects.asks.get(&group).map_or(new, |ask| **ask);
                line.set_amounts(&mut ask.quota)?;
                let is_valid = edit_span(&mut ask.span, line)? & ask.timetable.edit(line)?;
                if let Some(is_spent) = line.get("spent", line::yes)? {
                    ask.spent_at = is_spent.then_some(store.now);
                }
                ask.is_unreadable = line
                    .get("unreadable", line::yes)?
                    .unwrap_or(ask.is_unreadable);
                if is_valid {
                    store.objects.asks.insert(group, ask.into());
                }
            }
            "site" => {
                let mut site = store.site().clone();
                let policy = site.policies.entry(group).or_default();
                line.set_amounts(&mut policy.quota)?;
                line.set("outside", &mut policy.outside, line::number)?;
                if edit_span(&mut policy.span, line)? & policy.timetable.edit(line)? {
                    store.set_site(site);
                }
            }
            "park" => {
                store.objects.asks.remove(&group);
            }
            "drop" => {
                store.objects.asks.remove(&group);
                store.delete_namespace(group);
            }
            "delete" => store.delete_namespace(group),
            "terminate" => {
                store.recent.is_disturbed = true;
                store.edit_namespace(group, |namespace| namespace.is_terminating = true);
                if line.get("quota", line::yes)? == Some(false) {
                    store.objects.quotas.remove(&group);
                }
            }
            "touch" => store.edit_namespace(group, |_| {}),
            "run" => self.run(group, line)?,
            "stop" => {
                let place = line.get("pod", line::number)?.unwrap_or(1) as usize - 1;
                let stopped = store.pods_of(group).nth(place).map(|pod| pod.number);
                store.pods.retain(|pod| Some(pod.number) != stopped);
            }
            "fill" => {
                let filled = line.get("disk", line::number)?.context("disk is missing")?;
                let more = (filled - store.used(group)[DISK]).max(0);
                if store.admits(group, [0, 0, more, 0]) {
                    store.volumes.insert(group, filled);
                }
            }
            _ => bail!("{verb} is no verb"),
        }
        self.store.recount(group);
        Ok(())
    }

    fn run(&mut self, group: Group, line: &mut Line<'_>) -> Result<()> {
        let mut pod = Pod {
            group,
            holds: line.amounts()?.map(Option::unwrap_or_default),
            alternative: line.get("or-gpu", line::number)?.unwrap_or(0),
            is_pending: line.get("pending", line::yes)?.unwrap_or(false),
            is_spare: line.get("spare", line::yes)?.unwrap_or(false),
            priority: line.get("priority", line::number)?.unwrap_or(0),
            ..Pod::default()
        };
        line.set("job", &mut pod.job, line::number)?;
        pod.holds[PODS] = 1;
        let mut charge = pod.holds;
        charge[GPU] += pod.alternative;
        for _ in 0..line.get("times", line::number)?.unwrap_or(1) {
            if self.store.admits(group, charge) {
                self.pods_made += 1;
                pod.number = self.pods_made;
                self.store.pods.push(pod.clone());
            }
        }
        Ok(())
    }

    /// A controller that is not paused wakes on the way whenever it has asked to.
    fn wait_until(&mut self, end: Timestamp) -> Result<()> {
        ensure!(end >= self.store.now, "that time has passed");
        while self.store.now < end {
            let timers = self.replicas[0].timers.values().copied();
            let next = timers.filter(|&time| !self.is_paused && time > self.store.now);
            let step = self
                .store
                .season
                .as_ref()
                .map(|season| season.next_step(self.store.now));
            let next = next.chain(step).fold(end, Timestamp::min);
            let passed = next.duration_since(self.store.now).unsigned_abs();
            self.store.now = next;
            // No write is that late.
            self.late.clear();
            for replica in &mut self.replicas {
                replica.abandon();
                replica.instant += passed;
                let due = replica.timers.iter().filter(|(_, time)| **time <= next);
                replica.woken.extend(due.map(|(group, _)| group));
            }
            if !self.is_paused {
                self.settle()?;
            }
        }
        Ok(())
    }

    fn restart(&mut self, by: usize) -> Result<()> {
        let mut old = std::mem::replace(&mut self.replicas[by], Replica::start(&self.store));
        if self.is_paused {
            self.late.extend(old.abandon());
            return Ok(());
        }
        let writes = self.store.writes;
        self.settle()?;
        if Facts::of(&self.store).has_terminating() {
            return Ok(());
        }
        ensure!(self.store.writes == writes, "a restart changed something");
        for (group, decision) in &self.replicas[0].reported {
            // A new group can lack both room and a place, and is then told of either.
            let cause = decision.waiting.as_ref().map(|waiting| &waiting.cause);
            ensure!(
                decision.waiting == old.reported[group].waiting
                    || matches!(cause, Some(Cause::MaxGroups(_))),
                "a restart changed what {group} waits for"
            );
        }
        Ok(())
    }

    /// The second leader steps down, and the writes that have not landed never will.
    fn resume(&mut self) -> Result<()> {
        self.replicas.truncate(1);
        self.late.clear();
        if take(&mut self.is_paused) {
            self.store.recent.last_surprise = self.store.now;
            self.settle()?;
        }
        Ok(())
    }

    fn settle(&mut self) -> Result<()> {
        let replica = &mut self.replicas[0];
        let store = &mut self.store;
        for _ in 0..MOST_STEPS {
            for kind in KINDS {
                replica.hear(store, kind, None);
            }
            if let Some(&group) = replica.woken.first() {
                self.reconciled.insert(group);
                replica.step(store, group)?;
                replica.serve_cut(store);
                continue;
            }
            replica.publish(store);
            if replica.serve_cut(store) || !replica.woken.is_empty() {
                continue;
            }
            if !replica.book.has_reservations() {
                store.recent.forget(&store.objects);
                return match &store.season {
                    Some(season) => season.rest(store, replica),
                    None => check::rest(store, replica),
                };
            }
            // Only this clock moves, so that the story's times stay as they are written.
            replica.instant += EXPIRY;
        }
        bail!("the controller never comes to rest")
    }
}

/// Says whether the term still starts before it ends.
fn edit_span(span: &mut Span, line: &mut Line<'_>) -> Result<bool> {
    line.set("from", &mut span.from, line::date)?;
    line.set("until", &mut span.until, line::date)?;
    Ok(span.from.is_none() || span.start() < span.end())
}
