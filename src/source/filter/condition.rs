//! A `where` condition, and what it says of one partition.
//!
//! `NOT` is pushed down to the tests while parsing, as Spark's optimizer does. A test that is null then counts as
//! false, and one on a column that the partition does not fix may go either way.

use std::cmp::Ordering;

use super::value::Value;
use crate::model::{Error, Result};

pub(super) const FIELD: &str = "filter.where";

#[derive(Clone, Debug)]
pub(crate) struct Condition {
    /// Each column that it names, once, as first spelled.
    pub(super) columns: Vec<String>,
    pub(super) root: Node,
}

#[derive(Clone, Debug)]
pub(super) enum Node {
    All(Vec<Node>),
    Any(Vec<Node>),
    /// `position` counts characters from 1.
    Compare {
        left: Operand,
        accepts: Comparison,
        right: Operand,
        position: usize,
    },
    IsNull {
        operand: Operand,
        negated: bool,
    },
}

#[derive(Clone, Debug)]
pub(super) enum Operand {
    /// An index into [`Condition::columns`].
    Column(usize),
    Literal(Cell),
}

/// Whether a comparison is true when its left side is less, equal and greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Comparison([bool; 3]);

/// What a partition says about one column of its rows.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Cell {
    /// Nothing: it is no partition column here.
    Unknown,
    Null,
    Is(Value),
    /// From the first to the second, both included.
    Between(Value, Value),
}

/// Which rows of a partition pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Matches {
    None,
    /// The partition alone does not tell.
    Undecided,
    All,
}

impl Comparison {
    pub(super) const LESS: Self = Self([true, false, false]);
    pub(super) const EQUAL: Self = Self([false, true, false]);
    pub(super) const GREATER: Self = Self([false, false, true]);

    pub(super) fn negated(self) -> Self {
        Self(self.0.map(|accepted| !accepted))
    }

    fn matches(self, least: Ordering, greatest: Ordering) -> Matches {
        let index = |ordering: Ordering| (ordering as i8 + 1) as usize;
        let possible = &self.0[index(least.min(greatest))..=index(greatest.max(least))];
        match (possible.contains(&true), possible.contains(&false)) {
            (true, false) => Matches::All,
            (true, true) => Matches::Undecided,
            (false, _) => Matches::None,
        }
    }
}

impl Cell {
    fn bounds(&self) -> Option<(&Value, &Value)> {
        match self {
            Self::Is(value) => Some((value, value)),
            Self::Between(low, high) => Some((low, high)),
            Self::Unknown | Self::Null => None,
        }
    }
}

impl Operand {
    fn cell<'a>(&'a self, cells: &'a [Cell]) -> &'a Cell {
        match self {
            Self::Column(column) => &cells[*column],
            Self::Literal(cell) => cell,
        }
    }
}

impl Node {
    pub(super) fn negated(self) -> Self {
        let each = |nodes: Vec<Self>| nodes.into_iter().map(Self::negated).collect();
        match self {
            Self::All(nodes) => Self::Any(each(nodes)),
            Self::Any(nodes) => Self::All(each(nodes)),
            Self::Compare { left, accepts, right, position } => {
                Self::Compare { left, accepts: accepts.negated(), right, position }
            }
            Self::IsNull { operand, negated } => Self::IsNull { operand, negated: !negated },
        }
    }

    /// Goes from left to right and stops early, as Spark does, so that one test can guard the next one's cast.
    fn matches(&self, cells: &[Cell], zone_slack: i128) -> Result<Matches> {
        let fold = |nodes: &[Self], mut so_far: Matches, decisive: Matches| {
            for node in nodes {
                match node.matches(cells, zone_slack)? {
                    matches if matches == decisive => return Ok(decisive),
                    Matches::Undecided => so_far = Matches::Undecided,
                    _ => {}
                }
            }
            Ok(so_far)
        };
        match self {
            Self::All(nodes) => fold(nodes, Matches::All, Matches::None),
            Self::Any(nodes) => fold(nodes, Matches::None, Matches::All),
            Self::IsNull { operand, negated } => Ok(match operand.cell(cells) {
                Cell::Unknown => Matches::Undecided,
                cell if (*cell == Cell::Null) == *negated => Matches::None,
                _ => Matches::All,
            }),
            Self::Compare { left, accepts, right, position } => {
                let (left, right) = (left.cell(cells), right.cell(cells));
                let Some(((left_low, left_high), (right_low, right_high))) = left.bounds().zip(right.bounds()) else {
                    let has_null = *left == Cell::Null || *right == Cell::Null;
                    return Ok(if has_null { Matches::None } else { Matches::Undecided });
                };
                let compare = |left: &Value, right| {
                    left.compare(right, zone_slack).map_err(|fault| {
                        let fix = "Spark throws on this too. Write the literal in the column's type: a string in quotes, a number without, or DATE '2024-03-01'";
                        refuse(*position, &format!("{fault}. {fix}"))
                    })
                };
                let (least, mut greatest) = compare(left_low, right_high)?;
                if matches!(left, Cell::Between(..)) || matches!(right, Cell::Between(..)) {
                    greatest = compare(left_high, right_low)?.1;
                }
                Ok(accepts.matches(least, greatest))
            }
        }
    }
}

impl Condition {
    pub(crate) fn columns(&self) -> &[String] {
        &self.columns
    }

    /// `cells` has one for each of [`Self::columns`].
    pub(super) fn matches(&self, cells: &[Cell], zone_slack: i128) -> Result<Matches> {
        self.root.matches(cells, zone_slack)
    }
}

/// Spark's column names match in any letter case.
pub(crate) fn same_column(left: &str, right: &str) -> bool {
    left.chars().flat_map(char::to_lowercase).eq(right.chars().flat_map(char::to_lowercase))
}

pub(super) fn refuse(position: usize, fault: &str) -> Error {
    Error::invalid(FIELD, format!("`where` is not valid at position {position}: {fault}."))
}
