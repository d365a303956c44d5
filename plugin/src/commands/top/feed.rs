//! Keeps the model up to date. Each node has a task, so one that does not answer holds up no other.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use anyhow::{Result, bail};
use futures::StreamExt;
use futures::stream::BoxStream;
use jiff::Timestamp;
use kube::runtime::watcher::{Config, Event, watcher};
use kube::{Api, Client};
use podmonitor_analysis::{Key, Point};
use podmonitor_client::live::{Ask, Frame};
use podmonitor_client::pod::Pod;
use podmonitor_client::watch::{WatchFailure, persistent};
use podmonitor_recording::time::elapsed;
use tokio::sync::{mpsc, watch};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::model::{Extent, Model};
use crate::args::subject::{Scope, Subject};
use crate::live::{Lack, Link, samples};

const SAMPLE_PERIOD: Duration = Duration::from_secs(10);
const LONGEST_SAMPLING: Duration = Duration::from_secs(10);
/// How often the nodes to follow are chosen anew.
const REVIEW_PERIOD: Duration = Duration::from_secs(1);

/// The moment, unless that is now, and the container that is open.
type Want = (Option<Timestamp>, Option<Key>);

enum News {
    Frame(String, Result<Frame, Lack>),
    Samples(Result<HashMap<Key, Point>, String>),
}

pub struct Feed {
    pub model: Model,
    client: Client,
    pods: BoxStream<'static, Result<Event<Pod>, WatchFailure>>,
    want: watch::Sender<Want>,
    sender: mpsc::Sender<News>,
    news: mpsc::Receiver<News>,
    tasks: JoinSet<()>,
    nodes: BTreeMap<String, AbortHandle>,
    sampler: Option<AbortHandle>,
    review_at: Instant,
}

impl Feed {
    /// Lists the pods.
    pub async fn start(client: Client, extent: Extent) -> Result<Self> {
        let api = extent
            .namespace
            .as_ref()
            .map_or_else(|| Api::all(client.clone()), |it| Api::namespaced(client.clone(), it));
        let field_selector = match &extent.scope {
            Some(Scope::Node(node)) => Some(format!("spec.nodeName={node}")),
            Some(Scope::Subject(Subject::Pod(pod))) => Some(format!("metadata.name={pod}")),
            _ => None,
        };
        let config = Config { field_selector, ..Config::default().labels(&extent.labels).page_size(250) };
        let mut pods = persistent(move || watcher(api.clone(), config.clone()));
        let mut model = Model::new(extent);
        while let Some(event) = pods.next().await {
            match event {
                Ok(Event::InitApply(pod)) => model.update(&pod, false, Timestamp::now()),
                Ok(Event::InitDone) => break,
                Ok(_) => {}
                Err(failure) => bail!(
                    "cannot list pods: {}; choose a namespace of yours with -n, or see `kubectl pm doctor`",
                    failure.message
                ),
            }
        }
        let (sender, news) = mpsc::channel(1);
        let (want, tasks, nodes) = (watch::Sender::default(), JoinSet::new(), BTreeMap::new());
        let mut feed = Self {
            model,
            client,
            pods,
            want,
            sender,
            news,
            tasks,
            nodes,
            sampler: None,
            review_at: Instant::now(),
        };
        feed.review();
        Ok(feed)
    }

    pub fn want(&self, moment: Option<Timestamp>, opened: Option<Key>) {
        let new = (moment, opened);
        self.want.send_if_modified(|old| std::mem::replace(old, new.clone()) != new);
    }

    /// Until every node has answered or failed, and there are samples for those that failed.
    pub async fn complete(&mut self) {
        while self.model.nodes.values().any(Option::is_none)
            || (self.model.needs_samples() && self.model.samples.is_none())
        {
            self.next().await;
        }
    }

