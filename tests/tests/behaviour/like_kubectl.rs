//! The program and kubectl get the same files, and have to agree.

use std::fs::{self, File};
use std::process::{Command, Output};

use federation_tests::wait::in_parallel;
use federation_tests::{Actor, Site, Value, assert_has, json, text};

const HEAD: &str = "apiVersion: slateci.io/v1alpha2\nkind: Cluster\nmetadata:\n  name: verdicts\n";

fn output(actor: &Actor, line: &str, prepare: impl FnOnce(&mut Command) -> &mut Command) -> Output {
    let mut command = actor.command_line(line).unwrap();
    prepare(&mut command).output().unwrap()
}

/// Whether the program took its input. A refusal has to be a message, and no panic.
#[track_caller]
fn is_taken(output: &Output) -> Result<(), String> {
    let errors = String::from_utf8_lossy(&output.stderr).into_owned();
    match output.status.code() {
        Some(0 | 2) => Ok(()),
        Some(1) if errors.starts_with("error: ") => Err(errors),
        code => panic!("it ended with {code:?}: {errors}"),
    }
}

fn manifests() -> Vec<(&'static str, String)> {
    let valid = format!("{HEAD}spec: {{maxGroups: 3}}\n");
    let other = valid.replace("verdicts", "verdicts-other");
    let list = |item: &str| {
        format!(
            "{other}---\napiVersion: slateci.io/v1alpha2\nkind: ClusterList\nitems:\n- metadata: {{name: verdicts}}\n  {item}\n"
        )
    };
    let aliases: String = (0..200)
        .map(|index| format!("    g{index}: *usual\n"))
        .collect();
    let json = |name: &str| {
        json!({"apiVersion": "slateci.io/v1alpha2", "kind": "Cluster", "metadata": {"name": name}})
            .to_string()
    };
    vec![
        ("a clean one", valid.clone()),
        ("Spec", format!("{HEAD}Spec: {{maxGroups: 3}}\n")),
        (
            "an unindented field",
            format!("{HEAD}spec:\n  maxGroups: 3\ngroupDefaults: {{access: Edit}}\n"),
        ),
        (
            "spec under metadata",
            format!("{HEAD}  spec: {{maxGroups: 3}}\n"),
        ),
        (
            "a misspelt field",
            format!("{HEAD}spec: {{maxgroups: 3}}\n"),
        ),
        (
            "a label that is a number",
            format!("{HEAD}  labels: {{year: 2027}}\n"),
        ),
        (
            "a misspelt kind",
            format!("{other}---\n{}", valid.replace("Cluster", "cluster")),
        ),
        ("another version", valid.replace("v1alpha2", "v1")),
        ("a list's item with no kind", list("spec: {maxGroups: 3}")),
        ("a mistake in such an item", list("spec: {maxGroups: many}")),
        (
            "a number with a leading zero",
            format!("{HEAD}spec: {{maxGroups: 010}}\n"),
        ),
        (
            "yes for true",
            format!("{HEAD}spec: {{groupDefaults: {{isolateNetwork: yes}}}}\n"),
        ),
        (
            "a key twice",
            format!("{HEAD}spec:\n  maxGroups: 1\n  maxGroups: 3\n"),
        ),
        (
            "a merge key",
            format!(
                "{HEAD}spec:\n  groupDefaults: &usual {{access: Edit}}\n  groups:\n    g: {{<<: *usual}}\n"
            ),
        ),
        (
            "an anchor for 200 groups",
            format!(
                "{HEAD}spec:\n  groupDefaults: &usual {{quota: {{cpu: 1, pods: 2}}}}\n  groups:\n{aliases}"
            ),
        ),
        (
            "1,500 documents",
            format!("{}{valid}", "# nothing\nnull\n---\n".repeat(1500)),
        ),
        (
            "a document of 3 MB",
            format!("{valid}{}", "# a remark of some length\n".repeat(120_000)),
        ),
        (
            "a byte order mark in each file",
            format!("\u{feff}{other}---\n\u{feff}{valid}"),
        ),
        ("line ends of Windows", valid.replace('\n', "\r\n")),
        (
            "JSON objects in a row",
            json("verdicts") + &json("verdicts-other"),
        ),
        (
            "a list with no apiVersion",
            format!("kind: List\nitems: [{}]", json("verdicts")),
        ),
        ("a tab", format!("{HEAD}spec:\n\tmaxGroups: 3\n")),
        ("no name", valid.replace("name:", "namespace:")),
    ]
}

#[test]
fn check_takes_the_manifests_that_kubectl_takes() {
    let site = Site::private();
    let _controller = site.controller("");
    site.admin.submit("apply", HEAD).unwrap();
    site.tenancy("verdicts").group("verdicts-g", json!({}));
    let disagreements = parking_lot::Mutex::new(Vec::new());
    in_parallel(3, &manifests(), |(what, manifest)| {
        let file = site
            .scratch
            .write(&what.replace([' ', ',', '\''], "-"), manifest);
        let theirs = site
            .admin
            .run(&format!("kubectl apply --dry-run=server -f {file}"));
        let ours = is_taken(&output(
            &site.admin,
            &format!("federation-controller check -f {file}"),
            |command| command,
        ));
        if ours.is_ok() != theirs.is_ok() {
            disagreements
                .lock()
                .push(format!("{what}: {ours:?}, and kubectl {theirs:?}"));
        }
    });
    assert_eq!(disagreements.into_inner(), [""; 0]);

    // To both, 040 is 32. The group has 32 CPUs.
    for (budget, is_over) in [("040", false), ("037", true)] {
        let file = site.scratch.write(
            "octal.yaml",
            format!("{HEAD}spec: {{budget: {{cpu: {budget}}}}}\n"),
        );
        let findings = site.admin.findings(&format!("-f {file}"), "budget");
        assert_eq!(!findings.is_empty(), is_over, "{budget}: {findings:?}");
    }
}

