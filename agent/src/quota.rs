//! A limit on how many of something are open, in all and for each user, so that no user can take them all.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use parking_lot::Mutex;

#[derive(Debug)]
pub struct Quota<K> {
    open: Mutex<HashMap<K, usize>>,
    in_all: usize,
    for_each: usize,
}

/// A place in a [`Quota`], until it is dropped.
pub struct Permit<K: Eq + Hash>(Arc<Quota<K>>, K);

impl<K: Clone + Eq + Hash> Quota<K> {
    pub fn new(in_all: usize, for_each: usize) -> Arc<Self> {
        Arc::new(Self { open: Mutex::default(), in_all, for_each })
    }

    pub fn count(&self) -> usize {
        self.open.lock().values().sum()
    }

    pub fn admit(self: &Arc<Self>, user: K) -> Option<Permit<K>> {
        let mut open = self.open.lock();
        let has_room = open.values().sum::<usize>() < self.in_all && open.get(&user) < Some(&self.for_each);
        has_room.then(|| {
            *open.entry(user.clone()).or_default() += 1;
            Permit(Arc::clone(self), user)
        })
    }
}

impl<K: Eq + Hash> Drop for Permit<K> {
    fn drop(&mut self) {
        self.0.open.lock().retain(|user, count| {
            *count -= usize::from(*user == self.1);
            *count > 0
        });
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
        drop(permits);
        assert!(quota.open.lock().is_empty());
    }
}
