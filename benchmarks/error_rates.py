"""`max_gap` on held-out cases beside fairlearn, and the coverage of `evaluate`'s intervals."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline

import pgdefer
from pgdefer.core.groups import encode
from pgdefer.core.intervals import Partition, gap
from pgdefer.core.softmax import softmax
from pgdefer.evaluation.cross_validation import splits
from pgdefer.model.cases import Cases
from pgdefer.model.fitting import weigh
from pgdefer.model.preparation import prepare
from pgdefer.model.settings import Settings
from pgdefer.operations.equalising import equalised

from .harness import Run, duration, seconds, table
from .suite import real

BOUND = 0.02
COMPAS_FEATURES = ["female", "age", "juv_fel_count", "juv_misd_count", "priors_count", "felony"]


def panel(n: int, seed: int) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """Seven experts who flag group 1 more readily, a weak feature, and a noisy proxy for it."""
    rng = np.random.default_rng(seed)
    labels, groups = rng.integers(0, 2, (2, n))
    sign, side = 2 * labels - 1, groups - 0.5
    shared = 0.6 * side + 0.5 * rng.standard_normal(n)
    impression = np.outer(sign, np.linspace(0.6, 1.1, 7)) + shared[:, None]
    votes = impression + 0.85 * rng.standard_normal((n, 7)) > 0
    frame = pd.DataFrame(votes.astype(float)).add_prefix("E")
    frame["feature"] = 0.4 * sign + rng.standard_normal(n)
    frame["proxy"] = 2 * side + rng.standard_normal(n)
    return frame, labels, groups


def measure(run: Run) -> dict[str, Any]:
    report = {"coverage": _coverage(run), "four classes": _four_classes(run)}
    if not find_spec("fairlearn"):
        print("\nThe error rates are skipped: install fairlearn.")
        return report
    report["simulated"] = _simulated(run)
    if run.data is None:
        print("\nThe real crowds are skipped: name their folder with --data.")
        return report
    return report | {"mturk": _mturk(run, run.data), "compas": _compas(run, run.data)}


def _outcome(decisions: Any, labels: np.ndarray, groups: np.ndarray) -> list[float]:
    """Accuracy, and the gaps in the false-positive and the false-negative rate."""
    wrong = pd.Series(np.asarray(decisions) != labels).groupby([labels, groups]).mean().unstack()
    return [float(np.mean(decisions == labels)), *(wrong.max(axis=1) - wrong.min(axis=1))]


def _show(title: str, found: dict[str, Any]) -> dict[str, list[float]]:
    means = {name: np.mean(runs, axis=0).tolist() for name, runs in found.items()}
    rows = [[name, *(f"{x:.3f}" for x in values)] for name, values in means.items()]
    table(title, ["rule", "accuracy", "FP gap", "FN gap"], rows)
    return means


def _simulated(run: Run) -> dict[str, Any]:
    from fairlearn.reductions import EqualizedOdds, ExponentiatedGradient

    found, times = defaultdict(list), defaultdict(list)
    for seed in range(100, 105 if run.full else 101):
        (X, y, groups), (new, labels, new_groups) = panel(30_000, seed), panel(100_000, seed + 50)
        own = make_pipeline(
            make_column_transformer(("passthrough", ["feature"])), LogisticRegression()
        )
        entrants = {
            "no bound": pgdefer.DeferralClassifier(own, "E*"),
            "max_gap": pgdefer.DeferralClassifier(own, "E*", max_gap=BOUND),
            # fairlearn bounds each group's distance from the mean, which is half the gap here.
            "ExponentiatedGradient": ExponentiatedGradient(
                LogisticRegression(), EqualizedOdds(difference_bound=BOUND / 2)
            ),
        }
        for name, model in entrants.items():
            model.fit(X[:2000], y[:2000], sensitive_features=groups[:2000])
            times[name].append(seconds(partial(model.fit, X, y, sensitive_features=groups)))
            lottery = {"random_state": 0} if name == "ExponentiatedGradient" else {}
            found[name].append(_outcome(model.predict(new, **lottery), labels, new_groups))
        for name, asked in _fewer_questions(entrants["max_gap"], new):
            found[name].append(_outcome(entrants["max_gap"].predict(asked), labels, new_groups))
    means = _show(f"Simulated panels of 30,000 cases, max_gap={BOUND}, on 100,000 new ones", found)
    took = {name: float(np.median(each)) for name, each in times.items()}
    table("Time to fit", ["rule", "time"], [[name, duration(t)] for name, t in took.items()])
    ours, theirs = means["max_gap"], means["ExponentiatedGradient"]
    run.target("simulated: both gaps are at most 0.03", max(ours[1:]) <= 0.03)
    run.target(
        "simulated: as accurate as ExponentiatedGradient, to 0.001", ours[0] >= theirs[0] - 1e-3
    )
    added, whole = took["max_gap"] - took["no bound"], took["max_gap"]
    for what, time_taken in ("what max_gap adds to a fit", added), ("the whole fit", whole):
        ratio = took["ExponentiatedGradient"] / time_taken
        run.target(f"simulated: {what} is 10x as fast as it ({ratio:.1f}x)", ratio >= 10)
    return means | {"seconds": took}


def _fewer_questions(model: Any, cases: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    votes, rng = cases.filter(like="E"), np.random.default_rng(0)
    for count in 1, 3:
        kept = rng.random(votes.shape).argsort(axis=1) < count
        yield f"max_gap, {count} at random", cases.assign(**votes.where(kept))
    for per_case, rounds in (0.5, 3), (1, 3), (2, None), (2, 3):
        name = f"max_gap, {per_case} a case in {rounds or 1} round(s)"
        yield name, _routed(model, cases, per_case, rounds)


def _routed(
    model: Any, cases: pd.DataFrame, per_case: float, rounds: int | None = None, **staff: Any
) -> pd.DataFrame:
    votes, left = cases.filter(like="E"), int(per_case * len(cases))
    kept = np.zeros(votes.shape, bool)
    for to_go in range(rounds, 0, -1) if rounds else [None]:
        asked = model.route(cases, total=left, rounds=to_go, answers=votes.where(kept), **staff)
        kept[asked.case, votes.columns.get_indexer(asked.expert)] = True
        left -= len(asked)
    return cases.assign(**votes.where(kept))


def _four_classes(run: Run) -> dict[str, Any]:
    """Five experts of unequal skill and bias, under limits that the fit did not replay."""

    def draw(n: int, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
        labels, groups = rng.integers(0, 4, n), rng.integers(0, 2, n)
        seen = np.eye(4)[labels][:, None] * np.linspace(1.4, 2.2, 5)[:, None]
        seen[..., 3] += np.outer(groups - 0.5, [1.0, 2.0, 0.4, 1.6, 1.2])
        frame = pd.DataFrame(1.0 * (seen + rng.standard_normal(seen.shape)).argmax(axis=2))
        features = {
            "feature": 0.5 * labels + rng.standard_normal(n),
            "proxy": rng.normal(2 * groups),
        }
        return frame.add_prefix("E").assign(**features), labels, groups

    limits: dict[str, dict[str, Any]] = {
        "0.3 a case": {"per_case": 0.3},
        "1.2 a case": {"per_case": 1.2},
        "1.7 in 3 rounds": {"per_case": 1.7, "rounds": 3},
        "0.9, with capacities": {"per_case": 0.9, "capacity": 8000},
        "1.5, two experts on duty": {"per_case": 1.5, "available": ["E1", "E2"]},
    }
    found: dict[str, list[list[float]]] = defaultdict(list)
    for rng in map(np.random.default_rng, range(200, 205 if run.full else 201)):
        (X, y, groups), (new, labels, new_groups) = draw(12_000, rng), draw(40_000, rng)
        models = [
            pgdefer.DeferralClassifier(LogisticRegression(), "E*", max_gap=bound).fit(X, y, groups)
            for bound in (None, BOUND)
        ]
        for name, own in limits.items():
            with suppress(ValueError):  # route may refuse
                outcomes = [
                    _outcome(model.predict(_routed(model, new, **own)), labels, new_groups)
                    for model in models
                ]
                found[name].append([x for each in outcomes for x in (each[0], max(each[1:]))])
    rows = [
        [name, len(runs), *(f"{x:.3f}" for x in (*np.mean(runs, axis=0), np.max(runs, axis=0)[3]))]
        for name, runs in found.items()
    ]
    header = ["routing", "not refused", "accuracy", "widest gap", "bounded", "its gap", "at worst"]
    table(f"Four classes, 12,000 cases, max_gap={BOUND}, on 40,000 new ones", header, rows)
    worst = max(np.mean(runs, axis=0)[3] for runs in found.values())
    run.target("four classes: routing leaves a mean widest gap of at most 0.05", worst <= 0.05)
    return dict(found)


def _held_out(
    table: Any, variants: dict[str, dict[str, Any]], repeats: int, with_peer: bool = False
) -> dict[str, list[list[float]]]:
    """Each variant's outcome in each repeat of five folds."""
    cases, classes, plain = Cases.of(table), np.array(table.classes), Settings(featurize=True)
    groups, decisions = encode(cases.groups, len(cases))[0], defaultdict(list)
    for training_rows, rows in splits(cases, 5, repeats, seed=0):
        training, test = cases.take(training_rows), cases.take(rows)
        prepared = prepare(training, classes, replace(plain, max_gap=1.0))
        fit = weigh(prepared, plain)
        decided = {"no bound": fit.model.decide(test)[0]}
        for use_group in {options.get("use_group", False) for options in variants.values()}:
            own = {
                name: options["max_gap"]
                for name, options in variants.items()
                if options.get("use_group", False) == use_group
            }
            rules = equalised(fit, replace(plain, use_group=use_group), list(own.values()))
            for name, (model, _) in zip(own, rules, strict=True):
                decided[name] = model.decide(test)[0]
        if with_peer:
            decided["ThresholdOptimizer"] = _thresholds(
                fit, test, groups[training_rows], groups[rows]
            )
        for name, said in decided.items():
            decisions[name].append(pd.Series(said, rows))
    return {
        name: [
            _outcome(pd.concat(folds[i : i + 5]).sort_index().to_numpy(), cases.labels, groups)
            for i in range(0, len(folds), 5)
        ]
        for name, folds in decisions.items()
    }


