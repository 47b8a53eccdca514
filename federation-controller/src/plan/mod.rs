//! Decisions, as pure functions of what was observed. Nothing here has a client.

pub mod address;
pub mod budget;
pub mod deletion;
pub mod grant;
pub mod kubeconfig;
pub mod layout;
pub mod marks;
pub mod objects;
pub mod observed;
pub mod ownership;
pub mod policy;
pub mod quota;
pub mod shards;

use crate::api::Reason;

/// What the `Ready` condition should say.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub reason: Reason,
    /// Names the object, the cause and the remedy.
    pub message: String,
    /// Figures of the moment, which follow the message. A change in them alone is not worth a write.
    pub aside: String,
    pub warnings: Vec<String>,
}

impl Finding {
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into(), aside: String::new(), warnings: Vec::new() }
    }

    pub fn ready(namespace: &str, warnings: impl IntoIterator<Item = String>) -> Self {
        Self {
            warnings: warnings.into_iter().collect(),
            ..Self::new(Reason::Provisioned, format!("Namespace {namespace} is ready."))
        }
    }
}

/// Quotes text that a user wrote, so that it can neither run on nor pass for anything else.
pub fn quoted(text: &str) -> String {
    format!("{:?}", text.chars().take(100).collect::<String>())
}
