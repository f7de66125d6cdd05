"""Format 3 of the model file, key by key. docs/model-file.md describes it.

No key is named after a class or a field in the code, so renaming those cannot change the format.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from ...core import checks
from ...joint import Linear
from ..annotators.calibration import Opinion
from ..learners.featurizer import HASH_BITS, Embedding, Featurizer, Numeric
from ..learners.group_proxy import GroupProxy
from ..learners.trained import Learners
from ..model import Model
from ..scorer import Scorer
from ..weights.regions import Headcount
from .arrays import array
from .operations_schema import baseline_content, baseline_from, policy_content, policy_from
from .rule_schema import rule_content, rule_from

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


def to_content(model: Model) -> Content:
    scorer, opinion, featurizer = model.scorer, model.scorer.opinion, model.learners.featurizer
    content: Content = {
        "classes": model.classes,
        "positive_known": model.positive_known,
        "experts": model.experts,
        "anonymous": model.anonymous,
        "reading": model.reading,
        "features": None,
        "classifier": _linear_content(model.learners.classifier),
        "gate": _linear_content(model.learners.gate),
        "records": {
            "chances": model.records.tolist(),
            "counts": model.counts.tolist(),
            "overlap": model.overlap,
            "families": model.families.tolist(),
        },
        "scoring": {
            "scale": scorer.scale,
            "knots": scorer.headcount.knots.tolist(),
            "strengths": scorer.headcount.strengths.tolist(),
            "n_tiers": scorer.headcount.n_tiers,
            "tiers": scorer.headcount.tiers.tolist(),
            "weights": scorer.weights.tolist(),
            "evidence": scorer.evidence.tolist(),
            "intercepts": scorer.intercepts.tolist(),
            "silence": scorer.silence.tolist(),
            "silent_answers": scorer.silent_answers.tolist(),
            "classifier": None,
            "gap": model.gap,
        },
        "decision": {"error_costs": model.error_costs.tolist(), "budget": model.budget},
    }
    if model.policy is not None:
        content["policy"] = policy_content(model.policy)
    if model.baseline is not None:
        content["baseline"] = baseline_content(model.baseline)
    if model.rule is not None:
        proxy = model.learners.proxy
        content["decision"]["max_gap"] = rule_content(model.rule) | {
            "groups": model.groups,
            "hints": None if proxy is None else _linear_content(proxy.linear),
        }
    if opinion is not None and scorer.opinion_weights is not None:
        content["scoring"]["classifier"] = {
            "order": opinion.order.tolist(),
            "centre": opinion.centre.tolist(),
            "spans": opinion.spans.tolist(),
            "weights": scorer.opinion_weights.tolist(),
        }
    if featurizer is not None:
        content["features"] = {
            "buckets": featurizer.buckets.tolist(),
            "idf": featurizer.idf.tolist(),
            "numeric": {
                name: {"mean": n.mean, "spread": n.spread, "low": n.low, "high": n.high}
                for name, n in featurizer.numeric.items()
            },
            "categories": featurizer.categories,
            "vectors": {
                name: {"mean": each.mean.tolist(), "length": each.length}
                for name, each in featurizer.vectors.items()
            },
        }
    return content


def _linear_content(learner: Any) -> Content | None:
    if learner is None:
        return None
    linear = learner if isinstance(learner, Linear) else learner.linear_
    return {"coefficients": linear.coefficients.tolist(), "intercepts": linear.intercepts.tolist()}


def from_content(content: Content) -> Model:
    """Checks every shape and range, since a file may come from anywhere."""
    classes, experts = _names(content["classes"], "classes"), _names(content["experts"], "experts")
    n_classes, m = checks.as_count(len(classes), "the number of classes", 2), len(experts)
    records, decision, reading = (
        content["records"],
        content["decision"],
        _reading(content["reading"]),
    )
    k, square = checks.as_count(len(records["chances"]), "gate regions", 1), (n_classes,) * 2
    featurizer = None if content["features"] is None else _featurizer(content["features"])
    learners = Learners(
        featurizer,
        _linear(content["classifier"], "classifier", featurizer, n_classes),
        _linear(content["gate"], "gate", featurizer, k),
    )
    scorer = _scorer(content["scoring"], k, m + 1, n_classes)
    has_classifier = learners.classifier is not None or bool(reading.get("classifier_column"))
    if has_classifier != (scorer.opinion is not None):
        raise ValueError("the classifier and its weights do not go together")
    if (learners.gate is None) != (k == 1):
        raise ValueError("the gate and the regions do not go together")
    if featurizer and featurizer.buckets.size and not isinstance(reading.get("text"), str):
        raise ValueError("the text column is missing")
    if not set(anonymous := _names(content["anonymous"], "anonymous")) <= set(experts):
        raise ValueError("an anonymous expert is not among the experts")
    budget, gap = decision["budget"], content["scoring"]["gap"]
    error_costs, rule, groups = array(decision["error_costs"], "error_costs", square, 0), None, []
    if (saved := decision.get("max_gap")) is not None:
        groups = _names(saved["groups"], "groups")
        rule = rule_from(saved, error_costs, len(groups), m + 1)
        if linear := _linear(
            saved["hints"], "hints", featurizer, rule.levels[0].rule.shifts.shape[1]
        ):
            learners = replace(learners, proxy=GroupProxy(linear))
    return Model(
        classes=classes,
        experts=experts,
        learners=learners,
        scorer=scorer,
        records=array(records["chances"], "chances", (k, m + 1, *square), 0, 1),
        counts=array(records["counts"], "counts", (m, *square), 0),
        overlap=array(records["overlap"], "overlap", (), 0, 1),
        families=array(records["families"], "families", (m,), 0, m).astype(np.intp),
        error_costs=error_costs,
        budget=None if budget is None else checks.as_count(budget, "budget"),
        gap=None if gap is None else array(gap, "gap", (), 0),
        rule=rule,
        groups=groups,
        reading=reading,
        anonymous=anonymous,
        positive_known=bool(content["positive_known"]),
        policy=policy_from(content["policy"], n_classes) if "policy" in content else None,
        saved_baseline=(
            baseline_from(content["baseline"], m, n_classes) if "baseline" in content else None
        ),
    )


def _reading(saved: Content) -> Content:
    for key, value in saved.items():
        parts = value.values() if isinstance(value, dict) else value if type(value) is list else ()
        kind = float if key == "ratings" else str
        if not (isinstance(value, _READING.get(key, ())) and all(type(p) is kind for p in parts)):
            raise ValueError(f"{key!r} cannot be {value!r}")
    return saved


def _names(values: Any, name: str) -> list[str]:
    is_text = isinstance(values, list) and all(isinstance(value, str) for value in values)
    if not is_text or len(set(values)) < len(values):
        raise ValueError(f"{name} must be a list of distinct names")
    return values


def _scorer(saved: Content, n_gate_regions: int, n_experts: int, n_classes: int) -> Scorer:
    knots = array(saved["knots"], "knots", (len(saved["knots"]),), 0)
    if knots.size < 2 or knots[0] != 0 or (np.diff(knots) <= 0).any():
        raise ValueError("the knots must rise from 0")
    terms = checks.as_count(len(saved["weights"]), "the number of terms", 1)
    n_tiers = checks.as_count(saved["n_tiers"], "n_tiers", 1)
    headcount = Headcount(
        knots=knots,
        n_tiers=n_tiers,
        strengths=array(saved["strengths"], "strengths", (n_experts,), 0, 1e9),
        tiers=checks.as_indices(array(saved["tiers"], "tiers", (n_experts,)), "tiers", n_tiers),
    )
    regions, opinion, opinion_weights = knots.size * n_tiers * n_gate_regions, None, None
    if (own := saved["classifier"]) is not None:
        n_spans = checks.as_count(len(own["spans"]), "the number of spans", 1)
        order = checks.as_indices(array(own["order"], "order", (n_classes,)), "order", n_classes)
        centre = array(own["centre"], "centre", (n_classes,))
        opinion = Opinion(order, centre, array(own["spans"], "spans", (n_spans,), 1e-9))
        opinion_weights = array(
            own["weights"], "the classifier's weights", (regions, n_spans), 0, 1
        )
    answers = array(saved["silent_answers"], "silent_answers", (n_experts,), -1, n_classes - 1)
    return Scorer(
        weights=array(saved["weights"], "weights", (terms, regions, n_experts), 0, 1),
        evidence=array(saved["evidence"], "evidence", (terms, n_experts, *[n_classes] * 2), 0, 1),
        opinion=opinion,
        opinion_weights=opinion_weights,
        intercepts=array(saved["intercepts"], "intercepts", (knots.size * n_tiers, n_classes)),
        silence=array(saved["silence"], "silence", (n_classes,)),
        scale=array(saved["scale"], "scale", (), 1e-6, 1e6),
        headcount=headcount,
        silent_answers=np.append(answers[:-1], -1).astype(np.intp),
    )


def _linear(saved: Any, name: str, featurizer: Featurizer | None, n_outputs: int) -> Linear | None:
    if saved is None:
        return None
    if featurizer is None:
        raise ValueError(f"the {name} has no features")
    # Two outputs may be given by the second one's logit alone.
    width = 1 if n_outputs == 2 and len(saved["intercepts"]) == 1 else max(n_outputs, 2)
    coefficients = array(saved["coefficients"], name, (featurizer.n_features, width))
    return Linear(coefficients, array(saved["intercepts"], name, (width,)))


def _featurizer(saved: Content) -> Featurizer:
    buckets = checks.as_indices(saved["buckets"], "buckets", 2**HASH_BITS)
    numeric = {
        name: Numeric(
            mean=array(column["mean"], "a mean", ()),
            spread=array(column["spread"], "a spread", (), 1e-300),
            low=array(column["low"], "a fence", (), -np.inf, np.inf),
            high=array(column["high"], "a fence", (), -np.inf, np.inf),
        )
        for name, column in saved["numeric"].items()
    }
    levels = {name: _names(values, "categories") for name, values in saved["categories"].items()}
    vectors = {
        name: Embedding(
            array(column["mean"], "a mean", (len(column["mean"]),)),
            array(column["length"], "a length", (), 1e-300),
        )
        for name, column in saved["vectors"].items()
    }
    idf = array(saved["idf"], "idf", buckets.shape, 1)
    return Featurizer(buckets, idf, numeric, levels, vectors)
