"""Twelve weeks of a simulated queue, run through the commands, in which three things change."""

import contextlib
import io
import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pgdefer.cli import main
from pgdefer.simulate import review_queue

from .harness import Run, table

MAX_ERROR, GOLD_COST, SAMPLED, APPEALED = 0.02, 10, 0.02, 0.3
# The week in which each change comes, and the name under which it should be reported.
CHANGES = {3: "reviewer", 6: "judge", 9: "classes"}
# A week's cases with every expert's answer and the classifier's p_1, their classes, and the prices.
Week = tuple[pd.DataFrame, np.ndarray, dict[str, float]]


def simulated_week(n: int, changed: dict[str, str], rng: np.random.Generator) -> Week:
    """``changed`` may name the reviewer who decayed, the swapped judge, and the classes."""
    shares = (0.7, 0.3) if "classes" in changed else (0.85, 0.15)
    queue = review_queue(n, shares=shares, rng=rng)
    cases = queue.table.drop(columns="p_0")
    if name := changed.get("reviewer"):
        cases[name] = cases[name].where(rng.random(n) > 0.3, 1 - cases[name])
    if name := changed.get("judge"):
        cases[name] = cases[name].where(rng.random(n) > 0.25, 1.0)
    return cases, queue.labels, queue.costs


def measure(run: Run) -> dict[str, Any]:
    found = {}
    for seed in range(3 if run.full else 1):
        weeks = found[seed] = quarter(simulated_week, 5000 if run.full else 1500, seed)
        rows = [
            [
                w["week"],
                w["change"],
                f"{w['errors']:.2%}",
                f"{w['cost']:.3f}",
                w["promise"],
                ", ".join(w["reported"]),
            ]
            for w in weeks
        ]
        table(
            f"At most {MAX_ERROR:.0%} errors, seed {seed}",
            ["week", "change", "errors", "cost", "promise", "reported"],
            rows,
        )
        for start, kind in CHANGES.items() if run.full else ():
            first, later = weeks[start - 1 : start + 1], weeks[start + 1 : start + 3]
            reported = any(first[0]["change"] in week["reported"] for week in first)
            harmless = max(week["errors"] for week in first) <= MAX_ERROR
            run.target(f"{kind}: reported within two weeks, or harmless", reported or harmless)
            run.target(
                f"{kind}: within the promise in two more",
                min(w["errors"] for w in later) <= MAX_ERROR,
            )
    return {str(seed): weeks for seed, weeks in found.items()}


def _command(*words: Any) -> dict[str, Any]:
    with (
        contextlib.redirect_stdout(io.StringIO()) as out,
        contextlib.redirect_stderr(io.StringIO()) as err,
    ):
        if main([*map(str, words), "--json"]) not in (0, 3):
            raise RuntimeError(err.getvalue())
    return json.loads(out.getvalue())


def quarter(draw: Callable[..., Week], n: int, seed: int) -> list[dict[str, Any]]:
    """The promise is made again after each alarm. The busiest reviewer and judge change."""
    rng, weeks, changed = np.random.default_rng(seed), [], dict[str, str]()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        export, labels, costs = draw(3000, changed, rng)
        export.assign(label=np.where(np.arange(3000) % 2, labels, np.nan)).rename(
            "export-{}".format
        ).to_csv("cases-00.csv", index_label="id")
        pd.Series(costs, name="cost").to_csv("roster.csv", index_label="worker")
        experts = [word for name in costs for word in ("--experts", name)]
        terms = ["--max-error", MAX_ERROR, "--gold-cost", GOLD_COST, "--roster", "roster.csv"]
        options = [*experts, "--classifier-column", "p_1", *terms, "-o", "model.json"]
        _command("promise", "cases-00.csv", *options)
        load, is_judge = pd.Series(0, list(costs)), pd.Series(costs) < 0.1
        for week in range(1, 13):
            if kind := CHANGES.get(week):
                changed[kind] = (
                    kind if kind == "classes" else load[is_judge == (kind == "judge")].idxmax()
                )
            cases, labels, _ = draw(n, changed, rng)
            cases = cases.rename(f"{week}-{{}}".format)
            found, load = _run_week(f"{week:02}", cases, pd.Series(labels, cases.index), costs, rng)
            weeks.append({"week": week, "change": changed.get(kind or "", ""), **found})
            if found["alarm"]:
                tables, answers, gold = (
                    sorted(Path().glob(f"{each}-*")) for each in ("cases", "answers", "gold")
                )
                _command("promise", *tables, *options, "--answers", *answers, "--gold", *gold)
    return weeks


def _run_week(
    week: str,
    cases: pd.DataFrame,
    labels: pd.Series,
    costs: dict[str, float],
    rng: np.random.Generator,
) -> tuple[dict[str, Any], pd.Series]:
    """What happened, and each expert's number of questions."""
    cases[["p_1"]].to_csv(f"cases-{week}.csv", index_label="id")
    given, answers, load = (
        ["model.json", f"cases-{week}.csv"],
        list[str](),
        pd.Series(0, list(costs)),
    )
    while asked := _command("route", *given, *answers)["questions"]:
        rows = pd.DataFrame(asked)
        rows["label"] = (
            cases.stack().loc[list(zip(rows.task, rows.worker, strict=True))].to_numpy(int)
        )
        rows.to_csv(path := f"answers-{week}-{len(answers)}.csv", index=False)
        answers, load = (
            [*answers, "--answers", path],
            load.add(rows.worker.value_counts(), fill_value=0),
        )
    decided = pd.DataFrame(_command("predict", *given, *answers)["decisions"]).set_index("task")
    handed_on = decided.decision.isna()
    wrong = ~handed_on & (decided.decision != labels.astype(str))
    size = round(SAMPLED * len(cases))
    drawn = pd.DataFrame(
        _command("sample", *given, *answers, "--size", size, "--seed", int(week))["sample"]
    )
    drawn.assign(label=labels[drawn.task].to_numpy()).to_csv(f"gold-{week}-sample.csv", index=False)
    appeals = labels[wrong & (rng.random(len(cases)) < APPEALED)].rename("label")
    appeals.to_csv(f"gold-{week}-appeals.csv", index_label="task")
    seen = _command("monitor", *given, *answers, "--gold", *Path().glob(f"gold-{week}-*"))
    return {
        "errors": float(wrong.mean()),
        "cost": float(load @ pd.Series(costs) / len(cases) + GOLD_COST * handed_on.mean()),
        "estimate": seen["estimates"]["error_rate"],
        "alarm": seen["alarm"],
        "promise": seen["promise"],
        "reported": [
            each["name"]
            if each["what"] == "expert"
            else "classes"
            if each["what"] == "class"
            else "classifier"
            for each in seen["changes"]
        ],
    }, load
