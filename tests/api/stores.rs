//! A store that misbehaves ends in the right plan or a clear failure, and gives no secret away.

use reqwest::Method;
use serde_json::{Value, json};

use crate::app::{Reply, TestApp, eventually, ranges, warning_codes};
use crate::faulty_store::{CONTENT, Fault, FaultyStore, NAMES, Request};

pub(crate) const S3: &str = "s3://bucket/logs";
pub(crate) const HDFS: &str = "hdfs://prod/logs";
const SECRET: &str = "hunter2";

/// A server whose bucket is the first of `stores`, and whose NameNodes are all of them.
pub(crate) fn app_over(stores: &[&FaultyStore], timeout: &str) -> TestApp {
    app_tuned(stores, &format!("retries = 2, timeout = \"{timeout}\""))
}

/// `tuning` is the inside of the `[storage]` table.
pub(crate) fn app_tuned(stores: &[&FaultyStore], tuning: &str) -> TestApp {
    let mut app = TestApp::unstarted(&["--allow", S3, "--allow", HDFS]);
    let addresses: Vec<_> = stores.iter().map(|store| format!("http://{}", store.address)).collect();
    let token = app.write("token", format!("token-{SECRET}\n"));
    let config = format!(
        r#"
        storage = {{ {tuning} }}
        hdfs.prod = {{ namenodes = {addresses:?}, delegation_token_file = "{token}" }}
        s3 = {{ credentials = "static", endpoint = {:?}, access_key_id = "id-{SECRET}", secret_access_key = "{SECRET}" }}
        "#,
        addresses[0]
    );
    let config = app.write("config.toml", config);
    app.flags.extend(["--config".into(), config]);
    app.restart();
    app
}

pub(crate) fn spec(input: &str) -> Value {
    json!({"inputs": [input]})
}

pub(crate) fn whole_listing(input: &str) -> [(String, u64, u64); 3] {
    NAMES.map(|name| (format!("{input}/{name}"), 0, CONTENT.len() as u64))
}

fn transient_faults() -> [Fault; 5] {
    [
        Fault::Answer(500, String::new()),
        Fault::Answer(503, "Slow down".into()),
        Fault::Stall,
        Fault::HangUp,
        Fault::CutBody,
    ]
}

fn once(fault: Fault, when: fn(&Request) -> bool) -> impl FnMut(&Request) -> Option<Fault> {
    let mut fault = Some(fault);
    move |request| fault.take_if(|_| when(request))
}

pub(crate) fn always(fault: Fault, when: fn(&Request) -> bool) -> impl FnMut(&Request) -> Option<Fault> {
    move |request| when(request).then(|| fault.clone())
}

/// Runs a job that must fail with `code`, and returns the detail.
pub(crate) async fn failure(app: &TestApp, store: &FaultyStore, input: &str, code: &str) -> String {
    let job = app.submit(&spec(input)).await;
    let status = app.wait(&job).await;
    assert_eq!((&status["state"], &status["error"]["code"]), (&json!("FAILED"), &json!(code)), "{status}");
    app.get(&format!("{job}/splits")).await.problem(409, "job_not_succeeded");
    let told = format!("{status}{}", app.log());
    assert!(!told.contains(SECRET) && !told.contains(&store.address), "{told}");
    let detail = status["error"]["detail"].as_str().unwrap();
    assert!(detail.contains(input), "{detail}");
    detail.into()
}

#[tokio::test]
async fn a_transient_fault_leaves_the_plan_whole() {
    let store = FaultyStore::start();
    let app = app_over(&[&store], "1s");
    for input in [S3, HDFS] {
        for fault in transient_faults() {
            store.inject(once(fault.clone(), Request::is_later_page));
            assert_eq!(ranges(&app.plan(&spec(input)).await), whole_listing(input), "{fault:?}");
        }
    }
}

#[tokio::test]
async fn a_permanent_fault_on_a_later_page_fails_the_job() {
    let store = FaultyStore::start();
    let app = app_over(&[&store], "500ms");
    let proxy_page = Fault::Answer(200, "<html><body>Please sign in</body></html>".into());
    let causes = ["500", "503", "in time", "connection", "end of file", "answer"];
    for input in [S3, HDFS] {
        for (fault, cause) in transient_faults().into_iter().chain([proxy_page.clone()]).zip(causes) {
            store.inject(always(fault, Request::is_later_page));
            let detail = failure(&app, &store, input, "storage_failed").await;
            assert!(detail.contains(cause), "{detail}");
            assert!(store.requests().iter().filter(|request| request.is_later_page()).count() <= 3);
        }
    }
}

