//! Walks every cell of the table "Who gets in" in `docs/security.md`, and tries `suspend` and `revoke` in each state.

use federation_tests::address::path;
use federation_tests::docs::table;
use federation_tests::manifests::{binding, pod, stuck, with};
use federation_tests::sharing::takes_about;
use federation_tests::wait::in_parallel;
use federation_tests::{Actor, Site, Tenancy, Value, assert_has, eventually, json};

/// Someone who tries to get in.
enum Visitor {
    Token(Actor),
    /// A person's name, which the admin acts as.
    Person(Actor, &'static str),
}

impl Visitor {
    fn may(&self, method: &str, address: &str) -> bool {
        let request = match self {
            Self::Token(actor) => actor.prepare(method, &path(address)),
            Self::Person(admin, name) => admin
                .prepare(method, &path(address))
                .header("Impersonate-User", *name),
        };
        let request = request.header("content-type", "application/merge-patch+json");
        let answer = request.body("{}").send().expect("an answer");
        answer.status().is_success()
    }

    /// In the table's words.
    fn entry(&self, namespace: &str) -> &'static str {
        let reads = self.may("GET", &format!("configmaps/{namespace}"));
        let writes = self.may("PATCH", &format!("configmaps/{namespace}/data?dryRun=All"));
        match (reads, writes) {
            (true, true) => "yes",
            (true, false) => "reads",
            (false, true) => "writes",
            (false, false) => "no",
        }
    }
}

/// A federation with one group, and one visitor for each way into the namespace that a row is about.
struct Stage {
    tenancy: Tenancy,
    group: String,
    namespace: String,
    /// How the commands name the owner of that namespace.
    target: String,
    kubeconfig: Actor,
    visitors: [Visitor; 6],
}

impl Stage {
    fn new(site: &Site, name: &str, is_system: bool) -> Self {
        let tenancy = site.register(name, json!({"groupDefaults": {"access": "Edit"}}));
        let group = format!("{name}-g");
        tenancy.group(&group, json!({"members": {"users": {"oidc:ada": "Edit"}}}));
        let namespace = if is_system { name } else { &group }.to_owned();
        let slate = &tenancy.slate;
        slate.create(&format!("configmaps/{namespace}/data"), json!({}));
        slate.create(&format!("serviceaccounts/{namespace}/app"), json!({}));
        // With their finalizers, Kubernetes leaves these bindings in a namespace that it is deleting.
        let own = binding("federation-group-edit", &namespace, "app");
        let guests = json!({"subjects": [{"kind": "User", "name": "oidc:guest"}]});
        slate.create(
            &format!("rolebindings/{namespace}/guest"),
            with(with(own.clone(), guests), stuck()),
        );
        slate.create(&format!("rolebindings/{namespace}/app"), with(own, stuck()));
        let application =
            json!({"serviceAccountName": "app", "terminationGracePeriodSeconds": 3600});
        site.admin.run_pod(
            &format!("pods/{namespace}/app"),
            with(pod(json!({})), json!({"spec": application})),
        );
        let kubeconfig = tenancy.member(&group);
        Self {
            visitors: [
                Visitor::Token(kubeconfig.clone()),
                Visitor::Token(slate.clone()),
                Visitor::Person(site.admin.clone(), "oidc:ada"),
                Visitor::Token(site.admin.as_account(&namespace, "app")),
                Visitor::Token(site.admin.as_pod(&namespace, "app", "app")),
                Visitor::Person(site.admin.clone(), "oidc:guest"),
            ],
            target: if is_system {
                format!("--cluster {name}")
            } else {
                group.clone()
            },
            tenancy,
            group,
            namespace,
            kubeconfig,
        }
    }

    #[track_caller]
    fn until_entries(&self, state: &str, expected: &[impl AsRef<str>]) {
        eventually(&format!("the cells of {state:?} hold"), || {
            let seen = self
                .visitors
                .each_ref()
                .map(|visitor| visitor.entry(&self.namespace));
            let is_expected = seen.into_iter().eq(expected.iter().map(AsRef::as_ref));
            if is_expected { Ok(()) } else { Err(seen) }
        });
    }

    /// Makes Kubernetes take for ever to delete the group's namespace.
    fn hold_up_group(&self) {
        let held = format!("configmaps/{}/held", self.group);
        self.tenancy.slate.create(&held, stuck());
    }

