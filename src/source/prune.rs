//! The hook by which a job leaves out folders before they are listed, and files after.

use std::fmt::Debug;

use super::stores::backend::FileStatus;
use crate::model::Result;

pub(crate) trait Prune: Debug + Send + Sync {
    /// Asked before a folder is listed, and perhaps again later. `path` is within its store, as `/t/d=1`.
    fn directory(&self, path: &str) -> Verdict;

    /// Told of each folder that has files which the engine would read, before any call of [`Self::keeps`].
    fn holds_files(&self, path: &str);

    /// Asked once of each file that the engine would read, in the plan's order, before its blocks are located.
    fn keeps(&self, file: &Candidate) -> Result<bool>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    /// No file below is wanted, so the folder is never listed.
    Skip,
    /// Folders below may be ruled out, so it is listed one level at a time.
    Undecided,
    /// No folder below will be ruled out.
    Keep,
}

pub(crate) struct Candidate<'a> {
    /// As in the manifest.
    pub(crate) path: &'a str,
    pub(crate) status: &'a FileStatus,
}
