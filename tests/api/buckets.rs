//! Each bucket's own endpoint and identity, and AWS profiles. Every service here is a mock on loopback.

use serde_json::json;

use crate::app::{TestApp, ranges};
use crate::faulty_store::{Fault, FaultyStore, Request};
use crate::stores::{always, spec, whole_listing};

const ROLE: &str = "arn:aws:iam::123456789012:role/reader";

/// A server whose default store is `store`, and for which `other` is STS and every metadata service.
fn app_with(store: &FaultyStore, other: &FaultyStore, config: &str, profiles: &str, env: &[(&str, &str)]) -> TestApp {
    let mut app = TestApp::unstarted(&["--allow", "s3://one", "--allow", "s3://two", "--allow", "s3://three"]);
    let (home, other) = (app.root.to_str().unwrap().to_owned(), format!("http://{}", other.address));
    app.write(".aws/config", profiles.replace("$HOME", &home));
    let config = app.write("config.toml", format!("[s3]\nendpoint = \"http://{}\"\n{config}", store.address));
    app.flags.extend(["--config".into(), config]);
    let services = ["AWS_ENDPOINT_URL_STS", "AWS_METADATA_ENDPOINT", "AWS_EC2_METADATA_SERVICE_ENDPOINT"];
    let all = services.map(|name| (name, &*other)).into_iter().chain([("HOME", &*home)]).chain(env.iter().copied());
    app.env = all.map(|(name, value)| (name.into(), value.into())).collect();
    app.restart();
    app
}

/// Lists a bucket, and returns the last request that `store` got for it.
async fn listed(app: &TestApp, bucket: &str, store: &FaultyStore) -> Request {
    let input = format!("s3://{bucket}/logs");
    assert_eq!(ranges(&app.plan(&spec(&input)).await), whole_listing(&input));
    store.requests().pop().filter(|request| request.path.contains(bucket)).unwrap()
}

/// The key id and the region that a request was signed with.
fn signer(request: &Request) -> (&str, &str) {
    let scope: Vec<_> = request.header("authorization").split_once("Credential=").unwrap().1.split('/').collect();
    (scope[0], scope[2])
}

fn process_output(key_id: &str, expiration: &str) -> String {
    json!({"Version": 1, "AccessKeyId": key_id, "SecretAccessKey": "hunter2", "Expiration": expiration}).to_string()
}

#[tokio::test]
async fn a_bucket_has_its_own_endpoint_region_and_keys() {
    let (store, other) = (FaultyStore::start(), FaultyStore::start());
    let config = format!(
        r#"
        credentials = "static"
        access_key_id = "shared"
        secret_access_key = "s"
        session_token = "shared-token"
        region = "eu-west-1"
        [s3.buckets.two]
        endpoint = "http://{}"
        credentials = "static"
        access_key_id = "own"
        secret_access_key = "s"
        [s3.buckets.three]
        region = "ap-south-1"
        requester_pays = true
        "#,
        other.address
    );
    let app = app_with(&store, &other, &config, "", &[]);
    let requests =
        [listed(&app, "one", &store).await, listed(&app, "two", &other).await, listed(&app, "three", &store).await];
    assert_eq!(
        requests.each_ref().map(signer),
        [("shared", "eu-west-1"), ("own", "eu-west-1"), ("shared", "ap-south-1")]
    );
    assert_eq!(
        requests.each_ref().map(|request| request.header("x-amz-security-token")),
        ["shared-token", "", "shared-token"]
    );
    assert_eq!(requests.each_ref().map(|request| request.header("x-amz-request-payer")), ["", "", "requester"]);
}

