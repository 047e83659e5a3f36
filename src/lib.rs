//! splitplan plans how a batch job's input is cut into tasks, exactly as Hadoop and Spark do.
//!
//! Its interfaces are the HTTP API and the command line; [`run`] is the only public item.
//! Data goes one way:
//!
//! ```text
//! request -> spec -> files -> plan -> (align) -> stored plan -> manifest
//! ```
//!
//! | Module | Holds |
//! |---|---|
//! | `model` | Files, blocks, compact splits, sizes, limits and error codes. |
//! | `conf` | Engine settings: the table of keys, aliases, variables and site files. |
//! | `spec` | The request as typed, validated once. |
//! | `source` | Where files come from: local folders, HDFS, object stores, saved listings; globs; the allow-list. |
//! | `planner` | One file for each planner. Pure: no I/O. |
//! | `records` | Record boundaries. |
//! | `manifest` | JSON, NDJSON, CSV and Hadoop's staging files. |
//! | `advice` | Explain, warnings, tune, schedule and the report. |
//! | `pipeline` | One job from spec to plan, for both the server and the command line. |
//! | `jobs` | The queue, workers, recovery and retention. Its store is the only place with SQL. |
//! | `http` | One file for each resource. The only place that names axum. |
//! | `cli` | One file for each subcommand. |

mod advice;
mod cli;
mod conf;
#[cfg(fuzzing)]
pub mod fuzzing;
mod http;
mod jobs;
mod manifest;
mod model;
mod pipeline;
mod planner;
mod records;
mod source;
mod spec;

/// Runs the `splitplan` command line with this process's arguments.
#[must_use]
pub fn run() -> std::process::ExitCode {
    cli::run()
}
