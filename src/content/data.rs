//! The bytes of one range of an aligned plan.

use futures::{StreamExt, TryStreamExt, stream};

use crate::model::{Code, Error, Plan, Result};
use crate::source::{ByteStream, Storage};

/// The length and the bytes of range `nth` of split `index`, perhaps after its file's header.
pub(crate) async fn read_range(
    plan: &Plan,
    index: u64,
    nth: u64,
    with_header: bool,
    storage: &Storage,
) -> Result<(u64, ByteStream)> {
    if plan.alignment.is_none() {
        let detail = "This plan's ranges can start in the middle of a record, so their bytes are not served. Submit the job with `records`.";
        return Err(Error::new(Code::NotAligned, detail));
    }
    let split = plan.split(index)?;
    let range = split.ranges_from(usize::try_from(nth).unwrap_or(usize::MAX)).next().ok_or_else(|| {
        Error::new(
            Code::SplitNotFound,
            format!("Split {index} has no range {nth}. Ask for one from 0 to {}.", split.ranges().len() - 1),
        )
    })?;
    let file = plan.files.get(range.file);
    let (path, version) = (plan.files.path(file), plan.files.version(file).unwrap_or_default());
    let header_length = if with_header { plan.aligned_file(range.file).header_length } else { 0 };
    let header =
        if header_length > 0 { storage.read(path, version, 0..header_length).await? } else { stream::empty().boxed() };
    let mut bytes = header.chain(storage.read(path, version, range.start..range.end()).await?);
    // A fault that shows at once is better told as an error than as a broken download.
    let first = bytes.try_next().await?;
    Ok((header_length + range.length, stream::iter(first.map(Ok)).chain(bytes).boxed()))
}
