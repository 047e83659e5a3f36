//! One suite for both databases. `cargo test` runs it on SQLite, and `tests/interop` runs it again
//! with `SPLITPLAN_TEST_DATABASE_URL` naming a PostgreSQL, where each test gets a schema of its own.

use std::collections::HashSet;
use std::time::Duration;

use bytes::Bytes;
use futures::future::join_all;
use sqlx::{AssertSqlSafe, Connection, PgConnection};
use tempfile::TempDir;

use super::*;
use crate::context::{Counters, Phase};
use crate::model::Extent;

const HOUR: Duration = Duration::from_hours(1);
const ROOMY: QueueLimits = QueueLimits { total: 10_000, per_owner: 10_000 };

/// Two servers' views of one empty store. On SQLite, which takes one server, they are the same.
async fn stores() -> (Arc<Store>, Arc<Store>, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let Ok(url) = std::env::var("SPLITPLAN_TEST_DATABASE_URL") else {
        let address = Address::Folder { path: folder.path().into(), max_bytes: None };
        let store = Arc::new(Store::open(&address).await.unwrap());
        return (store.clone(), store, folder);
    };
    let schema = format!("test_{}", Uuid::new_v4().simple());
    let mut connection = PgConnection::connect(&url).await.unwrap();
    sqlx::query(AssertSqlSafe(format!("CREATE SCHEMA {schema}"))).execute(&mut connection).await.unwrap();
    let address = Address::Url(format!("{url}?options[search_path]={schema}"));
    // At once, as replicas start: both find the schema empty.
    let (first, second) = tokio::try_join!(Store::open(&address), Store::open(&address)).unwrap();
    assert!(first.is_shared());
    (Arc::new(first), Arc::new(second), folder)
}

fn job(owner: &str) -> NewJob {
    let status = Status::queued(Uuid::now_v7(), owner.into(), now());
    NewJob { status, lane: Lane::Small, key: None, spec: Bytes::from_static(b"{}"), limits: ROOMY }
}

/// The job's id, if it was stored.
async fn submit(store: &Store, job: NewJob) -> Result<Option<Uuid>> {
    let id = job.status.id;
    Ok(store.write(Write::Submit(Box::new(job))).await?.changed.then_some(id))
}

async fn claim(store: &Store, lane: Lane, most: u64, lease: Duration) -> Vec<ClaimedJob> {
    store.write(Write::Claim { lane, most, lease }).await.unwrap().claimed
}

async fn submit_and_claim(store: &Store, job: NewJob, lease: Duration) -> Claim {
    submit(store, job).await.unwrap();
    claim(store, Lane::Small, 1, lease).await[0].claim
}

/// Whether the job ended by this call.
async fn finish(store: &Store, by: Finisher, sections: &'static [u8], blob: Vec<u8>) -> bool {
    let outcome = match by {
        Finisher::Worker(_) => Outcome::default(),
        Finisher::Kill(_) => Outcome::failed(Error::killed(), Counters::default()),
    };
    let plan = EncodedPlan { sections: sections.into(), blob: blob.into() };
    store.write(Write::Finish(Box::new(Finish { by, at: now(), outcome, plan }))).await.unwrap().changed
}

async fn renew(store: &Store, claim: Claim, progress: Progress) -> bool {
    store.write(Write::Renew { claim, lease: HOUR, progress }).await.unwrap().changed
}

/// Lets a lease of no length end.
async fn requeue_expired(store: &Store) {
    tokio::time::sleep(Duration::from_millis(5)).await;
    store.write(Write::Requeue { all: false }).await.unwrap();
}

#[tokio::test]
async fn a_job_is_queued_claimed_finished_and_deleted() {
    let (a, b, _folder) = stores().await;
    let id = submit(&a, job("ann")).await.unwrap().unwrap();
    assert_eq!(b.status(id).await.unwrap().state, State::Prep);
    assert!(claim(&b, Lane::Large, 5, HOUR).await.is_empty(), "it waits in another lane");
    let claimed = claim(&b, Lane::Small, 5, HOUR).await.pop().unwrap();
    assert_eq!((&*claimed.status.owner, claimed.deaths, claimed.spec.as_deref()), ("ann", 0, Some(&b"{}"[..])));

    let progress = Progress { phase: Phase::Listing, counters: Counters { files: 7, ..Counters::default() } };
    assert!(renew(&b, claimed.claim, progress).await);
    let status = a.status(id).await.unwrap();
    assert_eq!((status.state, status.phase, status.counters.files), (State::Running, Phase::Listing, 7));
    assert!(!a.write(Write::Delete(id)).await.unwrap().changed, "it has not ended");

    assert!(finish(&b, Finisher::Worker(claimed.claim), b"plan", Vec::new()).await);
    assert_eq!(a.counts().await.unwrap().map(|(_, count)| count), [0, 0, 1, 0, 0]);
    assert_eq!(a.bytes(id, Kind::Plan, 0).await.unwrap(), b"plan");
    assert_eq!(a.ended_before(now() + HOUR).await.unwrap(), [id]);
    assert!(a.ended_before(now() - HOUR).await.unwrap().is_empty());
    assert!(a.write(Write::Delete(id)).await.unwrap().changed);
    assert_eq!(b.status(id).await.unwrap_err().code, Code::JobNotFound);
    assert_eq!(b.size_of(id, Kind::Plan).await, Ok(0));
    assert!(a.size().await.unwrap() > 0);
    a.shrink().await.unwrap();
    a.check_ready().await.unwrap();
}

