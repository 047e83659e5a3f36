//! The data folder: its lock, and a little space held back for when the disk fills.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Deleting rows takes room too, so a full disk could otherwise never be emptied through the API.
const RESERVE_BYTES: usize = 1 << 20;

pub(super) struct Folder {
    path: PathBuf,
    /// The system releases the lock however the process ends.
    _lock: File,
    has_reserve: AtomicBool,
    changing_reserve: Mutex<()>,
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
        let has_reserve = fs::metadata(path.join("reserve")).is_ok_and(|file| file.len() == RESERVE_BYTES as u64);
        Ok(Self { path: path.into(), _lock: lock, has_reserve: has_reserve.into(), changing_reserve: Mutex::default() })
    }

    pub(super) fn database(&self) -> PathBuf {
        self.path.join("splitplan.db")
    }

    pub(super) fn has_reserve(&self) -> bool {
        self.has_reserve.load(Relaxed)
    }

    pub(super) fn spend_reserve(&self) {
        let _changing = self.changing_reserve.lock();
        self.has_reserve.store(false, Relaxed);
        let _ = fs::remove_file(self.path.join("reserve"));
    }

    /// Succeeds only if there is room for the reserve twice over, so that the disk is truly free again.
    pub(super) fn restore_reserve(&self) -> io::Result<()> {
        let _changing = self.changing_reserve.lock();
        if self.has_reserve() {
            return Ok(());
        }
        let file = self.path.join("reserve");
        let restored = fs::write(&file, vec![1; 2 * RESERVE_BYTES])
            .and_then(|()| File::options().write(true).open(&file)?.set_len(RESERVE_BYTES as u64));
        self.has_reserve.store(restored.is_ok(), Relaxed);
        restored.inspect_err(|_| drop(fs::remove_file(&file)))
    }
}
