//! Which monitors to reconcile when an object changes.

use std::convert::Infallible;

use futures::{Stream, StreamExt, stream};
use kube::Resource;
use kube::runtime::reflector::{ObjectRef, Store};
use podmonitor_api::StoredMonitor;
use podmonitor_api::names::MONITOR_ANNOTATION;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use crate::cache::Change;
use crate::children::Metadata;

enum Trigger {
    One { namespace: String, name: String },
    Namespace(String),
    All,
}

pub struct Triggers(UnboundedSender<Trigger>);

pub struct Queue(UnboundedReceiver<Trigger>);

impl Triggers {
    pub fn new() -> (Self, Queue) {
        let (sender, receiver) = unbounded_channel();
        (Self(sender), Queue(receiver))
    }

    pub fn monitor(&self, change: &Change<'_, StoredMonitor>) {
        self.send(change, |monitor, namespace| {
            Some(Trigger::One { namespace, name: monitor.name().to_owned() })
        });
    }

    /// A retained claim has no owner, so the annotation comes first.
    pub fn child<K: Resource>(&self, change: &Change<'_, K>) {
        self.send(change, |child, namespace| {
            let name =
                child.annotation(MONITOR_ANNOTATION).or(child.monitor().map(|owner| owner.name.as_str()))?;
            Some(Trigger::One { namespace, name: name.to_owned() })
        });
    }

    /// For what all the monitors of a namespace share.
    pub fn namespace<K: Resource>(&self, change: &Change<'_, K>) {
        self.send(change, |_, namespace| Some(Trigger::Namespace(namespace)));
    }

    fn send<K: Resource>(&self, change: &Change<'_, K>, of: impl Fn(&K, String) -> Option<Trigger>) {
        let trigger = match change {
            Change::Applied(object) | Change::Deleted(object) => {
                of(object, object.meta().namespace.clone().unwrap_or_default())
            }
            Change::Anything => Some(Trigger::All),
        };
        // The queue is closed only when the operator is stopping.
        let _ = trigger.map(|trigger| self.0.send(trigger));
    }
}

impl Queue {
    pub fn requests(
        mut self,
        monitors: Store<StoredMonitor>,
    ) -> impl Stream<Item = Result<ObjectRef<StoredMonitor>, Infallible>> {
        let reference = |namespace: &str, name: &str| Ok(ObjectRef::new(name).within(namespace));
        stream::poll_fn(move |context| self.0.poll_recv(context)).flat_map(move |trigger| {
            let many = match trigger {
                Trigger::One { namespace, name } => {
                    return stream::iter([reference(&namespace, &name)]).boxed();
                }
                Trigger::Namespace(namespace) => {
                    monitors.state_filter(|monitor| monitor.namespace() == namespace)
                }
                Trigger::All => monitors.state(),
            };
            stream::iter(many).map(move |monitor| reference(monitor.namespace(), monitor.name())).boxed()
        })
    }
}
