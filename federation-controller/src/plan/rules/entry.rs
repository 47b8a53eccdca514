//! Who gets into a namespace, in each state of a group and of a `Cluster`. `docs/security.md` prints this as a table.

use crate::api::names::label;
use crate::plan::observed::{Namespace, Shut};

/// A way into a namespace.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Way {
    /// The group's shared kubeconfig.
    Kubeconfig,
    /// The federation's token.
    Federation,
    /// A person who is named in `members`.
    Member,
    /// One of the namespace's own accounts, with a token that belongs to no pod.
    Account,
    /// One of the namespace's own accounts, with the token of one of its pods.
    Pod,
    /// Anyone else whom tenants have bound there.
    Guest,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Admittance {
    No,
    /// The binding stays, and an admission policy refuses the writes.
    Reads,
    Yes,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Life {
    InUse,
    Parked,
    /// The namespace, its owner or its owner's `Cluster` is being deleted.
    BeingDeleted,
    NoNamespace,
}

/// All that decides who gets in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct State {
    /// Whether it is a federation's system namespace, and not a group's.
    pub is_system: bool,
    pub life: Life,
    pub is_suspended_by_site: bool,
    pub is_suspended_by_federation: bool,
}

impl State {
    /// The one place that decides who gets in.
    pub fn entry(self, way: Way) -> Admittance {
        let is_own_account = matches!(way, Way::Account | Way::Pod);
        let is_groups_people = matches!(way, Way::Kubeconfig | Way::Member);
        if self.is_suspended_by_site
            || (self.is_suspended_by_federation && (is_own_account || is_groups_people))
        {
            return Admittance::No;
        }
        match (self.life, way) {
            (Life::NoNamespace, _) => Admittance::No,
            (Life::InUse, _) if self.is_system && is_groups_people => Admittance::No,
            (Life::InUse, _) => Admittance::Yes,
            // An account there could read the federation's token, and bind that again.
            (Life::BeingDeleted, _) if self.is_system => Admittance::No,
            (Life::Parked | Life::BeingDeleted, Way::Pod) => Admittance::Yes,
            (Life::Parked | Life::BeingDeleted, Way::Account) => Admittance::Reads,
            (Life::Parked | Life::BeingDeleted, _) => Admittance::No,
        }
    }

    /// Whether there may be a binding for this way in.
    pub fn binds(self, way: Way) -> bool {
        self.entry(way) != Admittance::No
    }

    /// Which subjects are closed in the RoleBindings that the controller did not make.
    pub fn shut(self) -> Shut {
        Shut {
            // One subject stands for both ways in.
            own_accounts: !self.binds(Way::Pod) && !self.binds(Way::Account),
            guests: !self.binds(Way::Guest),
        }
    }

    /// The state that a namespace's labels show, which is the one that the admission policies enforce.
    pub fn recorded(namespace: &Namespace) -> Self {
        let life = if namespace.is_terminating() || namespace.is(label::DELETING) {
            Life::BeingDeleted
        } else if namespace.is(label::PARKED) {
            Life::Parked
        } else {
            Life::InUse
        };
        Self {
            is_system: namespace.owner.iter().all(|owner| owner.group.is_none()),
            life,
            is_suspended_by_site: namespace.is(label::SUSPENDED),
            is_suspended_by_federation: namespace.is(label::GROUP_SUSPENDED),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WAYS: [Way; 6] = [
        Way::Kubeconfig,
        Way::Federation,
        Way::Member,
        Way::Account,
        Way::Pod,
        Way::Guest,
    ];

    fn state(name: &str) -> State {
        let life = match name {
            _ if name.ends_with("parked") => Life::Parked,
            _ if name.ends_with("being deleted") => Life::BeingDeleted,
            _ if name.ends_with("no namespace") => Life::NoNamespace,
            _ => Life::InUse,
        };
        let is_suspended_by_federation = name.ends_with("suspended by the federation");
        State {
            is_system: name.starts_with("System"),
            life,
            is_suspended_by_site: name.contains("suspended") && !is_suspended_by_federation,
            is_suspended_by_federation,
        }
    }

    #[test]
    fn the_docs_print_what_this_decides() {
        let page = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/security.md");
        let page = std::fs::read_to_string(page).unwrap();
        let is_row = |line: &&str| line.starts_with("| Group: ") || line.starts_with("| System: ");
        let rows: Vec<_> = page.lines().filter(is_row).collect();
        assert_eq!(rows.len(), 13);
        for row in rows {
            let name = row.split('|').nth(1).unwrap().trim();
            let cells = WAYS.map(|way| format!("{:?}", state(name).entry(way)).to_lowercase());
            assert_eq!(row, format!("| {name} | {} |", cells.join(" | ")));
        }
    }

    #[test]
    fn where_two_states_hold_the_stricter_answer_counts() {
        for life in ["ready", "parked", "being deleted", "no namespace"] {
            for by in ["site", "federation"] {
                let alive = state(life);
                let suspended = state(&format!("suspended by the {by}"));
                let both = State {
                    life: alive.life,
                    ..suspended
                };
                for way in WAYS {
                    let stricter = (alive.entry(way) as u8).min(suspended.entry(way) as u8);
                    assert_eq!(both.entry(way) as u8, stricter, "{life}, {by}, {way:?}");
                }
            }
        }
    }
}
