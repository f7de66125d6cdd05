"""Neural gates and classifiers. Only their training needs the ``torch`` extra."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from .network import Network

if TYPE_CHECKING:
    from .loss import DeferralLoss
    from .notebook import fit_notebook
    from .training import NeuralResult, fit_networks

__all__ = ["DeferralLoss", "Network", "NeuralResult", "fit_networks", "fit_notebook"]

_HOMES = {
    "DeferralLoss": ".loss",
    "NeuralResult": ".training",
    "fit_networks": ".training",
    "fit_notebook": ".notebook",
}
NEEDS_TORCH = 'training a network needs PyTorch: install pgdefer with its extra, as ".[torch]"'


def has_torch() -> bool:
    return find_spec("torch") is not None


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'pgdefer.neural' has no attribute {name!r}")
    if not has_torch():
        raise ModuleNotFoundError(NEEDS_TORCH, name="torch")
    return getattr(import_module(_HOMES[name], __name__), name)
