//! Numbers in any spreadsheet's spelling, read exactly.

use podmonitor_recording::Bytes;

const SPACES: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];

/// What a column holds, which settles most doubts about `1,234`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// Read as nanocores.
    Millicores,
    Bytes,
    /// Read as nanoseconds.
    Seconds,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Malformed,
    /// This mark may be a decimal one, or may set off thousands.
    Ambiguous(char),
}

/// Reads the numbers of one table, and learns its decimal mark from them.
#[derive(Debug, Default)]
pub struct Numbers {
    pub decimal_mark: Option<char>,
}

impl Numbers {
    pub fn read(&mut self, text: &str, unit: Unit) -> Result<u64, Fault> {
        let places = match unit {
            Unit::Millicores => 6,
            Unit::Bytes => 0,
            Unit::Seconds => 9,
        };
        let allows_point = self.decimal_mark == Some('.');
        if let Some(value) = plain(text, places, allows_point) {
            return Ok(value);
        }
        let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let exponent: i8 = exponent.parse().map_err(|_| Fault::Malformed)?;
        let mark = self.mark_of(digits, unit, digits.len() < text.len())?;
        let (whole, fraction) = mark.and_then(|mark| digits.rsplit_once(mark)).unwrap_or((digits, ""));
        let whole = ungrouped(whole).ok_or(Fault::Malformed)?;
        let is_fractional =
            i64::try_from(fraction.trim_end_matches('0').len()).is_ok_and(|n| n > exponent.into());
        if !fraction.bytes().all(|byte| byte.is_ascii_digit()) || unit == Unit::Bytes && is_fractional {
            return Err(Fault::Malformed);
        }
        let scaled = format!("{whole}.{fraction}e{}", i16::from(exponent) + i16::from(places));
        let Bytes(value) = scaled.parse().map_err(|_| Fault::Malformed)?;
        self.decimal_mark = mark.or(self.decimal_mark);
        Ok(value)
    }

    /// The decimal mark that `digits` is written with, if it holds a mark of any kind.
    fn mark_of(&self, digits: &str, unit: Unit, has_exponent: bool) -> Result<Option<char>, Fault> {
        let Some((before, after)) = digits.rsplit_once(['.', ',']) else { return Ok(None) };
        let (mark, other) = if digits[before.len()..].starts_with('.') { ('.', ',') } else { (',', '.') };
        let may_group = after.len() == 3 && before.len() <= 3 && !before.starts_with('0') && !has_exponent;
        match unit {
            _ if before.contains(mark) => Ok(Some(other)),
            _ if !may_group => Ok(Some(mark)),
            // No window lasts a thousand seconds, and there are no parts of a byte.
            Unit::Seconds => Ok(Some(mark)),
            Unit::Bytes if self.decimal_mark == Some(mark) => Ok(Some(mark)),
            Unit::Bytes => Ok(Some(other)),
            Unit::Millicores => self.decimal_mark.map(Some).ok_or(Fault::Ambiguous(mark)),
        }
    }
}

/// A number as a collector writes it, in units of 10^-`places`. Nearly all are, so this is the fast way.
fn plain(text: &str, places: u8, allows_point: bool) -> Option<u64> {
    let (mut value, mut places_left, mut is_fraction) = (0_u64, places, false);
    for byte in text.bytes() {
        match byte {
            b'0'..=b'9' => {
                value = value.checked_mul(10)?.checked_add((byte - b'0').into())?;
                places_left = places_left.checked_sub(is_fraction.into())?;
            }
            b'.' if allows_point && !is_fraction => is_fraction = true,
            _ => return None,
        }
    }
    let value = value.checked_mul(10_u64.pow(places_left.into()))?;
    // Kubernetes holds quantities in an int64.
    (text.ends_with(|c: char| c.is_ascii_digit()) && i64::try_from(value).is_ok()).then_some(value)
}

/// The digits of a whole number, which may be in groups of three.
fn ungrouped(text: &str) -> Option<String> {
    let groups: Vec<_> = text.split(|c| c == '.' || c == ',' || SPACES.contains(&c)).collect();
    let (first, rest) = groups.split_first()?;
    let is_grouped = (1..=3).contains(&first.len()) && rest.iter().all(|group| group.len() == 3);
    let digits = groups.concat();
    ((rest.is_empty() || is_grouped) && digits.bytes().all(|byte| byte.is_ascii_digit())).then_some(digits)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn alone(text: &str, unit: Unit) -> Result<u64, Fault> {
        Numbers::default().read(text, unit)
    }

    #[test]
    fn spellings_of_one_number_agree() {
        for text in ["1234.5", "1234,5", "1,234.5", "1.234,5", "1\u{a0}234,5", "1.2345E+03", "1,2345e3"] {
            assert_eq!(alone(text, Unit::Millicores), Ok(1_234_500_000), "{text}");
        }
        for text in ["274432", "274432.0", "274,432", "274.432", "274 432", "2.74432E+05"] {
            assert_eq!(alone(text, Unit::Bytes), Ok(274_432), "{text}");
        }
    }

    #[test]
    fn the_fast_way_agrees_with_the_recordings_own_parser() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..10_000 {
            let text: String = (0..random.usize(..22))
                .filter_map(|_| random.choice(*b"00123456789."))
                .map(char::from)
                .collect();
            let found = Numbers { decimal_mark: Some('.') }.read(&text, Unit::Millicores);
            if text.matches('.').count() < 2 {
                assert_eq!(found.ok(), podmonitor_recording::quantity::decimal(&text, 6).ok(), "{text}");
            }
        }
    }

    #[test]
    fn what_is_no_number_is_refused() {
        for text in ["", "NaN", "inf", "-1", "5m", "1Mi", "1,2,3", "12.5", "1e99", "#N/A", "１２", "."] {
            assert_eq!(alone(text, Unit::Bytes), Err(Fault::Malformed), "{text}");
        }
    }

    #[test]
    fn three_digits_after_a_mark_depend_on_the_other_numbers() {
        assert_eq!(alone("1,234", Unit::Millicores), Err(Fault::Ambiguous(',')));
        for (other, expected) in [("0,5", 1_234_000), ("0.5", 1_234_000_000)] {
            let mut numbers = Numbers::default();
            numbers.read(other, Unit::Millicores).unwrap();
            assert_eq!(numbers.read("1,234", Unit::Millicores), Ok(expected));
        }
    }
}
