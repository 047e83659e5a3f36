//! The job specs that are measured. `scale` multiplies the input.

use std::fmt::Write;
use std::path::Path;

use bytes::Bytes;

pub(crate) const MIB: u64 = 1 << 20;
const BLOCK: u64 = 128 * MIB;
const HOSTS: u32 = 200;
const HOSTS_PER_RACK: u32 = 20;

pub(crate) const COMPARED: [&str; 5] = ["warehouse", "small-files", "huge-file", "combine", "petabyte"];

pub(crate) fn spec(name: &str, scale: u64) -> Bytes {
    spec_with(name, scale, "")
}

/// `fields` are more members of the spec, each ending in a comma.
pub(crate) fn spec_with(name: &str, scale: u64, fields: &str) -> Bytes {
    let mut random = fastrand::Rng::with_seed(1);
    let mut warehouse = |count: u64| -> Vec<String> {
        let file = |n| {
            let length = random.u64(MIB..=640 * MIB);
            located(&mut random, &format!("/warehouse/sales/day={}/part-{n:06}.csv", n / 500), length)
        };
        (0..count).map(file).collect()
    };
    let plain = |path: String, length: u64| format!(r#"{{"path":"{path}","length":{length}}}"#);
    let files = match name {
        "small" => warehouse(10 * scale),
        "warehouse" | "combine" => warehouse(100_000 * scale),
        "small-files" => (0..1_000_000 * scale)
            .map(|n| plain(format!("/logs/h={}/e-{n:07}.json.gz", n / 1000), random.u64(1..=4 * MIB)))
            .collect(),
        "huge-file" => vec![located(&mut random, "/genome/reads.txt", 100_000 * scale * BLOCK)],
        "petabyte" => (0..1024 * scale).map(|n| plain(format!("/lake/part-{n:04}.txt"), (1 << 40) + n)).collect(),
        _ => panic!("there is no workload {name}"),
    };
    let settings = if name == "combine" { r#""planner":"combine","max_size":1073741824,"# } else { "" };
    format!(r#"{{{fields}{settings}"files":[{}]}}"#, files.join(",")).into()
}

/// Each block is on three different hosts.
fn located(random: &mut fastrand::Rng, path: &str, length: u64) -> String {
    let mut json = format!(r#"{{"path":"{path}","length":{length},"blocks":["#);
    for offset in (0..length).step_by(BLOCK as usize) {
        let mut picks = std::iter::repeat_with(|| [(); 3].map(|()| random.u32(..HOSTS)));
        let picks = picks.find(|[a, b, c]| a != b && b != c && a != c).unwrap();
        let hosts = picks.map(|host| format!("\"dn{host:03}.example\"")).join(",");
        let racks = picks.map(|host| format!("\"/rack{}\"", host / HOSTS_PER_RACK)).join(",");
        write!(
            json,
            r#"{{"offset":{offset},"length":{},"hosts":[{hosts}],"racks":[{racks}]}},"#,
            BLOCK.min(length - offset)
        )
        .unwrap();
    }
    json.pop();
    json + "]}"
}

/// 100,000 sparse files in 200 folders.
pub(crate) fn tree(root: &Path) {
    for n in 0..100_000_u64 {
        let folder = root.join(format!("day={}", n / 500));
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::File::create(folder.join(format!("part-{n:06}.csv"))).unwrap().set_len(1 + n * 613).unwrap();
    }
}
