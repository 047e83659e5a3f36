use proptest::prelude::*;

use super::ListingFormat::{Csv, HdfsFsck, HdfsLs, S3Ls};
use super::*;
use crate::model::{Code, MIB};
use crate::source::{Engine, Subdirectories};

const LS: &str = "\
drwxr-xr-x   - etl analysts          0 2026-03-01 09:30 /logs/day 1
-rw-r--r--   3 etl analysts       3000 2026-03-01 09:30 /logs/day 1/a  b.txt
-rw-r--r--+  3 etl Domain Users      0 2026-03-01 09:30 /logs/_SUCCESS
-rw-r--r--   3 etl analysts         50 2026-03-01 09:30 /logs/日志, 5 bytes.gz
";

const FSCK: &str = "\
Connecting to namenode via http://nn:9870/fsck?ugi=etl&files=1&path=%2Flogs
FSCK started by etl (auth:SIMPLE) from /10.0.0.1 for path /logs at Sun Mar 01 09:30:00 UTC 2026

/logs <dir>
/logs/day 1 <dir>
/logs/day 1/a  b.txt 3000 bytes, replicated: replication=2, 2 block(s):  OK
0. BP-1-10.0.0.1-1:blk_1073741826_1002 len=2048 Live_repl=2  [/dc/r1/10.0.0.5:9866, /dc/r2/10.0.0.6:9866]
1. BP-1-10.0.0.1-1:blk_1073741827_1003 len=952 Live_repl=1  [/dc/r2/10.0.0.7:9866]

/logs/_SUCCESS 0 bytes, replicated: replication=2, 0 block(s):  OK

/logs/日志, 5 bytes.gz 50 bytes, 1 block(s):  Under replicated BP-1-10.0.0.1-1:blk_1_1. Target Replicas is 3
0. BP-1-10.0.0.1-1:blk_1_1 len=50 repl=1 [DatanodeInfoWithStorage[10.0.0.8:50010,DS-1a,DISK]]

Status: HEALTHY
 Number of data-nodes:\t4
 Total size:\t3050 B
FSCK ended at Sun Mar 01 09:30:00 UTC 2026 in 14 milliseconds

The filesystem under path '/logs' is HEALTHY
";

const S3: &str = "\
2026-03-01 09:30:00          0 /logs/day 1/
2026-03-01 09:30:00       3000 /logs/day 1/a  b.txt
2026-03-01 09:30:00          0 /logs/_SUCCESS
2026-03-01 09:30:00         50 /logs/日志, 5 bytes.gz
";

const CSV: &str =
    "path,length\n/logs/day 1/,\n/logs/day 1/a  b.txt,3000\n/logs/_SUCCESS,0\n\"/logs/日志, 5 bytes.gz\",50\n";

const SAMPLES: [(ListingFormat, &str); 4] = [(HdfsLs, LS), (HdfsFsck, FSCK), (S3Ls, S3), (Csv, CSV)];
const FILES: [&str; 2] = ["/logs/day 1/a  b.txt 3000", "/logs/日志, 5 bytes.gz 50"];

fn read(format: ListingFormat, text: &str) -> Result<Listed> {
    read_listing(format, text, &ListRules::of(Engine::Hadoop, Subdirectories::Refuse), &Limits::DEFAULT)
}

#[track_caller]
fn files(format: ListingFormat, text: &str) -> Vec<String> {
    let files = read(format, text).unwrap_or_else(|error| panic!("{error}\n{text}")).files;
    files.iter().map(|(_, file)| format!("{} {}", files.path(file), file.length)).collect()
}

fn warnings(format: ListingFormat, text: &str) -> Vec<String> {
    read(format, text).unwrap().warnings.into_iter().map(|warning| warning.code.name().into()).collect()
}

#[track_caller]
fn assert_refused_at(line: usize, format: ListingFormat, text: &str) {
    let error = read(format, text).map(|listed| listed.files.len()).expect_err(text);
    assert_eq!((error.code, error.field.as_deref()), (Code::InvalidListing, Some("listing.text")));
    assert!(error.detail.contains(&format!("line {line},")), "{error}\n{text}");
}

#[test]
fn listings_read_the_same_however_they_were_saved() {
    let log = "2026-03-01 09:30:00,123 WARN util.NativeCodeLoader: Unable to load native-hadoop library\n";
    for (format, text) in SAMPLES {
        let saved = [
            text.to_owned(),
            text.trim_end().to_owned(),
            text.replace('\n', "\r\n"),
            text.replace('\n', "\r"),
            text.replace('\n', "\r") + "\n",
            text.replacen('\n', "\r", 2),
            text.replace('\n', "\n\n"),
            format!("\u{feff}{text}"),
            format!("Logs for March\n--------------\n{log}{text}"),
            format!("{text}\nTotal Objects: 3\n   Total Size: 3050\n[etl@edge ~]$ "),
        ];
        for text in saved {
            assert_eq!(files(format, &text), FILES, "{text}");
            assert_eq!(warnings(format, &text), [""; 0], "{text}");
        }
    }
}

