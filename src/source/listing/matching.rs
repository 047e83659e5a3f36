//! From an input to the files and directories that it names, as Hadoop's `Globber` finds them.

use std::sync::Arc;

use futures::TryStreamExt;

use super::input::{Input, Pattern};
use super::lister::Lister;
use crate::context::compute;
use crate::model::{Charge, Code, Error, Result, SkipReason, quoted};
use crate::source::engine::Engine;
use crate::source::glob::{NameGlob, Segment, Wildcard, sort_key};
use crate::source::location::{child, split_last};
use crate::source::prune::Verdict;
use crate::source::stores::backend::{Entry, Node, concurrently, not_found};

/// More names than this are matched or sorted off the async threads.
const QUICK_NAMES: usize = 2000;
/// Likewise for compiling a wildcard that will take more memory than this.
const QUICK_COMPILED_BYTES: usize = 100 << 10;

/// One wildcard of a pattern, being matched.
struct Step<'a> {
    prefix: &'a str,
    glob: Arc<NameGlob>,
    /// Before the last name of a pattern, only directories can lead to a match.
    is_last: bool,
    /// Whether other patterns may list the same directories.
    is_shared: bool,
    _compiled: Charge,
}

pub(super) struct Match {
    pub(super) path: String,
    pub(super) node: Node,
}

