//! An Iceberg table's `*.metadata.json`: finding the current one, and reading it.

use std::collections::BTreeMap;
use std::io::Read;

use flate2::read::MultiGzDecoder;
use serde::Deserialize;

use crate::context::JobContext;
use crate::model::{Code, Error, Result, Warning, WarningCode, quoted};
use crate::source::location::Location;
use crate::source::tables::reader::{MAX_METADATA_BYTES, StoredFile, check_size};
use crate::source::tables::snapshot::{damaged, no_such_version, unsupported};

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Metadata {
    pub(super) location: String,
    #[serde(default)]
    pub(super) properties: BTreeMap<String, String>,
    #[serde(default)]
    pub(super) snapshots: Vec<SnapshotEntry>,
    current_snapshot_id: Option<i64>,
    current_schema_id: Option<i64>,
    #[serde(default)]
    schemas: Vec<Schema>,
    #[serde(default)]
    pub(super) partition_specs: Vec<PartitionSpec>,
    /// Format 1 may have only these two in place of the lists.
    schema: Option<Schema>,
    partition_spec: Option<Vec<PartitionField>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct SnapshotEntry {
    pub(super) snapshot_id: i64,
    pub(super) timestamp_ms: Option<i64>,
    pub(super) manifest_list: Option<String>,
    /// Format 1 may name its manifests here.
    pub(super) manifests: Option<Vec<String>>,
    /// Present if the manifest list is encrypted.
    pub(super) key_id: Option<String>,
    #[serde(default)]
    pub(super) summary: BTreeMap<String, serde_json::Value>,
    schema_id: Option<i64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Schema {
    schema_id: Option<i64>,
    fields: Vec<Field>,
}

#[derive(Deserialize)]
struct Field {
    id: i64,
    name: String,
    #[serde(rename = "type")]
    kind: FieldType,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum FieldType {
    Primitive(String),
    /// A struct. Lists and maps have no fields that a table can be partitioned by.
    Nested {
        #[serde(default)]
        fields: Vec<Field>,
    },
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct PartitionSpec {
    pub(super) spec_id: i64,
    pub(super) fields: Vec<PartitionField>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct PartitionField {
    /// Absent for a transform of several columns.
    pub(super) source_id: Option<i64>,
    pub(super) transform: String,
}

/// A column that is no struct, list or map.
pub(super) struct Column {
    pub(super) id: i64,
    /// With the names of the structs around it, separated by dots.
    pub(super) name: String,
    pub(super) kind: String,
}

/// What stands before `.metadata.json` in the name of a metadata file.
pub(in crate::source::tables) fn metadata_stem(name: &str) -> Option<&str> {
    let stem = name.strip_suffix(".gz").unwrap_or(name).strip_suffix(".metadata.json")?;
    Some(stem.strip_suffix(".gz").unwrap_or(stem))
}

/// The metadata file with the highest number, if there is any. `version-hint.text` can be behind, so it is not used.
pub(in crate::source::tables) fn current(files: &[StoredFile]) -> Result<Option<(&StoredFile, Option<Warning>)>> {
    let number = |file: &StoredFile| {
        let stem = metadata_stem(file.location.name())?;
        // A writer's temporary file is named by a bare UUID, whose first part can be all digits.
        let digits = stem.strip_prefix('v').or_else(|| Some(stem.split_once('-')?.0).filter(|_| stem.len() != 36))?;
        digits.parse::<u64>().ok()
    };
    let Some(highest) = files.iter().filter_map(number).max() else { return Ok(None) };
    let newest: Vec<_> = files.iter().filter(|file| number(file) == Some(highest)).collect();
    let path = |file: &StoredFile| quoted(&file.location.to_string());
    let fix = "Give the table's current metadata file as the path; the catalog has it as metadata_location";
    if let [first, second, ..] = newest[..] {
        let (first, second) = (path(first), path(second));
        let detail = format!(
            "{first} and {second} have the same number, and only the catalog knows which was committed. {fix}."
        );
        return Err(Error::new(Code::AmbiguousTable, detail));
    }
    let from_catalog = files.iter().any(|file| number(file).is_some() && !file.location.name().starts_with('v'));
    let warning = from_catalog.then(|| {
        let message = format!(
            "{} was taken because it has the highest number, but only the catalog knows for sure: a failed commit leaves such a file too. {fix}.",
            path(newest[0])
        );
        Warning::new(WarningCode::AssumedMetadata, message).with_examples(vec![newest[0].location.to_string()])
    });
    Ok(Some((newest[0], warning)))
}

impl Metadata {
    pub(super) fn parse(file: &Location, bytes: &[u8], context: &JobContext) -> Result<Self> {
        #[derive(Deserialize)]
        struct Head {
            #[serde(rename = "format-version")]
            format_version: i64,
        }
        let mut inflated = Vec::new();
        let text = if file.name().contains(".gz.metadata.json") || file.name().contains(".metadata.json.gz") {
            let mut decoder = MultiGzDecoder::new(bytes);
            // In steps, so that the budget is asked before the memory is taken.
            let step = MAX_METADATA_BYTES / 256;
            while (&mut decoder).take(step).read_to_end(&mut inflated).map_err(|fault| damaged(file, fault))? > 0 {
                check_size(file, inflated.len() as u64)?;
                context.check()?;
                context.reserve(step.min(inflated.len() as u64))?;
            }
            &inflated
        } else {
            bytes
        };
        let Head { format_version } = serde_json::from_slice(text).map_err(|fault| damaged(file, fault))?;
        if !(1..=3).contains(&format_version) {
            return Err(unsupported(file, format!("Iceberg format version {format_version}")));
        }
        context.reserve(2 * text.len() as u64)?;
        let mut metadata: Self = serde_json::from_slice(text).map_err(|fault| damaged(file, fault))?;
        if metadata.partition_specs.is_empty() {
            let fields = metadata.partition_spec.take().unwrap_or_default();
            metadata.partition_specs.push(PartitionSpec { spec_id: 0, fields });
        }
        Ok(metadata)
    }

    /// `None` for a table that has never been written to.
    pub(super) fn snapshot(&self, file: &Location, asked: Option<i64>) -> Result<Option<&SnapshotEntry>> {
        let Some(id) = asked.or(self.current_snapshot_id.filter(|&id| id != -1)) else { return Ok(None) };
        if let Some(snapshot) = self.snapshots.iter().find(|snapshot| snapshot.snapshot_id == id) {
            return Ok(Some(snapshot));
        }
        if asked.is_none() {
            return Err(damaged(file, format!("its current snapshot {id} is not among its snapshots")));
        }
        let newest: Vec<_> = self.snapshots.iter().rev().take(5).map(|entry| entry.snapshot_id.to_string()).collect();
        let fix = if newest.is_empty() {
            "It has none: leave the version out".into()
        } else {
            format!(
                "The newest are {}. Give the id as a string if your JSON library rounds large numbers",
                newest.join(", ")
            )
        };
        Err(no_such_version(format!("{} has no snapshot {id}. {fix}.", quoted(&file.to_string()))))
    }

    /// A snapshot that was asked for has the columns of its own time, as in Spark.
    pub(super) fn columns(&self, asked: Option<&SnapshotEntry>) -> Vec<Column> {
        fn add(fields: &[Field], prefix: &str, columns: &mut Vec<Column>) {
            for Field { id, name, kind } in fields {
                let name = [prefix, name].concat();
                match kind {
                    FieldType::Primitive(kind) => columns.push(Column { id: *id, name, kind: kind.clone() }),
                    FieldType::Nested { fields } => add(fields, &(name + "."), columns),
                }
            }
        }
        let id = asked.and_then(|snapshot| snapshot.schema_id).or(self.current_schema_id);
        let schema = self.schemas.iter().find(|schema| schema.schema_id == id).or(self.schema.as_ref());
        let mut columns = Vec::new();
        add(schema.map_or(&[], |schema| &schema.fields), "", &mut columns);
        columns
    }
}
