"""An estimator's model as the commands need it: with text for names, and no code."""

from dataclasses import replace
from typing import Any

from ..model.learners.group_proxy import GroupProxy
from ..model.learners.trained import Learners
from ..model.model import Model
from .cells import as_text
from .inputs import Reader


def for_commands(model: Model, reader: Reader, group_columns: list[str]) -> Model:
    learners, reading = model.learners, dict[str, Any]()
    if learners.classifier is not None or learners.gate is not None:
        raise ValueError(
            "a model file holds no code, so only an estimator with no gate, and with no "
            "classifier or columns for one, can be saved: pickle this one"
        )
    classes = [saved_name(name) for name in model.classes]
    labelling = reader.labelling
    if labelling.voting.names != labelling.named.names:  # Votes are chances of the second.
        reading["ratings"] = [0.0, 1.0]
    elif labelling.options.minus_one is not None:
        reading["minus_one"] = labelling.options.minus_one
    if probabilities := reader.columns.probabilities:
        saved = dict(zip(map(as_text, model.classes), classes, strict=True))
        reading["classifier_classes"] = {name: saved[c] for name, c in reader.spoken_of.items()}
        reading["classifier_column"] = [str(name) for name in probabilities]
    if (proxy := learners.proxy) is not None:
        if len(proxy.texts) > 1:
            raise ValueError("a model file reads one column of text: pickle this estimator")
        learners = Learners(proxy.featurizer, proxy=GroupProxy(proxy.linear))
        if proxy.texts:
            reading["text"] = proxy.texts[0]
    if model.uses_group:
        if not group_columns:
            raise ValueError(
                "the commands find each case's group by its column, so fit with "
                "sensitive_features as a named Series or a DataFrame"
            )
        reading["group"] = group_columns
    return replace(
        model,
        classes=classes,
        experts=[str(name) for name in model.experts],
        groups=[saved_name(name) for name in model.groups],
        learners=learners,
        reading=reading,
    )


def saved_name(label: Any) -> str:
    """A class or a group, as a model file spells it."""
    if isinstance(label, tuple):
        return " & ".join(map(saved_name, label))
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)
