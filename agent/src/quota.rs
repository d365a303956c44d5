//! A limit on how many of something are open, in all and for each user, so that no user can take them all.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

/// A place in a [`Quota`], until it is dropped. One user's all share a lock, by which they can take turns.
pub type Permit = Arc<tokio::sync::Mutex<()>>;

#[derive(Debug)]
pub struct Quota<K> {
    open: Mutex<HashMap<K, Weak<tokio::sync::Mutex<()>>>>,
    in_all: usize,
    for_each: usize,
}

impl<K: Eq + Hash> Quota<K> {
    pub fn new(in_all: usize, for_each: usize) -> Self {
        Self { open: Mutex::default(), in_all, for_each }
    }

    pub fn count(&self) -> usize {
        self.open.lock().values().map(Weak::strong_count).sum()
    }

    pub fn admit(&self, user: K) -> Option<Permit> {
        let has_room = self.count() < self.in_all;
        let mut open = self.open.lock();
        open.retain(|_, permits| permits.strong_count() > 0);
        let permit = open.get(&user).and_then(Weak::upgrade).unwrap_or_default();
        open.insert(user, Arc::downgrade(&permit));
        (has_room && Arc::strong_count(&permit) <= self.for_each).then_some(permit)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_user_gets_a_share_and_gives_it_back() {
        let quota = Quota::new(500, 166);
        let take = |user| std::iter::from_fn(|| quota.admit(user)).collect::<Vec<_>>();
        let permits = ["a", "b", "c", "d"].map(take);
        assert_eq!(permits.each_ref().map(Vec::len), [166, 166, 166, 2]);
        let turn = permits[0][0].try_lock();
        assert!(permits[0][1].try_lock().is_err() && permits[1][0].try_lock().is_ok());
        drop(turn);
        drop(permits);
        assert_eq!((take("e").len(), quota.open.lock().len()), (166, 1));
    }
}
