//! What the site has suspended with the command stays so when a manifest drops the field.

use federation_tests::{Site, Tenancy, Value, assert_has, eventually, json};

fn manifest(name: &str, spec: &Value) -> String {
    json!({"apiVersion": "slateci.io/v1alpha2", "kind": "Cluster", "metadata": {"name": name}, "spec": spec})
        .to_string()
}

/// A federation that was applied with an entry for another group.
fn applied(site: &Site, name: &str) -> Tenancy {
    let spec = json!({"groups": {format!("{name}-other"): {"access": "Edit"}}});
    site.admin.submit("apply", &manifest(name, &spec)).unwrap();
    site.tenancy(name)
}

/// Does what `kubectl replace` does to a `Cluster`, in one request.
///
/// kubectl reads the version first, and so gets a conflict whenever the controller writes the status in between.
fn replace(site: &Site, name: &str, spec: &Value) {
    let patch = json!([
        {"op": "add", "path": "/spec", "value": spec},
        {"op": "add", "path": "/metadata/annotations", "value": {}},
        {"op": "add", "path": "/metadata/labels", "value": {}},
        {"op": "add", "path": "/metadata/finalizers", "value": []},
    ]);
    let scratch = &site.admin.endpoint.scratch;
    let file = scratch.write(&format!("{name}-patch.json"), patch.to_string());
    let line = format!("kubectl patch clusters.slateci.io {name} --type json --patch-file {file}");
    site.admin.run(&line).unwrap();
}

/// Waits until the controller has worked on the group with the `Cluster` as it is now, and checks that it is suspended.
#[track_caller]
fn assert_still_suspended(tenancy: &Tenancy, group: &str) {
    let admin = &tenancy.admin;
    let generation = admin.get(&tenancy.cluster())["metadata"]["generation"].clone();
    admin.until(&tenancy.cluster(), |cluster| {
        cluster["status"]["observedGeneration"] == cluster["metadata"]["generation"]
    });
    let address = tenancy.address(group);
    admin.patch(&address, json!({"spec": {"quota": {"pods": generation}}}));
    let answered = admin.until(&address, |group| {
        group["status"]["observedGeneration"] == group["metadata"]["generation"]
    });
    assert_eq!(federation_tests::actor::reason(&answered), "Suspended");
    assert!(!tenancy.slate.can_read(group));
}

#[test]
fn a_group_stays_suspended_when_the_map_of_groups_is_dropped() {
    let site = Site::shared();
    let tenancy = applied(site, "endure");
    tenancy.group("endure-g", json!({}));
    site.admin.says("suspend endure-g");
    site.admin
        .submit("apply", &manifest("endure", &json!({})))
        .unwrap();
    assert!(site.admin.get("clusters/endure")["spec"]["groups"].is_null());
    assert_still_suspended(&tenancy, "endure-g");
    // This drops the Cluster's annotations too, and leaves the mark on the namespace.
    replace(site, "endure", &json!({"maxGroups": 9}));
    assert_still_suspended(&tenancy, "endure-g");
    assert!(site.admin.get("clusters/endure")["spec"]["groups"].is_null());

    site.admin.says("resume endure-g");
    eventually("it is open", || tenancy.slate.can_write("endure-g"));
}

#[test]
fn a_group_with_no_namespace_stays_suspended_until_its_entry_says_false() {
    let site = Site::shared();
    let tenancy = applied(site, "bare");
    tenancy.set(json!({"maxGroups": 0}));
    tenancy.ask("bare-g", json!({}));
    tenancy.until("bare-g", "TooManyGroups");
    site.admin.says("suspend bare-g");
    let open_defaults = json!({"maxGroups": 5, "groupDefaults": {"suspended": false}});
    site.admin
        .submit("apply", &manifest("bare", &open_defaults))
        .unwrap();
    assert_still_suspended(&tenancy, "bare-g");
    assert!(!site.admin.exists("namespaces/bare-g"));

    tenancy.set(json!({"groups": {"bare-g": {"suspended": false}}}));
    tenancy.until("bare-g", "Provisioned");
    site.admin.until("clusters/bare", is_unmarked);
    tenancy.set(json!({"groups": null}));
    site.admin.says("suspend bare-g");
    tenancy.set(json!({"groups": {"bare-g": {"suspended": false}}}));
    // The marks go, so that removing the entry later suspends nothing.
    for address in ["clusters/bare", "namespaces/bare-g"] {
        site.admin.until(address, is_unmarked);
    }
    eventually("it is open", || tenancy.slate.can_write("bare-g"));
}

