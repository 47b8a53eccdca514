//! The value of the mark that the site's `suspend` leaves on a `Cluster` and on a namespace.

/// What ends a suspension that has the mark. The greater one is the stronger.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Hold {
    /// `resume`, or `suspended: false` on the same entry.
    UntilFalse,
    /// Only `resume`. The entry said `false` before `suspend` ran, so Helm or Argo CD may write that again
    /// though nobody has decided to resume.
    UntilResume,
}

impl Hold {
    pub fn of(value: &str) -> Option<Self> {
        [Self::UntilFalse, Self::UntilResume]
            .into_iter()
            .find(|hold| hold.value() == value)
    }

    pub fn value(self) -> &'static str {
        match self {
            Self::UntilFalse => "true",
            Self::UntilResume => "until-resume",
        }
    }
}
