//! The bytes of one range of an aligned plan, as a worker wants them.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};

use super::compressed::decompress;
use super::suffix::codec_of;
use crate::context::JobContext;
use crate::model::{Code, Codec, Error, Plan, Result};
use crate::source::{ByteStream, Storage};

/// The head, the file's header, the range and the tail follow each other. All but the range may be empty.
pub(crate) struct RangeData {
    pub(crate) path: String,
    pub(crate) version: String,
    pub(crate) head: Bytes,
    pub(crate) header_length: u64,
    pub(crate) range: Range<u64>,
    pub(crate) tail: Bytes,
    pub(crate) codec: Option<Codec>,
}

impl RangeData {
    /// Range `nth` of split `index`.
    pub(crate) async fn of(plan: &Plan, index: u64, nth: u64, with_header: bool) -> Result<Self> {
        let Some(alignment) = &plan.alignment else {
            let detail = "This plan's ranges can start in the middle of a record, so their bytes are not served. Submit the job with `records`.";
            return Err(Error::new(Code::NotAligned, detail));
        };
        let split = plan.split(index)?;
        let range = split.ranges_from(usize::try_from(nth).unwrap_or(usize::MAX)).next().ok_or_else(|| {
            Error::new(
                Code::SplitNotFound,
                format!("Split {index} has no range {nth}. Ask for one from 0 to {}.", split.ranges().len() - 1),
            )
        })?;
        let (file, aligned) = (plan.files.get(range.file), plan.aligned_file(range.file));
        let path = plan.files.path(file);
        let mut made = match alignment.wrapper(range) {
            Some(wrapper) => plan.blob.read(&[wrapper.head, wrapper.tail]).await?.into_iter(),
            None => Vec::new().into_iter(),
        };
        Ok(Self {
            path: path.into(),
            version: plan.files.version(file).unwrap_or_default().into(),
            head: made.next().unwrap_or_default(),
            header_length: if with_header { aligned.header_length } else { 0 },
            range: range.start..range.end(),
            tail: made.next().unwrap_or_default(),
            codec: Self::codec(aligned.codec, aligned.compressed, path),
        })
    }

    /// Plans of stored format 1 name no codec, and went by the suffix.
    pub(crate) fn codec(named: Option<Codec>, compressed: bool, path: &str) -> Option<Codec> {
        named.or_else(|| codec_of(path).filter(|_| compressed))
    }

    pub(crate) fn length(&self) -> u64 {
        (self.head.len() + self.tail.len()) as u64 + self.header_length + (self.range.end - self.range.start)
    }

    /// The `wanted` part of the bytes.
    pub(crate) async fn read(&self, wanted: Range<u64>, storage: &Storage) -> Result<ByteStream> {
        let mut position = 0;
        let mut wanted_of = |part: Range<u64>| {
            let length = part.end - part.start;
            let inside = |offset: u64| part.start + offset.saturating_sub(position).min(length);
            let overlap = inside(wanted.start)..inside(wanted.end);
            position += length;
            overlap
        };
        let [head, header, range, tail] =
            [0..self.head.len() as u64, 0..self.header_length, self.range.clone(), 0..self.tail.len() as u64]
                .map(&mut wanted_of);
        let made = |bytes: &Bytes, part: Range<u64>| {
            stream::iter((!part.is_empty()).then(|| Ok(bytes.slice(part.start as usize..part.end as usize))))
        };
        let header = storage.read(&self.path, &self.version, header).await?;
        let stored = started(header.chain(storage.read(&self.path, &self.version, range).await?).boxed()).await?;
        Ok(made(&self.head, head).chain(stored).chain(made(&self.tail, tail)).boxed())
    }

    /// All of the bytes, decompressed if they are compressed.
    pub(crate) async fn read_plain(&self, storage: &Storage, context: &Arc<JobContext>) -> Result<ByteStream> {
        let bytes = self.read(0..self.length(), storage).await?;
        match self.codec {
            Some(codec) => started(decompress(bytes, codec, &self.path, context)?).await,
            None => Ok(bytes),
        }
    }
}

/// A fault that shows at once is better told as an error than as a broken download.
async fn started(mut bytes: ByteStream) -> Result<ByteStream> {
    let first = bytes.try_next().await?;
    Ok(stream::iter(first.map(Ok)).chain(bytes.fuse()).boxed())
}
