//! Gives an annotated container more memory before the kernel kills it, by resizing its pod in place.
//!
//! [`plan`] decides from the store and does no I/O. [`act`] asks the API server, in a task for each step, so a slow one
//! holds up nothing. [`explain`] says in an incident why that did not help.

mod act;
mod explain;
mod plan;

use std::time::Duration;

pub use self::explain::explain;
pub use self::plan::VPA_ANNOTATIONS;
use crate::agent::Agent;

const WHILE_NEAR: Duration = Duration::from_millis(50);
const WHILE_ANNOTATED: Duration = Duration::from_millis(250);

pub async fn watch(agent: &'static Agent) {
    agent.store.update(|store, _| store.is_rescuing = true);
    let mut news = agent.store.subscribe();
    loop {
        let mut pause = Duration::MAX;
        agent.store.update(|store, now| {
            for (uid, entry) in
                store.pods.iter_mut().filter(|(_, it)| it.ceilings.is_some() || !it.rescues.is_empty())
            {
                pause = pause.min(if plan::is_near(entry) { WHILE_NEAR } else { WHILE_ANNOTATED });
                for task in plan::tasks(entry, now) {
                    tokio::spawn(act::on(agent, uid.clone(), task));
                }
            }
        });
        // Without an annotated pod it has nothing to do until a pod changes.
        if pause != Duration::MAX || news.changed().await.is_err() {
            tokio::time::sleep(pause.min(WHILE_ANNOTATED)).await;
        }
    }
}
