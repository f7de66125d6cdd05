"""An evaluation's result in plain sentences, which claim no more than its intervals allow."""

from typing import Any

Findings = dict[str, Any]
OURS, UNBOUNDED, EVERY_VOTE = "pgdefer", "pgdefer unbounded", "pgdefer, every vote"


def percent(share: float | None) -> str:
    return "–" if share is None else f"{100 * share:.1f}%"  # noqa: RUF001


def points(difference: float, signed: bool = False) -> str:
    return f"{round(100 * difference, 1) + 0.0:{'+' * signed}.1f}"


def money(amount: float) -> str:
    """To the cent, or to three figures where a cent is too coarse."""
    return f"{amount:.3g}" if 0 < abs(amount) < 0.1 else f"{amount:,.2f}"


def rate_name(result: Findings, label: str) -> str:
    """What to call the share of a class's cases that get another decision."""
    if result["positive"] is None:
        return f"miss rate of “{label}”"
    return "false-negative rate" if label == result["positive"] else "false-positive rate"


def widest_gap(summary: Findings) -> tuple[str, Findings] | None:
    return max(summary["gaps"].items(), key=lambda item: item[1]["gap"], default=None)


def conclusion(result: Findings) -> list[str]:
    if not result["gold"]:
        parts = [_without_gold, _spend, _questions, _agreement, _reviewers]
    elif not result["fair_sample"]:
        parts = [_selected_gold, _accuracy, _agreement, _reviewers]
    else:
        parts = [_accuracy, _spend, _questions, _gaps, _bound, _reopened, _confidence, _reviewers]
    return [sentence for part in parts if (sentence := part(result))]


def _without_gold(result: Findings) -> str:
    consensus = result["consensus"]
    return (
        "No case has a true label, so accuracy, error rates, their gaps and calibration cannot be "
        f"measured. The model's consensus matches the majority vote on "
        f"{percent(consensus['matches_majority'])} of the cases. Its mean confidence is "
        f"{percent(consensus['confidence'])}, which mistakes that all share do not lower."
    )


def scope(result: Findings) -> str:
    """The cases that the scores are about."""
    return "all cases" if result["fair_sample"] else "checked cases only"


def _selected_gold(result: Findings) -> str:
    how = (
        "count as found, as appeals do"
        if result["gold_kind"] == "found"
        else "cover some kinds of case more than others"
    )
    return (
        f"The true labels {how}. So the scores here are about the {result['scored']:,} checked "
        f"cases only, and do not tell how well the {result['cases']:,} are decided. For a fair "
        "figure, check cases drawn by lot (pgdefer sample draws them), and give each one's chance "
        "with --gold-chance."
    )


def _spend(result: Findings) -> str | None:
    if not (spend := result.get("spend")):
        return None
    return (
        f"Its questions cost {money(1000 * spend['per_case'])} per 1,000 cases, where all the "
        f"votes of those on duty cost {money(1000 * spend['everyone'])}."
    )


def _accuracy(result: Findings) -> str:
    ours = result["methods"][OURS]
    low, high = map(percent, ours["accuracy_interval"])
    cases = "held-out cases" if result["fair_sample"] else "those checked cases, held out,"
    sentence = (
        f"pgdefer decides {percent(ours['accuracy'])} of {cases} correctly "
        f"(95% interval {low} to {high})."
    )
    if EVERY_VOTE in result["methods"]:
        sentence = f"With {result['questions_per_case']:.2f} questions a case, {sentence}"
    if "majority" not in result["differences"] or not result["fair_sample"]:
        return sentence
    difference = result["differences"]["majority"]
    if "cost" in ours:
        low, high = difference["cost_interval"]
        verdict = (
            "less than" if high < 0 else "more than" if low > 0 else "not clearly different from"
        )
        return (
            f"{sentence} Its errors cost {ours['cost']:.3g} a case, {verdict} the "
            f"{result['methods']['majority']['cost']:.3g} of a majority vote."
        )
    lead, (low, high) = difference["accuracy"], difference["accuracy_interval"]
    if low <= 0 <= high:
        return (
            f"{sentence} These cases cannot tell it from a majority vote: the difference is "
            f"{points(lead, True)} points ({points(low, True)} to {points(high, True)})."
        )
    near, far = sorted(map(abs, (low, high)))
    return (
        f"{sentence} That is {points(abs(lead))} points {'better' if lead > 0 else 'worse'} than "
        f"a majority vote ({points(near)} to {points(far)})."
    )


