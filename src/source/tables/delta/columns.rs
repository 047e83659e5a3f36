//! Reads single columns of a Parquet file, from just their own bytes.

use std::io::Cursor;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use bytes::Bytes;
use parquet::column::reader::{ColumnReader, ColumnReaderImpl, get_column_reader};
use parquet::data_type::{ByteArray, DataType};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{ChunkReader, Length, SerializedPageReader};

/// The `parquet` crate panics on some damaged files.
pub(super) fn decoding<T>(decode: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(decode)).unwrap_or_else(|_| Err(fault("its pages cannot be decoded")))
}

pub(super) fn fault(text: impl Into<String>) -> ParquetError {
    ParquetError::General(text.into())
}

/// A part of a file.
#[derive(Clone)]
pub(super) struct Window {
    pub(super) start: u64,
    pub(super) bytes: Bytes,
}

impl Window {
    fn rest_from(&self, start: u64) -> Result<Bytes> {
        let skipped = start.checked_sub(self.start).filter(|&skipped| skipped <= self.bytes.len() as u64);
        skipped.map(|skipped| self.bytes.slice(skipped as usize..)).ok_or_else(|| fault("a page is outside its column"))
    }
}

impl Length for Window {
    fn len(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }
}

impl ChunkReader for Window {
    type T = Cursor<Bytes>;

    fn get_read(&self, start: u64) -> Result<Self::T> {
        self.rest_from(start).map(Cursor::new)
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        let rest = self.rest_from(start)?;
        if length <= rest.len() { Ok(rest.slice(..length)) } else { Err(fault("a page runs past its column")) }
    }
}

enum Datum {
    Null,
    Number(i64),
    Text(ByteArray),
}

/// One column of one row group, read a batch of rows at a time. One that the file lacks is all null.
#[derive(Default)]
pub(super) struct Column {
    reader: Option<ColumnReader>,
    /// The definition level of a value that is not null.
    defined: i16,
    data: Vec<Datum>,
    /// Where each row of the batch starts in `data`, and where the last ends.
    row_starts: Vec<usize>,
}

impl Column {
    pub(super) fn open(chunk: &ColumnChunkMetaData, window: Window, rows: usize) -> Result<Self> {
        let pages = SerializedPageReader::new(Arc::new(window), chunk, rows, None)?;
        let reader = get_column_reader(chunk.column_descr_ptr(), Box::new(pages));
        Ok(Self { reader: Some(reader), defined: chunk.column_descr().max_def_level(), ..Self::default() })
    }

    pub(super) fn read_batch(&mut self, rows: usize) -> Result<()> {
        let defined = self.defined;
        (self.data, self.row_starts) = match &mut self.reader {
            None => return Ok(()),
            Some(ColumnReader::ByteArrayColumnReader(reader)) => batch(reader, rows, defined, Datum::Text)?,
            Some(ColumnReader::Int64ColumnReader(reader)) => batch(reader, rows, defined, Datum::Number)?,
            Some(ColumnReader::Int32ColumnReader(reader)) => {
                batch(reader, rows, defined, |number| Datum::Number(number.into()))?
            }
            Some(_) => return Err(fault("a column holds neither text nor whole numbers")),
        };
        Ok(())
    }

    fn row(&self, row: usize) -> &[Datum] {
        self.row_starts.get(row..row + 2).map_or(&[], |ends| &self.data[ends[0]..ends[1]])
    }

    pub(super) fn number(&self, row: usize) -> Option<i64> {
        match self.row(row) {
            [Datum::Number(number)] => Some(*number),
            _ => None,
        }
    }

    pub(super) fn text(&self, row: usize) -> Result<Option<String>> {
        self.texts(row).next().unwrap_or(Ok(None))
    }

    /// The items of a list, or one side of a map. An empty one gives a single `None`.
    pub(super) fn texts(&self, row: usize) -> impl Iterator<Item = Result<Option<String>>> {
        self.row(row).iter().map(|datum| match datum {
            Datum::Null => Ok(None),
            Datum::Text(text) => Ok(Some(text.as_utf8()?.to_owned())),
            Datum::Number(_) => Err(fault("a column of text holds numbers")),
        })
    }
}

fn batch<T: DataType>(
    reader: &mut ColumnReaderImpl<T>,
    rows: usize,
    defined: i16,
    datum: impl Fn(T::T) -> Datum,
) -> Result<(Vec<Datum>, Vec<usize>)> {
    let (mut definitions, mut repetitions, mut values) = (Vec::new(), Vec::new(), Vec::new());
    let (_, _, levels) = reader.read_records(rows, Some(&mut definitions), Some(&mut repetitions), &mut values)?;
    // A column stores no levels of a kind that cannot vary.
    definitions.resize(levels, defined);
    repetitions.resize(levels, 0);
    let mut values = values.into_iter().map(datum);
    let data = definitions.iter().map(|&level| if level == defined { values.next() } else { None });
    let data = data.map(|datum| datum.unwrap_or(Datum::Null)).collect();
    let row_starts: Vec<_> = (0..levels).filter(|&level| repetitions[level] == 0).chain([levels]).collect();
    if row_starts.len() != rows + 1 {
        return Err(fault("a column has fewer rows than its row group"));
    }
    Ok((data, row_starts))
}
