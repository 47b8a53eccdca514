//! What each identity may and may not do.

use federation_tests::manifests::{binding, handed_to, pod};
use federation_tests::{Actor, Site, json};

/// Asks the API server whether the actor may do `verb resource[.group][/subresource] [namespace]`.
fn may(actor: &Actor, action: &str) -> bool {
    let words: Vec<_> = action.split(' ').collect();
    let (resource, subresource) = words[1].split_once('/').unwrap_or((words[1], ""));
    let (resource, group) = resource.split_once('.').unwrap_or((resource, ""));
    let attributes = json!({"verb": words[0], "resource": resource, "group": group, "subresource": subresource, "namespace": words.get(2)});
    let review = actor.request(
        "POST",
        "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
        &json!({"spec": {"resourceAttributes": attributes}}),
    );
    review.unwrap()["status"]["allowed"] == true
}

#[test]
fn each_identity_has_these_rights_and_no_others() {
    let site = Site::shared();
    let tenancy = site.register("home", json!({"groups": {"editors": {"access": "Edit"}}}));
    ["viewers", "editors"]
        .iter()
        .for_each(|group| tenancy.group(group, json!({})));
    site.register("away", json!({}));
    // Federation, View member, Edit member, controller. OWN is the member's namespace.
    let table = [
        ("list pods OWN", "FVEC"),
        ("create pods/eviction OWN", "F-E-"),
        ("delete pods OWN", "F-E-"),
        ("get pods/log OWN", "FVE-"),
        ("list events OWN", "FVE-"),
        ("get resourcequotas OWN", "FVEC"),
        ("list pods.metrics.k8s.io OWN", "FVE-"),
        ("list deployments.apps OWN", "FVE-"),
        ("get secrets OWN", "F-E-"),
        ("list serviceaccounts OWN", "FVE-"),
        ("create serviceaccounts OWN", "F-E-"),
        ("patch pods/resize OWN", "F-E-"),
        ("patch pods/ephemeralcontainers OWN", "F-E-"),
        ("create endpoints OWN", "----"),
        ("create deployments.apps OWN", "F-E-"),
        ("create pods/exec OWN", "F-E-"),
        ("create rolebindings.rbac.authorization.k8s.io OWN", "F--C"),
        ("create roles.rbac.authorization.k8s.io OWN", "F---"),
        ("delete networkpolicies.networking.k8s.io OWN", "F--C"),
        ("update resourcequotas OWN", "---C"),
        ("update resourcequotas/status OWN", "---C"),
        ("delete limitranges OWN", "---C"),
        ("patch namespaces OWN", "---C"),
        ("impersonate serviceaccounts OWN", "F---"),
        ("create serviceaccounts/token OWN", "F---"),
        ("create clusternss.slateci.io home", "F---"),
        ("update clusternss.slateci.io/status home", "---C"),
        ("delete clusternss.slateci.io home", "F--C"),
        ("list clusterviews.slateci.io home", "F--C"),
        ("update clusterviews.slateci.io home", "---C"),
        ("list groupusages.slateci.io home", "F--C"),
        ("update groupusages.slateci.io home", "---C"),
        ("delete groupusages.slateci.io home", "---C"),
        ("list groupusages.slateci.io away", "---C"),
        ("list usagerecords.slateci.io home", "---C"),
        ("update usagerecords.slateci.io home", "---C"),
        ("get secrets home", "F--C"),
        ("create serviceaccounts/token home", "F--C"),
        ("list pods home", "F--C"),
        ("list pods away", "---C"),
        ("create clusternss.slateci.io away", "----"),
        ("get secrets kube-system", "----"),
        ("create serviceaccounts/token kube-system", "----"),
        ("update leases.coordination.k8s.io kube-system", "----"),
        ("list secrets", "----"),
        ("delete serviceaccounts", "---C"),
        (
            "list validatingwebhookconfigurations.admissionregistration.k8s.io",
            "---C",
        ),
        ("list nodes", "F--C"),
        ("list persistentvolumeclaims away", "---C"),
        ("list namespaces", "---C"),
        ("list storageclasses.storage.k8s.io", "F--C"),
        ("list priorityclasses.scheduling.k8s.io", "F--C"),
        ("list services", "---C"),
        ("create pods default", "----"),
        ("create namespaces", "---C"),
        ("patch clusters.slateci.io", "---C"),
        ("delete clusters.slateci.io", "----"),
        (
            "delete customresourcedefinitions.apiextensions.k8s.io",
            "----",
        ),
        (
            "create clusterrolebindings.rbac.authorization.k8s.io",
            "---C",
        ),
        ("bind clusterroles.rbac.authorization.k8s.io", "----"),
        ("escalate clusterroles.rbac.authorization.k8s.io", "----"),
        ("impersonate users", "----"),
    ];
    let actors = [
        ('F', tenancy.slate.clone(), "viewers"),
        ('V', tenancy.member("viewers"), "viewers"),
        ('E', tenancy.member("editors"), "editors"),
        ('C', site.account.clone(), "viewers"),
    ];
    for (action, expected) in table {
        let actual: String = actors
            .iter()
            .map(|(letter, actor, own)| {
                if may(actor, &action.replace("OWN", own)) {
                    *letter
                } else {
                    '-'
                }
            })
            .collect();
        assert_eq!(actual, expected, "{action}");
    }
    assert!(!tenancy.member("editors").can_read("viewers"));
}

#[test]
fn no_role_of_the_chart_has_a_wildcard_or_escalate() {
    let roles = Site::shared()
        .admin
        .list("clusterroles?labelSelector=app.kubernetes.io/name=federation-controller");
    assert_eq!(roles.len(), 8);
    for rules in roles.iter().map(|role| role["rules"].to_string()) {
        assert!(
            !rules.contains('*') && !rules.contains("escalate"),
            "{rules}"
        );
    }
}

