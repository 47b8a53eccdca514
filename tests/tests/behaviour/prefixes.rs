//! Which federation a name is kept for.

use federation_tests::{Site, assert_has, json};

#[test]
fn a_name_is_kept_for_the_longest_prefix_and_check_names_a_tie() {
    let site = Site::private();
    let _controller = site.controller("");
    let with_defaults = |name: &str| site.register(name, json!({"namespacePrefix": null}));
    let portal = with_defaults("portal");
    portal.group("portal-dev-early", json!({}));
    let dev = with_defaults("portal-dev");
    portal.ask("portal-dev-a", json!({}));
    assert_has(
        &portal.until("portal-dev-a", "NameNotAllowed"),
        &["portal-dev-", "another federation"],
    );
    dev.group("portal-dev-a", json!({}));
    portal.change("portal-dev-early", json!({"quota": {"cpu": 1}}));
    portal.until("portal-dev-early", "Provisioned");

    portal.group("slate-group-cms", json!({}));
    let ties = site.admin.findings("portal", "sharedPrefix").concat();
    assert_has(&ties, &["slate-group-", "portal-dev", "namespacePrefix"]);

    // With the rival's prefix, the refusal goes.
    portal.ask("portal-dev-b", json!({}));
    portal.until("portal-dev-b", "NameNotAllowed");
    dev.set(json!({"namespacePrefix": "dev-"}));
    portal.until("portal-dev-b", "Provisioned");
    assert_eq!(site.admin.findings("", "sharedPrefix"), [""; 0]);
}
