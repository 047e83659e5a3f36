//! Follows symbolic links without looking at anything outside the allowed folders.

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use crate::model::{Code, Error, Result, quoted};

/// Linux's own limit.
const MAX_LINKS: usize = 40;

#[derive(Debug, Default)]
pub(crate) struct Sandbox {
    /// The allowed folders, with their links resolved.
    roots: Vec<PathBuf>,
    /// The directories and links on the way to the roots. A path may pass through them, but not end there.
    approaches: HashSet<PathBuf>,
}

#[derive(Debug)]
pub(super) enum Resolved {
    Real(PathBuf),
    /// Where the path would be. Part of it is not there, or is a link that never ends.
    Missing(PathBuf),
    Outside,
}

impl Sandbox {
    pub(crate) fn around<'a>(folders: impl Iterator<Item = &'a str>) -> Result<Self> {
        let mut sandbox = Self::default();
        for folder in folders {
            let note = |step: &Path| {
                sandbox.approaches.insert(step.to_owned());
                true
            };
            let resolved = follow(Path::new(folder), note).map_err(|error| {
                let detail = format!("--allow {} cannot be opened: {error}. Check its permissions.", quoted(folder));
                Error::new(Code::InvalidPath, detail)
            })?;
            if matches!(resolved, Resolved::Missing(_)) {
                tracing::warn!(folder, "an --allow folder does not exist yet");
            }
            if let Resolved::Real(root) | Resolved::Missing(root) = resolved {
                sandbox.approaches.extend(root.ancestors().map(Path::to_owned));
                sandbox.roots.push(root);
            }
        }
        Ok(sandbox)
    }

    /// A sandbox around everything.
    pub(crate) fn open() -> Self {
        Self { roots: vec!["/".into()], approaches: HashSet::new() }
    }

    /// A sandbox around what both hold.
    pub(super) fn intersection(&self, other: &Self) -> Self {
        let ours = self.roots.iter().filter(|root| other.holds(root));
        let theirs = other.roots.iter().filter(|root| self.holds(root));
        Self { roots: ours.chain(theirs).cloned().collect(), approaches: &self.approaches | &other.approaches }
    }

    pub(crate) fn roots(&self) -> &[PathBuf] {
        &self.roots
    }

    /// Stops at the first step outside, so the answer never depends on what exists there.
    pub(super) fn resolve(&self, path: &Path) -> io::Result<Resolved> {
        Ok(match follow(path, |step| self.holds(step) || self.approaches.contains(step))? {
            Resolved::Real(end) | Resolved::Missing(end) if !self.holds(&end) => Resolved::Outside,
            resolved => resolved,
        })
    }

    fn holds(&self, path: &Path) -> bool {
        self.roots.iter().any(|root| path.starts_with(root))
    }
}

/// `realpath`, asking `may_enter` before it looks at each step.
fn follow(path: &Path, mut may_enter: impl FnMut(&Path) -> bool) -> io::Result<Resolved> {
    let (mut real, mut ahead, mut links) = (PathBuf::from("/"), path.to_owned(), 0);
    loop {
        let mut steps = ahead.components();
        let Some(step) = steps.next() else { return Ok(Resolved::Real(real)) };
        let mut rest = steps.as_path().to_owned();
        match step {
            Component::RootDir | Component::Prefix(_) => real = "/".into(),
            Component::CurDir => {}
            Component::ParentDir => drop(real.pop()),
            Component::Normal(name) => {
                real.push(name);
                if !may_enter(&real) {
                    return Ok(Resolved::Outside);
                }
                match fs::symlink_metadata(&real) {
                    Ok(found) if !found.is_symlink() => {}
                    Ok(_) if links < MAX_LINKS => {
                        links += 1;
                        rest = fs::read_link(&real)?.join(rest);
                        real.pop();
                    }
                    Err(error) if !is_missing(&error) => return Err(error),
                    _ => return Ok(Resolved::Missing(real.components().chain(rest.components()).collect())),
                }
            }
        }
        ahead = rest;
    }
}

pub(super) fn is_missing(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory | io::ErrorKind::InvalidFilename)
}
