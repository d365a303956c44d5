//! The collector's side of the stream, against a stand-in on loopback for both the agent and the API server.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};

use podmonitor_recording::kernel::{Field, KernelReading, KernelRow, RunEnd, RunId};
use podmonitor_recording::layout::Series;
use podmonitor_recording::summary::PodSummary;
use podmonitor_recording::volume::Folder;
use podmonitor_recording::{Summary, Target};
use serde_json::json;

use super::follower::AgentFollower;

const ROWS: i64 = 40;

fn row(second: i64) -> String {
    let mut reading = KernelReading::new(second * 1000, RunId::parse("0123456789ab"));
    reading.set(Field::Window, Some(1000));
    reading.end = (second == ROWS).then_some(RunEnd::Read);
    format!("{}\n", KernelRow { namespace: "shop", pod: "web", container: "app", reading })
}

/// The `number`th stream has a batch that repeats all earlier rows, and is cut within the next batch.
fn stream(number: i64) -> String {
    let rows = |seconds: std::ops::RangeInclusive<i64>| seconds.map(row).collect::<String>();
    let (end, header) = (number * 10, Series::Kernel.header());
    if end == ROWS {
        return format!("{header}{}# done\n", rows(1..=end));
    }
    let text = format!("{header}{}#\n{}", rows(1..=end), rows(end + 1..=end + 3));
    // Without only its line's end, the last row still has all of its cells.
    text[..text.len() - [1, 7, 50][usize::try_from(number).unwrap() - 1]].to_owned()
}

/// Returns the query of each request for the stream.
fn serve(listener: &TcpListener) -> Vec<String> {
    let mut queries = Vec::new();
    let answer = |mut socket: &TcpStream, length: usize, body: &str| {
        write!(socket, "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n{body}")
            .unwrap();
    };
    for number in 1..=ROWS / 10 {
        for socket in listener.incoming().take(2).map(Result::unwrap) {
            let lines = BufReader::new(&socket).lines().map(Result::unwrap);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            if let Some(query) = head[0].strip_prefix("GET /v1/namespaces/shop/pods/web/uid?") {
                assert!(head.contains(&"authorization: Bearer secret".to_owned()));
                queries.push(query.replace(" HTTP/1.1", ""));
                answer(&socket, 1 << 20, &stream(number));
            } else {
                let pods =
                    json!({"items": [{"status": {"phase": "Running", "podIP": "127.0.0.1"}}]}).to_string();
                answer(&socket, pods.len(), &pods);
            }
        }
    }
    queries
}

#[tokio::test]
async fn a_stream_that_is_cut_within_a_row_and_repeats_rows_gives_each_row_once() {
    let (dir, listener) = (tempfile::tempdir().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = listener.local_addr().unwrap();
    let stand_in = std::thread::spawn(move || serve(&listener));
    fs::write(dir.path().join("token"), "secret\n").unwrap();
    podmonitor_client::install_tls();
    let client = kube::Config::new(format!("http://{address}").parse().unwrap()).try_into().unwrap();

    let target = Target { namespace: "shop".into(), pod: "web".into() };
    let volume = Folder::lock(dir.path()).unwrap();
    let mut follower = AgentFollower::new(client, dir.path().join("token"), target);
    follower.endpoint.port = address.port();
    follower.write(&volume, 1 << 20);
    let mut summary = Summary::default();
    summary.pod.insert(PodSummary::default()).identity.uid = "uid".into();
    let expected = Series::Kernel.header().to_owned() + &(1..=ROWS).map(row).collect::<String>();
    let mut written = String::new();
    while written != expected {
        follower.follow(&summary);
        let update = follower.next().await;
        assert_eq!(follower.handle(update, &[], &summary), []);
        follower.log.write(&volume, 1 << 20).unwrap();
        written = fs::read_to_string(dir.path().join("kernel.log")).unwrap_or_default();
        assert!(
            expected.starts_with(&written) && !written.is_empty(),
            "{:?} after:\n{written}",
            follower.status()
        );
    }
    let after = |second| format!("after=id-0123456789ab:{second}000");
    assert_eq!(stand_in.join().unwrap(), ["after=".to_owned(), after(10), after(20), after(30)]);
}
