//! Reading a manifest's files and warnings.

use std::path::PathBuf;

use serde_json::Value;

use crate::app::{items, ranges};

pub(super) fn case_folder() -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests/cases/tables"].iter().collect()
}

/// The names of the planned files, sorted, without their folders.
pub(super) fn names(manifest: &Value) -> Vec<String> {
    let mut names: Vec<_> = ranges(manifest).iter().map(|(path, ..)| path.rsplit('/').next().unwrap().into()).collect();
    names.sort();
    names.dedup();
    names
}

pub(super) fn warning<'a>(manifest: &'a Value, code: &str) -> Option<&'a str> {
    items(&manifest["warnings"]).iter().find(|warning| warning["code"] == code)?["message"].as_str()
}
