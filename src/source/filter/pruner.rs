//! Applies one job's filter to folders, tables and described files, and remembers what it left out.

use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::sync::{Mutex, MutexGuard, PoisonError};

use chrono::{DateTime, Utc};

use super::condition::{Cell, Condition, Matches, same_column};
use super::folders::{cells, infer, partition_of, widest};
use super::rules::Filter;
use super::value::Type;
use super::warnings::Doubts;
use crate::context::JobContext;
use crate::model::{Fingerprint, Plan, Recall, Result, Seen, SkipReason, Skipped};
use crate::source::engine::Engine;
use crate::source::listing::Input;
use crate::source::location::split_last;
use crate::source::prune::{Candidate, Prune, Verdict};
use crate::source::rules::{ListRules, Listed};

/// Above this many columns of uncertain type, a folder is listed rather than tried under every typing.
const MAX_UNCERTAIN_COLUMNS: usize = 6;

/// What `where` says of one partition.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ruling {
    matches: Matches,
    /// A bit for each column that the partition does not fix.
    unknown_columns: u128,
}

#[derive(Debug, Default)]
pub(crate) struct Pruner {
    filter: Filter,
    /// All that the job of `since_job` saw.
    earlier: Seen,
    /// Folders above the inputs. A `key=value` in their paths is no partition.
    roots: HashSet<String>,
    /// Whether the engine is told to take no folder for a partition.
    ignores_partitions: bool,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    /// For each column of `where`, the widest type over the folders so far.
    types: Vec<Option<Type>>,
    /// Files come folder by folder, so one is enough to remember.
    last_folder: Option<(String, Ruling)>,
    skipped_folders: bool,
    unplanned: Vec<Fingerprint>,
    skipped: Skipped,
    doubts: Doubts,
}

struct File<'a> {
    path: &'a str,
    length: u64,
    version: &'a str,
    modified: Option<RangeInclusive<DateTime<Utc>>>,
}

impl Pruner {
    pub(crate) fn new(filter: Filter, earlier: Option<&Plan>, context: &JobContext) -> Result<Self> {
        let mut seen = Vec::new();
        if let Some(Plan { files, seen: unplanned, .. }) = earlier {
            context.reserve(((files.len() + unplanned.fingerprints().len()) * size_of::<Fingerprint>()) as u64)?;
            seen.extend(unplanned.fingerprints());
            for (_, file) in files.iter() {
                context.check()?;
                seen.push(Fingerprint::of(files.path(file), file.length, files.version(file).unwrap_or_default()));
            }
        }
        let types = vec![None; filter.condition.as_ref().map_or(0, |condition| condition.columns().len())];
        let state = Mutex::new(State { types, ..State::default() });
        Ok(Self { filter, earlier: seen.into_iter().collect(), state, ..Self::default() })
    }

    /// Partitions start at the folders that `inputs` name, or at the `key=value` folders that their paths end in.
    pub(crate) fn below(mut self, inputs: &[Input], rules: &ListRules) -> Self {
        self.ignores_partitions = rules.engine == Engine::Spark && !rules.discovers_partitions();
        let base_path = rules.spark.base_path.iter().map(|base| base.path.as_str());
        for mut root in inputs.iter().flat_map(Input::bases).chain(base_path) {
            while split_last(root).1.contains('=') {
                root = split_last(root).0;
            }
            self.roots.insert(root.into());
        }
        self
    }

    #[cfg(any(test, fuzzing))]
    pub(crate) fn on(condition: &str) -> Self {
        let filter = Filter { condition: Condition::parse(condition).ok(), ..Filter::default() };
        Self::new(filter, None, &JobContext::default()).expect("there is no budget")
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The columns that `where` names.
    pub(crate) fn columns(&self) -> &[String] {
        self.filter.condition.as_ref().map_or(&[], Condition::columns)
    }

    /// Notes a table's partition columns, for a warning to name.
    pub(crate) fn found_columns<'a>(&self, names: impl Iterator<Item = &'a str>) {
        let mut state = self.state();
        names.for_each(|name| state.doubts.found_column(name));
    }

    /// `cells` has one for each of [`Self::columns`].
    pub(crate) fn rule_on(&self, cells: &[Cell]) -> Result<Ruling> {
        let matches = match &self.filter.condition {
            Some(condition) => condition.matches(cells, self.filter.zone_slack())?,
            None => Matches::All,
        };
        let unknown = cells.iter().enumerate().filter(|(_, cell)| **cell == Cell::Unknown);
        Ok(Ruling { matches, unknown_columns: unknown.map(|(bit, _)| 1 << bit).sum() })
    }

    /// A table's files never change, so they need no version.
    pub(crate) fn keeps_table_file(
        &self,
        path: &str,
        length: u64,
        modified: Option<DateTime<Utc>>,
        ruling: Ruling,
    ) -> bool {
        let kept =
            self.keeps_file(&File { path, length, version: "", modified: modified.map(|time| time..=time) }, ruling);
        if !kept {
            self.state().skipped.add(SkipReason::Filtered, path);
        }
        kept
    }

    /// Filters inline files or a saved listing.
    pub(crate) fn apply(&self, listed: &mut Listed, context: &JobContext) -> Result<()> {
        let Listed { files, skipped, modified, .. } = listed;
        if self.filter.condition.is_some() {
            for (_, file) in files.iter() {
                context.check()?;
                self.learn_types(split_last(files.path(file)).0);
            }
        }
        let mut kept = Vec::with_capacity(files.len());
        for (id, file) in files.iter() {
            context.check()?;
            let (path, modified) = (files.path(file), modified.get(id as usize).cloned().flatten());
            let ruling = self.rule_on_folder(split_last(path).0)?;
            kept.push(self.keeps_file(&File { path, length: file.length, version: "", modified }, ruling));
            if !kept[id as usize] {
                skipped.add(SkipReason::Filtered, path);
            }
        }
        files.retain(&kept);
        Ok(())
    }

