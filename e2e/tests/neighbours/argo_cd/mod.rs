//! A site that keeps the chart and its `Cluster` objects in git, with Argo CD's pruning and self-heal on.

mod repository;
mod server;

use federation_tests::actor::{name, reason};
use federation_tests::{Controller, Options, Plane, Tenancy, Value, eventually, json, text};

use self::repository::Repository;
use self::server::{ArgoCd, on_loopback_only};

/// The Application of the chart, which has the `Cluster` called `lab` in its values.
const CHART: &str = "federation-controller";
const GROUPS: [&str; 2] = ["lab-a", "lab-b"];

struct Story<'a> {
    plane: &'a Plane,
    git: Repository,
    argo: ArgoCd,
}

#[test]
fn argo_cd_installs_the_chart_and_neither_undoes_a_suspension_nor_prunes_data() {
    on_loopback_only(|| {
        let plane = Plane::start(&Options::default()).unwrap();
        let story = Story {
            plane: &plane,
            git: Repository::new(&plane.admin),
            argo: ArgoCd::start(&plane.admin),
        };
        let spec = json!({"maxGroups": 5, "budget": {"requests.cpu": 4}, "groupDefaults": {"quota": {"requests.cpu": 0.5}}});
        let commit = story.commit_clusters(json!({"lab": spec}));
        let controller = story.install(&commit);
        story.assert_that_the_probe_came_last();
        let lab = plane.tenancy("lab");
        for group in GROUPS {
            store_data(&lab, group);
        }
        story.argo.until_out_of_sync(CHART, &[]);

        story.prune_a_plain_manifest();
        story.suspend_where_git_does_not_mention_it(&lab);
        story.suspend_where_git_says_false(&lab);
        let commit = story.prune_the_entry();
        story.delete_the_application_and_install_again(&lab, controller, &commit);
    });
}

