//! A schedule of backups: as it is written, and once it is validated.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use jiff::tz::TimeZone;
use kube::KubeSchema;
use serde::{Deserialize, Serialize};

use crate::cron::Cron;
use crate::invalid::{Invalid, at_least_a_second, check_name};
use crate::{names, rules};

pub const DEFAULT_RETENTION: &str = "168h";
const MOST_SCHEDULES: usize = 16;

/// Where a collector pod mounts each backup Secret, in a folder of its name.
pub const SECRETS_DIR: &str = "/run/podmonitor/secrets";
/// The only keys of a Secret that a collector is given.
pub const SECRET_KEYS: [&str; 6] = [
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "AWS_REGION",
    "AWS_ENDPOINT_URL",
    "ca.crt",
];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
pub struct BackupSpec {
    /// The schedule's name, in status and in the backups' path.
    #[schemars(length(max = 63))]
    #[x_kube(validation = rules::dns_label())]
    pub name: String,

    /// When to back up, in spec.timeZone: a CronJob's cron, or six fields with seconds first.
    #[schemars(length(max = 128))]
    #[x_kube(validation = rules::cron())]
    pub cron: String,

    /// Where to, as `s3://BUCKET/PREFIX`.
    #[serde(rename = "backupURL")]
    #[schemars(length(max = 320))]
    #[x_kube(validation = rules::s3_url())]
    pub backup_url: String,

    /// The age at which a backup is deleted, such as 168h or 30d. The newest is always kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64), extend("default" = DEFAULT_RETENTION))]
    #[x_kube(validation = rules::retention())]
    pub retention: Option<String>,

    /// A Secret with `AWS_ACCESS_KEY_ID` and `AWS_SECRET_ACCESS_KEY`, and optionally `AWS_SESSION_TOKEN`, `AWS_REGION`, `AWS_ENDPOINT_URL` and ca.crt. Naming a new Secret needs a new collector pod.
    #[schemars(length(max = 253))]
    #[x_kube(validation = rules::dns_subdomain())]
    pub backup_secret_name: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Schedule {
    pub name: String,
    pub cron: Cron,
    pub url: S3Url,
    pub retention: Duration,
    pub secret: String,
}

pub(crate) fn schedules(specs: &[BackupSpec], zone: &TimeZone) -> Result<Vec<Schedule>, Invalid> {
    if specs.len() > MOST_SCHEDULES {
        return Err(Invalid::new("spec.backups", "holds more than 16 schedules; remove some"));
    }
    let schedule = |(index, spec): (usize, &BackupSpec)| {
        let field = |name: &str| format!("spec.backups[{index}].{name}");
        check_name(&field("name"), &spec.name, names::is_label)?;
        if specs[..index].iter().any(|earlier| earlier.name == spec.name) {
            return Err(Invalid::new(field("name"), "is used twice; give each schedule its own"));
        }
        check_name(&field("backupSecretName"), &spec.backup_secret_name, names::is_subdomain)?;
        let retention = spec.retention.as_deref().unwrap_or(DEFAULT_RETENTION);
        Ok(Schedule {
            name: spec.name.clone(),
            cron: Cron::parse(&spec.cron, zone.clone())
                .map_err(|error| Invalid::new(field("cron"), error))?,
            url: spec.backup_url.parse().map_err(|error| Invalid::new(field("backupURL"), error))?,
            retention: at_least_a_second(&field("retention"), &retention.into())?,
            secret: spec.backup_secret_name.clone(),
        })
    };
    specs.iter().enumerate().map(schedule).collect()
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct S3Url {
    pub bucket: String,
    /// With no slash at either end. It may be empty.
    pub prefix: String,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "{0:?} is not a place in S3; write s3://bucket/prefix, with letters, digits and . _ = - between the slashes"
)]
pub struct NotAnS3Url(String);

impl FromStr for S3Url {
    type Err = NotAnS3Url;

    fn from_str(text: &str) -> Result<Self, NotAnS3Url> {
        let is_folder = |name: &str| {
            !matches!(name, "" | "." | "..")
                && name.bytes().all(|b| b.is_ascii_alphanumeric() || b"._=-".contains(&b))
        };
        let path = text.strip_prefix("s3://").map(|path| path.strip_suffix('/').unwrap_or(path));
        let path = path.filter(|path| path.len() <= 1024 && path.split('/').all(is_folder));
        let parts = path.map(|path| path.split_once('/').unwrap_or((path, "")));
        let parts =
            parts.filter(|(bucket, _)| (3..=63).contains(&bucket.len()) && names::is_subdomain(bucket));
        let (bucket, prefix) = parts.ok_or_else(|| NotAnS3Url(text.to_owned()))?;
        Ok(Self { bucket: bucket.to_owned(), prefix: prefix.to_owned() })
    }
}

impl fmt::Display for S3Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "s3://{}{}{}", self.bucket, if self.prefix.is_empty() { "" } else { "/" }, self.prefix)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_a_bucket_and_plain_folders() {
        for text in ["s3://bucket", "s3://my.bucket/team=a/Web_1"] {
            assert_eq!(format!("{text}/").parse::<S3Url>().unwrap().to_string(), text);
        }
        for text in [
            "",
            "s3://",
            "https://bucket/a",
            "s3://Bucket",
            "s3://b",
            "s3://bucket//a",
            "s3://bucket/../a",
            "s3://bucket/a?b",
        ] {
            assert!(text.parse::<S3Url>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_bad_entry_is_named_by_its_index_and_field() {
        let good = |name: &str| BackupSpec {
            name: name.into(),
            cron: "@daily".into(),
            backup_url: "s3://bucket".into(),
            retention: None,
            backup_secret_name: "s3".into(),
        };
        assert_eq!(schedules(&[good("a")], &TimeZone::UTC).unwrap()[0].retention, Duration::from_hours(168));
        for (bad, field) in [
            (good("a"), "name"),
            (BackupSpec { cron: "0 0 31 4 *".into(), ..good("b") }, "cron"),
            (BackupSpec { retention: Some("0d".into()), ..good("b") }, "retention"),
            (BackupSpec { backup_secret_name: "../x".into(), ..good("b") }, "backupSecretName"),
        ] {
            assert_eq!(
                schedules(&[good("a"), bad], &TimeZone::UTC).unwrap_err().field,
                format!("spec.backups[1].{field}")
            );
        }
    }
}
