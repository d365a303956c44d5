//! Cron as a CronJob reads it, with an optional first field for seconds.
//!
//! Day of month and weekday are alternatives when both are given. A time that daylight saving skips does not
//! fire that day, and one that it repeats fires twice.

use chrono::{DateTime, Utc};
use croner::parser::{CronParser, Seconds, Year};
use jiff::Timestamp;
use jiff::tz::TimeZone;

pub fn time_zone(name: &str) -> Result<TimeZone, String> {
    let zone = TimeZone::get(name).ok().filter(|zone| !zone.is_unknown());
    zone.ok_or_else(|| format!("{name:?} is not a time zone; write an IANA name such as Asia/Taipei, or UTC"))
}

#[derive(Clone, Debug, PartialEq)]
pub struct Cron {
    text: String,
    pattern: Box<croner::Cron>,
    zone: TimeZone,
}

impl Cron {
    pub fn parse(text: &str, zone: TimeZone) -> Result<Self, String> {
        let remedy = "write five fields such as \"*/5 * * * *\", or @hourly";
        let syntax = |why: &str| format!("{text:?} is not a cron ({why}); {remedy}");
        let fields = standard_fields(text).map_err(syntax)?;
        let parser = CronParser::builder().seconds(Seconds::Optional).year(Year::Disallowed).build();
        let pattern = parser.parse(&fields).map_err(|error| syntax(&error.to_string()))?;
        let cron = Self { text: text.to_owned(), pattern: Box::new(pattern), zone };
        match cron.next_on_the_wall(0) {
            Some(_) => Ok(cron),
            None => Err(format!("{text:?} never fires; choose a day that exists in that month")),
        }
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn zone_name(&self) -> &str {
        self.zone.iana_name().unwrap_or("UTC")
    }

    /// The first firing after `time`.
    pub fn next_after(&self, time: Timestamp) -> Option<Timestamp> {
        // Between two transitions the offset is fixed, so each stretch can be searched in wall-clock time.
        let mut from = Timestamp::from_second(time.as_second().checked_add(1)?).ok()?;
        loop {
            let offset = i64::from(self.zone.to_offset(from).seconds());
            let found =
                Timestamp::from_second(self.next_on_the_wall(from.as_second() + offset)? - offset).ok()?;
            match self.zone.following(from).next().map(|transition| transition.timestamp()) {
                Some(transition) if transition <= found && transition > from => from = transition,
                _ => return Some(found),
            }
        }
    }

    fn next_on_the_wall(&self, second: i64) -> Option<i64> {
        let from = DateTime::<Utc>::from_timestamp(second, 0)?;
        self.pattern.find_next_occurrence(&from, true).ok().map(|time| time.timestamp())
    }
}

/// Rewrites what CronJob accepts into what croner accepts, and refuses croner's own extensions.
fn standard_fields(text: &str) -> Result<String, &'static str> {
    let text = text.trim().to_ascii_uppercase();
    if text.starts_with("@EVERY") {
        return Err("for a fixed pace, use interval");
    }
    if text.contains("TZ=") {
        return Err("the zone goes in timeZone");
    }
    if text.starts_with('@') {
        return Ok(text.replace("@MIDNIGHT", "@DAILY"));
    }
    if text.replace("JUL", "").replace("WED", "").contains(['L', 'W', '#', '+']) {
        return Err("L, W, # and + are not part of CronJob's cron");
    }
    if !(5..=6).contains(&text.split_whitespace().count()) {
        return Err("it needs five fields, or six with seconds first");
    }
    // To CronJob `?` and `*/1` are a plain star, which decides whether the two day fields are alternatives.
    let fields = text.split_whitespace().map(|field| if matches!(field, "?" | "*/1") { "*" } else { field });
    Ok(fields.collect::<Vec<_>>().join(" "))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_firings(cron: &str, zone: &str, from: &str, expected: &[&str]) {
        let cron = Cron::parse(cron, time_zone(zone).unwrap()).unwrap();
        let times = std::iter::successors(from.parse().ok(), |time| cron.next_after(*time));
        assert_eq!(times.skip(1).take(expected.len()).map(|it| it.to_string()).collect::<Vec<_>>(), expected);
    }

    #[test]
    fn five_fields_six_fields_and_names_fire() {
        let from = "2026-12-25T09:42:27.5Z";
        assert_firings("*/5 * * * *", "UTC", from, &["2026-12-25T09:45:00Z", "2026-12-25T09:50:00Z"]);
        assert_firings("*/10 * * * * *", "UTC", from, &["2026-12-25T09:42:30Z"]);
        assert_firings("@daily", "Asia/Taipei", from, &["2026-12-25T16:00:00Z"]);
        assert_firings("@midnight", "UTC", from, &["2026-12-26T00:00:00Z"]);
        assert_firings("0 3 ? jul wed", "UTC", from, &["2027-07-07T03:00:00Z"]);
        assert_firings("0 0 29 2 *", "UTC", from, &["2028-02-29T00:00:00Z"]);
    }

    #[test]
    fn day_of_month_and_weekday_are_alternatives() {
        let days = ["2026-12-28T00:00:00Z", "2027-01-01T00:00:00Z", "2027-01-04T00:00:00Z"];
        assert_firings("0 0 1 * MON", "UTC", "2026-12-25T00:00:00Z", &days);
    }

    #[test]
    fn a_time_that_daylight_saving_skips_does_not_fire_and_one_that_it_repeats_fires_twice() {
        let spring = ["2027-03-27T01:30:00Z", "2027-03-29T00:30:00Z"];
        assert_firings("30 2 * * *", "Europe/Berlin", "2027-03-27T00:00:00Z", &spring);
        let autumn = ["2027-10-31T00:30:00Z", "2027-10-31T01:30:00Z", "2027-11-01T01:30:00Z"];
        assert_firings("30 2 * * *", "Europe/Berlin", "2027-10-30T12:00:00Z", &autumn);
    }

    #[test]
    fn what_cronjob_would_not_run_is_refused() {
        for text in ["", "* * * *", "61 * * * *", "*/0 * * * *", "0 0 L * *", "0 0 * * 5#2", "@every 5m", "é"]
        {
            assert!(Cron::parse(text, TimeZone::UTC).unwrap_err().contains("is not a cron"), "{text}");
        }
        assert!(Cron::parse("0 0 30 2 *", TimeZone::UTC).unwrap_err().contains("never fires"));
        assert!(time_zone("Mars/Olympus").is_err());
    }
}
