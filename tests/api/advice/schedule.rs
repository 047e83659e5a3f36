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

#[tokio::test]
async fn pages_are_slices_of_the_whole_schedule() {
    let app = TestApp::start();
    let input = [located("/f", &[&["a1"], &["a2", "b1"], &["c1"]]), file("/g", 177), located("/h", &[&["b1"]])];
    let route = format!("{}/schedule", app.run(&json!({"max_size": 3, "files": input})).await);
    let cluster =
        json!({"hosts": [{"name": "a1", "slots": 2}, {"name": "b2", "rack": "/b"}, {"name": "x", "slots": 3}]});
    let whole = app.post(&route, &cluster).await.ok();
    let count = items(&whole["tasks"]).len();
    assert_eq!((&whole["waves"], &whole["next_offset"]), (&json!(count.div_ceil(6)), &Value::Null));
    for (offset, limit) in [(0, 0), (0, 7), (31, 1), (90, 50), (count - 2, 5), (count + 9, 5)] {
        let page = app.post(&format!("{route}?offset={offset}&limit={limit}"), &cluster).await.ok();
        let end = count.min(offset + limit);
        assert_eq!(items(&page["tasks"]), &items(&whole["tasks"])[offset.min(end)..end]);
        assert_eq!((&page["waves"], &page["counters"]), (&whole["waves"], &whole["counters"]), "{offset}");
        assert_eq!(page["next_offset"], json!((end < count).then_some(end)));
    }
}

#[tokio::test]
async fn a_page_of_a_petabyte_has_the_totals_of_all_of_it() {
    let app = TestApp::start();
    let job = app.run(&json!({"files": [file("/a", 1 << 50)]})).await;
    let cluster = json!({"hosts": [{"name": "x"}, {"name": "y"}]});
    let page = app.post(&format!("{job}/schedule?offset=5000001&limit=1"), &cluster).await.ok();
    assert_eq!((&page["waves"], &page["counters"]["OTHER_LOCAL_MAPS"]), (&json!(1 << 22), &json!(1 << 23)));
    assert_eq!(page["tasks"], json!([{"index": 5_000_001, "host": "y", "wave": 2_500_001, "locality": "OTHER_LOCAL"}]));
}
