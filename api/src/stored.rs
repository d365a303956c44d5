use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::Resource;
use podmonitor_recording::Target;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::invalid::Invalid;
use crate::monitor::{PodMonitor, PodMonitorSpec};
use crate::settings::Settings;
use crate::status::PodMonitorStatus;

/// A monitor as the API server holds it, which may not be as the schema says.
///
/// It always deserializes: one object that failed to would stop the watch of all the others.
#[derive(Resource, Clone, Debug, Deserialize)]
#[resource(inherit = PodMonitor)]
pub struct StoredMonitor {
    pub metadata: ObjectMeta,
    #[serde(default = "missing_spec", deserialize_with = "spec_or_invalid")]
    pub spec: Result<PodMonitorSpec, Invalid>,
    #[serde(default, deserialize_with = "status_or_default")]
    pub status: PodMonitorStatus,
}

impl StoredMonitor {
    /// The operator and the collector judge a spec alike because both judge it here.
    pub fn settings(&self) -> Result<Settings, Invalid> {
        Settings::new(self.spec.as_ref().map_err(Clone::clone)?)
    }

    /// The pod to record. It has no name if the spec cannot be read.
    pub fn target(&self) -> Target {
        let spec = self.spec.as_ref().ok();
        let namespace = spec.and_then(|spec| spec.pod_namespace.as_deref()).unwrap_or(self.namespace());
        Target {
            namespace: namespace.to_owned(),
            pod: spec.map(|it| it.pod_name.clone()).unwrap_or_default(),
        }
    }

    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    pub fn namespace(&self) -> &str {
        self.metadata.namespace.as_deref().unwrap_or_default()
    }

    pub fn uid(&self) -> &str {
        self.metadata.uid.as_deref().unwrap_or_default()
    }
}

pub(crate) fn missing_spec<T>() -> Result<T, Invalid> {
    Err(Invalid::new("spec", "is missing; add one, as `kubectl explain` describes"))
}

pub(crate) fn spec_or_invalid<'de, D: Deserializer<'de>, T: DeserializeOwned>(
    deserializer: D,
) -> Result<Result<T, Invalid>, D::Error> {
    let advised = |it: Invalid| Invalid::new(it.field, it.problem + "; correct it with `kubectl edit`");
    Ok(fixed_spec_or_invalid(deserializer)?.map_err(advised))
}

/// For a spec that cannot be edited, so that there is no advice to give.
pub(crate) fn fixed_spec_or_invalid<'de, D: Deserializer<'de>, T: DeserializeOwned>(
    deserializer: D,
) -> Result<Result<T, Invalid>, D::Error> {
    let parsed = serde_path_to_error::deserialize(Value::deserialize(deserializer)?);
    Ok(parsed.map_err(|error| {
        let field = format!("spec.{}", error.path());
        Invalid::new(field.trim_end_matches('.'), format!("cannot be read: {}", error.inner()))
    }))
}

pub(crate) fn status_or_default<'de, D: Deserializer<'de>, T: DeserializeOwned + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Ok(serde_json::from_value(Value::deserialize(deserializer)?).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_unreadable_spec_or_status_still_gives_a_monitor() {
        let stored =
            json!({"metadata": {"name": "web"}, "spec": {"podName": []}, "status": {"samples": "x"}});
        let monitor: StoredMonitor = serde_json::from_value(stored).unwrap();
        assert_eq!(monitor.name(), "web");
        assert_eq!(monitor.spec.unwrap_err().field, "spec.podName");
        assert_eq!(monitor.status, PodMonitorStatus::default());
    }

    #[test]
    fn a_missing_spec_is_named() {
        let monitor: StoredMonitor = serde_json::from_value(json!({"metadata": {}})).unwrap();
        assert_eq!(monitor.spec.unwrap_err().field, "spec");
    }
}
