//! One federation's names, and steps that outlast a restart of the API server.

use federation_tests::actor::{Answer, Refusal};
use federation_tests::manifests::{budget, cpus, with};
use federation_tests::{Actor, Value, eventually, json};

pub struct Run {
    pub admin: Actor,
    pub federation: String,
}

impl Run {
    pub fn new(admin: &Actor, federation: &str) -> Self {
        Self {
            admin: admin.clone(),
            federation: federation.into(),
        }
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

    pub fn pod(&self, group: &str, pod: &str) -> String {
        format!("pods/{}/{pod}", self.name(group))
    }

    pub fn register(&self) {
        self.register_with(json!({}));
    }

    /// With a budget of 4 CPUs, unless `spec` says otherwise.
    pub fn register_with(&self, spec: Value) {
        let usual = with(
            budget(4),
            json!({"groupDefaults": {"isolateNetwork": true}}),
        );
        self.create(&self.cluster(), json!({"spec": with(usual, spec)}));
        self.until_reason(&self.cluster(), "Provisioned");
    }

    /// A federation with one group, which also asks for a namespace that is someone else's.
    pub fn with_a_group(&self) {
        self.register();
        let theirs = self.name("theirs");
        let mark = json!({"labels": {"bystander": "true"}});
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
        insist(|| {
            self.admin
                .try_create(address, body.clone())
                .or_else(|refusal| done_if(refusal, 409))
        });
    }

    pub fn change(&self, address: &str, spec: Value) {
        insist(|| self.admin.try_patch(address, json!({"spec": spec})));
    }

    pub fn delete(&self, address: &str) {
        insist(|| {
            self.admin
                .try_delete(address)
                .or_else(|refusal| done_if(refusal, 404))
        });
        self.until(address, Value::is_null);
    }

    pub fn until(&self, address: &str, test: impl Fn(&Value) -> bool) -> Value {
        self.admin.until(address, test)
    }

    /// Waits until admission holds the group to so much of a resource.
    pub fn until_limit(&self, group: &str, resource: &str, amount: &str) {
        let quota = format!("resourcequotas/{}/slate", self.name(group));
        self.until(&quota, |quota| quota["status"]["hard"][resource] == amount);
    }

    pub fn until_reason(&self, address: &str, expected: &str) {
        self.admin.until_reason(address, expected);
    }
}

pub fn insist(request: impl Fn() -> Answer) {
    eventually("the API server takes the request", request);
}

/// An earlier try may have worked and lost its answer.
fn done_if(refusal: Refusal, code: u16) -> Answer {
    if refusal.code == code {
        Ok(Value::Null)
    } else {
        Err(refusal)
    }
}
