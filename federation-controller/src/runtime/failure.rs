//! Why a request failed: as a class for the code, and as a sentence for people.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    NotFound,
    AlreadyExists,
    /// Someone else wrote first, which is routine.
    Conflict,
    /// The object breaks the API's own rules.
    Invalid,
    /// An admission webhook said no.
    Webhook,
    /// A ValidatingAdmissionPolicy did.
    Policy,
    /// The pod breaks the namespace's level.
    PodSecurity,
    /// The role of a binding has rights that its writer lacks.
    Escalation,
    /// A PodDisruptionBudget holds up an eviction.
    DisruptionBudget,
    /// There was no answer, or the server was too busy or failed. The same request may work later.
    Unavailable,
    Other,
}

impl Cause {
    pub fn of(error: &kube::Error) -> Self {
        let kube::Error::Api(status) = error else {
            return Self::Unavailable;
        };
        match status.code {
            // A webhook chooses its own code, so its 404 does not mean that the object is gone.
            _ if status.message.starts_with("admission webhook \"") => Self::Webhook,
            _ if status
                .message
                .contains("is forbidden: ValidatingAdmissionPolicy '") =>
            {
                Self::Policy
            }
            403 if status.message.contains("violates PodSecurity") => Self::PodSecurity,
            429 | 500
                if status
                    .message
                    .to_lowercase()
                    .replace(' ', "")
                    .contains("disruptionbudget") =>
            {
                Self::DisruptionBudget
            }
            403 if status
                .message
                .contains("attempting to grant RBAC permissions") =>
            {
                Self::Escalation
            }
            404 => Self::NotFound,
            409 if status.is_already_exists() => Self::AlreadyExists,
            409 => Self::Conflict,
            422 => Self::Invalid,
            429 | 500.. => Self::Unavailable,
            _ => Self::Other,
        }
    }
}

/// An error and its causes on one line, without the repeats that wrapped errors bring.
pub fn describe(error: &(dyn std::error::Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    let mut line = String::new();
    for error in chain {
        let (text, is_last) = match error.downcast_ref() {
            Some(kube::Error::Api(status)) => (status.message.trim().to_owned(), true),
            // These only say that there is a cause.
            Some(kube::Error::Service(_) | kube::Error::HyperError(_)) => continue,
            _ => (error.to_string(), false),
        };
        if !line.contains(&text) {
            line = if line.is_empty() {
                text
            } else {
                format!("{line}: {text}")
            };
        }
        if is_last {
            break;
        }
    }
    line
}

#[cfg(test)]
mod tests {
    use kube::core::Status;

    use super::*;

    fn cause(code: u16, message: &str) -> Cause {
        Cause::of(&kube::Error::Api(
            Status::failure(message, "").with_code(code).boxed(),
        ))
    }

    #[test]
    fn a_denial_is_one_whatever_its_code_and_nothing_else_is() {
        for code in [400, 403, 404, 409, 422] {
            assert_eq!(
                cause(
                    code,
                    r#"admission webhook "a.example.org" denied the request: no"#
                ),
                Cause::Webhook
            );
        }
        let policy = r#"limitranges "slate" is forbidden: ValidatingAdmissionPolicy 'a' with binding 'a' denied request: no"#;
        assert_eq!(cause(422, policy), Cause::Policy);
        assert_eq!(
            cause(422, r#"Namespace "denied" is invalid"#),
            Cause::Invalid
        );
    }
}
