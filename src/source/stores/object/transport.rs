//! Observes the HTTP exchanges of `object_store`, for what that crate does not pass on.
//!
//! It strips the `/` that tells a directory marker from an empty file, does not retry a listing that is cut
//! short, and puts endpoints in its errors. Looking at each response here fixes all three with no further request.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use memchr::memmem;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService, ReqwestConnector,
};
use serde::Deserialize;

use crate::source::location::StoreKind;
use crate::source::stores::backend::{count_call, root_cause};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operation {
    Stat,
    List,
    Read,
}

/// Travels with one call, in the request's extensions.
#[derive(Clone, Debug)]
pub(super) struct Exchange {
    operation: Operation,
    seen: Arc<Mutex<Seen>>,
}

/// What the last attempt showed.
#[derive(Debug, Default)]
pub(super) struct Seen {
    pub(super) status: Option<u16>,
    /// Why it failed, with no address and no credential.
    pub(super) cause: Option<String>,
    /// The keys that end in `/`, without it, and their sizes.
    pub(super) markers: HashSet<(String, u64)>,
    /// Whether a key starts with `/`, which `object_store` would drop from it.
    pub(super) rooted_key: bool,
    pub(super) truncated: bool,
}

impl Exchange {
    pub(super) fn new(operation: Operation) -> Self {
        Self { operation, seen: Arc::default() }
    }

    pub(super) fn extensions(&self) -> object_store::Extensions {
        let mut extensions = object_store::Extensions::new();
        extensions.insert(self.clone());
        extensions
    }

    pub(super) fn seen(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Connector {
    pub(super) store: StoreKind,
    pub(super) timeout: Duration,
}

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        // A long read may take any time, as long as it never falls silent.
        let options = options.clone().with_timeout_disabled().with_read_timeout(self.timeout);
        Ok(HttpClient::new(Observed { inner: ReqwestConnector::default().connect(&options)?, connector: *self }))
    }
}

#[derive(Debug)]
struct Observed {
    inner: HttpClient,
    connector: Connector,
}

#[async_trait]
impl HttpService for Observed {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        // Requests for credentials carry none.
        let Some(exchange) = request.extensions().get::<Exchange>().cloned() else {
            return self.inner.execute(request).await;
        };
        let label = match exchange.operation {
            Operation::Stat => "stat",
            Operation::List => "list",
            Operation::Read => "read",
        };
        count_call(self.connector.store, label);
        let answer = tokio::time::timeout(self.connector.timeout, self.fetch(request, exchange.operation)).await;
        match answer.unwrap_or_else(|elapsed| Err(HttpError::new(HttpErrorKind::Timeout, elapsed))) {
            Ok((response, seen)) => {
                *exchange.seen() = seen;
                Ok(response)
            }
            Err(error) => {
                let timed_out = error.kind() == HttpErrorKind::Timeout;
                let cause = if timed_out { "it did not answer in time".into() } else { root_cause(&error) };
                *exchange.seen() = Seen { cause: Some(cause), ..Seen::default() };
                Err(error)
            }
        }
    }
}

impl Observed {
    async fn fetch(&self, request: HttpRequest, operation: Operation) -> Result<(HttpResponse, Seen), HttpError> {
        let response = self.inner.execute(request).await?;
        let status = response.status();
        let mut seen = Seen { status: Some(status.as_u16()), ..Seen::default() };
        if status.is_success() && operation != Operation::List {
            return Ok((response, seen));
        }
        let (head, body) = response.into_parts();
        let body = body.bytes().await.map_err(|error| HttpError::new(HttpErrorKind::Interrupted, error))?;
        if status.is_success() {
            seen.read_listing(&body).ok_or_else(|| {
                HttpError::new_boxed(HttpErrorKind::Interrupted, "its answer is not a whole listing".into())
            })?;
        } else {
            let code = quick_xml::de::from_reader::<_, Refusal>(&*body).map(|refusal| refusal.code).ok();
            let code = code.filter(|code| code.len() < 64 && code.bytes().all(|byte| byte.is_ascii_alphabetic()));
            seen.cause = Some(code.map_or_else(|| format!("HTTP {status}"), |code| format!("HTTP {status}, {code}")));
        }
        Ok((HttpResponse::from_parts(head, body.into()), seen))
    }
}

impl Seen {
    /// `None` unless `xml` is a complete listing: `object_store` would take a proxy's page for an empty one.
    fn read_listing(&mut self, xml: &[u8]) -> Option<()> {
        let holds = |text: &str| memmem::find(xml, text.as_bytes()).is_some();
        if !(holds("ListBucketResult") || holds("EnumerationResults")) {
            return None;
        }
        self.truncated = holds("<IsTruncated>true<");
        self.rooted_key = holds("<Key>/") || holds("<Name>/") || holds("<Prefix>/");
        if holds("/</Key>") || holds("/</Name>") || !xml.trim_ascii_end().ends_with(b">") {
            let Listing { contents, blobs } = quick_xml::de::from_reader(xml).ok()?;
            let objects = contents.into_iter().map(|object| (object.key, object.size));
            let blobs = blobs.blob.into_iter().map(|blob| (blob.name, blob.properties.length));
            let marker = |(key, size): (String, u64)| Some((key.strip_suffix('/')?.to_owned(), size));
            self.markers = objects.chain(blobs).filter_map(marker).collect();
        }
        Some(())
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Refusal {
    code: String,
}

/// The keys of a page from S3 or GCS (`contents`), or from Azure (`blobs`).
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Listing {
    contents: Vec<Object>,
    blobs: Blobs,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Object {
    key: String,
    size: u64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Blobs {
    blob: Vec<Blob>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Blob {
    name: String,
    properties: BlobProperties,
}

#[derive(Deserialize)]
struct BlobProperties {
    #[serde(rename = "Content-Length")]
    length: u64,
}
