//! When a monitor or a set is reconciled: after a change that bears on it, and at a time that its last plan asked for.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures::channel::mpsc::{UnboundedReceiver, UnboundedSender};
use futures::{FutureExt, StreamExt, stream};
use jiff::Timestamp;
use kube::runtime::controller::{Action, Config, applier};
use kube::runtime::reflector::{ObjectRef, Store};
use kube::runtime::watcher::Event;
use kube::{Resource, ResourceExt};
use podmonitor_client::{Namespaced, explain};
use podmonitor_recording::time::elapsed;

use crate::context::Context;

pub enum Trigger {
    One { namespace: String, name: String },
    Namespace(String),
    All,
}

#[derive(Clone)]
pub struct Triggers(pub UnboundedSender<Trigger>);

impl Triggers {
    /// For a change that bears on one monitor or set of its namespace, whose name `named_by` gives.
    pub fn one<K: Resource>(&self, change: &Event<K>, named_by: fn(&K) -> Option<&str>) {
        match change {
            Event::Apply(object) | Event::Delete(object) => {
                let Some(name) = named_by(object) else { return };
                let namespace = object.namespace().unwrap_or_default();
                self.send(Trigger::One { namespace, name: name.to_owned() });
            }
            _ => self.send(Trigger::All),
        }
    }

    /// For a change that bears on all of its namespace.
    pub fn namespace<K: Resource>(&self, change: &Event<K>) {
        self.send(match change {
            Event::Apply(it) | Event::Delete(it) => Trigger::Namespace(it.namespace().unwrap_or_default()),
            _ => Trigger::All,
        });
    }

    pub fn send(&self, trigger: Trigger) {
        // The queue is closed only when the operator is stopping.
        let _ = self.0.unbounded_send(trigger);
    }
}

pub trait Controller {
    type Object: Namespaced;
    /// In the metrics.
    const NAME: &str;
    const DEBOUNCE: Duration;

    async fn reconcile(&self, object: &Self::Object) -> kube::Result<Requeue>;

    /// The wait after a reconcile that failed.
    fn next_retry(&self, object: &Self::Object) -> Duration;

    async fn run(&self, context: &Context, store: &Store<Self::Object>, queue: UnboundedReceiver<Trigger>) {
        let requests = queue.flat_map(|trigger| stream::iter(requests(trigger, store)));
        let reconcile = |object: Arc<Self::Object>, _| {
            let timed = async move { context.telemetry.time(Self::NAME, self.reconcile(&object)).await };
            timed.map(|outcome| Ok(outcome?.0.map_or(Action::await_change(), Action::requeue))).boxed_local()
        };
        let retry = |object: Arc<Self::Object>, error: &kube::Error, _| {
            let (namespace, name) = (object.namespace().unwrap_or_default(), object.name_any());
            let cause = explain(error);
            tracing::warn!(%namespace, %name, "cannot reconcile the {}, and will try again: {cause}", Self::NAME);
            Action::requeue(self.next_retry(&object))
        };
        let config = Config::default().concurrency(context.options.concurrency).debounce(Self::DEBOUNCE);
        let requests = requests.map(Ok::<_, Infallible>);
        applier(reconcile, retry, Arc::new(()), store.clone(), requests, config).for_each(async |_| {}).await;
    }
}

fn requests<K: Namespaced>(trigger: Trigger, store: &Store<K>) -> Vec<ObjectRef<K>> {
    let objects = match trigger {
        Trigger::One { namespace, name } => return vec![ObjectRef::new(&name).within(&namespace)],
        Trigger::Namespace(name) => store.state_filter(|it| it.meta().namespace.as_ref() == Some(&name)),
        Trigger::All => store.state(),
    };
    objects.iter().map(|object| ObjectRef::from_obj(&**object)).collect()
}

/// When to reconcile an object again, though nothing about it changes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Requeue(pub Option<Duration>);

impl Requeue {
    pub fn within(&mut self, wait: Duration) {
        self.0 = Some(self.0.map_or(wait, |sooner| sooner.min(wait)));
    }

    /// If it has not, the object is reconciled again once it has.
    pub fn has_come(&mut self, time: Timestamp, now: Timestamp) -> bool {
        if now < time {
            self.within(elapsed(now, time) + Duration::from_millis(100));
        }
        now >= time
    }
}
