//! Durations as Go writes them (`90s`, `1h30m`, `14.995s`), plus `d` for 24 hours.

use std::fmt::Write;
use std::time::Duration;

const SECOND: u64 = 1_000_000_000;
/// Longer suffixes come first, so that `ms` is not read as `m`.
const UNITS: [(&str, u64); 9] = [
    ("ns", 1),
    ("us", 1_000),
    ("µs", 1_000),
    ("μs", 1_000),
    ("ms", 1_000_000),
    ("s", SECOND),
    ("m", 60 * SECOND),
    ("h", 3_600 * SECOND),
    ("d", 86_400 * SECOND),
];

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a duration; write a number with a unit, such as 30s, 5m, 1h30m or 7d")]
pub struct NotADuration(String);

pub fn parse(text: &str) -> Result<Duration, NotADuration> {
    nanoseconds(text).map(Duration::from_nanos).ok_or_else(|| NotADuration(text.to_owned()))
}

fn nanoseconds(text: &str) -> Option<u64> {
    if text == "0" {
        return Some(0);
    }
    let (mut rest, mut total) = (text, 0_u128);
    loop {
        let (number, tail) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != '.')?);
        let (suffix, unit) = UNITS.iter().find(|(suffix, _)| tail.starts_with(suffix))?;
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
        let scale = 10_u128.checked_pow(u32::try_from(fraction.len()).ok()?)?;
        total = total.checked_add(digits.checked_mul(u128::from(*unit))? / scale)?;
        rest = &tail[suffix.len()..];
        if rest.is_empty() {
            // Go's range, about 292 years, which also keeps every sum with a clock from overflowing.
            return i64::try_from(total).ok()?.try_into().ok();
        }
    }
}

/// The shortest text that [`parse`] reads back, to the millisecond. Up to two minutes it is in seconds.
pub fn format(duration: Duration) -> String {
    let (mut seconds, millis, mut text) = (duration.as_secs(), duration.subsec_millis(), String::new());
    for (suffix, unit) in [("h", 3_600), ("m", 60)] {
        if duration.as_secs() >= 120 && seconds >= unit {
            let _ = write!(text, "{}{suffix}", seconds / unit);
            seconds %= unit;
        }
    }
    if millis > 0 {
        let _ = write!(text, "{}s", format!("{seconds}.{millis:03}").trim_end_matches('0'));
    } else if seconds > 0 || text.is_empty() {
        let _ = write!(text, "{seconds}s");
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn go_durations_and_days_are_exact() {
        for (text, nanos) in [
            ("15s", 15 * SECOND),
            ("1m0s", 60 * SECOND),
            ("12.567505152s", 12_567_505_152),
            (".5h", 1_800 * SECOND),
            ("1d12h", 129_600 * SECOND),
            ("1500ms", 1_500_000_000),
            ("3µs", 3_000),
            ("0", 0),
        ] {
            assert_eq!(parse(text), Ok(Duration::from_nanos(nanos)), "{text}");
        }
    }

    #[test]
    fn anything_else_is_refused() {
        for text in ["", "15", "s", ".s", "-1s", "1.2.3s", "1w", "1s ", "1m30", "1e3s", "999999999d"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn formatting_reads_back() {
        for text in ["0s", "1.5s", "60s", "5m", "2m30s", "24h", "1h1s"] {
            assert_eq!(format(parse(text).unwrap()), text);
        }
    }
}
