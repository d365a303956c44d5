//! `backups`: which backups there are, and whether they are whole.

use std::collections::BTreeSet;

use anyhow::{Context, Result, anyhow, ensure};
use podmonitor_api::StoredMonitor;
use podmonitor_api::backup::S3Url;
use podmonitor_backup::{Backup, Bucket, Error, Manifest};
use podmonitor_recording::Bytes;
use podmonitor_recording::text::printable;

use crate::args::subject;
use crate::cluster::Cluster;
use crate::exit::Exit;
use crate::fetch::s3;
use crate::terminal;

#[derive(Debug, clap::Args)]
pub struct Options {
    /// A monitor, or an s3:// URL if the monitor is gone
    #[arg(value_name = "NAME")]
    name: String,

    /// Download each backup, and check every file's size, rows and SHA-256
    #[arg(long)]
    verify: bool,
}

pub fn run(cluster: &Cluster, options: &Options) -> Result<Exit> {
    let (mut lines, mut exit) = (String::new(), Exit::Success);
    let urls = backup_urls(cluster, &options.name)?;
    for url in &urls {
        let (bucket, backups) = s3::find(cluster, url)?;
        for backup in backups {
            let (state, manifest) = match cluster.wait(inspect(&bucket, &backup, options.verify))? {
                Ok(None) => ("Unfinished", None),
                Ok(manifest) => (if options.verify { "Verified" } else { "Stored" }, manifest),
                Err(damage @ Error::Damaged { .. }) => {
                    terminal::warn(&damage.to_string());
                    exit = Exit::Failure;
                    ("Damaged", None)
                }
                Err(other) => return Err(other.into()),
            };
            let rows = manifest.as_ref().map_or("-".to_owned(), |manifest| manifest.rows().to_string());
            let size = manifest.map_or("-".to_owned(), |manifest| Bytes(manifest.stored_bytes()).to_string());
            let url = printable(&bucket.url(&backup.folder));
            lines += &line(&backup.time.to_string(), state, &rows, &size, &url);
        }
    }
    if lines.is_empty() {
        let urls: Vec<_> = urls.iter().map(ToString::to_string).collect();
        terminal::say(format!("No backups in {}", urls.join(", ")));
    } else {
        terminal::print(|out| write!(out, "{}{lines}", line("TIME", "STATE", "ROWS", "SIZE", "URL")))?;
    }
    Ok(exit)
}

fn line(time: &str, state: &str, rows: &str, size: &str, url: &str) -> String {
    format!("{time:<20}   {state:<10}   {rows:>8}   {size:>7}   {url}\n")
}

async fn inspect(bucket: &Bucket, backup: &Backup, verify: bool) -> Result<Option<Manifest>, Error> {
    if !backup.is_finished {
        return Ok(None);
    }
    let manifest = backup.manifest(bucket).await?;
    if verify {
        backup.verify(bucket, &manifest).await?;
    }
    Ok(Some(manifest))
}

/// The folders of the monitor's backups, those of its earlier recordings included.
fn backup_urls(cluster: &Cluster, name: &str) -> Result<BTreeSet<S3Url>> {
    if name.contains("://") {
        return Ok([name.parse()?].into());
    }
    let name = subject::name(name.strip_prefix("pm/").unwrap_or(name)).map_err(|error| anyhow!(error))?;
    let namespace = cluster.namespace()?;
    let monitor = cluster.get::<StoredMonitor>(&name)?.context(format!(
        "there is no monitor {name} in {namespace}; give its backups' URL, s3://BUCKET/PREFIX/{namespace}/{name}"
    ))?;
    let schedules = monitor.spec?.template.backups.unwrap_or_default();
    ensure!(
        !schedules.is_empty(),
        "the monitor {name} has no spec.backups; `kubectl explain pm.spec.backups` says how to add one"
    );
    let folder = |url: &str| Ok(format!("{}/{namespace}/{name}", url.trim_end_matches('/')).parse()?);
    schedules.iter().map(|schedule| folder(&schedule.backup_url)).collect()
}
