use reqwest::Method;
use serde_json::{Value, json};

use super::{file, files, located};
use crate::app::{MIB, Reply, TestApp};

async fn page(app: &TestApp, spec: Value) -> Reply {
    let status = app.wait(&app.run(&spec).await).await;
    let page = app.get(status["report_url"].as_str().unwrap()).await;
    assert_eq!((page.status, page.header("content-type")), (200, "text/html; charset=utf-8"));
    page
}

#[tokio::test]
async fn it_tells_slop_whole_files_and_splits_across_blocks_apart() {
    let app = TestApp::start();
    let input = [file("/slop", 165), file("/whole.gz", 500), located("/across", &[&["a1"], &["b1"]])];
    let text = page(&app, json!({"block_size": 100, "max_size": 80, "files": input})).await.text();
    for tip in [
        "Whole file: task 0 reads 500 B from byte 0",
        "Split with slop: task 1 reads 85 B from byte 80",
        "Split: task 2 reads 80 B from byte 0",
        "Split across blocks: task 4 reads 80 B from byte 80",
        "Block at byte 100: 100 B on b1",
    ] {
        assert!(text.contains(&format!("<title>{tip}</title>")), "{tip} in {text}");
    }
}

#[tokio::test]
async fn names_stay_text_and_nothing_can_run() {
    let app = TestApp::start();
    let name = "x\"><script>alert(1)</script>\u{202e}.gz";
    let spec = json!({"name": name, "conf": {"mapreduce.job.maps": name}, "max_size": 10, "files": [located(name, &[&[name], &[name]])]});
    let page = page(&app, spec).await;
    let text = page.text();
    assert!(text.contains(r"&lt;script&gt;alert(1)&lt;/script&gt;\u{202e}.gz"), "{text}");
    for banned in ["<script", "\u{202e}", "href=", "src=", "url(", "@import"] {
        assert!(!text.contains(banned), "{banned}");
    }
    assert!(page.header("content-security-policy").starts_with("default-src 'none'; style-src 'sha256-"));
    assert_eq!(page.header("referrer-policy"), "no-referrer");
}

#[tokio::test]
async fn a_large_plan_shows_the_telling_files_and_counts_the_rest() {
    let app = TestApp::start();
    let input = [files(5000, "txt", 200 * MIB), vec![file("/the-one.gz", 150 * MIB)]].concat();
    let text = page(&app, json!({"files": input})).await.text();
    let left_out = 5001 - text.matches("<figure>").count();
    assert!(text.contains(&format!("4,{} more are left out", left_out - 4000)), "{text}");
    assert!(text.contains("<figcaption><code>/the-one.gz") && text.len() < 100_000);
}

#[tokio::test]
async fn a_signed_link_opens_one_report_and_nothing_else() {
    let mut app = TestApp::with(&["--token", "s3cret"]);
    let mut jobs = Vec::new();
    for _ in 0..2 {
        let submit = app.request(Method::POST, "/v1/jobs").body(json!({"files": [file("/a", 1)]}).to_string());
        let job = Reply::to(submit.bearer_auth("s3cret")).await.header("location").to_owned();
        let status = Reply::to(app.request(Method::GET, &format!("{job}?wait=100")).bearer_auth("s3cret")).await.ok();
        jobs.push((job, status["report_url"].as_str().unwrap().to_owned()));
    }
    let ((job, link), (other_job, _)) = (&jobs[0], &jobs[1]);
    assert!(!link.contains("s3cret"));
    assert_eq!(app.get(link).await.status, 200);
    for refused in [
        format!("{job}/report"),
        link.replace(job, other_job),
        link.replace("/report", "/explain"),
        link.replace("expires=", "expires=1"),
        link[..link.len() - 2].to_owned(),
    ] {
        app.get(&refused).await.problem(401, "unauthorized");
    }
    assert!(!app.log().contains(link.split_once("signature=").unwrap().1));
    app.restart();
    assert!(app.get(link).await.problem(401, "unauthorized").contains("report_url"));
    assert_eq!(Reply::to(app.request(Method::GET, link).bearer_auth("s3cret")).await.status, 200);
}