#[tokio::test]
async fn each_job_is_claimed_once_and_the_oldest_first() {
    let (a, b, _folder) = stores().await;
    let ids: Vec<_> =
        join_all((0..200).map(|_| submit(&a, job("ann")))).await.into_iter().flatten().flatten().collect();
    let first: Vec<_> = claim(&b, Lane::Small, 3, HOUR).await.iter().map(|job| job.claim.id).collect();
    assert_eq!(first, ids[..3]);
    let racing = join_all([&a, &b].repeat(40).into_iter().map(|store| claim(store, Lane::Small, 4, HOUR))).await;
    assert!(racing.iter().all(|claimed| claimed.len() <= 4));
    let mut rest: Vec<_> = racing.iter().flatten().map(|job| job.claim.id).collect();
    rest.sort();
    assert_eq!(rest, ids[3..]);
}

#[tokio::test]
async fn a_server_that_was_only_paused_cannot_end_a_job_that_was_taken_over() {
    let (a, b, _folder) = stores().await;
    let alive = submit_and_claim(&a, job("ann"), HOUR).await;
    let paused = submit_and_claim(&a, job("ann"), Duration::ZERO).await;
    requeue_expired(&b).await;
    let taken = claim(&b, Lane::Small, 5, HOUR).await;
    assert_eq!(taken.iter().map(|job| (job.claim.id, job.deaths)).collect::<Vec<_>>(), [(paused.id, 1)]);

    assert!(renew(&a, alive, Progress::default()).await);
    assert!(!renew(&a, paused, Progress::default()).await);
    assert!(!a.write(Write::Release(paused)).await.unwrap().changed);
    assert!(!finish(&a, Finisher::Worker(paused), b"stale", Vec::new()).await);
    assert!(finish(&b, Finisher::Worker(taken[0].claim), b"fresh", Vec::new()).await);
    assert!(!finish(&b, Finisher::Worker(taken[0].claim), b"again", Vec::new()).await);
    assert!(!finish(&a, Finisher::Kill(paused.id), b"", Vec::new()).await);
    assert_eq!(a.bytes(paused.id, Kind::Plan, 0).await.unwrap(), b"fresh");
}

#[tokio::test]
async fn a_kill_needs_no_claim_and_voids_the_worker() {
    let (a, b, _folder) = stores().await;
    let claim = submit_and_claim(&a, job("ann"), HOUR).await;
    assert!(finish(&b, Finisher::Kill(claim.id), b"", Vec::new()).await);
    assert!(!renew(&a, claim, Progress::default()).await);
    assert!(!finish(&a, Finisher::Worker(claim), b"late", Vec::new()).await);
    assert_eq!(a.status(claim.id).await.unwrap().state, State::Killed);
}

#[tokio::test]
async fn a_release_is_no_death_and_two_deaths_make_a_suspect() {
    let (a, _, _folder) = stores().await;
    let released = submit_and_claim(&a, job("ann"), HOUR).await;
    assert!(a.write(Write::Release(released)).await.unwrap().changed);
    for deaths in [0, 1] {
        assert_eq!(claim(&a, Lane::Small, 1, HOUR).await[0].deaths, deaths);
        a.write(Write::Requeue { all: true }).await.unwrap();
    }
    assert!(claim(&a, Lane::Small, 1, HOUR).await.is_empty());
    assert_eq!(claim(&a, Lane::Suspect, 1, HOUR).await[0].deaths, 2);
}

#[tokio::test]
async fn a_key_gives_each_owner_one_job() {
    let (a, b, _folder) = stores().await;
    let keyed = |owner| NewJob { key: Some(IdempotencyKey { key: "k".into(), spec_sha256: "d".into() }), ..job(owner) };
    let racing = join_all([&a, &b].repeat(10).into_iter().map(|store| submit(store, keyed("ann")))).await;
    let stored: Vec<_> = racing.into_iter().filter_map(Result::unwrap).collect();
    let (status, digest) = b.by_key("ann", "k").await.unwrap().unwrap();
    assert_eq!((stored, &*digest), (vec![status.id], "d"));
    assert!(b.by_key("bob", "k").await.unwrap().is_none());
    assert!(submit(&b, keyed("bob")).await.unwrap().is_some());
}

#[tokio::test]
async fn the_queue_has_a_limit_for_all_and_one_for_each_owner() {
    let (a, b, _folder) = stores().await;
    let limited = |owner| NewJob { limits: QueueLimits { total: 3, per_owner: 2 }, ..job(owner) };
    let burst = join_all((0..5).map(|_| submit(&a, limited("ann")))).await;
    assert_eq!(burst.iter().flatten().count(), 2);
    assert!(submit(&b, limited("ann")).await.unwrap_err().detail.contains("--max-queue-per-owner."));
    let bobs = submit(&b, limited("bob")).await.unwrap().unwrap();
    assert!(submit(&a, limited("eve")).await.unwrap_err().detail.contains("--max-queue."));
    finish(&b, Finisher::Kill(bobs), b"", Vec::new()).await;
    assert!(submit(&a, limited("eve")).await.unwrap().is_some());
}

