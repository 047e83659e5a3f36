//! Warnings about the input's files.

use std::hash::BuildHasher;

use foldhash::{HashMap, HashSet};

use crate::advice::explain::why_whole;
use crate::advice::sizes::split_size;
use crate::advice::words::first_and_more;
use crate::conf::keys;
use crate::content::Compression;
use crate::model::{File, FileSet, MIB, Plan, Tally, Warning, WarningCode, WholeReason, counted, human_size, quoted};
use crate::planner::Shape;
use crate::spec::Job;

const USUAL_SPLIT_SIZE: u64 = 128 * MIB;
/// A file is small below this share of its block.
const SMALL_FILES_PER_BLOCK: u64 = 8;
const MANY_FILES: u64 = 100;

/// A whole file that is longer than a block and than two splits.
pub(super) fn unsplittable_file(_: &Job, plan: &Plan) -> Option<Warning> {
    let is_large = |file: &File| {
        file.length > file.block_size.min(USUAL_SPLIT_SIZE) && file.length > split_size(plan, file).saturating_mul(2)
    };
    let large = || plan.files.iter().map(|(_, file)| file).filter(|file| file.whole.is_some() && is_large(file));
    let largest = large().min_by_key(|file| std::cmp::Reverse(file.length))?;
    let mut tally = Tally::default();
    tally.add(plan.files.path(largest));
    large().filter(|&file| !std::ptr::eq(file, largest)).for_each(|file| tally.add(plan.files.path(file)));

    let reason = largest.whole?;
    let fix = match reason {
        WholeReason::Codec => "Store it as bzip2, Parquet, ORC or plain text, or as several smaller files",
        WholeReason::Declared => "Remove that if its format can be cut, or store it as several smaller files",
        WholeReason::ReadOption => "Drop the option if each record is one line, or store it as several smaller files",
        WholeReason::CompressedRecords => "Decompress it, or store it as several smaller files",
    };
    let others = match tally.count - 1 {
        0 => String::new(),
        others => format!(" The same goes for {}.", counted(others, "other large file")),
    };
    let message = format!(
        "{} cannot be cut, because {}. One task reads all {} of it, where a split would be {}. {fix}.{others}",
        quoted(plan.files.path(largest)),
        why_whole(reason),
        human_size(largest.length),
        human_size(split_size(plan, largest)),
    );
    Some(Warning::new(WarningCode::UnsplittableFile, message).with_examples(tally.examples))
}

/// Small files that make up at least half of the tasks.
pub(super) fn many_small_files(job: &Job, plan: &Plan) -> Option<Warning> {
    if job.kind().entry().shape != Shape::Runs {
        return None;
    }
    let (mut tally, mut bytes) = (Tally::default(), 0);
    for (_, file) in plan.files.iter().filter(|(_, file)| file.length < file.block_size / SMALL_FILES_PER_BLOCK) {
        tally.add(plan.files.path(file));
        bytes += file.length;
    }
    if tally.count < MANY_FILES || tally.count < plan.splits.count() / 2 {
        return None;
    }
    let message = format!(
        "{} small files, of {} on average, each take a task of their own, so starting tasks can cost more than reading. Use the combine planner (CombineTextInputFormat) with {}={USUAL_SPLIT_SIZE}, which packs them into about {}, or merge the files.",
        tally.count,
        human_size(bytes / tally.count),
        keys::MAX_SIZE.name,
        counted(bytes.div_ceil(USUAL_SPLIT_SIZE).max(1), "task"),
    );
    Some(Warning::new(WarningCode::ManySmallFiles, message).with_examples(tally.examples))
}

/// A compressed file that is cut as if it were text.
pub(super) fn compressed_file_cut(job: &Job, plan: &Plan) -> Option<Warning> {
    if job.format.sequence_file {
        return None;
    }
    let mut tally = Tally::default();
    // nline leaves a file's last byte out of its splits.
    let spare = u64::from(job.planner().ok()?.lines_per_split().is_some());
    for range in plan.splits.unnumbered_runs().flat_map(|run| run.split(0).ranges()).filter(|range| range.start == 0) {
        let file = plan.files.get(range.file);
        if range.length + spare < file.length && file.splittable.is_none() {
            let path = plan.files.path(file);
            if Compression::of(path).is_some_and(|compression| compression != Compression::Splittable) {
                tally.add(path);
            }
        }
    }
    (tally.count > 0).then(|| {
        let message = format!(
            "The engine cuts {} like plain text although the suffix says compressed, so tasks will read garbage or fail. Decompress the data or store it as bzip2. If the cluster has a codec for it, describe the file with \"splittable\" set as that codec behaves.",
            first_and_more(&tally)
        );
        Warning::new(WarningCode::CompressedFileCut, message).with_examples(tally.examples)
    })
}

pub(super) fn duplicate_file(_: &Job, plan: &Plan) -> Option<Warning> {
    let tally = repeated_paths(&plan.files);
    (tally.count > 0).then(|| {
        let message = format!(
            "The input names {} more than once, and the engine reads a file each time that it is named. Remove the repeat, or narrow the inputs that overlap.",
            first_and_more(&tally)
        );
        Warning::new(WarningCode::DuplicateFile, message).with_examples(tally.examples)
    })
}

fn repeated_paths(files: &FileSet) -> Tally {
    let paths = || files.iter().map(|(_, file)| files.path(file));
    let mut tally = Tally::default();
    if paths().is_sorted_by(|earlier, later| earlier < later) {
        return tally;
    }
    // Sorting hashes is several times quicker than a set of a million paths.
    let state = foldhash::quality::RandomState::default();
    let mut hashes: Vec<u64> = paths().map(|path| state.hash_one(path)).collect();
    hashes.sort_unstable();
    let suspects: HashSet<u64> = hashes.windows(2).filter(|pair| pair[0] == pair[1]).map(|pair| pair[0]).collect();
    if suspects.is_empty() {
        return tally;
    }
    let mut times_seen = HashMap::<&str, u64>::default();
    for path in paths().filter(|path| suspects.contains(&state.hash_one(path))) {
        let times = times_seen.entry(path).or_default();
        *times += 1;
        if *times == 2 {
            tally.add(path);
        }
    }
    tally
}