#[tokio::test]
async fn a_listing_that_cannot_go_on_is_not_taken_for_the_whole() {
    let store = FaultyStore::start();
    let app = app_over(&[&store], "60s");
    let truncated = "<ListBucketResult><IsTruncated>true</IsTruncated></ListBucketResult>";
    let stuck = r#"{"DirectoryListing":{"partialListing":{"FileStatuses":{"FileStatus":[]}},"remainingEntries":5}}"#;
    for (input, status, body) in [(S3, 200, truncated), (S3, 404, ""), (HDFS, 200, stuck), (HDFS, 404, "")] {
        store.inject(always(Fault::Answer(status, body.into()), Request::is_later_page));
        failure(&app, &store, input, "storage_failed").await;
    }
    store.inject(always(Fault::remote_exception(404, "FileNotFoundException", ""), Request::is_later_page));
    failure(&app, &store, HDFS, "input_not_found").await;
}

#[tokio::test]
async fn a_refusal_that_echoes_the_credentials_is_not_passed_on() {
    let store = FaultyStore::start();
    let app = app_over(&[&store], "60s");
    let body = format!("<Error><Code>InvalidAccessKeyId</Code><AWSAccessKeyId>id-{SECRET}</AWSAccessKeyId></Error>");
    store.inject(always(Fault::Answer(403, body), Request::is_later_page));
    assert!(failure(&app, &store, S3, "storage_denied").await.contains("InvalidAccessKeyId"));

    let message = format!("token-{SECRET} is expired at {}", store.address);
    store.inject(always(Fault::remote_exception(403, "InvalidToken", &message), |_| true));
    assert!(failure(&app, &store, HDFS, "storage_denied").await.contains("is expired"));
    assert_eq!(store.requests()[0].query["delegation"], format!("token-{SECRET}"));
}

#[tokio::test]
async fn a_standby_namenode_is_skipped_and_remembered() {
    let (first, second) = (FaultyStore::start(), FaultyStore::start());
    let standby = || always(Fault::remote_exception(403, "StandbyException", "READ is not supported"), |_| true);
    let app = app_over(&[&first, &second], "60s");
    first.inject(standby());
    let manifest = app.plan(&spec(HDFS)).await;
    assert_eq!(ranges(&manifest), whole_listing(HDFS));
    assert_eq!(manifest["splits"][0]["hosts"], json!(["dn1", "dn2"]));
    assert_eq!(manifest["splits"][0]["cached_hosts"], json!(["dn2"]));
    assert_eq!(first.requests().len(), 1);

    first.inject(|_| None);
    second.inject(always(Fault::HangUp, Request::is_later_page));
    assert_eq!(ranges(&app.plan(&spec(HDFS)).await), whole_listing(HDFS));

    first.inject(standby());
    second.inject(standby());
    assert!(failure(&app, &first, HDFS, "storage_failed").await.contains("standby"));
}

#[tokio::test]
async fn a_gateway_without_block_locations_gives_a_warning() {
    let store = FaultyStore::start();
    let app = app_over(&[&store], "60s");
    let unknown = |op: &str| Fault::remote_exception(400, "ParamException", &format!("Invalid Operation [{op}]"));
    store.inject(move |request| request.op().contains("LOCATIONS").then(|| unknown(request.op())));
    let manifest = app.plan(&spec(HDFS)).await;
    assert_eq!(ranges(&manifest), whole_listing(HDFS));
    assert!(warning_codes(&manifest).contains(&"locations_unavailable"));
}

#[tokio::test]
async fn a_kill_stops_a_listing_that_is_waiting_on_the_store() {
    let store = FaultyStore::start();
    // Only the kill can end the wait.
    let app = app_over(&[&store], "1h");
    store.inject(always(Fault::Stall, Request::is_later_page));
    for input in [S3, HDFS] {
        let job = app.submit(&spec(input)).await;
        eventually(async || (store.stalled() == 1).then_some(())).await;
        let status = app.get(&job).await.ok();
        assert_eq!(status["phase"], "listing");
        assert_eq!((&status["counters"]["files"], &status["counters"]["directories"]), (&json!(1), &json!(1)));
        Reply::to(app.request(Method::POST, &format!("{job}/kill"))).await;
        assert_eq!(app.wait(&job).await["state"], "KILLED");
        eventually(async || (store.stalled() == 0).then_some(())).await;
    }
}

