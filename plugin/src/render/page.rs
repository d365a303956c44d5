//! What the HTML pages of `report`, `why` and `advise` share. Each is one file that needs no network, and its template
//! escapes all text.

use std::collections::BTreeSet;

use super::phrases::first_few;

pub const STYLE: &str =
    concat!(include_str!("../../assets/page.css"), include_str!("../../assets/chart.css"));
pub const SCRIPT: &str = concat!(
    include_str!("../../assets/table.js"),
    include_str!("../../assets/readout.js"),
    include_str!("../../assets/chart.js")
);
const MOST_NAMED: usize = 3;

/// What a page is about.
#[derive(Default)]
pub struct Header {
    pub title: String,
    pub workloads: BTreeSet<String>,
    pub images: BTreeSet<String>,
    pub nodes: BTreeSet<String>,
    pub time: String,
}

impl Header {
    pub fn facts(&self) -> [(&'static str, String); 4] {
        let list = |names: &BTreeSet<String>| {
            if names.is_empty() {
                "not known".to_owned()
            } else {
                first_few(&Vec::from_iter(names), MOST_NAMED)
            }
        };
        // A pod's status names an image with its registry, and its spec may name the same one without.
        let is_repeat =
            |name: &str| name.match_indices('/').any(|(slash, _)| self.images.contains(&name[slash + 1..]));
        let images = self.images.iter().filter(|name| !is_repeat(name)).cloned().collect();
        [
            ("Workload", list(&self.workloads)),
            ("Image", list(&images)),
            ("Node", list(&self.nodes)),
            ("Time", self.time.clone()),
        ]
    }
}
