"""Families of realistic multimodal problems. Each seed gives a new data set and its exact ln Z.

Parameters that enter linearly have normal priors and are integrated in closed form. The others are
integrated on a grid over their prior quantiles.
"""

from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
from problems import Problem, log_normal
from scipy import special, stats

from bayesfactor.arrays import Array

# Maps each nonlinear parameter, shaped (n, 1), to the columns of the design matrix.
Basis = Callable[..., list[Array]]
# Grid cells this far below the maximum, in nats, are not refined.
REFINEMENT_DEPTH = 18.0
GRID_TOLERANCE = 5e-4
MAX_GRID_SIZE = 12_000_000
CHUNK_SIZE = 2048


def integrate_on_grid(log_integrand: Basis | Any, priors: list[Any], shape: list[int]) -> float:
    """Return ln of the prior mean of exp(log_integrand), by the midpoint rule with refinement.

    `shape` is the initial grid, which must resolve the separation of the peaks.
    """

    def evaluate_cells(cube: Array) -> Array:
        points = np.column_stack([prior.ppf(x) for prior, x in zip(priors, cube.T, strict=True)])
        chunks = np.array_split(points, len(points) // CHUNK_SIZE + 1)
        return np.concatenate([log_integrand(chunk) for chunk in chunks])

    widths = 1 / np.array(shape)
    centres = (np.indices(shape).reshape(len(shape), -1).T + 0.5) * widths
    offsets = np.array(list(product((-0.25, 0.25), repeat=len(shape))))
    previous, log_remainder = np.inf, -np.inf
    while True:
        log_masses = evaluate_cells(centres) + np.log(widths).sum()
        log_z = float(np.logaddexp(special.logsumexp(log_masses), log_remainder))
        if abs(log_z - previous) < GRID_TOLERANCE:
            return log_z
        refined = log_masses > log_masses.max() - REFINEMENT_DEPTH
        if refined.sum() * len(offsets) > MAX_GRID_SIZE:
            raise RuntimeError(f"the grid has not converged: ln Z went from {previous} to {log_z}")
        log_remainder = np.logaddexp.reduce(log_masses[~refined], initial=log_remainder)
        centres = (centres[refined, None] + offsets * widths).reshape(-1, len(shape))
        previous, widths = log_z, widths / 2


def build_linear_problem(
    data: Array, basis: Basis, priors: dict[str, Any], sds: dict[str, float], shape: list[int]
) -> Problem:
    """Return data ~ N(Σ coefficient × basis column, 1), with coefficients ~ N(0, sd)."""
    scales = np.array(list(sds.values()))

    def compute_log_likelihood(points: Array) -> Array:
        columns = points.T[:, :, None]
        terms = zip(columns[len(priors) :], basis(*columns[: len(priors)]), strict=True)
        return log_normal(data, sum(weight * column for weight, column in terms), 1).sum(axis=1)

    def compute_log_marginal(points: Array) -> Array:
        design = np.stack(np.broadcast_arrays(*basis(*points.T[:, :, None])), axis=1)
        precision = design @ design.swapaxes(1, 2) + np.diag(scales**-2.0)
        score = design @ data
        gain = (np.linalg.solve(precision, score[..., None])[..., 0] * score).sum(axis=1)
        return (gain - np.linalg.slogdet(precision)[1]) / 2 - np.log(scales).sum()

    log_z = integrate_on_grid(compute_log_marginal, list(priors.values()), shape)
    all_priors = priors | {name: stats.norm(0, sd) for name, sd in sds.items()}
    return Problem(compute_log_likelihood, all_priors, log_z + log_normal(data, 0, 1).sum())


def compute_quadratures(cycles: Array, envelope: Array | float = 1.0) -> list[Array]:
    return [envelope * np.sin(2 * np.pi * cycles), envelope * np.cos(2 * np.pi * cycles)]


def add_noise(rng: np.random.Generator, signal: Array, snr: float) -> Array:
    """Scale `signal` to the matched-filter signal-to-noise ratio `snr`, and add unit noise."""
    return snr * signal / np.linalg.norm(signal) + rng.standard_normal(len(signal))


def draw_snr(rng: np.random.Generator) -> float:
    """From an undetectable signal to a strong one."""
    return float(np.exp(rng.uniform(np.log(4), np.log(16))))


def build_period_search(rng: np.random.Generator, amplitude: float | None = None) -> Problem:
    """A sinusoid, an offset and a trend at 40 random times; 4,000 independent frequencies."""
    times = rng.uniform(0, 2000, 40)
    signal = np.sin(2 * np.pi * (rng.uniform(0, 2) * times + rng.random()))
    data = (amplitude or draw_snr(rng) / np.sqrt(20)) * signal + rng.standard_normal(40)
    return build_linear_problem(
        data,
        lambda f: [*compute_quadratures(f * times), np.ones(40), times / 1000 - 1],
        {"f": stats.uniform(0, 2)},
        dict.fromkeys(["sine", "cosine", "offset", "trend"], 5.0),
        [40_000],
    )


def build_aliased_orbit(rng: np.random.Generator) -> Problem:
    """Amplitude, phase and log-uniform period, observed at night in three seasons."""
    nights = rng.integers(0, 120, 45) + 365 * rng.integers(0, 3, 45)
    times = nights + rng.normal(0, 0.04, 45)
    period = stats.loguniform(0.7, 500)
    signal = np.sin(2 * np.pi * (times / period.ppf(rng.random()) + rng.random()))
    data = add_noise(rng, signal, draw_snr(rng)) + rng.normal(0, 10)
    linear = build_linear_problem(
        data,
        lambda p: [*compute_quadratures(times / p), np.ones(45)],
        {"period": period},
        {"sine": 3.0, "cosine": 3.0, "offset": 20.0},
        [80_000],
    )
    return convert_to_polar(linear, "sine")


def convert_to_polar(problem: Problem, sine_name: str) -> Problem:
    """Replace two normal coefficients by a Rayleigh amplitude and a phase, which keeps ln Z."""
    items = list(problem.priors.items())
    index = list(problem.priors).index(sine_name)
    items[index : index + 2] = [
        ("amplitude", stats.rayleigh(0, items[index][1].std())),
        ("phase", stats.uniform(0, 2 * np.pi)),
    ]

    def compute_log_likelihood(points: Array) -> Array:
        amplitude, phase = points[:, index].copy(), points[:, index + 1].copy()
        points = points.copy()
        points[:, index], points[:, index + 1] = amplitude * [np.cos(phase), np.sin(phase)]
        return problem.log_likelihood(points)

    return Problem(compute_log_likelihood, dict(items), problem.log_z)


def build_two_tones(rng: np.random.Generator) -> Problem:
    """Two exchangeable sinusoids."""
    times = rng.uniform(0, 30, 40)
    tones = np.sin(2 * np.pi * (rng.uniform(0.1, 2, (2, 1)) * times + rng.random((2, 1))))
    data = rng.uniform([1.5, 0.8], [3, 2]) @ tones + rng.standard_normal(40)
    return build_linear_problem(
        data,
        lambda f1, f2: compute_quadratures(f1 * times) + compute_quadratures(f2 * times),
        dict.fromkeys(["f1", "f2"], stats.uniform(0.1, 1.9)),
        dict.fromkeys(["a1", "b1", "a2", "b2"], 2.0),
        [400, 400],
    )


def build_chirp(rng: np.random.Generator) -> Problem:
    """A frequency and its drift, which must be found jointly."""
    times = rng.uniform(0, 1, 50)
    cycles = rng.uniform(5, 60) * times + rng.uniform(-20, 20) * times**2 + rng.random()
    return build_linear_problem(
        add_noise(rng, np.sin(2 * np.pi * cycles), draw_snr(rng)),
        lambda f, drift: compute_quadratures(f * times + drift * times**2),
        {"f": stats.uniform(5, 55), "drift": stats.uniform(-20, 40)},
        {"sine": 2.0, "cosine": 2.0},
        [330, 200],
    )


def build_burst(rng: np.random.Generator) -> Problem:
    """A wave packet at an unknown time and frequency."""
    times = np.arange(96.0)

    def compute_basis(centre: Array, f: Array) -> list[Array]:
        return compute_quadratures(f * (times - centre), np.exp(-((times - centre) ** 2) / 32))

    signal = rng.normal(size=2) @ compute_basis(*rng.uniform([5, 0.05], [90, 0.45]))
    priors = {"centre": stats.uniform(0, 95), "f": stats.uniform(0.05, 0.4)}
    data = add_noise(rng, signal, draw_snr(rng))
    linear = build_linear_problem(data, compute_basis, priors, {"a": 3.0, "b": 3.0}, [150, 60])
    return convert_to_polar(linear, "a")


def build_ringdown(rng: np.random.Generator) -> Problem:
    """A damped oscillation with unknown frequency and decay time."""
    times = np.sort(rng.uniform(0, 20, 60))

    def compute_basis(f: Array, tau: Array) -> list[Array]:
        return [*compute_quadratures(f * times, np.exp(-times / tau)), np.ones(60)]

    sine, cosine, _ = compute_basis(*rng.uniform([0.5, 3], [8, 30]))
    return build_linear_problem(
        add_noise(rng, rng.normal() * sine + rng.normal() * cosine, draw_snr(rng)),
        compute_basis,
        {"f": stats.uniform(0.2, 9.8), "tau": stats.loguniform(1, 100)},
        {"sine": 4.0, "cosine": 4.0, "offset": 2.0},
        [1500, 20],
    )


def build_line_on_background(rng: np.random.Generator) -> Problem:
    """A Lorentzian line of unknown position and width on a quadratic background."""
    x = np.linspace(-1, 1, 120)

    def compute_basis(centre: Array, width: Array) -> list[Array]:
        return [1 / (1 + ((x - centre) / width) ** 2), np.ones(120), x, x**2]

    width = stats.loguniform(0.01, 0.3)
    line = compute_basis(np.array(rng.uniform(-0.9, 0.9)), width.ppf(rng.random()))[0]
    return build_linear_problem(
        add_noise(rng, line, draw_snr(rng)) + np.polyval(rng.normal(0, 10, 3), x),
        compute_basis,
        {"centre": stats.uniform(-1, 2), "width": width},
        {"height": 8.0, "c0": 20.0, "c1": 20.0, "c2": 20.0},
        [600, 24],
    )


def build_two_peaks(rng: np.random.Generator) -> Problem:
    """Two exchangeable Gaussian peaks on a constant, the second of which may be absent."""
    x = np.arange(80.0)

    def compute_basis(first: Array, second: Array) -> list[Array]:
        return [np.exp(-((x - first) ** 2) / 4), np.exp(-((x - second) ** 2) / 4), np.ones(80)]

    first, second, _ = compute_basis(*rng.uniform(3, 76, 2))
    return build_linear_problem(
        rng.uniform(3, 8) * first + rng.uniform(0, 5) * second + rng.normal(3, 1, 80),
        compute_basis,
        dict.fromkeys(["x1", "x2"], stats.uniform(0, 79)),
        {"h1": 5.0, "h2": 5.0, "offset": 10.0},
        [200, 200],
    )


def build_transit(rng: np.random.Generator) -> Problem:
    """Short periodic dips, with a period and a phase that must be found jointly."""
    times = np.linspace(0, 20, 100)

    def compute_basis(period: Array, phase: Array) -> list[Array]:
        lags = ((times / period - phase + 0.5) % 1 - 0.5) * period
        return [-np.exp(-((lags / 0.2) ** 4)), np.ones(100)]

    return build_linear_problem(
        add_noise(rng, compute_basis(*rng.uniform([2, 0], [7, 1]))[0], draw_snr(rng)),
        compute_basis,
        {"period": stats.uniform(2, 5), "phase": stats.uniform(0, 1)},
        {"depth": 4.0, "offset": 2.0},
        [600, 150],
    )


def build_two_decays(rng: np.random.Generator) -> Problem:
    """Two exchangeable exponentials, which the data may not resolve."""
    times = np.geomspace(0.05, 30, 40)
    taus = rng.uniform(0.2, 1) * np.array([[1], [np.exp(rng.uniform(0.5, 3))]])
    return build_linear_problem(
        rng.uniform(8, 30, 2) @ np.exp(-times / taus) + rng.standard_normal(40),
        lambda first, second: [np.exp(-times / first), np.exp(-times / second)],
        dict.fromkeys(["tau1", "tau2"], stats.loguniform(0.05, 50)),
        {"a1": 25.0, "a2": 25.0},
        [100, 100],
    )


def build_change_points(rng: np.random.Generator) -> Problem:
    """Two steps in a mean. The likelihood is piecewise constant in their times."""
    times = np.arange(80) + 0.5
    steps = (times > rng.uniform(5, 75, (2, 1))) * 1.0
    return build_linear_problem(
        rng.choice([-1, 1], 2) * rng.uniform(0.5, 3, 2) @ steps + rng.standard_normal(80),
        lambda first, second: [(times > first) * 1.0, (times > second) * 1.0, np.ones(80)],
        dict.fromkeys(["t1", "t2"], stats.uniform(0.5, 79)),
        {"step1": 2.0, "step2": 2.0, "level": 3.0},
        [79, 79],
    )


def build_rate_change(rng: np.random.Generator) -> Problem:
    """A change in a Poisson rate, with gamma priors on the two rates."""
    bins = np.arange(150)
    rates = rng.uniform(1, 4) * np.array([1, np.exp(rng.normal(0, 0.6))])
    counts = rng.poisson(np.where(bins < rng.integers(5, 145), *rates))
    totals = np.cumsum(counts)
    constant = -special.gammaln(counts + 1).sum()

    def compute_log_likelihood(points: Array) -> Array:
        last, early, late = points[:, 0].astype(int), points[:, 1], points[:, 2]
        log_l = totals[last] * np.log(early) - (last + 1) * early + constant
        return log_l + (totals[-1] - totals[last]) * np.log(late) - (149 - last) * late

    def compute_log_marginal(total: Array, length: Array) -> Array:
        return special.gammaln(2 + total) - (2 + total) * np.log(length + 0.5) - np.log(4)

    log_terms = compute_log_marginal(totals, bins + 1)
    log_terms += compute_log_marginal(totals[-1] - totals, 149 - bins)
    rate = stats.gamma(2, scale=2)
    priors = {"time": stats.uniform(0, 150), "early": rate, "late": rate}
    return Problem(
        compute_log_likelihood, priors, special.logsumexp(log_terms, b=1 / 150) + constant
    )


def build_weighted_mixture(rng: np.random.Generator) -> Problem:
    """Two normal populations. Exchanging their means also reflects the weight."""
    data = rng.normal(np.where(rng.random(40) < rng.uniform(0.15, 0.5), *rng.uniform(-5, 5, 2)))

    def compute_log_likelihood(points: Array) -> Array:
        weight, first, second = points.T[:, :, None]
        return np.logaddexp(
            np.log(weight) + log_normal(data, first, 1),
            np.log1p(-weight) + log_normal(data, second, 1),
        ).sum(axis=1)

    def compute_log_marginal(means: Array) -> Array:
        """The likelihood is a polynomial in the weight, so this Gauss–Legendre rule is exact."""
        nodes, weights = special.roots_sh_legendre(len(data) // 2 + 1)
        terms = [compute_log_likelihood(np.insert(means, 0, node, axis=1)) for node in nodes]
        return special.logsumexp(terms, b=weights[:, None], axis=0)

    means = dict.fromkeys(["m1", "m2"], stats.uniform(-8, 16))
    log_z = integrate_on_grid(compute_log_marginal, list(means.values()), [64, 64])
    return Problem(compute_log_likelihood, {"weight": stats.uniform(0, 1)} | means, log_z)


def build_three_populations(rng: np.random.Generator) -> Problem:
    """An equal mixture of three normal populations, which has six labellings."""
    data = rng.normal(rng.choice(rng.uniform(-6, 6, 3), 36))

    def compute_log_likelihood(points: Array) -> Array:
        densities = np.exp(log_normal(data, points[:, :, None], 1)).mean(axis=1)
        return np.log(densities).sum(axis=1)

    priors = dict.fromkeys(["m1", "m2", "m3"], stats.uniform(-9, 18))
    log_z = integrate_on_grid(compute_log_likelihood, list(priors.values()), [36, 36, 36])
    return Problem(compute_log_likelihood, priors, log_z)


def build_free_width_mixture(rng: np.random.Generator) -> Problem:
    """Two populations with free widths, whose density has a spike at every observation."""
    data = rng.normal(rng.uniform(-4, 4, 2), rng.uniform(0.3, 1.2, 2), (7, 2)).ravel()
    width_prior = stats.halfnorm(0, 2)

    def compute_log_likelihood(points: Array) -> Array:
        first, second = (log_normal(data, points[:, [i]], points[:, [i + 1]]) for i in (0, 2))
        return (np.logaddexp(first, second) - np.log(2)).sum(axis=1)

    # For every subset of the data, the mean integrates in closed form and the width on a grid.
    subsets = np.array(list(product((0, 1), repeat=len(data))))
    sizes, sums, squares = (subsets @ data[:, None] ** power for power in range(3))
    widths = np.geomspace(1e-6, 15, 200)
    total_variance = widths**2 + 25 * sizes
    exponent = (squares - 25 * sums**2 / total_variance) / widths**2 + sizes * np.log(2 * np.pi)
    log_terms = -(exponent + np.log(total_variance)) / 2 - (sizes - 1) * np.log(widths)
    measure = width_prior.pdf(widths) * widths * np.log(widths[1] / widths[0])
    log_marginals = special.logsumexp(log_terms, b=measure, axis=1)
    log_z = special.logsumexp(log_marginals + log_marginals[::-1]) - len(data) * np.log(2)
    priors = {"m1": stats.norm(0, 5), "s1": width_prior, "m2": stats.norm(0, 5), "s2": width_prior}
    return Problem(compute_log_likelihood, priors, log_z)


Family = Callable[[np.random.Generator], Problem]
SIGNAL_SEARCHES: dict[str, Family] = {
    "period-search": build_period_search,
    "aliased-orbit": build_aliased_orbit,
    "two-tones": build_two_tones,
    "chirp": build_chirp,
    "burst": build_burst,
    "ringdown": build_ringdown,
    "transit": build_transit,
}
FAMILIES: dict[str, Family] = SIGNAL_SEARCHES | {
    "line-on-background": build_line_on_background,
    "two-peaks": build_two_peaks,
    "two-decays": build_two_decays,
    "change-points": build_change_points,
    "rate-change": build_rate_change,
    "weighted-mixture": build_weighted_mixture,
    "free-width-mixture": build_free_width_mixture,
    "three-populations": build_three_populations,
}
