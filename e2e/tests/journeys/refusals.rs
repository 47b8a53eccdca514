//! `allow` holds for everybody, so it must refuse no more than it means to, and miss nothing.

use federation_tests::actor::name;
use federation_tests::manifests::{claim, ingress, pod, with, workload};
use federation_tests::programs::features::{mutates_by_default, mutating_policies};
use federation_tests::programs::kubernetes_is_at_least;
use federation_tests::sharing::takes_about;
use federation_tests::site::chart;
use federation_tests::{
    Actor, Options, Plane, Site, Tenancy, Value, assert_has, eventually, json, text,
};
use gateway_api::{
    gateways::Gateway, grpcroutes::GrpcRoute, httproutes::HttpRoute, listenersets::ListenerSet,
    tlsroutes::TlsRoute,
};
use gateway_kube::CustomResourceExt;

fn pod_with(spec: Value) -> Value {
    with(pod(json!({})), json!({"spec": spec}))
}

/// Two containers that ask for nothing, in a pod that asks for less than their defaults.
fn sized_as_a_whole() -> Value {
    let [main, side] = ["main", "side"].map(|name| json!({"name": name, "image": "pause"}));
    let first = json!({"name": "first", "image": "pause"});
    json!({"spec": {"resources": {"requests": {"memory": "200Mi"}}, "containers": [main, side], "initContainers": [first]}})
}

#[test]
fn on_a_server_with_other_admission_plugins() {
    takes_about(20);
    let plugins = "--enable-admission-plugins=PodTolerationRestriction,PodNodeSelector,ExtendedResourceToleration";
    let plane = Plane::start(&Options::with_idle_nodes(&[plugins])).unwrap();
    let rule = json!({"apiGroups": ["gateway.networking.k8s.io"], "verbs": ["create", "patch"],
        "resources": ["tlsroutes", "gateways", "listenersets"]});
    let values = plane.scratch.write(
        "values.json",
        json!({"extraRules": {"federation": [rule]}}).to_string(),
    );
    let site = Site::install(plane, "helm", &chart(), &format!("-f {values}")).unwrap();
    let controller = site.controller("");
    let tenancy = site.register("f", json!({}));
    type Case = fn(&Site, &Tenancy);
    let cases: [(&str, Case); 6] = [
        ("tolerations", tolerations_that_admission_adds),
        ("storage", a_default_storage_class_that_is_not_allowed),
        ("daemons", a_daemon_set_for_nodes_that_were_not_lent),
        ("routes", routes_and_listeners),
        ("large", an_update_that_adds_nothing),
        ("newer", kinds_and_fields_of_newer_releases),
    ];
    let failures = cases.map(|(group, case)| {
        tenancy.group(group, json!({}));
        federation_tests::wait::caught(|| case(&site, &tenancy))
            .err()
            .map(|error| format!("{group}: {error}"))
    });
    assert_eq!(failures.into_iter().flatten().collect::<Vec<_>>(), [""; 0]);

    // A new default class stops no pod, even while the controller is away.
    controller.stop();
    site.admin.create(
        "priorityclasses/usual",
        json!({"value": 100, "globalDefault": true}),
    );
    site.admin
        .create("priorityclasses/lower", json!({"value": 50}));
    let of_class = |class: &str| pod_with(json!({"priorityClassName": class}));
    tenancy.slate.until_refused(
        "pods/tolerations",
        &of_class("lower"),
        &["allow.maxPriority"],
    );
    assert_eq!(
        tenancy
            .slate
            .create("pods/tolerations/plain", pod(json!({})))["spec"]["priority"],
        100
    );
    let _controller = site.controller("");
    ["lower", "usual"].iter().for_each(|class| {
        tenancy
            .slate
            .until_admitted("pods/tolerations", &of_class(class))
    });
}

fn tolerations_that_admission_adds(_: &Site, tenancy: &Tenancy) {
    tenancy.set(json!({"groups": {"tolerations": {"quota": {"a.org/gpu": 1}, "allow": {"tolerations": ["spot"]}}}}));
    let made = eventually("it is admitted", || {
        tenancy.slate.try_create(
            "pods/tolerations/sized",
            pod(json!({"cpu": "1", "a.org/gpu": "1"})),
        )
    });
    assert_has(
        &made["spec"]["tolerations"].to_string(),
        &["node.kubernetes.io/memory-pressure", "a.org/gpu"],
    );
    let tolerant = json!({"spec": {"tolerations": [{"key": "a.org/gpu", "operator": "Exists"}]}});
    tenancy.slate.until_refused(
        "pods/tolerations",
        &with(pod(json!({"a.org/gpu": "0"})), tolerant),
        &["allow.tolerations"],
    );
}

