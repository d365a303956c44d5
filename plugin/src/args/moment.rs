//! A time on the command line.

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;
use podmonitor_api::duration;

use crate::parse::times;

pub fn parse(text: &str) -> Result<Timestamp, &'static str> {
    let ago = || Timestamp::now().checked_sub(duration::parse(text).ok()?).ok();
    let day = || Offset::UTC.to_timestamp(Date::strptime("%Y-%m-%d", text).ok()?.into()).ok();
    let time = times::parse(text).or_else(|| times::parse(&format!("{text}:00"))).or_else(ago).or_else(day);
    time.ok_or(
        "write a time such as 2026-12-25T09:00:00Z, a day such as 2026-12-25, or a time ago such as 6h",
    )
}
