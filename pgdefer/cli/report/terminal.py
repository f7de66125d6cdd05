"""An evaluation as tables for a terminal."""

from typing import Any

from ...evaluation.findings import OURS, Findings, scope, widest_gap
from ..terminal import say, show_table
from . import spend
from .selection import MOST_CLASSES, largest_groups

_FEW_CLASSES = 3
_COUNTS = {"FP": "false_positives", "FN": "false_negatives"}


def show(result: Findings) -> None:
    classes, positive = result["classes"], result["positive"]
    say(
        f"{result['cases']:,} cases ({result['gold']:,} with gold), {result['experts']:,} experts, "
        f"{result['votes']:,} votes, {len(classes)} classes"
        + (f"; positive: {positive}" if positive else "")
    )
    say(f"{result['repeats']} x {result['folds']} folds; in brackets, 95% intervals over cases")
    if result["gold"] and not result["fair_sample"]:
        say("The gold is no fair sample, so every score below is about the checked cases only")
    if result["gold"]:
        _methods(result)
    _questions(result)
    if "spend" in result:
        _table(*spend.curve_table(result))
        _table(*spend.expert_table(result))
    if result["agreement"]["alpha"] is not None:
        say()
        say(f"Krippendorff's alpha: {_limits(result['agreement'], 'alpha')}")
    say()
    for sentence in result["conclusion"]:
        say(sentence.replace("“", "'").replace("”", "'"))


def _limits(found: Findings | None, name: str, sign: str = "") -> str:
    if not found or found[name] is None:
        return "-"
    value, low, high = (f"{x:{sign}.3f}" for x in (found[name], *found[f"{name}_interval"]))
    return f"{value} ({low}, {high})"


def _table(header: list[str], rows: Any) -> None:
    say()
    show_table(header, rows)


def _methods(result: Findings) -> None:
    methods, ours, classes = result["methods"], result["methods"][OURS], result["classes"]
    shown = classes if len(classes) <= _FEW_CLASSES else []
    titles = ["FP rate", "FN rate"] if result["positive"] else [f"misses {c}" for c in shown]
    totals = [name for name in ("accuracy", "cost") if name in ours]

    def rates(
        title: str, summaries: dict[str, Findings], totals: list[str], sign: str = ""
    ) -> None:
        counts = _COUNTS if result["positive"] and not sign else {}
        rows = (
            [name, *(_limits(summary, total, sign) for total in totals)]
            + [_limits(summary["classes"].get(c), "miss_rate", sign) for c in shown]
            + [f"{summary[count]:.0f}" for count in counts.values()]
            for name, summary in summaries.items()
        )
        _table([title, *totals, *titles, *counts], rows)

    rates(f"{scope(result)} ({ours['cases']:,})", methods, totals)
    if result["differences"]:
        rates(f"{OURS} less ...", result["differences"], totals, "+")
    if not shown:
        worst = sorted(ours["classes"], key=lambda c: -ours["classes"][c]["miss_rate"])
        rows = (
            [
                c,
                f"{rate['cases']:,}",
                _limits(rate, "miss_rate"),
                _limits(ours["gaps"].get(c), "gap"),
            ]
            for c, rate in ours["classes"].items()
            if c in worst[: 2 * MOST_CLASSES]
        )
        header = [f"{OURS} by class", "cases", "miss rate", "gap"][: 3 + bool(ours["gaps"])]
        _table(header, (row[: len(header)] for row in rows))
    groups = [group for group in largest_groups(result) if group in ours["groups"]]
    for group in groups:
        title = f"{result['group_column']} = {group} ({ours['groups'][group]['cases']:,})"
        rates(title, {name: each["groups"][group] for name, each in methods.items()}, ["accuracy"])
    if more := len(ours["groups"]) - len(groups):
        say(f"... and {more:,} smaller groups, which --json lists")
    if ours["gaps"] and shown:
        for title, summaries, sign in [
            ("gap between groups", methods, ""),
            (f"{OURS}'s gap less ...", result["differences"], "+"),
        ]:
            rows = (
                [name, *(_limits(summary["gaps"].get(c), "gap", sign) for c in shown)]
                for name, summary in summaries.items()
            )
            _table([title, *titles], rows)


def _questions(result: Findings) -> None:
    if not (curve := result["questions"].get(OURS)):
        return
    everyone = result["everyone"]
    totals = [name for name in ("accuracy", "cost") if name in everyone]
    header = ["questions per case", *(totals if result["gold"] else ["same decision"])]
    rows = []
    for point in *curve, everyone:
        rows.append([f"{point['questions']:.2f}", *(_limits(point, total) for total in totals)])
        if widest := point.get("gaps") and widest_gap(point):
            rows[-1].append(_limits(widest[1], "gap"))
    rows[-1][0] += " (everyone)"
    _table(header + ["widest gap"] * bool(everyone.get("gaps")), rows)
