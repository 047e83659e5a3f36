//! A NameNode that answers nothing until it is released, to hold a job in its listing.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::app::{TestApp, eventually};

pub(crate) struct StalledStore {
    pub(crate) prefix: String,
    released: CancellationToken,
    waiting: Arc<AtomicUsize>,
}

struct Waiting(Arc<AtomicUsize>);

impl Drop for Waiting {
    fn drop(&mut self) {
        self.0.fetch_sub(1, SeqCst);
    }
}

impl StalledStore {
    pub(crate) async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let store = Self {
            prefix: format!("webhdfs://{}/", listener.local_addr().unwrap()),
            released: CancellationToken::new(),
            waiting: Arc::default(),
        };
        let (released, waiting) = (store.released.clone(), store.waiting.clone());
        let answer = async move || {
            waiting.fetch_add(1, SeqCst);
            let _waiting = Waiting(waiting);
            released.cancelled().await;
            axum::Json(
                json!({"FileStatus": {"pathSuffix": "", "type": "FILE", "length": 250, "blockSize": 100, "modificationTime": 1}}),
            )
        };
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
        store
    }

    /// A server that may read this store.
    pub(crate) fn app(&self, flags: &[&str]) -> TestApp {
        TestApp::with(&[&["--allow", &self.prefix], flags].concat())
    }

    /// Once released, it plans as splits of 100, 100 and 50 bytes.
    pub(crate) fn spec(&self) -> Value {
        json!({"inputs": [format!("{}file", self.prefix)], "conf": {"splitplan.hdfs.block.locations": false}})
    }

    pub(crate) fn release(&self) {
        self.released.cancel();
    }

    /// Returns once exactly `requests` are being held.
    pub(crate) async fn holds(&self, requests: usize) {
        eventually(async || (self.waiting.load(SeqCst) == requests).then_some(())).await;
    }
}
