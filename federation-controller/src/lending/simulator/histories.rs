//! Makes up random stories. The numbers are small, so that groups often compete, and dates often meet.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

pub type Text = BoxedStrategy<String>;

/// Most rules matter only in a crowd. So three kinds of history each keep to one subject.
pub fn history() -> Text {
    prop_oneof![2 => anything(), 1 => cuts(), 1 => calendar(), 1 => race()].boxed()
}

/// Groups fill their grants with pods, and then the budget and the notice move.
fn cuts() -> Text {
    let pod = || {
        line([
            one_of(&["gpu=1", "gpu=2", "gpu=1", "gpu=3"]),
            one_of(&["", "", "", "", "pending=yes", "priority=1", "spare=yes"]),
            one_of(&["", "job=1", "job=2"]),
        ])
    };
    let busy = |group: &'static str| {
        let ask = line([
            word("ask"),
            word(group),
            one_of(&["gpu=4", "gpu=3", "gpu=5"]),
        ]);
        lines([ask, some(line([word("run"), word(group), pod()]), 1..5)])
    };
    let budget = || line([word("budget"), amount("gpu", 8)]);
    let change = prop_oneof![
    4 => budget(),
    3 => one_of(&["wait 30m", "wait 61m", "wait 2h"]),
    2 => one_of(&["budget notice=0h", "budget notice=3h", "recall notice=0h mem=1"]),
    1 => line([word("stop"), group()]),
    ];
    lines([
        one_of(&[
            "budget gpu=15 notice=1h",
            "budget gpu=15 notice=2h",
            "budget gpu=15 notice=1h metering=no",
        ]),
        busy("a"),
        busy("b"),
        rarely(busy("c")),
        budget(),
        some(change.boxed(), 1..5),
    ])
}

/// Groups have pods of many sorts and sizes. A cut comes, is eased step by step, and then takes some of them.
pub fn crowd() -> Text {
    let busy = |group: &'static str| {
        let pod = line([
            word("run"),
            word(group),
            one_of(&["gpu=1", "gpu=2", "gpu=3"]),
            rarely(word("pending=yes")),
            rarely(word("priority=1")),
            one_of(&["job=1", "job=2"]),
        ]);
        let pods = some(lines([pod, word("wait 1m")]), 1..5);
        lines([line([word("ask"), word(group), word("gpu=7")]), pods])
    };
    let budgets = |(cut, steps): (u8, u8)| {
        Vec::from_iter((cut..=cut + steps).map(|gpus| format!("budget gpu={gpus}"))).join("\n")
    };
    lines([
        word("budget gpu=21 notice=1h"),
        busy("a"),
        busy("b"),
        rarely(busy("c")),
        (2..8_u8, 0..4_u8).prop_map(budgets).boxed(),
        word("wait 61m"),
    ])
}

/// Groups book the same few hours, and use what they get.
fn calendar() -> Text {
    let dates = || {
        let dates = |(from, length)| format!("from={from:02}:00 until={:02}:00", from + length);
        (0..4, 1..3).prop_map(dates).boxed()
    };
    let booking = || {
        line([
            word("ask"),
            group(),
            one_of(&["gpu=2", "gpu=1", "gpu=3"]),
            dates(),
        ])
    };
    let change = prop_oneof![
    3 => booking(),
    4 => one_of(&["run a gpu=1 times=3\nrun b gpu=1 times=3\nwait 1h", "wait 30m"]),
    3 => one_of(&["budget gpu=4", "budget gpu=2", "budget gpu=0\nbudget gpu=3"]),
    1 => line([word("site"), group(), dates()]),
    ];
    lines([
        one_of(&["budget gpu=4 notice=1h", "budget gpu=3 notice=2h"]),
        some(lines([booking(), one_of(&["", "wait 1m"])]), 2..6),
        some(change.boxed(), 2..7),
    ])
}

/// One leader has stored a decision and has yet to act on it, while the other decides.
fn race() -> Text {
    let ask = |group| line([word("ask"), word(group), request()]);
    lines([
        word("budget gpu=4 notice=1h"),
        rarely(ask("a")),
        word("pause"),
        ask("a"),
        word("hear by=2\nstep a by=2 times=2"),
        rarely(lines([ask("a"), word("hear\nstep a times=2")])),
        ask("b"),
        one_of(&["hear", "restart", "hear requests"]),
        word("step b times=6"),
        one_of(&["step a by=2 times=2", "restart by=2\ndeliver"]),
        rarely(storm()),
    ])
}

/// Some groups ask and start pods, and then anything can happen.
fn anything() -> Text {
    let budget = line([
        one_of(&["budget gpu=6", "budget gpu=4", "budget gpu=9"]),
        one_of(&["notice=1h", "notice=2h", "notice=1h", "notice=0h", ""]),
        rarely(one_of(&["mem=4", "disk=4", "mem=6 disk=4"])),
        rarely(rarely(one_of(&["groups=2", "metering=no"]))),
    ]);
    let arrival = (group(), request(), vec(pod(), 0..3)).prop_map(|(group, request, pods)| {
        let runs = pods.iter().map(|pod| format!("\nrun {group} {pod}"));
        format!("ask {group} {request}{}", String::from_iter(runs))
    });
    let episode = prop_oneof![8 => event(), 1 => storm()];
    lines([
        budget,
        some(arrival.boxed(), 1..5),
        some(episode.boxed(), 1..9),
    ])
}

