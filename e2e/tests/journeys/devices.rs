//! Devices of Dynamic Resource Allocation. The real scheduler allocates them, from slices that the test publishes.

use federation_tests::actor::{condition, name, reason};
use federation_tests::docs::blocks;
use federation_tests::manifests::{
    brief, device_claim, device_class, devices_of, pod, spare, stuck, with,
};
use federation_tests::plane::CONTROLLER_USER;
use federation_tests::pods::until_past;
use federation_tests::programs::features::{
    manager_without_device_classes, without_device_classes,
};
use federation_tests::programs::kubernetes_is_at_least;
use federation_tests::sharing::takes_about;
use federation_tests::wait::in_parallel;
use federation_tests::{Options, Site, Tenancy, Value, assert_has, eventually, json, text};

fn site_with_gpus(flags: &[&str]) -> Site {
    let manager_flags = ["--controllers=*,-nodelifecycle"]
        .iter()
        .chain(flags)
        .map(|&flag| flag.into())
        .collect();
    let site = Site::start(&Options {
        manager_flags,
        ..Options::with_idle_nodes(flags)
    })
    .unwrap();
    site.add_node("gpus", json!({}), json!({"cpu": "64"}), json!([]));
    site.add_devices("gpus", "a100", 8);
    site.add_devices("gpus", "h100", 2);
    site
}

fn holding(claim: Value) -> Value {
    with(
        brief(pod(json!({}))),
        json!({"spec": {"resourceClaims": [with(json!({"name": "gpu"}), claim)]}}),
    )
}

fn using(claim: &str) -> Value {
    holding(json!({"resourceClaimName": claim}))
}

fn until_device_seconds(tenancy: &Tenancy, group: &str, resource: &str, expected: i64) {
    eventually(&format!("{group} has {expected} s of {resource}"), || {
        let recorded = (tenancy.hours(group, resource) * 3600.0).round() as i64;
        if recorded == expected {
            Ok(())
        } else {
            Err(recorded)
        }
    });
}

fn create(tenancy: &Tenancy, address: &str, body: &Value) {
    eventually("it is admitted", || {
        tenancy.slate.try_create(address, body.clone())
    });
}

