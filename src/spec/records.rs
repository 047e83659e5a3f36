use super::request::{RecordsFormat, RecordsSpec};
use crate::content::{CsvDialect, Format, Records};
use crate::model::{Error, Result, quoted};

const MAX_DELIMITER_BYTES: usize = 1024;

impl RecordsSpec {
    pub(super) fn validate(self) -> Result<Records> {
        let Self { format, delimiter, separator, quote, escape, header } = self;
        if delimiter.is_some() && format != RecordsFormat::Delimited {
            let detail = "`delimiter` ends the records of the `delimited` format only. For the character between CSV fields, use `separator`.";
            return Err(Error::invalid("records.delimiter", detail));
        }
        let csv_fields = [("separator", &separator), ("quote", &quote), ("escape", &escape)];
        if let Some((field, _)) = csv_fields.iter().find(|(_, value)| value.is_some() && format != RecordsFormat::Csv) {
            return Err(Error::invalid(
                format!("records.{field}"),
                format!("`{field}` is for the `csv` format only. Set `format` to csv, or leave it out."),
            ));
        }
        let format = match format {
            RecordsFormat::Lines => Format::Lines,
            RecordsFormat::Delimited => {
                let delimiter =
                    delimiter.map(|bytes| bytes.0).filter(|bytes| (1..=MAX_DELIMITER_BYTES).contains(&bytes.len()));
                Format::Delimited(delimiter.ok_or_else(|| {
                    Error::invalid("records.delimiter", format!("The `delimited` format needs a `delimiter` of 1 to {MAX_DELIMITER_BYTES} bytes. Give what ends each record."))
                })?)
            }
            RecordsFormat::Csv => {
                let [separator, quote, escape] =
                    csv_fields.map(|(field, text)| text.as_deref().map(|text| one_byte(field, text)).transpose());
                let (separator, quote, escape) = (separator?.unwrap_or(b','), quote?.unwrap_or(b'"'), escape?);
                if separator == quote || Some(separator) == escape {
                    return Err(Error::invalid(
                        "records.separator",
                        "`separator` is the same character as `quote` or `escape`. Give it one of its own.",
                    ));
                }
                Format::Csv(CsvDialect { separator, quote, escape: escape.filter(|&escape| escape != quote) })
            }
        };
        Ok(Records { format, header: header.unwrap_or(false) })
    }
}

fn one_byte(field: &str, text: &str) -> Result<u8> {
    match *text.as_bytes() {
        [byte] if byte != b'\r' && byte != b'\n' => Ok(byte),
        // A shell does not turn this into a tab.
        [b'\\', b't'] => Ok(b'\t'),
        _ => Err(Error::invalid(
            format!("records.{field}"),
            format!("`{field}` is {}. Give one ASCII character that is not a line break.", quoted(text)),
        )),
    }
}
