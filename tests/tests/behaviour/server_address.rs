//! A site that has not said where members reach it.

use federation_tests::actor::message;
use federation_tests::{Site, assert_has, eventually, json, text};

#[test]
fn with_default_values_all_who_can_act_are_told_of_the_address() {
    let sites = Site::several::<2>();
    let inner = "clusters:\n- name: ''\n  cluster: {server: 'https://kubernetes.default.svc'}\n";
    let _controllers = sites.each_ref().map(|site| {
        let info = json!({"data": {"kubeconfig": inner}});
        site.admin
            .create("configmaps/kube-public/cluster-info", info);
        site.default_controller()
    });
    let [first, second] = sites.each_ref().map(|site| {
        site.register("f", json!({})).group("g", json!({}));
        let view = site
            .admin
            .until("clusterviews/f/f", |view| view.is_object());
        text(&view["status"]["site"]).to_owned()
    });
    assert_ne!(first, second, "merging would drop one of the kubeconfigs");

    let admin = &sites[0].admin;
    let kubeconfig = admin.command_line("federation-controller kubeconfig g");
    let told = [
        admin.until_reason("clusters/f", "Provisioned"),
        admin.until_reason("clusternss/f/g", "Provisioned"),
        String::from_utf8(kubeconfig.unwrap().output().unwrap().stderr).unwrap(),
        admin.findings("", "apiServerUrl").concat(),
        admin.says("status g"),
    ];
    for said in told {
        assert_has(&said, &["https://kubernetes.default.svc", "apiServerUrl"]);
    }
    let notes = admin.run("helm get notes federation-controller -n kube-system");
    assert_has(&notes.unwrap(), &["apiServerUrl is not set"]);

    let public = inner.replace("kubernetes.default.svc", "k8s.example.org");
    admin.patch(
        "configmaps/kube-public/cluster-info",
        json!({"data": {"kubeconfig": public}}),
    );
    for owner in ["clusters/f", "clusternss/f/g"] {
        admin.until(owner, |owner| !message(owner).contains("apiServerUrl"));
    }
    eventually("check has no such finding", || {
        admin.findings("", "apiServerUrl").is_empty()
    });
}
