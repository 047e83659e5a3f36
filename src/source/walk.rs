//! Lists the directories that an input names, several at a time.

use std::cmp::Ordering;
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use futures::TryStreamExt;
use tokio::sync::Semaphore;

use super::backend::{Entry, FileStatus, Node, Pages, Source, concurrently};
use super::input::Input;
use super::location::{Origin, StoreKind, child, split_last};
use super::matching::Match;
use super::rules::{ListRules, Subdirectories};
use crate::context::JobContext;
use crate::model::{Code, Error, Result, SkipReason, Skipped, quoted};

/// The visible children of each listed directory, sorted by name. A directory that vanished is absent.
pub(super) type Tree = HashMap<String, Vec<Entry>>;

/// Longer directories are sorted off the async threads.
const SORTED_IN_PLACE: usize = 20_000;

/// The listing of one input.
pub(super) struct Lister<'a> {
    pub(super) source: Arc<dyn Source>,
    pub(super) origin: &'a Origin,
    pub(super) rules: &'a ListRules,
    pub(super) context: &'a JobContext,
    pub(super) concurrency: usize,
    /// Shared by the job's inputs, so that calls in flight stay within `concurrency` however the work nests.
    pub(super) calls: &'a Semaphore,
    pub(super) skipped: Mutex<Skipped>,
}

/// What one input names.
pub(super) struct Found<'a> {
    pub(super) source: Arc<dyn Source>,
    pub(super) origin: &'a Origin,
    pub(super) matches: Vec<Match>,
    pub(super) tree: Tree,
    pub(super) skipped: Skipped,
}

/// One listed directory.
#[derive(Default)]
struct Branch {
    tree: Tree,
    /// The subdirectories still to list.
    unlisted: Vec<String>,
    skipped: Skipped,
}

impl<'a> Lister<'a> {
    pub(super) async fn find(self, input: &Input) -> Result<Found<'a>> {
        let matches = self.matches(input).await?;
        let mut level: Vec<_> =
            matches.iter().filter(|found| found.node.is_directory()).map(|found| found.path.clone()).collect();
        level.dedup();
        let (mut tree, mut skipped) = (Tree::new(), Skipped::default());
        while !level.is_empty() {
            let each = std::mem::take(&mut level).into_iter().map(|directory| self.branch(directory));
            let mut branches = concurrently(each, self.concurrency);
            // Taken in order, so that the examples of skipped paths are the same on every run.
            while let Some(branch) = branches.try_next().await? {
                tree.extend(branch.tree);
                level.extend(branch.unlisted);
                skipped.merge(branch.skipped);
            }
        }
        let mut all_skipped = self.skipped.into_inner().unwrap_or_default();
        all_skipped.merge(skipped);
        Ok(Found { source: self.source, origin: self.origin, matches, tree, skipped: all_skipped })
    }

    pub(super) fn skip(&self, reason: SkipReason, path: &str) {
        self.skipped.lock().expect("held only to count").add(reason, self.origin.qualify(path));
    }

    pub(super) async fn stat(&self, path: &str) -> Result<Option<Node>> {
        let _turn = self.calls.acquire().await;
        let node = self.source.stat(path).await?;
        self.count(node.iter())?;
        Ok(node)
    }

    /// Hands each page to `take`. False if the directory is not there, or went while it was listed.
    pub(super) async fn each_page(
        &self,
        mut pages: Pages<'_>,
        mut take: impl FnMut(Vec<Entry>) -> Result<()>,
    ) -> Result<bool> {
        let _turn = self.calls.acquire().await;
        loop {
            match pages.try_next().await {
                Ok(Some(page)) => take(page)?,
                Ok(None) => return Ok(true),
                Err(error) if error.code == Code::InputNotFound => return Ok(false),
                Err(error) => return Err(error),
            }
        }
    }

    pub(super) fn count<'n>(&self, nodes: impl Iterator<Item = &'n Node>) -> Result<()> {
        let (mut files, mut directories) = (0, 0);
        for node in nodes {
            files += u64::from(matches!(node, Node::File(_)));
            directories += u64::from(node.is_directory());
        }
        self.context.saw_directories(directories);
        // Links can make a small folder look like a tree with no end, and no file in it.
        let limit = self.context.limits.max_files.max(1_000_000);
        if self.context.counters().directories > limit {
            let detail =
                format!("The input has more than {limit} directories. Narrow the input, or raise --max-files.");
            return Err(Error::new(Code::TooManyFiles, detail));
        }
        self.context.saw_files(files)
    }

    async fn branch(&self, directory: String) -> Result<Branch> {
        let whole_tree = self.rules.descends().then(|| self.source.list_tree(&directory)).flatten();
        let is_whole = whole_tree.is_some();
        let mut growing = GrowingTree::new(&directory, is_whole);
        let pages = whole_tree.unwrap_or_else(|| self.source.list(&directory, ""));
        if !self.each_page(pages, |page| growing.add(page, self)).await? {
            return Ok(Branch::default());
        }
        let GrowingTree { mut tree, hidden, .. } = growing;

        let mut branch = Branch::default();
        let mut hidden = Vec::from_iter(hidden);
        hidden.sort_unstable();
        for path in hidden {
            branch.skipped.add(SkipReason::Hidden, self.origin.qualify(&path));
        }
        let store = self.origin.store.kind;
        if tree.values().map(Vec::len).sum::<usize>() > SORTED_IN_PLACE {
            tree = tokio::task::spawn_blocking(move || sorted(tree, store)).await?;
        } else {
            tree = sorted(tree, store);
        }
        let entries = tree.entry(directory.clone()).or_default();
        if self.rules.descends() && !is_whole {
            let subdirectories = entries.iter().filter(|entry| matches!(entry.node, Node::Directory));
            branch.unlisted = subdirectories.map(|entry| child(&directory, &entry.name)).collect();
        } else if self.rules.subdirectories == Subdirectories::DataFile {
            let subdirectories = entries.iter_mut().filter(|entry| entry.node.is_directory());
            let each = subdirectories.map(|entry| self.replace_with_data_file(&directory, entry));
            concurrently(each, self.concurrency).try_collect::<()>().await?;
        }
        Ok(Branch { tree, ..branch })
    }

    async fn replace_with_data_file(&self, directory: &str, entry: &mut Entry) -> Result<()> {
        let name = child(&entry.name, "data");
        let Some(node @ Node::File(_)) = self.stat(&child(directory, &name)).await? else {
            let detail = format!(
                "{} is a directory with no `data` file, which SequenceFileInputFormat would read in its place. {SUBDIRECTORY_FLAGS}",
                quoted(&self.origin.qualify(&child(directory, &entry.name)))
            );
            return Err(Error::new(Code::InputIsDirectory, detail));
        };
        *entry = Entry { name, node };
        Ok(())
    }
}