fn a_default_storage_class_that_is_not_allowed(site: &Site, tenancy: &Tenancy) {
    let default = json!({"metadata": {"annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}, "provisioner": "a.org/disk"});
    site.admin.create("storageclasses/costly", default);
    let template = with(claim(None), json!({"metadata": {"name": "data"}}));
    let set = with(
        workload(pod(json!({}))),
        json!({"spec": {"serviceName": "s", "volumeClaimTemplates": [template]}}),
    );
    let warning = || {
        tenancy
            .slate
            .objections("statefulsets/storage", set.clone())
    };
    tenancy.set(json!({"groups": {"storage": {"allow": {"storageClasses": ["scratch"]}}}}));
    eventually("kubectl warns", || {
        warning().contains(r#"allow.storageClasses: the default storage class \"costly\""#)
    });
    tenancy.set(json!({"groups": {"storage": {"allow": {"storageClasses": ["costly"]}}}}));
    eventually("it no longer does", || warning().is_empty());
}

fn a_daemon_set_for_nodes_that_were_not_lent(site: &Site, tenancy: &Tenancy) {
    site.add_node(
        "lent",
        json!({"pool": "lent"}),
        json!({"cpu": "1"}),
        json!([]),
    );
    site.add_node("reserved", json!({}), json!({"cpu": "1"}), json!([]));
    tenancy.set(json!({"groups": {"daemons": {"allow": {"nodes": {"pool": "lent"}}}}}));
    let set = workload(pod(json!({})));
    eventually("kubectl warns", || {
        tenancy
            .slate
            .objections("daemonsets/daemons", set.clone())
            .contains("allow.nodes")
    });
    tenancy.slate.create("daemonsets/daemons/agent", set);
    eventually("the pod for the other node is refused", || {
        site.admin
            .list("events/daemons")
            .iter()
            .any(|event| text(&event["message"]).contains("does not lend node reserved"))
    });
    let pods = eventually("the lent node has its pod", || {
        Some(site.admin.list("pods/daemons")).filter(|pods| !pods.is_empty())
    });
    assert!(
        pods.len() == 1
            && pods[0]["spec"]["affinity"]
                .to_string()
                .contains(r#"["lent"]"#),
        "{pods:?}"
    );
}

/// On Gateway API's own schemas.
pub fn install_gateway_api(site: &Site) {
    let approval = json!({"metadata": {"annotations": {"api-approved.kubernetes.io": "unapproved, made from the crate"}}});
    for crd in [
        HttpRoute::crd(),
        GrpcRoute::crd(),
        TlsRoute::crd(),
        Gateway::crd(),
        ListenerSet::crd(),
    ] {
        let crd = with(json!(crd), approval.clone());
        let spec = &crd["spec"];
        let parts = [
            &spec["group"],
            &spec["versions"][0]["name"],
            &spec["names"]["plural"],
        ];
        let collection = format!("/apis/{}", parts.map(text).join("/"));
        site.admin
            .create(&format!("customresourcedefinitions/{}", name(&crd)), crd);
        eventually("the kind is served", || {
            site.admin.request("GET", &collection, &Value::Null)
        });
    }
}

/// The site has let its tenants write the kinds that they cannot by default.
fn routes_and_listeners(site: &Site, tenancy: &Tenancy) {
    install_gateway_api(site);
    let policy = json!({"access": "Edit", "allow": {"hosts": ["{group}.example.org"]}});
    tenancy.set(json!({"groups": {"routes": policy}}));
    let member = tenancy.member("routes");
    let parent = json!({"name": "public", "namespace": "gateways"});
    let listeners = |host: &Value| {
        let named = json!({"name": "web", "port": 80, "protocol": "HTTP", "hostname": host});
        json!([{"name": "raw", "port": 22, "protocol": "TCP"}, named])
    };
    let spec = |kind: &str, host: &Value| {
        let hosts = Vec::from_iter(host.as_str().map(|host| ["routes.example.org", host])).concat();
        let rules = json!([{"backendRefs": [{"name": "web", "port": 80}]}]);
        let spec = match kind {
            "Gateway" => json!({"gatewayClassName": "public", "listeners": listeners(host)}),
            "ListenerSet" => json!({"parentRef": parent, "listeners": listeners(host)}),
            _ => json!({"parentRefs": [parent], "hostnames": hosts, "rules": rules}),
        };
        json!({"apiVersion": "gateway.networking.k8s.io/v1", "kind": kind, "spec": spec})
    };
    for (kind, writer) in [
        ("HTTPRoute", &member),
        ("GRPCRoute", &member),
        ("TLSRoute", &tenancy.slate),
        ("Gateway", &tenancy.slate),
        ("ListenerSet", &tenancy.slate),
    ] {
        let collection = format!("{}s/routes", kind.to_lowercase());
        let allowed = spec(kind, &json!("*.routes.example.org"));
        writer.until_admitted(&collection, &allowed);
        for host in [
            json!("login.example.org"),
            json!("*.example.org"),
            Value::Null,
        ] {
            assert_has(
                &writer.objections(&collection, spec(kind, &host)),
                &["Failure", "allow.hosts"],
            );
        }
        writer.create(&format!("{collection}/web"), allowed.clone());
        if writer.token != member.token {
            assert_has(&member.objections(&collection, allowed), &["cannot create"]);
        }
    }
    let taken = member.try_patch(
        "httproutes/routes/web",
        json!({"spec": {"hostnames": null}}),
    );
    assert_has(&taken.unwrap_err().message, &["allow.hosts"]);
    routes_of_a_mesh(site, &member);
    addresses_of_a_gateway(tenancy, &spec("Gateway", &json!("routes.example.org")));
}

fn routes_of_a_mesh(site: &Site, member: &Actor) {
    let route = |parents: Value| json!({"apiVersion": "gateway.networking.k8s.io/v1", "kind": "HTTPRoute", "spec": {"parentRefs": parents}});
    let own = json!({"group": "", "kind": "Service", "name": "web"});
    let gateway = json!({"name": "public", "namespace": "gateways"});
    let elsewhere = with(own.clone(), json!({"namespace": "default"}));
    let here = with(own.clone(), json!({"namespace": "routes", "name": "api"}));
    member.create("httproutes/routes/mesh", route(json!([own, here])));
    assert_eq!(site.admin.findings("", "allow.hosts"), [""; 0]);
    for parents in [json!([]), json!([own, gateway]), json!([own, elsewhere])] {
        let route = route(parents);
        let refusal = member.objections("httproutes/routes", route.clone());
        assert_has(&refusal, &["Failure", "allow.hosts"]);
        let moved = member.try_patch("httproutes/routes/mesh", route);
        assert_has(&moved.unwrap_err().message, &["allow.hosts"]);
    }
}

fn addresses_of_a_gateway(tenancy: &Tenancy, gateway: &Value) {
    let slate = &tenancy.slate;
    let addresses = |list: Value| json!({"spec": {"addresses": list}});
    let at = |address: Value| with(gateway.clone(), addresses(json!([address])));
    let allow =
        |list: Value| tenancy.set(json!({"groups": {"routes": {"allow": {"externalIPs": list}}}}));
    let lent = json!({"type": "IPAddress", "value": "192.0.2.1"});
    let other = json!({"value": "192.0.2.16"});
    assert_has(
        &slate.objections("gateways/routes", at(lent.clone())),
        &["Failure", r#"allow.externalIPs: the address "192.0.2.1""#],
    );
    assert_eq!(
        slate.objections("gateways/routes", at(json!({"type": "IPAddress"}))),
        ""
    );

    allow(json!(["192.0.2.0/28"]));
    eventually("it is admitted", || {
        slate.try_create("gateways/routes/fixed", at(lent.clone()))
    });
    for address in [
        other.clone(),
        json!({"type": "NamedAddress", "value": "login"}),
    ] {
        assert_has(
            &slate.objections("gateways/routes", at(address)),
            &["Failure", "allow.externalIPs"],
        );
    }

    allow(Value::Null);
    slate.until_refused("gateways/routes", &at(lent.clone()), &["allow.externalIPs"]);
    slate.patch(
        "gateways/routes/fixed",
        json!({"spec": {"gatewayClassName": "other"}}),
    );
    let added = slate.try_patch("gateways/routes/fixed", addresses(json!([lent, other])));
    assert_has(&added.unwrap_err().message, &["192.0.2.16"]);
    let patch: Value = serde_json::from_str(&tenancy.admin.says("check f --exceptions")).unwrap();
    assert_eq!(
        patch["spec"]["groups"]["routes"],
        json!({"allow": {"externalIPs": ["192.0.2.1"]}})
    );
}

fn an_update_that_adds_nothing(_: &Site, tenancy: &Tenancy) {
    let set = |allow: Value| {
        tenancy
            .set(json!({"groups": {"large": {"allow": allow, "defaultRequests": {}, "quota": {}}}}))
    };
    let slate = &tenancy.slate;
    set(json!({"hosts": ["*"]}));
    let hosts: Vec<_> = (0..3000)
        .map(|index| format!("host-{index}.example.org"))
        .collect();
    let hosts: Vec<_> = hosts.iter().map(String::as_str).collect();
    let sized = json!({"requests": {"cpu": "1m", "memory": "1Mi"}});
    let containers: Value = (0..600)
        .map(|index| json!({"name": format!("c{index}"), "image": format!("i{index}"), "resources": sized}))
        .collect();
    eventually("it is admitted", || {
        slate.try_create("ingresses/large/many", ingress(None, &hosts))
    });
    slate.create(
        "pods/large/many",
        json!({"metadata": {"finalizers": ["example.org/hold"]}, "spec": {"containers": containers}}),
    );

    let others: Vec<_> = (0..64).map(|index| format!("other-{index}.org")).collect();
    set(json!({"hosts": others, "registries": others}));
    slate.until_refused("pods/large", &pod(json!({})), &["allow.registries"]);
    slate.patch("pods/large/many", json!({"metadata": {"finalizers": null}}));
    slate.patch(
        "pods/large/many",
        json!({"spec": {"activeDeadlineSeconds": 60}}),
    );
    slate.patch(
        "ingresses/large/many",
        json!({"metadata": {"labels": {"a": "b"}}}),
    );
    slate.patch("ingresses/large/many", ingress(None, &hosts[1..]));
    assert_has(
        &slate
            .try_patch("ingresses/large/many", ingress(None, &hosts))
            .unwrap_err()
            .message,
        &["host-0.example.org"],
    );
}

fn kinds_and_fields_of_newer_releases(_: &Site, tenancy: &Tenancy) {
    if !kubernetes_is_at_least(34) {
        return;
    }
    let slate = &tenancy.slate;
    let fast = with(
        claim(None),
        json!({"spec": {"volumeAttributesClassName": "fast"}}),
    );
    let scratch =
        pod_with(json!({"volumes": [{"name": "v", "ephemeral": {"volumeClaimTemplate": fast}}]}));
    let devices = |request: Value| json!({"spec": {"devices": {"requests": [with(json!({"name": "gpu"}), request)]}}});
    let exactly = devices(json!({"exactly": {"deviceClassName": "a100"}}));
    let requests = [
        (
            "persistentvolumeclaims/newer",
            fast,
            r#"allow.volumeAttributesClasses: the VolumeAttributesClass "fast""#,
        ),
        ("pods/newer", scratch, "allow.volumeAttributesClasses"),
        (
            "resourceclaims/newer",
            exactly.clone(),
            r#"allow.devices: the device "a100.deviceclass.resource.k8s.io/devices""#,
        ),
        (
            "resourceclaims/newer",
            devices(json!({"firstAvailable": [{"name": "a", "deviceClassName": "a100"}]})),
            "allow.devices",
        ),
        (
            "resourceclaimtemplates/newer",
            json!({"spec": exactly}),
            "allow.devices",
        ),
    ];
    requests.iter().for_each(|(collection, body, words)| {
        assert_has(&slate.objections(collection, body.clone()), &[words])
    });
    let quota = json!({"a100.deviceclass.resource.k8s.io/devices": 1});
    tenancy.set(json!({"groups": {"newer": {"quota": quota, "allow": {"volumeAttributesClasses": ["fast"]}}}}));
    requests
        .iter()
        .for_each(|(collection, body, _)| slate.until_admitted(collection, body));

    let warning = |pod: Value| slate.objections("deployments/newer", workload(pod));
    if mutates_by_default() {
        assert_eq!(warning(sized_as_a_whole()), "");
    } else {
        assert_has(
            &warning(sized_as_a_whole()),
            &["defaultRequests", "128Mi", "a request of its own"],
        );
    }
    assert_eq!(
        warning(with(
            sized_as_a_whole(),
            json!({"spec": {"resources": {"requests": {"memory": "256Mi"}}}})
        )),
        ""
    );
}

#[test]
fn with_mutating_policies_a_pod_that_is_sized_as_a_whole_gets_no_default_requests_of_that() {
    let site = Site::start(&Options::with_idle_nodes(mutating_policies())).unwrap();
    let _controller = site.controller("");
    let tenancy = site.register("f", json!({}));
    tenancy.group("g", json!({}));
    let made = eventually("it is admitted", || {
        tenancy.slate.try_create("pods/g/whole", sized_as_a_whole())
    });
    assert_eq!(
        made["spec"]["containers"][1]["resources"]["requests"],
        json!({"cpu": "100m", "memory": "0"})
    );
    site.admin.until("resourcequotas/g/slate", |quota| {
        quota["status"]["used"]["requests.memory"] == "200Mi"
    });
    tenancy.group("daemons", json!({}));
    a_daemon_set_for_nodes_that_were_not_lent(&site, &tenancy);
}
