//! The containers of a pod's spec, as sizing takes them.

use podmonitor_analysis::readings::Values;
use podmonitor_analysis::sizing;
use podmonitor_client::pod::{Container, Spec};
use podmonitor_recording::event::Role;
use podmonitor_recording::text::printable;
use serde_json::Value;

/// With its containers' commands and variables in full.
pub type PodSpec = Spec<Value>;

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

/// Init containers first, and without those of `kubectl debug`.
pub fn lasting(pod: &PodSpec) -> impl Iterator<Item = (&Container<Value>, Option<Role>)> {
    pod.containers().filter(|(_, role)| *role != Some(Role::Ephemeral))
}

pub fn of(pod: &PodSpec) -> impl Iterator<Item = sizing::Container> {
    lasting(pod).map(|(it, role)| sizing::Container {
        name: printable(&it.name),
        role,
        declared: Values::declared(&it.resources),
        sized_by: sized_by(it),
        ..sizing::Container::default()
    })
}

/// It is never the value of a variable, which may be a secret.
fn sized_by(Container { command, args, env, .. }: &Container<Value>) -> Option<&'static str> {
    let line = || [command, args].into_iter().filter_map(Value::as_array).flatten().filter_map(Value::as_str);
    let variables =
        |pointer| env.as_array().into_iter().flatten().filter_map(move |it| it.pointer(pointer)?.as_str());
    let texts: Vec<_> = line().chain(variables("/name")).chain(variables("/value")).collect();
    let flag = SIZING_WORDS.into_iter().find(|word| texts.iter().any(|text| text.contains(word)));
    let reads_limit = variables("/valueFrom/resourceFieldRef/resource").any(|it| it == "limits.memory");
    let has_java_options = variables("/name").any(|it| it.contains("JAVA_") || it.contains("JVM_"));
    let words = line().flat_map(str::split_whitespace).filter_map(|word| word.rsplit('/').next());
    let mut words = words.chain(has_java_options.then_some("java"));
    let program = words.find_map(|word| PROGRAMS.iter().find(|(name, _)| *name == word)).map(|(_, by)| *by);
    flag.or(reads_limit.then_some("its limit, which it gets in a variable")).or(program)
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_program_that_sizes_itself_is_known_by_its_command_or_its_variables() {
        let limit = json!({"resourceFieldRef": {"resource": "limits.memory"}});
        let variable = |name: &str, key: &str, value: Value| json!({"env": [{"name": name, key: value}]});
        for (container, by) in [
            (json!({"command": ["sh", "-c", "exec java -Xmx2g -jar a.jar"]}), Some("-Xmx")),
            (variable("OPTS", "value", json!("-XX:MaxRAMPercentage=75")), Some("MaxRAMPercentage")),
            (variable("GOMEMLIMIT", "valueFrom", limit.clone()), Some("GOMEMLIMIT")),
            (json!({"args": ["--max-old-space-size=512"]}), Some("max-old-space-size")),
            (variable("ROOM", "valueFrom", limit), Some("its limit, which it gets in a variable")),
            (json!({"command": ["/usr/bin/java"]}), Some("its limit, as a JVM does")),
            (json!({"command": ["memcached", "-m", "200"]}), Some("memcached's -m")),
            (json!({"command": ["javascript-server"]}), None),
        ] {
            assert_eq!(sized_by(&from_value(container).unwrap()), by);
        }
    }
}
