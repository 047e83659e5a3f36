//! zstd, which can be entered only between frames.

use std::io::Write;

use bytes::Bytes;
use zstd::stream::raw::{self, Operation};
use zstd::zstd_safe::zstd_sys::ZSTD_ErrorCode;

use super::codec::{Boundary, Damage, Decoder, Encoder, Entry, Exit, Seam, Step};
use crate::model::{Error, Result};

#[derive(Default)]
pub(super) struct Frames {
    decoder: Option<raw::Decoder<'static>>,
    is_in_frame: bool,
    frame_text: u64,
}

impl Decoder for Frames {
    fn step(&mut self, input: &[u8], output: &mut [u8], at: usize) -> Result<Step, Damage> {
        if !self.is_in_frame && input.is_empty() {
            return Ok(Step::default());
        }
        let decoder = match &mut self.decoder {
            Some(decoder) => decoder,
            none => none.insert(raw::Decoder::new()?),
        };
        let status = decoder.run_on_buffers(input, &mut output[at..]).map_err(damage)?;
        self.is_in_frame = status.remaining > 0;
        self.frame_text += status.bytes_written as u64;
        // A skippable frame stays with the next one, whose size pzstd writes in it.
        let ends_text = !self.is_in_frame && self.frame_text > 0;
        let boundary = ends_text.then(|| Seam { member_text: std::mem::take(&mut self.frame_text), ..Seam::default() });
        Ok(Step { consumed: status.bytes_read, produced: status.bytes_written, boundary })
    }

    fn is_at_end(&self) -> bool {
        !self.is_in_frame
    }
}

fn damage(error: std::io::Error) -> Damage {
    match error.get_ref().and_then(|cause| cause.downcast_ref::<zstd::Error>()) {
        Some(cause) if cause.is(ZSTD_ErrorCode::ZSTD_error_frameParameter_windowTooLarge) => Damage::WindowTooLarge,
        _ => error.into(),
    }
}

pub(super) struct Zstd;

impl Encoder for Zstd {
    fn entry(&self, text: &[&[u8]], boundary: Boundary) -> Result<Entry> {
        let head = frame(text).map_err(Error::internal)?;
        Ok(Entry { boundary, start: boundary.offset, head, ..Entry::default() })
    }

    fn exit(&self, boundary: Boundary, text: &[&[u8]]) -> Result<Exit> {
        Ok(Exit { boundary, tail: frame(text).map_err(Error::internal)?, ..Exit::default() })
    }
}

/// Nothing, if there is no text.
fn frame(text: &[&[u8]]) -> std::io::Result<Bytes> {
    let length: usize = text.iter().map(|part| part.len()).sum();
    if length == 0 {
        return Ok(Bytes::new());
    }
    let mut encoder = zstd::Encoder::new(Vec::new(), zstd::DEFAULT_COMPRESSION_LEVEL)?;
    encoder.include_checksum(true)?;
    encoder.set_pledged_src_size(Some(length as u64))?;
    text.iter().try_for_each(|part| encoder.write_all(part))?;
    Ok(encoder.finish()?.into_boxed_slice().into())
}