impl Story<'_> {
    fn commit_clusters(&self, clusters: Value) -> String {
        let values = json!({"profile": "high-availability", "clusters": clusters});
        self.git.write("chart/site.yaml", &values)
    }

    fn apply_lab(&self, spec: Value) {
        let commit = self.commit_clusters(json!({"lab": spec}));
        self.argo.until_applied(CHART, &commit);
    }

    /// There is no kubelet, so the Deployment never gets healthy. A sync that waited for it would not end.
    fn install(&self, commit: &str) -> Controller {
        let source = json!({"repoURL": self.git.url(), "targetRevision": "main", "path": "chart", "helm": {"valueFiles": ["site.yaml"]}});
        let automated = json!({"prune": true, "selfHeal": true});
        self.argo.create(CHART, &source, automated);
        self.argo.until_applied(CHART, commit);
        let admin = &self.plane.admin;
        let account = admin.as_account("kube-system", "federation-controller");
        Controller::spawn(&mut Controller::command(&account).unwrap())
            .and_then(Controller::ready)
            .unwrap()
    }

    /// The controller takes the probe's refusal to mean that all the other policies are in force.
    fn assert_that_the_probe_came_last(&self) {
        let version = |object: &Value| -> u64 {
            let version = text(&object["metadata"]["resourceVersion"]);
            version.parse().unwrap()
        };
        for kind in [
            "validatingadmissionpolicies",
            "validatingadmissionpolicybindings",
        ] {
            let last = self.plane.admin.list(kind).into_iter().max_by_key(version);
            assert_eq!(name(&last.unwrap()), "federation-controller-probe");
        }
    }

    /// Neither manifest says that it is to be kept. One has a sync option of its own, as custom resources often do.
    fn prune_a_plain_manifest(&self) {
        let admin = &self.plane.admin;
        let manifest = |name: &str, annotations: Value| json!({"apiVersion": "slateci.io/v1alpha2", "kind": "Cluster", "metadata": {"name": name, "annotations": annotations}, "spec": {}});
        let option = json!({"argocd.argoproj.io/sync-options": "SkipDryRunOnMissingResource=true"});
        let pruned =
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "pruned"}});
        let list = json!({"apiVersion": "v1", "kind": "List", "items": [manifest("bare", json!({})), manifest("own", option), pruned]});
        let commit = self.git.write("plain/clusters.json", &list);
        let source = json!({"repoURL": self.git.url(), "targetRevision": "main", "path": "plain"});
        let automated = json!({"prune": true, "allowEmpty": true});
        self.argo.create("plain", &source, automated);
        self.argo.until_applied("plain", &commit);
        for cluster in ["bare", "own"] {
            store_data(&self.plane.tenancy(cluster), &format!("{cluster}-a"));
        }

        let commit = self.git.remove("plain/clusters.json");
        self.argo.until_applied("plain", &commit);
        admin.until_gone("configmaps/kube-system/pruned");
        let assert_both_kept = || {
            self.assert_kept("bare", &["bare-a"]);
            self.assert_kept("own", &["own-a"]);
        };
        assert_both_kept();

        let commit = self.git.write("plain/clusters.json", &list);
        self.argo.until_applied("plain", &commit);
        // Git lacks the options that the controller adds.
        self.argo.until_out_of_sync("plain", &["Cluster/own"]);
        self.argo.delete("plain");
        assert_both_kept();
    }

    fn suspend_where_git_does_not_mention_it(&self, lab: &Tenancy) {
        self.apply_lab(json!({"maxGroups": 5, "groups": {"lab-b": {"access": "View"}}}));
        lab.admin.says("suspend lab-a");
        self.argo.until_out_of_sync(CHART, &[]);
        lab.set(json!({"maxGroups": 6}));
        until_healed(lab, "/spec/maxGroups", 5.into());
        assert_suspended(lab, "lab-a");

        // The entry that `suspend` wrote goes with the map.
        self.apply_lab(json!({"maxGroups": 5}));
        assert!(lab.admin.get("clusters/lab")["spec"]["groups"].is_null());
        assert_suspended(lab, "lab-a");
        resume(lab, "lab-a", "lab-a");
    }

    fn suspend_where_git_says_false(&self, lab: &Tenancy) {
        self.apply_lab(json!({"suspended": false, "groups": {"lab-a": {"suspended": false}}}));
        for (target, field) in [
            ("lab-a", "/spec/groups/lab-a/suspended"),
            ("--cluster lab", "/spec/suspended"),
        ] {
            lab.admin.says(&format!("suspend {target}"));
            until_healed(lab, field, false.into());
            assert_suspended(lab, "lab-a");
            self.argo.until_out_of_sync(CHART, &[]);
            resume(lab, target, "lab-a");
            until_healed(lab, field, false.into());
        }
    }

    /// Returns a commit that has the entry again.
    fn prune_the_entry(&self) -> String {
        let commit = self.commit_clusters(json!({}));
        let result = self.argo.until_applied(CHART, &commit);
        let mut resources = result["resources"].as_array().unwrap().iter();
        let cluster = resources.find(|resource| resource["kind"] == "Cluster");
        assert_eq!(cluster.unwrap()["status"], "PruneSkipped");
        self.argo.until_out_of_sync(CHART, &["Cluster/lab"]);
        self.assert_kept("lab", &GROUPS);

        let commit = self.commit_clusters(json!({"lab": {"maxGroups": 7}}));
        self.argo.until_applied(CHART, &commit);
        commit
    }

    fn delete_the_application_and_install_again(
        &self,
        lab: &Tenancy,
        controller: Controller,
        commit: &str,
    ) {
        lab.admin.says("suspend lab-a");
        self.argo.delete(CHART);
        let deployment = "deployments/kube-system/federation-controller";
        assert!(!lab.admin.exists(deployment));
        drop(controller);
        self.assert_kept("lab", &GROUPS);
        assert!(lab.slate.can_write("lab-b") && !lab.slate.can_read("lab-a"));

        let _controller = self.install(commit);
        assert_suspended(lab, "lab-a");
        resume(lab, "lab-a", "lab-a");
        self.argo.until_out_of_sync(CHART, &[]);
        self.assert_kept("lab", &GROUPS);
    }

    #[track_caller]
    fn assert_kept(&self, cluster: &str, groups: &[&str]) {
        let mut addresses = vec![format!("clusters/{cluster}")];
        for group in groups {
            addresses.push(format!("clusternss/{cluster}/{group}"));
            addresses.push(format!("namespaces/{group}"));
            addresses.push(format!("configmaps/{group}/data"));
        }
        for address in addresses {
            let object = self.plane.admin.get(&address);
            let is_kept = !object.is_null() && object["metadata"]["deletionTimestamp"].is_null();
            assert!(is_kept, "{address} was deleted");
        }
    }
}

fn store_data(tenancy: &Tenancy, group: &str) {
    tenancy.group(group, json!({}));
    let data = json!({"data": {"results": "42"}});
    tenancy
        .slate
        .create(&format!("configmaps/{group}/data"), data);
}

/// Waits until self-heal has put a field of the `Cluster` back to what git says.
#[track_caller]
fn until_healed(tenancy: &Tenancy, field: &str, value: Value) {
    tenancy.admin.until(&tenancy.cluster(), |cluster| {
        cluster.pointer(field) == Some(&value)
    });
}

/// Has the controller work on the group with the `Cluster` as it is now, and checks that the group is still shut.
#[track_caller]
fn assert_suspended(tenancy: &Tenancy, group: &str) {
    let is_answered =
        |object: &Value| object["status"]["observedGeneration"] == object["metadata"]["generation"];
    let admin = &tenancy.admin;
    let address = tenancy.address(group);
    admin.until(&tenancy.cluster(), is_answered);
    let pods = admin.get(&address)["metadata"]["generation"].take();
    admin.patch(&address, json!({"spec": {"quota": {"pods": pods}}}));
    assert_eq!(reason(&admin.until(&address, is_answered)), "Suspended");
    assert!(!tenancy.slate.can_read(group));
}

#[track_caller]
fn resume(tenancy: &Tenancy, target: &str, group: &str) {
    tenancy.admin.says(&format!("resume {target}"));
    eventually("it is open", || tenancy.slate.can_write(group));
}
