import subprocess
import sys

import pytest

from bayesfactor.model.code_digest import compute_code_digest

SOURCE = """
import functools
import numpy as np
from scipy.stats import norm

TABLE = np.array([1.0, 2.0])

def helper(x, power=2):
    return np.exp(x) ** power + norm.pdf(x)

class Scale:
    def __init__(self, factor):
        self.factor = factor
    def __call__(self, x):
        return self.factor * x + 7

def build(offset):
    scale, cached = Scale(3), functools.cache(lambda: 8)
    shifted = functools.partial(np.add, 4)
    return lambda x: offset + scale(shifted(x)) + sum(helper(v) for v in TABLE) + cached()

model = build(5)
"""


def compute_digest(source):
    namespace = {}
    exec(source, namespace)
    return compute_code_digest(namespace["model"])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("2.0]", "2.5]"),
        ("power=2", "power=3"),
        ("np.exp", "np.sin"),
        ("Scale(3)", "Scale(2)"),
        ("+ 7", "- 7"),
        ("lambda: 8", "lambda: 9"),
        ("add, 4", "add, 6"),
        ("build(5)", "build(6)"),
    ],
)
def test_code_digest_changes_with_reachable_edit(old, new):
    assert compute_digest(SOURCE.replace(old, new)) != compute_digest(SOURCE)


def test_code_digest_is_equal_across_processes():
    script = (
        f"{SOURCE}from bayesfactor.model.code_digest import *\nprint(compute_code_digest(model))"
    )
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert output.strip() == compute_digest(SOURCE)
