//! Extractors whose refusals are problems with a cause and a cure.

use std::sync::Arc;

use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::header::{CONTENT_ENCODING, CONTENT_LENGTH};
use axum::http::request::Parts;
use bytes::Bytes;
use futures::StreamExt;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, timeout_at};

use super::App;
use crate::model::{Code, Error, Result, Watch, human_size};
use crate::pipeline::{self, MEMORY_PER_SPEC_BYTE};
use crate::spec::Spec;

/// However steadily it drips, a body gets this many I/O timeouts in all.
const TIMEOUTS_PER_BODY: u32 = 10;

pub(super) struct Path<T>(pub(super) T);

impl<T: DeserializeOwned + Send> FromRequestParts<App> for Path<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self> {
        let path = axum::extract::Path::from_request_parts(parts, app).await;
        path.map(|path| Self(path.0)).map_err(|refusal| {
            let cause = refusal.body_text();
            if cause.contains("UUID") {
                Error::new(Code::JobNotFound, "There is no job with that id. Use the `id` that POST /v1/jobs gave.")
            } else {
                Error::new(Code::InvalidRequest, format!("{cause}. The routes are described at /docs."))
            }
        })
    }
}

pub(super) struct Query<T>(pub(super) T);

impl<T: DeserializeOwned> FromRequestParts<App> for Query<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &App) -> Result<Self> {
        axum::extract::Query::try_from_uri(&parts.uri).map(|query| Self(query.0)).map_err(|refusal| {
            let cause = std::error::Error::source(&refusal).map_or_else(|| refusal.body_text(), ToString::to_string);
            let cause = cause.replace("invalid digit found in string", "it must be a whole number, 0 or more");
            let error = Error::new(
                Code::InvalidRequest,
                format!("The query is not valid: {cause}. The parameters are described at /docs."),
            );
            match cause.split_once(": ") {
                Some((parameter, _)) => error.at(parameter),
                None => error,
            }
        })
    }
}

/// A request's body, whatever its `Content-Type`, with the watch that holds its memory.
pub(super) struct Upload {
    pub(super) body: Bytes,
    pub(super) watch: Arc<Watch>,
}

impl Upload {
    /// The body as a job spec that stays within the allowed places.
    pub(super) async fn spec(self, app: &App) -> Result<(Spec, Arc<Watch>)> {
        let spec = pipeline::parse(self.body, &self.watch).await?;
        spec.check_access(&app.jobs.storage)?;
        Ok((spec, self.watch))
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

        let (watch, mut body) = (app.jobs.watch(), Vec::new());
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
            watch.reserve(frame.len() as u64 * MEMORY_PER_SPEC_BYTE)?;
            if length > body.capacity() {
                let room = (declared as usize).min(length.saturating_mul(64)).max(length);
                if declared > 0 { body.reserve_exact(room - body.len()) } else { body.reserve(frame.len()) }
            }
            body.extend_from_slice(&frame);
        }
        Ok(Self { body: body.into(), watch })
    }
}
