//! The released names of items that have since been renamed.

#[doc(hidden)]
pub use crate::log_once::LogOnce as Complaint;

#[doc(hidden)]
pub mod events {
    pub use crate::event::NewEvent as Notice;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_released_names_still_work() {
        Complaint::default().update(None);
        assert!(events::Notice::warning("OOMKilled", String::new(), "").warning);
    }
}
