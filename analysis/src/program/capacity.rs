//! How large a program lets its heap or its cache grow, the limit that this takes, and the size that fits in a limit.

use std::fmt;

use podmonitor_recording::Bytes;
use podmonitor_recording::program::{Program, Runtime, Setting};

use crate::readings::MEBIBYTE;

/// The JVM takes half of a limit for its heap until that is this much, and only then applies `MaxRAMPercentage`.
const SMALL_JVM_HEAP: u64 = 126 * MEBIBYTE;
const SMALLEST_USEFUL: u64 = 8 * MEBIBYTE;

/// A heap or a cache, by the setting that sizes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pool(pub Setting);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Capacity {
    pub pool: Pool,
    pub size: Bytes,
    pub is_default: bool,
}

impl Pool {
    /// The one that it declares, or else the one that its runtime always has.
    pub fn of(program: &Program) -> Option<Self> {
        let usual = match program.runtime {
            Runtime::Jvm => Some(Setting::MaxRamPercentage),
            Runtime::Node => Some(Setting::MaxOldSpaceSize),
            Runtime::Dotnet => Some(Setting::GcHeapHardLimit),
            Runtime::Redis => Some(Setting::MaxMemory),
            Runtime::Memcached => Some(Setting::MemcachedMemory),
            Runtime::Postgres => Some(Setting::SharedBuffers),
            Runtime::Beam | Runtime::Python | Runtime::Other => None,
        };
        let declared = program.declared.iter().map(|it| it.setting).filter(|it| *it != Setting::Other);
        declared.min_by_key(|it| *it != Setting::Xmx).or(usual).map(Self)
    }

    pub fn is_cache(self) -> bool {
        matches!(self.0.runtime(), Runtime::Redis | Runtime::Memcached | Runtime::Postgres)
    }

    pub fn noun(self) -> &'static str {
        if self.is_cache() { "cache" } else { "heap" }
    }

    /// Go collects harder at its limit, but lets what is live grow past it.
    pub fn is_soft(self) -> bool {
        self.0 == Setting::GoMemLimit
    }

    /// What the program takes beside it: a percentage of its size, and a fixed part. These are rules of thumb.
    fn overhead(self) -> (u64, u64) {
        let (percent, mebibytes) = match self.0.runtime() {
            Runtime::Jvm | Runtime::Node | Runtime::Dotnet => (25, 64),
            Runtime::Postgres => (50, 32),
            Runtime::Redis => (25, 16),
            _ => (10, 8),
        };
        (percent, mebibytes * MEBIBYTE)
    }

    /// The memory limit that it needs at this size.
    pub fn limit_for(self, size: Bytes) -> Bytes {
        let (percent, fixed) = self.overhead();
        let bytes = (size.0 / 100).saturating_mul(100 + percent).saturating_add(fixed);
        Bytes(bytes.div_ceil(MEBIBYTE).saturating_mul(MEBIBYTE))
    }

    /// The largest size that fits in `limit`, unless that is too small to be of use.
    pub fn size_within(self, limit: Bytes) -> Option<Bytes> {
        let (percent, fixed) = self.overhead();
        let size = limit.0.checked_sub(fixed)? / (100 + percent) * 100 / MEBIBYTE * MEBIBYTE;
        (size >= SMALLEST_USEFUL).then_some(Bytes(size))
    }

    /// What to write for this size, such as `-Xmx108m`.
    pub fn written(self, size: Bytes, limit: Option<Bytes>) -> String {
        let mebibytes = size.0 / MEBIBYTE;
        match (self.0, limit) {
            (Setting::MaxRamPercentage, Some(limit)) if size.0 > SMALL_JVM_HEAP && limit > size => {
                format!("-XX:MaxRAMPercentage={}", size.0 / limit.0.div_ceil(100))
            }
            (Setting::Xmx | Setting::MaxRamPercentage, _) => format!("-Xmx{mebibytes}m"),
            (Setting::MaxOldSpaceSize, _) => format!("--max-old-space-size={mebibytes}"),
            (Setting::GcHeapHardLimit, _) => format!("DOTNET_GCHeapHardLimit={:#x}", size.0),
            (Setting::GoMemLimit, _) => format!("GOMEMLIMIT={mebibytes}MiB"),
            (Setting::MaxMemory, _) => format!("maxmemory {mebibytes}mb"),
            (Setting::MemcachedMemory, _) => format!("-m {mebibytes}"),
            (Setting::SharedBuffers, _) => format!("shared_buffers={mebibytes}MB"),
            (Setting::Other, _) => size.to_string(),
        }
    }

    /// Such as `-Xmx108m`, for the largest size that fits in `limit`.
    pub fn written_within(self, limit: Bytes) -> Option<String> {
        Some(self.written(self.size_within(limit)?, Some(limit)))
    }
}

