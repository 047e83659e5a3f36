//! `splitplan submit`.

use std::io::{self, Write};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use reqwest::Method;
use serde_json::json;

use super::client::{Client, ServerArgs};
use super::failure::Outcome;
use super::job::JobArgs;
use super::output::{OutputArgs, OutputFormat, note};
use super::table;
use crate::context::{Counters, Phase};
use crate::jobs::Status;
use crate::model::{Error, human_size};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Wait for the job and print its manifest; exit with 0 only if it succeeded. Without this, print its id
    #[arg(long)]
    wait: bool,
    /// Submitting again with the same key and spec gives the same job
    #[arg(long, value_name = "KEY")]
    idempotency_key: Option<String>,
    #[command(flatten)]
    server: ServerArgs,
    #[command(flatten)]
    job: JobArgs,
    #[command(flatten)]
    output: OutputArgs,
}

pub(super) async fn run(Args { wait, idempotency_key, server, job, output }: Args) -> Outcome {
    let mut client = Client::new(server)?;
    let key = idempotency_key.unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
    let status = client
        .status(client.request(Method::POST, "/v1/jobs").header("idempotency-key", key).body(job.body()?))
        .await?;
    if !wait {
        let text = if output.format == OutputFormat::Json { json!(status).to_string() } else { status.id.to_string() };
        return Ok(writeln!(io::stdout(), "{text}")?);
    }
    let status = wait_for_completion(&mut client, status).await?;
    if let Some(problem) = status.error {
        note(&format!("Job {} failed with state {}", status.id, status.state.name()));
        return Err(Error::from(problem).into());
    }
    note(&format!("Job {} completed successfully", status.id));
    output.note_warnings(&status.warnings.unwrap_or_default());
    print_manifest(&mut client, &format!("/v1/jobs/{}/splits", status.id), &output).await
}

/// A bar on a terminal, and otherwise a line for each change.
async fn wait_for_completion(client: &mut Client, mut status: Status) -> Outcome<Status> {
    note(&format!("Running job: {}", status.id));
    let style = ProgressStyle::with_template("{spinner} [{bar:24}] {elapsed} {wide_msg}").expect("a valid template");
    let bar = ProgressBar::new(Phase::Done as u64)
        .with_style(style.progress_chars("=> "))
        .with_finish(indicatif::ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(100));
    let path = format!("/v1/jobs/{}?wait={}", status.id, if bar.is_hidden() { "1" } else { "0.2" });
    let mut last = String::new();
    while !status.complete {
        let line = progress(&status);
        if bar.is_hidden() && line != last {
            note(&line);
        }
        bar.set_position(status.phase as u64);
        bar.set_message(line.clone());
        last = line;
        status = client.status(client.request(Method::GET, &path)).await?;
    }
    Ok(status)
}

fn progress(status: &Status) -> String {
    let Counters { files, directories, bytes_read, .. } = status.counters;
    let phase = json!(status.phase).as_str().unwrap_or_default().replace('_', " ");
    format!(
        "{} {phase}: {files} files, {directories} directories, {} read",
        status.state.name(),
        human_size(bytes_read)
    )
}

async fn print_manifest(client: &mut Client, path: &str, output: &OutputArgs) -> Outcome {
    let page = output.page();
    let request = client
        .request(Method::GET, path)
        .query(&[("format", output.manifest_format())])
        .query(&[("order", page.order)]);
    let mut response = client.send(request.query(&[("offset", Some(page.offset)), ("limit", page.limit)])).await?;
    if output.format == OutputFormat::Table {
        return table::print(&response.bytes().await.map_err(|cause| client.unreachable(&cause))?);
    }
    while let Some(chunk) = response.chunk().await.map_err(|cause| client.unreachable(&cause))? {
        io::stdout().write_all(&chunk)?;
    }
    Ok(())
}