def _thresholds(fit: Any, test: Cases, training_groups: Any, groups: Any) -> np.ndarray:
    """fairlearn's rule, fitted on the same out-of-fold probabilities as ours."""
    from fairlearn.postprocessing import ThresholdOptimizer

    training = fit.prepared.cases
    rows, votes = np.arange(len(training)), fit.model.responses(training)
    scores = softmax(fit.prepared.held_out_logits(fit.model.scorer, votes, rows))[:, 1:]
    identity = LinearRegression().fit([[0], [1]], [0, 1])
    peer = ThresholdOptimizer(
        estimator=identity, constraints="equalized_odds", prefit=True, predict_method="predict"
    ).fit(scores, training.labels, sensitive_features=training_groups)
    new = fit.model.class_probabilities(test)[:, 1:]
    return peer.predict(new, sensitive_features=groups, random_state=0)


def _mturk(run: Run, folder: Path) -> dict[str, Any]:
    variants: dict[str, dict[str, Any]] = {
        f"max_gap={BOUND}": {"max_gap": BOUND},
        f"false positives alone, {BOUND}": {"max_gap": {"false_positive_rate": BOUND}},
    }
    posts = real(folder, "mturk", text="Tweet", group="Dialect")
    means = _show("mturk with its text", _held_out(posts, variants, 5 if run.full else 1))
    before, after = means["no bound"], means[f"false positives alone, {BOUND}"]
    run.target("mturk: bounding the false-positive gap halves it", after[1] <= before[1] / 2)
    run.target("mturk: for at most half a point of accuracy", after[0] >= before[0] - 0.005)
    return means


