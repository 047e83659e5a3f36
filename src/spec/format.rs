//! Hadoop's stock input formats, and the planner that each one is.

use crate::conf::{Conf, keys};
use crate::model::PlannerKind::{self, Combine, Mapred, Mapreduce, Nline};
use crate::model::{Code, Error, Result, SplitClass, quoted};

/// `SequenceFile.SYNC_INTERVAL`.
const SEQUENCE_FILE_MIN: u64 = 102_400;

#[derive(Clone, Copy, Debug)]
pub(crate) struct InputFormat {
    pub(crate) planner: PlannerKind,
    /// Sequence files are cut whatever their suffix, and a subdirectory stands for its `data` file.
    pub(crate) sequence_file: bool,
    pub(crate) split_class: Option<SplitClass>,
}

impl InputFormat {
    pub(crate) fn min_split_size(self) -> u64 {
        if self.sequence_file { SEQUENCE_FILE_MIN } else { 1 }
    }

    fn of(planner: PlannerKind) -> Self {
        Self { planner, sequence_file: false, split_class: planner.entry().split_class }
    }

    pub(crate) fn stock(class: &str) -> Option<Self> {
        let sequence_file = |planner| Self { sequence_file: true, ..Self::of(planner) };
        Some(match class.strip_prefix("org.apache.hadoop.")? {
            "mapreduce.lib.input.TextInputFormat" | "mapreduce.lib.input.KeyValueTextInputFormat" => {
                Self::of(Mapreduce)
            }
            "mapreduce.lib.input.SequenceFileInputFormat" => sequence_file(Mapreduce),
            "mapreduce.lib.input.CombineTextInputFormat" => Self::of(Combine),
            "mapreduce.lib.input.NLineInputFormat" => Self::of(Nline),
            "mapred.TextInputFormat" | "mapred.KeyValueTextInputFormat" => Self::of(Mapred),
            "mapred.SequenceFileInputFormat" => sequence_file(Mapred),
            "mapred.lib.CombineTextInputFormat" => {
                Self { split_class: Some(SplitClass::OldCombine), ..Self::of(Combine) }
            }
            "mapred.lib.NLineInputFormat" => Self { split_class: Some(SplitClass::OldFile), ..Self::of(Nline) },
            _ => return None,
        })
    }

    pub(super) fn resolve(planner: Option<PlannerKind>, conf: &Conf) -> Result<Self> {
        if let Some(planner) = planner.filter(|planner| !planner.reads(keys::INPUT_FORMAT)) {
            return Ok(Self::of(planner));
        }
        let mut named = Vec::new();
        for key in [keys::INPUT_FORMAT, keys::OLD_INPUT_FORMAT] {
            named.extend(conf.text(key)?.map(|class| (key, Self::stock(&class), class)));
        }
        if let Some(agreeing) =
            named.iter().find_map(|(_, format, _)| format.filter(|format| Some(format.planner) == planner))
        {
            return Ok(agreeing);
        }
        match (planner, named.first()) {
            (None, None) => Ok(Self::of(PlannerKind::default())),
            (None, Some((_, Some(format), _))) => Ok(*format),
            (None, Some((key, None, class))) => Err(Error::new(
                Code::UnknownInputFormat,
                format!("{} is not a stock input format, so its way of splitting is unknown. Set `planner` to that of the class it extends: mapreduce or mapred for a FileInputFormat, or combine.", quoted(class)),
            )
            .at(conf.field(key))),
            (Some(planner), Some((key, Some(format), class))) => Err(Error::new(
                Code::ConflictingSettings,
                format!("`planner` is {}, but {} is {class}, whose planner is {}. Remove one of them.", planner.name(), key.name, format.planner.name()),
            )
            .at("planner")),
            (Some(planner), _) => Ok(Self::of(planner)),
        }
    }
}
