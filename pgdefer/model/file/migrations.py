"""From each format of the model file to the next. They see only the files' own JSON."""

import numpy as np
import scipy

from ..learners.featurizer import digest
from .fields import array
from .schema import Content

# Format 1 read a probability down to 1e-12, whose log-odds are within this.
_WHOLE_SPAN = 28.0


def _from_1_to_2(old: Content) -> Content:
    """Format 1 had two classes, a weight for each expert's "no" and "yes", and flips.

    Each side becomes a term, whose evidence is that one answer's. A case with no vote of any
    weight got the classifier's own probability, or the base rate: that is the first of two knots.
    """
    weighing, learners, m = old["weighing"], old["learners"], len(old["experts"])
    k = len(weighing["weights"])
    scale = array(weighing["scale"], "scale", (), 1e-6, _WHOLE_SPAN)
    newcomer = np.full((k, 1, 2), array(weighing["pooled"], "pooled", (), 0, 1))
    weights = np.hstack([array(weighing["weights"], "weights", (k, m, 2), 0, 1), newcomer])
    flipped = np.append(array(weighing["flipped"], "flipped", (m,), 0, 1) > 0, False)
    evidence = np.zeros((2, m + 1, 2, 2))
    for answer in 0, 1:
        evidence[answer, np.arange(m + 1), answer, answer ^ flipped] = 1

    intercept, classifier, alone = array(weighing["intercept"], "intercept", ()), None, 0.0
    if weighing["classifier_weights"] is None:
        alone = scipy.special.logit(
            np.clip(array(weighing["base_rate"], "base_rate", (), 0, 1), 1e-15, 1 - 1e-15)
        )
    else:
        own = array(weighing["classifier_weights"], "classifier_weights", (k,), 0, 1)
        classifier = {
            "order": [0, 1],
            "centre": [0, 0],
            "spans": [weighing["span"], _WHOLE_SPAN],
            "weights": [[0, 1]] * k + [[weight * scale / _WHOLE_SPAN, 0] for weight in own],
        }

    # The weights of a budgeted model did not follow the experts' records, but its ranking did.
    said = weights
    if weighing["budget"] is not None:
        ranking = np.column_stack(
            [array(weighing["priority"], "priority", (k, m)), [weighing["pooled_priority"]] * k]
        )
        said = np.clip(ranking, 0, 1)[:, :, None] * np.ones(2)
    features = learners["featurizer"]
    return {
        "classes": old["classes"],
        "positive_known": True,
        "experts": old["experts"],
        "anonymous": [],
        "reading": {role: _text(name) for role, name in old["columns"].items()},
        "features": features and features | {"numeric": _unfenced(features["numeric"])},
        "classifier": learners["classifier"],
        "gate": learners["gate"],
        "records": {
            "chances": _chances(scale * said, flipped),
            "counts": np.zeros((m, 2, 2)),
            "overlap": 0.0,
            "families": np.arange(m),
        },
        "scoring": {
            "scale": _WHOLE_SPAN,
            "knots": [0, 0.5],
            "strengths": 1e3 * weights.any(axis=(0, 2)),
            "n_tiers": 1,
            "tiers": [0] * (m + 1),
            "weights": np.pad(weights.transpose(2, 0, 1), ((0, 0), (k, 0), (0, 0)))
            * (scale / _WHOLE_SPAN),
            "evidence": evidence,
            "intercepts": [[0, alone], [0, intercept]],
            "silence": [0, 0],
            "silent_answers": [-1] * (m + 1),
            "classifier": classifier,
            "gap": weighing["gap"],
        },
        "decision": {"error_costs": [[0, 1], [1, 0]], "budget": weighing["budget"]},
    }


def _text(name: object) -> str:
    if not isinstance(name, str):
        raise ValueError("a column's name must be text")
    return name


def _unfenced(numeric: Content) -> Content:
    return {
        name: {"mean": mean, "spread": sd, "low": mean - 1e6 * sd, "high": mean + 1e6 * sd}
        for name, (mean, sd) in numeric.items()
    }


