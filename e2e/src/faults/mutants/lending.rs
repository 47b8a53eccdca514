//! The mutants of `lending/`. Each breaks one rule, and the simulator's random histories have to catch it.

use super::{Mutant, Trial};

pub const MUTANTS: [Mutant; 46] = [
    Mutant {
        name: "a request takes others' grants",
        edits: &[(
            "lending/fit.rs",
            "self.sum.all.promised.only(span).minus(&self.own.promised)",
            "Schedule::default()",
        )],
        trial: Trial::Histories,
        complaint: "a grant passed the budget",
    },
    Mutant {
        name: "a request takes others' use",
        edits: &[("lending/fit.rs", "held.peak()", "Amount::ZERO")],
        trial: Trial::Histories,
        complaint: "a grant passed the budget",
    },
    Mutant {
        name: "a cap frees room for newcomers",
        edits: &[(
            "lending/entry.rs",
            "budget.cost(resource, &record.granted(resource), now)",
            "budget.cost(resource, &record.cap.get(resource).map_or(record.granted(resource), |&cap| record.granted(resource).min(&Schedule::constant(cap))), now)",
        )],
        trial: Trial::Histories,
        complaint: "a grant passed the budget",
    },
    Mutant {
        name: "an end is counted on where nothing is evicted",
        edits: &[(
            "lending/budget.rs",
            "granted.since(now).never_falling()",
            "granted.since(now)",
        )],
        trial: Trial::Histories,
        complaint: "the offered start is not the first that fits",
    },
    Mutant {
        name: "a quota opens beside others' pods",
        edits: &[(
            "lending/fit.rs",
            "beside_quotas.min(beside_use.max(used))",
            "beside_quotas",
        )],
        trial: Trial::Histories,
        complaint: "a quota opened on hardware that is not free",
    },
    Mutant {
        name: "a lower budget cuts nothing",
        edits: &[(
            "lending/cuts.rs",
            "all.allowed > limit.max(all.unyielding)",
            "false",
        )],
        trial: Trial::Histories,
        complaint: "what is in force is over the budget",
    },
    Mutant {
        name: "a lower budget cuts without reclaimAfter",
        edits: &[("lending/cuts.rs", "book.budget.cuts", "true")],
        trial: Trial::Histories,
        complaint: "a grant was cut without reclaimAfter",
    },
    Mutant {
        name: "spent hours keep the grant",
        edits: &[(
            "lending/request.rs",
            "self.spent.get(resource).copied().map(Dates::since)",
            "None",
        )],
        trial: Trial::Histories,
        complaint: "a request waits though there is room",
    },
    Mutant {
        name: "freed room wakes nobody",
        edits: &[("lending/book.rs", "has_freed(old, new, self.now)", "false")],
        trial: Trial::Histories,
        complaint: "a request waits though there is room",
    },
    Mutant {
        name: "a cut is made before it is stored",
        edits: &[(
            "lending/decision.rs",
            "entry.reservation.as_ref().map(|stored| &stored.record)",
            "entry.decided.as_deref()",
        )],
        trial: Trial::Histories,
        complaint: "a decision was acted on before it was stored",
    },
    Mutant {
        name: "a successor forgets reservations",
        edits: &[("lending/reservations.rs", "!has_landed", "false")],
        trial: Trial::Histories,
        complaint: "a grant passed the budget",
    },
    Mutant {
        name: "a reservation replaces the one before",
        edits: &[(
            "lending/reservations.rs",
            "merged(earlier, record)",
            "record.clone()",
        )],
        trial: Trial::Histories,
        complaint: "a grant passed the budget",
    },
    Mutant {
        name: "a cut is never eased",
        edits: &[(
            "lending/cuts.rs",
            "all.allowed < limit.min(all.granted)",
            "false",
        )],
        trial: Trial::Histories,
        complaint: "a pod is marked to go that would fit",
    },
    Mutant {
        name: "a cap falls when a cut is eased",
        edits: &[(
            "lending/pool.rs",
            "kept.max(member.floor.amount(name))",
            "kept",
        )],
        trial: Trial::Crowds,
        complaint: "a cap fell when there was more room",
    },
    Mutant {
        name: "a notice does not shrink",
        edits: &[(
            "lending/notice.rs",
            "cut.amount().unwrap_or(granted).max(granted)",
            "cut.amount().unwrap_or(granted)",
        )],
        trial: Trial::Histories,
        complaint: "a notice is early for nothing",
    },
    Mutant {
        name: "a booking that was sent back has no priority",
        edits: &[(
            "lending/allocate.rs",
            "(sent_back.is_none(), made, entry.turn, group)",
            "(true, made.filter(|_| false), entry.turn, group)",
        )],
        trial: Trial::Histories,
        complaint: "a younger request was served first",
    },
    Mutant {
        name: "a deleted namespace loses its turn",
        edits: &[(
            "lending/book.rs",
            "(news.created, arrival)",
            "(Timestamp::MIN, arrival)",
        )],
        trial: Trial::Histories,
        complaint: "a younger request was served first",
    },
    Mutant {
        name: "a move that waits loses the old dates",
        edits: &[(
            "lending/record.rs",
            "self.dates.within(request.binding_dates)",
            "self.dates.within(request.dates)",
        )],
        trial: Trial::Histories,
        complaint: "new dates did not come in one step",
    },
    Mutant {
        name: "the site's dates wait too",
        edits: &[(
            "lending/record.rs",
            "self.dates.within(request.binding_dates)",
            "self.dates",
        )],
        trial: Trial::Histories,
        complaint: "a group keeps what it has given up",
    },
    Mutant {
        name: "new dates come in parts",
        edits: &[(
            "lending/grant.rs",
            "!kept.has_times_of(request) && kept.is_booked()",
            "false",
        )],
        trial: Trial::Histories,
        complaint: "new dates did not come in one step",
    },
    Mutant {
        name: "a raise comes only as a whole",
        edits: &[(
            "lending/grant.rs",
            "!kept.has_times_of(request) && kept.is_booked()",
            "true",
        )],
        trial: Trial::Histories,
        complaint: "a request waits though there is room",
    },
    Mutant {
        name: "a shorter term waits",
        edits: &[("lending/record.rs", "self.dates.covers(to_come)", "false")],
        trial: Trial::Histories,
        complaint: "a group keeps what it has given up",
    },
    Mutant {
        name: "a lower amount waits",
        edits: &[(
            "lending/record.rs",
            "request.amount(name, outside).unwrap_or(granted.peak())",
            "granted.peak()",
        )],
        trial: Trial::Histories,
        complaint: "a group keeps what it has given up",
    },
    Mutant {
        name: "no booking gives way",
        edits: &[("lending/allocate.rs", "give_way::send_back(book)", "()")],
        trial: Trial::Histories,
        complaint: "a booking stands that the budget cannot hold",
    },
    Mutant {
        name: "the oldest booking gives way",
        edits: &[(
            "lending/give_way.rs",
            "bookings.sort_by_key(|&(made, group, ..)| (made, group))",
            "bookings.sort_by_key(|&(made, group, ..)| std::cmp::Reverse((made, group)))",
        )],
        trial: Trial::Histories,
        complaint: "a booking was sent back that fits",
    },
    Mutant {
        name: "a notice is dated back",
        edits: &[(
            "lending/notice.rs",
            "at(book.now.as_second() + 1)",
            "at(book.now.as_second() - 60)",
        )],
        trial: Trial::Histories,
        complaint: "a notice is too short",
    },
    Mutant {
        name: "a shorter reclaimAfter hurries a notice",
        edits: &[(
            "lending/notice.rs",
            "cut.deadline.max(cut.since + length)",
            "cut.since + length",
        )],
        trial: Trial::Histories,
        complaint: "a notice is too short",
    },
    Mutant {
        name: "a longer reclaimAfter postpones nothing",
        edits: &[(
            "lending/notice.rs",
            "cut.deadline.max(cut.since + length)",
            "cut.deadline",
        )],
        trial: Trial::Histories,
        complaint: "a pod went before its notice had ended",
    },
    Mutant {
        name: "a recall hurries nothing",
        edits: &[(
            "lending/notice.rs",
            "cut.deadline.min(recall.deadline)",
            "cut.deadline",
        )],
        trial: Trial::Histories,
        complaint: "a recall left a deadline",
    },
    Mutant {
        name: "a recall hurries every resource",
        edits: &[(
            "lending/notice.rs",
            "budget.recalls.get(self.resource)",
            "budget.recalls.values().next()",
        )],
        trial: Trial::Histories,
        complaint: "a notice is too short",
    },
    Mutant {
        name: "no notice is early",
        edits: &[(
            "lending/notice.rs",
            "book.handovers.contains(&(end, resource.into()))",
            "false",
        )],
        trial: Trial::Histories,
        complaint: "a booking starts late",
    },
    Mutant {
        name: "a notice is early though there is room",
        edits: &[("lending/sums.rs", "held + booked > budget", "true")],
        trial: Trial::Histories,
        complaint: "a notice is early for nothing",
    },
    Mutant {
        name: "a loan leaves no time for its notice",
        edits: &[(
            "lending/fit.rs",
            "beyond(&need, &self.own.decided).only(soon).peak()",
            "Amount::ZERO",
        )],
        trial: Trial::Histories,
        complaint: "a booking starts late",
    },
    Mutant {
        name: "an unreadable term is granted",
        edits: &[(
            "lending/request.rs",
            "unreadable_term(written, now)",
            "unreadable_term(written, now).filter(|_| false)",
        )],
        trial: Trial::Histories,
        complaint: "a group that may get nothing new got more",
    },
    Mutant {
        name: "a booking hides its cut",
        edits: &[("lending/annotations.rs", "quota.lower_to(&self.cap)", "()")],
        trial: Trial::Histories,
        complaint: "the booking shows what is not in force",
    },
    Mutant {
        name: "a status hides a cut",
        edits: &[(
            "lending/decision.rs",
            "self.cut_of(record)",
            "self.cut_of(record).filter(|_| false)",
        )],
        trial: Trial::Histories,
        complaint: "the status is wrong about waiting",
    },
    Mutant {
        name: "a later start is offered than fits",
        edits: &[(
            "lending/fit.rs",
            "start.max(when.end())",
            "start.max(when.end().checked_add(Duration::from_hours(1)).unwrap_or(Timestamp::MAX))",
        )],
        trial: Trial::Histories,
        complaint: "the offered start is not the first that fits",
    },
    Mutant {
        name: "what is unused is not cut first",
        edits: &[(
            "lending/cuts.rs",
            "[granted, counted, counted, Amount::ZERO]",
            "[granted, granted, granted, Amount::ZERO]",
        )],
        trial: Trial::Histories,
        complaint: "a cut is not even",
    },
    Mutant {
        name: "pods that never ran are not cut first",
        edits: &[(
            "plan/observed/active_pod.rs",
            "pod.started.is_some()",
            "pod.started.is_some() || pod.grace >= 0",
        )],
        trial: Trial::Histories,
        complaint: "a running pod goes for one that never ran",
    },
    Mutant {
        name: "there is no pool",
        edits: &[("lending/cuts.rs", "!contested.is_empty()", "false")],
        trial: Trial::Histories,
        complaint: "the pool went to the wrong pods",
    },
    Mutant {
        name: "the pool saves the newest pod",
        edits: &[(
            "lending/pool.rs",
            "losers.sort()",
            "losers.sort_by(|a, b| b.cmp(a))",
        )],
        trial: Trial::Histories,
        complaint: "the pool went to the wrong pods",
    },
    Mutant {
        name: "spare pods keep their room",
        edits: &[("lending/victims.rs", "pod.is_spare", "false")],
        trial: Trial::Histories,
        complaint: "the wrong pods went",
    },
    Mutant {
        name: "pods that never ran keep their room",
        edits: &[("lending/victims.rs", "pod.started.is_none(),", "false,")],
        trial: Trial::Crowds,
        complaint: "the wrong pods went",
    },
    Mutant {
        name: "priority does not count",
        edits: &[("lending/victims.rs", "Reverse(pod.priority)", "Reverse(0)")],
        trial: Trial::Histories,
        complaint: "the wrong pods went",
    },
    Mutant {
        name: "a workload is split",
        edits: &[("lending/victims.rs", "places[pod.workload()]", "0")],
        trial: Trial::Crowds,
        complaint: "a pod is marked to go that would fit",
    },
    Mutant {
        name: "the newest pod stays",
        edits: &[(
            "lending/victims.rs",
            "pods.sort_by_key(|pod| (pod.age(), &pod.name))",
            "pods.sort_by_key(|pod| Reverse(pod.age()))",
        )],
        trial: Trial::Histories,
        complaint: "the wrong pods went",
    },
];
