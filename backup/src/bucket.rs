//! The four requests that backups make of S3.

use std::sync::OnceLock;

use futures::{StreamExt, TryStreamExt};
use object_store::aws::{AmazonS3, AmazonS3Builder, Checksum};
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt, PutPayload};
use podmonitor_recording::text::printable;

use crate::error::{Error, cause, wants_checksum};

/// An object is read into memory whole. No collector writes one that is this large.
const LARGEST_OBJECT: usize = 4 << 20;

/// It has no `Debug`, so that its keys cannot end up in a log.
pub struct Bucket {
    store: Box<dyn ObjectStore>,
    builder: AmazonS3Builder,
    /// A bucket with Object Lock needs a checksum with each upload, and some servers refuse one. So it is sent only
    /// once the server has asked for it.
    with_checksums: OnceLock<AmazonS3>,
    name: String,
    secrets: Vec<String>,
}

impl Bucket {
    pub(crate) fn new(name: &str, builder: AmazonS3Builder, secrets: Vec<String>) -> Result<Self, Error> {
        let store = Box::new(build(builder.clone())?);
        Ok(Self { store, builder, with_checksums: OnceLock::new(), name: name.to_owned(), secrets })
    }

    #[cfg(test)]
    pub(crate) fn in_memory() -> Self {
        let (store, builder) = (Box::new(object_store::memory::InMemory::new()), AmazonS3Builder::new());
        Self { store, builder, with_checksums: OnceLock::new(), name: "test".into(), secrets: Vec::new() }
    }

    pub fn url(&self, key: &str) -> String {
        format!("s3://{}/{key}", self.name)
    }

    pub(crate) async fn put(&self, key: &str, bytes: Vec<u8>) -> Result<(), Error> {
        let (path, payload) = (self.path(key)?, PutPayload::from(bytes));
        let store = match self.with_checksums.get() {
            Some(store) => store,
            None => match self.store.put(&path, payload.clone()).await {
                Err(error) if wants_checksum(&error) => {
                    let store = build(self.builder.clone().with_checksum_algorithm(Checksum::SHA256))?;
                    self.with_checksums.get_or_init(|| store)
                }
                outcome => return outcome.map(drop).map_err(|error| self.failure(&error)),
            },
        };
        store.put(&path, payload).await.map(drop).map_err(|error| self.failure(&error))
    }

    /// A missing object is damage: only what a listing or a manifest names is asked for.
    pub(crate) async fn get(&self, key: &str) -> Result<Vec<u8>, Error> {
        let object = self.store.get(&self.path(key)?).await.map_err(|error| match error {
            object_store::Error::NotFound { .. } => self.damaged(key, "it is missing"),
            error => self.failure(&error),
        })?;
        let mut bytes =
            Vec::with_capacity(usize::try_from(object.meta.size).unwrap_or(0).min(LARGEST_OBJECT));
        let mut pieces = object.into_stream();
        while let Some(piece) = pieces.try_next().await.map_err(|error| self.failure(&error))? {
            if bytes.len() + piece.len() > LARGEST_OBJECT {
                return Err(self.damaged(key, "it is too large"));
            }
            bytes.extend_from_slice(&piece);
        }
        Ok(bytes)
    }

    /// Calls `visit` with the key of each object below `folder`.
    pub(crate) async fn list(&self, folder: &str, mut visit: impl FnMut(&str)) -> Result<(), Error> {
        let mut objects = self.store.list(Some(&self.path(folder)?));
        while let Some(object) = objects.next().await {
            visit(object.map_err(|error| self.failure(&error))?.location.as_ref());
        }
        Ok(())
    }

    pub(crate) async fn delete(&self, key: &str) -> Result<(), Error> {
        match self.store.delete(&self.path(key)?).await {
            Ok(()) | Err(object_store::Error::NotFound { .. }) => Ok(()),
            Err(error) => Err(self.failure(&error)),
        }
    }

    pub(crate) fn damaged(&self, key: &str, problem: &'static str) -> Error {
        Error::Damaged { object: printable(&self.url(key)), problem }
    }

    fn path(&self, key: &str) -> Result<Path, Error> {
        Path::parse(key).map_err(|_| self.damaged(key, "its name is not a valid key"))
    }

    fn failure(&self, error: &object_store::Error) -> Error {
        // A key of a letter or two would blot out the whole message, and hides nothing.
        let secrets = self.secrets.iter().filter(|secret| secret.len() > 3);
        Error::Server(secrets.fold(cause(error), |text, secret| text.replace(secret, "…")))
    }
}

fn build(builder: AmazonS3Builder) -> Result<AmazonS3, Error> {
    builder.build().map_err(|error| Error::Access(format!("cannot set up the S3 client: {error}")))
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;
    use std::sync::mpsc::{Receiver, channel};

    use super::*;

    /// A stand-in for AWS, for two refusals that the local S3 server never makes. It hands over each request's head.
    fn stand_in(answer: fn(&str) -> (u16, &'static str)) -> (Bucket, Receiver<String>) {
        let (listener, (sender, heads)) = (TcpListener::bind("127.0.0.1:0").unwrap(), channel());
        let secret = tempfile::tempdir().unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        for (key, value) in
            [("AWS_ACCESS_KEY_ID", "id"), ("AWS_SECRET_ACCESS_KEY", "key"), ("AWS_ENDPOINT_URL", &endpoint)]
        {
            std::fs::write(secret.path().join(key), value).unwrap();
        }
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
                let (code, body) = answer(&head);
                let _ = sender.send(head);
                let headers = format!("etag: e\r\nconnection: close\r\ncontent-length: {}", body.len());
                write!(stream, "HTTP/1.1 {code} X\r\n{headers}\r\n\r\n{body}").unwrap();
            }
        });
        (Bucket::with_secret("bucket", secret.path(), "s3").unwrap(), heads)
    }

    #[tokio::test]
    async fn a_bucket_with_object_lock_gets_checksums_once_it_has_asked() {
        const HEADER: &str = "x-amz-checksum-sha256";
        const REFUSAL: &str = "<Error><Code>InvalidRequest</Code><Message>Content-MD5 OR x-amz-checksum- HTTP header \
            is required for Put Object requests with Object Lock parameters</Message></Error>";
        let (bucket, heads) = stand_in(|head| if head.contains(HEADER) { (200, "") } else { (400, REFUSAL) });
        for key in ["a", "b"] {
            bucket.put(key, Vec::new()).await.unwrap();
        }
        assert_eq!(
            heads.try_iter().map(|head| head.contains(HEADER)).collect::<Vec<_>>(),
            [false, true, true]
        );
    }

    #[tokio::test]
    async fn a_redirect_to_another_region_names_the_remedy() {
        let (bucket, _) = stand_in(|_| (301, "<Error><Code>PermanentRedirect</Code></Error>"));
        for error in
            [bucket.put("a", Vec::new()).await.unwrap_err(), bucket.list("a", |_| {}).await.unwrap_err()]
        {
            assert_eq!(error.to_string(), "S3 answers PermanentRedirect; set AWS_REGION to the bucket's");
        }
    }
}
