//! A port-forward to one node's agent.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::StreamExt;
use itertools::Itertools;
use kube::api::{ListParams, Portforwarder};
use kube::{Api, Client};
use podmonitor_analysis::Key;
use podmonitor_analysis::kernel::sort_by_run;
use podmonitor_analysis::live::Trouble;
use podmonitor_api::agent::{AGENT, LIVE_PORT, LIVE_ROLE, POD_SELECTOR};
use podmonitor_client::live::{Ask, Frame, Reply};
use podmonitor_client::pod::Pod;
use podmonitor_client::{explain, status_code};
use podmonitor_recording::kernel::{KernelReading, KernelRow};
use podmonitor_recording::text::printable;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::time::timeout;

/// Each takes a connection through the API server.
pub const MOST_NODES: usize = 50;
const PATIENCE: Duration = Duration::from_secs(5);
const LONGEST_REPLY: u64 = 32 << 20;

/// Why a node gives no readings. It shows as words that follow a colon.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Lack {
    #[error(
        "you may not reach the node agent. If it is installed, this grants that: \
         `kubectl create rolebinding live-NAME -n {AGENT} --role {LIVE_ROLE} --user NAME`"
    )]
    Forbidden,
    #[error(
        "no node agent runs there. `kubectl apply -k deploy/agent`, or Helm's `--set agent.enabled=true`, adds it"
    )]
    NoAgent,
    #[error("its agent does not answer: {0}")]
    Silent(String),
}

impl From<kube::Error> for Lack {
    fn from(error: kube::Error) -> Self {
        let is_refused = matches!(&error, kube::Error::UpgradeConnection(kube::client::UpgradeConnectionError::ProtocolSwitch(code)) if code.as_u16() == 403);
        if is_refused || status_code(&error) == Some(403) {
            Self::Forbidden
        } else {
            Self::Silent(explain(&error))
        }
    }
}

trait Socket: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Socket for T {}

pub struct Link {
    socket: BufReader<Box<dyn Socket>>,
    forwarder: Portforwarder,
}

async fn in_time<T>(patience: Duration, work: impl Future<Output = Result<T, Lack>>) -> Result<T, Lack> {
    timeout(patience, work)
        .await
        .map_err(|_| Lack::Silent(format!("nothing came in {}s", patience.as_secs())))?
}

impl Link {
    pub async fn open(client: &Client, node: &str) -> Result<Self, Lack> {
        let api = Api::<k8s_openapi::api::core::v1::Pod>::namespaced(client.clone(), AGENT);
        let on_node = ListParams::default()
            .labels(POD_SELECTOR)
            .fields(&format!("spec.nodeName={node},status.phase=Running"));
        in_time(PATIENCE, async {
            let agents = api.list_metadata(&on_node.match_any()).await?.items;
            let name = agents
                .into_iter()
                .max_by_key(|it| it.metadata.creation_timestamp.clone())
                .and_then(|it| it.metadata.name);
            let mut forwarder = api.portforward(&name.ok_or(Lack::NoAgent)?, &[LIVE_PORT]).await?;
            let socket: Box<dyn Socket> = Box::new(forwarder.take_stream(LIVE_PORT).ok_or(Lack::NoAgent)?);
            Ok(Self { socket: BufReader::new(socket), forwarder })
        })
        .await
    }

    async fn ask(&mut self, ask: &Ask) -> Result<Reply, Lack> {
        let mut line = Vec::new();
        let exchange = async {
            self.socket.write_all(&[serde_json::to_vec(ask)?, vec![b'\n']].concat()).await?;
            (&mut self.socket).take(LONGEST_REPLY).read_until(b'\n', &mut line).await
        };
        in_time(PATIENCE, async { exchange.await.map_err(|error| Lack::Silent(explain(&error))) }).await?;
        match serde_json::from_slice(&line) {
            Ok(Reply::Refused(reason)) => Err(Lack::Silent(printable(&reason))),
            Ok(reply) => Ok(reply),
            Err(_) => Err(Lack::Silent("it hung up, as one of an older version does".to_owned())),
        }
    }

    /// All text in it is safe to print.
    pub async fn frame(&mut self, ask: &Ask) -> Result<Frame, Lack> {
        let Reply::Frame(mut frame) = self.ask(ask).await? else { return Ok(Frame::default()) };
        let clean = |text: &mut String| *text = printable(text);
        for row in &mut frame.rows {
            let Key { namespace, pod, container } = &mut row.key;
            let reasons = row
                .troubles
                .iter_mut()
                .filter_map(|it| if let Trouble::Waiting(reason) = it { Some(reason) } else { None });
            [namespace, pod, container, &mut row.workload.kind, &mut row.workload.name]
                .into_iter()
                .chain(reasons)
                .for_each(clean);
        }
        if let Some(detail) = &mut frame.detail {
            detail
                .processes
                .iter_mut()
                .map(|it| &mut it.1)
                .chain(detail.deaths.iter_mut().map(|it| &mut it.1))
                .for_each(clean);
        }
        Ok(frame)
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.forwarder.abort();
    }
}

fn by_node<'a>(pods: &[&'a Pod]) -> impl Iterator<Item = (&'a str, Vec<&'a Pod>)> + use<'a> {
    let placed = pods.iter().copied().filter(|it| !it.spec.node_name.is_empty());
    placed.into_group_map_by(|it| &*it.spec.node_name).into_iter().sorted_by_key(|(node, _)| *node)
}

/// The present frame of each of the first nodes of these pods.
pub async fn frames(
    client: &Client,
    pods: &[&Pod],
    namespace: Option<&str>,
    patience: Duration,
) -> Vec<Result<Frame, Lack>> {
    let ask = &Ask::Frame { namespace: namespace.map(str::to_owned), millis_ago: 0, detail_of: None };
    let of_node =
        async |(node, _)| in_time(patience, async { Link::open(client, node).await?.frame(ask).await }).await;
    futures::future::join_all(by_node(pods).take(MOST_NODES).map(of_node)).await
}

/// All that their agents hold of these pods, and the nodes that gave none.
pub async fn readings(
    client: &Client,
    pods: &[&Pod],
) -> (BTreeMap<Key, Vec<KernelReading>>, Vec<(String, Lack)>) {
    let of_node = async |(node, pods): (&str, Vec<&Pod>)| {
        let read = async {
            let (mut link, mut all) = (Link::open(client, node).await?, Vec::new());
            for pod in pods {
                let ask = Ask::Readings {
                    namespace: pod.namespace().to_owned(),
                    pod: pod.name().to_owned(),
                    uid: pod.uid().to_owned(),
                };
                let Reply::Readings(text) = link.ask(&ask).await? else { continue };
                let rows = text.lines().filter_map(|line| KernelRow::parse(line.as_bytes()));
                all.extend(
                    rows.map(|row| (row.container, row.reading))
                        .into_group_map()
                        .into_iter()
                        .map(|(name, readings)| (pod.key(name), readings)),
                );
            }
            Ok(all)
        };
        read.await.map_err(|lack| (printable(node), lack))
    };
    let each: Vec<_> = futures::stream::iter(by_node(pods)).map(of_node).buffered(MOST_NODES).collect().await;
    let (found, lacks): (Vec<_>, Vec<_>) = each.into_iter().partition_result();
    let mut readings: BTreeMap<_, _> = found.into_iter().flatten().collect();
    readings.values_mut().for_each(sort_by_run);
    (readings, lacks)
}
