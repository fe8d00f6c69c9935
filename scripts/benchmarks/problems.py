"""Problems whose evidences are known in closed form or by quadrature."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy import integrate, special, stats

from bayesfactor.arrays import Array

LOG_ROOT_2PI = 0.5 * np.log(2 * np.pi)


@dataclass(frozen=True)
class Problem:
    # Takes an (n, d) array.
    log_likelihood: Callable[[Array], Array]
    priors: dict[str, Any]
    log_z: float


def log_normal(x: Array, mean: Array | float, sd: Array | float) -> Array:
    return -0.5 * ((x - mean) / sd) ** 2 - np.log(sd) - LOG_ROOT_2PI


def box(low: float, high: float, dim: int) -> dict[str, Any]:
    return dict.fromkeys((f"x{i}" for i in range(dim)), stats.uniform(low, high - low))


def pendulum() -> Problem:
    angles = np.radians([6.40, 11.73, 16.41, 19.99, 23.18, 32.67])
    periods = np.array([1.8028, 1.8056, 1.8113, 1.8152, 1.8196, 1.8339])

    def unit_period(angle: Array) -> Array:
        return 4 * np.sqrt(0.807) * special.ellipk(np.sin(angle / 2) ** 2)

    shape = unit_period(angles)
    slope = (unit_period(angles + 1e-6) - unit_period(angles - 1e-6)) / 2e-6
    inputs = (shape * 0.0005 / (2 * 0.807)) ** 2 + (slope * np.radians(0.005)) ** 2

    def log_likelihood(x: Array) -> Array:
        return log_normal(periods, shape / np.sqrt(x), np.sqrt(1e-8 + inputs / x)).sum(axis=1)

    return Problem(log_likelihood, {"g": stats.invgamma(3.449853, scale=14.877566)}, 1.501679)


def water_clock() -> Problem:
    shape = 50 * np.sqrt(2 * 1.4 * np.repeat(np.arange(1.0, 6.0), 5) / 0.1)
    water = shape / np.sqrt(9.81) + np.random.default_rng(2024).normal(0, 3, 25)

    def log_likelihood(x: Array) -> Array:
        return log_normal(water, shape / np.sqrt(x[:, :1]), x[:, 1:]).sum(axis=1)

    priors = {"g": stats.truncnorm(-2, np.inf, 10, 5), "sigma": stats.halfnorm(0, 5)}
    return Problem(log_likelihood, priors, -69.353571)


def regression(x: Array, y: Array) -> Problem:
    """Friel and Wyse's (2012) conjugate model, with coefficients in prior standard deviations."""
    design = np.column_stack([np.ones(len(x)), x - x.mean()])
    centre, widths = np.array([3000, 185]), np.array([0.06, 6]) ** -0.5

    def log_likelihood(p: Array) -> Array:
        sd = p[:, :1] ** -0.5
        return log_normal(y, (centre + p[:, 1:] * widths * sd) @ design.T, sd).sum(axis=1)

    scale = 60000 * (np.eye(len(x)) + design * widths**2 @ design.T)
    log_z = stats.multivariate_t(design @ centre, scale, df=6).logpdf(y)
    priors = {"tau": stats.gamma(3, scale=1 / 180000), "a": stats.norm(), "b": stats.norm()}
    return Problem(log_likelihood, priors, float(log_z))


def radiata_pine(path: Path) -> dict[str, Problem]:
    """From a CSV file of Williams's (1959) data, with columns y, x and z."""
    table = np.genfromtxt(path, delimiter=",", names=True)
    return {f"radiata-{i}": regression(table[c], table["y"]) for i, c in ((1, "x"), (2, "z"))}


def simulated_regression() -> Problem:
    rng = np.random.default_rng(1959)
    x = rng.normal(28, 4.6, 42)
    return regression(x, 3000 + 185 * (x - 28) + rng.normal(0, 300, 42))


def gaussian(dim: int) -> Problem:
    sd, index = np.logspace(-2, 0, dim), np.arange(dim)
    covariance = 0.9 ** np.abs(index - index[:, None]) * np.outer(sd, sd)
    whitening = np.linalg.inv(np.linalg.cholesky(covariance))
    log_volume = np.log(whitening.diagonal()).sum()
    log_z = stats.multivariate_normal(np.ones(dim), covariance + 25 * np.eye(dim)).logpdf(0 * sd)
    return Problem(
        lambda x: log_normal((x - 1) @ whitening.T, 0, 1).sum(axis=1) + log_volume,
        dict.fromkeys((f"x{i}" for i in index), stats.norm(0, 5)),
        float(log_z),
    )


def egg_box() -> Problem:
    return Problem(
        lambda x: (2 + np.cos(x / 2).prod(axis=1)) ** 5, box(0, 10 * np.pi, 2), 235.85594
    )


