//! What surrounds the rows of a saved listing: titles, log lines, prompts and totals.

use std::sync::LazyLock;

use regex::Regex;

use super::row::{Row, Size, unreadable};
use crate::model::{Code, Error, MAX_SIZE, Result, parse_size, quoted};

static NOISE: LazyLock<Regex> = LazyLock::new(|| {
    let kinds = [
        // Blank rows, rules, code fences and fsck's progress dots.
        r"[-=_*.,;\s]*$",
        r"```\w*\s*$",
        r"#",
        r"\[?\d{2,4}[-/]\d\d[-/]\d\d[ T][\d:,.]+Z?\]?\s+(\[[^\]]*\]\s+)?\[?(TRACE|DEBUG|INFO|WARN|WARNING|ERROR)\b",
        r"(SLF4J|log4j|WARNING|WARN|INFO)[: ]",
        r"(Picked up \w*JAVA\w*|OpenJDK|Java HotSpot)",
        r"(?i:(grand |sub)?totals?|sum)(:|\s|$)[^/]*$",
        r"\(?[\d,]+ (?i:files?|directories|objects?|items?|rows?)\b[^/]*$",
        // A shell's prompt.
        r"(\[?[\w.-]+@[^$#]*)?[$#]( |$)",
    ];
    pattern(&format!(r"^\s*({})", kinds.join("|")))
});

/// How the tools say that they could not list something.
static FAILURE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(lsr?: |An error occurred|fatal error|Exception in thread|Permission denied|Fsck on path .* FAILED)")
});

pub(super) fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a fixed pattern")
}

pub(super) fn is_noise(line: &str) -> bool {
    NOISE.is_match(line)
}

/// Each line with its number, whether lines end in LF, CRLF, CR or a mix of them.
pub(super) fn numbered(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let lines = text.split('\n').flat_map(|line| line.trim_end_matches('\r').split('\r'));
    // Listings that were joined have a byte-order mark at each seam.
    (1..).zip(lines.map(|line| line.trim_start_matches('\u{feff}')))
}

/// One tool's output.
pub(super) struct Layout {
    pub(super) command: &'static str,
    /// Matches a row even when it is damaged, so that such a row is never taken for a title.
    pub(super) resembles_row: &'static LazyLock<Regex>,
}

impl Layout {
    /// Skips a line that is not a row. Above the first row that may be any title; below, only known noise.
    pub(super) fn skip_line(&self, number: usize, line: &str, after_rows: bool) -> Result<()> {
        if FAILURE.is_match(line) && !line.contains("DEPRECATED") {
            let fault = "the tool reported a failure, so files may be missing. Fix that and save the listing again";
            return Err(unreadable(number, line, fault));
        }
        if is_noise(line) || !(after_rows || self.resembles_row.is_match(line)) {
            return Ok(());
        }
        if line.contains(['\u{1b}', '\u{a0}', '–', '—']) {
            let fault = "it holds colour codes, or spaces or dashes that an editor replaced. Save it as plain text";
            return Err(unreadable(number, line, fault));
        }
        let fault =
            format!("it is not a row of `{}`. Correct or remove it, or check the listing's format", self.command);
        Err(unreadable(number, line, &fault))
    }

    /// Joining listings that lack a last line break leaves one row inside another's path.
    pub(super) fn check_alone(row: &Row, next_row: &Regex, number: usize, line: &str) -> Result<()> {
        if next_row.is_match(&row.path) {
            return Err(unreadable(number, line, "it holds two rows. Put a line break between them"));
        }
        Ok(())
    }

    pub(super) fn no_rows(&self, text: &str) -> Error {
        let found = match numbered(text).find(|(_, line)| !line.trim().is_empty()) {
            Some((number, line)) => format!("line {number} is {}", quoted(line)),
            None => "it is empty".into(),
        };
        let detail = format!(
            "The listing has no row of `{}`: {found}. Check that the command succeeded, and the listing's format.",
            self.command
        );
        Error::new(Code::InvalidListing, detail)
    }
}

impl Size {
    /// Plain digits.
    pub(super) fn exact(text: &str) -> Option<Self> {
        let bytes = text.parse().ok().filter(|&bytes| bytes <= MAX_SIZE && !text.starts_with('+'))?;
        Some(Self { bytes, rounded: false })
    }

    /// A number and a unit, as `-h` prints them. Some locales write a decimal comma.
    pub(super) fn with_unit(number: &str, unit: &str) -> Option<Self> {
        if matches!(unit.to_ascii_lowercase().as_str(), "b" | "byte" | "bytes") {
            return Self::exact(number);
        }
        let has_thousands = number.rsplit_once(',').is_some_and(|(_, digits)| digits.len() == 3);
        let bytes = parse_size(&format!("{} {unit}", number.replace(',', "."))).ok().filter(|_| !has_thousands)?;
        Some(Self { bytes, rounded: true })
    }
}
