"""How to spread a total over rounds of questions."""

from ..core import checks


def round_share(left: int, rounds: int) -> int:
    """How many of the ``left`` questions to ask now, with ``rounds`` to go, this one included."""
    left, rounds = checks.as_count(left, "left"), checks.as_count(rounds, "rounds", 1)
    return -(-2 * left // (rounds + 1))
