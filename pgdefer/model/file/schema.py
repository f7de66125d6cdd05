"""Format 3 of the model file: every field, once. docs/model-file.md describes it.

Keys are the names of attributes, so renaming one of those needs a migration. The axes are C for the
classes, m for the experts and a newcomer, k for a gate's regions and R for the scorer's own.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from ...core import checks
from ...joint.linear import Linear
from ..annotators.calibration import Calibration
from ..annotators.confusion import MAX_CELLS, Confusion
from ..annotators.dependence import NO_BLOCK, Dependence
from ..annotators.drift import n_kinds
from ..annotators.missingness import NOT_A_FLAGGER
from ..learners.featurizer import Embedding, Featurizer, Numeric
from ..learners.group_proxy import GroupProxy
from ..learners.trained import Learners
from ..model import Model
from ..regions import Regions
from ..scorer import Scorer
from ..text import HASH_BITS
from .fields import Array, Axes, ByName, Custom, Group, Maybe, MostlyZero, Names
from .operations_schema import BASELINE, POLICY, SIZES
from .rule_schema import RULE, RULE_SIZES, is_whole

Content = dict[str, Any]
# The options of `read_table` that a file may set. Others could name a file to read.
_READING: dict[str, Any] = {
    "text": str,
    "group": list,
    "classifier_column": (str, list),
    "classifier_classes": dict,
    "positive_known": bool,
    "minus_one": bool,
    "missing": list,
    "ratings": list,
    "cut": float,
    "by_class": list,
    "id_parts": list,
    "option": str,
    "usual": dict,
}


def _reading(saved: Content, name: str, sizes: Axes) -> Content:
    for key, value in saved.items():
        parts = value.values() if isinstance(value, dict) else value if type(value) is list else ()
        kind = float if key == "ratings" else str
        if not (isinstance(value, _READING.get(key, ())) and all(type(p) is kind for p in parts)):
            raise ValueError(f"{key!r} cannot be {value!r}")
    return saved


def _calibration(sources: str, signals: str) -> Maybe:
    return Maybe(
        Group(
            Calibration,
            order=Array(f"{sources} C", 0, kind=np.intp, below="C"),
            centre=Array(f"{sources} C"),
            spans=Array(f"{sources} {signals}", 1e-9),
            trust=Array(sources, 0, 1e9),
        )
    )


_FLAG, _FENCE = Array("", 0, 1, bool), Array("", -np.inf, np.inf)
_FEATURIZER = Group(
    Featurizer,
    buckets=Array("grams", 0, 2**HASH_BITS - 1, np.intp),
    idf=Array("grams", 1),
    numeric=ByName(Group(Numeric, mean=Array(), spread=Array("", 1e-300), low=_FENCE, high=_FENCE)),
    categories=ByName(Names()),
    vectors=ByName(Group(Embedding, mean=Array("_"), length=Array("", 1e-300))),
)
_LINEAR = Group(Linear, coefficients=Array("features _"), intercepts=Array("_"))
_LEARNER = Maybe(Custom(lambda own: _LINEAR.write(getattr(own, "linear_", own)), _LINEAR.read))
_CONFUSION = Group(
    Confusion,
    skill=Array("m", 1e-50, 1e50),
    pairs=Array("pairs", 0, kind=np.intp, below="m*C"),
    counts=MostlyZero("pairs C"),
    crowd=Array("C C", 1e-50, 1),
    lean=Array("m C", 1e-50, 1e50),
    prior_votes=Array("", 1e-9),
    constant=Array("m", 0, 1, bool),
    accuracy=Array("m", 0, 1),
    one_coin=Array("", 0, 1),
)
_SCORER = Group(
    Scorer,
    scale=Array("", 1e-6, 1e6),
    regions=Group(
        Regions,
        knots=Array("knots", 0),
        n_tiers=Array("", 1, kind=int),
        strengths=Array("m", 0, 1e9),
        tiers=Array("m", 0, kind=np.intp),
    ),
    weights=Array("sides R*k m", 0, 1),
    intercepts=Array("R C"),
    reach=Array("m", 0),
    evidence=Maybe(Array("m C C", 0, 1)),
    soft=_calibration("m", "one"),
    classifier=_calibration("one", "signals"),
    classifier_weights=Maybe(Array("R*k signals", 0, 1)),
    dependence=Custom(bool, _FLAG.read),
)
_MODEL = Group(
    Model,
    classes=Names("C"),
    experts=Names(),
    anonymous=Names(),
    groups=Names(),
    positive_known=_FLAG,
    reading=Custom(dict, _reading),
    learners=Group(
        Learners,
        featurizer=Maybe(_FEATURIZER),
        classifier=_LEARNER,
        gate=_LEARNER,
        proxy=Maybe(Group(GroupProxy, linear=_LINEAR)),
    ),
    confusion=Maybe(_CONFUSION),
    tables=Maybe(Array("k m C C", 0, 1)),
    n_votes=Array("m", 0),
    is_soft=Array("m", 0, 1, bool),
    dependence=Group(
        Dependence,
        blocks=Array("m", NO_BLOCK, kind=np.intp, below="m"),
        correlations=Array("members members", 0, 1),
        overlap=Array("", 0, 1),
    ),
    silent_answers=Array("m", NOT_A_FLAGGER, kind=np.intp, below="C"),
    flaggers_always_answer=_FLAG,
    scorer=_SCORER,
    gap=Maybe(Array("", 0)),
    error_costs=Array("C C", 0),
    budget=Maybe(Array("", 0, kind=int)),
    rule=Maybe(RULE),
    policy=Maybe(POLICY),
    saved_baseline=Maybe(BASELINE),
)


def to_content(model: Model) -> Content:
    """Evidence that follows from the confusion matrices is left out, as it is far larger."""
    model = replace(model, saved_baseline=model.baseline)
    if model.confusion is not None:
        model = replace(model, scorer=replace(model.scorer, evidence=None))  # type: ignore[arg-type]
    return _MODEL.write(model)


def from_content(content: Content) -> Model:
    """Checks every shape and range, since a file may come from anywhere."""
    n_classes, m = checks.as_n_classes(len(content["classes"])), len(content["experts"]) + 1
    checks.check_limit(m * n_classes**2, MAX_CELLS, "cells in the confusion matrices")
    sizes = (
        {
            "m": m,
            "m*C": m * n_classes,
            "one": 1,
            "m-1": m - 1,
            "kinds": n_kinds(n_classes),
        }
        | SIZES
        | RULE_SIZES
    )
    model: Model = _MODEL.read(content, "model", sizes)
    _check(model, sizes)
    scorer = model.scorer
    evidence = (
        scorer.evidence if model.confusion is None else model.confusion.unit_evidence(scorer.reach)
    )
    scorer = replace(
        scorer, evidence=evidence, dependence=model.dependence if scorer.dependence else None
    )
    return replace(model, scorer=scorer)


def _check(model: Model, sizes: Axes) -> None:
    """What must hold between fields."""
    scorer, learners, k = model.scorer, model.learners, sizes.get("k", 1)
    regions, featurizer, (blocks, correlations) = (
        scorer.regions,
        learners.featurizer,
        (model.dependence.blocks, model.dependence.correlations),
    )
    has_classifier = learners.classifier is not None or bool(model.reading.get("classifier_column"))
    in_blocks = blocks[blocks != NO_BLOCK]
    for holds, what in [
        (
            regions.knots.size > 1 and regions.knots[0] == 0 < np.diff(regions.knots).min(),
            "the knots",
        ),
        (regions.tiers.max() < regions.n_tiers and sizes["R"] == regions.size, "the regions"),
        (
            sizes["R*k"] == regions.size * k and (learners.gate is None) == (k == 1),
            "the gate's regions",
        ),
        (sizes["sides"] == 1 or sizes["sides"] == sizes["C"] == 2, "the weights"),
        (
            has_classifier
            == (scorer.classifier is not None)
            == (scorer.classifier_weights is not None),
            "the classifier's weights",
        ),
        (
            model.confusion is not None
            or (model.tables is not None and scorer.evidence is not None),
            "the confusion matrices",
        ),
        (model.confusion is None or (np.diff(model.confusion.pairs) > 0).all(), "the counts"),
        (
            len(correlations) == in_blocks.size
            and np.diag(correlations).all()
            and np.bincount(in_blocks).all(),
            "the blocks",
        ),
        (not model.rule or is_whole(model.rule, len(model.groups), sizes), "the rules for max_gap"),
        (model.silent_answers[-1] == NOT_A_FLAGGER, "the flaggers"),
        (set(model.anonymous) <= set(model.experts), "the anonymous experts"),
        (
            sizes.get("features") is None
            or (featurizer and sizes["features"] == featurizer.n_features),
            "the features",
        ),
        (
            not sizes.get("grams") or isinstance(model.reading.get("text"), str),
            "the text's columns",
        ),
    ]:
        if not holds:
            raise ValueError(f"{what} do not fit the rest of the model")
    _check_linear(learners.classifier, sizes["C"])
    _check_linear(learners.gate, k)
    _check_linear(learners.proxy and learners.proxy.linear, sizes.get("G", 0))


def _check_linear(linear: Any, n_outputs: int) -> None:
    """Two outputs may be given by the second one's logit alone."""
    widths = (1, 2) if n_outputs == 2 else (max(n_outputs, 2),)
    if linear and not linear.coefficients.shape[1] == linear.intercepts.size in widths:
        raise ValueError(f"a linear model needs {n_outputs} outputs")
