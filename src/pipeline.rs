//! One job from spec to plan, in the order of `JobSubmitter.submitJobInternal`: check the output,
//! list, split, check the number of maps. The command line and the server both come through here.

use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;

use crate::advice::{self, Tuned};
use crate::model::{Phase, Plan, Result, Watch};
use crate::planner::{self, Planned};
use crate::records;
use crate::source::{Listed, Storage};
use crate::spec::{Job, Spec, SpecInput, body_text};

/// The body, the files read from it and their splits, at their peak.
pub(crate) const MEMORY_PER_SPEC_BYTE: u64 = 4;

/// Whether one pass over `body` is quick enough for an async thread.
pub(crate) fn is_small(body: &[u8]) -> bool {
    body.len() <= 32 << 10
}

/// Reads a spec from a request's body.
pub(crate) async fn parse(body: Bytes, watch: &Arc<Watch>) -> Result<Spec> {
    // A few bytes of braces can stand for thousands of patterns.
    let is_quick = is_small(&body) && memchr::memmem::find(&body, b"input").is_none();
    compute(is_quick, watch, move |watch| Spec::parse(&body_text(&body)?, &watch.limits)).await
}

/// Plans `spec`. Dropping the future stops the work.
pub(crate) async fn run(spec: Spec, storage: &Storage, watch: &Arc<Watch>) -> Result<Plan> {
    let (is_quick, started, name) = (spec.is_trivial(), Instant::now(), spec.job.kind().name());
    let (job, listed) = gather(spec, storage, watch).await?;
    let plan = split(job, listed, is_quick, storage, watch).await?;
    metrics::histogram!("splitplan_planning_seconds", "planner" => name).record(started.elapsed());
    Ok(plan)
}

/// Lists once, searches for the settings that give the spec's `tasks`, and plans with them.
pub(crate) async fn tune(spec: Spec, storage: &Storage, watch: &Arc<Watch>) -> Result<Tuned> {
    advice::wanted_tasks(&spec.job)?;
    let (mut job, listed) = gather(spec, storage, watch).await?;
    let lines = match job.planner()?.lines_per_split() {
        Some(_) => records::line_counts(&listed.files, storage, watch).await?,
        None => Vec::new(),
    };
    let search = move |watch: &Watch| Ok((advice::search(&mut job, &listed.files, &lines, watch)?, job, listed));
    let (proposal, job, listed) = blocking(watch, search).await?;
    let plan = split(job, listed, false, storage, watch).await?;
    blocking(watch, move |_| Ok(proposal.confirmed_by(plan))).await
}

/// The steps after listing.
async fn split(job: Job, listed: Listed, is_quick: bool, storage: &Storage, watch: &Arc<Watch>) -> Result<Plan> {
    watch.enter(Phase::Splitting);
    let planner = job.planner()?;
    let line_groups = match planner.lines_per_split() {
        Some(lines) => records::line_groups(&listed.files, lines, storage, watch).await?,
        None => Vec::new(),
    };
    let (job, mut plan) = compute(is_quick, watch, move |watch| {
        let cut = planner.plan(planner::Input { files: &listed.files, line_groups: &line_groups, watch })?;
        let plan = assemble(&job, listed, cut);
        Ok((job, plan))
    })
    .await?;

    if let Some(format) = &job.records {
        watch.enter(Phase::Aligning);
        plan = records::align(plan, format, storage, watch).await?;
    }
    compute(is_quick, watch, move |watch| finish(&job, plan, watch)).await
}

/// The steps before splitting: the job's files, each marked as splittable or not.
pub(crate) async fn gather(spec: Spec, storage: &Storage, watch: &Arc<Watch>) -> Result<(Job, Listed)> {
    let is_quick = spec.is_trivial();
    let Spec { job, input } = spec;
    if let Some(output) = &job.output {
        watch.enter(Phase::CheckingOutput);
        storage.check_output(output, watch).await.map_err(|error| error.at("output"))?;
    }
    watch.enter(Phase::Listing);
    let mut listed = match input {
        SpecInput::Described(listed) => *listed,
        SpecInput::Stored(inputs) => storage.list(&inputs, &job.list_rules()?, watch).await?,
    };
    watch.set_files(listed.files.len() as u64);
    compute(is_quick, watch, move |_| job.mark_whole(&mut listed.files).map(|()| (job, listed))).await
}

fn assemble(job: &Job, listed: Listed, planned: Planned) -> Plan {
    let Listed { files, mut skipped, mut warnings } = listed;
    skipped.merge(planned.skipped);
    warnings.extend(planned.warnings.into_iter().chain(job.value_warnings()));
    Plan {
        name: job.name.clone(),
        planner: job.kind().name().into(),
        files,
        splits: planned.splits,
        alignment: None,
        staging: None,
        warnings,
        decisions: planned.decisions,
        settings: job.settings(),
        skipped,
    }
}

/// Limits on the count apply last, since aligning can lower it.
fn finish(job: &Job, mut plan: Plan, watch: &Watch) -> Result<Plan> {
    let splits = plan.splits.count();
    job.check_max_maps(splits)?;
    watch.limits.check_splits(splits)?;
    watch.set_splits(splits);
    if plan.alignment.is_none() {
        plan.staging = job.staging(splits)?;
    }
    plan.warnings.extend(advice::warnings(job, &plan));
    Ok(plan)
}

/// [`blocking`], unless the work `is_quick`: quicker than a hand-over to another thread.
pub(crate) async fn compute<T: Send + 'static>(
    is_quick: bool,
    watch: &Arc<Watch>,
    work: impl FnOnce(&Watch) -> Result<T> + Send + 'static,
) -> Result<T> {
    if is_quick { work(watch) } else { blocking(watch, work).await }
}

/// Runs CPU work off the async threads. If the caller stops waiting, `watch` is cancelled.
pub(crate) async fn blocking<T: Send + 'static>(
    watch: &Arc<Watch>,
    work: impl FnOnce(&Watch) -> Result<T> + Send + 'static,
) -> Result<T> {
    struct CancelOnDrop<'a>(&'a Watch);

    impl Drop for CancelOnDrop<'_> {
        fn drop(&mut self) {
            self.0.cancel();
        }
    }

    let abandoned = CancelOnDrop(watch);
    let (watch, span) = (watch.clone(), tracing::Span::current());
    let done = tokio::task::spawn_blocking(move || span.in_scope(|| watch.check().and_then(|()| work(&watch)))).await;
    std::mem::forget(abandoned);
    done?
}
