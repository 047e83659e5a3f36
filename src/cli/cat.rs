//! `splitplan cat`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use futures::TryStreamExt;
use reqwest::Method;
use serde::Deserialize;
use uuid::Uuid;

use super::client::{Client, ServerArgs};
use super::failure::Outcome;
use super::job::read_text;
use crate::content::RangeData;
use crate::context::JobContext;
use crate::jobs::Status;
use crate::model::Codec;
use crate::source::{Storage, StorageConfig};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The id of a job that was submitted with --records. If it is still at work, it is waited for
    #[arg(required_unless_present = "split", requires = "index")]
    job: Option<Uuid>,
    /// The task number, from 0
    index: Option<u64>,
    /// Read straight from the storage, with no server. FILE is one line of an NDJSON manifest, or - for standard input
    #[arg(long, value_name = "FILE", conflicts_with = "job")]
    split: Option<PathBuf>,
    /// Print plain bytes, where a piece is compressed
    #[arg(long)]
    decompress: bool,
    /// Put the file's header before each range. A standalone piece has it anyway
    #[arg(long)]
    header: bool,
    /// For --split: a TOML file with HDFS NameNodes, and object stores' endpoints and credentials
    #[arg(long, env = "SPLITPLAN_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    server: ServerArgs,
}

/// What is needed of a manifest's split.
#[derive(Deserialize)]
struct Split {
    ranges: Vec<SplitRange>,
}

#[derive(Deserialize)]
struct SplitRange {
    path: String,
    start: u64,
    length: u64,
    #[serde(default)]
    version: String,
    #[serde(default)]
    header_length: u64,
    #[serde(default)]
    compressed: bool,
    codec: Option<Codec>,
    #[serde(default)]
    head: String,
    #[serde(default)]
    tail: String,
}

pub(super) async fn run(Args { job, index, split, decompress, header, config, server }: Args) -> Outcome {
    if let Some(file) = split {
        let config = config.as_deref().map(StorageConfig::load).transpose()?.unwrap_or_default();
        from_storage(&file, decompress, header, &Storage::unrestricted(config)).await?;
    } else if let (Some(job), Some(index)) = (job, index) {
        let mut client = Client::new(server)?;
        while !client.json::<Status>(client.request(Method::GET, &format!("/v1/jobs/{job}?wait=30"))).await?.complete {}
        from_server(&format!("/v1/jobs/{job}/splits/{index}"), decompress, header, client).await?;
    }
    Ok(io::stdout().flush()?)
}

async fn from_server(route: &str, decompress: bool, header: bool, mut client: Client) -> Outcome {
    let split: Split = client.json(client.request(Method::GET, route)).await?;
    for nth in 0..split.ranges.len() {
        let request = client.request(Method::GET, &format!("{route}/ranges/{nth}/data"));
        let mut response = client.send(request.query(&[("decompress", decompress), ("header", header)])).await?;
        while let Some(chunk) = response.chunk().await.map_err(|cause| client.unreachable(&cause))? {
            io::stdout().write_all(&chunk)?;
        }
    }
    Ok(())
}

async fn from_storage(file: &Path, decompress: bool, header: bool, storage: &Storage) -> Outcome {
    let no_split = |cause: &dyn std::fmt::Display| {
        format!(
            "--split does not hold one split: {cause}. Give one line of what `splitplan plan --format ndjson` prints."
        )
    };
    let split: Split = serde_json::from_str(&read_text(file)?).map_err(|cause| no_split(&cause))?;
    let decoded = |text: &str| STANDARD.decode(text).map(Bytes::from).map_err(|cause| no_split(&cause));
    let context = Arc::new(JobContext::default());
    for range in split.ranges {
        let is_sound = range.start.checked_add(range.length).is_some_and(|end| i64::try_from(end).is_ok());
        if !is_sound || range.header_length > range.start {
            return Err(no_split(&"a range's numbers do not fit any file").into());
        }
        let data = RangeData {
            codec: RangeData::codec(range.codec, range.compressed, &range.path),
            head: decoded(&range.head)?,
            header_length: if header { range.header_length } else { 0 },
            range: range.start..range.start + range.length,
            tail: decoded(&range.tail)?,
            path: range.path,
            version: range.version,
        };
        let mut bytes = if decompress {
            data.read_plain(storage, &context).await?
        } else {
            data.read(0..data.length(), storage).await?
        };
        while let Some(chunk) = bytes.try_next().await? {
            io::stdout().write_all(&chunk)?;
        }
    }
    Ok(())
}
