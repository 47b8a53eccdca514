//! A proxy between the real controller and the real API server, which fails on request.
//! Like the API server, it speaks HTTP/2, so that one connection carries many requests.

use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::body::{Body, Bytes, to_bytes};
use axum::extract::{Request, State};
use axum::http::response::Builder;
use axum::http::{Method, StatusCode};
use axum::response::Response;
use axum::serve::Listener;
use federation_tests::controller::binary;
use federation_tests::wait::{PATIENCE, within};
use federation_tests::{Controller, Plane, Site, json};
use futures::{StreamExt, stream};
use parking_lot::{Mutex, MutexGuard};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::runtime::Runtime;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

const POLL: Duration = Duration::from_millis(20);
/// As an API server has. A controller that starts opens hundreds of connections before it keeps a few.
const BACKLOG: u32 = 4096;

/// What can happen to one request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// It is applied, and nothing more gets through until the controller has been replaced.
    Kill,
    /// It is applied, and the connection breaks.
    LostReply,
    /// It is not applied, and this is the answer.
    Status(u16),
    /// It is not applied, and the answer is 429 with a `Retry-After` of so many seconds.
    RetryAfter(u16),
    /// The same, as the server says it to a list or a watch while its cache of that kind is filling.
    CacheFilling(u16),
    /// It is not applied, and never answered.
    Hang,
    /// It is not applied, and the answer is 200 with no body.
    Empty,
}

/// A write, other than to a Lease or in a dry run.
#[derive(Clone, Debug)]
pub struct Write {
    pub method: String,
    pub path: String,
    pub body: String,
}

type Judge = Box<dyn FnMut(&Write) -> Option<Fault> + Send>;
type ReadJudge = Box<dyn FnMut(&str) -> Option<Fault> + Send>;

/// The proxy's behaviour, which can be changed while it runs.
#[derive(Default)]
pub struct Rules {
    /// Decides the fate of each write.
    pub judge: Option<Judge>,
    /// Decides the fate of each get, list and watch other than a Lease's, by its path and query.
    pub read_judge: Option<ReadJudge>,
    /// The writes that were passed on, and when.
    pub passed: Vec<(std::time::Instant, Write)>,
    /// Set by [`Fault::Kill`].
    pub awaits_kill: bool,
    /// Requests are never answered, and watches say nothing, as if the network were down.
    pub cut_off: bool,
    /// Requests whose path and query pass this test are held for as long as they do.
    pub holds: Option<fn(&str) -> bool>,
    /// Watches whose path has this text in it deliver their events so much later.
    pub lag: Option<(&'static str, Duration)>,
    /// Watches drop their events.
    pub blackout: bool,
    /// Raising this ends the open watches with 410.
    pub expiries: u32,
    /// Raising this breaks the open watches.
    pub resets: u32,
    /// Raising this makes the open watches silent for good.
    pub silences: u32,
    /// Lists show the cluster as it was at this version.
    pub stale_at: Option<u64>,
    /// The controller is shown another Lease as its first, so that it leads beside the real leader.
    pub own_lease: bool,
    /// If set, it gets each different request, with the most objects that an answer to it had.
    pub traffic: Option<BTreeMap<String, usize>>,
}

struct Shared {
    rules: Mutex<Rules>,
    client: reqwest::Client,
    upstream: String,
}

pub struct Proxy {
    shared: Arc<Shared>,
    url: String,
    _runtime: Runtime,
}

impl Proxy {
    pub fn start(plane: &Plane) -> Result<Self> {
        let endpoint = &plane.admin.endpoint;
        let client = reqwest::Client::builder()
            .http1_only()
            .no_proxy()
            .tls_certs_only([reqwest::Certificate::from_pem(endpoint.ca.as_bytes())?])
            .build()?;
        let shared = Arc::new(Shared {
            rules: Mutex::default(),
            client,
            upstream: endpoint.url.clone(),
        });
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()?;
        let socket = TcpSocket::new_v4()?;
        socket.bind("127.0.0.1:0".parse()?)?;
        let listener = runtime.block_on(async { socket.listen(BACKLOG) })?;
        let url = format!("https://{}", listener.local_addr()?);
        let mut config = plane.server_config()?;
        config.alpn_protocols = vec![b"h2".into()];
        let listener = TlsListener {
            listener,
            acceptor: Arc::new(config).into(),
            handshakes: JoinSet::new(),
        };
        runtime.spawn(
            axum::serve(
                listener,
                axum::Router::new()
                    .fallback(handle)
                    .with_state(shared.clone()),
            )
            .into_future(),
        );
        Ok(Self {
            shared,
            url,
            _runtime: runtime,
        })
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// Waits until the controller has written nothing that names `subject` for longer than it gathers changes.
    pub fn until_quiet(&self, subject: &str) -> Result<()> {
        let writes = || -> Vec<_> {
            let rules = self.rules();
            let writes = rules.passed.iter().map(|(_, write)| write);
            let named =
                writes.filter(|write| write.path.contains(subject) || write.body.contains(subject));
            named
                .map(|write| format!("{} {}", write.method, write.path))
                .collect()
        };
        within(PATIENCE, "the controller is quiet", || {
            let before = writes().len();
            std::thread::sleep(Duration::from_millis(1200));
            let new = writes().split_off(before);
            if new.is_empty() { Ok(()) } else { Err(new) }
        })
    }

    pub fn rules(&self) -> MutexGuard<'_, Rules> {
        self.shared.rules.lock()
    }

