//! The chart refuses the values that the controller would, and says what a site has left out.

use federation_tests::site::chart;
use federation_tests::wait::in_parallel;
use federation_tests::{Site, Value, assert_has, json, text};

fn render(site: &Site, values: &Value, flags: &str) -> anyhow::Result<Vec<Value>> {
    let name = format!("values-{:08x}.json", rand::random::<u32>());
    let file = site.scratch.write(&name, values.to_string());
    let line = format!("helm template {} -n kube-system -f {file} {flags}", chart());
    Ok(serde_saphyr::from_multiple(&site.admin.run(&line)?)?)
}

fn of_kind<'a>(objects: &'a [Value], kind: &str) -> &'a Value {
    let found = objects.iter().find(|object| object["kind"] == kind);
    found.unwrap_or(&Value::Null)
}

/// Starts the program as the Deployment would. If it takes its flags and variables, it gets as far as the missing kubeconfig.
fn complaint(site: &Site, objects: &[Value]) -> String {
    let container = &of_kind(objects, "Deployment")["spec"]["template"]["spec"]["containers"][0];
    let name = format!("ca-{:08x}.crt", rand::random::<u32>());
    let ca = text(&of_kind(objects, "ConfigMap")["data"]["ca.crt"]);
    let ca = site.scratch.write(&name, ca);
    let line = "federation-controller --kubeconfig missing";
    let mut command = site.admin.command_line(line).unwrap();
    for flag in container["args"].as_array().unwrap() {
        command.arg(text(flag).replace("/etc/federation-controller/ca.crt", &ca));
    }
    for variable in container["env"].as_array().unwrap() {
        command.env(text(&variable["name"]), text(&variable["value"]));
    }
    String::from_utf8(command.output().unwrap().stderr).unwrap()
}

#[test]
fn the_controller_starts_with_every_value_that_the_chart_takes() {
    let site = Site::private();
    let ca = &site.admin.endpoint.ca;
    let login = |url: &str| json!({"login": {"issuerUrl": url, "clientId": "kubernetes", "scopes": ["email"]}});
    let cases = [
        (json!({"siteName": "Universität Zürich: 2"}), true),
        (json!({"siteName": "UChicago/River"}), false),
        (json!({"siteName": "north\n"}), false),
        (json!({"apiServerUrl": "k8s.example.org:6443"}), true),
        (
            json!({"apiServerUrl": "https://[2001:db8::1]/k8s/c-abc"}),
            true,
        ),
        (json!({"apiServerUrl": "https://k8s.example.org "}), false),
        (json!({"apiServerUrl": "tcp://k8s.example.org"}), false),
        (json!({"apiServerCA": format!("# ours\n{ca}{ca}")}), true),
        (json!({"apiServerCA": "system"}), true),
        (json!({"apiServerCA": ca[..ca.len() / 2]}), false),
        (login("https://login.example.org/realms/a"), true),
        (login("https://login example"), false),
        (json!({"otlpEndpoint": "http://127.0.0.1:1"}), true),
        (json!({"otlpEndpoint": "the collector"}), false),
        (
            json!({"shards": 64, "logLevel": "trace", "logFormat": "text", "usage": {"enabled": false}}),
            true,
        ),
        (json!({"shards": 65}), false),
    ];
    in_parallel(2, &cases, |(values, is_good)| {
        match render(&site, values, "") {
            Ok(objects) => {
                assert_has(&complaint(&site, &objects), &["cannot use kubeconfig"]);
                assert!(is_good, "{values}");
            }
            Err(refusal) => assert!(
                !is_good && refusal.to_string().contains("schema"),
                "{values}: {refusal}"
            ),
        }
    });

    // The guide's order for leaving v1beta1 relies on this.
    let served = ["v1beta1", "v1"].map(|version| {
        format!("-a admissionregistration.k8s.io/{version}/MutatingAdmissionPolicy")
    });
    let objects = render(&site, &json!({}), &served.join(" ")).unwrap();
    assert_eq!(
        of_kind(&objects, "MutatingAdmissionPolicy")["apiVersion"],
        "admissionregistration.k8s.io/v1"
    );
}