    /// Deletes the namespace, under a spec with which it is not made again.
    fn lose_namespace(&self, spec: Value) {
        let admin = &self.tenancy.admin;
        let namespace = &self.namespace;
        self.tenancy.set(spec);
        admin.remove_pod(&format!("pods/{namespace}/app"));
        for name in ["app", "guest"] {
            let address = format!("rolebindings/{namespace}/{name}");
            admin.patch(&address, json!({"metadata": {"finalizers": null}}));
        }
        admin.delete(&format!("namespaces/{namespace}"));
        admin.until_gone(&format!("namespaces/{namespace}"));
    }

    fn bring_about(&self, state: &str) {
        let tenancy = &self.tenancy;
        let group = self.group.as_str();
        let delete_and_wait = |address: &str| {
            tenancy.admin.delete(address);
            tenancy.admin.until_gone(address);
        };
        match state {
            "Group: ready" | "System: ready" => {}
            "Group: suspended by the federation" => {
                tenancy.change(group, json!({"suspended": true}));
            }
            "Group: suspended by the site" => {
                tenancy.set(json!({"groups": {group: {"suspended": true}}}));
            }
            "Group: its `Cluster` is suspended" | "System: suspended" => {
                tenancy.set(json!({"suspended": true}));
            }
            "Group: parked" => {
                tenancy.set(json!({"deletionPolicy": "Retain"}));
                delete_and_wait(&tenancy.address(group));
            }
            "System: parked" => {
                tenancy.set(json!({"deletionPolicy": "Retain"}));
                delete_and_wait(&tenancy.cluster());
            }
            "Group: being deleted" => {
                tenancy.slate.delete(&tenancy.address(group));
                self.until_group_terminates();
            }
            "Group: its `Cluster` is being deleted" | "System: being deleted" => {
                self.hold_up_group();
                tenancy.admin.delete(&tenancy.cluster());
                self.until_group_terminates();
            }
            "Group: no namespace" => self.lose_namespace(json!({"maxGroups": 0})),
            "System: no namespace" => self.lose_namespace(json!({"systemQuota": {"gpu": 1}})),
            other => panic!("the test does not know the state {other:?}"),
        }
    }

    fn until_group_terminates(&self) {
        self.tenancy
            .admin
            .until(&format!("namespaces/{}", self.group), |namespace| {
                namespace["status"]["phase"] == "Terminating"
            });
    }
}

#[test]
fn every_cell_of_the_table_holds_and_in_every_state_suspend_and_revoke_work() {
    takes_about(30);
    let site = Site::shared();
    let rows = table("security.md", "Who gets in");
    let row = |state: &str| &rows.iter().find(|row| row[0] == state).expect(state)[1..];
    let numbered: Vec<_> = rows.iter().enumerate().collect();
    in_parallel(rows.len(), &numbered, |(index, cells)| {
        let state = cells[0].as_str();
        let is_system = cells[0].starts_with("System");
        let stage = Stage::new(site, &format!("entry{index}"), is_system);
        let ready = if is_system {
            "System: ready"
        } else {
            "Group: ready"
        };
        stage.until_entries(ready, row(ready));
        stage.bring_about(state);
        stage.until_entries(state, row(state));

        let said = site.admin.says(&format!("suspend {}", stage.target));
        assert_has(&said, &["Suspended"]);
        stage.until_entries(&format!("{state}, and suspended"), &["no"; 6]);
        site.admin.says(&format!("revoke {}", stage.target));
        let token = if is_system {
            &stage.tenancy.slate
        } else {
            &stage.kubeconfig
        };
        let refusal = token.try_get("nodes").unwrap_err();
        assert_eq!(refusal.code, 401, "{state}: {refusal:?}");
    });
}

