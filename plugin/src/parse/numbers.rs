//! Numbers in any spreadsheet's spelling, read exactly.

use podmonitor_recording::Bytes;
use podmonitor_recording::quantity::Decimal;

const SPACES: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];

/// What a column holds, which settles most doubts about `1,234`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Millicores,
    /// Bytes, or a count.
    Whole,
    Seconds,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Malformed,
    /// This mark may be a decimal one, or may set off thousands.
    Ambiguous(char),
}

/// The number as a collector would have written it. `known_mark` is the table's decimal mark, learned from its numbers.
pub fn rewrite(text: &str, unit: Unit, known_mark: &mut Option<char>) -> Result<String, Fault> {
    let places: u8 = match unit {
        Unit::Millicores => 6,
        Unit::Whole => 0,
        Unit::Seconds => 9,
    };
    let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let exponent: i8 = exponent.parse().map_err(|_| Fault::Malformed)?;
    let mark = mark_of(digits, unit, digits.len() < text.len(), *known_mark)?;
    let (whole, fraction) = mark.and_then(|mark| digits.rsplit_once(mark)).unwrap_or((digits, ""));
    let whole = ungrouped(whole).ok_or(Fault::Malformed)?;
    let is_fractional =
        i64::try_from(fraction.trim_end_matches('0').len()).is_ok_and(|n| n > exponent.into());
    if !fraction.bytes().all(|byte| byte.is_ascii_digit()) || unit == Unit::Whole && is_fractional {
        return Err(Fault::Malformed);
    }
    let scaled = format!("{whole}.{fraction}e{}", i16::from(exponent) + i16::from(places));
    let Bytes(value) = scaled.parse().map_err(|_| Fault::Malformed)?;
    *known_mark = mark.or(*known_mark);
    Ok(Decimal { units: value, places }.to_string())
}

/// The decimal mark that `digits` is written with, if it holds a mark of any kind.
fn mark_of(digits: &str, unit: Unit, has_exponent: bool, known: Option<char>) -> Result<Option<char>, Fault> {
    let Some((before, after)) = digits.rsplit_once(['.', ',']) else { return Ok(None) };
    let (mark, other) = if digits[before.len()..].starts_with('.') { ('.', ',') } else { (',', '.') };
    let may_group = after.len() == 3 && before.len() <= 3 && !before.starts_with('0') && !has_exponent;
    match unit {
        _ if before.contains(mark) => Ok(Some(other)),
        _ if !may_group => Ok(Some(mark)),
        // No window lasts a thousand seconds, and there are no parts of a byte.
        Unit::Seconds => Ok(Some(mark)),
        Unit::Whole if known == Some(mark) => Ok(Some(mark)),
        Unit::Whole => Ok(Some(other)),
        Unit::Millicores => known.map(Some).ok_or(Fault::Ambiguous(mark)),
    }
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

    #[test]
    fn spellings_of_one_number_agree() {
        for text in ["1234.5", "1234,5", "1,234.5", "1.234,5", "1\u{a0}234,5", "1.2345E+03", "1,2345e3"] {
            assert_eq!(rewrite(text, Unit::Millicores, &mut None), Ok("1234.5".into()), "{text}");
        }
        for text in ["274432", "274432.0", "274,432", "274.432", "274 432", "2.74432E+05"] {
            assert_eq!(rewrite(text, Unit::Whole, &mut None), Ok("274432".into()), "{text}");
        }
    }

    #[test]
    fn what_is_no_number_is_refused() {
        for text in ["", "NaN", "inf", "-1", "5m", "1Mi", "1,2,3", "12.5", "1e99", "#N/A", "１２", "."] {
            assert_eq!(rewrite(text, Unit::Whole, &mut None), Err(Fault::Malformed), "{text}");
        }
    }

    #[test]
    fn three_digits_after_a_mark_depend_on_the_other_numbers() {
        assert_eq!(rewrite("1,234", Unit::Millicores, &mut None), Err(Fault::Ambiguous(',')));
        for (other, expected) in [("0,5", "1.234"), ("0.5", "1234")] {
            let mut mark = None;
            rewrite(other, Unit::Millicores, &mut mark).unwrap();
            assert_eq!(rewrite("1,234", Unit::Millicores, &mut mark), Ok(expected.into()));
        }
    }
}
