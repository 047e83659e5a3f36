//! Lists and reads the objects of one bucket or container.

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::list::{PaginatedListOptions, PaginatedListResult};
use object_store::path::Path;
use object_store::{GetOptions, ObjectMeta};

use super::connect::{Bucket, connect};
use super::transport::{Exchange, Operation};
use crate::model::{Code, Error, Result, quoted};
use crate::source::config::StorageConfig;
use crate::source::location::{Origin, StoreKind};
use crate::source::stores::backend::{ByteStream, Entry, FileStatus, Node, Pages, Source, changed, is_unchanged};

/// How the old S3 connectors and EMR mark a directory. S3A does not list such keys.
pub(crate) const FOLDER_SUFFIX: &str = "_$folder$";

#[derive(Clone)]
pub(crate) struct ObjectStore {
    origin: Origin,
    bucket: Arc<dyn Bucket>,
}

/// Which keys to list below a directory.
#[derive(Clone, Copy)]
enum Scope<'a> {
    /// Its children whose names start so.
    Children(&'a str),
    Tree,
    /// Enough to tell whether it holds anything.
    Any,
}

#[async_trait]
impl Source for ObjectStore {
    async fn stat(&self, path: &str) -> Result<Option<Node>> {
        let object = if path.is_empty() { None } else { self.head(path).await? };
        // An empty object may only mark a directory of the same name.
        if object.as_ref().is_none_or(|object| object.size == 0) {
            let mut pages = self.pages(path, Scope::Any);
            while let Some(page) = pages.try_next().await? {
                if !page.is_empty() {
                    return Ok(Some(Node::Directory));
                }
            }
        }
        Ok(if path.is_empty() { Some(Node::Directory) } else { object.as_ref().map(file) })
    }

    fn list<'a>(&'a self, directory: &'a str, prefix: &'a str) -> Pages<'a> {
        // On Azure `object_store` drops the blob whose name is the whole prefix, so ask for one character less.
        let is_azure = self.origin.store.kind == StoreKind::Azure;
        let prefix =
            if is_azure { &prefix[..prefix.floor_char_boundary(prefix.len().saturating_sub(1))] } else { prefix };
        self.pages(directory, Scope::Children(prefix))
    }

    fn list_tree<'a>(&'a self, directory: &'a str) -> Option<Pages<'a>> {
        Some(self.pages(directory, Scope::Tree))
    }

    async fn read(&self, path: &str, version: &str, range: Range<u64>) -> Result<ByteStream> {
        let exchange = Exchange::new(Operation::Read);
        let options = GetOptions {
            if_match: (!version.is_empty() && !version.contains('@')).then(|| format!("\"{version}\"")),
            range: Some(range.into()),
            extensions: exchange.extensions(),
            ..GetOptions::default()
        };
        let (store, owned_path) = (self.clone(), path.to_owned());
        let failed = move |error: object_store::Error| {
            let status = exchange.seen().status;
            match status {
                Some(404 | 412 | 416) => changed(&store.origin, &owned_path),
                _ => store.error(&error, &exchange, &owned_path),
            }
        };
        let object = self.bucket.get_opts(&self.key(path)?, options).await.map_err(&failed)?;
        // Not every S3-compatible server heeds If-Match.
        if !is_unchanged(version, &version_of(&object.meta)) {
            return Err(changed(&self.origin, path));
        }
        Ok(object.into_stream().map_err(failed).boxed())
    }
}

impl ObjectStore {
    pub(crate) fn new(origin: &Origin, config: &StorageConfig) -> Result<Self> {
        Ok(Self { origin: origin.clone(), bucket: connect(origin, config)? })
    }

    /// `Path::from` would percent-encode the key.
    fn key(&self, path: &str) -> Result<Path> {
        Path::parse(path).map_err(|_| self.unsupported_key(path))
    }

    async fn head(&self, path: &str) -> Result<Option<ObjectMeta>> {
        let exchange = Exchange::new(Operation::Stat);
        let options = GetOptions { head: true, extensions: exchange.extensions(), ..GetOptions::default() };
        match self.bucket.get_opts(&self.key(path)?, options).await {
            Ok(object) => Ok(Some(object.meta)),
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            Err(error) => Err(self.error(&error, &exchange, path)),
        }
    }