#[test]
fn a_false_that_the_manifest_had_before_the_suspension_does_not_lift_it() {
    let site = Site::shared();
    let spec = json!({"suspended": false, "groups": {"healed-g": {"suspended": false}}});
    let unchanged = manifest("healed", &spec);
    site.admin.submit("apply", &unchanged).unwrap();
    let tenancy = site.tenancy("healed");
    tenancy.group("healed-g", json!({}));
    for target in ["healed-g", "--cluster healed"] {
        // Neither a resume nor a second suspend forgets what the manifest says.
        for command in ["suspend", "resume", "suspend", "suspend"] {
            site.admin.says(&format!("{command} {target}"));
        }
        site.admin.submit("apply", &unchanged).unwrap();
        assert_still_suspended(&tenancy, "healed-g");
        replace(site, "healed", &spec);
        assert_still_suspended(&tenancy, "healed-g");
        site.admin.says(&format!("resume {target}"));
        eventually("it is open", || tenancy.slate.can_write("healed-g"));
        assert_eq!(
            site.admin.get("clusters/healed")["spec"]["suspended"],
            false
        );
    }
}

fn is_unmarked(object: &Value) -> bool {
    let annotations = object["metadata"]["annotations"].to_string();
    !annotations.contains("stay-suspended")
}

#[test]
fn a_cluster_stays_suspended_when_it_is_replaced_or_made_anew() {
    let site = Site::shared();
    let tenancy = applied(site, "anew");
    tenancy.group("anew-g", json!({}));
    site.admin.says("suspend --cluster anew");
    site.admin.delete("clusters/anew");
    site.admin.until_gone("clusters/anew");
    site.admin.create("clusters/anew", json!({}));
    assert_still_suspended(&tenancy, "anew-g");
    assert_has(
        &site.admin.fails("resume anew-g"),
        &["resume --cluster anew"],
    );
    site.admin.says("resume --cluster anew");
    eventually("it is open", || tenancy.slate.can_write("anew-g"));
}

#[test]
fn a_suspension_from_a_manifest_ends_with_its_field_and_check_says_so_first() {
    let site = Site::shared();
    let spec = json!({"groups": {"lift-a": {"suspended": true}}});
    let tenancy = applied(site, "lift");
    for group in ["lift-a", "lift-b", "lift-c"] {
        tenancy.group(group, json!({}));
    }
    site.admin
        .submit("apply", &manifest("lift", &spec))
        .unwrap();
    site.admin.says("suspend lift-b");
    site.admin.says("suspend lift-c");
    let next = manifest("lift", &json!({"groups": {"lift-c": {"suspended": false}}}));
    let file = site.scratch.write("lift.json", &next);
    let mut check = site
        .admin
        .command_line(&format!("federation-controller check -f {file} -o json"))
        .unwrap();
    let report: Value = serde_json::from_slice(&check.output().unwrap().stdout).unwrap();
    let findings = report["findings"].as_array().unwrap().iter();
    let lifted: Vec<_> = findings
        .filter(|finding| finding["rule"] == "suspensionLifted")
        .map(|finding| &finding["name"])
        .collect();
    assert_eq!(lifted, ["lift-a", "lift-c"]);

    site.admin.submit("apply", &next).unwrap();
    for group in ["lift-a", "lift-c"] {
        eventually("it is open", || tenancy.slate.can_write(group));
    }
    assert_still_suspended(&tenancy, "lift-b");
}
