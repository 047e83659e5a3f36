use std::cmp::Ordering;

use crate::model::{NameId, Names};

/// Names, each with its hash as `HashMap` spreads it.
#[derive(Clone, Copy)]
pub(in crate::planner) struct Hashed<'a> {
    pub(in crate::planner) names: &'a Names,
    pub(in crate::planner) hashes: &'a [i32],
}

impl Hashed<'_> {
    /// The order inside a tree: by hash, then by `String.compareTo`.
    pub(super) fn compare(self, a: NameId, b: NameId) -> Ordering {
        let units = |name| self.names.get(name).encode_utf16();
        self.hashes[a.index()].cmp(&self.hashes[b.index()]).then_with(|| units(a).cmp(units(b)))
    }
}
