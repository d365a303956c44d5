//! Finds the declared sizes in command lines and variables. Those can hold secrets, so only a number leaves this file.

use super::{DeclaredSize, Runtime, Setting};

const MEBIBYTE: u64 = 1 << 20;
/// How each setting is spelled, without its leading dashes. A value follows after `=` or a space.
const SPELLINGS: [(&str, Setting); 12] = [
    ("XX:MaxHeapSize", Setting::Xmx),
    ("XX:MaxRAMPercentage", Setting::MaxRamPercentage),
    ("max-old-space-size", Setting::MaxOldSpaceSize),
    ("max_old_space_size", Setting::MaxOldSpaceSize),
    ("DOTNET_GCHeapHardLimit", Setting::GcHeapHardLimit),
    ("COMPlus_GCHeapHardLimit", Setting::GcHeapHardLimit),
    ("GOMEMLIMIT", Setting::GoMemLimit),
    ("maxmemory", Setting::MaxMemory),
    ("shared_buffers", Setting::SharedBuffers),
    ("shared-buffers", Setting::SharedBuffers),
    ("memory-limit", Setting::MemcachedMemory),
    ("m", Setting::MemcachedMemory),
];

/// `texts` are arguments, scripts, or the names and values of variables. Of a setting that is repeated, the last counts.
pub fn declared_in<'a>(texts: impl IntoIterator<Item = &'a str>) -> Vec<DeclaredSize> {
    let is_gap = |c: char| c.is_whitespace() || "=\"';&|".contains(c);
    let words = texts.into_iter().flat_map(|text| text.split(is_gap)).filter(|word| !word.is_empty());
    let (mut words, mut sizes, mut is_memcached) = (words.peekable(), Vec::new(), false);
    while let Some(word) = words.next() {
        is_memcached = Runtime::named(word).map_or(is_memcached, |it| it == Runtime::Memcached);
        let joined = |flag, setting| Some((setting, word.strip_prefix(flag).filter(|it| !it.is_empty())?));
        let apart = SPELLINGS.iter().find(|(name, _)| *name == word.trim_start_matches('-'));
        let found = (apart.map(|(_, setting)| (*setting, words.peek().copied().unwrap_or_default())))
            .or(joined("-Xmx", Setting::Xmx))
            .or(joined("-m", Setting::MemcachedMemory));
        let Some((setting, text)) = found else { continue };
        let value = value(setting, text);
        // Many programs have an -m.
        if setting == Setting::MemcachedMemory && !(is_memcached && value.is_some()) {
            continue;
        }
        sizes.retain(|known: &DeclaredSize| known.setting != setting);
        // To Redis, zero is no maximum.
        sizes.extend((value != Some(0)).then_some(DeclaredSize { setting, value }));
    }
    sizes
}

fn value(setting: Setting, text: &str) -> Option<u64> {
    let (digits, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let unit = unit.to_ascii_lowercase();
    let power = || u32::try_from("bkmgt".find(unit.chars().next()?).filter(|_| unit.len() <= 3)?).ok();
    let factor = match (setting, unit.as_str()) {
        (Setting::GcHeapHardLimit, _) => return u64::from_str_radix(text.trim_start_matches("0x"), 16).ok(),
        (Setting::MaxRamPercentage, _) => return digits.parse().ok().filter(|percent| *percent <= 100),
        (Setting::MaxOldSpaceSize | Setting::MemcachedMemory, "") => MEBIBYTE,
        (Setting::SharedBuffers, "") => 8192,
        (_, "") => 1,
        (Setting::MaxMemory, "k" | "m" | "g") => 1000_u64.pow(power()?),
        _ => 1024_u64.pow(power()?),
    };
    digits.parse::<u64>().ok()?.checked_mul(factor)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_setting_is_read_in_its_own_units() {
        let mi = |count: u64| Some(count * MEBIBYTE);
        for (line, setting, value) in [
            ("exec java -Xms1g -Xmx600m -jar a.jar", Setting::Xmx, mi(600)),
            ("JAVA_OPTS='-Xmx1G' java -XX:MaxHeapSize=2g", Setting::Xmx, mi(2048)),
            ("java -Xmx$(HEAP)", Setting::Xmx, None),
            ("java -Xmx99999999999999999999t", Setting::Xmx, None),
            ("java -XX:MaxRAMPercentage=75.5", Setting::MaxRamPercentage, Some(75)),
            ("node --max_old_space_size=48 a.js", Setting::MaxOldSpaceSize, mi(48)),
            ("DOTNET_GCHeapHardLimit 0xC800000", Setting::GcHeapHardLimit, mi(200)),
            ("GOMEMLIMIT 900MiB", Setting::GoMemLimit, mi(900)),
            ("redis-server --maxmemory 100mb --maxmemory-policy allkeys-lru", Setting::MaxMemory, mi(100)),
            ("redis-server --maxmemory 100m;", Setting::MaxMemory, Some(100_000_000)),
            ("/usr/bin/memcached -u app -m 200", Setting::MemcachedMemory, mi(200)),
            ("memcached -m64 & python3 -m 8", Setting::MemcachedMemory, mi(64)),
            ("postgres -c shared_buffers=128MB", Setting::SharedBuffers, mi(128)),
            ("postgres --shared-buffers=1024", Setting::SharedBuffers, mi(8)),
        ] {
            assert_eq!(declared_in([line]), [DeclaredSize { setting, value }], "{line}");
        }
        assert_eq!(declared_in(["curl -m 5 -maxwait é", "redis-server --maxmemory 0", "-Xmx"]), []);
    }
}
