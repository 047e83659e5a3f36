//! The read options and settings that decide which files Spark lists.

use jiff::tz::TimeZone;
use regex::Regex;
use regex_syntax::ast::ErrorKind;

use super::engine::Engine;
use super::glob::{NameGlob, push_escape};
use super::location::Location;
use super::spark_time::{parse_time, parse_zone, shifted_micros};
use crate::conf::{Conf, Key, keys};
use crate::model::{Result, Warning, WarningCode};

keys::keys! {
    SPARK_LISTING_KEYS;
    PATH_GLOB_FILTER: Text "pathGlobFilter" = None,
        "The read option that keeps only the files whose names match this glob.";
    MODIFIED_AFTER: Text "modifiedAfter" = None,
        "The read option that keeps only the files modified after this time.";
    MODIFIED_BEFORE: Text "modifiedBefore" = None,
        "The read option that keeps only the files modified before this time.";
    TIME_ZONE: Text "timeZone" = None,
        "The read option that gives those two times their zone.";
    SESSION_TIME_ZONE: Text "spark.sql.session.timeZone" = None,
        "Stands in for timeZone. Without either, UTC is assumed.";
    IGNORED_NAMES: Text "ignoredPathSegmentRegex" = None,
        "The read option that hides the files and folders whose names hold a match. Empty hides none.";
    SESSION_IGNORED_NAMES: Text "spark.sql.files.ignoredPathSegmentRegex" = Some("^[._]"),
        "Stands in for ignoredPathSegmentRegex.";
    BASE_PATH: Text "basePath" = None,
        "The read option that names the folder where partition discovery starts.";
    IGNORE_INVALID: Flag "ignoreInvalidPartitionPaths" = None,
        "The read option that lets partitions lie under several folders, and skips other folders.";
    SESSION_IGNORE_INVALID: Flag "spark.sql.files.ignoreInvalidPartitionPaths" = Some("false"),
        "Stands in for ignoreInvalidPartitionPaths.";
    CASE_SENSITIVE: Flag "spark.sql.caseSensitive" = Some("false"),
        "Whether partition keys that differ in letter case are different keys.";
}

/// Spark counts a zone's offset twice, and offsets reach 14 hours.
const MOST_ZONE_SHIFT_MICROS: u64 = 28 * 3_600_000_000;

/// The default sets no option.
#[derive(Clone, Debug, Default)]
pub(crate) struct SparkOptions {
    hidden: HiddenNames,
    name_glob: Option<NameGlob>,
    /// In microseconds since 1970.
    modified_after: Option<i64>,
    modified_before: Option<i64>,
    zone: Option<TimeZone>,
    pub(super) base_path: Option<Location>,
    pub(super) ignores_invalid_partitions: bool,
    pub(super) is_case_sensitive: bool,
    /// About the options that cannot be applied.
    pub(super) warnings: Vec<Warning>,
}

#[derive(Clone, Debug, Default)]
enum HiddenNames {
    #[default]
    Usual,
    None,
    Matching(Regex),
}

impl SparkOptions {
    pub(crate) fn read(engine: Engine, conf: &Conf) -> Result<Self> {
        if engine != Engine::Spark {
            return Ok(Self::default());
        }
        let either = |option: &'static Key, setting| if conf.is_set(option) { option } else { setting };
        let has_times = conf.is_set(MODIFIED_AFTER) || conf.is_set(MODIFIED_BEFORE);
        let zone_fault = "it is not a time zone that this machine knows. Write it as `+02:00`, or as `Europe/Paris` with tzdata installed";
        let zone_key = either(TIME_ZONE, SESSION_TIME_ZONE);
        let zone = if has_times { parsed(conf, zone_key, |text| parse_zone(text).ok_or(zone_fault))? } else { None };
        let time = |text: &str| {
            parse_time(text, zone.as_ref().unwrap_or(&TimeZone::UTC))
                .ok_or("it is not a time. Write it as `2026-03-01T09:30:00`")
        };
        let name_glob =
            |text: &str| NameGlob::parse(text).map_err(|fault| format!("it is not a valid glob: {fault}. Correct it"));
        let default_fs = conf.text(keys::DEFAULT_FS)?;
        let base_path = |text: &str| {
            Location::parse(text, default_fs.as_deref())
                .map_err(|_| "it is not an absolute path. Write it as the inputs are")
        };
        let mut warnings = Vec::new();
        Ok(Self {
            hidden: HiddenNames::read(conf, either(IGNORED_NAMES, SESSION_IGNORED_NAMES), &mut warnings)?,
            name_glob: parsed(conf, PATH_GLOB_FILTER, name_glob)?,
            modified_after: parsed(conf, MODIFIED_AFTER, time)?,
            modified_before: parsed(conf, MODIFIED_BEFORE, time)?,
            base_path: parsed(conf, BASE_PATH, base_path)?,
            ignores_invalid_partitions: conf.flag(either(IGNORE_INVALID, SESSION_IGNORE_INVALID))?,
            is_case_sensitive: conf.flag(CASE_SENSITIVE)?,
            zone,
            warnings,
        })
    }

