//! Chooses the files of a job from what was listed, depth first and in the order of its inputs.

use super::walk::{Found, SUBDIRECTORY_FLAGS};
use crate::context::JobContext;
use crate::model::{Code, Error, Result, SkipReason, Skipped, Tally, Warning, WarningCode, quoted};
use crate::source::location::{child, split_last};
use crate::source::prune::{Candidate, Prune, Verdict};
use crate::source::rules::{Engine, ListRules, Subdirectories};
use crate::source::stores::backend::{FileStatus, Node, not_found};

/// A file that goes into the plan.
pub(super) struct Chosen<'a> {
    /// The index of its input.
    pub(super) input: usize,
    pub(super) directory: &'a str,
    pub(super) name: &'a str,
    pub(super) status: &'a FileStatus,
    depth: Depth,
}

/// Where a file lies below the directory that its input names.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Depth {
    Direct,
    Nested,
    /// Somewhere below a `key=value` directory.
    Partition,
}

pub(super) struct Selection<'a> {
    pub(super) files: Vec<Chosen<'a>>,
    pub(super) skipped: Skipped,
    pub(super) warnings: Vec<Warning>,
    rules: &'a ListRules,
    loops: Tally,
    /// Whether a `key=value` directory was ruled out unlisted.
    pruned_partition: bool,
}

