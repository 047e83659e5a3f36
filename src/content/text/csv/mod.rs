//! CSV rows, whose quoted fields may hold line breaks.
//!
//! `states` is the grammar, `scan` runs it from one quote to the next, and `settle` finds its state
//! in the middle of a file.

mod marks;
mod scan;
mod settle;
mod states;

use std::sync::Arc;

use self::scan::Rows;
pub(crate) use self::states::CsvDialect;
use self::states::{Grammar, State};
use super::scanner::{Access, Scanner, TextFormat, Traits};

#[derive(Debug)]
pub(crate) struct Csv(Arc<Grammar>);

impl Csv {
    pub(crate) fn new(dialect: CsvDialect) -> Self {
        Self(Arc::new(Grammar::new(dialect)))
    }
}

impl TextFormat for Csv {
    fn traits(&self) -> Traits {
        let access = Access::Window { sure_reach: self.0.dialect.max_field_size };
        Traits { access, checks_ends: true, ends_in_break: true, ..Traits::default() }
    }

    fn scanner(&self, offset: u64) -> Box<dyn Scanner> {
        let state = if offset == 0 { State::Top } else { State::LineStart };
        Box::new(Rows::new(self.0.clone(), state, offset, b'\n'))
    }

    fn settle(&self, window: &[u8], offset: u64) -> Option<(usize, Box<dyn Scanner>)> {
        let (at, state) = settle::settle(&self.0, window, offset)?;
        Some((at, Box::new(Rows::new(self.0.clone(), state, offset + at as u64, window[at - 1]))))
    }
}
