//! gzip (RFC 1952), which can be entered at any deflate block (RFC 1951) once the 32 KiB of text
//! before it are known.

mod header;
mod inflate;
mod remake;

pub(super) use self::inflate::Inflater;
pub(super) use self::remake::Gzip;
