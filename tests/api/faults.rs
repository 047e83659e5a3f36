//! Crashes, signals, a full store, and data folders that must be refused or must keep opening.

use std::collections::HashMap;
use std::time::Duration;

use reqwest::Method;
use serde_json::{Value, json};
use sqlx::Connection;

use crate::app::{Reply, TestApp, cli, eventually, lengths};
use crate::faulty_store::StalledStore;
use crate::jobs::small;

#[tokio::test]
async fn accepted_jobs_finish_after_kill_9() {
    let store = StalledStore::start();
    let mut app = store.app(&["--workers", "1"]);
    let done = app.run(&small("done")).await;
    let before = (app.get(&done).await.ok(), app.get(&format!("{done}/splits")).await.body);
    let unfinished = [app.submit(&store.spec()).await, app.submit(&store.spec()).await];
    store.holds(1).await;
    app.kill();
    store.release();
    app.restart();
    for job in unfinished {
        assert_eq!(app.wait(&job).await["state"], "SUCCEEDED");
        assert_eq!(lengths(&app.get(&format!("{job}/splits")).await.ok()), [100, 100, 50]);
    }
    assert_eq!((app.get(&done).await.ok(), app.get(&format!("{done}/splits")).await.body), before);
}

/// `SPLITPLAN_KILL_ROUNDS` sets the number of rounds.
#[tokio::test]
async fn kill_9_at_random_moments_under_load_loses_and_changes_nothing() {
    let rounds = std::env::var("SPLITPLAN_KILL_ROUNDS").map_or(5, |rounds| rounds.parse().unwrap());
    let (mut app, mut random) = (TestApp::start(), fastrand::Rng::with_seed(1));
    let (mut accepted, mut manifests) = (Vec::new(), HashMap::new());
    for _ in 0..rounds {
        let client = |seed| {
            let (mut random, request) = (fastrand::Rng::with_seed(seed), app.request(Method::POST, "/v1/jobs"));
            tokio::spawn(async move {
                let mut accepted = Vec::new();
                for _ in 0..200 {
                    let count = if random.u8(..10) == 0 { random.usize(500..1500) } else { random.usize(1..20) };
                    let files: Vec<_> = (0..count).map(|n| json!({"path": format!("/{n}"), "length": 150})).collect();
                    let Ok(reply) =
                        request.try_clone().unwrap().json(&json!({"block_size": 100, "files": files})).send().await
                    else {
                        break;
                    };
                    assert_eq!(reply.status(), 202);
                    accepted.push((reply.headers()["location"].to_str().unwrap().to_owned(), count));
                }
                accepted
            })
        };
        let clients: Vec<_> = (0..4).map(|_| client(random.u64(..))).collect();
        for (job, _) in accepted.iter().rev().step_by(7).take(3) {
            let manifest = app.get(&format!("{job}/splits")).await;
            manifests.extend((manifest.status == 200).then(|| (String::clone(job), manifest.body)));
        }
        tokio::time::sleep(Duration::from_millis(random.u64(20..300))).await;
        app.kill();
        for client in clients {
            accepted.extend(client.await.unwrap());
        }
        app.restart();
    }
    for (job, files) in &accepted {
        assert_eq!(app.wait(job).await["summary"]["splits"], 2 * files, "{job}");
        let manifest = app.get(&format!("{job}/splits")).await;
        assert_eq!(lengths(&manifest.ok()), [vec![100; *files], vec![50; *files]].concat());
        assert!(manifests.get(job).is_none_or(|earlier| *earlier == manifest.body));
    }
    assert!(!accepted.is_empty());
    println!("{rounds} rounds: {} jobs accepted, {} manifests compared across kills", accepted.len(), manifests.len());
}

#[tokio::test]
async fn a_job_that_is_running_whenever_the_server_dies_is_given_up() {
    let store = StalledStore::start();
    let mut app = store.app(&["--max-attempts", "3"]);
    let job = app.submit(&store.spec()).await;
    for _ in 0..3 {
        store.holds(1).await;
        app.kill();
        store.holds(0).await;
        app.restart();
    }
    assert_eq!(app.wait(&job).await["error"]["code"], "too_many_attempts");
    app.run(&small("next")).await;
}

