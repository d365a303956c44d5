//! Which monitors or sets to reconcile when an object changes.

use std::convert::Infallible;

use futures::{Stream, StreamExt, stream};
use kube::runtime::reflector::{ObjectRef, Store};
use kube::{Resource, ResourceExt};
use podmonitor_api::names::MONITOR_ANNOTATION;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use crate::metadata::Metadata;
use crate::reflector::Change;

enum Trigger {
    One { namespace: String, name: String },
    Namespace(String),
    All,
}

#[derive(Clone)]
pub struct Triggers(UnboundedSender<Trigger>);

pub struct Queue(UnboundedReceiver<Trigger>);

impl Triggers {
    pub fn new() -> (Self, Queue) {
        let (sender, receiver) = unbounded_channel();
        (Self(sender), Queue(receiver))
    }

    /// For the kind that the controller reconciles.
    pub fn own<K: Resource>(&self, change: &Change<'_, K>) {
        self.send(change, |object, namespace| Some(Trigger::One { namespace, name: object.name_any() }));
    }

    pub fn all_in(&self, namespace: String) {
        let _ = self.0.send(Trigger::Namespace(namespace));
    }

    /// For a child of a monitor. A retained claim has no owner, so the annotation comes first.
    pub fn child<K: Resource>(&self, change: &Change<'_, K>) {
        self.send(change, |child, namespace| {
            let name =
                child.annotation(MONITOR_ANNOTATION).or(child.monitor().map(|owner| owner.name.as_str()))?;
            Some(Trigger::One { namespace, name: name.to_owned() })
        });
    }

    /// For an object that affects all monitors or sets of its namespace.
    pub fn namespace<K: Resource>(&self, change: &Change<'_, K>) {
        self.send(change, |_, namespace| Some(Trigger::Namespace(namespace)));
    }

    fn send<K: Resource>(&self, change: &Change<'_, K>, of: impl Fn(&K, String) -> Option<Trigger>) {
        let trigger = match change {
            Change::Applied(object) | Change::Deleted(object) => {
                of(object, object.meta().namespace.clone().unwrap_or_default())
            }
            Change::Relisted => Some(Trigger::All),
        };
        // The queue is closed only when the operator is stopping.
        let _ = trigger.map(|trigger| self.0.send(trigger));
    }
}

impl Queue {
    pub fn requests<K>(mut self, store: Store<K>) -> impl Stream<Item = Result<ObjectRef<K>, Infallible>>
    where
        K: Resource<DynamicType = ()> + Clone + Send + Sync + 'static,
    {
        stream::poll_fn(move |context| self.0.poll_recv(context)).flat_map(move |trigger| {
            let many = match trigger {
                Trigger::One { namespace, name } => {
                    return stream::iter([Ok(ObjectRef::new(&name).within(&namespace))]).boxed();
                }
                Trigger::Namespace(namespace) => {
                    store.state_filter(|object| object.meta().namespace.as_ref() == Some(&namespace))
                }
                Trigger::All => store.state(),
            };
            stream::iter(many).map(|object| Ok(ObjectRef::from_obj(&*object))).boxed()
        })
    }
}
