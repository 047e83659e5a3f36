//! `balanced` keeps its aim after cuts move, and `nline` counts records.

use serde_json::{Value, json};

use super::texts;
use crate::app::{TestApp, items, lengths};

fn balanced(aim: &str, value: u64) -> Value {
    json!({"planner": "balanced", aim: value, "records": {"format": "lines"}})
}

#[tokio::test]
async fn a_cut_on_a_boundary_stays_and_only_one_record_passes_the_max_size() {
    let app = TestApp::start();
    assert_eq!(texts(&app, "a\nb\n", balanced("tasks", 2)).await, ["a\n", "b\n"]);
    assert_eq!(
        texts(&app, "aaa\nbbb\nccc\nddd\n", balanced("max_size", 6)).await,
        ["aaa\n", "bbb\n", "ccc\n", "ddd\n"]
    );
    assert_eq!(texts(&app, "a\nbbbbbbbb\nc\n", balanced("max_size", 4)).await, ["a\n", "bbbbbbbb\n", "c\n"]);
    // Cuts that moved forward would make every other piece too long, and splitting those would add half as many again.
    let pieces = texts(&app, &"123456\n".repeat(1000), balanced("max_size", 100)).await;
    assert!(pieces.iter().all(|piece| piece.len() <= 100) && pieces.len() <= 76, "{}", pieces.len());
}

#[tokio::test]
async fn random_files_give_the_tasks_asked_for_or_one_for_each_record() {
    let (app, mut random) = (TestApp::start(), fastrand::Rng::with_seed(1));
    for case in 0..40 {
        let mut line =
            |_| "x".repeat(if random.usize(..6) == 0 { random.usize(..3000) } else { random.usize(..9) }) + "\n";
        let files: Vec<String> =
            (0..=case % 3).map(|file| (0..=(case * 7 + file) % 20).map(&mut line).collect()).collect();
        let inputs: Vec<_> =
            files.iter().enumerate().map(|(nth, text)| app.write(&format!("{case}/{nth}"), text)).collect();
        let (records, bytes) = (files.concat().lines().count() as u64, files.concat().len() as u64);
        for (aim, value) in [("tasks", random.u64(1..25)), ("max_size", random.u64(1..1500))] {
            let mut spec = balanced(aim, value);
            spec["inputs"] = json!(inputs);
            let manifest = app.plan(&spec).await;
            assert_eq!(lengths(&manifest).iter().sum::<u64>(), bytes);
            assert!(aim != "tasks" || lengths(&manifest).len() as u64 == value.min(records), "{spec}");
            for split in items(&manifest["splits"]) {
                let text_of = |range: &Value| {
                    let text = std::fs::read_to_string(&range["path"].as_str().unwrap()["file:".len()..]).unwrap();
                    text[range["start"].as_u64().unwrap() as usize..][..range["length"].as_u64().unwrap() as usize]
                        .to_owned()
                };
                let text: String = items(&split["ranges"]).iter().map(text_of).collect();
                assert!(text.ends_with('\n'));
                assert!(aim == "tasks" || text.len() as u64 <= value || text.lines().count() == 1, "{spec}");
            }
        }
    }
}

#[tokio::test]
async fn nline_counts_records_and_not_headers_comments_or_blank_lines() {
    let app = TestApp::start();
    let csv = json!({"format": "csv", "header": true, "comment": "#"});
    for (records, text, expected) in [
        (&csv, "h\n1\n\"2\n\"\n3\n4\n5", &["1\n\"2\n\"\n", "3\n4\n", "5"][..]),
        (&csv, "#\nh\n1\n#\"\n\n2\n3\n4\n\n#end", &["1\n#\"\n\n2\n", "3\n4\n\n#end"]),
        (&json!({"format": "delimited", "delimiter": "|"}), "a\n|b|c|", &["a\n|b|", "c|"]),
        (&json!({"format": "lines", "starts_with": ">"}), ">a\nx\n>b\ny\n>c", &[">a\nx\n>b\ny\n", ">c"]),
        (&json!({"format": "json_array"}), "[1,[2,2],3]", &["1,[2,2]", "3]"]),
    ] {
        let conf = json!({"mapreduce.input.lineinputformat.linespermap": 2});
        assert_eq!(texts(&app, text, json!({"planner": "nline", "conf": conf, "records": records})).await, expected);
    }
    let each_line = json!({"planner": "nline", "records": {"format": "lines"}});
    assert_eq!(texts(&app, "\n\na\n", each_line).await, ["\n", "\n", "a\n"]);
}