#[test]
fn two_models_are_lent_metered_and_taken_back_as_the_guide_says() {
    takes_about(20);
    let site = site_with_gpus(&[]);
    let controller = site.controller("");
    let _scheduler = site.scheduler().unwrap();
    let admin = &site.admin;
    let a100 = devices_of("a100");
    let h100 = devices_of("h100");

    // Until a class is named, or a device is spare, nothing is spent on them.
    site.register(
        "plain",
        json!({"budget": {"nvidia.com/gpu": 1}, "groupDefaults": {"spare": {"cpu": 1}}}),
    )
    .group("p", json!({}));
    let requests = site.requests_of(CONTROLLER_USER);
    assert!(
        requests
            .iter()
            .all(|request| !text(&request["requestURI"]).contains("/apis/resource.k8s.io"))
    );

    for manifest in blocks("guide.md", "Lend GPUs by model", "yaml").iter() {
        admin.submit("apply", manifest).unwrap();
    }
    let tenancy = site.tenancy("portal");
    let atlas = "portal-atlas";
    let cms = "portal-cms";
    [atlas, cms]
        .iter()
        .for_each(|group| tenancy.group(group, json!({})));
    let member = tenancy.member(atlas);
    member.until_refused(
        &format!("resourceclaims/{atlas}"),
        &device_claim("h100", 1),
        &["exceeded quota"],
    );
    member.until_refused(
        &format!("resourceclaims/{atlas}"),
        &device_claim("b200", 1),
        &["allow.devices", "b200"],
    );
    let marked = json!({"metadata": {"annotations": {"resource.kubernetes.io/extended-resource-claim": "true"}}});
    member.until_refused(
        &format!("resourceclaims/{atlas}"),
        &with(device_claim("a100", 1), marked.clone()),
        &["only the scheduler"],
    );

    // Two pods share a claim of two devices, and overlap. The other group's pod gets its claim from a template.
    member.create(
        &format!("resourceclaims/{atlas}/shared"),
        device_claim("a100", 2),
    );
    assert!(
        member
            .try_patch(&format!("resourceclaims/{atlas}/shared"), marked)
            .is_err()
    );
    let [first, second, other] = [
        format!("pods/{atlas}/first"),
        format!("pods/{atlas}/second"),
        format!("pods/{cms}/job"),
    ];
    [&first, &second]
        .iter()
        .for_each(|address| create(&tenancy, address, &using("shared")));
    create(
        &tenancy,
        &format!("resourceclaimtemplates/{cms}/one"),
        &json!({"spec": device_claim("h100", 1)}),
    );
    create(
        &tenancy,
        &other,
        &holding(json!({"resourceClaimTemplateName": "one"})),
    );
    let start = admin.start_when_bound(&first);
    let other_start = admin.start_when_bound(&other);
    until_past(start);
    until_past(admin.start_when_bound(&second));
    until_past(admin.finish_pod(&first));
    let end = admin.finish_pod(&second);
    let other_end = admin.finish_pod(&other);
    assert!(controller.stop());
    let _controller = site.controller("");
    until_device_seconds(&tenancy, atlas, &a100, 2 * (end - start));
    until_device_seconds(&tenancy, cms, &h100, other_end - other_start);
    assert_eq!(
        [tenancy.hours(atlas, &h100), tenancy.hours(cms, &a100)],
        [0.0, 0.0]
    );
    assert_has(
        &admin.says("usage portal"),
        &["DeviceClass a100", "DeviceClass h100", "device-hours"],
    );
    assert_has(&admin.says("status portal"), &["a100 devices"]);

    // The claim that no pod uses goes, even with a finalizer, and the pod that fits stays.
    member.patch(
        &format!("resourceclaims/{atlas}/shared"),
        json!({"metadata": {"labels": {"kept": "true"}}}),
    );
    admin.until(&format!("resourceclaims/{atlas}/shared"), |claim| {
        claim["metadata"]["finalizers"].is_null()
    });
    member.patch(&format!("resourceclaims/{atlas}/shared"), stuck());
    member.create(
        &format!("resourceclaims/{atlas}/busy"),
        device_claim("a100", 2),
    );
    let running = format!("pods/{atlas}/running");
    create(&tenancy, &running, &using("busy"));
    admin.start_when_bound(&running);
    let claims = || {
        admin
            .list(&format!("resourceclaims/{atlas}"))
            .iter()
            .map(|claim| name(claim).to_owned())
            .collect::<Vec<_>>()
    };
    let reclaim = |left| {
        admin.says(&format!(
            "reclaim --cluster portal {a100}={left} --after 1s --yes"
        ))
    };
    assert_has(&reclaim(2), &["No pod has to go", "portal-atlas/shared"]);
    assert!(claims() == ["busy"] && admin.exists(&running));
    assert_has(&reclaim(0), &["portal-atlas/running", "use fits"]);
    assert!(claims().is_empty() && !admin.exists(&running));
    admin.create("resourceclaims/default/all", device_claim("a100", 8));
    admin.create("pods/default/ours", using("all"));
    admin.start_when_bound("pods/default/ours");

    // A term in device-hours ends. This one is what has been used, and about two seconds.
    let hours = format!("{:.3}", tenancy.hours(cms, &h100) + 0.001);
    tenancy.change(cms, json!({"term": {"hours": {&h100: hours}}}));
    let last = format!("pods/{cms}/last");
    create(
        &tenancy,
        &last,
        &holding(json!({"resourceClaimTemplateName": "one"})),
    );
    admin.start_when_bound(&last);
    admin.until(&tenancy.address(cms), |group| {
        condition(group, "InTerm")["reason"] == "HoursSpent"
    });
    admin.until_gone(&last);
    assert_eq!(tenancy.hard(cms)[&h100], "0");

    // Of twelve groups that ask at once for one each, three get it.
    let racers = site.register(
        "race",
        json!({"budget": {&a100: 3}, "groupDefaults": {"quota": {&a100: 1}}}),
    );
    in_parallel(12, &Vec::from_iter(0..12), |index| {
        racers.ask(&format!("r{index}"), json!({}))
    });
    let count = |expected| {
        admin
            .list("clusternss/race")
            .iter()
            .filter(|group| reason(group) == expected)
            .count()
    };
    eventually("all are answered", || {
        [count("Provisioned"), count("BudgetExceeded")] == [3, 9]
    });

    racers.set(json!({"budget": {devices_of("a10"): 1}}));
    let output = admin
        .command_line("federation-controller check race")
        .unwrap()
        .output()
        .unwrap();
    assert_has(
        &String::from_utf8_lossy(&output.stdout),
        &["There is no DeviceClass a10."],
    );
}

