//! Turns a planner's knobs, and asks the planner itself for the count at each size.
//!
//! A search first closes in on the size at which the count passes the aim. Planners that pack are
//! not monotonic, so for them it then sweeps the sizes around. Effort is counted in work and not
//! in time, so that the same spec always gets the same answer.

use std::collections::BTreeMap;

use super::knobs::{self, Knob, Values};
use crate::conf::{Conf, keys};
use crate::context::{JobContext, Limits};
use crate::model::{Code, File, FileSet, MAX_SIZE, Result};
use crate::planner::{Input, PlannerKind};
use crate::spec::Job;

/// One unit of work is what counting one file's Hadoop splits takes. After this much, a count
/// within 5% will do.
const WORK_FOR_EXACT: u64 = 50_000_000;
/// After this much, the best so far will do.
const WORK_FOR_CLOSE: u64 = 400_000_000;
/// Each sweep's reach, as a factor either way, and its number of steps each way.
const SWEEPS: [(f64, i32); 3] = [(1.03, 16), (1.3, 64), (4.0, 176)];
/// The count of a size that makes more ranges than a plan may hold.
const OVER_LIMIT: u64 = u64::MAX;

/// The most splits that a plan may have.
#[derive(Clone, Copy, Debug)]
pub(super) struct Ceiling {
    pub(super) splits: u64,
    pub(super) set_by: &'static str,
}

impl Ceiling {
    pub(super) fn of(job: &Job, limits: &Limits) -> Result<Self> {
        let holds_ranges = job.records.is_some() || !matches!(job.kind(), PlannerKind::Mapreduce | PlannerKind::Mapred);
        let max_maps = if job.kind().reads(keys::MAX_MAPS) { job.conf.number_or_default(keys::MAX_MAPS)? } else { -1 };
        let others = [
            (holds_ranges.then_some(limits.max_ranges), "--max-ranges"),
            (u64::try_from(max_maps).ok(), keys::MAX_MAPS.name),
        ];
        let lower = |lowest: Self, (splits, set_by): (Option<u64>, _)| {
            splits.filter(|&splits| splits < lowest.splits).map_or(lowest, |splits| Self { splits, set_by })
        };
        Ok(others.into_iter().fold(Self { splits: limits.max_splits, set_by: "--max-splits" }, lower))
    }
}

#[derive(Clone, Copy)]
struct Probe {
    size: u64,
    count: u64,
}

pub(super) struct Search<'a> {
    job: &'a Job,
    input: Input<'a>,
    lines: &'a [u64],
    tasks: u64,
    ceiling: u64,
    /// `tasks`, brought within what the input and the limits allow.
    aim: u64,
    /// The size at which all tasks would be equal.
    even_size: u64,
    cuttable_bytes: u64,
    /// The ranges that a probe handles at any size, and the work for each.
    least_ranges: u64,
    work_per_range: u64,
    work: u64,
    /// The counts found on the knob being turned.
    counts: BTreeMap<u64, u64>,
}

impl<'a> Search<'a> {
    pub(super) fn new(
        job: &'a Job,
        files: &'a FileSet,
        lines: &'a [u64],
        context: &'a JobContext,
        tasks: u64,
        ceiling: u64,
    ) -> Self {
        let kind = job.kind();
        let sum = |of: &dyn Fn(&File) -> u64| files.iter().map(|(_, file)| of(file)).sum::<u64>();
        let finest = sum(&|file| if file.whole.is_some() { file.length.min(1) } else { file.length });
        let (file_count, total) =
            (files.len() as u64, if kind == PlannerKind::Nline { lines.iter().sum() } else { files.bytes() });
        let (fewest, most) = match kind {
            PlannerKind::Nline => (lines.iter().filter(|&&lines| lines > 0).count() as u64, total),
            PlannerKind::Spark => (1, finest),
            PlannerKind::Combine => (1, finest + sum(&|file| u64::from(file.length == 0))),
            _ => (file_count, finest + sum(&|file| u64::from(file.length == 0))),
        };
        let (least_ranges, work_per_range) = match kind {
            PlannerKind::Combine => {
                (sum(&|file| if file.whole.is_some() { 1 } else { files.blocks(file).count().max(1) }), 25)
            }
            PlannerKind::Spark => (file_count, 8),
            _ => (file_count, 1),
        };
        let aim = tasks.min(ceiling).max(fewest).min(most);
        Self {
            job,
            input: Input { files, line_groups: &[], context },
            lines,
            tasks,
            ceiling,
            aim,
            even_size: total.div_ceil(aim.max(1)).max(1),
            cuttable_bytes: sum(&|file| if file.whole.is_some() { 0 } else { file.length }),
            least_ranges,
            work_per_range,
            work: 0,
            counts: BTreeMap::new(),
        }
    }

    /// The best settings and their count. If none is within the limits, planning with them says so.
    pub(super) fn run(mut self) -> Result<(Values, Option<u64>)> {
        let mut best: Option<(Values, u64)> = None;
        for knob in knobs::of(self.job, self.input.files, self.lines, self.tasks)? {
            let Probe { size, count } = self.turn(&knob)?;
            if best.as_ref().is_none_or(|&(_, best)| self.miss(count) < self.miss(best)) {
                best = Some(((knob.values)(size), count));
            }
            if self.is_close(count) || self.work > WORK_FOR_CLOSE {
                break;
            }
        }
        Ok(best.map(|(values, count)| (values, Some(count))).unwrap_or_default())
    }

