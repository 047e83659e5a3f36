//! Paging, listing, aligning, balancing and advice.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use bytes::Bytes;
use serde_json::{Value, json};

use crate::server::{Server, download, json};
use crate::workloads::{self, MIB};
use crate::{median_seconds, table};

pub(crate) async fn all() {
    table("Features", &["Measure", "Value"]);
    petabyte().await;
    tree().await;
    lines().await;
    csv_scan().await;
    balanced().await;
    advice().await;
}

fn body(spec: &Value) -> Bytes {
    spec.to_string().into()
}

async fn milliseconds(request: reqwest::RequestBuilder) -> f64 {
    1000.0 * median_seconds(async || _ = download(request.try_clone().unwrap()).await).await
}

async fn petabyte() {
    let (server, spec) = (Server::start(&[]), workloads::spec("petabyte", 1));
    let (job, _) = server.run(&spec).await;
    println!("| petabyte: plan and summary | {:.1} ms |", milliseconds(server.post("/v1/plan?limit=0", &spec)).await);
    let last_page = server.get(&format!("{job}/splits?offset=8387608&limit=1000"));
    println!("| petabyte: the last page of 1,000 splits | {:.1} ms |", milliseconds(last_page).await);
    download(server.get(&format!("{job}/splits"))).await;
    println!("| petabyte: peak memory, streaming the stored manifest | {:.0} MiB |", server.peak_mib());
}

async fn tree() {
    let server = Server::start(&[]);
    let root = server.folder().join("tree");
    workloads::tree(&root);
    let spec = body(&json!({"inputs": [root], "conf": {"mapreduce.input.fileinputformat.input.dir.recursive": true}}));
    let ours = milliseconds(server.post("/v1/plan?format=ndjson", &spec)).await;
    let mut find = Command::new("find");
    find.arg(&root).args(["-printf", "%s %p\\n"]).stdout(Stdio::null());
    let theirs = 1000.0 * median_seconds(async || assert!(find.status().unwrap().success())).await;
    println!("| tree: list, plan and download 100,000 files | {ours:.0} ms, {:.2} times `find` |", ours / theirs);
}

/// Repeats a MiB of rows until the file has `size` bytes.
fn write_rows(path: &Path, size: u64, row: impl Fn(&mut fastrand::Rng) -> String) {
    let (mut random, mut block) = (fastrand::Rng::with_seed(1), String::new());
    while (block.len() as u64) < MIB {
        block += &row(&mut random);
    }
    let mut file = BufWriter::new(File::create(path).unwrap());
    (0..size / MIB).for_each(|_| file.write_all(block.as_bytes()).unwrap());
    file.into_inner().unwrap().sync_all().unwrap();
}

fn word(random: &mut fastrand::Rng, longest: usize) -> String {
    (0..random.usize(3..=longest)).map(|_| random.lowercase()).collect()
}

async fn lines() {
    let server = Server::start(&[]);
    let path = server.folder().join("lines.txt");
    write_rows(&path, 4096 * MIB, |random| word(random, 200) + "\n");
    let (_, status) =
        server.run(&body(&json!({"inputs": [path], "block_size": "128m", "records": {"format": "lines"}}))).await;
    let share = status["counters"]["bytes_read"].as_f64().unwrap() / status["summary"]["bytes"].as_f64().unwrap();
    println!("| Aligning 4 GiB of lines at 128 MiB: bytes read | {:.3}% |", 100.0 * share);
}

async fn csv_scan() {
    let server = Server::start(&[]);
    let path = server.folder().join("rows.csv");
    for (name, quote) in [("one quoted field a row", ""), ("every field quoted", "\"")] {
        write_rows(&path, 1024 * MIB, |random| {
            let plain = [
                random.u32(..).to_string(),
                word(random, 12),
                word(random, 20),
                random.f32().to_string(),
                word(random, 8),
            ];
            let gap = ["\n", "\"\"", ", ", " "][random.usize(..4)];
            format!(
                "{},\"{}{gap}{}\"\n",
                plain.map(|field| format!("{quote}{field}{quote}")).join(","),
                word(random, 40),
                word(random, 40)
            )
        });
        let spec = body(&json!({"inputs": [path], "block_size": "128m", "records": {"format": "csv", "verify": true}}));
        let ours = milliseconds(server.post("/v1/plan", &spec)).await;
        let pass = async || {
            let mut reader = csv::ReaderBuilder::new().buffer_capacity(MIB as usize).from_path(&path).unwrap();
            let mut row = csv::ByteRecord::new();
            while reader.read_byte_record(&mut row).unwrap() {}
        };
        println!(
            "| Aligning 1 GiB of CSV with `verify`, {name} | {ours:.0} ms, {:.1}x the csv crate's speed |",
            1000.0 * median_seconds(pass).await / ours
        );
    }
}

async fn balanced() {
    let spec = workloads::spec_with("warehouse", 1, r#""planner":"balanced","tasks":1000,"#);
    let server = Server::start(&[]);
    let manifest = json(server.post("/v1/plan?limit=1", &spec)).await;
    let mean = manifest["summary"]["bytes"].as_f64().unwrap() / manifest["summary"]["splits"].as_f64().unwrap();
    println!(
        "| balanced, warehouse in 1,000 tasks: largest split over the mean | {:.1} bytes of {mean:.0} |",
        manifest["splits"][0]["length"].as_f64().unwrap() - mean
    );
}

async fn advice() {
    let server = Server::start(&[]);
    let (job, _) = server.run(&workloads::spec("warehouse", 1)).await;
    println!("| warehouse: explain | {:.0} ms |", milliseconds(server.get(&format!("{job}/explain"))).await);
    let report = || server.get(&format!("{job}/report"));
    println!(
        "| warehouse: report | {:.0} ms, {} KiB |",
        milliseconds(report()).await,
        download(report()).await.0 >> 10
    );
    for planner in ["mapreduce", "mapred", "combine", "spark"] {
        let spec = workloads::spec_with("warehouse", 1, &format!(r#""planner":"{planner}","tasks":150000,"#));
        let splits = json(server.post("/v1/tune", &spec)).await["splits"].take();
        println!(
            "| warehouse: tune {planner} to 150,000 tasks | {:.0} ms, {splits} tasks |",
            milliseconds(server.post("/v1/tune", &spec)).await
        );
    }
}
