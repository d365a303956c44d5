//! Follows owner references upward, through kinds that the operator has no code for.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::{DynamicObject, GroupVersionKind};
use kube::{Api, Client};
use parking_lot::Mutex;
use podmonitor_api::set::TargetRef;
use podmonitor_client::status_code;
use podmonitor_recording::object_name::group;

use crate::kinds::discover;

pub const FRESH_FOR: Duration = Duration::from_secs(30);
/// Anyone who can make an object can give it any owners, so the search has an end.
const MOST_OWNERS: usize = 64;

/// Whether a pod is a set's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Match {
    Yes,
    No,
    /// One of the pod's owners is of this resource, which the operator may not read.
    Unknown(String),
}

/// An object's own owners, or the right that it would take to read them.
type Lookup = Result<Vec<OwnerReference>, String>;

pub struct Owners {
    client: Client,
    /// By namespace and UID.
    known: Mutex<HashMap<(String, String), (Instant, Lookup)>>,
}

impl Owners {
    pub fn new(client: Client) -> Self {
        Self { client, known: Mutex::default() }
    }

    pub async fn lead_to(
        &self,
        target: &TargetRef,
        namespace: &str,
        owners: &[OwnerReference],
    ) -> kube::Result<Match> {
        let (mut ahead, mut visited, mut matches) = (owners.to_vec(), HashSet::new(), Match::No);
        while visited.len() < MOST_OWNERS {
            if ahead.iter().any(|owner| target.is(&owner.api_version, &owner.kind, &owner.name)) {
                return Ok(Match::Yes);
            }
            let Some(owner) = ahead.pop() else { break };
            if visited.insert(owner.uid.clone()) {
                match self.owners_of(namespace, &owner).await? {
                    Ok(further) => ahead.extend(further),
                    Err(right) => matches = Match::Unknown(right),
                }
            }
        }
        Ok(matches)
    }

    pub fn forget(&self) {
        *self.known.lock() = HashMap::new();
    }

    async fn owners_of(&self, namespace: &str, owner: &OwnerReference) -> kube::Result<Lookup> {
        let key = (namespace.to_owned(), owner.uid.clone());
        if let Some((_, lookup)) = self.known.lock().get(&key).filter(|(read, _)| read.elapsed() < FRESH_FOR)
        {
            return Ok(lookup.clone());
        }
        let lookup = self.read(namespace, owner).await?;
        let mut known = self.known.lock();
        known.retain(|_, (read, _)| read.elapsed() < FRESH_FOR);
        known.insert(key, (Instant::now(), lookup.clone()));
        Ok(lookup)
    }

    async fn read(&self, namespace: &str, owner: &OwnerReference) -> kube::Result<Lookup> {
        let version = owner.api_version.rsplit('/').next().unwrap_or_default();
        let kind = GroupVersionKind::gvk(group(&owner.api_version), version, &owner.kind);
        let is_plain =
            |word: &&str| word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-:_".contains(&byte));
        if ![&*kind.group, version, &owner.name].iter().all(is_plain) {
            return Ok(Ok(Vec::new()));
        }
        // What is not namespaced, such as a static pod's Node, has no namespaced owners.
        let Some(resource) = discover(&self.client, &kind).await? else {
            return Ok(Ok(Vec::new()));
        };
        let api = Api::<DynamicObject>::namespaced_with(self.client.clone(), namespace, &resource);
        match api.get_metadata_opt(&owner.name).await {
            Ok(Some(found)) if found.metadata.uid.as_ref() == Some(&owner.uid) => {
                Ok(Ok(found.metadata.owner_references.unwrap_or_default()))
            }
            Ok(_) => Ok(Ok(Vec::new())),
            Err(error) if status_code(&error) == Some(403) => {
                Ok(Err(format!("{}.{}", resource.plural, resource.group).trim_end_matches('.').to_owned()))
            }
            Err(error) => Err(error),
        }
    }
}
