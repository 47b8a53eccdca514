//! The admin port: `/healthz`, `/readyz` and `/metrics`.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Router;
use axum::routing::get;
use http::StatusCode;
use http::header::CONTENT_TYPE;
use parking_lot::Mutex;
use tokio::net::TcpListener;

/// What keeps the process from being ready, by the name of the part that it concerns.
#[derive(Clone, Default)]
pub struct Health(Arc<Mutex<BTreeMap<Arc<str>, Problem>>>);

/// The id of the probe that has it, and its cause.
type Problem = (u64, String);

/// One part's say in readiness, for as long as it lives. It starts as not ready.
pub struct Probe {
    health: Health,
    name: Arc<str>,
    /// Tells it from a later probe of the same name.
    id: u64,
}

impl Health {
    pub fn probe(&self, name: &str) -> Probe {
        let probe = Probe {
            health: self.clone(),
            name: name.into(),
            id: rand::random(),
        };
        probe.set(Some("has not synced yet".into()));
        probe
    }

    /// The cause that the probe of this name gives, if it is not ready.
    pub fn problem_of(&self, name: &str) -> Option<String> {
        self.0.lock().get(name).map(|(_, problem)| problem.clone())
    }

    pub fn problems(&self) -> Vec<String> {
        self.0
            .lock()
            .iter()
            .map(|(name, (_, problem))| format!("{name}: {problem}"))
            .collect()
    }
}

impl Probe {
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn set(&self, problem: Option<String>) {
        let mut problems = self.health.0.lock();
        match problem {
            Some(problem) => {
                problems.insert(self.name.clone(), (self.id, problem));
            }
            None => problems.retain(|_, (id, _)| *id != self.id),
        }
    }
}

impl Drop for Probe {
    fn drop(&mut self) {
        self.set(None);
    }
}

pub async fn serve(
    listener: TcpListener,
    health: Health,
    metrics: impl Fn() -> String + Clone + Send + Sync + 'static,
) -> std::io::Result<()> {
    let readiness = move || match health.problems() {
        problems if problems.is_empty() => (StatusCode::OK, "ok\n".into()),
        problems => (StatusCode::SERVICE_UNAVAILABLE, problems.join("\n") + "\n"),
    };
    let router = Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(async move || readiness()))
        .route(
            "/metrics",
            get(async move || {
                (
                    [(
                        CONTENT_TYPE,
                        "application/openmetrics-text; version=1.0.0; charset=utf-8",
                    )],
                    metrics(),
                )
            }),
        );
    axum::serve(listener, router).await
}
