//! What members and federations can do and see for themselves.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use federation_tests::address::path;
use federation_tests::manifests::{pod, with};
use federation_tests::pods::{NODE, now};
use federation_tests::{Actor, Site, Value, assert_has, eventually, json};

fn status(actor: &Actor, federation: &str) -> Value {
    let text = actor
        .run(&format!("federation-controller status {federation}"))
        .unwrap();
    assert!(
        text.lines().all(|line| line.chars().count() <= 80),
        "{text}"
    );
    serde_json::from_str(
        &actor
            .run(&format!(
                "federation-controller status {federation} -o json"
            ))
            .unwrap(),
    )
    .unwrap()
}

#[test]
fn everyday_kubectl_works_and_leads_round_no_quota_allow_or_suspension() {
    let site = Site::shared();
    let allow = json!({"registries": ["docker.io"]});
    let policy = json!({"quota": {"cpu": 2}, "allow": allow});
    let tenancy = site.register(
        "daily",
        json!({"groupDefaults": policy, "groups": {"daily-e": {"access": "Edit"}}}),
    );
    ["daily-v", "daily-e"]
        .iter()
        .for_each(|group| tenancy.group(group, json!({})));
    let viewer = tenancy.member("daily-v");
    let editor = tenancy.member("daily-e");
    eventually("the members are in", || {
        viewer.can_read("daily-v") && editor.can_read("daily-e")
    });

    viewer
        .run("kubectl get controllerrevisions,endpointslices")
        .unwrap();
    assert!(viewer.exists("namespaces/daily-v"));
    // The fixture has no metrics server, so a request that is allowed finds nothing.
    let metrics = viewer.request(
        "GET",
        "/apis/metrics.k8s.io/v1beta1/namespaces/daily-v/pods",
        &Value::Null,
    );
    assert_eq!(metrics.unwrap_err().code, 404);
    let refused = [
        viewer.try_get("namespaces/daily-e"),
        viewer.try_get("namespaces"),
        viewer.try_create("leases/daily-v/leader", json!({})),
        editor.try_get("clusterviews/daily/daily"),
    ];
    assert_eq!(refused.map(|answer| answer.unwrap_err().code), [403; 4]);
    editor.create("leases/daily-e/leader", json!({}));

    // The federation has all that a member has, or it could not give that to an account of its own.
    tenancy.slate.run("kubectl create rolebinding app -n daily-e --clusterrole federation-group-edit --serviceaccount daily-e:default").unwrap();
    let app = tenancy.slate.as_account("daily-e", "default");
    assert!(editor.run("kubectl create token default").is_err());

    let job = "pods/daily-e/job";
    site.admin.run_pod(job, pod(json!({"cpu": "1"})));
    let debug = |actor: &Actor, container: Value| {
        let container = with(json!({"name": "debug", "image": "busybox"}), container);
        actor.try_patch(
            &format!("{job}/ephemeralcontainers?dryRun=All"),
            json!({"spec": {"ephemeralContainers": [container]}}),
        )
    };
    let resize = |actor: &Actor, cpu: &str| {
        let patch = json!({"spec": {"containers": [{"name": "main", "resources": {"requests": {"cpu": cpu}}}]}});
        let request = actor.prepare("PATCH", &path(&format!("{job}/resize?dryRun=All")));
        let answer = request
            .header("content-type", "application/strategic-merge-patch+json")
            .body(patch.to_string())
            .send()
            .unwrap();
        (answer.status().as_u16(), answer.text().unwrap())
    };
    let evict = |actor: &Actor| {
        let eviction =
            json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "job"}});
        actor.request(
            "POST",
            &path(&format!("{job}/eviction?dryRun=All")),
            &eviction,
        )
    };
    eventually("the account has the rights", || evict(&app));
    evict(&editor).unwrap();
    debug(&editor, json!({})).unwrap();
    assert_has(
        &debug(&editor, json!({"securityContext": {"privileged": true}}))
            .unwrap_err()
            .message,
        &["PodSecurity"],
    );
    // Pods can be resized from Kubernetes 1.33.
    if resize(&site.admin, "2").0 != 404 {
        // Newer releases refuse a size that the pod's node could never hold.
        let room = json!({"status": {"allocatable": {"cpu": "100", "memory": "1Ti"}}});
        let node = path(&format!("nodes/{NODE}/status"));
        site.admin.request("PATCH", &node, &room).unwrap();
        eventually("admission knows the node", || {
            resize(&site.admin, "2").0 == 200
        });
        assert_eq!(resize(&editor, "2").0, 200);
        assert_has(&resize(&editor, "3").1, &["exceeded quota"]);
    }
    assert_has(
        &debug(&editor, json!({"image": "example.org/shell"}))
            .unwrap_err()
            .message,
        &["allow.registries"],
    );

    site.admin.says("suspend daily-e");
    eventually(
        "the suspension binds the account that the federation bound",
        || !app.can_write("daily-e"),
    );
    for answer in [
        debug(&app, json!({})),
        evict(&app),
        app.try_patch("leases/daily-e/leader", json!({})),
    ] {
        assert_eq!(answer.unwrap_err().code, 403);
    }
    assert_ne!(resize(&app, "2").0, 200);
    eventually("the member is out", || !editor.can_read("daily-e"));
    assert_has(
        &editor.fails("status"),
        &["group daily-e is suspended", "ask the federation daily"],
    );
}

