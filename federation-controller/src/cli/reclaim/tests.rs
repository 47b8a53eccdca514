use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::forecast::{Forecast, Held};
use super::render::address;
use super::survey::{Survey, Tenant};
use crate::api::{Amount, Resources};
use crate::plan::observed::{ActivePod, Federation, Namespace, Quota, Workload};
use crate::plan::owner::Owner;

const GPU: &str = "requests.nvidia.com/gpu";

fn gpus(count: u64) -> Resources {
    [(GPU, Amount::whole(count))].into_iter().collect()
}

/// A namespace with a grant of GPUs, and pods of one each. The pod with the highest number is the newest.
fn tenant(owner: Owner, granted: u64, pods: u64) -> Tenant {
    let metadata =
        serde_json::from_value(json!({"name": owner.name(), "labels": owner.labels()})).unwrap();
    let pod = |index: u64| ActivePod {
        name: index.to_string(),
        uid: index.to_string(),
        holds: gpus(1),
        ..ActivePod::default()
    };
    Tenant {
        namespace: Namespace::from_meta(&metadata),
        quota: Some(Quota {
            hard: gpus(granted),
            used: gpus(pods),
            ..Quota::default()
        }),
        workload: Workload::of_pods((1..=pods).map(pod).collect()),
    }
}

fn survey(conditions: Value, tenants: Vec<Tenant>) -> Survey {
    let cluster = json!({"metadata": {"name": "f"}, "status": {"conditions": conditions}});
    Survey {
        cluster: Federation::of(&crate::object::Object::of(&cluster)),
        tenants,
    }
}

fn names(pods: &[Held<'_>]) -> Vec<String> {
    pods.iter().map(address).collect()
}

#[test]
fn use_above_a_grant_goes_even_where_nothing_is_cut() {
    let survey = survey(json!([]), vec![tenant(Owner::group("f", "g"), 1, 3)]);
    let forecast = Forecast::new(&survey, &gpus(8), Timestamp::UNIX_EPOCH);
    assert!(forecast.cuts.is_empty());
    assert_eq!(names(&forecast.evicted), ["g/3", "g/2"]);
    assert_eq!((forecast.used, forecast.remaining), (gpus(3), gpus(1)));
}

#[test]
fn pods_that_are_on_their_way_out_are_waited_for_and_nobody_is_cut_for_them() {
    let (mut deleted, mut shrinking) = (
        tenant(Owner::group("f", "a"), 4, 1),
        tenant(Owner::group("f", "b"), 2, 3),
    );
    deleted.namespace.meta.deleted = Some(Timestamp::UNIX_EPOCH);
    shrinking.workload.pods[0].leaves_at = Some(Timestamp::MAX);
    let survey = survey(json!([]), vec![deleted, shrinking]);
    let forecast = Forecast::new(&survey, &gpus(2), Timestamp::UNIX_EPOCH);
    assert!(
        forecast.cuts.is_empty()
            && forecast.evicted.is_empty()
            && forecast.out_of_reach(&gpus(2)).is_empty()
    );
    assert_eq!(names(&forecast.stopping), ["a/1", "b/1"]);
}

#[test]
fn the_system_namespace_loses_pods_only_after_the_clusters_term() {
    let evicted = |in_term: &str| {
        let condition = json!({"type": "InTerm", "status": in_term, "reason": "", "message": "", "lastTransitionTime": Timestamp::UNIX_EPOCH});
        let survey = survey(json!([condition]), vec![tenant(Owner::system("f"), 0, 1)]);
        let forecast = Forecast::new(&survey, &gpus(0), Timestamp::UNIX_EPOCH);
        (forecast.evicted.len(), forecast.outside_budget)
    };
    assert_eq!(
        [evicted("True"), evicted("False")],
        [(0, gpus(1)), (1, gpus(0))]
    );
}
