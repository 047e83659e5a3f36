//! What both table formats are read into, and the errors that they share.

use std::fmt::Display;

use crate::model::{Code, Error, Result, TableFile, TableFormat, quoted};
use crate::source::location::Location;

/// The live files of one version that pass the filter, in the order that the engine takes them.
pub(super) struct Snapshot {
    pub(super) format: TableFormat,
    pub(super) files: Vec<LiveFile>,
    /// The table's own settings for planning a scan.
    pub(super) properties: Vec<(String, String)>,
}

pub(super) struct LiveFile {
    /// As the manifest will show it.
    pub(super) path: String,
    pub(super) length: u64,
    pub(super) facts: TableFile,
}

/// The file that a table's metadata names. A path with no scheme is in the table's own store.
pub(super) fn resolve(root: &Location, path: &str) -> Result<Location> {
    let has_scheme = path.split_once(":/").is_some_and(|(scheme, _)| !scheme.contains(['/', '=']));
    let absolute = match path {
        _ if has_scheme => path.to_owned(),
        _ if path.starts_with('/') => root.origin.qualify(path),
        _ => [&root.origin.prefix, &root.path, "/", path].concat(),
    };
    Location::parse(&absolute, None).map_err(|error| {
        Error::new(error.code, format!("The table's metadata names a path that is not usable. {error}"))
    })
}

/// `fault` is a clause about `file`.
pub(super) fn damaged(file: &Location, fault: impl Display) -> Error {
    let (file, fault) = (quoted(&file.to_string()), fault.to_string());
    // A decoder's message can quote the input.
    let fault: String = fault.chars().take(600).collect();
    let fix = "Restore it, or plan an earlier version with --table-version";
    Error::new(Code::InvalidTable, format!("The table cannot be read from {file}: {fault}. {fix}."))
}

pub(super) fn unsupported(root: &Location, needs: impl Display) -> Error {
    let root = quoted(&root.to_string());
    Error::new(
        Code::UnsupportedTable,
        format!(
            "The table {root} needs {needs}, which splitplan does not know, so its live files could be wrong. List them with the table's own library and give them as a CSV listing."
        ),
    )
}

pub(super) fn no_such_version(detail: String) -> Error {
    Error::new(Code::TableVersionNotFound, detail).at("table.version")
}