impl<'a> Selection<'a> {
    pub(super) fn of(inputs: &'a [Found<'a>], rules: &'a ListRules, context: &JobContext) -> Result<Self> {
        let mut selection = Self {
            files: Vec::new(),
            skipped: Skipped::default(),
            warnings: Vec::new(),
            rules,
            loops: Tally::default(),
            pruned_partition: false,
        };
        for (input, found) in inputs.iter().enumerate() {
            selection.skipped.merge(found.skipped.clone());
            for matched in &found.matches {
                let added = if matched.node.is_directory() {
                    selection.add_directory(input, found, &matched.path)
                } else {
                    selection.add_leaf(input, found, split_last(&matched.path), &matched.node, Depth::Direct)
                };
                // A directory that is named twice was listed and counted once.
                let within_limit = added.and_then(|()| context.limits.check_files(selection.files.len() as u64));
                within_limit.map_err(|error| error.at(format!("inputs[{input}]")))?;
            }
        }
        if rules.discovers_partitions() {
            selection.keep_what_spark_reads(inputs);
        }
        if let Some(prune) = &rules.prune {
            selection.keep_wanted(prune.as_ref(), inputs)?;
        }
        selection.warn();
        Ok(selection)
    }

    fn add_directory(&mut self, input: usize, found: &'a Found, root: &str) -> Result<()> {
        if self.rules.verdict(root) == Verdict::Skip {
            self.skipped.add(SkipReason::Filtered, found.origin.qualify(root));
            return Ok(());
        }
        if found.matches.len() == 1 && !found.tree.contains_key(root) {
            // With its only directory gone the input is missing, which must not pass for empty.
            return Err(not_found(found.origin, root));
        }
        let open = |skipped: &mut Skipped, path: &str, depth| {
            let listed = found.tree.get_key_value(path);
            if listed.is_none() {
                skipped.add(SkipReason::Vanished, found.origin.qualify(path));
            }
            listed.map(|(path, entries)| (path.as_str(), entries.iter(), depth))
        };
        let mut stack = Vec::from_iter(open(&mut self.skipped, root, Depth::Direct));
        while let Some((directory, entries, depth)) = stack.last_mut() {
            let (directory, depth) = (*directory, *depth);
            let Some(entry) = entries.next() else {
                stack.pop();
                continue;
            };
            if !entry.node.is_directory() {
                self.add_leaf(input, found, (directory, &entry.name), &entry.node, depth)?;
                continue;
            }
            let path = child(directory, &entry.name);
            let partition = depth == Depth::Partition || entry.name.contains('=');
            if self.rules.verdict(&path) == Verdict::Skip {
                self.skipped.add(SkipReason::Filtered, found.origin.qualify(&path));
                self.pruned_partition |= partition;
            } else if !self.rules.descends() {
                self.skip_subdirectory(&found.origin.qualify(&path))?;
            } else if matches!(entry.node, Node::Loop) {
                self.loops.add(found.origin.qualify(&path));
            } else {
                stack.extend(open(&mut self.skipped, &path, if partition { Depth::Partition } else { Depth::Nested }));
            }
        }
        Ok(())
    }

    fn add_leaf(
        &mut self,
        input: usize,
        found: &Found,
        (directory, name): (&'a str, &'a str),
        node: &'a Node,
        depth: Depth,
    ) -> Result<()> {
        let path = || found.origin.qualify(&child(directory, name));
        match node {
            Node::File(status) => self.files.push(Chosen { input, directory, name, status, depth }),
            Node::Failed(error) => return Err((**error).clone()),
            Node::Vanished => self.skipped.add(SkipReason::Vanished, path()),
            Node::Special | Node::Directory | Node::Loop => self.skipped.add(SkipReason::NotAFile, path()),
        }
        Ok(())
    }

    fn skip_subdirectory(&mut self, subdirectory: &str) -> Result<()> {
        if self.rules.subdirectories == Subdirectories::Refuse {
            let detail = format!("{} is a directory inside the input. {SUBDIRECTORY_FLAGS}", quoted(subdirectory));
            return Err(Error::new(Code::InputIsDirectory, detail));
        }
        self.skipped.add(SkipReason::Subdirectory, subdirectory);
        Ok(())
    }

    /// Once Spark has found a partition it reads partitions alone; otherwise it reads no subdirectory.
    fn keep_what_spark_reads(&mut self, inputs: &[Found]) {
        let partitioned = self.pruned_partition || self.files.iter().any(|file| file.depth == Depth::Partition);
        let read = if partitioned { Depth::Partition } else { Depth::Direct };
        let (mut loose, mut directories) = (Tally::default(), std::collections::HashSet::new());
        for file in self.files.extract_if(.., |file| file.depth != read) {
            let origin = inputs[file.input].origin;
            if file.depth == Depth::Direct {
                loose.add(origin.qualify(&child(file.directory, file.name)));
            } else if directories.insert((file.input, file.directory)) {
                self.skipped.add(SkipReason::Subdirectory, origin.qualify(file.directory));
            }
        }
        self.warnings.extend(Warning::about(
            WarningCode::FilesOutsidePartitions,
            &loose,
            "Files beside `key=value` directories are in no task, because Spark reads only the partitions",
            "Move them into a partition, or set recursiveFileLookup to true",
        ));
    }

    fn keep_wanted(&mut self, prune: &dyn Prune, inputs: &[Found]) -> Result<()> {
        let mut path = String::new();
        for file in std::mem::take(&mut self.files) {
            path.clear();
            path.extend([&inputs[file.input].origin.prefix, file.directory, "/", file.name]);
            if prune.keeps(&Candidate { path: &path, name: file.name, status: file.status })? {
                self.files.push(file);
            } else {
                self.skipped.add(SkipReason::Filtered, &path);
            }
        }
        Ok(())
    }

    fn warn(&mut self) {
        let subdirectories = self.skipped.0.get(&SkipReason::Subdirectory);
        if let Some(tally) = subdirectories.filter(|_| self.rules.subdirectories == Subdirectories::Vanish) {
            let fix = match self.rules.engine {
                Engine::Hadoop => "Set mapreduce.input.fileinputformat.input.dir.recursive to true to read them",
                Engine::Spark => "Set recursiveFileLookup to true to read them",
            };
            let found = "Subdirectories are in no task, because the engine skips them without a word";
            self.warnings.extend(Warning::about(WarningCode::SubdirectoriesSkipped, tally, found, fix));
        }
        self.warnings.extend(Warning::about(
            WarningCode::SymlinkLoop,
            &self.loops,
            "Symbolic links that lead back to a directory above them were not followed",
            "Remove them, or name their targets as inputs",
        ));
    }
}
