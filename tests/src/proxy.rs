//! A proxy on loopback between one process and the real API server. It makes up no answer: it only notes,
//! delays and drops what passes.

use std::sync::Arc;

use futures::StreamExt;
use http::{Method, Request, Response};
use http_body_util::{BodyExt, BodyStream, StreamBody};
use hyper::body::{Body, Bytes, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use kube::Client;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::{JoinHandle, JoinSet};

use crate::api::{RUNTIME, connect};
use crate::process::Credentials;

const EXPIRED: &str = r#"{"type":"ERROR","object":{"status":"Failure","reason":"Expired","code":410}}
"#;

#[derive(Clone, Debug, Default)]
pub struct Traffic {
    /// `METHOD path` of each write that was passed on, those of the Lease and of profiles aside.
    pub writes: Vec<String>,
    pub profile_writes: usize,
    /// Of any method.
    pub requests: usize,
    /// Once there are this many writes, nothing more passes either way, not even the last one's answer.
    pub write_limit: Option<usize>,
    /// Nothing passes.
    pub cut: bool,
    /// Every connection is closed, old or new.
    pub reset: bool,
    /// How many are open.
    pub connections: usize,
    /// The events of this resource's watches are held back.
    pub held: Option<&'static str>,
    /// The proxy answers each watch with a simulated expiry. A young API server still has all of its history.
    pub expire_watches: bool,
    pub expired: usize,
}

impl Traffic {
    pub fn is_dead(&self) -> bool {
        self.cut || self.write_limit.is_some_and(|limit| self.writes.len() >= limit)
    }
}

pub struct Proxy {
    /// For the process behind the proxy.
    pub credentials: Credentials,
    traffic: watch::Sender<Traffic>,
    server: JoinHandle<()>,
    _upstream: Credentials,
}

impl Proxy {
    pub fn start(upstream: Credentials) -> Self {
        let (client, traffic) = (connect(upstream.path()), watch::Sender::new(Traffic::default()));
        let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let credentials = Credentials::for_proxy(&format!("http://{}", listener.local_addr().unwrap()));
        let shared = Arc::new((client, traffic.clone()));
        let server = RUNTIME.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                let (traffic, mut changes, shared) =
                    (shared.1.clone(), shared.1.subscribe(), Arc::clone(&shared));
                let service = service_fn(move |request| forward(shared.0.clone(), shared.1.clone(), request));
                let connection = http1::Builder::new().serve_connection(TokioIo::new(stream), service);
                traffic.send_modify(|traffic| traffic.connections += 1);
                connections.spawn(async move {
                    tokio::select! {
                        biased;
                        _ = changes.wait_for(|traffic| traffic.reset) => {}
                        _ = connection => {}
                    }
                    traffic.send_modify(|traffic| traffic.connections -= 1);
                });
            }
        });
        Self { credentials, traffic, server, _upstream: upstream }
    }

    pub fn traffic(&self) -> Traffic {
        self.traffic.borrow().clone()
    }

    pub fn set(&self, change: impl FnOnce(&mut Traffic)) {
        self.traffic.send_modify(change);
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.server.abort();
    }
}

async fn forward(
    client: Client,
    traffic: watch::Sender<Traffic>,
    request: Request<Incoming>,
) -> Result<Response<impl Body<Data = Bytes, Error = kube::Error>>, Box<dyn std::error::Error + Send + Sync>>
{
    let (mut head, body) = request.into_parts();
    let (body, path) = (body.collect().await?.to_bytes(), head.uri.path().to_owned());
    let is_watch = head.uri.query().is_some_and(|query| query.contains("watch=true"));
    let (mut is_dead, mut is_expired) = (false, false);
    traffic.send_modify(|traffic| {
        (is_dead, traffic.requests) = (traffic.is_dead(), traffic.requests + 1);
        let is_write = !is_dead && head.method != Method::GET;
        if is_write && path.contains("/usageprofiles") {
            traffic.profile_writes += 1;
        } else if is_write && !path.contains("/leases") {
            traffic.writes.push(format!("{} {path}", head.method));
        }
        is_expired = is_watch && traffic.expire_watches;
        traffic.expired += usize::from(is_expired);
    });
    if is_dead {
        std::future::pending::<()>().await;
    }
    head.headers.remove("host");
    let response = if is_expired {
        Response::new(EXPIRED.as_bytes().to_vec().into())
    } else {
        client.send(Request::from_parts(head, body.to_vec().into())).await?
    };
    traffic.subscribe().wait_for(|traffic| !traffic.is_dead()).await?;
    Ok(response.map(|body| {
        StreamBody::new(BodyStream::new(body).then(move |frame| {
            let (mut traffic, path) = (traffic.subscribe(), path.clone());
            async move {
                let is_held =
                    |traffic: &Traffic| is_watch && traffic.held.is_some_and(|held| path.ends_with(held));
                let _ = traffic.wait_for(|traffic| !traffic.is_dead() && !is_held(traffic)).await;
                frame
            }
        }))
    }))
}
