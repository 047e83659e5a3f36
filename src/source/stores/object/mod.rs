//! S3 and its compatibles, GCS and Azure, through the `object_store` crate.

mod connect;
mod store;
mod transport;

pub(crate) use store::{FOLDER_SUFFIX, ObjectStore};
