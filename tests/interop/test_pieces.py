"""Stock tools read each standalone piece, and the pieces hold each record once."""

import base64
import bz2
import csv
import gzip
import io
import json
import lzma
import struct
import subprocess
import zlib

import pytest
import zstandard

from harness import REPOSITORY
from harness.jvm import CLASSES
from harness.server import clean_environment

HEADER = b"id,note\r\n"
CSV = {"format": "csv", "header": True, "standalone": True}
TASKS = 7


def csv_text(rng, count=40_000):
    text = io.StringIO()
    notes = ["", "a,b", 'say "hi"', "two\nlines", "\r\n", "é"]
    csv.writer(text).writerows([rng.getrandbits(128), rng.choice(notes)] for _ in range(count))
    return HEADER + text.getvalue().encode()


def rows_of(text, **dialect):
    return list(csv.reader(io.StringIO(text.decode(), newline=""), **dialect))


def through(command, data):
    return subprocess.run(command, input=data, capture_output=True, check=True).stdout


def in_parts(text, size):
    return [text[start : start + size] for start in range(0, len(text), size)]


def with_zlib(text, **options):
    deflate = zlib.compressobj(wbits=31, **options)
    return deflate.compress(text) + deflate.flush()


def bgzf(text):
    def member(part):
        blocks = zlib.compress(part, wbits=-15)
        header = b"\x1f\x8b\x08\x04\0\0\0\0\0\xff\x06\0BC\x02\0" + struct.pack("<H", len(blocks) + 25)
        return header + blocks + struct.pack("<II", zlib.crc32(part), len(part))

    return b"".join(map(member, [*in_parts(text, 65280), b""]))


GZIP_WRITERS = {
    "gzip -1": lambda text: through(["gzip", "-1"], text),
    "gzip -9": lambda text: through(["gzip", "-9"], text),
    "rsyncable": lambda text: through(["gzip", "--rsyncable"], text),
    "stored blocks": lambda text: with_zlib(text, level=0),
    "fixed blocks": lambda text: with_zlib(text, strategy=zlib.Z_FIXED),
    "tiny blocks": lambda text: with_zlib(text, memLevel=1),
    "concatenated": lambda text: b"".join(map(gzip.compress, in_parts(text, 700_001))),
    "padded": lambda text: gzip.compress(text) + bytes(5000),
    "bgzf": bgzf,
}


def plan_pieces(server, path, data, records):
    """The bytes of each piece, in file order."""
    path.write_bytes(data)
    manifest = server.plan({"inputs": [str(path)], "planner": "balanced", "tasks": TASKS, "records": records})
    assert (len(manifest["splits"]), manifest["warnings"]) == (TASKS, []), path
    ranges = [piece for split in manifest["splits"] for piece in split["ranges"]]
    return [
        base64.b64decode(piece["head"])
        + data[piece["start"] : piece["start"] + piece["length"]]
        + base64.b64decode(piece["tail"])
        for piece in sorted(ranges, key=lambda piece: piece["start"])
    ]


def check_rows(texts, whole):
    assert all(text.startswith(HEADER) for text in texts)
    assert [row for text in texts for row in rows_of(text)[1:]] == rows_of(whole)[1:]


def test_gzip_python_and_java_read_every_piece(server, rng, tmp_path):
    text, paths, expected = csv_text(rng), [], b""
    for name, write in GZIP_WRITERS.items():
        pieces = plan_pieces(server, tmp_path / f"{name}.gz", write(text), CSV)
        texts = [gzip.decompress(piece) for piece in pieces]
        check_rows(texts, text)
        assert [through(["gzip", "-dc"], piece) for piece in pieces] == texts, name
        if name not in {"concatenated", "bgzf"}:
            # zlib alone stops after the first member.
            assert [zlib.decompress(piece, wbits=31) for piece in pieces] == texts, name
        for piece in pieces:
            paths.append(tmp_path / f"piece-{len(paths)}")
            paths[-1].write_bytes(piece)
        expected += b"".join(texts)
    assert through(["java", "-cp", CLASSES, "splitplan.interop.Gunzip", *paths], b"") == expected


def test_zstd_reads_every_piece(server, rng, tmp_path):
    text = csv_text(rng)
    frames = [through(["zstd", "-c"], part) for part in in_parts(text, 70_001)]
    # pzstd writes each frame's size in a skippable frame before it; the seekable format has one at the end.
    like_pzstd = b"".join(struct.pack("<III", 0x184D2A50, 4, len(frame)) + frame for frame in frames)
    for data in [like_pzstd, b"".join(frames) + struct.pack("<III", 0x184D2A5E, 4, 0)]:
        pieces = plan_pieces(server, tmp_path / "a.zst", data, CSV)
        check_rows([through(["zstd", "-dc"], piece) for piece in pieces], text)


@pytest.mark.parametrize("compress", [bytes, gzip.compress], ids=["plain", "gzip"])
def test_each_piece_of_a_json_array_is_one(compress, server, rng, tmp_path):
    values = [{"id": rng.getrandbits(200), "tags": ['],"\\', {"a": []}]} for _ in range(15_000)]
    data = compress(json.dumps(values, indent=1).encode())
    pieces = plan_pieces(server, tmp_path / "a", data, {"format": "json_array"})
    texts = pieces if compress is bytes else map(gzip.decompress, pieces)
    assert [value for text in texts for value in json.loads(text)] == values


@pytest.mark.parametrize(
    ("records", "dialect"),
    [
        ({"dialect": "spark"}, {"escapechar": "\\", "doublequote": False, "quoting": csv.QUOTE_ALL}),
        (
            {"dialect": "mysql", "separator": "\t"},
            {"escapechar": "\\", "delimiter": "\t", "quoting": csv.QUOTE_NONE},
        ),
        ({"quote": "'", "separator": ";"}, {"quotechar": "'", "delimiter": ";"}),
    ],
)
def test_pythons_csv_reads_the_same_rows_from_the_pieces(records, dialect, server, rng, tmp_path):
    rows = [[str(number), "".join(rng.choices("ab,;\t\"'\\\n ", k=30))] for number in range(40_000)]
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    records = {"format": "csv", "standalone": True, "max_field_size": 100, **records}
    pieces = plan_pieces(server, tmp_path / "a.csv", text.getvalue().encode(), records)
    assert [row for piece in pieces for row in rows_of(piece, **dialect)] == rows


def test_the_curl_worker_counts_the_lines_of_compressed_files_too(server, tmp_path):
    lines = b"".join(b"line %d\n" % number for number in range(500))
    writers = {
        "": bytes,
        ".1.gz": gzip.compress,
        ".2": zstandard.compress,
        ".3.bz2": bz2.compress,
        ".4.xz": lzma.compress,
    }
    for suffix, compress in writers.items():
        (tmp_path / f"app.log{suffix}").write_bytes(compress(lines) * 2)
    job = server.run_job(
        {"inputs": [str(tmp_path)], "planner": "balanced", "tasks": 3, "records": {"format": "lines"}}
    )
    command = [REPOSITORY / "examples" / "curl_worker.sh", server.url, job["id"], "wc", "-l"]

    def count(index):
        env = {**clean_environment(), "JOB_COMPLETION_INDEX": str(index)}
        return sum(map(int, subprocess.run(command, env=env, capture_output=True, check=True).stdout.split()))

    assert sum(map(count, range(3))) == 5000
