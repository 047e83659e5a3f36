//! The `hive` and `tez` planners beside `mapred`, whose splits they group, and the cost of `combine`'s worst inputs.

use bytes::Bytes;
use serde_json::json;

use crate::server::{Server, download};
use crate::{median_seconds, table, workloads};

async fn seconds(route: &str, spec: &Bytes) -> f64 {
    // Only ten times a workload passes the default limit on bodies.
    let server = Server::start(&["--max-body", "1g"]);
    median_seconds(async || _ = download(server.post(route, spec)).await).await
}

async fn warehouse(scale: u64, fields: &str) -> f64 {
    seconds("/v1/plan?format=ndjson", &workloads::spec_with("warehouse", scale, fields)).await
}

pub(crate) async fn all() {
    table("The warehouse workload under Hive and Tez", &["Planner", "Time", "Against `mapred`"]);
    let mapred = warehouse(1, r#""planner":"mapred","#).await;
    println!("| `mapred` | {mapred:.3} s | 1.00x |");
    let hive = r#""planner":"hive","cores":2000,"#;
    let mut times = Vec::new();
    for (name, fields) in [
        ("`hive`, 2,000 slots", hive),
        ("`hive`, slots assumed", r#""planner":"hive","#),
        ("`tez`, 2,000 slots", r#""planner":"tez","cores":2000,"#),
    ] {
        let time = warehouse(1, fields).await;
        println!("| {name} | {time:.3} s | {:.2}x |", time / mapred);
        times.push(time);
    }
    let tenfold = warehouse(10, hive).await;
    println!("\nTen times the input takes `hive` {tenfold:.2} s, or {:.1} times as long.", tenfold / times[0]);

    table("`combine` on many replicas", &["Request", "Time"]);
    let on_hosts = |number: u64, length: u64, hosts: u64| {
        let hosts: Vec<_> = (0..hosts).map(|host| format!("h{host}")).collect();
        json!({"path": format!("/{number}.txt"), "length": length, "blocks": [{"offset": 0, "length": length, "hosts": hosts}]})
    };
    let fine = json!({"planner": "combine", "max_size": 1, "files": [on_hosts(0, 1_000_000, 1000)]});
    let time = seconds("/v1/plan?limit=0", &fine.to_string().into()).await;
    println!("| One block on 1,000 hosts, cut into 1,000,000 splits | {time:.3} s |");
    // Equal files give 300 tasks or 150, and nothing between.
    let files: Vec<_> = (0..300).map(|number| on_hosts(number, 1 << 20, 100)).collect();
    let unreachable = json!({"planner": "combine", "tasks": 220, "files": files});
    let time = seconds("/v1/tune", &unreachable.to_string().into()).await;
    println!("| Tuning 300 files of 100 replicas for a count that no setting gives | {time:.3} s |");
}