    /// Starts a controller that reaches the API server only through this proxy.
    pub fn controller(
        &self,
        site: &Site,
        program: &std::path::Path,
        flags: &str,
    ) -> Result<Controller> {
        let mut command = site.account.through(&self.url).command(program);
        Controller::spawn(
            command
                .args(["-v=4", "--api-server-url", &site.admin.endpoint.url])
                .args(flags.split_whitespace()),
        )
    }
}

/// A new proxy, and a controller that is ready behind it.
pub fn behind_proxy(site: &Site, flags: &str) -> Result<(Proxy, Controller)> {
    let proxy = Proxy::start(site)?;
    let controller = proxy.controller(site, &binary()?, flags)?.ready()?;
    Ok((proxy, controller))
}

struct TlsListener {
    listener: TcpListener,
    acceptor: TlsAcceptor,
    handshakes: JoinSet<io::Result<(TlsStream<TcpStream>, SocketAddr)>>,
}

impl Listener for TlsListener {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, Self::Addr) {
        loop {
            tokio::select! {
                (socket, address) = Listener::accept(&mut self.listener) => {
                    let _ = socket.set_nodelay(true);
                    let handshake = self.acceptor.accept(socket);
                    self.handshakes.spawn(async move { Ok((handshake.await?, address)) });
                }
                Some(ended) = self.handshakes.join_next() => {
                    if let Ok(Ok(accepted)) = ended {
                        return accepted;
                    }
                }
            }
        }
    }

    fn local_addr(&self) -> io::Result<Self::Addr> {
        self.listener.local_addr()
    }
}

async fn handle(State(shared): State<Arc<Shared>>, request: Request) -> Response {
    forward(shared, request).await.unwrap_or_else(|_| broken())
}

async fn forward(shared: Arc<Shared>, request: Request) -> Result<Response> {
    let (mut parts, body) = request.into_parts();
    let target = parts
        .uri
        .path_and_query()
        .map(ToString::to_string)
        .unwrap_or_default();
    let is_lease = target.contains("/leases");
    let body = String::from_utf8_lossy(&to_bytes(body, usize::MAX).await?).into_owned();
    let is_dry_run = target.contains("dryRun=");
    let write = (parts.method != Method::GET && !is_lease && !is_dry_run).then(|| Write {
        method: parts.method.to_string(),
        path: parts.uri.path().into(),
        body: body.clone(),
    });
    let is_watch = target.contains("watch=true");
    while shared
        .rules
        .lock()
        .holds
        .is_some_and(|holds| holds(&target))
    {
        sleep(POLL).await;
    }
    let admitted = {
        let mut rules = shared.rules.lock();
        (!rules.cut_off && !rules.awaits_kill).then(|| {
            let fault = match &write {
                Some(write) => rules.judge.as_mut().and_then(|judge| judge(write)),
                None if parts.method == Method::GET && !is_lease => {
                    rules.read_judge.as_mut().and_then(|judge| judge(&target))
                }
                None => None,
            };
            rules.passed.extend(
                write
                    .filter(|_| matches!(fault, None | Some(Fault::Kill | Fault::LostReply)))
                    .map(|write| (std::time::Instant::now(), write)),
            );
            let is_first_page = parts.method == Method::GET
                && target.contains("limit=")
                && !target.contains("continue=")
                && !is_lease;
            (
                fault,
                rules.stale_at.filter(|_| is_first_page),
                rules.own_lease && is_lease,
            )
        })
    };
    let Some((fault, stale_at, swaps)) = admitted else {
        return std::future::pending().await;
    };
    match fault {
        Some(Fault::Status(code)) => return refusal(Response::builder(), code),
        Some(Fault::RetryAfter(seconds)) => {
            return refusal(Response::builder().header("retry-after", seconds), 429);
        }
        Some(Fault::CacheFilling(seconds)) => {
            let mut status = status(429, "TooManyRequests");
            status["details"] = json!({"retryAfterSeconds": seconds});
            let response = Response::builder()
                .status(429)
                .header("retry-after", seconds)
                .header("content-type", "application/json");
            return Ok(response.body(status.to_string().into())?);
        }
        Some(Fault::Hang) => return std::future::pending().await,
        Some(Fault::Empty) => return Ok(Response::default()),
        _ => {}
    }
    let edit = move |text: String| if swaps { swap_leases(&text) } else { text };
    let past = stale_at
        .map(|version| format!("&resourceVersion={version}&resourceVersionMatch=Exact"))
        .unwrap_or_default();
    for name in ["host", "content-length"].iter() {
        parts.headers.remove(*name);
    }
    let url = format!("{}{}{past}", shared.upstream, edit(target.clone()));
    let request = format!("{} {target}", parts.method);
    let answer = shared
        .client
        .request(parts.method, url)
        .headers(parts.headers)
        .body(edit(body))
        .send()
        .await?;
    let response = Response::builder()
        .status(answer.status())
        .header("content-type", "application/json");
    match fault {
        Some(Fault::Kill) => {
            shared.rules.lock().awaits_kill = true;
            std::future::pending().await
        }
        Some(_) => Ok(broken()),
        None if is_watch && answer.status().is_success() => {
            Ok(response.body(events(shared, target, answer, edit))?)
        }
        None => {
            let body = edit(answer.text().await?);
            if let Some(traffic) = &mut shared.rules.lock().traffic {
                let most = traffic.entry(request).or_default();
                *most = count_objects(&body).max(*most);
            }
            Ok(response.body(body.into())?)
        }
    }
}

