//! Accepts connections and routes requests. A request is authorized before anything is looked up for it.

use std::convert::Infallible;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::StreamExt;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::header::{AUTHORIZATION, CONTENT_TYPE};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use podmonitor_api::names::{is_label, is_subdomain};
use podmonitor_recording::kernel::RunId;
use tokio::net::{TcpListener, TcpSocket};

use super::auth::{Access, Authorizer};
use super::{metrics, stream};
use crate::agent::{Agent, count};
use crate::clock::{self, SECOND};
use crate::quota::Quota;
use crate::store::Layout;

const MOST_STREAMS: usize = 500;
/// All streams, and some room for scrapes, probes and requests that will be refused.
const MOST_CONNECTIONS: usize = 700;
/// A collector needs one. Without this limit, any pod could keep out the others and the kubelet's probes.
const CONNECTIONS_PER_ADDRESS: usize = 32;
const HEADER_TIMEOUT: Duration = Duration::from_secs(5);
/// For a request's head, and for what waits to be sent. The kernel's buffer counts as the agent's memory too.
const BUFFER: u16 = 16 << 10;
/// If the containers have not been read for this long, the sampler is stuck.
const LONGEST_STALL: u64 = 30 * SECOND;

type Body = UnsyncBoxBody<Bytes, Infallible>;

struct Server {
    agent: &'static Agent,
    authorizer: Authorizer,
    /// By namespace.
    streams: Quota<String>,
}

pub fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
    socket.set_reuseaddr(true)?;
    socket.set_send_buffer_size(BUFFER.into())?;
    socket.bind(address)?;
    socket.listen(512)
}

pub async fn serve(listener: TcpListener, agent: &'static Agent) {
    let streams = Quota::new(MOST_STREAMS, MOST_STREAMS / 3);
    let server = Arc::new(Server { agent, authorizer: Authorizer::default(), streams });
    let connections = Quota::new(MOST_CONNECTIONS, CONNECTIONS_PER_ADDRESS);
    loop {
        let Ok((socket, peer)) = listener.accept().await else {
            // It is most likely out of file descriptors, until some connections time out.
            tokio::time::sleep(Duration::from_secs(1)).await;
            continue;
        };
        let Some(permit) = connections.admit(peer.ip()) else { continue };
        let server = Arc::clone(&server);
        tokio::spawn(async move {
            let service = service_fn(async |request| server.respond(&request, peer.ip()).await);
            let mut http = http1::Builder::new();
            http.keep_alive(false)
                .timer(TokioTimer::new())
                .header_read_timeout(HEADER_TIMEOUT)
                .max_buf_size(BUFFER.into());
            let connection = http.serve_connection(TokioIo::new(socket), service);
            // A stream ends by itself, unless its reader has stopped reading.
            let _ = tokio::time::timeout(stream::LIFETIME + Duration::from_mins(1), connection).await;
            drop(permit);
        });
    }
}

impl Server {
    async fn respond(
        &self,
        request: &Request<Incoming>,
        peer: IpAddr,
    ) -> hyper::http::Result<Response<Body>> {
        let response = Response::builder().header(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8");
        match self.route(request, peer).await {
            Ok(body) => response.body(body),
            Err(status) => response.status(status).body(self.refusal(status)),
        }
    }

    async fn route(&self, request: &Request<Incoming>, peer: IpAddr) -> Result<Body, StatusCode> {
        let authorization = request.headers().get(AUTHORIZATION);
        let token = authorization.and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
        let health = self.agent.store.read(|store| store.health);
        let is_reading = clock::now().mono < health.read_at.map_or(0, |at| at.mono) + LONGEST_STALL;
        let is_blind = matches!(health.layout, Layout::UnmatchedSince(_));
        let segments: Vec<_> = request.uri().path().split('/').skip(1).collect();
        match segments[..] {
            _ if request.method() != Method::GET => Err(StatusCode::METHOD_NOT_ALLOWED),
            ["healthz"] if is_reading => Ok(text("ok\n")),
            ["readyz"] if is_reading && health.has_listed_pods && !is_blind => Ok(text("ok\n")),
            ["healthz" | "readyz"] => Err(StatusCode::SERVICE_UNAVAILABLE),
            ["metrics"] => {
                self.authorizer.check(self.agent, token, Access::Metrics, peer).await?;
                let page =
                    self.agent.store.read(|store| metrics::render(self.agent, store, self.streams.count()));
                page.map(text).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
            }
            ["v1", "namespaces", namespace, "pods", name, uid]
                if is_label(namespace) && is_subdomain(name) =>
            {
                let [namespace, name, uid] = [namespace, name, uid].map(str::to_owned);
                let access = Access::Pod { namespace: namespace.clone(), name: name.clone() };
                self.authorizer.check(self.agent, token, access, peer).await?;
                // Until the pods are listed, every one would seem to be gone.
                if !health.has_listed_pods {
                    return Err(StatusCode::SERVICE_UNAVAILABLE);
                }
                let permit = self.streams.admit(namespace.clone()).ok_or(StatusCode::TOO_MANY_REQUESTS)?;
                let after =
                    request.uri().query().and_then(|query| query.strip_prefix("after=")).unwrap_or_default();
                let after = after.split(',').filter_map(parse_cursor).collect();
                let rows =
                    stream::of(stream::Request { namespace, name, uid, after }, self.agent.store, permit);
                Ok(BodyExt::boxed_unsync(StreamBody::new(rows.map(|text| Ok(Frame::data(text.into()))))))
            }
            _ => Err(StatusCode::NOT_FOUND),
        }
    }

    fn refusal(&self, status: StatusCode) -> Body {
        if matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN | StatusCode::TOO_MANY_REQUESTS)
        {
            count(&self.agent.counts.refusals);
        }
        text(match status {
            StatusCode::UNAUTHORIZED => {
                "send a valid projected token whose only audience is podmonitor-agent; \
                 an ordinary API token is refused, because this connection is not encrypted\n"
            }
            StatusCode::FORBIDDEN => "this account may not get that pod, or /metrics\n",
            StatusCode::TOO_MANY_REQUESTS => "too many tokens or streams; try again in a minute\n",
            StatusCode::SERVICE_UNAVAILABLE => {
                "the agent cannot read its node or reach the API server; its log says why\n"
            }
            _ => "there are GET /healthz, /readyz, /metrics and /v1/namespaces/NAMESPACE/pods/NAME/UID\n",
        })
    }
}

/// Reads `RUN:MILLISECONDS`. One that is malformed is ignored, which only has readings sent again.
fn parse_cursor(text: &str) -> Option<(RunId, i64)> {
    let (run, millis) = text.split_once(':')?;
    Some((RunId::parse(run)?, millis.parse().ok()?))
}

fn text(body: impl Into<Bytes>) -> Body {
    http_body_util::Full::new(body.into()).boxed_unsync()
}
