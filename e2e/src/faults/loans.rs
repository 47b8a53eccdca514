//! The journeys of a loan: its hours, its end, taking it back, and its people.

use federation_tests::actor::condition;
use federation_tests::address::path;
use federation_tests::manifests::{pod, with};
use federation_tests::pods::{NODE, now, second, time};
use federation_tests::wait::caught;
use federation_tests::{Tenancy, Value, eventually, json};

use super::journeys::Journey;
use super::run::{Run, insist};

const GPU: &str = "nvidia.com/gpu";
const NOTICE_SECONDS: i64 = 3;

/// A pod's hours are recorded once, and they spend a term.
pub const METER: Journey = Journey {
    name: "meter",
    prepare: |run| {
        run.with_a_group();
        run.create(&format!("nodes/{NODE}"), json!({}));
        run.change(
            &run.cluster(),
            json!({"groupDefaults": {"allow": {"tolerations": ["*"], "devices": [GPU]}}}),
        );
        run.admin
            .until_admitted(&format!("pods/{}", run.name("a")), &placed_job());
    },
    steps: |run| {
        let job = run.pod("a", "job");
        run.create(&job, placed_job());
        let running = json!({"status": {"phase": "Running", "startTime": time(now())}});
        insist(|| {
            run.admin
                .request("PATCH", &format!("{}/status", path(&job)), &running)
        });
        let seconds = finish(run, &job);
        let tenancy = Tenancy {
            name: run.federation.clone(),
            admin: run.admin.clone(),
            slate: run.admin.clone(),
        };
        eventually(&format!("{seconds} hours are recorded"), || {
            caught(|| tenancy.hours(&run.name("a"), GPU)).is_ok_and(|hours| hours == seconds as f64)
        });
        run.change(&run.owner("a"), json!({"term": {"hours": {GPU: 1}}}));
        until_term(run, "HoursSpent");
        run.until_limit("a", &format!("requests.{GPU}"), "0");
    },
};

/// The end comes with no change to any object, and an extension brings the grant back.
pub const TERM_END: Journey = Journey {
    name: "term-end",
    prepare: Run::with_a_group,
    steps: |run| {
        run.change(&run.owner("a"), json!({"term": {"until": time(now() + 3)}}));
        until_term(run, "Ended");
        run.until_limit("a", "pods", "0");
        run.change(&run.owner("a"), json!({"term": {"until": "2999-01-01"}}));
        until_term(run, "Open");
        run.until_limit("a", "requests.cpu", "1");
    },
};

pub const RECLAIM_RESTORE: Journey = Journey {
    name: "reclaim-restore",
    prepare: |run| {
        run.register_with(json!({"reclaimAfter": format!("{NOTICE_SECONDS}s")}));
        run.group("a", 3, "Provisioned");
        queue_two_pods(run, "a");
    },
    steps: |run| {
        let asked = now();
        run.change(&run.cluster(), json!({"budget": {"requests.cpu": 1}}));
        run.until(&run.pod("a", "second"), Value::is_null);
        assert!(
            now() >= asked + NOTICE_SECONDS,
            "the notice was dated before the cut"
        );
        run.until_limit("a", "requests.cpu", "1");
        run.until(
            &format!("rolebindings/{}/slate:reclaimer", run.name("a")),
            Value::is_null,
        );
        run.change(&run.cluster(), json!({"budget": {"requests.cpu": 4}}));
        run.until_limit("a", "requests.cpu", "3");
        run.until_reason(&run.owner("a"), "Provisioned");
        run.until(&run.pod("a", "first"), Value::is_object);
    },
};

/// One person is added and removed while another works on, until a suspension shuts that one out too.
pub const MEMBERS: Journey = Journey {
    name: "members",
    prepare: |run| {
        run.register_with(
            json!({"groupDefaults": {"memberAccess": "Edit", "allow": {"maxPriority": 0}}}),
        )
    },
    steps: |run| {
        run.create(
            &run.owner("a"),
            json!({"spec": {"members": {"users": {"bob": "Edit"}}}}),
        );
        until_admitted(run, &["bob"]);
        run.change(
            &run.owner("a"),
            json!({"members": {"users": {"ada": "Edit"}}}),
        );
        until_admitted(run, &["ada", "bob"]);
        run.change(
            &run.owner("a"),
            json!({"members": {"users": {"ada": null}}}),
        );
        until_admitted(run, &["bob"]);
        run.until_reason(&run.owner("a"), "Provisioned");
        run.change(&run.owner("a"), json!({"suspended": true}));
        until_admitted(run, &[]);
        run.until_reason(&run.owner("a"), "Suspended");
    },
};

/// It uses an hour each second.
fn placed_job() -> Value {
    with(pod(json!({GPU: 3600})), json!({"spec": {"nodeName": NODE}}))
}

/// They hold a CPU each. With no node they use no hours, and need no kubelet to go.
pub fn queue_two_pods(run: &Run, group: &str) {
    ["first", "second"]
        .iter()
        .for_each(|name| run.create(&run.pod(group, name), pod(json!({"cpu": 1}))));
}

/// Ends a pod that has run for a second or more, and returns for how many.
pub fn finish(run: &Run, pod: &str) -> i64 {
    let start = second(&run.until(pod, Value::is_object)["status"]["startTime"]);
    eventually("it has run", || now() > start);
    eventually("it ends", || caught(|| run.admin.finish_pod(pod))) - start
}

fn until_term(run: &Run, reason: &str) {
    run.until(&run.owner("a"), |group| {
        condition(group, "InTerm")["reason"] == reason
    });
}

/// Asks the API server, not the bindings.
fn until_admitted(run: &Run, expected: &[&str]) {
    let may_write = |user: &&str| {
        let attributes =
            json!({"namespace": run.name("a"), "verb": "create", "resource": "configmaps"});
        let review = json!({"spec": {"user": user, "resourceAttributes": attributes}});
        let ask = || {
            run.admin.request(
                "POST",
                "/apis/authorization.k8s.io/v1/subjectaccessreviews",
                &review,
            )
        };
        eventually("the API server answers", ask)["status"]["allowed"] == true
    };
    let is_so = || {
        ["ada", "bob"]
            .into_iter()
            .filter(may_write)
            .eq(expected.iter().copied())
    };
    eventually(
        &format!("the members who can write are [{}]", expected.join(", ")),
        is_so,
    );
}
