"""Installs the Python client outside the checkout, as a user would."""

import subprocess
import sys
from pathlib import Path

from harness import REPOSITORY


def install(folder: Path, *other_packages: str) -> Path:
    """Returns what to put on PYTHONPATH."""
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", "--disable-pip-version-check"]
    subprocess.run([*pip, "--target", folder, REPOSITORY / "clients" / "python", *other_packages], check=True)
    return folder
