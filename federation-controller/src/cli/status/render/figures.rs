//! Amounts, times and bars.

use console::style;
use k8s_openapi::jiff::Timestamp;

use crate::api::{Amount, ResourceName, Resources};

pub const CPU: &str = "requests.cpu";
pub const MEMORY: &str = "requests.memory";

pub fn bare(resource: &str) -> &str {
    ResourceName::of(resource).short()
}

/// For a column, where the whole key of a DeviceClass has no room.
pub fn brief(resource: &str) -> String {
    ResourceName::of(resource)
        .device_class()
        .map_or_else(|| bare(resource).into(), |class| format!("{class} devices"))
}

/// Such as "cpu 4, memory 8Gi".
pub fn listed(amounts: &Resources) -> String {
    amounts
        .iter()
        .map(|(name, &amount)| format!("{} {}", brief(name), short(name, amount)))
        .collect::<Vec<_>>()
        .join(", ")
}

/// Such as "3/8".
pub fn share(name: &str, used: Option<&Resources>, most: &Resources) -> String {
    match (used, most.get(name)) {
        (_, None) => "-".into(),
        (None, Some(&most)) => short(name, most),
        (Some(used), Some(&most)) => {
            format!("{}/{}", short(name, used.amount(name)), short(name, most))
        }
    }
}

pub fn minute(time: Timestamp) -> String {
    time.strftime("%F %R UTC").to_string()
}

pub fn bar(width: usize, used: Amount, granted: Amount, budget: Amount) -> String {
    let whole = used.max(granted).max(budget).approximate();
    let cells = |amount: Amount| {
        if amount == Amount::ZERO {
            0
        } else {
            ((amount.approximate() / whole * width as f64).round() as usize).max(1)
        }
    };
    let granted = cells(used.max(granted));
    let used = cells(used);
    "█".repeat(used) + &"▒".repeat(granted - used) + &"·".repeat(width - granted)
}

/// An amount to two or three digits. `-o json` has it exactly.
pub fn short(name: &str, amount: Amount) -> String {
    let mut value = amount.approximate();
    let mut suffix = "";
    for larger in ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"] {
        if ResourceName::of(name).is_bytes() && value >= 1024.0 {
            value /= 1024.0;
            suffix = larger;
        }
    }
    let rounded = match value {
        ..1.0 => value,
        ..10.0 => (value * 10.0).round() / 10.0,
        _ => value.round(),
    };
    format!("{rounded}{suffix}")
}

pub fn time_left(expiry: Timestamp, now: Timestamp) -> String {
    match expiry.duration_since(now).as_secs() {
        ..=0 => style("expired").red().to_string(),
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..7200 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// Rounded down.
pub fn tenths(hours: f64) -> f64 {
    (hours * 10.0).floor() / 10.0
}
