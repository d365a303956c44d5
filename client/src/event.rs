//! Publishes Kubernetes Events.
//!
//! kube's `Recorder` merges Events that differ only in their note and does not cut a note to the API's limit,
//! so they are made here. An Event's name comes from what happened, so publishing it twice makes one Event.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference};
use kube::api::{ObjectMeta, PostParams};
use kube::{Api, Client};
use podmonitor_api::agent::VALID_UNTIL_ANNOTATION;
use podmonitor_api::conditions::whole_seconds;
use podmonitor_api::names;

use crate::failure::allowing;

const LONGEST_MESSAGE: usize = 1024;

/// An Event that is yet to be published.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NewEvent {
    pub warning: bool,
    pub reason: &'static str,
    pub message: String,
    /// What sets this occurrence apart from others with the same reason and message.
    pub occasion: String,
    /// For a forecast, when it will have passed.
    pub valid_until: Option<Timestamp>,
}

impl NewEvent {
    pub fn normal(reason: &'static str, message: String, occasion: impl Into<String>) -> Self {
        Self { warning: false, reason, message, occasion: occasion.into(), valid_until: None }
    }

    pub fn warning(reason: &'static str, message: String, occasion: impl Into<String>) -> Self {
        Self { warning: true, ..Self::normal(reason, message, occasion) }
    }

    pub async fn publish(
        &self,
        client: &Client,
        reporter: &str,
        about: &ObjectReference,
    ) -> kube::Result<()> {
        let api = Api::namespaced(client.clone(), about.namespace.as_deref().unwrap_or_default());
        allowing(409, api.create(&PostParams::default(), &self.event(reporter, about)).await).map(drop)
    }

    fn event(&self, reporter: &str, about: &ObjectReference) -> Event {
        let identity = [about.uid.as_deref().unwrap_or_default(), self.reason, &self.message, &self.occasion];
        let name = names::with_hash(about.name.as_deref().unwrap_or_default(), &identity.join("/"), 200);
        let now = Some(whole_seconds(Timestamp::now()));
        let annotations =
            self.valid_until.map(|time| [(VALID_UNTIL_ANNOTATION.to_owned(), format!("{time:.0}"))].into());
        Event {
            metadata: ObjectMeta { name: Some(name), annotations, ..ObjectMeta::default() },
            involved_object: about.clone(),
            type_: Some(if self.warning { "Warning" } else { "Normal" }.to_owned()),
            reason: Some(self.reason.to_owned()),
            message: Some(self.message[..self.message.floor_char_boundary(LONGEST_MESSAGE)].to_owned()),
            source: Some(EventSource { component: Some(reporter.to_owned()), host: None }),
            reporting_component: Some(reporter.to_owned()),
            first_timestamp: now.clone(),
            last_timestamp: now,
            count: Some(1),
            ..Event::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_same_event_gets_the_same_name_and_a_long_message_is_cut() {
        let about = ObjectReference { name: Some("w".repeat(253)), ..ObjectReference::default() };
        let event =
            |occasion| NewEvent::warning("OOMKilled", "é".repeat(2000), occasion).event("test", &about);
        assert_eq!(event("a").metadata.name, event("a").metadata.name);
        assert_ne!(event("a").metadata.name, event("b").metadata.name);
        assert!(names::is_subdomain(&event("a").metadata.name.unwrap()));
        assert_eq!(event("a").message.unwrap().len(), LONGEST_MESSAGE);
    }
}