def shells(dim: int) -> Problem:
    centre = 3.5 * np.eye(dim)[0]

    def log_likelihood(x: Array) -> Array:
        left, right = (log_normal(np.linalg.norm(x - c, axis=1), 2, 0.1) for c in (centre, -centre))
        return np.logaddexp(left, right)

    area = 2 * np.pi ** (dim / 2) / special.gamma(dim / 2)
    log_z = np.log(2 * area * stats.norm(2, 0.1).moment(dim - 1) / 12**dim)
    return Problem(log_likelihood, box(-6, 6, dim), float(log_z))


def rosenbrock() -> Problem:
    return Problem(
        lambda x: -((1 - x[:, 0]) ** 2) - 100 * (x[:, 1] - x[:, 0] ** 2) ** 2,
        box(-5, 5, 2),
        -5.804132,
    )


def normal_modes(weights: list[float], means: Array, sds: list[float], half_side: float) -> Problem:
    """Round modes that lie well inside a box."""

    def log_likelihood(x: Array) -> Array:
        modes = zip(weights, means, sds, strict=True)
        return np.logaddexp.reduce([np.log(w) + log_normal(x, m, s).sum(1) for w, m, s in modes])

    dim = means.shape[1]
    log_z = np.log(sum(weights)) - dim * np.log(2 * half_side)
    return Problem(log_likelihood, box(-half_side, half_side, dim), float(log_z))


def build_peak_on_plateau() -> Problem:
    """A narrow peak with 97% of the mass. The rest is spread evenly over the prior."""

    def compute_log_likelihood(x: Array) -> Array:
        return np.logaddexp(
            np.log(0.97 * 2**3) + log_normal(x, 0.3, 0.008).sum(axis=1), np.log(0.03)
        )

    return Problem(compute_log_likelihood, box(-1, 1, 3), 0.0)


def funnel() -> Problem:
    def log_likelihood(x: Array) -> Array:
        return log_normal(x[:, 0], 0, 3) + log_normal(x[:, 1:], 0, np.exp(x[:, :1] / 2)).sum(axis=1)

    return Problem(log_likelihood, box(-50, 50, 10) | {"x0": stats.uniform(-10, 20)}, -44.457014)


def cauchy_tails(dim: int) -> Problem:
    log_z = dim * np.log(2 * np.arctan(100 / 0.1) / np.pi / 200)
    return Problem(
        lambda x: -np.log(0.1 * np.pi * (1 + (x / 0.1) ** 2)).sum(axis=1),
        box(-100, 100, dim),
        log_z,
    )


def against_the_edge(dim: int) -> Problem:
    return Problem(lambda x: -1e3 * x.sum(axis=1), box(0, 1, dim), -dim * np.log(1e3))


def sinusoid(seed: int = 0, top_frequency: float = 5.0) -> Problem:
    """A weak signal at uneven times. The two amplitudes integrate out in closed form."""
    rng = np.random.default_rng(seed)
    times = rng.uniform(0, 40, 40)
    data = 1.5 * np.sin(2 * np.pi * 1.37 * times + 1) + rng.normal(0, 1, len(times))

    def log_likelihood(x: Array) -> Array:
        phases = 2 * np.pi * x[:, :1] * times
        return log_normal(data, x[:, 1:2] * np.sin(phases) + x[:, 2:] * np.cos(phases), 1).sum(1)

    frequencies = np.linspace(0, top_frequency, int(4000 * top_frequency) + 1)
    phases = 2 * np.pi * frequencies[:, None] * times
    design = 2 * np.stack([np.sin(phases), np.cos(phases)], axis=1)
    precision, pull = np.eye(2) + design @ design.swapaxes(1, 2), design @ data
    gain = (np.linalg.solve(precision, pull[..., None])[..., 0] * pull).sum(axis=1)
    marginal = np.exp((gain - np.linalg.slogdet(precision)[1]) / 2)
    log_z = np.log(integrate.trapezoid(marginal, frequencies) / top_frequency)
    priors = {"f": stats.uniform(0, top_frequency), "a": stats.norm(0, 2), "b": stats.norm(0, 2)}
    return Problem(log_likelihood, priors, float(log_z + log_normal(data, 0, 1).sum()))


def ordered(dim: int) -> Problem:
    """A round normal that is forbidden unless its coordinates ascend."""

    def log_likelihood(x: Array) -> Array:
        return np.where((np.diff(x) > 0).all(axis=1), log_normal(x, 0, 1).sum(axis=1), -np.inf)

    return Problem(log_likelihood, box(-10, 10, dim), -special.gammaln(dim + 1) - dim * np.log(20))


