//! Real programs that leak, and real ones that do not.

use std::time::{Duration, Instant};

use podmonitor_tests::incident::assert_certain;
use podmonitor_tests::programs::{JAVA, image};
use podmonitor_tests::{Node, TestNamespace, assert_has, cases, eventually_within};
use serde_json::{Value, json};

const LONG: Duration = Duration::from_mins(10);

fn start(ns: &TestNamespace, name: &str, memory_limit: &str, script: &str) {
    let mut pod = cases::once(name, script);
    pod["spec"]["containers"][0]["image"] = json!(image());
    pod["spec"]["containers"][0]["resources"]["limits"]["memory"] = json!(memory_limit);
    ns.start_on(Node::V1, cases::with_volume(pod, &json!({})));
}

#[test]
fn python_a_jvm_with_too_large_a_heap_and_redis_without_maxmemory_are_announced_and_explained() {
    let ns = TestNamespace::new("real-leaks");
    let append = "import time\nrows = []\nwhile True: rows.append({'id': len(rows), 'text': 'x' * 9000 + str(len(rows))}); time.sleep(0.01)";
    start(&ns, "python", "128Mi", &format!("exec python3 -c \"{append}\""));
    start(&ns, "jvm", "384Mi", &format!("{JAVA} -Xmx1g Service 100000"));
    let fill = "while sleep 1; do redis-cli ping >/dev/null && redis-benchmark -q -t set -c 1 -n 900 -d 1000 -r 2000000000 >/dev/null; done";
    start(&ns, "redis", "128Mi", &format!("{fill} & exec redis-server --save ''"));
    for name in ["python", "jvm", "redis"] {
        let incident: Value = eventually_within(LONG, "it dies", || ns.incidents(name).pop());
        println!("{}", ns.pm(&["why", name]));
        assert_certain(&incident, "Leak");
        assert_has!(incident["spec"]["remedy"], "set that maximum below the limit");
        assert_eq!(ns.pod_events(name, "MemoryLeakSuspected").len(), 1, "{name}");
    }
}

#[test]
fn a_healthy_jvm_and_a_busy_postgresql_raise_nothing() {
    let ns = TestNamespace::new("real-health");
    start(&ns, "jvm", "256Mi", &format!("{JAVA} -XX:MaxRAMPercentage=70 Service 60"));
    let postgres = "set -e; PATH=$(echo /usr/lib/postgresql/*/bin):$PATH; export PGDATA=/scratch/db PGHOST=/tmp PGDATABASE=postgres
        initdb; pg_ctl start -w -o '-k /tmp -h \"\"'; pgbench -i -s 20; exec pgbench -c 4 -R 150 -P 60 -T 3600";
    start(&ns, "postgres", "256Mi", postgres);
    let began = Instant::now();
    // That this much time passes is what is tested.
    while began.elapsed() < LONG {
        assert_eq!(ns.names("podincidents"), [""; 0]);
        assert_eq!(ns.list("events?fieldSelector=source=podmonitor-agent"), [Value::Null; 0]);
        std::thread::sleep(Duration::from_secs(5));
    }
    assert_eq!(ns.names("pods?fieldSelector=status.phase=Running"), ["jvm", "postgres"]);
    assert!(ns.kubectl(&["logs", "postgres"]).matches(" tps, ").count() >= 5);
}
