//! Accepting a job: once `submit` returns, the job is on disk.

use std::sync::Arc;

use bytes::Bytes;
use sha2::{Digest, Sha256};
use tracing::Instrument;
use uuid::Uuid;

use super::Jobs;
use super::lanes::Lane;
use super::live::Live;
use super::status::{Status, now};
use super::store::{NewJob, Unfinished, Write};
use crate::context::{JobContext, compute};
use crate::model::{Code, Error, Result};
use crate::{pipeline, spec};

impl Jobs {
    /// Checks the spec in `body`, and queues it. A repeated `key` gives the job that first had it.
    pub(crate) async fn submit(
        self: &Arc<Self>,
        body: Bytes,
        key: Option<String>,
        context: Arc<JobContext>,
    ) -> Result<Arc<Status>> {
        let spec = pipeline::parse(body.clone(), &context).await?;
        spec.check_access(&self.storage)?;
        let (lane, name, has_secrets) = (Lane::of(&spec), spec.job.name.clone(), spec.job.conf.had_secrets());
        drop(spec);
        let (spec, key) = compute(pipeline::is_small(&body), &context, move |_| {
            let spec = if has_secrets { Bytes::from(spec::redact(&spec::body_text(&body)?)?) } else { body };
            let key = key.map(|key| (key, hex::encode(Sha256::digest(&spec))));
            Ok((spec, key))
        })
        .await?;
        if let Some(earlier) = self.earlier_job(key.as_ref()).await? {
            return Ok(earlier);
        }
        let job = NewJob { id: Uuid::now_v7(), name, lane, key, submitted_at: now(), spec };
        // On its own task, so that a client who hangs up cannot leave a stored job unqueued.
        self.tasks.spawn(self.clone().enqueue(job, context).in_current_span()).await?
    }

    async fn enqueue(self: Arc<Self>, job: NewJob, _memory: Arc<JobContext>) -> Result<Arc<Status>> {
        let (id, key) = (job.id, job.key.clone());
        let status = Status::queued(id, job.name.clone(), job.submitted_at);
        let queued =
            Unfinished { status: status.clone(), lane: job.lane, attempts: 0, spec_bytes: job.spec.len() as u64 };
        let live = Live::new(status.clone());
        {
            let mut jobs = self.live_jobs();
            if jobs.len() >= self.settings.max_queue {
                let detail = format!(
                    "{} jobs are unfinished, which is the limit. Try again in a moment, or raise --max-queue.",
                    jobs.len()
                );
                return Err(Error::new(Code::TooBusy, detail));
            }
            jobs.insert(id, live.clone());
        }
        let stored = self.store.write(Write::Submit(job)).await;
        if stored != Ok(1) {
            self.live_jobs().remove(&id);
            stored?;
            // Another request with this key came first.
            return self
                .earlier_job(key.as_ref())
                .await?
                .ok_or_else(|| Error::new(Code::TooBusy, "The job with this key was being deleted. Try again."));
        }
        tracing::info!(job_id = %id, "job accepted");
        self.start(queued, live);
        Ok(Arc::new(status))
    }

    async fn earlier_job(&self, key: Option<&(String, String)>) -> Result<Option<Arc<Status>>> {
        let Some((key, digest)) = key else { return Ok(None) };
        match self.store.by_key(key).await? {
            Some((id, earlier)) if earlier == *digest => self.status(id).await.map(Some),
            Some((id, _)) => Err(Error::new(
                Code::IdempotencyConflict,
                format!(
                    "This Idempotency-Key belongs to job {id}, which has another spec. Send the same body again, or use a new key."
                ),
            )),
            None => Ok(None),
        }
    }
}
