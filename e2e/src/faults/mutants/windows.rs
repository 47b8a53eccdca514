//! The mutants of windows, closures and renewals. The simulator's random seasons have to catch each.

use super::{Mutant, Trial};

pub const MUTANTS: [Mutant; 8] = [
    Mutant {
        name: "a repeated hour is lent twice",
        edits: &[("plan/zone.rs", "if first < time {", "if false {")],
        trial: Trial::Seasons,
        complaint: "lacks what it asks for",
    },
    Mutant {
        name: "a skipped time is an hour early",
        edits: &[(
            "plan/zone.rs",
            "Ok(before) if is_skipped => self.change_after(before),",
            "Ok(before) if is_skipped => before,",
        )],
        trial: Trial::Seasons,
        complaint: "lacks what it asks for",
    },
    Mutant {
        name: "a window ends on its own day",
        edits: &[("lending/window.rs", "end + DAY - start", "DAY - start")],
        trial: Trial::Seasons,
        complaint: "a booking was lost",
    },
    Mutant {
        name: "a closure leaves the quota open",
        edits: &[(
            "lending/record.rs",
            "record.closed.extend(closures.at(now));",
            "",
        )],
        trial: Trial::Seasons,
        complaint: "a quota stays open after its closing",
    },
    Mutant {
        name: "a closing gets no notice ahead",
        edits: &[(
            "lending/closings.rs",
            "times.take(MOST_CHANGES)",
            "times.take(0)",
        )],
        trial: Trial::Seasons,
        complaint: "a pod outlasts a closing",
    },
    Mutant {
        name: "a late closing gets a short notice",
        edits: &[(
            "lending/closings.rs",
            "at(now.as_second() + 1).max(at(closing.as_second()) - length)",
            "at(closing.as_second()) - length",
        )],
        trial: Trial::Seasons,
        complaint: "a notice is too short",
    },
    Mutant {
        name: "new windows need no room",
        edits: &[(
            "lending/record.rs",
            "is_shortened && self.open.covers(&request.open, to_come)",
            "is_shortened",
        )],
        trial: Trial::Seasons,
        complaint: "a grant passed the budget",
    },
    Mutant {
        name: "spent hours never renew",
        edits: &[(
            "lending/request.rs",
            "renewal.unwrap_or(Timestamp::MAX).max(*until)",
            "Timestamp::MAX",
        )],
        trial: Trial::Seasons,
        complaint: "a booking was lost",
    },
];