pub(crate) async fn data_route(app: &TestApp, input: &str) -> String {
    let job = app.run(&json!({"inputs": [input], "records": {"format": "lines"}})).await;
    format!("{job}/splits/0/ranges/0/data")
}

#[tokio::test]
async fn a_read_goes_on_where_it_broke_off() {
    let store = FaultyStore::start();
    let app = app_over(&[&store], "1s");
    for input in [S3, HDFS] {
        let data = data_route(&app, input).await;
        for fault in transient_faults() {
            store.inject(once(fault.clone(), Request::is_read));
            assert_eq!(app.get(&data).await.text(), CONTENT, "{input} {fault:?}");
        }
    }
}

#[tokio::test]
async fn a_read_follows_one_redirect_and_only_to_a_datanode() {
    let (namenode, other) = (FaultyStore::start(), FaultyStore::start());
    let app = app_over(&[&namenode], "60s");
    let data = data_route(&app, HDFS).await;
    let datanode = format!("http://{}/webhdfs/v1/logs/a?op=OPEN&offset=0&length={}", other.address, CONTENT.len());

    namenode.inject(always(Fault::Redirect(format!("http://{}/admin", other.address)), Request::is_read));
    app.get(&data).await.problem(502, "storage_failed");
    namenode.inject(always(Fault::Redirect(datanode.clone()), |_| true));
    app.post("/v1/plan", &spec(HDFS)).await.problem(502, "storage_failed");
    assert!(other.requests().is_empty());

    namenode.inject(always(Fault::Redirect(datanode.clone()), Request::is_read));
    assert_eq!(app.get(&data).await.text(), CONTENT);
    other.inject(always(Fault::Redirect(datanode), |_| true));
    app.get(&data).await.problem(502, "storage_failed");
    assert_eq!(other.requests().len(), 1);
}

#[tokio::test]
async fn a_job_cannot_choose_an_endpoint_or_leave_its_prefix() {
    let (store, other) = (FaultyStore::start(), FaultyStore::start());
    let app = app_over(&[&store], "60s");
    let conf = json!({"fs.s3a.endpoint": format!("http://{}", other.address), "fs.s3a.secret.key": "from-the-job"});
    let manifest = app.plan(&json!({"inputs": ["s3a://bucket/logs/*"], "conf": conf})).await;
    assert_eq!(ranges(&manifest), whole_listing("s3a://bucket/logs"));

    store.inject(|_| None);
    let elsewhere = format!("webhdfs://{}/logs", other.address);
    for input in ["s3://bucket/logs2", "s3://bucket/logs*", "s3://bucket2/logs", "hdfs://prod/logs/../x", &elsewhere] {
        app.post("/v1/jobs", &spec(input)).await.problem(403, "path_not_allowed");
    }
    assert!(store.requests().is_empty() && other.requests().is_empty());
}

#[tokio::test]
async fn a_glob_asks_the_store_only_for_its_literal_prefix() {
    let store = FaultyStore::start();
    let app = app_over(&[&store], "60s");
    assert_eq!(ranges(&app.plan(&spec(&format!("{S3}/b*"))).await), whole_listing(S3)[1..2]);
    assert!(store.requests().iter().all(|request| request.query["prefix"] == "logs/b"));
}

#[tokio::test]
async fn without_credentials_no_metadata_service_is_asked() {
    let mock = FaultyStore::start();
    let url = format!("http://{}", mock.address);
    let inputs = [S3, "gs://bucket/logs", "abfss://logs@lake.dfs.core.windows.net/x", HDFS];
    let mut app = TestApp::unstarted(&inputs.map(|input| ["--allow", input]).concat());
    // Should the guard ever fail, each store and each metadata service is this mock.
    let urls = ["AWS_METADATA_ENDPOINT", "IDENTITY_ENDPOINT"].map(|name| (name.to_owned(), url.clone()));
    let hosts = ["GCE_METADATA_HOST", "GCE_METADATA_IP"].map(|name| (name.to_owned(), mock.address.clone()));
    app.env = [urls, hosts].concat();
    app.env.push(("HOME".into(), app.root.to_str().unwrap().into()));
    let config = ["s3", "gcs", "azure"].map(|store| format!("{store}.endpoint = {url:?}\n")).concat();
    let config = app.write("config.toml", config);
    app.flags.extend(["--config".into(), config]);
    app.restart();
    for input in inputs {
        assert!(app.post("/v1/plan", &spec(input)).await.problem(422, "store_not_configured").contains("--config"));
    }
    assert!(mock.requests().is_empty());
}
