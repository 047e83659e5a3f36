//! The values that every other module passes around. Nothing here does I/O.

mod blocks;
mod error;
mod files;
mod memory;
mod names;
mod notes;
mod plan;
mod size;
mod span;
mod splits;
mod text;
mod watch;

pub(crate) use blocks::{Block, Blocks, Layout, Replica};
pub(crate) use error::{Code, Error, Problem, Result};
pub(crate) use files::{BlockInfo, File, FileId, FileInfo, FileSet, ReplicaInfo, WholeReason};
pub(crate) use memory::{MemoryBudget, Reservation};
pub(crate) use names::{NameId, Names};
pub(crate) use notes::{Decision, Setting, SkipReason, Skipped, Tally, Warning};
pub(crate) use plan::{AlignedFile, Alignment, Plan, SplitClass, Staging, Summary};
pub(crate) use size::{MAX_SIZE, MIB, human_size, parse_size};
pub(crate) use span::Span;
pub(crate) use splits::{Order, Range, Run, Split, Splits, SplitsBuilder};
pub(crate) use text::{counted, decode_text, nearest, printable, quoted};
pub(crate) use watch::{Counters, Limits, Phase, Watch};