#[test]
fn status_shows_the_loan_to_the_admin_the_federation_and_a_member() {
    let site = Site::shared();
    let gpus = |count: u32| json!({"nvidia.com/gpu": count});
    let hours = |count: u32| json!({"hours": {"nvidia.com/gpu": count}});
    let allow = json!({"storageClasses": [], "maxPriority": 0});
    let tenancy = site.register(
        "lent",
        json!({
            "budget": gpus(4000), "systemQuota": gpus(1), "reclaimAfter": "2h", "term": with(hours(9000), json!({"until": "2999-06-30"})),
            "groupDefaults": {"term": hours(5000), "allow": allow},
        }),
    );
    tenancy.group("lent-g", json!({"quota": gpus(3600)}));
    let start = site.admin.run_pod("pods/lent-g/past", pod(gpus(3600)));
    eventually("it has run for a while", || now() > start + 1);
    site.admin.finish_pod("pods/lent-g/past");
    let used = eventually("it is recorded", || {
        Some(tenancy.hours("lent-g", "nvidia.com/gpu")).filter(|hours| *hours > 0.0)
    });
    // These wait for a node, and so hold quota and use no hours.
    eventually("the quota has room again", || {
        site.admin.try_create("pods/lent-g/next", pod(gpus(3)))
    });
    site.admin.create("pods/lent/own", pod(gpus(1)));
    tenancy.change("lent-g", json!({"quota": gpus(2)}));
    site.admin.until("namespaces/lent-g", |namespace| {
        namespace["metadata"]["annotations"]["slateci.io/notice"].is_string()
    });
    site.admin.until("clusterviews/lent/lent", |view| {
        view["status"]["free"]["requests.nvidia.com/gpu"] == "3997"
    });

    let terms = [
        "Term of the whole federation: until 2999-06-30",
        "of 9000 hours left",
        "Term set by the site: no end date",
        "Notice: it uses more nvidia.com/gpu",
    ];
    for actor in [&site.admin, &tenancy.slate] {
        let federation = &status(actor, "lent")["federations"][0];
        let allowance =
            |owner: &Value| owner["term"]["limits"][0]["hours"]["nvidia.com/gpu"].clone();
        assert_eq!(allowance(federation)["left"], 9000.0 - used);
        assert_eq!(allowance(&federation["groups"][0])["left"], 5000.0 - used);
        assert_eq!(federation["budget"]["requests.nvidia.com/gpu"], "4000");
        let text = actor.says("status lent");
        assert_has(&text, &terms);
        assert_eq!(
            text.contains("is in use by"),
            !federation["used"].is_null(),
            "half a list would mislead"
        );
        assert_has(
            &text,
            &[
                "Free: nvidia.com/gpu 3997",
                "at this week's rate they run out on 2",
            ],
        );
    }
    assert_has(
        &site.admin.says("status lent"),
        &["nvidia.com/gpu is in use by lent-g (3), the system namespace (1)"],
    );

    let member = tenancy.member("lent-g");
    let group = &status(&member, "")["memberships"][0];
    assert_eq!(
        [&group["used"], &group["granted"]].map(|list| &list["requests.nvidia.com/gpu"]),
        ["3", "2"]
    );
    assert_eq!(
        group["credentialExpiry"],
        site.admin.get(&tenancy.address("lent-g"))["status"]["credentialExpiry"]
    );
    let text = member.says("status");
    assert_has(&text, &terms);
    assert_has(
        &text,
        &["lent-g View access, through lent", "The token expires at 2"],
    );
    assert_has(
        &text,
        &[
            "devices: nvidia.com/gpu",
            "hosts: none",
            "maxPriority: 0",
            "storageClasses: none",
        ],
    );
    assert_has(
        &member.fails("status other"),
        &["lent-g belongs to the federation lent"],
    );
}

#[test]
fn the_federation_gets_its_own_kubeconfig_and_a_dead_token_says_whom_to_ask() {
    let site = Site::shared();
    let tenancy = site.register("gate", json!({}));
    tenancy.group("gate-g", json!({}));
    eventually("the view is there", || {
        site.admin
            .run("federation-controller kubeconfig --cluster gate --output gate.yaml")
    });
    assert_has(
        &site
            .admin
            .run("kubectl --kubeconfig gate.yaml get clusternss")
            .unwrap(),
        &["gate-g"],
    );
    assert_has(
        &site.admin.fails("kubeconfig --cluster nobody"),
        &["there is no Cluster nobody"],
    );
    assert_has(
        &tenancy.slate.fails("kubeconfig gate-g --login"),
        &["login.issuerUrl", "ask the site's admin"],
    );
    assert_has(
        &site.admin.fails("status --all-contexts --context fixture"),
        &["cannot be used with --context"],
    );

    // No token lasts under ten minutes, so this one only says that it has expired. The API server refuses it all the same.
    let claims = json!({"sub": "system:serviceaccount:gate:gate-g", "exp": 1_700_000_000});
    let expired = site.admin.with_token(
        &format!("e30.{}.x", URL_SAFE_NO_PAD.encode(claims.to_string())),
        "gate-g",
    );
    for command in ["status", "usage", "kubeconfig gate-g"] {
        assert_has(
            &expired.fails(command),
            &["expired at 2023-11-14T22:13:20Z", "ask the federation gate"],
        );
    }

    site.admin.says("suspend --cluster gate");
    eventually("the federation is out", || !tenancy.slate.can_read("gate"));
    for command in ["status", "usage", "kubeconfig gate-g", "revoke gate-g"] {
        assert_has(
            &tenancy.slate.fails(command),
            &[
                "the site has suspended the federation gate",
                "ask the site's admin",
            ],
        );
    }
}
