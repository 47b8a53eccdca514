//! With no settings, what the site did not lend is closed, and ordinary work needs no exception.

use federation_tests::manifests::{binding, claim, pod, service, with, workload};
use federation_tests::{Actor, Site, Value, assert_has, closed, eventually, json};

fn gpus(count: u32) -> Value {
    json!({"nvidia.com/gpu": count.to_string()})
}

/// An `Edit` member has no rights in the system namespace, so there the federation binds one of its accounts to that role.
fn editor_in_system(site: &Site, federation: &Actor, namespace: &str) -> Actor {
    federation.create(&format!("serviceaccounts/{namespace}/editor"), json!({}));
    federation.create(
        &format!("rolebindings/{namespace}/editor"),
        binding("federation-group-edit", namespace, "editor"),
    );
    let editor = site.admin.as_account(namespace, "editor");
    eventually("it is let in", || editor.can_write(namespace));
    editor
}

#[test]
fn each_closed_thing_is_refused_from_the_first_request_and_admitted_under_its_exception() {
    let site = Site::shared();
    closed::prepare(site);
    let tenancy = site.register("shut", Value::Null);
    tenancy.ask("shut-g", json!({}));
    // The very first request that RBAC lets through.
    let first = eventually("the federation is let in", || {
        let said = tenancy.slate.objections(
            "services/shut-g",
            service(json!({"externalIPs": ["203.0.113.9"]})),
        );
        (!said.contains("cannot create")).then_some(said)
    });
    assert_has(&first, &["allow.externalIPs"]);
    tenancy.set(json!({"groupDefaults": {"access": "Edit"}}));
    tenancy.group("shut-other", json!({}));
    let member = tenancy.member("shut-g");
    let editor = editor_in_system(site, &tenancy.slate, "shut");
    eventually("the member is let in", || member.can_write("shut-g"));

    for request in closed::requests() {
        for (namespace, tenants) in [
            ("shut-g", [&tenancy.slate, &member]),
            ("shut", [&tenancy.slate, &editor]),
        ] {
            let collection = format!("{}/{namespace}", request.plural);
            tenants.iter().for_each(|tenant| {
                tenant.until_refused(&collection, &request.body, request.refusal)
            });
            tenancy.set(json!({"groups": {namespace: request.exception}}));
            tenants
                .iter()
                .for_each(|tenant| tenant.until_admitted(&collection, &request.body));
            let next_door = tenancy.slate.objections(
                &format!("{}/shut-other", request.plural),
                request.body.clone(),
            );
            assert_has(&next_door, request.refusal);
            tenancy.set(json!({"groups": null}));
            tenancy
                .slate
                .until_refused(&collection, &request.body, request.refusal);
        }
    }

    let endpoints = json!({"subsets": [{"addresses": [{"ip": "192.0.2.1"}]}]});
    let slice = json!({"addressType": "IPv4", "endpoints": [{"addresses": ["192.0.2.1"]}]});
    for (namespace, tenants) in [
        ("shut-g", [&tenancy.slate, &member]),
        ("shut", [&tenancy.slate, &editor]),
    ] {
        let collection = format!("endpoints/{namespace}");
        tenants
            .iter()
            .for_each(|tenant| tenant.until_refused(&collection, &endpoints, &["cannot create"]));
        // A Role that a federation made when it had that right itself.
        let rules = json!([{"apiGroups": ["", "discovery.k8s.io"], "resources": ["endpoints", "endpointslices"], "verbs": ["create"]}]);
        site.admin
            .create(&format!("roles/{namespace}/old"), json!({"rules": rules}));
        let subjects = json!([{"kind": "Group", "name": "system:serviceaccounts:shut"}]);
        site.admin.create(
            &format!("rolebindings/{namespace}/old"),
            json!({"roleRef": {"kind": "Role", "name": "old"}, "subjects": subjects}),
        );
        for tenant in tenants {
            tenant.until_refused(
                &collection,
                &endpoints,
                &["only the site may write endpoints"],
            );
            tenant.until_refused(
                &format!("endpointslices/{namespace}"),
                &slice,
                &["only the site may write endpointslices"],
            );
        }
    }
    assert_eq!(tenancy.slate.try_get("namespaces").unwrap_err().code, 403);
}

