//! Streams a recording out of a pod that has it mounted.

use std::io::{self, BufRead, BufReader, Read};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use k8s_openapi::api::core::v1::Pod;
use kube::Api;
use kube::api::{AttachParams, AttachedProcess};
use podmonitor_api::names::{COLLECTOR_CONTAINER, DATA_DIR};
use podmonitor_client::explain;
use podmonitor_recording::Bytes;
use podmonitor_recording::layout::is_recording_file;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::time::timeout;

use crate::cluster::Cluster;
use crate::file::{File, VisitFile};

const SNAPSHOT: &str = include_str!("snapshot.sh");
const BUFFER: usize = 256 << 10;
const LARGEST_SNAPSHOT: u64 = 12 << 20;
const LONGEST_SILENCE: Duration = Duration::from_mins(1);

/// The stream ended before the recording did.
#[derive(Debug, thiserror::Error)]
#[error("the connection to the pod was cut; try again")]
struct StreamCut;

/// `label` names the source in messages.
pub fn read(cluster: &Cluster, pod: &str, folder: &str, label: &str, visit: VisitFile<'_>) -> Result<()> {
    let mut process = cluster.wait(start(&cluster.api()?, pod, folder, "all"))??;
    let (stdout, stderr) = process.stdout().zip(process.stderr()).context("exec gave no output streams")?;
    let mut stream = BufReader::with_capacity(BUFFER, Blocking { cluster, stream: stdout });
    let mut outcome = unpack(&mut stream, label, visit);
    if outcome.as_ref().is_err_and(anyhow::Error::is::<StreamCut>) {
        let mut message = String::new();
        let _ = Blocking { cluster, stream: stderr }.take(4096).read_to_string(&mut message);
        if let Some(line) = message.lines().last() {
            outcome = Err(anyhow!("{}", line.trim()));
        }
    }
    process.abort();
    outcome.with_context(|| format!("cannot read {label}"))
}

async fn start(pods: &Api<Pod>, pod: &str, folder: &str, extent: &str) -> Result<AttachedProcess> {
    let options = AttachParams::default()
        .container(COLLECTOR_CONTAINER)
        .max_stdout_buf_size(BUFFER)
        .max_stderr_buf_size(BUFFER);
    pods.exec(pod, ["sh", "-c", SNAPSHOT, "sh", folder, extent], &options).await.map_err(|error| {
        let (cause, remedy) = (explain(&error), "this needs the rights to get and create pods/exec");
        anyhow!("cannot exec into pod {pod}: {cause}; {remedy}, which `kubectl pm doctor` checks")
    })
}

/// A small recording with only its newest kernel readings, copied into memory. Unlike [`read`], many can be fetched at the same time.
pub struct Snapshot {
    label: String,
    stream: Vec<u8>,
}

impl Snapshot {
    pub async fn fetch(pods: &Api<Pod>, collector: &str, label: String) -> Result<Self> {
        let (mut process, mut stream) = (start(pods, collector, DATA_DIR, "recent").await?, Vec::new());
        let stdout = process.stdout().context("exec gave no output stream")?;
        let length = stdout.take(LARGEST_SNAPSHOT).read_to_end(&mut stream).await?;
        process.abort();
        ensure!((length as u64) < LARGEST_SNAPSHOT, "{label} is larger than {}", Bytes(LARGEST_SNAPSHOT));
        unpack(&mut &stream[..], &label, &mut |_| Ok(())).with_context(|| format!("cannot read {label}"))?;
        Ok(Self { label, stream })
    }

    pub fn read(&self, visit: VisitFile<'_>) -> Result<()> {
        unpack(&mut &self.stream[..], &self.label, visit)
    }
}

/// Reads what `snapshot.sh` writes.
fn unpack(stream: &mut impl BufRead, label: &str, visit: VisitFile<'_>) -> Result<()> {
    loop {
        let mut line = String::new();
        stream.take(512).read_line(&mut line)?;
        let (size, name) = match line.strip_suffix('\n').ok_or(StreamCut)? {
            "end" => return Ok(()),
            heading => heading.split_once(' ').ok_or(StreamCut)?,
        };
        let size = size.parse().map_err(|_| StreamCut)?;
        let mut content = stream.take(size);
        if size > 0 && is_recording_file(name) {
            visit(File { name, label: format!("{label}/{name}"), content: &mut content })?;
        }
        io::copy(&mut content, &mut io::sink())?;
        if content.limit() > 0 {
            bail!(StreamCut);
        }
    }
}

struct Blocking<'a, R> {
    cluster: &'a Cluster,
    stream: R,
}

impl<R: AsyncRead + Unpin> Read for Blocking<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = async { timeout(LONGEST_SILENCE, self.stream.read(buffer)).await };
        let in_time = self.cluster.wait(read).map_err(io::Error::other)?;
        in_time
            .map_err(|_| io::Error::other("the pod sent nothing for a minute; see whether its node is up"))?
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::fs;
    use std::path::Path;
    use std::process::{Command, Stdio};

    use super::*;

    fn snapshot(folder: &Path) -> Command {
        let mut command = Command::new("sh");
        command.args(["-c", SNAPSHOT, "sh"]).arg(folder);
        command
    }

    fn sizes(stream: impl Read, mut after_each: impl FnMut()) -> Result<Vec<(String, u64)>> {
        let mut files = Vec::new();
        unpack(&mut BufReader::new(stream), "pm/web", &mut |file| {
            after_each();
            files.push((file.name.to_owned(), io::copy(file.content, &mut io::sink())?));
            Ok(())
        })?;
        Ok(files)
    }

    #[test]
    fn a_rotation_while_reading_loses_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name| folder.path().join(name);
        // Larger than a pipe, so the script is still at this file when the rotation comes.
        fs::write(path("usage-20261225T090000Z.log"), vec![b'x'; 2 << 20]).unwrap();
        fs::write(path("usage.log"), "second\n").unwrap();
        let mut script = snapshot(folder.path()).stdout(Stdio::piped()).spawn().unwrap();
        let rotate = || {
            fs::rename(path("usage.log"), path("usage-20261225T100000Z.log")).unwrap();
            fs::write(path("usage.log"), "").unwrap();
        };
        let files = sizes(script.stdout.take().unwrap(), rotate).unwrap();
        assert_eq!(files, [("usage-20261225T090000Z.log".into(), 2 << 20), ("usage.log".into(), 7)]);
        assert!(script.wait().unwrap().success());
    }

    #[test]
    fn a_shared_claim_gives_its_only_recording_or_lists_them() {
        let claim = tempfile::tempdir().unwrap();
        let add = |monitor| {
            fs::create_dir(claim.path().join(monitor)).unwrap();
            fs::write(claim.path().join(monitor).join("events.log"), "{}\n").unwrap();
            snapshot(claim.path()).output().unwrap()
        };
        assert_eq!(sizes(&add("web").stdout[..], || {}).unwrap(), [("events.log".into(), 3)]);
        assert!(String::from_utf8(add("db").stderr).unwrap().contains("/db /web"));
    }

    #[test]
    fn a_stream_cut_anywhere_is_an_error() {
        let stream = b"3 events.log\n{}\n2 usage.log\na\nend\n";
        assert_eq!(sizes(&stream[..], || {}).unwrap().len(), 2);
        for length in 0..stream.len() {
            assert!(sizes(&stream[..length], || {}).unwrap_err().is::<StreamCut>(), "{length}");
        }
    }
}
