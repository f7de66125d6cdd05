"""Change points in the experts' errors, the classes and the classifier, found without gold.

Each is a *tilt*: a number added to the log-odds of an event, such as an expert's error. A run of
cases is summed up by its log-likelihood, under `Difficulty`, at each of `TILTS`. Two runs differ
if a likelihood-ratio test rejects that their tilts are within a step of each other. The fit
compares the start of its table with the end; monitoring compares the fit's table with a period.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy

from ...core.checks import Floats, Indices
from .difficulty import Difficulty, Observations, normalised

# A step multiplies the odds by 1.35. No model is exact, so less than that is never a change.
TILTS = 0.3 * np.arange(-10, 11)
_GAINS = np.expm1(TILTS)
CLASSES, CLASSIFIER = -1, -2
# A fit acts on a change only at this level, far below that of an alarm.
CLEAR = 1e-3
_MOST_PERIODS, _PERIOD_CASES, _MOST_CELLS = 48, 100, 10**6
# The part of the chance of a false alarm that goes to the classes, and again to the classifier.
_OTHERS_SHARE = 0.1
# With no classifier every case has the same prior, but for this.
_ROUNDING = 1e-9


def n_kinds(n_classes: int) -> int:
    """Of an expert's change. Among many classes, each has too few votes to be tested alone."""
    return 1 + n_classes * (n_classes <= 12)


class Change(NamedTuple):
    """``subject`` is an expert, `CLASSES` or `CLASSIFIER`; ``start`` is the first case after it.

    ``kind`` says which log-odds rose by ``tilt``. For an expert: 0 for those of any error, and
    1 + c for those of an error on class c. For the classes: those of that class. For the
    classifier: 0 for those of an error, at any stated confidence, and 1 for those of its being
    less sure than its median.
    """

    subject: int
    start: int
    kind: int
    tilt: float
    p_value: float