def _chances(log_odds: np.ndarray, flipped: np.ndarray) -> np.ndarray:
    """The records under which each answer, (regions, experts, 2), is worth those log-odds."""
    worth = np.where(flipped[:, None], log_odds[..., ::-1], log_odds) + 1e-9
    against, toward = np.exp(-worth[..., 0]), np.exp(worth[..., 1])
    false_alarm = (1 - against) / (toward - against)
    yes = np.stack([false_alarm, toward * false_alarm], axis=-1)
    yes = np.where(flipped[:, None], 1 - yes, yes).clip(0, 1)
    return np.stack([1 - yes, yes], axis=-1)


def _from_2_to_3(old: Content) -> Content:
    """Format 2 named the categories, kept every confusion matrix whole, and discounted no vote.

    Its terms were a "no" and a "yes" if there were two. Its shift for a case with no votes goes to
    a new first knot, which only such cases are near.
    """
    records, scoring, decision, m = (
        old["records"],
        old["scoring"],
        old["decision"],
        len(old["experts"]),
    )
    if (features := old["features"]) is not None:
        digests = {name: list(map(digest, each)) for name, each in features["categories"].items()}
        features = features | {"categories": digests, "vectors": {}}
    n_tiers, reading, rule = scoring["n_tiers"], scoring["classifier"], decision.get("max_gap")
    first = n_tiers * len(records["chances"])
    intercepts = np.array(scoring["intercepts"], float)
    _, family, sizes = np.unique(
        np.array(records["families"], int), return_inverse=True, return_counts=True
    )
    blocks = np.where(sizes[family] > 1, np.cumsum(sizes > 1)[family] - 1, -1)
    members, counts = blocks[blocks >= 0], np.array(records["counts"], float)
    proxy = rule and rule["hints"]
    return {
        key: old[key] for key in ("classes", "experts", "anonymous", "positive_known", "reading")
    } | {
        "groups": rule["groups"] if rule else [],
        "learners": {
            "featurizer": features,
            "classifier": old["classifier"],
            "gate": old["gate"],
            "proxy": proxy and {"linear": proxy},
        },
        "confusion": None,
        "tables": records["chances"],
        "n_votes": [*map(np.sum, counts), 0],
        "is_soft": [False] * (m + 1),
        "dependence": {
            "blocks": [*blocks, -1],
            "correlations": members[:, None] == members,
            "overlap": records["overlap"],
        },
        "silent_answers": scoring["silent_answers"],
        "flaggers_always_answer": True,
        "scorer": {
            "scale": scoring["scale"],
            "regions": {key: scoring[key] for key in ("n_tiers", "strengths", "tiers")}
            | {"knots": [scoring["knots"][0], 1e-300, *scoring["knots"][1:]]},
            "weights": [[*term[:first], *term] for term in scoring["weights"]],
            "intercepts": np.vstack([intercepts[:n_tiers] + scoring["silence"], intercepts]),
            "reach": np.ones(m + 1),
            "evidence": np.sum(scoring["evidence"], axis=0),
            "soft": None,
            "classifier": reading
            and {
                "order": [reading["order"]],
                "centre": [reading["centre"]],
                "spans": [reading["spans"]],
                "trust": [1],
            },
            "classifier_weights": reading and [*reading["weights"][:first], *reading["weights"]],
            "dependence": False,
        },
        "gap": scoring["gap"],
        "error_costs": decision["error_costs"],
        "budget": decision["budget"],
        "rule": rule and _stratified(rule, decision["error_costs"]),
        "policy": None,
        "saved_baseline": None,
    }


def _stratified(rule: Content, error_costs: Content) -> Content:
    """Format 2's levels are strata that take no account of bias, and it recorded no replay."""
    levels, guesses = rule["levels"], rule["group_records"] is not None

    def each(key: str) -> list[Content]:
        return [level[key] for level in levels]

    least = each("fewest_votes"), each("least_strength"), each("least_doubt"), [0] * len(levels)
    return {
        "bounds": rule["bounds"],
        "error_costs": error_costs,
        "strengths": rule["strengths"],
        "biases": [0] * len(rule["strengths"]),
        "starts": list(zip(*least, strict=True)),
        "shifts": each("shifts"),
        "temperatures": each("temperature"),
        "salts": each("salt"),
        "met": each("met"),
        "records": rule["group_records"],
        "slopes": each("slopes") if guesses else None,
        "trust": each("trust") if guesses else None,
        "profiles": [],
        "kept": [],
    }


MIGRATIONS = [_from_1_to_2, _from_2_to_3]
