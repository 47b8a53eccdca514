//! A federation sees what is free before it asks.

use federation_tests::manifests::cpus;
use federation_tests::{Site, json};

#[test]
fn the_view_follows_the_cluster_and_only_the_controller_writes_it() {
    let site = Site::shared();
    let spec = json!({"budget": {"cpu": 10}, "maxGroups": 3, "namespacePrefix": "seen-", "groupDefaults": cpus(4), "groups": {"seen-secret": cpus(1)}});
    let tenancy = site.register("seen", spec);
    let address = "clusterviews/seen/seen";
    tenancy.group("seen-g", json!({}));
    let view = tenancy.slate.until(address, |view| {
        view["status"]["free"] == json!({"requests.cpu": "6"})
    })["status"]
        .take();
    assert_eq!(
        (&view["budget"], &view["allocated"]),
        (
            &json!({"requests.cpu": "10"}),
            &json!({"requests.cpu": "4"})
        )
    );
    assert_eq!(
        (
            &view["groups"],
            &view["maxGroups"],
            &view["namespacePrefix"]
        ),
        (&json!(1), &json!(3), &json!("seen-"))
    );
    assert!(
        view["groupDefaults"]["quota"]["requests.cpu"] == "4"
            && !view.to_string().contains("seen-secret"),
        "{view}"
    );
    assert_eq!(
        tenancy
            .slate
            .try_patch(
                address,
                json!({"status": {"login": {"issuerUrl": "https://other"}}})
            )
            .unwrap_err()
            .code,
        403
    );

    site.admin.delete(address);
    tenancy.set(json!({"budget": {"cpu": 2}, "term": {"until": "2999-01-01"}}));
    let view = tenancy
        .slate
        .until(address, |view| view["status"]["hoursUsed"].is_object())["status"]
        .take();
    assert_eq!(
        (&view["free"]["requests.cpu"], &view["term"]["until"]),
        (&json!("0"), &json!("2999-01-01"))
    );
    site.until_settled("seen");
}
