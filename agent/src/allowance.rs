//! How much one agent may write in an hour. These bounds hold even while the operator is down.

use std::collections::VecDeque;

use podmonitor_api::incident::PER_HOUR;

use crate::clock::MINUTE;

const HOUR: u64 = 60 * MINUTE;
const IN_ALL: usize = 300;

/// What a write is about. Of several about one subject, the later ones say little that is new.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Subject {
    pub namespace: String,
    pub name: String,
}

/// What was written in the last hour, oldest first.
#[derive(Debug, Default)]
pub struct Allowance(VecDeque<(u64, Subject)>);

impl Allowance {
    /// Returns false if there is no room.
    pub fn take(&mut self, subject: &Subject, now: u64) -> bool {
        self.0.retain(|(time, _)| now < time + HOUR);
        let in_namespace = || self.0.iter().filter(|(_, it)| it.namespace == subject.namespace);
        let repeats = in_namespace().filter(|(_, it)| it == subject).count();
        // Repeats leave half of the room to what is new.
        let in_all = if repeats == 0 { IN_ALL } else { IN_ALL / 2 };
        let has_room = self.0.len() < in_all && in_namespace().count() < in_all / 3 && repeats < PER_HOUR;
        self.0.extend(has_room.then(|| (now, subject.clone())));
        has_room
    }

    /// For a subject of which nothing that was written is left.
    pub fn forget(&mut self, subject: &Subject) {
        self.0.iter_mut().filter(|(_, it)| it == subject).for_each(|(_, it)| it.name.clear());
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
    fn a_subject_gets_three_an_hour_a_namespace_a_hundred_and_the_node_three_hundred() {
        let mut allowance = Allowance::default();
        let mut taken = |namespace: &str, workloads: u32, now| {
            let subject =
                |number: u32| Subject { namespace: namespace.into(), name: (number % workloads).to_string() };
            (0..500).filter(|number| allowance.take(&subject(*number), now)).count()
        };
        assert_eq!([taken("a", 1, 0), taken("a", 500, 1), taken("b", 500, 1)], [3, 97, 100]);
        assert_eq!([taken("c", 500, 1), taken("d", 1, HOUR - 1), taken("d", 500, HOUR)], [100, 0, 3]);
    }

    #[test]
    fn repeats_cannot_use_up_the_room_of_a_first_one() {
        let (mut allowance, subject) =
            (Allowance::default(), |name: u32| Subject { namespace: "a".into(), name: name.to_string() });
        let repeats = (0..500).filter(|number| allowance.take(&subject(number % 40), 0)).count();
        assert!(repeats == 50 && allowance.take(&subject(40), 0));
    }
}
