//! A filter, as validated.

use std::ops::RangeInclusive;

use chrono::{DateTime, Utc};
use uuid::Uuid;

use super::condition::{Condition, Matches};
use super::value::NANOS_PER_HOUR;
use crate::source::glob::NameGlob;

/// The default keeps every file.
#[derive(Clone, Debug, Default)]
pub(crate) struct Filter {
    pub(crate) condition: Option<Condition>,
    pub(crate) include: Vec<NameGlob>,
    pub(crate) exclude: Vec<NameGlob>,
    pub(crate) modified_after: Option<DateTime<Utc>>,
    pub(crate) modified_before: Option<DateTime<Utc>>,
    pub(crate) since_job: Option<Uuid>,
    /// Whether Spark's session has a time zone other than UTC.
    pub(crate) has_local_zone: bool,
    /// Whether Spark is told to read every folder's value as a string.
    pub(crate) folders_are_strings: bool,
}

impl Filter {
    pub(super) fn keeps_name(&self, name: &str) -> bool {
        let matches = |globs: &[NameGlob]| globs.iter().any(|glob| glob.matches(name));
        (self.include.is_empty() || matches(&self.include)) && !matches(&self.exclude)
    }

    /// `modified` is the span in which the file was last changed, if anything is known of it.
    pub(super) fn matches_time(&self, modified: Option<&RangeInclusive<DateTime<Utc>>>) -> Matches {
        let (earliest, latest) =
            modified.map_or((DateTime::<Utc>::MIN_UTC, DateTime::<Utc>::MAX_UTC), |span| (*span.start(), *span.end()));
        let is_late_enough = |time| self.modified_after.is_none_or(|after| time > after);
        let is_early_enough = |time| self.modified_before.is_none_or(|before| time < before);
        if is_late_enough(earliest) && is_early_enough(latest) {
            Matches::All
        } else if is_late_enough(latest) && is_early_enough(earliest) {
            Matches::Undecided
        } else {
            Matches::None
        }
    }

    /// How far the session's clock may be from UTC.
    pub(super) fn zone_slack(&self) -> i128 {
        if self.has_local_zone { 14 * NANOS_PER_HOUR } else { 0 }
    }
}
