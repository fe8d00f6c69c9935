"""The default ln B on curved models with input errors, beside brute-force integration.

python scripts/benchmarks/input_errors.py [--count DATA_SETS] [--publish]
"""

import math
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.polynomial.legendre import leggauss
from publishing import build_benchmark_parser, publish_section
from scipy import special

from bayesfactor import load_study
from bayesfactor.arguments import DEFAULT_TOL
from bayesfactor.arrays import Array
from bayesfactor.fitting.input_errors.treatment import list_exact_inputs
from bayesfactor.fitting.noise_selection import fit_models
from bayesfactor.fitting.problem import build_problem
from bayesfactor.model.data import Dataset, Measurement
from bayesfactor.report.table import Table

ROW_COUNT = 10
# The inputs span 0 to 1, and the curves about 0 to AMPLITUDE.
AMPLITUDE = 2.0
INPUT_ERRORS, OUTPUT_ERRORS = (0.001, 0.2), (0.004, 0.1)
# The uniform priors of a and b. The simple model has b = 0.
PRIOR_BOX = np.array([[0.0, 5.0], [-0.2, 0.2]])
MAX_TRUE_B = 0.1
MODELS = ("simple", "extended")
# The reference integrates over this many input errors, and over parameters at which ln L is within
# LOG_RANGE of its maximum. It uses two orders of Gauss–Legendre rule, to show its own error.
INPUT_RADIUS, LOG_RANGE, ORDERS = 7.0, 14.0, (40, 56)
MAX_INPUT_RADIUS = 50.0
SEARCH_NODE_COUNT, MAX_SEARCH_COUNT = 15, 40
TOLERANCE = 0.1


@dataclass(frozen=True)
class Family:
    """A curve as a study's formula and, for the reference, as a function of (a, b, x, t)."""

    name: str
    formula: str
    function: Callable[[Array, Array, Array, Array], Array]
    # x is measured once and t in each row, in place of x in each row.
    is_shared: bool = False
    lower_limit: float = -math.inf


FAMILIES = (
    Family("decay", "a * exp(-3 * x) + {b}", lambda a, b, x, t: a * np.exp(-3 * x) + b),
    Family("cos²", "a * cos(pi * x)^2 + {b}", lambda a, b, x, t: a * np.cos(np.pi * x) ** 2 + b),
    Family(
        "square root",
        "a * sqrt(x) + {b} * x",
        lambda a, b, x, t: a * np.sqrt(x) + b * x,
        lower_limit=0.0,
    ),
    Family(
        "resonance",
        "a / (1 + 25 * (x - 0.5 - {b})^2)",
        lambda a, b, x, t: a / (1 + 25 * (x - 0.5 - b) ** 2),
    ),
    Family(
        "shared rate",
        "a * exp(-3 * x * t) + {b}",
        lambda a, b, x, t: a * np.exp(-3 * x * t) + b,
        is_shared=True,
    ),
)


@dataclass(frozen=True)
class Case:
    family: Family
    x: Array
    x_error: float
    t: Array
    y: Array
    y_error: float


@dataclass(frozen=True)
class Result:
    """Each ln B is of the simple model over the extended one."""

    case: Case
    reference: float
    reference_error: float
    default: float
    first_order: float
    is_exact: bool
    # No model passes the χ² test, or a row is an outlier, so `compare` would try Student-t noise.
    fails_fit_check: bool
    seconds: float


def simulate_case(index: int, case_count: int) -> Case:
    """Return a data set. Input errors rise geometrically with `index`; the families alternate."""
    rng, family = np.random.default_rng(index), FAMILIES[index % len(FAMILIES)]
    x_error = float(np.geomspace(*INPUT_ERRORS, case_count)[index])
    y_error = math.exp(rng.uniform(*np.log(OUTPUT_ERRORS)))
    t = (np.arange(ROW_COUNT) + rng.random(ROW_COUNT)) / ROW_COUNT
    true_x = np.ones(1) if family.is_shared else t
    b = rng.choice([0, 1]) * rng.uniform(-MAX_TRUE_B, MAX_TRUE_B)
    y = family.function(np.array(AMPLITUDE), np.array(b), true_x, t)
    x = true_x + x_error * rng.standard_normal(len(true_x))
    return Case(family, x, x_error, t, y + y_error * rng.standard_normal(ROW_COUNT), y_error)


