"""Small studies for the tests of sweeps, and an independent evidence for the pendulum."""

import numpy as np
from scipy import special, stats

G, LENGTH, LENGTH_ERR, ANGLE_ERR = 9.80665, 0.807, 0.0005, np.radians(0.005)
G_PRIOR = stats.invgamma(3.449853, scale=14.877566)

SPRING = """
title = "Spring"
observed = "force"
quantities = { stretch = { unit = "m" }, force = { unit = "N" } }

[parameters]
k = { prior = { mean = 10, sd = 5 }, truth = 12 }
b = { prior = { mean = 0, sd = 20 }, truth = 15 }

[models]
stiffening = { function = "spring.py:stiffening" }
hooke = "k * stretch"

[sweep]
design = "stretch"
first = 0.1
last = 0.5
step = 0.1
instrument = "gauge"
precisions = { dial = 0.05 }
"""
STIFFENING = "def stiffening(stretch, k, b):\n    return k * stretch + b * stretch**3\n"


def write_spring(directory, code=STIFFENING, study=SPRING):
    (directory / "spring.py").write_text(code)
    (directory / "spring.toml").write_text(study)
    return directory / "spring.toml"


def compute_spring_log_b(largest, error):
    """Exact, as both models are linear in parameters with normal priors."""
    x = np.arange(0.1, largest + 0.01, 0.1)
    hooke = error**2 * np.eye(len(x)) + 25 * np.outer(x, x)
    covariances = hooke + 400 * np.outer(x**3, x**3), hooke
    true, rival = (stats.multivariate_normal(10 * x, c) for c in covariances)
    return true.logpdf(12 * x + 15 * x**3) - rival.logpdf(12 * x + 15 * x**3)


def list_angles(largest, first=1):
    return np.radians(np.linspace(first, largest, min(12, round(largest - first) + 1)))


def compute_period(model, theta, g=G, length=LENGTH):
    stretch = 2 / np.pi * special.ellipk(np.sin(theta / 2) ** 2) if model == "exact" else 1
    return 2 * np.pi * np.sqrt(length / g) * (stretch + 0 * theta)


def compute_pendulum_log_b(theta, periods, error, shared_length=True):
    """For each row of `periods`: a plain sum over g, with the whole covariance matrix."""
    periods, log_z = np.atleast_2d(periods), []
    for model in ("exact", "small-angle"):
        best = G * (compute_period(model, theta).mean() / periods.mean()) ** 2
        grid = best * (1 + np.linspace(-12, 12, 241) * np.hypot(error / len(theta) ** 0.5, 6e-4))
        terms = []
        for g in grid:
            mean = compute_period(model, theta, g)
            slope = (
                compute_period(model, theta + 1e-6, g) - compute_period(model, theta - 1e-6, g)
            ) / 2e-6
            by_length = np.outer(mean, mean) * (LENGTH_ERR / 2 / LENGTH) ** 2
            covariance = np.diag(error**2 + (slope * ANGLE_ERR) ** 2)
            covariance += by_length if shared_length else np.diag(np.diag(by_length))
            misfit = (periods - mean).T
            chi_square = (misfit * np.linalg.solve(covariance, misfit)).sum(axis=0)
            terms.append(-(chi_square + np.linalg.slogdet(covariance).logabsdet) / 2)
        terms = np.array(terms) + G_PRIOR.logpdf(grid)[:, None]
        log_z.append(special.logsumexp(terms, axis=0) + np.log(grid[1] - grid[0]))
    return log_z[0] - log_z[1]
