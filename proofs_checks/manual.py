"""Copy each claim's statement and assumptions into the manual. No check is run.

In a clone, run ``python -m proofs_checks.manual``. The tests fail while a page is out of date.
"""

import re
from collections.abc import Iterable
from pathlib import Path

from .claims import CLAIMS
from .verdicts import REFUTED, Claim

ROOT = Path(__file__).parents[1]
_LAST_SECTION = "## A claim of your own\n"
# What the poster says, what we find, and the claims that state it in full.
_POSTER = [
    (
        "The prediction is sigmoid(D . votes)",
        "true with the notebook's shifted sigmoid",
        "shifted-sigmoid ordinary-sigmoid",
    ),
    (
        "Projected gradient finds the optimal deferrer",
        "true for a fixed classifier and a linear deferrer",
        "optimal-deferrer",
    ),
    (
        "... and the optimal classifier with it",
        "not in general; a logistic one that is detached, as in the notebook, reaches its own "
        "optimum",
        "optimal-classifier joint-convexity detached-update",
    ),
    (
        "Gradient steps reward good experts",
        "case by case, true of votes of 1; of all votes once they are signed",
        "rewards-paper rewards-signed",
    ),
    (
        "Convergence takes time polynomial in m",
        "true for a fixed classifier, where some tables need m / 2 gradients to come within "
        "1 / (15 m^2); jointly with a logistic one, to a stationary point",
        "polynomial-steps lower-bound joint-stationarity joint-convex-rate",
    ),
    (
        "The weights can choose small committees",
        "true when the score has a margin",
        "sampled-committee",
    ),
    (
        "The framework improves accuracy",
        "not always under the paper's loss, even with any D(x). Signed votes are optimal for "
        "independent experts, given their true confusion tables as `evidence`",
        "improves-accuracy consistent-paper consistent-signed",
    ),
]


def opening(claim: Claim) -> str:
    """The heading of a claim's section, and the quotation under it."""
    setting = "Setting" if claim.recorded == REFUTED else "Assumptions"
    return (
        f"### {claim.name}\n\n> **{claim.recorded.capitalize()}.** {claim.statement}\n>\n"
        f"> **{setting}.** {claim.assumptions}\n"
    )


def with_claims(page: str, claims: Iterable[Claim]) -> str:
    """The page with each claim's section opened afresh. A new claim gets a section at the end."""
    for claim in claims:
        old = re.search(rf"^### {claim.name}\n(\n(>.*\n)+)?", page, re.MULTILINE)
        if old:
            page = page[: old.start()] + opening(claim) + page[old.end() :]
        else:
            page = page.replace(_LAST_SECTION, f"{opening(claim)}\n{_LAST_SECTION}")
    return page


def with_poster(page: str, claims_page: str) -> str:
    """The page with its table of the poster's claims, which link to ``claims_page``."""
    table = "| The poster says | We find | In full |\n|---|---|---|\n"
    for said, found, names in _POSTER:
        links = (f"[{name}]({claims_page}#{CLAIMS[name].name})" for name in names.split())
        table += f"| {said} | {found} | {', '.join(links)} |\n"
    return re.sub(r"^\| The poster says .*\n(\|.*\n)+", lambda _: table, page, flags=re.MULTILINE)


def pages() -> dict[Path, str]:
    """What each page should hold."""
    readme, claims = ROOT / "README.md", ROOT / "docs/claims.md"
    return {
        readme: with_poster(readme.read_text("utf-8"), "docs/claims.md"),
        claims: with_claims(with_poster(claims.read_text("utf-8"), ""), CLAIMS.values()),
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
