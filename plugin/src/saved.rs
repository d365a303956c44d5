//! Reads objects that `kubectl get -o yaml` or `-o json` saved.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use podmonitor_recording::Bytes;
use serde_json::Value;

/// The 5,000 incidents that a cluster keeps take at most half of this.
const LARGEST: Bytes = Bytes(256 << 20);
const MOST_NODES: usize = 8_000_000;

/// Each has a `kind`. `what` is a plural, and `how` says how to save them.
pub fn objects(path: &Path, what: &str, how: &str) -> Result<Vec<Value>> {
    let name = path.display();
    let mut bytes = Vec::new();
    File::open(path)
        .map(|file| DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file))
        .and_then(|text| text.take(LARGEST.0 + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {name}; name a file of {what}"))?;
    ensure!(
        bytes.len() as u64 <= LARGEST.0,
        "{name} is larger than {LARGEST}; save fewer {what} in one file"
    );
    // JSON is YAML too. The parser's own limits are for configuration files; those on depth and on aliases stay.
    let budget = serde_saphyr::budget! { max_events: MOST_NODES * 2, max_nodes: MOST_NODES, max_documents: MOST_NODES, max_total_scalar_bytes: 256 << 20 };
    let options = serde_saphyr::options! { budget: budget };
    let documents: Vec<Value> =
        serde_saphyr::from_multiple_with_options(&String::from_utf8_lossy(&bytes), options).map_err(
            |error| anyhow!("{name} is neither YAML nor JSON: {}; {how}", error.without_snippet()),
        )?;
    ensure!(!documents.is_empty(), "{name} is empty; {how}");
    let objects: Vec<_> = documents.into_iter().flat_map(items).collect();
    ensure!(
        objects.iter().all(|it| it["kind"].is_string()),
        "{name} holds something without a `kind`, and so no {what}; {how}"
    );
    Ok(objects)
}

/// The objects of a list, or else the document itself.
fn items(mut document: Value) -> Vec<Value> {
    match document.get_mut("items") {
        Some(Value::Array(items)) => std::mem::take(items),
        _ => vec![document],
    }
}
