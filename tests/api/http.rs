//! What holds for every route: ids, compressed bodies, and the form of answers.

use std::io::Write;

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
