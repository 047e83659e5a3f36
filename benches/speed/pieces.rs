//! Cutting one big file: gzip on the local disk, and CSV and gzip in a far store.

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use bytes::Bytes;
use serde_json::{Value, json};

use crate::far_store::FarStore;
use crate::server::{Server, json};
use crate::table;
use crate::workloads::MIB;

const WORKERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/speed/pieces.py");
const CLIENT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/clients/python/src");

/// Rows of orders, whose last field is `note` with a word in place of its `@`.
fn orders(size: u64, note: &str) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(1);
    let words: Vec<String> =
        (0..5000).map(|_| (0..random.usize(3..12)).map(|_| random.lowercase()).collect()).collect();
    let mut text = String::from("id,day,customer,city,amount,note\n");
    for id in 0.. {
        let [customer, city, word] = [5000, 200, 1000].map(|choices| &words[random.usize(..choices)]);
        let (day, amount, note) = (random.u8(1..29), random.u32(..100_000), note.replace('@', word));
        writeln!(text, "{id},2026-03-{day:02},{customer},{city},{}.{:02},{note}", amount / 100, amount % 100).unwrap();
        if text.len() as u64 >= size {
            break;
        }
    }
    text.into()
}

fn gzip(text: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(text).unwrap();
    encoder.finish().unwrap()
}

async fn best_seconds(runs: usize, mut work: impl AsyncFnMut()) -> f64 {
    let mut best = f64::MAX;
    for _ in 0..runs {
        let started = Instant::now();
        work().await;
        best = best.min(started.elapsed().as_secs_f64());
    }
    best
}

/// Runs a balanced job, and gives its path.
async fn plan(server: &Server, input: &str, aim: (&str, u64), records: &Value) -> String {
    let spec = json!({"inputs": [input], "planner": "balanced", aim.0: aim.1, "records": records});
    server.run(&Bytes::from(spec.to_string())).await.0
}

fn count_rows(file: &Path, server: Option<&str>) -> String {
    let output =
        Command::new("python3").arg(WORKERS).arg(file).args(server).env("PYTHONPATH", CLIENT).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

pub(crate) async fn one_gzip_file() {
    let server = Server::start(&[]);
    let [path, large] = ["a.csv.gz", "large.csv.gz"].map(|name| server.folder().join(name));
    let file = gzip(&orders(320 * MIB, "\"call @,\nthen ship\""));
    std::fs::write(&path, &file).unwrap();
    let (input, pieces) = (path.to_str().unwrap(), ("max_size", 32 * MIB));
    let csv = json!({"format": "csv", "header": true, "standalone": true});
    table(&format!("One gzip file of {} MiB, holding 320 MiB of CSV", file.len() as u64 / MIB), &["Work", "Result"]);

    let check = async || assert!(Command::new("gzip").arg("-t").arg(&path).status().unwrap().success());
    let theirs = best_seconds(3, check).await;
    for (name, records) in [("CSV", &csv), ("lines", &json!({"format": "lines", "standalone": true}))] {
        let ours = best_seconds(3, async || drop(plan(&server, input, pieces, records).await)).await;
        println!("| Planning it as {name} | {ours:.2} s, {:.1}x the speed of `gzip -t` |", theirs / ours);
    }

    let manifest = json(server.get(&format!("{}/splits", plan(&server, input, pieces, &csv).await))).await;
    let splits = manifest["splits"].as_array().unwrap();
    let in_base64 = |split: &Value| ["head", "tail"].map(|field| split["ranges"][0][field].as_str().unwrap().len());
    let per_cut = 0.75 * splits.iter().flat_map(in_base64).sum::<usize>() as f64 / (splits.len() - 1) as f64;
    let share = 100.0 * per_cut / pieces.1 as f64;
    println!("| Head and tail of one cut | {:.0} KiB, {share:.2}% of a 32 MiB piece |", per_cut / 1024.0);

    let mut counts = Vec::new();
    let one = best_seconds(1, async || counts.push(count_rows(&path, None))).await;
    let two = best_seconds(1, async || counts.push(count_rows(&path, Some(&server.url)))).await;
    assert_eq!(counts[0], counts[1]);
    println!("| Planning plus two Python workers | {two:.1} s, {:.2}x the speed of one worker |", one / two);

    println!("| The server's peak memory | {:.0} MiB |", server.peak_mib());
    std::fs::write(&large, file.repeat(10)).unwrap();
    plan(&server, large.to_str().unwrap(), pieces, &csv).await;
    println!("| The same, after a file ten times as large | {:.0} MiB |", server.peak_mib());
}

pub(crate) async fn in_a_far_store() {
    const SIZE: u64 = 192 * MIB;
    let (quoted, unquoted) = (orders(SIZE, "\"call @,\nthen ship\""), Bytes::from(orders(SIZE, "call @")));
    let cases = [
        ("Quoted fields", Bytes::from(quoted.clone()), json!({"format": "csv", "header": true})),
        ("No quotes, `max_field_size` 64k", unquoted.clone(), json!({"format": "csv", "max_field_size": "64k"})),
        ("No quotes", unquoted, json!({"format": "csv"})),
        ("Every quoted field ends in a line break", orders(SIZE, "\"call @\n\"").into(), json!({"format": "csv"})),
        ("Quoted fields, gzip", gzip(&quoted).into(), json!({"format": "csv", "standalone": true})),
    ];
    let objects: BTreeMap<_, _> =
        cases.iter().enumerate().map(|(nth, case)| (nth.to_string(), case.1.clone())).collect();
    for (delay, mib_per_second) in [(100, 25), (30, 80)] {
        let title = format!("A 192 MiB CSV in 8 tasks, at {delay} ms a call and {mib_per_second} MiB/s a connection");
        table(&title, &["File", "Bytes read", "Calls", "Time", "Against one stream", "Peak memory"]);
        let store = FarStore::start(objects.clone(), Duration::from_millis(delay), mib_per_second * MIB);
        for (nth, (name, bytes, records)) in cases.iter().enumerate() {
            let (server, input) = (store.server(), format!("s3://far/{nth}"));
            let ours = best_seconds(1, async || drop(plan(&server, &input, ("tasks", 8), records).await)).await;
            let (calls, sent) = store.take_counts();
            let one_stream = delay as f64 / 1000.0 + bytes.len() as f64 / (mib_per_second * MIB) as f64;
            println!(
                "| {name} | {:.2}% | {calls} | {ours:.2} s | {:.1}x | {:.0} MiB |",
                100.0 * sent as f64 / bytes.len() as f64,
                one_stream / ours,
                server.peak_mib()
            );
        }
    }
}
