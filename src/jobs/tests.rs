use clap::Parser;

use super::*;
use crate::source::StorageConfig;

#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    settings: JobSettings,
}

const SPEC: &str = r#"{"name": "NAME", "planner": "combine", "max_size": 60, "files": [{"path": "/é", "length": 100,
    "blocks": [{"offset": 0, "length": 100, "hosts": ["a", "b"], "racks": ["/r", "/s"]}]}, {"path": "/b", "length": 500}]}"#;

fn storage() -> Storage {
    Storage::restricted(&[], StorageConfig::default()).unwrap()
}

#[tokio::test]
async fn a_panic_fails_one_job_and_hides_its_cause() {
    let folder = tempfile::tempdir().unwrap();
    let flags = Flags::parse_from(["test", "--workers", "1", "--data-dir", folder.path().to_str().unwrap()]);
    let planning: Planning = |spec, storage, context| match spec.job.name.as_deref() {
        Some("async") => Box::pin(async { panic!("injected") }),
        Some("blocking") => Box::pin(crate::context::blocking(context, |_| panic!("injected"))),
        _ => Box::pin(crate::pipeline::run(spec, storage, context)),
    };
    let jobs = Jobs::open_with(flags.settings, Limits::DEFAULT, storage(), planning).await.unwrap();
    for (name, state) in [("async", State::Failed), ("blocking", State::Failed), ("fine", State::Succeeded)] {
        let id = jobs.submit(SPEC.replace("NAME", name).into(), None, jobs.context()).await.unwrap().id;
        let status = jobs.wait(id, Duration::from_mins(1)).await.unwrap();
        assert_eq!(status.state, state, "{name}");
        assert!(
            status.error.iter().all(|problem| problem.code == Code::Internal && !problem.detail.contains("injected"))
        );
    }
}
