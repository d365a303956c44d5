//! Puts a reply on the wire, or fails to in the way that the script asks.

use std::time::Duration;
use std::{future, io};

use anyhow::{Result, bail};
use bytes::Bytes;
use futures::stream::{self, BoxStream, StreamExt};
use http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use http::{Response, StatusCode};
use http_body_util::StreamBody;
use hyper::body::Frame;
use jiff::Timestamp;
use test_metrics_server::{Reply, Served};

/// The aggregator flushes every 200 ms. If the body broke sooner, the client would get none of it.
const BEFORE_CUT: Duration = Duration::from_millis(500);
static PADDING: [u8; 16 << 10] = [b' '; 16 << 10];

pub type Body = StreamBody<BoxStream<'static, io::Result<Frame<Bytes>>>>;

pub enum Answer {
    Whole(Response<String>),
    Hang,
    CutOff(Response<String>),
    Padded(Response<String>, usize),
}

impl Answer {
    /// `real` is the [`Reply::Raw`] that the pod would get without a script.
    pub fn new(reply: &Reply, real: &Reply) -> Result<Self> {
        let ok = || Response::builder().status(StatusCode::OK).header(CONTENT_TYPE, "application/json");
        Ok(match reply {
            Reply::Real => Self::Whole(whole(real)?),
            Reply::Raw { .. } => Self::Whole(whole(reply)?),
            Reply::Hang => Self::Hang,
            Reply::CutOff => {
                let body = whole(real)?.into_body();
                let half = &body[..body.floor_char_boundary(body.len() / 2)];
                Self::CutOff(ok().header(CONTENT_LENGTH, body.len()).body(half.to_owned())?)
            }
            Reply::Huge { bytes } => {
                let body = whole(real)?.into_body();
                let padding = bytes.saturating_sub(body.len());
                Self::Padded(ok().body(body)?, padding)
            }
        })
    }

    pub fn plain(reply: &Reply) -> Result<Self> {
        whole(reply).map(Self::Whole)
    }

    pub fn served(&self, user: &str) -> Served {
        let (code, body) = match self {
            Self::Whole(response) | Self::CutOff(response) => {
                (response.status().as_u16(), response.body().clone())
            }
            Self::Padded(response, _) => (response.status().as_u16(), String::new()),
            Self::Hang => (0, String::new()),
        };
        Served { at: Timestamp::now(), code, body, user: user.to_owned() }
    }

    pub async fn send(self) -> Response<Body> {
        let text = |body: String| stream::iter([Ok(Bytes::from(body))]);
        let response = match self {
            Self::Whole(response) => response.map(|body| text(body).boxed()),
            Self::Hang => future::pending().await,
            Self::CutOff(response) => response.map(|body| text(body).chain(stream::once(cut())).boxed()),
            Self::Padded(response, padding) => {
                response.map(|body| stream::iter(spaces(padding).map(Ok)).chain(text(body)).boxed())
            }
        };
        response.map(|chunks| StreamBody::new(chunks.map(|chunk| chunk.map(Frame::data)).boxed()))
    }
}

fn whole(reply: &Reply) -> Result<Response<String>> {
    let Reply::Raw { code, headers, body } = reply else { bail!("{reply:?} has no body of its own") };
    let response = Response::builder().status(*code);
    Ok(headers
        .iter()
        .fold(response, |response, (name, value)| response.header(name, value))
        .body(body.clone())?)
}

async fn cut() -> io::Result<Bytes> {
    tokio::time::sleep(BEFORE_CUT).await;
    Err(io::Error::other("cut off by a script"))
}

fn spaces(count: usize) -> impl Iterator<Item = Bytes> {
    let chunk = move |sent| Bytes::from_static(&PADDING[..PADDING.len().min(count - sent)]);
    (0..count).step_by(PADDING.len()).map(chunk)
}

#[cfg(test)]
mod tests {
    use http_body_util::BodyExt;
    use serde_json::{Value, json};

    use super::*;

    fn answer(reply: &Reply) -> Result<Answer> {
        Answer::new(reply, &Reply::json(200, &json!({"window": "15s"})))
    }

    #[tokio::test]
    async fn a_huge_body_has_its_size_and_is_valid_json() {
        let response = answer(&Reply::Huge { bytes: 100_000 }).unwrap().send().await;
        let body = BodyExt::collect(response.into_body()).await.unwrap().to_bytes();
        assert_eq!(body.len(), 100_000);
        assert_eq!(serde_json::from_slice::<Value>(&body).unwrap()["window"], "15s");
    }

    #[test]
    fn only_a_whole_reply_counts_as_a_sample() {
        let replies =
            [Reply::Real, Reply::CutOff, Reply::Hang, Reply::Huge { bytes: 99 }, Reply::unavailable()];
        let samples = replies.map(|reply| answer(&reply).unwrap().served("").sample().is_some());
        assert_eq!(samples, [true, false, false, false, false]);
    }

    #[test]
    fn a_reply_that_http_cannot_carry_is_an_error() {
        assert!(answer(&Reply::text(42, "")).is_err());
        assert!(answer(&Reply::unavailable().header("a b", "c")).is_err());
    }
}
