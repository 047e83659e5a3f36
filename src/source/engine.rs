//! The engines whose listings differ.

/// Whose rules for hidden files and subdirectories apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Engine {
    Hadoop,
    Spark,
}