#[tokio::test]
async fn a_named_profile_comes_before_the_variables_and_they_before_aws_profile() {
    let (store, other) = (FaultyStore::start(), FaultyStore::start());
    let keys = |name: &str| {
        format!("[profile {name}]\naws_access_key_id = {name}\naws_secret_access_key = s\nregion = eu-west-3\n")
    };
    let (config, profiles) = ("[s3.buckets.two]\nprofile = \"named\"", keys("named") + &keys("selected"));
    let app = app_with(&store, &other, config, &profiles, &[("AWS_PROFILE", "selected")]);
    assert_eq!(signer(&listed(&app, "one", &store).await), ("selected", "eu-west-3"));

    let env = [("AWS_PROFILE", "selected"), ("AWS_ACCESS_KEY_ID", "variable"), ("AWS_SECRET_ACCESS_KEY", "s")];
    let app = app_with(&store, &other, config, &profiles, &env);
    assert_eq!(signer(&listed(&app, "one", &store).await).0, "variable");
    assert_eq!(signer(&listed(&app, "two", &store).await).0, "named");

    let app = app_with(&store, &other, config, &profiles, &[("AWS_SKIP_SIGNATURE", "true")]);
    assert_eq!(signer(&listed(&app, "two", &store).await).0, "named");
}

#[tokio::test]
async fn a_credential_process_runs_again_only_when_its_keys_expire() {
    let (store, other) = (FaultyStore::start(), FaultyStore::start());
    let app = app_with(&store, &other, "", "[default]\ncredential_process = cat $HOME/keys.json", &[]);
    let soon = (chrono::Utc::now() + chrono::TimeDelta::seconds(100)).to_rfc3339();
    for (written, expiration, used) in
        [("first", &*soon, "first"), ("second", "2999-01-01T00:00:00Z", "second"), ("third", &*soon, "second")]
    {
        app.write("keys.json", process_output(written, expiration));
        assert_eq!(signer(&listed(&app, "one", &store).await).0, used);
    }
}

#[tokio::test]
async fn a_role_is_assumed_once_with_its_sources_keys() {
    let (store, sts) = (FaultyStore::start(), FaultyStore::start());
    let keys = "<AccessKeyId>ASIAASSUMEDROLEKEY</AccessKeyId><SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken>";
    let keys = format!("<Credentials>{keys}<Expiration>2999-01-01T00:00:00Z</Expiration></Credentials>");
    let answer = format!("<AssumeRoleResponse><AssumeRoleResult>{keys}</AssumeRoleResult></AssumeRoleResponse>");
    sts.inject(always(Fault::Answer(200, answer), |_| true));
    let profiles = format!(
        "[profile lake]\nrole_arn = {ROLE}\nsource_profile = base\n[profile base]\ncredential_process = cat $HOME/keys.json"
    );
    let app = app_with(&store, &sts, "profile = \"lake\"", &profiles, &[]);
    app.write("keys.json", process_output("source", "2999-01-01T00:00:00Z"));
    let request = listed(&app, "one", &store).await;
    assert_eq!((signer(&request).0, request.header("x-amz-security-token")), ("ASIAASSUMEDROLEKEY", "t"));
    assert_eq!(sts.requests().iter().map(|request| signer(request).0).collect::<Vec<_>>(), ["source"]);
}

#[tokio::test]
async fn a_profile_that_gives_no_keys_says_why_and_asks_no_metadata_service() {
    let (store, metadata) = (FaultyStore::start(), FaultyStore::start());
    let config = "profile = \"absent\"\nbuckets = { two.profile = \"machine\", three.profile = \"broken\" }";
    let profiles = format!(
        "[profile machine]\nrole_arn = {ROLE}\ncredential_source = Ec2InstanceMetadata\n[profile broken]\ncredential_process = echo hunter2"
    );
    let app = app_with(&store, &metadata, config, &profiles, &[]);
    let cases = [
        ("one", 422, "store_not_configured", "`absent`"),
        ("two", 502, "storage_denied", "\"instance\""),
        ("three", 502, "storage_denied", "credential_process"),
    ];
    for (bucket, status, code, words) in cases {
        let detail = app.post("/v1/plan", &spec(&format!("s3://{bucket}/logs"))).await.problem(status, code);
        assert!(detail.contains(words) && !format!("{detail}{}", app.log()).contains("hunter2"), "{detail}");
    }
    assert!(store.requests().is_empty() && metadata.requests().is_empty());
}