@dataclass(frozen=True, eq=False, kw_only=True)
class Baseline:
    """What a fit's cases were like.

    Attributes
    ----------
    difficulty : the distribution of their votes. Its last expert is any newcomer.
    shares : (C,) the classes' shares
    median : the classifier's median confidence
    unsure : (C,) the share of each class on which it was less sure than that
    experts, classes, classifier : (experts, kinds, tilts), (C, tilts) and (2, tilts)
        log-likelihoods, by the kinds of `Change`
    """

    difficulty: Difficulty
    shares: Floats
    median: float
    unsure: Floats
    experts: Floats
    classes: Floats
    classifier: Floats

    @classmethod
    def blank(cls, seen: Observations) -> "Baseline":
        """With flat likelihoods, so that `changes` compares these cases only with each other."""
        difficulty, seen = Difficulty.fit(seen), seen.thinned(_MOST_CELLS)[0]
        n_classes = seen.prior.shape[1]
        posterior = normalised(difficulty.prior(seen) * difficulty.likelihood(seen))
        posterior, confidence = posterior.sum(axis=2), seen.prior.max(axis=1)
        median, mass = float(np.median(confidence)), posterior.sum(axis=0) + 0.5
        return cls(
            difficulty=difficulty,
            shares=mass / mass.sum(),
            median=median,
            unsure=(_is_unsure(seen, median) @ posterior) / mass,
            experts=np.zeros((len(seen.misses) - 1, n_kinds(n_classes), TILTS.size)),
            classes=np.zeros((n_classes, TILTS.size)),
            classifier=np.zeros((2, TILTS.size)),
        )

    @classmethod
    def of(cls, seen: Observations) -> "Baseline":
        scan = _Scan(seen, blank := cls.blank(seen))

        def summed(curves: Floats) -> Floats:
            total = curves.sum(axis=0)
            return (total - total.max(axis=1, keepdims=True)).round(2)

        def either(subject: int) -> Floats:
            """A later period is no news if it is like all these cases, or like their last run."""
            curves, change = scan.curves(subject), scan.test(subject)
            last = scan.period[change.start // scan.stride] if change.p_value < CLEAR else 0
            return np.maximum(summed(curves), summed(curves[last:]))

        experts = [summed(scan.curves(j)) for j in range(len(blank.experts))]
        return replace(
            blank,
            experts=np.reshape(experts, blank.experts.shape),
            classes=either(CLASSES),
            classifier=either(CLASSIFIER),
        )

    def changes(self, seen: Observations, level: float) -> list[Change]:
        """In cases that are in the order of time. ``level`` is the chance of any false alarm.

        One who has changed makes the rest look worse. So the clearest change is allowed for first,
        and the next is tested again.
        """
        scan, active = _Scan(seen, self), np.unique(seen.votes.expert)
        active = active[active < len(self.experts)].tolist()
        levels = dict.fromkeys(active, (1 - 2 * _OTHERS_SHARE) * level / max(len(active), 1))
        if np.ptp(seen.prior, axis=0).max() > _ROUNDING or self.unsure.any():
            levels[CLASSIFIER] = _OTHERS_SHARE * level
        suspects = [each for each in map(scan.test, levels) if each.p_value < levels[each.subject]]
        found = []
        for suspect in sorted(suspects, key=lambda each: (each.p_value, -abs(each.tilt))):
            if (change := scan.test(suspect.subject)).p_value < levels[change.subject]:
                scan.allow_for(change)
                found.append(change)
        shift = scan.test(CLASSES)
        return found + [shift] * (shift.p_value < _OTHERS_SHARE * level)


class _Scan:
    """Cases cut into periods, at the start of any of which something may have changed."""

    def __init__(self, seen: Observations, baseline: Baseline) -> None:
        seen, self.stride = seen.thinned(_MOST_CELLS)
        self.seen, self.baseline = seen, baseline
        n, difficulty = len(seen.prior), baseline.difficulty
        self.n_periods = min(max(n // _PERIOD_CASES, 1), _MOST_PERIODS)
        self.period = np.arange(n) * self.n_periods // n
        self.errors, prior = difficulty.errors, difficulty.prior(seen)
        self.unasked, self.joint = prior.sum(axis=2), prior * difficulty.likelihood(seen)
        order = np.argsort(seen.votes.expert, kind="stable")
        self.votes_of = np.split(
            order, np.cumsum(np.bincount(seen.votes.expert, None, len(self.errors)))
        )
        self._find_shift()

    def _find_shift(self) -> None:
        """Each period's shares of the classes over the baseline's, by EM.

        A shift in the classes must not pass for a change in anyone's answers.
        """
        self.posterior, shares = normalised(self.joint.sum(axis=2)), self.baseline.shares
        self.shift = np.ones_like(self.posterior)
        for _ in range(8):
            counts = self._by_period(normalised(self.posterior * self.shift))
            self.shift = (normalised(counts + 5 * shares) / shares)[self.period]

    def _by_period(self, values: Floats, cases: Indices | slice = slice(None)) -> Floats:
        periods, firsts = np.unique(self.period[cases], return_index=True)
        sums = np.zeros((self.n_periods, *values.shape[1:]))
        sums[periods] = np.add.reduceat(values, firsts)
        return sums

    def curves(self, subject: int) -> Floats:
        """(periods, kinds, tilts): the log-likelihoods."""
        if subject == CLASSES:
            return self._events(self.posterior.T, self.baseline.shares)
        if subject == CLASSIFIER:
            posterior, unasked = (
                normalised(p * self.shift) for p in (self.posterior, self.unasked)
            )
            said = np.arange(len(posterior)), self.seen.prior.argmax(axis=1)
            events = [1 - posterior[said], _is_unsure(self.seen, self.baseline.median)]
            return self._events(events, [1 - unasked[said], posterior @ self.baseline.unsure])
        cases, wrong = self._votes(subject)
        posterior = normalised(self.joint[cases] * self.shift[cases, :, None]).swapaxes(0, 1)
        # The ratio of the likelihoods is 1, plus a term for each class whose errors are tilted.
        terms = posterior @ (1 / (1 + self.errors[subject][:, :, None] * _GAINS))
        terms *= 1 + wrong.T[:, :, None] * _GAINS
        terms -= posterior.sum(axis=2, keepdims=True)
        by_class = terms[: self.baseline.experts.shape[1] - 1]
        terms = np.concatenate([terms.sum(axis=0, keepdims=True), by_class])
        return self._by_period(np.log(1 + terms).swapaxes(0, 1), cases)

    def _events(self, events: Floats | list[Floats], rates: Floats | list[Floats]) -> Floats:
        """Of each kind of event, known on each case with some probability, and due at some rate."""
        ratios = (
            (1 + np.outer(event, _GAINS)) / (1 + np.outer(rate, _GAINS))
            for event, rate in zip(events, rates, strict=True)
        )
        return np.stack([self._by_period(np.log(ratio)) for ratio in ratios], axis=1)

    def _votes(self, expert: int) -> tuple[Indices, np.ndarray]:
        """The expert's cases, and (votes, C) whether the vote is wrong if that is the class."""
        own, classes = self.votes_of[expert], np.arange(self.unasked.shape[1])
        return self.seen.votes.case[own], self.seen.votes.answer[own, None] != classes

    def test(self, subject: int) -> Change:
        """The likeliest change, with Bonferroni's correction for the kinds and the starts."""
        baseline, curves = self.baseline, self.curves(subject)
        others = {CLASSES: baseline.classes, CLASSIFIER: baseline.classifier}
        old = others[subject] if subject in others else baseline.experts[subject]
        after = np.cumsum(curves[::-1], axis=0)[::-1]
        before = old + after[0] - after
        # Cases that come in batches of a kind make neighbouring periods differ more than by chance.
        used = curves[curves.any(axis=(1, 2))]
        dispersion = (_deviance(used[:-1], used[1:]).sum(axis=0) + 4) / (len(used) + 3)
        deviance = _deviance(before, after) / np.maximum(dispersion, 1)
        # The whole of the cases, and an expert's errors of any class, each get half of the level.
        starts = np.append(1.0, np.full(self.n_periods - 1, 1 / max(self.n_periods - 1, 1)))
        kinds = np.ones(len(old))
        kinds[0] = 1 if subject in others else max(len(old) - 1, 1)
        shares = np.outer(starts / starts.sum(), kinds / kinds.sum())
        place = np.unravel_index(np.argmax(deviance / 2 + np.log(shares)), shares.shape)
        return Change(
            subject,
            start=self.stride * int(np.searchsorted(self.period, place[0])),
            kind=int(place[1]),
            tilt=float(TILTS[after[place].argmax()] - TILTS[before[place].argmax()]),
            p_value=float(scipy.special.ndtr(-np.sqrt(deviance[place])) / shares[place]),
        )

    def allow_for(self, change: Change) -> None:
        n_classes, gain = self.unasked.shape[1], np.expm1(change.tilt)
        start = change.start // self.stride
        if change.subject != CLASSIFIER:
            cases, wrong = self._votes(change.subject)
            gains = gain * ((change.kind == 0) | (change.kind == 1 + np.arange(n_classes)))
            ratio = (1 + gains * wrong)[:, :, None] / (
                1 + gains[:, None] * self.errors[change.subject]
            )
            late = cases >= start
            self.joint[cases[late]] *= ratio[late]
        elif change.kind == 0:
            cases = np.arange(start, self.period.size)
            self.joint[cases, self.seen.prior[cases].argmax(axis=1)] /= 1 + gain
        self._find_shift()


def _deviance(first: Floats, second: Floats) -> Floats:
    """Twice the log-likelihood gained by letting two runs' tilts be more than a step apart."""
    near = second.copy()
    np.maximum(near[..., 1:], second[..., :-1], out=near[..., 1:])
    np.maximum(near[..., :-1], second[..., 1:], out=near[..., :-1])
    return 2 * (first.max(axis=-1) + second.max(axis=-1) - (first + near).max(axis=-1)).clip(0)


def _is_unsure(seen: Observations, median: float) -> Floats:
    return 1.0 * (seen.prior.max(axis=1) < median - _ROUNDING)