#[test]
fn the_federations_suspension_stops_the_groups_own_accounts_until_it_resumes() {
    let site = Site::shared();
    let stage = Stage::new(site, "inner", false);
    let slate = &stage.tenancy.slate;
    // This role has more rights than the federation, so its binding cannot be closed, and only admission stops it.
    slate.create("serviceaccounts/inner-g/strong", json!({}));
    site.admin.create(
        "rolebindings/inner-g/strong",
        binding("cluster-admin", "inner-g", "strong"),
    );
    let strong = site.admin.as_account("inner-g", "strong");
    eventually("it writes", || strong.can_write("inner-g"));

    assert_has(
        &slate.says("suspend inner-g"),
        &[
            "cannot close",
            "inner-g/strong",
            "has closed these",
            "inner-g/app",
        ],
    );
    let closed = site.admin.get("rolebindings/inner-g/app");
    assert_eq!(closed["subjects"][0]["kind"], "Group");
    eventually("it no longer writes", || !strong.can_write("inner-g"));
    // The site's own suspension comes and goes, and leaves the federation's in force.
    site.admin.says("suspend inner-g");
    assert_has(
        &site.admin.fails("resume inner-g"),
        &["federation's own suspension"],
    );
    stage.until_entries("suspended", &["no", "yes", "no", "no", "no", "yes"]);

    slate.says("resume inner-g");
    stage.until_entries("resumed", &["yes"; 6]);
    assert!(strong.can_write("inner-g"));
}

#[test]
fn a_group_that_is_parked_under_its_federations_suspension_stays_shut_until_it_is_taken_back() {
    let site = Site::shared();
    let stage = Stage::new(site, "asleep", false);
    stage.bring_about("Group: suspended by the federation");
    stage.tenancy.until("asleep-g", "Suspended");
    stage.bring_about("Group: parked");
    stage.until_entries("parked", &["no"; 6]);
    let members = json!({"members": {"users": {"oidc:ada": "Edit"}}});
    stage.tenancy.group("asleep-g", members);
    stage.until_entries("taken back", &["yes"; 6]);
}

#[test]
fn a_namespace_that_an_admin_deletes_loses_the_bindings_that_can_no_longer_be_closed() {
    let site = Site::shared();
    let stage = Stage::new(site, "felled", false);
    site.admin.delete("namespaces/felled-g");
    stage.until_entries("terminating", &["no", "no", "no", "reads", "yes", "no"]);
}

#[test]
fn a_full_count_of_bindings_does_not_hold_up_a_deletion() {
    let site = Site::shared();
    let stage = Stage::new(site, "crammed", false);
    let full = json!({"count/rolebindings.rbac.authorization.k8s.io": "1"});
    stage.tenancy.change("crammed-g", json!({"quota": full}));
    site.admin.until("resourcequotas/crammed-g/slate", |quota| {
        quota["status"]["hard"]["count/rolebindings.rbac.authorization.k8s.io"] == "1"
    });
    stage.bring_about("Group: being deleted");
    stage.until_entries("deleted", &["no", "no", "no", "reads", "yes", "no"]);
}

#[test]
fn check_names_the_accounts_of_a_parked_namespace_and_the_guide_keeps_it_with_no_tenant() {
    let site = Site::shared();
    let stage = Stage::new(site, "estate", false);
    stage.bring_about("System: parked");
    stage.until_entries("parked", &["no", "no", "no", "reads", "yes", "no"]);
    let check = || {
        let mut command = site
            .admin
            .command_line("federation-controller check estate -o json");
        let output = command.as_mut().unwrap().output().unwrap();
        (
            output.status.code(),
            String::from_utf8(output.stdout).unwrap(),
        )
    };
    let (code, findings) = check();
    assert_has(
        &findings,
        &["parkedRights", "estate-g/app", "suspend estate-g"],
    );
    assert_eq!(code, Some(2));

    // With no Cluster, too, a suspension can be lifted.
    site.admin.says("suspend --cluster estate");
    stage.until_entries("suspended", &["no"; 6]);
    assert_eq!(check().0, Some(0));
    assert_has(
        &site.admin.fails("resume estate-g"),
        &["resume --cluster estate"],
    );
    site.admin.says("resume --cluster estate");
    stage.until_entries("resumed", &["no", "no", "no", "reads", "yes", "no"]);
    assert!(!site.admin.exists("resourcequotas/estate-g/slate-suspended"));

    let steps =
        federation_tests::docs::blocks("guide.md", "Keep a parked namespace for yourself", "sh");
    let steps = steps.concat().replace("lab-atlas", "estate-g");
    federation_tests::process::run(&mut site.admin.shell(&steps)).unwrap();
    let kept = site.admin.get("namespaces/estate-g");
    assert!(
        !kept["metadata"]["labels"]
            .to_string()
            .contains("slateci.io")
    );
    // Once the site's own pod is admitted, the API server has seen that the namespace is no longer a tenant's.
    eventually("the site can use it", || {
        site.admin.try_create("pods/estate-g/own", pod(json!({})))
    });
    stage.until_entries("kept", &["no"; 6]);
}
