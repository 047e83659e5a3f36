"""Reads CSV rows as Spark's reader does under `multiLine`."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

# The default is 128 KiB. This is the most that every platform takes.
MAX_FIELD_CHARACTERS = 2**31 - 1


@dataclass(frozen=True)
class Dialect:
    separator: str
    quote: str
    # None if a quote is escaped only by doubling it.
    escape: str | None


def rows(lines: Iterator[str], dialect: Dialect) -> Iterator[list[str]]:
    """Blank lines are no rows."""
    csv.field_size_limit(MAX_FIELD_CHARACTERS)
    last_line = ""

    def remembered(lines: Iterable[str]) -> Iterator[str]:
        nonlocal last_line
        for line in lines:
            last_line = line
            yield line

    if dialect.escape:
        lines = _with_doubled_quotes(lines, dialect, dialect.escape)
    rows_end_in_crlf = False
    for row in csv.reader(remembered(lines), delimiter=dialect.separator, quotechar=dialect.quote):
        if last_line.endswith("\n"):
            rows_end_in_crlf = last_line.endswith("\r\n")
        if row:
            # Spark makes the file's own line end \n inside quotes too.
            yield [field.replace("\r\n", "\n") for field in row] if rows_end_in_crlf else row


def _with_doubled_quotes(lines: Iterable[str], dialect: Dialect, escape: str) -> Iterator[str]:
    """The `csv` module would drop an escape character anywhere. In Spark it counts only inside quotes,
    before a quote or itself."""
    quote = dialect.quote
    separator_pattern, quote_pattern, escape_pattern = map(re.escape, (dialect.separator, quote, escape))
    opening = re.compile(f"(?:^|(?<={separator_pattern})){quote_pattern}")
    inside = re.compile(f"{escape_pattern}[{escape_pattern}{quote_pattern}]|{quote_pattern}{{1,2}}")
    rewritten = {escape + quote: 2 * quote, 2 * escape: escape}
    is_quoted = False
    for line in lines:
        parts, position = [], 0
        while mark := (inside if is_quoted else opening).search(line, position):
            parts += [line[position : mark.start()], rewritten.get(mark[0], mark[0])]
            position = mark.end()
            is_quoted ^= mark[0] == quote
        yield "".join(parts) + line[position:]


def column_names(first_row: list[str], is_header: bool) -> list[str]:
    """Spark's names: by position where there is none, and with the position where one is repeated."""
    names = first_row if is_header else [""] * len(first_row)
    uses = Counter(name.lower() for name in names)
    return [
        f"_c{position}" if not name else f"{name}{position}" if uses[name.lower()] > 1 else name
        for position, name in enumerate(names)
    ]
