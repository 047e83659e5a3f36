//! Times and time zones as Spark reads them in `modifiedAfter` and `modifiedBefore`.

use std::sync::LazyLock;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::{Offset, TimeZone};
use regex::Regex;

/// A year, then as much of the rest as is given. A zone may follow the seconds.
static TIME: LazyLock<Regex> = LazyLock::new(|| {
    let clock = r"[ T](\d\d?)(?::(\d\d?)(?::(\d\d?)(?:\.(\d*))?(.*))?)?";
    Regex::new(&format!(r"^(\d{{4}})(?:-(\d\d?)(?:-(\d\d?)(?:{clock})?)?)?$")).expect("a fixed pattern")
});
static OFFSET: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:UTC|GMT|UT)?([+-])(\d\d?)(?::?(\d\d?))?(?::?(\d\d))?$").expect("a fixed pattern")
});

/// Java 17's `ZoneId.SHORT_IDS`, which Spark takes too.
const SHORT_IDS: &str = "
    ACT=Australia/Darwin AET=Australia/Sydney AGT=America/Argentina/Buenos_Aires ART=Africa/Cairo
    AST=America/Anchorage BET=America/Sao_Paulo BST=Asia/Dhaka CAT=Africa/Harare CNT=America/St_Johns
    CST=America/Chicago CTT=Asia/Shanghai EAT=Africa/Addis_Ababa ECT=Europe/Paris EST=-05:00 HST=-10:00
    IET=America/Indiana/Indianapolis IST=Asia/Kolkata JST=Asia/Tokyo MIT=Pacific/Apia MST=-07:00 NET=Asia/Yerevan
    NST=Pacific/Auckland PLT=Asia/Karachi PNT=America/Phoenix PRT=America/Puerto_Rico PST=America/Los_Angeles
    SST=Pacific/Guadalcanal VST=Asia/Ho_Chi_Minh";

/// An offset, a short id, or a region that the system's time zone database knows.
pub(super) fn parse_zone(text: &str) -> Option<TimeZone> {
    let text = SHORT_IDS.split_whitespace().find_map(|id| id.strip_prefix(text)?.strip_prefix('=')).unwrap_or(text);
    if matches!(text, "Z" | "UTC" | "GMT" | "UT" | "Etc/UTC") {
        return Some(TimeZone::UTC);
    }
    let Some(parts) = OFFSET.captures(text) else { return TimeZone::get(text).ok() };
    let number = |group| parts.get(group).map_or(Some(0), |digits| digits.as_str().parse::<i32>().ok());
    let seconds = number(2)? * 3600 + number(3)? * 60 + number(4)?;
    Offset::from_seconds(if &parts[1] == "-" { -seconds } else { seconds }).ok().map(TimeZone::fixed)
}

/// Microseconds since 1970. `zone` applies unless the text has its own.
pub(super) fn parse_time(text: &str, zone: &TimeZone) -> Option<i64> {
    let parts = TIME.captures(text.trim())?;
    let number = |group, absent| parts.get(group).map_or(Some(absent), |digits| digits.as_str().parse::<i8>().ok());
    let text_of = |group| parts.get(group).map_or("", |found| found.as_str().trim());
    let micros: i32 = format!("{:0<6.6}", text_of(7)).parse().ok()?;
    let (year, month, day) = (parts[1].parse().ok()?, number(2, 1)?, number(3, 1)?);
    let local = DateTime::new(year, month, day, number(4, 0)?, number(5, 0)?, number(6, 0)?, micros * 1000).ok()?;
    let zone = if text_of(8).is_empty() { zone.clone() } else { parse_zone(text_of(8))? };
    zone.to_timestamp(local).ok().map(Timestamp::as_microsecond)
}

/// What Spark compares with those times: it adds the zone's offset to a file's time, though both are instants.
pub(super) fn shifted_micros(millis: i64, zone: &TimeZone) -> i64 {
    let offset = Timestamp::from_millisecond(millis).map_or(0, |instant| zone.to_offset(instant).seconds());
    (millis + i64::from(offset) * 1000) * 1000
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_read_as_in_spark() {
        let zone = parse_zone("+02:00").unwrap();
        let cases = [
            ("1970-01-01T02:00:01", Some(1_000_000)),
            (" 1970-1-1 2:0:1.5 ", Some(1_500_000)),
            ("1970-01-01T00:00:00.1234567Z", Some(123_456)),
            ("1970-01-01 00:00:00-1:30", Some(5_400_000_000)),
            ("1970-01-01 00:00:00 HST", Some(10 * 3_600_000_000)),
            ("1970-01-02", Some(22 * 3_600_000_000)),
            ("1970", Some(-2 * 3_600_000_000)),
            ("1970-02-30", None),
            ("01/02/1970", None),
            ("1970-01-01T00:00:00 Nowhere/City", None),
        ];
        for (text, micros) in cases {
            assert_eq!(parse_time(text, &zone), micros, "{text}");
        }
    }
}
