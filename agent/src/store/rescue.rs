//! How the rescue of one container stands.

use podmonitor_analysis::readings::Pair;
use podmonitor_recording::Bytes;

#[derive(Clone, Debug, Default)]
pub struct Rescue {
    /// Its limit when a raise was first asked for, and the last that was announced.
    pub limits: Option<[u64; 2]>,
    pub raises: u64,
    /// Those of them that its workload's profile has.
    pub profiled_raises: u64,
    /// What the API server last accepted, and when. The watch shows that a moment later.
    pub asked: Option<(Pair, u64)>,
    /// The limit that its node last had no room for.
    pub refused: Option<u64>,
    /// Nothing more is asked before this.
    pub busy_until: u64,
    pub obstacle: Option<Obstacle>,
}

/// Why it gets no more memory. It shows as words that follow a colon.
#[derive(Clone, Debug, PartialEq, Eq, strum::Display)]
pub enum Obstacle {
    #[strum(to_string = "it has reached its ceiling of {0}")]
    Ceiling(Bytes),
    #[strum(to_string = "its node has no room: {0}")]
    Node(String),
    #[strum(to_string = "the namespace's quota or LimitRange has no room: {0}")]
    Quota(String),
    #[strum(to_string = "it cannot be resized: {0}")]
    Fixed(String),
    #[strum(to_string = "a VerticalPodAutoscaler updates it")]
    Vpa,
    #[strum(to_string = "someone else's resize of it is pending")]
    OtherResize,
    #[strum(to_string = "the API server did not answer: {0}")]
    Unreachable(String),
}

impl Rescue {
    pub fn raised_from(&self) -> Option<u64> {
        self.limits.filter(|_| self.raises > 0).map(|[first, _]| first)
    }
}
