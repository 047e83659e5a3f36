//! A file's first bytes, and not its name, say what it is.

use serde_json::json;

use super::files::{bzip2, gzip, zstd};
use crate::app::{TestApp, items, lengths, warning_codes};

#[tokio::test]
async fn compressed_files_are_known_whatever_their_names() {
    let (app, text) = (TestApp::start(), "a,b\n".repeat(100));
    let skippable_frame = b"\x50\x2a\x4d\x18\0\0\0\0";
    for (name, bytes, codec) in [
        ("none", gzip(&text), "gzip"),
        ("a.bgz", gzip(&text), "gzip"),
        ("a.log.gz.1", gzip(&text), "gzip"),
        ("a.csv", zstd(&text), "zstd"),
        ("a.gz", [&skippable_frame[..], &zstd(&text)].concat(), "zstd"),
        ("a.txt", bzip2(&text), "bzip2"),
    ] {
        for (format, planner) in [("lines", "mapreduce"), ("csv", "balanced"), ("lines", "nline")] {
            let spec = json!({"inputs": [app.write(name, &bytes)], "planner": planner, "max_size": 5, "records": {"format": format}});
            let job = app.run(&spec).await;
            let manifest = app.get(&format!("{job}/splits")).await.ok();
            let range = &manifest["splits"][0]["ranges"][0];
            assert_eq!(lengths(&manifest), [bytes.len() as u64], "{name} {planner}");
            assert_eq!((&range["compressed"], &range["codec"]), (&json!(true), &json!(codec)));
            assert_eq!(app.get(&format!("{job}/splits/0/ranges/0/data?decompress=true")).await.text(), text);
        }
    }
}

#[tokio::test]
async fn containers_are_refused_as_text_and_text_that_starts_like_them_is_not() {
    let app = TestApp::start();
    for (bytes, name) in [
        (b"PAR1\x15\x04\x15\x10\n\n\x02\0\0\0PAR1".to_vec(), "Parquet"),
        (gzip(b"PAR1\x15\x04\x15\x10\n\n\x02\0\0\0PAR1"), "Parquet"),
        (b"ORC\n\x0b\n\x03\x82\xf4\x03\x03ORC\x17".to_vec(), "ORC"),
        (b"Obj\x01\x02\x16avro.schema\x0c\"long\"\0".to_vec(), "Avro"),
    ] {
        for format in ["lines", "csv"] {
            let spec =
                json!({"inputs": [app.write("part-0", &bytes)], "records": {"format": format, "standalone": true}});
            let detail = app.post("/v1/plan", &spec).await.problem(422, "wrong_format");
            assert!(detail.contains(name) && detail.contains("part-0"), "{detail}");
        }
    }
    for text in ["PAR1,a\nb,PAR1", "ORCHID\u{1}1\nORC\n", "Obj\u{1}a\nObj\u{1}b\n", "BZh9 a\nb\n", "PK\nb\n"] {
        let spec = json!({"inputs": [app.write("text", text)], "planner": "balanced", "tasks": 2, "records": {"format": "lines"}});
        let manifest = app.plan(&spec).await;
        assert_eq!(items(&manifest["splits"]).len(), 2, "{text}");
        assert!(manifest["splits"][0]["ranges"][0]["compressed"].is_null() && warning_codes(&manifest).is_empty());
    }
}

#[tokio::test]
async fn a_nul_is_warned_of_only_where_the_format_needs_text() {
    let (app, text) = (TestApp::start(), "a\0\n\0b\0\n\0");
    for (bytes, records, expected) in [
        (text.into(), json!({"format": "lines"}), &["not_text"][..]),
        (gzip(text), json!({"format": "csv", "standalone": true}), &["not_text"]),
        (text.into(), json!({"format": "delimited", "delimiter": [10, 0]}), &[]),
        (text.into(), json!({"format": "fixed", "length": 4}), &[]),
    ] {
        let manifest = app.plan(&json!({"inputs": [app.write("a", bytes)], "records": records})).await;
        assert_eq!(warning_codes(&manifest), expected, "{records}");
    }
}
