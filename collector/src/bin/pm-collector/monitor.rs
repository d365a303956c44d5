//! The collector's own PodMonitor: the source of its settings.

use futures::StreamExt;
use kube::{Api, Client};
use podmonitor_api::settings::Settings;
use podmonitor_api::{StoredMonitor, Template};
use podmonitor_client::watch::{self as cluster, Seen};
use podmonitor_client::{LogOnce, logging};
use tokio::sync::watch;

/// Waits for the monitor, and returns it as it is then. For as long as the process lives, `settings` gets its last
/// valid ones.
pub async fn follow(
    client: &Client,
    name: &str,
    uid: Option<String>,
    settings: watch::Sender<Settings>,
) -> StoredMonitor {
    let mut warning = LogOnce::default();
    let ours = move |seen: Seen<StoredMonitor>| {
        let found = match seen {
            Seen::Present(monitor) if uid.as_deref().is_none_or(|uid| uid == monitor.uid()) => Ok(monitor),
            Seen::Failed(it) => Err(format!("cannot read the monitor, and will keep trying: {}", it.message)),
            _ => Err("the monitor is gone".to_owned()),
        };
        warning.update(found.as_ref().err().cloned());
        std::future::ready(found.ok())
    };
    let mut versions = cluster::follow(Api::default_namespaced(client.clone()), name).filter_map(ours);
    let Some(first) = versions.next().await else { return std::future::pending().await };

    let adopt = move |new: Settings| {
        logging::set_format(new.log_format);
        if new != *settings.borrow() {
            settings.send_replace(new);
        }
    };
    adopt(first.settings().unwrap_or_else(|_| fallback(&first)));
    let mut versions = futures::stream::iter([first.clone()]).chain(versions);
    tokio::spawn(async move {
        let mut warning = LogOnce::default();
        while let Some(monitor) = versions.next().await {
            let invalid = monitor.settings().map(&adopt).err();
            warning.update(invalid.map(|invalid| format!("ignoring the new spec: {invalid}")));
        }
    });
    first
}

/// For a collector that starts under an invalid spec, and so knows no valid one: lose as little as possible.
fn fallback(monitor: &StoredMonitor) -> Settings {
    let salvaged = monitor.spec.as_ref().ok().and_then(|spec| {
        let Template { output, suspend, backups, time_zone, .. } = spec.template.clone();
        let bare = Template { suspend, output, ..Template::default() };
        let with_backups = Template { backups, time_zone, ..bare.clone() };
        [with_backups, bare].iter().find_map(|template| Settings::from_template(template).ok())
    });
    let mut keep_all = Settings::default();
    keep_all.limits.files = 1000;
    salvaged.unwrap_or(keep_all)
}
