//! Filters on folders and saved listings. tests/interop checks `where` against Spark.

use std::fs::{self, File};
use std::time::{Duration, UNIX_EPOCH};

use serde_json::{Value, json};

use super::bucket::Bucket;
use super::helpers::{names, warning};
use crate::app::{TestApp, warning_codes};

fn spec(app: &TestApp, input: &str, filter: &Value) -> Value {
    json!({"planner": "spark", "inputs": [app.root.join(input)], "filter": filter})
}

fn app_with(files: &[&str]) -> TestApp {
    let app = TestApp::start();
    for name in files {
        app.write(name, "x");
    }
    app
}

#[tokio::test]
async fn a_key_has_the_widest_type_over_its_folders() {
    let app = app_with(&["t/d=03/three", "t/d=10/ten", "t/d=__HIVE_DEFAULT_PARTITION__/null", "t/loose"]);
    let filtered = async |condition: &str| app.post("/v1/plan", &spec(&app, "t", &json!({"where": condition}))).await;
    let cases: [(_, &[_]); 6] = [
        ("d = 3", &["three"]),
        ("D = '3'", &["three"]),
        ("d < '9'", &["three"]),
        ("d != 3", &["ten"]),
        ("d IS NULL OR d > 9.5", &["null", "ten"]),
        ("d = 4", &[]),
    ];
    for (condition, expected) in cases {
        assert_eq!(names(&filtered(condition).await.ok()), expected, "{condition}");
    }
    app.write("t/d=empty/_SUCCESS", "");
    assert_eq!(names(&filtered("d > '9'").await.ok()), ["ten"], "a folder with no data has no say");
    assert_eq!(warning_codes(&filtered("d = 4").await.ok()).iter().filter(|&&code| code == "no_input").count(), 1);
    app.write("t/d=a%2Fb/text", "x");
    assert_eq!(names(&filtered("d < '9'").await.ok()), ["ten", "three"]);
    assert_eq!(names(&filtered("d IN ('3', 'a/b')").await.ok()), ["text"]);
    let reply = filtered("d IS NULL OR d = 3").await;
    let detail = reply.problem(422, "invalid_field");
    assert!(detail.contains("position 14") && detail.contains("`a/b`"), "{detail}");
    assert_eq!(reply.json()["field"], "filter.where");
}

#[tokio::test]
async fn other_columns_prune_nothing_and_the_warning_names_those_that_do() {
    let app = app_with(&["id=9/t/a=1/b=x/1x", "id=9/t/a=1/b=y/1y", "id=9/t/a=2/b=x/2x"]);
    let cases: [(_, _, &[_]); 7] = [
        ("id=9/t", "a = 1 AND id < 5", &["1x", "1y"]),
        ("id=9/t", "a = 1 OR id < 5", &["1x", "1y", "2x"]),
        ("id=9/t", "NOT (a = 1 OR id < 5)", &["2x"]),
        ("id=9/t", "a = 2 OR b = 'y'", &["1y", "2x"]),
        ("id=9/t/a=*", "a = 2", &["2x"]),
        ("id=9/t/*/*/*", "a = 3", &[]),
        ("id=9/t/a=1", "a = 1 AND b = 'x'", &["1x"]),
    ];
    for (input, condition, expected) in cases {
        let manifest = app.plan(&spec(&app, input, &json!({"where": condition}))).await;
        assert_eq!(names(&manifest), expected, "{condition}");
        let message = warning(&manifest, "filter_not_applied");
        assert_eq!(message.is_some(), condition.contains("id"), "{condition}");
        assert!(message.is_none_or(|message| message.contains("`id`") && message.contains("`a`, `b`")));
    }
    let mut recursive = spec(&app, "id=9/t", &json!({"where": "a = 1"}));
    recursive["conf"] = json!({"recursiveFileLookup": "true"});
    let manifest = app.plan(&recursive).await;
    assert_eq!(names(&manifest), ["1x", "1y", "2x"]);
    assert!(warning(&manifest, "filter_not_applied").unwrap().contains("recursiveFileLookup"));
}

#[tokio::test]
async fn partitions_count_from_the_base_path() {
    let app = app_with(&["t/y=1/sub/one", "t/y=2/sub/two"]);
    let inputs = ["t/y=1/sub", "t/y=2/sub"].map(|input| app.root.join(input));
    let conf = json!({"basePath": app.root.join("t")});
    let spec = json!({"planner": "spark", "inputs": inputs, "conf": conf, "filter": {"where": "y = 1"}});
    assert_eq!(names(&app.plan(&spec).await), ["one"]);
}

