//! Replays a Delta log: the commits first, then the checkpoint for all that they do not mention.
//!
//! In this order only the commits' files are looked up, however many the checkpoint has.

use std::borrow::Cow;

use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};
use percent_encoding::percent_decode_str;

use super::actions::{Action, Add, DeletionVector, Metadata, PartitionValues, Protocol};
use crate::context::JobContext;
use crate::model::Result;
use crate::source::location::Location;
use crate::source::tables::snapshot::damaged;

/// About what one action of a commit costs to remember, beside its text.
const BYTES_PER_ACTION: u64 = 200;

/// A file is its decoded path and its deletion vector: one commit may add it with one and remove it without.
type FileKey = (String, Option<(String, String, Option<i64>)>);

pub(super) struct AddedFile {
    /// As the log spells it.
    pub(super) path: String,
    pub(super) size: u64,
    pub(super) modified: Option<i64>,
    /// An index into [`Replay::partitions`].
    pub(super) partition: usize,
    /// How many rows its deletion vector holds, if it has one.
    pub(super) deleted_rows: Option<u64>,
}

#[derive(Default)]
pub(super) struct Replay {
    pub(super) protocol: Option<Protocol>,
    pub(super) metadata: Option<Metadata>,
    /// Each distinct partition, if they are wanted.
    pub(super) partitions: IndexSet<PartitionValues, RandomState>,
    /// The sidecars that the checkpoint names.
    pub(super) sidecars: Vec<String>,
    pub(super) wants_partitions: bool,
    /// The last word of the commits on each file. `None` is a removal.
    committed: IndexMap<FileKey, Option<AddedFile>, RandomState>,
    checkpointed: Vec<AddedFile>,
}

pub(super) fn decoded(path: &str) -> Cow<'_, str> {
    percent_decode_str(path).decode_utf8_lossy()
}

fn key(path: &str, vector: Option<&DeletionVector>) -> FileKey {
    let id = vector.map(|vector| (vector.storage_type.clone(), vector.path_or_inline_dv.clone(), vector.offset));
    (decoded(path).into(), id)
}

/// The actions of a commit, or of a checkpoint in JSON.
pub(super) fn actions<'a>(file: &'a Location, bytes: &'a [u8]) -> impl Iterator<Item = Result<Action>> + 'a {
    serde_json::Deserializer::from_slice(bytes).into_iter().map(|action| action.map_err(|fault| damaged(file, fault)))
}

impl Replay {
    pub(super) fn new(wants_partitions: bool) -> Self {
        Self { wants_partitions, ..Self::default() }
    }

    /// Commits come oldest first.
    pub(super) fn commit(&mut self, file: &Location, bytes: &[u8], context: &JobContext) -> Result<()> {
        let mut count = 0;
        for action in actions(file, bytes) {
            let Action { add, remove, meta_data, protocol, .. } = action?;
            context.check()?;
            context.reserve(BYTES_PER_ACTION)?;
            count += 1;
            self.protocol = protocol.or(self.protocol.take());
            self.metadata = meta_data.or(self.metadata.take());
            if let Some(remove) = remove {
                self.committed.insert(key(&remove.path, remove.deletion_vector.as_ref()), None);
            }
            if let Some(add) = add {
                let key = key(&add.path, add.deletion_vector.as_ref());
                let file = self.added(add);
                self.committed.insert(key, Some(file));
            }
        }
        if count == 0 { Err(damaged(file, "it is empty")) } else { Ok(()) }
    }

    /// Takes one action of the checkpoint, after all commits. Its removals are only tombstones.
    pub(super) fn checkpoint(&mut self, action: Action, context: &JobContext) -> Result<()> {
        self.protocol = self.protocol.take().or(action.protocol);
        self.metadata = self.metadata.take().or(action.meta_data);
        if let Some(sidecar) = action.sidecar {
            context.saw_files(1)?;
            self.sidecars.push(sidecar.path);
        }
        let Some(add) = action.add else { return Ok(()) };
        if self.committed.is_empty() || !self.committed.contains_key(&key(&add.path, add.deletion_vector.as_ref())) {
            context.saw_files(1)?;
            let file = self.added(add);
            self.checkpointed.push(file);
        }
        Ok(())
    }

    fn added(&mut self, add: Add) -> AddedFile {
        let values = add.partition_values.filter(|_| self.wants_partitions).unwrap_or_default();
        AddedFile {
            path: add.path,
            size: add.size,
            modified: add.modification_time,
            partition: self.partitions.insert_full(values).0,
            deleted_rows: add.deletion_vector.map(|vector| vector.cardinality),
        }
    }

    /// The live files, in no useful order.
    pub(super) fn take_files(&mut self, context: &JobContext) -> Result<Vec<AddedFile>> {
        let mut files = std::mem::take(&mut self.checkpointed);
        let counted = files.len();
        files.extend(std::mem::take(&mut self.committed).into_values().flatten());
        context.saw_files((files.len() - counted) as u64)?;
        Ok(files)
    }
}
