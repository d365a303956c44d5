//! The few fields of a pod's spec that sizing needs.

use std::collections::BTreeMap;

use podmonitor_analysis::readings::resources::Amounts;
use podmonitor_analysis::sizing::{self, Values};
use podmonitor_recording::event::Role;
use podmonitor_recording::text::printable;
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
/// Programs that do so unasked.
const PROGRAMS: [(&str, &str); 3] = [
    ("java", "its limit, as a JVM does"),
    ("node", "its limit, as Node does"),
    ("memcached", "memcached's -m"),
];

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodSpec {
    init_containers: Vec<Container>,
    containers: Vec<Container>,
    resources: Resources,
    pub priority_class_name: Option<String>,
    pub active_deadline_seconds: Option<u64>,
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
    requests: BTreeMap<String, Value>,
    limits: BTreeMap<String, Value>,
}

impl Resources {
    fn values(&self) -> Values {
        // A manifest may have a bare number.
        let texts = |all: &BTreeMap<String, Value>| -> BTreeMap<_, _> {
            all.iter()
                .map(|(name, it)| (name.clone(), it.as_str().map_or_else(|| it.to_string(), str::to_owned)))
                .collect()
        };
        // A request of zero is not the same as none, which would default to the limit.
        Values {
            requests: Amounts::with_zeros(&texts(&self.requests)),
            limits: Amounts::new(&texts(&self.limits)),
        }
    }
}

impl PodSpec {
    pub fn own_values(&self) -> Values {
        self.resources.values()
    }

    pub fn images(&self) -> impl Iterator<Item = String> {
        self.init_containers.iter().chain(&self.containers).filter_map(|it| it.image.clone())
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
            name: printable(&it.name),
            role,
            declared: it.resources.values(),
            sized_by: it.sized_by(),
            ..sizing::Container::default()
        };
        all.map(container).collect()
    }
}

impl Container {
    /// It is never the value of a variable, which may be a secret.
    fn sized_by(&self) -> Option<String> {
        let line = || self.command.iter().chain(&self.args);
        let texts = || line().chain(self.env.iter().flat_map(|it| [&it.name, &it.value]));
        let flag = SIZING_WORDS.into_iter().find(|word| texts().any(|text| text.contains(word)));
        let reads_limit =
            self.env.iter().any(|it| it.value_from["resourceFieldRef"]["resource"] == "limits.memory");
        let has_java_options =
            self.env.iter().any(|it| it.name.contains("JAVA_") || it.name.contains("JVM_"));
        let words =
            line().flat_map(|text| text.split_whitespace()).filter_map(|word| word.rsplit('/').next());
        let mut words = words.chain(has_java_options.then_some("java"));
        let program =
            words.find_map(|word| PROGRAMS.iter().find(|(name, _)| *name == word)).map(|(_, by)| *by);
        flag.or(reads_limit.then_some("its limit, which it gets in a variable"))
            .or(program)
            .map(str::to_owned)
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
            (json!({"command": ["memcached", "-m", "200"]}), Some("memcached's -m")),
            (json!({"command": ["javascript-server"]}), None),
        ] {
            assert_eq!(from_value::<Container>(container).unwrap().sized_by().as_deref(), by);
        }
    }
}
