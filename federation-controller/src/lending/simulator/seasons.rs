//! Makes up random stories that run for days, with windows, closures and renewals. Each starts shortly before a trap of the calendar.

use k8s_openapi::jiff::ToSpan;
use k8s_openapi::jiff::civil::Date;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};

use super::histories::{Text, amount, line, lines, one_of, rarely, some, word};

/// Lord Howe changes by half an hour, Havana and Santiago at midnight, and Kolkata never. The dates are past, so that no new law moves them.
const STARTS: [(&str, &str); 11] = [
    ("America/Chicago", "2024-03-08"),
    ("America/Chicago", "2024-10-31"),
    ("Europe/Berlin", "2024-03-29"),
    ("Australia/Lord_Howe", "2024-04-05"),
    ("Australia/Lord_Howe", "2024-10-04"),
    ("America/Havana", "2024-03-08"),
    ("America/Havana", "2024-10-31"),
    ("America/Santiago", "2024-04-05"),
    ("Asia/Kolkata", "2024-02-27"),
    ("Asia/Kolkata", "2024-12-30"),
    ("none", "2024-02-28"),
];
/// Most lie in or beside an hour that some change of the clocks skips or repeats.
const TIMES: [&str; 9] = [
    "00:00", "00:30", "01:30", "02:00", "02:30", "03:00", "08:00", "18:00", "23:30",
];

pub fn history() -> Text {
    let from_start = |(zone, first): (&str, &str)| {
        let day = first.parse().unwrap();
        lines([
            word(&format!("season {first}")),
            line([
                word(&format!("budget zone={zone}")),
                one_of(&["gpu=2", "gpu=4", "gpu=3"]),
                one_of(&[
                    "notice=1h",
                    "notice=1h",
                    "notice=3h",
                    "notice=0h",
                    "notice=30h",
                    "",
                ]),
                rarely(rarely(windows("open", day))),
            ]),
            some(request(day), 2..5),
            some(prop_oneof![9 => event(day), 1 => storm(day)].boxed(), 3..12),
        ])
    };
    select(&STARTS[..]).prop_flat_map(from_start).boxed()
}

fn event(day: Date) -> Text {
    let of_group = |verb, rest| line([word(verb), group(), rest]);
    let waits = one_of(&["wait 30m", "wait 5h", "wait 11h", "wait 19h", "wait 61m"]);
    prop_oneof![
        9 => lines([word("run a gpu=1 times=2\nrun b gpu=1 times=2\nrun c gpu=2"), waits.clone()]),
        1 => lines([word("pause"), waits, word("restart\nresume")]),
        3 => request(day),
        1 => of_group("ask", one_of(&["open=none", "last=none", "spent=no"])),
        2 => of_group("ask", one_of(&["spent=yes renew=1", "spent=yes renew=3", "spent=yes renew=12"])),
        2 => of_group("site", prop_oneof![windows("open", day), windows("closed", day), amount("outside", 1)].boxed()),
        3 => line([word("budget"), prop_oneof![3 => windows("closed", day), 1 => windows("open", day), 1 => word("open=none closed=none")].boxed()]),
        2 => line([word("budget"), prop_oneof![2 => amount("gpu", 5), 1 => one_of(&["notice=2h", "notice=none"])].boxed()]),
        1 => one_of(&["budget zone=Asia/Tokyo", "budget zone=none", "restart"]),
        1 => line([word("drop"), group()]),
    ]
    .boxed()
}

/// Two leaders decide on caches that are behind.
fn storm(day: Date) -> Text {
    let by = || one_of(&["", "by=2"]);
    let steps = line([
        word("step"),
        group(),
        one_of(&["times=2", "times=3", "times=5"]),
        by(),
    ]);
    let fault = prop_oneof![
        3 => lines([request(day), line([word("hear requests"), by()])]),
        5 => steps,
        1 => line([one_of(&["hear", "restart", "publish"]), by()]),
        1 => word("deliver"),
    ];
    lines([word("pause"), some(fault.boxed(), 2..10), word("resume")])
}

fn request(day: Date) -> Text {
    let dates = days(day).prop_map(|(first, last)| format!("first={first} last={last}"));
    line([
        word("ask"),
        group(),
        one_of(&["gpu=2", "gpu=2", "gpu=1", "gpu=3"]),
        prop_oneof![4 => windows("open", day), 1 => word("")].boxed(),
        rarely(dates.boxed()),
    ])
}

fn group() -> Text {
    one_of(&["a", "b", "c"])
}

fn days(day: Date) -> impl Strategy<Value = (Date, Date)> {
    (0..4, 0..4).prop_map(move |(first, more): (i32, i32)| {
        (day + first.days(), day + (first + more).days())
    })
}

fn windows(key: &'static str, day: Date) -> Text {
    let weekdays = subsequence(&["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"][..], 1..5);
    let weekdays = weekdays.prop_map(|days| days.join("+"));
    let times = || {
        (select(&TIMES[..]), select(&TIMES[..])).prop_map(|(start, end)| format!("{start}-{end}"))
    };
    let dates = || days(day).prop_map(|(first, last)| format!("{first}..{last}"));
    let when = prop_oneof![
        3 => (weekdays, times()).prop_map(|(days, times)| format!("{days}/{times}")),
        2 => times(),
        1 => dates(),
        1 => dates().prop_map(|dates| format!("{dates}/08:00-02:30")),
    ];
    let window = (when, one_of(&["", "/gpu"])).prop_map(|(when, about)| when + &about);
    prop::collection::vec(window, 1..3)
        .prop_map(move |all| format!("{key}={}", all.join(",")))
        .boxed()
}
