//! Finds the agent on the pod's node, and reads its stream in batches.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use http::header::{AUTHORIZATION, HOST};
use http::{Request, StatusCode};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use kube::api::ListParams;
use kube::{Api, Client};
use podmonitor_api::agent::{self, AGENT, END_OF_BATCH, END_OF_POD, POD_SELECTOR, PORT};
use podmonitor_api::names;
use podmonitor_client::pod::Pod;
use podmonitor_client::{explain, status_code};
use podmonitor_recording::Target;
use podmonitor_recording::event::PodIdentity;
use podmonitor_recording::kernel::{KernelReading, KernelRow};
use tokio::net::TcpStream;
use tokio::time::timeout;

/// A network policy drops packets without an answer.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
/// The agent ends a batch every 5 s, even an empty one.
const LONGEST_SILENCE: Duration = Duration::from_secs(15);
const LARGEST_BATCH: usize = 1000;
const LONGEST_LINE: usize = 4096;

/// The reason of the condition `KernelReadings`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum KernelState {
    Streaming,
    NoAgent,
    AgentUnreachable,
    /// The collector's pod has no token for the agent, and a running pod cannot be given one.
    RestartRequired,
}

/// With the condition's message.
pub type KernelStatus = (KernelState, String);

/// All that it takes to open a stream.
#[derive(Clone)]
pub struct Endpoint {
    pub client: Client,
    pub token_file: PathBuf,
    pub port: u16,
    pub target: Target,
    pub pod: PodIdentity,
}

#[derive(Debug, Default)]
pub struct Batch {
    /// Each with its container's name.
    pub readings: Vec<(String, KernelReading)>,
    /// The agent had no more for now.
    pub is_caught_up: bool,
    /// The agent will have no more of this pod.
    pub is_last: bool,
}

pub struct Connection {
    body: Incoming,
    target: Target,
    /// What has arrived and is in no batch yet. If the stream is cut, the row that it ends with is never used.
    unread: Vec<u8>,
}

impl Endpoint {
    /// `after` says which readings the collector has, so that the agent need not send them again.
    pub async fn connect(self, after: String) -> Result<Connection, KernelStatus> {
        let address = self.find().await?;
        let Ok(token) = std::fs::read_to_string(&self.token_file) else {
            let message = "this collector's pod has no token for the node agent. Copy out a recording that is on an \
                           emptyDir, then delete the pod";
            return Err((KernelState::RestartRequired, message.to_owned()));
        };
        let path = agent::stream_path(&self.target.namespace, &self.target.pod, &self.pod.uid);
        match request(address, &format!("{path}?after={after}"), token.trim()).await {
            Ok(body) => Ok(Connection { body, target: self.target, unread: Vec::new() }),
            Err(cause) => Err(self.unreachable(&cause)),
        }
    }

    pub fn unreachable(&self, cause: &str) -> KernelStatus {
        let message =
            format!("cannot read from the agent on node {}, and will keep trying: {cause}", self.pod.node);
        (KernelState::AgentUnreachable, message)
    }

    /// It asks the API server, so it needs neither DNS nor the operator.
    async fn find(&self) -> Result<SocketAddr, KernelStatus> {
        let node = &self.pod.node;
        // The API server answers version 0 from its cache, where pods are indexed by node.
        let params =
            ListParams::default().labels(POD_SELECTOR).fields(&format!("spec.nodeName={node}")).match_any();
        let pods = match Api::<Pod>::namespaced(self.client.clone(), AGENT).list(&params).await {
            Ok(list) => list.items,
            // The right to list them is installed with the agent.
            Err(error) if status_code(&error) == Some(403) => Vec::new(),
            Err(error) => return Err(self.unreachable(&format!("cannot look for it: {}", explain(&error)))),
        };
        if pods.is_empty() {
            let message = format!(
                "node {node} has no agent. It would add the peaks between samples, throttling and killed processes; \
                 `kubectl apply -k deploy/agent` installs it"
            );
            return Err((KernelState::NoAgent, message));
        }
        let running = pods.iter().filter(|pod| pod.status.phase == "Running");
        let agent = running.min_by_key(|pod| pod.metadata.deletion_timestamp.is_some());
        let ip = agent.and_then(|pod| pod.status.ip.as_ref()?.parse().ok());
        let stopped = || self.unreachable(&format!("it is not running; see `kubectl get pods -n {AGENT}`"));
        ip.map(|ip| SocketAddr::new(ip, self.port)).ok_or_else(stopped)
    }
}

