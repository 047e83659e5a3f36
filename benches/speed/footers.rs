//! Reading footers, against a loop over pyarrow's `read_metadata`.

use std::process::{Command, Stdio};

use serde_json::Value;

use crate::server::binary;
use crate::{median_seconds, table};

const FILES: &str = "10000";

fn json_output(command: &mut Command) -> Value {
    let output = command.stderr(Stdio::inherit()).output().unwrap();
    assert!(output.status.success(), "{command:?} failed");
    serde_json::from_slice(&output.stdout).unwrap()
}

/// Our time is a whole command's, with its listing and planning. pyarrow's is the loop's alone.
pub(crate) async fn against_pyarrow() {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let mut python = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/interop/.venv/bin/python"));
    python.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/benches/speed/footers.py")).arg(folder.path()).arg(FILES);
    let theirs = json_output(&mut python);

    let mut plan = Command::new(binary());
    plan.args(["plan", "--planner", "spark", "--rows", "--format", "json", "--limit", "1"]).arg(folder.path());
    let seconds = median_seconds(async || assert_eq!(json_output(&mut plan)["summary"]["rows"], theirs["rows"])).await;

    let their_seconds = theirs["seconds"].as_f64().unwrap();
    table("Parquet footers", &["Local files", "pyarrow `read_metadata`", "`plan --rows`", "Share of pyarrow's time"]);
    println!("| {FILES} | {their_seconds:.2} s | {seconds:.3} s | {:.2} |", seconds / their_seconds);
}
