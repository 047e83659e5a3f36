//! Moved cuts must agree with one sequential read, for every cut and however the bytes arrive.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::quotes::Quotes;
use super::scanner::Scanner;
use super::walk::{Fault, Walk};
use super::window::Window;
use super::{CsvDialect, Format};

const CSV: CsvDialect = CsvDialect { separator: b',', quote: b'"', escape: None };

fn text_of(alphabet: &[u8], lengths: std::ops::Range<usize>) -> impl Strategy<Value = Vec<u8>> + use<> {
    prop::collection::vec(prop::sample::select(alphabet.to_vec()), lengths)
}

fn walk(format: &Format, data: &[u8], cuts: Vec<u64>, chunk: usize, max_record: u64) -> Result<Vec<u64>, Fault> {
    let mut walk = Walk::new(Scanner::new(format), 0, cuts, max_record);
    data.chunks(chunk).try_for_each(|chunk| walk.feed(chunk))?;
    walk.finish()
}

fn cuts_every(size: usize, data: &[u8]) -> Vec<u64> {
    (0..data.len() as u64).step_by(size).collect()
}

/// Where records start, and the end, reading byte by byte. The first ending that matches wins.
fn boundaries(data: &[u8], endings: &[&[u8]]) -> Vec<usize> {
    let (mut starts, mut at) = (vec![0], 0);
    while at < data.len() {
        let ending = endings.iter().find(|ending| data[at..].starts_with(ending));
        at += ending.map_or(1, |ending| ending.len());
        starts.extend((ending.is_some() || at == data.len()).then_some(at));
    }
    starts
}

fn check_against(boundaries: &[usize], format: &Format, data: &[u8], chunk: usize) {
    let record_at = |cut: usize| {
        let next = boundaries.partition_point(|&start| start <= cut);
        boundaries[next - 1]..boundaries[next]
    };
    for size in 1..=data.len() {
        let expected = cuts_every(size, data).iter().map(|&cut| record_at(cut as usize).end as u64).collect();
        assert_eq!(walk(format, data, cuts_every(size, data), chunk, u64::MAX), Ok(expected), "size {size}");
    }
    for (cut, reach) in (0..data.len()).flat_map(|cut| [1, 3, 8, 200].map(|reach| (cut, reach))) {
        let (start, end) = (cut.saturating_sub(reach), data.len().min(cut + reach));
        let window = Window { bytes: &data[start..end], starts_file: start == 0, ends_file: end == data.len() };
        match window.record_at(format, cut - start) {
            Some(record) => assert_eq!(record.start + start..record.end + start, record_at(cut), "cut {cut}"),
            None => assert!(reach < 200, "a window over the whole file is always enough"),
        }
    }
    let longest = boundaries.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap_or(0) as u64;
    assert!(walk(format, data, Vec::new(), chunk, longest).is_ok());
    assert!(longest == 0 || walk(format, data, Vec::new(), chunk, longest - 1).is_err());
}

fn csv_rows(dialect: CsvDialect, data: &[u8]) -> Vec<csv::ByteRecord> {
    let mut reader = csv::ReaderBuilder::new();
    reader.has_headers(false).flexible(true).delimiter(dialect.separator).quote(dialect.quote).escape(dialect.escape);
    reader.from_reader(data).byte_records().map(Result::unwrap).collect()
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 300, ..Config::default() })]

    #[test]
    fn lines(data in text_of(b"aaa\"\r\n", 0..70), chunk in 1..80_usize) {
        check_against(&boundaries(&data, &[b"\r\n", b"\r", b"\n"]), &Format::Lines, &data, chunk);
    }

    #[test]
    fn delimiters_that_overlap_themselves(data in text_of(b"++x", 0..70), delimiter in text_of(b"++x", 1..5), chunk in 1..80_usize) {
        check_against(&boundaries(&data, &[&delimiter]), &Format::Delimited(delimiter.clone()), &data, chunk);
    }

    #[test]
    fn quotes_are_found_near_and_far(gaps in prop::collection::vec(prop_oneof![0..4_usize, 0..150_usize], 0..20), step in 1..70_usize) {
        let data = gaps.iter().map(|&gap| vec![b'a'; gap]).collect::<Vec<_>>().join(&b'"');
        let mut quotes = Quotes::new(b'"', &data);
        for at in (0..=data.len()).step_by(step) {
            prop_assert_eq!(quotes.distance_from(at), data[at..].iter().position(|&byte| byte == b'"'), "at {}", at);
        }
    }

    #[test]
    fn csv_cuts_far_apart_move_to_the_csv_crates_next_row(body in text_of(b"aaaaaa,,\"\"\n", 0..900), size in 65..400_usize, chunk in 64..1000_usize) {
        // This ending closes an open quote, and is plain text otherwise.
        let data = [b"a", &body[..], b"a\"\n"].concat();
        let mut reader = csv::ReaderBuilder::new().has_headers(false).flexible(true).from_reader(&data[..]);
        let mut ends = Vec::new();
        while reader.read_byte_record(&mut csv::ByteRecord::new()).unwrap() {
            ends.push(reader.position().byte());
            // The crate skips blank lines, and each is a boundary here.
            while let Some(&end) = ends.last() && data.get(end as usize) == Some(&b'\n') {
                ends.push(end + 1);
            }
        }
        let cuts = cuts_every(size, &data);
        let expected = cuts.iter().map(|&cut| ends[ends.partition_point(|&end| end <= cut)]).collect();
        prop_assert_eq!(walk(&Format::Csv(CSV), &data, cuts, chunk, u64::MAX), Ok(expected));
    }

    #[test]
    fn csv_ranges_hold_the_rows_that_the_csv_crate_reads(
        (mark, body) in (prop::sample::select(vec!["", "\u{feff}"]), text_of(b"aa,;\"\"'\\\r\n\n", 0..70)),
        dialect in prop::sample::select(vec![CSV, CsvDialect { escape: Some(b'\\'), ..CSV }, CsvDialect { separator: b';', quote: b'\'', escape: Some(b'"') }]),
        chunk in 1..80_usize,
    ) {
        let data = [mark.as_bytes(), &body].concat();
        let rows = csv_rows(dialect, &data);
        // A row after an open quote is swallowed by it.
        let is_closed = csv_rows(dialect, &[&data[..], b"\nz"].concat()).len() > rows.len();
        for size in 1..=data.len() {
            let moved = walk(&Format::Csv(dialect), &data, cuts_every(size, &data), chunk, u64::MAX);
            prop_assert_eq!(moved.is_ok(), is_closed);
            let Ok(moved) = moved else { break };
            let ends: Vec<_> = [0].into_iter().chain(moved.iter().map(|&end| end as usize)).chain([data.len()]).collect();
            let by_range: Vec<_> = ends.windows(2).map(|range| csv_rows(dialect, &data[range[0]..range[1]])).collect();
            prop_assert_eq!(&by_range.concat(), &rows, "size {}", size);
            prop_assert!(size > 1 || by_range.iter().all(|rows| rows.len() <= 1), "no boundary is missed");
            prop_assert!(rows.is_empty() || by_range[0].len() == 1, "the header is the first row");
        }
    }
}

#[test]
fn an_unclosed_quote_is_told_by_where_it_opened_however_the_bytes_arrive() {
    let data = b"5\" nail,\"a\"\nb,\"c\"\"d\ne\n";
    for chunk in 1..=data.len() {
        assert_eq!(
            walk(&Format::Csv(CSV), data, vec![], chunk, u64::MAX),
            Err(Fault::UnclosedQuote { offset: 14 }),
            "{chunk}"
        );
    }
}
