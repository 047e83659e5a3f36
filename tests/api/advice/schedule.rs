use serde_json::{Value, json};

use super::{file, located};
use crate::app::{TestApp, items};

/// The answer, and each task as `host wave locality`.
async fn placed(app: &TestApp, spec: Value, hosts: Value) -> (Value, Vec<String>) {
    let answer = app.post(&format!("{}/schedule", app.run(&spec).await), &json!({"hosts": hosts})).await.ok();
    let describe = |(task, index): (&Value, u64)| {
        assert_eq!(task["index"], index);
        format!("{} {} {}", task["host"], task["wave"], task["locality"]).replace('"', "")
    };
    let tasks = items(&answer["tasks"]).iter().zip(0..).map(describe).collect();
    (answer, tasks)
}

#[tokio::test]
async fn hosts_are_served_before_racks_and_racks_before_the_rest() {
    let app = TestApp::start();
    let spec = json!({"files": [located("/f", &[&["a1"], &["a1"], &["a1"], &["a1"]])]});
    let hosts = json!([{"name": "b1", "rack": "/b"}, {"name": "a2", "rack": "/a"}, {"name": "a1", "rack": "/a"}]);
    let (answer, tasks) = placed(&app, spec, hosts).await;
    assert_eq!(tasks, ["a1 1 DATA_LOCAL", "a2 1 RACK_LOCAL", "b1 1 OTHER_LOCAL", "a1 2 DATA_LOCAL"]);
    assert_eq!(answer["counters"], json!({"DATA_LOCAL_MAPS": 2, "RACK_LOCAL_MAPS": 1, "OTHER_LOCAL_MAPS": 1}));
    assert_eq!(answer["waves"], 2);
}

#[tokio::test]
async fn the_longest_tasks_go_first_and_are_spread_out() {
    let app = TestApp::start();
    let spec = json!({"files": [file("/short", 1), file("/long", 300), file("/middle", 20), file("/last", 0)]});
    let (_, tasks) =
        placed(&app, spec, json!([{"name": "x", "slots": 2}, {"name": "y"}, {"name": "z", "slots": 0}])).await;
    assert_eq!(tasks, ["x 1 OTHER_LOCAL", "y 1 OTHER_LOCAL", "x 1 OTHER_LOCAL", "x 2 OTHER_LOCAL"]);
}

#[tokio::test]
async fn only_the_hosts_that_hadoop_is_told_of_count() {
    let app = TestApp::start();
    let capped = |cap: u64| json!({"conf": {"mapreduce.job.max.split.locations": cap}, "files": [located("/f", &[&["a1", "b1"]])]});
    assert_eq!(placed(&app, capped(2), json!([{"name": "b1"}])).await.1, ["b1 1 DATA_LOCAL"]);
    assert_eq!(placed(&app, capped(1), json!([{"name": "b1"}])).await.1, ["b1 1 OTHER_LOCAL"]);
    assert_eq!(placed(&app, capped(1), json!([{"name": "a9", "rack": "/a"}])).await.1, ["a9 1 RACK_LOCAL"]);
    let on_localhost = json!({"inputs": [app.write("a", "x")]});
    assert_eq!(placed(&app, on_localhost, json!([{"name": "x"}])).await.1, ["x 1 OTHER_LOCAL"]);
}

#[tokio::test]
async fn bad_clusters_and_huge_plans_are_refused() {
    let app = TestApp::start();
    let route = format!("{}/schedule", app.run(&json!({"max_size": 1, "files": [file("/a", 1_000_001)]})).await);
    for (hosts, code, field) in [
        (json!([]), "invalid_field", json!("hosts")),
        (json!([{"name": "a", "slots": 0}]), "invalid_field", json!("hosts")),
        (json!([{"name": "a", "slots": u32::MAX}]), "invalid_field", json!("hosts")),
        (json!([{"name": "a"}, {"name": "a"}]), "invalid_field", json!("hosts[1].name")),
        (json!([{"name": "a", "slot": 1}]), "unknown_field", json!("hosts[0].slot")),
        (json!([{"name": "a"}]), "too_many_splits", Value::Null),
    ] {
        let reply = app.post(&route, &json!({"hosts": hosts})).await;
        reply.problem(422, code);
        assert_eq!(reply.json()["field"], field);
    }
}
