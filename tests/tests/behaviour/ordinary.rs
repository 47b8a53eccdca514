//! Ordinary work that has to succeed, or else to say what to do.

use federation_tests::docs::table;
use federation_tests::manifests::{pod, stuck, unstuck};
use federation_tests::{Site, assert_has, eventually, json};

#[test]
fn allow_from_takes_addresses_and_ranges_beside_namespaces() {
    let site = Site::shared();
    let policy = json!({"isolateNetwork": true, "allowFrom": ["ingress", "10.0.97.1/20", "2001:db8::1", "1:2:3"]});
    let tenancy = site.register("ranges", json!({"groupDefaults": policy}));
    tenancy.group("ranges-g", json!({}));
    let stored = site.admin.get("networkpolicies/ranges-g/slate");
    assert_has(
        &stored["spec"]["ingress"].to_string(),
        &[
            r#"name":"ingress""#,
            r#"{"cidr":"10.0.96.0/20"}"#,
            r#"{"cidr":"2001:db8::1/128"}"#,
        ],
    );
    assert_has(
        &site.admin.until_reason(&tenancy.cluster(), "Provisioned"),
        &["1:2:3", "allowFrom is no address or range"],
    );
    site.until_settled("ranges");
}

#[test]
fn a_deletion_that_waits_names_the_kind_that_holds_it_up() {
    let site = Site::shared();
    let tenancy = site.register("lingers", json!({}));
    tenancy.group("lingers-g", json!({}));
    let member = tenancy.member("lingers-g");
    tenancy
        .slate
        .create("configmaps/lingers-g/settings", stuck());
    tenancy.slate.delete(&tenancy.address("lingers-g"));
    let look = eventually("the message has a command for ConfigMaps", || {
        let message = tenancy.until("lingers-g", "Terminating");
        let start = message
            .find("kubectl get configmaps")
            .ok_or(message.clone())?;
        let end = message
            .find(".metadata.finalizers")
            .ok_or(message.clone())?;
        Ok::<_, String>(format!("{}.metadata.finalizers", &message[start..end]))
    });
    assert_has(
        &site.admin.run(&look).unwrap(),
        &["settings", "example.org/hold"],
    );
    let told = member.fails("status");
    assert!(told.contains("deleted"), "{told}");
    site.admin.patch("configmaps/lingers-g/settings", unstuck());
}

#[test]
fn what_the_members_guide_says_to_type_instead_works() {
    let site = Site::shared();
    let tenancy = site.register("instead", json!({"groupDefaults": {"access": "Edit"}}));
    tenancy.group("instead-g", json!({}));
    let member = tenancy.member("instead-g");
    eventually("she has a pod", || {
        member.try_create("pods/instead-g/app", pod(json!({})))
    });
    member.run("helm create instead").unwrap();
    let rows = table("members.md", "Everyday work");
    let advice: Vec<_> = rows
        .iter()
        .filter(|row| row.len() == 3 && row[0].contains("--") && row[0].starts_with('`'))
        .collect();
    assert_eq!(advice.len(), 2);
    for row in advice {
        let [refused, instead] = [&row[0], &row[2]].map(|cell| {
            let line = cell.split('`').nth(1).unwrap();
            let line = line.replace("POD", "app --image=pause");
            line.replace("NAME CHART", "web ./instead")
        });
        assert_has(
            &member.run(&refused).unwrap_err().to_string(),
            &["forbidden"],
        );
        member.run(&instead).unwrap();
    }
}
