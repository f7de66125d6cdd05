"""Learning to defer to several experts, with a certificate on every answer."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import bounds, committees, joint, sets, simulate, tables
    from .committees.deferrer import Deferrer
    from .committees.fixed.costs import cost_path
    from .committees.pooling import pooled_prior
    from .core.dropout import with_dropout
    from .core.loss import Loss
    from .core.problem import Problem
    from .core.progress import show_progress
    from .core.votes import Votes
    from .estimator.classifier import DeferralClassifier
    from .estimator.saved import SavedModel, load_model
    from .fairness.minimax import balanced, fairness_path, solve_minimax
    from .model.learners.builtin import SoftmaxGate
    from .model.learners.networks import NeuralClassifier, NeuralGate
    from .solvers import solve
    from .solvers.auditing import audit
    from .solvers.minibatch import Minibatches
    from .solvers.result import ConvergenceWarning, Result

__all__ = [
    "ConvergenceWarning",
    "DeferralClassifier",
    "Deferrer",
    "Loss",
    "Minibatches",
    "NeuralClassifier",
    "NeuralGate",
    "Problem",
    "Result",
    "SavedModel",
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
    "sets",
    "show_progress",
    "simulate",
    "solve",
    "solve_minimax",
    "tables",
    "with_dropout",
]

# Each name is imported on first use, so that nobody waits for a library that they do not need,
# and the command is already running when Ctrl-C interrupts an import.
_HOMES = {
    "ConvergenceWarning": ".solvers.result",
    "DeferralClassifier": ".estimator.classifier",
    "Deferrer": ".committees.deferrer",
    "Loss": ".core.loss",
    "Minibatches": ".solvers.minibatch",
    "NeuralClassifier": ".model.learners.networks",
    "NeuralGate": ".model.learners.networks",
    "Problem": ".core.problem",
    "Result": ".solvers.result",
    "SavedModel": ".estimator.saved",
    "SoftmaxGate": ".model.learners.builtin",
    "Votes": ".core.votes",
    "audit": ".solvers.auditing",
    "balanced": ".fairness.minimax",
    "cost_path": ".committees.fixed.costs",
    "fairness_path": ".fairness.minimax",
    "load_model": ".estimator.saved",
    "pooled_prior": ".committees.pooling",
    "show_progress": ".core.progress",
    "solve": ".solvers",
    "solve_minimax": ".fairness.minimax",
    "with_dropout": ".core.dropout",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        globals()[name] = getattr(import_module(_HOMES[name], __name__), name)
        return globals()[name]
    if name.isidentifier() and not name.startswith("_") and find_spec(f"{__name__}.{name}"):
        return import_module(f".{name}", __name__)
    raise AttributeError(f"module 'pgdefer' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
