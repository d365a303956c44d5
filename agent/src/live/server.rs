//! Serves a bounded number of viewers, one ask at a time.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use podmonitor_client::live::Reply;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, timeout};

use super::answer;
use crate::store::SharedStore;

const MOST_VIEWERS: usize = 16;
const LONGEST_ASK: u64 = 2048;
/// For a viewer to ask, and to take its reply.
const PATIENCE: Duration = Duration::from_secs(20);
/// After each reply a viewer waits this many times as long as that took to make.
const REST: u32 = 20;

pub async fn serve(port: u16, store: &'static SharedStore) {
    let listener = match TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await {
        Ok(listener) => listener,
        Err(error) => {
            tracing::warn!("there is no live view: cannot listen on port {port}: {error}");
            return std::future::pending().await;
        }
    };
    let places = Arc::new(Semaphore::new(MOST_VIEWERS));
    loop {
        let Ok((socket, _)) = listener.accept().await else {
            sleep(Duration::from_secs(1)).await;
            continue;
        };
        let place = Arc::clone(&places).try_acquire_owned().ok();
        tokio::spawn(async move { converse(socket, place.as_ref().map(|_| store)).await });
    }
}

/// Without the store, it only refuses.
async fn converse(socket: impl AsyncRead + AsyncWrite + Unpin, store: Option<&SharedStore>) -> Option<()> {
    let mut socket = BufReader::new(socket);
    loop {
        let (mut line, mut limited) = (String::new(), (&mut socket).take(LONGEST_ASK));
        let patience = if store.is_some() { PATIENCE } else { Duration::from_secs(1) };
        timeout(patience, limited.read_line(&mut line)).await.ok()?.ok().filter(|length| *length > 0)?;
        let start = Instant::now();
        let reply = match (store, serde_json::from_str(&line)) {
            (None, _) => Reply::Refused(format!("it has {MOST_VIEWERS} viewers already")),
            (_, Err(_)) => {
                Reply::Refused("it does not know this ask; use the plugin of the agent's version".to_owned())
            }
            (Some(store), Ok(ask)) => answer::to(&ask, store),
        };
        let mut bytes = serde_json::to_vec(&reply).ok()?;
        bytes.push(b'\n');
        let (is_refused, rest) = (matches!(reply, Reply::Refused(_)), start.elapsed() * REST);
        drop(reply);
        timeout(PATIENCE, socket.write_all(&bytes)).await.ok()?.ok().filter(|()| !is_refused)?;
        sleep(rest.min(Duration::from_millis(500))).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ASK: &[u8] = b"{\"Frame\": {\"millis_ago\": 0}}\n";

    /// What a viewer that sends this and then waits can read, and when it is hung up on.
    async fn conversation(sent: &[u8], room: usize, store: Option<&SharedStore>) -> (String, u64) {
        let ((mut viewer, agent), start, mut text) = (tokio::io::duplex(room), Instant::now(), String::new());
        let _ = tokio::join!(viewer.write_all(sent), converse(agent, store));
        viewer.read_to_string(&mut text).await.unwrap();
        (text, start.elapsed().as_secs())
    }

    #[tokio::test(start_paused = true)]
    async fn a_viewer_that_is_one_too_many_or_talks_nonsense_is_told_and_one_that_stalls_is_dropped() {
        let store = SharedStore::new(1 << 20);
        assert!(conversation(ASK, 999, None).await.0.contains("16 viewers"));
        assert!(conversation(&[b'x'; 3000], 9999, Some(&store)).await.0.contains("does not know this ask"));
        let (idle, stalled) =
            (conversation(ASK, 999, Some(&store)).await, conversation(ASK, 8, Some(&store)).await);
        assert!(idle.0.starts_with(r#"{"Frame":{"rows":[]"#), "{idle:?}");
        assert_eq!((idle.1, stalled.0.len(), stalled.1), (20, 8, 20));
    }
}
