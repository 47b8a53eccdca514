//! What every contender is measured with.

use std::collections::BTreeMap;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;
use federation_tests::wait::{PATIENCE, in_parallel, within};
use federation_tests::{Actor, Controller, Plane, Tenancy, Value, json};
use parking_lot::{FairMutex, FairMutexGuard};

pub const FEDERATION: &str = "slate-system";
/// How many groups the baseline makes at a time, and how many the controller is asked for at a time.
pub const WIDTH: usize = 16;

/// Measured values by name. The unit ends the name, or `_total` if the rounds are to be added up.
pub type Figures = BTreeMap<String, f64>;

/// The right to use the machine. Contenders that pass it round share the machine's slow spells.
pub struct Turn(FairMutexGuard<'static, ()>);

impl Turn {
    pub fn wait() -> Self {
        static MACHINE: FairMutex<()> = FairMutex::new(());
        Self(MACHINE.lock())
    }

    /// Returns when all who wait have had theirs.
    pub fn pass(&mut self) {
        FairMutexGuard::bump(&mut self.0);
    }

    /// Returns when all who wait have got this far, and leaves the machine to them all.
    pub fn share(mut self) {
        self.pass();
    }
}

pub fn names(prefix: &str, count: usize) -> Vec<String> {
    (0..count)
        .map(|index| format!("slate-group-{prefix}{index}"))
        .collect()
}

/// A change of the `Cluster` that every group has to follow.
pub fn rolling_change() -> Value {
    json!({"groupDefaults": {"quota": {"cpu": 16}, "isolateNetwork": true, "podSecurity": "restricted"}})
}

/// An `allow` with all its keys.
pub fn whole_allow() -> Value {
    json!({
        "nodes": {"pool": "lent"}, "tolerations": ["nvidia.com/gpu"], "maxPriority": 0, "storageClasses": ["scratch"],
        "registries": ["docker.io/library"], "ingressClasses": [], "hosts": [], "externalIPs": [],
    })
}

pub fn figures<const N: usize>(values: [(&str, f64); N]) -> Figures {
    values.map(|(name, value)| (name.into(), value)).into()
}

/// Asks for the groups, and waits until the controller has finished with them.
pub fn provide(
    tenancy: &Tenancy,
    controller: &Controller,
    groups: &[String],
    spec: &Value,
) -> Result<()> {
    in_parallel(WIDTH, groups, |group| tenancy.ask(group, spec.clone()));
    until_quiet(controller)?;
    if let Some(youngest) = groups.last() {
        tenancy.until(youngest, "Provisioned");
    }
    Ok(())
}

/// Tries to create a Secret until that works.
pub fn first_write(slate: &Actor, group: &str) {
    let started = Instant::now();
    while let Err(refusal) = slate.try_create(&format!("secrets/{group}/first"), json!({})) {
        assert!(
            started.elapsed() < PATIENCE,
            "{group} never became usable: {refusal:?}"
        );
        sleep(Duration::from_millis(2));
    }
}

/// Times `until_usable` for one group after another, each on a control plane that has come to rest.
pub fn latency(
    turn: &mut Turn,
    label: &str,
    count: usize,
    until_usable: impl Fn(&str),
    finish: impl Fn(&str),
) -> Figures {
    const WARM_UP: usize = 5;

    let time = |group: &String| {
        turn.pass();
        sleep(Duration::from_millis(60));
        let started = Instant::now();
        until_usable(group);
        let took = started.elapsed();
        finish(group);
        took.as_secs_f64() * 1000.0
    };
    let mut times: Vec<_> = names(&label.replace('_', "-"), WARM_UP + count)
        .iter()
        .map(time)
        .collect::<Vec<_>>()
        .split_off(WARM_UP);
    [50, 95]
        .map(|percent| {
            (
                format!("{label}_p{percent}_ms"),
                percentile(&mut times, percent),
            )
        })
        .into()
}

/// The CPU time that is `used` until a burst ends, and until Kubernetes has also done its own part for each namespace.
pub fn cost_of(
    turn: Turn,
    plane: &Plane,
    used: impl Fn() -> f64,
    burst: impl Fn() -> Result<()>,
) -> Result<Figures> {
    turn.share();
    let before = used();
    burst()?;
    let ready = used() - before;
    until_idle(plane)?;
    Ok(figures([
        ("together_cpu_s", ready),
        ("together_rested_cpu_s", used() - before),
    ]))
}

/// By nearest rank.
pub fn percentile(values: &mut [f64], percent: usize) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() * percent).div_ceil(100) - 1]
}

/// Waits until a second has passed with no request but the Lease's.
pub fn until_quiet(controller: &Controller) -> Result<()> {
    within(PATIENCE * 4, "the controller is quiet", || {
        let before = controller.metric("api_requests_total");
        sleep(Duration::from_secs(1));
        controller.metric("api_requests_total") - before <= 1.0
            && controller.metric("queue_depth") == 0.0
    })
}

/// The control plane works on after an install, compiling the chart's policies and schemas, and after a burst.
pub fn until_idle(plane: &Plane) -> Result<()> {
    within(PATIENCE, "the control plane has come to rest", || {
        let before = plane.cpu_time();
        sleep(Duration::from_millis(1500));
        plane.cpu_time() - before < 0.2
    })
}
