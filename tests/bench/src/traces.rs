//! Real usage traces: files `*.csv.gz` with the columns `series`, `seconds`, and `memory_mib` or `memory_percent`.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::Path;

use flate2::read::GzDecoder;

/// What a share of a machine is taken to be of.
const MACHINE_MIB: f64 = 65_536.0;

/// Each series by its file and name: seconds, and memory in Mi.
pub fn read(folder: &Path) -> BTreeMap<String, Vec<(i64, f64)>> {
    let mut all = BTreeMap::<_, Vec<_>>::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let Some(file) = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".csv.gz")) else {
            continue;
        };
        for row in csv::Reader::from_reader(GzDecoder::new(File::open(&path).unwrap())).deserialize() {
            let row: BTreeMap<String, String> = row.unwrap();
            let number = |column: &str| row.get(column).map(|text| text.parse::<f64>().unwrap());
            let memory = number("memory_mib").or(number("memory_percent").map(|it| it / 100.0 * MACHINE_MIB));
            all.entry(format!("{file}/{}", row["series"]))
                .or_default()
                .push((row["seconds"].parse().unwrap(), memory.unwrap()));
        }
    }
    assert!(!all.is_empty(), "{} holds no trace", folder.display());
    all
}
