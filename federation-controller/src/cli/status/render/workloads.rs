//! Workloads whose pods are refused, or cannot start.

use console::style;

use crate::cli::output::wrap;
use crate::cli::status::pending::PendingWorkload;
use crate::cli::status::workloads::{Refusal, Troubles};

pub fn troubles(troubles: &Troubles, indent: &str) -> String {
    let refused = troubles.refused_workloads.iter().map(refused);
    let pending = troubles.pending_workloads.iter().map(pending);
    let line = |text: String| {
        style(wrap(&text, indent, &format!("{indent}  ")))
            .yellow()
            .to_string()
    };
    refused.chain(pending).map(line).collect()
}

fn refused(it: &Refusal) -> String {
    format!("{} {} lacks pods. {}", it.kind, it.name, it.message)
}

fn pending(it: &PendingWorkload) -> String {
    let pods = match it.pods {
        _ if it.kind == "Pod" => String::new(),
        1 => " has 1 pod that".into(),
        count => format!(" has {count} pods that"),
    };
    format!("{} {}{pods} cannot start. {}", it.kind, it.name, it.message)
}
