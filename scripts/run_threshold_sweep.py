"""Rebuild the pendulum paper's tables in results/. Takes the options of `bayesfactor reproduce`."""

import os
import sys
from pathlib import Path

from bayesfactor.cli import main

if __name__ == "__main__":
    results = os.path.relpath(Path(__file__).resolve().parent.parent / "results")
    sys.exit(main(["reproduce", "--out", results, *sys.argv[1:]]))
