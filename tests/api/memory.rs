//! The budget, judged by the server's real resident size.

use reqwest::Method;
use serde_json::json;

use crate::app::{MIB, Reply, TestApp};

const BUDGET: u64 = 16 * MIB;

/// Sends `body` alone and then sixteen times at once, and holds the server to the manual's promise.
async fn check_crowd(path: &str, body: String) {
    let app = TestApp::with(&["--max-memory", &BUDGET.to_string()]);
    let send = || app.request(Method::POST, path).body(body.clone());
    let idle = app.peak_memory();
    Reply::to(send()).await.ok();
    let alone = app.peak_memory();
    assert!(alone - idle > BUDGET, "sixteen of these would be far past the budget: {idle} to {alone}");

    let replies = futures::future::join_all((0..16).map(|_| Reply::to(send()))).await;
    let (planned, refused): (Vec<_>, Vec<_>) = replies.iter().partition(|reply| reply.status == 200);
    assert!(!planned.is_empty(), "the oldest request always finishes");
    for reply in refused {
        reply.problem(429, "too_busy");
    }
    // The allocator keeps freed memory for a moment, so the last request's may still be counted.
    let allowed = alone + (alone - idle) + 2 * BUDGET;
    assert!(app.peak_memory() <= allowed, "{} is above {allowed}", app.peak_memory());
}

#[tokio::test]
async fn a_crowd_of_small_specs_with_large_plans_stays_within_the_budget() {
    let spec = json!({"planner": "spark", "files": [{"path": "/a", "length": 400_000}], "conf": {
        "spark.sql.files.maxPartitionBytes": 1}});
    check_crowd("/v1/plan?limit=1", spec.to_string()).await;
}

#[tokio::test]
async fn a_crowd_of_listings_of_short_rows_stays_within_the_budget() {
    let rows: Vec<_> = (0..150_000).map(|row| format!("/{row:x},1")).collect();
    let spec = json!({"listing": {"format": "csv", "text": format!("path,size\n{}", rows.join("\n"))}});
    check_crowd("/v1/plan?limit=1", spec.to_string()).await;
}
