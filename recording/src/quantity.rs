//! Kubernetes quantities, read with integer arithmetic alone, so that no digit is lost to a float.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

const LONGEST: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum QuantityError {
    #[error("is not a quantity")]
    Malformed,
    #[error("is negative")]
    Negative,
    #[error("is too large")]
    Overflow,
}

/// CPU, in the finest unit that the metrics API uses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Nanocores(pub u64);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Bytes(pub u64);

impl Nanocores {
    /// Reads a decimal number of millicores, as in `usage.log`.
    pub fn from_millicores(text: &str) -> Result<Self, QuantityError> {
        decimal(text, 6).map(Self)
    }

    /// The exact value in millicores, such as `100.049469`.
    pub fn millicores(self) -> Decimal {
        Decimal { units: self.0, places: 6 }
    }
}

impl FromStr for Nanocores {
    type Err = QuantityError;

    fn from_str(text: &str) -> Result<Self, QuantityError> {
        read(text, 9, powers).map(Self)
    }
}

impl FromStr for Bytes {
    type Err = QuantityError;

    fn from_str(text: &str) -> Result<Self, QuantityError> {
        read(text, 0, powers).map(Self)
    }
}

/// For people: whole millicores. Only true idleness shows as `0m`.
impl fmt::Display for Nanocores {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}m", nearest(self.0, 1_000_000)))
    }
}

/// For people: whole `Mi`, or whole `Ki` where that would be too coarse.
impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let coarse = self.0 >= 10 << 20 || (self.0 > 0 && self.0.is_multiple_of(1 << 20));
        let (unit, suffix) = if coarse { (1 << 20, "Mi") } else { (1 << 10, "Ki") };
        f.pad(&format!("{}{suffix}", nearest(self.0, unit)))
    }
}

fn nearest(value: u64, unit: u64) -> u64 {
    (value.saturating_add(unit / 2) / unit).max(value.min(1))
}

/// A fixed-point number, shown without trailing zeros.
#[derive(Clone, Copy, Debug)]
pub struct Decimal {
    pub units: u64,
    pub places: u8,
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let one = 10_u64.pow(self.places.into());
        let (whole, mut fraction, mut width) = (self.units / one, self.units % one, usize::from(self.places));
        if fraction == 0 {
            return write!(f, "{whole}");
        }
        while fraction.is_multiple_of(10) {
            (fraction, width) = (fraction / 10, width - 1);
        }
        write!(f, "{whole}.{fraction:0width$}")
    }
}

/// Reads a plain decimal number in units of 10^-`places`, rounded up.
pub fn decimal(text: &str, places: u8) -> Result<u64, QuantityError> {
    read(text, places.into(), |suffix| suffix.is_empty().then_some((0, 0)))
}

