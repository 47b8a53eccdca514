//! The manifests and commands of the site admins' guide do what it says.

use federation_tests::actor::condition;
use federation_tests::manifests::{pod, privileged_pod, with};
use federation_tests::pods::{now, time};
use federation_tests::sharing::takes_about;
use federation_tests::{
    Options, Site, Tenancy, Value, assert_has, docs, eventually, json, process,
};

const ATLAS: &str = "slate-group-atlas";

fn blocks(heading: &str, language: &str) -> Vec<String> {
    docs::blocks("guide.md", heading, language)
}

/// Runs a block of commands as the admin, and returns what they print.
fn run(site: &Site, script: &str) -> String {
    process::run(&mut site.admin.shell(script)).expect(script)
}

fn gpus(count: &str) -> Value {
    pod(json!({"nvidia.com/gpu": count}))
}

#[test]
fn every_task_from_lending_to_responding_to_an_incident() {
    takes_about(20);
    let site = Site::start(&Options::with_idle_nodes(&[
        "--enable-admission-plugins=PodNodeSelector",
    ]))
    .unwrap();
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
    let _controller = site.controller("");
    let tenancy = lend(&site);
    give_more(&site, &tenancy);
    set_a_term(&site);
    take_back(&site, &tenancy);
    report(&site, &tenancy);
    respond_to_an_incident(&site, &tenancy);
}

fn lend(site: &Site) -> Tenancy {
    let lend = &blocks("Lend 200 CPUs and 8 GPUs", "yaml")[0];
    site.admin.submit("apply", lend).unwrap();
    let tenancy = site.tenancy("slate-system");
    assert!(
        !site
            .admin
            .until_reason("clusters/slate-system", "Provisioned")
            .contains("Warning")
    );
    tenancy.group(ATLAS, json!({}));
    site.admin.run("federation-controller check").unwrap();
    tenancy
}

fn give_more(site: &Site, tenancy: &Tenancy) {
    let train = || {
        tenancy
            .slate
            .try_create("pods/slate-group-atlas/train", gpus("2"))
    };
    assert!(train().is_err());
    site.scratch
        .write("more.yaml", &blocks("Give one group more", "yaml")[0]);
    run(site, &blocks("Give one group more", "sh")[0]);
    eventually("the group has its GPUs", train);
    site.admin.until("clusters/slate-system", |cluster| {
        cluster["status"]["summary"] == "cpu 64/200, nvidia.com/gpu 4/8"
    });
}

fn set_a_term(site: &Site) {
    let pods = "pods/slate-group-atlas";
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
    site.admin.until("clusters/slate-system", |cluster| {
        condition(cluster, "InTerm")["reason"] == "Open"
    });
    site.admin
        .until("namespaces/slate-group-atlas", |namespace| {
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
    tenancy
        .slate
        .create("pods/slate-group-atlas/train-more", gpus("2"));
    let printed = run(site, &reclaim.replace("15m", "1s --yes"));
    assert_has(
        &printed,
        &["slate-group-atlas/train-more", "nvidia.com/gpu 2 of 2"],
    );
    assert!(!site.admin.exists("pods/slate-group-atlas/train-more"));
    assert_eq!(tenancy.hard(ATLAS)["requests.nvidia.com/gpu"], "2");
    run(site, raise);
    site.admin
        .until("resourcequotas/slate-group-atlas/slate", |quota| {
            quota["status"]["hard"]["requests.nvidia.com/gpu"] == "4"
        });
}

fn report(site: &Site, tenancy: &Tenancy) {
    let job = "pods/slate-group-atlas/job";
    eventually("a pod gets a GPU again", || {
        tenancy.slate.try_create(job, gpus("1"))
    });
    let binding = json!({"metadata": {"name": "job"}, "target": {"name": "lent"}});
    site.admin
        .request(
            "POST",
            "/api/v1/namespaces/slate-group-atlas/pods/job/binding",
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
    let row = format!(
        ",slate-system,{ATLAS},{},nvidia.com/gpu,0.00",
        &time(start)[..7]
    );
    assert_has(&printed, &["GPU-hours", "<th>slate-group-atlas</th>", &row]);
}

fn respond_to_an_incident(site: &Site, tenancy: &Tenancy) {
    let [shut, resume, shut_all, resume_all] = &blocks("Respond to an incident", "sh")[..] else {
        panic!("four blocks")
    };
    let member = tenancy.member(ATLAS);
    run(site, shut);
    assert!(!tenancy.slate.can_read(ATLAS) && site.admin.exists("pods/slate-group-atlas/train"));
    run(site, resume);
    assert!(!member.can_read(ATLAS));
    eventually("the new kubeconfig works", || {
        tenancy.member(ATLAS).can_write(ATLAS)
    });
    run(site, shut_all);
    run(site, resume_all);
    assert!(!tenancy.slate.can_read("slate-system"));
    eventually("the new token works", || {
        site.tenancy("slate-system").slate.can_write(ATLAS)
    });
}
