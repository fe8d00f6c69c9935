"""`bf.evidence` beside dynesty, UltraNest, nautilus and reddemcee, which `.[peers]` installs.

Cost is CPU seconds × the mean squared error of ln Z. Every run has a process and one thread to
itself, and imports are not timed.
"""

import argparse
import csv
import json
import os
import resource
import subprocess
import sys
import time
from collections import defaultdict
from importlib import import_module
from pathlib import Path
from statistics import fmean
from typing import Any

from peers import PEERS
from problems import HARD, REGULAR, Problem, radiata_pine
from publishing import ROOT, build_benchmark_parser, publish_section

import bayesfactor as bf
from bayesfactor.report.table import Table

OURS, OURS_LOOSE = "bayesfactor", "bayesfactor-loose"
TOLS = {OURS: 0.001, OURS_LOOSE: 0.1}
ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), "1")
FIELDS = ("problem", "code", "seed", "error", "cpu_seconds", "evaluations", "outcome")

Row = dict[str, Any]


def measure_run(problem: Problem, code: str, seed: int) -> Row:
    import_module(code if code in PEERS else "bayesfactor.api.evidence")
    start, outcome = time.process_time(), "done"
    if code in PEERS:
        log_z, evaluations = PEERS[code](problem, seed)
    else:
        run = bf.evidence(
            problem.log_likelihood, problem.priors, vectorized=True, tol=TOLS[code], seed=seed
        )
        log_z, evaluations = run.log_z, run.n_evals
        outcome = "done" if run.converged else "not converged"
    seconds = time.process_time() - start
    figures = round(float(log_z) - problem.log_z, 6), round(seconds, 4), evaluations, outcome
    return dict(zip(FIELDS[3:], figures, strict=True))


def measure_in_subprocess(name: str, code: str, seed: int, limit: int) -> Row:
    done = subprocess.run(
        [sys.executable, *sys.argv, "--one", name, code, str(seed)],
        env=os.environ | ONE_THREAD,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CPU, (limit, limit)),
    )
    failure = {"outcome": f"over {limit} s" if done.returncode < 0 else "failed"}
    figures = failure if done.returncode else json.loads(done.stdout.splitlines()[-1])
    return {"problem": name, "code": code, "seed": seed} | figures


def build_summary_table(rows: list[Row]) -> Table:
    groups: dict[str, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        groups[row["problem"]][row["code"]].append(row)
    lines = []
    for name, codes in groups.items():
        ours = _compute_means(codes[OURS])
        for code, runs in codes.items():
            label = f"bayesfactor, tol {TOLS[code]}" if code in TOLS else code
            faults = ", ".join(sorted({run["outcome"] for run in runs} - {"done"}))
            if (means := _compute_means(runs)) is None:
                lines.append([name, label, faults, *[""] * 5])
                continue
            count, squared, seconds, evaluations = means
            ratio = _format_rounded(squared * seconds / (ours[1] * ours[2])) if ours else ""
            figures = f"{squared**0.5:.2g}", f"{seconds:.3g}", f"{evaluations:,.0f}"
            costs = f"{evaluations * squared:.3g}", ratio if code in PEERS else ""
            lines.append([name, label, f"{count} {faults}".strip(), *figures, *costs])
    header = ["problem", "code", "runs", "RMS error", "CPU s", "evaluations", "evals × MSE"]
    return Table("Evidence beside the peers", [*header, "CPU × MSE, over ours"], lines)


def _format_rounded(ratio: float) -> str:
    return f"{float(f'{ratio:.2g}'):,.10g}"


def _compute_means(runs: list[Row]) -> tuple[int, float, float, float] | None:
    if not (runs := [run for run in runs if "error" in run]):
        return None
    seconds, evaluations = (fmean(run[key] for run in runs) for key in FIELDS[4:6])
    return len(runs), fmean(run["error"] ** 2 for run in runs), seconds, evaluations


def read_rows(path: Path) -> list[Row]:
    with path.open() as file:
        return [
            {
                key: json.loads(text) if key in FIELDS[3:6] else text
                for key, text in row.items()
                if text
            }
            for row in csv.DictReader(file)
        ]


def write_rows(path: Path, rows: list[Row]) -> None:
    with path.open("w") as file:
        writer = csv.DictWriter(file, FIELDS, lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def main() -> None:
    parser = build_benchmark_parser(__doc__)
    parser.add_argument("kind", choices=("regular", "hard"))
    parser.add_argument("--problems", nargs="+", help="measure only these; keep the other rows")
    parser.add_argument("--radiata", type=Path, help="CSV of the radiata pine data: y, x, z")
    parser.add_argument("--seeds", type=int, default=12, help="of ours")
    parser.add_argument("--peer-seeds", type=int, default=3)
    parser.add_argument("--limit", type=int, default=240, help="CPU seconds for one run")
    parser.add_argument("--one", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    regular = options.kind == "regular"
    problems = {name: make() for name, make in (REGULAR if regular else HARD).items()}
    problems |= radiata_pine(options.radiata) if options.radiata else {}
    if options.one:
        name, code, seed = options.one
        print(json.dumps(measure_run(problems[name], code, int(seed))))
        return

    record = ROOT / "results" / "benchmarks" / f"evidence_{options.kind}.csv"
    rows = read_rows(record) if options.problems and options.publish and record.exists() else []
    for name in options.problems or problems:
        rows = [row for row in rows if row["problem"] != name]
        for code in (OURS, *([OURS_LOOSE] if regular else []), *PEERS):
            for seed in range(options.peer_seeds if code in PEERS else options.seeds):
                rows.append(measure_in_subprocess(name, code, seed, options.limit))
                if rows[-1]["outcome"].startswith("over"):
                    break
        publish_section(f"{options.kind} problems", [build_summary_table(rows)], options.publish)
        if options.publish:
            write_rows(record, rows)


if __name__ == "__main__":
    main()
