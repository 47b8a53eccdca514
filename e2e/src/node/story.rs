//! What a platform team does: install, run a pod, take it back, lose the leader, upgrade.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use federation_tests::actor::{name, reason};
use federation_tests::site::chart;
use federation_tests::wait::{PATIENCE, within};
use federation_tests::{Plane, Tenancy, Value, json, text};

use super::images::{CONTROLLER, PAUSE};
use super::{loan, network};

pub fn play(plane: &Plane) -> Result<()> {
    let admin = &plane.admin;
    let helm = |verb: &str, flags: &str| {
        let values = format!(
            "profile=high-availability,image.repository={CONTROLLER},image.pullPolicy=Never,networkPolicy.enabled=true{flags}"
        );
        admin
            .run(&format!(
                "helm {verb} federation-controller {} -n kube-system --wait --timeout 3m --set {values}",
                chart()
            ))
            .map(drop)
    };
    let replicas = || admin.list("pods/kube-system?labelSelector=k8s-app=federation-controller");
    let leader = || {
        text(&admin.get("leases/kube-system/federation-controller-0")["spec"]["holderIdentity"])
            .split_once('_')
            .map(|(pod, _)| pod.to_owned())
    };

    admin.patch(
        "namespaces/kube-system",
        json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}),
    );
    step(
        "helm install --wait, with the high-availability profile",
        || helm("install", ""),
    )?;
    ensure!(replicas().len() == 2, "there should be two replicas");

    let tenancy = plane.register("slate-system", Value::Null);
    step("A group runs a real pod", || {
        tenancy.group("slate-group-atlas", json!({}));
        tenancy.slate.run(&format!(
            "kubectl run work -n slate-group-atlas --image={PAUSE} --image-pull-policy=Never"
        ))?;
        within(PATIENCE, "it runs", || {
            admin.get("pods/slate-group-atlas/work")["status"]["phase"] == "Running"
        })
    })?;
    step(
        "Under suspension it runs on, and the kubelet can still finish its deletion",
        || {
            admin.run("federation-controller suspend slate-group-atlas")?;
            ensure!(
                admin.get("pods/slate-group-atlas/work")["status"]["phase"] == "Running",
                "it stopped"
            );
            admin.delete("pods/slate-group-atlas/work");
            within(PATIENCE, "it is gone", || {
                !admin.exists("pods/slate-group-atlas/work")
            })?;
            admin
                .run("federation-controller resume slate-group-atlas")
                .map(drop)
        },
    )?;
    step(
        "A reclaim stops a real pod, whose hours agree with the kubelet's times. Its model and its volume are recorded",
        || loan::take_back(plane),
    )?;
    step(
        "The site's pod takes the place of a spare one that runs",
        || loan::preempt(plane),
    )?;
    step(
        "Groups cannot reach each other's pods, except on a published port",
        || network::keep_apart(plane),
    )?;
    while_groups_are_made(&tenancy, || {
        step("The leader's pod is deleted, and another leads", || {
            let old = within(PATIENCE, "there is a leader", leader)?;
            admin.delete(&format!("pods/kube-system/{old}"));
            within(PATIENCE, "there is a new leader", || {
                leader().is_some_and(|new| new != old)
            })
        })?;
        let before = replicas();
        step("A rolling helm upgrade, to two shards", || {
            helm("upgrade", ",shards=2")
        })?;
        within(PATIENCE, "the old replicas are gone", || {
            replicas()
                .iter()
                .all(|new| before.iter().all(|old| name(old) != name(new)))
        })
    })?;
    ensure!(
        replicas()
            .iter()
            .all(|pod| pod["status"]["containerStatuses"][0]["restartCount"] == 0),
        "a replica crashed"
    );
    Ok(())
}

fn while_groups_are_made(
    tenancy: &Tenancy,
    work: impl FnOnce() -> Result<()> + Send,
) -> Result<()> {
    let is_over = AtomicBool::new(false);
    let (outcome, asked) = scope(|scope| {
        let worker = scope.spawn(|| {
            let outcome = work();
            is_over.store(true, Relaxed);
            outcome
        });
        let ask = |index| {
            tenancy.ask(&format!("slate-group-{index}"), json!({}));
            sleep(Duration::from_millis(200));
        };
        let asked = (0..1000)
            .take_while(|_| !is_over.load(Relaxed))
            .map(ask)
            .count();
        (worker.join().expect("the steps do not panic"), asked)
    });
    outcome?;
    step(
        &format!("All {asked} groups that were asked for meanwhile are ready"),
        || {
            within(PATIENCE, "none is lost", || {
                tenancy
                    .admin
                    .list("clusternss/slate-system")
                    .iter()
                    .filter(|group| reason(group) == "Provisioned")
                    .count()
                    == asked + 1
            })
        },
    )
}

fn step(what: &str, work: impl FnOnce() -> Result<()>) -> Result<()> {
    let started = Instant::now();
    work().map_err(|error| error.context(what.to_owned()))?;
    println!("{what}: {:.1} s", started.elapsed().as_secs_f64());
    Ok(())
}
