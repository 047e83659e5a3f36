//! Looks for signs of a table where the listing itself did not pass.

use futures::TryStreamExt;

use super::input::Input;
use super::lister::Lister;
use super::matching::Match;
use super::tree::Tree;
use crate::source::location::{child, split_last};
use crate::source::stores::backend::Node;
use crate::source::table_signs::{ICEBERG_FOLDER, LOG_FOLDERS};

const TABLE_FILE_SUFFIXES: [&str; 3] = [".parquet", ".orc", ".avro"];

/// What cannot be looked at here is no fault of the job, so errors only end the search.
impl Lister<'_> {
    pub(super) async fn search_for_tables(&self, input: &Input, matches: &[Match], tree: &Tree) {
        for found in matches.iter().filter(|found| found.node.is_directory()) {
            let mut children = tree.get(&found.path).into_iter().flatten();
            let has_metadata = children.any(|entry| entry.name == ICEBERG_FOLDER && entry.node.is_directory());
            if has_metadata && !self.rules.descends() && self.may_search(&found.path) {
                self.look_into_metadata(&found.path).await;
            }
        }
        // On an object store each look is a paid call, and several times slower.
        let is_one_file = !input.is_glob() && tree.is_empty();
        if is_one_file || self.origin.store.kind.is_object_store() {
            return;
        }
        let mut names =
            (matches.iter().map(|found| &found.path)).chain(tree.values().flatten().map(|entry| &entry.name));
        if !names.any(|name| TABLE_FILE_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))) {
            return;
        }
        for folder in input.bases().map(table_folder) {
            if !tree.contains_key(folder) && self.may_search(folder) {
                self.look_for_logs(folder).await;
                self.look_into_metadata(folder).await;
            }
        }
    }

    fn may_search(&self, folder: &str) -> bool {
        (self.shared.allows)(self.origin, folder) && self.shared.may_search(self.origin.qualify(folder))
    }

    async fn look_for_logs(&self, folder: &str) {
        let _turn = self.shared.calls.acquire().await;
        for (log, kind) in LOG_FOLDERS {
            if let Ok(Some(Node::Directory)) = self.source.stat(&child(folder, log)).await {
                self.tables().add(self.origin.qualify(folder), kind);
            }
        }
    }

    async fn look_into_metadata(&self, folder: &str) {
        let _turn = self.shared.calls.acquire().await;
        let metadata = child(folder, ICEBERG_FOLDER);
        if let Ok(Some(first_page)) = self.children(&metadata, "").try_next().await {
            self.tables().look_at(self.origin, &metadata, &first_page);
        }
    }
}

/// Where the table would be, if `directory` were one of its partitions.
fn table_folder(mut directory: &str) -> &str {
    while split_last(directory).1.contains('=') {
        directory = split_last(directory).0;
    }
    directory.strip_suffix("/data").filter(|table| !table.is_empty()).unwrap_or(directory)
}
