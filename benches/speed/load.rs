//! Request rates, behaviour under large jobs, and how soon input past a limit is refused.

use std::cell::Cell;
use std::process::Command;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::future::join_all;
use serde_json::json;

use crate::server::{Server, json};
use crate::workloads::{self, MIB};
use crate::{median_seconds, table};

/// Requests a second, over 64 connections for 5 seconds. `script` is wrk's Lua.
pub(crate) fn wrk(server: &Server, path: &str, script: &str) -> f64 {
    let file = server.folder().join("request.lua");
    std::fs::write(&file, script).unwrap();
    let output =
        Command::new("wrk").args(["-t1", "-c64", "-d5s", "-s"]).arg(file).arg(format!("{}{path}", server.url)).output();
    let report = String::from_utf8(output.expect("wrk is installed").stdout).unwrap();
    assert!(!report.contains("Non-2xx") && !report.contains("Socket errors"), "{path}: {report}");
    report.lines().find_map(|line| line.strip_prefix("Requests/sec:")?.trim().parse().ok()).unwrap()
}

pub(crate) fn post_script(body: &[u8]) -> String {
    format!("wrk.method = 'POST'\nwrk.body = [==[{}]==]", str::from_utf8(body).unwrap())
}

pub(crate) async fn rates() {
    table("Request rates", &["Request", "Each second", "Share of /healthz"]);
    let server = Server::start(&[]);
    let (job, _) = server.run(&workloads::spec("small-files", 1)).await;
    let post = post_script(&workloads::spec("small", 1));
    let any_split = format!(
        "local all, n = {{}}, 0
        init = function() for i = 1, 50000 do all[i] = wrk.format('GET', '{job}/splits/' .. math.random(0, 999999)) end end
        request = function() n = n % #all + 1 return all[n] end"
    );
    let health = wrk(&server, "/healthz", "");
    println!("| /healthz | {health:.0} | |");
    for (name, path, script) in [
        ("POST /v1/plan with small", "/v1/plan", &*post),
        ("Status poll", &job, ""),
        ("A random split of small-files", "/", &any_split),
        ("Durable submission of small", "/v1/jobs", &post),
    ] {
        let rate = wrk(&server, path, script);
        println!("| {name} | {rate:.0} | {:.0}% |", 100.0 * rate / health);
    }
}

pub(crate) async fn under_load() {
    table("Sixteen clients posting warehouse at once, three times each", &["Measure", "Value"]);
    let (server, spec, small) = (Server::start(&[]), workloads::spec("warehouse", 1), workloads::spec("small", 1));
    let (job, _) = server.run(&small).await;
    let (refused, done) = (Cell::new(0), Cell::new(false));
    let client = async |_| {
        for _ in 0..3 {
            while server
                .post("/v1/plan?limit=0", &spec)
                .send()
                .await
                .unwrap()
                .error_for_status()
                .is_err_and(|error| error.status().unwrap() == 429)
            {
                refused.set(refused.get() + 1);
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        }
    };
    let clients = async {
        join_all((0..16).map(client)).await;
        done.set(true);
    };
    let probes = async {
        let mut times = [Vec::new(), Vec::new(), Vec::new()];
        while !done.get() {
            for (times, request) in
                times.iter_mut().zip([server.get("/healthz"), server.get(&job), server.post("/v1/plan", &small)])
            {
                let started = Instant::now();
                json(request).await;
                times.push(started.elapsed().as_secs_f64() * 1000.0);
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        times
    };
    let ((), times) = tokio::join!(clients, probes);
    println!("| Peak memory | {:.0} MiB |\n| Answers of 429 | {} |", server.peak_mib(), refused.get());
    for (name, mut times) in ["/healthz", "Status poll", "POST /v1/plan with small"].into_iter().zip(times) {
        times.sort_by(f64::total_cmp);
        println!("| {name}, median and slowest | {:.1} and {:.0} ms |", times[times.len() / 2], times[times.len() - 1]);
    }
}

pub(crate) async fn refusals() {
    table("Input past each default limit, with the server's data capped at 2 GiB", &["Input", "Code", "Time"]);
    let server = Server::start_after("ulimit -d 2097152", &[]);
    let endless = server.folder().join("endless");
    std::fs::File::create(&endless).unwrap().set_len(1 << 40).unwrap();
    let cut_finely = |planner| {
        json!({"planner": planner, "block_size": 1, "files": [{"path": "/a", "length": i64::MAX}]}).to_string()
    };
    let many_files = format!(r#"{{"files":[{}]}}"#, vec![r#"{"path":"a","length":0}"#; 10_000_001].join(","));
    let huge = json!({"path": "/a", "length": i64::MAX});
    for (name, body) in [
        ("A body over 256 MiB", " ".repeat(256 * MIB as usize + 1)),
        ("10,000,001 inline files", many_files),
        ("2^63-1 splits", cut_finely("mapreduce")),
        ("2^63-1 ranges", cut_finely("combine")),
        ("A total over 2^63-1 bytes", json!({"files": [huge, huge]}).to_string()),
        (
            "A glob of 2^40 patterns",
            json!({"inputs": [format!("{}/{}", server.folder().display(), "{a/,b/}".repeat(40))]}).to_string(),
        ),
        ("A 1 TiB line", json!({"inputs": [endless], "records": {"format": "lines"}}).to_string()),
        ("A 1 TiB CSV row", json!({"inputs": [endless], "records": {"format": "csv"}}).to_string()),
    ] {
        let (body, mut problem) = (Bytes::from(body), json!(null));
        let seconds = median_seconds(async || {
            problem = server.post("/v1/plan", &body).send().await.unwrap().json().await.unwrap();
        })
        .await;
        println!("| {name} | `{}` | {:.0} ms |", problem["code"].as_str().unwrap(), seconds * 1000.0);
    }
}
