//! Turns the figures that `pm-bench` prints into a table and into one JSON object.

use serde_json::Value;

/// Lists the figures that have a target first, then the measurements behind them.
pub fn table(figures: &[Value]) -> String {
    let (held, plain): (Vec<_>, Vec<_>) = figures.iter().partition(|figure| figure["met"].is_boolean());
    let row = |figure: &&Value| {
        let [key, shown, limit] =
            ["key", "shown", "limit"].map(|field| figure[field].as_str().unwrap_or_default());
        line(key, shown, limit, figure["met"].as_bool().map_or("", |met| if met { "met" } else { "MISSED" }))
    };
    let [held, plain] = [held, plain].map(|figures| figures.iter().map(row).collect::<String>());
    format!("{}{held}\n{plain}", line("FIGURE", "MEASURED", "AT MOST", ""))
}

fn line(key: &str, measured: &str, limit: &str, verdict: &str) -> String {
    format!("{key:<42} {measured:>11} {limit:>11}  {verdict}").trim_end().to_owned() + "\n"
}

pub fn by_key(figures: &[Value]) -> Value {
    figures.iter().filter_map(|figure| Some((figure["key"].as_str()?, figure["value"].clone()))).collect()
}
