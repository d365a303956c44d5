//! Real usage traces: files `*.csv.gz` with the columns `series`, `seconds`, `cpu_millicores` or `cpu_percent`, and
//! `memory_mib` or `memory_percent`.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::Path;

use flate2::read::GzDecoder;

use crate::figure::MIB;

/// What a share of a machine is taken to be of.
const MACHINE_MIB: f64 = 65_536.0;
const MACHINE_MILLICORES: f64 = 16_000.0;

/// Its use in the time that ends at `second`.
#[derive(Clone, Copy)]
pub struct Row {
    pub second: i64,
    pub nanocores: f64,
    pub bytes: f64,
}

/// Each series by its file and name.
pub fn read(folder: &Path) -> BTreeMap<String, Vec<Row>> {
    let mut all = BTreeMap::<_, Vec<_>>::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let Some(file) = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".csv.gz")) else {
            continue;
        };
        for row in csv::Reader::from_reader(GzDecoder::new(File::open(&path).unwrap())).deserialize() {
            let row: BTreeMap<String, String> = row.unwrap();
            let number = |column: &str| row.get(column).map(|text| text.parse::<f64>().unwrap());
            let amount = |column, share, machine: f64| {
                number(column).or_else(|| Some(number(share)? / 100.0 * machine)).unwrap()
            };
            all.entry(format!("{file}/{}", row["series"])).or_default().push(Row {
                second: row["seconds"].parse().unwrap(),
                nanocores: amount("cpu_millicores", "cpu_percent", MACHINE_MILLICORES) * 1e6,
                bytes: amount("memory_mib", "memory_percent", MACHINE_MIB) * MIB,
            });
        }
    }
    assert!(!all.is_empty(), "{} holds no trace", folder.display());
    all
}
