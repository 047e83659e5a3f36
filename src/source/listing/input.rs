//! One entry of a job's `inputs`, checked on its face.

use std::collections::HashMap;

use super::glob::{Segment, expand_braces};
use crate::context::Limits;
use crate::model::{Code, Error, Result, quoted};
use crate::source::location::{Origin, StoreKind};

const MAX_INPUT_BYTES: usize = 64 << 10;

/// A path or a Hadoop glob.
#[derive(Clone, Debug)]
pub(crate) struct Input {
    pub(crate) origin: Origin,
    /// The path as it was written, for messages.
    pub(crate) text: String,
    pub(super) patterns: Vec<Pattern>,
}

/// A glob whose braces hold no `/`, so that it can be matched name by name.
#[derive(Clone, Debug)]
pub(super) struct Pattern {
    /// The path up to the first wildcard. Nothing outside it can match.
    pub(super) base: String,
    pub(super) rest: Vec<Segment>,
}

impl Input {
    pub(crate) fn parse(text: &str, default_fs: Option<&str>, limits: &Limits) -> Result<Self> {
        let (origin, path) = Origin::split(text, default_fs)?;
        if path.len() > MAX_INPUT_BYTES {
            let detail = format!("{} is longer than 64 KiB. Give each path as an input of its own.", quoted(text));
            return Err(Error::new(Code::InvalidPath, detail));
        }
        let limit = limits.max_glob_expansions;
        let globs = expand_braces(path, limit).ok_or_else(|| {
            let detail = format!(
                "The braces of {} expand to more than {limit} patterns or 16 MiB of text. Use wildcards or fewer alternatives, or raise --max-glob-expansions.",
                quoted(text)
            );
            Error::new(Code::GlobTooLarge, detail)
        })?;
        let mut parsed = HashMap::new();
        let patterns = globs.iter().map(|glob| Pattern::parse(glob, &mut parsed)).collect::<Result<_, _>>();
        let patterns = patterns.map_err(|fault| {
            let detail = format!(
                "{} is not a valid glob: {fault}. Correct it, or put `\\` before a character that is part of a name.",
                quoted(text)
            );
            Error::new(Code::InvalidGlob, detail)
        })?;
        Ok(Self { text: origin.qualify(path), origin, patterns })
    }

    /// How many patterns count against the job's cap. A plain path counts for none.
    pub(crate) fn expansions(&self) -> u64 {
        if self.is_glob() { self.patterns.len() as u64 } else { 0 }
    }

    /// The paths up to the first wildcards. Nothing outside them can match.
    pub(crate) fn bases(&self) -> impl Iterator<Item = &str> {
        self.patterns.iter().map(|pattern| pattern.base.as_str())
    }

    pub(crate) fn is_local(&self) -> bool {
        self.origin.store.kind == StoreKind::Local
    }

    pub(super) fn is_glob(&self) -> bool {
        !matches!(&self.patterns[..], [only] if only.rest.is_empty())
    }
}

impl Pattern {
    /// `parsed` lets the expansions of one glob share their compiled wildcards.
    fn parse<'a>(glob: &'a str, parsed: &mut HashMap<&'a str, Segment>) -> Result<Self, &'static str> {
        let mut segments = Vec::new();
        for text in glob.split('/') {
            let segment = parsed.get(text).cloned().map_or_else(|| Segment::parse(text), Ok)?;
            match &segment {
                // Dots count after unescaping, or `\.\.` would pass the allow-list as a name.
                Segment::Name(name) if name.is_empty() || name == "." => {}
                Segment::Name(name) if name == ".." => drop(segments.pop()),
                Segment::Name(_) => segments.push(segment),
                Segment::Wildcard(_) => segments.push(parsed.entry(text).or_insert(segment).clone()),
            }
        }
        let mut base = String::new();
        let mut segments = segments.into_iter().peekable();
        while let Some(Segment::Name(name)) = segments.next_if(|segment| matches!(segment, Segment::Name(_))) {
            base.extend(["/", &name]);
        }
        Ok(Self { base, rest: segments.collect() })
    }
}
