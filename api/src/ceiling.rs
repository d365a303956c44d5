//! The value of `lsalab.nthu/max-memory`: `2Gi` for every container, or `app=2Gi,cache=512Mi`.
//!
//! The admission policy in `deploy/chart/templates/agent-rescue.yaml` reads it too, and must take all that this does.

use std::str::FromStr;

use podmonitor_recording::Bytes;
use podmonitor_recording::text::printable;

const LONGEST: usize = 1024;

/// Each with its container's name, unless it is for all.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ceilings(Vec<(Option<String>, Bytes)>);

impl Ceilings {
    pub fn of(&self, container: &str) -> Option<Bytes> {
        self.0
            .iter()
            .find(|(name, _)| name.as_ref().is_none_or(|it| it == container))
            .map(|(_, ceiling)| *ceiling)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|(name, _)| name.as_deref())
    }
}

impl FromStr for Ceilings {
    /// Words that name the mistake.
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.len() > LONGEST {
            return Err(format!("it is longer than {LONGEST} bytes"));
        }
        let mut all = Vec::new();
        for part in text.split(',') {
            let (name, size) = part
                .split_once('=')
                .map_or((None, part), |(name, size)| (Some(name.trim().to_owned()), size));
            let is_plain = |_: &Bytes| !size.trim().contains(' ');
            let parsed = size.trim().parse().ok().filter(is_plain).filter(|it| *it >= Bytes(1 << 20));
            let ceiling = parsed
                .ok_or(format!("\"{}\" is no size of 1Mi or more, such as 2Gi", printable(size.trim())))?;
            match &name {
                None if text.contains(',') => {
                    return Err(
                        "each size of a list needs its container, as in app=2Gi,cache=512Mi".to_owned()
                    );
                }
                Some(twice) if all.iter().any(|(known, _)| *known == name) => {
                    return Err(format!("it names {} twice", printable(twice)));
                }
                _ => all.push((name, ceiling)),
            }
        }
        Ok(Self(all))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_one_size_or_a_list_and_a_mistake_is_named() {
        let of_app = |text: &str| text.parse::<Ceilings>().map(|it| it.of("app").map(|it| it.0 >> 20));
        assert_eq!(
            ["2Gi", " cache=1Gi, app = 512Mi ", "cache=1Gi"].map(of_app),
            [Ok(Some(2048)), Ok(Some(512)), Ok(None)]
        );
        for (text, words) in [
            ("2GB", "\"2GB\" is no size"),
            ("512m", "no size"),
            ("", "no size"),
            ("1Gi,app=2Gi", "needs its container"),
            ("app=1Gi,app=2Gi", "twice"),
        ] {
            assert!(of_app(text).unwrap_err().contains(words), "{text}");
        }
    }
}
