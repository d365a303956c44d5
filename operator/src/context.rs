//! What all parts of the operator share.

use kube::Client;

use crate::args::Options;
use crate::caches::Caches;
use crate::telemetry::Telemetry;

pub struct Context {
    pub client: Client,
    pub options: Options,
    pub caches: Caches,
    pub telemetry: Telemetry,
}
