//! An API server on loopback with one pod, whose samples come as fast as a collector takes them.
//!
//! A collector paces its polls, to three a second at most. But it polls at once on news of a pod that is being
//! deleted, so as not to miss its last sample. This pod is being deleted for ever, and there is news on demand.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::thread;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

pub const POD: &str = "web";
pub const CONTAINERS: [&str; 3] = ["app", "logs", "proxy"];
const START: Timestamp = Timestamp::constant(1_750_000_000, 0);
const PERIOD: SignedDuration = SignedDuration::from_secs(15);

pub struct Loopback {
    pub address: SocketAddr,
    watches: Receiver<TcpStream>,
    watch: Option<TcpStream>,
    news: String,
}

impl Loopback {
    /// It serves until this process ends.
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (address, (handover, watches)) = (listener.local_addr().unwrap(), mpsc::channel());
        let clock = Arc::new(Mutex::new(START));
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (handover, clock) = (handover.clone(), Arc::clone(&clock));
                thread::spawn(move || serve(&stream, &handover, &clock));
            }
        });
        let news = json!({"type": "MODIFIED", "object": pod()}).to_string() + "\n";
        Self { address, watches, watch: None, news }
    }

    /// The next news is for another collector.
    pub fn forget_watch(&mut self) {
        self.watch = None;
    }

    /// Makes the collector poll now.
    pub fn nudge(&mut self) {
        if let Some(renewed) = self.watches.try_iter().last() {
            self.watch = Some(renewed);
        }
        let watch = self.watch.get_or_insert_with(|| self.watches.recv().unwrap());
        if watch.write_all(self.news.as_bytes()).is_err() {
            self.forget_watch();
        }
    }
}

/// HTTP by hand: a million requests through an unoptimized library would take longer than the collector does.
fn serve(mut stream: &TcpStream, handover: &Sender<TcpStream>, clock: &Mutex<Timestamp>) -> io::Result<()> {
    const OK: &str = "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\n";
    stream.set_nodelay(true)?;
    let mut lines = BufReader::new(stream).lines();
    while let Some(request) = lines.next().transpose()? {
        while lines.next().transpose()?.is_some_and(|header| !header.is_empty()) {}
        let body = if request.starts_with("GET /apis/metrics.k8s.io/") {
            let mut time = clock.lock().unwrap();
            *time += PERIOD;
            sample(*time)
        } else if request.starts_with("GET /apis/metrics.k8s.io ") {
            let version = json!({"groupVersion": "metrics.k8s.io/v1beta1", "version": "v1beta1"});
            json!({"name": "metrics.k8s.io", "versions": [version]}).to_string()
        } else if request.contains("watch=true") {
            // With no length, the body lasts until the connection ends.
            write!(stream, "{OK}\r\n")?;
            return handover.send(stream.try_clone()?).map_err(io::Error::other);
        } else {
            json!({"metadata": {"resourceVersion": "1"}, "items": [pod()]}).to_string()
        };
        stream.write_all(format!("{OK}content-length: {}\r\n\r\n{body}", body.len()).as_bytes())?;
    }
    Ok(())
}

fn pod() -> Value {
    let start = START.to_string();
    let running =
        |name| json!({"name": name, "containerID": name, "state": {"running": {"startedAt": start}}});
    json!({
        "metadata": {"name": POD, "namespace": "default", "uid": "1", "resourceVersion": "1", "deletionTimestamp": start},
        "spec": {"containers": CONTAINERS.map(|name| json!({"name": name}))},
        "status": {"phase": "Running", "startTime": start, "containerStatuses": CONTAINERS.map(running)},
    })
}

fn sample(time: Timestamp) -> String {
    let reading = |name| {
        let (cpu, memory) = (fastrand::u32(..1_000_000_000), fastrand::u32(1..1 << 20));
        format!(r#"{{"name":"{name}","usage":{{"cpu":"{cpu}n","memory":"{memory}Ki"}}}}"#)
    };
    format!(
        r#"{{"kind":"PodMetrics","apiVersion":"metrics.k8s.io/v1beta1","metadata":{{"name":"{POD}","namespace":"default"}},"timestamp":"{time}","window":"15s","containers":[{}]}}"#,
        CONTAINERS.map(reading).join(",")
    )
}
