//! How the time of a cut grows with the number of groups.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use federation_tests::wait::PATIENCE;
use federation_tests::watch::{Watching, watch};
use federation_tests::{Site, Tenancy, json, text};

use super::timing::{Figures, figures, names, provide, until_idle, until_quiet};

const GPUS: &str = "requests.nvidia.com/gpu";

/// One federation has `count` groups, and another a tenth as many. Each group has 2 GPUs, and the budget is halved.
pub fn measure(site: &Site, count: usize) -> Result<Figures> {
    let controller = site.controller("");
    let mut federations = Vec::new();
    for (name, count) in [("few", count.div_ceil(10)), ("many", count)] {
        let defaults = json!({"access": "None", "quota": {GPUS: 2}});
        let spec =
            json!({"budget": {GPUS: 2 * count}, "reclaimAfter": "15m", "groupDefaults": defaults});
        let tenancy = site.register(name, spec);
        provide(&tenancy, &controller, &names(name, count), &json!({}))?;
        federations.push((tenancy, count));
    }
    let mut times = Vec::new();
    for (tenancy, count) in &federations {
        until_idle(site)?;
        times.push(halve(tenancy, *count)?.as_secs_f64());
        until_quiet(&controller)?;
    }
    Ok(figures([
        ("cut_few_s", times[0]),
        ("cut_many_s", times[1]),
        ("cut_ratio", times[1] / times[0]),
    ]))
}

/// From the change of the budget until the last ResourceQuota is cut.
fn halve(tenancy: &Tenancy, count: usize) -> Result<Duration> {
    let quotas = Quotas::watch(tenancy, "1");
    let started = Instant::now();
    tenancy.set(json!({"budget": {GPUS: count}}));
    quotas.until(count)?;
    Ok(started.elapsed())
}

/// Counts those of a federation's [`names`] whose ResourceQuota has come to have so many GPUs.
pub struct Quotas {
    count: Arc<AtomicUsize>,
    _watching: Watching,
}

impl Quotas {
    pub fn watch(tenancy: &Tenancy, gpus: &'static str) -> Self {
        let count = Arc::new(AtomicUsize::new(0));
        let counter = count.clone();
        let quotas = format!(
            "resourcequotas?labelSelector=slateci.io/group,slateci.io/cluster={}",
            tenancy.name
        );
        let mut names = HashSet::new();
        let _watching = watch(&tenancy.admin, &quotas, move |_, quota| {
            let namespace = text(&quota["metadata"]["namespace"]);
            if quota["spec"]["hard"][GPUS] == gpus && namespace.starts_with("slate-group-") {
                names.insert(namespace.to_owned());
                counter.store(names.len(), Relaxed);
            }
        });
        // The watch first sends every quota as it is.
        sleep(Duration::from_secs(2));
        Self { count, _watching }
    }

    pub fn until(&self, count: usize) -> Result<()> {
        let started = Instant::now();
        while self.count.load(Relaxed) < count {
            ensure!(
                started.elapsed() < 4 * PATIENCE,
                "the quotas were not changed"
            );
            sleep(Duration::from_millis(5));
        }
        Ok(())
    }
}
