//! The SQLite database. This module is the only place with SQL.
//!
//! Reads go through a pool. Writes go through one task, which commits whatever has queued up in
//! one transaction, so that many submissions share one `fsync`.

mod folder;
mod reads;
mod writes;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use sqlx::migrate::{MigrateError, Migration, MigrationType, Migrator};
use sqlx::sqlite::{SqliteAutoVacuum, SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{AssertSqlSafe, ConnectOptions, SqlSafeStr, SqlitePool};
use tokio::sync::{mpsc, oneshot};

use self::folder::Folder;
pub(super) use self::reads::Unfinished;
pub(super) use self::writes::{NewJob, Write};
use crate::model::{Code, Error, Result};

const PAGE_BYTES: u32 = 4096;

#[derive(Clone, Copy, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Kind {
    Spec,
    Plan,
}

pub(super) struct Store {
    readers: SqlitePool,
    writer: mpsc::UnboundedSender<writes::Request>,
    folder: Arc<Folder>,
}

impl Store {
    /// Creates and migrates the database as needed. The error names the cause and the fix.
    pub(super) async fn open(data_dir: &Path, max_bytes: Option<u64>) -> Result<Self, String> {
        let folder = Arc::new(Folder::lock(data_dir)?);
        let file = folder.database();
        let failed = |cause: &dyn std::fmt::Display| {
            format!(
                "The database {} cannot be opened: {cause}. Check the disk and the file's permissions, or restore it from a backup.",
                file.display()
            )
        };
        let options = SqliteConnectOptions::new()
            .filename(&file)
            .busy_timeout(Duration::from_secs(5))
            .disable_statement_logging();
        let mut writing = options.clone().create_if_missing(true);
        // Setting these writes to the disk, which may be full, and only a new database needs them.
        if !std::fs::metadata(&file).is_ok_and(|file| file.len() > 0) {
            writing = writing.page_size(PAGE_BYTES).auto_vacuum(SqliteAutoVacuum::Incremental);
        }
        let mut connection = writing
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Full)
            // A short log, so that moving it into the database always fits in the headroom.
            .pragma("wal_autocheckpoint", "256")
            .pragma("journal_size_limit", "4194304")
            .connect()
            .await
            .map_err(|cause| failed(&cause))?;
        Migrator::with_migrations(migrations()).run(&mut connection).await.map_err(|cause| match cause {
            MigrateError::VersionMissing(version) => format!(
                "The database {} was written by a newer splitplan (schema {version}). Run that version, or give this one another --data-dir.",
                file.display()
            ),
            cause => failed(&cause),
        })?;
        if let Some(bytes) = max_bytes {
            let limit =
                format!("PRAGMA max_page_count = {}", (bytes / u64::from(PAGE_BYTES)).clamp(1, u32::MAX.into()));
            sqlx::query(AssertSqlSafe(limit)).execute(&mut connection).await.map_err(|cause| failed(&cause))?;
        }
        let readers = SqlitePoolOptions::new().max_connections(8).test_before_acquire(false);
        let readers = readers.connect_with(options.read_only(true)).await.map_err(|cause| failed(&cause))?;
        let (writer, requests) = mpsc::unbounded_channel();
        tokio::spawn(writes::serve(connection, requests, folder.clone()));
        Ok(Self { readers, writer, folder })
    }

    /// Returns once `write` is on disk, with the number of jobs that it changed. It is carried out
    /// even if the caller stops waiting.
    pub(super) async fn write(&self, write: Write) -> Result<u64> {
        let (reply, done) = oneshot::channel();
        let stopped = || Error::new(Code::NotReady, "The server is stopping. Try again once it is back.");
        self.writer.send(writes::Request { write, reply }).map_err(|_| stopped())?;
        done.await.map_err(|_| stopped())?
    }

    /// Fails while the disk is too full for new jobs.
    pub(super) fn check_room(&self) -> Result<()> {
        if self.folder.has_room_for(0) { Ok(()) } else { Err(disk_full()) }
    }

    /// Leaves the database as one file, ready to be copied.
    pub(super) async fn close(&self) {
        self.readers.close().await;
        let _ = self.write(Write::Close).await;
    }
}

fn migrations() -> Vec<Migration> {
    let sql = include_str!("migrations/0001_jobs.sql").into_sql_str();
    vec![Migration::new(1, "jobs".into(), MigrationType::Simple, sql, false)]
}

/// An enum's variant as it is stored.
fn name_of(variant: impl serde::Serialize) -> String {
    serde_json::json!(variant).as_str().unwrap_or_default().into()
}

fn disk_full() -> Error {
    Error::new(
        Code::DiskFull,
        "The server's data folder has no room, so nothing new can be stored. Finished jobs and /v1/plan still work. Delete old jobs, free disk space, or raise --max-store-size.",
    )
}

fn failure(cause: sqlx::Error) -> Error {
    // SQLITE_FULL, then the I/O errors that a full disk or quota gives on write, sync and growing the index.
    match cause.as_database_error().and_then(sqlx::error::DatabaseError::code).as_deref() {
        Some("13" | "778" | "1034" | "4874") => disk_full(),
        _ => Error::internal(cause),
    }
}
