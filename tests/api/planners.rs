//! Situations that users of other tools have reported, input formats, and the table of planners.

use serde_json::{Value, json};

use crate::app::{MIB, TestApp, items, lengths, ranges, warning_codes};

const FORMAT_KEY: &str = "mapreduce.job.inputformat.class";

fn files(suffix: &str, lengths: &[u64]) -> Value {
    lengths.iter().enumerate().map(|(n, length)| json!({"path": format!("/{n}{suffix}"), "length": length})).collect()
}

#[tokio::test]
async fn reported_situations_plan_as_in_hadoop() {
    let app = TestApp::start();
    let mapred = app.plan(&json!({"planner": "mapred", "files": files("", &[100, 100, 100, 1400])})).await;
    assert_eq!(lengths(&mapred), [850, 550, 100, 100, 100]);

    let bz2 = files(".bz2", &[140 * MIB]);
    assert_eq!(lengths(&app.plan(&json!({"files": bz2})).await), [140 * MIB]);
    assert_eq!(lengths(&app.plan(&json!({"planner": "mapred", "files": bz2})).await), [70 * MIB; 2]);

    let small = files("", &[17, 51, 34, 68].map(|tenths| tenths * MIB / 10));
    for (max, splits) in [("4m", 3), ("20m", 1)] {
        assert_eq!(
            lengths(&app.plan(&json!({"planner": "combine", "max_size": max, "files": small})).await).len(),
            splits
        );
    }

    let gzip = app.plan(&json!({"files": files(".gz", &[10 << 30])})).await;
    assert_eq!(lengths(&gzip), [10 << 30]);
    assert_eq!(warning_codes(&gzip), ["unsplittable_file"]);
    assert!(gzip["warnings"][0]["message"].as_str().unwrap().contains("/0.gz"));
}

#[tokio::test]
async fn splittable_overrides_the_suffix() {
    let app = TestApp::start();
    let files = json!([{"path": "/a.gz", "length": 200, "splittable": true}, {"path": "/b.txt", "length": 300, "splittable": false}]);
    assert_eq!(lengths(&app.plan(&json!({"block_size": 100, "files": files})).await), [300, 100, 100]);
}

#[tokio::test]
async fn the_input_format_picks_the_planner_and_its_minimum() {
    let app = TestApp::start();
    let spec = |class: &str| json!({"max_size": 70_000, "files": files("", &[210_000]), "conf": {FORMAT_KEY: format!("org.apache.hadoop.{class}"), "mapreduce.job.maps": 7}});
    for (class, expected) in [
        ("mapreduce.lib.input.KeyValueTextInputFormat", &[70_000; 3][..]),
        ("mapreduce.lib.input.SequenceFileInputFormat", &[107_600, 102_400]),
        ("mapred.TextInputFormat", &[30_000; 7]),
        ("mapred.SequenceFileInputFormat", &[107_600, 102_400]),
        ("mapred.lib.CombineTextInputFormat", &[70_000; 3]),
    ] {
        assert_eq!(lengths(&app.plan(&spec(class)).await), expected, "{class}");
    }
    let (mut own, mut stock) = (spec("hive.OwnInputFormat"), spec("mapred.TextInputFormat"));
    assert!(app.post("/v1/jobs", &own).await.problem(422, "unknown_input_format").contains("Set `planner`"));
    (own["planner"], stock["planner"]) = (json!("mapred"), json!("combine"));
    assert_eq!(lengths(&app.plan(&own).await), [30_000; 7]);
    app.post("/v1/jobs", &stock).await.problem(422, "conflicting_settings");
}

#[tokio::test]
async fn combines_three_checks_name_both_settings() {
    let app = TestApp::start();
    let [node, rack, max] = ["minsize.per.node", "minsize.per.rack", "maxsize"]
        .map(|key| format!("mapreduce.input.fileinputformat.split.{key}"));
    for (lower, upper) in [(&node, &max), (&rack, &max), (&node, &rack)] {
        let spec = json!({"planner": "combine", "files": [], "conf": {lower: 2, upper: 1}});
        let detail = app.post("/v1/jobs", &spec).await.problem(422, "conflicting_settings");
        assert!(detail.contains(lower) && detail.contains(upper), "{detail}");
    }
}

#[tokio::test]
async fn sparks_parallelism_falls_back_in_order_and_warns_when_assumed() {
    let app = TestApp::start();
    let (min, leaf, default) =
        ("spark.sql.files.minPartitionNum", "spark.sql.leafNodeDefaultParallelism", "spark.default.parallelism");
    for (conf, length, splits, assumed) in [
        (json!({min: 5, leaf: 4, default: 3}), 116, 5, false),
        (json!({leaf: 4, default: 3}), 116, 4, false),
        (json!({default: 3}), 116, 3, false),
        (json!({}), 116, 2, true),
        (json!({}), 1024, 8, true),
        (json!({}), 3, 1, false),
        (json!({default: 3, "multiLine": true}), 116, 1, false),
    ] {
        let manifest = app.plan(&json!({"planner": "spark", "conf": conf, "files": files("", &[length * MIB])})).await;
        assert_eq!(
            (lengths(&manifest).len(), warning_codes(&manifest).contains(&"assumed_parallelism")),
            (splits, assumed),
            "{conf}"
        );
    }
}

