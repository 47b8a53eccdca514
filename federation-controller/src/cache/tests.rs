//! What follows from an object that cannot be read. No API server of today serves one, so these are made by hand.

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::{Cache, Feed};
use crate::api::names::LIMITS;
use crate::api::{PodSecurity, Reason};
use crate::lending::{Budget, Decision, decide_alone};
use crate::object::{Object, unreadable_count};
use crate::plan::address::Kind;
use crate::plan::decide::news;
use crate::plan::observed::{Credentials, LeastLevel, Workload};
use crate::plan::owner::Owner;
use crate::plan::step::Plan;
use crate::runtime::store::Update;
use crate::runtime::watch::Event;

/// The federation `f`, whose groups `g` and `h` each have 1 CPU and ask for 2.
struct Site {
    cache: Cache,
    version: u64,
}

impl Site {
    fn new() -> Self {
        let mut site = Self {
            cache: Cache::default(),
            version: 0,
        };
        site.cache.admission.least_level = LeastLevel::Known(PodSecurity::Baseline);
        let spec = json!({"namespacePrefix": "", "budget": {"cpu": 8}});
        site.put(
            Kind::Cluster,
            json!({"metadata": {"name": "f"}, "spec": spec}),
        );
        let labels = Owner::system("f").labels();
        site.put(
            Kind::Namespace,
            json!({"metadata": {"name": "f", "labels": labels}}),
        );
        for name in ["g", "h"] {
            let metadata = json!({"name": name, "namespace": "f"});
            site.put(
                Kind::ClusterNS,
                json!({"metadata": metadata, "spec": {"quota": {"cpu": 2}}}),
            );
            let labels = Owner::group("f", name).labels();
            let annotations = json!({"slateci.io/quota": r#"{"requests.cpu":"1"}"#});
            site.put(
                Kind::Namespace,
                json!({"metadata": {"name": name, "labels": labels, "annotations": annotations}}),
            );
            site.put(
                Kind::ResourceQuota,
                quota(name, json!({"requests.cpu": "0"})),
            );
        }
        site
    }

    /// Returns the federations that are looked at again.
    fn put(&mut self, kind: Kind, mut object: Value) -> Vec<String> {
        self.version += 1;
        object["metadata"]["resourceVersion"] = self.version.to_string().into();
        let feed = Feed::Site(kind);
        self.cache.objects.entry(feed.clone()).or_default();
        let event = Event::Applied(Object::of(&object));
        self.cache.absorb(&feed, Update::Watched(&event)).swept
    }

    fn plan(&self, group: &str) -> (Decision, Plan) {
        let now = Timestamp::UNIX_EPOCH;
        let mut snapshot = self.cache.snapshot(&Owner::group("f", group));
        snapshot.related.credentials = Credentials::Known;
        let budget = Budget::of(snapshot.cluster.as_deref(), true);
        let book = decide_alone(&budget, news(&snapshot, now), now);
        let decision = book.decision(group, &Default::default());
        let plan = crate::plan::plan(&snapshot, &decision, now);
        (decision, plan)
    }

    /// Whether the group is raised, and whether anybody is let in.
    fn gives(&self, group: &str) -> [bool; 2] {
        let (decision, plan) = self.plan(group);
        let cpus = decision.record().unwrap().quota.amount("requests.cpu");
        [cpus > crate::api::Amount::whole(1), !plan.grant.is_empty()]
    }
}

fn quota(group: &str, used: Value) -> Value {
    let metadata =
        json!({"name": LIMITS, "namespace": group, "labels": Owner::group("f", group).labels()});
    let hard = json!({"requests.cpu": "1"});
    json!({"metadata": metadata, "spec": {"hard": hard}, "status": {"hard": hard, "used": used}})
}

fn binding(namespace: &str, subject: Value) -> Value {
    let metadata = json!({"name": "theirs", "namespace": namespace});
    json!({"metadata": metadata, "roleRef": {"kind": "ClusterRole", "name": "edit"}, "subjects": [subject]})
}

#[test]
fn an_unreadable_object_is_counted_and_nothing_is_given_to_those_it_concerns_until_it_is_mended() {
    let user = json!({"kind": "User", "name": "ann"});
    let [odd, whole] = [json!("ann"), user];
    let cases = [
        (
            Kind::RoleBinding,
            binding("g", odd.clone()),
            binding("g", whole.clone()),
            false,
        ),
        (
            Kind::ClusterRoleBinding,
            binding("", odd),
            binding("", whole),
            true,
        ),
        (
            Kind::ResourceQuota,
            quota("g", json!(["cpu"])),
            quota("g", json!({"requests.cpu": "0"})),
            true,
        ),
    ];
    for (kind, unreadable, mended, concerns_others) in cases {
        let mut site = Site::new();
        assert_eq!(site.gives("g"), [true; 2], "{kind:?}");

        let counted = unreadable_count();
        assert!(site.put(kind, unreadable).contains(&"f".into()), "{kind:?}");
        assert!(unreadable_count() > counted, "{kind:?}");
        assert_eq!(site.gives("g"), [false; 2], "{kind:?}");
        assert_eq!(site.gives("h"), [!concerns_others; 2], "{kind:?}");

        assert!(site.put(kind, mended).contains(&"f".into()), "{kind:?}");
        assert_eq!(site.gives("g"), [true; 2], "{kind:?}");
    }
}

#[test]
fn a_raise_that_waits_names_an_unreadable_object() {
    let mut site = Site::new();
    site.put(Kind::RoleBinding, binding("g", json!("ann")));
    let snapshot = site.cache.snapshot(&Owner::group("f", "g"));
    let finding = &news(&snapshot, Timestamp::UNIX_EPOCH).request.withheld["requests.cpu"];
    assert_eq!(finding.reason, Reason::NotEnforced);
    assert!(finding.message.contains("theirs"), "{}", finding.message);
}

#[test]
fn a_workload_says_when_a_pod_could_not_be_read() {
    let mut workload = Workload::new([&"requests.cpu".to_owned()], Default::default());
    let pod = |container| Object::of(&json!({"spec": {"containers": [container]}}));
    workload.add_pod(
        &pod(json!({"name": "a", "resources": {"requests": {"cpu": 1}}})),
        &[],
    );
    assert!(!workload.is_incomplete);
    workload.add_pod(&pod(json!({"name": "a", "resources": "1 CPU"})), &[]);
    assert!(workload.is_incomplete);
}
