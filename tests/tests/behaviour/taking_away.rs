//! Taking away never waits for giving.

use federation_tests::actor::{message, reason};
use federation_tests::manifests::{binding, pod, stuck, suspension_sign};
use federation_tests::sharing::takes_about;
use federation_tests::wait::in_parallel;
use federation_tests::watch::watch;
use federation_tests::{Site, Value, assert_has, eventually, json};

const BINDINGS: &str = "count/rolebindings.rbac.authorization.k8s.io";

#[test]
fn a_group_whose_binding_cannot_be_repaired_is_revoked_and_renewed_all_the_same() {
    let site = Site::shared();
    let tenancy = site.register("jam", json!({}));
    tenancy.group("jam-g", json!({}));
    let member = tenancy.member("jam-g");
    tenancy.change("jam-g", json!({"quota": {BINDINGS: 0}}));
    site.admin.until("resourcequotas/jam-g/slate", |quota| {
        quota["status"]["hard"][BINDINGS] == "0"
    });
    tenancy.slate.delete("rolebindings/jam-g/jam-g");
    tenancy.until("jam-g", "ApiError");
    site.admin.says("revoke jam-g");
    assert!(!member.can_read("jam-g") && tenancy.member("jam-g").can_read("jam-g"));
}

#[test]
fn a_federation_cannot_outlast_its_revocation_by_deleting_the_controllers_binding() {
    let site = Site::private();
    let controller = site.controller("");
    let tenancy = site.register("coup", json!({}));
    tenancy.group("coup-g", json!({}));
    let member = tenancy.member("coup-g");
    tenancy.set(json!({"systemQuota": {BINDINGS: 1}}));
    tenancy.until_hard("coup", json!({BINDINGS: "1"}));
    tenancy.slate.delete("rolebindings/coup/slate:controller");
    site.admin.until_reason("clusters/coup", "ApiError");
    controller.stop();

    // It cannot stay ready, since its watches in the system namespace are refused.
    let controller = site.spawn_controller("");
    eventually("it leads", || controller.shards_held() == 1);
    tenancy.change("coup-g", json!({"credentialsRevision": 1}));
    assert_has(
        &site.admin.says("revoke --cluster coup"),
        &["is dead", "no new one yet", "exceeded quota"],
    );
    assert!(!tenancy.slate.can_read("coup"));
    eventually("the group's token is dead too", || {
        !member.can_read("coup-g")
    });
    tenancy.set(json!({"systemQuota": null}));
    eventually("there is a new token", || {
        site.tenancy("coup").slate.can_write("coup-g")
    });
}

#[test]
fn a_refused_repair_in_the_system_namespace_is_the_clusters_error_alone() {
    let site = Site::private();
    let controller = site.controller("");
    let tenancy = site.register("strict", json!({"systemQuota": {"pods": 5}}));
    tenancy.group("strict-g", json!({}));
    let member = tenancy.member("strict-g");
    site.require(
        "no-ranges",
        "limitranges",
        "request.namespace != 'strict'",
        "no LimitRanges here",
    );
    eventually("the repair is refused", || {
        let _ = site.admin.try_delete("limitranges/strict/slate");
        reason(&site.admin.get("clusters/strict")) == "ApiError"
    });
    controller.stop();

    let _controller = site.controller("");
    tenancy.change("strict-g", json!({"credentialsRevision": 1}));
    tenancy.until("strict-g", "Provisioned");
    assert_ne!(tenancy.member("strict-g").token, member.token);
    tenancy.group("strict-new", json!({}));
    assert_eq!(
        site.admin.until_reason("clusters/strict", "ApiError"),
        "The controller cannot create LimitRange strict/slate: limitranges \"slate\" is forbidden: ValidatingAdmissionPolicy \
         'no-ranges' with binding 'no-ranges' denied request: no LimitRanges here. It is being retried."
    );
}

#[test]
fn a_terminating_namespace_is_shut_and_can_be_suspended() {
    let site = Site::shared();
    let tenancy = site.register("dying", json!({}));
    tenancy.group("dying-g", json!({}));
    let slate = &tenancy.slate;
    slate.create("secrets/dying-g/data", stuck());
    slate.patch("rolebindings/dying-g/dying-g", stuck());
    slate.create(
        "rolebindings/dying-g/spare",
        binding("federation-cluster", "dying-g", "app"),
    );
    slate.patch("rolebindings/dying-g/spare", stuck());
    slate.create("serviceaccounts/dying-g/app", stuck());
    let spare = site.admin.as_account("dying-g", "app");
    slate.delete(&tenancy.address("dying-g"));
    tenancy.until("dying-g", "Terminating");
    eventually("its writes are refused", || {
        spare
            .try_patch("secrets/dying-g/data", json!({}))
            .is_err_and(|refusal| refusal.message.contains("is being deleted"))
    });
    assert_has(
        &site.admin.says("suspend --cluster dying"),
        &["RoleBinding dying-g/spare"],
    );
    assert!(!site.admin.exists("rolebindings/dying-g/dying-g"));
    eventually("the federation cannot read", || {
        slate.try_get("secrets/dying-g/data").is_err()
    });
}