/// The powers of ten and of two that a quantity's suffix stands for.
fn powers(suffix: &str) -> Option<(i32, u32)> {
    let position =
        |all: &[&str]| all.iter().zip(0_i32..).find(|(it, _)| **it == suffix).map(|(_, index)| index);
    let decimal = || position(&["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]).map(|it| (3 * (it - 3), 0));
    let binary =
        || position(&["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]).map(|it| (0, 10 * (it.unsigned_abs() + 1)));
    let exponent = || Some((suffix.strip_prefix(['e', 'E'])?.parse::<i16>().ok()?.into(), 0));
    decimal().or_else(binary).or_else(exponent)
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

/// Reads a number and its suffix in units of 10^-`places`, rounded up as Kubernetes rounds.
fn read(text: &str, places: i32, powers: impl Fn(&str) -> Option<(i32, u32)>) -> Result<u64, QuantityError> {
    let (whole, rest) = split_digits(text.strip_prefix(['+', '-']).unwrap_or(text));
    let (fraction, suffix) = rest.strip_prefix('.').map_or(("", rest), split_digits);
    let is_number = !(whole.is_empty() && fraction.is_empty()) && text.len() <= LONGEST;
    let (tens, twos) = powers(suffix).filter(|_| is_number).ok_or(QuantityError::Malformed)?;
    let digits = whole.bytes().chain(fraction.bytes()).map(|digit| u128::from(digit - b'0'));
    if digits.clone().all(|digit| digit == 0) {
        return Ok(0);
    }
    if text.starts_with('-') {
        return Err(QuantityError::Negative);
    }
    let place = places + tens - i32::try_from(fraction.len()).map_err(|_| QuantityError::Malformed)?;
    product(digits, place, twos).ok_or(QuantityError::Overflow)
}

/// The digits × 10^`place` × 2^`twos`, rounded up.
fn product(mut digits: impl DoubleEndedIterator<Item = u128>, mut place: i32, twos: u32) -> Option<u64> {
    // Long multiplication from the last digit on: what falls behind the point only carries and rounds.
    let (mut carry, mut inexact) = (0_u128, false);
    while place < 0 {
        let product = (digits.next_back().unwrap_or(0) << twos) + carry;
        (carry, inexact) = (product / 10, inexact || !product.is_multiple_of(10));
        place += 1;
    }
    let whole = digits.try_fold(0_u128, |sum, digit| sum.checked_mul(10)?.checked_add(digit))?;
    let scale = 10_u128.checked_pow(place.unsigned_abs())?.checked_mul(1 << twos)?;
    let total = whole.checked_mul(scale)?.checked_add(carry + u128::from(inexact))?;
    // Kubernetes holds quantities in an int64.
    u64::try_from(i64::try_from(total).ok()?).ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    #[test]
    fn cpu_is_exact_in_millicores() {
        for (text, millicores) in [
            ("608u", "0.608"),
            ("5866711668n", "5866.711668"),
            ("1", "1000"),
            ("0", "0"),
            ("12m", "12"),
            ("1n", "0.000001"),
        ] {
            assert_eq!(text.parse::<Nanocores>().unwrap().millicores().to_string(), millicores);
        }
    }

    #[test]
    fn memory_is_exact_in_bytes_and_rounds_up() {
        for (text, bytes) in [
            ("64Mi", 67_108_864),
            ("129e6", 129_000_000),
            ("1E3", 1000),
            ("1E", 1_000_000_000_000_000_000),
            ("128M", 128_000_000),
            ("1Ti", 1 << 40),
            ("1.5Gi", 3 << 29),
            ("0.1Ki", 103),
            ("1288490188800m", 1_288_490_189),
            ("1e-999", 1),
            ("-0", 0),
        ] {
            assert_eq!(text.parse(), Ok(Bytes(bytes)), "{text}");
        }
    }

    #[test]
    fn what_cannot_be_true_is_an_error() {
        for text in ["1Kifoo", "NaN", "5mx", "", ".", "m", "1 ", "1K", "1e", "1e1.5", "0x10", "１"] {
            assert_eq!(text.parse::<Bytes>(), Err(QuantityError::Malformed), "{text}");
        }
        assert_eq!("-513m".parse::<Nanocores>(), Err(QuantityError::Negative));
        assert_eq!("18446744074".parse::<Nanocores>(), Err(QuantityError::Overflow));
        assert_eq!("8Ei".parse::<Bytes>(), Err(QuantityError::Overflow));
        assert_eq!("1e999".parse::<Bytes>(), Err(QuantityError::Overflow));
    }

    #[test]
    fn people_see_round_figures_but_no_false_zero() {
        assert_eq!([100_049_469, 1, 0].map(|n| Nanocores(n).to_string()), ["100m", "1m", "0m"]);
        assert_eq!([274_432, 52_500_000, 1 << 20].map(|n| Bytes(n).to_string()), ["268Ki", "50Mi", "1Mi"]);
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::with_cases(2000) })]

        #[test]
        fn millicores_read_back(nanocores in 0..u64::MAX / 2) {
            let cpu: Nanocores = format!("{nanocores}n").parse().unwrap();
            prop_assert_eq!(Nanocores::from_millicores(&cpu.millicores().to_string()), Ok(Nanocores(nanocores)));
        }

        #[test]
        fn a_binary_fraction_is_the_ceiling_of_its_product(thousandths in 0..8_000_000_u64, power in 1..=4_usize) {
            let text = format!("{}.{:03}{}", thousandths / 1000, thousandths % 1000, ["Ki", "Mi", "Gi", "Ti"][power - 1]);
            prop_assert_eq!(text.parse(), Ok(Bytes((thousandths << (10 * power)).div_ceil(1000))));
        }

        #[test]
        fn a_quantity_with_anything_appended_is_refused(text in "[0-9]{1,4}(m|k|Mi)[a-zA-Z0-9 é]{1,3}") {
            prop_assert_eq!(text.parse::<Bytes>(), Err(QuantityError::Malformed));
        }

        #[test]
        fn cores_and_whole_units_agree(text in "[-+]?[0-9]{0,22}[.]?[0-9]{0,22}([numkMGTPE]i?|e-?[0-9]{1,3})?") {
            if let Ok(Nanocores(nanocores)) = text.parse() {
                prop_assert_eq!(text.parse(), Ok(Bytes(nanocores.div_ceil(1_000_000_000))));
            }
        }
    }
}
