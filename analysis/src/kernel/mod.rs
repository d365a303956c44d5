//! What the node agent's readings show: the memory that a container needed, and how it was throttled.

mod need;

pub use self::need::highest_need;