#[test]
fn a_parked_namespace_refuses_tenants_but_not_its_own_pods_until_it_is_suspended() {
    let site = Site::shared();
    let tenancy = site.register("vault", json!({"deletionPolicy": "Retain"}));
    tenancy.group("vault-g", json!({}));
    let slate = &tenancy.slate;
    slate.create("configmaps/vault-g/data", json!({}));
    slate.create(
        "rolebindings/vault-g/again",
        binding("federation-cluster", "vault", "vault"),
    );
    slate.create(
        "rolebindings/vault-g/app",
        binding("federation-cluster", "vault-g", "default"),
    );
    slate.create("pods/vault-g/app", pod(json!({})));
    let application = site.admin.as_pod("vault-g", "default", "app");
    slate.delete(&tenancy.address("vault-g"));
    site.admin.until_gone(&tenancy.address("vault-g"));

    eventually("the federation cannot write", || {
        !slate.can_write("vault-g")
    });
    let lasting_token = site.admin.as_account("vault-g", "default");
    assert_has(
        &lasting_token
            .try_delete("configmaps/vault-g/data")
            .unwrap_err()
            .message,
        &["vault-g is parked"],
    );
    assert!(application.can_write("vault-g"));
    assert_has(
        &site.admin.says("status vault"),
        &["RoleBinding vault-g/app gives federation-cluster to vault-g/default"],
    );
    site.admin.says("suspend vault-g");
    eventually("the pod's token is stopped too", || {
        !application.can_write("vault-g")
    });
    let said = site.admin.says("resume vault-g");
    assert!(
        said.contains("parked") && !said.contains("Resumed"),
        "{said}"
    );
}

#[test]
fn the_bindings_left_in_a_namespace_without_our_labels_are_named_and_not_touched() {
    let site = Site::shared();
    let tenancy = site.register("stray", json!({}));
    tenancy.group("stray-g", json!({}));
    site.admin
        .run("kubectl label namespace stray-g app.kubernetes.io/managed-by- slateci.io/cluster- slateci.io/group-")
        .unwrap();
    let before = site.admin.get("namespaces/stray-g");
    let said = [
        tenancy.until("stray-g", "NameTaken"),
        site.admin.says("status stray"),
        site.admin.fails("suspend stray-g"),
        site.admin.says("suspend --cluster stray"),
    ];
    said.iter().for_each(|text| {
        assert_has(
            text,
            &[
                "RoleBinding stray-g/stray-g",
                "RoleBinding stray-g/slate:members",
            ],
        )
    });
    assert!(
        site.admin.get("namespaces/stray-g") == before
            && site.admin.list("rolebindings/stray-g").len() == 2
    );
}

#[test]
fn deleting_with_cascade_orphan_parks_even_if_the_controller_is_down() {
    let site = Site::private();
    let controller = site.controller("");
    let tenancy = site.register("orphan", json!({}));
    ["orphan-a", "orphan-b"]
        .iter()
        .for_each(|group| tenancy.group(group, json!({})));
    controller.stop();
    tenancy
        .slate
        .run("kubectl delete clusterns orphan-a --cascade=orphan --wait=false")
        .unwrap();
    // As the garbage collector would, whenever it has learnt of the CRD.
    let collected = site.admin.try_patch(
        &tenancy.address("orphan-a"),
        json!({"metadata": {"finalizers": ["slateci.io/cleanup"]}}),
    );
    assert_has(&collected.unwrap_err().message, &["stays until"]);
    let _controller = site.controller("");
    tenancy.until_parked("orphan-a");
    site.admin
        .run("kubectl delete cluster orphan --cascade=orphan")
        .unwrap();
    ["orphan", "orphan-b"]
        .iter()
        .for_each(|namespace| tenancy.until_parked(namespace));
}

