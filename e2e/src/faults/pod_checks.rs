//! The watcher's checks of hours and evictions. The journeys' pods have one container.

use std::collections::BTreeMap;

use federation_tests::pods::second;
use federation_tests::{Value, text};

/// The last version of every pod that there has been, by UID.
#[derive(Default)]
pub struct Lives<'a>(BTreeMap<&'a str, &'a Value>);

impl<'a> Lives<'a> {
    pub fn of(versions: impl Iterator<Item = &'a Value>) -> Self {
        Self(
            versions
                .map(|pod| (text(&pod["metadata"]["uid"]), pod))
                .collect(),
        )
    }

    /// With the others of its group, a record must not hold more than the group's pods had used when it was written.
    pub fn check_hours(
        &self,
        record: &Value,
        beside: impl Iterator<Item = &'a Value>,
        heard: i64,
    ) -> Result<(), &'static str> {
        let group = &record["status"]["group"];
        let records = beside.filter(|other| other["status"]["group"] == *group);
        let days: Vec<_> = records
            .flat_map(|record| record["status"]["exact"].as_object())
            .flatten()
            .collect();
        for resource in ["cpu", "nvidia.com/gpu"] {
            let recorded: i64 = days.iter().map(|(_, day)| whole(&day[resource])).sum();
            let pods = self
                .0
                .values()
                .filter(|pod| pod["metadata"]["namespace"] == *group);
            let used: i64 = pods
                .map(|pod| thousandths(request(pod, resource)) * seconds_run(pod, heard))
                .sum();
            if recorded > used {
                return Err("hours were counted twice");
            }
        }
        Ok(())
    }
}

/// `pods` are those of the namespace just before one was evicted, that one among them.
pub fn check_eviction<'a>(
    cluster: &Value,
    namespace: &Value,
    quota: &Value,
    pods: impl Iterator<Item = &'a Value>,
    heard: i64,
) -> Result<(), &'static str> {
    let notices: Value = serde_json::from_str(text(
        &namespace["metadata"]["annotations"]["slateci.io/notice"],
    ))
    .unwrap_or_default();
    let used: i64 = pods.map(|pod| thousandths(request(pod, "cpu"))).sum();
    let notice_seconds = text(&cluster["spec"]["reclaimAfter"])
        .trim_end_matches('s')
        .parse::<i64>();
    let Ok(notice_seconds) = notice_seconds else {
        return Err("a pod was evicted unasked");
    };
    if used <= thousandths(&quota["status"]["hard"]["requests.cpu"]) {
        return Err("a pod was evicted though the use fitted the grant");
    }
    let since = &notices["requests.cpu"]["since"];
    if since.is_null() || heard < second(since) + notice_seconds {
        return Err("a pod was evicted before its notice ended");
    }
    Ok(())
}

fn seconds_run(pod: &Value, until: i64) -> i64 {
    let status = &pod["status"];
    let start = &status["startTime"];
    let end = &status["containerStatuses"][0]["state"]["terminated"]["finishedAt"];
    if start.is_null() {
        return 0;
    }
    let end = if end.is_null() {
        until
    } else {
        second(end).min(until)
    };
    (end - second(start)).max(0)
}

fn request<'a>(pod: &'a Value, resource: &str) -> &'a Value {
    &pod["spec"]["containers"][0]["resources"]["requests"][resource]
}

fn thousandths(quantity: &Value) -> i64 {
    text(quantity)
        .strip_suffix('m')
        .and_then(|number| number.parse().ok())
        .unwrap_or_else(|| 1000 * whole(quantity))
}

fn whole(number: &Value) -> i64 {
    text(number).parse().unwrap_or(0)
}
