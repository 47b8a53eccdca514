//! People log in as themselves at a real OpenID Connect issuer, with the commands in the docs.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use federation_tests::docs::blocks;
use federation_tests::https::{CLIENT_ID, Issuer};
use federation_tests::manifests::with;
use federation_tests::process::run;
use federation_tests::site::chart;
use federation_tests::{Actor, Site, Tenancy, Value, assert_has, eventually, json};

/// Stands in for kubelogin, which needs a browser: it notes its arguments, and gives the token in `ID_TOKEN`.
const PLUGIN: &str = r#"#!/bin/sh
echo "$@" > login-arguments
echo '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": "'$ID_TOKEN'"}}'
"#;

/// Runs a script with the kubeconfig that has no secret.
fn logged_in(person: &Actor, script: &str) -> anyhow::Result<String> {
    run(person
        .shell(script)
        .env("KUBECONFIG", "atlas.yaml")
        .env("ID_TOKEN", &person.token))
}

/// The values in the docs, with this issuer.
fn values(issuer: &Issuer) -> Value {
    let example = |heading| {
        serde_saphyr::from_str::<Value>(&blocks("install.md", heading, "yaml")[0]).unwrap()
    };
    let login = json!({"login": {"issuerUrl": issuer.server.url}});
    let values = with(
        with(example("Personal logins"), login),
        example("More rights for tenants"),
    );
    with(
        values,
        json!({"clusters": {"portal": {"deletionPolicy": "Retain", "groupDefaults": {"memberAccess": "Edit"}}}}),
    )
}

#[test]
fn people_come_and_go_one_by_one_and_suspension_and_parking_shut_all_out() {
    let (issuer, plane) = Issuer::with_plane().unwrap();
    plane
        .scratch
        .write("values.json", values(&issuer).to_string());
    let site = Site::install(plane, "helm", &chart(), "-f values.json").unwrap();
    let mut flags = site.chart_flags();
    flags.retain(|flag| flag.starts_with("--oidc"));
    let _controller = site.controller(&flags.join(" "));
    fs::set_permissions(
        site.scratch.write("kubectl-oidc_login", PLUGIN),
        Permissions::from_mode(0o700),
    )
    .unwrap();
    let portal = site.tenancy("portal");
    portal.group("portal-atlas", json!({}));
    let person = |email, groups| {
        site.admin
            .with_token(&issuer.token(email, groups, 3600), "portal-atlas")
    };
    let editor = person("ada@example.org", &[]);
    let viewer = person("viewer@example.org", &["atlas"]);
    eventually("the API server knows the person, and refuses her", || {
        editor
            .try_get("pods/portal-atlas")
            .is_err_and(|refusal| refusal.message.contains("oidc:ada@example.org"))
    });

    let [add, remove] = &blocks("portals.md", "Add and remove people", "sh")[..] else {
        panic!("two blocks")
    };
    run(&mut portal.slate.shell(add)).unwrap();
    eventually("both are in", || {
        editor.can_write("portal-atlas") && viewer.can_read("portal-atlas")
    });
    assert!(!viewer.can_write("portal-atlas") && !editor.can_read("portal"));
    for heading in ["Get in", "See what your group has", "Everyday work"] {
        logged_in(&editor, &blocks("members.md", heading, "sh").concat()).expect(heading);
    }
    assert!(site.admin.exists("deployments/portal-atlas/web"));
    assert_has(
        &logged_in(&viewer, "federation-controller status").unwrap(),
        &["portal-atlas  View access, through portal"],
    );
    assert_eq!(
        fs::read_to_string(site.scratch.path().join("login-arguments"))
            .unwrap()
            .trim(),
        format!(
            "get-token --oidc-issuer-url={} --oidc-client-id={CLIENT_ID} --oidc-extra-scope=email --oidc-extra-scope=groups",
            issuer.server.url
        )
    );
    only_the_site_decides_what_the_kubeconfig_runs(&portal);
    the_sites_extra_rules_hold(&portal, &editor, &viewer);

    let are_in = || [&editor, &viewer].map(|person| person.can_read("portal-atlas"));
    for suspender in [&portal.slate, &site.admin] {
        let said = suspender.says("suspend portal-atlas");
        assert!(
            !said.contains("slate:"),
            "the members' bindings are the controller's own: {said}"
        );
        assert!(
            !site.admin.exists("rolebindings/portal-atlas/slate:editors")
                && !site.admin.exists("rolebindings/portal-atlas/slate:viewers")
        );
        eventually("both are shut out", || are_in() == [false, false]);
        assert_has(
            &editor.fails("status"),
            &[
                "suspended, parked or being deleted, or you are not a member",
                "ask your federation",
            ],
        );
        suspender.says("resume portal-atlas");
        assert!(
            site.admin.exists("rolebindings/portal-atlas/slate:editors")
                && site.admin.exists("rolebindings/portal-atlas/slate:viewers")
        );
        eventually("both are back", || are_in() == [true, true]);
    }

    run(&mut portal.slate.shell(remove)).unwrap();
    eventually("one is out, and the other works on", || {
        are_in() == [false, true]
    });
    assert_has(
        &logged_in(&editor, "kubectl get pods")
            .unwrap_err()
            .to_string(),
        &["Forbidden", "oidc:ada@example.org"],
    );
    logged_in(&viewer, "kubectl get deployment web").unwrap();
    let late = site.admin.with_token(
        &issuer.token("viewer@example.org", &["atlas"], -600),
        "portal-atlas",
    );
    assert_has(
        &late.fails("status"),
        &["the token expired at 2", "log in again"],
    );

    run(&mut portal.slate.shell(add)).unwrap();
    eventually("both are in again", || are_in() == [true, true]);
    portal.slate.delete(&portal.address("portal-atlas"));
    portal.until_parked("portal-atlas");
    eventually("parking shuts both out", || are_in() == [false, false]);
}

fn only_the_site_decides_what_the_kubeconfig_runs(portal: &Tenancy) {
    let kubeconfig = portal.admin.says("kubeconfig portal-atlas --login");
    assert!(!kubeconfig.contains("token:"), "{kubeconfig}");
    let view = "clusterviews/portal/portal";
    let change = json!({"status": {"login": {"clientId": "other"}}});
    let attempts = [
        portal.slate.try_patch(view, change.clone()),
        portal.slate.try_patch(&format!("{view}/status"), change),
        portal.slate.try_delete(view),
        portal
            .slate
            .try_create("groupusages/portal/portal-atlas.2020-01", json!({})),
    ];
    assert_eq!(attempts.map(|attempt| attempt.unwrap_err().code), [403; 4]);
}

fn the_sites_extra_rules_hold(portal: &Tenancy, editor: &Actor, viewer: &Actor) {
    let holders = |action: &str| {
        let (verb, resource) = action.split_once(' ').unwrap();
        let (resource, group) = resource.split_once('.').unwrap();
        let attributes = json!({"verb": verb, "group": group, "resource": resource, "namespace": "portal-atlas"});
        let path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
        let review = json!({"spec": {"resourceAttributes": attributes}});
        [viewer, editor, &portal.slate]
            .map(|actor| actor.request("POST", path, &review).unwrap()["status"]["allowed"] == true)
    };
    assert_eq!(
        holders("list localqueues.kueue.x-k8s.io"),
        [true, true, true]
    );
    assert_eq!(
        holders("create localqueues.kueue.x-k8s.io"),
        [false, false, false]
    );
    assert_eq!(
        holders("create rolebindings.rbac.authorization.k8s.io"),
        [false, false, true]
    );
}
