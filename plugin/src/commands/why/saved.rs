//! Reads incidents that `kubectl get pmi -o yaml` or `-o json` saved.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use podmonitor_recording::Bytes;
use serde_json::Value;

use super::incidents::{self, Incident};

/// The 400 incidents that a namespace can hold take a third of this.
const LARGEST: Bytes = Bytes(32 << 20);
const HOW: &str = "save it with `kubectl get pmi NAME -o yaml`";

/// Oldest first.
pub fn read(path: &Path, warnings: &mut Vec<String>) -> Result<Vec<Incident>> {
    let (name, mut bytes) = (path.display(), Vec::new());
    File::open(path)
        .map(|file| DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file))
        .and_then(|text| text.take(LARGEST.0 + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {name}; name a file of incidents"))?;
    ensure!(
        bytes.len() as u64 <= LARGEST.0,
        "{name} is larger than {LARGEST}; save fewer incidents in one file"
    );
    // JSON is YAML too.
    let documents: Vec<Value> = serde_saphyr::from_multiple(&String::from_utf8_lossy(&bytes))
        .map_err(|error| anyhow!("{name} is neither YAML nor JSON: {}; {HOW}", error.without_snippet()))?;
    ensure!(!documents.is_empty(), "{name} is empty; {HOW}");
    let mut stored = Vec::new();
    for object in documents.into_iter().flat_map(items) {
        match object["kind"].as_str() {
            Some("PodIncident") => stored.push(
                serde_json::from_value(object)
                    .with_context(|| format!("an incident in {name} has damaged metadata; {HOW}"))?,
            ),
            Some(kind) => bail!("{name} holds a {kind}, and not a PodIncident; {HOW}"),
            None => bail!("{name} holds something without a `kind`, and so no PodIncident; {HOW}"),
        }
    }
    let (is_empty, incidents) = (stored.is_empty(), incidents::readable(stored, warnings));
    ensure!(is_empty || !incidents.is_empty(), "no incident in {name} can be read; {HOW}");
    Ok(incidents)
}

/// The objects of a list, or else the document itself.
fn items(mut document: Value) -> Vec<Value> {
    match document.get_mut("items") {
        Some(Value::Array(items)) => std::mem::take(items),
        _ => vec![document],
    }
}
