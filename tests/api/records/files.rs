//! Files to plan.

use std::fmt::Write as _;
use std::io::Write;

pub(super) fn gzip(text: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(text.as_ref()).unwrap();
    encoder.finish().unwrap()
}

pub(super) fn zstd(text: impl AsRef<[u8]>) -> Vec<u8> {
    zstd::encode_all(text.as_ref(), 1).unwrap()
}

pub(super) fn bzip2(text: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    encoder.write_all(text.as_ref()).unwrap();
    encoder.finish().unwrap()
}

/// CSV rows of 40 bytes, each with a quoted line break, that compress to about half.
pub(super) fn rows(count: usize) -> String {
    let mut random = fastrand::Rng::with_seed(1);
    (0..count).fold(String::new(), |mut text, _| {
        writeln!(text, "{:016x},\"a\n{:016x}\",x", random.u64(..), random.u64(..)).unwrap();
        text
    })
}