def _compas(run: Run, folder: Path) -> dict[str, Any]:
    variants: dict[str, dict[str, Any]] = {
        f"max_gap={bound}": {"max_gap": bound} for bound in (0.15, 0.1, 0.05, 0.02, 0.0)
    }
    variants["group known, max_gap=0"] = {"max_gap": 0.0, "use_group": True}
    defendants = real(folder, "compas", features=COMPAS_FEATURES, group="group")
    found = _held_out(defendants, variants, 5 if run.full else 1, with_peer=True)
    means = _show("compas with its features, refused bounds included", found)
    ours, theirs = means["group known, max_gap=0"], means["ThresholdOptimizer"]
    # About a third of the standard errors, which are 0.015 and 0.04 on 1,000 cases.
    level = ours[0] >= theirs[0] - 0.005 and max(ours[1:]) <= max(theirs[1:]) + 0.015
    run.target("compas, group known: level with ThresholdOptimizer", level)
    return means


def _coverage(run: Run) -> dict[str, Any]:
    """Two methods whose errors are correlated, over three repeats, with known error rates."""
    designs = {
        "1,000 cases, a gap": (1000, 1, [0.06, 0.12], [0.08, 0.2]),
        "1,000 cases, no gap": (1000, 1, [0.1, 0.1], [0.1, 0.1]),
        "60 cases": (60, 1, [0.05, 0.2], [0.1, 0.2]),
        "200 units of 5 cases": (1000, 5, [0.06, 0.12], [0.08, 0.2]),
        "8 groups": (2000, 1, np.linspace(0.05, 0.15, 8), np.full(8, 0.12)),
    }
    rng, found = np.random.default_rng(0), {}
    for name, (n, size, *rates) in designs.items():
        ours, theirs = np.array(rates)
        units, hits = np.arange(n) // size, []
        groups = units % ours.size
        cells = Partition(groups, ours.size, units=units)
        for _ in range(2000 if run.full else 300):
            hardness = 0.95 * rng.standard_normal(n // size)[units]
            a, b = (
                (hardness + 0.0975**0.5 * rng.standard_normal((3, n)) < ndtri(rate)[groups]).mean(0)
                for rate in (ours, theirs)
            )
            truths = [
                (cells.rates(a)[0], ours[0]),
                (gap(cells.rates(a)), np.ptp(ours)),
                (cells.means(a - b)[0], ours[0] - theirs[0]),
                (cells.gap_difference(a, b, np.arange(ours.size)), np.ptp(ours) - np.ptp(theirs)),
            ]
            hits.append([found.low <= truth <= found.high for found, truth in truths])
        found[name] = np.mean(hits, axis=0).tolist()
    header = ["design", "rate", "gap", "paired rates", "paired gaps"]
    rows = [[name, *(f"{share:.3f}" for share in each)] for name, each in found.items()]
    table("How often the 95% intervals hold the truth", header, rows)
    run.target(
        "every interval holds it at least 93% of the time", np.min([*found.values()]) >= 0.93
    )
    return found
