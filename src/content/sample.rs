//! The format of files that have no suffix, from the bytes of one of them.

use std::sync::Arc;
use std::time::Duration;

use super::inspect::container_of;
use super::reader::Readers;
use super::sniff::{Container, FIRST_BYTES};
use crate::context::JobContext;
use crate::model::{FileFormat, FileSet};
use crate::source::Storage;

/// The job needs no file's bytes, so a store that only lists must not hold it up.
const PATIENCE: Duration = Duration::from_secs(3);

/// `None` for text, if any file has a suffix, or if the sample cannot be read.
pub(crate) async fn sampled_format(
    files: &FileSet,
    storage: &Storage,
    context: &Arc<JobContext>,
) -> Option<FileFormat> {
    let has_suffix = |path: &str| path.rsplit('/').next().is_some_and(|name| name.contains('.'));
    if files.iter().any(|(_, file)| has_suffix(files.path(file))) {
        return None;
    }
    let (id, _) = files.iter().find(|(_, file)| file.length > 0)?;
    let readers = Readers::new(storage, context);
    let file = readers.open(files, id);
    let look = async {
        let first = file.read(0..file.length.min(FIRST_BYTES as u64)).await.ok()?;
        container_of(&file, &first).await.ok()?
    };
    tokio::time::timeout(PATIENCE, look).await.ok()?.map(Container::format)
}
