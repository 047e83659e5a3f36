//! Answers "why this many tasks, and what do I set?". Everything here is pure: no I/O.
//!
//! Whatever looks at a finished plan walks its runs and files, never its splits, of which there
//! can be a billion.

mod explain;
mod locality;
mod report;
mod schedule;
mod sizes;
mod tune;
mod warnings;
mod words;

pub(crate) use self::explain::{Explanation, explain};
pub(crate) use self::report::{content_security_policy, report};
pub(crate) use self::schedule::{Cluster, Schedule, schedule};
pub(crate) use self::tune::{Tuned, search, wanted_tasks};
pub(crate) use self::warnings::warnings;
pub(crate) use self::words::setting_value;
use crate::model::{File, Plan};

/// The size that the planner aimed at for `file`, or its block size if it aimed at none.
fn split_size(plan: &Plan, file: &File) -> u64 {
    let aimed = plan.decisions.first().filter(|decision| decision.decided_by != "block_size");
    aimed.and_then(|decision| decision.split_size).unwrap_or(file.block_size)
}

/// Whether the planner gives every file at least one task of its own.
fn keeps_files_apart(planner: &str) -> bool {
    matches!(planner, "mapreduce" | "mapred" | "nline")
}
