"""Drives splitplan and the real engines for the interop tests."""

from pathlib import Path
from typing import Any

INTEROP = Path(__file__).resolve().parent.parent
REPOSITORY = INTEROP.parent.parent

Json = dict[str, Any]
