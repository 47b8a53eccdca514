//! Every call that SLATE's client and API server make, as they make it.

use federation_tests::actor::decode;
use federation_tests::manifests::ingress;
use federation_tests::{Site, eventually, json, workspace};

#[test]
fn slate_registers_the_site_and_runs_an_application_in_a_group() {
    let site = Site::private();
    let _controller = site.controller("");
    let admin = |line: &str| site.admin.run(line).expect(line);
    site.admin.create("nodes/worker", json!({}));

    // slate cluster create
    assert!(
        admin("kubectl get deployments -n kube-system -l k8s-app=federation-controller")
            .contains("federation-controller")
    );
    let images = || {
        admin(
            "kubectl get pods -n kube-system -l k8s-app=federation-controller -o jsonpath={.items[*].spec.containers[*].image}",
        )
    };
    let image = eventually("the Deployment has a pod", || {
        Some(images()).filter(|images| !images.is_empty())
    });
    let tag = image.rsplit(':').next().unwrap();
    assert!(
        tag >= "0.4.4" && tag.chars().all(|c| c.is_ascii_digit() || c == '.'),
        "{image}"
    );
    admin("kubectl get crd clusters.slateci.io clusternss.slateci.io");
    admin("kubectl get clusterrole federation-cluster");
    assert_eq!(
        admin(
            "kubectl get clusterroles -l slate-federation-role-version -o jsonpath={.items[*].metadata.labels.slate-federation-role-version}"
        ),
        "v2 v2"
    );
    site.admin
        .submit(
            "create",
            "apiVersion: slateci.io/v1alpha2\nkind: Cluster\nmetadata:\n  name: slate-system\n",
        )
        .unwrap();
    let namespace = eventually("it is set", || {
        Some(admin(
            "kubectl get cluster.slateci.io slate-system -o jsonpath={.spec.Namespace}",
        ))
        .filter(|name| !name.is_empty())
    });
    assert_eq!(namespace, "slate-system");
    // From here on nothing is waited for.
    let secret = admin(
        "kubectl get serviceaccount slate-system -n slate-system -o jsonpath={.secrets[0].name}",
    );
    let field = |key: &str| {
        decode(&admin(&format!(
            "kubectl get secret {secret} -n slate-system -o jsonpath={{.data.{key}}}"
        )))
    };
    assert_eq!(field(r"ca\.crt"), site.admin.endpoint.ca);
    let federation = site.admin.with_token(&field("token"), "slate-system");
    let slate = |line: &str| federation.run(line).expect(line);

    // Ping and cluster info
    assert_eq!(
        slate("kubectl get serviceaccounts -o jsonpath={.items[*].metadata.name}"),
        "default slate-system"
    );
    // SLATE reads only this line.
    let described = slate("kubectl describe serviceaccount slate-system");
    let is_namespace = |line: &str| line.split_whitespace().eq(["Namespace:", "slate-system"]);
    assert!(described.lines().any(is_namespace), "{described}");
    for line in [
        "kubectl version",
        "helm list",
        "helm3 list",
        "kubectl get nodes",
        "kubectl get node worker",
        "kubectl get storageclasses",
        "kubectl get priorityclasses",
        "kubectl get services",
    ] {
        slate(line);
    }

    // A group. How soon it is usable is for the benchmark to show.
    slate("kubectl get crd clusternss.slateci.io");
    let group =
        "apiVersion: slateci.io/v1alpha2\nkind: ClusterNS\nmetadata:\n  name: slate-group-atlas\n";
    federation.submit("create", group).unwrap();
    assert!(
        federation
            .submit("create", group)
            .unwrap_err()
            .to_string()
            .contains("AlreadyExists")
    );
    eventually("a Secret can be made", || {
        federation.run("kubectl create secret generic key --from-literal a=b -n slate-group-atlas")
    });
    let claim = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: slate-group-atlas}, \
                 spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}";
    federation
        .submit("create", &format!("---\n{claim}"))
        .unwrap();

    // An application
    let in_group = |line: &str| slate(&format!("{line} -n slate-group-atlas"));
    let chart = workspace().join("e2e/tests/app");
    in_group(&format!(
        "helm3 install app {} --set ordinary=true",
        chart.display()
    ));
    eventually("its pod is admitted", || {
        !in_group("kubectl get pods -o name").trim().is_empty()
    });
    in_group("helm3 delete app");
    eventually("its pod is gone", || {
        in_group("kubectl get pods -o name").trim().is_empty()
    });

    // One like those of the catalogue that need an exception
    let exception = json!({"podSecurity": "privileged", "allow": {"hosts": ["*"]}});
    site.admin.patch(
        "clusters/slate-system",
        json!({"spec": {"groups": {"slate-group-atlas": exception}}}),
    );
    federation.until_admitted(
        "ingresses/slate-group-atlas",
        &ingress(None, &["any.example.org"]),
    );
    for helm in ["helm3", "helm"] {
        in_group(&format!("{helm} install app {}", chart.display()));
        assert!(in_group(&format!("{helm} list")).contains("deployed"));
        in_group("kubectl scale deployment app --replicas 2");
        let pods = eventually("both pods are admitted", || {
            Some(in_group("kubectl get pods -o name")).filter(|pods| pods.lines().count() == 2)
        });
        for line in [
            "get all",
            "get events",
            "get services",
            "get ingresses",
            &format!("logs {}", pods.lines().next().unwrap()),
        ] {
            in_group(&format!("kubectl {line}"));
        }
        in_group(&format!(
            "{helm} upgrade app {} --set image=app:2",
            chart.display()
        ));
        in_group(&format!("{helm} delete app"));
        eventually("its pods are gone", || {
            in_group("kubectl get pods -o name").is_empty()
        });
    }

    // The consistency check finds no Secret but SLATE's.
    assert_eq!(
        slate("kubectl get clusternss -o jsonpath={.items[*].spec.Namespace}"),
        "slate-group-atlas"
    );
    assert_eq!(in_group("kubectl get secrets -o name"), "secret/key\n");

    let too_long = group.replace("atlas", &"g".repeat(54));
    assert!(
        federation
            .submit("create", &too_long)
            .unwrap_err()
            .to_string()
            .contains("63")
    );
    slate("kubectl delete clusterNS slate-group-atlas");
    assert!(!site.admin.exists("namespaces/slate-group-atlas"));
}
