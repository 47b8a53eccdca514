//! The manifests and commands of the site admins' guide do what it says. `newcomer.rs` runs this.

use federation_tests::actor::condition;
use federation_tests::manifests::{pod, privileged_pod, with};
use federation_tests::pods::{now, time};
use federation_tests::{
    Plane, Site, Tenancy, Value, assert_has, docs, eventually, json, process, workspace,
};

const ATLAS: &str = "lab-atlas";

fn blocks(heading: &str, language: &str) -> Vec<String> {
    docs::blocks("guide.md", heading, language)
}

/// Runs a block of commands as the admin, and returns what they print.
#[track_caller]
pub fn run(site: &Plane, script: &str) -> String {
    process::run(&mut site.admin.shell(script)).expect(script)
}

fn gpus(count: &str) -> Value {
    pod(json!({"nvidia.com/gpu": count}))
}

/// What the guide takes for granted, besides the admission plugin `PodNodeSelector`.
pub fn furnish(site: &Plane) {
    site.add_node(
        "lent",
        json!({"pool": "lent"}),
        json!({"cpu": "256", "nvidia.com/gpu": "8"}),
        json!([]),
    );
    site.admin.create(
        "storageclasses/scratch",
        json!({"provisioner": "example.org/disk"}),
    );
    site.admin.create(
        "ingressclasses/public",
        json!({"spec": {"controller": "example.org/ingress"}}),
    );
}

/// Returns the federation `lab`, with the token that it has in the end.
pub fn follow(site: &Site) -> Tenancy {
    let tenancy = make_a_first_group(site);
    lend(site, &tenancy);
    for heading in ["Lend GPUs by model", "Lend what stands idle"] {
        let manifests = &blocks(heading, "yaml")[0];
        // Other tests lend devices. The releases of Kubernetes that this one runs on need not have them.
        let cluster = manifests.rsplit("---\n").next().unwrap();
        site.admin.submit("apply", cluster).unwrap();
    }
    give_more(site, &tenancy);
    run_jupyterhub(site, &tenancy);
    set_a_term(site);
    take_back(site, &tenancy);
    report(site, &tenancy);
    keep_to_one_model(site, &tenancy);
    respond_to_an_incident(site, &tenancy);
    site.tenancy("lab")
}

fn keep_to_one_model(site: &Site, tenancy: &Tenancy) {
    const MODEL: &str = "nvidia.com/gpu.product";
    let heading = "Tell GPU models apart with the device plugin";
    site.scratch
        .write("model.yaml", &blocks(heading, "yaml")[0]);
    run(site, &blocks(heading, "sh")[0]);
    let try_pod = |selector: Value| {
        let own = json!({"metadata": {"name": "model"}, "spec": {"nodeSelector": selector}});
        let path = "/api/v1/namespaces/lab-atlas/pods?dryRun=All";
        tenancy
            .slate
            .request("POST", path, &with(pod(json!({})), own))
    };
    eventually("a pod is sent to that model", || {
        try_pod(json!({})).is_ok_and(|pod| pod["spec"]["nodeSelector"][MODEL] == "Tesla-T4")
    });
    assert!(try_pod(json!({MODEL: "H100"})).is_err());
    tenancy.set(json!({"groups": {ATLAS: {"allow": {"nodes": null}}}}));
}

fn make_a_first_group(site: &Site) -> Tenancy {
    let manifests = blocks("Make a first group", "yaml");
    for (file, manifest) in ["cluster.yaml", "atlas-group.yaml"].iter().zip(manifests) {
        site.scratch.write(file, manifest);
    }
    let printed = run(site, &blocks("Make a first group", "sh").concat());
    assert_has(&printed, &["STATUS: deployed", "web-", "uninstalled"]);
    eventually("the application is gone", || {
        site.admin.list("pods/lab-atlas").is_empty()
    });
    site.tenancy("lab")
}

fn lend(site: &Site, tenancy: &Tenancy) {
    let heading = "Lend 200 CPUs and 8 GPUs";
    site.scratch
        .write("cluster.yaml", &blocks(heading, "yaml")[0]);
    let commands = blocks(heading, "sh").concat();
    let [preview, apply, check, status] = commands.lines().collect::<Vec<_>>()[..] else {
        panic!("four commands")
    };
    // It cannot see the admission plugin before a namespace has `allow.nodes`.
    let previewed = run(site, &format!("({preview}\n) || test $? = 2"));
    assert!(!previewed.contains("allow.storageClasses"), "{previewed}");
    run(site, apply);
    let message = site.admin.until_reason("clusters/lab", "Provisioned");
    assert!(!message.contains("Warning"), "{message}");
    eventually("the group has the new quota", || {
        tenancy.hard(ATLAS)["requests.cpu"] == "16"
    });
    eventually("there are no findings", || {
        process::run(&mut site.admin.shell(check))
    });
    assert_has(&run(site, status), &["lab-atlas  Ready"]);
}

