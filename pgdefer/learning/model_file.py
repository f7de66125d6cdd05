"""Model files: versioned JSON that holds numbers and names, and never code."""

import hashlib
import json
import os
from dataclasses import asdict
from typing import Any

import numpy as np

from ..core import checks
from ..core.checks import MAX_MAGNITUDE
from ..core.files import FilePath, replacing
from ..joint import Linear
from .featurizer import HASH_BITS, Featurizer
from .model import Learners, Model
from .weighing import Weighing

FORMAT, VERSION = "pgdefer model", 1
MAX_BYTES = 2**30


def save_model(model: Model, path: FilePath) -> None:
    """Write the model, replacing any earlier file whole or not at all."""
    content = json.loads(
        json.dumps(asdict(model), default=lambda array: array.tolist(), allow_nan=False)
    )
    data = json.dumps(
        {"format": FORMAT, "version": VERSION, "sha256": _digest(content), "model": content}
    )
    checks.check_limit(len(data), MAX_BYTES, "bytes in a model file")
    with replacing(path) as file:
        file.write(data.encode())


def load_model(path: FilePath) -> Model:
    """Read a model that ``pgdefer fit`` saved."""
    checks.check_limit(os.path.getsize(path), MAX_BYTES, f"bytes in {path}")
    try:
        with open(path, "rb") as file:
            document = json.loads(file.read(MAX_BYTES))
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not a pgdefer model, or is cut short: {error}") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f"{path} is not a pgdefer model")
    version = document.get("version")
    if type(version) is int and version > VERSION:
        raise ValueError(
            f"{path} has the newer format version {version}: upgrade pgdefer to read it"
        )
    if version != VERSION or document.get("sha256") != _digest(document.get("model")):
        raise ValueError(f"{path} was edited or damaged after it was saved: fit the model again")
    try:
        return _model(**document["model"])
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError) as error:
        raise ValueError(f"{path} is not a valid model: {error}") from None


def _digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()


def _array(
    values: Any,
    name: str,
    shape: tuple[int, ...],
    low: float = -MAX_MAGNITUDE,
    high: float = MAX_MAGNITUDE,
) -> Any:
    array = checks.as_numbers(values, name)
    if array.shape != shape and (array.size or np.prod(shape)):
        raise ValueError(f"{name} has shape {array.shape}, not {shape}")
    checks.check_range(array, name, low, high)
    return array.astype(float).reshape(shape) if shape else float(array)


def _names(values: Any, name: str) -> list[str]:
    if not (isinstance(values, list) and all(isinstance(v, str) for v in values)) or len(
        set(values)
    ) < len(values):
        raise ValueError(f"{name} must be a list of distinct names")
    return values


def _model(classes: Any, experts: Any, columns: Any, learners: Any, weighing: Any) -> Model:
    if len(_names(classes, "classes")) != 2:
        raise ValueError("classes must hold two names")
    _names(list(columns.values()), "columns")
    found = _weighing(weighing, len(_names(experts, "experts")))
    featurizer = None if learners["featurizer"] is None else _featurizer(**learners["featurizer"])

    def linear(name: str, n_outputs: int) -> Linear | None:
        if learners[name] is None:
            return None
        if featurizer is None:
            raise ValueError(f"the {name} has no features")
        coefficients = _array(
            learners[name]["coefficients"], name, (featurizer.n_features, n_outputs)
        )
        return Linear(coefficients, _array(learners[name]["intercepts"], name, (n_outputs,)))

    classifier, gate = linear("classifier", 1), linear("gate", len(found.weights))
    if (found.classifier_weights is not None) != (
        classifier is not None or "classifier_column" in columns
    ):
        raise ValueError("the classifier and its weights do not go together")
    if (gate is None and len(found.weights) > 1) or (
        featurizer and featurizer.buckets.size and "text" not in columns
    ):
        raise ValueError("the gate or the text column is missing")
    return Model(classes, experts, columns, Learners(featurizer, classifier, gate), found)


def _weighing(saved: Any, n_experts: int) -> Weighing:
    k = checks.as_count(len(saved["weights"]), "the number of regions", 1)
    limits: dict[str, tuple[Any, ...]] = {
        "weights": ((k, n_experts, 2), 0, 1),
        "intercept": ((),),
        "scale": ((), 1e-6, 1e6),
        "span": ((), 1e-6),
        "pooled": ((), 0, 1),
        "priority": ((k, n_experts),),
        "pooled_priority": ((),),
        "base_rate": ((), 0, 1),
        "gap": ((), 0),
    }
    own, budget = saved["classifier_weights"], saved["budget"]
    return Weighing(
        classifier_weights=None if own is None else _array(own, "classifier_weights", (k,), 0, 1),
        flipped=_array(saved["flipped"], "flipped", (n_experts,), 0, 1) > 0,
        budget=None if budget is None else checks.as_count(budget, "budget"),
        **{name: _array(saved[name], name, *rule) for name, rule in limits.items()},
    )


def _featurizer(buckets: Any, idf: Any, numeric: Any, categories: Any) -> Featurizer:
    buckets = checks.as_indices(buckets, "buckets", 2**HASH_BITS)
    moments = {
        name: (_array(mean, "a mean", ()), _array(spread, "a spread", (), 1e-300))
        for name, (mean, spread) in numeric.items()
    }
    levels = {name: _names(values, "categories") for name, values in categories.items()}
    return Featurizer(buckets, _array(idf, "idf", buckets.shape, 1), moments, levels)
