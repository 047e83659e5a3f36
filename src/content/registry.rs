//! Chooses the [`Cutter`] for a file.

use super::avro::Avro;
use super::compressed::Compressed;
use super::format::Cutter;
use super::parquet::Parquet;
use super::records::{Format, Records};
use super::sniff::Kind;
use super::text::{Plain, Text};

/// `None` if the file stays whole and unread.
pub(super) fn cutter(records: &Records, kind: Kind) -> Option<Box<dyn Cutter>> {
    let Records { header_rows, standalone, verify, .. } = *records;
    match &records.format {
        Format::Avro => Some(Box::new(Avro { verify })),
        Format::Parquet => Some(Box::new(Parquet { standalone })),
        Format::Text(format) => {
            let text = Text::new(format.clone(), header_rows);
            match kind {
                Kind::Compressed(codec) if verify || standalone && Compressed::can_cut(codec) => {
                    Some(Box::new(Compressed { text, codec, standalone, verify }))
                }
                Kind::Compressed(_) => None,
                _ => Some(Box::new(Plain { text, standalone, verify, is_utf16: kind == Kind::Utf16 })),
            }
        }
    }
}
