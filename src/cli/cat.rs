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
use super::output::note;
use crate::content::RangeData;
use crate::context::JobContext;
use crate::jobs::Status;
use crate::model::{Codec, counted};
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
    #[command(flatten)]
    reading: Reading,
    /// For --split: a TOML file with HDFS NameNodes, and object stores' endpoints and credentials
    #[arg(long, env = "SPLITPLAN_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    server: ServerArgs,
}

#[derive(Clone, Copy, clap::Args)]
struct Reading {
    /// Print plain bytes, where a piece is compressed
    #[arg(long)]
    decompress: bool,
    /// Put the file's header before each range. A standalone piece has it anyway
    #[arg(long)]
    header: bool,
    /// Print only this piece of the split, from 0
    #[arg(long, value_name = "N")]
    range: Option<usize>,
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
    #[serde(default)]
    line_based: bool,
}

pub(super) async fn run(Args { job, index, split, config, server, reading }: Args) -> Outcome {
    if let Some(file) = split {
        let config = config.as_deref().map(StorageConfig::load).transpose()?.unwrap_or_default();
        from_storage(&file, reading, &Storage::unrestricted(config)).await?;
    } else if let (Some(job), Some(index)) = (job, index) {
        let mut client = Client::new(server)?;
        while !client.json::<Status>(client.request(Method::GET, &format!("/v1/jobs/{job}?wait=30"))).await?.complete {}
        from_server(&format!("/v1/jobs/{job}/splits/{index}"), reading, client).await?;
    }
    Ok(io::stdout().flush()?)
}

async fn from_server(route: &str, reading: Reading, mut client: Client) -> Outcome {
    let split: Split = client.json(client.request(Method::GET, route)).await?;
    let mut output = Output::default();
    for (nth, range) in reading.chosen(split)? {
        let request = client.request(Method::GET, &format!("{route}/ranges/{nth}/data"));
        let options = [("decompress", reading.decompress), ("header", reading.header)];
        let mut response = client.send(request.query(&options)).await?;
        output.start_piece(&range, reading)?;
        while let Some(chunk) = response.chunk().await.map_err(|cause| client.unreachable(&cause))? {
            output.write(&chunk)?;
        }
    }
    Ok(())
}

async fn from_storage(file: &Path, reading: Reading, storage: &Storage) -> Outcome {
    let no_split = |cause: &dyn std::fmt::Display| {
        format!(
            "--split does not hold one split: {cause}. Give one line of what `splitplan plan --format ndjson` prints."
        )
    };
    let split: Split = serde_json::from_str(&read_text(file)?).map_err(|cause| no_split(&cause))?;
    let decoded = |text: &str| STANDARD.decode(text).map(Bytes::from).map_err(|cause| no_split(&cause));
    let (context, mut output) = (Arc::new(JobContext::default()), Output::default());
    for (_, range) in reading.chosen(split)? {
        let is_sound = range.start.checked_add(range.length).is_some_and(|end| i64::try_from(end).is_ok());
        if !is_sound || range.header_length > range.start {
            return Err(no_split(&"a range's numbers do not fit any file").into());
        }
        output.start_piece(&range, reading)?;
        let data = RangeData {
            codec: range.codec(),
            head: decoded(&range.head)?,
            header_length: if reading.header { range.header_length } else { 0 },
            range: range.start..range.start + range.length,
            tail: decoded(&range.tail)?,
            path: range.path,
            version: range.version,
        };
        let mut bytes = if reading.decompress {
            data.read_plain(storage, &context).await?
        } else {
            data.read(0..data.length(), storage).await?
        };
        while let Some(chunk) = bytes.try_next().await? {
            output.write(&chunk)?;
        }
    }
    Ok(())
}

impl SplitRange {
    fn codec(&self) -> Option<Codec> {
        RangeData::codec(self.codec, self.compressed, &self.path)
    }
}

impl Reading {
    /// The ranges to print, with their numbers.
    fn chosen(self, Split { ranges }: Split) -> Outcome<Vec<(usize, SplitRange)>> {
        if self.range.is_some_and(|nth| nth >= ranges.len()) {
            return Err(format!(
                "The split has {}. Give --range a number below that.",
                counted(ranges.len() as u64, "range")
            )
            .into());
        }
        let is_mixed = ranges.windows(2).any(|pair| pair[0].codec() != pair[1].codec());
        if is_mixed && self.range.is_none() && !self.decompress {
            note(
                "warning: The split's pieces are not all compressed alike, so no one tool reads them joined. Add --decompress, or print one at a time with --range.",
            );
        }
        Ok(ranges.into_iter().enumerate().filter(|(nth, _)| self.range.is_none_or(|only| only == *nth)).collect())
    }
}

/// Standard output, where one file's last record must not run into the next file's first.
#[derive(Default)]
struct Output {
    last_byte: Option<u8>,
}

impl Output {
    fn start_piece(&mut self, range: &SplitRange, reading: Reading) -> io::Result<()> {
        let is_text = range.line_based && (reading.decompress || range.codec().is_none());
        let is_inside_line = self.last_byte.is_some_and(|byte| !matches!(byte, b'\n' | b'\r'));
        if is_text && is_inside_line { self.write(b"\n") } else { Ok(()) }
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.last_byte = bytes.last().copied().or(self.last_byte);
        io::stdout().write_all(bytes)
    }
}