#[test]
fn ordinary_work_needs_no_exception() {
    let site = Site::shared();
    let tenancy = site.register(
        "usual",
        json!({"budget": gpus(2), "groupDefaults": {"access": "Edit"}}),
    );
    tenancy.group("usual-g", json!({"quota": gpus(1)}));
    let member = tenancy.member("usual-g");
    eventually("the member is let in", || member.can_write("usual-g"));
    let once = with(pod(json!({})), json!({"spec": {"restartPolicy": "Never"}}));
    let tolerant = json!({"spec": {"tolerations": [{"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"}]}});
    let work = [
        ("deployments", "web", workload(pod(json!({})))),
        ("jobs", "batch", json!({"spec": {"template": once}})),
        ("persistentvolumeclaims", "data", claim(None)),
        (
            "services",
            "port",
            service(json!({"type": "NodePort", "selector": {"app": "work"}})),
        ),
        (
            "services",
            "balancer",
            service(json!({"type": "LoadBalancer", "selector": {"app": "work"}})),
        ),
        ("pods", "train", with(pod(gpus(1)), tolerant)),
        ("pods", "none", pod(json!({"amd.com/gpu": "0"}))),
    ];
    for (plural, name, body) in work {
        assert_eq!(
            member.objections(&format!("{plural}/usual-g"), body.clone()),
            "",
            "{name}"
        );
        member.create(&format!("{plural}/usual-g/{name}"), body);
    }
    eventually("the workloads have their pods", || {
        site.admin.list("pods/usual-g").len() == 4
    });
    eventually("Kubernetes makes the Service's slices", || {
        !site.admin.list("endpointslices/usual-g").is_empty()
    });
}

#[test]
fn a_group_has_no_more_of_a_device_than_the_site_names() {
    let site = Site::shared();
    let tenancy = site.register("dev", json!({}));
    tenancy.group("dev-g", json!({"quota": gpus(8)}));
    let slate = &tenancy.slate;
    let slice = pod(json!({"nvidia.com/mig-1g.5gb": "1"}));
    assert_has(
        &tenancy.until("dev-g", "Provisioned"),
        &["nvidia.com/gpu from 8 to 0", "groups.dev-g.quota"],
    );
    assert_has(
        &slate.objections("pods/dev-g", pod(gpus(8))),
        &["allow.devices: the device \"nvidia.com/gpu\""],
    );

    tenancy.set(json!({"groupDefaults": {"quota": gpus(1)}}));
    slate.until_admitted("pods/dev-g", &pod(gpus(1)));
    assert_has(
        &slate.objections("pods/dev-g", pod(gpus(2))),
        &["exceeded quota"],
    );
    assert_has(
        &slate.objections("pods/dev", pod(gpus(1))),
        &["allow.devices"],
    );

    tenancy.set(json!({"budget": gpus(8)}));
    slate.until_admitted("pods/dev-g", &pod(gpus(8)));
    assert_has(
        &slate.objections("pods/dev-g", slice.clone()),
        &["allow.devices: the device \"nvidia.com/mig-1g.5gb\""],
    );
    tenancy.set(json!({"groups": {"dev-g": {"quota": {"nvidia.com/mig-1g.5gb": 1}}}}));
    slate.until_admitted("pods/dev-g", &slice);
}

