use serde_json::{Value, json};

use super::{file, located};
use crate::app::{MAX_KEY, MIB, TestApp, cli, items};

async fn explained(app: &TestApp, spec: Value) -> Value {
    app.get(&format!("{}/explain", app.run(&spec).await)).await.ok()
}

#[tokio::test]
async fn it_gives_the_formula_the_settings_and_the_sizes() {
    let app = TestApp::start();
    let input = [file("/a", 100), file("/b", 100), file("/c.gz", 100), file("/d", 1400)];
    let explanation = explained(&app, json!({"planner": "mapred", "max_size": 10, "files": input})).await;
    let decision = &explanation["decisions"][0];
    assert_eq!((&decision["split_size"], &decision["decided_by"]), (&json!(850), &json!("mapreduce.job.maps")));
    assert!(decision["formula"].as_str().unwrap().contains("1700 B / 2"), "{decision}");
    assert!(
        items(&explanation["settings"])
            .contains(&json!({"key": MAX_KEY, "value": "10", "origin": "max_size", "ignored": true}))
    );
    // Hadoop's splits are 850, 550, 100, 100 and 100.
    assert_eq!(
        explanation["sizes"],
        json!({"min": 100, "p50": 100, "p90": 850, "p99": 850, "max": 850, "mean": 340, "skew": 2.5})
    );
    let whole = &explanation["whole"][0];
    assert_eq!((&whole["reason"], &whole["examples"]), (&json!("codec"), &json!(["/c.gz"])));
    assert_eq!(explanation["locality"], Value::Null);
}

#[tokio::test]
async fn it_counts_the_bytes_that_no_placement_makes_local() {
    let app = TestApp::start();
    let input = [located("/f", &[&["a1", "a1"], &["b1"], &["b1", "b2"]])];
    // Of the splits of 30, only 90..120 lies on no one host: b1 lacks its first 10 bytes.
    let explanation = explained(&app, json!({"max_size": 30, "files": input})).await;
    assert_eq!(explanation["locality"], json!({"located_bytes": 300, "remote_bytes": 10, "remote_splits": 1}));
}

#[tokio::test]
async fn it_names_what_was_skipped() {
    let app = TestApp::start();
    app.write("part-0", "x");
    app.write("_SUCCESS", "");
    let explanation = explained(&app, json!({"inputs": [app.root]})).await;
    let skipped = &explanation["skipped"][0];
    assert_eq!((&skipped["reason"], &skipped["count"]), (&json!("hidden"), &json!(1)));
    assert_eq!(explanation["locality"], Value::Null);
}

#[tokio::test]
async fn extreme_plans_are_explained_and_drawn() {
    let app = TestApp::start();
    let largest = [file("/a", i64::MAX as u64)];
    for (spec, median) in [
        (json!({"max_size": 1, "files": [file("/a", 1_000_000_000)]}), json!(1)),
        (json!({"block_size": 1, "min_size": i64::MAX, "files": largest}), json!(i64::MAX)),
        (json!({"files": [file("/empty", 0)]}), json!(0)),
        (json!({"files": []}), Value::Null),
    ] {
        let job = app.run(&spec).await;
        assert_eq!(app.get(&format!("{job}/explain")).await.ok()["sizes"]["p50"], median);
        let page = app.get(&format!("{job}/report")).await;
        assert!(page.status == 200 && page.body.len() < 100_000, "{spec}");
    }
}

#[tokio::test]
async fn a_failed_job_has_no_advice() {
    let app = TestApp::start();
    let job = app.submit(&json!({"inputs": [app.root.join("missing")]})).await;
    assert_eq!(app.wait(&job).await.get("report_url"), None);
    app.get(&format!("{job}/explain")).await.problem(409, "job_not_succeeded");
    app.get(&format!("{job}/report")).await.problem(409, "job_not_succeeded");
}

#[test]
fn the_command_explains_with_names_as_text() {
    let folder = tempfile::tempdir().unwrap();
    let spec = json!({"files": [file("/a.txt", 300 * MIB), file("/\u{1b}[2J\n.gz", 1024 * MIB)]}).to_string();
    let run = |more: &[&str]| {
        cli(
            folder.path(),
            &[&["plan", "--spec", "-", "--max-size", "64m", "--explain"], more].concat(),
            spec.as_bytes(),
        )
    };
    let text = run(&["--report", "out.html"]).out;
    for expected in ["6 tasks", "min(64 MiB, 128 MiB)", "[--max-size]", r"/\u{1b}[2J\n.gz", "[unsplittable_file]"] {
        assert!(text.contains(expected), "{expected} in {text}");
    }
    assert!(!text.contains('\u{1b}'));
    assert!(std::fs::read_to_string(folder.path().join("out.html")).unwrap().contains("6 tasks"));
    assert_eq!(run(&["--format", "json"]).json()["summary"]["splits"], 6);
    assert!(run(&["--report", "out.html"]).out.contains("6 tasks"));
    std::fs::write(folder.path().join("a.csv"), "data").unwrap();
    assert!(run(&["--report", "a.csv"]).err.contains("would overwrite a.csv"));
    assert_eq!(std::fs::read(folder.path().join("a.csv")).unwrap(), b"data");
}
