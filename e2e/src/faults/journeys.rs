//! What admins and federations do, as steps that can be replayed under any fault.

use federation_tests::actor::{Answer, Refusal, reason};
use federation_tests::manifests::{binding, budget, cpus, handed_to};
use federation_tests::{Actor, Value, eventually, json};

pub struct Journey {
    pub name: &'static str,
    pub prepare: fn(&Run),
    pub steps: fn(&Run),
}

pub const JOURNEYS: [Journey; 10] = [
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
            ["a", "b"].iter().for_each(|group| run.until_reason(&run.owner(group), "Provisioned"));
        },
    },
    Journey {
        name: "suspend-resume",
        prepare: Run::with_a_group,
        steps: |run| {
            for (suspended, expected) in [(true, "Suspended"), (false, "Provisioned")] {
                run.change(&run.cluster(), json!({"suspended": suspended}));
                [run.cluster(), run.owner("a")].iter().for_each(|owner| run.until_reason(owner, expected));
            }
        },
    },
    Journey {
        name: "revoke",
        prepare: Run::with_a_group,
        steps: |run| {
            for (owner, account) in [(run.owner("a"), run.name("a")), (run.cluster(), run.federation.clone())] {
                let account = format!("serviceaccounts/{}/{account}", run.federation);
                let old = run.until(&account, Value::is_object)["metadata"]["uid"].clone();
                run.change(&owner, json!({"credentialsRevision": 1}));
                run.until(&account, |new| new.is_object() && new["metadata"]["uid"] != old);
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
            insist(|| run.admin.try_patch(&run.namespace("a"), handed_to(&run.federation)));
            run.until_reason(&run.owner("a"), "Provisioned");
        },
    },
    Journey { name: "delete-group", prepare: Run::with_a_group, steps: |run| run.delete(&run.owner("a")) },
    Journey {
        name: "delete-recreate",
        prepare: Run::with_a_group,
        steps: |run| {
            run.delete(&run.owner("a"));
            run.group("a", 4, "Provisioned");
        },
    },
    Journey { name: "delete-federation", prepare: Run::with_a_group, steps: |run| run.delete(&run.cluster()) },
    Journey {
        name: "retain",
        prepare: Run::with_a_group,
        steps: |run| {
            run.change(&run.cluster(), json!({"deletionPolicy": "Retain"}));
            run.delete(&run.owner("a"));
        },
    },
];

/// One federation's names, and steps that outlast a restart of the API server.
pub struct Run {
    pub admin: Actor,
    pub federation: String,
}

impl Run {
    pub fn new(admin: &Actor, federation: &str) -> Self {
        Self { admin: admin.clone(), federation: federation.into() }
    }

    pub fn name(&self, group: &str) -> String {
        format!("{}-{group}", self.federation)
    }

    pub fn cluster(&self) -> String {
        format!("clusters/{}", self.federation)
    }

    pub fn owner(&self, group: &str) -> String {
        format!("clusternss/{}/{}", self.federation, self.name(group))
    }

    pub fn namespace(&self, group: &str) -> String {
        format!("namespaces/{}", self.name(group))
    }

    /// With a budget of 4 CPUs.
    pub fn register(&self) {
        let mut spec = budget(4);
        spec["groupDefaults"]["isolateNetwork"] = true.into();
        self.create(&self.cluster(), json!({"spec": spec}));
        self.until_reason(&self.cluster(), "Provisioned");
    }

    /// A federation with one group, which also asks for a namespace that is someone else's.
    pub fn with_a_group(&self) {
        self.register();
        let (theirs, mark) = (self.name("theirs"), json!({"labels": {"bystander": "true"}}));
        self.create(&self.namespace("theirs"), json!({"metadata": mark}));
        self.create(
            &format!("resourcequotas/{theirs}/slate"),
            json!({"metadata": mark, "spec": {"hard": {"pods": "7"}}}),
        );
        self.group("theirs", 1, "NameTaken");
        self.group("a", 1, "Provisioned");
    }

    pub fn group(&self, group: &str, count: u64, expected: &str) {
        self.create(&self.owner(group), json!({"spec": cpus(count)}));
        self.until_reason(&self.owner(group), expected);
    }

    pub fn create(&self, address: &str, body: Value) {
        insist(|| self.admin.try_create(address, body.clone()).or_else(|refusal| done_if(refusal, 409)));
    }

    pub fn change(&self, address: &str, spec: Value) {
        insist(|| self.admin.try_patch(address, json!({"spec": spec})));
    }

    fn delete(&self, address: &str) {
        insist(|| self.admin.try_delete(address).or_else(|refusal| done_if(refusal, 404)));
        self.until(address, Value::is_null);
    }

    pub fn until(&self, address: &str, test: impl Fn(&Value) -> bool) -> Value {
        self.admin.until(address, test)
    }

    fn until_reason(&self, address: &str, expected: &str) {
        self.admin.until_reason(address, expected);
    }
}

fn insist(request: impl Fn() -> Answer) {
    eventually("the API server takes the request", request);
}

/// An earlier try may have worked and lost its answer.
fn done_if(refusal: Refusal, code: u16) -> Answer {
    if refusal.code == code { Ok(Value::Null) } else { Err(refusal) }
}
