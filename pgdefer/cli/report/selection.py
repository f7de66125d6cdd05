"""What a page or a terminal shows of an evaluation with too many groups, classes or reviewers."""

from typing import Any

from ...evaluation.findings import OURS, Findings

MOST_GROUPS, MOST_CLASSES = 12, 12
_GROUP_COLUMNS, _PRINTED_REVIEWERS, _LISTED_REVIEWERS = 3, 25, 5000


def largest_groups(result: Findings, most: int = MOST_GROUPS) -> list[str]:
    """In their own order."""
    sizes = result["groups"]
    kept = set(sorted(sizes, key=lambda name: -sizes[name])[:most])
    return [name for name in sizes if name in kept]


def rates_by_group(result: Findings) -> list[Findings]:
    """For the classes with the widest gaps: the largest groups' rates, and the two at the ends."""
    ours, largest = result["methods"][OURS], largest_groups(result)
    widest = sorted(ours["classes"], key=lambda c: -ours["gaps"].get(c, {"gap": -1})["gap"])
    blocks = []
    for label in (label for label in ours["classes"] if label in widest[:MOST_CLASSES]):
        gap = ours["gaps"].get(label)
        names = dict.fromkeys([*largest, *([gap["lowest"], gap["highest"]] if gap else [])])
        found = {name: ours["groups"].get(name, {}).get("classes", {}).get(label) for name in names}
        rows = {name: rate for name, rate in found.items() if rate}
        blocks.append({"label": label, "gap": gap, "rows": rows})
    return blocks


def highest_rate(blocks: list[Findings]) -> float:
    limits = (rate["miss_rate_interval"][1] for block in blocks for rate in block["rows"].values())
    return max(limits, default=1.0)


def commonest_errors(result: Findings) -> list[tuple[float, str, str]]:
    classes = result["classes"]
    errors = [
        (count, truth, decision)
        for truth, row in zip(classes, result["confusion"], strict=True)
        for decision, count in zip(classes, row, strict=True)
        if count and truth != decision
    ]
    return sorted(errors, reverse=True)[:20]


def reviewers(result: Findings) -> dict[str, Any]:
    """The marked and then the busiest first, and the groups that get a column."""
    ranked = sorted(result["reviewers"], key=lambda each: (not each["marked"], -each["votes"]))
    first = max(_PRINTED_REVIEWERS, sum(bool(each["marked"]) for each in ranked))
    return {
        "first": ranked[:first],
        "rest": ranked[first:_LISTED_REVIEWERS],
        "groups": largest_groups(result, _GROUP_COLUMNS) if len(result["groups"]) > 1 else [],
    }
