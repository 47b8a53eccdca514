//! The controller touches only what is its own.

use federation_tests::actor::reason;
use federation_tests::manifests::{binding, budget, handed_to, pod, token_secret};
use federation_tests::{Site, eventually, json};

#[test]
fn a_namespace_that_exists_is_never_changed() {
    let site = Site::shared();
    let tenancy = site.register("taken", json!({}));
    let before = site.admin.create("namespaces/taken-payroll", json!({}));
    tenancy.ask("taken-payroll", json!({}));
    assert!(
        tenancy
            .until("taken-payroll", "NameTaken")
            .contains("federation-controller migrate")
    );
    assert_eq!(
        tenancy.until_event("taken-payroll", "NameTaken")["type"],
        "Warning"
    );
    site.admin.create("clusters/taken-payroll", json!({}));
    site.admin
        .until_reason("clusters/taken-payroll", "NameTaken");

    for address in [&tenancy.address("taken-payroll"), "clusters/taken-payroll"] {
        site.admin.delete(address);
        site.admin.until_gone(address);
    }
    assert_eq!(site.admin.get("namespaces/taken-payroll"), before);
    assert!(site.admin.list("rolebindings/taken-payroll").is_empty());
}

#[test]
fn of_two_federations_one_gets_a_name_and_the_other_gets_it_when_it_is_free() {
    let site = Site::shared();
    let mut rivals = ["rival-a", "rival-b"].map(|name| site.register(name, json!({})));
    federation_tests::wait::in_parallel(2, &rivals, |tenancy| tenancy.ask("contested", json!({})));
    let owner =
        site.admin
            .until("namespaces/contested", |namespace| !namespace.is_null())["metadata"]["labels"]
            ["slateci.io/cluster"]
            .clone();
    rivals.sort_by_key(|tenancy| owner != tenancy.name);
    let [winner, loser] = rivals;
    winner.until("contested", "Provisioned");
    loser.until("contested", "NameTaken");
    assert!(!loser.slate.can_read("contested"));

    winner.slate.delete(&winner.address("contested"));
    loser.until("contested", "Provisioned");
    assert!(!winner.slate.can_read("contested"));
}

#[test]
fn spec_namespace_decides_nothing() {
    let site = Site::shared();
    let tenancy = site.register("pointer", json!({}));
    let victim = site.admin.create("namespaces/pointer-victim", json!({}));
    tenancy.group("pointer-g", json!({"Namespace": "pointer-victim"}));
    assert_eq!(
        site.admin.get(&tenancy.address("pointer-g"))["spec"],
        json!({"Namespace": "pointer-g", "Organization": "slate"})
    );
    tenancy.change("pointer-g", json!({"Namespace": "kube-public"}));
    tenancy.slate.delete(&tenancy.address("pointer-g"));
    site.admin.until_gone("namespaces/pointer-g");
    assert_eq!(
        site.admin.get("namespaces/kube-public")["status"]["phase"],
        "Active"
    );
    assert_eq!(site.admin.get("namespaces/pointer-victim"), victim);
}

#[test]
fn reserved_names_and_names_outside_the_prefix_are_not_allowed() {
    let site = Site::shared();
    let tenancy = site.register("prefix", json!({}));
    for name in [
        "default",
        "kube-new",
        "kube-system",
        "openshift",
        "openshift-new",
    ] {
        tenancy.ask(name, json!({}));
        assert!(tenancy.until(name, "NameNotAllowed").contains("reserved"));
    }
    tenancy.ask("prefix", json!({}));
    tenancy.until("prefix", "NameTaken");
    tenancy.group("prefix-old", json!({}));

    tenancy.set(json!({"namespacePrefix": "prefix-new-"}));
    tenancy.group("prefix-new-g", json!({}));
    tenancy.ask("prefix-other", json!({}));
    assert!(
        tenancy
            .until("prefix-other", "NameNotAllowed")
            .contains("prefix-new-")
    );
    assert!(!site.admin.exists("namespaces/prefix-other"));

    // What exists keeps its access and is repaired.
    tenancy.until("prefix-old", "Provisioned");
    site.admin.delete("rolebindings/prefix-old/slate:members");
    eventually("the member is back", || {
        site.admin.exists("rolebindings/prefix-old/slate:members")
            && tenancy.member("prefix-old").can_read("prefix-old")
    });
    tenancy.set(json!({"namespacePrefix": null}));
    tenancy.until("prefix-other", "Provisioned");
}

#[test]
fn a_leftover_cluster_binding_blocks_a_new_group_until_it_goes() {
    let site = Site::shared();
    let tenancy = site.register("leftover", json!({}));
    site.admin.create(
        "clusterrolebindings/leftover-operator",
        binding("cluster-admin", "leftover-g", "operator"),
    );
    tenancy.ask("leftover-g", json!({}));
    assert!(
        tenancy
            .until("leftover-g", "NameNotAllowed")
            .contains("leftover-operator")
    );
    site.admin.delete("clusterrolebindings/leftover-operator");
    tenancy.until("leftover-g", "Provisioned");
}