def build_reference_likelihood(case: Case) -> Callable[[Array], Array]:
    """Return ln L of (n, 2) points, by a midpoint rule finer than the narrowest peak."""
    family, x = case.family, case.x[:, None]
    # The simple model can make up for b by moving each x, by many errors if they are small.
    radius = min(INPUT_RADIUS * case.x_error + MAX_TRUE_B, MAX_INPUT_RADIUS * case.x_error)
    low = np.maximum(x - radius, family.lower_limit)
    span = x + radius - low
    # At a lower limit, x = u² removes the infinite slope.
    power = 2 if math.isfinite(family.lower_limit) else 1
    t, y = case.t[:, None], case.y[:, None]
    dense = low + span * np.linspace(0, 1, 1001) ** power
    steepest = np.abs(np.diff(family.function(PRIOR_BOX[0, 1], np.zeros(()), dense, t))).max()
    node_count = 200 + int(1000 * steepest / case.y_error * (2 if family.is_shared else 0.6))
    u = (np.arange(node_count) + 0.5) / node_count
    nodes = low + span * u**power
    log_weights = (power - 1) * np.log(u) - 0.5 * ((nodes - x) / case.x_error) ** 2
    log_weights -= special.logsumexp(log_weights, axis=1, keepdims=True)
    log_norm = ROW_COUNT * math.log(case.y_error * math.sqrt(2 * math.pi))

    def compute_log_likelihood(point: Array) -> float:
        terms = -0.5 * ((y - family.function(point[0], point[1], nodes, t)) / case.y_error) ** 2
        terms = log_weights + (terms.sum(axis=0) if family.is_shared else terms)
        top = terms.max(axis=1, keepdims=True)
        sums = np.exp(np.maximum(terms - top, -50)).sum(axis=1)
        return float(top.sum() + np.log(sums).sum() - log_norm)

    return lambda points: np.array([compute_log_likelihood(point) for point in points])


def compute_reference_log_z(log_likelihood: Callable[[Array], Array], dim: int) -> Array:
    """Return ln Z by each of ORDERS, over the first `dim` of the parameters a and b."""

    def evaluate_grid(axes: Sequence[Array]) -> Array:
        grid = np.stack(np.meshgrid(*[*axes, np.zeros(1)][:2], indexing="ij"), axis=-1)
        return log_likelihood(grid.reshape(-1, 2)).reshape([len(axis) for axis in axes])

    prior = box = PRIOR_BOX[:dim]
    for _ in range(MAX_SEARCH_COUNT):
        log_l = evaluate_grid([np.linspace(low, high, SEARCH_NODE_COUNT) for low, high in box])
        inside = np.argwhere(log_l > log_l.max() - LOG_RANGE)
        ends = np.column_stack([inside.min(axis=0) - 1.0, inside.max(axis=0) + 1.0])
        # Where the region reaches the edge of the box, the box grows.
        ends += np.where((ends < 0) | (ends >= SEARCH_NODE_COUNT), [-4, 4], 0)
        moved = box[:, :1] + np.diff(box) * ends / (SEARCH_NODE_COUNT - 1)
        previous, box = box, np.clip(moved, prior[:, :1], prior[:, 1:])
        is_contained = (box[:, 0] >= previous[:, 0] - 1e-12) & (box[:, 1] <= previous[:, 1] + 1e-12)
        if is_contained.all() and (np.diff(box) > 0.7 * np.diff(previous)).all():
            break
    else:
        raise RuntimeError(f"the box has not converged after {MAX_SEARCH_COUNT} searches")
    log_z = []
    for nodes, weights in map(leggauss, ORDERS):
        log_l = evaluate_grid([low + (high - low) * (nodes + 1) / 2 for low, high in box])
        products = weights / 2 if dim == 1 else np.outer(weights, weights) / 4
        log_z.append(special.logsumexp(log_l, b=products))
    return np.array(log_z) + np.log(np.diff(box) / np.diff(prior)).sum()


