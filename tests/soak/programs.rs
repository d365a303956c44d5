//! Real programs that leak, and real ones that do not.

use std::time::{Duration, Instant};

use podmonitor_tests::programs::{JAVA, image};
use podmonitor_tests::{Node, TestNamespace, cases, real_deaths};
use serde_json::{Value, json};

const LONG: Duration = Duration::from_mins(10);

fn start(ns: &TestNamespace, name: &str, memory_limit: &str, script: &str) {
    let mut pod = cases::once(name, script);
    pod["spec"]["containers"][0]["image"] = json!(image());
    pod["spec"]["containers"][0]["resources"]["limits"]["memory"] = json!(memory_limit);
    ns.start_on(Node::V1, cases::with_volume(pod, &json!({})));
}

#[test]
fn at_least_95_percent_of_real_deaths_get_their_cause_and_no_wrong_one_is_certain() {
    let (ns, all) = (TestNamespace::new("real-deaths"), real_deaths::all(2));
    let mut mistakes = Vec::new();
    // Each has the CPU that its speed needs.
    for batch in all.chunks(9) {
        for death in batch {
            death.start(&ns);
        }
        mistakes.extend(batch.iter().filter_map(|death| death.mistake(&ns)));
    }
    let wrong: Vec<_> = mistakes.iter().filter(|it| it.is_of_cause).collect();
    println!("{} of {} causes are true", all.len() - wrong.len(), all.len());
    assert!(wrong.len() * 20 <= all.len() && wrong.iter().all(|it| !it.is_certain), "{mistakes:#?}");
    assert_eq!(mistakes.len(), wrong.len(), "a true cause lacks its evidence or its remedy: {mistakes:#?}");
}

#[test]
fn python_a_jvm_with_too_large_a_heap_and_redis_without_maxmemory_are_announced() {
    let ns = TestNamespace::new("real-leaks");
    let announced = [
        ("python-leak", "MemoryLeakSuspected"),
        ("jvm-sized", "SizedAboveLimit"),
        ("redis-unbounded", "MemoryLeakSuspected"),
    ];
    let all = real_deaths::all(3);
    let deaths = announced.map(|(name, _)| all.iter().find(|it| it.name == name).unwrap());
    for death in deaths {
        death.start(&ns);
    }
    for (death, (name, reason)) in deaths.into_iter().zip(announced) {
        assert_eq!(death.answer(&ns, &[])["cause"], death.cause);
        assert_eq!(ns.pod_events(name, reason).len(), 1, "{name}");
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
