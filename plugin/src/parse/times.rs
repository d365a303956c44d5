//! Times as a collector writes them, and as spreadsheets write them back.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;

/// A time without an offset is UTC, as all times in a recording are.
pub fn parse(text: &str) -> Option<Timestamp> {
    text.parse().ok().or_else(|| {
        let text = text.trim_end_matches(" UTC").replace('/', "-").replace('T', " ");
        let civil = DateTime::strptime("%Y-%m-%d %H:%M:%S%.f", text).ok()?;
        // `12/11/26` would otherwise be a day in the year 12.
        Offset::UTC.to_timestamp(civil).ok().filter(|_| civil.year() >= 1970)
    })
}

/// Why `text`, which does not parse, is a time that lost its meaning rather than mere damage.
pub fn ambiguity(text: &str) -> Option<&'static str> {
    let (date, clock) = text.split_once([' ', 'T'])?;
    let is_number = |part: &&str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let lengths = |text: &str, separators: &[char]| -> Option<Vec<usize>> {
        text.split(separators).map(|part| Some(part).filter(is_number).map(str::len)).collect()
    };
    match (&lengths(date, &['/', '.', '-'])?[..], &lengths(clock.split(' ').next()?, &[':'])?[..]) {
        ([1 | 2, 1 | 2, 2 | 4], [_, _, ..]) => Some("does not say which part is the day and which the month"),
        ([4, 1 | 2, 1 | 2], [_, 2]) => Some("has lost its seconds"),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_instant_agree() {
        let spellings = [
            "2026-12-25 09:42:27",
            "2026/12/25 9:42:27",
            "2026-12-25T15:12:27+05:30",
            "2026-12-25 09:42:27.000 UTC",
        ];
        for text in spellings {
            assert_eq!(parse(text), "2026-12-25T09:42:27Z".parse().ok(), "{text}");
        }
    }

    #[test]
    fn a_local_date_or_a_time_without_seconds_is_ambiguous() {
        for text in ["01/02/2026 09:42:27", "12/11/26 9:42:27", "1.2.2026 9:42", "2026-12-25 09:42"] {
            assert_eq!((parse(text), ambiguity(text).is_some()), (None, true), "{text}");
        }
        assert_eq!(ambiguity("2026-12-25T09:4"), None);
    }
}