def evaluate_case(case: Case) -> Result:
    family = case.family
    priors = [{"family": "uniform", "low": low, "high": high} for low, high in PRIOR_BOX.tolist()]
    study = load_study(
        {
            "observed": "y",
            "quantities": {name: {"unit": ""} for name in "xty"},
            "parameters": {"a": {"prior": priors[0]}, "b": {"prior": priors[1]}},
            "models": {m: family.formula.format(b=b) for m, b in zip(MODELS, "0b", strict=True)},
        }
    )
    x = case.x.reshape(()) if family.is_shared else case.x
    columns = {
        "x": Measurement(x, np.full(x.shape, case.x_error), family.is_shared),
        "t": Measurement(case.t),
        "y": Measurement(case.y, np.full(ROW_COUNT, case.y_error)),
    }
    data, start = Dataset(columns, np.arange(ROW_COUNT)), time.process_time()
    results = fit_models(study, data, MODELS, "stated", 0, DEFAULT_TOL)
    seconds = time.process_time() - start
    fits = [results.fits.models[model] for model in MODELS]
    # First-order propagation has no value if a recorded input lies outside the domain.
    linearized = [math.nan] * 2
    if case.x.min() > family.lower_limit:
        linearized = [
            build_problem(study, m, data).sample_evidence(0, DEFAULT_TOL).log_z for m in MODELS
        ]
    likelihood = build_reference_likelihood(case)
    references = compute_reference_log_z(likelihood, 1) - compute_reference_log_z(likelihood, 2)
    return Result(
        case,
        reference=references[-1],
        reference_error=float(np.ptp(references)),
        default=fits[0].run.log_z - fits[1].run.log_z,
        first_order=linearized[0] - linearized[1],
        is_exact=bool(list_exact_inputs(fit.problem for fit in fits)),
        fails_fit_check=not any(fit.passes_chi_square for fit in fits)
        or bool(results.outlier_lines),
        seconds=seconds,
    )


def summarize_results(name: str, results: Sequence[Result]) -> list[str]:
    errors = np.abs([result.default - result.reference for result in results])
    linearized = np.abs([result.first_order - result.reference for result in results])
    return [
        name,
        str(len(results)),
        str(sum(result.is_exact for result in results)),
        str(int((errors < TOLERANCE).sum())),
        f"{errors.max():.3f}",
        str(int((linearized < TOLERANCE).sum())),
        f"{np.nanmax(linearized):.2f}",
        f"{np.median([result.seconds for result in results]):.1f}",
    ]


def main() -> None:
    parser = build_benchmark_parser(__doc__)
    parser.add_argument("--count", type=int, default=100, help="the number of data sets")
    options, results = parser.parse_args(), []
    for index in range(options.count):
        results.append(result := evaluate_case(simulate_case(index, options.count)))
        print(
            f"{index} {result.case.family.name}: ln B {result.default:.3f}, reference "
            f"{result.reference:.3f} ± {result.reference_error:.3f}, {result.seconds:.1f} s",
            file=sys.stderr,
        )
    groups = {f.name: [r for r in results if r.case.family is f] for f in FAMILIES}
    within = f"within {TOLERANCE}"
    header = ["curve", "data sets", "treated exactly", within, "largest error"]
    table = Table(
        "ln B under the stated errors, less that by brute-force integration",
        [*header, f"first order: {within}", "first order: largest error", "median CPU (s)"],
        [summarize_results(name, group) for name, group in (groups | {"all": results}).items()],
        f"Two orders of the reference differ by at most "
        f"{max(result.reference_error for result in results):.3f}. In "
        f"{sum(result.fails_fit_check for result in results)} data set(s) a fit check fails, "
        "so that compare would also try Student-t noise.",
    )
    publish_section("input-errors", [table], options.publish)


if __name__ == "__main__":
    main()
