//! From an input to the files and directories that it names, as Hadoop's `Globber` finds them.

use futures::TryStreamExt;

use super::glob::{Segment, Wildcard, sort_key};
use super::input::{Input, Pattern};
use super::lister::Lister;
use crate::model::{Code, Error, Result, SkipReason, quoted};
use crate::source::location::{child, split_last};
use crate::source::prune::Verdict;
use crate::source::rules::Engine;
use crate::source::stores::backend::{Node, concurrently, not_found};

pub(super) struct Match {
    pub(super) path: String,
    pub(super) node: Node,
}

impl Lister<'_> {
    /// The matches in Hadoop's order, without the hidden ones.
    pub(super) async fn matches(&self, input: &Input) -> Result<Vec<Match>> {
        let each = input.patterns.iter().map(|pattern| self.match_pattern(pattern));
        let mut matches = concurrently(each, self.concurrency).try_concat().await?;
        matches.sort_by_cached_key(|found| sort_key(&found.path));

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
        !spark_reads_it && self.rules.engine.hides(split_last(&found.path).1)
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
                Segment::Name(name) => paths.iter_mut().for_each(|path| path.extend(["/", name])),
                Segment::Wildcard(wildcard) => {
                    let last = index + 1 == pattern.rest.len();
                    let each = paths.iter().map(|directory| self.match_children(directory, wildcard, last));
                    let matches = concurrently(each, self.concurrency).try_concat().await?;
                    if last {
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

    /// Before the `last` name of a pattern only directories can lead to a match.
    async fn match_children(&self, directory: &str, wildcard: &Wildcard, last: bool) -> Result<Vec<Match>> {
        let mut matches = Vec::new();
        let listed = self.each_page(self.source.list(directory, &wildcard.prefix), |mut page| {
            page.retain(|entry| wildcard.matches(&entry.name));
            if !last {
                for entry in &page {
                    match &entry.node {
                        Node::Failed(error) if !self.rules.engine.hides(&entry.name) => return Err((**error).clone()),
                        _ => {}
                    }
                }
                page.retain(|entry| entry.node.is_directory());
            }
            self.count(page.iter().filter(|entry| !self.rules.engine.hides(&entry.name)).map(|entry| &entry.node))?;
            matches
                .extend(page.into_iter().map(|entry| Match { path: child(directory, &entry.name), node: entry.node }));
            Ok(())
        });
        if !listed.await? {
            matches.clear();
        }
        Ok(matches)
    }
}
