//! The versions that a container has run, and the resources that it had. The doc comments of the fields are what
//! `kubectl explain` shows.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::day::Unknown;

/// Of the versions, and of the sets of resources.
pub const KEPT_CHANGES: usize = 4;

/// One image, command, list of arguments and set of variables.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Version {
    /// A hash of those.
    #[schemars(length(max = 16))]
    pub id: String,
    /// When it was first read.
    #[schemars(with = "String", length(max = 32))]
    pub first_seen: Timestamp,
    /// When it was last read.
    #[schemars(with = "String", length(max = 32))]
    pub last_seen: Timestamp,
    /// The time for which it was read, added up over the pods.
    pub seconds: u64,
    /// Its runs that completed.
    pub runs: u64,
    #[serde(flatten)]
    #[schemars(skip)]
    pub unknown: Unknown,
}

/// One set of requests and limits, in nanocores and bytes.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct InForce {
    /// Absent if it had none.
    pub cpu_request: Option<u64>,
    /// Absent if it had none.
    pub cpu_limit: Option<u64>,
    /// Absent if it had none.
    pub memory_request: Option<u64>,
    /// Absent if it had none.
    pub memory_limit: Option<u64>,
    /// When a pod first had them.
    #[schemars(with = "String", length(max = 32))]
    pub first_seen: Timestamp,
    /// When a pod last had them.
    #[schemars(with = "String", length(max = 32))]
    pub last_seen: Timestamp,
    /// When it last died with them.
    #[schemars(with = "Option<String>", length(max = 32))]
    pub died: Option<Timestamp>,
    /// The cause of that death.
    #[schemars(length(max = 32))]
    pub cause: Option<String>,
    #[serde(flatten)]
    #[schemars(skip)]
    pub unknown: Unknown,
}

/// What held for a stretch of time.
pub trait Change: Clone {
    fn is_same(&self, other: &Self) -> bool;
    fn absorb(&mut self, other: &Self);
    fn last_seen(&self) -> Timestamp;

    /// Keeps those that were seen last, with the latest at the end.
    fn merge_all<'a>(all: &mut Vec<Self>, others: impl IntoIterator<Item = &'a Self>)
    where
        Self: 'a,
    {
        for other in others {
            match all.iter_mut().find(|known| known.is_same(other)) {
                Some(known) => known.absorb(other),
                None => all.push(other.clone()),
            }
        }
        all.sort_by_key(Self::last_seen);
        all.drain(..all.len().saturating_sub(KEPT_CHANGES));
    }
}

impl Change for Version {
    fn is_same(&self, other: &Self) -> bool {
        self.id == other.id
    }

    fn absorb(&mut self, other: &Self) {
        self.first_seen = self.first_seen.min(other.first_seen);
        self.last_seen = self.last_seen.max(other.last_seen);
        self.seconds = self.seconds.saturating_add(other.seconds);
        self.runs = self.runs.saturating_add(other.runs);
    }

    fn last_seen(&self) -> Timestamp {
        self.last_seen
    }
}

impl Change for InForce {
    fn is_same(&self, other: &Self) -> bool {
        let amounts = |it: &Self| [it.cpu_request, it.cpu_limit, it.memory_request, it.memory_limit];
        amounts(self) == amounts(other)
    }

    fn absorb(&mut self, other: &Self) {
        self.first_seen = self.first_seen.min(other.first_seen);
        self.last_seen = self.last_seen.max(other.last_seen);
        if other.died > self.died {
            (self.died, self.cause) = (other.died, other.cause.clone());
        }
    }

    fn last_seen(&self) -> Timestamp {
        self.last_seen
    }
}
