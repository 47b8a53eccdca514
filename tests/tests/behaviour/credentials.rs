//! Tokens: what they reach, how they are renewed, and how they die.

use base64::Engine;
use federation_tests::manifests::{stuck, token_secret};
use federation_tests::sharing::takes_about;
use federation_tests::{Options, Site, Value, eventually, json, text};

fn claims(token: &str) -> Value {
    serde_json::from_slice(
        &base64::engine::general_purpose::URL_SAFE_NO_PAD
            .decode(token.split('.').nth(1).unwrap())
            .unwrap(),
    )
    .unwrap()
}

fn life(token: &str) -> i64 {
    claims(token)["exp"].as_i64().unwrap() - claims(token)["iat"].as_i64().unwrap()
}

fn is_dead(actor: &federation_tests::Actor) -> bool {
    actor
        .try_get("pods/default")
        .is_err_and(|refusal| refusal.code == 401)
}

#[test]
fn a_groups_token_lives_as_long_as_the_site_says_and_the_federations_for_ever() {
    let site = Site::shared();
    let tenancy = site.register("ttl", json!({}));
    tenancy.group("ttl-g", json!({}));
    assert_eq!(life(&tenancy.member("ttl-g").token), 168 * 3600);
    assert!(claims(&tenancy.slate.token)["exp"].is_null());
    tenancy.set(json!({"credentialTTL": "10m"}));
    eventually("the token is replaced", || {
        life(&tenancy.member("ttl-g").token) == 600
    });
    let expiry = jiff::Timestamp::from_second(
        claims(&tenancy.member("ttl-g").token)["exp"]
            .as_i64()
            .unwrap(),
    )
    .unwrap()
    .to_string();
    site.admin.until(&tenancy.address("ttl-g"), |group| {
        group["status"]["credentialExpiry"] == expiry
            && group["status"]["kubeconfigSecret"] == "ttl-g-kubeconfig"
    });
}

#[test]
fn renewal_follows_the_life_that_the_server_granted() {
    let site = Site::start(&Options {
        api_server_flags: vec!["--service-account-max-token-expiration=1h".into()],
        ..Options::default()
    })
    .unwrap();
    let _controller = site.controller("");
    let tenancy = site.register("capped", json!({}));
    tenancy.group("capped-g", json!({}));
    let first = tenancy.member("capped-g");
    let secret = "secrets/capped/capped-g-kubeconfig";
    assert_eq!(life(&first.token), 3600);
    let due: jiff::Timestamp =
        text(&site.admin.get(secret)["metadata"]["annotations"]["slateci.io/renew-at"])
            .parse()
            .unwrap();
    assert!(
        (1435..=1800).contains(&(due.as_second() - claims(&first.token)["iat"].as_i64().unwrap()))
    );

    // The due time is brought forward, and then only the controller's timer can renew the token.
    let soon = jiff::Timestamp::now() + jiff::SignedDuration::from_secs(3);
    site.admin.patch(
        secret,
        json!({"metadata": {"annotations": {"slateci.io/renew-at": soon.to_string()}}}),
    );
    let second = eventually("the token is renewed", || {
        Some(tenancy.member("capped-g")).filter(|member| member.token != first.token)
    });
    assert!(claims(&second.token)["iat"].as_i64().unwrap() >= soon.as_second());
    assert!(first.can_read("capped-g") && second.can_read("capped-g"));
}

#[test]
fn the_kubeconfig_names_the_flags_server_or_else_cluster_infos_or_else_the_controllers() {
    let site = Site::private();
    let controller = site.default_controller();
    site.register("server", json!({}))
        .group("server-g", json!({}));
    let until_server = |url: &str| {
        eventually(url, || {
            site.admin
                .secret("server", "server-g-kubeconfig", "kubeconfig")
                .contains(&format!("server: \"{url}\""))
        })
    };
    until_server(&site.admin.endpoint.url);
    let info = "apiVersion: v1\nkind: Config\nclusters:\n- name: \"\"\n  cluster:\n    server: https://public.example.org:6443\ncontexts: null\nusers: null\n";
    site.admin.create(
        "configmaps/kube-public/cluster-info",
        json!({"data": {"kubeconfig": info}}),
    );
    until_server("https://public.example.org:6443");
    controller.stop();
    let _controller = site.controller("--api-server-url flag.example.org");
    until_server("https://flag.example.org");
}