#[test]
fn a_device_that_falls_to_the_sites_default_figure_stops_no_pod_until_the_site_takes_it_back() {
    let site = Site::shared();
    let tenancy = site.register(
        "spared",
        json!({"reclaimAfter": "0s", "groupDefaults": {"quota": gpus(4)}}),
    );
    tenancy.group("spared-g", json!({"quota": gpus(4)}));
    site.admin.run_pod("pods/spared-g/train", pod(gpus(4)));
    tenancy.set(json!({"groupDefaults": {"quota": gpus(1)}}));
    tenancy.until_hard("spared-g", json!({"requests.nvidia.com/gpu": "1"}));
    tenancy.until("spared-g", "Provisioned");
    site.admin.until_reconciled(&tenancy.address("spared-g"));
    assert!(site.admin.get("pods/spared-g/train")["metadata"]["deletionTimestamp"].is_null());
    tenancy.set(json!({"groups": {"spared-g": {"quota": gpus(1)}}}));
    site.admin.until("pods/spared-g/train", |pod| {
        pod["metadata"]["deletionTimestamp"].is_string()
    });
}

#[test]
fn the_system_namespace_is_small_and_has_none_of_the_budgets_hardware() {
    let site = Site::shared();
    let budget = json!({"nvidia.com/gpu": 8, "requests.storage": "1Ti", "services.loadbalancers": 2, "secrets": 9});
    let tenancy = site.register("small", json!({"budget": budget}));
    let editor = editor_in_system(site, &tenancy.slate, "small");
    let requests = [
        ("pods/small", pod(json!({"cpu": "1000"}))),
        ("pods/small", pod(gpus(1))),
        ("persistentvolumeclaims/small", claim(None)),
        ("services/small", service(json!({"type": "LoadBalancer"}))),
    ];
    for ((collection, body), tenant) in requests
        .iter()
        .flat_map(|request| [(request, &tenancy.slate), (request, &editor)])
    {
        assert_has(
            &tenant.objections(collection, body.clone()),
            &["exceeded quota"],
        );
    }
    assert_eq!(editor.objections("pods/small", pod(json!({}))), "");
    // Its credentials are Secrets there.
    tenancy.group("small-g", json!({}));
    tenancy.set(json!({"systemQuota": {"cpu": 1000, "nvidia.com/gpu": 1, "requests.storage": "1Gi", "services.loadbalancers": 1}}));
    requests
        .iter()
        .for_each(|(collection, body)| editor.until_admitted(collection, body));
    tenancy.set(json!({"systemQuota": null}));
    tenancy.set(json!({"systemQuota": {}}));
    site.admin.until_gone("resourcequotas/small/slate");
    assert_has(
        &editor.objections("pods/small", pod(gpus(1))),
        &["allow.devices"],
    );
}

#[test]
fn a_new_name_starts_with_the_federations_or_slates_and_one_that_is_ours_stays() {
    let site = Site::shared();
    let tenancy = site.register("named", Value::Null);
    tenancy.ask("org", json!({}));
    assert_has(
        &tenancy.until("org", "NameNotAllowed"),
        &["namespacePrefix", "\"named-\" or \"slate-group-\""],
    );
    assert!(!site.admin.exists("namespaces/org"));
    ["named-a", "slate-group-named"]
        .iter()
        .for_each(|group| tenancy.group(group, json!({})));
    site.admin.until("clusterviews/named/named", |view| {
        view["status"]["namespacePrefix"] == "named-"
    });
    assert_has(&site.admin.says("status named"), &["There is no budget"]);

    tenancy.set(json!({"namespacePrefix": "", "deletionPolicy": "Retain"}));
    tenancy.until("org", "Provisioned");
    tenancy.set(json!({"namespacePrefix": null}));
    tenancy.slate.delete(&tenancy.address("org"));
    tenancy.until_parked("org");
    site.admin.until_gone(&tenancy.address("org"));
    tenancy.group("org", json!({"quota": {"cpu": 99}}));
    assert_eq!(tenancy.hard("org")["requests.cpu"], "99");
}

