//! Each way in which Helm can drop an object. None deletes a tenant's data, and none undoes a suspension.

use std::sync::Arc;

use federation_tests::sharing::takes_about;
use federation_tests::site::chart;
use federation_tests::watch::watch;
use federation_tests::{Options, Plane, Site, Tenancy, Value, assert_has, eventually, json};
use parking_lot::Mutex;

const POLICY: &str = "helm.sh/resource-policy";
/// The chart's schema takes this, and the API server refuses it.
const INVALID: &str = "budget.memory=512GB";

struct Helm<'a> {
    site: &'a Site,
    /// `helm3`, or `helm` for Helm 4.
    program: &'a str,
}

impl Helm<'_> {
    fn run(&self, verb: &str, rest: &str) -> anyhow::Result<String> {
        self.site.admin.run(&format!(
            "{} {verb} federation-controller -n kube-system {rest}",
            self.program
        ))
    }

    /// There is no kubelet, so only a Deployment of no replicas can be waited for.
    fn upgrade(&self, flags: &str) -> anyhow::Result<String> {
        let values = "--disable-openapi-validation --reset-values --set replicas=0";
        self.run("upgrade", &format!("{} {values} {flags}", chart()))
    }

    fn take_over(&self, flags: &str) -> anyhow::Result<String> {
        self.upgrade(&format!("--take-ownership {flags}"))
    }

    fn is_helm_3(&self) -> bool {
        self.program == "helm3"
    }

    fn rollback_on_failure(&self) -> &str {
        if self.is_helm_3() {
            "--atomic --timeout 90s"
        } else {
            "--wait --rollback-on-failure --timeout 90s"
        }
    }

    /// A federation that Helm did not make, with data in a group.
    fn federation(&self, case: &str) -> Tenancy {
        let name = format!("{}-{case}", self.program);
        let tenancy = self.site.register(&name, json!({"maxGroups": 4}));
        tenancy.group(&format!("{name}-g"), json!({}));
        tenancy.slate.create(&data(&tenancy), json!({}));
        tenancy
    }

    /// The objects that the release means to keep, as a list that kubectl reads.
    fn kept_objects(&self) -> String {
        let manifest = self.run("get manifest", "").unwrap();
        let mut objects: Vec<Value> = serde_saphyr::from_multiple(&manifest).unwrap();
        objects.retain(is_kept);
        assert!(objects.len() > 10);
        json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string()
    }
}

fn data(tenancy: &Tenancy) -> String {
    format!("configmaps/{}-g/data", tenancy.name)
}

fn is_kept(object: &Value) -> bool {
    object["metadata"]["annotations"][POLICY] == "keep"
}

fn is_alive(object: &Value) -> bool {
    object.is_object() && object["metadata"]["deletionTimestamp"].is_null()
}

fn is_whole(tenancy: &Tenancy) -> bool {
    is_alive(&tenancy.admin.get(&tenancy.cluster())) && tenancy.admin.exists(&data(tenancy))
}

fn an_entry_is_removed(helm: &Helm<'_>) -> Tenancy {
    let tenancy = helm.federation("removed");
    helm.take_over(&format!("--set-json clusters.{}={{}}", tenancy.name))
        .unwrap();
    helm.upgrade("").unwrap();
    tenancy
}

/// Helm 3 writes no field in a takeover, so it fails only on the second entry.
fn a_takeover_fails_and_rolls_itself_back(helm: &Helm<'_>) -> Tenancy {
    let tenancy = helm.federation("failed");
    let failure = helm.take_over(&format!(
        "--set clusters.{}.{INVALID},clusters.z.{INVALID} --cleanup-on-fail {}",
        tenancy.name,
        helm.rollback_on_failure()
    ));
    assert_has(&failure.unwrap_err().to_string(), &["has been rolled back"]);
    tenancy
}

/// For Helm 4 the takeover fails, since someone else has written `maxGroups`.
fn a_takeover_is_rolled_back_by_hand(helm: &Helm<'_>) -> Tenancy {
    let tenancy = helm.federation("undone");
    let takeover = helm.take_over(&format!("--set clusters.{}.maxGroups=5", tenancy.name));
    assert_eq!(takeover.is_ok(), helm.is_helm_3(), "{takeover:?}");
    helm.run("rollback", "").unwrap();
    tenancy
}

/// As the docs warn.
fn cleanup_on_fail_deletes_what_that_upgrade_made(helm: &Helm<'_>) {
    let failure = helm.upgrade(&format!(
        "--set clusters.a.maxGroups=1,clusters.z.{INVALID} --cleanup-on-fail"
    ));
    assert_has(&failure.unwrap_err().to_string(), &["512GB"]);
    assert!(!is_alive(&helm.site.admin.get("clusters/a")));
}

/// Helm reads the stored object in an upgrade or a rollback, and its own manifest in an uninstall.
fn the_release_is_uninstalled(helm: &Helm<'_>) -> Tenancy {
    let tenancy = helm.federation("left");
    helm.take_over(&format!(
        "--set-json clusters.{}={{}} --set clusters.{}-own.maxGroups=1",
        tenancy.name, helm.program
    ))
    .unwrap();
    let kept = helm.kept_objects();
    helm.run("uninstall", "").unwrap();
    let stored = helm.site.admin.submit("get -o json", &kept).unwrap();
    let stored: Value = serde_json::from_str(&stored).unwrap();
    for object in stored["items"].as_array().unwrap() {
        assert!(is_alive(object) && is_kept(object), "{object}");
    }
    tenancy
}