/// It connects directly, since the token must not pass through a proxy.
async fn request(address: SocketAddr, path: &str, token: &str) -> Result<Incoming, String> {
    let socket = timeout(CONNECT_TIMEOUT, TcpStream::connect(address)).await.map_err(|_| {
        format!("{address} does not answer; a NetworkPolicy must allow port {PORT} of the namespace {AGENT}")
    })?;
    let exchange = async {
        let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(socket?)).await?;
        tokio::spawn(connection);
        let request = Request::get(path).header(HOST, address.to_string());
        let request = request.header(AUTHORIZATION, format!("Bearer {token}")).body(String::new())?;
        anyhow::Ok(sender.send_request(request).await?)
    };
    match timeout(LONGEST_SILENCE, exchange).await {
        Ok(Ok(response)) if response.status() == StatusCode::OK => Ok(response.into_body()),
        Ok(Ok(response)) => Err(format!("it answers {}; see its log", response.status())),
        Ok(Err(error)) => Err(explain(&*error)),
        Err(_) => Err("it does not answer".to_owned()),
    }
}

impl Connection {
    /// `None` once the stream has ended, failed or gone silent.
    pub async fn next_batch(&mut self) -> Option<Batch> {
        let mut batch = Batch::default();
        while !take_lines(&mut self.unread, &self.target, &mut batch) {
            let frame = timeout(LONGEST_SILENCE, self.body.frame()).await.ok()??.ok()?;
            if self.unread.len() > LONGEST_LINE {
                return None;
            }
            self.unread.extend(frame.into_data().unwrap_or_default());
        }
        Some(batch)
    }
}

/// Moves complete lines into the batch, and returns whether that is complete. What is not a row of the target is
/// skipped: the header, or anything that a later agent adds.
fn take_lines(unread: &mut Vec<u8>, target: &Target, batch: &mut Batch) -> bool {
    let is_complete = |batch: &Batch| batch.is_caught_up || batch.readings.len() >= LARGEST_BATCH;
    let mut taken = 0;
    for line in unread.split_inclusive(|byte| *byte == b'\n') {
        let Some(text) = line.strip_suffix(b"\n").filter(|_| !is_complete(batch)) else { break };
        taken += line.len();
        let text = str::from_utf8(text).unwrap_or_default();
        batch.is_last = text == END_OF_POD;
        batch.is_caught_up = batch.is_last || text == END_OF_BATCH;
        let row = KernelRow::from_cells(&mut text.split(',')).filter(|row| {
            (row.namespace, row.pod) == (&target.namespace, &target.pod) && names::is_label(row.container)
        });
        batch.readings.extend(row.map(|row| (row.container.to_owned(), row.reading)));
    }
    unread.drain(..taken);
    is_complete(batch)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stream_cut_anywhere_gives_only_whole_rows_of_the_target() {
        let row = |pod, second| {
            format!("2026-12-25T09:00:0{second}Z,shop,{pod},app,1,,,,,,,,4096,,,,,,,,read,new\n")
        };
        let stream =
            ["timestamp,namespace\n".to_owned(), row("web", 1), row("db", 2), row("web", 3), "#\n".into()];
        let target = Target { namespace: "shop".into(), pod: "web".into() };
        let ends = [stream[..2].concat().len(), stream[..4].concat().len()];
        let stream = stream.concat().into_bytes();
        for cut in 0..stream.len() {
            let (mut unread, mut batch) = (stream[..cut].to_vec(), Batch::default());
            assert!(!take_lines(&mut unread, &target, &mut batch));
            assert_eq!(batch.readings.len(), ends.iter().filter(|end| **end <= cut).count(), "{cut}");
            unread.extend(&stream[cut..]);
            assert!(take_lines(&mut unread, &target, &mut batch) && batch.readings.len() == 2);
        }
    }
}
