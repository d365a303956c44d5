//! Reads incidents that `kubectl get pmi -o yaml` or `-o json` saved.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use podmonitor_recording::text::printable;

use super::incidents::{self, Incident};
use crate::saved;

const HOW: &str = "save it with `kubectl get pmi NAME -o yaml`";

/// Oldest first.
pub fn read(path: &Path, warnings: &mut Vec<String>) -> Result<Vec<Incident>> {
    let name = path.display();
    let mut stored = Vec::new();
    for object in saved::objects(path, "PodIncidents", HOW)? {
        let kind = printable(object["kind"].as_str().unwrap_or_default());
        ensure!(kind == "PodIncident", "{name} holds a {kind}, and not a PodIncident; {HOW}");
        stored.push(
            serde_json::from_value(object)
                .with_context(|| format!("an incident in {name} has damaged metadata; {HOW}"))?,
        );
    }
    let (is_empty, incidents) = (stored.is_empty(), incidents::readable(stored, warnings));
    ensure!(is_empty || !incidents.is_empty(), "no incident in {name} can be read; {HOW}");
    Ok(incidents)
}