def banana(dim: int, turned: bool = False) -> Problem:
    """Each odd coordinate follows the square of the one before it, perhaps along oblique axes."""
    axes = stats.ortho_group.rvs(dim, random_state=dim) if turned else np.eye(dim)

    def log_likelihood(x: Array) -> Array:
        lead, follow = x @ axes[:, ::2], x @ axes[:, 1::2]
        return (log_normal(lead, 0, 1) + log_normal(follow, lead**2, 0.2)).sum(axis=1)

    return Problem(log_likelihood, box(-40, 40, dim), -dim * np.log(80))


def unknown_scale(count: int) -> Problem:
    """A mean and a standard deviation from a few readings: a funnel in two dimensions."""
    data = np.random.default_rng(count).normal(3, 0.02, count)
    sds = np.geomspace(1e-5, 10, 4001)
    spread = log_normal(data[:, None], data.mean(), sds).sum(axis=0)
    centre = log_normal(data.mean(), 0, np.hypot(10, sds / np.sqrt(count)))
    marginal = np.exp(spread + centre + LOG_ROOT_2PI) * sds / np.sqrt(count)
    return Problem(
        lambda x: log_normal(data, x[:, :1], x[:, 1:]).sum(axis=1),
        {"mean": stats.norm(0, 10), "sd": stats.loguniform(1e-5, 10)},
        float(np.log(integrate.trapezoid(marginal, np.log(sds)) / np.log(1e6))),
    )


def product_ridge() -> Problem:
    """Only x·y is measured, so a thin hyperbola runs from one edge of the prior to another."""
    share, _ = integrate.quad(lambda x: stats.norm(2, 0.02).cdf(10 * x) / x, 0.1, 10, points=[0.2])
    return Problem(
        lambda x: log_normal(x.prod(axis=1), 2, 0.02), box(0, 10, 2), np.log(share / 100)
    )


def schools(count: int, centred: bool) -> Problem:
    """Rubin's (1981) schools. Centred, the effects form a funnel whose neck has no end."""
    means = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])[:count]
    sds = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])[:count]
    priors = {"mean": stats.norm(0, 5), "spread": stats.halfcauchy(0, 5)}

    def log_likelihood(x: Array) -> Array:
        mean, spread, effects = x[:, :1], x[:, 1:2], x[:, 2:]
        if centred:  # The factor 400 undoes the box.
            ties = log_normal(effects, mean, spread) + np.log(400)
            return (log_normal(means, effects, sds) + ties).sum(axis=1)
        return log_normal(means, mean + spread * effects, sds).sum(axis=1)

    def marginal(spread: float) -> float:
        scatter = stats.multivariate_normal(cov=np.diag(sds**2 + spread**2) + 25)
        return scatter.pdf(means) * priors["spread"].pdf(spread)

    effects = box(-200, 200, count)
    effects = effects if centred else dict.fromkeys(effects, stats.norm())
    log_z = np.log(integrate.quad(marginal, 0, 300, epsabs=0)[0])
    return Problem(log_likelihood, priors | effects, log_z)


REGULAR: dict[str, Callable[[], Problem]] = {
    "pendulum": pendulum,
    "water-clock": water_clock,
    "regression": simulated_regression,
}
HARD: dict[str, Callable[[], Problem]] = {
    "gaussian-10": lambda: gaussian(10),
    "gaussian-30": lambda: gaussian(30),
    "egg-box": egg_box,
    "shells-2": lambda: shells(2),
    "shells-10": lambda: shells(10),
    "rosenbrock": rosenbrock,
    "narrow-mode": lambda: normal_modes([0.1, 0.9], np.array([[-10.0], [10.0]]), [1, 0.01], 20),
    "funnel-10": funnel,
    "spike-20": lambda: normal_modes([100, 1], np.zeros((2, 20)), [0.01, 0.1], 0.5),
}
# More of the same kinds, to show that the method is not tuned to the list above.
FURTHER: dict[str, Callable[[], Problem]] = {
    "unequal-modes-4": lambda: normal_modes(
        [0.6, 0.3, 0.1],
        np.array([[5.0, 5, -5, 0], [-4, 0, 3, 3], [0, -6, 0, -4]]),
        [0.1, 1, 0.3],
        10,
    ),
    "two-modes-12": lambda: normal_modes(
        [0.2, 0.8], np.outer([-3, 3], np.ones(12)), [0.6, 0.3], 10
    ),
    "unknown-scale": lambda: unknown_scale(3),
    "cauchy-1": lambda: cauchy_tails(1),
    "cauchy-4": lambda: cauchy_tails(4),
    "edge-5": lambda: against_the_edge(5),
    "sinusoid": sinusoid,
    "ordered-5": lambda: ordered(5),
    "banana-6": lambda: banana(6),
    "turned-banana-4": lambda: banana(4, turned=True),
    "product-ridge": product_ridge,
    "schools-8": lambda: schools(8, centred=False),
    "gaussian-50": lambda: gaussian(50),
    "peak-on-plateau": build_peak_on_plateau,
}
PROBLEMS = REGULAR | HARD | FURTHER
