//! A token Secret never expires, so a member must not be able to make one.

use federation_tests::manifests::{binding, token_secret};
use federation_tests::{Site, Value, assert_has, eventually, json, text};

#[test]
fn no_member_or_account_of_theirs_makes_a_token_secret_or_changes_its_account() {
    let site = Site::shared();
    let tenancy = site.register("mint", json!({"groupDefaults": {"access": "Admin"}}));
    tenancy.group("mint-g", json!({}));
    tenancy.group("mint-e", json!({"access": "Edit"}));
    let admin = tenancy.member("mint-g");
    let editor = tenancy.member("mint-e");
    eventually("they are in", || {
        admin.can_write("mint-g") && editor.can_write("mint-e")
    });
    admin.create("serviceaccounts/mint-g/deputy", json!({}));
    admin.create(
        "rolebindings/mint-g/deputy",
        binding("federation-group-admin", "mint-g", "deputy"),
    );
    let deputy = site.admin.as_account("mint-g", "deputy");
    eventually("the deputy is in", || deputy.can_write("mint-g"));

    let refusal = ["token Secret", "ask the federation"];
    for (member, group) in [(&admin, "mint-g"), (&deputy, "mint-g"), (&editor, "mint-e")] {
        let secrets = format!("secrets/{group}");
        assert_has(
            &member.objections(&secrets, token_secret("default")),
            &refusal,
        );
        for allowed in [&tenancy.slate, &site.admin] {
            assert_eq!(allowed.objections(&secrets, token_secret("default")), "");
        }
    }
    // The names that are kept for bindings and policies are free for Secrets.
    admin.create("secrets/mint-g/mint-g", json!({"stringData": {"a": "b"}}));

    let given = "secrets/mint-g/given";
    tenancy.slate.create(given, token_secret("default"));
    admin.until(given, |secret| secret["data"]["token"].is_string());
    let moved = admin.try_patch(given, token_secret("deputy"));
    assert_has(&moved.unwrap_err().message, &refusal);
    admin.patch(given, json!({"metadata": {"labels": {"use": "ci"}}}));
    admin.delete(given);
}

#[test]
fn check_lists_the_token_secrets_that_groups_have() {
    let site = Site::shared();
    let tenancy = site.register("minted", json!({}));
    tenancy.group("minted-g", json!({}));
    tenancy
        .slate
        .create("secrets/minted-g/ci", token_secret("default"));
    tenancy.slate.create("secrets/minted-g/plain", json!({}));
    let check = |flags: &str| {
        let line = format!("federation-controller check minted {flags}");
        site.admin.command_line(&line).unwrap().output().unwrap()
    };
    let report: Value = serde_json::from_slice(&check("-o json").stdout).unwrap();
    let mut found = report["findings"].as_array().unwrap().clone();
    found.retain(|finding| finding["rule"] == "tokenSecret");
    assert_eq!(found.len(), 1, "{report}");
    assert!(found[0]["namespace"] == "minted-g" && found[0]["name"] == "ci");
    assert_has(
        text(&found[0]["message"]),
        &["never expires", "default", "kubectl delete serviceaccount"],
    );
    assert_has(
        &String::from_utf8_lossy(&check("--exceptions").stderr),
        &["minted-g/ci"],
    );
}
