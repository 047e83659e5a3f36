//! Durable submissions on SQLite and on PostgreSQL, while the same server runs the jobs.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::load::{post_script, wrk};
use crate::server::{Server, json};
use crate::{table, workloads};

pub(crate) async fn on_both_databases() {
    table(
        "Durable submissions of small, over 64 connections",
        &["Store", "Each second", "Share of SQLite", "Queue empty after"],
    );
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let mut postgres = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/interop/postgres-bench"));
    let mut postgres = postgres.arg(folder.path()).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut url = String::new();
    BufReader::new(postgres.stdout.take().unwrap()).read_line(&mut url).unwrap();

    let mut on_sqlite = None;
    for (name, flags) in [("SQLite", &[][..]), ("PostgreSQL", &["--database-url", url.trim()])] {
        let server = Server::start(flags);
        let rate = wrk(&server, "/v1/jobs", &post_script(&workloads::spec("small", 1)));
        let ended = Instant::now();
        while json(server.get("/v1/jobs?state=PREP&limit=1")).await["jobs"][0].is_object() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        let share = 100.0 * rate / *on_sqlite.get_or_insert(rate);
        println!("| {name} | {rate:.0} | {share:.0}% | {} ms |", ended.elapsed().as_millis());
    }
    // Waiting closes its input, which stops it.
    postgres.wait().unwrap();
}
