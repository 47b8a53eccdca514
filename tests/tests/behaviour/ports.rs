//! A published port is open to everyone, on the pods that its Service selects and on no others.

use federation_tests::actor::{message, name};
use federation_tests::manifests::service;
use federation_tests::{Actor, Site, Value, assert_has, eventually, json};

/// Each selector in a namespace's policies, with the ports that are open to everyone on those pods.
fn openings(admin: &Actor, namespace: &str) -> Vec<Value> {
    let mut openings = Vec::new();
    for policy in admin.list(&format!("networkpolicies/{namespace}")) {
        let spec = &policy["spec"];
        let rules = spec["ingress"].as_array().into_iter().flatten();
        let to_all = rules.filter(|rule| rule["from"].is_null());
        openings.extend(to_all.map(|rule| json!([spec["podSelector"], rule["ports"]])));
    }
    openings.sort_by_key(Value::to_string);
    openings
}

#[track_caller]
fn until_open(admin: &Actor, namespace: &str, expected: &[Value]) {
    eventually("just those ports are open", || {
        let open = openings(admin, namespace);
        if open == expected { Ok(()) } else { Err(open) }
    });
}

fn opening(app: &str, ports: &[u16]) -> Value {
    let ports = ports.iter();
    let ports = ports.map(|port| json!({"port": port, "protocol": "TCP"}));
    json!([{"matchLabels": {"app": app}}, ports.collect::<Value>()])
}

fn node_port(app: &str, target: u16) -> Value {
    let ports = json!([{"port": 80, "targetPort": target}]);
    service(json!({"type": "NodePort", "selector": {"app": app}, "ports": ports}))
}

fn published_policy(admin: &Actor, namespace: &str) -> Value {
    let mut policies = admin.list(&format!("networkpolicies/{namespace}"));
    policies.retain(|policy| name(policy).starts_with("slate-published-"));
    policies.pop().expect("a policy of published ports")
}

#[test]
fn a_port_is_open_only_on_the_pods_that_its_service_selects() {
    let admin = &Site::shared().admin;
    let tenancy = Site::shared().register("port", json!({"groupDefaults": {"access": "Admin"}}));
    tenancy.group("port-g", json!({}));
    let slate = &tenancy.slate;
    assert_eq!(admin.list("networkpolicies/port-g").len(), 1);
    let inner = service(json!({"selector": {"app": "db"}}));
    slate.create("services/port-g/inner", inner);
    slate.create("services/port-g/bare", service(json!({"type": "NodePort"})));
    slate.create("services/port-g/web", node_port("web", 8080));
    slate.create("services/port-g/tls", node_port("web", 8443));
    let ports = json!([{"port": 53, "targetPort": "dns", "protocol": "UDP"}]);
    slate.create(
        "services/port-g/dns",
        service(json!({"type": "LoadBalancer", "selector": {"app": "dns"}, "ports": ports})),
    );
    let dns = json!([{"matchLabels": {"app": "dns"}}, [{"port": "dns", "protocol": "UDP"}]]);
    until_open(admin, "port-g", &[dns, opening("web", &[8080, 8443])]);

    slate.delete("services/port-g/dns");
    slate.patch(
        "services/port-g/tls",
        json!({"spec": {"type": "ClusterIP"}}),
    );
    slate.patch(
        "services/port-g/web",
        json!({"spec": {"selector": {"app": "next"}}}),
    );
    let next = [opening("next", &[8080])];
    until_open(admin, "port-g", &next);

    let policy = format!(
        "networkpolicies/port-g/{}",
        name(&published_policy(admin, "port-g"))
    );
    let member = tenancy.member("port-g");
    let widened = json!({"spec": {"podSelector": {"matchLabels": null}}});
    for attempt in [
        member.try_delete(&policy),
        member.try_patch(&policy, widened.clone()),
        member.try_create(
            "networkpolicies/port-g/slate-published-0",
            json!({"spec": {"podSelector": {}}}),
        ),
    ] {
        assert_has(&attempt.unwrap_err().message, &["keeps for itself"]);
    }
    slate.patch(&policy, widened);
    until_open(admin, "port-g", &next);
    slate.delete(&policy);
    until_open(admin, "port-g", &next);

    tenancy.set(json!({"groupDefaults": {"isolateNetwork": true}}));
    until_open(admin, "port-g", &[]);
    tenancy.set(json!({"groupDefaults": {"isolateNetwork": null}}));
    until_open(admin, "port-g", &next);
    tenancy.set(json!({"groupDefaults": {"isolateNetwork": false}}));
    eventually("no policy is left to isolate a pod", || {
        admin.list("networkpolicies/port-g").is_empty()
    });
}

