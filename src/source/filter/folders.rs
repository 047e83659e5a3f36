//! `key=value` folders as partitions, typed as Spark's `PartitioningUtils` types them.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::condition::{Cell, same_column};
use super::value::{Type, Value};

const NULL_VALUE: &str = "__HIVE_DEFAULT_PARTITION__";

/// The decoded keys and values of the folders in `path`. `None` is a null.
pub(super) fn partition_of(path: &str) -> impl DoubleEndedIterator<Item = (Cow<'_, str>, Option<Cow<'_, str>>)> {
    path.split('/')
        .filter_map(|name| name.split_once('='))
        .map(|(key, value)| (unescaped(key), (!matches!(value, NULL_VALUE | "")).then(|| unescaped(value))))
}

/// Spark's `unescapePathName`: each `%HH` is one character, so `%C3%BC` is two of them and not `ü`.
fn unescaped(text: &str) -> Cow<'_, str> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| Regex::new("%([[:xdigit:]]{2})").expect("it is valid"));
    ESCAPE.replace_all(text, |escape: &Captures| {
        char::from(u8::from_str_radix(&escape[1], 16).expect("they are hex digits")).to_string()
    })
}

/// What the folders of `path` say about each of `columns`. `type_of` gets a column's index and its value.
pub(super) fn cells(path: &str, columns: &[String], type_of: impl Fn(usize, &str) -> Type) -> Vec<Cell> {
    let mut cells = vec![Cell::Unknown; columns.len()];
    for (key, value) in partition_of(path) {
        if let Some(column) = columns.iter().position(|column| same_column(column, &key)) {
            cells[column] = match value {
                Some(value) => type_of(column, &value).read(&value).map_or(Cell::Unknown, Cell::Is),
                None => Cell::Null,
            };
        }
    }
    cells
}

/// The narrowest type that holds `value`.
pub(super) fn infer(value: &str) -> Type {
    static TIME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^[0-9]{4}-[0-9]{2}-[0-9]{2}( [0-9]{2}:[0-9]{2}:[0-9]{2}(\.[0-9])?)?$").expect("it is fixed")
    });
    let is_whole = |value| matches!(Type::Decimal.read(value), Some(Value::Exact { scale: 0, .. }));
    // Rust also reads `inf` and `nan` as numbers, and Java does not.
    let spells_number = value.contains(|char: char| char.is_ascii_digit())
        || matches!(value.trim_start_matches(['+', '-']), "NaN" | "Infinity");
    if value.parse::<i32>().is_ok() {
        Type::Int
    } else if value.parse::<i64>().is_ok() {
        Type::Long
    } else if value.trim_ascii() == value && is_whole(value) {
        Type::Decimal
    } else if spells_number && value.parse::<f64>().is_ok() {
        Type::Double
    } else if TIME.is_match(value) && Type::Timestamp.read(value).is_some() {
        if value.contains(' ') { Type::Timestamp } else { Type::Date }
    } else {
        Type::String
    }
}

/// The type that holds the values of both without loss, which is a string if no other does.
pub(super) fn widest(left: Type, right: Type) -> Type {
    use Type::{Date, Decimal, Double, Int, Long, Timestamp};
    match (left, right) {
        _ if left == right => left,
        (Int, wider @ (Long | Decimal | Double)) | (wider @ (Long | Decimal | Double), Int) => wider,
        (Long, Decimal) | (Decimal, Long) => Decimal,
        (Date, Timestamp) | (Timestamp, Date) => Timestamp,
        _ => Type::String,
    }
}