#[tokio::test]
async fn nline_cuts_one_byte_before_each_group() {
    let app = TestApp::start();
    for (text, lines, expected) in [
        ("aa\nbb\r\ncc\rdd\ne", 2, &[(0, 6), (6, 6), (12, 1)][..]),
        ("\nab\n", 1, &[(0, 0), (0, 3)]),
        ("a\nb\n", 0, &[(0, 3)]),
        ("", 1, &[]),
    ] {
        let spec = json!({"planner": "nline", "inputs": [app.write("a", text)], "conf": {"mapred.line.input.format.linespermap": lines}});
        assert_eq!(
            ranges(&app.plan(&spec).await).iter().map(|range| (range.1, range.2)).collect::<Vec<_>>(),
            expected,
            "{text:?}"
        );
    }
}

#[tokio::test]
async fn balanced_levels_whole_files_and_prefers_the_hosts_with_most_bytes() {
    let app = TestApp::start();
    let blocks = json!([{"offset": 0, "length": 20, "hosts": ["a"]}, {"offset": 20, "length": 110, "hosts": ["b"]}]);
    let files = json!([{"path": "/a.gz", "length": 50}, {"path": "/b", "length": 130, "blocks": blocks}]);
    for aim in ["tasks", "max_size"] {
        let manifest =
            app.plan(&json!({"planner": "balanced", aim: if aim == "tasks" { 3 } else { 70 }, "files": files})).await;
        assert_eq!(lengths(&manifest), [60; 3]);
        assert_eq!(
            items(&manifest["splits"]).iter().map(|split| &split["hosts"]).collect::<Vec<_>>(),
            [&json!(["a"]), &json!(["b", "a"]), &json!(["b"])]
        );
    }
    let crowded =
        json!({"planner": "balanced", "tasks": 1, "files": files, "conf": {"splitplan.balanced.max.files": 1}});
    assert!(app.post("/v1/plan", &crowded).await.problem(422, "conflicting_settings").contains("2 tasks"));
}

#[tokio::test]
async fn balanced_may_fill_the_limit_on_ranges_exactly() {
    let app = TestApp::with(&["--max-ranges", "10"]);
    let spec =
        |tasks: u64, lengths: &[u64]| json!({"planner": "balanced", "tasks": tasks, "files": files("", lengths)});
    assert_eq!(lengths(&app.plan(&spec(10, &[1000])).await), [100; 10]);
    assert_eq!(lengths(&app.plan(&spec(10, &[300, 700])).await), [100; 10]);
    for over in [spec(11, &[1000]), spec(10, &[350, 650])] {
        app.post("/v1/plan", &over).await.problem(422, "too_many_ranges");
    }
}

#[tokio::test]
async fn a_block_on_many_hosts_can_be_cut_finely() {
    let app = TestApp::start();
    let hosts: Vec<_> = (0..1000).map(|host| format!("h{host}")).collect();
    let files =
        json!([{"path": "/a", "length": 100_000, "blocks": [{"offset": 0, "length": 100_000, "hosts": hosts}]}]);
    for planner in ["combine", "balanced", "spark"] {
        let conf = json!({"spark.sql.files.maxPartitionBytes": 1});
        let spec = json!({"planner": planner, "max_size": 1, "conf": conf, "files": files});
        assert_eq!(app.post("/v1/plan?limit=0", &spec).await.ok()["summary"]["splits"], 100_000, "{planner}");
    }
}

#[tokio::test]
async fn each_planner_lists_the_keys_it_reads() {
    let app = TestApp::start();
    let listed = app.get("/v1/planners").await.ok();
    let default_of = |planner: &str, key: &str| {
        let planner = items(&listed["planners"]).iter().find(|entry| entry["name"] == planner).unwrap();
        items(&planner["keys"]).iter().find(|entry| entry["key"] == key).map(|entry| entry["default"].clone())
    };
    assert_eq!(default_of("hive", "tez.grouping.split-waves"), Some(json!("1.7")));
    assert_eq!(default_of("mapred", "mapreduce.job.maps"), Some(json!("2")));
    assert_eq!(default_of("mapred", "mapreduce.input.fileinputformat.split.maxsize"), None);
    assert_eq!(default_of("spark", "spark.sql.files.openCostInBytes"), Some(json!("4194304")));
}
