//! The node's processes: which container each belongs to, and what it runs.

use std::collections::{BTreeMap, HashSet};
use std::io;

use podmonitor_analysis::program::{Process, SMALLEST_PROGRAM};
use podmonitor_recording::kernel::RunId;
use podmonitor_recording::program::{DeclaredSize, Program, Runtime, Setting, declared_in};

use super::files::{Proc, Status};

/// The runtime moves a container's first process into its cgroup only after it has started.
const TRIES_TO_PLACE: u8 = 3;
/// A runtime has started the threads that tell it by the time that it has this many.
const ENOUGH_THREADS: u32 = 16;
/// In one look. The others wait for the next.
const MOST_COMMAND_LINES: usize = 16;
const MEMCACHED_DEFAULT: DeclaredSize =
    DeclaredSize { setting: Setting::MemcachedMemory, value: Some(64 << 20) };

pub struct Table {
    proc: Proc,
    /// By the node's PID.
    entries: BTreeMap<u32, Entry>,
    /// About how many files it has read, until the caller takes that.
    pub cost: u32,
}

#[derive(Default)]
struct Entry {
    inode: u64,
    run: Option<RunId>,
    tries: u8,
    identity: Option<Box<Identity>>,
}

/// It holds until the process's name changes, as it does when a script ends in `exec`.
struct Identity {
    name: String,
    program: Program,
    threads_seen: u32,
}

impl Table {
    pub fn new(proc: Proc) -> Self {
        Self { proc, entries: BTreeMap::new(), cost: 0 }
    }

    /// Forgets the processes that have ended, and finds which of the `runs` each new one belongs to.
    pub fn refresh(&mut self, runs: &HashSet<RunId>) -> io::Result<()> {
        let mut listed = self.proc.list()?;
        listed.sort_unstable();
        self.entries.retain(|pid, entry| listed.binary_search(&(*pid, entry.inode)).is_ok());
        self.cost += u32::try_from(listed.len() / 20).unwrap_or(0);
        for (pid, inode) in listed {
            let entry = self.entries.entry(pid).or_insert_with(|| Entry { inode, ..Entry::default() });
            if entry.run.is_none() && entry.tries < TRIES_TO_PLACE {
                entry.run = self.proc.run_of(pid, |run| runs.contains(&run));
                entry.tries += 1;
                self.cost += 1;
            }
        }
        Ok(())
    }

    /// The processes of a run, and the program that matters most among them: the largest that sizes itself, if any does.
    pub fn look_at(&mut self, run: RunId) -> (Vec<Process>, Program) {
        let (mut processes, mut programs, mut command_lines) = (Vec::new(), Vec::new(), 0);
        for (pid, entry) in self.entries.iter_mut().filter(|(_, entry)| entry.run == Some(run)) {
            self.cost += 1;
            // The container runtime's own process is in the cgroup until it has started the program.
            let Some(status) = self.proc.status(*pid).filter(|it| !it.name.starts_with("runc:[")) else {
                continue;
            };
            entry.identity.take_if(|known| known.name != status.name);
            let may_matter = status.held >= SMALLEST_PROGRAM || Runtime::named(&status.name).is_some();
            if entry.identity.is_none() && may_matter && command_lines < MOST_COMMAND_LINES {
                entry.identity = Some(Box::new(Identity::new(&self.proc, *pid, &status)));
                command_lines += 1;
                self.cost += 4;
            }
            let program =
                entry.identity.as_mut().map(|it| it.program(&self.proc, *pid, &status)).unwrap_or_default();
            let Status { name, pid, held, .. } = status;
            processes.push(Process { pid, name: name.into(), runtime: program.runtime, held });
            programs.push((program, held));
        }
        let main = programs.iter().max_by_key(|(it, held)| (it.runtime.sizes_itself(), *held));
        let mut program = main.map(|(it, _)| it.clone()).unwrap_or_default();
        // Only the first of PostgreSQL's processes keeps its command line.
        if program.runtime == Runtime::Postgres {
            program.fill_in(
                programs
                    .into_iter()
                    .filter(|(it, _)| it.runtime == Runtime::Postgres)
                    .flat_map(|(it, _)| it.declared),
            );
        }
        (processes, program)
    }
}

impl Identity {
    fn new(proc: &Proc, pid: u32, status: &Status) -> Self {
        let line = proc.command_line(pid);
        let arguments = || line.iter().flat_map(|line| line.split('\0'));
        // A script has its own name, and its interpreter's path as its first argument.
        let runtime =
            Runtime::named(&status.name).or_else(|| Runtime::named(arguments().next()?)).unwrap_or_default();
        let mut program = Program { runtime, declared: declared_in(arguments()) };
        program.fill_in((runtime == Runtime::Memcached && line.is_some()).then_some(MEMCACHED_DEFAULT));
        Self { name: status.name.clone(), program, threads_seen: 1 }
    }