fn no_way_to_drop_a_cluster_deletes_its_data(program: &'static str) {
    let plane = Plane::start(&Options::default()).unwrap();
    let site = Site::install(plane, program, &chart(), "--set replicas=0").unwrap();
    let _controller = site.controller("");
    let helm = Helm {
        site: &site,
        program,
    };
    let dropped = [
        an_entry_is_removed(&helm),
        a_takeover_fails_and_rolls_itself_back(&helm),
        a_takeover_is_rolled_back_by_hand(&helm),
    ];
    let lost = dropped.iter().filter(|tenancy| !is_whole(tenancy));
    let lost: Vec<_> = lost.map(|tenancy| &tenancy.name).collect();
    assert!(lost.is_empty(), "Helm deleted {lost:?}");

    cleanup_on_fail_deletes_what_that_upgrade_made(&helm);
    site.admin.until_gone("clusters/a");
    let left = the_release_is_uninstalled(&helm);
    assert!(is_whole(&left) && dropped.iter().all(is_whole));
}

#[test]
fn no_way_in_which_helm_4_drops_a_cluster_deletes_its_data() {
    takes_about(25);
    no_way_to_drop_a_cluster_deletes_its_data("helm");
}

#[test]
#[ignore = "Helm 3: .ci/run runs it"]
fn no_way_in_which_helm_3_drops_a_cluster_deletes_its_data() {
    no_way_to_drop_a_cluster_deletes_its_data("helm3");
}

#[test]
fn every_cluster_is_marked_to_be_kept_and_no_write_is_spent_on_a_new_one() {
    let site = Site::private();
    let _controller = site.controller("");
    let admin = &site.admin;
    let versions = Arc::new(Mutex::new(Vec::new()));
    let seen = versions.clone();
    let _watching = watch(
        admin,
        "clusters?fieldSelector=metadata.name=marked",
        move |_, cluster| seen.lock().push(cluster.clone()),
    );
    let tenancy = site.register("marked", json!({}));
    let first_write = eventually("the controller has written it", || {
        versions.lock().get(1).cloned()
    });
    let metadata = &first_write["metadata"];
    assert_eq!(metadata["finalizers"], json!(["slateci.io/cleanup"]));
    let argo = "argocd.argoproj.io/sync-options";
    let flux = "kustomize.toolkit.fluxcd.io/prune";
    assert_eq!(
        metadata["annotations"],
        json!({POLICY: "keep", argo: "Prune=false,Delete=false", flux: "disabled"})
    );

    // What the admin has told a GitOps tool stays.
    let annotations = json!({POLICY: null, flux: "enabled"});
    admin.patch(
        &tenancy.cluster(),
        json!({"metadata": {"annotations": annotations}}),
    );
    let repaired = admin.until(&tenancy.cluster(), is_kept);
    assert_eq!(repaired["metadata"]["annotations"][flux], "enabled");
    for (options, added) in [
        ("Validate=false", "Prune=false,Delete=false"),
        ("Validate=false, Prune=confirm", "Delete=false"),
    ] {
        let patch = json!({"metadata": {"annotations": {argo: options}}});
        admin.patch(&tenancy.cluster(), patch);
        admin.until(&tenancy.cluster(), |cluster| {
            cluster["metadata"]["annotations"][argo] == format!("{options},{added}")
        });
    }

    admin.create("namespaces/marked-taken", json!({}));
    admin.create("clusters/marked-taken", json!({}));
    admin.until_reason("clusters/marked-taken", "NameTaken");
    assert!(is_kept(&admin.get("clusters/marked-taken")));
}

#[test]
fn helm_4_waits_for_a_suspension_and_does_not_undo_it() {
    let plane = Plane::start(&Options::default()).unwrap();
    let values = "--set replicas=0,clusters.f.maxGroups=4";
    let site = Site::install(plane, "helm", &chart(), values).unwrap();
    let _controller = site.controller("");
    let tenancy = site.tenancy("f");
    tenancy.group("f-g", json!({}));
    let helm = Helm {
        site: &site,
        program: "helm",
    };
    let ready = |address: &str| {
        let conditions = site.admin.get(address)["status"]["conditions"].take();
        let mut conditions = conditions.as_array().unwrap().iter();
        let ready = conditions.find(|it| it["type"] == "Ready").unwrap();
        json!([ready["status"], ready["reason"]])
    };

    let flags = helm.rollback_on_failure();
    helm.upgrade(&format!("{values},clusters.f.suspended=true {flags}"))
        .unwrap();
    assert_eq!(ready("clusters/f"), json!(["True", "Suspended"]));
    assert!(!site.admin.exists("rolebindings/f-g/f-g"));
    eventually("writes are refused", || !tenancy.slate.can_write("f-g"));
    tenancy.until("f-g", "Suspended");
    assert_eq!(ready("clusternss/f/f-g"), json!(["False", "Suspended"]));
    let status = site.admin.says("status -o json");
    assert_has(&status, &[r#""ready": false, "reason": "Suspended""#]);
    assert!(!status.contains(r#""ready": true"#), "{status}");

    helm.upgrade(&format!("{values} {flags}")).unwrap();
    tenancy.until("f-g", "Provisioned");
    site.admin.until_reason("clusters/f", "Provisioned");
}
