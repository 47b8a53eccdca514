//! What `check` has found, for scripts and for people.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use console::style;
use serde_json::json;

use crate::cli::output::wrap;
use crate::plan::finding::some_of;

/// Up to so many like findings are all named. Of more, the table has the commonest message and a few examples.
const FEW: usize = 10;
const MOST_MESSAGES: usize = 3;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Subject {
    pub kind: String,
    pub namespace: String,
    pub name: String,
}

impl Subject {
    pub fn group(federation: &str, name: &str) -> Self {
        Self {
            kind: "ClusterNS".into(),
            namespace: federation.into(),
            name: name.into(),
        }
    }

    pub fn cluster(name: &str) -> Self {
        Self {
            kind: "Cluster".into(),
            namespace: String::new(),
            name: name.into(),
        }
    }
}

impl std::fmt::Display for Subject {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}/{}", self.kind, self.namespace, self.name)
    }
}

/// One finding for each rule and object. Its message gives the cause and the remedy.
#[derive(Default)]
pub struct Findings {
    messages: BTreeMap<(&'static str, Subject), Vec<String>>,
    /// What is worth knowing, and is no fault.
    pub notes: BTreeSet<String>,
}

impl Findings {
    pub fn add(&mut self, rule: &'static str, subject: &Subject, message: impl Into<String>) {
        let messages = self.messages.entry((rule, subject.clone())).or_default();
        let message = message.into();
        if !messages.contains(&message) {
            messages.push(message);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.messages.is_empty()
    }

    pub fn json(&self) -> Result<String> {
        let findings = self.messages.iter().map(|((rule, Subject { kind, namespace, name }), messages)| {
            json!({"rule": rule, "kind": kind, "namespace": namespace, "name": name, "message": messages.join(" ")})
        });
        Ok(
            serde_json::to_string_pretty(&json!({"findings": findings.collect::<Vec<_>>()}))?
                + "\n",
        )
    }

    pub fn table(&self) -> String {
        let mut alike = BTreeMap::<_, Vec<_>>::new();
        for ((rule, subject), messages) in &self.messages {
            alike
                .entry((subject.kind == "Cluster", *rule, &subject.kind))
                .or_default()
                .push((subject, messages));
        }
        let heading = format!(
            "{}\n",
            style(format!(
                "{:22}  {:22}  {:>7}  {:>10}",
                "RULE", "KIND", "OBJECTS", "NAMESPACES"
            ))
            .dim()
        );
        let rows: String = alike
            .iter()
            .map(|((_, rule, kind), found)| row(rule, kind, found))
            .collect();
        let notes: String = self
            .notes
            .iter()
            .map(|note| format!("\n{}", wrap(note, "Note: ", "  ")))
            .collect();
        match self.messages.len() {
            0 => format!("No findings.\n{notes}"),
            count => format!(
                "{heading}{rows}{notes}\n{count} finding{}. Nothing was changed; -o json lists every one.\n",
                if count == 1 { "" } else { "s" }
            ),
        }
    }
}

fn row(rule: &str, kind: &str, found: &[(&Subject, &Vec<String>)]) -> String {
    let namespaces: BTreeSet<_> = found
        .iter()
        .map(|(subject, _)| &subject.namespace)
        .filter(|name| !name.is_empty())
        .collect();
    let namespaces = if namespaces.is_empty() {
        "-".into()
    } else {
        namespaces.len().to_string()
    };
    let mut text = format!(
        "{}  {kind:22}  {:>7}  {namespaces:>10}\n",
        style(format!("{rule:22}")).yellow(),
        found.len()
    );
    let mut by_message = BTreeMap::<_, Vec<_>>::new();
    for (
        Subject {
            namespace, name, ..
        },
        messages,
    ) in found
    {
        let path = format!("{namespace}/{name}")
            .trim_start_matches('/')
            .to_owned();
        messages
            .iter()
            .for_each(|message| by_message.entry(message).or_default().push(path.clone()));
    }
    let mut by_message: Vec<_> = by_message.into_iter().collect();
    by_message.sort_by_key(|(_, names)| std::cmp::Reverse(names.len()));
    let shown = if found.len() > FEW { 1 } else { MOST_MESSAGES };
    for (message, names) in by_message.iter().take(shown) {
        let names = if names.len() > FEW {
            some_of(names)
        } else {
            names.join(", ")
        };
        text += &wrap(&format!("{names}: {message}"), "  ", "    ");
    }
    text.extend(
        (by_message.len() > shown)
            .then(|| format!("  And {} more like that.\n", by_message.len() - shown)),
    );
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_findings_of_two_thousand_groups_fit_on_a_screen() {
        let mut findings = Findings::default();
        for index in 0..2000 {
            let subject = Subject {
                kind: "Pod".into(),
                namespace: format!("slate-group-{index}"),
                name: "work".into(),
            };
            ["allow.nodes", "allow.registries", "podSecurity"]
                .into_iter()
                .for_each(|rule| findings.add(rule, &subject, format!("It has {index}.")));
        }
        assert!(
            findings.table().lines().count() < 24 && findings.table().contains("6000 findings"),
            "{}",
            findings.table()
        );
    }
}
