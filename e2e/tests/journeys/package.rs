//! The archive and the krew manifest that a release attaches.

use federation_tests::controller::binary;
use federation_tests::process::{Scratch, run};
use federation_tests::programs::program;
use federation_tests::{Value, assert_has, json, workspace};

#[test]
#[ignore = "slow: .ci/run runs it"]
fn the_archive_that_krews_manifest_names_runs_as_a_plugin_of_kubectl() {
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    let scratch = Scratch::new().unwrap();
    let shell = |script: &str| {
        let mut shell = std::process::Command::new("sh");
        shell
            .args(["-ec", script])
            .current_dir(scratch.path())
            .env("HOME", scratch.path())
            .env_remove("KUBECONFIG")
            .env("PACKAGE", workspace().join(".github/package"))
            .env("PROGRAM", binary().unwrap())
            .env("KUBECTL", program("kubectl").unwrap());
        run(&mut shell).unwrap()
    };
    let manifest = shell(
        r#""$PACKAGE" archive "$PROGRAM" linux-amd64
        "$PACKAGE" krew https://example.org/download
        cat federation.yaml"#,
    );
    let manifest: Value = serde_saphyr::from_str(&manifest).unwrap();
    let archive = format!("federation-controller-{VERSION}-linux-amd64.tar.gz");
    let platform = json!({
        "selector": {"matchLabels": {"os": "linux", "arch": "amd64"}},
        "uri": format!("https://example.org/download/{archive}"),
        "sha256": &shell(&format!("sha256sum {archive}"))[..64],
        "bin": "federation-controller",
    });
    assert_eq!(manifest["spec"]["platforms"], json!([platform]));

    // krew unpacks the archive, and links the program under the plugin's name.
    let printed = shell(&format!(
        r#"tar -xzf {archive}
        ln -s federation-controller kubectl-federation
        PATH=$PWD "$KUBECTL" federation --version"#
    ));
    assert_has(&printed, &[VERSION]);
}
