//! What a file's suffix says about compression, as `CompressionCodecFactory` sees it.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Compression {
    /// Hadoop has a codec for it, and it can only be read from the start.
    Unsplittable,
    /// bzip2: Hadoop can start at any of its blocks.
    Splittable,
    /// Compressed, but stock Hadoop has no codec for the suffix and cuts it like text.
    Unrecognized,
}

impl Compression {
    /// The suffix's letter case does not matter, and a name that is only a suffix has none.
    pub(crate) fn of(path: &str) -> Option<Self> {
        let path = path.as_bytes();
        let dot = path.iter().rposition(|&byte| byte == b'.').filter(|&dot| dot > 0 && path[dot - 1] != b'/')?;
        let is_any =
            |suffixes: &[&str]| suffixes.iter().any(|suffix| suffix.as_bytes().eq_ignore_ascii_case(&path[dot + 1..]));
        if is_any(&["gz", "deflate", "snappy", "lz4", "zst"]) {
            Some(Self::Unsplittable)
        } else if is_any(&["bz2"]) {
            Some(Self::Splittable)
        } else {
            is_any(&["gzip", "zstd", "tgz", "lzo", "xz", "zip", "7z", "br", "lzma", "bzip2"])
                .then_some(Self::Unrecognized)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn suffixes_follow_the_codec_factory() {
        use Compression::{Splittable, Unrecognized, Unsplittable};
        let names = ["/a.GZ", "/a.tar.zst", "/a.bz2", "/a.lzo", "/.gz", "/a.gz/b", "/a.snappy.parquet", "gz"];
        let expected =
            [Some(Unsplittable), Some(Unsplittable), Some(Splittable), Some(Unrecognized), None, None, None, None];
        assert_eq!(names.map(Compression::of), expected);
    }
}
