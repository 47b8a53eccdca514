//! Workloads whose pods are refused.

use console::style;

use crate::cli::output::wrap;
use crate::cli::status::workloads::Refusal;

pub fn refusals(refusals: &[Refusal], indent: &str) -> String {
    let line = |Refusal {
                    kind,
                    name,
                    message,
                }: &Refusal| {
        let text = format!("{kind} {name} lacks pods. {message}");
        style(wrap(&text, indent, &format!("{indent}  ")))
            .yellow()
            .to_string()
    };
    refusals.iter().map(line).collect()
}
