//! What can be turned, for each planner.

use crate::conf::{Key, keys};
use crate::model::{FileSet, MAX_SIZE, Result};
use crate::planner::PlannerKind;
use crate::spec::Job;

const MAX_INT: u64 = i32::MAX as u64;

pub(super) type Values = Vec<(&'static Key, u64)>;

/// Turns one size into settings: the larger the size, the fewer the tasks, give or take.
///
/// It sets every key that bears on the size, so that nothing in a cluster's own files can undo it.
pub(super) struct Knob {
    pub(super) values: Box<dyn Fn(u64) -> Values>,
    /// Above this size nothing changes.
    pub(super) top: u64,
}

impl Knob {
    fn new(top: u64, values: impl Fn(u64) -> Values + 'static) -> Self {
        Self { values: Box::new(values), top: top.clamp(1, MAX_SIZE) }
    }
}

pub(super) fn apply(values: &Values, job: &mut Job) {
    for (key, value) in values {
        job.conf.set(key.name, &value.to_string(), "tune");
    }
}

/// The usual knob first. The others are for counts that it steps over.
pub(super) fn of(job: &Job, files: &FileSet, lines: &[u64], tasks: u64) -> Result<Vec<Knob>> {
    let total = files.bytes();
    let longest = files.iter().map(|(_, file)| file.length).max().unwrap_or(0);
    let maps = move |size: u64| total.div_ceil(size).clamp(1, MAX_INT);
    Ok(match job.kind() {
        // One limit alone lets files with different block sizes be cut at different sizes.
        PlannerKind::Mapreduce => vec![
            Knob::new(longest, |size| vec![(keys::MIN_SIZE, size), (keys::MAX_SIZE, size)]),
            Knob::new(longest, |size| vec![(keys::MIN_SIZE, 0), (keys::MAX_SIZE, size)]),
            Knob::new(longest, |size| vec![(keys::MIN_SIZE, size), (keys::MAX_SIZE, MAX_SIZE)]),
        ],
        PlannerKind::Mapred => vec![
            Knob::new(longest, move |size| vec![(keys::MIN_SIZE, size), (keys::MAPS, maps(size))]),
            Knob::new(total, move |size| vec![(keys::MIN_SIZE, 0), (keys::MAPS, maps(size))]),
            Knob::new(longest, |size| vec![(keys::MIN_SIZE, size), (keys::MAPS, 1)]),
        ],
        PlannerKind::Combine => combine(job, total)?,
        PlannerKind::Spark => spark(job, files, tasks)?,
        PlannerKind::Nline => {
            let most = lines.iter().copied().max().unwrap_or(0);
            vec![Knob::new(most.min(MAX_INT), |lines| vec![(keys::LINES_PER_MAP, lines)])]
        }
        PlannerKind::Balanced => Vec::new(),
    })
}

fn combine(job: &Job, total: u64) -> Result<Vec<Knob>> {
    let given = |key| job.conf.number_or_default(key).map(|size| size.max(0) as u64);
    let mut minimums = vec![(given(keys::MIN_PER_NODE)?, given(keys::MIN_PER_RACK)?), (0, 0), (0, 1), (1, 1)];
    minimums.dedup();
    // Hadoop refuses a minimum above the maximum.
    let knob = |(node, rack): (u64, u64)| {
        Knob::new(total + 1, move |size| {
            vec![(keys::MAX_SIZE, size), (keys::MIN_PER_NODE, node.min(size)), (keys::MIN_PER_RACK, rack.min(size))]
        })
    };
    Ok(minimums.into_iter().map(knob).collect())
}

fn spark(job: &Job, files: &FileSet, tasks: u64) -> Result<Vec<Knob>> {
    let given_cost = job.conf.at_least(keys::OPEN_COST, 0)?.unwrap_or_default();
    let no_cap = job.conf.is_set(keys::MAX_PARTITIONS).then_some(MAX_INT);
    let knob = |open_cost: u64, cap: Option<u64>| {
        let top = open_cost.saturating_mul(files.len() as u64).saturating_add(files.bytes());
        // With one partition as the minimum, the number of cores has no say.
        Knob::new(top, move |size| {
            let values = [(keys::MAX_PARTITION_BYTES, size), (keys::MIN_PARTITIONS, 1), (keys::OPEN_COST, open_cost)];
            values.into_iter().chain(cap.map(|cap| (keys::MAX_PARTITIONS, cap))).collect()
        })
    };
    let mean = files.bytes() / files.len().max(1) as u64;
    Ok(vec![knob(given_cost, no_cap), knob(0, no_cap), knob(mean, no_cap), knob(0, Some(tasks.min(MAX_INT)))])
}

/// `balanced` aims at `tasks` by itself, as long as its cap on files leaves room.
pub(super) fn room_for_files(job: &Job, files: &FileSet, tasks: u64) -> Result<Values> {
    let needed = (files.iter().filter(|(_, file)| file.length > 0).count() as u64).div_ceil(tasks);
    let too_low = job.conf.at_least(keys::MAX_FILES_PER_SPLIT, 1)?.filter(|&cap| cap < needed);
    Ok(too_low.map(|_| (keys::MAX_FILES_PER_SPLIT, needed)).into_iter().collect())
}
