"""Planning over several rounds: what to keep back, and which questions can wait."""

import numpy as np

from ...core import checks
from ...core.checks import Floats
from ...kernels.exchanges import Offers
from ...kernels.lookahead import DEPTH, falls_in_turn, first_rounds
from ..pairs import Committee
from .candidates import Block, Candidates
from .values import Beliefs

# A stand-in's gain is kept below this share of the chosen questions'.
_NEARLY = 1 - 1e-9


def round_share(left: int, rounds: int) -> int:
    """How many of the ``left`` questions to ask now, with ``rounds`` to go, this one included.

    It is 3/5 + 2 / (5 rounds) of them. The first answers are the most valuable, so the first round
    should reach every case in doubt; each later one follows up far fewer.
    """
    left, rounds = checks.as_count(left, "left"), checks.as_count(rounds, "rounds", 1)
    return -(-left * (3 * rounds + 2) // (5 * rounds))


def money_share(left: float, rounds: int) -> float:
    """`round_share` of an amount that need not be whole."""
    return left * round_share(5 * rounds, rounds) / (5 * rounds)


def offers_ahead(candidates: Candidates, block: Block, rounds: int, scarcity: Floats) -> Offers:
    """The questions with which each case's best course over the rounds begins.

    A question is charged its toll and its expert's ``scarcity``. It is worth that charge, and an
    equal share of what the course gains. Experts who are no dearer may stand in for a chosen one
    who has no capacity left, at a worth that falls with their value.
    """
    beliefs, valued = candidates.beliefs, candidates.valued(block, with_dissent=True)
    pairs, value = valued.pairs, candidates.after_kin(block, valued)
    toll, divisor = candidates.toll[pairs.expert], candidates.divisor[pairs.expert]
    charge, (*_, priors, losses) = (toll + scarcity[pairs.expert]) * divisor, beliefs.sides
    cases = pairs.starts, priors[block.rows], losses[block.rows]
    linked = beliefs.dependence.of_pairs(pairs.expert)
    rounds = min(rounds, DEPTH)  # which is already a round for each expert
    gain = first_rounds(*cases, valued.dissent, *linked, value, charge, block.room, rounds)
    chosen, worth = gain > 0, (charge + gain) / divisor

    def largest(of_chosen: Floats) -> Floats:
        """For each pair, over the chosen pairs of its case."""
        found = np.full(pairs.shape[0], -np.inf)
        np.maximum.at(found, pairs.case[chosen], of_chosen)
        return found[pairs.case]

    per_value = largest((charge + gain)[chosen] / value[chosen]).clip(0)
    least_gain = -largest((toll - worth)[chosen])
    standing_in = np.minimum(per_value * value / divisor, toll + _NEARLY * least_gain)
    fee = toll * divisor
    offered = chosen | ((standing_in > toll) & (fee <= largest(fee[chosen])))
    worth, sizes = np.where(chosen, worth, standing_in)[offered], pairs.subset(chosen).sizes
    pairs = pairs.subset(offered)
    order = pairs.best_first(worth)
    expert = pairs.expert[order].astype(np.int32)
    return Offers(pairs.starts, expert, worth[order], np.ones(order.size), sizes, False)


def stated_values(beliefs: Beliefs, asked: Committee) -> tuple[Committee, Floats]:
    """The questions best first, and the expected fall in cost from each after those before it."""
    alone, dissent = beliefs.values(asked.case, asked.expert, np.zeros(asked.case.size), True)
    order = asked.best_first(alone)
    asked = Committee.unchecked(asked.case, asked.expert[order], asked.shape)
    *_, priors, losses = beliefs.sides
    linked = beliefs.dependence.of_pairs(asked.expert)
    falls = falls_in_turn(asked.starts, priors, losses, dissent[order], *linked)
    is_first = np.arange(order.size) == asked.starts[asked.case]
    return asked, np.where(is_first, alone[order], falls)
