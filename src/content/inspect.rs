//! Looks at each file's first bytes before planning, since they decide whether it can be cut.

use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};

use super::compressed::Compressed;
use super::reader::{Reader, Readers};
use super::records::Records;
use super::sniff::{Container, FIRST_BYTES, Kind, LAST_BYTES};
use super::suffix::codec_of;
use crate::context::JobContext;
use crate::model::{Error, FileId, FileSet, Result, WholeReason};
use crate::source::Storage;

const FILES_AT_ONCE: usize = 32;
/// Of so many files, so much is read and kept. That is their header too, which saves a call.
const KEPT_TOPS: FileId = 256;
const TOP_BYTES: u64 = 8 << 10;

/// A job's records, and what each of its files is.
#[derive(Clone, Debug)]
pub(crate) struct Inspected {
    pub(super) records: Records,
    pub(super) kinds: Arc<[Kind]>,
    pub(super) tops: Arc<[Bytes]>,
    /// Whether the planner counts records, and so needs to cut at any one of them.
    pub(super) counts_records: bool,
}

/// Also corrects which of `files` must stay whole, which so far went by their names.
pub(crate) async fn inspect(
    files: &mut FileSet,
    records: &Records,
    counts_records: bool,
    storage: &Storage,
    context: &Arc<JobContext>,
) -> Result<Inspected> {
    let mut tops = Vec::new();
    let kinds: Vec<Kind> = match records.text() {
        Some(format) => {
            let (readers, takes_any_bytes) = (Readers::new(storage, context), format.traits().takes_any_bytes);
            let of_file = |id: FileId| look_at(readers.open(files, id), id < KEPT_TOPS, takes_any_bytes);
            let looks = stream::iter(0..files.len() as FileId).map(of_file).buffered(FILES_AT_ONCE);
            let keep_top = |(kind, top): (Kind, Option<Bytes>)| {
                tops.extend(top);
                kind
            };
            looks.map_ok(keep_top).try_collect().await?
        }
        None if counts_records => {
            let detail = "The nline planner counts text records only. Use the balanced planner for this format.";
            return Err(Error::invalid("records.format", detail));
        }
        None => vec![Kind::Plain; files.len()],
    };
    let cuts_compressed = records.standalone && !counts_records;
    for (id, kind) in (0..).zip(&kinds) {
        let can_cut = kind.codec().is_none_or(|codec| cuts_compressed && Compressed::can_cut(codec));
        match files.get(id).whole {
            Some(WholeReason::Codec | WholeReason::CompressedRecords) if can_cut => files.set_whole(id, None),
            None if !can_cut => files.set_whole(id, Some(WholeReason::CompressedRecords)),
            _ => {}
        }
    }
    Ok(Inspected { records: records.clone(), kinds: kinds.into(), tops: tops.into(), counts_records })
}

async fn look_at(file: Reader<'_>, keeps_top: bool, takes_any_bytes: bool) -> Result<(Kind, Option<Bytes>)> {
    let top = file.read(0..file.length.min(if keeps_top { TOP_BYTES } else { FIRST_BYTES as u64 })).await?;
    let kind = kind_of(&file, &top[..top.len().min(FIRST_BYTES)], takes_any_bytes).await?;
    // A copy, since the store's buffer may be far larger.
    Ok((kind, keeps_top.then(|| Bytes::copy_from_slice(&top))))
}

pub(super) async fn container_of(file: &Reader<'_>, first: &[u8]) -> Result<Option<Container>> {
    let Some(container) = Container::suggested_by(first) else { return Ok(None) };
    let last = file.read(file.length.saturating_sub(LAST_BYTES as u64)..file.length).await?;
    Ok(container.is_confirmed(first, &last, file.length).then_some(container))
}

async fn kind_of(file: &Reader<'_>, first: &[u8], takes_any_bytes: bool) -> Result<Kind> {
    if !takes_any_bytes && let Some(container) = container_of(file, first).await? {
        return Err(container.refusal(file.path));
    }
    Ok(match (Kind::of(first), codec_of(file.path)) {
        (kind @ Kind::Compressed(_), _) => kind,
        (_, Some(codec)) => Kind::Compressed(codec),
        (_, None) if takes_any_bytes => Kind::Plain,
        (kind, None) => kind,
    })
}
