//! Whole round trips: upload, parse, plan and the full NDJSON download.

use std::process::{Command, Stdio};

use bytes::Bytes;
use serde_json::Value;

use crate::server::{Server, binary, download};
use crate::workloads::{self, COMPARED, MIB};
use crate::{median_seconds, table};

struct Trip {
    seconds: f64,
    peak_mib: f64,
    /// The manifest's bytes and splits.
    size: (u64, u64),
}

async fn round_trip(spec: &Bytes) -> Trip {
    round_trip_with(&binary(), spec).await
}

async fn round_trip_with(binary: &str, spec: &Bytes) -> Trip {
    // Only ten times a workload passes the default limit on bodies.
    let (server, mut size) = (Server::start_binary(binary, "true", &["--max-body", "1g"]), (0, 0));
    let seconds = median_seconds(async || size = download(server.post("/v1/plan?format=ndjson", spec)).await).await;
    Trip { seconds, peak_mib: server.peak_mib(), size }
}

fn hadoop(spec: &Bytes) -> Value {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, spec).unwrap();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/interop/hadoop-bench");
    let output = Command::new(script).arg(file.path()).arg("3").stderr(Stdio::inherit()).output().unwrap();
    assert!(output.status.success(), "Hadoop did not run");
    serde_json::from_slice(&output.stdout).unwrap()
}

pub(crate) async fn against_hadoop() {
    table(
        "Against Hadoop",
        &["Workload", "Splits", "Hadoop", "splitplan", "Ratio", "Hadoop's live heap", "splitplan's peak memory"],
    );
    for name in COMPARED {
        let spec = workloads::spec(name, 1);
        let Trip { seconds, peak_mib, size: (bytes, splits) } = round_trip(&spec).await;
        let theirs = hadoop(&spec);
        assert!(
            theirs["splits"] == splits && theirs["bytes"] == bytes,
            "both write the same manifest: {theirs} {bytes}"
        );
        let (their_seconds, their_mib) =
            (theirs["seconds"].as_f64().unwrap(), theirs["live_heap_bytes"].as_u64().unwrap() / MIB);
        println!(
            "| {name} | {splits} | {their_seconds:.2} s | {seconds:.3} s | {:.1}x | {their_mib} MiB | {peak_mib:.0} MiB |",
            their_seconds / seconds
        );
    }
}

/// Against another build, such as the last release's.
pub(crate) async fn against_baseline(baseline: &str) {
    table("Against the baseline", &["Workload", "Baseline", "This build", "Share of its time"]);
    for name in COMPARED {
        let spec = workloads::spec(name, 1);
        let (before, now) = (round_trip_with(baseline, &spec).await.seconds, round_trip(&spec).await.seconds);
        println!("| {name} | {before:.3} s | {now:.3} s | {:.0}% |", 100.0 * now / before);
    }
}

pub(crate) async fn scaling() {
    table("Ten times each workload", &["Workload", "Time", "Growth", "Peak memory", "Growth"]);
    for name in COMPARED {
        let (one, ten) = (round_trip(&workloads::spec(name, 1)).await, round_trip(&workloads::spec(name, 10)).await);
        let (time, memory) = (ten.seconds / one.seconds, ten.peak_mib / one.peak_mib);
        println!(
            "| {name} | {:.3} to {:.2} s | {time:.1}x | {:.0} to {:.0} MiB | {memory:.1}x |",
            one.seconds, ten.seconds, one.peak_mib, ten.peak_mib
        );
    }
}
