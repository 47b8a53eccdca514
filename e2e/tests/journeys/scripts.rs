//! The commands in a script: with a reader that has gone, and in a pod.

use std::process::Output;

use federation_tests::controller::binary;
use federation_tests::manifests::budget;
use federation_tests::{Actor, Site, assert_has, json};

/// As with `2>&1 | true`, but the reader has gone before the command starts.
fn exit_code_with_no_reader(actor: &Actor, line: &str) -> Option<i32> {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = actor
        .command_line(&format!("federation-controller {line}"))
        .unwrap();
    command.stdout(writer.try_clone().unwrap()).stderr(writer);
    command.status().unwrap().code()
}

#[test]
fn a_closed_pipe_changes_neither_what_a_command_does_nor_its_exit_code() {
    let site = Site::private();
    let _controller = site.controller("");
    let tenancy = site.register("piped", budget(8));
    tenancy.group("piped-g", json!({}));
    let exit_code = |line| exit_code_with_no_reader(&site.admin, line);
    let spec = || site.admin.get(&tenancy.cluster())["spec"].take();

    assert_eq!(exit_code("reclaim --cluster piped cpu=4 --yes"), Some(0));
    assert_eq!(
        spec()["budget"]["requests.cpu"]
            .to_string()
            .trim_matches('"'),
        "4"
    );
    let token = tenancy.member("piped-g").token;
    assert_eq!(exit_code("revoke piped-g"), Some(0));
    assert_ne!(tenancy.member("piped-g").token, token);
    assert_eq!(exit_code("suspend piped-g"), Some(0));
    assert_eq!(spec()["groups"]["piped-g"]["suspended"], true);
    assert_eq!(exit_code("resume piped-g"), Some(0));
    assert_ne!(spec()["groups"]["piped-g"]["suspended"], true);

    tenancy.set(json!({"groupDefaults": {"podSecurity": "privileged"}}));
    for (line, expected) in [
        ("check piped", 2),
        ("check piped -o json", 2),
        ("check piped --exceptions", 0),
        ("reclaim --cluster piped cpu=2", 1),
        ("kubeconfig piped-g", 0),
        ("kubeconfig piped-none", 1),
        ("status piped", 0),
        ("usage piped -o csv", 0),
        ("calendar piped", 0),
        ("migrate --dry-run", 0),
        ("release --dry-run", 0),
        ("completions bash", 0),
    ] {
        assert_eq!(exit_code(line), Some(expected), "{line}");
    }
}

/// Runs a command where a pod's files and variables are, with the admin's token as the pod's. The files are in a
/// private mount namespace, so the host stays as it was.
fn in_a_pod(site: &Site, variables: &[(&str, &str)], line: &str) -> Output {
    let script = r#"
        mount -t tmpfs none /var/run
        account=/var/run/secrets/kubernetes.io/serviceaccount
        mkdir -p $account
        cp ca.crt $account
        printf %s "$TOKEN" > $account/token
        printf default > $account/namespace
        exec "$@""#;
    let (_, port) = site.admin.endpoint.url.rsplit_once(':').unwrap();
    let mut command = site.admin.command("unshare");
    command
        .args(["--map-root-user", "--mount", "sh", "-ec", script, "sh"])
        .arg(binary().unwrap())
        .args(line.split_whitespace())
        .env_remove("KUBECONFIG")
        .env("TOKEN", &site.admin.token)
        .env("KUBERNETES_SERVICE_HOST", "127.0.0.1")
        .env("KUBERNETES_SERVICE_PORT", port)
        .envs(variables.iter().copied());
    command.output().unwrap()
}

#[test]
fn a_pods_account_is_used_only_when_no_kubeconfig_is_named() {
    let site = Site::private();
    let _controller = site.controller("");
    let tenancy = site.register("podded", json!({}));
    tenancy.group("podded-g", json!({}));
    let by_site =
        || site.admin.get(&tenancy.cluster())["spec"]["groups"]["podded-g"]["suspended"] == true;
    let suspend = |variables: &[_]| in_a_pod(&site, variables, "suspend podded-g");

    let files = format!("{}:/missing", tenancy.slate.kubeconfig());
    let output = suspend(&[("KUBECONFIG", &files)]);
    assert!(output.status.success() && !by_site(), "{output:?}");
    let group = site.admin.get(&tenancy.address("podded-g"));
    assert_eq!(group["spec"]["suspended"], true);

    let broken = site.scratch.write("broken.yaml", "clusters: 7");
    let empty = site.scratch.write("empty.yaml", "");
    let home = site.scratch.path().join("pod-home");
    std::fs::create_dir_all(home.join(".kube")).unwrap();
    std::fs::copy(&broken, home.join(".kube/config")).unwrap();
    for (variable, cause) in [
        (("KUBECONFIG", "/missing"), "/missing"),
        (("KUBECONFIG", &broken), "broken.yaml"),
        (("KUBECONFIG", &empty), "empty.yaml"),
        (("HOME", home.to_str().unwrap()), ".kube/config"),
    ] {
        let output = suspend(&[variable]);
        assert!(!output.status.success() && !by_site(), "{output:?}");
        assert_has(&String::from_utf8_lossy(&output.stderr), &[cause]);
    }

    let output = suspend(&[("KUBECONFIG", "")]);
    assert!(output.status.success() && by_site(), "{output:?}");
}