/// What the site, the federation or a group does, or time that passes.
fn event() -> Text {
    let of_group = |verb, rest| line([word(verb), group(), rest]);
    let edit = prop_oneof![
        3 => amount("gpu", 5),
        3 => dates(),
        2 => date("until"),
        1 => date("from"),
        1 => optional_amount("mem", 4),
        1 => optional_amount("disk", 4),
        2 => one_of(&["spent=yes", "spent=no", "unreadable=yes", "unreadable=no", "gpu=none"]),
    ];
    let policy = prop_oneof![
        dates(),
        date("until"),
        amount("outside", 2),
        optional_amount("gpu", 4)
    ];
    let budget = prop_oneof![
        7 => amount("gpu", 9),
        2 => optional_amount("mem", 6),
        1 => optional_amount("disk", 6),
        2 => one_of(&["notice=1h", "notice=0h", "notice=3h", "notice=none"]),
    ];
    let ends = one_of(&["delete", "park", "drop", "delete", "terminate"]);
    prop_oneof![
        4 => one_of(&["wait 1h", "wait 30m", "wait 2h", "wait 61m"]),
        6 => line([word("budget"), budget.boxed()]),
        3 => of_group("ask", request()),
        5 => of_group("ask", edit.boxed()),
        2 => of_group("site", policy.boxed()),
        2 => of_group("run", pod()),
        1 => of_group("stop", one_of(&["pod=1", "pod=2"])),
        1 => of_group("fill", amount("disk", 3)),
        2 => line([ends, group()]),
        1 => line([
            one_of(&["recall notice=0h", "recall notice=1h"]),
            prop_oneof![amount("gpu", 6), amount("mem", 6)].boxed(),
        ]),
    ]
    .boxed()
}

/// Two leaders take single steps on caches that are behind, and crash, while more events come.
fn storm() -> Text {
    let by = || one_of(&["", "by=2"]);
    let steps = || {
        let times = one_of(&["times=1", "times=2", "times=3", "times=5"]);
        (group(), times, by())
    };
    let edit = (steps(), request()).prop_map(|((group, times, by), request)| {
        format!("ask {group} {request}\nhear requests {by}\nstep {group} {times} {by}")
    });
    let cut = (steps(), amount("gpu", 6)).prop_map(|((group, times, by), amount)| {
        format!("budget {amount}\nhear {by}\nlist {by}\nstep {group} {times} {by}")
    });
    let kind = one_of(&["", "cluster", "requests", "namespaces", "quotas"]);
    let fault = prop_oneof![
        3 => event(),
        4 => edit,
        2 => cut,
        6 => steps().prop_map(|(group, times, by)| format!("step {group} {times} {by}")),
        2 => line([word("hear"), kind, by()]),
        3 => line([one_of(&["restart", "restart", "list", "publish"]), by()]),
        1 => word("deliver"),
        1 => line([word("touch"), group()]),
    ];
    lines([word("pause"), some(fault.boxed(), 2..14), word("resume")])
}

fn request() -> Text {
    let dates = prop_oneof![2 => word(""), 1 => date("until"), 3 => dates()];
    line([
        one_of(&["gpu=2", "gpu=3", "gpu=1", "gpu=4"]),
        dates.boxed(),
        rarely(amount("mem", 4)),
        rarely(rarely(amount("disk", 3))),
    ])
}

fn pod() -> Text {
    line([
        one_of(&["gpu=1", "gpu=2", "gpu=1 times=2", "gpu=3"]),
        rarely(amount("mem", 2)),
        rarely(one_of(&["pending=yes", "priority=1", "spare=yes"])),
        rarely(one_of(&["job=1", "job=2"])),
    ])
}

fn group() -> Text {
    one_of(&["a", "b", "c", "d"])
}

fn dates() -> Text {
    let dates = |(from, length)| format!("from={from:02}:00 until={:02}:00", from + length);
    (0..6, 1..5).prop_map(dates).boxed()
}

fn date(key: &'static str) -> Text {
    let date = (1..8).prop_map(move |hour| format!("{key}={hour:02}:00"));
    prop_oneof![5 => date, 1 => Just(format!("{key}=none"))].boxed()
}

pub fn amount(key: &'static str, most: u8) -> Text {
    let setting = move |amount| format!("{key}={amount}");
    (0..=most).prop_map(setting).boxed()
}

fn optional_amount(key: &'static str, most: u8) -> Text {
    prop_oneof![4 => amount(key, most), 1 => Just(format!("{key}=none"))].boxed()
}

pub fn rarely(text: Text) -> Text {
    prop_oneof![2 => word(""), 1 => text].boxed()
}

pub fn word(word: &str) -> Text {
    Just(word.to_owned()).boxed()
}

pub fn one_of(words: &'static [&'static str]) -> Text {
    select(words).prop_map(String::from).boxed()
}

pub fn line<const N: usize>(parts: [Text; N]) -> Text {
    let join = |parts: [String; N]| {
        Vec::from_iter(parts.iter().flat_map(|part| part.split_whitespace())).join(" ")
    };
    parts.prop_map(join).boxed()
}

pub fn lines<const N: usize>(parts: [Text; N]) -> Text {
    parts.prop_map(|parts| parts.join("\n")).boxed()
}

pub fn some(part: Text, number: std::ops::Range<usize>) -> Text {
    vec(part, number).prop_map(|parts| parts.join("\n")).boxed()
}
