"""Rebuild results/power/: the pendulum sweep with 1,000 noisy experiments at each design."""

import os
import sys
from pathlib import Path

from bayesfactor.cli import main

if __name__ == "__main__":
    results = os.path.relpath(Path(__file__).resolve().parent.parent / "results" / "power")
    sys.exit(main(["sweep", "--replicates", "1000", "--out", results, *sys.argv[1:]]))
