//! The few fields of a pod's spec that sizing needs.

use std::collections::BTreeMap;

use podmonitor_analysis::resources::Amounts;
use podmonitor_analysis::sizing::{self, Values};
use podmonitor_recording::event::Role;
use serde::Deserialize;
use serde_json::Value;

/// What sizes a heap or a cache, in a command or in a variable's name or value.
const SIZING_WORDS: [&str; 9] = [
    "-Xmx",
    "MaxRAMPercentage",
    "MaxHeapSize",
    "GOMEMLIMIT",
    "max-old-space-size",
    "max_old_space_size",
    "GCHeapHardLimit",
    "maxmemory",
    "shared_buffers",
];

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodSpec {
    init_containers: Vec<Container>,
    containers: Vec<Container>,
    resources: Resources,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Container {
    name: String,
    image: Option<String>,
    command: Vec<String>,
    args: Vec<String>,
    env: Vec<Variable>,
    resources: Resources,
    restart_policy: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Variable {
    name: String,
    value: String,
    value_from: Value,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Resources {
    requests: BTreeMap<String, String>,
    limits: BTreeMap<String, String>,
}

impl Resources {
    fn values(&self) -> Values {
        Values { requests: Amounts::new(&self.requests), limits: Amounts::new(&self.limits) }
    }
}

impl PodSpec {
    pub fn own_values(&self) -> Values {
        self.resources.values()
    }

    /// Init containers first.
    pub fn containers(&self) -> Vec<sizing::Container> {
        let role = |it: &Container| if it.restart_policy == "Always" { Role::Sidecar } else { Role::Init };
        let all = self
            .init_containers
            .iter()
            .map(|it| (it, Some(role(it))))
            .chain(self.containers.iter().map(|it| (it, None)));
        let container = |(it, role): (&Container, _)| sizing::Container {
            name: it.name.clone(),
            image: it.image.clone(),
            role,
            declared: it.resources.values(),
            is_injected: false,
            sized_by: it.sized_by(),
        };
        all.map(container).collect()
    }
}

impl Container {
    /// It is never the value of a variable, which may be a secret.
    fn sized_by(&self) -> Option<String> {
        let line = || self.command.iter().chain(&self.args);
        let texts = || line().chain(self.env.iter().flat_map(|it| [&it.name, &it.value]));
        let flag = SIZING_WORDS
            .iter()
            .find(|word| texts().any(|text| text.contains(*word)))
            .map(|word| (*word).to_owned());
        let reads_limit =
            self.env.iter().any(|it| it.value_from["resourceFieldRef"]["resource"] == "limits.memory");
        let is_java = line()
            .flat_map(|text| text.split_whitespace())
            .any(|word| word.rsplit('/').next() == Some("java"))
            || self.env.iter().any(|it| it.name.contains("JAVA_") || it.name.contains("JVM_"));
        flag.or(reads_limit.then(|| "its limit, which it gets in a variable".to_owned()))
            .or(is_java.then(|| "its limit, as a JVM does".to_owned()))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_program_that_sizes_itself_is_known_by_its_command_or_its_variables() {
        let limit = json!({"resourceFieldRef": {"resource": "limits.memory"}});
        for (container, by) in [
            (json!({"command": ["sh", "-c", "exec java -Xmx2g -jar a.jar"]}), Some("-Xmx")),
            (
                json!({"env": [{"name": "OPTS", "value": "-XX:MaxRAMPercentage=75"}]}),
                Some("MaxRAMPercentage"),
            ),
            (json!({"env": [{"name": "GOMEMLIMIT", "valueFrom": limit}]}), Some("GOMEMLIMIT")),
            (json!({"args": ["--max-old-space-size=512"]}), Some("max-old-space-size")),
            (
                json!({"env": [{"name": "ROOM", "valueFrom": limit}]}),
                Some("its limit, which it gets in a variable"),
            ),
            (json!({"command": ["/usr/bin/java"]}), Some("its limit, as a JVM does")),
            (json!({"command": ["javascript-server"]}), None),
        ] {
            assert_eq!(from_value::<Container>(container).unwrap().sized_by().as_deref(), by);
        }
    }
}