fn count_objects(body: &str) -> usize {
    let answer: federation_tests::Value = serde_json::from_str(body).unwrap_or_default();
    answer["items"].as_array().map_or(1, Vec::len)
}

/// Passes a watch's events on, a line at a time, as the rules allow.
fn events(
    shared: Arc<Shared>,
    target: String,
    answer: reqwest::Response,
    edit: impl Fn(String) -> String + Send + 'static,
) -> Body {
    let (sender, receiver) = tokio::sync::mpsc::unbounded_channel();
    tokio::spawn(async move {
        let mut chunks = answer.bytes_stream().take_until(Box::pin(sender.closed()));
        let mut pending = Vec::new();
        while let Some(Ok(chunk)) = chunks.next().await {
            pending.extend_from_slice(&chunk);
            while let Some(end) = pending.iter().position(|&byte| byte == b'\n') {
                let line = String::from_utf8_lossy(&pending.drain(..=end).collect::<Vec<_>>())
                    .into_owned();
                let _ = sender.send((Instant::now(), edit(line)));
            }
        }
    });
    // The Lease's watch is spared: the failover tests are about that one.
    let is_spared = target.contains("/leases");
    let (at_start, resets) = {
        let rules = shared.rules.lock();
        ((rules.expiries, rules.silences), rules.resets)
    };
    Body::from_stream(stream::unfold(Some(receiver), move |receiver| {
        let shared = shared.clone();
        let target = target.clone();
        async move {
            let mut receiver = receiver?;
            loop {
                let (is_expired, is_silent) = {
                    let rules = shared.rules.lock();
                    (
                        !is_spared && rules.expiries != at_start.0,
                        rules.cut_off || (!is_spared && rules.silences != at_start.1),
                    )
                };
                if is_silent {
                    sleep(POLL).await;
                    continue;
                }
                if !is_spared && shared.rules.lock().resets != resets {
                    return Some((Err(io::Error::other("a fault from the proxy")), None));
                }
                if is_expired {
                    return Some((
                        Ok::<_, io::Error>(Bytes::from(format!(
                            "{}\n",
                            json!({"type": "ERROR", "object": status(410, "Expired")})
                        ))),
                        None,
                    ));
                }
                let Ok(next) = tokio::time::timeout(POLL * 5, receiver.recv()).await else {
                    continue;
                };
                let (arrived, line) = next?;
                let (lag, is_dropped) = {
                    let rules = shared.rules.lock();
                    (
                        rules
                            .lag
                            .filter(|(part, _)| !is_spared && target.contains(part)),
                        !is_spared
                            && (rules.blackout || (rules.expiries, rules.silences) != at_start),
                    )
                };
                if !is_dropped {
                    sleep_until(arrived + lag.map_or(Duration::ZERO, |(_, lag)| lag)).await;
                    return Some((Ok(line.into()), Some(receiver)));
                }
            }
        }
    }))
}

fn swap_leases(text: &str) -> String {
    let [first, last] = ["federation-controller-0", "federation-controller-63"];
    text.split(first)
        .map(|part| part.replace(last, first))
        .collect::<Vec<_>>()
        .join(last)
}

fn refusal(response: Builder, code: u16) -> Result<Response> {
    let reason = StatusCode::from_u16(code)?
        .canonical_reason()
        .unwrap_or_default()
        .replace(' ', "");
    Ok(response
        .status(code)
        .body(status(code, &reason).to_string().into())?)
}

fn status(code: u16, reason: &str) -> federation_tests::Value {
    json!({"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code, "reason": reason, "message": "a fault from the proxy"})
}

fn broken() -> Response {
    Response::new(Body::from_stream(stream::once(async {
        Err::<Bytes, _>(io::Error::other("a fault from the proxy"))
    })))
}
