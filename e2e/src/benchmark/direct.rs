//! The baseline: an admin's client that makes each group's writes in sequence.

use std::time::Instant;

use anyhow::Result;
use federation_tests::manifests::binding;
use federation_tests::wait::in_parallel;
use federation_tests::{Actor, Site, json};

use super::timing::{FEDERATION, Figures, Turn, WIDTH, cost_of, first_write, latency, names};

pub fn singles(site: &Site, turn: &mut Turn, count: usize) -> Figures {
    let admin = &site.admin;
    let slate = federation(site);
    let access_first = |group: &str| give_access(admin, group);
    let mut figures = latency(
        turn,
        "first_write",
        count,
        |group| whole(admin, &slate, group),
        |_| (),
    );
    figures.extend(latency(turn, "binding", count, access_first, |group| {
        give_kubeconfig(admin, group)
    }));
    figures
}

pub fn burst(site: &Site, count: usize) -> Figures {
    let slate = federation(site);
    let started = Instant::now();
    make_at_once(site, &slate, count);
    let took = started.elapsed().as_secs_f64();
    ["burst_usable_s", "burst_complete_s"]
        .map(|name| (name.into(), took))
        .into()
}

pub fn default_rate(site: &Site, count: usize) -> Figures {
    burst(site, count)
        .into_iter()
        .map(|(name, took)| (name.replace("burst", "default_rate"), took))
        .collect()
}

pub fn together(site: &Site, turn: Turn, count: usize) -> Result<Figures> {
    let slate = federation(site);
    let burst = || {
        make_at_once(site, &slate, count);
        Ok(())
    };
    cost_of(turn, &site.plane, || site.plane.cpu_time(), burst)
}

fn make_at_once(site: &Site, slate: &Actor, count: usize) {
    in_parallel(WIDTH, &names("burst", count), |group| {
        whole(&site.admin, slate, group)
    });
}

fn federation(site: &Site) -> Actor {
    site.admin
        .create(&format!("namespaces/{FEDERATION}"), json!({}));
    site.admin.create(
        &format!("serviceaccounts/{FEDERATION}/{FEDERATION}"),
        json!({}),
    );
    site.admin.as_account(FEDERATION, FEDERATION)
}

fn whole(admin: &Actor, slate: &Actor, group: &str) {
    give_access(admin, group);
    give_kubeconfig(admin, group);
    first_write(slate, group);
}

fn give_access(admin: &Actor, group: &str) {
    let hard = json!({"requests.cpu": "32", "requests.memory": "128Gi", "pods": "200"});
    admin.create(&format!("configmaps/{FEDERATION}/{group}"), json!({}));
    admin.create(&format!("namespaces/{group}"), json!({}));
    let address = format!("resourcequotas/{group}/slate");
    let mut quota = admin.create(&address, json!({"spec": {"hard": hard}}));
    quota["status"] =
        json!({"hard": hard, "used": {"requests.cpu": "0", "requests.memory": "0", "pods": "0"}});
    // A conflict means that the controller manager has counted it already.
    let _ = admin.request(
        "PUT",
        &federation_tests::address::path(&format!("{address}/status")),
        &quota,
    );
    let limit = json!({"type": "Container", "defaultRequest": {"cpu": "100m", "memory": "128Mi"}});
    admin.create(
        &format!("limitranges/{group}/slate"),
        json!({"spec": {"limits": [limit]}}),
    );
    let others =
        json!({"matchExpressions": [{"key": "slateci.io/cluster", "operator": "DoesNotExist"}]});
    let isolation = json!({"podSelector": {}, "ingress": [{"from": [{"podSelector": {}}, {"namespaceSelector": others}]}]});
    admin.create(
        &format!("networkpolicies/{group}/slate"),
        json!({"spec": isolation}),
    );
    admin.create(
        &format!("rolebindings/{group}/{group}"),
        binding("federation-cluster", FEDERATION, FEDERATION),
    );
}

fn give_kubeconfig(admin: &Actor, group: &str) {
    admin.create(&format!("serviceaccounts/{FEDERATION}/{group}"), json!({}));
    admin.create(
        &format!("rolebindings/{group}/slate:members"),
        binding("federation-group-view", FEDERATION, group),
    );
    let kubeconfig = format!(
        "{}\n{}",
        admin.endpoint.ca,
        admin.as_account(FEDERATION, group).token
    );
    admin.create(
        &format!("secrets/{FEDERATION}/{group}-kubeconfig"),
        json!({"stringData": {"kubeconfig": kubeconfig}}),
    );
}
