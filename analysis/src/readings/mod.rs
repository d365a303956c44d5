//! Readings over time, and the arithmetic on them.

pub(crate) mod growth;
mod mean;
mod metric;
mod percentile;
mod recording;
mod resources;
mod series;

pub(crate) use self::growth::Growth;
pub(crate) use self::mean::{Mean, START_UP, STEP};
pub use self::metric::{ByMetric, Metric, float, millicores, whole};
pub(crate) use self::metric::{MEBIBYTE, MILLICORE};
pub(crate) use self::percentile::{Distribution, Statistics, median, milliseconds};
pub use self::recording::{Omission, Recording};
pub use self::resources::{Amounts, ContainerResources, Pair, Values, amounts};
pub use self::series::{Key, Point, Source, Span};