impl Capacity {
    /// `None` if no size is declared, or its value is unknown.
    pub fn declared(program: &Program, limit: Option<Bytes>) -> Option<Self> {
        let pool = Pool::of(program)?;
        let value = program.declared.iter().find(|it| it.setting == pool.0)?.value?;
        let size = if pool.0 == Setting::MaxRamPercentage { jvm_heap(limit?, value) } else { Bytes(value) };
        Some(Self { pool, size, is_default: false })
    }

    /// The same, or else the runtime's default. An option in a file or in the image's variables may have changed that.
    pub fn likely(program: &Program, limit: Option<Bytes>) -> Option<Self> {
        let size = match program.runtime {
            _ if !program.declared.is_empty() => return Self::declared(program, limit),
            Runtime::Jvm => jvm_heap(limit?, 25),
            Runtime::Dotnet => Bytes(limit?.0 / 4 * 3),
            _ => return None,
        };
        Some(Self { pool: Pool::of(program)?, size, is_default: true })
    }

    /// The memory limit that it needs once it is full.
    pub fn limit(self) -> Bytes {
        self.pool.limit_for(self.size)
    }
}

fn jvm_heap(limit: Bytes, percent: u64) -> Bytes {
    let half = limit.0 / 2;
    Bytes(if half < SMALL_JVM_HEAP {
        half
    } else {
        (limit.0 / 100).saturating_mul(percent).max(SMALL_JVM_HEAP)
    })
}

/// A sentence without its full stop.
impl fmt::Display for Capacity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let by = if self.is_default { "default" } else { self.pool.0.into() };
        write!(f, "Its {} may grow to {}, by {by}", self.pool.noun(), self.size)
    }
}

#[cfg(test)]
mod tests {
    use podmonitor_recording::program::declared_in;

    use super::*;

    #[test]
    fn the_value_that_is_advised_is_read_back_as_one_that_fits() {
        let lines = [
            "java -Xmx9g",
            "java",
            "node",
            "dotnet",
            "redis-server",
            "memcached",
            "postgres",
            "GOMEMLIMIT=9GiB",
        ];
        for (line, limit) in itertools::iproduct!(lines, [96, 200, 256, 300, 1024, 65_536]) {
            let (name, limit) = (line.split(' ').next().unwrap(), Bytes(limit * MEBIBYTE));
            let program = |line: &str| Program {
                runtime: Runtime::named(name).unwrap_or_default(),
                declared: declared_in([line]),
            };
            let written = Pool::of(&program(line)).unwrap().written_within(limit).unwrap();
            let capacity = Capacity::declared(&program(&format!("{line} {written}")), Some(limit)).unwrap();
            assert!(
                capacity.limit() <= limit && capacity.limit().0 > limit.0 / 10 * 9,
                "{written} in {limit}"
            );
        }
    }

    #[test]
    fn a_jvm_takes_half_of_a_small_limit_and_a_quarter_of_a_large_one() {
        let jvm = Program { runtime: Runtime::Jvm, declared: Vec::new() };
        let heap = |limit| Capacity::likely(&jvm, Some(Bytes(limit * MEBIBYTE))).unwrap().size.to_string();
        assert_eq!([200, 300, 1024].map(heap), ["100Mi", "126Mi", "256Mi"]);
    }
}
