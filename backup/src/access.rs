//! Where S3 is, and the keys to it.

use std::path::Path;
use std::time::Duration;

use object_store::aws::AmazonS3Builder;
use object_store::{Certificate, ClientOptions, RetryConfig};

use crate::bucket::Bucket;
use crate::error::Error;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// For one object, so it asks for 150 kB/s.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

/// In an endpoint, it stands for the bucket's name, for a server that takes only virtual-hosted addresses.
const BUCKET_HOST: &str = "://{bucket}.";

impl Bucket {
    /// With the keys in the mounted Secret `secret`, as it is now. It contacts nothing yet.
    pub fn with_secret(name: &str, mount: &Path, secret: &str) -> Result<Self, Error> {
        // The kubelet swaps this link when the Secret changes, so through it all keys are of one version.
        let folder = mount.join("..data").canonicalize().unwrap_or_else(|_| mount.to_owned());
        let read = |key: &str| std::fs::read(folder.join(key)).ok();
        let text = |key: &str| read(key).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        open(name, text, read("ca.crt"), &format!("the Secret {secret}"))
    }

    /// With the user's `AWS_*` variables.
    pub fn with_environment(name: &str) -> Result<Self, Error> {
        let authority = std::env::var_os("AWS_CA_BUNDLE").map(std::fs::read).transpose();
        let authority =
            authority.map_err(|error| Error::Access(format!("cannot read AWS_CA_BUNDLE: {error}")))?;
        let variable = |key: &str| match key {
            "AWS_REGION" => std::env::var(key).or_else(|_| std::env::var("AWS_DEFAULT_REGION")).ok(),
            "AWS_ENDPOINT_URL" => std::env::var("AWS_ENDPOINT_URL_S3").or_else(|_| std::env::var(key)).ok(),
            _ => std::env::var(key).ok(),
        };
        open(name, variable, authority, "the environment")
    }
}

/// Both keys are required: given none, the S3 client would ask the cloud's instance metadata address. It panics on a
/// value that does not fit in a header or a URL, so each is checked here.
fn open(
    bucket: &str,
    lookup: impl Fn(&str) -> Option<String>,
    authority: Option<Vec<u8>>,
    place: &str,
) -> Result<Bucket, Error> {
    let optional = |key: &str, is_valid: fn(&str) -> bool, shape: &str| {
        // `echo` and editors leave a line break at the end.
        match lookup(key).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty()) {
            Some(value) if !is_valid(&value) => {
                Err(Error::Access(format!("{key} in {place} is not {shape}")))
            }
            value => Ok(value),
        }
    };
    let key =
        |key: &str| optional(key, |value| value.bytes().all(|b| b.is_ascii_graphic()), "one word of ASCII");
    let required = |name: &str| {
        key(name)?.ok_or_else(|| Error::Access(format!("{place} is missing, or has no {name}; add it")))
    };

    let mut secrets = vec![required("AWS_ACCESS_KEY_ID")?, required("AWS_SECRET_ACCESS_KEY")?];
    let token = key("AWS_SESSION_TOKEN")?;
    let region = optional("AWS_REGION", is_region, "a region such as eu-west-1")?;
    let is_template = |url: &str| is_endpoint(&with_bucket(url, "b"));
    let endpoint = optional("AWS_ENDPOINT_URL", is_template, "a URL such as https://s3.example.com")?;
    let mut builder = AmazonS3Builder::new()
        .with_bucket_name(bucket)
        .with_access_key_id(&secrets[0])
        .with_secret_access_key(&secrets[1])
        .with_region(region.as_deref().unwrap_or("us-east-1"))
        .with_client_options(client_options(endpoint.as_deref(), authority)?)
        // Briefly: the caller retries too, and reports the fault meanwhile.
        .with_retry(RetryConfig { max_retries: 2, retry_timeout: CONNECT_TIMEOUT, ..RetryConfig::default() })
        // Not every server has it.
        .with_disable_bulk_delete(true);
    if let Some(token) = token {
        builder = builder.with_token(&token);
        secrets.push(token);
    }
    if let Some(endpoint) = &endpoint {
        let url = with_bucket(endpoint, bucket);
        if !is_endpoint(&url) {
            return Err(Error::Access(format!(
                "the bucket {bucket} cannot be part of a host's name; rename it"
            )));
        }
        builder = builder
            .with_endpoint(url.trim_end_matches('/'))
            .with_virtual_hosted_style_request(endpoint.contains(BUCKET_HOST));
    }
    Bucket::new(bucket, builder, secrets)
}

fn client_options(endpoint: Option<&str>, authority: Option<Vec<u8>>) -> Result<ClientOptions, Error> {
    // This fails only if a provider is installed already.
    #[expect(deprecated, reason = "the provider that the Kubernetes client uses")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let options = ClientOptions::new()
        .with_allow_http(endpoint.is_some_and(|url| url.starts_with("http://")))
        .with_connect_timeout(CONNECT_TIMEOUT)
        .with_timeout(REQUEST_TIMEOUT);
    let Some(pem) = authority else { return Ok(options) };
    let roots = Certificate::from_pem_bundle(&pem).ok().filter(|all| !all.is_empty());
    let roots = roots.ok_or_else(|| Error::Access("the CA file holds no PEM certificate".to_owned()))?;
    Ok(roots.into_iter().fold(options, ClientOptions::with_root_certificate))
}

fn with_bucket(endpoint: &str, bucket: &str) -> String {
    endpoint.replacen(BUCKET_HOST, &format!("://{bucket}."), 1)
}

fn is_region(text: &str) -> bool {
    let is_plain = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_'));
    is_plain && is_endpoint(&format!("https://s3.{text}.amazonaws.com"))
}

fn is_endpoint(text: &str) -> bool {
    (text.starts_with("http://") || text.starts_with("https://"))
        && text.len() <= 1024
        && text.is_ascii()
        && !text.contains(['@', '?', '#', '{'])
        && text.parse::<http::Uri>().is_ok()
        && url::Url::parse(text).is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(key: &str, value: Option<&str>) -> Option<String> {
        let lookup = |name: &str| {
            if name == key { value } else { name.contains("KEY").then_some("key\n") }.map(str::to_owned)
        };
        open("bucket", lookup, None, "the Secret s3").err().map(|error| error.to_string())
    }

    #[test]
    fn there_is_no_access_without_both_keys() {
        assert_eq!(refusal("AWS_REGION", Some("eu-west-1\n")), None);
        for (key, value) in [("AWS_ACCESS_KEY_ID", None), ("AWS_SECRET_ACCESS_KEY", Some(" "))] {
            assert_eq!(
                refusal(key, value).unwrap(),
                format!("the Secret s3 is missing, or has no {key}; add it")
            );
        }
    }

    #[test]
    fn a_value_that_would_break_a_request_is_refused_without_being_shown() {
        for (key, value) in [
            ("AWS_SESSION_TOKEN", "two\nlines"),
            ("AWS_ACCESS_KEY_ID", "clé"),
            ("AWS_REGION", "elsewhere.example/"),
            ("AWS_ENDPOINT_URL", "minio:9000"),
            ("AWS_ENDPOINT_URL", "http://host:99999"),
            ("AWS_ENDPOINT_URL", "http://user:password@host"),
        ] {
            let message = refusal(key, Some(value)).unwrap();
            assert!(message.starts_with(key) && !message.contains(value), "{message}");
        }
    }
}