#[test]
fn raising_a_groups_revision_kills_every_copy_even_against_a_finalizer() {
    let site = Site::shared();
    let tenancy = site.register("revoke", json!({}));
    tenancy.group("revoke-g", json!({}));
    tenancy
        .slate
        .create("secrets/revoke/spare", token_secret("revoke-g"));
    site.admin.until("secrets/revoke/spare", |secret| {
        secret["data"]["token"].is_string()
    });
    let copies = [
        tenancy.member("revoke-g"),
        site.admin
            .with_token(&site.admin.secret("revoke", "spare", "token"), ""),
    ];
    tenancy
        .slate
        .patch("serviceaccounts/revoke/revoke-g", stuck());

    tenancy.change("revoke-g", json!({"credentialsRevision": 2}));
    eventually("every copy is dead", || copies.iter().all(is_dead));
    tenancy.until("revoke-g", "Provisioned");
    assert!(tenancy.member("revoke-g").can_read("revoke-g"));

    let account = site.admin.uid("serviceaccounts/revoke/revoke-g");
    for revision in [json!(2), json!(1), json!(null)] {
        tenancy.change("revoke-g", json!({"credentialsRevision": revision}));
        tenancy.until("revoke-g", "Provisioned");
    }
    assert_eq!(site.admin.uid("serviceaccounts/revoke/revoke-g"), account);
}

#[test]
fn raising_the_clusters_revision_replaces_the_federations_token_and_says_what_to_run() {
    let site = Site::shared();
    let old = site.register("rekey", json!({}));
    old.slate.patch("serviceaccounts/rekey/rekey", json!({"metadata": {"finalizers": ["example.org/hold"], "annotations": {"slateci.io/credentials-revision": "9"}}}));
    old.slate.patch("secrets/rekey/rekey-token", stuck());
    old.set(json!({"credentialsRevision": 1}));
    let event = old.until_event("rekey", "TokenChanged");
    assert!(
        event["type"] == "Warning"
            && text(&event["message"]).contains("slate cluster update --reconfigure")
    );
    eventually("the old token is dead", || is_dead(&old.slate));
    assert!(site.tenancy("rekey").slate.can_write("rekey"));
}

#[test]
fn the_federations_token_survives_the_loss_of_its_secret_and_the_clean_up_of_unused_tokens() {
    let site = Site::shared();
    let mark = "kubernetes.io/legacy-token-invalid-since";
    let tenancy = site.register("lasting", json!({}));
    site.admin.patch(
        "secrets/lasting/lasting-token",
        json!({"metadata": {"labels": {mark: "2020-01-01"}}}),
    );
    site.admin.until("secrets/lasting/lasting-token", |secret| {
        secret["metadata"]["labels"][mark].is_null()
    });
    assert_eq!(
        site.admin.secret("lasting", "lasting-token", "token"),
        tenancy.slate.token
    );

    site.admin.delete("secrets/lasting/lasting-token");
    site.admin.until("secrets/lasting/lasting-token", |secret| {
        secret["data"]["token"].is_string()
    });
    site.admin
        .until("serviceaccounts/lasting/lasting", |account| {
            account["secrets"][0]["name"] == "lasting-token"
        });
    assert_eq!(
        claims(&site.admin.secret("lasting", "lasting-token", "token")),
        claims(&tenancy.slate.token)
    );
    assert!(tenancy.slate.can_write("lasting"));
    assert!(
        text(&tenancy.until_event("lasting", "TokenRestored")["message"])
            .contains("revoke --cluster lasting")
    );
    site.until_settled("lasting");
    assert!(
        site.admin
            .list("events?fieldSelector=involvedObject.name=lasting,reason=TokenChanged")
            .is_empty()
    );
}

#[test]
fn tokens_of_a_replaced_signing_key_are_replaced_at_once_and_at_a_restart() {
    takes_about(25);
    let mut site = Site::private();
    let controller = site.controller("");
    let tenancy = site.register("rotate", json!({}));
    let groups = ["rotate-a", "rotate-b"];
    groups
        .iter()
        .for_each(|group| tenancy.group(group, json!({})));
    let holders = |site: &Site| {
        [
            site.tenancy("rotate").slate,
            tenancy.member(groups[0]),
            tenancy.member(groups[1]),
        ]
    };
    let new_account = |site: &Site| {
        site.admin
            .as_account("kube-system", "federation-controller")
    };
    let first = holders(&site);
    controller.stop();

    // While both keys are accepted nothing changes. The controller's own token is the kubelet's to replace.
    site.add_signing_key().unwrap();
    site.account = new_account(&site);
    let before = site.requests().len();
    let controller = site.controller("");
    eventually("it has read a token of each kind to try it", || {
        let requests = site.requests().split_off(before);
        ["rotate-token", "-kubeconfig"]
            .iter()
            .all(|secret| requests.iter().any(|request| request.contains(secret)))
    });
    site.until_settled("rotate");
    assert!(
        first
            .iter()
            .zip(holders(&site))
            .all(|(before, now)| before.token == now.token)
    );
    site.retire_old_keys().unwrap();
    eventually("all work again", || {
        holders(&site).iter().all(|holder| !is_dead(holder))
    });
    assert!(first.iter().all(is_dead));
    for object in ["rotate", "rotate-a"].iter() {
        tenancy.until_event(object, "TokenChanged");
    }

    let second = holders(&site);
    site.crash(controller);
    site.replace_signing_key().unwrap();
    site.account = new_account(&site);
    assert!(second.iter().all(is_dead));
    let _controller = site.controller("");
    eventually("all work again", || {
        holders(&site).iter().all(|holder| !is_dead(holder))
    });
}
