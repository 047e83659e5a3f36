//! HDFS, over WebHDFS.

mod client;
mod store;
mod wire;

pub(crate) use store::WebHdfs;
