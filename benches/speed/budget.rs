//! Requests that are cheap to send and dear to serve: real memory alone and in a crowd, and how
//! long `/healthz` waits meanwhile.

use std::collections::HashMap;
use std::fmt::Write;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use axum::extract::Query;
use bytes::Bytes;
use futures::future::join_all;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;

use crate::server::{Server, download, json};
use crate::table;
use crate::workloads::{self, MIB};

const BUDGET_MIB: u64 = 256;

/// One request, and what the server needs before it.
enum Work {
    Post(&'static str, Bytes),
    /// A route of a stored plan of a million files.
    OfLargeJob(&'static str),
    /// Submits the spec, and fetches its manifest.
    Job(Bytes),
    /// A spec, made once the server's folder has its files.
    Local(fn(&Path) -> Value),
}

fn plan(spec: &Value) -> Work {
    Work::Post("/v1/plan?limit=1", spec.to_string().into())
}

fn cases(name_node: &str) -> Vec<(&'static str, usize, Work)> {
    let one_file = json!([{"path": "/a", "length": 1}]);
    let short_rows = (0..1_250_000).fold("path,size\n".to_owned(), |mut text, n| {
        writeln!(text, "/{n:06x},1").unwrap();
        text
    });
    let hosts = |count: usize| (0..count).map(|n| format!("h{n}")).collect::<Vec<_>>();
    let on_hosts = |path: String, length: u64, count| json!({"path": path, "length": length, "blocks": [{"offset": 0, "length": length, "hosts": hosts(count)}]});
    let wildcards: Vec<_> = (0..50_000).map(|n| format!("/elsewhere/day={n}/*/part-?-[0-9]*")).collect();
    let many_keys: HashMap<_, _> = (0..99_000).map(|n| (format!("mapreduce.input.key{n}"), 1)).collect();
    let braces = json!({"inputs": [format!("/elsewhere/{}*", "{a/,b/}".repeat(13))]}).to_string();
    let utf16 = format!("\u{feff}{braces}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let replicated: Vec<_> = (0..300).map(|n| on_hosts(format!("/{n}"), 1 << 20, 100)).collect();
    let unreachable = json!({"planner": "combine", "tasks": 7, "files": replicated, "conf": {
        "mapreduce.input.fileinputformat.split.minsize.per.node": 1}});
    let long_value = json!({"files": one_file, "conf": {"note": "x".repeat(4 << 20)}});
    vec![
        ("HDFS, 2,000 files of 800 blocks", 4, plan(&json!({"inputs": [format!("{name_node}/in")]}))),
        ("Report on a million files", 100, Work::OfLargeJob("report")),
        ("Explain on a million files", 100, Work::OfLargeJob("explain")),
        ("A 13 MiB CSV listing of short rows", 4, plan(&json!({"listing": {"format": "csv", "text": short_rows}}))),
        (
            "`combine`: a million splits on 1,000 hosts",
            4,
            plan(&json!({"planner": "combine", "max_size": 1, "files": [on_hosts("/a".into(), 1_000_000, 1000)]})),
        ),
        ("50,000 wildcard inputs", 4, plan(&json!({"inputs": wildcards}))),
        ("Stored jobs with a 4 MiB `conf` value", 100, Work::Job(long_value.to_string().into())),
        ("99,000 `conf` keys", 4, plan(&json!({"files": one_file, "conf": many_keys}))),
        ("A UTF-16 body full of braces", 16, Work::Post("/v1/plan", utf16)),
        ("A folder 600 deep", 4, Work::Local(deep_folder)),
        ("1,000 brace alternatives over 50,000 files", 4, Work::Local(alternatives)),
        ("`combine` tune, 300 files of 100 replicas", 4, Work::Post("/v1/tune", unreachable.to_string().into())),
        ("100 MiB of 1 MiB lines, cut every 40,000 bytes", 4, Work::Local(long_lines)),
        ("4 MiB of zeros, delimiter `[0,0]`", 4, Work::Local(zeros)),
    ]
}

fn deep_folder(root: &Path) -> Value {
    let deepest = root.join(["d"; 600].join("/"));
    std::fs::create_dir_all(&deepest).unwrap();
    std::fs::write(deepest.join("a"), "a").unwrap();
    json!({"inputs": [root.join("d")], "conf": {"mapreduce.input.fileinputformat.input.dir.recursive": true}})
}

fn alternatives(root: &Path) -> Value {
    std::fs::create_dir(root.join("in")).unwrap();
    for n in 0..50_000 {
        std::fs::File::create(root.join(format!("in/{n}-part"))).unwrap();
    }
    let each: Vec<_> = (0..1000).map(|n| format!("in/{n}-*")).collect();
    json!({"inputs": [format!("{}/{{{}}}", root.display(), each.join(","))]})
}

fn long_lines(root: &Path) -> Value {
    let line = "x".repeat(MIB as usize - 1) + "\n";
    std::fs::write(root.join("lines"), line.repeat(100)).unwrap();
    json!({"inputs": [root.join("lines")], "max_size": 40_000, "records": {"format": "lines"}})
}

fn zeros(root: &Path) -> Value {
    std::fs::write(root.join("zeros"), vec![0; 4 * MIB as usize]).unwrap();
    json!({"inputs": [root.join("zeros")], "max_size": 40_000, "records": {"format": "delimited", "delimiter": [0, 0]}})
}

/// A stand-in NameNode whose one folder has 2,000 files of 800 blocks.
async fn name_node() -> String {
    const BLOCK: u64 = 128 * MIB;
    let status =
        |name: String, kind| json!({"pathSuffix": name, "type": kind, "length": 800 * BLOCK, "blockSize": BLOCK});
    let block = |n: u64| {
        let hosts = [0, 1, 2].map(|copy| format!("dn{}", (n + copy) % 200));
        let paths = hosts.each_ref().map(|host| format!("/rack/{host}:9866"));
        json!({"offset": n * BLOCK, "length": BLOCK, "hosts": hosts, "topologyPaths": paths})
    };
    let files: Vec<_> = (0..2000).map(|n| status(format!("{n:04}"), "FILE")).collect();
    let listing = json!({"partialListing": {"FileStatuses": {"FileStatus": files}}, "remainingEntries": 0});
    let blocks = json!({"BlockLocation": (0..800).map(block).collect::<Vec<_>>()});
    let [folder, listing, blocks] = [
        json!({"FileStatus": status(String::new(), "DIRECTORY")}),
        json!({"DirectoryListing": listing}),
        json!({"BlockLocations": blocks}),
    ]
    .map(|reply| Bytes::from(reply.to_string()));
    let answer = async move |Query(query): Query<HashMap<String, String>>| match &*query["op"] {
        "GETFILESTATUS" => folder,
        "LISTSTATUS_BATCH" => listing,
        _ => blocks,
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let prefix = format!("webhdfs://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
    prefix
}

/// The status of each of `crowd` requests at once.
async fn send(server: &Server, work: &Work, large_job: &str, crowd: usize) -> Vec<u16> {
    let one = async |_| {
        let request = match work {
            Work::Post(path, body) => server.post(path, body),
            Work::OfLargeJob(route) => server.get(&format!("{large_job}/{route}")),
            Work::Job(spec) => server.post("/v1/jobs", spec),
            Work::Local(_) => unreachable!("it has become a post"),
        };
        // A refusal can close the connection before the body is sent.
        let Ok(response) = request.send().await else { return 429 };
        let status = response.status().as_u16();
        if let Some(job) = response.headers().get("location").map(|job| job.to_str().unwrap()) {
            json(server.get(&format!("{job}?wait=300"))).await;
            server.get(&format!("{job}/splits")).send().await.unwrap();
        }
        status
    };
    join_all((0..crowd).map(one)).await
}

/// What `work` gives, and the longest that `/healthz` took meanwhile, in milliseconds.
async fn probing<T>(server: &Server, work: impl Future<Output = T>) -> (T, f64) {
    let (done, url) = (Arc::new(AtomicBool::new(false)), server.url.clone());
    // On a thread of its own, so that this process's own work is not counted.
    let probes = std::thread::spawn({
        let done = done.clone();
        move || {
            let mut slowest = Duration::ZERO;
            while !done.load(Relaxed) {
                let started = Instant::now();
                let mut stream = std::net::TcpStream::connect(url.trim_start_matches("http://")).unwrap();
                std::io::Write::write_all(&mut stream, b"GET /healthz HTTP/1.1\r\nhost: localhost\r\n\r\n").unwrap();
                std::io::Read::read_exact(&mut stream, &mut [0; 12]).unwrap();
                slowest = slowest.max(started.elapsed());
                std::thread::sleep(Duration::from_millis(5));
            }
            slowest
        }
    });
    let outcome = work.await;
    done.store(true, Relaxed);
    (outcome, probes.join().unwrap().as_secs_f64() * 1000.0)
}

pub(crate) async fn crowds() {
    let columns =
        ["Request", "Alone", "Peak alone", "Crowd", "Refused as busy", "Peak in the crowd", "Slowest /healthz"];
    table(&format!("Costly requests, with a budget of {BUDGET_MIB} MiB"), &columns);
    let (name_node, budget) = (name_node().await, format!("{BUDGET_MIB}m"));
    let mut reads = Vec::new();
    for (name, crowd, mut work) in cases(&name_node) {
        let server = Server::start(&["--max-memory", &budget, "--allow", &name_node]);
        let mut large_job = String::new();
        if matches!(work, Work::OfLargeJob(_)) {
            large_job = server.run(&workloads::spec("small-files", 1)).await.0;
        }
        if let Work::Local(make) = work {
            let spec = make(server.folder());
            if spec.get("records").is_some() {
                let (_, status) = server.run(&spec.to_string().into()).await;
                let [read, length] =
                    [&status["counters"]["bytes_read"], &status["summary"]["bytes"]].map(Value::as_f64);
                reads.push((name, read.unwrap() / length.unwrap()));
            }
            work = plan(&spec);
        }
        let started = Instant::now();
        let (status, slowest_alone) = probing(&server, send(&server, &work, &large_job, 1)).await;
        let (seconds, alone) = (started.elapsed().as_secs_f64(), server.peak_mib());
        let (statuses, slowest) = probing(&server, send(&server, &work, &large_job, crowd)).await;
        let busy = statuses.iter().filter(|&&status| status == 429).count();
        println!(
            "| {name} | {} in {seconds:.2} s | {alone:.0} MiB | {crowd} | {busy} | {:.0} MiB | {:.0} ms |",
            status[0],
            server.peak_mib(),
            slowest.max(slowest_alone)
        );
    }
    table("Beside them", &["Measure", "Value"]);
    for (name, times) in reads {
        println!("| {name}: bytes read over the file's length | {times:.2} |");
    }
    beside_a_stalled_upload().await;
}

async fn beside_a_stalled_upload() {
    let server = Server::start(&[]);
    let mut upload = tokio::net::TcpStream::connect(server.url.trim_start_matches("http://")).await.unwrap();
    let head = format!("POST /v1/plan HTTP/1.1\r\nhost: localhost\r\ncontent-length: {}\r\n\r\n", 256 * MIB);
    upload.write_all(head.as_bytes()).await.unwrap();
    upload.write_all(&vec![b' '; 256 * MIB as usize - 1]).await.unwrap();
    let spec = workloads::spec("small", 35);
    let (_, slowest) = probing(&server, download(server.post("/v1/plan", &spec))).await;
    println!(
        "| A {} KB plan beside a stalled 256 MiB upload | 200; peak {:.0} MiB; /healthz {slowest:.0} ms |",
        spec.len() / 1000,
        server.peak_mib()
    );
}
