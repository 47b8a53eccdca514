//! What the commands for one group read, among few groups and among many.

use std::collections::BTreeMap;
use std::time::Instant;

use anyhow::Result;
use federation_tests::process::run;
use federation_tests::{Site, json};

use super::timing::{FEDERATION, Figures, names, provide};
use crate::proxy::Proxy;

pub const FEW: usize = 10;
pub const COMMANDS: [&str; 5] = ["status", "kubeconfig", "suspend", "resume", "revoke"];

/// For each command, `NAME_few_requests`, `NAME_many_requests`, and likewise `objects` and `s`.
/// A request that a command repeats while it waits counts once.
pub fn measure(site: &Site, count: usize) -> Result<Figures> {
    let controller = site.controller("");
    let spec = json!({"budget": {"cpu": "1M"}, "term": {"hours": {"cpu": "1M"}}});
    let tenancy = site.register(FEDERATION, spec);
    let proxy = Proxy::start(site)?;
    let admin = site.admin.through(proxy.url());
    let groups = names("", count.max(FEW));
    let (few, more) = groups.split_at(FEW);
    let mut figures = Figures::new();
    for (size, new, group) in [("few", few, &few[0]), ("many", more, &few[1])] {
        provide(&tenancy, &controller, new, &json!({}))?;
        for command in COMMANDS {
            proxy.rules().traffic = Some(BTreeMap::new());
            let started = Instant::now();
            run(&mut admin.command_line(&format!("federation-controller {command} {group}"))?)?;
            let seconds = started.elapsed().as_secs_f64();
            let traffic = proxy.rules().traffic.take().unwrap_or_default();
            let measured = [
                ("requests", traffic.len() as f64),
                ("objects", traffic.values().sum::<usize>() as f64),
                ("s", seconds),
            ];
            figures
                .extend(measured.map(|(what, value)| (format!("{command}_{size}_{what}"), value)));
        }
    }
    Ok(figures)
}
