//! From a file's last bytes to its row groups, whichever of the two formats it has.

use super::fault::{Decoded, Fault, MAX_FOOTER_BYTES};
use super::orc::Postscript;
use super::parquet;
use crate::model::{RowGroup, RowRule};

/// The end of a file, as far as its last few hundred bytes show it.
#[derive(Clone, Copy, Debug)]
pub(in crate::content) struct Ending {
    /// How many of the file's last bytes hold the footer.
    pub(in crate::content) length: u64,
    file_length: u64,
    /// `None` for Parquet.
    postscript: Option<Postscript>,
}

impl Ending {
    /// The format is told by the bytes alone, since the files of tables often have no suffix.
    pub(in crate::content) fn of(tail: &[u8], file_length: u64) -> Decoded<Self> {
        let (length, postscript) = if let Some(length) = parquet::footer_length(tail)? {
            (length, None)
        } else {
            let postscript = Postscript::at_end_of(tail).ok_or(Fault::NoFooter)?;
            (postscript.length_with_footer(), Some(postscript))
        };
        match length {
            _ if length > file_length => Err(Fault::LONGER_THAN_FILE),
            _ if length > MAX_FOOTER_BYTES => Err(Fault::TooLarge),
            _ => Ok(Self { length, file_length, postscript }),
        }
    }

    pub(in crate::content) fn is_orc(self) -> bool {
        self.postscript.is_some()
    }

    /// `tail` holds at least the file's last [`Self::length`] bytes.
    pub(super) fn row_groups(self, tail: &[u8], rule: RowRule) -> Decoded<Vec<RowGroup>> {
        let bytes = &tail[tail.len() - self.length as usize..];
        match self.postscript {
            Some(postscript) => postscript.stripes(bytes, self.file_length),
            None => Ok(parquet::Footer::decode(bytes, self.file_length)?.row_groups(rule)),
        }
    }
}
