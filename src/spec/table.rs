//! The spec's `table`.

use serde::Deserialize;
use serde_json::Value;
use utoipa::ToSchema;

use super::job::Job;
use crate::conf::{Conf, keys};
use crate::model::{Error, Result, quoted};
use crate::source::{Location, TableInput};

keys::keys! {
    SNAPSHOT_PARTITIONS: Number "spark.databricks.delta.snapshotPartitions" = Some("50"),
        "Decides the order of a Delta table's files.";
    METADATA_ROW_INDEX: Flag "spark.databricks.delta.deletionVectors.useMetadataRowIndex" = Some("true"),
        "If false, no file is cut in a scan that has deletion vectors.";
    VERSION_AS_OF: Text "versionAsOf" = None,
        "Spark's read option for `table.version`.";
    SNAPSHOT_ID: Text "snapshot-id" = None,
        "Iceberg's read option for `table.version`.";
}

/// A Delta or Iceberg table, whose live files are read from its metadata.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields, expecting = "an object such as {\"path\": \"s3://lake/events\"}")]
pub(crate) struct TableSpec {
    /// The table's folder, or an Iceberg `*.metadata.json`. It is no glob, and nothing in it is decoded.
    path: String,
    /// A Delta version or an Iceberg snapshot id, as a number or a string. The default is the newest.
    #[schema(value_type = Option<Version>)]
    version: Option<Value>,
}

/// A whole number, or its digits as a string.
#[derive(Deserialize, ToSchema)]
#[serde(untagged)]
#[schema(as = TableVersion)]
enum Version {
    Number(i64),
    Digits(String),
}

impl TableSpec {
    pub(super) fn validate(self, job: &Job) -> Result<TableInput> {
        let conf = &job.conf;
        let location = Location::parse(&self.path, conf.text(keys::DEFAULT_FS)?.as_deref());
        Ok(TableInput {
            location: location.map_err(|error| error.at("table.path"))?,
            text: self.path,
            version: asked_version(self.version.as_ref(), conf)?,
            block_sizes: job.list_rules()?.block_sizes,
            reads_files: job.rows || job.records.is_some() || job.planner()?.lines_per_split().is_some(),
            snapshot_partitions: conf.at_least(SNAPSHOT_PARTITIONS, 1)?.unwrap_or(1),
            cuts_with_vectors: conf.flag(METADATA_ROW_INDEX)?,
        })
    }
}

/// The spec's own field, or a read option that says the same.
fn asked_version(field: Option<&Value>, conf: &Conf) -> Result<Option<i64>> {
    let mut asked = field.map(version).transpose()?;
    for key in [VERSION_AS_OF, SNAPSHOT_ID] {
        let Some(text) = conf.text(key)? else { continue };
        let number = version(&text.into()).map_err(|error| Error::invalid(conf.field(key), error.detail))?;
        if let Some(other) = asked.replace(number).filter(|&other| other != number) {
            return Err(
                conf.refuse(key, format!("it asks for version {number}, and the job also for {other}. Keep one"))
            );
        }
    }
    Ok(asked)
}

fn version(given: &Value) -> Result<i64> {
    let number = match Version::deserialize(given) {
        Ok(Version::Number(number)) => Some(number),
        Ok(Version::Digits(digits)) => digits.trim().parse().ok(),
        Err(_) => None,
    };
    number.ok_or_else(|| {
        let detail = format!(
            "{} is not a whole number of up to 64 bits. Give a Delta version or an Iceberg snapshot id; times, tags and branches are not supported.",
            quoted(&given.to_string())
        );
        Error::invalid("table.version", detail)
    })
}
