//! Every change to the database, and the task that commits them in groups.

use std::sync::Arc;

use bytes::Bytes;
use chrono::{DateTime, Utc};
use sqlx::{Connection, SqliteConnection, query};
use tokio::sync::{mpsc, oneshot};
use uuid::Uuid;

use super::folder::Folder;
use super::{Kind, disk_full, failure, name_of};
use crate::jobs::lanes::Lane;
use crate::jobs::status::Outcome;
use crate::model::Result;

const PART_BYTES: usize = 4 << 20;
const MAX_GROUP: usize = 256;

pub(in crate::jobs) struct NewJob {
    pub(in crate::jobs) id: Uuid,
    pub(in crate::jobs) name: Option<String>,
    pub(in crate::jobs) lane: Lane,
    /// The idempotency key, and the digest of the spec that it was used for.
    pub(in crate::jobs) key: Option<(String, String)>,
    pub(in crate::jobs) submitted_at: DateTime<Utc>,
    pub(in crate::jobs) spec: Bytes,
}

pub(in crate::jobs) enum Write {
    /// Changes nothing if the key is taken.
    Submit(NewJob),
    Claim {
        id: Uuid,
        attempt: u32,
        at: DateTime<Utc>,
    },
    /// The plan is stored with the state, and the spec is no longer needed.
    Finish {
        id: Uuid,
        at: DateTime<Utc>,
        outcome: Outcome,
        plan: Option<Bytes>,
    },
    /// Sends running jobs back to the queue. After an orderly stop their attempt does not count.
    Requeue {
        refund: bool,
    },
    /// Only a finished job.
    Delete(Uuid),
    /// Gives free pages back to the file system.
    Shrink,
    Close,
}

impl Write {
    fn new_bytes(&self) -> u64 {
        match self {
            Self::Submit(NewJob { spec: bytes, .. }) | Self::Finish { plan: Some(bytes), .. } => bytes.len() as u64,
            _ => 0,
        }
    }
}

pub(super) struct Request {
    pub(super) write: Write,
    pub(super) reply: oneshot::Sender<Result<u64>>,
}

pub(super) async fn serve(
    mut connection: SqliteConnection,
    mut requests: mpsc::UnboundedReceiver<Request>,
    folder: Arc<Folder>,
) {
    let mut queued = Vec::new();
    while requests.recv_many(&mut queued, MAX_GROUP).await > 0 {
        let (upkeep, group): (Vec<_>, Vec<_>) =
            queued.drain(..).partition(|request| matches!(request.write, Write::Shrink | Write::Close));
        let together = if group.len() > 1 { commit(&mut connection, &group, &folder).await.ok() } else { None };
        for (position, request) in group.into_iter().enumerate() {
            // When a group fails, each write is tried alone, so that one cannot fail the others.
            let changed = match &together {
                Some(changed) => Ok(changed[position]),
                None => {
                    commit(&mut connection, std::slice::from_ref(&request), &folder).await.map(|changed| changed[0])
                }
            };
            let _ = request.reply.send(changed);
        }
        for Request { write, reply } in upkeep {
            if matches!(write, Write::Close) {
                let _ = reply.send(connection.close().await.map(|()| 0).map_err(failure));
                return;
            }
            let _ = reply.send(shrink(&mut connection).await.map_err(failure));
        }
    }
}

async fn commit(connection: &mut SqliteConnection, group: &[Request], folder: &Folder) -> Result<Vec<u64>> {
    let new_bytes: u64 = group.iter().map(|request| request.write.new_bytes()).sum();
    if new_bytes > 0 && !folder.has_room_for(new_bytes) {
        return Err(disk_full());
    }
    // SQLite rolls back by itself on a full disk, which sqlx's own transactions lose count of.
    let attempt = async {
        query("BEGIN IMMEDIATE").execute(&mut *connection).await?;
        let mut changed = Vec::with_capacity(group.len());
        for request in group {
            changed.push(apply(connection, &request.write).await?);
        }
        query("COMMIT").execute(&mut *connection).await?;
        Ok(changed)
    };
    let changed = attempt.await;
    if changed.is_err() {
        let _ = query("ROLLBACK").execute(connection).await;
    }
    changed.map_err(failure)
}

