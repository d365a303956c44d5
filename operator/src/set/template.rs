//! The spec that a set's template gives one of its monitors.

use podmonitor_api::settings::quantity;
use podmonitor_api::{ReclaimPolicy, StorageSpec, Template};

pub fn for_new(template: &Template) -> Template {
    let mut spec = template.clone();
    if let Some(storage) = &mut spec.storage {
        // Claims default to Delete, or each run of a CronJob would leave one behind.
        let default = if storage.size.is_some() { ReclaimPolicy::Delete } else { ReclaimPolicy::Retain };
        storage.reclaim_policy.get_or_insert(default);
    }
    spec
}

/// What the API server would refuse to change stays as it is.
pub fn for_existing(template: &Template, existing: &Template) -> Template {
    let spec = for_new(template);
    let storage = match (existing.storage.clone(), &spec.storage) {
        (Some(old @ StorageSpec { size: Some(_), .. }), Some(new @ StorageSpec { size: Some(_), .. })) => {
            let sizes = new.size.clone().into_iter().chain(old.size.clone());
            Some(StorageSpec {
                size: sizes.max_by_key(|size| quantity(&size.0)),
                reclaim_policy: new.reclaim_policy,
                ..old
            })
        }
        (old, _) => old,
    };
    Template { storage, ..spec }
}