#[test]
fn a_removed_grant_of_a_budgeted_resource_is_free_when_its_pod_ends() {
    let gpus = json!({"quota": {"nvidia.com/gpu": 4}});
    let tenancy = Site::shared().register(
        "loan",
        json!({"budget": {"nvidia.com/gpu": 4}, "groupDefaults": {"quota": {}}}),
    );
    tenancy.group("loan-a", gpus.clone());
    tenancy
        .slate
        .create("pods/loan-a/train", pod(json!({"nvidia.com/gpu": "4"})));
    tenancy.ask("loan-b", gpus);
    tenancy.until("loan-b", "BudgetExceeded");
    tenancy.change("loan-a", json!({"quota": null}));
    tenancy.until_hard("loan-a", json!({"requests.nvidia.com/gpu": "0"}));
    assert!(!tenancy.admin.exists("namespaces/loan-b"));
    tenancy.slate.delete("pods/loan-a/train");
    tenancy.until("loan-b", "Provisioned");
}

#[test]
fn with_many_groups_a_suspension_goes_first_stops_all_writes_at_once_and_counts_down() {
    const GROUPS: usize = 150;
    takes_about(20);
    let site = Site::private();
    let controller = site.controller("");
    let tenancy = site.register("wide", json!({}));
    let other = site.register("beside", json!({}));
    in_parallel(8, &(0..GROUPS).collect::<Vec<_>>(), |index| {
        tenancy.ask(&format!("wide-{index:03}"), json!({}))
    });
    eventually("all are ready", || {
        site.admin
            .list("clusternss/wide")
            .iter()
            .filter(|group| reason(group) == "Provisioned")
            .count()
            == GROUPS
    });

    // The order of the requests shows who went first, with no clock.
    let before = site.requests().len();
    tenancy.set(json!({"groupDefaults": {"quota": {"cpu": 1}, "isolateNetwork": true}}));
    eventually("the change is queued", || {
        controller.metric("queue_depth") > 0.0
    });
    tenancy.set(json!({"groups": {"wide-149": {"suspended": true}}}));
    tenancy.until("wide-149", "Suspended");
    let requests = site.requests().split_off(before);
    let closed = requests
        .iter()
        .position(|request| {
            request.starts_with("delete") && request.contains("wide-149/rolebindings")
        })
        .unwrap();
    assert!(
        requests[..closed]
            .iter()
            .filter(|request| request.contains("/networkpolicies"))
            .count()
            < GROUPS / 3
    );

    // The one sign is enough, with no controller to close any group.
    controller.stop();
    tenancy.set(json!({"suspended": true}));
    site.admin.create(
        "clusterrolebindings/slate:suspended:wide",
        suspension_sign(),
    );
    eventually("writes are refused", || {
        !tenancy.slate.can_write("wide-000")
    });
    assert!(
        !tenancy.slate.can_write("wide-148")
            && other.slate.can_write("beside")
            && site.admin.can_write("wide-000")
    );

    let (sender, messages) = std::sync::mpsc::channel();
    let _watching = watch(&site.admin, "clusters", move |_, cluster| {
        drop(sender.send(message(cluster).to_owned()))
    });
    let _controller = site.spawn_controller("");
    site.admin.until_reason("clusters/wide", "Suspended");
    assert!(
        site.admin
            .list("rolebindings?labelSelector=slateci.io/group")
            .is_empty()
    );
    assert!(
        messages
            .try_iter()
            .any(|message| message.contains("namespaces are still to be closed"))
    );
}

#[test]
fn the_sign_of_a_suspension_is_repaired_and_goes_with_the_suspension_or_the_namespace() {
    const SIGN: &str = "clusterrolebindings/slate:suspended:signed";
    let site = Site::shared();
    let admin = &site.admin;
    let tenancy = site.register("signed", json!({}));
    tenancy.group("signed-g", json!({}));
    let run = |verb| {
        let command = format!("federation-controller {verb} --cluster signed");
        admin.run(&command).unwrap()
    };
    run("suspend");
    eventually("the sign is there", || admin.exists(SIGN));
    assert_eq!(admin.get(SIGN)["subjects"], Value::Null);
    let unlabelled = json!({"metadata": {"labels": {"slateci.io/suspended": null}}});
    admin.patch(SIGN, unlabelled);
    eventually("its label is back", || {
        admin.get(SIGN)["metadata"]["labels"]["slateci.io/suspended"] == "true"
    });

    run("resume");
    assert!(!admin.exists(SIGN));
    eventually("writes work", || tenancy.slate.can_write("signed-g"));

    run("suspend");
    admin.delete("clusters/signed");
    eventually("it is parked", || !admin.exists("clusters/signed"));
    assert!(admin.exists(SIGN));
    admin.delete("namespaces/signed");
    eventually("the sign is gone", || !admin.exists(SIGN));
}