#[tokio::test]
async fn the_list_is_filtered_with_names_taken_literally() {
    let (a, _, _folder) = stores().await;
    let start = now();
    for (hours, owner, name) in [(0, "ann", Some("50% é")), (1, "bob", Some("a_b'\0")), (2, "ann", None)] {
        let mut job = job(owner);
        (job.status.name, job.status.submitted_at) = (name.map(String::from), start + HOUR * hours);
        job.status.input = Some(hours.to_string());
        submit(&a, job).await.unwrap();
    }
    let all = JobFilter::default;
    let named = |part: &str| JobFilter { name: Some(part.into()), ..all() };
    for (filter, expected) in [
        (all(), "210"),
        (named(""), "210"),
        (named("%"), "0"),
        (named("_"), "1"),
        (named("é"), "0"),
        (named("b'"), "1"),
        (named("A"), ""),
        (JobFilter { owner: Some("ann".into()), state: Some(State::Prep), ..all() }, "20"),
        (JobFilter { since: Some(start + HOUR), ..all() }, "21"),
        (JobFilter { since: Some(start + HOUR + Duration::from_nanos(1)), ..all() }, "2"),
        (JobFilter { until: Some(start + HOUR), ..all() }, "10"),
    ] {
        let listed: String = a.list(&filter, 0, 10).await.unwrap().into_iter().filter_map(|job| job.input).collect();
        assert_eq!(listed, expected, "{filter:?}");
    }
    assert_eq!(a.list(&all(), 1, 1).await.unwrap()[0].owner, "bob");
    assert!(a.list(&all(), u64::MAX, 1).await.unwrap().is_empty());
}

#[tokio::test]
async fn a_large_spec_comes_in_parts_and_is_not_kept() {
    let (a, b, _folder) = stores().await;
    for (size, kept) in [(KEPT_SPEC_BYTES, KEPT_SPEC_BYTES), (KEPT_SPEC_BYTES + 1, 0), (5 << 20, 0)] {
        let spec: Bytes = b"0123456".repeat(size as usize / 7 + 1)[..size as usize].to_vec().into();
        let claim = submit_and_claim(&a, NewJob { spec: spec.clone(), ..job("ann") }, HOUR).await;
        assert!(b.bytes(claim.id, Kind::Spec, size).await.unwrap() == spec);
        finish(&a, Finisher::Worker(claim), b"plan", Vec::new()).await;
        assert_eq!(b.size_of(claim.id, Kind::Spec).await, Ok(kept));
    }
}

#[tokio::test]
async fn any_stretches_of_a_blob_can_be_read() {
    let (a, b, _folder) = stores().await;
    let mut random = fastrand::Rng::with_seed(1);
    let mut bytes = vec![0; 700_000];
    random.fill(&mut bytes);
    let claim = submit_and_claim(&a, job("ann"), HOUR).await;
    finish(&a, Finisher::Worker(claim), b"plan", bytes.clone()).await;
    let (blob, edges) = (b.blob(claim.id), [0, 1, 131_071, 131_072, 131_073, 262_144, 400_000, 699_999, 700_000]);
    for _ in 0..30 {
        let mut stretch = || {
            let [from, to] = [(); 2].map(|()| random.choice(edges).unwrap());
            from.min(to)..from.max(to)
        };
        let stretches = [stretch(), stretch(), stretch()];
        let extents = stretches
            .clone()
            .map(|at: std::ops::Range<usize>| Extent { offset: at.start as u64, length: at.len() as u64 });
        assert!(blob.read(&extents).await.unwrap() == stretches.map(|at| &bytes[at]), "{extents:?}");
    }
    a.write(Write::Delete(claim.id)).await.unwrap();
    assert_eq!(blob.read(&[Extent { offset: 0, length: 1 }]).await.unwrap_err().code, Code::JobNotFound);
}

#[tokio::test]
async fn one_server_wakes_another() {
    let (a, b, _folder) = stores().await;
    // The first round can be woken by the listener's start. The second only by its events.
    for _ in 0..2 {
        let id = submit(&a, job("ann")).await.unwrap().unwrap();
        tokio::time::timeout(Duration::from_secs(30), b.queued(Lane::Small)).await.unwrap();
        let mut watch = b.watch(id);
        finish(&a, Finisher::Kill(id), b"", Vec::new()).await;
        tokio::time::timeout(Duration::from_secs(30), watch.changed()).await.unwrap();
    }
}

#[tokio::test]
async fn servers_agree_on_a_secret() {
    let (a, b, _folder) = stores().await;
    let secrets = join_all([a.secret("key", b"a"), b.secret("key", b"b"), a.secret("key", b"c")]).await;
    assert_eq!(secrets.into_iter().map(Result::unwrap).collect::<HashSet<_>>().len(), 1);
}
