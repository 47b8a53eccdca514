//! Someone with no SLATE follows the README, the guide and the page for portals in that order, and then removes it all.

use std::collections::BTreeSet;
use std::os::unix::fs::symlink;
use std::sync::Arc;

use federation_tests::docs::blocks;
use federation_tests::sharing::takes_about;
use federation_tests::site::{CHART, chart};
use federation_tests::{
    Controller, Options, Plane, Site, Tenancy, assert_has, eventually, json, process,
};

use crate::guide::{self, run};

#[test]
fn the_manual_works_as_typed_from_the_install_to_the_removal() {
    takes_about(40);
    let options = Options::with_idle_nodes(&["--enable-admission-plugins=PodNodeSelector"]);
    let plane = Plane::start(&options).unwrap();
    guide::furnish(&plane);
    let before = everything(&plane);

    let (site, controller) = install(plane);
    let printed = run(&site, &blocks("../README.md", "Your first group", "sh")[0]);
    assert!(!printed.contains("apiServerUrl"), "{printed}");
    eventually("the application has its pod", || {
        site.admin.list("pods/lab-atlas").len() == 1
    });
    let lab = guide::follow(&site);
    let portal = connect_a_portal(&site);
    end_a_leaked_token(&site, &portal);
    give_a_group_away(&site, &lab);

    controller.stop();
    run(
        &site,
        &blocks("migrating.md", "Uninstalling", "sh").concat(),
    );
    run(
        &site,
        &blocks("migrating.md", "Removing everything", "sh")[0],
    );
    eventually("nothing stays", || {
        let left = &everything(&site) - &before;
        left.is_empty().then_some(()).ok_or(left)
    });
    assert_eq!(&before - &everything(&site), BTreeSet::new());
}

/// Every object but Events, and the accounts that Kubernetes makes for its own controllers as they start.
fn everything(site: &Plane) -> BTreeSet<String> {
    let script = r#"kinds=$(kubectl api-resources --verbs=list,delete -o name | grep -v ^events | paste -sd, -)
        kubectl get "$kinds" -A --no-headers -o custom-columns=:.kind,:.metadata.namespace,:.metadata.name"#;
    let listed = eventually("all is listed", || {
        process::run(&mut site.admin.shell(script))
    });
    let rows = listed
        .lines()
        .map(|row| Vec::from_iter(row.split_whitespace()).join(" "));
    rows.filter(|row| !row.starts_with("ServiceAccount kube-system") || row.contains("federation"))
        .collect()
}

/// No kubelet runs the Deployment, so the controller is a process with the Deployment's flags.
fn install(plane: Plane) -> (Site, Controller) {
    let link = plane.scratch.path().join(CHART);
    std::fs::create_dir_all(link.parent().unwrap()).unwrap();
    symlink(chart(), link).unwrap();
    let commands = blocks("../README.md", "Install", "sh")[0]
        .replace("\\\n", "")
        .replace("https://HOST:PORT", &plane.admin.endpoint.url)
        .replace("IMAGE", "example.org/controller")
        .replace(" --wait", "");
    let helm = commands.lines().find(|line| line.starts_with("helm"));
    let notes = run(&plane, helm.unwrap());
    assert!(!notes.contains("Warning"), "{notes}");
    let site = Site::on(Arc::new(plane));
    let mut command = Controller::command_with_defaults(&site.account).unwrap();
    let flags = site.chart_flags().into_iter();
    command.args(flags.filter(|flag| !flag.starts_with("--l")));
    (
        site,
        Controller::spawn(&mut command).unwrap().ready().unwrap(),
    )
}

fn as_portal(site: &Site, heading: &str) -> String {
    let commands = blocks("portals.md", heading, "sh").concat();
    run(site, &format!("export KUBECONFIG=portal.yaml\n{commands}"))
}

fn connect_a_portal(site: &Site) -> Tenancy {
    for (file, heading) in [
        ("portal-cluster.yaml", "Get a kubeconfig"),
        ("group.yaml", "Make a group"),
    ] {
        site.scratch
            .write(file, &blocks("portals.md", heading, "yaml")[0]);
    }
    run(site, &blocks("portals.md", "Get a kubeconfig", "sh")[0]);
    eventually("the portal sees what is free", || {
        as_portal(site, "See what is free").contains(r#""requests.nvidia.com/gpu":"8""#)
    });
    as_portal(site, "Make a group");
    run(
        site,
        "kubectl --kubeconfig atlas.yaml create deployment web --image=pause",
    );
    assert_has(&as_portal(site, "Report use"), &["site,federation,group"]);
    site.tenancy("portal")
}

fn end_a_leaked_token(site: &Site, portal: &Tenancy) {
    let member = portal.member("portal-atlas");
    as_portal(site, "If your token leaks");
    eventually("both tokens are dead", || {
        [&portal.slate, &member].iter().all(|holder| {
            let answer = holder.try_get("pods/portal-atlas");
            answer.is_err_and(|refusal| refusal.code == 401)
        })
    });
    let fetch = &blocks("portals.md", "Get a kubeconfig", "sh")[0];
    let work = "kubectl --kubeconfig portal.yaml get deployment web -n portal-atlas";
    eventually("the site's admin can give a new one", || {
        process::run(&mut site.admin.shell(&format!("{fetch}{work}")))
    });
}

fn give_a_group_away(site: &Site, lab: &Tenancy) {
    lab.set(json!({"deletionPolicy": "Retain"}));
    lab.slate.delete(&lab.address("lab-atlas"));
    lab.until_parked("lab-atlas");
    let heading = "Give a group to another federation";
    run(site, &blocks("guide.md", heading, "sh")[0]);
    site.tenancy("portal")
        .group("lab-atlas", json!({"quota": {"nvidia.com/gpu": 4}}));
    assert!(site.admin.exists("pods/lab-atlas/train") && !lab.slate.can_read("lab-atlas"));
}