    /// Inline files are planned as they are given.
    pub(crate) fn not_for_inline_files(engine: Engine, conf: &Conf) -> Vec<Warning> {
        let filters = [PATH_GLOB_FILTER, MODIFIED_AFTER, MODIFIED_BEFORE, IGNORED_NAMES, SESSION_IGNORED_NAMES];
        let given = filters.into_iter().filter(|key| engine == Engine::Spark && conf.is_set(key));
        given
            .map(|key| not_applied(key, "inline files are planned as given. Remove the files that it leaves out"))
            .collect()
    }

    pub(super) fn not_for_saved_listings(&self) -> impl Iterator<Item = Warning> {
        let given = [self.modified_after.and(Some(MODIFIED_AFTER)), self.modified_before.and(Some(MODIFIED_BEFORE))];
        let cause = "a saved listing does not say which zone its times are in. Name the files in `inputs`";
        given.into_iter().flatten().map(move |key| not_applied(key, cause))
    }

    /// `HadoopFSUtils.shouldFilterOutPathName`, and for files `isDataPath` as well.
    pub(super) fn hides(&self, name: &str, is_directory: bool) -> bool {
        let is_summary = name.starts_with("_metadata") || name.starts_with("_common_metadata");
        let is_partition = name.starts_with('_') && name.contains('=');
        match &self.hidden {
            _ if is_summary => !is_directory && !is_partition,
            _ if name.ends_with("._COPYING_") => true,
            _ if is_partition => false,
            HiddenNames::Usual => name.starts_with(['.', '_']),
            HiddenNames::None => false,
            HiddenNames::Matching(regex) => regex.is_match(name),
        }
    }

    pub(super) fn has_filters(&self) -> bool {
        self.name_glob.is_some() || self.modified_after.is_some() || self.modified_before.is_some()
    }

    pub(super) fn keeps_name(&self, name: &str) -> bool {
        self.name_glob.as_ref().is_none_or(|glob| glob.matches(name))
    }

    pub(super) fn keeps_time(&self, millis: i64) -> bool {
        let modified = shifted_micros(millis, self.zone.as_ref().unwrap_or(&TimeZone::UTC));
        self.modified_after.is_none_or(|after| modified > after)
            && self.modified_before.is_none_or(|before| modified < before)
    }

    /// Whether no zone is set, and some zone would decide otherwise for a file of this time.
    pub(super) fn needs_zone(&self, millis: i64) -> bool {
        let is_near = |limit: i64| limit.abs_diff(millis * 1000) <= MOST_ZONE_SHIFT_MICROS;
        self.zone.is_none() && self.modified_after.into_iter().chain(self.modified_before).any(is_near)
    }
}

impl HiddenNames {
    fn read(conf: &Conf, key: &Key, warnings: &mut Vec<Warning>) -> Result<Self> {
        let Some(java) = conf.text(key)?.filter(|_| conf.is_set(key)) else { return Ok(Self::Usual) };
        if matches!(&*java, "" | "(?!)") {
            return Ok(Self::None);
        }
        let pattern = with_ascii_classes(&java);
        if let Ok(regex) = Regex::new(&pattern) {
            return Ok(Self::Matching(regex));
        }
        let is_invalid_in_java = regex_syntax::ast::parse::Parser::new().parse(&pattern).is_err_and(|error| {
            use ErrorKind::{ClassRangeInvalid, ClassUnclosed, GroupUnclosed, GroupUnopened, RepetitionMissing};
            matches!(
                error.kind(),
                ClassRangeInvalid | ClassUnclosed | GroupUnclosed | GroupUnopened | RepetitionMissing
            )
        });
        if is_invalid_in_java {
            return Err(conf.refuse(key, "it is not a valid regular expression. Correct it"));
        }
        let cause = "it uses look-around, back-references or other syntax that only Java has, so the usual names were hidden. Rewrite it without those";
        warnings.push(not_applied(key, cause));
        Ok(Self::Usual)
    }
}

fn with_ascii_classes(java: &str) -> String {
    let (mut pattern, mut chars) = (String::new(), java.chars());
    while let Some(c) = chars.next() {
        match (c == '\\').then(|| chars.next()).flatten() {
            Some(escaped) => push_escape(&mut pattern, escaped),
            None => pattern.push(c),
        }
    }
    pattern
}

fn parsed<T, E: std::fmt::Display>(conf: &Conf, key: &Key, parse: impl Fn(&str) -> Result<T, E>) -> Result<Option<T>> {
    conf.text(key)?.map(|text| parse(&text).map_err(|fault| conf.refuse(key, fault))).transpose()
}

fn not_applied(key: &Key, cause_and_fix: &str) -> Warning {
    let message = format!("`{}` changes which files Spark reads, and was not applied: {cause_and_fix}.", key.name);
    Warning::new(WarningCode::IgnoredSetting, message)
}
