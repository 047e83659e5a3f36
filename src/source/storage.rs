//! The way in to every store: the allow-list, the output check, listing and reading.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use futures::{StreamExt, TryStreamExt, stream};
use tokio::sync::Semaphore;

use super::allow::AllowList;
use super::backend::{ByteStream, Source, changed, concurrently, exactly};
use super::config::StorageConfig;
use super::gather::gather;
use super::input::Input;
use super::local::{LocalDisk, Sandbox};
use super::location::{Location, Origin, StoreKind};
use super::object::ObjectStore;
use super::rules::{ListRules, Listed};
use super::walk::{Found, Lister};
use super::webhdfs::WebHdfs;
use crate::context::JobContext;
use crate::model::{Code, Error, Result, quoted};

pub(crate) struct Storage {
    /// `None` allows everything.
    allowed: Option<AllowList>,
    config: StorageConfig,
    disk: Arc<LocalDisk>,
    /// Clients by the prefix of their paths, made on first use.
    remotes: Mutex<HashMap<String, Arc<dyn Source>>>,
}

impl Storage {
    /// Storage for a server, which reaches only what lies under an `allow` prefix.
    pub(crate) fn restricted(allow: &[String], config: StorageConfig) -> Result<Self> {
        let (allowed, sandbox) = AllowList::new(allow)?;
        Ok(Self { allowed: Some(allowed), config, disk: Arc::new(LocalDisk::new(sandbox)), remotes: Mutex::default() })
    }

    /// Storage for the command line, which reaches what its user may.
    pub(crate) fn unrestricted(config: StorageConfig) -> Self {
        Self { allowed: None, config, disk: Arc::new(LocalDisk::new(Sandbox::open())), remotes: Mutex::default() }
    }

    /// Checks the text of an input against the allow-list. Links are checked when they are met.
    pub(crate) fn check_input(&self, input: &Input) -> Result<()> {
        input.patterns.iter().try_for_each(|pattern| self.check(&input.origin, &pattern.base))
    }

    pub(crate) fn check_location(&self, location: &Location) -> Result<()> {
        self.check(&location.origin, &location.path)
    }

    /// Fails if `output` exists, as `FileOutputFormat.checkOutputSpecs` does.
    pub(crate) async fn check_output(&self, output: &Location, context: &Arc<JobContext>) -> Result<()> {
        context.check()?;
        let found = async {
            self.check_location(output)?;
            self.source(&output.origin)?.stat(&output.path).await
        };
        if found.await.map_err(|error| error.at("output"))?.is_none() {
            return Ok(());
        }
        let detail =
            format!("Output directory {} already exists. Remove it, or name another.", quoted(&output.to_string()));
        Err(Error::new(Code::OutputExists, detail).at("output"))
    }

    /// Lists every input in full, or fails: part of a listing is never returned.
    pub(crate) async fn list(&self, inputs: &[Input], rules: &ListRules, context: &Arc<JobContext>) -> Result<Listed> {
        let concurrency = usize::from(self.config.storage.concurrency.get());
        let calls = &Semaphore::new(concurrency);
        let each = inputs.iter().enumerate().map(|(index, input)| async move {
            let found = async {
                self.check_input(input)?;
                let (origin, skipped) = (&input.origin, Mutex::default());
                Lister { source: self.source(origin)?, origin, rules, context, concurrency, calls, skipped }
                    .find(input)
                    .await
            };
            found.await.map_err(|error| error.at(format!("inputs[{index}]")))
        });
        let found: Vec<Found> = concurrently(each, concurrency).try_collect().await?;
        gather(&found, rules, context, concurrency).await
    }

    /// Exactly the bytes of `range`, from the file as it was listed, or an error.
    pub(crate) async fn read(&self, path: &str, version: &str, range: Range<u64>) -> Result<ByteStream> {
        let location = Location::parse(path, None)?;
        self.check_location(&location)?;
        if range.is_empty() {
            return Ok(stream::empty().boxed());
        }
        let Location { origin, path } = location;
        let length = range.end - range.start;
        let chunks = self.source(&origin)?.read(&path, version, range).await?;
        Ok(exactly(chunks, length, changed(&origin, &path)))
    }

    fn check(&self, origin: &Origin, path: &str) -> Result<()> {
        self.allowed.as_ref().map_or(Ok(()), |allowed| allowed.check(origin, path))
    }

    fn source(&self, origin: &Origin) -> Result<Arc<dyn Source>> {
        if origin.store.kind == StoreKind::Local {
            return Ok(self.disk.clone());
        }
        let mut remotes = self.remotes.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        // Host names may come in any letter case, and a client for each spelling would grow without end.
        let key = format!("{}{}", origin.prefix.to_ascii_lowercase(), origin.store.authority);
        if let Some(source) = remotes.get(&key) {
            return Ok(source.clone());
        }
        let source: Arc<dyn Source> = if origin.store.kind.is_hdfs() {
            Arc::new(WebHdfs::new(origin, &self.config)?)
        } else {
            Arc::new(ObjectStore::new(origin, &self.config)?)
        };
        remotes.insert(key, source.clone());
        Ok(source)
    }
}
