//! What happens around every request: its id, the guard, a net for panics, the log and metrics.

use std::panic::AssertUnwindSafe;
use std::time::Instant;

use axum::body::HttpBody;
use axum::extract::{MatchedPath, Request, State};
use axum::http::header::{CONNECTION, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::http::{HeaderName, HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use futures::FutureExt;
use tracing::Instrument;
use uuid::Uuid;

use super::{App, guard, problem};
use crate::model::Error;

const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");

pub(super) async fn around_request(State(app): State<App>, request: Request, next: Next) -> Response {
    let started = Instant::now();
    let id_header = request_id(&request);
    let request_id = id_header.to_str().unwrap_or_default();
    let (method, uri) = (request.method().clone(), request.uri().clone());
    let had_body = !request.body().is_end_stream();
    let route = request.extensions().get::<MatchedPath>().map_or("unknown", MatchedPath::as_str).to_owned();

    let mut response = match guard::admit(&app, &request) {
        Ok(()) => {
            let answer = AssertUnwindSafe(next.run(request)).catch_unwind();
            let answer =
                answer.map(|answer| answer.unwrap_or_else(|_| Error::internal("a handler panicked").into_response()));
            answer.instrument(tracing::info_span!("request", request_id)).await
        }
        Err(refusal) => refusal.into_response(),
    };
    // Swagger UI answers for a missing asset with an empty 404.
    if response.status() == StatusCode::NOT_FOUND && !response.headers().contains_key(CONTENT_TYPE) {
        response = problem::route_not_found(uri.path()).into_response();
    }

    // These can come before the body was read, and then the connection cannot carry another request.
    if had_body && matches!(response.status().as_u16(), 400..=408 | 413 | 429) {
        response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    }

    // The query is left out: it can hold a signature.
    let (status, path, seconds) = (response.status().as_u16(), uri.path(), started.elapsed().as_secs_f64());
    if status < 400 && method == Method::GET {
        tracing::debug!(request_id, %method, path, status, seconds, "request");
    } else {
        tracing::info!(request_id, %method, path, status, seconds, "request");
    }
    let method = ["GET", "POST", "DELETE", "HEAD"].into_iter().find(|&known| known == method).unwrap_or("other");
    metrics::counter!("splitplan_requests_total", "route" => route.clone(), "method" => method, "status" => status.to_string()).increment(1);
    metrics::histogram!("splitplan_request_seconds", "route" => route).record(seconds);
    response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response.headers_mut().insert(REQUEST_ID, id_header);
    response
}

/// The caller's own id if it is plain and short, or a new one.
fn request_id(request: &Request) -> HeaderValue {
    let is_plain = |id: &&HeaderValue| (1..=128).contains(&id.len()) && id.as_bytes().iter().all(u8::is_ascii_graphic);
    request.headers().get(REQUEST_ID).filter(is_plain).cloned().unwrap_or_else(|| {
        HeaderValue::from_str(Uuid::new_v4().simple().encode_lower(&mut Uuid::encode_buffer()))
            .expect("hex digits are a header value")
    })
}
