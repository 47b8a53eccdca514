//! Bad input gets a clear error, and good input is taken however it is written.

use federation_tests::{Site, Value, json};

#[test]
fn the_api_server_refuses_what_it_can_and_names_the_field() {
    let site = Site::shared();
    let many = |count| {
        (0..count)
            .map(|index| (format!("example.org/r{index}"), json!(1)))
            .collect::<Value>()
    };
    let groups: Value = (0..2001)
        .map(|index| (format!("g{index}"), json!({})))
        .collect();
    let quota = |value: Value| json!({"quota": {"requests.memory": value}});
    let long = format!("clusternss/default/{}", "a".repeat(64));
    let mut cases = vec![
        (long.as_str(), json!({}), "metadata.name"),
        ("clusternss/default/a.b", json!({}), "metadata.name"),
        ("clusters/a.b", json!({}), "metadata.name"),
        (
            "clusternss/default/bad",
            json!({"quota": many(65)}),
            "spec.quota",
        ),
        (
            "clusternss/default/bad",
            json!({"credentialsRevision": -1}),
            "credentialsRevision",
        ),
        ("clusters/bad", json!({"groups": groups}), "spec.groups"),
        ("clusters/bad", json!({"credentialTTL": "9m"}), "10m"),
        ("clusters/bad", json!({"credentialTTL": "7d"}), "168h"),
        ("clusters/bad", json!({"maxGroups": -1}), "maxGroups"),
        (
            "clusters/bad",
            json!({"deletionPolicy": "retain"}),
            "Retain",
        ),
        (
            "clusters/bad",
            json!({"groupDefaults": {"access": "Owner"}}),
            "access",
        ),
    ];
    let values = [
        json!("16GB"),
        json!("-1"),
        json!(-1),
        json!(-0.5),
        json!("1".repeat(33)),
        json!(""),
        json!(true),
        json!([1]),
        json!({"a": 1}),
    ];
    cases.extend(values.map(|value| ("clusternss/default/bad", quota(value), "requests.memory")));
    for (address, spec, named) in cases {
        let refusal = site
            .admin
            .try_create(address, json!({"spec": spec}))
            .expect_err(named);
        assert!(
            refusal.code == 422 && refusal.message.contains(named),
            "{named}: {refusal:?}"
        );
    }
}

#[test]
fn a_manifest_as_people_write_it_means_the_same_as_a_clean_one() {
    let site = Site::shared();
    let cluster = "\u{feff}# lent to SLATE\r\n---\r\napiVersion: slateci.io/v1alpha2\r\nkind: Cluster\r\nmetadata:\r\n  name: messy\r\nspec:\r\n  budget:\r\n  \
                   credentialTTL: 1h30m\r\n  groups:\r\n    messy-g:\r\n  groupDefaults:\r\n    quota:\r\n      cpu: 0.5\r\n      requests.cpu: 500m\r\n      memory: 1.5Gi\r\n      \
                   pods: '1000'\r\n      secrets: 1e3\r\n";
    site.admin.submit("create", cluster).unwrap();
    let tenancy = site.tenancy("messy");
    tenancy
        .slate
        .submit(
            "create",
            "apiVersion: slateci.io/v1alpha2\nkind: ClusterNS\nmetadata: {name: messy-g}\nspec:\n",
        )
        .unwrap();
    tenancy.until_hard(
        "messy-g",
        json!({"requests.cpu": "500m", "requests.memory": "1536Mi", "pods": "1k", "secrets": "1k"}),
    );
    tenancy.until("messy-g", "Provisioned");
    assert!(
        !site
            .until_settled("messy")
            .iter()
            .any(|request| request.contains("resourcequotas/slate?")
                && request.starts_with("update"))
    );
}

#[test]
fn a_group_named_like_a_yaml_value_gets_a_kubeconfig_that_kubectl_reads() {
    let site = Site::shared();
    let tenancy = site.register("null", json!({}));
    for group in ["no", "1e3"] {
        tenancy.group(group, json!({}));
        let file = site.scratch.write(
            &format!("{group}.kubeconfig"),
            site.admin
                .secret("null", &format!("{group}-kubeconfig"), "kubeconfig"),
        );
        federation_tests::eventually("kubectl can use it", || {
            site.admin.run(&format!(
                "kubectl --kubeconfig {file} get resourcequota slate"
            ))
        });
    }
}

#[test]
fn kubectl_explains_the_fields_and_shows_where_things_stand() {
    let site = Site::shared();
    let tenancy = site.register(
        "columns",
        json!({"budget": {"cpu": 40, "nvidia.com/gpu": 8}, "maxGroups": 5}),
    );
    tenancy.group("columns-g", json!({"quota": {"nvidia.com/gpu": 2}}));
    site.admin.until("clusters/columns", |cluster| {
        cluster["status"]["groups"] == 1
    });
    let row = |line| {
        site.admin
            .run(line)
            .unwrap()
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert!(
        row("kubectl get cluster columns")
            .contains("columns True Provisioned 1 5 cpu 32/40, nvidia.com/gpu 2/8")
    );
    assert!(
        row("kubectl get clusterns columns-g -n columns")
            .contains("columns-g True Provisioned 32 128Gi")
    );
    assert!(
        row("kubectl explain cluster.spec.groupDefaults.access")
            .contains("What the group's kubeconfig can do")
    );
}

#[test]
fn a_stored_object_that_cannot_be_decoded_is_reported_and_the_others_are_served() {
    let site = Site::private();
    for crd in ["clusters", "clusternss"] {
        let anything = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        let version = json!({"name": "v1alpha2", "served": true, "storage": true, "subresources": {"status": {}}, "schema": {"openAPIV3Schema": anything}});
        // As a later release's, the CRD is not replaced.
        let patch = json!({"metadata": {"annotations": {"slateci.io/version": "99.0.0"}}, "spec": {"versions": [version]}});
        site.admin.patch(
            &format!("customresourcedefinitions/{crd}.slateci.io"),
            patch,
        );
    }
    federation_tests::eventually("the schema is lax", || {
        site.admin
            .try_create("clusters/odd", json!({"spec": {"maxGroups": "many"}}))
    });
    let _controller = site.controller("");
    assert!(
        site.admin
            .until_reason("clusters/odd", "ApiError")
            .contains("cannot be read")
    );
    let tenancy = site.register("fine", json!({}));
    tenancy.ask("odd-g", json!({"quota": "lots"}));
    assert!(
        tenancy
            .until("odd-g", "ApiError")
            .contains("cannot be read")
    );
    tenancy.group("fine-g", json!({}));

    // While a later release's CRDs are installed, nothing is deleted.
    tenancy.slate.delete(&tenancy.address("fine-g"));
    tenancy.until_parked("fine-g");
    assert_eq!(
        site.admin
            .get("customresourcedefinitions/clusters.slateci.io")["metadata"]["annotations"]["slateci.io/version"],
        "99.0.0"
    );
}
