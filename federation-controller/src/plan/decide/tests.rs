//! Each rule, on snapshots that are made by hand.

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use kube::core::ObjectMeta;
use serde_json::{Value, json};

use super::{Loss, loss, news};
use crate::api::names::{FINALIZER, LIMITS};
use crate::api::{Access, Amount, PodSecurity, Reason, ResourceList, Resources};
use crate::lending::{Budget, Decision, decide_alone};
use crate::object::Object;
use crate::plan::address::Kind;
use crate::plan::desired::object::Desired;
use crate::plan::desired::objects;
use crate::plan::observed::{
    Admission, CachedObject, Credentials, Evidence, Federation, Group, LeastLevel, Level,
    Namespace, Owned, Reading, Related, Server, Snapshot,
};
use crate::plan::owner::Owner;
use crate::plan::step::{Plan, Step, Task};

fn object(value: Value) -> Object {
    Object::of(&value)
}

fn cpus(count: u64) -> Resources {
    [("requests.cpu", Amount::whole(count))]
        .into_iter()
        .collect()
}

/// The group `g` of the federation `f`, with 4 CPUs and all its objects but the kubeconfig.
struct World {
    owner: Owner,
    cluster: Value,
    group: Value,
    namespace: Value,
    objects: Vec<Desired>,
    admission: Admission,
    related: Related,
}

