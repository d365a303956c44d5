//! Changes values in a YAML file, and keeps every other byte.
//!
//! [`tree`] knows where each node is in the text, and [`edit`] works out the smallest changes to it. The parser is the
//! one that reads all other YAML here. The crates that edit YAML bring a second one in C, and do not follow anchors.

mod edit;
mod tree;

pub use self::edit::{Edit, New, apply};
pub use self::tree::{Mistake, Node, Tree};
