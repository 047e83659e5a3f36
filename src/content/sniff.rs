//! What a file's first and last bytes say that it is.

use crate::model::{Code, Codec, Error, FileFormat, Warning, WarningCode, quoted};

/// How many of a file's first bytes are looked at.
pub(super) const FIRST_BYTES: usize = 1024;
pub(super) const LAST_BYTES: usize = 8;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Kind {
    #[default]
    Plain,
    /// It has a NUL among its first bytes.
    Binary,
    /// It starts with a UTF-16 byte-order mark.
    Utf16,
    Compressed(Codec),
}

impl Kind {
    pub(super) fn of(first: &[u8]) -> Self {
        let first = &first[..first.len().min(FIRST_BYTES)];
        let codec = match first {
            [0x1f, 0x8b, 8, 0..0x20, ..] => Codec::Gzip,
            // The second is a skippable frame, with which pzstd starts.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Codec::Zstd,
            [b'B', b'Z', b'h', b'1'..=b'9', block @ ..]
                if block.starts_with(b"1AY&SY") || block.starts_with(b"\x17\x72\x45\x38\x50\x90") =>
            {
                Codec::Bzip2
            }
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Codec::Xz,
            [0x04, 0x22, 0x4d, 0x18, ..] => Codec::Lz4,
            [0xff, 6, 0, 0, b's', b'N', b'a', b'P', b'p', b'Y', ..] => Codec::Snappy,
            [0x89, b'L', b'Z', b'O', 0, ..] => Codec::Lzo,
            [b'P', b'K', 3, 4, ..] => Codec::Zip,
            [b'7', b'z', 0xbc, 0xaf, 0x27, 0x1c, ..] => Codec::SevenZip,
            [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => return Self::Utf16,
            _ => return if first.contains(&0) { Self::Binary } else { Self::Plain },
        };
        Self::Compressed(codec)
    }

    pub(super) fn codec(self) -> Option<Codec> {
        if let Self::Compressed(codec) = self { Some(codec) } else { None }
    }

    /// For a format that looks for ASCII characters.
    pub(super) fn not_text(self, path: &str) -> Option<Warning> {
        let found = match self {
            Self::Plain => return None,
            Self::Binary => "has a NUL among its first bytes, so it is probably binary or UTF-16",
            Self::Utf16 => "starts with a UTF-16 byte-order mark",
            Self::Compressed(_) => "is compressed twice",
        };
        let message = format!(
            "{} {found}, and a cut may fall inside a character or a record. Convert it to UTF-8 text, leave it out of the input, or use the `delimited` or `fixed` format, which take any bytes.",
            quoted(path)
        );
        Some(Warning::new(WarningCode::NotText, message))
    }
}

pub(super) fn utf16_error(path: &str) -> Error {
    let detail = format!(
        "{} starts with a UTF-16 byte-order mark, and cutting at a line break's byte would split a character. Convert it to UTF-8.",
        quoted(path)
    );
    Error::new(Code::UnsupportedEncoding, detail).at("records")
}

/// A format with a structure of its own, which must not be cut as text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Container {
    Parquet,
    Orc,
    Avro,
}

impl Container {
    /// Text can start with the same letters, so [`Self::is_confirmed`] has the last word.
    pub(super) fn suggested_by(first: &[u8]) -> Option<Self> {
        match first {
            [b'P', b'A', b'R', b'1' | b'E', ..] => Some(Self::Parquet),
            [b'O', b'R', b'C', ..] => Some(Self::Orc),
            [b'O', b'b', b'j', 1, ..] => Some(Self::Avro),
            _ => None,
        }
    }

    /// `last` is the file's last [`LAST_BYTES`], or empty if they are not known.
    pub(super) fn is_confirmed(self, first: &[u8], last: &[u8], length: u64) -> bool {
        let is_binary = first.contains(&0);
        match (self, last) {
            (Self::Parquet, &[a, b, c, d, b'P', b'A', b'R', b'1' | b'E'])
                if u64::from(u32::from_le_bytes([a, b, c, d])) < length && d < b'\t' =>
            {
                true
            }
            // Thrift's tag for a page header's first field: the file has lost its end.
            (Self::Parquet, _) => first.get(4) == Some(&0x15),
            // The postscript's last field, then the postscript's length.
            (Self::Orc, [.., 3, b'O', b'R', b'C', _]) => true,
            (Self::Orc, _) => is_binary && std::str::from_utf8(first).is_err_and(|error| error.error_len().is_some()),
            (Self::Avro, _) => is_binary || memchr::memmem::find(first, b"\x16avro.schema").is_some(),
        }
    }

    pub(super) fn format(self) -> FileFormat {
        match self {
            Self::Parquet => FileFormat::Parquet,
            Self::Orc => FileFormat::Orc,
            Self::Avro => FileFormat::Avro,
        }
    }

    pub(super) fn refusal(self, path: &str) -> Error {
        let (name, fix) = match self {
            Self::Parquet => ("a Parquet", "Set the records' `format` to `parquet`"),
            Self::Avro => ("an Avro", "Set the records' `format` to `avro`"),
            Self::Orc => ("an ORC", "Plan it without `records`"),
        };
        let detail = format!(
            "{} is {name} file, and cutting it as text would give garbage. {fix}, or leave it out of the input.",
            quoted(path)
        );
        Error::new(Code::WrongFormat, detail).at("records.format")
    }
}
