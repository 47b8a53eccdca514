//! Uninstalling, releasing, and restoring from a backup.

use federation_tests::actor::name;
use federation_tests::manifests::{budget, cpus};
use federation_tests::sharing::takes_about;
use federation_tests::site::chart;
use federation_tests::wait::in_parallel;
use federation_tests::{Options, Plane, Site, Value, eventually, json, text};
use rand::SeedableRng;
use rand::seq::SliceRandom;

use crate::legacy::Legacy;

#[test]
fn a_released_site_keeps_all_its_data_and_can_go_back_or_come_back() {
    takes_about(15);
    let site = Site::install(
        Plane::start(&Options::default()).unwrap(),
        "helm",
        &chart(),
        "--set clusters.slate-system.maxGroups=5 --set-string clusters.slate-system.namespacePrefix=",
    )
    .unwrap();
    let controller = site.controller("");
    let tenancy = site.tenancy("slate-system");
    let admin = site.admin.clone();
    ["kept", "half-deleted"]
        .iter()
        .for_each(|group| tenancy.group(group, json!({})));
    tenancy.slate.create("secrets/kept/data", json!({}));
    let member = tenancy.member("kept");
    let works = || {
        tenancy.slate.try_get("secrets/kept/data").is_ok()
            && tenancy.slate.can_write("half-deleted")
            && member.can_read("kept")
    };

    controller.stop();
    admin
        .run("helm uninstall federation-controller -n kube-system")
        .unwrap();
    assert!(
        works() && admin.get("clusters/slate-system")["metadata"]["deletionTimestamp"].is_null()
    );
    tenancy.slate.delete(&tenancy.address("half-deleted"));
    assert!(
        admin
            .run("federation-controller release --dry-run")
            .unwrap()
            .contains("3 objects")
            && admin.exists(&tenancy.address("half-deleted"))
    );
    assert!(
        admin
            .run("federation-controller release")
            .unwrap()
            .contains("Released 3 objects")
    );
    assert!(!admin.exists(&tenancy.address("half-deleted")));
    for crd in ["clusters", "clusternss"]
        .map(|plural| format!("customresourcedefinitions/{plural}.slateci.io"))
    {
        admin.delete(&crd);
        admin.until_gone(&crd);
    }
    assert!(works());

    Legacy::Go.install(&admin);
    eventually("the old CRDs are served", || {
        admin.try_create("clusters/slate-system", json!({}))
    });
    ["kept", "half-deleted"].iter().for_each(|group| {
        eventually("SLATE asks again", || {
            tenancy.slate.try_create(&tenancy.address(group), json!({}))
        });
    });
    assert!(works());
    admin.run("federation-controller migrate --yes").unwrap();
    let site = Site::install(site.plane, "helm", &chart(), "").unwrap();
    let _controller = site.controller("");
    tenancy.until("kept", "Provisioned");
    assert!(works());
}

#[test]
fn a_restore_in_any_order_converges_with_no_loss() {
    const KINDS: [&str; 10] = [
        "clusters",
        "clusternss",
        "namespaces",
        "resourcequotas",
        "limitranges",
        "rolebindings",
        "clusterrolebindings",
        "serviceaccounts",
        "secrets",
        "configmaps",
    ];
    let backup: Vec<(String, Value)> = {
        let site = Site::private();
        let _controller = site.controller("");
        let tenancy = site.register("saved", budget(6));
        for (group, count) in [("saved-a", 4), ("saved-b", 2)] {
            tenancy.group(group, cpus(count));
            tenancy.slate.create(
                &format!("configmaps/{group}/data"),
                json!({"data": {"results": "42"}}),
            );
        }
        let objects = KINDS.iter().flat_map(|kind| {
            site.admin
                .list(kind)
                .into_iter()
                .map(move |object| (kind, object))
        });
        let addressed = objects.map(|(kind, object)| {
            (
                [kind, text(&object["metadata"]["namespace"]), name(&object)]
                    .join("/")
                    .replace("//", "/"),
                object,
            )
        });
        addressed
            .filter(|(address, _)| {
                address.contains("/saved")
                    && !address.ends_with("/default")
                    && !address.ends_with(".crt")
            })
            .collect()
    };
    let site = Site::private();
    let _controller = site.controller("");
    in_parallel(6, &[0, 1, 2, 3, 4, 5], |&seed| {
        let federation = format!("copy{seed}");
        let mut pending: Vec<(String, Value)> =
            serde_json::from_str(&json!(backup).to_string().replace("saved", &federation)).unwrap();
        pending.shuffle(&mut rand::rngs::StdRng::seed_from_u64(seed));
        // As restore tools do: keep what exists, and try again what lacks its namespace.
        eventually("all is restored", || {
            pending.retain_mut(|(address, object)| {
                for field in [
                    "uid",
                    "resourceVersion",
                    "managedFields",
                    "creationTimestamp",
                ] {
                    object["metadata"][field] = Value::Null;
                }
                object["status"] = Value::Null;
                site.admin
                    .try_create(address, object.clone())
                    .is_err_and(|refusal| refusal.code != 409)
            });
            pending.is_empty()
        });
        for (group, count) in
            [("a", "4"), ("b", "2")].map(|(group, count)| (format!("{federation}-{group}"), count))
        {
            let tenancy = site.tenancy(&federation);
            tenancy.until(&group, "Provisioned");
            tenancy.until_hard(&group, json!({"requests.cpu": count}));
            let data = format!("configmaps/{group}/data");
            eventually("new credentials reach the data", || {
                site.tenancy(&federation).slate.try_get(&data).is_ok()
                    && tenancy.member(&group).try_get(&data).is_ok()
            });
            assert!(
                site.admin.get(&format!("namespaces/{group}"))["metadata"]["labels"]["slateci.io/parked"].is_null()
            );
        }
        site.tenancy(&federation)
            .until_event(&federation, "TokenChanged");
        site.admin
            .until(&format!("clusters/{federation}"), |cluster| {
                cluster["status"]["allocated"] == json!({"requests.cpu": "6"})
            });
    });
}
