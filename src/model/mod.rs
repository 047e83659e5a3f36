//! The values that every other module passes around. Nothing here does I/O.

mod alignment;
mod blob;
mod blocks;
mod charge;
mod decisions;
mod error;
mod file_format;
mod files;
mod names;
mod plan;
mod planners;
mod rows;
mod size;
mod skipped;
mod span;
mod splits;
mod text;
mod warnings;

pub(crate) use alignment::{AlignedFile, Alignment, Codec, Wrapper};
pub(crate) use blob::{Blob, BlobReader, Extent};
pub(crate) use blocks::{Block, BlockEntry, BlockTable, Blocks, Layout, Replica};
pub(crate) use charge::{METER, Meter};
pub(crate) use decisions::{DecidedBy, Decision, Setting, SettingOrigin};
pub(crate) use error::{Code, Error, Problem, Result};
pub(crate) use file_format::FileFormat;
pub(crate) use files::{BlockInfo, File, FileId, FileInfo, FileSet, ReplicaInfo, WholeReason};
pub(crate) use names::{NameId, Names};
pub(crate) use plan::{Plan, SplitClass, Staging, Summary};
pub(crate) use planners::{PlannerKind, each_planner};
pub(crate) use rows::{RowGroup, RowGroups, RowRule, Rows};
pub(crate) use size::{MAX_SIZE, MIB, human_size, parse_size};
pub(crate) use skipped::{SkipReason, Skipped, Tally};
pub(crate) use span::Span;
pub(crate) use splits::{Order, Range, Run, RunEntry, Split, Splits, SplitsBuilder};
pub(crate) use text::{counted, decode_text, printable, quoted};
pub(crate) use warnings::{Warning, WarningCode};
