use k8s_openapi::jiff::Timestamp;
use serde_json::json;

use super::forecast::{Forecast, Held};
use super::render::address;
use super::survey::{Survey, Tenant};
use crate::api::{Amount, Resources};
use crate::lending::{Budget, Dates, News, Record, Request, Seen, Use};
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
    let namespace = Namespace::from_meta(&metadata);
    let quota = Quota {
        hard: gpus(granted),
        used: gpus(pods),
        ..Quota::default()
    };
    let record = Record::of(&namespace, Some(&quota));
    let seen = Seen {
        version: String::new(),
        usage: Use::of(&namespace, &record, Some(&quota)),
        record,
    };
    Tenant {
        news: News {
            group: owner.name().into(),
            created: Timestamp::UNIX_EPOCH,
            request: Request {
                is_system: owner.group.is_none(),
                ..Request::default()
            },
            namespace: Some(seen),
        },
        namespace,
        quota: Some(quota),
        workload: Workload::of_pods((1..=pods).map(pod).collect()),
    }
}

fn survey(budget: u64, tenants: Vec<Tenant>) -> Survey {
    let cluster = json!({"metadata": {"name": "f"}});
    Survey {
        now: Timestamp::UNIX_EPOCH,
        cluster: Federation::of(&crate::object::Object::of(&cluster)),
        budget: Budget {
            amounts: gpus(budget),
            cuts: true,
            notice: Some(Default::default()),
            ..Budget::default()
        },
        tenants,
    }
}

fn names(pods: &[Held<'_>]) -> Vec<String> {
    pods.iter().map(address).collect()
}

#[test]
fn use_above_a_grant_goes_even_where_nothing_is_cut() {
    let survey = survey(8, vec![tenant(Owner::group("f", "g"), 1, 3)]);
    let forecast = Forecast::of_all(&survey, Timestamp::UNIX_EPOCH);
    assert!(forecast.cuts.is_empty());
    assert_eq!(names(&forecast.evicted), ["g/3", "g/2"]);
    assert_eq!((forecast.used, forecast.remaining), (gpus(3), gpus(1)));
}

#[test]
fn pods_that_are_on_their_way_out_are_waited_for_and_nobody_is_cut_for_them() {
    let mut deleted = tenant(Owner::group("f", "a"), 4, 1);
    let mut shrinking = tenant(Owner::group("f", "b"), 2, 3);
    deleted.namespace.meta.deleted = Some(Timestamp::UNIX_EPOCH);
    deleted.news.namespace.as_mut().unwrap().usage.is_leaving = true;
    shrinking.workload.pods[0].leaves_at = Some(Timestamp::MAX);
    let survey = survey(2, vec![deleted, shrinking]);
    let forecast = Forecast::of_all(&survey, Timestamp::UNIX_EPOCH);
    assert!(
        forecast.cuts.is_empty()
            && forecast.evicted.is_empty()
            && forecast.out_of_reach(&gpus(2)).is_empty()
    );
    assert_eq!(names(&forecast.stopping), ["a/1", "b/1"]);
}

#[test]
fn the_system_namespace_loses_pods_only_after_the_clusters_term() {
    let evicted = |end| {
        let mut system = tenant(Owner::system("f"), 0, 1);
        system.news.request.dates = Dates::between(Timestamp::MIN, end);
        let survey = survey(0, vec![system]);
        let forecast = Forecast::of_all(&survey, Timestamp::UNIX_EPOCH);
        (forecast.evicted.len(), forecast.outside_budget)
    };
    assert_eq!(
        [evicted(Timestamp::MAX), evicted(Timestamp::UNIX_EPOCH)],
        [(0, gpus(1)), (1, Resources::default())]
    );
}
