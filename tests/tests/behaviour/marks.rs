//! The labels and annotations that a site wants on its namespaces, pod security's among them.

use federation_tests::manifests::handed_to;
use federation_tests::{Site, Value, assert_has, eventually, json};

const ENFORCE: &str = "pod-security.kubernetes.io/enforce";

#[test]
fn on_a_site_with_ranchers_rules_namespaces_are_made_with_the_sites_labels() {
    let site = Site::private();
    site.require(
        "labelled",
        "namespaces",
        "'cost-centre' in object.metadata.labels",
        "name a cost centre",
    );
    let may = |verb| {
        format!(
            "authorizer.group('management.cattle.io').resource('projects').check('{verb}').allowed()"
        )
    };
    site.require(
        "rancher",
        "namespaces",
        &format!("{} && {}", may("updatepsa"), may("manage-namespaces")),
        "Unauthorized",
    );
    let ours = json!({"metadata": {"name": "probe", "labels": {"app.kubernetes.io/managed-by": "federation-controller", "slateci.io/cluster": "probe"}}});
    eventually("the rule is in force", || {
        site.account
            .request("POST", "/api/v1/namespaces?dryRun=All", &ours)
            .is_err_and(|refusal| refusal.message.contains("cost centre"))
    });
    let _controller = site.controller("");
    let defaults = json!({"namespaceLabels": {"cost-centre": "4711", "tier": "a"}, "namespaceAnnotations": {"field.cattle.io/projectId": "c-1:p-1"}});
    let tenancy = site.register(
        "ranch",
        json!({"groupDefaults": defaults, "groups": {"ranch-g": {"namespaceLabels": {"tier": "b"}}}}),
    );
    site.admin
        .create("namespaces/ranch-old", handed_to("ranch"));
    ["ranch-g", "ranch-old"]
        .iter()
        .for_each(|group| tenancy.group(group, json!({})));
    let marks = |namespace: &Value| {
        let metadata = &namespace["metadata"];
        json!([
            metadata["labels"]["cost-centre"],
            metadata["labels"]["tier"],
            metadata["annotations"]["field.cattle.io/projectId"],
            metadata["labels"]["theirs"]
        ])
    };
    assert_eq!(
        marks(&site.admin.get("namespaces/ranch")),
        json!(["4711", "a", "c-1:p-1", null])
    );

    site.admin.patch(
        "namespaces/ranch-g",
        json!({"metadata": {"labels": {"tier": null, "cost-centre": "0", "theirs": "x"}}}),
    );
    site.admin.until("namespaces/ranch-g", |namespace| {
        marks(namespace) == json!(["4711", "b", "c-1:p-1", "x"])
    });
    tenancy.set(
        json!({"groups": null, "groupDefaults": {"namespaceLabels": {"tier": null}, "namespaceAnnotations": null}}),
    );
    site.admin.until("namespaces/ranch-g", |namespace| {
        marks(namespace) == json!(["4711", null, null, "x"])
    });
}

#[test]
fn malformed_and_reserved_marks_are_refused_by_the_api_server() {
    let admin = &Site::shared().admin;
    let mut cases = vec![
        (
            json!({"namespaceLabels": {"a": "not a value"}}),
            "namespaceLabels.a",
        ),
        (
            json!({"namespaceLabels": {"a": 4711}}),
            "must be of type string",
        ),
        (
            json!({"namespaceAnnotations": {"a": "x".repeat(2049)}}),
            "2048",
        ),
        (json!({"allowFrom": ["Ingress"]}), "allowFrom"),
    ];
    for field in ["namespaceLabels", "namespaceAnnotations"] {
        let malformed = [
            "a b",
            "a,b",
            "Example.org/a",
            "/a",
            &"a".repeat(64),
            &format!("{}/a", "a".repeat(254)),
        ]
        .map(|key| (json!({field: {key: "x"}}), "each key must be"));
        let reserved = [
            "slateci.io/cluster",
            "x.slateci.io/y",
            ENFORCE,
            "app.kubernetes.io/managed-by",
        ]
        .map(|key| (json!({field: {key: "x"}}), "reserved"));
        cases.extend(malformed.into_iter().chain(reserved));
    }
    for (policy, named) in cases {
        for spec in [
            json!({"groupDefaults": policy}),
            json!({"groups": {"g": policy}}),
        ] {
            assert_has(
                &admin
                    .try_create("clusters/marked", json!({"spec": spec}))
                    .expect_err(named)
                    .message,
                &[named],
            );
        }
    }
}

#[test]
fn an_admins_level_is_lowered_only_by_pod_security_and_the_warning_follows() {
    let site = Site::shared();
    let tenancy = site.register("level", json!({"groupDefaults": {"access": "Edit"}}));
    ["level-a", "level-b"]
        .iter()
        .for_each(|group| tenancy.group(group, json!({})));
    let until_levels = |group: &str, expected: Value| {
        site.admin
            .until(&format!("namespaces/{group}"), |namespace| {
                let labels = &namespace["metadata"]["labels"];
                json!([labels[ENFORCE], labels["pod-security.kubernetes.io/warn"]]) == expected
            })
    };
    site.admin.patch(
        "namespaces/level-a",
        json!({"metadata": {"labels": {ENFORCE: "restricted"}}}),
    );
    until_levels("level-a", json!(["restricted", "restricted"]));

    tenancy.set(json!({"groups": {"level-a": {"podSecurity": "baseline"}, "level-b": {"podSecurity": "restricted"}}}));
    until_levels("level-a", json!(["baseline", "baseline"]));
    until_levels("level-b", json!(["restricted", "restricted"]));
    let mut apply = tenancy
        .member("level-b")
        .command_line("kubectl create deployment plain --image=app --dry-run=server")
        .unwrap();
    eventually("kubectl warns", || {
        String::from_utf8_lossy(&apply.output().unwrap().stderr)
            .contains("would violate PodSecurity \"restricted")
    });

    tenancy.set(json!({"groups": null}));
    until_levels("level-a", json!(["restricted", "restricted"]));
    until_levels("level-b", json!(["baseline", "baseline"]));
}

#[test]
fn allow_from_lets_the_sites_namespaces_into_an_isolated_group() {
    let site = Site::shared();
    let tenancy = site.register(
        "door",
        json!({"groupDefaults": {"isolateNetwork": true, "allowFrom": ["ingress", "monitoring"]}}),
    );
    tenancy.group("door-g", json!({}));
    let peers = |policy: &Value| {
        let from = policy["spec"]["ingress"][0]["from"]
            .as_array()
            .unwrap()
            .iter();
        from.map(|peer| {
            peer["namespaceSelector"]["matchLabels"]["kubernetes.io/metadata.name"].clone()
        })
        .collect::<Value>()
    };
    assert_eq!(
        peers(&site.admin.get("networkpolicies/door-g/slate")),
        json!([null, "door", "ingress", "monitoring"])
    );
    tenancy.set(json!({"groups": {"door-g": {"allowFrom": []}}}));
    site.admin.until("networkpolicies/door-g/slate", |policy| {
        peers(policy) == json!([null, "door"])
    });
}
