"""Fixed problems on which a mode search is known to fail, and random Gaussian mixtures."""

from pathlib import Path

import numpy as np
from problems import Problem, box, log_normal, normal_modes, schools
from scipy import special, stats
from search_problems import integrate_on_grid

from bayesfactor.arrays import Array

# By importance sampling of the main mode, to ±0.003. Keys are (data set, planet count, prior).
EPRV3_LOG_Z = {
    (1, 0, "broad"): -488.096,
    (1, 1, "narrow"): -441.593,
    (1, 1, "broad"): -445.950,
    (1, 2, "narrow"): -390.768,
    (1, 2, "broad"): -398.790,
    (2, 0, "broad"): -453.862,
    (2, 1, "narrow"): -380.803,
    (2, 1, "broad"): -386.076,
}
KEPLER_TOLERANCE = 1e-5
TAIL_MODE_DATA = """
0.63420 0.63168 0.38381 0.52244 0.76856 0.11466 0.47167 -0.41745
-0.28623 -0.15988 -0.53553 0.06515 0.02179 0.50505 0.41273 0.52485
0.00833 0.13900 0.25115 -0.72482 0.24789 0.55442 -0.01234 -0.32650
"""


def compute_keplerian_velocity(times: Array, orbit: Array) -> Array:
    """`orbit` holds P, K, e, ω and the mean anomaly at t = 0, each shaped (n, 1)."""
    period, amplitude, eccentricity, periastron, anomaly = orbit
    mean_anomaly = (2 * np.pi * times / period + anomaly) % (2 * np.pi)
    eccentric = mean_anomaly + 0.85 * eccentricity * np.sign(np.pi - mean_anomaly)
    rows = np.arange(len(period))
    while len(rows):  # Halley's method: the error after a step is about the step cubed.
        e, angle = eccentricity[rows], eccentric[rows]
        sine, slope = e * np.sin(angle), 1 - e * np.cos(angle)
        residual = angle - sine - mean_anomaly[rows]
        step = residual / (slope - residual * sine / (2 * slope))
        eccentric[rows] -= step
        rows = rows[np.abs(step).max(axis=1) ** 2 > KEPLER_TOLERANCE]
    cosine, sine = np.cos(eccentric), np.sin(eccentric) * np.sqrt(1 - eccentricity**2)
    projection = (cosine - eccentricity) * np.cos(periastron) - sine * np.sin(periastron)
    return amplitude * (
        projection / (1 - eccentricity * cosine) + eccentricity * np.cos(periastron)
    )


def build_eprv3(directory: Path, data_set: int, planet_count: int, prior_kind: str) -> Problem:
    """The EPRV3 evidence challenge (Nelson et al., arXiv:1806.04683), from its input files."""
    times, velocities, errors = np.loadtxt(directory / f"rvs_{data_set:04}.txt").T
    bounds = np.loadtxt(
        directory / f"prior_bounds_{data_set:04}.txt", delimiter=",", usecols=(2, 3)
    )
    lags = times - times[:, None]
    covariance = 3 * np.exp(-(np.sin(np.pi * lags / 20) ** 2 / 0.25 + lags**2 / 2500) / 2)
    variances, axes = np.linalg.eigh(covariance + np.diag(errors**2))

    def compute_log_likelihood(points: Array) -> Array:
        columns = points.T[:, :, None]
        residuals = velocities - columns[0]
        for orbit in columns[2:].reshape(planet_count, 5, len(points), 1):
            residuals -= compute_keplerian_velocity(times, orbit)
        return log_normal(residuals @ axes, 0, np.sqrt(variances + columns[1] ** 2)).sum(axis=1)

    priors = {"C": stats.uniform(-1000, 2000), "s": stats.loguniform(1, 100, loc=-1)}
    for planet in range(planet_count):
        period_bounds = bounds[planet] if prior_kind == "narrow" else (1.25, 1e4)
        priors |= {
            f"P{planet}": stats.loguniform(*period_bounds),
            f"K{planet}": stats.loguniform(1, 1000, loc=-1),
            # A Rayleigh distribution of scale 0.2, truncated at 1.
            f"e{planet}": stats.truncweibull_min(2, 0, 0.08**-0.5, scale=0.08**0.5),
            f"omega{planet}": stats.uniform(0, 2 * np.pi),
            f"M{planet}": stats.uniform(0, 2 * np.pi),
        }
    return Problem(compute_log_likelihood, priors, EPRV3_LOG_Z[data_set, planet_count, prior_kind])


def build_angles(dim: int = 8) -> Problem:
    """One peak at the origin, which the prior's boundary cuts into 2^dim corners."""
    log_z = dim * np.log(special.i0e(100))
    return Problem(lambda x: 100 * (np.cos(x) - 1).sum(axis=1), box(0, 2 * np.pi, dim), log_z)


def build_centred_schools() -> Problem:
    """The eight schools, with N(0, 30) in place of the uniform priors of `schools`."""
    uniform = schools(8, centred=True)

    def compute_log_likelihood(x: Array) -> Array:
        return uniform.log_likelihood(x) - (log_normal(x[:, 2:], 0, 30) + np.log(400)).sum(axis=1)

    effects = dict.fromkeys(list(uniform.priors)[2:], stats.norm(0, 30))
    return Problem(compute_log_likelihood, uniform.priors | effects, uniform.log_z)


def build_tail_mode() -> Problem:
    """y ~ N(sin(wt), 0.6), with a third of the mass 3.7 standard deviations into the prior of w."""
    times, data = np.linspace(0, 10, 24), np.array(TAIL_MODE_DATA.split(), dtype=float)

    def compute_log_likelihood(w: Array) -> Array:
        return log_normal(data, np.sin(w * times), 0.6).sum(axis=1)

    prior = stats.norm(3, 0.8)
    log_z = integrate_on_grid(
        lambda w: compute_log_likelihood(w) + prior.logpdf(w[:, 0]), [stats.uniform(-5, 16)], [4000]
    )
    return Problem(compute_log_likelihood, {"w": prior}, log_z + np.log(16))


def build_gaussian_mixture(rng: np.random.Generator) -> Problem:
    """Two to four isotropic modes of widths 0.03 to 1, in two to eight dimensions."""
    mode_count, dim = rng.integers(2, 5), rng.integers(2, 9)
    widths = np.exp(rng.uniform(np.log(0.03), 0, mode_count))
    means = rng.uniform(-6, 6, (mode_count, dim))
    return normal_modes(list(rng.dirichlet(np.ones(mode_count))), means, list(widths), 10)