/// Values of `KUBECONFIG`.
fn kubeconfigs(site: &Site) -> Vec<(&'static str, String)> {
    let admin = &site.admin;
    let token = &admin.token;
    let clean = admin.kubeconfig();
    let file =
        |name: &str, content: &str| site.scratch.write(&format!("like-kubectl-{name}"), content);
    let user = |user: Value| admin.kubeconfig_with(|config| config["users"][0]["user"] = user);
    let cluster = |key: &str, change: fn(&str) -> String| {
        admin.kubeconfig_with(|config| {
            let cluster = &mut config["clusters"][0]["cluster"];
            cluster[key] = change(text(&cluster[key])).into();
        })
    };
    let wrapped = |ca: &str| format!("{}\n{}\n", &ca[..64], &ca[64..]);
    let bare = file("bare", token);
    let ended = file("ended", &format!("{token}\n"));
    let unset = file(
        "unset",
        "apiVersion: v1\nkind: Config\ncurrent-context: \"\"\nclusters: null\n",
    );
    vec![
        ("a clean one", clean.into()),
        (
            "a tokenFile that ends in a newline",
            user(json!({"tokenFile": ended})),
        ),
        (
            "a stale token beside a tokenFile",
            user(json!({"tokenFile": bare, "token": "stale"})),
        ),
        (
            "an empty token beside one",
            user(json!({"tokenFile": bare, "token": ""})),
        ),
        (
            "an empty tokenFile field",
            user(json!({"tokenFile": "", "token": token})),
        ),
        (
            "a token and a line break",
            user(json!({"token": format!("{token}\n")})),
        ),
        ("a wrong token", user(json!({"token": "wrong"}))),
        ("a missing file in the list", format!("missing:{clean}")),
        (
            "no current context in the first",
            format!("{unset}:{clean}"),
        ),
        (
            "an empty file in the list",
            format!("{}:{clean}", file("empty", "")),
        ),
        (
            "a broken file in the list",
            format!("{clean}:{}", file("broken", "users: [\n")),
        ),
        (
            "a CA in wrapped base64",
            cluster("certificate-authority-data", wrapped),
        ),
        (
            "a CA that is no base64",
            cluster("certificate-authority-data", |_| "?".into()),
        ),
        (
            "a server with no scheme",
            cluster("server", |url| url.replace("https://", "")),
        ),
        (
            "a server that ends in a slash",
            cluster("server", |url| format!("{url}/")),
        ),
        ("an empty proxy", cluster("proxy-url", |_| String::new())),
    ]
}

#[test]
fn the_commands_take_the_kubeconfigs_that_kubectl_takes() {
    let site = Site::shared();
    let mut disagreements = Vec::new();
    for (what, files) in kubeconfigs(site) {
        let run = |line| {
            output(&site.admin, line, |command| {
                command.env("KUBECONFIG", &files)
            })
        };
        let theirs = run("kubectl get --raw /api/v1/namespaces/default");
        let ours = is_taken(&run("federation-controller status --shards"));
        if ours.is_ok() != theirs.status.success() {
            disagreements.push(format!("{what}: {ours:?}, and kubectl {theirs:?}"));
        }
    }
    assert_eq!(disagreements, [""; 0]);
}

#[test]
fn a_stderr_that_is_closed_or_full_changes_no_exit_code() {
    let site = Site::shared();
    site.register("silenced", json!({}))
        .group("silenced-g", json!({}));
    for (line, code) in [
        ("kubeconfig silenced-g", 0),
        ("kubeconfig nobody", 1),
        ("--kubeconfig missing", 1),
        ("--nonsense", 1),
    ] {
        let line = format!("federation-controller {line}");
        let full = output(&site.admin, &line, |command| {
            command.stderr(File::create("/dev/full").unwrap())
        });
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let closed = output(&site.admin, &line, |command| command.stderr(writer));
        assert_eq!(
            [full.status.code(), closed.status.code()],
            [Some(code); 2],
            "{line}"
        );
    }
}

#[test]
fn the_output_flag_of_kubeconfig_names_a_format_where_kubectls_would() {
    let site = Site::shared();
    site.register("formats", json!({}))
        .group("formats-g", json!({}));
    let folder = site.scratch.path().join("formats");
    fs::create_dir(&folder).unwrap();
    let run = |flag: &str| {
        let line = format!("federation-controller kubeconfig formats-g -o {flag}");
        output(&site.admin, &line, |command| command.current_dir(&folder))
    };
    let [dash, yaml, json] = ["-", "yaml", "json"].map(|flag| run(flag).stdout);
    let config: Value = serde_json::from_slice(&json).unwrap();
    assert_eq!(config["current-context"], "formats-g");
    assert_eq!(serde_saphyr::from_slice::<Value>(&yaml).unwrap(), config);
    assert_eq!(dash, yaml);
    assert_has(
        &is_taken(&run("jsonpath={.users}")).unwrap_err(),
        &["yaml and json"],
    );
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
    run("./yaml");
    assert_eq!(fs::read(folder.join("yaml")).unwrap(), yaml);
}