    /// Waits for the next change, and takes it in. It may be dropped meanwhile.
    pub async fn next(&mut self) {
        tokio::select! {
            Some(event) = self.pods.next() => match event {
                Ok(Event::Init) => self.model.doubt_all(Timestamp::now()),
                Ok(Event::InitApply(pod) | Event::Apply(pod)) => self.model.update(&pod, false, Timestamp::now()),
                Ok(Event::Delete(pod)) => self.model.update(&pod, true, Timestamp::now()),
                Ok(Event::InitDone) => self.model.watch_failure = None,
                Err(failure) => self.model.watch_failure = (!failure.is_expiry()).then_some(failure.message),
            },
            Some(news) = self.news.recv() => match news {
                News::Frame(node, frame) => {
                    self.review_at = if frame.is_err() { Instant::now() } else { self.review_at };
                    self.model.nodes.entry(node).and_modify(|state| *state = Some(frame));
                }
                News::Samples(samples) => self.model.samples = Some(samples),
            },
            () = sleep_until(self.review_at) => self.review(),
        }
    }

    fn review(&mut self) {
        self.review_at = Instant::now() + REVIEW_PERIOD;
        while self.tasks.try_join_next().is_some() {}
        let wanted = self.model.wanted_nodes(Timestamp::now());
        for (node, task) in self.nodes.extract_if(.., |node, _| !wanted.contains(node)) {
            task.abort();
            self.model.nodes.remove(&node);
        }
        let Extent { namespace, labels, .. } = self.model.extent.clone();
        for node in wanted {
            self.model.nodes.entry(node.clone()).or_default();
            self.nodes.entry(node).or_insert_with_key(|node| {
                self.tasks.spawn(follow(
                    self.client.clone(),
                    node.clone(),
                    namespace.clone(),
                    self.want.subscribe(),
                    self.sender.clone(),
                ))
            });
        }
        if self.model.needs_samples() {
            self.sampler.get_or_insert_with(|| {
                self.tasks.spawn(sample(self.client.clone(), namespace, labels, self.sender.clone()))
            });
        } else if let Some(task) = self.sampler.take() {
            task.abort();
            self.model.samples = None;
        }
    }
}

async fn follow(
    client: Client,
    node: String,
    namespace: Option<String>,
    mut want: watch::Receiver<Want>,
    news: mpsc::Sender<News>,
) {
    loop {
        let (mut has_answered, mut asked_at) = (false, Instant::now());
        let ask_on = async {
            let mut link = Link::open(&client, &node).await?;
            loop {
                let (moment, detail_of) = want.borrow_and_update().clone();
                let ago = moment.map_or(0, |it| elapsed(it, Timestamp::now()).as_millis().max(1));
                let ask = Ask::Frame {
                    namespace: namespace.clone(),
                    millis_ago: ago.try_into().unwrap_or(u32::MAX),
                    detail_of,
                };
                asked_at = Instant::now();
                let frame = link.frame(&ask).await?;
                // The past does not change, but the agent drops a viewer that asks for nothing.
                let pause = Duration::from_millis(if moment.is_some() {
                    10_000
                } else {
                    frame.millis_to_next.min(1000).into()
                });
                has_answered = true;
                let _ = news.send(News::Frame(node.clone(), Ok(frame))).await;
                let _ = timeout(pause, want.changed()).await;
            }
        };
        let Err::<std::convert::Infallible, Lack>(lack) = ask_on.await;
        // A connection that has worked, and now fails at once, may only have been idle for too long.
        if !has_answered || asked_at.elapsed() > REVIEW_PERIOD {
            let pause = Duration::from_secs(if matches!(lack, Lack::Silent(_)) { 3 } else { 30 });
            let _ = news.send(News::Frame(node.clone(), Err(lack))).await;
            sleep(pause).await;
        }
    }
}

async fn sample(client: Client, namespace: Option<String>, labels: String, news: mpsc::Sender<News>) {
    loop {
        let listed = timeout(LONGEST_SAMPLING, samples::list(&client, namespace.as_deref(), &labels)).await;
        let samples = listed.unwrap_or(Err("it does not answer".to_owned())).map(HashMap::from_iter);
        let _ = news.send(News::Samples(samples)).await;
        sleep(SAMPLE_PERIOD).await;
    }
}
