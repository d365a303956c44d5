//! Where a recording is, as the user names it.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result, anyhow};
use podmonitor_api::backup::S3Url;
use podmonitor_recording::ObjectName;

use super::subject::{self, Subject};

/// Which recording a command reads.
#[derive(Debug, clap::Args)]
pub struct SourceArgs {
    /// The monitor whose recording to read, a set as pms/NAME, or a pod or workload such as deployment/NAME
    #[arg(value_name = "NAME|KIND/NAME", required_unless_present = "from", conflicts_with = "from")]
    name: Option<String>,

    /// Read a folder, a .tar.gz, a CSV file, a PersistentVolumeClaim as pvc/NAME or pvc/NAME/MONITOR, or backups as s3://…
    #[arg(long, value_name = "SOURCE")]
    from: Option<Source>,

    /// The image of the pod that reads a claim [default: the collector's]
    #[arg(long)]
    pub image: Option<String>,
}

impl SourceArgs {
    pub fn source(&self) -> Result<Source> {
        let Some(name) = &self.name else {
            return self.from.clone().context("name a monitor, or use --from");
        };
        Source::in_cluster(name).map_err(|error| {
            anyhow!("{error}. For a set, write pms/NAME. For a file, a folder or a claim, use --from")
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    /// A folder, an archive or a single CSV file.
    Disk(PathBuf),
    Monitor(String),
    /// It has no files of its own, only those of its monitors.
    Set(String),
    /// The set that records this workload.
    Workload(ObjectName),
    /// One backup, or a folder above some.
    S3(S3Url),
    /// On a user's own claim, each recording is in a folder named after its monitor.
    Claim {
        name: String,
        folder: Option<String>,
    },
}

impl Source {
    /// A monitor or a set, by its own name or by what `record` made it for.
    fn in_cluster(text: &str) -> Result<Self, String> {
        Ok(match text.split_once('/') {
            Some(("pms" | "podmonitorset" | "podmonitorset.lsalab.nthu", name)) => {
                Self::Set(subject::name(name)?)
            }
            Some(("pm", name)) => Self::Monitor(subject::name(name)?),
            _ => match subject::parse(text)? {
                Subject::Pod(name) => Self::Monitor(name),
                Subject::Workload(workload) => Self::Workload(workload),
            },
        })
    }

    pub fn path(&self) -> Option<&Path> {
        if let Self::Disk(path) = self { Some(path) } else { None }
    }
}

impl FromStr for Source {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Ok(match text.splitn(3, '/').collect::<Vec<_>>()[..] {
            _ if Path::new(text).exists() => Self::Disk(text.into()),
            ["s3:", "", _] => Self::S3(text.parse::<S3Url>().map_err(|error| error.to_string())?),
            ["pm" | "pms", _] => Self::in_cluster(text)?,
            ["pvc", name] => Self::Claim { name: subject::name(name)?, folder: None },
            ["pvc", name, folder] => {
                Self::Claim { name: subject::name(name)?, folder: Some(subject::name(folder)?) }
            }
            // A folder such as jobs/ is more likely meant than the kind.
            [kind, _] if !Path::new(kind).is_dir() => {
                Self::in_cluster(text).unwrap_or(Self::Disk(text.into()))
            }
            _ => Self::Disk(text.into()),
        })
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Disk(path) => write!(f, "{}", path.display()),
            Self::S3(url) => url.fmt(f),
            Self::Monitor(name) => write!(f, "pm/{name}"),
            Self::Set(name) => write!(f, "pms/{name}"),
            Self::Workload(workload) => workload.fmt(f),
            Self::Claim { name, folder: None } => write!(f, "pvc/{name}"),
            Self::Claim { name, folder: Some(folder) } => write!(f, "pvc/{name}/{folder}"),
        }
    }
}
