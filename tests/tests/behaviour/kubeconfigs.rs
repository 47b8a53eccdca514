//! The kubeconfigs that groups get, and those that admins bring.

use std::io::{Read, Write, copy};
use std::net::{TcpListener, TcpStream};

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use federation_tests::https::Server;
use federation_tests::process::run;
use federation_tests::{Site, Value, assert_has, eventually, json};

#[test]
fn kubeconfigs_of_two_sites_merge_and_each_token_goes_to_its_own() {
    let sites = Site::several::<2>();
    let controllers = [
        sites[0].controller("--site-name north"),
        sites[1].controller(""),
    ];
    let mut files = Vec::new();
    for (site, groups) in sites.iter().zip([["atlas", "ligo"], ["cms", "ligo"]]) {
        let tenancy = site.register("slate-system", json!({}));
        for group in groups {
            tenancy.group(group, json!({}));
            files.push(
                site.scratch.write(
                    group,
                    site.admin
                        .run(&format!("federation-controller kubeconfig {group}"))
                        .unwrap(),
                ),
            );
        }
    }
    let south = sites[1].admin.endpoint.url.trim_start_matches("https://");
    for (context, site, group) in [
        ("atlas", 0, "atlas"),
        ("cms", 1, "cms"),
        ("ligo@north", 0, "ligo"),
        (&format!("ligo@{south}"), 1, "ligo"),
    ] {
        let mut kubectl = sites[0]
            .admin
            .command_line(&format!(
                "kubectl --context {context} get resourcequota slate -o jsonpath={{.metadata.uid}}"
            ))
            .unwrap();
        assert_eq!(
            eventually(context, || run(kubectl.env("KUBECONFIG", files.join(":")))),
            sites[site]
                .admin
                .uid(&format!("resourcequotas/{group}/slate"))
        );
    }

    // The CA of a public address. The token stays.
    let [first, _second] = controllers;
    let site = &sites[0];
    let stored = || {
        serde_saphyr::from_str::<Value>(&site.admin.secret(
            "slate-system",
            "atlas-kubeconfig",
            "kubeconfig",
        ))
        .unwrap()
    };
    let token = stored()["users"][0]["user"].take();
    let other_ca = &sites[1].admin.endpoint.ca;
    let key = std::fs::read_to_string(site.scratch.path().join("server.key")).unwrap();
    let bundle = site.scratch.write(
        "bundle.pem",
        format!("\u{feff}# from the registrar\n{key}{other_ca}").replace('\n', "\r\n"),
    );
    first.stop();
    for (flag, expected) in [
        (bundle.as_str(), json!(STANDARD.encode(other_ca))),
        ("system", Value::Null),
    ] {
        let controller = site.controller(&format!("--api-server-ca {flag}"));
        eventually("the kubeconfig has that CA", || {
            stored()["clusters"][0]["cluster"]["certificate-authority-data"] == expected
        });
        assert_eq!(stored()["users"][0]["user"], token);
        assert_eq!(
            site.admin
                .says("kubeconfig atlas")
                .contains("certificate-authority"),
            flag != "system"
        );
        controller.stop();
    }
    assert_has(
        &site
            .account
            .run("federation-controller --api-server-ca server.key")
            .unwrap_err()
            .to_string(),
        &["no certificate"],
    );
}

/// Serves SOCKS5 for addresses on loopback, and counts its clients.
fn socks_proxy() -> (u16, std::sync::mpsc::Receiver<()>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (sender, served) = std::sync::mpsc::channel();
    let port = listener.local_addr().unwrap().port();
    let relay = |mut client: TcpStream| -> std::io::Result<u64> {
        let mut request = [0; 10];
        client.read_exact(&mut request[..3])?;
        client.write_all(&[5, 0])?;
        client.read_exact(&mut request)?;
        let mut server =
            TcpStream::connect(("127.0.0.1", u16::from_be_bytes([request[8], request[9]])))?;
        client.write_all(&[5, 0, 0, 1, 127, 0, 0, 1, 0, 0])?;
        let mut from = client.try_clone()?;
        let mut to = server.try_clone()?;
        std::thread::spawn(move || copy(&mut from, &mut to));
        copy(&mut server, &mut client)
    };
    std::thread::spawn(move || {
        for client in listener
            .incoming()
            .flatten()
            .take_while(|_| sender.send(()).is_ok())
        {
            std::thread::spawn(move || relay(client));
        }
    });
    (port, served)
}

#[test]
fn the_commands_go_through_a_socks_proxy() {
    let admin = &Site::shared().admin;
    let (port, served) = socks_proxy();
    let file = admin.kubeconfig_with(|config| {
        config["clusters"][0]["cluster"]["proxy-url"] = format!("socks5://127.0.0.1:{port}").into()
    });
    assert_has(
        &admin.says(&format!("status --shards --kubeconfig {file}")),
        &["HOLDER"],
    );
    assert!(served.try_recv().is_ok());
}

#[test]
fn an_expired_oidc_token_is_refreshed() {
    let site = Site::shared();
    // Any JWT that the API server accepts will do as the new one.
    let fresh = site.account.token.clone();
    let issuer = Server::start(
        site,
        move |url, _, _| json!({"token_endpoint": format!("{url}/token"), "id_token": fresh}),
    )
    .unwrap();
    let expired = format!("e30.{}.x", URL_SAFE_NO_PAD.encode(r#"{"exp":1}"#));
    let settings = json!({"id-token": expired, "refresh-token": "again", "client-id": "kubectl", "client-secret": "secret", "idp-issuer-url": issuer.url});
    let file = site.admin.kubeconfig_with(|config| {
        config["users"][0]["user"] = json!({"auth-provider": {"name": "oidc", "config": settings}})
    });
    let mut status = site
        .admin
        .command_line(&format!(
            "federation-controller status --shards --kubeconfig {file}"
        ))
        .unwrap();
    assert_has(
        &run(status.env("SSL_CERT_FILE", "ca.crt")).unwrap(),
        &["HOLDER"],
    );
}

#[test]
fn a_client_certificate_of_version_1_is_named_as_the_cause() {
    let admin = &Site::shared().admin;
    let identity = rcgen::generate_simple_self_signed(["admin".into()]).unwrap();
    let mut der = identity.cert.der().to_vec();
    let version = der
        .windows(5)
        .position(|bytes| bytes == [0xa0, 3, 2, 1, 2])
        .unwrap();
    der[version + 4] = 0;
    let certificate = format!(
        "-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n",
        STANDARD.encode(der)
    );
    let user = json!({"client-certificate-data": STANDARD.encode(certificate), "client-key-data": STANDARD.encode(identity.signing_key.serialize_pem())});
    let file = admin.kubeconfig_with(|config| config["users"][0]["user"] = user);
    assert_has(
        &admin.fails(&format!("status --kubeconfig {file}")),
        &["X.509 version 1", "issue it again"],
    );
}
