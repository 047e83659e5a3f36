//! The data folder: its lock, and the room on its disk.

use std::fs::{self, File, TryLockError};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// Never filled by new jobs. Deleting takes room too, so a disk that was full to the last byte
/// could not be emptied through the API.
const HEADROOM: u64 = 2 << 20;

pub(super) struct Folder {
    path: PathBuf,
    /// The system releases the lock however the process ends.
    _lock: File,
}

impl Folder {
    pub(super) fn lock(path: &Path) -> Result<Self, String> {
        let failed = |cause| {
            format!(
                "The data folder {} cannot be used: {cause}. Give --data-dir a folder that you can write to.",
                path.display()
            )
        };
        fs::create_dir_all(path).map_err(failed)?;
        let lock = File::options().create(true).append(true).open(path.join("lock")).map_err(failed)?;
        lock.try_lock().map_err(|cause| match cause {
            TryLockError::WouldBlock => {
                format!("The data folder {} is in use by another splitplan server. Stop that one, or give this one another --data-dir.", path.display())
            }
            TryLockError::Error(cause) => failed(cause),
        })?;
        Ok(Self { path: path.into(), _lock: lock })
    }

    pub(super) fn database(&self) -> PathBuf {
        self.path.join("splitplan.db")
    }

    /// Which file now has the database's name, if any.
    pub(super) fn database_inode(&self) -> Option<u64> {
        fs::metadata(self.database()).ok().map(|file| file.ino())
    }

    /// Whether `bytes` more fit. They are written twice: to the log, and then to the database.
    pub(super) fn has_room_for(&self, bytes: u64) -> bool {
        // If the file system cannot say, the write itself will.
        rustix::fs::statvfs(&self.path)
            .map_or(true, |disk| disk.f_bavail.saturating_mul(disk.f_frsize) >= 2 * bytes + HEADROOM)
    }
}