#[test]
fn a_policy_that_opens_a_port_on_all_pods_stays_until_the_selected_ones_have_their_own() {
    const COUNT: &str = "count/networkpolicies.networking.k8s.io";
    let admin = &Site::shared().admin;
    let tenancy = Site::shared().register("gapless", json!({}));
    tenancy.group("gapless-g", json!({}));
    // In a new namespace the first count can miss the policy that is made beside the quota.
    tenancy.change("gapless-g", json!({"quota": {COUNT: 1}}));
    admin.until("resourcequotas/gapless-g/slate", |quota| {
        quota["status"]["used"][COUNT] == "1"
    });
    admin.create("services/gapless-g/web", node_port("web", 8080));
    assert_has(&tenancy.until("gapless-g", "ApiError"), &["exceeded quota"]);

    // This is the policy as release 0.7 stored it.
    let slate = "networkpolicies/gapless-g/slate";
    let peers = admin.get(slate)["spec"]["ingress"][0].take();
    let ports = json!([{"port": 8080, "protocol": "TCP"}]);
    admin.patch(
        slate,
        json!({"spec": {"ingress": [peers, {"ports": ports}]}}),
    );
    // A policy that cannot be made holds up nothing else.
    tenancy.change("gapless-g", json!({"members": {"users": {"ada": "View"}}}));
    admin.until("rolebindings/gapless-g/slate:viewers", Value::is_object);
    assert_eq!(openings(admin, "gapless-g"), [json!([{}, ports])]);

    tenancy.change("gapless-g", json!({"quota": {COUNT: null}}));
    until_open(admin, "gapless-g", &[opening("web", &[8080])]);
    let version = |policy: Value| -> u64 {
        let version = policy["metadata"]["resourceVersion"].as_str();
        version.unwrap().parse().unwrap()
    };
    assert!(version(published_policy(admin, "gapless-g")) < version(admin.get(slate)));
}

#[test]
fn the_policies_of_published_ports_are_bounded_and_the_condition_names_what_stays_closed() {
    let admin = &Site::shared().admin;
    let tenancy = Site::shared().register("many-ports", json!({}));
    tenancy.group("many-ports-g", json!({}));
    let publish = |name: &str, selector: Value| {
        let spec = json!({"type": "LoadBalancer", "allocateLoadBalancerNodePorts": false, "selector": selector});
        admin.create(&format!("services/many-ports-g/{name}"), service(spec));
    };
    let long = (0..200).map(|key| (format!("key-{key}"), "v".repeat(63)));
    publish("long", long.collect());
    for index in 0..65 {
        publish(&format!("s{index:02}"), json!({"app": index.to_string()}));
    }
    let group = admin.until(&tenancy.address("many-ports-g"), |group| {
        message(group).contains("s64")
    });
    assert_has(message(&group), &["long", "isolateNetwork: false"]);
    assert_eq!(admin.list("networkpolicies/many-ports-g").len(), 1 + 64);

    admin.delete("services/many-ports-g/s00");
    eventually("the next has its place", || {
        openings(admin, "many-ports-g").contains(&opening("64", &[80]))
    });
}
