//! HDFS, over WebHDFS.

mod client;
mod datanodes;
mod store;
mod wire;

pub(crate) use store::WebHdfs;