#[tokio::test]
async fn folders_that_are_ruled_out_are_not_listed() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["day=2024-02-29/h=1", "day=2024-03-01/h=1", "day=2024-03-01/h=2/deep"] {
        fs::create_dir_all(folder.path().join("t").join(name)).unwrap();
        fs::write(folder.path().join("t").join(name).join("f"), "x").unwrap();
    }
    let (bucket, app) = Bucket::serve(folder.path().into()).await;
    let filter = json!({"where": "day >= '2024-03-01' AND h > 1"});
    let manifest = app.plan(&json!({"planner": "spark", "inputs": ["s3://lake/t"], "filter": filter})).await;
    assert_eq!(manifest["summary"]["files"], 1);
    let mut listings = bucket.listings.lock().unwrap().clone();
    listings.retain(|prefix| prefix.contains('='));
    assert_eq!(listings, ["t/day=2024-03-01/", "t/day=2024-03-01/h=2/**"]);
}

#[tokio::test]
async fn names_and_times_leave_files_out() {
    let app = app_with(&["t/a.csv", "t/b.csv", "t/b.json", "t/c.txt"]);
    let march_1 = UNIX_EPOCH + Duration::from_hours(19783 * 24);
    File::options().write(true).open(app.root.join("t/a.csv")).unwrap().set_modified(march_1).unwrap();
    let cases: [(_, &[_]); 5] = [
        (json!({"include": ["*.{csv,json}"], "exclude": ["a*"]}), &["b.csv", "b.json"]),
        (json!({"include": ["a.csv", "c*"]}), &["a.csv", "c.txt"]),
        (json!({"modified_before": "2024-03-01T00:00:01Z"}), &["a.csv"]),
        (json!({"modified_before": "2024-03-01T01:00:00+01:00"}), &[]),
        (json!({"modified_after": "2024-03-01T00:00:00Z", "include": ["*.csv"]}), &["b.csv"]),
    ];
    for (filter, expected) in cases {
        assert_eq!(names(&app.plan(&spec(&app, "t", &filter)).await), expected, "{filter}");
    }
    for (filter, code, field) in [
        (json!({"include": ["*", "t/*"]}), "invalid_glob", "filter.include[1]"),
        (json!({"exclude": ["[a"]}), "invalid_glob", "filter.exclude[0]"),
        (json!({"modified_after": "2024-03-01"}), "invalid_field", "filter.modified_after"),
        (json!({"where": "d = "}), "invalid_field", "filter.where"),
    ] {
        let reply = app.post("/v1/jobs", &spec(&app, "t", &filter)).await;
        reply.problem(422, code);
        assert_eq!(reply.json()["field"], field);
    }
}

#[tokio::test]
async fn a_saved_listing_is_filtered_by_the_facts_that_it_has() {
    let app = TestApp::start();
    let filtered = async |format: &str, text: &str, filter: Value| {
        let manifest = app.plan(&json!({"listing": {"format": format, "text": text}, "filter": filter})).await;
        (names(&manifest).join(" "), warning(&manifest, "filter_not_applied").is_some())
    };
    let after = |time: &str| json!({"modified_after": time});
    let s3 = "2024-02-01 09:30:00          5 t/d=2/old\n2024-03-01 09:30:00          5 t/d=10/new\n";
    assert_eq!(filtered("s3-ls", s3, json!({"where": "d > '3'"})).await, ("new".into(), false));
    assert_eq!(filtered("s3-ls", s3, json!({"exclude": ["n*"]})).await, ("old".into(), false));
    assert_eq!(filtered("s3-ls", s3, after("2024-02-15T00:00:00Z")).await, ("new".into(), false));
    assert_eq!(filtered("s3-ls", s3, after("2024-03-01T12:00:00Z")).await, ("new".into(), true), "its zone is unknown");
    let hdfs = "-rw-r--r-- 3 a b 5 2024-02-01 09:30 /old\n-rw-r--r-- 3 a b 5 2024-03-01 09:30 /new\n";
    assert_eq!(filtered("hdfs-ls", hdfs, after("2024-02-15T00:00:00Z")).await, ("new".into(), false));
    let csv = "Key,Size,LastModifiedDate\nold,5,2024-03-01T09:30:00.000Z\nnew,5,2024-03-01T09:30:02.000Z\n";
    assert_eq!(filtered("csv", csv, after("2024-03-01T09:30:01Z")).await, ("new".into(), false));
    assert_eq!(filtered("csv", "path,size\na,5\n", after("2024-03-01T09:30:01Z")).await, ("a".into(), true));
}
