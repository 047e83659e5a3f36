//! The flags that say what a record is.

use clap::ArgGroup;
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::spec::RecordsFormat;

#[derive(clap::Args, Serialize)]
#[command(next_help_heading = "Whole records", group = ArgGroup::new("aligning").args(["records", "spec"]).multiple(true))]
pub(super) struct RecordArgs {
    /// Move each cut to a record boundary
    #[arg(id = "records", long, value_enum, value_name = "FORMAT")]
    format: Option<RecordsFormat>,
    /// What ends a delimited record; \n, \r, \t, \0 and \\ are escapes
    #[arg(long, value_name = "TEXT", requires = "aligning", allow_hyphen_values = true, value_parser = unescape)]
    delimiter: Option<String>,
    /// The character between CSV fields [default: ,]
    #[arg(long, value_name = "CHAR", requires = "aligning")]
    separator: Option<String>,
    /// The character that quotes a CSV field [default: "]
    #[arg(long, value_name = "CHAR", requires = "aligning")]
    quote: Option<String>,
    /// The character that escapes the next inside CSV quotes
    #[arg(long, value_name = "CHAR", requires = "aligning")]
    escape: Option<String>,
    /// Keep each file's first record out of every range
    #[arg(long, requires = "aligning")]
    header: bool,
}

impl RecordArgs {
    /// The spec's `records` with these flags laid over it, unless there are no flags.
    pub(super) fn over(&self, mut records: Map<String, Value>) -> Option<Map<String, Value>> {
        let mut flags = json!(self).as_object()?.clone();
        flags.retain(|_, value| value.is_string() || *value == true);
        if flags.get("format").is_some_and(|format| records.get("format") != Some(format)) {
            records.retain(|field, _| field == "header");
        }
        (!flags.is_empty()).then(|| records.into_iter().chain(flags).collect())
    }
}

/// A shell passes these on as two characters each.
#[expect(clippy::unnecessary_wraps, reason = "clap's parsers return a result")]
fn unescape(text: &str) -> Result<String, std::convert::Infallible> {
    let plain = |part: &str| part.replace(r"\n", "\n").replace(r"\r", "\r").replace(r"\t", "\t").replace(r"\0", "\0");
    Ok(text.split(r"\\").map(plain).collect::<Vec<_>>().join(r"\"))
}