    fn pages<'a>(&'a self, directory: &'a str, scope: Scope<'a>) -> Pages<'a> {
        stream::try_unfold(Some(None), move |token| async move {
            let Some(token) = token else { return Ok(None) };
            let (entries, next) = self.page(directory, scope, token).await?;
            Ok(Some((entries, next.map(Some))))
        })
        .boxed()
    }

    async fn page(
        &self,
        directory: &str,
        scope: Scope<'_>,
        token: Option<String>,
    ) -> Result<(Vec<Entry>, Option<String>)> {
        let base = directory.strip_prefix('/').map(|key| format!("{key}/")).unwrap_or_default();
        let prefix = if let Scope::Children(start) = scope { format!("{base}{start}") } else { base.clone() };
        let exchange = Exchange::new(Operation::List);
        let options = PaginatedListOptions {
            delimiter: (!matches!(scope, Scope::Tree)).then_some("/".into()),
            max_keys: matches!(scope, Scope::Any).then_some(2),
            page_token: token.clone(),
            extensions: exchange.extensions(),
            ..PaginatedListOptions::default()
        };
        let listed = self.bucket.list_paginated(Some(&*prefix).filter(|prefix| !prefix.is_empty()), options).await;
        let PaginatedListResult { result, page_token } = listed.map_err(|error| {
            let error = self.error(&error, &exchange, directory);
            // Part of a listing must not pass for a directory that was never there.
            let is_partial = error.code == Code::InputNotFound && token.is_some();
            if is_partial { Error { code: Code::StorageFailed, ..error } } else { error }
        })?;
        let next = page_token.filter(|next| !next.is_empty());
        let mut seen = exchange.seen();
        if (seen.truncated && next.is_none()) || (next.is_some() && next == token) {
            return Err(self.failure(directory, "its listing does not advance, as when a server lacks ListObjectsV2"));
        }
        if seen.rooted_key {
            return Err(self.unsupported_key(directory));
        }

        let directories = result.common_prefixes.iter().map(|key| (key.as_ref(), Node::Directory));
        let objects = result.objects.iter().map(|object| {
            let key: &str = object.location.as_ref();
            let is_marker = !seen.markers.is_empty() && seen.markers.remove(&(key.to_owned(), object.size));
            (key, if is_marker { Node::Directory } else { file(object) })
        });
        // The directory's own marker has no name below it, but shows that the directory exists.
        let entries = directories.chain(objects).filter_map(|(key, node)| {
            let name = key.strip_prefix(&base).unwrap_or_default();
            let is_old_marker = self.origin.store.kind == StoreKind::S3 && name.ends_with(FOLDER_SUFFIX);
            (!(name.is_empty() || is_old_marker) || matches!(scope, Scope::Any))
                .then(|| Entry { name: name.to_owned(), node })
        });
        let mut entries: Vec<_> = entries.collect();
        // On Azure `object_store` has dropped that marker already.
        if !seen.markers.is_empty() && matches!(scope, Scope::Any) {
            entries.push(Entry { name: String::new(), node: Node::Directory });
        }
        Ok((entries, next))
    }

    /// Built from what the transport saw, because the crate's own messages hold the endpoint.
    fn error(&self, error: &object_store::Error, exchange: &Exchange, path: &str) -> Error {
        let seen = exchange.seen();
        let name = quoted(&self.origin.qualify(path));
        let section = self.origin.store.kind.label();
        match (error, seen.status, seen.cause.as_deref()) {
            (object_store::Error::InvalidPath { .. }, ..) => self.unsupported_key(path),
            (_, Some(404), _) => Error::new(
                Code::InputNotFound,
                format!(
                    "The bucket or container of {name} does not exist. Check its name, and the endpoint that is set for it."
                ),
            ),
            (_, Some(401 | 403), Some(cause)) => Error::new(
                Code::StorageDenied,
                format!(
                    "The store denied access to {name}: {cause}. Check the credentials in the environment or under [{section}] in the --config file, and that they may list and read there."
                ),
            ),
            (_, Some(301), _) => self.failure(path, "the bucket is in another region than the one that is set"),
            (_, _, Some(cause)) => self.failure(path, cause),
            (_, Some(_), None) => self.failure(path, "its answer broke off or could not be understood"),
            (_, None, None) => Error::new(
                Code::StorageDenied,
                format!(
                    "No credentials could be fetched for {name}. Check those in the environment or under [{section}] in the --config file."
                ),
            ),
        }
    }

    fn failure(&self, path: &str, cause: &str) -> Error {
        let name = quoted(&self.origin.qualify(path));
        let fix = "Check that it is up and that its endpoint and region are right, then try again";
        Error::new(Code::StorageFailed, format!("The store failed on {name}: {cause}. {fix}."))
    }

    fn unsupported_key(&self, path: &str) -> Error {
        let detail = format!(
            "A key at or below {} starts with `/`, or holds `//`, a `.` or `..` part, or a control character. Rename it, or name inputs that leave it out.",
            quoted(&self.origin.qualify(path))
        );
        Error::new(Code::UnsupportedName, detail)
    }
}

fn file(object: &ObjectMeta) -> Node {
    let (length, modified) = (object.size, object.last_modified);
    Node::File(FileStatus { length, block_size: 0, version: version_of(object), modified })
}

/// The ETag, without the quotes that only some answers put around it, or else `size@time`.
fn version_of(object: &ObjectMeta) -> String {
    match object.e_tag.as_deref().map(|tag| tag.trim_matches('"')).filter(|tag| !tag.is_empty()) {
        Some(tag) => tag.to_owned(),
        None => format!("{}@{}", object.size, object.last_modified.timestamp()),
    }
}
