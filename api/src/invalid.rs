//! What is wrong with a field of a spec, and the checks that several kinds of field share.

use std::time::Duration;

use crate::duration;
use crate::scalar::Scalar;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {problem}")]
pub struct Invalid {
    pub field: String,
    pub problem: String,
}

impl Invalid {
    pub fn new(field: impl Into<String>, problem: impl std::fmt::Display) -> Self {
        Self { field: field.into(), problem: problem.to_string() }
    }
}

pub fn check_name(field: &str, name: &str, is_valid: fn(&str) -> bool) -> Result<(), Invalid> {
    if is_valid(name) {
        return Ok(());
    }
    Err(Invalid::new(field, format!("{name:?} is not a valid name; use lower-case letters, digits and '-'")))
}

pub fn count(field: &str, count: i32) -> Result<u32, Invalid> {
    match count {
        1..=1000 => Ok(count.unsigned_abs()),
        _ => Err(Invalid::new(field, format!("{count} is out of range; write a number from 1 to 1000"))),
    }
}

pub fn at_least_a_second(field: &str, text: &Scalar) -> Result<Duration, Invalid> {
    let duration = duration::parse(&text.0).map_err(|error| Invalid::new(field, error))?;
    if duration < Duration::from_secs(1) {
        return Err(Invalid::new(field, format!("{text} is too short; write 1s or more")));
    }
    Ok(duration)
}
