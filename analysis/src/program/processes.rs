//! The largest processes of one run over its life, in a fixed amount of memory.

use podmonitor_recording::Bytes;
use podmonitor_recording::program::{Program, Runtime};

const MOST_LOOKS: usize = 16;
const MOST_PROCESSES: usize = 6;
/// A shell holds less.
pub const SMALLEST_PROGRAM: u64 = 2 << 20;

#[derive(Clone, Debug)]
pub struct Process {
    /// As the container sees it.
    pub pid: u32,
    /// Safe to print.
    pub name: Box<str>,
    pub runtime: Runtime,
    /// Its anonymous memory in bytes. What a parent shares with its children counts for each.
    pub held: u64,
}

/// All processes at one moment.
#[derive(Clone, Debug)]
pub(super) struct Look {
    pub millis: i64,
    pub count: usize,
    pub total: u64,
    /// The largest first. There is at least one.
    pub largest: Vec<Process>,
}

#[derive(Clone, Debug, Default)]
pub struct Processes {
    /// Oldest first. The older they are, the further apart.
    pub(super) looks: Vec<Look>,
    /// `None` until a process was seen.
    pub program: Option<Program>,
}

impl Processes {
    pub fn add(&mut self, millis: i64, mut all: Vec<Process>, program: Program) {
        if all.is_empty() {
            return;
        }
        // A script that outlives its JVM for a moment is not what the container runs.
        if program.runtime.sizes_itself() || self.program.as_ref().is_none_or(|it| !it.runtime.sizes_itself())
        {
            self.program = Some(program);
        }

        let (count, total) = (all.len(), all.iter().map(|it| it.held).sum());
        all.sort_by_key(|it| std::cmp::Reverse(it.held));
        let look = Look { millis, count, total, largest: all[..count.min(MOST_PROCESSES)].to_vec() };
        // Of a stretch in which nothing changed, the two ends are enough.
        if matches!(&self.looks[..], [.., before, last] if before.is_like(last) && before.is_like(&look)) {
            self.looks.pop();
        }
        self.looks.reserve_exact(1);
        self.looks.push(look);
        let gap_for_its_age = |index: &usize| {
            let (before, after) = (self.looks[index - 1].millis, self.looks[index + 1].millis);
            (after - before).saturating_mul(1000) / ((millis - after).max(0) + 2000)
        };
        if let Some(index) =
            (1..MOST_LOOKS).filter(|_| self.looks.len() > MOST_LOOKS).min_by_key(gap_for_its_age)
        {
            self.looks.remove(index);
        }
    }

    /// At the last look up to that time.
    pub fn largest_at(&self, millis: i64) -> &[Process] {
        self.looks.iter().rfind(|look| look.millis <= millis).map_or(&[], |look| &look.largest)
    }

    /// About the memory that it takes.
    pub fn bytes(&self) -> usize {
        self.looks.iter().map(|look| size_of::<Look>() + look.largest.len() * 2 * size_of::<Process>()).sum()
    }

    /// The program, with those of the sizes in the pod's spec that belong to it. Redis overwrites its command line, and
    /// no process's variables can be read.
    pub fn program_with(&self, by_spec: Option<&Program>) -> Option<Program> {
        let mut program = self.program.clone()?;
        let (runtime, sizes) = (program.runtime, by_spec.iter().flat_map(|it| &it.declared));
        program.fill_in(sizes.filter(|size| size.setting.runtime() == runtime).copied());
        Some(program)
    }

    /// The same if it sizes itself, unless processes of another kind hold most of the memory. Where none was seen but a
    /// shell, which may not have started its program yet, it is the one in the spec.
    pub fn program_that_counts(&self, by_spec: Option<&Program>, limit: Option<Bytes>) -> Option<Program> {
        let largest = self.until_the_end().last().map_or(&[][..], |look| &look.largest);
        let seen = self.program_with(by_spec).filter(|it| it.sized_by().is_some());
        let program =
            seen.or(by_spec.cloned().filter(|_| largest.iter().all(|it| it.held < SMALLEST_PROGRAM)))?;
        let held = |is_own| {
            largest
                .iter()
                .filter(|it| (it.runtime == program.runtime) == is_own)
                .map(|it| it.held)
                .sum::<u64>()
        };
        (held(false) <= held(true).max(limit.map_or(u64::MAX, |limit| limit.0 / 4))).then_some(program)
    }

    /// Without the looks that caught the container while it was dying.
    pub(super) fn until_the_end(&self) -> &[Look] {
        let most = self.looks.iter().rev().take(3).map(|look| look.total).max().unwrap_or(0);
        &self.looks[..self.looks.iter().rposition(|look| look.total >= most / 2).map_or(0, |index| index + 1)]
    }
}

impl Look {
    pub(super) fn find(&self, process: &Process) -> Option<&Process> {
        self.largest.iter().find(|it| it.pid == process.pid)
    }

    fn is_like(&self, other: &Self) -> bool {
        self.largest[0].pid == other.largest[0].pid && self.total.abs_diff(other.total) <= self.total / 50
    }
}

#[cfg(test)]
mod tests {
    use podmonitor_recording::program::declared_in;

    use super::*;

    #[test]
    fn a_size_counts_only_while_its_own_program_holds_the_memory() {
        let mut processes = Processes::default();
        let mut setting_after = |line: &str, held: &[(Runtime, u64)]| {
            let all = held.iter().map(|(runtime, held)| Process {
                pid: 1,
                name: "".into(),
                runtime: *runtime,
                held: held << 20,
            });
            processes.add(0, all.collect(), Program { runtime: held[0].0, declared: declared_in([line]) });
            processes.program_that_counts(None, Some(Bytes(1 << 30)))?.sized_by()
        };
        assert_eq!(setting_after("-Xmx2g", &[(Runtime::Jvm, 100)]), Some("-Xmx"));
        assert_eq!(setting_after("", &[(Runtime::Other, 1)]), Some("-Xmx"));
        assert_eq!(setting_after("", &[(Runtime::Node, 100)]), Some("its limit, as Node does"));
        assert_eq!(
            setting_after("", &[(Runtime::Node, 60), (Runtime::Other, 400), (Runtime::Other, 400)]),
            None
        );
    }
}