    /// Adds what was left out, and the warnings.
    pub(crate) fn finish(&self, listed: &mut Listed) {
        let State { skipped_folders, mut unplanned, skipped, doubts, .. } = std::mem::take(&mut *self.state());
        if skipped_folders {
            // What the earlier job saw in those folders must stay known down the chain.
            unplanned.extend(self.earlier.fingerprints());
        }
        listed.seen = unplanned.into_iter().collect();
        listed.skipped.merge(skipped);
        listed.warnings.extend(doubts.warnings(&self.filter, listed.table.is_some()));
    }

    fn keeps_file(&self, file: &File, ruling: Ruling) -> bool {
        let fingerprint = || Fingerprint::of(file.path, file.length, file.version);
        let in_time = self.filter.matches_time(file.modified.as_ref());
        let is_wanted = ruling.matches != Matches::None
            && in_time != Matches::None
            && self.filter.keeps_name(split_last(file.path).1);
        let compares = is_wanted && self.filter.since_job.is_some();
        let recall = if compares { self.earlier.recall(fingerprint()) } else { Recall::New };

        let State { doubts, unplanned, .. } = &mut *self.state();
        if recall == Recall::SameLength {
            doubts.unversioned.add(file.path);
        }
        if !is_wanted || recall != Recall::New {
            unplanned.push(fingerprint());
            return false;
        }
        if in_time == Matches::Undecided {
            doubts.undated.add(file.path);
        }
        if ruling.matches == Matches::Undecided && ruling.unknown_columns == 0 {
            doubts.partly_matching.add(file.path);
        }
        doubts.unknown_columns |= ruling.unknown_columns;
        true
    }

    /// The part of a folder's path that can hold partitions.
    fn below_root<'a>(&self, folder: &'a str) -> &'a str {
        if self.ignores_partitions {
            return "";
        }
        let ends = folder.match_indices('/').map(|(slash, _)| slash).chain([folder.len()]);
        &folder[ends.into_iter().find(|&end| self.roots.contains(&folder[..end])).unwrap_or(0)..]
    }

    fn own_type(&self, value: &str) -> Type {
        if self.filter.folders_are_strings { Type::String } else { infer(value) }
    }

    fn learn_types(&self, folder: &str) {
        let mut state = self.state();
        for (key, value) in partition_of(folder) {
            state.doubts.found_column(&key);
            let column = self.columns().iter().position(|column| same_column(column, &key));
            if let Some((column, value)) = column.zip(value) {
                let own = self.own_type(&value);
                state.types[column] = Some(state.types[column].map_or(own, |so_far| widest(so_far, own)));
            }
        }
    }

    /// Call once every folder's types are learned.
    fn rule_on_folder(&self, folder: &str) -> Result<Ruling> {
        let mut state = self.state();
        if let Some((_, ruling)) = state.last_folder.as_ref().filter(|(last, _)| last == folder) {
            return Ok(*ruling);
        }
        let type_of = |column: usize, value: &str| state.types[column].unwrap_or_else(|| self.own_type(value));
        let ruling = self.rule_on(&cells(folder, self.columns(), type_of))?;
        state.last_folder = Some((folder.into(), ruling));
        Ok(ruling)
    }

    /// Whether `folder` is ruled out even if a folder that is listed later turns some of its columns into strings.
    fn rules_out_under_any_typing(&self, folder: &str, own: &[Cell]) -> bool {
        let as_strings = cells(folder, self.columns(), |_, _| Type::String);
        let uncertain: Vec<_> = (0..own.len()).filter(|&column| own[column] != as_strings[column]).collect();
        let rules_out = |typing: usize| {
            let mut cells = own.to_vec();
            for (_, &column) in uncertain.iter().enumerate().filter(|(bit, _)| typing >> bit & 1 == 1) {
                cells[column] = as_strings[column].clone();
            }
            // Under a typing that makes Spark throw, the folder is not read either.
            self.rule_on(&cells).map_or(typing > 0, |ruling| ruling.matches == Matches::None)
        };
        uncertain.len() <= MAX_UNCERTAIN_COLUMNS && (0..1 << uncertain.len()).all(rules_out)
    }
}

impl Prune for Pruner {
    fn directory(&self, path: &str) -> Verdict {
        if self.columns().is_empty() || self.ignores_partitions {
            return Verdict::Keep;
        }
        let folder = self.below_root(path);
        let own = cells(folder, self.columns(), |_, value| self.own_type(value));
        if self.rules_out_under_any_typing(folder, &own) {
            // Unlisted, it is taken to hold files.
            self.learn_types(folder);
            self.state().skipped_folders = true;
            return Verdict::Skip;
        }
        if own.contains(&Cell::Unknown) { Verdict::Undecided } else { Verdict::Keep }
    }

    fn holds_files(&self, path: &str) {
        if !self.columns().is_empty() {
            self.learn_types(self.below_root(path));
        }
    }

    fn keeps(&self, Candidate { path, status }: &Candidate) -> Result<bool> {
        let after_scheme = path.split_once(':').map_or(*path, |(_, rest)| rest);
        let in_store =
            after_scheme.strip_prefix("//").map_or(after_scheme, |rest| &rest[rest.find('/').unwrap_or(0)..]);
        let ruling = self.rule_on_folder(self.below_root(split_last(in_store).0))?;
        let modified = Some(status.modified..=status.modified);
        Ok(self.keeps_file(&File { path, length: status.length, version: &status.version, modified }, ruling))
    }
}
