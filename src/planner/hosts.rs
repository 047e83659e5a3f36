use crate::model::{NameId, Names};

/// How many bytes of one split each host holds. Reused from split to split.
pub(crate) struct HostBytes {
    /// In the order first seen.
    pub(crate) held: Vec<(NameId, u64)>,
    positions: Vec<usize>,
}

impl HostBytes {
    pub(crate) fn new(names: &Names) -> Self {
        Self { held: Vec::new(), positions: vec![0; names.len()] }
    }

    pub(crate) fn credit(&mut self, host: NameId, bytes: u64) {
        let position = &mut self.positions[host.index()];
        // A position left from an earlier split points at another host, or past the end.
        if let Some((_, held)) = self.held.get_mut(*position).filter(|(known, _)| *known == host) {
            *held = held.saturating_add(bytes);
        } else {
            *position = self.held.len();
            self.held.push((host, bytes));
        }
    }
}
