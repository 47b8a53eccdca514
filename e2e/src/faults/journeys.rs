//! What admins and federations do, as steps that can be replayed under any fault.

use federation_tests::actor::reason;
use federation_tests::manifests::{binding, cpus, handed_to};
use federation_tests::{Value, json};

use super::loans;
use super::run::{Run, insist};

pub struct Journey {
    pub name: &'static str,
    pub prepare: fn(&Run),
    pub steps: fn(&Run),
}

pub const JOURNEYS: [Journey; 14] = [
    Journey {
        name: "create",
        prepare: |_| (),
        steps: |run| {
            run.register();
            run.group("a", 1, "Provisioned");
        },
    },
    Journey {
        name: "raise",
        prepare: Run::with_a_group,
        steps: |run| {
            run.change(&run.owner("a"), cpus(3));
            run.until(&run.owner("a"), |group| {
                group["status"]["quota"]["requests.cpu"] == "3" && reason(group) == "Provisioned"
            });
        },
    },
    Journey {
        name: "wait-on-budget",
        prepare: |run| {
            run.register();
            run.group("a", 3, "Provisioned");
        },
        steps: |run| {
            run.group("b", 2, "BudgetExceeded");
            run.change(&run.owner("a"), cpus(2));
            ["a", "b"]
                .iter()
                .for_each(|group| run.until_reason(&run.owner(group), "Provisioned"));
        },
    },
    Journey {
        name: "suspend-resume",
        prepare: Run::with_a_group,
        steps: |run| {
            for (suspended, expected) in [(true, "Suspended"), (false, "Provisioned")] {
                run.change(&run.cluster(), json!({"suspended": suspended}));
                [run.cluster(), run.owner("a")]
                    .iter()
                    .for_each(|owner| run.until_reason(owner, expected));
            }
        },
    },
    Journey {
        name: "revoke",
        prepare: Run::with_a_group,
        steps: |run| {
            for (owner, account) in [
                (run.owner("a"), run.name("a")),
                (run.cluster(), run.federation.clone()),
            ] {
                let account = format!("serviceaccounts/{}/{account}", run.federation);
                let old = run.until(&account, Value::is_object)["metadata"]["uid"].clone();
                run.change(&owner, json!({"credentialsRevision": 1}));
                run.until(&account, |new| {
                    new.is_object() && new["metadata"]["uid"] != old
                });
                run.until_reason(&owner, "Provisioned");
            }
        },
    },
    Journey {
        name: "adopt",
        prepare: |run| {
            run.register();
            run.create(&run.namespace("a"), json!({}));
            run.create(
                &format!("rolebindings/{0}/{0}", run.name("a")),
                binding("federation-cluster", &run.federation, &run.federation),
            );
            run.group("a", 1, "NameTaken");
        },
        steps: |run| {
            insist(|| {
                run.admin
                    .try_patch(&run.namespace("a"), handed_to(&run.federation))
            });
            run.until_reason(&run.owner("a"), "Provisioned");
        },
    },
    Journey {
        name: "delete-group",
        prepare: Run::with_a_group,
        steps: |run| run.delete(&run.owner("a")),
    },
    Journey {
        name: "delete-recreate",
        prepare: Run::with_a_group,
        steps: |run| {
            run.delete(&run.owner("a"));
            run.group("a", 4, "Provisioned");
        },
    },
    Journey {
        name: "delete-federation",
        prepare: Run::with_a_group,
        steps: |run| run.delete(&run.cluster()),
    },
    RETAIN,
    loans::METER,
    loans::TERM_END,
    loans::RECLAIM_RESTORE,
    loans::MEMBERS,
];

pub const RETAIN: Journey = Journey {
    name: "retain",
    prepare: Run::with_a_group,
    steps: |run| {
        run.change(&run.cluster(), json!({"deletionPolicy": "Retain"}));
        run.delete(&run.owner("a"));
    },
};
