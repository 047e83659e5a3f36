//! The API's description is current, and its examples work.

use serde_json::{Value, json};

use crate::app::TestApp;

/// With `UPDATE_OPENAPI` set, this rewrites the committed file first.
#[tokio::test]
async fn the_committed_description_is_the_served_one() {
    let served = TestApp::start().get("/openapi.json").await.ok();
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/openapi/openapi.json");
    if std::env::var_os("UPDATE_OPENAPI").is_some() {
        std::fs::write(file, format!("{served:#}\n")).unwrap();
    }
    let committed: Value = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    assert!(committed == served, "openapi/openapi.json is stale; run `UPDATE_OPENAPI=1 cargo test description`");
}

#[tokio::test]
async fn every_request_body_has_examples_that_work() {
    let app = TestApp::start();
    let api = app.get("/openapi.json").await.ok();
    let job = app.run(&json!({"files": [{"path": "/a", "length": "1g"}]})).await;
    let mut tried = 0;
    for (path, methods) in api["paths"].as_object().unwrap() {
        let Some(body) = methods.pointer("/post/requestBody/content/application~1json") else { continue };
        let named = body["examples"].as_object().into_iter().flatten().map(|(_, example)| &example["value"]);
        let examples: Vec<_> = named.chain(body.get("example")).collect();
        assert!(!examples.is_empty(), "{path}");
        for example in examples {
            let reply = app.post(&path.replace("/v1/jobs/{id}", &job), example).await;
            assert!(reply.status < 300, "{path}: {}", reply.text());
            tried += 1;
        }
    }
    assert!(tried >= 8);
}

#[tokio::test]
async fn swagger_ui_is_at_the_root_and_asks_nothing_of_other_hosts() {
    let app = TestApp::start();
    for path in ["/", "/docs"] {
        let page = app.get(path).await.text();
        assert!(page.contains("swagger-ui-bundle.js") && !page.contains("//"), "{page}");
    }
    assert!(app.get("/docs/swagger-initializer.js").await.text().contains("\"validatorUrl\": \"none\""));
    assert!(app.get("/docs/swagger-ui-bundle.js").await.body.len() > 100_000);
}
