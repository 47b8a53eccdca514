//! The connection to the API server.

use std::env;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use http::header::{CONTENT_TYPE, RETRY_AFTER};
use http::{Method, Request, Response, Uri};
use kube::client::Body;
use kube::{Client, Config};
use tower::BoxError;

use super::kubeconfig::{self, NO_KUBECONFIG};

/// How long the server has to start its answer.
pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
/// The server ends each watch after this long.
pub const WATCH_TIMEOUT: Duration = Duration::from_secs(45);

/// Which cluster to talk to.
#[derive(clap::Args, Clone, Debug)]
pub struct Connection {
    /// The kubeconfig to use; otherwise KUBECONFIG, the home file, or the pod's account
    #[arg(long, global = true, value_name = "FILE", value_parser = |text: &str| Ok::<_, String>(PathBuf::from(text)))]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,
    /// The API server's address, in place of the kubeconfig's
    #[arg(long, global = true, value_name = "URL")]
    master: Option<String>,
}

impl Connection {
    /// An empty flag counts as absent, as it does for programs written in Go.
    pub async fn config(&self) -> Result<Config> {
        let context = self.context.clone().filter(|name| !name.is_empty());
        let master = self.master.as_deref().filter(|master| !master.is_empty());
        let master = master.map(server_url).transpose();
        let master = master.map_err(anyhow::Error::msg).context("--master")?;
        let master = master.map(|url| url.parse()).transpose()?;
        let files = self.files();
        let mut config = if files.is_empty() && context.is_none() {
            let mut own = Config::incluster().map_err(|_| anyhow!(NO_KUBECONFIG))?;
            own.cluster_url = master.unwrap_or(own.cluster_url);
            own
        } else {
            kubeconfig::load(&files, context, master).await?
        };
        config.connect_timeout = Some(Duration::from_secs(5));
        config.read_timeout = Some(WATCH_TIMEOUT + Duration::from_secs(10));
        Ok(config)
    }

    /// A connection for each context of the kubeconfig, with the context's name.
    pub fn each_context(&self) -> Result<Vec<(String, Self)>> {
        let is_set = |flag: &Option<String>| flag.as_ref().is_some_and(|text| !text.is_empty());
        ensure!(
            !is_set(&self.context) && !is_set(&self.master),
            "--all-contexts asks every site, so it cannot be used with --context or --master"
        );
        let kubeconfig = kubeconfig::merged(&self.files())?;
        ensure!(
            !kubeconfig.contexts.is_empty(),
            "the kubeconfig has no contexts"
        );
        let names = kubeconfig.contexts.into_iter().map(|context| context.name);
        Ok(names
            .map(|name| {
                (
                    name.clone(),
                    Self {
                        context: Some(name),
                        ..self.clone()
                    },
                )
            })
            .collect())
    }

    /// The kubeconfigs that the flag names, or else the variable, or else the home file if there is one.
    ///
    /// The pod's account is used only if there are none. It may have more rights than a file that cannot be used.
    fn files(&self) -> Vec<PathBuf> {
        let is_named = |path: &PathBuf| !path.as_os_str().is_empty();
        if let Some(file) = self.kubeconfig.clone().filter(is_named) {
            return vec![file];
        }
        let variable = env::var_os("KUBECONFIG").unwrap_or_default();
        let listed: Vec<_> = env::split_paths(&variable).filter(is_named).collect();
        if !listed.is_empty() {
            return listed;
        }
        let home_file = env::home_dir().map(|home| home.join(".kube/config"));
        home_file.into_iter().filter(|file| file.exists()).collect()
    }
}

/// The server's address, as people write it.
pub fn address(config: &Config) -> String {
    config.cluster_url.to_string().trim_end_matches('/').into()
}

/// Reads an API server's address, which is HTTPS unless it says otherwise.
pub fn server_url(text: &str) -> Result<String, String> {
    let url = if text.contains("://") {
        text.into()
    } else {
        format!("https://{text}")
    };
    let valid = url
        .parse::<Uri>()
        .is_ok_and(|uri| matches!(uri.scheme_str(), Some("http" | "https")));
    valid
        .then_some(url)
        .ok_or_else(|| format!("{text:?} is not an address such as https://k8s.example.org:6443"))
}

pub fn connect(config: Config, timeout: Duration) -> Result<Client> {
    Ok(supervise(open(config)?, timeout, |_, _| ()))
}

pub fn open(config: Config) -> Result<Client> {
    Client::try_from(config).map_err(explain_credentials)
}

/// Has a client give up on a server that does not answer, and tell `observe` of each request.
pub fn supervise(
    client: Client,
    timeout: Duration,
    observe: impl Fn(&Method, Option<&Response<Body>>) + Clone + Send + 'static,
) -> Client {
    let namespace = client.default_namespace().to_owned();
    let service = tower::service_fn(move |request: Request<Body>| {
        let client = client.clone();
        let observe = observe.clone();
        let method = request.method().clone();
        let is_eviction = request.uri().path().ends_with("/eviction");
        async move {
            let mut answer = tokio::time::timeout(timeout, client.send(request)).await;
            // A tenant's PodDisruptionBudget chooses an eviction's answer, and must not pause the process.
            if let Ok(Ok(response)) = &mut answer
                && (is_eviction || is_about_one_kind(&method, response))
            {
                response.headers_mut().remove(RETRY_AFTER);
            }
            observe(
                &method,
                answer.as_ref().ok().and_then(|answer| answer.as_ref().ok()),
            );
            Ok::<_, BoxError>(
                answer.map_err(|_| format!("no answer within {} s", timeout.as_secs()))??,
            )
        }
    });
    Client::new(service, namespace)
}

/// A server that has too much load says so in plain text. One whose cache of a kind is still filling, as after
/// its restart, turns away only that kind's lists and watches, and puts the wait in a `Status`.
fn is_about_one_kind(method: &Method, response: &Response<Body>) -> bool {
    let type_ = response.headers().get(CONTENT_TYPE);
    method == Method::GET
        && type_.is_some_and(|type_| type_.as_bytes().starts_with(b"application/json"))
}

fn explain_credentials(error: kube::Error) -> anyhow::Error {
    // rustls calls this an invalid private key, and its own type for the cause is not public.
    if format!("{error:?}").contains("UnsupportedCertVersion") {
        return anyhow!(
            "the kubeconfig's client certificate is X.509 version 1, as MicroK8s makes it, and only version 3 can be used here; \
             issue it again with an extension such as extendedKeyUsage=clientAuth, or use a token"
        );
    }
    anyhow::Error::from(error).context("cannot use the kubeconfig's credentials")
}