impl World {
    fn new() -> Self {
        let owner = Owner::group("f", "g");
        let mut labels = json!(owner.labels());
        labels["slateci.io/allow"] = "true".into();
        for mode in ["enforce", "warn", "audit"] {
            labels[format!("pod-security.kubernetes.io/{mode}")] = "baseline".into();
        }
        let mut annotations = json!({
            "slateci.io/quota": json!(ResourceList::from(&cpus(4))).to_string(), "slateci.io/enforced-before": "",
            "slateci.io/allow-max-priority": "0", "slateci.io/allow-default-priority": "true",
        });
        for key in
            "tolerations hosts external-ips volume-types devices runtime-classes volume-attributes-classes".split(' ')
        {
            annotations[format!("slateci.io/allow-{key}")] = "".into();
        }
        let status = json!({"conditions": [{"type": "Ready", "status": "True", "reason": "Provisioned", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"}]});
        Self {
            cluster: json!({"metadata": {"name": "f"}, "spec": {"namespacePrefix": "", "groupDefaults": {"quota": {}, "defaultRequests": {}}}}),
            group: json!({"metadata": {"name": "g", "finalizers": [FINALIZER]}, "spec": {"quota": {"cpu": 4}}, "status": status}),
            namespace: json!({"metadata": {"name": "g", "labels": labels, "annotations": annotations}}),
            objects: vec![
                objects::quota(&owner, LIMITS, &cpus(4)),
                objects::federation_binding(&owner),
                objects::members_binding(&owner, Access::View),
                objects::account(&owner),
            ],
            admission: Admission {
                least_level: LeastLevel::Known(PodSecurity::Baseline),
                ..Admission::default()
            },
            related: Related {
                credentials: Credentials::Known,
                published: Server {
                    url: None,
                    ca: Some("ca".into()),
                },
                ..Related::default()
            },
            owner,
        }
    }

    fn without(mut self, kind: Kind) -> Self {
        self.objects.retain(|cached| cached.id.kind != kind);
        self
    }

    fn deleted(mut self) -> Self {
        self.group["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z".into();
        self
    }

    fn system() -> Option<Owned> {
        let owner = Owner::system("f");
        let namespace = Namespace::of(&object(
            json!({"metadata": {"name": "f", "labels": owner.labels()}}),
        ));
        Owned::prove(&owner, Some(&Arc::new(namespace)))
    }

    fn snapshot(&self) -> Snapshot {
        let stored = |desired: &Desired| {
            let mut manifest = desired.manifest(None);
            manifest["metadata"]["namespace"] = desired.id.namespace.as_str().into();
            manifest["status"] = manifest["spec"].clone();
            (
                desired.id.clone(),
                Arc::new(CachedObject::of(desired.id.kind, &object(manifest))),
            )
        };
        let present = |value: &Value| (!value.is_null()).then(|| object(value.clone()));
        Snapshot {
            owner: self.owner.clone(),
            settings: Arc::default(),
            cluster: present(&self.cluster).map(|cluster| Arc::new(Federation::of(&cluster))),
            group: present(&self.group).map(|group| Arc::new(Group::of(&group))),
            system: Self::system(),
            namespace: present(&self.namespace)
                .map(|namespace| Arc::new(Namespace::of(&namespace))),
            objects: self.objects.iter().map(stored).collect(),
            other_bindings: Default::default(),
            bound_groups: Default::default(),
            admission: self.admission.clone(),
            terms: Vec::new(),
            hours: Default::default(),
            claimed: Default::default(),
            related: self.related.clone(),
        }
    }

    fn plan(&self) -> Plan {
        plan(&self.snapshot())
    }
}

const NOW: Timestamp = Timestamp::UNIX_EPOCH;

fn decision(snapshot: &Snapshot) -> Decision {
    let budget = Budget::of(snapshot.cluster.as_deref(), true);
    decide_alone(&budget, news(snapshot, NOW), NOW).decision("g", &Default::default())
}

fn plan(snapshot: &Snapshot) -> Plan {
    crate::plan::plan(snapshot, &decision(snapshot), NOW)
}

fn loss_of(snapshot: &Snapshot) -> Option<Loss> {
    loss(snapshot, &decision(snapshot), NOW)
}

/// Each task in a few words.
fn told(tasks: &[Task]) -> Vec<String> {
    let tell = |step: &Step| match step {
        Step::Apply(desired, _) => format!("apply {}", desired.id),
        Step::ApplyQuota { desired, .. } => format!(
            "{} {}",
            desired.id.name,
            desired.manifest(None)["spec"]["hard"]
        ),
        Step::Delete(id, _) => format!("delete {id}"),
        Step::MarkNamespace(metadata) => {
            let marks = ["labels", "annotations"]
                .into_iter()
                .filter_map(|field| metadata[field].as_object())
                .flat_map(|marks| marks.keys());
            let names: Vec<_> = marks
                .filter_map(|key| key.strip_prefix("slateci.io/"))
                .filter(|key| !["cluster", "group"].contains(key))
                .collect();
            format!("mark {}", names.join(" "))
        }
        other => format!("{other:?}")
            .split([' ', '('])
            .next()
            .unwrap()
            .into(),
    };
    let tell_chain = |chain: &Vec<Step>| {
        chain
            .iter()
            .map(tell)
            .collect::<Vec<_>>()
            .join(", ")
            .replace('"', "")
    };
    tasks
        .iter()
        .map(|Task(chains)| {
            chains
                .iter()
                .map(tell_chain)
                .collect::<Vec<_>>()
                .join("; anyway ")
        })
        .collect()
}

const CLOSINGS: [&str; 2] = [
    "delete RoleBinding g/g",
    "delete RoleBinding g/slate:members",
];

#[test]
fn a_group_that_lacks_only_its_kubeconfig_gets_only_that() {
    let world = World::new();
    let plan = World::new().plan();
    assert_eq!(told(&plan.renew), ["IssueKubeconfig"]);
    assert!(
        [plan.withdraw, plan.limits, plan.grant, plan.prune]
            .iter()
            .all(Vec::is_empty)
    );
    assert_eq!(
        (loss_of(&world.snapshot()), decision(&world.snapshot()).next),
        (None, None)
    );
}

#[test]
fn a_suspension_is_four_tasks_whatever_else_is_wrong_with_the_group() {
    let mut world = World::new();
    world.cluster["spec"]["suspended"] = true.into();
    world.related.credentials = Credentials::Pending;
    for spec in [
        json!({}),
        json!({"quota": {"gpu": 1}}),
        json!({"quota": "unreadable"}),
    ] {
        world.group["spec"] = spec;
        let plan = world.plan();
        assert_eq!(
            told(&plan.withdraw),
            [
                "mark suspended",
                CLOSINGS[0],
                CLOSINGS[1],
                "slate-suspended {pods:0}"
            ]
        );
        assert!(plan.grant.is_empty() && plan.report.unwrap().reason == Reason::Provisioning);
        assert_eq!(loss_of(&world.snapshot()), Some(Loss::Access));
    }
}

#[test]
fn a_terminating_namespace_is_closed_and_can_still_be_suspended() {
    let mut world = World::new().deleted();
    world.namespace["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z".into();
    assert_eq!(told(&world.plan().withdraw), CLOSINGS);
    world.cluster["spec"]["suspended"] = true.into();
    assert_eq!(
        told(&world.plan().withdraw),
        ["mark suspended", CLOSINGS[0], CLOSINGS[1]]
    );
}

#[test]
fn a_revocation_needs_no_view_of_the_accounts_and_keeps_the_account_from_coming_back_early() {
    let mut world = World::new().without(Kind::ServiceAccount);
    world.group["spec"]["credentialsRevision"] = 1.into();
    for credentials in [Credentials::Pending, Credentials::Known] {
        world.related.credentials = credentials;
        assert_eq!(
            told(&world.plan().withdraw),
            ["delete ServiceAccount f/g, mark credentials-revision revoked-at"]
        );
        assert!(world.plan().renew.is_empty());
    }
}

#[test]
fn renewal_is_planned_beside_a_repair_and_not_behind_it() {
    let plan = World::new().without(Kind::RoleBinding).plan();
    assert_eq!(
        (told(&plan.renew), plan.grant.len()),
        (vec!["IssueKubeconfig".into()], 2)
    );
}

#[test]
fn a_cut_is_a_withdrawal_and_does_not_wait_for_the_raise_beside_it() {
    let mut world = World::new();
    world.cluster["spec"]["budget"] = json!({"memory": 8});
    world.group["spec"]["quota"] = json!({"cpu": 1, "memory": 8});
    let plan = world.plan();
    assert_eq!(
        told(&plan.withdraw),
        ["mark quota; anyway slate {requests.cpu:1,requests.memory:0}"]
    );
    assert_eq!(loss_of(&world.snapshot()), Some(Loss::Hardware));
}

#[test]
fn a_raise_is_reserved_then_recorded_then_enforced_and_a_refusal_changes_no_limit() {
    let mut world = World::new();
    world.group["spec"]["quota"]["cpu"] = 9.into();
    assert_eq!(
        told(&world.plan().limits),
        ["Reserve, mark quota, slate {requests.cpu:9}"]
    );
    world.cluster["spec"]["budget"] = json!({"cpu": 8});
    assert_eq!(told(&world.plan().limits), ["mark waiting"]);
    assert_eq!(world.plan().hard, cpus(4));
}

#[test]
fn a_new_group_gets_its_limits_and_the_federation_before_any_account() {
    let mut world = World {
        namespace: Value::Null,
        objects: Vec::new(),
        ..World::new()
    };
    world.group["status"] = Value::Null;
    world.cluster["spec"]["budget"] = json!({"cpu": 3});
    assert!(!world.plan().has_tasks(), "not unless it fits");
    world.cluster["spec"]["budget"] = json!({"cpu": 4});
    let plan = world.plan();
    assert_eq!(plan.create.unwrap().reserve.unwrap().quota, cpus(4));
    assert_eq!(
        [plan.limits, plan.grant, plan.renew].map(|tasks| told(&tasks).join("; ")),
        ["slate {requests.cpu:4}", "apply RoleBinding g/g", ""]
    );
}

#[test]
fn until_the_accounts_are_listed_a_new_group_starts_only_if_its_own_names_are_free() {
    let mut world = World {
        namespace: Value::Null,
        objects: Vec::new(),
        ..World::new()
    };
    world.related.credentials = Credentials::Pending;
    assert!(told(&world.plan().renew) == ["LookUpNames"] && world.plan().create.is_none());
    world.related.are_names_free = Some(false);
    assert!(!world.plan().has_tasks() && world.plan().requeue_after.is_some());
    world.related.are_names_free = Some(true);
    assert!(
        world.plan().create.is_some() && told(&world.plan().grant) == ["apply RoleBinding g/g"]
    );
}

#[test]
fn a_lowered_access_is_a_withdrawal() {
    let mut world = World::new();
    world.objects[2] = objects::members_binding(&world.owner, Access::Edit);
    assert_eq!(told(&world.plan().withdraw), [CLOSINGS[1]]);
}

#[test]
fn only_evidence_dooms_a_namespace() {
    let mut world = World::new().deleted();
    assert_eq!(told(&world.plan().prune), ["GatherEvidence"]);
    let cluster = Some(Federation::of(&object(world.cluster.clone())));
    let crds = [Some(ObjectMeta::default()), Some(ObjectMeta::default())];
    world.related.evidence = Some(Arc::new(Evidence {
        cluster,
        system: World::system(),
        crds,
    }));
    assert_eq!(told(&world.plan().prune), ["DeleteNamespace"]);
}

#[test]
fn every_doubt_parks() {
    let doubts: [fn(&mut World); 5] = [
        |world| world.cluster["spec"]["deletionPolicy"] = "Retain".into(),
        |world| world.group["metadata"]["finalizers"] = json!([FINALIZER, "orphan"]),
        |world| world.cluster["metadata"]["finalizers"] = json!(["orphan"]),
        |world| world.cluster = Value::Null,
        |world| {
            world.related.evidence = Some(Arc::new(Evidence {
                cluster: None,
                system: None,
                crds: [None, None],
            }))
        },
    ];
    for doubt in doubts {
        let mut world = World::new().deleted();
        doubt(&mut world);
        let plan = world.plan();
        assert_eq!(
            told(&plan.withdraw),
            [[CLOSINGS[0], CLOSINGS[1], "mark parked, Announce"].join("; anyway ")]
        );
        assert_eq!(told(&plan.prune), ["RemoveFinalizer"]);
    }
}

#[test]
fn a_namespace_without_our_labels_is_not_touched_and_the_bindings_left_are_named() {
    let mut world = World::new();
    world.namespace["metadata"]["labels"] = json!({});
    world.cluster["spec"]["suspended"] = true.into();
    let plan = world.plan();
    assert!(
        !plan.has_tasks()
            && plan
                .report
                .unwrap()
                .message
                .contains("RoleBinding g/g and RoleBinding g/slate:members")
    );
}

#[test]
fn what_is_kept_of_a_clusterns_does_not_follow_its_size() {
    let mut world = World::new();
    let long = "x".repeat(100_000);
    world.group["metadata"]["finalizers"] = json!([long]);
    world.group["spec"] = json!({"Organization": long, "Namespace": long, "quota": {&long: 1}});
    assert!(format!("{:?}", world.snapshot().group).len() < 2000);
    assert!(world.plan().renew.len() == 1 && decision(&world.snapshot()).next.is_none());
}

#[test]
fn allow_is_recorded_before_access_and_without_the_policies_nobody_is_let_in() {
    let mut world = World::new().without(Kind::RoleBinding);
    world.cluster["spec"]["groupDefaults"]["allow"] = json!({"hosts": ["example.org"]});
    assert_eq!(
        (told(&world.plan().limits), world.plan().grant.len()),
        (vec!["mark allow-hosts".into()], 2)
    );
    world.admission.missing_policy = Some("federation-controller-trust");
    let plan = world.plan();
    assert!(
        plan.grant.is_empty()
            && plan.renew.len() == 1
            && plan.report.unwrap().reason == Reason::NotEnforced
    );
    world.namespace = Value::Null;
    assert!(
        !world.plan().has_tasks() && world.plan().report.unwrap().reason == Reason::NotEnforced
    );
}

#[test]
fn no_level_is_set_and_no_namespace_made_until_the_servers_default_is_known() {
    let mut world = World::new().without(Kind::RoleBinding);
    world.namespace["metadata"]["labels"]["pod-security.kubernetes.io/enforce"].take();
    world.namespace["metadata"]["labels"]
        .as_object_mut()
        .unwrap()
        .retain(|_, value| !value.is_null());
    world.admission.least_level = LeastLevel::Pending;
    assert!(world.plan().limits.is_empty() && world.plan().grant.is_empty());
    world.namespace = Value::Null;
    assert!(!world.plan().has_tasks());
    world.cluster["spec"]["groupDefaults"]["podSecurity"] = "baseline".into();
    assert!(world.plan().create.is_some());
}

#[test]
fn a_device_is_allowed_only_once_the_quota_counts_it() {
    let mut world = World::new();
    world.cluster["spec"]["budget"] = json!({"a.org/gpu": 1});
    assert_eq!(
        told(&world.plan().withdraw),
        ["slate {requests.a.org/gpu:0,requests.cpu:4}"]
    );
    let mut hard = cpus(4);
    hard.insert("requests.a.org/gpu".into(), Amount::ZERO);
    world.objects[0] = objects::quota(&world.owner, LIMITS, &hard);
    assert_eq!(told(&world.plan().limits), ["mark allow-devices"]);
}

#[test]
fn a_tenants_own_term_does_not_hold_up_the_sites() {
    let term = |hours: u32| serde_json::from_value(json!({"hours": {"cpu": hours}})).unwrap();
    let mut snapshot = World::new().snapshot();
    snapshot.terms = vec![(Level::GroupPolicy, term(5)), (Level::ClusterNS, term(9))];
    snapshot.hours = Reading::Pending(Vec::new());
    assert_eq!(plan(&snapshot).hard, cpus(4));
    snapshot.hours = Reading::Pending(vec![[("cpu".into(), 5.0)].into()]);
    assert_eq!(plan(&snapshot).hard, cpus(0));
    assert_eq!(loss_of(&snapshot), Some(Loss::Hardware));
}
