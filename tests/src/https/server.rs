//! A small HTTPS server on loopback, with the API server's certificate, for webhooks and token issuers.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Weak};

use anyhow::{Context, Result, ensure};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::Value;

use crate::plane::Plane;

/// Gets the server's URL, the path and the body, and gives the answer.
type Handler = dyn Fn(&str, &str, &str) -> Value + Send + Sync;

/// It serves until it is dropped.
pub struct Server {
    pub url: String,
    _handler: Arc<Handler>,
}

impl Server {
    pub fn start(
        plane: &Plane,
        handler: impl Fn(&str, &str, &str) -> Value + Send + Sync + 'static,
    ) -> Result<Self> {
        Self::on(TcpListener::bind("127.0.0.1:0")?, plane, handler)
    }

    /// For a server whose address the API server is given at its start.
    pub fn on(
        listener: TcpListener,
        plane: &Plane,
        handler: impl Fn(&str, &str, &str) -> Value + Send + Sync + 'static,
    ) -> Result<Self> {
        let config = Arc::new(plane.server_config()?);
        let url = format!("https://{}", listener.local_addr()?);
        let handler = Arc::new(handler) as Arc<Handler>;
        let own_url = url.clone();
        let weak: Weak<Handler> = Arc::downgrade(&handler);
        std::thread::spawn(move || {
            for (socket, handler) in listener
                .incoming()
                .flatten()
                .map_while(|socket| Some((socket, weak.upgrade()?)))
            {
                let config = config.clone();
                let url = own_url.clone();
                std::thread::spawn(move || {
                    answer(
                        StreamOwned::new(ServerConnection::new(config)?, socket),
                        &url,
                        &*handler,
                    )
                });
            }
        });
        Ok(Self {
            url,
            _handler: handler,
        })
    }
}

impl Plane {
    /// For a server on loopback that the API server's clients trust.
    pub fn server_config(&self) -> Result<ServerConfig> {
        let certificate = CertificateDer::from_pem_file(self.scratch.path().join("server.crt"))?;
        let key = PrivateKeyDer::from_pem_file(self.scratch.path().join("server.key"))?;
        let provider = CryptoProvider::get_default()
            .context("TLS is not set up")?
            .clone();
        Ok(ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![certificate], key)?)
    }
}

fn answer(
    mut stream: StreamOwned<ServerConnection, TcpStream>,
    url: &str,
    handler: &Handler,
) -> Result<()> {
    let mut received = Vec::new();
    let mut chunk = [0; 8192];
    let body = loop {
        let count = stream.read(&mut chunk)?;
        ensure!(count > 0, "the request broke off");
        received.extend_from_slice(&chunk[..count]);
        let mut headers = [httparse::EMPTY_HEADER; 32];
        let mut request = httparse::Request::new(&mut headers);
        let httparse::Status::Complete(start) = request.parse(&received)? else {
            continue;
        };
        let length = request
            .headers
            .iter()
            .find(|header| header.name.eq_ignore_ascii_case("content-length"));
        if received.len()
            >= start
                + length.map_or(Ok(0), |header| {
                    String::from_utf8_lossy(header.value).parse()
                })?
        {
            break handler(
                url,
                request.path.unwrap_or_default(),
                &String::from_utf8_lossy(&received[start..]),
            )
            .to_string();
        }
    };
    write!(
        stream,
        "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    )?;
    stream.conn.send_close_notify();
    Ok(stream.flush()?)
}
