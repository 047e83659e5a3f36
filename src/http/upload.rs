//! Reads a request's body, within the limits on size, time and memory.

use std::sync::Arc;

use axum::extract::{FromRequest, Request};
use axum::http::header::{CONTENT_ENCODING, CONTENT_LENGTH};
use bytes::Bytes;
use futures::StreamExt;
use tokio::time::{Instant, timeout_at};

use super::App;
use crate::context::JobContext;
use crate::model::{Code, Error, Result, human_size};
use crate::pipeline::{self, MEMORY_PER_SPEC_BYTE};
use crate::spec::Spec;

/// However steadily it drips, a body gets this many I/O timeouts in all.
const TIMEOUTS_PER_BODY: u32 = 10;

/// A request's body, whatever its `Content-Type`, with the context that holds its memory.
pub(super) struct Upload {
    pub(super) body: Bytes,
    pub(super) context: Arc<JobContext>,
}

impl Upload {
    /// The body as a job spec that stays within the allowed places.
    pub(super) async fn spec(self, app: &App) -> Result<(Spec, Arc<JobContext>)> {
        let spec = pipeline::parse(self.body, &self.context).await?;
        spec.check_access(&app.jobs.storage)?;
        Ok((spec, self.context))
    }
}

impl FromRequest<App> for Upload {
    type Rejection = Error;

    async fn from_request(request: Request, app: &App) -> Result<Self> {
        let (limit, patience) = (app.settings.max_body, app.settings.io_timeout);
        let too_large = || {
            let detail = format!(
                "The body is larger than {}, the limit. Name folders in `inputs` instead of describing each file, or raise --max-body.",
                human_size(limit)
            );
            Error::new(Code::BodyTooLarge, detail)
        };
        if request.headers().get(CONTENT_ENCODING).is_some_and(|encoding| encoding != "identity") {
            return Err(Error::new(
                Code::InvalidRequest,
                "The body has a Content-Encoding, and only plain JSON is read. Send it uncompressed.",
            ));
        }
        let declared: u64 =
            request.headers().get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok()).unwrap_or(0);
        if declared > limit {
            return Err(too_large());
        }

        let (context, mut body) = (app.jobs.context(), Vec::new());
        let mut frames = request.into_body().into_data_stream();
        let deadline = Instant::now() + patience * TIMEOUTS_PER_BODY;
        let too_slow =
            |_| Error::new(Code::RequestTimeout, "The body arrived too slowly. Send it again, or raise --io-timeout.");
        while let Some(frame) =
            timeout_at(deadline.min(Instant::now() + patience), frames.next()).await.map_err(too_slow)?
        {
            let frame = frame.map_err(|cause| {
                Error::new(Code::InvalidRequest, format!("The body broke off: {cause}. Send it again."))
            })?;
            let length = body.len() + frame.len();
            if length as u64 > limit {
                return Err(too_large());
            }
            // Memory is charged as bytes arrive, so a slow sender cannot hold what it only declared.
            context.reserve(frame.len() as u64 * MEMORY_PER_SPEC_BYTE)?;
            if length > body.capacity() {
                let room = (declared as usize).min(length.saturating_mul(64)).max(length);
                if declared > 0 { body.reserve_exact(room - body.len()) } else { body.reserve(frame.len()) }
            }
            body.extend_from_slice(&frame);
        }
        Ok(Self { body: body.into(), context })
    }
}
