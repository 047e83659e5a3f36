//! The page at /ui, in headless Chromium.

use std::fmt::Write;
use std::process::Command;

use indexmap::IndexMap;

use crate::server::Server;
use crate::table;

const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");
const FILES: u64 = 100_000;

pub(crate) fn with_a_large_listing() {
    let server = Server::start(&[]);
    let (mut random, mut listing) = (fastrand::Rng::with_seed(1), String::new());
    for file in 0..FILES {
        let (length, day) = (random.u64(1..300 << 20), file / 1000);
        let path = format!("/warehouse/events/day={day:03}/part-{file:06}.txt");
        writeln!(listing, "-rw-r--r--   3 etl hadoop {length:>10} 2026-12-01 09:30 {path}").unwrap();
    }
    let saved = server.folder().join("listing.txt");
    std::fs::write(&saved, &listing).unwrap();

    let mut python = Command::new(format!("{REPOSITORY}/tests/interop/.venv/bin/python"));
    python.arg(format!("{REPOSITORY}/benches/speed/page.py")).arg(&server.url).arg(saved);
    let output = python.env("PYTHONPATH", format!("{REPOSITORY}/tests/interop")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let seconds: IndexMap<String, [f64; 2]> = serde_json::from_slice(&output.stdout).unwrap();

    let title = format!("The page, with a pasted listing of 100,000 files ({} MiB)", listing.len() >> 20);
    table(&title, &["Until the plan shows, after", "Median", "Slowest"]);
    for (name, [median, slowest]) in seconds {
        let step = if name == "paste" { "Copying and pasting".into() } else { format!("A new size, under `{name}`") };
        println!("| {step} | {median:.2} s | {slowest:.2} s |");
    }
}
