//! SQL values, read and compared as Spark does in ANSI mode, its default.

use std::cmp::Ordering;
use std::fmt;
use std::sync::LazyLock;

use chrono::{DateTime, NaiveDate, NaiveTime};
use regex::Regex;

use crate::model::quoted;

pub(crate) const NANOS_PER_HOUR: i128 = 3_600_000_000_000;
const NANOS_PER_DAY: i128 = 24 * NANOS_PER_HOUR;
const NANOS_PER_SECOND: i128 = 1_000_000_000;

/// The types that a partition column can have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Type {
    Boolean,
    Int,
    Long,
    Decimal,
    Float,
    Double,
    Date,
    Timestamp,
    String,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Value {
    Boolean(bool),
    /// `unscaled` / 10^`scale`. Integers have scale 0.
    Exact {
        unscaled: i128,
        scale: u32,
    },
    Double(f64),
    /// Days since 1970.
    Date(i64),
    /// Since 1970: in UTC if `zoned`, else on the clock of Spark's session.
    Timestamp {
        nanos: i128,
        zoned: bool,
    },
    String(String),
}

impl Type {
    /// Spark's cast from a string. `None` where it throws.
    pub(crate) fn read(self, text: &str) -> Option<Value> {
        let trimmed = text.trim_ascii();
        match self {
            Self::String => Some(Value::String(text.into())),
            Self::Boolean => match trimmed.to_ascii_lowercase().as_str() {
                "true" | "t" | "yes" | "y" | "1" => Some(Value::Boolean(true)),
                "false" | "f" | "no" | "n" | "0" => Some(Value::Boolean(false)),
                _ => None,
            },
            Self::Int | Self::Long => trimmed.parse().ok().map(Value::integer),
            Self::Decimal => read_decimal(trimmed),
            Self::Float => trimmed.parse::<f32>().ok().map(|float| Value::Double(float.into())),
            Self::Double => trimmed.parse().ok().map(Value::Double),
            Self::Date => read_date(trimmed.split([' ', 'T']).next()?).map(Value::Date),
            Self::Timestamp => read_timestamp(trimmed),
        }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Boolean => "a boolean",
            Self::Int | Self::Long => "a whole number",
            Self::Decimal | Self::Float | Self::Double => "a number",
            Self::Date => "a date",
            Self::Timestamp => "a timestamp",
            Self::String => "a string",
        }
    }
}

fn read_decimal(text: &str) -> Option<Value> {
    let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    if fraction.starts_with(['+', '-']) {
        return None;
    }
    let unscaled: i128 = [whole, fraction].concat().parse().ok()?;
    let scale = fraction.len() as i64 - i64::from(exponent.parse::<i16>().ok()?);
    Some(match u32::try_from(scale) {
        Ok(scale) => Value::Exact { unscaled, scale },
        Err(_) => Value::Exact { unscaled: shifted(unscaled, scale.unsigned_abs() as u32)?, scale: 0 },
    })
}

fn shifted(unscaled: i128, digits: u32) -> Option<i128> {
    unscaled.checked_mul(10_i128.checked_pow(digits)?)
}

/// `2024`, `2024-3` or `2024-03-01`, as days since 1970.
fn read_date(text: &str) -> Option<i64> {
    static DATE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("^([+-]?[0-9]{4,6})(?:-([0-9]{1,2})(?:-([0-9]{1,2}))?)?$").expect("it is fixed"));
    let parts = DATE.captures(text)?;
    let part = |index| parts.get(index).map_or(Some(1), |part| part.as_str().parse().ok());
    NaiveDate::from_ymd_opt(parts[1].parse().ok()?, part(2)?, part(3)?).map(|date| date.to_epoch_days().into())
}

fn read_timestamp(text: &str) -> Option<Value> {
    static TIME: LazyLock<Regex> = LazyLock::new(|| {
        let clock = r"([0-9]{1,2})(?::([0-9]{1,2})(?::([0-9]{1,2})(?:\.([0-9]*))?)?)?";
        let zone = "(Z|UTC|GMT|([+-])([0-9]{1,2})(?::?([0-9]{2}))?)?";
        Regex::new(&format!("^{clock} ?{zone}$")).expect("it is fixed")
    });
    let (date, time) = text.split_once([' ', 'T']).unwrap_or((text, "0"));
    let parts = TIME.captures(time)?;
    let part = |index| parts.get(index).map_or("", |part| part.as_str());
    let number = |index| part(index).parse::<u32>().unwrap_or(0);
    let clock = NaiveTime::from_hms_opt(number(1), number(2), number(3))?;
    // Spark keeps six digits of a second.
    let micros: i128 = format!("{:0<6.6}", part(4)).parse().ok()?;
    let offset_minutes = i128::from(number(7) * 60 + number(8)) * if part(6) == "-" { -1 } else { 1 };
    let seconds = i128::from((clock - NaiveTime::MIN).num_seconds()) - offset_minutes * 60;
    let nanos = i128::from(read_date(date)?) * NANOS_PER_DAY + seconds * NANOS_PER_SECOND + micros * 1000;
    Some(Value::Timestamp { nanos, zoned: !part(5).is_empty() })
}