impl Lister<'_> {
    /// The matches in Hadoop's order, without the hidden ones.
    pub(super) async fn matches(&self, input: &Input) -> Result<Vec<Match>> {
        let each = input.patterns.iter().map(|pattern| self.match_pattern(pattern));
        let mut matches: Vec<_> = concurrently(each, self.concurrency).try_concat().await?;
        let is_quick = matches.len() <= QUICK_NAMES;
        let sort = move |_: &_| {
            matches.sort_by_cached_key(|found| sort_key(&found.path));
            Ok(matches)
        };
        let mut matches = compute(is_quick, self.context, sort).await?;

        if !input.is_glob() {
            return match matches.first() {
                None => Err(not_found(self.origin, &input.patterns[0].base)),
                Some(found) => self.check_named(found).map(|()| matches),
            };
        }
        let all = matches.len();
        matches.retain(|found| {
            let hidden = self.hides(found);
            if hidden {
                self.skip(SkipReason::Hidden, &found.path);
            }
            !hidden
        });
        // Spark is content with a glob whose matches are all hidden, and Hadoop is not.
        let is_error = all == 0 || (matches.is_empty() && self.rules.engine == Engine::Hadoop);
        if is_error && !self.has_skipped(SkipReason::Filtered) {
            let fix = match all {
                0 => "Check the pattern: `*` and `**` each match one level of names",
                _ => "All that it names is hidden, with a name that starts with `_` or `.`; rename what should be read",
            };
            let detail = format!("Input pattern {} matches 0 files. {fix}.", quoted(&input.text));
            return Err(Error::new(Code::InputNotFound, detail));
        }
        Ok(matches)
    }

    fn hides(&self, found: &Match) -> bool {
        let spark_reads_it = self.rules.engine == Engine::Spark && found.node.is_directory();
        !spark_reads_it && self.rules.hides(split_last(&found.path).1, found.node.is_directory())
    }

    /// What a glob would skip is an error when the job names it outright.
    fn check_named(&self, found: &Match) -> Result<()> {
        let path = quoted(&self.origin.qualify(&found.path));
        if self.hides(found) {
            let detail = format!(
                "{path} is hidden: the engine skips such names, as those that start with `_` or `.`. Rename it or, for a directory, name what is inside with `/*`."
            );
            return Err(Error::new(Code::InputHidden, detail));
        }
        if matches!(found.node, Node::Special) {
            let detail = format!(
                "{path} is a pipe, a socket or a device, which has no length to split. Name a file or a directory."
            );
            return Err(Error::new(Code::InvalidPath, detail));
        }
        Ok(())
    }

    async fn match_pattern(&self, pattern: &Pattern) -> Result<Vec<Match>> {
        let mut paths = vec![pattern.base.clone()];
        for (index, segment) in pattern.rest.iter().enumerate() {
            match segment {
                _ if paths.is_empty() => break,
                Segment::Name(name) => {
                    self.context.reserve((paths.len() * name.len()) as u64)?;
                    for path in &mut paths {
                        path.extend(["/", name]);
                    }
                }
                Segment::Wildcard(wildcard) => {
                    let step = self.compile(wildcard, pattern, index + 1 == pattern.rest.len()).await?;
                    let each = paths.iter().map(|directory| self.match_children(directory, &step));
                    let matches: Vec<_> = concurrently(each, self.concurrency).try_concat().await?;
                    if !step.is_shared {
                        let to_list =
                            |found: &&Match| found.node.is_directory() && !(step.is_last && self.hides(found));
                        self.prefetch(
                            &pattern.base,
                            matches.iter().filter(to_list).map(|found| &*found.path).collect(),
                        )
                        .await?;
                    }
                    if step.is_last {
                        return Ok(matches);
                    }
                    paths = matches.into_iter().map(|found| found.path).collect();
                    for path in paths.extract_if(.., |path| self.rules.verdict(path) == Verdict::Skip) {
                        self.skip(SkipReason::Filtered, &path);
                    }
                }
            }
        }
        let each = paths
            .into_iter()
            .map(|path| async move { Ok(Vec::from_iter(self.stat(&path).await?.map(|node| Match { path, node }))) });
        concurrently(each, self.concurrency).try_concat().await
    }

    async fn compile<'w>(&self, wildcard: &'w Arc<Wildcard>, pattern: &Pattern, is_last: bool) -> Result<Step<'w>> {
        // Patterns that share a listing never wait, so they must give other tasks their turn.
        tokio::task::yield_now().await;
        let (mut compiled, bytes, source) = (Charge::default(), wildcard.compiled_bytes(), wildcard.clone());
        compiled.cover(bytes)?;
        let compile = move |_: &_| {
            NameGlob::parse(&source.text).map_err(|fault| {
                let detail = format!("{} is not a valid glob: {fault}. Use a simpler one.", quoted(&source.text));
                Error::new(Code::InvalidGlob, detail)
            })
        };
        let glob = Arc::new(compute(bytes <= QUICK_COMPILED_BYTES, self.context, compile).await?);
        let is_shared = self.shared.has_neighbours(self.origin, pattern);
        Ok(Step { prefix: &wildcard.prefix, glob, is_last, is_shared, _compiled: compiled })
    }

    async fn match_children(&self, directory: &str, step: &Step<'_>) -> Result<Vec<Match>> {
        if step.is_shared {
            let children = self.shared_children(directory, step.prefix).await?;
            let start = children.partition_point(|entry| *entry.name < *step.prefix);
            let end = start + children[start..].partition_point(|entry| entry.name.starts_with(step.prefix));
            let glob = step.glob.clone();
            let matching = move |_: &_| {
                Ok(children[start..end].iter().filter(|entry| glob.matches(&entry.name)).cloned().collect())
            };
            return self.accept(directory, compute(end - start <= QUICK_NAMES, self.context, matching).await?, step);
        }
        let mut matches = Vec::new();
        let listed = self.each_page(directory, self.children(directory, step.prefix), |mut page| {
            page.retain(|entry| step.glob.matches(&entry.name));
            matches.append(&mut self.accept(directory, page, step)?);
            Ok(())
        });
        if !listed.await? {
            matches.clear();
        }
        Ok(matches)
    }

    /// The children of `directory` by name, listed once for all the job's patterns.
    async fn shared_children(&self, directory: &str, prefix: &str) -> Result<Arc<Vec<Entry>>> {
        // Only an object store lists less for a prefix. The others read the whole directory anyway.
        let prefix = if self.origin.store.kind.is_object_store() { prefix } else { "" };
        let list = || async {
            let mut children = Vec::new();
            let listed = self.each_page(directory, self.children(directory, prefix), |mut page| {
                self.context.reserve(page.iter().map(Entry::memory).sum())?;
                children.append(&mut page);
                Ok(())
            });
            if !listed.await? {
                children.clear();
            }
            let is_quick = children.len() <= QUICK_NAMES;
            let sort = move |_: &_| {
                children.sort_unstable_by(|a, b| a.name.cmp(&b.name));
                Ok(Arc::new(children))
            };
            compute(is_quick, self.context, sort).await
        };
        self.shared.listing(self.origin.qualify(directory), prefix).get_or_try_init(list).await.cloned()
    }

    /// Counts the children of `directory` that matched, and gives them their paths.
    fn accept(&self, directory: &str, mut entries: Vec<Entry>, step: &Step) -> Result<Vec<Match>> {
        let is_visible = |entry: &&Entry| !self.rules.hides(&entry.name, entry.node.is_directory());
        if !step.is_last {
            for entry in entries.iter().filter(is_visible) {
                if let Node::Failed(error) = &entry.node {
                    return Err((**error).clone());
                }
            }
            entries.retain(|entry| entry.node.is_directory());
        }
        self.count(entries.iter().filter(is_visible).map(|entry| &entry.node))?;
        self.context.reserve(entries.iter().map(|entry| entry.memory() + directory.len() as u64).sum())?;
        Ok(entries.into_iter().map(|entry| Match { path: child(directory, &entry.name), node: entry.node }).collect())
    }
}
