//! Serves a folder as the bucket `lake` on loopback, since the recorded tables name their files by `s3://lake/`.

use std::collections::HashMap;
use std::fmt::Write;
use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use percent_encoding::percent_decode_str;

use crate::app::TestApp;

#[derive(Clone)]
pub(super) struct Bucket {
    root: PathBuf,
    /// The prefix of each listing so far, with `**` after a flat one.
    pub(super) listings: Arc<Mutex<Vec<String>>>,
}

impl Bucket {
    /// The bucket, and a server that may read it.
    pub(super) async fn serve(root: PathBuf) -> (Self, TestApp) {
        let bucket = Self { root, listings: Arc::default() };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        let router = axum::Router::new().fallback(answer).with_state(bucket.clone());
        tokio::spawn(async move { axum::serve(listener, router).await });
        let mut app = TestApp::unstarted(&["--allow", "s3://lake"]);
        let config =
            app.write("config.toml", format!(r#"s3 = {{ credentials = "anonymous", endpoint = "{endpoint}" }}"#));
        app.flags.extend(["--config".into(), config]);
        app.restart();
        (bucket, app)
    }

    fn list(&self, folder: &str, is_flat: bool, xml: &mut String) {
        for entry in fs::read_dir(self.root.join(folder)).into_iter().flatten().flatten() {
            let (key, status) = (format!("{folder}{}", entry.file_name().display()), entry.metadata().unwrap());
            if status.is_file() {
                let facts = "<ETag>\"v1\"</ETag><LastModified>2026-03-01T09:30:00Z</LastModified>";
                write!(xml, "<Contents><Key>{key}</Key><Size>{}</Size>{facts}</Contents>", status.len()).unwrap();
            } else if is_flat {
                self.list(&(key + "/"), true, xml);
            } else {
                write!(xml, "<CommonPrefixes><Prefix>{key}/</Prefix></CommonPrefixes>").unwrap();
            }
        }
    }
}

async fn answer(
    State(bucket): State<Bucket>,
    Query(query): Query<HashMap<String, String>>,
    uri: Uri,
    headers: HeaderMap,
) -> Response {
    if let Some(prefix) = query.get("prefix") {
        let (is_flat, mut xml) = (!query.contains_key("delimiter"), String::new());
        bucket.listings.lock().unwrap().push(format!("{prefix}{}", if is_flat { "**" } else { "" }));
        bucket.list(prefix, is_flat, &mut xml);
        return format!("<ListBucketResult>{xml}</ListBucketResult>").into_response();
    }
    let key = percent_decode_str(uri.path().trim_start_matches("/lake/")).decode_utf8_lossy();
    let Ok(bytes) = fs::read(bucket.root.join(&*key)) else { return StatusCode::NOT_FOUND.into_response() };
    let facts = [("etag", "\"v1\""), ("last-modified", "Sun, 01 Mar 2026 09:30:00 GMT")];
    let range = headers.get("range").and_then(|range| range.to_str().ok()?.strip_prefix("bytes=")?.split_once('-'));
    let Some((first, last)) = range else { return (facts, bytes).into_response() };
    let part = bytes[first.parse().unwrap()..=last.parse().unwrap()].to_vec();
    let content_range = [("content-range", format!("bytes {first}-{last}/{}", bytes.len()))];
    (StatusCode::PARTIAL_CONTENT, facts, content_range, part).into_response()
}
