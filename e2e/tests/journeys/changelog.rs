//! The changelog's steps for an upgrade, word for word.

use federation_tests::docs::blocks;
use federation_tests::process::run;
use federation_tests::programs::program;
use federation_tests::site::chart;
use federation_tests::{Controller, Site};

/// Returns the new controller.
pub fn upgrade(site: &Site, helm: &str, federation: &str, old: Controller) -> Controller {
    follow_steps(site, helm, federation, old);
    site.controller("")
}

/// No kubelet runs the Deployment. So no controller runs afterwards, and Helm has nothing to wait for.
pub fn follow_steps(site: &Site, helm: &str, federation: &str, old: Controller) {
    let [keep, look, stop, rest] = &blocks("../CHANGELOG.md", "Upgrading to 0.8.0", "sh")[..]
    else {
        panic!("four blocks")
    };
    let helm = program(helm).unwrap().display().to_string();
    let follow = |steps: &str| {
        let steps = steps
            .replace("helm upgrade", &format!("{helm} upgrade"))
            .replace("charts/federation-controller", &chart())
            .replace("slate-system", federation);
        run(&mut site.admin.shell(&steps.replace(" --wait\n", "\n"))).unwrap()
    };
    follow(keep);
    follow(look);
    follow(stop);
    assert!(old.stop());
    follow(rest);
}