    fn packs(&self) -> bool {
        matches!(self.job.kind(), PlannerKind::Combine | PlannerKind::Spark)
    }

    fn turn(&mut self, knob: &Knob) -> Result<Probe> {
        self.counts.clear();
        let crossing = self.close_in(knob)?;
        if self.packs() {
            self.sweep(knob, crossing)?;
        }
        self.rounded(knob, self.best())
    }

    /// Returns the last size tried, which is next to where the count passes the aim.
    fn close_in(&mut self, knob: &Knob) -> Result<u64> {
        let (mut too_small, mut too_large) = (None::<Probe>, None::<Probe>);
        let (mut size, mut step) = (self.even_size.min(knob.top), 0);
        loop {
            let probe = Probe { size, count: self.count(knob, size)? };
            *if probe.count > self.aim { &mut too_small } else { &mut too_large } = Some(probe);
            let (least, most) =
                (too_small.map_or(1, |probe| probe.size + 1), too_large.map_or(knob.top, |probe| probe.size - 1));
            if least > most || self.is_done() {
                return Ok(size);
            }
            let ratio = |probe: Probe| probe.count.max(1) as f64 / self.aim.max(1) as f64;
            size = match (too_small, too_large) {
                // Counts go roughly as 1 / size. Halving on every third step bounds a bad guess.
                (Some(small), Some(large)) if step % 3 != 2 && small.count != OVER_LIMIT => {
                    let share = ratio(small).ln() / (ratio(small) / ratio(large)).ln();
                    (small.size as f64 * (large.size as f64 / small.size as f64).powf(share)) as u64
                }
                (Some(_), Some(_)) => least.midpoint(most),
                // Ever longer strides, but never so long that one probe is far costlier than the last.
                _ => (size as f64 * ratio(probe).powf(2_f64.powi(step)).clamp(0.125, 8.0)) as u64,
            }
            .clamp(least, most);
            step += 1;
        }
    }

    fn sweep(&mut self, knob: &Knob, centre: u64) -> Result<()> {
        for (reach, steps) in SWEEPS {
            for step in (1..=steps).flat_map(|step| [step, -step]) {
                if self.is_done() {
                    return Ok(());
                }
                let size = centre as f64 * reach.powf(f64::from(step) / f64::from(steps));
                self.count(knob, (size.round() as u64).clamp(1, knob.top))?;
            }
        }
        Ok(())
    }

    /// A rounder size with the same count, if one is near: people will read and type it.
    fn rounded(&mut self, knob: &Knob, found: Probe) -> Result<Probe> {
        for unit in [1 << 30, 1 << 24, 1 << 20, 1 << 10].into_iter().filter(|&unit| found.size >= 8 * unit) {
            for size in [found.size.next_multiple_of(unit), found.size / unit * unit] {
                let may_try = self.work <= WORK_FOR_EXACT && size <= MAX_SIZE && self.lines.is_empty();
                if may_try && self.count(knob, size)? == found.count {
                    return Ok(Probe { size, ..found });
                }
            }
        }
        Ok(found)
    }

    fn count(&mut self, knob: &Knob, size: u64) -> Result<u64> {
        self.input.context.check()?;
        if let Some(&count) = self.counts.get(&size) {
            return Ok(count);
        }
        let counted = if self.job.kind() == PlannerKind::Nline {
            Ok(self.lines.iter().map(|lines| lines.div_ceil(size)).sum())
        } else {
            // A knob sets all that matters, so a pasted site file need not be copied for each probe.
            let mut job = Job { name: None, conf: Conf::default(), output: None, records: None, ..*self.job };
            knobs::apply(&(knob.values)(size), &mut job);
            job.planner()?.count(self.input)
        };
        let (count, work) = match counted {
            Ok(count) if self.packs() => {
                (count, (self.least_ranges + self.cuttable_bytes / size) * self.work_per_range)
            }
            Ok(count) => (count, self.least_ranges),
            Err(error) if error.code == Code::TooManyRanges => (OVER_LIMIT, self.input.files.len() as u64),
            Err(error) => return Err(error),
        };
        self.work = self.work.saturating_add(work);
        self.counts.insert(size, count);
        Ok(count)
    }

    /// How bad `count` is. Any count within the limits beats any above them.
    fn miss(&self, count: u64) -> (bool, u64) {
        (count > self.ceiling, count.abs_diff(self.aim))
    }

    /// Of the sizes with the nearest count, the one that makes the most even tasks.
    fn best(&self) -> Probe {
        let probes = self.counts.iter().map(|(&size, &count)| Probe { size, count });
        let best = probes.min_by_key(|probe| (self.miss(probe.count), probe.size.abs_diff(self.even_size)));
        best.expect("a knob is probed before it is judged")
    }

    fn is_close(&self, count: u64) -> bool {
        count == self.aim || count <= self.ceiling && count.abs_diff(self.tasks) <= self.tasks / 20
    }

    fn is_done(&self) -> bool {
        let count = self.best().count;
        count == self.aim
            || self.work > WORK_FOR_EXACT && self.is_close(count)
            || self.work > WORK_FOR_CLOSE && count <= self.ceiling
    }
}
