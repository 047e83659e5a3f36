//! An S3 stand-in on loopback that is as slow as a far store: each call waits, and each connection has a top speed.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;
use std::ops::Bound;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures::{StreamExt, stream};
use tempfile::NamedTempFile;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::server::Server;

pub(crate) const PAGE_KEYS: usize = 1000;
const CHUNK_BYTES: usize = 64 << 10;

/// The bucket `s3://far`. Keys must need no escaping in a URL or in XML.
pub(crate) struct FarStore {
    bucket: Arc<Bucket>,
    config: NamedTempFile,
    _running: DropGuard,
}

struct Bucket {
    objects: BTreeMap<String, Bytes>,
    delay: Duration,
    bytes_per_second: u64,
    calls: AtomicU64,
    bytes_sent: AtomicU64,
}

impl FarStore {
    pub(crate) fn start(objects: BTreeMap<String, Bytes>, delay: Duration, bytes_per_second: u64) -> Self {
        let bucket = Arc::new(Bucket { objects, delay, bytes_per_second, calls: 0.into(), bytes_sent: 0.into() });
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let config = NamedTempFile::new().unwrap();
        let endpoint = listener.local_addr().unwrap();
        std::fs::write(&config, format!("[s3]\ncredentials = \"anonymous\"\nendpoint = \"http://{endpoint}\"\n"))
            .unwrap();

        let (routes, stop) =
            (axum::Router::new().fallback(answer).with_state(bucket.clone()), CancellationToken::new());
        let running = stop.clone().drop_guard();
        let serve = async move {
            use axum::serve::ListenerExt;
            let listener = tokio::net::TcpListener::from_std(listener).unwrap();
            let listener = listener.tap_io(|connection| connection.set_nodelay(true).unwrap());
            stop.run_until_cancelled(axum::serve(listener, routes).into_future()).await;
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        std::thread::spawn(move || runtime.block_on(serve));
        Self { bucket, config, _running: running }
    }

    /// A server that may read the bucket.
    pub(crate) fn server(&self) -> Server {
        Server::start(&["--allow", "s3://far", "--config", self.config.path().to_str().unwrap()])
    }

    /// The calls, and the bytes of objects sent, since this was last asked.
    pub(crate) fn take_counts(&self) -> (u64, u64) {
        (self.bucket.calls.swap(0, Relaxed), self.bucket.bytes_sent.swap(0, Relaxed))
    }
}

async fn answer(
    State(bucket): State<Arc<Bucket>>,
    method: Method,
    uri: Uri,
    Query(query): Query<HashMap<String, String>>,
    headers: HeaderMap,
) -> Response {
    bucket.calls.fetch_add(1, Relaxed);
    sleep(bucket.delay).await;
    if query.contains_key("list-type") {
        return bucket.list(&query).into_response();
    }
    let key = percent_encoding::percent_decode_str(uri.path().trim_start_matches("/far/")).decode_utf8_lossy();
    let Some(object) = bucket.objects.get(&*key).cloned() else { return StatusCode::NOT_FOUND.into_response() };
    let response = Response::builder()
        .header(header::ETAG, "\"v1\"")
        .header(header::LAST_MODIFIED, "Sun, 01 Mar 2026 09:30:00 GMT");
    if method == Method::HEAD {
        return response.header(header::CONTENT_LENGTH, object.len()).body(Body::empty()).unwrap();
    }
    let (first, last) = headers[header::RANGE].to_str().unwrap().trim_start_matches("bytes=").split_once('-').unwrap();
    let (first, last): (usize, usize) = (first.parse().unwrap(), last.parse().unwrap());
    response
        .status(StatusCode::PARTIAL_CONTENT)
        .header(header::CONTENT_LENGTH, last + 1 - first)
        .header(header::CONTENT_RANGE, format!("bytes {first}-{last}/{}", object.len()))
        .body(bucket.paced(object.slice(first..=last)))
        .unwrap()
}

impl Bucket {
    fn paced(self: Arc<Self>, bytes: Bytes) -> Body {
        let started = Instant::now();
        Body::from_stream(stream::iter((0..bytes.len()).step_by(CHUNK_BYTES)).then(move |start| {
            let end = bytes.len().min(start + CHUNK_BYTES);
            let due = started + Duration::from_secs_f64(end as f64 / self.bytes_per_second as f64);
            let (bucket, chunk) = (self.clone(), bytes.slice(start..end));
            async move {
                sleep_until(due).await;
                bucket.bytes_sent.fetch_add(chunk.len() as u64, Relaxed);
                Ok::<_, std::io::Error>(chunk)
            }
        }))
    }

    fn list(&self, query: &HashMap<String, String>) -> String {
        let text = |name: &str| query.get(name).map_or("", String::as_str);
        let (prefix, most) = (text("prefix"), text("max-keys").parse().unwrap_or(PAGE_KEYS));
        let keys_after = |after: &str| {
            let from = if after < prefix { Bound::Included(prefix) } else { Bound::Excluded(after) };
            let keys = self.objects.range::<str, _>((from, Bound::Unbounded));
            keys.take_while(|(key, _)| key.starts_with(prefix))
        };
        let mut after = query.get("continuation-token").map_or(text("start-after"), String::as_str).to_owned();
        let (mut keys, has_delimiter) = (keys_after(&after), text("delimiter") == "/");
        let mut xml = String::from("<ListBucketResult>");
        for _ in 0..most {
            let Some((key, object)) = keys.next() else { break };
            if let Some(slash) = has_delimiter.then(|| key[prefix.len()..].find('/')).flatten() {
                let folder = &key[..=prefix.len() + slash];
                write!(xml, "<CommonPrefixes><Prefix>{folder}</Prefix></CommonPrefixes>").unwrap();
                after = format!("{folder}\u{fffd}");
                keys = keys_after(&after);
            } else {
                let stamps = "<LastModified>2026-03-01T09:30:00.000Z</LastModified><ETag>&quot;v1&quot;</ETag>";
                write!(xml, "<Contents><Key>{key}</Key>{stamps}<Size>{}</Size></Contents>", object.len()).unwrap();
                after.clone_from(key);
            }
        }
        if keys.next().is_some() {
            write!(xml, "<IsTruncated>true</IsTruncated><NextContinuationToken>{after}</NextContinuationToken>")
                .unwrap();
        }
        xml + "</ListBucketResult>"
    }
}
