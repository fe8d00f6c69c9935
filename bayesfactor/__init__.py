"""Bayesian model selection: which model do the data support, and how good must an experiment be?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bayesfactor.errors import ConvergenceWarning, InputError
from bayesfactor.version import VERSION as __version__

if TYPE_CHECKING:
    from bayesfactor.api.compare import compare
    from bayesfactor.api.evidence import evidence
    from bayesfactor.api.fit import fit
    from bayesfactor.api.inspection import inspect
    from bayesfactor.api.new import new
    from bayesfactor.api.reproduce import reproduce
    from bayesfactor.api.sample_evidence import estimate_evidence_from_samples
    from bayesfactor.api.studies import studies
    from bayesfactor.api.sweep import sweep
    from bayesfactor.api.workflow import workflow
    from bayesfactor.inference.prior_transform import UnitCube
    from bayesfactor.runs.ranking import rank
    from bayesfactor.runs.reweighting import reweight_evidence
    from bayesfactor.runs.run import Run, load
    from bayesfactor.study.loader import load_study

# Imported on first use, so that the command line answers --help at once.
_LAZY_IMPORTS = {
    "Run": "runs.run",
    "UnitCube": "inference.prior_transform",
    "compare": "api.compare",
    "estimate_evidence_from_samples": "api.sample_evidence",
    "evidence": "api.evidence",
    "fit": "api.fit",
    "inspect": "api.inspection",
    "load": "runs.run",
    "load_study": "study.loader",
    "new": "api.new",
    "rank": "runs.ranking",
    "reproduce": "api.reproduce",
    "reweight_evidence": "runs.reweighting",
    "studies": "api.studies",
    "sweep": "api.sweep",
    "workflow": "api.workflow",
}

__all__ = [
    "ConvergenceWarning",
    "InputError",
    "Run",
    "UnitCube",
    "__version__",
    "compare",
    "estimate_evidence_from_samples",
    "evidence",
    "fit",
    "inspect",
    "load",
    "load_study",
    "new",
    "rank",
    "reproduce",
    "reweight_evidence",
    "studies",
    "sweep",
    "workflow",
]


# Hidden from type checkers, which would otherwise accept a misspelt name.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _LAZY_IMPORTS:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_LAZY_IMPORTS[name]}"), name)


def __dir__() -> list[str]:
    return __all__
