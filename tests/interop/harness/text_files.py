"""Random text files with every kind of line ending."""

from pathlib import Path
from random import Random

LINE_ENDINGS = [[b"\n"], [b"\r\n"], [b"\r"], [b"\n", b"\r\n", b"\r"]]


def random_text(rng: Random, longest_line: int) -> bytes:
    endings = rng.choice(LINE_ENDINGS)
    lines = []
    for number in range(rng.choice([0, 1, 2, rng.randint(3, 40), rng.randint(3, 40)])):
        length = rng.choice([0, 1, rng.randint(1, 12), rng.randint(1, longest_line)])
        lines.append((f'{number}\t"é'.encode() * length)[:length] + rng.choice(endings))
    text = b"".join(lines)
    return text.rstrip(b"\r\n") if rng.random() < 0.3 else text


def write_random_texts(rng: Random, stem: Path, longest_line: int, suffixes: list[str]) -> list[str]:
    """Writes one to three files whose paths start with `stem`, and returns the paths."""
    files = [Path(f"{stem}-{number}{rng.choice(suffixes)}") for number in range(rng.randint(1, 3))]
    for file in files:
        file.write_bytes(random_text(rng, longest_line))
    return [str(file) for file in files]
