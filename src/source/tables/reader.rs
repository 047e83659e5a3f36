//! Fetches a table's metadata, within the caller's allow-list and the job's budget.

use std::ops::Range;
use std::sync::Arc;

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
        self.context.reserve(length)?;
        let mut chunks = self.storage.read(&file.location.to_string(), &file.status.version, range).await?;
        let mut bytes = Vec::with_capacity(length as usize);
        while let Some(chunk) = chunks.try_next().await? {
            bytes.extend_from_slice(&chunk);
        }
        self.context.read_bytes(length);
        Ok(bytes.into())
    }
}

pub(super) fn check_size(file: &Location, bytes: u64) -> Result<()> {
    if bytes <= MAX_METADATA_BYTES {
        return Ok(());
    }
    Err(damaged(file, format!("it holds more than {}, the limit for table metadata", human_size(MAX_METADATA_BYTES))))
}
