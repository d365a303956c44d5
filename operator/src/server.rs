//! `/healthz`, `/readyz` and `/metrics`.

use std::sync::atomic::Ordering;
use std::time::Duration;

use hyper::header::CONTENT_TYPE;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Response, StatusCode, http};
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;

use crate::context::Context;

/// A connection carries one request, and an idle one must not stay.
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(10);

pub async fn serve(listener: TcpListener, context: &'static Context) {
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // Out of file descriptors, most likely, until some connections time out.
            tokio::time::sleep(Duration::from_secs(1)).await;
            continue;
        };
        let service = service_fn(move |request| std::future::ready(answer(request.uri().path(), context)));
        let connection =
            http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service);
        tokio::spawn(tokio::time::timeout(CONNECTION_TIMEOUT, connection));
    }
}

fn answer(path: &str, Context { telemetry, caches, .. }: &Context) -> http::Result<Response<String>> {
    let (status, body) = match path {
        // The controllers share this one thread, so an answer shows that none of them blocks it.
        "/healthz" => (StatusCode::OK, "ok\n".to_owned()),
        "/readyz" if telemetry.is_ready.load(Ordering::Relaxed) => (StatusCode::OK, "ok\n".to_owned()),
        "/readyz" => {
            (StatusCode::SERVICE_UNAVAILABLE, "the caches are not synced; the log says why\n".to_owned())
        }
        "/metrics" => match telemetry.render(caches) {
            Ok(text) => (StatusCode::OK, text),
            Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()),
        },
        _ => (StatusCode::NOT_FOUND, "there are /healthz, /readyz and /metrics\n".to_owned()),
    };
    let content_type = "text/plain; version=0.0.4; charset=utf-8";
    Response::builder().status(status).header(CONTENT_TYPE, content_type).body(body)
}
