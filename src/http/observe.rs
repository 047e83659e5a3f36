//! What the log and the metrics say about a request.

use std::time::Duration;

use axum::extract::{MatchedPath, Request};
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, Response, Uri};
use metrics::{Label, SharedString};
use tracing::Span;

use super::caller::Caller;

const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");
const MAX_ID_BYTES: usize = 128;

/// A caller's own id is kept only if it is plain and short, since it goes into the log.
pub(super) fn drop_unusable_id(mut request: Request) -> Request {
    let is_usable =
        |id: &HeaderValue| (1..=MAX_ID_BYTES).contains(&id.len()) && id.as_bytes().iter().all(u8::is_ascii_graphic);
    if request.headers().get(REQUEST_ID).is_some_and(|id| !is_usable(id)) {
        request.headers_mut().remove(REQUEST_ID);
    }
    request
}

fn request_id(headers: &HeaderMap) -> &str {
    headers.get(REQUEST_ID).and_then(|id| id.to_str().ok()).unwrap_or_default()
}

pub(super) fn span(request: &Request) -> Span {
    tracing::info_span!("request", request_id = request_id(request.headers()))
}

/// What was asked. It travels with the response, which is all that [`record`] is given.
#[derive(Clone)]
pub(super) struct RequestLine {
    method: Method,
    uri: Uri,
    route: Option<MatchedPath>,
    pub(super) caller: Option<Caller>,
}

impl RequestLine {
    pub(super) fn of(request: &Request) -> Self {
        Self {
            method: request.method().clone(),
            uri: request.uri().clone(),
            route: request.extensions().get().cloned(),
            caller: None,
        }
    }
}

pub(super) fn record<B>(response: &Response<B>, latency: Duration, _: &Span) {
    let Some(line) = response.extensions().get::<RequestLine>() else { return };
    // The query is left out: it can hold a signature.
    let (request_id, method, path) = (request_id(response.headers()), &line.method, line.uri.path());
    let (status, seconds) = (response.status().as_u16(), latency.as_secs_f64());
    let owner = line.caller.as_ref().map(|caller| &caller.user.name);
    if status < 400 && method == Method::GET {
        tracing::debug!(request_id, owner, %method, path, status, seconds, "request");
    } else {
        tracing::info!(request_id, owner, %method, path, status, seconds, "request");
    }

    // Callers choose the path and the method, so neither is a label as it stands.
    let route = line.route.as_ref().map_or("unknown", MatchedPath::as_str);
    let route = Label::new("route", SharedString::from_shared(route.into()));
    let method = ["GET", "POST", "DELETE", "HEAD"].into_iter().find(|&known| known == method).unwrap_or("other");
    let labels =
        vec![route.clone(), Label::new("method", method), Label::new("status", response.status().as_str().to_owned())];
    metrics::counter!("splitplan_requests_total", labels).increment(1);
    metrics::histogram!("splitplan_request_seconds", vec![route]).record(seconds);
}
