//! Compression around any text format.
//!
//! A piece of a compressed file is a range of its own bytes, with the text at both ends made anew:
//!
//! ```text
//! text    ...|R------------B=========================E------R'|...
//! piece       head          the file's bytes, as they are  tail
//! ```
//!
//! R and R' are record starts. The piece enters the file at B and leaves it at E, both boundaries
//! between the codec's blocks. `decode` finds those, `splice` chooses the cuts, and each codec
//! writes its own heads and tails.

mod codec;
mod cuts;
mod decode;
mod gzip;
#[cfg(any(test, fuzzing))]
pub(super) mod in_memory;
mod splice;
#[cfg(test)]
mod tests;
mod whole;
mod zstd;

use std::sync::Arc;

use async_trait::async_trait;
use futures::TryStreamExt;

use self::codec::{Decoder, Encoder};
pub(super) use self::cuts::uncut_warning;
use self::decode::{BATCH, Decoding, batches};
use self::splice::Splicer;
use super::format::{Cuts, Cutter, Wanted, Whole};
use super::reader::Reader;
use super::text::Text;
use crate::context::{JobContext, blocking};
use crate::model::{Code, Codec, Error, Result, quoted};
use crate::source::ByteStream;

/// Many downloads can be open at once, so they decode less at a time than planning does.
const DOWNLOAD_BATCH: usize = 256 << 10;
/// What the usual levels of zstd, bzip2 and xz need to decode.
const LARGE_WINDOW: u64 = 8 << 20;

fn decoder(codec: Codec) -> Option<Box<dyn Decoder>> {
    match codec {
        Codec::Gzip => Some(Box::new(gzip::Inflater::new())),
        Codec::Zstd => Some(Box::new(zstd::Frames::default())),
        Codec::Bzip2 => Some(Box::new(whole::Bzip2::default())),
        Codec::Xz => Some(Box::new(whole::Xz::default())),
        Codec::Deflate => Some(Box::new(whole::Zlib::new())),
        _ => None,
    }
}

fn encoder(codec: Codec) -> Option<&'static dyn Encoder> {
    match codec {
        Codec::Gzip => Some(&gzip::Gzip),
        Codec::Zstd => Some(&zstd::Zstd),
        _ => None,
    }
}

fn decoding(codec: Codec, path: &str, batch_size: usize) -> Result<Decoding> {
    decoder(codec).map(|decoder| Decoding::new(decoder, codec, path, batch_size)).ok_or_else(|| {
        let detail = format!(
            "{} is compressed with {}, and splitplan reads only gzip, zstd, bzip2, xz and deflate. Leave out `decompress` or `verify`, and let the worker decompress it.",
            quoted(path),
            codec.name()
        );
        Error::new(Code::UnsupportedEncoding, detail)
    })
}

/// The text in `bytes`, which are all of a file or a standalone piece of `path`.
pub(super) fn decompress(bytes: ByteStream, codec: Codec, path: &str, context: &Arc<JobContext>) -> Result<ByteStream> {
    let decoding = decoding(codec, path, DOWNLOAD_BATCH)?;
    if !matches!(codec, Codec::Gzip | Codec::Deflate) {
        context.reserve(LARGE_WINDOW)?;
    }
    let batches = batches(bytes, decoding, context);
    Ok(Box::pin(batches.map_ok(|batch| batch.text).try_filter(|text| std::future::ready(!text.is_empty()))))
}

/// Reads a compressed file once, checking its checksums and its records.
pub(super) struct Compressed {
    pub(super) text: Text,
    pub(super) codec: Codec,
    pub(super) standalone: bool,
    pub(super) verify: bool,
}

impl Compressed {
    pub(super) fn can_cut(codec: Codec) -> bool {
        encoder(codec).is_some()
    }
}

#[async_trait]
impl Cutter for Compressed {
    async fn cuts(&self, file: &Reader<'_>, wanted: &Wanted) -> Result<Box<dyn Cuts>> {
        let mut batches = batches(file.chunks(0..file.length), decoding(self.codec, file.path, BATCH)?, file.context);
        let mut splicer = Splicer::new(&self.text, encoder(self.codec).filter(|_| self.standalone), file, wanted)?;
        let mut next = match batches.try_next().await {
            Err(error) if error.code == Code::UnsupportedEncoding && !self.verify => {
                return Ok(Box::new(Whole::new(file.length)));
            }
            first => first?,
        };
        while let Some(batch) = next {
            // One core looks for records while another decodes the next batch.
            let searching = blocking(file.context, move |_| splicer.feed(&batch).map(|()| splicer));
            let (searched, decoded) = futures::join!(searching, batches.try_next());
            (next, splicer) = (decoded?, searched?);
        }
        blocking(file.context, move |_| splicer.finish()).await
    }
}
