//! Packs layers into an archive that is both an OCI layout and what `docker save` writes.

use std::io::Write;

use anyhow::Result;
use flate2::Compression;
use flate2::write::GzEncoder;
use oci_spec::image::{Arch, Config, Descriptor, ImageConfigurationBuilder, MediaType, RootFsBuilder};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::layer::{Layer, ROOT};

/// `name` has a tag.
pub fn archive(name: &str, config: Config, layers: Vec<Layer>) -> Result<Vec<u8>> {
    let mut archive = Layer::new();
    archive.folder("blobs", ROOT)?;
    archive.folder("blobs/sha256", ROOT)?;
    let mut add_blob = |media_type, content: Vec<u8>| {
        let digest: oci_spec::image::Digest = digest(&content).parse()?;
        let descriptor = Descriptor::new(media_type, content.len() as u64, digest);
        archive.file(&path(&descriptor), &content)?;
        anyhow::Ok(descriptor)
    };
    let (mut diff_ids, mut blobs) = (Vec::new(), Vec::new());
    for layer in layers {
        let tar = layer.into_tar()?;
        diff_ids.push(digest(&tar));
        blobs.push(add_blob(MediaType::ImageLayerGzip, gzip(&tar)?)?);
    }
    let config = ImageConfigurationBuilder::default()
        .created("1970-01-01T00:00:00Z")
        .config(config)
        .rootfs(RootFsBuilder::default().diff_ids(diff_ids).build()?);
    let config = add_blob(MediaType::ImageConfig, serde_json::to_vec(&config.build()?)?)?;
    let manifest =
        json!({"schemaVersion": 2, "mediaType": MediaType::ImageManifest, "config": config, "layers": blobs});
    let mut manifest = json!(add_blob(MediaType::ImageManifest, manifest.to_string().into())?);
    manifest["annotations"] = json!({"io.containerd.image.name": name, "org.opencontainers.image.ref.name": name.rsplit(':').next()});
    let paths: Vec<_> = blobs.iter().map(path).collect();
    for (file, content) in [
        ("oci-layout", json!({"imageLayoutVersion": "1.0.0"})),
        ("index.json", json!({"schemaVersion": 2, "manifests": [manifest]})),
        ("manifest.json", json!([{"Config": path(&config), "RepoTags": [name], "Layers": paths}])),
    ] {
        archive.file(file, content.to_string().as_bytes())?;
    }
    Ok(archive.into_tar()?)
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
    use std::collections::BTreeMap;
    use std::io::Read;

    use flate2::read::GzDecoder;
    use serde_json::Value;

    use super::*;

    fn archive(program: &[u8]) -> Vec<u8> {
        let mut layer = Layer::new();
        layer.program("run", program).unwrap();
        super::archive("localhost/x:1", Config::default(), vec![layer]).unwrap()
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