#[test]
fn a_foreign_account_secret_or_cluster_binding_keeps_its_name() {
    let site = Site::shared();
    let tenancy = site.register("clash", json!({}));
    for (group, address) in [
        ("clash-a", "serviceaccounts/clash/clash-a"),
        ("clash-b", "secrets/clash/clash-b-kubeconfig"),
    ] {
        let theirs = site.admin.create(address, json!({}));
        tenancy.ask(group, json!({}));
        tenancy.until(group, "NameTaken");
        assert_eq!(site.admin.get(address), theirs);
        assert!(
            !site
                .admin
                .exists(&format!("rolebindings/{group}/slate:members"))
        );
        site.admin.delete(address);
        tenancy.until(group, "Provisioned");
    }
    let theirs = site.admin.create(
        "clusterrolebindings/clash-c",
        binding("view", "default", "default"),
    );
    site.admin.create("clusters/clash-c", json!({}));
    site.admin.until_reason("clusters/clash-c", "NameTaken");
    site.admin.delete("clusters/clash-c");
    site.admin.until_gone("clusters/clash-c");
    assert_eq!(site.admin.get("clusterrolebindings/clash-c"), theirs);
}

#[test]
fn a_clusterns_outside_a_system_namespace_gets_nothing() {
    let site = Site::shared();
    let tenancy = site.register("nested", json!({}));
    tenancy.group("nested-g", json!({}));
    tenancy
        .slate
        .create("clusternss/nested-g/nested-inner", json!({}));
    site.admin
        .until_reason("clusternss/nested-g/nested-inner", "NoFederation");
    assert!(site.admin.get("clusternss/nested-g/nested-inner")["metadata"]["finalizers"].is_null());
    assert!(!site.admin.exists("namespaces/nested-inner"));
}

#[test]
fn an_adopted_system_namespace_keeps_its_account_and_token() {
    let site = Site::shared();
    site.admin.create("namespaces/heir", json!({}));
    let account = site.admin.create(
        "serviceaccounts/heir/heir",
        json!({"secrets": [{"name": "heir-token-x1"}]}),
    );
    site.admin
        .create("secrets/heir/heir-token-x1", token_secret("heir"));
    site.admin.create(
        "clusterrolebindings/heir",
        binding("federation-cluster-global", "heir", "heir"),
    );
    site.admin.until("secrets/heir/heir-token-x1", |secret| {
        secret["data"]["token"].is_string()
    });
    let old = site
        .admin
        .with_token(&site.admin.secret("heir", "heir-token-x1", "token"), "heir");
    site.admin.create(
        "clusters/heir",
        json!({"spec": {"credentialsRevision": 3, "Organization": "osg"}}),
    );
    site.admin.until_reason("clusters/heir", "NameTaken");

    site.admin.patch("namespaces/heir", handed_to("heir"));
    site.admin.until_reason("clusters/heir", "Provisioned");
    let adopted = site.admin.get("serviceaccounts/heir/heir");
    assert_eq!(adopted["metadata"]["uid"], account["metadata"]["uid"]);
    assert_eq!(
        adopted["secrets"],
        json!([{"name": "heir-token"}, {"name": "heir-token-x1"}])
    );
    assert_eq!(
        site.admin.get("clusters/heir")["spec"]["Organization"],
        "osg"
    );
    eventually("the old token works", || old.can_write("heir"));

    site.admin.patch(
        "secrets/heir/heir-token-x1",
        json!({"metadata": {"labels": {"kubernetes.io/legacy-token-invalid-since": "2020-01-01"}}}),
    );
    site.admin.until("secrets/heir/heir-token-x1", |secret| {
        secret["metadata"]["labels"]["kubernetes.io/legacy-token-invalid-since"].is_null()
    });
}

#[test]
fn adoption_stops_nothing_and_is_charged_for_what_runs() {
    let site = Site::shared();
    let tenancy = site.register("foster", json!({}));
    site.admin
        .create("namespaces/foster-g", handed_to("foster"));
    eventually("a pod runs", || {
        site.admin
            .try_create("pods/foster-g/work", pod(json!({"cpu": "40"})))
    });
    tenancy.group("foster-g", json!({}));
    assert!(
        site.admin.list("resourcequotas/foster-g").is_empty()
            && site.admin.list("limitranges/foster-g").is_empty()
    );

    tenancy.set(json!({"budget": budget(50)["budget"]}));
    tenancy.ask("foster-new", json!({}));
    tenancy.until_hard("foster-g", json!({"requests.cpu": "40"}));
    tenancy.until("foster-new", "BudgetExceeded");
    site.admin.until(&tenancy.address("foster-g"), |group| {
        group["status"]["quota"]["requests.cpu"] == "40" && reason(group) == "Provisioned"
    });
    assert!(
        site.admin
            .says("status foster")
            .contains("Held at 40 of requests.cpu")
    );
}
