"""One period of a queue: its rates, what has changed since the fit, and the promise's state."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..core import checks
from ..core.checks import Flags, Floats, Indices
from ..core.groups import encode
from ..model.annotators.drift import CLASSES, CLASSIFIER, Change
from ..model.cases import Cases
from ..model.model import Model
from ..model.policy import ERROR_RATE
from .estimates import WeightedGold, estimates
from .following import Outcome, outcome
from .gold import Gold, NoSampleError, sample_weights
from .trends import periods_of, trend

FALSE_ALARMS = 0.05
KEPT, STANDS, IN_DOUBT, BROKEN = "kept", "stands", "in doubt", "broken"
_MOST_RATES = 10**6


@dataclass(frozen=True, eq=False, kw_only=True)
class Monitoring:
    """What `monitor` found.

    Attributes
    ----------
    estimates : DataFrame
        ``value``, ``low`` and ``high``, for ``error_rate`` and for ``recall[c]``, ``precision[c]``
        and ``prevalence[c]`` of each class c. A value is NaN where no sampled gold bears on it.
    by_group : DataFrame or None
        The same under each group's name. Those of several columns are joined by " & ".
    stated_error : float
        The error rate by the model's own probabilities, which no gold has checked.
    changed : list
        The experts whose answers have changed since the fit.
    changes : DataFrame
        A row for each of those, and for a shift in the classes or the classifier: ``what``,
        ``name``, ``how``, the factor on the ``odds``, the case that it is ``since``, ``p_value``.
    promise : str or None
        "kept" or "broken" if the gold shows that; else "in doubt" if anything has changed, and
        "stands" if nothing has. None if the model has no policy.
    suspects : DataFrame
        ``case``, ``label``, ``likelier`` and ``chance_wrong`` for all gold, likeliest wrong first.
    trend : DataFrame or None
        A row for each day, week, month or other part of the time.
    n_sampled : int
        The number of gold cases behind the estimates.
    notes : list of str
    """

    estimates: pd.DataFrame
    by_group: pd.DataFrame | None
    stated_error: float
    changed: list[Any]
    changes: pd.DataFrame
    promise: str | None
    suspects: pd.DataFrame
    trend: pd.DataFrame | None
    n_sampled: int
    notes: list[str]

    @property
    def alarm(self) -> bool:
        """Whether anything has changed, or the promise is broken."""
        return len(self.changes) > 0 or self.promise == BROKEN

    @property
    def likely_wrong(self) -> pd.DataFrame:
        """The `suspects` that are more likely wrong than right."""
        return self.suspects[self.suspects.chance_wrong > 0.5]


def monitor(model: Model, cases: Cases, ids: Any) -> Monitoring:
    """The cases hold the votes that their decisions were made from. ``ids`` names them."""
    order = cases.in_time
    cases, ids, notes = model.read(cases).take(order), pd.Index(ids)[order], list[str]()
    found = outcome(model, cases)
    sample, n = _sample(cases, found.handed_on, notes), len(cases)

    def by(part: Indices, size: int) -> list[pd.DataFrame]:
        checks.check_limit(size * len(model.classes), _MOST_RATES, "groups times classes")
        return estimates(found, cases.labels, sample, part, size, model.classes)

    by_group = over_time = None
    if cases.groups is not None:
        codes, names = encode(cases.groups, n)
        keys = [" & ".join(map(str, each)) if isinstance(each, tuple) else each for each in names]
        by_group = pd.concat(by(codes, len(names)), keys=keys)
    changes = _changes(model, cases, notes)
    changed = [model.experts[each.subject] for each in changes if each.subject >= 0]
    if cases.times is not None:
        period, starts = periods_of(cases.times)
        errors = pd.DataFrame([each.loc[ERROR_RATE] for each in by(period, len(starts))], starts)
        over_time = trend(model, cases, found, period, errors, changed)
    rows = [(*_in_words(model, each), ids[each.start], each.p_value) for each in changes]
    return Monitoring(
        estimates=by(np.zeros(n, np.intp), 1)[0],
        by_group=by_group,
        stated_error=float(np.average(found.doubt, weights=sample.counts)),
        changed=changed,
        changes=pd.DataFrame(rows, columns=["what", "name", "how", "odds", "since", "p_value"]),
        promise=_state(model, cases, found, sample.weights, bool(changes)),
        suspects=_suspects(model, cases, found.probabilities, ids),
        trend=over_time,
        n_sampled=int(np.count_nonzero(sample.weights)),
        notes=notes,
    )


def _sample(cases: Cases, handed_on: Flags, notes: list[str]) -> WeightedGold:
    """The policy, and not chance, sent the cases that it handed on, so they are a stratum."""
    counts, rest = cases.counts, np.flatnonzero(~handed_on)
    weights = counts * cases.has_gold
    try:
        if rest.size:
            weights[rest], assumed = sample_weights(cases.take(rest))
            notes += assumed
    except NoSampleError as error:
        notes.append(f"No rate is estimated: {error}")
        weights = 0 * weights
    if weights.all() and not handed_on.any():  # The cases may be a sample, without the others.
        counts = weights.copy()
    for stratum in handed_on, ~handed_on:
        weights[stratum] *= counts[stratum].sum() / max(weights[stratum].sum(), 1e-200)
    if waiting := np.count_nonzero(handed_on & ~cases.has_gold):
        notes.append(
            f"{waiting:,} case(s) are handed on and have no gold yet. They count as right."
        )
    return WeightedGold(counts, weights, cases.units)


def _changes(model: Model, cases: Cases, notes: list[str]) -> list[Change]:
    if model.baseline is None:
        notes.append(
            "No change is looked for, as the model file is from an earlier version and does not "
            "say what its cases were like: fit it again."
        )
        return []
    voters = np.unique(cases.votes.triples()[1])
    if new := np.count_nonzero(model.places(cases.experts)[voters] < 0):
        notes.append(f"{new:,} expert(s) are new to the model, and have no record to change from.")
    return model.baseline.changes(model.observations(cases), FALSE_ALARMS)


def _in_words(model: Model, change: Change) -> tuple[str, Any, str, float]:
    """What changed, its name, how, and the factor on the odds."""
    subject, _, kind, tilt, _ = change
    classes = model.classes
    if subject == CLASSES:
        kind, tilt = (1, -tilt) if len(classes) == 2 and kind == 0 else (kind, tilt)
        return "class", classes[kind], "is commoner" if tilt > 0 else "is rarer", np.exp(tilt)
    often = "more often" if tilt > 0 else "less often"
    if subject == CLASSIFIER:
        return "classifier", None, f"is {'unsure' if kind else 'wrong'} {often}", np.exp(tilt)
    on = f" on cases of {classes[kind - 1]!r}" if kind else ""
    return "expert", model.experts[subject], f"is wrong {often}{on}", np.exp(tilt)


def _state(
    model: Model, cases: Cases, found: Outcome, weights: Floats, changed: bool
) -> str | None:
    if (policy := model.policy) is None:
        return None
    if (rows := np.flatnonzero(weights)).size:
        gold = Gold.of(cases, weights)
        decisions = np.where(found.handed_on, cases.labels, found.decisions)[rows]
        sure = 1 - FALSE_ALARMS / len(policy.targets)
        if any(gold.refutes(each, decisions, sure) for each in policy.targets):
            return BROKEN
        if all(gold.shows(each, decisions, policy.confidence) for each in policy.targets):
            return KEPT
    return IN_DOUBT if changed else STANDS


def _suspects(model: Model, cases: Cases, probabilities: Floats, ids: pd.Index) -> pd.DataFrame:
    """By Bayes's rule, if a share of the labels are switched at random. EM finds that share."""
    rows = np.flatnonzero(cases.has_gold)
    labels, probabilities = cases.labels[rows], probabilities[rows]
    is_label = labels[:, None] == np.arange(cases.n_classes)
    right, others = probabilities[is_label], probabilities * ~is_label
    rival, share = others.sum(axis=1) / (cases.n_classes - 1), 0.05
    for _ in range(50):
        wrong = share * rival / (share * rival + (1 - share) * right)
        share = (wrong.sum() + 0.2) / (wrong.size + 10)
    classes = pd.Index(model.classes)
    columns = {"label": classes[labels], "likelier": classes[others.argmax(axis=1)]}
    table = pd.DataFrame({"case": ids[rows].to_numpy(), **columns, "chance_wrong": wrong})
    return table.sort_values("chance_wrong", ascending=False, kind="stable", ignore_index=True)