async fn apply(connection: &mut SqliteConnection, write: &Write) -> sqlx::Result<u64> {
    let statement = match write {
        Write::Submit(job) => query(
            "INSERT INTO jobs (id, name, state, lane, idempotency_key, spec_sha256, spec_bytes, submitted_at)
             VALUES ($1, $2, 'PREP', $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING",
        )
        .bind(job.id.to_string())
        .bind(&job.name)
        .bind(name_of(job.lane))
        .bind(job.key.as_ref().map(|key| &key.0))
        .bind(job.key.as_ref().map(|key| &key.1))
        .bind(job.spec.len() as i64)
        .bind(job.submitted_at.timestamp_millis()),
        Write::Claim { id, attempt, at } => query(
            "UPDATE jobs SET state = 'RUNNING', attempts = $2, started_at = $3 WHERE id = $1 AND finished_at IS NULL",
        )
        .bind(id.to_string())
        .bind(attempt)
        .bind(at.timestamp_millis()),
        Write::Finish { id, at, outcome, .. } => {
            query("UPDATE jobs SET state = $2, finished_at = $3, outcome = $4 WHERE id = $1 AND finished_at IS NULL")
                .bind(id.to_string())
                .bind(outcome.state().name())
                .bind(at.timestamp_millis())
                .bind(serde_json::to_string(outcome).map_err(|cause| sqlx::Error::Encode(cause.into()))?)
        }
        Write::Requeue { refund } => {
            query("UPDATE jobs SET state = 'PREP', started_at = NULL, attempts = attempts - $1 WHERE state = 'RUNNING'")
                .bind(i64::from(*refund))
        }
        Write::Delete(id) => query("DELETE FROM jobs WHERE id = $1 AND finished_at IS NOT NULL").bind(id.to_string()),
        Write::Shrink | Write::Close => unreachable!("upkeep runs outside transactions"),
    };
    let changed = statement.execute(&mut *connection).await?.rows_affected();
    match write {
        Write::Submit(job) if changed > 0 => insert_parts(connection, job.id, Kind::Spec, &job.spec).await?,
        Write::Finish { id, plan, .. } if changed > 0 => {
            query("DELETE FROM parts WHERE job_id = $1").bind(id.to_string()).execute(&mut *connection).await?;
            insert_parts(connection, *id, Kind::Plan, plan.as_deref().unwrap_or_default()).await?;
        }
        _ => {}
    }
    Ok(changed)
}

async fn insert_parts(connection: &mut SqliteConnection, id: Uuid, kind: Kind, bytes: &[u8]) -> sqlx::Result<()> {
    for (part, bytes) in (0_i64..).zip(bytes.chunks(PART_BYTES)) {
        let insert = query("INSERT INTO parts (job_id, kind, part, bytes) VALUES ($1, $2, $3, $4)");
        insert.bind(id.to_string()).bind(name_of(kind)).bind(part).bind(bytes).execute(&mut *connection).await?;
    }
    Ok(())
}

/// Frees up to 1 MiB, so that it fits in the headroom and other writes do not wait. Returns how many
/// such steps are left.
async fn shrink(connection: &mut SqliteConnection) -> sqlx::Result<u64> {
    let free: i64 = sqlx::query_scalar("PRAGMA freelist_count").fetch_one(&mut *connection).await?;
    if free > 0 {
        query("PRAGMA incremental_vacuum(256)").execute(&mut *connection).await?;
        query("PRAGMA wal_checkpoint(TRUNCATE)").execute(connection).await?;
    }
    Ok(free as u64 / 256)
}
