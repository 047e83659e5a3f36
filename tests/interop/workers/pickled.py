"""Prints the pieces of each split in a pickled list, or the code of its error: pickled.py FILE"""

import pickle
import sys
from pathlib import Path

import splitplan


def main(pickled: str) -> None:
    for split in pickle.loads(Path(pickled).read_bytes()):
        try:
            for file in split.open():
                sys.stdout.buffer.write(file.read())
        except splitplan.SplitplanError as error:
            sys.stdout.buffer.write(error.code.encode())


if __name__ == "__main__":
    main(*sys.argv[1:])
