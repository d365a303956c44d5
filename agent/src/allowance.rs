//! How much one agent may write in an hour. These bounds hold even while the operator is down.

use std::collections::VecDeque;

use crate::clock::SECOND;

pub const HOUR: u64 = 3600 * SECOND;
pub const PER_CONTAINER: usize = 3;
const IN_ALL: usize = 300;

/// A container of a workload, or of a pod.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Subject {
    pub namespace: String,
    pub owner: String,
    pub container: String,
}

/// What was written in the last hour, oldest first.
#[derive(Debug, Default)]
pub struct Allowance(VecDeque<(u64, Subject)>);

impl Allowance {
    fn has_room(&mut self, subject: &Subject, now: u64) -> bool {
        self.0.retain(|(time, _)| now < time + HOUR);
        let in_namespace = || self.0.iter().filter(|(_, it)| it.namespace == subject.namespace);
        self.0.len() < IN_ALL
            && in_namespace().count() < IN_ALL / 3
            && in_namespace().filter(|(_, it)| it == subject).count() < PER_CONTAINER
    }

    /// Returns false if there is no room.
    pub fn take(&mut self, subject: &Subject, now: u64) -> bool {
        let has_room = self.has_room(subject, now);
        self.0.extend(has_room.then(|| (now, subject.clone())));
        has_room
    }

    /// For one that was not written after all.
    pub fn give_back(&mut self, subject: &Subject) {
        if let Some(index) = self.0.iter().rposition(|(_, it)| it == subject) {
            self.0.remove(index);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_container_gets_three_an_hour_a_namespace_a_hundred_and_the_node_three_hundred() {
        let mut allowance = Allowance::default();
        let mut taken = |namespace: &str, workloads: u32, now| {
            let subject = |number: u32| Subject {
                namespace: namespace.into(),
                owner: (number % workloads).to_string(),
                container: "app".into(),
            };
            (0..500).filter(|number| allowance.take(&subject(*number), now)).count()
        };
        assert_eq!([taken("a", 1, 0), taken("a", 500, 1), taken("b", 500, 1)], [3, 97, 100]);
        assert_eq!([taken("c", 500, 1), taken("d", 1, HOUR - 1), taken("d", 500, HOUR)], [100, 0, 3]);
    }
}
