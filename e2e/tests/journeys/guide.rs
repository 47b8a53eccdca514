//! The manifests and commands of the site admins' guide do what it says.

use federation_tests::manifests::pod;
use federation_tests::{Options, Site, eventually, json, workspace};

/// The contents of the fenced blocks of one language.
fn blocks(language: &str) -> Vec<String> {
    let guide = std::fs::read_to_string(workspace().join("docs/guide.md")).unwrap();
    guide.split("```").filter_map(|block| block.strip_prefix(&format!("{language}\n")).map(Into::into)).collect()
}

#[test]
fn lending_giving_more_and_responding_to_an_incident() {
    let site = Site::start(&Options::with_idle_nodes(&["--enable-admission-plugins=PodNodeSelector"])).unwrap();
    site.add_node("lent", json!({"pool": "lent"}), json!({"cpu": "256", "nvidia.com/gpu": "8"}), json!([]));
    site.admin.create("storageclasses/scratch", json!({"provisioner": "example.org/disk"}));
    site.admin.create("ingressclasses/public", json!({"spec": {"controller": "example.org/ingress"}}));
    let _controller = site.controller("");
    let [lend, more] = &blocks("yaml")[..] else { panic!("the guide has two manifests") };
    // Before 1.30 nothing enforces `allow`, and the guide says to leave it out.
    let lend = if site.has_admission_policies() { lend } else { lend.split("    allow:").next().unwrap() };
    site.admin.submit("apply", lend).unwrap();
    let tenancy = site.tenancy("slate-system");
    assert!(!site.admin.until_reason("clusters/slate-system", "Provisioned").contains("Warning"));
    tenancy.group("slate-group-atlas", json!({}));
    assert_eq!(site.admin.run("federation-controller check").is_ok(), site.has_admission_policies());
    let gpus = || tenancy.slate.try_create("pods/slate-group-atlas/train", pod(json!({"nvidia.com/gpu": "4"})));
    assert!(gpus().is_err());

    site.scratch.write("more.yaml", more);
    let mut commands = blocks("sh")
        .concat()
        .lines()
        .filter(|line| !line.contains("apply") && !line.contains(" check"))
        .map(String::from)
        .collect::<Vec<_>>()
        .into_iter();
    let mut run_through = |last: &str| {
        let is_found =
            commands.by_ref().inspect(|line| drop(site.admin.run(line).expect(line))).any(|line| line.contains(last));
        assert!(is_found, "the guide has no {last}");
    };
    run_through("more.yaml");
    eventually("the group has its GPUs", gpus);
    site.admin
        .until("clusters/slate-system", |cluster| cluster["status"]["summary"] == "cpu 64/200, nvidia.com/gpu 4/8");

    let member = tenancy.member("slate-group-atlas");
    run_through("revoke slate-group-atlas");
    assert!(!tenancy.slate.can_read("slate-group-atlas") && site.admin.exists("pods/slate-group-atlas/train"));
    run_through("resume slate-group-atlas");
    assert!(!member.can_read("slate-group-atlas"));
    eventually("the new kubeconfig works", || tenancy.member("slate-group-atlas").can_write("slate-group-atlas"));
    run_through("resume --cluster");
    assert!(!tenancy.slate.can_read("slate-system"));
    eventually("the new token works", || site.tenancy("slate-system").slate.can_write("slate-group-atlas"));
}
