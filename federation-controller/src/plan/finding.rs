//! What there is to say of an object.

use crate::api::Reason;

/// What the `Ready` condition should say.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub reason: Reason,
    /// Names the object, the cause and the remedy.
    pub message: String,
    pub warnings: Vec<String>,
    /// It is true only for a moment, so it does not replace a condition that exists.
    pub is_momentary: bool,
}

impl Finding {
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self {
            reason,
            message: message.into(),
            warnings: Vec::new(),
            is_momentary: false,
        }
    }

    pub fn ready(namespace: &str, warnings: impl IntoIterator<Item = String>) -> Self {
        Self {
            warnings: warnings.into_iter().collect(),
            ..Self::new(
                Reason::Provisioned,
                format!("Namespace {namespace} is ready."),
            )
        }
    }
}

/// Quotes text that a user wrote, so that it can neither run on nor pass for anything else.
pub fn quoted(text: &str) -> String {
    format!("{:?}", text.chars().take(100).collect::<String>())
}

/// The first few names, for a message.
pub fn some_of(names: &[impl AsRef<str>]) -> String {
    let first: Vec<_> = names.iter().take(3).map(AsRef::as_ref).collect();
    format!(
        "{}{}",
        first.join(", "),
        if names.len() > first.len() {
            " and others"
        } else {
            ""
        }
    )
}
