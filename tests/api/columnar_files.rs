//! Parquet and Avro files for tests, and sequential readers of them.

use std::sync::Arc;

use bytes::Bytes;
use parquet::data_type::Int64Type;
use parquet::file::properties::WriterProperties;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::file::writer::SerializedFileWriter;
use parquet::record::RowAccessor;
use parquet::schema::parser::parse_message_type;

/// A file with row groups of these many rows, whose `id`s count up from 0.
pub(crate) fn parquet_with(group_rows: &[u64], properties: WriterProperties) -> Vec<u8> {
    let schema = parse_message_type("message row { required int64 id; required int64 digit; }").unwrap();
    let mut writer = SerializedFileWriter::new(Vec::new(), Arc::new(schema), Arc::new(properties)).unwrap();
    let mut next_id = 0;
    for &rows in group_rows {
        let ids: Vec<i64> = (next_id..next_id + rows as i64).collect();
        next_id += rows as i64;
        let mut group = writer.next_row_group().unwrap();
        for values in [ids.clone(), ids.iter().map(|id| id % 10).collect()] {
            let mut column = group.next_column().unwrap().unwrap();
            column.typed::<Int64Type>().write_batch(&values, None, None).unwrap();
            column.close().unwrap();
        }
        group.close().unwrap();
    }
    writer.into_inner().unwrap()
}

/// [`parquet_with`] no dictionary and no codec, so that a row takes 16 bytes.
pub(crate) fn parquet(group_rows: &[u64]) -> Vec<u8> {
    parquet_with(group_rows, WriterProperties::builder().set_dictionary_enabled(false).build())
}

pub(crate) fn open_parquet(file: Vec<u8>) -> SerializedFileReader<Bytes> {
    SerializedFileReader::new(Bytes::from(file)).unwrap()
}

pub(crate) fn parquet_ids(file: &SerializedFileReader<Bytes>) -> Vec<i64> {
    let id = |row: parquet::record::Row| {
        let id = row.get_long(0).unwrap();
        assert_eq!(row.get_long(1).unwrap(), id % 10);
        id
    };
    file.get_row_iter(None).unwrap().map(Result::unwrap).map(id).collect()
}

pub(crate) const AVRO_SYNC: &[u8; 16] = b"sixteen bytes...";

fn put_long(number: usize, out: &mut Vec<u8>) {
    let mut zigzag = number << 1;
    while zigzag > 127 {
        out.push(zigzag as u8 | 128);
        zigzag >>= 7;
    }
    out.push(zigzag as u8);
}

fn put_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    put_long(bytes.len(), out);
    out.extend(bytes);
}

/// A container of records of the type `bytes`, in these blocks.
pub(crate) fn avro(blocks: &[Vec<Vec<u8>>]) -> Vec<u8> {
    let mut file = b"Obj\x01".to_vec();
    put_long(2, &mut file);
    for text in ["avro.schema", "\"bytes\"", "avro.codec", "null"] {
        put_bytes(text.as_bytes(), &mut file);
    }
    put_long(0, &mut file);
    file.extend(AVRO_SYNC);
    for records in blocks {
        let mut data = Vec::new();
        for record in records {
            put_bytes(record, &mut data);
        }
        put_long(records.len(), &mut file);
        put_bytes(&data, &mut file);
        file.extend(AVRO_SYNC);
    }
    file
}

pub(crate) fn avro_records(file: &[u8]) -> Vec<Vec<u8>> {
    let mut reader = serde_avro_fast::object_container_file_encoding::Reader::from_slice(file).unwrap();
    reader.deserialize_borrowed::<&[u8]>().map(|record| record.unwrap().to_vec()).collect()
}
