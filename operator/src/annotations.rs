//! The annotations in which the operator keeps its own state. Those that other programs read are in the `api` crate.

// These say what a collector pod was built from, so that a later reconcile can tell whether it is outdated.
pub const SPEC_HASH: &str = "lsalab.nthu/collector-hash";
pub const ACCOUNT_UID: &str = "lsalab.nthu/account-uid";
pub const EPHEMERAL_MEBIBYTES: &str = "lsalab.nthu/room-mebibytes";
pub const SECRETS: &str = "lsalab.nthu/backup-secrets";
pub const STORAGE: &str = "lsalab.nthu/storage";

/// The image that the operator asked for. A webhook may have pinned it to a digest, or moved it to a mirror.
pub const REQUESTED_IMAGE: &str = "lsalab.nthu/requested-image";
/// Without this the cluster autoscaler keeps a collector's node, since it does not know that the pod would be replaced.
pub const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";

/// On a collector pod that has a new image and has not yet shown that it works: what a rollback needs, as JSON.
pub const UPGRADE: &str = "lsalab.nthu/upgrade";
/// On a collector pod that was rolled back: the image that failed. While a pod has it, no other of its namespace tries it.
pub const FAILED_IMAGE: &str = "lsalab.nthu/failed-image";

/// On a set that a label made: its workload, as `GROUP/KIND/NAME`. The spec cannot serve, since users may edit it.
pub const WORKLOAD: &str = "lsalab.nthu/workload";
/// On a set that a label made: since when the label or the workload has been gone.
pub const RELEASED: &str = "lsalab.nthu/released-since";