/// The least and the greatest outcome that a comparison can have.
pub(super) type Orderings = (Ordering, Ordering);

impl Value {
    pub(crate) fn integer(number: i64) -> Self {
        Self::Exact { unscaled: number.into(), scale: 0 }
    }

    /// The type that a string is cast to, to be compared with this.
    fn kind(&self) -> Type {
        match self {
            Self::Boolean(_) => Type::Boolean,
            Self::Exact { scale: 0, .. } => Type::Long,
            Self::Exact { .. } | Self::Double(_) => Type::Double,
            Self::Date(_) => Type::Date,
            Self::Timestamp { .. } => Type::Timestamp,
            Self::String(_) => Type::String,
        }
    }

    fn as_double(&self) -> Option<f64> {
        match *self {
            Self::Exact { unscaled, scale } => format!("{unscaled}e-{scale}").parse().ok(),
            Self::Double(double) => Some(double),
            _ => None,
        }
    }

    fn as_timestamp(&self) -> Option<(i128, bool)> {
        match *self {
            Self::Date(days) => Some((i128::from(days) * NANOS_PER_DAY, false)),
            Self::Timestamp { nanos, zoned } => Some((nanos, zoned)),
            _ => None,
        }
    }

    /// `zone_slack` is how far the session's clock may be from UTC. The error says why Spark throws.
    pub(super) fn compare(&self, other: &Self, zone_slack: i128) -> Result<Orderings, String> {
        let cast = |text: &str, like: &Self| {
            like.kind().read(text).ok_or_else(|| {
                format!("the string {} is compared with {like}, but is not {}", quoted(text), like.kind().name())
            })
        };
        let ordering = match (self, other) {
            (Self::String(left), Self::String(right)) => Some(left.cmp(right)),
            (Self::String(left), _) => return cast(left, other)?.compare(other, zone_slack),
            (_, Self::String(right)) => return self.compare(&cast(right, self)?, zone_slack),
            (Self::Boolean(left), Self::Boolean(right)) => Some(left.cmp(right)),
            _ => self.compare_numbers(other),
        };
        match (ordering, self.as_timestamp().zip(other.as_timestamp())) {
            (Some(ordering), _) => Ok((ordering, ordering)),
            (None, Some(((left, left_zoned), (right, right_zoned)))) => {
                let slack = if left_zoned == right_zoned { 0 } else { zone_slack };
                Ok(((left - slack).cmp(&right), (left + slack).cmp(&right)))
            }
            (None, None) => Err(format!("{self} cannot be compared with {other}")),
        }
    }

    fn compare_numbers(&self, other: &Self) -> Option<Ordering> {
        if let (&Self::Exact { unscaled: left, scale: left_scale }, &Self::Exact { unscaled: right, scale }) =
            (self, other)
            && let Some(left) = shifted(left, scale.saturating_sub(left_scale))
            && let Some(right) = shifted(right, left_scale.saturating_sub(scale))
        {
            return Some(left.cmp(&right));
        }
        let (left, right) = self.as_double().zip(other.as_double())?;
        // In Spark, NaN equals itself and is above every number.
        Some(left.partial_cmp(&right).unwrap_or_else(|| left.is_nan().cmp(&right.is_nan())))
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let time = self.as_timestamp().and_then(|(nanos, _)| i64::try_from(nanos.div_euclid(NANOS_PER_SECOND)).ok());
        let time = time.and_then(|seconds| DateTime::from_timestamp(seconds, 0)).unwrap_or_default().naive_utc();
        match self {
            Self::Boolean(boolean) => write!(f, "the boolean {boolean}"),
            Self::Exact { unscaled, scale: 0 } => write!(f, "the number {unscaled}"),
            Self::Exact { .. } | Self::Double(_) => write!(f, "the number {}", self.as_double().unwrap_or_default()),
            Self::Date(_) => write!(f, "the date {}", time.date()),
            Self::Timestamp { .. } => write!(f, "the timestamp {time}"),
            Self::String(text) => write!(f, "the string {}", quoted(text)),
        }
    }
}
