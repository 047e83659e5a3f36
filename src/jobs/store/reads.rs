//! Every question to the database.

use chrono::{DateTime, Utc};
use futures::TryStreamExt;
use sqlx::sqlite::SqliteRow;
use sqlx::{Row, query, query_scalar};
use uuid::Uuid;

use super::{Kind, Store, failure, name_of};
use crate::jobs::lanes::Lane;
use crate::jobs::status::{State, Status};
use crate::model::{Error, Result};

/// A job that was accepted and has not ended.
pub(in crate::jobs) struct Unfinished {
    pub(in crate::jobs) status: Status,
    pub(in crate::jobs) lane: Lane,
    /// How often a server died while running it.
    pub(in crate::jobs) attempts: u32,
    pub(in crate::jobs) spec_bytes: u64,
}

fn decoded<T, E: std::error::Error + Send + Sync + 'static>(value: Result<T, E>) -> sqlx::Result<T> {
    value.map_err(|cause| sqlx::Error::Decode(cause.into()))
}

fn named<T: serde::de::DeserializeOwned>(row: &SqliteRow, column: &str) -> sqlx::Result<T> {
    decoded(serde_json::from_value(row.try_get::<String, _>(column)?.into()))
}

fn status(row: &SqliteRow) -> sqlx::Result<Status> {
    let time =
        |column| row.try_get::<Option<i64>, _>(column).map(|millis| millis.and_then(DateTime::from_timestamp_millis));
    let id = decoded(Uuid::parse_str(row.try_get("id")?))?;
    let mut status = Status::queued(id, row.try_get("name")?, time("submitted_at")?.unwrap_or_default());
    (status.state, status.started_at) = (named(row, "state")?, time("started_at")?);
    if let Some(finished_at) = time("finished_at")? {
        status.end(decoded(serde_json::from_str(row.try_get("outcome")?))?, finished_at);
    }
    Ok(status)
}

impl Store {
    pub(in crate::jobs) async fn status(&self, id: Uuid) -> Result<Option<Status>> {
        let select = query("SELECT * FROM jobs WHERE id = $1").bind(id.to_string());
        select.try_map(|row| status(&row)).fetch_optional(&self.readers).await.map_err(failure)
    }

    /// Newest first.
    pub(in crate::jobs) async fn list(&self, state: Option<State>, offset: u64, limit: u64) -> Result<Vec<Status>> {
        let [offset, limit] = [offset, limit].map(|count| i64::try_from(count).unwrap_or(i64::MAX));
        let select = match state {
            Some(state) => {
                query("SELECT * FROM jobs WHERE state = $1 ORDER BY id DESC LIMIT $2 OFFSET $3").bind(state.name())
            }
            None => query("SELECT * FROM jobs ORDER BY id DESC LIMIT $1 OFFSET $2"),
        };
        select.bind(limit).bind(offset).try_map(|row| status(&row)).fetch_all(&self.readers).await.map_err(failure)
    }

    /// Oldest first.
    pub(in crate::jobs) async fn unfinished(&self) -> Result<Vec<Unfinished>> {
        let read = |row: SqliteRow| {
            Ok(Unfinished {
                status: status(&row)?,
                lane: named(&row, "lane")?,
                attempts: row.try_get("attempts")?,
                spec_bytes: row.try_get("spec_bytes")?,
            })
        };
        let select = query("SELECT * FROM jobs WHERE state IN ('PREP', 'RUNNING') ORDER BY id");
        select.try_map(read).fetch_all(&self.readers).await.map_err(failure)
    }

    /// The job that was submitted under `key`, and the digest of its spec.
    pub(in crate::jobs) async fn by_key(&self, key: &str) -> Result<Option<(Uuid, String)>> {
        let read = |row: SqliteRow| Ok((decoded(Uuid::parse_str(row.try_get("id")?))?, row.try_get("spec_sha256")?));
        let select = query("SELECT id, spec_sha256 FROM jobs WHERE idempotency_key = $1").bind(key);
        select.try_map(read).fetch_optional(&self.readers).await.map_err(failure)
    }

    /// Up to a thousand of the jobs that ended before `time`.
    pub(in crate::jobs) async fn ended_before(&self, time: DateTime<Utc>) -> Result<Vec<Uuid>> {
        let select =
            query_scalar("SELECT id FROM jobs WHERE finished_at < $1 LIMIT 1000").bind(time.timestamp_millis());
        let ids: Vec<String> = select.fetch_all(&self.readers).await.map_err(failure)?;
        ids.iter().map(|id| Uuid::parse_str(id).map_err(Error::internal)).collect()
    }

    pub(in crate::jobs) async fn counts(&self) -> Result<Vec<(State, u64)>> {
        let read = |row: SqliteRow| Ok((named(&row, "state")?, row.try_get(1)?));
        query("SELECT state, COUNT(*) FROM jobs GROUP BY state")
            .try_map(read)
            .fetch_all(&self.readers)
            .await
            .map_err(failure)
    }

    pub(in crate::jobs) async fn ping(&self) -> Result<()> {
        query("SELECT id FROM jobs LIMIT 1").fetch_optional(&self.readers).await.map(drop).map_err(failure)
    }

    pub(in crate::jobs) async fn size(&self, id: Uuid, kind: Kind) -> Result<u64> {
        let select = query_scalar("SELECT COALESCE(SUM(LENGTH(bytes)), 0) FROM parts WHERE job_id = $1 AND kind = $2");
        select.bind(id.to_string()).bind(name_of(kind)).fetch_one(&self.readers).await.map_err(failure)
    }

    /// A job's spec or plan, of about `size` bytes. Empty if there is none.
    pub(in crate::jobs) async fn bytes(&self, id: Uuid, kind: Kind, size: u64) -> Result<Vec<u8>> {
        let select = query("SELECT bytes FROM parts WHERE job_id = $1 AND kind = $2 ORDER BY part")
            .bind(id.to_string())
            .bind(name_of(kind));
        let append = |mut bytes: Vec<u8>, row: SqliteRow| async move {
            bytes.extend_from_slice(row.try_get("bytes")?);
            Ok(bytes)
        };
        select.fetch(&self.readers).try_fold(Vec::with_capacity(size as usize), append).await.map_err(failure)
    }
}
