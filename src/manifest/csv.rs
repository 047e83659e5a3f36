//! CSV: one range a row.

use std::borrow::Cow;

use super::{CHUNK_BYTES, Writer};
use crate::model::{NameId, Plan, Run};

const COLUMNS: &str = "index,path,start,length,hosts,cached_hosts,version,header_length,compressed\n";

#[derive(Default)]
pub(super) struct CsvWriter {
    /// How many ranges of the current split went out in earlier chunks.
    ranges_written: usize,
}

/// Puts an apostrophe before text that a spreadsheet could run, and before text that starts with
/// an apostrophe. So dropping one leading apostrophe always gives the text back.
fn inert(text: &str) -> Cow<'_, str> {
    let is_live = |first: char| "=+-@'＝＋－＠".contains(first) || first.is_whitespace() || first.is_control();
    if text.starts_with(is_live) { format!("'{text}").into() } else { text.into() }
}

fn text(text: &str, out: &mut Vec<u8>) {
    let text = inert(text);
    // Semicolons and tabs are quoted too, since some spreadsheets part cells at them.
    if text.contains([',', '"', '\r', '\n', ';', '\t']) {
        out.extend_from_slice(format!("\"{}\"", text.replace('"', "\"\"")).as_bytes());
    } else {
        out.extend_from_slice(text.as_bytes());
    }
    out.push(b',');
}

fn number(number: u64, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
    out.push(b',');
}

impl Writer for CsvWriter {
    fn head(&mut self, _plan: &Plan, out: &mut Vec<u8>) {
        out.extend_from_slice(COLUMNS.as_bytes());
    }

    fn splits(&mut self, plan: &Plan, run: &Run, count: u64, out: &mut Vec<u8>) -> u64 {
        let joined =
            |hosts: &[NameId]| hosts.iter().map(|&host| plan.files.names().get(host)).collect::<Vec<_>>().join(" ");
        let mut hosts = Vec::new();
        text(&joined(run.hosts), &mut hosts);
        text(&joined(run.cached), &mut hosts);
        for nth in 0..count {
            let split = run.split(nth);
            for range in split.ranges_from(self.ranges_written) {
                if out.len() >= CHUNK_BYTES {
                    return nth;
                }
                let (file, aligned) = (plan.files.get(range.file), plan.aligned_file(range.file));
                number(split.index, out);
                text(plan.files.path(file), out);
                number(range.start, out);
                number(range.length, out);
                out.extend_from_slice(&hosts);
                text(plan.files.version(file).unwrap_or_default(), out);
                match &plan.alignment {
                    Some(alignment) if alignment.header => number(aligned.header_length, out),
                    _ => out.push(b','),
                }
                out.extend_from_slice(if aligned.compressed { b"true\n" } else { b"\n" });
                self.ranges_written += 1;
            }
            self.ranges_written = 0;
        }
        count
    }
}
