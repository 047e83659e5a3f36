//! Apache Iceberg, formats 1 to 3: the live files of a snapshot, from its metadata file and manifests.

mod avro;
mod deletes;
mod manifests;
mod metadata;
mod scan;
mod transforms;

use bytes::Bytes;
use futures::TryStreamExt;

use self::avro::each_row;
use self::manifests::Manifest;
use self::metadata::{Metadata, SnapshotEntry};
pub(super) use self::metadata::{current, metadata_stem};
use self::scan::Scan;
use super::reader::{Reader, StoredFile};
use super::snapshot::{Snapshot, damaged, resolve, unsupported};
use crate::context::{JobContext, blocking};
use crate::model::{Result, TableFormat};
use crate::source::location::Location;
use crate::source::stores::backend::concurrently;

pub(super) const METADATA_FOLDER: &str = "metadata";
/// About what one row of a manifest list costs to hold.
const BYTES_PER_MANIFEST: u64 = 300;

pub(super) async fn read(reader: Reader<'_>, file: &StoredFile, snapshot_id: Option<i64>) -> Result<Snapshot> {
    let (location, bytes) = (file.location.clone(), reader.read(file).await?);
    let metadata = blocking(reader.context, move |context| Metadata::parse(&location, &bytes, context)).await?;
    let root = resolve(&file.location.parent().parent(), &metadata.location)?;
    let entry = metadata.snapshot(&file.location, snapshot_id)?;
    let manifests = match entry {
        Some(entry) => manifests_of(reader, &root, &file.location, entry).await?,
        None => Vec::new(),
    };
    let columns = metadata.columns(entry.filter(|_| snapshot_id.is_some()));
    let properties = metadata.properties.iter().filter(|(key, _)| key.starts_with("read.split."));
    let properties = properties.map(|(key, value)| (key.clone(), value.clone())).collect();

    let mut scan = Scan::new(root.clone(), metadata, columns, reader.pruner.clone());
    let (data, deletes) = manifests.into_iter().partition(|manifest| manifest.content.unwrap_or_default() == 0);
    scan = read_manifests(reader, &root, deletes, scan, Scan::add_deletes).await?;
    scan.deletes.finish();
    scan = read_manifests(reader, &root, data, scan, Scan::add_data).await?;
    Ok(Snapshot {
        format: TableFormat::Iceberg { manifests: scan.manifests_used, equality_deletes: scan.has_equality_deletes },
        files: scan.files,
        properties,
    })
}

async fn fetch(reader: Reader<'_>, root: &Location, path: &str) -> Result<(Location, Bytes)> {
    let file = reader.find(resolve(root, path)?).await?;
    let bytes = reader.read(&file).await?;
    Ok((file.location, bytes))
}

async fn manifests_of(
    reader: Reader<'_>,
    root: &Location,
    metadata_file: &Location,
    snapshot: &SnapshotEntry,
) -> Result<Vec<Manifest>> {
    let encrypted = || unsupported(root, "Iceberg's table encryption");
    if snapshot.key_id.is_some() {
        return Err(encrypted());
    }
    let list = match (&snapshot.manifest_list, &snapshot.manifests) {
        (Some(list), _) => list,
        (None, Some(paths)) => {
            return Ok(paths.iter().map(|path| Manifest { path: path.clone(), ..Manifest::default() }).collect());
        }
        (None, None) => return Err(damaged(metadata_file, "its snapshot names no manifest list")),
    };
    let (file, bytes) = fetch(reader, root, list).await?;
    let stated_files = snapshot.summary.get("total-data-files").and_then(|count| count.as_str()?.parse::<u64>().ok());
    let manifests = blocking(reader.context, move |context| {
        let mut manifests = Vec::new();
        each_row(&file, &bytes, context, |manifest: Manifest, _| {
            manifests.push(manifest);
            context.limits.check_files(manifests.len() as u64)?;
            context.reserve(BYTES_PER_MANIFEST)
        })?;
        if manifests.is_empty() && stated_files > Some(0) {
            return Err(damaged(&file, "it names no manifest, though its snapshot has files"));
        }
        Ok(manifests)
    })
    .await?;
    if manifests.iter().any(|manifest| manifest.key_metadata.is_some()) { Err(encrypted()) } else { Ok(manifests) }
}

/// Fetches several at a time, and hands them to `add` in the list's order.
async fn read_manifests(
    reader: Reader<'_>,
    root: &Location,
    manifests: Vec<Manifest>,
    mut scan: Scan,
    add: fn(&mut Scan, &Manifest, &Location, &[u8], &JobContext) -> Result<()>,
) -> Result<Scan> {
    let each = manifests.into_iter().map(|manifest| async move {
        let (file, bytes) = fetch(reader, root, &manifest.path).await?;
        // Avro has no end mark, so a file that was cut between two blocks would read as a shorter one.
        match manifest.length {
            Some(stated) if stated > bytes.len() as i64 => {
                Err(damaged(&file, format!("it has {} bytes, and the manifest list says {stated}", bytes.len())))
            }
            _ => Ok((manifest, file, bytes)),
        }
    });
    let mut fetched = concurrently(each, reader.storage.concurrency());
    while let Some((manifest, file, bytes)) = fetched.try_next().await? {
        let work = move |context: &JobContext| add(&mut scan, &manifest, &file, &bytes, context).map(|()| scan);
        scan = blocking(reader.context, work).await?;
    }
    Ok(scan)
}

/// Reads `bytes` as a metadata file, and as each kind of manifest of a partitioned table, and counts its files.
#[cfg(any(test, fuzzing))]
pub(crate) fn fuzz_iceberg(bytes: &[u8]) -> usize {
    const TABLE: &str = r#"{"format-version": 1, "location": "s3://lake/t",
        "schema": {"fields": [{"id": 1, "name": "region", "type": "string"}, {"id": 2, "name": "day", "type": "date"}]},
        "partition-spec": [{"source-id": 1, "transform": "identity"}, {"source-id": 2, "transform": "month"}]}"#;
    let (root, context) = (Location::parse("s3://lake/t", None).expect("it is fixed"), JobContext::default());
    let parse = |bytes| Metadata::parse(&root, bytes, &context);
    let metadata = parse(bytes).or_else(|_| parse(TABLE.as_bytes())).expect("it is fixed");
    let columns = metadata.columns(metadata.snapshot(&root, None).ok().flatten());
    let pruner = crate::source::filter::Pruner::on("region != 'eu' OR day > '2024-02-28'");
    let mut scan = Scan::new(root.clone(), metadata, columns, pruner.into());
    let _ = each_row(&root, bytes, &context, |_: Manifest, _| context.saw_files(1));
    let _ = scan.add_deletes(&Manifest::default(), &root, bytes, &context);
    scan.deletes.finish();
    scan.add_data(&Manifest::default(), &root, bytes, &context).map_or(0, |()| scan.files.len())
}
