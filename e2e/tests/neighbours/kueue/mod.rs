//! Two groups share a ClusterQueue of one GPU. Kueue, the Job controller and the scheduler are real, and the test plays the kubelet.

mod install;

use federation_tests::actor::{condition, name};
use federation_tests::address::path;
use federation_tests::docs::blocks;
use federation_tests::manifests::{brief, pod, with};
use federation_tests::pods::{now, time};
use federation_tests::process::run;
use federation_tests::site::chart;
use federation_tests::{Actor, Options, Plane, Site, Value, eventually, json, text};

use self::install::Kueue;

const API: &str = "kueue.x-k8s.io/v1beta2";
const GPU: &str = "nvidia.com/gpu";
const POOL: &str = "example.org/pool";
const ATLAS: &str = "portal-atlas";
const CMS: &str = "portal-cms";

fn documented(index: usize) -> Value {
    serde_saphyr::from_str(&blocks("install.md", "With Kueue", "yaml")[index]).unwrap()
}

fn make_queues(admin: &Actor) {
    let object = |kind: &str, metadata: Value, spec: Value| json!({"apiVersion": API, "kind": kind, "metadata": metadata, "spec": spec});
    let flavor =
        json!({"nodeLabels": {POOL: "lent"}, "tolerations": [{"key": POOL, "operator": "Exists"}]});
    let room = [("cpu", "8"), ("memory", "8Gi"), (GPU, "1")]
        .map(|(name, amount)| json!({"name": name, "nominalQuota": amount}));
    let queue = json!({
        "namespaceSelector": {"matchLabels": {"slateci.io/cluster": "portal"}},
        "resourceGroups": [{"coveredResources": ["cpu", "memory", GPU], "flavors": [{"name": "lent", "resources": room}]}],
    });
    let local = |group: &str| {
        let metadata = json!({"name": "gpus", "namespace": group});
        object("LocalQueue", metadata, json!({"clusterQueue": "lent"}))
    };
    let items = [
        object("ResourceFlavor", json!({"name": "lent"}), flavor),
        object("ClusterQueue", json!({"name": "lent"}), queue),
        local(ATLAS),
        local(CMS),
    ];
    let list = json!({"apiVersion": "v1", "kind": "List", "items": items});
    admin.submit("create", &list.to_string()).unwrap();
}

/// A group's one Job. It names no node, tolerates nothing, and fails with its first pod unless that was evicted.
struct Job {
    admin: Actor,
    member: Actor,
    group: &'static str,
}

impl Job {
    fn submit(admin: &Actor, member: Actor, group: &'static str) -> Self {
        let template = with(
            brief(pod(json!({GPU: 1}))),
            json!({"spec": {"restartPolicy": "Never"}}),
        );
        let job = json!({
            "metadata": {"labels": {"kueue.x-k8s.io/queue-name": "gpus"}},
            "spec": {"backoffLimit": 0, "template": {"spec": template["spec"]}},
        });
        member.create(&format!("jobs/{group}/train"), with(job, documented(1)));
        Self {
            admin: admin.clone(),
            member,
            group,
        }
    }

    fn pods(&self) -> Vec<Value> {
        self.admin.list(&format!("pods/{}", self.group))
    }

    /// Starts the pods that have a node, and stops those that are being deleted.
    fn play_kubelet(&self) {
        for pod in self.pods() {
            let is_deleted = pod["metadata"]["deletionTimestamp"].is_string();
            let mut status = match text(&pod["status"]["phase"]) {
                "Pending" | "Running" if is_deleted => json!({"phase": "Failed"}),
                "Pending" if pod["spec"]["nodeName"].is_string() => {
                    json!({"phase": "Running", "startTime": time(now())})
                }
                _ => continue,
            };
            let mut conditions = pod["status"]["conditions"]
                .as_array()
                .cloned()
                .unwrap_or_default();
            conditions.retain(|condition| condition["type"] != "Ready");
            let ready = if is_deleted { "False" } else { "True" };
            conditions.push(json!({"type": "Ready", "status": ready}));
            status["conditions"] = conditions.into();
            let address = path(&format!("pods/{}/{}/status", self.group, name(&pod)));
            let patch = json!({"metadata": {"resourceVersion": pod["metadata"]["resourceVersion"]}, "status": status});
            // If the pod has changed meanwhile, the next look sees it again.
            let _ = self.admin.request("PATCH", &address, &patch);
        }
    }

    /// Waits until the Job's Workload, as its member sees it, passes the test.
    #[track_caller]
    fn until(&self, what: &str, test: impl Fn(&Value) -> bool) -> Value {
        let path = format!("/apis/{API}/namespaces/{}/workloads", self.group);
        eventually(&format!("the Job of {} {what}", self.group), || {
            self.play_kubelet();
            let workload =
                self.member.request("GET", &path, &Value::Null).unwrap()["items"][0].clone();
            if test(&workload) {
                Ok(workload)
            } else {
                Err(workload["status"].to_string())
            }
        })
    }

    #[track_caller]
    fn until_queued(&self) {
        self.until("waits for the GPU", |workload| {
            let reserved = condition(workload, "QuotaReserved");
            reserved["status"] == "False" && text(&reserved["message"]).contains(GPU)
        });
    }

    fn running_pod(&self) -> Option<Value> {
        self.pods().into_iter().find(|pod| {
            pod["status"]["phase"] == "Running" && pod["metadata"]["deletionTimestamp"].is_null()
        })
    }