#[test]
fn other_tenants_cannot_connect_to_a_groups_pods() {
    let site = Site::shared();
    let tenancy = site.register("wall", Value::Null);
    tenancy.group("wall-g", json!({}));
    let from = json!({"from": [
        {"podSelector": {}},
        {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "wall"}}},
        {"namespaceSelector": {"matchExpressions": [{"key": "slateci.io/cluster", "operator": "DoesNotExist"}]}},
    ]});
    assert_eq!(
        site.admin.get("networkpolicies/wall-g/slate")["spec"],
        json!({"podSelector": {}, "policyTypes": ["Ingress"], "ingress": [from]})
    );
    assert!(!site.admin.exists("networkpolicies/wall/slate"));

    tenancy.set(json!({"groups": {"wall-g": {"isolateNetwork": false}}}));
    site.admin.until_gone("networkpolicies/wall-g/slate");
}

#[test]
fn the_system_namespace_gets_no_cluster_wide_right_or_webhook_unless_it_is_trusted() {
    let site = Site::shared();
    site.register("trust", Value::Null);
    let by = |kind: &str, name: &str| {
        with(
            binding("view", "", ""),
            json!({"subjects": [{"kind": kind, "name": name}]}),
        )
    };
    let webhook = json!({"webhooks": [{
        "name": "ingress.example.org", "sideEffects": "None", "admissionReviewVersions": ["v1"],
        "clientConfig": {"service": {"namespace": "trust", "name": "ingress"}},
    }]});
    let trusted = || json!({"metadata": {"annotations": {"slateci.io/trust-tenant": "true"}}});
    for (plural, body) in [
        ("clusterrolebindings", binding("view", "trust", "ingress")),
        (
            "clusterrolebindings",
            by("User", "system:serviceaccount:trust:ingress"),
        ),
        (
            "clusterrolebindings",
            by("Group", "system:serviceaccounts:trust"),
        ),
        ("validatingwebhookconfigurations", webhook.clone()),
        ("mutatingwebhookconfigurations", webhook),
    ] {
        site.admin.until_refused(
            plural,
            &body,
            &[
                "federation trust",
                "slateci.io/trust-tenant",
                "--no-ingress",
            ],
        );
        assert_eq!(site.admin.objections(plural, with(body, trusted())), "");
    }
    // What exists can be changed, but gains no such subject.
    site.admin.create(
        "clusterrolebindings/trust-old",
        with(binding("view", "trust", "old"), trusted()),
    );
    site.admin.patch(
        "clusterrolebindings/trust-old",
        json!({"metadata": {"annotations": null}}),
    );
    assert!(
        site.admin
            .try_patch(
                "clusterrolebindings/trust-old",
                binding("view", "trust", "new")
            )
            .is_err()
    );
    assert_eq!(
        site.admin
            .objections("clusterrolebindings", binding("view", "trusted", "ingress")),
        ""
    );
}

#[test]
fn revoking_a_federations_token_revokes_its_groups_and_no_later_one() {
    let site = Site::shared();
    let tenancy = site.register("leak", json!({"deletionPolicy": "Retain"}));
    let groups = ["leak-a", "leak-parked"];
    groups
        .iter()
        .for_each(|group| tenancy.group(group, json!({})));
    let copies = groups.map(|group| tenancy.member(group));
    tenancy.slate.delete(&tenancy.address("leak-parked"));
    site.admin.until_gone(&tenancy.address("leak-parked"));

    assert_has(
        &site.admin.says("revoke --cluster leak"),
        &["so are its groups' old kubeconfigs"],
    );
    for copy in &copies {
        assert_eq!(
            copy.request("GET", "/api", &Value::Null).unwrap_err().code,
            401
        );
    }
    let tenancy = site.tenancy("leak");
    eventually("the new kubeconfig works", || {
        tenancy.member("leak-a").can_read("leak-a")
    });
    tenancy.group("leak-later", json!({}));
    assert!(
        !site
            .until_settled("leak-later")
            .iter()
            .any(|request| request.starts_with("delete"))
    );
}
