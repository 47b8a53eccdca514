//! `Admin` members install charts that bring rights and network rules, and can hand on nothing that lasts.

use federation_tests::manifests::{binding, token_secret, with};
use federation_tests::{Actor, Site, Tenancy, Value, assert_has, eventually, json, workspace};

fn admin_of(federation: &str) -> (Tenancy, Actor) {
    let tenancy =
        Site::shared().register(federation, json!({"groupDefaults": {"access": "Admin"}}));
    let group = format!("{federation}-g");
    tenancy.group(
        &group,
        json!({"members": {"users": {"oidc:lead": "Admin", "oidc:other": "Edit"}}}),
    );
    let member = tenancy.member(&group);
    eventually("the member is in", || member.can_write(&group));
    (tenancy, member)
}

fn binding_of(subject: Value) -> Value {
    with(
        binding("federation-group-view", "", ""),
        json!({"subjects": [subject]}),
    )
}

#[test]
fn a_chart_brings_its_own_role_binding_and_network_policy() {
    let (tenancy, member) = admin_of("hub");
    let chart = workspace().join("tests/hub").display().to_string();
    member.run(&format!("helm install hub {chart}")).unwrap();
    let hub = tenancy.admin.as_account("hub-g", "hub");
    eventually("the chart's account has its rights", || {
        hub.try_get("pods/hub-g")
    });
    assert!(tenancy.admin.exists("networkpolicies/hub-g/hub"));
    assert_has(&member.says("status"), &["Admin access"]);
    let bound = tenancy.admin.get("rolebindings/hub-g/slate:admins");
    assert_eq!(
        json!([
            bound["roleRef"]["name"],
            bound["subjects"][0]["name"],
            bound["subjects"][1]
        ]),
        json!(["federation-group-admin", "oidc:lead", null])
    );
    member.run(&format!("helm upgrade hub {chart}")).unwrap();
    member.run("helm uninstall hub").unwrap();

    tenancy.set(json!({"groupDefaults": {"access": "Edit"}}));
    tenancy.admin.until_gone("rolebindings/hub-g/slate:admins");
    eventually("an Edit member cannot", || {
        member
            .objections(
                "rolebindings/hub-g",
                binding("federation-group-view", "hub-g", "default"),
            )
            .contains("cannot create")
    });
}

#[test]
fn they_bind_only_their_own_accounts_and_write_nothing_of_ours_or_next_door() {
    let (tenancy, member) = admin_of("keys");
    tenancy.group("keys-h", json!({}));
    let own = json!({"kind": "ServiceAccount", "name": "default"});
    member.create("rolebindings/keys-g/own", binding_of(own.clone()));
    member.create(
        "rolebindings/keys-g/deputy",
        binding("federation-group-admin", "keys-g", "default"),
    );
    let deputy = tenancy.admin.as_account("keys-g", "default");
    deputy.until_admitted("rolebindings/keys-g", &binding_of(own.clone()));
    for outsider in [
        json!({"kind": "User", "name": "oidc:friend"}),
        json!({"kind": "User", "name": "system:serviceaccount:keys-h:default"}),
        json!({"kind": "Group", "name": "system:authenticated"}),
        json!({"kind": "Group", "name": "system:slateci:closed:User:oidc:friend"}),
        json!({"kind": "ServiceAccount", "name": "default", "namespace": "keys-h"}),
    ] {
        for actor in [&member, &deputy] {
            let refusal = ["only the service accounts of namespace keys-g"];
            assert_has(
                &actor.objections("rolebindings/keys-g", binding_of(outsider.clone())),
                &refusal,
            );
            let added = actor.try_patch(
                "rolebindings/keys-g/own",
                json!({"subjects": [own, outsider]}),
            );
            assert_has(&added.unwrap_err().message, &refusal);
        }
        tenancy
            .slate
            .until_admitted("rolebindings/keys-g", &binding_of(outsider));
    }

    let open = json!({"spec": {"podSelector": {}, "ingress": [{}]}});
    let finalized = json!({"metadata": {"finalizers": ["example.org/stay"]}});
    let labelled =
        json!({"metadata": {"labels": {"app.kubernetes.io/managed-by": "federation-controller"}}});
    let mut attempts = vec![
        member.try_create("rolebindings/keys-g/slate:closer", binding_of(own.clone())),
        member.try_create("rolebindings/keys-g/slate:viewers", binding_of(own.clone())),
        member.try_create(
            "networkpolicies/keys-g/forged",
            with(open.clone(), labelled),
        ),
        member.try_delete("networkpolicies/keys-g"),
    ];
    for ours in [
        "networkpolicies/keys-g/slate",
        "rolebindings/keys-g/keys-g",
        "rolebindings/keys-g/slate:members",
        "rolebindings/keys-g/slate:admins",
    ] {
        attempts.extend([
            member.try_delete(ours),
            member.try_patch(ours, finalized.clone()),
        ]);
    }
    for attempt in attempts {
        assert_has(
            &attempt.unwrap_err().message,
            &["that the site keeps for itself"],
        );
    }
    for attempt in [
        member.try_create("networkpolicies/keys-h/open", open),
        member.try_delete("networkpolicies/keys-h/slate"),
        member.try_delete("resourcequotas/keys-g/slate"),
        member.try_create(
            "rolebindings/keys-g/more",
            binding("federation-cluster", "keys-g", "default"),
        ),
    ] {
        assert_eq!(attempt.unwrap_err().code, 403);
    }

    // Kubernetes' own controllers are not held to it.
    tenancy.slate.delete(&tenancy.address("keys-g"));
    tenancy.admin.until_gone("namespaces/keys-g");
}

#[test]
fn no_token_that_they_hand_on_outlasts_the_sites_suspension() {
    let (tenancy, member) = admin_of("heirloom");
    member.create("serviceaccounts/heirloom-g/heir", json!({}));
    member.create(
        "rolebindings/heirloom-g/heir",
        binding("federation-group-admin", "heirloom-g", "heir"),
    );
    tenancy
        .slate
        .create("secrets/heirloom-g/heir", token_secret("heir"));
    member.until("secrets/heirloom-g/heir", |secret| {
        secret["data"]["token"].is_string()
    });
    let heir = member.with_token(&member.secret("heirloom-g", "heir", "token"), "heirloom-g");
    eventually("the token works", || heir.can_write("heirloom-g"));

    tenancy.admin.says("suspend heirloom-g");
    eventually("the heir is out", || !heir.can_read("heirloom-g"));
    assert!(!heir.can_write("heirloom-g") && !member.can_read("heirloom-g"));
    assert!(!tenancy.admin.exists("rolebindings/heirloom-g/slate:admins"));
    tenancy.admin.says("resume heirloom-g");
    eventually("the heir is back", || heir.can_write("heirloom-g"));
}
