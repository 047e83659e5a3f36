//! What holds for every route: ids, compressed bodies, and the form of answers.

use std::io::{Read, Write};
use std::net::TcpStream;

use flate2::Compression;
use flate2::write::GzEncoder;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use crate::app::{Reply, TestApp, eventually, lengths};

fn spec() -> Value {
    json!({"max_size": 600, "files": [{"path": "/a", "length": 1000}]})
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn encoded(app: &TestApp, path: &str, encoding: &str, body: Vec<u8>) -> RequestBuilder {
    app.request(Method::POST, path).header("content-encoding", encoding).body(body)
}

#[tokio::test]
async fn a_gzip_body_is_the_same_request_as_the_plain_one() {
    let app = TestApp::start();
    let plain = spec().to_string();
    for encoding in ["gzip", "GZip", "x-gzip"] {
        let manifest = Reply::to(encoded(&app, "/v1/plan", encoding, gzip(plain.as_bytes()))).await.ok();
        assert_eq!(lengths(&manifest), [600, 400], "{encoding}");
    }
    let submit = async |encoding, body| {
        Reply::to(encoded(&app, "/v1/jobs", encoding, body).header("idempotency-key", "k")).await.json()["id"].clone()
    };
    let first = submit("identity", plain.clone().into()).await;
    assert!(first.is_string());
    assert_eq!(submit("gzip", gzip(plain.as_bytes())).await, first);
}

#[tokio::test]
async fn the_limit_holds_for_both_sides_of_a_gzip_body() {
    const LIMIT: usize = 1 << 20;
    let app = TestApp::with(&["--max-body", "1m"]);
    let send = |body| Reply::to(encoded(&app, "/v1/plan", "gzip", body));
    let padded = |length| {
        let mut text = spec().to_string().into_bytes();
        text.resize(length, b' ');
        gzip(&text)
    };
    assert_eq!(lengths(&send(padded(LIMIT)).await.ok()), [600, 400]);
    send(padded(LIMIT + 1)).await.problem(413, "body_too_large");

    // A bomb is refused at the limit: its checksum, which is wrong, is never reached.
    let mut bomb = padded(16 * LIMIT);
    *bomb.iter_mut().nth_back(5).unwrap() ^= 1;
    send(bomb).await.problem(413, "body_too_large");

    let (header, empty_block) = (&gzip(b"")[..10], [0, 0, 0, 0xff, 0xff]);
    send([header, &empty_block.repeat(LIMIT / 4)].concat()).await.problem(413, "body_too_large");
}

#[tokio::test]
async fn a_body_that_is_not_as_encoded_is_refused_with_the_fix() {
    let app = TestApp::start();
    let plain = spec().to_string().into_bytes();
    let whole = gzip(&plain);
    let mut damaged = whole.clone();
    *damaged.iter_mut().nth_back(5).unwrap() ^= 1;
    for (encoding, body) in
        [("gzip", plain.clone()), ("gzip", whole[..whole.len() - 4].into()), ("gzip", damaged), ("br", plain)]
    {
        let detail = Reply::to(encoded(&app, "/v1/plan", encoding, body)).await.problem(400, "invalid_request");
        assert!(detail.contains("gzip"), "{detail}");
    }
}

#[tokio::test]
async fn every_answer_has_an_id_that_is_safe_to_log() {
    let app = TestApp::start();
    for given in ["", "two words", &"x".repeat(129)] {
        let reply = Reply::to(app.request(Method::GET, "/nowhere?secret=1").header("x-request-id", given)).await;
        let id = reply.header("x-request-id");
        assert!(id.parse::<uuid::Uuid>().is_ok(), "{id}");
        assert_eq!(reply.header("x-content-type-options"), "nosniff");
        let line = eventually(async || app.log().lines().find(|line| line.contains(id)).map(String::from)).await;
        let line: Value = serde_json::from_str(&line).unwrap();
        let logged = ["request_id", "method", "path", "status"].map(|field| line[field].clone());
        assert_eq!(logged, [json!(id), json!("GET"), json!("/nowhere"), json!(404)]);
    }
    app.get("/docs/missing.js").await.problem(404, "route_not_found");
}

/// The head and the body of an answer, as a client that knows only HTTP/1.0 gets them.
fn over_http_10(app: &TestApp, request: &str, body: &str) -> (String, String) {
    let mut stream = TcpStream::connect(app.url.trim_start_matches("http://")).unwrap();
    let length = body.len();
    write!(stream, "{request} HTTP/1.0\r\nAccept-Encoding: gzip\r\nContent-Length: {length}\r\n\r\n{body}").unwrap();
    let mut answer = Vec::new();
    stream.read_to_end(&mut answer).unwrap();
    let answer = String::from_utf8_lossy(&answer);
    let (head, body) = answer.split_once("\r\n\r\n").unwrap();
    (head.into(), body.into())
}

#[tokio::test]
async fn under_http_10_a_streamed_answer_states_its_length_so_that_a_cut_shows() {
    let app = TestApp::start();
    let spec = json!({"max_size": 1, "files": [{"path": "/a", "length": 20_000}]});
    let job = app.run(&spec).await;
    let whole = app.get(&format!("{job}/splits?format=ndjson")).await;
    assert_eq!((whole.header("transfer-encoding"), whole.text().lines().count()), ("chunked", 20_000));
    for (request, body) in [
        (format!("GET {job}/splits?format=ndjson"), String::new()),
        ("POST /v1/plan?format=ndjson".into(), spec.to_string()),
    ] {
        let (head, body) = over_http_10(&app, &request, &body);
        assert!(head.lines().any(|line| line == format!("content-length: {}", whole.body.len())), "{head}");
        assert!(body == whole.text(), "{request}");
    }
    let (head, _) = over_http_10(&app, &format!("GET {job}/staging/job.split"), "");
    let length = app.get(&format!("{job}/staging/job.split")).await.body.len();
    assert!(head.lines().any(|line| line == format!("content-length: {length}")), "{head}");
    assert!(over_http_10(&app, &format!("GET {job}/events"), "").1.contains("SUCCEEDED"));
}

#[tokio::test]
async fn a_manifest_varies_with_accept() {
    let app = TestApp::start();
    let job = app.run(&spec()).await;
    for reply in [app.get(&format!("{job}/splits")).await, app.post("/v1/plan", &spec()).await] {
        let varies: Vec<_> = reply.headers.get_all("vary").iter().collect();
        assert_eq!(varies, ["accept", "accept-encoding"]);
    }
}

#[tokio::test]
async fn the_title_of_a_problem_is_its_status_phrase() {
    let app = TestApp::start();
    let missing = json!({"inputs": [app.root.join("missing")]});
    let failed = app.wait(&app.submit(&missing).await).await;
    for (problem, title) in [
        (app.get("/nowhere").await.json(), "Not Found"),
        (app.post("/v1/plan", &missing).await.json(), "Unprocessable Entity"),
        (failed["error"].clone(), "Unprocessable Entity"),
    ] {
        assert_eq!((&problem["type"], &problem["title"]), (&json!("about:blank"), &json!(title)));
    }
}
