//! Listing a far object store, against the time that one page after another would take.

use std::time::{Duration, Instant};

use bytes::Bytes;
use serde_json::json;

use crate::far_store::{FarStore, PAGE_KEYS};
use crate::server::json;
use crate::table;

const DELAY: Duration = Duration::from_millis(100);

type Shape = (&'static str, fn(usize) -> String);

const SHAPES: [Shape; 3] = [
    ("hashed names", |number| format!("t/{:032x}.json", fastrand::Rng::with_seed(number as u64).u128(..))),
    ("numbered names", |number| format!("t/warehouse-export-2026-03-01-clickstream-part-{number:010}.json")),
    ("partition folders", |number| {
        let day = chrono::NaiveDate::from_ymd_opt(2024, 1, 1).unwrap() + chrono::Days::new(number as u64 / 1200);
        format!("t/day={day}/hour={:02}/part-{:05}.json", number / 50 % 24, number % 50)
    }),
];

pub(crate) async fn all() {
    table(
        "Listing a store that takes 100 ms a call",
        &["Keys", "Shape", "Time", "Against pages x delay", "Calls per page"],
    );
    for keys in [150_000, 1_000_000] {
        for shape in SHAPES {
            measure(keys, shape, "s3://far/t").await;
        }
    }
    measure(150_000, ("a glob over 3,000 folders", SHAPES[2].1), "s3://far/t/*/*/part-*").await;
}

async fn measure(keys: usize, (shape, key): Shape, input: &str) {
    let objects = (0..keys).map(|number| (key(number), Bytes::from_static(b"x\n"))).collect();
    let store = FarStore::start(objects, DELAY, u64::MAX);
    let server = store.server();
    let spec = json!({"inputs": [input], "conf": {"mapreduce.input.fileinputformat.input.dir.recursive": true}});
    let started = Instant::now();
    let manifest = json(server.post("/v1/plan?limit=0", &spec.to_string().into())).await;
    let seconds = started.elapsed().as_secs_f64();
    assert_eq!(manifest["summary"]["files"], keys);
    let pages = keys.div_ceil(PAGE_KEYS) as f64;
    let speedup = pages * DELAY.as_secs_f64() / seconds;
    let calls_per_page = store.take_counts().0 as f64 / pages;
    println!("| {keys} | {shape} | {seconds:.1} s | {speedup:.1}x | {calls_per_page:.2} |");
}
