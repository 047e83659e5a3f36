//! Fetches a table's metadata, within the caller's allow-list and the job's budget.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytes::Bytes;
use futures::TryStreamExt;

use super::snapshot::damaged;
use crate::context::JobContext;
use crate::model::{Code, Error, Result, human_size, quoted};
use crate::source::filter::Pruner;
use crate::source::location::Location;
use crate::source::storage::Storage;
use crate::source::stores::backend::{FileStatus, Node};

/// The most that is held at once of one commit, manifest, metadata file or checkpoint column.
pub(super) const MAX_METADATA_BYTES: u64 = 1 << 30;

#[derive(Clone, Copy)]
pub(super) struct Reader<'a> {
    pub(super) storage: &'a Storage,
    pub(super) pruner: &'a Arc<Pruner>,
    pub(super) context: &'a Arc<JobContext>,
    pub(super) buffers: &'a Arc<Buffers>,
}

/// The bytes that were fetched and are still held. A table's metadata can be far more than is ever held at once.
#[derive(Default)]
pub(super) struct Buffers {
    held: AtomicU64,
    /// The most so far, which is what the budget was charged.
    peak: AtomicU64,
}

struct Buffer {
    bytes: Vec<u8>,
    length: u64,
    all: Arc<Buffers>,
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.all.held.fetch_sub(self.length, Relaxed);
    }
}

/// A file that is known to exist.
#[derive(Clone, Debug)]
pub(super) struct StoredFile {
    pub(super) location: Location,
    pub(super) status: FileStatus,
}

impl Reader<'_> {
    /// The files directly in `folder`, by name.
    pub(super) async fn list(self, folder: &Location) -> Result<Vec<StoredFile>> {
        let mut files = Vec::new();
        for entry in self.storage.list_directory(folder, self.context).await? {
            match entry.node {
                Node::File(status) => files.push(StoredFile { location: folder.child(&entry.name), status }),
                // It may be the newest commit.
                Node::Failed(error) => return Err(*error),
                _ => {}
            }
        }
        Ok(files)
    }

    /// A file that the table's metadata names.
    pub(super) async fn find(self, location: Location) -> Result<StoredFile> {
        match self.storage.stat(&location).await? {
            Some(Node::File(status)) => Ok(StoredFile { location, status }),
            Some(Node::Failed(error)) => Err(*error),
            _ => Err(Error::new(
                Code::InvalidTable,
                format!(
                    "The table names {}, which does not exist. If this version was vacuumed or expired, plan a newer one. If the table was copied or moved, its metadata may still point to the old place.",
                    quoted(&location.to_string())
                ),
            )),
        }
    }

    pub(super) async fn read(self, file: &StoredFile) -> Result<Bytes> {
        self.read_range(file, 0..file.status.length).await
    }

    pub(super) async fn read_range(self, file: &StoredFile, range: Range<u64>) -> Result<Bytes> {
        let length = range.end - range.start;
        check_size(&file.location, length)?;
        let held = self.buffers.held.fetch_add(length, Relaxed) + length;
        let mut buffer = Buffer { bytes: Vec::new(), length, all: self.buffers.clone() };
        self.context.reserve(held.saturating_sub(self.buffers.peak.fetch_max(held, Relaxed)))?;
        let mut chunks = self.storage.read(&file.location.to_string(), &file.status.version, range).await?;
        buffer.bytes.reserve_exact(length as usize);
        while let Some(chunk) = chunks.try_next().await? {
            buffer.bytes.extend_from_slice(&chunk);
        }
        self.context.read_bytes(length);
        Ok(Bytes::from_owner(buffer))
    }
}

pub(super) fn check_size(file: &Location, bytes: u64) -> Result<()> {
    if bytes <= MAX_METADATA_BYTES {
        return Ok(());
    }
    Err(damaged(file, format!("it holds more than {}, the limit for table metadata", human_size(MAX_METADATA_BYTES))))
}
