//! Packs layers into an archive that is both an OCI layout and what `docker save` writes.

use std::collections::BTreeMap;
use std::env::consts::ARCH;
use std::io::Write;

use anyhow::Result;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::layer::{Layer, ROOT};

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";

pub struct Image {
    pub repository: String,
    pub tag: &'static str,
    /// The `config` of the OCI image configuration: `Entrypoint`, `User` and so on.
    pub config: Value,
    pub layers: Vec<Layer>,
}

impl Image {
    pub fn into_archive(self) -> Result<Vec<u8>> {
        let mut blobs = Blobs::default();
        let (mut diff_ids, mut layers) = (Vec::new(), Vec::new());
        for layer in self.layers {
            let tar = layer.into_tar()?;
            diff_ids.push(digest(&tar));
            layers.push(blobs.add("application/vnd.oci.image.layer.v1.tar+gzip", gzip(&tar)?));
        }
        let config = json!({
            "created": "1970-01-01T00:00:00Z", "architecture": architecture(), "os": "linux",
            "config": self.config, "rootfs": {"type": "layers", "diff_ids": diff_ids},
        });
        let config = blobs.add("application/vnd.oci.image.config.v1+json", config.to_string().into());
        let manifest = json!({"schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": layers});
        let mut manifest = blobs.add(MANIFEST, manifest.to_string().into());
        let name = format!("{}:{}", self.repository, self.tag);
        manifest["annotations"] =
            json!({"io.containerd.image.name": name, "org.opencontainers.image.ref.name": self.tag});
        let docker = json!([{
            "Config": path(&config), "RepoTags": [name], "Layers": layers.iter().map(path).collect::<Value>(),
        }]);

        let mut archive = Layer::new();
        for (name, content) in [
            ("oci-layout", json!({"imageLayoutVersion": "1.0.0"})),
            ("index.json", json!({"schemaVersion": 2, "manifests": [manifest]})),
            ("manifest.json", docker),
        ] {
            archive.file(name, content.to_string().as_bytes())?;
        }
        archive.folder("blobs", ROOT)?;
        archive.folder("blobs/sha256", ROOT)?;
        for (path, content) in &blobs.0 {
            archive.file(path, content)?;
        }
        Ok(archive.into_tar()?)
    }
}

/// Contents by their path in the archive.
#[derive(Default)]
struct Blobs(BTreeMap<String, Vec<u8>>);

impl Blobs {
    /// Returns the blob's descriptor.
    fn add(&mut self, media_type: &str, content: Vec<u8>) -> Value {
        let descriptor = json!({"mediaType": media_type, "digest": digest(&content), "size": content.len()});
        self.0.insert(path(&descriptor), content);
        descriptor
    }
}

fn path(descriptor: &Value) -> String {
    format!("blobs/{}", descriptor["digest"].as_str().unwrap_or_default().replace(':', "/"))
}

fn digest(content: &[u8]) -> String {
    format!("sha256:{:x}", Sha256::digest(content))
}

pub fn gzip(content: &[u8]) -> Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(content)?;
    Ok(encoder.finish()?)
}

/// As Go names it.
pub fn architecture() -> &'static str {
    match ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use flate2::read::GzDecoder;

    use super::*;

    fn archive(program: &[u8]) -> Vec<u8> {
        let mut layer = Layer::new();
        layer.program("run", program).unwrap();
        let image =
            Image { repository: "localhost/x".into(), tag: "1", config: json!({}), layers: vec![layer] };
        image.into_archive().unwrap()
    }

    fn read(mut reader: impl Read) -> Vec<u8> {
        let mut bytes = Vec::new();
        reader.read_to_end(&mut bytes).unwrap();
        bytes
    }

    #[test]
    fn an_image_changes_only_with_its_content() {
        assert_eq!(archive(b"one"), archive(b"one"));
        assert_ne!(archive(b"one"), archive(b"two"));
    }

    #[test]
    fn both_indexes_lead_to_the_layer_that_the_config_names() {
        let bytes = archive(b"one");
        let mut files = BTreeMap::new();
        for entry in tar::Archive::new(bytes.as_slice()).entries().unwrap().map(Result::unwrap) {
            files.insert(entry.path().unwrap().display().to_string(), read(entry));
        }
        let json = |name: &str| serde_json::from_slice::<Value>(&files[name]).unwrap();
        let manifest = json(&path(&json("index.json")["manifests"][0]));
        let layer = path(&manifest["layers"][0]);
        assert_eq!(json("manifest.json")[0]["Layers"][0], layer);
        let unpacked = read(GzDecoder::new(files[&layer].as_slice()));
        assert_eq!(json(&path(&manifest["config"]))["rootfs"]["diff_ids"][0], digest(&unpacked));
    }
}
