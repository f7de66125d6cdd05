"""How to spread a total over rounds of questions."""

from ...core import checks


def round_share(left: int, rounds: int) -> int:
    """How many of the ``left`` questions to ask now, with ``rounds`` to go, this one included.

    It is 3/5 + 2 / (5 rounds) of them. The first answers are the most valuable, so the first round
    should reach every case in doubt; each later one follows up far fewer.
    """
    left, rounds = checks.as_count(left, "left"), checks.as_count(rounds, "rounds", 1)
    return -(-left * (3 * rounds + 2) // (5 * rounds))
