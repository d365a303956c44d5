//! How a container is started. Its command, arguments and variables may be large or secret, so only what they show is kept.

use podmonitor_api::names::stable_hash;
use podmonitor_recording::program::{Program, Runtime, declared_in};
use serde::Deserialize;
use serde_json::Value;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "Written")]
pub struct Launch {
    pub(super) hash: String,
    /// `None` unless it names a program that sizes itself, or declares a size. A script may still run another.
    pub program: Option<Box<Program>>,
    /// A variable gives it its memory limit.
    pub reads_limit: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Written {
    command: Value,
    args: Value,
    env: Value,
    env_from: Value,
}

impl From<Written> for Launch {
    fn from(Written { command, args, env, env_from }: Written) -> Self {
        let line =
            || [&command, &args].into_iter().filter_map(Value::as_array).flatten().filter_map(Value::as_str);
        let variables = || env.as_array().into_iter().flatten();
        let pairs = variables().flat_map(|it| [&it["name"], &it["value"]]).filter_map(Value::as_str);
        let declared = declared_in(pairs.chain(line()));
        let is_for_java =
            |it: &Value| it["name"].as_str().is_some_and(|it| it.contains("JAVA_") || it.contains("JVM_"));
        let mut named = line().flat_map(str::split_whitespace).filter_map(Runtime::named);
        let runtime = (declared.first().map(|size| size.setting.runtime()))
            .or_else(|| named.find(|it| it.sizes_itself()))
            .or(variables().any(is_for_java).then_some(Runtime::Jvm));
        Self {
            hash: stable_hash(&format!("{command} {args} {env} {env_from}")),
            reads_limit: variables()
                .any(|it| it["valueFrom"]["resourceFieldRef"]["resource"] == "limits.memory"),
            program: runtime.map(|runtime| Box::new(Program { runtime, declared })),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_program_that_sizes_itself_is_known_by_its_command_or_its_variables_and_nothing_else_is_kept() {
        let limit = json!({"resourceFieldRef": {"resource": "limits.memory"}});
        let variable = |name: &str, key: &str, value: Value| json!({"env": [{"name": name, key: value}]});
        for (container, by) in [
            (json!({"command": ["sh", "-c", "exec java -Xmx2g -Dkey=hunter2 -jar a.jar"]}), Some("-Xmx")),
            (
                variable("OPTS", "value", json!("-XX:MaxRAMPercentage=75 hunter2")),
                Some("-XX:MaxRAMPercentage"),
            ),
            (variable("GOMEMLIMIT", "valueFrom", limit.clone()), Some("GOMEMLIMIT")),
            (json!({"args": ["--max-old-space-size=512"]}), Some("--max-old-space-size")),
            (variable("ROOM", "valueFrom", limit), Some("a variable")),
            (json!({"command": ["/usr/bin/java"]}), Some("its limit, as a JVM does")),
            (json!({"command": ["memcached"], "args": ["-m", "200"]}), Some("memcached's -m")),
            (json!({"command": ["javascript-server"]}), None),
        ] {
            let launch: Launch = from_value(container).unwrap();
            let by_variable = launch.reads_limit.then_some("a variable");
            assert_eq!(launch.program.as_ref().and_then(|it| it.sized_by()).or(by_variable), by);
            assert!(!format!("{launch:?}").contains("hunter2"));
        }
    }
}
