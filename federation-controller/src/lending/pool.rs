//! Pods are whole, so an even share often leaves room that its group cannot use. That room is pooled, and saves other pods.

use k8s_openapi::jiff::Timestamp;

use super::level::{Range, level};
use super::victims::victims;
use crate::api::Resources;
use crate::plan::observed::Workload;

pub struct Member<'a> {
    pub workload: Option<&'a Workload>,
    pub granted: Resources,
    /// What its pods have to fit. It starts as the even share, and ends as the group's cap.
    pub share: Resources,
    /// What it keeps even if it cannot use it.
    pub floor: Resources,
}

/// Moves the shares of the `contested` resources until no pod is marked to go that would fit beside those that stay.
pub fn share_out(members: &mut [Member<'_>], contested: &Resources, now: Timestamp) {
    let even: Vec<_> = members.iter().map(|member| member.share.clone()).collect();
    let none = Workload::default();
    let all: Vec<_> = members
        .iter()
        .map(|member| member.workload.unwrap_or(&none))
        .collect();
    let started: Vec<_> = all.iter().map(|workload| workload.started()).collect();
    let started: Vec<_> = started.iter().collect();

    // No running pod goes so that another group can keep one that never ran.
    let mut pool = Pool {
        members,
        contested,
        now,
    };
    let first = if pool.losers(&started).is_empty() {
        &all
    } else {
        &started
    };
    for (index, workload) in first.iter().enumerate() {
        pool.keep(index, workload, &Resources::default());
    }
    pool.take_turns(first);
    pool.take_turns(&all);

    let losers = pool.losers(&all);
    pool.hand_out(|index, member| {
        if losers.contains(&index) {
            member.share.clone()
        } else {
            even[index].clone()
        }
    });
    // Caps never fall when a cut is eased. So among several losers the rest is nobody's, until it is known whose pod it can save.
    if losers.len() <= 1 {
        pool.hand_out(|index, member| {
            if losers.contains(&index) {
                member.granted.clone()
            } else {
                member.share.clone()
            }
        });
        pool.hand_out(|_, member| member.granted.clone());
    }
}

struct Pool<'a, 'b> {
    members: &'a mut [Member<'b>],
    /// The budget of each resource that is pooled.
    contested: &'a Resources,
    now: Timestamp,
}

impl Pool<'_, '_> {
    fn left(&self) -> Resources {
        self.contested
            .less(&self.members.iter().map(|member| &member.share).sum())
    }

    /// A member's share with so much more, up to its grant.
    fn with_more(&self, index: usize, more: &Resources) -> Resources {
        let member = &self.members[index];
        let mut room = member.share.clone();
        room.add(more);
        room.retain(|name, _| member.share.contains_key(name));
        room.lower_to(&member.granted);
        room
    }

    /// Offers a member more room. Its pods take what they can use, and the rest of its share goes to the pool.
    fn keep(&mut self, index: usize, workload: &Workload, more: &Resources) {
        let room = self.with_more(index, more);
        let staying = victims(workload, &room, self.now).staying;
        let member = &mut self.members[index];
        for name in self.contested.keys() {
            let kept = staying.amount(name).min(room.amount(name));
            member
                .share
                .insert(name.clone(), kept.max(member.floor.amount(name)));
        }
    }

    /// The members that lose a pod which more room would save. The one with the oldest such pod is first.
    fn losers(&self, workloads: &[&Workload]) -> Vec<usize> {
        let mut losers = Vec::new();
        for (index, workload) in workloads.iter().enumerate() {
            let share = &self.members[index].share;
            let most = self.with_more(
                index,
                &self.members[index]
                    .granted
                    .only(|name| self.contested.contains_key(name.as_str())),
            );
            let mut wanted = victims(workload, &most, self.now).staying;
            wanted.lower_to(&most);
            if !share.covers(&wanted) {
                let going = victims(workload, share, self.now).evicted;
                let oldest = going.iter().map(|pod| pod.age()).min();
                losers.push((oldest.is_none(), oldest, index));
            }
        }
        losers.sort();
        losers.into_iter().map(|(.., index)| index).collect()
    }

    /// Offers the pool to each loser in turn, until a whole round changes nothing.
    fn take_turns(&mut self, workloads: &[&Workload]) {
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            let mut left = self.left();
            for index in self.losers(workloads) {
                let before = self.members[index].share.clone();
                self.keep(index, workloads[index], &left);
                let after = &self.members[index].share;
                has_changed |= *after != before;
                for (name, left) in left.iter_mut() {
                    *left = *left + before.amount(name) - after.amount(name);
                }
            }
        }
    }

    /// Gives what is left evenly, to each member up to its `most`.
    fn hand_out(&mut self, most: impl Fn(usize, &Member<'_>) -> Resources) {
        let mosts: Vec<_> = self
            .members
            .iter()
            .enumerate()
            .map(|(index, member)| most(index, member))
            .collect();
        for (name, &limit) in self.contested.iter() {
            let range = |(member, most): (&Member<'_>, &Resources)| Range {
                least: member.share.amount(name),
                most: most.amount(name).max(member.share.amount(name)),
            };
            let ranges: Vec<_> = self.members.iter().zip(&mosts).map(range).collect();
            for (member, share) in self.members.iter_mut().zip(level(name, &ranges, limit)) {
                member.share.insert(name.clone(), share);
            }
        }
    }
}