    /// A launcher can give a runtime any name, but not its threads.
    fn program(&mut self, proc: &Proc, pid: u32, status: &Status) -> Program {
        if self.program.runtime == Runtime::Other && self.threads_seen < status.threads.min(ENOUGH_THREADS) {
            self.threads_seen = status.threads;
            self.program.runtime =
                proc.thread_names(pid).find_map(|name| Runtime::named(&name)).unwrap_or_default();
        }
        let mut program = self.program.clone();
        // A shell's command line has the options of what it starts.
        program.declared.retain(|size| size.setting.runtime() == self.program.runtime);
        program
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::process::Command;

    use tempfile::TempDir;

    use super::*;

    fn id(digit: char) -> String {
        digit.to_string().repeat(64)
    }

    /// A stand-in for `/proc`, with a process of 50Mi that has the PID 7 in its container.
    fn add(root: &TempDir, pid: u32, cgroup: &str, name: &str, line: &str) {
        let folder = root.path().join(pid.to_string());
        fs::create_dir_all(folder.join("task/9")).unwrap();
        let status = format!("Name:\t{name}\nNSpid:\t{pid}\t7\t1\nRssAnon:\t   51200 kB\nThreads:\t2\n");
        for (file, text) in [("cgroup", cgroup), ("status", &status), ("cmdline", &line.replace(' ', "\0"))] {
            fs::write(folder.join(file), text).unwrap();
        }
    }

    fn table(root: &TempDir) -> Table {
        Table::new(Proc::new(root.path().to_owned()))
    }

    fn look(table: &mut Table, digit: char) -> (Vec<Process>, Program) {
        table.refresh(&['a', 'b'].map(|it| RunId::parse(&id(it)).unwrap()).into()).unwrap();
        table.look_at(RunId::parse(&id(digit)).unwrap())
    }

    #[test]
    fn a_process_belongs_only_to_the_outermost_container_of_its_memory_cgroup() {
        let (root, [a, b, node]) = (TempDir::new().unwrap(), ['a', 'b', 'c'].map(id));
        add(
            &root,
            1,
            &format!("5:cpu:/x/{b}\n4:hugetlb,memory:/docker/{node}/kubepods/pod1/{a}\n0::/{b}\n"),
            "v1",
            "",
        );
        add(&root, 2, &format!("0::/../../kubepods-pod1.slice/cri-containerd-{a}.scope\n"), "v2", "");
        add(&root, 3, &format!("0::/../pod1/{a}/{b}\n"), "nested", "");
        add(&root, 4, &format!("0::/../pod2/{b}\n"), "stranger\x1b", "");
        add(&root, 5, "0::/system.slice/kubelet.service\n", "kubelet", "");
        let mut table = table(&root);
        let mut names = |run| look(&mut table, run).0.iter().map(Process::to_string).collect::<Vec<_>>();
        assert_eq!(names('a'), ["v1 (PID 7)", "v2 (PID 7)", "nested (PID 7)"]);
        assert_eq!(names('b'), [r"stranger\u{1b} (PID 7)"]);

        // The PID is used again, in the other container.
        fs::rename(root.path().join("1"), root.path().join("gone")).unwrap();
        add(&root, 1, &format!("0::/{b}\n"), "new", "");
        assert_eq!((names('a').len(), names('b').len()), (2, 2));
    }

    #[test]
    fn a_runtime_is_told_however_it_was_started_and_only_its_sizes_are_kept() {
        let (root, cgroup) = (TempDir::new().unwrap(), format!("0::/{}\n", id('a')));
        let mut table = table(&root);
        let mut program = |name, line| {
            add(&root, 1, &cgroup, name, line);
            let seen = look(&mut table, 'a');
            assert!(!format!("{seen:?}").contains("hunter2"));
            (seen.1.runtime, seen.1.declared.first().and_then(|size| size.value))
        };
        assert_eq!(program("sh", "sh -c java -Xmx1k"), (Runtime::Other, None));
        assert_eq!(program("java", "java -Dkey=hunter2 -Xmx1k"), (Runtime::Jvm, Some(1024)));
        assert_eq!(program("java", "java -Xmx2k"), (Runtime::Jvm, Some(1024)), "it is read once");
        assert_eq!(
            program("gunicorn", "/usr/bin/python3 /usr/bin/gunicorn hunter2"),
            (Runtime::Python, None)
        );
        assert_eq!(program("memcached", "memcached"), (Runtime::Memcached, Some(64 << 20)));
        fs::write(root.path().join("1/task/9/comm"), "VM Thread\n").unwrap();
        assert_eq!(program("shop", "shop -Xmx3k"), (Runtime::Jvm, Some(3072)));
    }

    #[test]
    fn a_command_line_that_hangs_costs_only_its_sizes() {
        let root = TempDir::new().unwrap();
        add(&root, 1, &format!("0::/{}\n", id('a')), "java", "");
        let file = root.path().join("1/cmdline");
        fs::remove_file(&file).unwrap();
        assert!(Command::new("mkfifo").arg(&file).status().unwrap().success());
        let (processes, program) = look(&mut table(&root), 'a');
        assert_eq!((processes[0].held, program.runtime), (50 << 20, Runtime::Jvm));
    }
}
