//! The four requests that backups make of S3.

use futures::{StreamExt, TryStreamExt};
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt};

use crate::access::Access;
use crate::error::{Error, cause};

pub struct Bucket {
    store: Box<dyn ObjectStore>,
    name: String,
    secrets: Vec<String>,
}

impl Bucket {
    /// Contacts nothing yet.
    pub fn open(name: &str, access: &Access) -> Result<Self, Error> {
        Ok(Self { store: Box::new(access.connect(name)?), name: name.to_owned(), secrets: access.secrets() })
    }

    #[cfg(test)]
    pub(crate) fn in_memory() -> Self {
        Self {
            store: Box::new(object_store::memory::InMemory::new()),
            name: "test".into(),
            secrets: Vec::new(),
        }
    }

    pub fn url(&self, key: &str) -> String {
        format!("s3://{}/{key}", self.name)
    }

    pub(crate) async fn put(&self, key: &str, bytes: Vec<u8>) -> Result<(), Error> {
        self.store.put(&self.path(key)?, bytes.into()).await.map(drop).map_err(|error| self.failure(&error))
    }

    /// Hands the object to `sink` piece by piece. A missing one is damage: only what a listing or a manifest
    /// names is asked for.
    pub(crate) async fn get(
        &self,
        key: &str,
        mut sink: impl FnMut(&[u8]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut pieces = match self.store.get(&self.path(key)?).await {
            Ok(object) => object.into_stream(),
            Err(object_store::Error::NotFound { .. }) => {
                return Err(Error::damaged(self.url(key), "it is missing"));
            }
            Err(error) => return Err(self.failure(&error)),
        };
        while let Some(piece) = pieces.try_next().await.map_err(|error| self.failure(&error))? {
            sink(&piece)?;
        }
        Ok(())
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

    fn path(&self, key: &str) -> Result<Path, Error> {
        Path::parse(key).map_err(|_| Error::damaged(self.url(key), "its name is not a valid key"))
    }

    fn failure(&self, error: &object_store::Error) -> Error {
        // A key of a letter or two would blot out the whole message, and hides nothing.
        let secrets = self.secrets.iter().filter(|secret| secret.len() > 3);
        Error::Server(secrets.fold(cause(error), |text, secret| text.replace(secret, "…")))
    }
}
