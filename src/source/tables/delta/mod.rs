//! Delta Lake: the live files of a version, from the table's `_delta_log`.

mod actions;
mod checkpoint;
mod columns;
mod log;
mod order;
mod partitions;
mod replay;

use chrono::DateTime;
use futures::TryStreamExt;

pub(super) use self::log::Log;
use self::replay::{Replay, actions, decoded};
use super::reader::{Reader, StoredFile};
use super::snapshot::{LiveFile, Snapshot, damaged, resolve, unsupported};
use crate::context::{JobContext, blocking, compute};
use crate::model::{Deletes, Result, TableFile, TableFormat};
use crate::source::filter::{Cell, Pruner, Ruling, same_column};
use crate::source::location::Location;
use crate::source::stores::backend::concurrently;

pub(super) const LOG_FOLDER: &str = "_delta_log";
/// A commit this short is parsed quicker than it is handed to another thread.
const QUICK_BYTES: usize = 16 << 10;

/// `snapshot_partitions` is the setting of that name, which decides the files' order.
pub(super) async fn read(
    reader: Reader<'_>,
    root: &Location,
    log: Log,
    version: Option<i64>,
    snapshot_partitions: u64,
) -> Result<Snapshot> {
    let folder = root.child(LOG_FOLDER);
    let segment = log.segment(&folder, version)?;
    let mut replay = Replay::new(!reader.pruner.columns().is_empty());

    let fetch = |file: StoredFile| async move { reader.read(&file).await.map(|bytes| (file.location, bytes)) };
    let mut commits = concurrently(segment.commits.into_iter().map(fetch), reader.storage.concurrency());
    while let Some((file, bytes)) = commits.try_next().await? {
        let is_quick = bytes.len() < QUICK_BYTES;
        let apply = move |context: &JobContext| replay.commit(&file, &bytes, context).map(|()| replay);
        replay = compute(is_quick, reader.context, apply).await?;
    }
    // An unknown feature may also change what a checkpoint means.
    check_protocol(root, &replay)?;
    for part in segment.checkpoint {
        replay = read_checkpoint(reader, part, replay).await?;
    }
    check_protocol(root, &replay)?;
    for sidecar in std::mem::take(&mut replay.sidecars) {
        let file = reader.find(resolve(&folder.child("_sidecars"), &decoded(&sidecar))?).await?;
        replay = checkpoint::read(reader, &file, replay).await?;
    }
    let (root, pruner) = (root.clone(), reader.pruner.clone());
    blocking(reader.context, move |context| snapshot(&root, replay, snapshot_partitions, &pruner, context)).await
}

async fn read_checkpoint(reader: Reader<'_>, file: StoredFile, mut replay: Replay) -> Result<Replay> {
    if file.location.name().rsplit('.').next() == Some("parquet") {
        return checkpoint::read(reader, &file, replay).await;
    }
    let bytes = reader.read(&file).await?;
    blocking(reader.context, move |context| {
        actions(&file.location, &bytes).try_for_each(|action| replay.checkpoint(action?, context)).map(|()| replay)
    })
    .await
}

fn check_protocol(root: &Location, replay: &Replay) -> Result<()> {
    let need = replay.protocol.as_ref().and_then(actions::Protocol::unknown_need);
    need.map_or(Ok(()), |need| Err(unsupported(root, need)))
}

fn snapshot(
    root: &Location,
    mut replay: Replay,
    snapshot_partitions: u64,
    pruner: &Pruner,
    context: &JobContext,
) -> Result<Snapshot> {
    let folder = root.child(LOG_FOLDER);
    let mut added = replay.take_files(context)?;
    let Some(metadata) = replay.metadata.as_ref().filter(|_| replay.protocol.is_some()) else {
        return Err(damaged(&folder, "it lacks a `protocol` or a `metaData` action"));
    };
    let columns = if replay.wants_partitions { partitions::partition_columns(metadata) } else { Ok(Vec::new()) };
    let columns = columns.map_err(|fault| damaged(&folder, fault))?;
    pruner.found_columns(columns.iter().map(|column| column.name.as_str()));
    let rule_on = |partition: usize| {
        let cell = |name: &String| match columns.iter().find(|column| same_column(&column.name, name)) {
            Some(column) => column.cell(&replay.partitions[partition]).map_err(|fault| damaged(&folder, fault)),
            None => Ok(Cell::Unknown),
        };
        pruner.rule_on(&pruner.columns().iter().map(cell).collect::<Result<Vec<_>>>()?)
    };

    added.sort_unstable_by(|a, b| a.path.cmp(&b.path));
    added.sort_by_cached_key(|file| order::snapshot_partition(&file.path, snapshot_partitions));
    // Only partitions with a live file are ruled on, since a dead one may hold a value that throws.
    let mut rulings: Vec<Option<Ruling>> = vec![None; replay.partitions.len()];
    let mut files = Vec::with_capacity(added.len());
    for file in added {
        context.check()?;
        let ruling = rulings[file.partition].map_or_else(|| rule_on(file.partition), Ok)?;
        rulings[file.partition] = Some(ruling);
        let path = resolve(root, &decoded(&file.path))?.to_string();
        let modified = file.modified.and_then(DateTime::from_timestamp_millis);
        if pruner.keeps_table_file(&path, file.size, modified, ruling) {
            let deletes = file.deleted_rows.map(|rows| Deletes { files: 1, bytes: 0, rows: Some(rows) });
            let facts = TableFile { deletes: deletes.unwrap_or_default(), ..TableFile::default() };
            files.push(LiveFile { path, length: file.size, facts });
        }
    }
    Ok(Snapshot { format: TableFormat::Delta, files, properties: Vec::new() })
}

/// Reads `bytes` as a table's only commit, and counts its files.
#[cfg(any(test, fuzzing))]
pub(crate) fn fuzz_commit(bytes: &[u8]) -> usize {
    let (root, context) = (Location::parse("s3://lake/t", None).expect("it is fixed"), JobContext::default());
    let mut replay = Replay::new(true);
    let pruner = Pruner::on("region != 'eu' OR day > '2024-02-28' OR shard < 3");
    let read = replay.commit(&root, bytes, &context).and_then(|()| snapshot(&root, replay, 50, &pruner, &context));
    read.map_or(0, |snapshot| snapshot.files.len())
}
