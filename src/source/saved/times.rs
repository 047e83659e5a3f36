//! The modification times that saved listings print.

use std::ops::RangeInclusive;

use chrono::{DateTime, NaiveDateTime, TimeDelta, Utc};

/// The headings of a CSV listing's column of times, in lower case, without spaces or punctuation.
pub(super) const TIME_HEADINGS: [&str; 6] =
    ["modified", "lastmodified", "lastmodifieddate", "modificationtime", "mtime", "updated"];

/// The clocks that are furthest ahead of UTC and behind it.
const MOST_AHEAD: TimeDelta = TimeDelta::hours(14);
const MOST_BEHIND: TimeDelta = TimeDelta::hours(12);

/// The span of UTC that `text` can mean. The tools print their machine's local time, and not its zone.
pub(super) fn span(text: &str) -> Option<RangeInclusive<DateTime<Utc>>> {
    let text = text.trim();
    if let Ok(zoned) = text.parse::<DateTime<Utc>>() {
        return Some(zoned..=zoned);
    }
    let formats = ["%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%d %H:%M"];
    let clock = formats.iter().find_map(|format| NaiveDateTime::parse_from_str(text, format).ok())?.and_utc();
    Some(clock.checked_sub_signed(MOST_AHEAD)?..=clock.checked_add_signed(MOST_BEHIND + TimeDelta::minutes(1))?)
}
