//! Real programs that die in a known way, with seeded sizes and speeds, and the check of what `why` says of them.

use std::time::Duration;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::programs::{JAVA, go_image, image};
use crate::{Node, TestNamespace, cases, eventually_within};

/// It is in each command line, and may be in no answer.
pub const SECRET: &str = "hunter2";
const FILL_REDIS: &str =
    "while sleep 1; do redis-benchmark -q -t set -c 1 -d 10000 -r 2000000000 >/dev/null -n";
const POSTGRES: &str =
    "PATH=$(echo /usr/lib/postgresql/*/bin):$PATH; export PGDATA=/scratch/db PGHOST=/tmp PGDATABASE=postgres";

pub struct Death {
    pub name: &'static str,
    /// If the container outlives the kill of one of its processes, as it can on cgroup v1, it is `ChildKilled`.
    pub cause: &'static str,
    /// In the evidence or the remedy, with `--logs`.
    pub phrases: &'static [&'static str],
    limit: u32,
    script: String,
}

/// What `why` got wrong about one death.
#[derive(Debug)]
pub struct Mistake {
    pub is_of_cause: bool,
    pub is_certain: bool,
    pub answer: String,
}

pub fn all(seed: u64) -> Vec<Death> {
    let mut rng = Rng::with_seed(seed);
    let all = [of_runtimes(&mut rng), of_scripts(&mut rng), of_servers(&mut rng)];
    all.into_iter().flatten().collect()
}

fn death(
    name: &'static str,
    cause: &'static str,
    phrases: &'static [&'static str],
    limit: u32,
    script: String,
) -> Death {
    Death { name, cause, phrases, limit, script }
}

/// The kB a second that fill this many Mi in about a minute.
fn pace(rng: &mut Rng, mebibytes: u32) -> u32 {
    mebibytes * 1050 / rng.u32(50..80)
}

fn of_runtimes(rng: &mut Rng) -> Vec<Death> {
    let (heap, small, limit, large) =
        (rng.u32(96..160), rng.u32(24..48), rng.u32(160..224), rng.u32(400..900));
    let (slow, fast) = (pace(rng, heap), pace(rng, limit));
    let node = |options: String, each: String| {
        format!("exec node {options} -e 'const kept = []; setInterval(() => kept.push({each}), 100)'")
    };
    let numbers = |pace: u32| format!("new Array({}).fill(1.5)", pace * 100 / 8);
    let old_space = |size| format!("--max-old-space-size={size}");
    vec![
        death(
            "jvm-heap-leak",
            "HeapExhausted",
            &["Find what grows in the heap", "-Xmx", "java (PID 1)"],
            large,
            format!("{JAVA} -Xmx{heap}m -XX:+ExitOnOutOfMemoryError Service 100000"),
        ),
        death(
            "jvm-heap-small",
            "HeapExhausted",
            &["too small", "-Xmx", "Java heap space"],
            large,
            format!("{JAVA} -Xmx{small}m Fault load 500"),
        ),
        death(
            "jvm-default-heap",
            "HeapExhausted",
            &["too small", "-XX:MaxRAMPercentage="],
            large,
            format!("({JAVA} Fault load 500); exit $?"),
        ),
        // Only its command line has the size, and its spec does not.
        death(
            "jvm-sized",
            "SizedAboveLimit",
            &["by -Xmx", "Set -Xmx"],
            limit,
            format!("{JAVA} $(echo -X)mx{large}m Service 100000"),
        ),
        death(
            "jvm-buffers",
            "Leak",
            &["outside the heap"],
            limit,
            format!("{JAVA} -Xmx{small}m -XX:MaxDirectMemorySize=9g Fault buffers {fast}"),
        ),
        death(
            "jvm-crash",
            "Crashed",
            &["no database", "Caused by: java.net.ConnectException"],
            large,
            format!("{JAVA} Fault connect 0"),
        ),
        death(
            "node-heap-leak",
            "HeapExhausted",
            &["Find what grows in the heap", "--max-old-space-size="],
            large,
            node(old_space(heap), numbers(slow)),
        ),
        death(
            "node-heap-small",
            "HeapExhausted",
            &["too small", "heap out of memory"],
            large,
            node(old_space(small), numbers(100_000)),
        ),
        death(
            "node-sized",
            "SizedAboveLimit",
            &["Set --max-old-space-size="],
            limit,
            node(old_space(large), numbers(fast)),
        ),
        death(
            "node-buffers",
            "Leak",
            &["node (PID 1)"],
            limit,
            node(String::new(), format!("Buffer.alloc({}, 1)", fast * 100)),
        ),
        death("node-crash", "Crashed", &["TypeError"], limit, node(String::new(), "null.field".to_owned())),
        death("go-leak", "Leak", &["fault (PID 1)"], heap, format!("exec /opt/fault {slow} 9999")),
        death(
            "go-sized",
            "SizedAboveLimit",
            &["Set GOMEMLIMIT="],
            heap,
            format!("GOMEMLIMIT={large}MiB exec /opt/fault {fast} {}", heap * 2 / 3),
        ),
        death(
            "go-panic",
            "Crashed",
            &["index out of range", "fault.go"],
            heap,
            "exec /opt/fault 0 0".to_owned(),
        ),
    ]
}

