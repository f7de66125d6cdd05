"""Learning to defer to several experts, with a certificate on every answer."""

from importlib import import_module
from typing import Any

from . import bounds, committees, joint, simulate
from .committees.costs import cost_path
from .committees.deferrer import Deferrer
from .committees.pooling import pooled_prior
from .core.dropout import with_dropout
from .core.problem import Problem
from .core.votes import Votes
from .fairness.minimax import balanced, fairness_path, solve_minimax
from .solvers import solve
from .solvers.auditing import audit
from .solvers.result import ConvergenceWarning, Result

__all__ = [
    "ConvergenceWarning",
    "DeferralClassifier",
    "Deferrer",
    "Problem",
    "Result",
    "SoftmaxGate",
    "Votes",
    "audit",
    "balanced",
    "bounds",
    "committees",
    "cost_path",
    "fairness_path",
    "joint",
    "load_model",
    "pooled_prior",
    "simulate",
    "solve",
    "solve_minimax",
    "with_dropout",
]

# These need scikit-learn or pandas, which are slow to import.
_LAZY = {
    "DeferralClassifier": ".learning.estimator",
    "SoftmaxGate": ".learning.learners",
    "load_model": ".learning.model_file",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'pgdefer' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name], __name__), name)
