//! What a group's limits and policies add to creating a pod, on a small site and on a large one.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;
use federation_tests::actor::name;
use federation_tests::manifests::{binding, pod};
use federation_tests::{Actor, Site, Tenancy, Value, json};

use super::timing::{FEDERATION, Figures, names, percentile, provide, until_idle};

const FEW_GROUPS: usize = 10;
const MANY_GROUPS: usize = 2000;
/// Each setting is measured in so many spells, by turns, so that a drift of the machine falls on all.
const SPELLS: usize = 4;
const BINDINGS: &str = "validatingadmissionpolicybindings";
/// Two namespaces that are not ours. The second has a group's quota and LimitRange.
const BARE: &str = "bare";
const LIMITED: &str = "limited";

/// The times to create a pod in milliseconds: in the group, in [`BARE`] and in [`LIMITED`].
#[derive(Default)]
struct Times([Vec<f64>; 3]);

pub fn measure(site: &Site, pods: usize) -> Result<Figures> {
    let groups = names("", MANY_GROUPS);
    let (few, rest) = groups.split_at(FEW_GROUPS);
    let controller = site.controller("");
    let tenancy = site.register(FEDERATION, json!({}));
    let roomy = json!({"quota": {"pods": 100_000, "cpu": 100_000, "memory": "1Pi"}});
    provide(&tenancy, &controller, few, &roomy)?;
    controller.stop();
    make_other_namespaces(&site.admin, &few[0]);
    let mut figures = compare(&tenancy, &few[0], pods, "few");

    let controller = site.controller("");
    provide(&tenancy, &controller, rest, &json!({}))?;
    controller.stop();
    until_idle(site)?;
    figures.extend(compare(&tenancy, &few[0], pods, "many"));
    Ok(figures)
}

fn make_other_namespaces(admin: &Actor, group: &str) {
    for namespace in [BARE, LIMITED] {
        admin.create(&format!("namespaces/{namespace}"), json!({}));
        admin.create(
            &format!("rolebindings/{namespace}/federation"),
            binding("edit", FEDERATION, FEDERATION),
        );
    }
    for kind in ["resourcequotas", "limitranges"] {
        let spec = admin.get(&format!("{kind}/{group}/slate"))["spec"].take();
        admin.create(&format!("{kind}/{LIMITED}/copy"), json!({"spec": spec}));
    }
    for namespace in [BARE, LIMITED] {
        admin.until_admitted(&format!("pods/{namespace}"), &pod(json!({})));
    }
}

fn compare(tenancy: &Tenancy, group: &str, pods: usize, size: &str) -> Figures {
    let [mut whole, mut without_suspension, mut without_either] =
        [(); 3].map(|()| Times::default());
    let spell = |times: &mut Times| times.add(&tenancy.slate, group, pods.div_ceil(SPELLS));
    for _ in 0..SPELLS {
        spell(&mut whole);
        without(&tenancy.admin, "-cluster-suspension", || {
            spell(&mut without_suspension);
            without(&tenancy.admin, "-allow-", || spell(&mut without_either));
        });
    }
    let [ours, bare, limited] = whole.medians();
    // As parts of the time in `LIMITED` in the same spells, which no policy of ours touches.
    let [without_suspension, without_either] = [without_suspension, without_either]
        .map(Times::medians)
        .map(|[ours, _, limited]| ours / limited);
    let figures = [
        ("ms", ours),
        ("to_bare_ratio", ours / bare),
        ("to_limited_ratio", ours / limited),
        ("allow_share", without_suspension - without_either),
        ("suspension_share", ours / limited - without_suspension),
    ];
    figures
        .map(|(name, value)| (format!("pod_{size}_{name}"), value))
        .into()
}

impl Times {
    fn add(&mut self, slate: &Actor, group: &str, count: usize) {
        for _ in 0..count {
            for (namespace, times) in [group, BARE, LIMITED].into_iter().zip(&mut self.0) {
                sleep(Duration::from_millis(5));
                let address = format!("pods/{namespace}/p{:x}", rand::random::<u64>());
                let started = Instant::now();
                slate.create(&address, pod(json!({})));
                times.push(started.elapsed().as_secs_f64() * 1000.0);
            }
        }
    }

    fn medians(self) -> [f64; 3] {
        self.0.map(|mut times| percentile(&mut times, 50))
    }
}

/// Does `work` while the policy bindings whose names have `part` in them are gone.
fn without(admin: &Actor, part: &str, work: impl FnOnce()) {
    // The API server looks for changed policies once a second.
    let settle = || sleep(Duration::from_millis(1500));
    let address = |binding: &Value| format!("{BINDINGS}/{}", name(binding));
    let mut bindings = admin.list(BINDINGS);
    bindings.retain(|binding| name(binding).contains(part));
    assert!(!bindings.is_empty(), "no binding has {part} in its name");
    for binding in &bindings {
        admin.delete(&address(binding));
    }
    settle();
    work();
    for binding in &bindings {
        let metadata = &binding["metadata"];
        let marks = json!({"labels": metadata["labels"], "annotations": metadata["annotations"]});
        admin.create(
            &address(binding),
            json!({"metadata": marks, "spec": binding["spec"]}),
        );
    }
    settle();
}
