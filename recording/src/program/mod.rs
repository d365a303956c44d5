//! What runs in a container, as far as its memory goes. The doc comments of the fields are what `kubectl explain` shows.

mod settings;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use strum::{Display, EnumCount, IntoStaticStr};

pub use self::settings::declared_in;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Program {
    /// `jvm`, `node`, `dotnet`, `redis`, `memcached`, `postgres`, `beam`, `python` or `other`.
    #[schemars(with = "String", length(max = 16))]
    pub runtime: Runtime,
    /// The sizes of heaps and caches that a command line or the pod's spec sets.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = Setting::COUNT))]
    pub declared: Vec<DeclaredSize>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Runtime {
    Jvm,
    Node,
    Dotnet,
    Redis,
    Memcached,
    Postgres,
    Beam,
    Python,
    #[default]
    #[serde(other)]
    Other,
}

#[skip_serializing_none]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct DeclaredSize {
    /// Such as `-Xmx` or `maxmemory`.
    #[schemars(with = "String", length(max = 32))]
    pub setting: Setting,
    /// In bytes, or for `MaxRAMPercentage` in percent. Absent if it comes from a variable.
    pub value: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, IntoStaticStr, EnumCount)]
pub enum Setting {
    #[serde(rename = "-Xmx")]
    #[strum(to_string = "-Xmx")]
    Xmx,
    #[serde(rename = "MaxRAMPercentage")]
    #[strum(to_string = "-XX:MaxRAMPercentage")]
    MaxRamPercentage,
    #[serde(rename = "max-old-space-size")]
    #[strum(to_string = "--max-old-space-size")]
    MaxOldSpaceSize,
    #[serde(rename = "GCHeapHardLimit")]
    #[strum(to_string = "DOTNET_GCHeapHardLimit")]
    GcHeapHardLimit,
    #[serde(rename = "GOMEMLIMIT")]
    #[strum(to_string = "GOMEMLIMIT")]
    GoMemLimit,
    #[serde(rename = "maxmemory")]
    #[strum(to_string = "maxmemory")]
    MaxMemory,
    #[serde(rename = "-m")]
    #[strum(to_string = "memcached's -m")]
    MemcachedMemory,
    #[serde(rename = "shared_buffers")]
    #[strum(to_string = "shared_buffers")]
    SharedBuffers,
    /// One that a later release has stored.
    #[serde(other)]
    #[strum(to_string = "a setting of its own")]
    Other,
}

impl Runtime {
    /// By the path of a program, or the name of a process or of a thread.
    pub fn named(path: &str) -> Option<Self> {
        let name = path.rsplit('/').next()?;
        Some(match name {
            "java" | "VM Thread" => Self::Jvm,
            "node" | "nodejs" | "node-MainThread" | "V8Worker" | "node-V8Worker" => Self::Node,
            "dotnet" | ".NET Finalizer" => Self::Dotnet,
            "redis-server" | "valkey-server" => Self::Redis,
            "memcached" => Self::Memcached,
            "postgres" | "postmaster" => Self::Postgres,
            "beam.smp" => Self::Beam,
            _ if name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') == "python" => Self::Python,
            _ => return None,
        })
    }

    /// What it sizes its memory by when nothing is declared, in words that follow "by".
    fn sized_by(self) -> Option<&'static str> {
        Some(match self {
            Self::Jvm => "its limit, as a JVM does",
            Self::Node => "its limit, as Node does",
            Self::Dotnet => "its limit, as .NET does",
            Self::Redis => Setting::MaxMemory.into(),
            Self::Memcached => Setting::MemcachedMemory.into(),
            Self::Postgres => Setting::SharedBuffers.into(),
            Self::Beam | Self::Python | Self::Other => return None,
        })
    }

    pub fn sizes_itself(self) -> bool {
        self.sized_by().is_some()
    }
}

impl Setting {
    /// Nothing that an unprivileged reader sees tells a Go program from another.
    pub fn runtime(self) -> Runtime {
        match self {
            Self::Xmx | Self::MaxRamPercentage => Runtime::Jvm,
            Self::MaxOldSpaceSize => Runtime::Node,
            Self::GcHeapHardLimit => Runtime::Dotnet,
            Self::MaxMemory => Runtime::Redis,
            Self::MemcachedMemory => Runtime::Memcached,
            Self::SharedBuffers => Runtime::Postgres,
            Self::GoMemLimit | Self::Other => Runtime::Other,
        }
    }
}

impl Program {
    /// `None` unless it has a heap or a cache that grows to a size of its own, whatever it has used so far.
    pub fn sized_by(&self) -> Option<&'static str> {
        self.declared.first().map(|size| size.setting.into()).or(self.runtime.sized_by())
    }

    /// Adds the settings that it does not have yet.
    pub fn fill_in(&mut self, sizes: impl IntoIterator<Item = DeclaredSize>) {
        for size in sizes {
            if self.declared.iter().all(|known| known.setting != size.setting) {
                self.declared.push(size);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn what_a_later_release_knows_is_still_read() {
        let stored = json!({"runtime": "ruby", "declared": [{"setting": "RUBY_HEAP", "value": 1}]});
        let program: Program = from_value(stored).unwrap();
        assert_eq!((program.runtime, program.sized_by()), (Runtime::Other, Some("a setting of its own")));
    }

    #[test]
    fn only_a_whole_name_tells_a_runtime() {
        let named =
            ["/usr/bin/python3.11", "java", "javascript", "node_exporter", "python-lint"].map(Runtime::named);
        assert_eq!(named, [Some(Runtime::Python), Some(Runtime::Jvm), None, None, None]);
    }
}
