//! A claim that lists several DeviceClasses, and is given devices of one.

use federation_tests::manifests::{brief, device_class, devices_of, pod, with};
use federation_tests::pods::{second, until_past};
use federation_tests::{Site, assert_has, eventually, json};

#[test]
fn a_cut_of_a_class_that_a_claim_only_listed_takes_no_pod() {
    let site = Site::private();
    let admin = &site.admin;
    site.add_node("gpus", json!({}), json!({"cpu": "8"}), json!([]));
    site.add_devices("gpus", "a100", 1);
    for model in ["a100", "h100"] {
        admin.create(&format!("deviceclasses/{model}"), device_class(model));
    }
    let _controller = site.controller("");
    let _scheduler = site.scheduler().unwrap();
    let h100 = devices_of("h100");
    let both = json!({devices_of("a100"): 1, &h100: 1});
    let tenancy = site.register("f", json!({"budget": both, "reclaimAfter": "0s"}));
    tenancy.group("g", json!({"quota": both}));

    let models = ["h100", "a100"].map(|model| json!({"name": model, "deviceClassName": model}));
    let request = json!({"name": "gpu", "firstAvailable": models});
    let claim = json!({"spec": {"devices": {"requests": [request]}}});
    eventually("the claim is admitted", || {
        admin.try_create("resourceclaims/g/either", claim.clone())
    });
    let uses = json!({"resourceClaims": [{"name": "gpu", "resourceClaimName": "either"}]});
    let job = with(brief(pod(json!({}))), json!({"spec": uses}));
    admin.create("pods/g/job", job);
    admin.start_when_bound("pods/g/job");

    let printed = admin.says(&format!("reclaim --cluster f {h100}=0 --yes --timeout 60s"));
    assert_has(&printed, &["No pod has to go", "use fits"]);
    let notice = tenancy.until_notice("g", &h100, "0");
    until_past(second(&notice["deadline"]));
    site.until_settled("g");
    assert_eq!(admin.staying_pods("g"), ["job"]);
    assert_eq!(tenancy.hard("g")[&h100], "0");

    // With no pod it could be given an h100 next time.
    admin.finish_pod("pods/g/job");
    admin.until_gone("resourceclaims/g/either");
}