#[test]
fn an_extended_resource_and_the_class_that_backs_it_are_one_resource() {
    let site = site_with_gpus(&["--feature-gates=DRAExtendedResource=true"]);
    let _scheduler = site.scheduler().unwrap();
    let admin = &site.admin;
    let extended = "example.org/a100";
    let implicit = "deviceclass.resource.kubernetes.io/a100";
    let class = devices_of("a100");
    admin.create(
        "deviceclasses/a100",
        with(
            device_class("a100"),
            json!({"spec": {"extendedResourceName": extended}}),
        ),
    );
    let controller = site.controller("");

    // One federation is lent the class, under both names, and the other only the extended resource.
    let spare_gpus = json!({"spare": {"cpu": 1, "memory": "1Gi", extended: 1}});
    let by_class = site.register("f", json!({"budget": {&class: 3}, "groupDefaults": with(json!({"quota": {extended: 1}}), spare_gpus)}));
    by_class.group("g", json!({"quota": {extended: 3}}));
    assert_eq!(
        admin.get(&by_class.address("g"))["status"]["quota"],
        json!({&class: "3"})
    );
    let by_name = site.register("e", json!({"budget": {extended: 1}}));
    by_name.group("h", json!({"quota": {extended: 1}}));
    by_name.slate.until_refused(
        "resourceclaims/h",
        &device_claim("a100", 1),
        &["allow.devices"],
    );
    by_class.slate.until_refused(
        "pods/g",
        &spare(pod(json!({extended: 1}))),
        &["refused for spare pods", extended],
    );

    create(&by_class, "resourceclaims/g/own", &device_claim("a100", 1));
    let asking = |resource: &str| brief(pod(json!({resource: 1})));
    let pods = [
        ("pods/g/claim", using("own")),
        ("pods/g/named", asking(extended)),
        ("pods/g/also", asking(extended)),
    ];
    pods.iter()
        .for_each(|(address, pod)| create(&by_class, address, pod));
    create(&by_name, "pods/h/named", &asking(extended));
    let addresses = [
        "pods/g/claim",
        "pods/g/named",
        "pods/g/also",
        "pods/h/named",
    ];
    let starts = addresses.map(|address| admin.start_when_bound(address));
    // The grant holds, however a pod asks. Before 1.35 the quota refuses only the claim that the scheduler makes for the pod.
    if kubernetes_is_at_least(35) {
        let slate = &by_class.slate;
        slate.until_refused("pods/g", &asking(extended), &["exceeded quota"]);
    } else {
        create(&by_class, "pods/g/fourth", &asking(extended));
        let fourth = admin.until("pods/g/fourth", |pod| {
            text(&condition(pod, "PodScheduled")["message"]).contains("exceeded quota")
        });
        assert!(fourth["spec"]["nodeName"].is_null());
        admin.delete("pods/g/fourth");
    }

    let lasted: Vec<_> = addresses
        .iter()
        .zip(starts)
        .map(|(address, start)| admin.finish_pod(address) - start)
        .collect();
    create(&by_class, "pods/g/implicit", &asking(implicit));
    let start = admin.start_when_bound("pods/g/implicit");
    until_past(start);
    let of_implicit = admin.finish_pod("pods/g/implicit") - start;
    assert!(controller.stop());
    let _controller = site.controller("");
    until_device_seconds(
        &by_class,
        "g",
        &class,
        lasted[..3].iter().sum::<i64>() + of_implicit,
    );
    until_device_seconds(&by_name, "h", extended, lasted[3]);
    assert_eq!(
        [
            by_class.hours("g", extended),
            by_class.hours("g", implicit),
            by_name.hours("h", &class)
        ],
        [0.0; 3]
    );

    create(&by_class, "pods/g/again", &asking(implicit));
    admin.start_when_bound("pods/g/again");
    assert_has(
        &admin.fails(&format!("reclaim --cluster f {extended}=0 --yes")),
        &[&class],
    );
    assert_has(
        &admin.says(&format!("reclaim --cluster f {class}=0 --after 0s --yes")),
        &["g/again"],
    );
    assert!(!admin.exists("pods/g/again"));
}

#[test]
fn a_key_that_the_server_would_not_count_is_not_granted() {
    let options = Options {
        manager_flags: Vec::from_iter(manager_without_device_classes().into_iter().map(Into::into)),
        ..Options::with_idle_nodes(&without_device_classes())
    };
    let site = Site::start(&options).unwrap();
    let _controller = site.controller("");
    let tenancy = site.register("f", json!({"groupDefaults": {"allow": {"devices": ["*"]}}}));
    tenancy.ask("class", json!({"quota": {devices_of("a100"): 1}}));
    assert_has(
        &tenancy.until("class", "NotEnforced"),
        &["nothing would count it"],
    );
    tenancy.ask(
        "implicit",
        json!({"quota": {"requests.deviceclass.resource.kubernetes.io/a100": 1}}),
    );
    assert_has(
        &tenancy.until("implicit", "InvalidQuota"),
        &["before Kubernetes 1.35", &devices_of("CLASS")],
    );
    tenancy.group("plain", json!({}));
    assert!(!site.admin.exists("namespaces/class") && !site.admin.exists("namespaces/implicit"));
}
