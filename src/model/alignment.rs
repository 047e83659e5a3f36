//! What a reader must know of an aligned plan, beyond its ranges.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::blob::Extent;
use super::files::FileId;
use super::splits::Range;

#[derive(Clone, Debug, Default)]
pub(crate) struct Alignment {
    /// Whether each file's header is in no range, and in no head.
    pub(crate) header: bool,
    /// Whether the plan is standalone, and its records end in line breaks.
    pub(crate) is_line_based: bool,
    /// One for each file of the plan.
    pub(crate) files: Vec<AlignedFile>,
    /// In a standalone plan, one for each range, by file and start.
    pub(crate) wrappers: Option<Vec<Wrapper>>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct AlignedFile {
    pub(crate) header_length: u64,
    pub(crate) compressed: bool,
    /// Plans of stored format 1 name none.
    pub(crate) codec: Option<Codec>,
}

/// Where in the plan's blob the bytes are that make one range a file of its own.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Wrapper {
    pub(crate) file: FileId,
    pub(crate) start: u64,
    pub(crate) head: Extent,
    pub(crate) tail: Extent,
}

impl Alignment {
    pub(crate) fn wrapper(&self, range: Range) -> Option<&Wrapper> {
        let wrappers = self.wrappers.as_ref()?;
        let found = wrappers.binary_search_by_key(&(range.file, range.start), |wrapper| (wrapper.file, wrapper.start));
        wrappers.get(found.ok()?)
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        size_of_val(&*self.files) + self.wrappers.as_deref().map_or(0, size_of_val)
    }
}

macro_rules! codecs {
    ($($codec:ident $name:literal,)*) => {
        /// How a range is compressed.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
        pub(crate) enum Codec { $(#[serde(rename = $name)] $codec,)* }

        impl Codec {
            pub(crate) fn name(self) -> &'static str {
                match self { $(Self::$codec => $name,)* }
            }

            pub(crate) fn named(name: &str) -> Option<Self> {
                match name { $($name => Some(Self::$codec),)* _ => None }
            }
        }
    };
}

codecs! {
    Gzip "gzip",
    Zstd "zstd",
    Bzip2 "bzip2",
    Xz "xz",
    Deflate "deflate",
    Snappy "snappy",
    Lz4 "lz4",
    Lzo "lzo",
    Lzma "lzma",
    Brotli "brotli",
    Zip "zip",
    SevenZip "7z",
}
