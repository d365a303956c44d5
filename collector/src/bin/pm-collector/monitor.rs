//! The collector's own PodMonitor: the source of its settings.

use futures::StreamExt;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::ObjectReference;
use kube::{Api, Client, Resource};
use podmonitor_api::settings::Settings;
use podmonitor_api::{PodMonitorStatus, StoredMonitor, Template};
use podmonitor_client::watch::{Seen, follow};
use podmonitor_client::{LogOnce, logging};
use tokio::sync::watch;

pub struct Monitor {
    pub reference: ObjectReference,
    pub created: Timestamp,
    /// As it was when the collector started.
    pub status: PodMonitorStatus,
    /// The last valid ones.
    pub settings: watch::Receiver<Settings>,
}

impl Monitor {
    /// Waits for the monitor, then follows it for as long as the process lives.
    pub async fn follow(client: &Client, name: &str, uid: Option<&str>) -> Self {
        let (uid, mut warning) = (uid.map(str::to_owned), LogOnce::default());
        let ours = move |seen: Seen<StoredMonitor>| {
            let found = match seen {
                Seen::Present(monitor) if uid.as_deref().is_none_or(|uid| uid == monitor.uid()) => {
                    Ok(monitor)
                }
                Seen::Failed(failure) => {
                    Err(format!("cannot read the monitor, and will keep trying: {}", failure.message))
                }
                _ => Err("the monitor is gone".to_owned()),
            };
            warning.update(found.as_ref().err().cloned());
            std::future::ready(found.ok())
        };
        let mut versions = follow(Api::default_namespaced(client.clone()), name).filter_map(ours);
        let Some(first) = versions.next().await else { return std::future::pending().await };

        let settings = first.settings().unwrap_or_else(|_| fallback(&first));
        logging::set_format(settings.log_format);
        let (sender, settings) = watch::channel(settings);
        let created = first.metadata.creation_timestamp.as_ref().map_or_else(Timestamp::now, |time| time.0);
        let monitor =
            Self { reference: first.object_ref(&()), created, status: first.status.clone(), settings };
        tokio::spawn(async move {
            let (mut latest, mut warning) = (Some(first), LogOnce::default());
            while let Some(monitor) = latest {
                let settings = monitor.settings();
                warning.update(
                    settings.as_ref().err().map(|invalid| format!("ignoring the new spec: {invalid}")),
                );
                if let Some(settings) = settings.ok().filter(|settings| *settings != *sender.borrow()) {
                    logging::set_format(settings.log_format);
                    sender.send_replace(settings);
                }
                latest = versions.next().await;
            }
        });
        monitor
    }
}

/// For a collector that starts under an invalid spec, and so knows no valid one: lose as little as possible.
fn fallback(monitor: &StoredMonitor) -> Settings {
    let salvaged = monitor.spec.as_ref().ok().and_then(|spec| {
        let Template { output, suspend, backups, time_zone, .. } = spec.template.clone();
        let bare = Template { suspend, output, ..Template::default() };
        let with_backups = Template { backups, time_zone, ..bare.clone() };
        [with_backups, bare].iter().find_map(|template| Settings::from_template(template).ok())
    });
    salvaged.unwrap_or(Settings { max_files: 1000, ..Settings::default() })
}
