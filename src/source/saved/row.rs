//! One row of a saved listing.

use std::borrow::Cow;

use crate::model::{Code, Error, quoted};
use crate::source::location::StoreKind;
use crate::source::stores::backend::BlockLocation;

/// Its host and its topology path.
const BYTES_PER_REPLICA: usize = 100;

pub(super) struct Row<'a> {
    pub(super) path: Cow<'a, str>,
    pub(super) kind: RowKind,
    /// Decides the block size and layout that the listing does not state.
    pub(super) store: StoreKind,
    pub(super) size: Size,
    /// 0 unless the listing shows it.
    pub(super) block_size: u64,
    pub(super) blocks: Vec<BlockLocation>,
    /// As printed; empty if the listing has no times.
    pub(super) modified: Cow<'a, str>,
    pub(super) is_corrupt: bool,
    /// Whether a writer had it open.
    pub(super) is_open: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum RowKind {
    File,
    Directory,
    /// The directory that the tool was asked about.
    Root,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Size {
    pub(super) bytes: u64,
    pub(super) rounded: bool,
}

impl<'a> Row<'a> {
    pub(super) fn new(path: impl Into<Cow<'a, str>>, kind: RowKind, store: StoreKind, size: Size) -> Self {
        Self {
            path: path.into(),
            kind,
            store,
            size,
            block_size: 0,
            blocks: Vec::new(),
            modified: Cow::default(),
            is_corrupt: false,
            is_open: false,
        }
    }

    /// About how many bytes it takes.
    pub(super) fn memory(&self) -> usize {
        let of_block = |block: &BlockLocation| size_of::<BlockLocation>() + block.hosts.len() * BYTES_PER_REPLICA;
        let owned = |text: &Cow<str>| if let Cow::Owned(text) = text { text.len() } else { 0 };
        size_of::<Self>() + owned(&self.path) + owned(&self.modified) + self.blocks.iter().map(of_block).sum::<usize>()
    }

    /// The directory that holds this row, with its last `/`.
    pub(super) fn holder(&self) -> Cow<'_, str> {
        let path = self.path.trim_end_matches('/');
        match self.kind {
            RowKind::Root => format!("{path}/").into(),
            _ => path[..path.rfind('/').map_or(0, |slash| slash + 1)].into(),
        }
    }
}

/// `fault` names the cause and the fix.
pub(super) fn unreadable(number: usize, line: &str, fault: &str) -> Error {
    Error::new(Code::InvalidListing, format!("The listing cannot be read at line {number}, {}: {fault}.", quoted(line)))
}