pub(super) const SUBDIRECTORY_FLAGS: &str = "Set mapreduce.input.fileinputformat.input.dir.recursive to true (-r on the command line) to read what it holds, or mapreduce.input.fileinputformat.input.dir.nonrecursive.ignore.subdirs to leave it out.";

/// Files entries under their directories, whether they come from one level or from a flat listing of keys.
struct GrowingTree<'a> {
    root: &'a str,
    /// Whether the entries are all the keys below the root. A directory among them is then a marker.
    is_whole: bool,
    tree: Tree,
    hidden: HashSet<String>,
}

impl<'a> GrowingTree<'a> {
    fn new(root: &'a str, is_whole: bool) -> Self {
        Self { root, is_whole, tree: Tree::from([(root.to_owned(), Vec::new())]), hidden: HashSet::new() }
    }

    fn add(&mut self, mut page: Vec<Entry>, lister: &Lister) -> Result<()> {
        page.retain(|entry| {
            let hidden = lister.rules.engine.hidden_part(&entry.name);
            self.hidden.extend(hidden.map(|part| child(self.root, part)));
            hidden.is_none()
        });
        lister.count(page.iter().map(|entry| &entry.node))?;
        if self.is_whole {
            for marker in page.extract_if(.., |entry| entry.node.is_directory()) {
                self.make_directories(&child(self.root, &marker.name));
            }
        }
        let nested: Vec<_> = page.extract_if(.., |entry| entry.name.contains('/')).collect();
        self.tree.entry(self.root.to_owned()).or_default().append(&mut page);
        for Entry { name, node } in nested {
            let path = child(self.root, &name);
            let (directory, name) = split_last(&path);
            lister.context.saw_directories(self.make_directories(directory));
            self.tree.entry(directory.to_owned()).or_default().push(Entry { name: name.to_owned(), node });
        }
        Ok(())
    }

    /// Enters `directory` and those above it in their parents, and says how many were new.
    fn make_directories(&mut self, mut directory: &str) -> u64 {
        let mut missing = Vec::new();
        while !self.tree.contains_key(directory) {
            missing.push(directory);
            directory = split_last(directory).0;
        }
        for directory in missing.iter().rev() {
            let (parent, name) = split_last(directory);
            self.tree
                .entry(parent.to_owned())
                .or_default()
                .push(Entry { name: name.to_owned(), node: Node::Directory });
            self.tree.insert((*directory).to_owned(), Vec::new());
        }
        missing.len() as u64
    }
}

fn sorted(mut tree: Tree, store: StoreKind) -> Tree {
    for entries in tree.values_mut() {
        entries.sort_unstable_by(|a, b| {
            name_order(store, &a.name, &b.name).then(b.node.is_directory().cmp(&a.node.is_directory()))
        });
        // An object store can repeat a directory on two pages, or mark it with an empty object of the same name.
        entries.dedup_by(|later, first| {
            let marks = matches!(later.node, Node::Directory | Node::File(FileStatus { length: 0, .. }));
            marks && first.node.is_directory() && later.name == first.name
        });
    }
    tree
}

/// By the names' bytes. A NameNode takes them as signed, and Hadoop plans in the NameNode's order.
fn name_order(store: StoreKind, a: &str, b: &str) -> Ordering {
    if store.is_hdfs() { a.bytes().map(u8::cast_signed).cmp(b.bytes().map(u8::cast_signed)) } else { a.cmp(b) }
}
