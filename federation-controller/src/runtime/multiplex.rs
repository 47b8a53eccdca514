//! A client whose requests share HTTP/2 connections. kube's own speaks HTTP/1.1, where each takes one.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use http::{Request, Response};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::{self, connect::HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::{Body, ConfigExt};
use kube::{Client, Config};
use parking_lot::Mutex;
use tower::{BoxError, ServiceBuilder};

/// An API server allows 100 on a connection, and hyper would make any more wait instead of opening another.
const STREAMS: usize = 64;
/// How long a connection may be silent before it is pinged, and then before it is given up.
const PING: Duration = Duration::from_secs(15);
/// How much of an answer the server may send ahead. A connection has room for all, so one that waits holds up no other.
const WINDOW: u32 = 128 << 10;
const MOST_RESENDS: usize = 4;

type Pool = legacy::Client<HttpsConnector<HttpConnector>, Body>;

pub fn client(config: &Config) -> Result<Client> {
    // Only kube's own client can go through a kubeconfig's proxy.
    if config.proxy_url.is_some() {
        return Ok(Client::try_from(config.clone())?);
    }
    let connector = connector(config)?;
    let connections = Arc::new(Mutex::new(Vec::new()));
    let send = move |request: Request<Body>| {
        let mut connections = connections.lock();
        let connection = connections
            .iter()
            .find(|open| Arc::strong_count(open) <= STREAMS)
            .cloned();
        let connection = connection.unwrap_or_else(|| {
            connections
                .push_mut(Arc::new(pool(connector.clone())))
                .clone()
        });
        async move {
            let response = send_until_begun(&connection, request).await?;
            // The stream is counted for as long as its body lives.
            let counted = move |error| {
                let _ = &connection;
                error
            };
            Ok::<_, BoxError>(response.map(|body| body.map_err(counted)))
        }
    };
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .service_fn(send);
    Ok(Client::new(service, &config.default_namespace))
}

/// A server that sheds a connection says which requests it never began, and those are safe to send again.
async fn send_until_begun(
    pool: &Pool,
    request: Request<Body>,
) -> Result<Response<Incoming>, BoxError> {
    let (head, body) = request.into_parts();
    let body = body.collect_bytes().await?;
    let send = || pool.request(Request::from_parts(head.clone(), body.clone().into()));
    for _ in 0..MOST_RESENDS {
        match send().await {
            Err(error) if was_never_begun(&error) => {}
            answer => return Ok(answer?),
        }
    }
    Ok(send().await?)
}

fn was_never_begun(error: &(dyn Error + 'static)) -> bool {
    let is_refusal = |error: &h2::Error| {
        let is_shed = error.is_go_away() && error.reason() == Some(h2::Reason::NO_ERROR);
        error.is_remote() && (is_shed || error.reason() == Some(h2::Reason::REFUSED_STREAM))
    };
    std::iter::successors(Some(error), |&error| error.source()).any(|cause| {
        cause.downcast_ref().is_some_and(is_refusal)
            || cause.downcast_ref().is_some_and(hyper::Error::is_canceled)
    })
}

fn connector(config: &Config) -> Result<HttpsConnector<HttpConnector>> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(config.connect_timeout);
    let mut tls = HttpsConnectorBuilder::new()
        .with_tls_config(config.rustls_client_config()?)
        .https_or_http();
    if let Some(name) = config.tls_server_name.clone() {
        tls = tls.with_server_name_resolver(FixedServerNameResolver::new(name.try_into()?));
    }
    Ok(tls.enable_all_versions().wrap_connector(tcp))
}

fn pool(connector: HttpsConnector<HttpConnector>) -> Pool {
    legacy::Builder::new(TokioExecutor::new())
        .timer(TokioTimer::new())
        .pool_timer(TokioTimer::new())
        .http2_keep_alive_interval(PING)
        .http2_keep_alive_timeout(PING)
        .http2_initial_stream_window_size(WINDOW)
        .http2_initial_connection_window_size(WINDOW * STREAMS as u32)
        .build(connector)
}