/// The chart in `hub` asks for what JupyterHub's does, under the same values.
fn run_jupyterhub(site: &Site, tenancy: &Tenancy) {
    let [exception, values] = &blocks("Run JupyterHub", "yaml")[..] else {
        panic!("two blocks")
    };
    site.scratch.write("hub.yaml", exception);
    site.scratch.write("hub-values.yaml", values);
    run(site, &blocks("Run JupyterHub", "sh")[0]);
    let member = tenancy.member(ATLAS);
    let chart = workspace().join("e2e/tests/hub");
    let install = |flags: &str| {
        let chart = chart.display();
        member.run(&format!("helm upgrade --install hub {chart} {flags}"))
    };
    eventually("the group is an Admin", || {
        tenancy.status(ATLAS)["access"] == "Admin"
    });
    assert_has(&install("").unwrap_err().to_string(), &["clusterroles"]);
    eventually("the chart installs", || install("-f hub-values.yaml"));
    eventually("the hub and a notebook have their pods", || {
        site.admin
            .list("pods/lab-atlas?labelSelector=app%3Dhub")
            .len()
            == 2
    });
    member.run("helm uninstall hub").unwrap();
    eventually("they are gone", || {
        site.admin
            .list("pods/lab-atlas?labelSelector=app%3Dhub")
            .is_empty()
    });
}

fn give_more(site: &Site, tenancy: &Tenancy) {
    let train = || tenancy.slate.try_create("pods/lab-atlas/train", gpus("2"));
    assert!(train().is_err());
    site.scratch
        .write("more.yaml", &blocks("Give one group more", "yaml")[0]);
    run(site, &blocks("Give one group more", "sh")[0]);
    eventually("the group has its GPUs", train);
    site.admin.until("clusters/lab", |cluster| {
        cluster["status"]["summary"] == "cpu 64/200, nvidia.com/gpu 4/8"
    });
}

fn set_a_term(site: &Site) {
    let pods = "pods/lab-atlas";
    let root = with(
        privileged_pod(),
        json!({"spec": {"nodeSelector": {"pool": "lent"}}}),
    );
    site.admin
        .until_refused(pods, &root, &["violates PodSecurity \"baseline"]);
    site.scratch
        .write("exception.yaml", &blocks("Make an exception", "yaml")[0]);
    run(site, &blocks("Make an exception", "sh")[0]);
    site.admin.until_admitted(pods, &root);

    site.scratch.write(
        "term.yaml",
        &blocks("Lend until a date, or for so many hours", "yaml")[0],
    );
    run(
        site,
        &blocks("Lend until a date, or for so many hours", "sh")[0],
    );
    site.admin.until("clusters/lab", |cluster| {
        condition(cluster, "InTerm")["reason"] == "Open"
    });
    site.admin.until("namespaces/lab-atlas", |namespace| {
        let terms = namespace["metadata"]["annotations"]["slateci.io/term"].to_string();
        ["2035-06-30", "5000", "2000"]
            .iter()
            .all(|part| terms.contains(part))
    });
}

fn take_back(site: &Site, tenancy: &Tenancy) {
    let [reclaim, raise] = &blocks("Take hardware back", "sh")[..] else {
        panic!("two blocks")
    };
    tenancy.slate.create("pods/lab-atlas/train-more", gpus("2"));
    let printed = run(site, &reclaim.replace("15m", "1s --yes"));
    assert_has(&printed, &["lab-atlas/train-more", "nvidia.com/gpu 2 of 2"]);
    assert!(!site.admin.exists("pods/lab-atlas/train-more"));
    assert_eq!(tenancy.hard(ATLAS)["requests.nvidia.com/gpu"], "2");
    run(site, raise);
    site.admin.until("resourcequotas/lab-atlas/slate", |quota| {
        quota["status"]["hard"]["requests.nvidia.com/gpu"] == "4"
    });
}

fn report(site: &Site, tenancy: &Tenancy) {
    let job = "pods/lab-atlas/job";
    eventually("a pod gets a GPU again", || {
        tenancy.slate.try_create(job, gpus("1"))
    });
    let binding = json!({"metadata": {"name": "job"}, "target": {"name": "lent"}});
    site.admin
        .request(
            "POST",
            "/api/v1/namespaces/lab-atlas/pods/job/binding",
            &binding,
        )
        .unwrap();
    let start = now();
    site.admin
        .set_pod_status(job, json!({"phase": "Running", "startTime": time(start)}));
    eventually("it has run for a while", || now() > start + 1);
    let end = site.admin.finish_pod(job);
    eventually("its hours are recorded", || {
        tenancy.hours(ATLAS, "nvidia.com/gpu") > 0.0
    });

    let commands = blocks("Report to a funder", "sh")[0].replace("2027-01-01", &time(start)[..10]);
    let printed = run(
        site,
        &(commands.replace("2027-06-30", &time(end)[..10]) + "cat report.html report.csv"),
    );
    let row = format!(",lab,{ATLAS},{},nvidia.com/gpu,0.00", &time(start)[..7]);
    assert_has(&printed, &["GPU-hours", "<th>lab-atlas</th>", &row]);
}

fn respond_to_an_incident(site: &Site, tenancy: &Tenancy) {
    let [shut, resume, shut_all, resume_all] = &blocks("Respond to an incident", "sh")[..] else {
        panic!("four blocks")
    };
    let member = tenancy.member(ATLAS);
    run(site, shut);
    assert!(!tenancy.slate.can_read(ATLAS) && site.admin.exists("pods/lab-atlas/train"));
    run(site, resume);
    assert!(!member.can_read(ATLAS));
    eventually("the new kubeconfig works", || {
        tenancy.member(ATLAS).can_write(ATLAS)
    });
    run(site, shut_all);
    run(site, resume_all);
    assert!(!tenancy.slate.can_read("lab"));
    eventually("the new token works", || {
        site.tenancy("lab").slate.can_write(ATLAS)
    });
}