#[test]
fn a_tenant_who_wants_more_is_refused() {
    let site = Site::shared();
    let tenancy = site.register("greedy", json!({"budget": {"cpu": 2}, "groupDefaults": {"quota": {"cpu": 1}, "access": "Edit"}, "groups": {"greedy-g": {"quota": {"pods": 1}}}}));
    tenancy.group("greedy-g", json!({"quota": {"pods": 50}}));
    assert_eq!(tenancy.hard("greedy-g")["pods"], "1");
    for tenant in [&tenancy.slate, &tenancy.member("greedy-g")] {
        let attempts = [
            tenant.try_patch("resourcequotas/greedy-g/slate", json!({"spec": {"hard": {"pods": "9"}}})),
            tenant.try_patch("resourcequotas/greedy-g/slate/status", json!({"status": {"used": {"pods": "0"}}})),
            tenant.try_delete("resourcequotas/greedy-g/slate"),
            tenant.try_delete("limitranges/greedy-g/slate"),
            tenant.try_patch(
                "namespaces/greedy-g",
                json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "privileged"}}}),
            ),
            tenant.try_patch("namespaces/default", handed_to("greedy")),
            tenant.try_patch("clusters/greedy", json!({"spec": {"budget": null}})),
            tenant.try_patch("clusternss/greedy/greedy-g/status", json!({"status": {"quota": {"pods": "9"}}})),
            tenant.try_create("rolebindings/greedy-g/more", binding("cluster-admin", "greedy-g", "default")),
            tenant.try_create("rolebindings/greedy/more", binding("federation-controller", "greedy", "greedy")),
            tenant.try_create(
                "roles/greedy-g/more",
                json!({"rules": [{"apiGroups": [""], "resources": ["resourcequotas"], "verbs": ["delete"]}]}),
            ),
            tenant.try_create("rolebindings/default/more", binding("federation-cluster", "greedy", "greedy")),
            tenant.try_create("clusterrolebindings/more", binding("federation-cluster-global", "greedy", "greedy")),
        ];
        for (index, attempt) in attempts.into_iter().enumerate() {
            assert_eq!(
                attempt.expect_err(&index.to_string()).code,
                403,
                "attempt {index}"
            );
        }
    }
    // Our labels on an object of the tenant's own decide nothing elsewhere.
    let other = site.register("bystander", json!({}));
    other.group("bystander-g", json!({}));
    let labels = json!({"app.kubernetes.io/managed-by": "federation-controller", "slateci.io/cluster": "bystander", "slateci.io/group": "bystander-g"});
    tenancy.slate.create(
        "serviceaccounts/greedy/bystander-g",
        json!({"metadata": {"labels": labels}}),
    );
    tenancy.slate.create(
        "clusternss/greedy/bystander-g",
        json!({"metadata": {"labels": labels, "finalizers": ["slateci.io/cleanup"]}}),
    );
    tenancy.slate.delete("clusternss/greedy/bystander-g");
    site.admin.until_gone("clusternss/greedy/bystander-g");
    assert!(other.slate.can_write("bystander-g") && !tenancy.slate.can_read("bystander-g"));
}

#[test]
fn the_api_server_keeps_the_controllers_own_token_to_what_is_its_own() {
    let site = Site::shared();
    let controller = &site.account;
    let ours = json!({"app.kubernetes.io/managed-by": "federation-controller", "slateci.io/cluster": "fence"});
    site.admin.create("namespaces/fence-site", json!({}));
    site.admin
        .create("resourcequotas/fence-site/theirs", json!({}));
    site.admin
        .create("namespaces/fence-given", handed_to("other"));
    site.admin.create(
        "clusterrolebindings/fence-site",
        binding("view", "fence-site", "default"),
    );
    let credentials = binding(
        "federation-controller-credentials",
        "kube-system",
        "federation-controller",
    );
    let attempts = [
        ("POST", "rolebindings/kube-system", credentials.clone()),
        (
            "POST",
            "rolebindings/fence-site",
            binding("federation-cluster", "kube-system", "federation-controller"),
        ),
        ("POST", "clusterrolebindings", credentials),
        ("DELETE", "clusterrolebindings/fence-site", json!({})),
        ("DELETE", "resourcequotas/fence-site/theirs", json!({})),
        ("DELETE", "namespaces/fence-site", json!({})),
        (
            "PATCH",
            "namespaces/fence-site",
            json!({"metadata": {"labels": ours}}),
        ),
        ("PATCH", "namespaces/fence-site", handed_to("fence")),
        (
            "PATCH",
            "namespaces/fence-given",
            json!({"metadata": {"labels": ours}}),
        ),
        (
            "PATCH",
            "namespaces/kube-system",
            json!({"metadata": {"labels": ours}}),
        ),
        ("POST", "pods/federation-controller-probe", pod(json!({}))),
        ("POST", "namespaces", json!({})),
        (
            "POST",
            "namespaces",
            json!({"metadata": {"labels": ours, "generateName": "kube-"}}),
        ),
    ];
    for (method, address, mut body) in attempts {
        match method {
            "POST" if body["metadata"]["generateName"].is_null() => {
                body["metadata"]["name"] = "fence-attempt".into()
            }
            "DELETE" => body["dryRun"] = json!(["All"]),
            _ => {}
        }
        let answer = controller.request(
            method,
            &format!("{}?dryRun=All", federation_tests::address::path(address)),
            &body,
        );
        let is_denied = answer
            .as_ref()
            .is_err_and(|refusal| refusal.message.contains("federation-controller may"));
        assert!(is_denied, "{method} {address}: {answer:?}");
    }
}