    #[track_caller]
    fn until_running(&self) {
        self.until("runs", |workload| {
            is(workload, "Admitted")
                && !is(workload, "Evicted")
                && condition(workload, "PodsReady")["status"] != "False"
                && self.running_pod().is_some()
        });
    }
}

fn is(object: &Value, kind: &str) -> bool {
    condition(object, kind)["status"] == "True"
}

/// The namespaces in which `check` finds fault with Kueue.
fn found_by_check(admin: &Actor) -> Vec<String> {
    let line = "federation-controller check portal -o json";
    let output = admin.command_line(line).unwrap().output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    let findings = report["findings"].as_array().unwrap().iter();
    findings
        .filter(|finding| finding["rule"] == "kueue")
        .map(|finding| text(&finding["namespace"]).into())
        .collect()
}

#[test]
fn a_members_job_is_queued_runs_and_gives_its_room_back_when_its_loan_ends() {
    Kueue::build();
    let plane = Plane::start(&Options::with_idle_nodes(&[])).unwrap();
    let rights = &blocks("install.md", "More rights for tenants", "yaml")[0];
    let values = format!("-f {}", plane.scratch.write("rights.yaml", rights));
    let site = Site::install(plane, "helm", &chart(), &values).unwrap();
    let admin = &site.admin;
    let _controller = site.controller("");
    let _scheduler = site.scheduler().unwrap();
    let mut kueue = Kueue::install(&site);
    kueue.start(json!({}));

    let taints = json!([{"key": POOL, "effect": "NoSchedule"}]);
    let hardware = json!({"cpu": "8", GPU: "2"});
    site.add_node("lent", json!({POOL: "lent"}), hardware.clone(), taints);
    site.add_node("reserved", json!({}), hardware, json!([]));
    let policy = json!({"access": "Edit", "quota": {GPU: 1}, "allow": {"nodes": {POOL: "lent"}, "tolerations": [POOL]}});
    let tenancy = site.register(
        "portal",
        json!({"budget": {GPU: 2}, "reclaimAfter": "0s", "groupDefaults": policy}),
    );
    tenancy.group(ATLAS, json!({}));
    tenancy.group(CMS, json!({}));
    make_queues(admin);

    // The flavor gives the pod the selector that `allow` demands. Kueue charges our default requests.
    let atlas = Job::submit(admin, tenancy.member(ATLAS), ATLAS);
    atlas.until_running();
    assert_eq!(atlas.running_pod().unwrap()["spec"]["nodeName"], "lent");
    let workload = atlas.until("is admitted", |workload| is(workload, "Admitted"));
    assert_eq!(
        workload["status"]["admission"]["podSetAssignments"][0]["resourceUsage"],
        json!({"cpu": "100m", "memory": "128Mi", GPU: "1"})
    );
    let cms = Job::submit(admin, tenancy.member(CMS), CMS);
    cms.until_queued();
    assert!(cms.pods().is_empty());

    // A term ends. With Kueue's defaults the Job loses its pod and keeps its room, which `check` warns of.
    tenancy.set(json!({"groups": {ATLAS: {"term": {"until": "2020-01-01"}}}}));
    let refusals = format!("events/{ATLAS}?fieldSelector=reason=FailedCreate");
    atlas.until("is refused a new pod, and still admitted", |workload| {
        let is_refused = |event: &Value| text(&event["message"]).contains("exceeded quota");
        atlas.pods().is_empty()
            && admin.list(&refusals).iter().any(is_refused)
            && is(workload, "Admitted")
    });
    assert_eq!(found_by_check(admin), [ATLAS]);

    // With the setting from the docs it goes back into the queue. Holding the queue keeps it there.
    let settings = |quicker: Value| with(documented(0), json!({"waitForPodsReady": quicker}));
    kueue.start(settings(json!({"timeout": "1s", "requeuingStrategy": {"backoffBaseSeconds": 1, "backoffMaxSeconds": 1}})));
    atlas.until("is queued again", |workload| {
        workload["status"]["requeueState"]["count"].is_number()
    });
    let [hold, release] = blocks("install.md", "With Kueue", "sh").try_into().unwrap();
    run(&mut admin.shell(&hold)).unwrap();
    atlas.until("is held", |workload| {
        let reserved = condition(workload, "QuotaReserved");
        reserved["status"] == "False" && reserved["reason"] == "Inadmissible"
    });
    kueue.start(settings(json!({"recoveryTimeout": "1s"})));
    cms.until_running();
    assert_eq!(found_by_check(admin), [""; 0]);

    // The term is extended, and then the other group's grant is cut. The GPU changes hands by itself.
    tenancy.set(json!({"groups": {ATLAS: {"term": null}}}));
    run(&mut admin.shell(&release)).unwrap();
    atlas.until_queued();
    tenancy.set(json!({"groups": {CMS: {"quota": {GPU: 0}}}}));
    cms.until("gives its room back", |workload| {
        !is(workload, "Admitted") && cms.pods().is_empty()
    });
    atlas.until_running();

    // Neither Job has failed, though each has lost a pod. The first runs to its end.
    let running = atlas.running_pod().unwrap();
    admin.finish_pod(&format!("pods/{ATLAS}/{}", name(&running)));
    let finished = atlas.until("has ended", |workload| is(workload, "Finished"));
    assert_eq!(condition(&finished, "Finished")["reason"], "Succeeded");
    assert!(!is(&admin.get(&format!("jobs/{CMS}/train")), "Failed"));

    // Kueue's finalizer on the Job that waits does not hold up its group's deletion.
    tenancy.slate.delete(&tenancy.address(CMS));
    admin.until_gone(&format!("namespaces/{CMS}"));
}
