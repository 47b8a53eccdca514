//! A `spare` that no pod could use, and a spare pod that would be refused. The chart's policies say the second in CEL.

use super::survey::Survey;
use crate::api::names::SPARE_CLASS;
use crate::api::{Amount, ResourceName, Resources};
use crate::plan::desired::spare::{LONGEST_SPARE_GRACE, unpreempted};
use crate::plan::observed::PodResources;
use crate::plan::rules::policy::Policy;

/// A message for each cause.
pub fn useless(survey: &Survey, policy: Policy<'_>) -> Vec<String> {
    let spare = policy.spare().unwrap_or_default();
    if spare.is_empty() {
        return Vec::new();
    }
    let allow = policy.written_allow();
    let mut causes = Vec::new();
    match survey.priorities.classes.get(SPARE_CLASS) {
        None => causes.push(format!(
            "There is no PriorityClass {SPARE_CLASS}. Upgrade the chart, which makes it."
        )),
        Some(&value) if allow.max_priority.is_some_and(|most| value > most) => {
            causes.push(format!("Spare pods have the priority {value}, which is above allow.maxPriority. Raise that."));
        }
        Some(_) => {}
    }
    causes.extend(unpreempted(&survey.priorities));
    for name in ["requests.cpu", "requests.memory", "pods"]
        .into_iter()
        .filter(|name| spare.amount(name) == Amount::ZERO)
    {
        causes.push(format!(
            "spare gives no {}, which every pod needs. Give it a figure.",
            ResourceName::of(name).bare()
        ));
    }
    let nodes: Vec<_> = survey
        .nodes_with(&allow.nodes.unwrap_or_default())
        .collect();
    for device in spare
        .only(|name| name.is_device())
        .keys()
        .map(|name| ResourceName::of(name).bare())
    {
        if let Some(class) = survey.backer_of(device) {
            causes.push(format!("{device} comes from DeviceClass {class}, and such a device cannot be spare. Take it out."));
        } else if nodes
            .iter()
            .all(|&node| survey.nodes[node].1.amount(device) == Amount::ZERO)
        {
            causes.push(format!("No allowed node has the {device} that is in spare. Check its spelling, and allow.nodes."));
        }
    }
    causes
}

pub fn refusal(survey: &Survey, policy: Policy<'_>, pod: &PodResources<'_>) -> Option<String> {
    let spare = policy.spare().unwrap_or_default();
    let is_withheld = |(name, amount): &(&String, &Amount)| {
        **amount > Amount::ZERO
            && (spare.amount(&ResourceName::of(name).in_quota()) == Amount::ZERO
                || survey.backer_of(name).is_some())
    };
    let devices = pod
        .requests(&Resources::default())
        .only(|name| name.is_device());
    Some(if spare.amount("pods") == Amount::ZERO {
        "It is a spare pod, and the group has no spare. Give it another class, or set spare.".into()
    } else if let Some(cause) = unpreempted(&survey.priorities) {
        cause
    } else if pod.has_claims() {
        "A spare pod cannot have a ResourceClaim. Give it another class.".into()
    } else if pod.termination_grace_period_seconds > Some(LONGEST_SPARE_GRACE) {
        format!(
            "A spare pod must stop within {LONGEST_SPARE_GRACE} s. Lower its terminationGracePeriodSeconds."
        )
    } else {
        format!(
            "It asks for {}, which spare pods cannot have. Change it, or spare.",
            devices.iter().find(is_withheld)?.0
        )
    })
}
