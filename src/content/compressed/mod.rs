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
use self::decode::batches;
use self::splice::Splicer;
use super::format::{Cuts, Cutter, Wanted};
use super::reader::Reader;
use super::text::Text;
use crate::context::{JobContext, blocking};
use crate::model::{Code, Codec, Error, Result, quoted};
use crate::source::ByteStream;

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

fn decoder_for(codec: Codec, path: &str) -> Result<Box<dyn Decoder>> {
    decoder(codec).ok_or_else(|| {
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
    let batches = batches(bytes, decoder_for(codec, path)?, codec, path, context);
    Ok(Box::pin(batches.map_ok(|batch| batch.text).try_filter(|text| std::future::ready(!text.is_empty()))))
}

/// Reads a compressed file once, checking its checksums and its records.
pub(super) struct Compressed {
    pub(super) text: Text,
    pub(super) codec: Codec,
    pub(super) standalone: bool,
}

impl Compressed {
    pub(super) fn can_cut(codec: Codec) -> bool {
        encoder(codec).is_some()
    }
}

#[async_trait]
impl Cutter for Compressed {
    async fn cuts(&self, file: &Reader<'_>, wanted: &Wanted) -> Result<Box<dyn Cuts>> {
        let decoder = decoder_for(self.codec, file.path)?;
        let mut batches = batches(file.chunks(0..file.length), decoder, self.codec, file.path, file.context);
        let mut splicer = Splicer::new(&self.text, encoder(self.codec).filter(|_| self.standalone), file, wanted)?;
        let mut next = batches.try_next().await?;
        while let Some(batch) = next {
            // One core looks for records while another decodes the next batch.
            let splice = blocking(file.context, move |_| splicer.feed(&batch).map(|()| splicer));
            let (spliced, decoded) = futures::join!(splice, batches.try_next());
            (next, splicer) = (decoded?, spliced?);
        }
        blocking(file.context, move |_| splicer.finish()).await
    }
}