def _questions(result: Findings) -> str | None:
    enough, everyone = result["enough_questions"], result["everyone"]["questions"]
    if enough is None:
        return None
    goal = "within half a point of" if result["gold"] else "within 0.5% of the decisions from"
    if "cost" in result["methods"].get(OURS, ()):
        goal = "within 0.005 of the cost of"
    if not enough:
        return f"Asking nobody comes {goal} asking everyone."
    return (
        f"Asking {enough:.2f} questions a case comes {goal} asking everyone, "
        f"which takes {everyone:.1f}."
    )


def _gaps(result: Findings) -> str | None:
    gaps = result["methods"][OURS]["gaps"]
    if not gaps:
        return "The groups have too few cases to compare." if len(result["groups"]) > 1 else None
    clear = {label: each for label, each in gaps.items() if each["beyond_chance"]}
    label, found = max((clear or gaps).items(), key=lambda item: item[1]["gap"])
    low, high = map(points, found["gap_interval"])
    if clear:
        return (
            f"The groups are not treated alike: the {rate_name(result, label)} is "
            f"{points(found['gap'])} points higher for “{found['highest']}” than for "
            f"“{found['lowest']}” ({low} to {high})."
        )
    most = max(each["gap_interval"][1] for each in gaps.values())
    return (
        f"No gap between groups is beyond chance. The widest is {points(found['gap'])} points, in "
        f"the {rate_name(result, label)}, and these cases cannot rule out one of {points(most)}."
    )


def _bound(result: Findings) -> str | None:
    if (difference := result["differences"].get(UNBOUNDED)) is None:
        return None
    before, after = (result["methods"][name]["gaps"] for name in (UNBOUNDED, OURS))
    if not (bounded := [label for label in before if label in result["max_gap"]]):
        return None
    label = max(bounded, key=lambda label: before[label]["gap"])
    low, high = (points(limit, True) for limit in difference["accuracy_interval"])
    return (
        f"The bound takes the gap in the {rate_name(result, label)} from "
        f"{points(before[label]['gap'])} to {points(after[label]['gap'])} points, and changes "
        f"accuracy by {points(difference['accuracy'], True)} points ({low} to {high})."
    )


def _reopened(result: Findings) -> str | None:
    """The rule is fitted for the hands that routing usually leaves, and may miss on others."""
    passed = [
        (found["gap"], point["questions"])
        for point in result["questions"].get(OURS, ())
        for label, found in point["gaps"].items()
        if found["gap_interval"][0] > result["max_gap"].get(label, 1)
    ]
    if not passed:
        return None
    gap, questions = max(passed)
    return (
        f"With {questions:.2f} questions a case the gap passes its bound, at {points(gap)} points."
    )


def _confidence(result: Findings) -> str | None:
    found = result["calibration"]
    low, high = found["overconfidence_interval"]
    if low <= 0 <= high or abs(found["overconfidence"]) < 0.02:
        return None
    return (
        f"Its probabilities are too {'confident' if low > 0 else 'cautious'}: the likeliest class "
        f"is given {percent(found['confidence'])} and is right on {percent(found['accuracy'])}."
    )


def _agreement(result: Findings) -> str | None:
    if (alpha := result["agreement"]["alpha"]) is None:
        return None
    return f"The reviewers' agreement is {alpha:.2f}, where 1 is perfect and 0 is chance."


def _reviewers(result: Findings) -> str | None:
    if not (marked := sum(bool(reviewer["marked"]) for reviewer in result["reviewers"])):
        return None
    verb = ("err" if result["fair_sample"] else "dissent") + "s" * (marked == 1)
    return (
        f"{marked:,} of {len(result['reviewers']):,} reviewers {verb} more in one group than in "
        "the others, beyond chance."
    )