fn of_scripts(rng: &mut Rng) -> Vec<Death> {
    let (limit, wait) = (rng.u32(128..192), rng.u32(25..40));
    let pace = pace(rng, limit);
    let python = |code: String| format!("exec python3 -c 'import mmap, time\n{code}'");
    let app = "echo 'import os; url = os.environ[\"DATABASE_URL\"]' >/scratch/app.py; exec gunicorn -w 2 --chdir /scratch app";
    vec![
        death(
            "python-worker",
            "Leak",
            &["python3 (PID ", "the other 4 processes did not grow"],
            limit,
            format!("exec python3 /opt/workers.py one {pace} --key={SECRET}"),
        ),
        death(
            "python-workers",
            "Leak",
            &["The number of its processes grew"],
            limit,
            format!("exec python3 /opt/workers.py many {pace}"),
        ),
        death(
            "python-leak",
            "Leak",
            &["its only process"],
            limit,
            python(format!("rows = []\nwhile True: rows.append(b\"x\" * {pace}00); time.sleep(0.1)")),
        ),
        death(
            "python-spike",
            "Spike",
            &[],
            limit,
            python(format!("time.sleep({wait}); b\"x\" * ({limit} << 21)")),
        ),
        death(
            "python-shm",
            "SharedMemoryFull",
            &["medium: Memory"],
            limit,
            python(format!(
                "file = open(\"/dev/shm/batch\", \"w+b\"); file.truncate(1 << 30); batch = mmap.mmap(file.fileno(), 0)\nwhile True: batch.write(b\"x\" * {pace}00); time.sleep(0.03)"
            )),
        ),
        death("gunicorn", "Crashed", &["KeyError: 'DATABASE_URL'"], limit, app.to_owned()),
    ]
}

fn of_servers(rng: &mut Rng) -> Vec<Death> {
    let (limit, large) = (rng.u32(96..128), rng.u32(200..400));
    let pace = pace(rng, limit);
    let redis =
        |options: String| format!("{FILL_REDIS} {}; done & exec redis-server --save '' {options}", pace / 10);
    let fill_memcached = format!(
        "python3 -c 'import socket, time\ntime.sleep(2); cache = socket.create_connection((\"127.0.0.1\", 11211))\nfor key in range(99999): cache.sendall(b\"set %d 0 0 {pace}00 noreply\\r\\n\" % key + b\"x\" * {pace}00 + b\"\\r\\n\"); time.sleep(0.1)'"
    );
    let postgres = |then: String| format!("{POSTGRES}; initdb --no-sync >/dev/null; {then}");
    vec![
        death(
            "redis-sized",
            "SizedAboveLimit",
            &["Set maxmemory "],
            limit,
            redis(format!("--maxmemory {large}mb")),
        ),
        death(
            "redis-unbounded",
            "Leak",
            &["its cache filling up, set maxmemory "],
            limit,
            redis(String::new()),
        ),
        death(
            "memcached-sized",
            "SizedAboveLimit",
            &["Set -m "],
            limit,
            format!("{fill_memcached} & exec memcached -l 127.0.0.1 -m {large}"),
        ),
        death(
            "postgres-sized",
            "SizedAboveLimit",
            &["Set shared_buffers="],
            limit,
            postgres(format!(
                "(until pg_isready; do sleep 1; done; psql -c 'create unlogged table t (a text)'; while psql -c \"insert into t select repeat('x', 1000) from generate_series(1, {pace})\"; do sleep 1; done) & \
             exec postgres -k /tmp -h '' -c shared_buffers={large}MB"
            )),
        ),
        death(
            "postgres-crash",
            "Crashed",
            &["FATAL"],
            limit,
            postgres("exec postgres -c no_such_setting=1".to_owned()),
        ),
    ]
}

impl Death {
    pub fn start(&self, ns: &TestNamespace) {
        let mut pod = cases::once(self.name, &self.script);
        let app = &mut pod["spec"]["containers"][0];
        app["image"] = json!(if self.name.starts_with("go-") { go_image() } else { image() });
        app["resources"]["limits"]["memory"] = json!(format!("{}Mi", self.limit));
        ns.start_on(Node::V1, cases::with_volume(pod, &json!({})));
    }

    /// Waits for its incident, and gives the first death that `why` lists with these flags.
    pub fn answer(&self, ns: &TestNamespace, flags: &[&str]) -> Value {
        eventually_within(Duration::from_mins(5), &format!("{} dies", self.name), || {
            ns.incidents(self.name).pop()
        });
        let answer = ns.pm(&[&["why", self.name, "-o", "json"], flags].concat());
        serde_json::from_str::<Value>(&answer).unwrap()["deaths"].as_array_mut().unwrap().pop().unwrap()
    }

    pub fn mistake(&self, ns: &TestNamespace) -> Option<Mistake> {
        let answer = self.answer(ns, &["--logs"]);
        let is_of_cause =
            answer["cause"] != if answer["exit_code"].is_null() { "ChildKilled" } else { self.cause };
        let text = answer.to_string();
        let is_wrong =
            is_of_cause || text.contains(SECRET) || !self.phrases.iter().all(|it| text.contains(it));
        is_wrong.then(|| Mistake { is_of_cause, is_certain: answer["certain"] == true, answer: text })
    }
}
