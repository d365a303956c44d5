//! The peak of memory in each hour of a day.

use serde::{Deserialize, Serialize};

/// In Mi, with zero for none. It is stored as words, without the zeros at its end.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct HourlyPeaks([u32; 24]);

/// Rounded up.
pub fn mebibytes(bytes: u64) -> u32 {
    u32::try_from(bytes.div_ceil(1 << 20)).unwrap_or(u32::MAX)
}

impl HourlyPeaks {
    pub fn of(hour: u8, bytes: u64) -> Self {
        Self(std::array::from_fn(|index| if index == usize::from(hour) { mebibytes(bytes) } else { 0 }))
    }

    pub fn is_empty(&self) -> bool {
        self.0 == [0; 24]
    }

    pub(super) fn get(&self, hour: u8) -> Option<u32> {
        self.0.get(usize::from(hour)).copied().filter(|peak| *peak > 0)
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.0 = std::array::from_fn(|hour| self.0[hour].max(other.0[hour]));
    }
}

impl From<HourlyPeaks> for String {
    fn from(HourlyPeaks(peaks): HourlyPeaks) -> Self {
        let length = peaks.iter().rposition(|peak| *peak > 0).map_or(0, |last| last + 1);
        peaks[..length].iter().map(u32::to_string).collect::<Vec<_>>().join(" ")
    }
}

impl TryFrom<String> for HourlyPeaks {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let mut peaks = [0; 24];
        for (hour, word) in text.split_whitespace().enumerate() {
            let (slot, peak) =
                peaks.get_mut(hour).zip(word.parse().ok()).ok_or("it is not up to 24 numbers")?;
            *slot = peak;
        }
        Ok(Self(peaks))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_form_never_changes_and_anything_else_is_refused() {
        let mut peaks = HourlyPeaks::try_from("7 0 9".to_owned()).unwrap();
        peaks.merge(&HourlyPeaks::of(3, (1 << 20) + 1));
        peaks.merge(&HourlyPeaks::of(2, 1));
        assert_eq!(String::from(peaks), "7 0 9 2");
        assert!(
            ["x".into(), "-1".into(), "1 ".repeat(25)].map(HourlyPeaks::try_from).iter().all(Result::is_err)
        );
    }
}
