//! Tables written by Delta 4.4.1 and Iceberg 1.12.0, with the files and partitions that Spark 4.1.1 gave.

use std::fs;

use serde_json::{Value, json};

use super::bucket::Bucket;
use super::helpers::{case_folder, warning};
use crate::app::{items, lengths, ranges};

fn tasks(splits: &Value, prefix: &str) -> Vec<Vec<Value>> {
    let range =
        |range: &Value| json!([range["path"].as_str().unwrap().strip_prefix(prefix), range["start"], range["length"]]);
    items(splits).iter().map(|split| items(&split["ranges"]).iter().map(range).collect()).collect()
}

#[tokio::test]
async fn tables_equal_spark() {
    let (_, app) = Bucket::serve(case_folder()).await;
    let cases: Vec<Value> = serde_json::from_slice(&fs::read(case_folder().join("expect.json")).unwrap()).unwrap();
    assert_eq!(cases.len(), 16);
    for case in cases {
        let folder = case["folder"].as_str().unwrap();
        let prefix = format!("s3://lake/{folder}/");
        let mut spec = json!({
            "table": {"path": prefix, "version": case["version"]},
            "filter": {"where": case["where"]},
            "conf": case["conf"],
        });
        let manifest = app.plan(&spec).await;
        let is_iceberg = case["format"] == "iceberg";
        if case["exact"] == true {
            assert_eq!(tasks(&manifest["splits"], &prefix), tasks(&case["splits"], ""), "{folder}");
        } else if !is_iceberg {
            assert_eq!(lengths(&manifest), lengths(&case), "{folder}");
        }
        let varies = is_iceberg && case["exact"] == false;
        assert_eq!(warning(&manifest, "plan_may_differ").is_some(), varies, "{folder}");
        assert_eq!(warning(&manifest, "filter_not_applied"), None, "{folder}");
        let job = app.run(&spec).await;
        assert_eq!(app.get(&format!("{job}/splits")).await.ok(), manifest, "{folder}");

        (spec["planner"], spec["tasks"]) = (json!("balanced"), json!(1));
        let whole = |file: &Value| (format!("{prefix}{}", file[0].as_str().unwrap()), 0, file[1].as_u64().unwrap());
        let mut files: Vec<_> = items(&case["files"]).iter().map(whole).collect();
        files.sort();
        assert_eq!(ranges(&app.plan(&spec).await), files, "{folder}");
    }
}

#[tokio::test]
async fn tuned_settings_give_the_tasks_that_tune_promised() {
    let (_, app) = Bucket::serve(case_folder()).await;
    for (folder, tasks) in [("iceberg-01", 7), ("delta-02", 9)] {
        let table = json!({"path": format!("s3://lake/{folder}")});
        let tuned = app.post("/v1/tune", &json!({"table": table, "tasks": tasks})).await.ok();
        let manifest = app.plan(&json!({"table": table, "conf": tuned["conf"]})).await;
        assert_eq!(lengths(&manifest).len(), tasks, "{tuned}");
    }
}