#[test]
fn a_damaged_row_is_refused_with_its_line() {
    for (format, text, line) in [(HdfsLs, LS, 2), (HdfsFsck, FSCK, 6), (S3Ls, S3, 2), (Csv, CSV, 3)] {
        for size in ["3o00", "-3000", "9223372036854775808", ""] {
            let damaged = text.replace("3000", size);
            assert_refused_at(line, format, &damaged);
            assert_refused_at(line, format, &damaged.replace('\n', "\r\n"));
        }
    }
    assert_refused_at(1, HdfsLs, &format!("-rw-r--r--   3 etl\n{LS}"));
    assert_refused_at(5, HdfsLs, &format!("{LS}and the rest of a wrapped name\n"));
    assert_refused_at(1, HdfsLs, &format!("ls: Permission denied: user=etl, inode=\"/logs/secret\"\n{LS}"));
    assert_refused_at(1, S3Ls, &format!("\u{1b}[32m2026-03-01 09:30:00 12 a\n{S3}"));
    assert_refused_at(1, S3Ls, &format!("2026-03-01 09:30 12 a\n{S3}"));
    assert_refused_at(4, HdfsLs, &format!("{}{LS}", LS.trim_end()));
    assert_refused_at(4, S3Ls, &format!("{}{S3}", S3.trim_end()));
    assert_refused_at(6, HdfsFsck, &FSCK[..FSCK.find("1. BP").unwrap()]);
}

#[test]
fn text_with_no_rows_is_refused() {
    for (format, text) in [(HdfsLs, ""), (HdfsLs, CSV), (S3Ls, LS), (HdfsFsck, LS), (Csv, "a.txt,100\n")] {
        assert_eq!(read(format, text).unwrap_err().code, Code::InvalidListing, "{format:?}");
    }
}

#[test]
fn only_names_below_the_root_are_hidden() {
    let csv = |paths: &[&str]| files(Csv, &format!("path,size\n{},1", paths.join(",1\n")));
    assert_eq!(csv(&["/_x/a", "/_x/b", "/_x/_tmp/c", "/_x/.d"]), ["/_x/a 1", "/_x/b 1"]);
    assert_eq!(csv(&["./a", "../b", "_c"]), ["./a 1", "../b 1"]);
    let only_temporary = "drwxr-xr-x - a b 0 2026-03-01 09:30 /o/_tmp\n-rw-r--r-- 3 a b 7 2026-03-01 09:30 /o/_tmp/f";
    assert_eq!(files(HdfsLs, only_temporary), [""; 0]);
    assert_eq!(files(HdfsFsck, &FSCK.replace("/logs", "/_logs")).len(), 2);
}

#[test]
fn doubtful_listings_come_with_a_warning() {
    let cases = [
        (HdfsLs, LS.replace("3000", "1.5 K"), "rounded_sizes"),
        (S3Ls, S3.replace("   3000", "1.5 KiB").replace("      50", "50 Bytes"), "rounded_sizes"),
        (Csv, CSV.replace("3000", "1.5 KB"), "rounded_sizes"),
        (HdfsLs, format!("Found 4 items\n{LS}"), "subdirectories_skipped"),
        (S3Ls, format!("                           PRE old/\n{S3}"), "subdirectories_skipped"),
        (HdfsLs, format!("Found 4 items\n{}", LS.split_once('\n').unwrap().1), "rows_missing"),
        (S3Ls, format!("{S3}\nTotal Objects: 5\n"), "rows_missing"),
        (Csv, CSV.replace("day 1/,", "day 1,4096"), "directory_as_file"),
        (HdfsLs, LS.replace(".gz", ".gz "), "trailing_spaces"),
        (HdfsFsck, FSCK.replace("Live_repl=1  [/dc/r2/10.0.0.7:9866]", "MISSING!"), "corrupt_blocks"),
    ];
    for (format, text, code) in cases {
        assert_eq!(warnings(format, &text), [code], "{text}");
        if code == "rounded_sizes" {
            assert_eq!(files(format, &text), ["/logs/day 1/a  b.txt 1536", FILES[1]]);
        }
    }
}

#[test]
fn an_s3_key_may_start_like_a_unit() {
    assert_eq!(files(S3Ls, "2026-03-01 09:30:00         12 Bytes and bits"), ["Bytes and bits 12"]);
}

