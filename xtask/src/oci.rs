//! Packs layers into an archive that is both an OCI layout and what `docker save` writes.

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::Result;
use flate2::Compression;
use flate2::write::GzEncoder;
use oci_spec::image::{
    Arch, Config, Descriptor, ImageConfigurationBuilder, ImageIndexBuilder, ImageManifestBuilder, MediaType,
    RootFsBuilder, SCHEMA_VERSION,
};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::layer::{Layer, ROOT};

pub struct Image {
    pub repository: String,
    pub tag: &'static str,
    pub config: Config,
    pub layers: Vec<Layer>,
}

impl Image {
    pub fn into_archive(self) -> Result<Vec<u8>> {
        let mut blobs = Blobs::default();
        let (mut diff_ids, mut layers) = (Vec::new(), Vec::new());
        for layer in self.layers {
            let tar = layer.into_tar()?;
            diff_ids.push(digest(&tar));
            layers.push(blobs.add(MediaType::ImageLayerGzip, gzip(&tar)?)?);
        }
        let config = ImageConfigurationBuilder::default()
            .created("1970-01-01T00:00:00Z")
            .config(self.config)
            .rootfs(RootFsBuilder::default().diff_ids(diff_ids).build()?);
        let config = blobs.add(MediaType::ImageConfig, serde_json::to_vec(&config.build()?)?)?;
        let name = format!("{}:{}", self.repository, self.tag);
        // Docker's own index is not part of the OCI specification, so oci-spec has no type for it.
        let paths: Vec<_> = layers.iter().map(path).collect();
        let docker = json!([{"Config": path(&config), "RepoTags": [name], "Layers": paths}]);
        let manifest = ImageManifestBuilder::default()
            .schema_version(SCHEMA_VERSION)
            .media_type(MediaType::ImageManifest)
            .config(config)
            .layers(layers);
        let mut manifest = blobs.add(MediaType::ImageManifest, serde_json::to_vec(&manifest.build()?)?)?;
        let names = [("io.containerd.image.name", &*name), ("org.opencontainers.image.ref.name", self.tag)];
        manifest.set_annotations(Some(names.map(|(key, value)| (key.into(), value.into())).into()));
        let index = ImageIndexBuilder::default().schema_version(SCHEMA_VERSION).manifests([manifest]);

        let mut archive = Layer::new();
        for (name, content) in [
            ("oci-layout", json!({"imageLayoutVersion": "1.0.0"})),
            // A `Value` sorts its keys, which keeps the annotations in the same order in every build.
            ("index.json", serde_json::to_value(index.build()?)?),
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
    fn add(&mut self, media_type: MediaType, content: Vec<u8>) -> Result<Descriptor> {
        let digest: oci_spec::image::Digest = digest(&content).parse()?;
        let descriptor = Descriptor::new(media_type, content.len() as u64, digest);
        self.0.insert(path(&descriptor), content);
        Ok(descriptor)
    }
}

fn path(descriptor: &Descriptor) -> String {
    format!("blobs/sha256/{}", descriptor.digest().digest())
}

fn digest(content: &[u8]) -> String {
    format!("sha256:{:x}", Sha256::digest(content))
}

pub fn gzip(content: &[u8]) -> Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(content)?;
    Ok(encoder.finish()?)
}

/// This machine's architecture, as Go names it.
pub fn architecture() -> String {
    Arch::default().to_string()
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use flate2::read::GzDecoder;
    use serde_json::Value;

    use super::*;

    fn archive(program: &[u8]) -> Vec<u8> {
        let mut layer = Layer::new();
        layer.program("run", program).unwrap();
        let image = Image {
            repository: "localhost/x".into(),
            tag: "1",
            config: Config::default(),
            layers: vec![layer],
        };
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
        let path = |descriptor: &Value| path(&serde_json::from_value(descriptor.clone()).unwrap());
        let manifest = json(&path(&json("index.json")["manifests"][0]));
        let layer = path(&manifest["layers"][0]);
        assert_eq!(json("manifest.json")[0]["Layers"][0], layer);
        let unpacked = read(GzDecoder::new(files[&layer].as_slice()));
        assert_eq!(json(&path(&manifest["config"]))["rootfs"]["diff_ids"][0], digest(&unpacked));
    }
}
