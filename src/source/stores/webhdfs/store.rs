//! Lists, locates and reads the files of one cluster.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use async_trait::async_trait;
use bytes::Bytes;
use futures::{StreamExt, stream};

use super::client::{Call, Client, Failure, broken};
use super::wire::{BatchReply, ListReply, LocationsReply, Status, StatusReply};
use crate::model::{Code, Error, Result};
use crate::source::config::{StorageConfig, Tuning};
use crate::source::location::Origin;
use crate::source::stores::backend::{ByteStream, Entry, Located, Node, Pages, Source, changed, is_unchanged};

/// Newest first.
const LOCATION_OPS: [&str; 2] = ["GETFILEBLOCKLOCATIONS", "GET_BLOCK_LOCATIONS"];

pub(crate) struct WebHdfs {
    client: Arc<Client>,
    /// What the cluster has turned out not to know.
    lacks_batches: AtomicBool,
    unknown_location_ops: AtomicUsize,
}

impl WebHdfs {
    pub(crate) fn new(origin: &Origin, config: &StorageConfig) -> Result<Self> {
        let client = Arc::new(Client::new(origin, config)?);
        Ok(Self { client, lacks_batches: AtomicBool::new(false), unknown_location_ops: AtomicUsize::new(0) })
    }

    /// The children after the name `after`, and the name to go on from if there are more.
    async fn page(&self, path: &str, after: String) -> Result<(Vec<Status>, Option<String>), Failure> {
        if !(after.is_empty() && self.lacks_batches.load(Relaxed)) {
            let query = Vec::from_iter((!after.is_empty()).then(|| ("startafter", after.clone())));
            match self
                .client
                .json::<BatchReply>(Call { op: "LISTSTATUS_BATCH", label: "list", path, query: &query })
                .await
            {
                Err(Failure::Unsupported) if after.is_empty() => self.lacks_batches.store(true, Relaxed),
                reply => {
                    let batch = reply?.directory_listing;
                    let page = batch.partial_listing.file_statuses.file_status;
                    if batch.remaining_entries == 0 {
                        return Ok((page, None));
                    }
                    let last = page.last().map(|status| status.path_suffix.clone()).filter(|last| *last != after);
                    let last = last.ok_or_else(|| Failure::Permanent("the listing does not advance".into()))?;
                    return Ok((page, Some(last)));
                }
            }
        }
        let reply: ListReply = self.client.json(Call { op: "LISTSTATUS", label: "list", path, query: &[] }).await?;
        Ok((reply.file_statuses.file_status, None))
    }
}

#[async_trait]
impl Source for WebHdfs {
    async fn stat(&self, path: &str) -> Result<Option<Node>> {
        status(&self.client, path).await
    }

    fn list<'a>(&'a self, directory: &'a str, _prefix: &'a str) -> Pages<'a> {
        stream::try_unfold(Some(String::new()), move |after| async move {
            let Some(after) = after else { return Ok(None) };
            let (page, next) =
                self.page(directory, after).await.map_err(|failure| self.client.error(failure, directory))?;
            // A file lists as itself, with no name.
            let children = page.into_iter().filter(|status| !status.path_suffix.is_empty());
            Ok(Some((children.map(Entry::from).collect(), next)))
        })
        .boxed()
    }

    async fn locate(&self, path: &str, length: u64) -> Result<Located> {
        let query = &[("offset", "0".to_owned()), ("length", length.to_string())];
        for (index, op) in LOCATION_OPS.into_iter().enumerate().skip(self.unknown_location_ops.load(Relaxed)) {
            match self.client.json::<LocationsReply>(Call { op, label: "locate", path, query }).await {
                Ok(reply) => return Ok(reply.into_blocks().map_or(Located::Vanished, Located::Blocks)),
                Err(Failure::NotFound) => return Ok(Located::Vanished),
                Err(Failure::Unsupported) => drop(self.unknown_location_ops.fetch_max(index + 1, Relaxed)),
                Err(failure) => return Err(self.client.error(failure, path)),
            }
        }
        Ok(Located::Unknown)
    }

    async fn read(&self, path: &str, version: &str, range: Range<u64>) -> Result<ByteStream> {
        let mut reader =
            Reader { client: self.client.clone(), path: path.into(), version: version.into(), range, body: None };
        reader.body = Some(reader.open().await?);
        Ok(stream::try_unfold(reader, Reader::next_chunk).boxed())
    }
}

async fn status(client: &Client, path: &str) -> Result<Option<Node>> {
    match client.json::<StatusReply>(Call { op: "GETFILESTATUS", label: "stat", path, query: &[] }).await {
        Ok(reply) => Ok(Some(Entry::from(reply.file_status).node)),
        Err(Failure::NotFound) => Ok(None),
        Err(failure) => Err(client.error(failure, path)),
    }
}

/// A range being read. WebHDFS has no conditional read, so the version is checked before and after.
struct Reader {
    client: Arc<Client>,
    path: String,
    version: String,
    /// What is still to come.
    range: Range<u64>,
    body: Option<reqwest::Response>,
}

impl Reader {
    async fn check_version(&self) -> Result<()> {
        match status(&self.client, &self.path).await? {
            Some(Node::File(file)) if is_unchanged(&self.version, &file.version) => Ok(()),
            _ => Err(changed(&self.client.origin, &self.path)),
        }
    }

    async fn open(&self) -> Result<reqwest::Response> {
        self.check_version().await?;
        let Range { start, end } = self.range;
        let query = &[("offset", start.to_string()), ("length", (end - start).to_string())];
        let opened = self.client.open(Call { op: "OPEN", label: "read", path: &self.path, query }).await;
        opened.map_err(|failure| self.error(failure))
    }

    fn error(&self, failure: Failure) -> Error {
        let error = self.client.error(failure, &self.path);
        if error.code == Code::InputNotFound { changed(&self.client.origin, &self.path) } else { error }
    }

    /// Opens the rest of the range again when a connection breaks.
    async fn next_chunk(mut self) -> Result<Option<(Bytes, Self)>> {
        let (started, mut retries) = (std::time::Instant::now(), 0);
        loop {
            let mut body = match self.body.take() {
                Some(body) => body,
                None => self.open().await?,
            };
            let failure = match body.chunk().await {
                Ok(Some(chunk)) => {
                    self.range.start = self.range.start.saturating_add(chunk.len() as u64);
                    self.body = Some(body);
                    return Ok(Some((chunk, self)));
                }
                _ if self.range.is_empty() => return self.check_version().await.map(|()| None),
                Ok(None) => Failure::Transient("the DataNode stopped short of the range's end".into()),
                Err(error) => broken(&error),
            };
            if retries == self.client.tuning.retries || started.elapsed() >= self.client.tuning.retry_timeout {
                return Err(self.error(failure));
            }
            tokio::time::sleep(Tuning::backoff(retries)).await;
            retries += 1;
        }
    }
}