#[tokio::test]
async fn sigterm_finishes_running_jobs_and_keeps_queued_ones() {
    let store = StalledStore::start();
    let mut app = store.app(&["--workers", "1"]);
    let running = app.submit(&store.spec()).await;
    store.holds(1).await;
    let queued = app.submit(&store.spec()).await;
    let events = app.request(Method::GET, &format!("{queued}/events")).send().await.unwrap();
    app.send_sigterm();
    assert!(events.text().await.unwrap().contains("PREP"), "those who wait are let go");
    store.release();
    eventually(async || app.log().contains("job ended").then_some(())).await;
    assert!(app.wait_for_exit().success());
    assert_eq!(app.log().matches("job ended").count(), 1);
    app.restart();
    assert_eq!(app.get(&running).await.ok()["state"], "SUCCEEDED");
    assert_eq!(app.wait(&queued).await["state"], "SUCCEEDED");
}

#[tokio::test]
async fn an_orderly_stop_does_not_count_as_an_attempt() {
    let store = StalledStore::start();
    let mut app = store.app(&["--max-attempts", "1", "--drain-timeout", "10ms"]);
    let job = app.submit(&store.spec()).await;
    store.holds(1).await;
    app.send_sigterm();
    assert!(app.wait_for_exit().success());
    store.release();
    app.restart();
    assert_eq!(app.wait(&job).await["state"], "SUCCEEDED");
}

#[tokio::test]
async fn a_full_store_refuses_new_jobs_serves_old_ones_and_recovers() {
    let app = TestApp::with(&["--max-store-size", "1m"]);
    let bulky = |files: u32| json!({"files": (0..files).map(|n| json!({"path": format!("/{n:01000}"), "length": 1})).collect::<Vec<_>>()});
    let old = app.run(&bulky(600)).await;
    assert!(app.post("/v1/jobs", &bulky(600)).await.problem(507, "disk_full").contains("Delete old jobs"));
    assert_eq!(lengths(&app.get(&format!("{old}/splits")).await.ok()).len(), 600);
    app.plan(&bulky(600)).await;
    assert_eq!(Reply::to(app.request(Method::DELETE, &old)).await.status, 204);
    app.run(&bulky(600)).await;
}

fn refusal_to_serve(app: &TestApp) -> String {
    let printed = cli(&app.root, &["serve", "--listen", "127.0.0.1:0", "--data-dir", app.data.to_str().unwrap()], b"");
    assert_eq!(printed.code, 1);
    assert!(printed.err.contains(app.data.to_str().unwrap()), "{printed:?}");
    printed.err
}

#[tokio::test]
async fn a_folder_in_use_or_from_a_newer_version_is_refused_by_name() {
    let mut app = TestApp::start();
    assert!(refusal_to_serve(&app).contains("in use by another splitplan server"));
    app.kill();
    let options = sqlx::sqlite::SqliteConnectOptions::new().filename(app.data.join("splitplan.db"));
    let mut database = sqlx::SqliteConnection::connect_with(&options).await.unwrap();
    let newer = "INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time) VALUES (9999, '', 1, x'00', 0)";
    sqlx::query(newer).execute(&mut database).await.unwrap();
    database.close().await.unwrap();
    assert!(refusal_to_serve(&app).contains("newer splitplan"));
}

/// The base of the storage promise: never rewrite this folder, only add one for each new format.
#[tokio::test]
async fn a_data_folder_of_format_1_opens_whole() {
    let mut app = TestApp::unstarted(&["--retention", "1000years"]);
    std::fs::create_dir(&app.data).unwrap();
    std::fs::write(app.data.join("splitplan.db"), include_bytes!("../data/format-1/splitplan.db")).unwrap();
    app.restart();
    let served: Value = serde_json::from_str(include_str!("../data/format-1/served.json")).unwrap();
    for (path, status) in served["statuses"].as_object().unwrap() {
        let now = app.get(path).await.ok();
        assert!(status.as_object().unwrap().iter().all(|(field, value)| now[field] == *value), "{path}: {now}");
    }
    for (path, bytes) in served["bodies"].as_object().unwrap() {
        assert_eq!(app.get(path).await.body.escape_ascii().to_string(), *bytes, "{path}");
    }
    let queued = served["queued"].as_str().unwrap();
    assert_eq!(app.wait(queued).await["state"], "SUCCEEDED");
    assert_eq!(lengths(&app.get(&format!("{queued}/splits")).await.ok()), [100, 100, 50]);
    let repeat = app
        .request(Method::POST, "/v1/jobs")
        .header("idempotency-key", "kept")
        .body(served["keyed_body"].as_str().unwrap().to_owned());
    assert_eq!(Reply::to(repeat).await.header("location"), served["keyed"]);
}