#[test]
fn each_listing_has_its_stores_block_size() {
    let block_size = |format, text: &str| read(format, text).unwrap().files.get(0).block_size;
    assert_eq!(SAMPLES.map(|(format, text)| block_size(format, text)), [128 * MIB, 2048, 32 * MIB, 128 * MIB]);
    assert_eq!(block_size(HdfsLs, "-rw-rw-rw-   1      5 2026-03-01 09:30 gs://b/k"), 64 * MIB);
}

#[test]
fn fsck_gives_hosts_and_racks() {
    let files = read(HdfsFsck, FSCK).unwrap().files;
    let name = |id| files.names().get(id);
    let blocks = files.iter().flat_map(|(_, file)| files.blocks(file).iter());
    let replicas: Vec<Vec<_>> = blocks
        .map(|block| block.replicas.iter().map(|replica| (name(replica.host), name(replica.rack))).collect())
        .collect();
    let expected = [
        vec![("10.0.0.5", "/dc/r1"), ("10.0.0.6", "/dc/r2")],
        vec![("10.0.0.7", "/dc/r2")],
        vec![("10.0.0.8", "/default-rack")],
    ];
    assert_eq!(replicas, expected);
}

#[test]
fn tables_read_the_same_however_they_were_exported() {
    let tables = [
        "Size;Owner;KEY\n1234567;etl;a b.txt\n",
        "```csv\npath,size\na b.txt,1.234567E+06\n```\n",
        "Bytes\tPath\n1234567\ta b.txt\n",
        "path, length\n a b.txt, 1234567 \n",
        "size, path\n1234567, \"a b.txt\"\n",
        "sep=;\nInventory;;\n;;\nFile path;Size (bytes);\na b.txt;1.234.567;\n;;\nTotal;1.234.567;\n",
        "path,size\na b.txt,\"1,234,567\"\npath,size\n,1234567\n",
        ",path,size,type\n0,a b.txt,1234567.0,FILE\n1,old,4096,DIRECTORY\nTotal,,1238663,\n",
        "path,size\nold_$folder$,0\na b.txt,1234567\nTotal,1.2 MB\n",
        "path,size,note\na b.txt,1234567,\"two\nlines\"\n",
    ];
    for text in tables {
        assert_eq!(files(Csv, text), ["a b.txt 1234567"], "{text}");
    }
}

#[test]
fn a_quoted_key_keeps_its_leading_spaces() {
    let rows = [
        (r#"1," a.txt""#, " a.txt 1"),
        (r#"1, " a.txt""#, " a.txt 1"),
        (r#"" 1","  5"" nail""#, "  5\" nail 1"),
        (r#""1", a.txt"#, "a.txt 1"),
        (r#"1," /logs/a.txt""#, "/logs/a.txt 1"),
        (r#"1," s3a://b/a.txt""#, "s3a://b/a.txt 1"),
    ];
    for (row, file) in rows {
        assert_eq!(files(Csv, &format!("size,key\n{row}\n")), [file], "{row}");
    }
    assert_eq!(files(S3Ls, "2026-03-01 09:30:00          1  a.txt"), [" a.txt 1"]);
}

#[test]
fn ambiguous_tables_are_refused() {
    let rows =
        ["a,1.500", "a,1.5", "a,1.23E+09", "a,1,234", "a,b.txt,12", "\"a,1\nb,2", "a", ",7", "total,7", "sum,100"];
    for row in rows {
        assert_refused_at(3, Csv, &format!("path,size\nfirst,100\n{row}\nlast,1\n"));
    }
    assert_refused_at(2, Csv, "path;size\na;1,500\n");
    assert_refused_at(2, Csv, "path,size,note\na,1,\"open\nb,2,x\n");
    assert_refused_at(2, Csv, "path,size,bytes\na,1,1024\n");
    assert_refused_at(3, Csv, "path,size\na,100\ntotals,5 MB\n");
    for above in ["/a.txt,5", "part-00000,5", "/a.txt,1.500"] {
        assert_refused_at(1, Csv, &format!("{above}\npath,size\n/b.txt,6\n"));
    }
}

proptest! {
    #[test]
    fn a_damaged_listing_never_panics(sample in 0..4_usize, at in 0..1000_usize, cut in 0..30_usize, junk in "[\"\r\n ,/\\[0-9é]{0,3}") {
        let (format, text) = SAMPLES[sample];
        let at = text.floor_char_boundary(at % text.len());
        let damaged = [&text[..at], &junk, &text[text.floor_char_boundary(at + cut)..]].concat();
        match read(format, &damaged) {
            Ok(listed) => prop_assert!(listed.files.iter().all(|(_, file)| file.block_size > 0)),
            Err(error) => prop_assert_eq!(error.code, Code::InvalidListing),
        }
    }
}
