"""A pass against the time to read its bytes, the largest problem, and thread counts."""

from functools import partial
from typing import Any

import numpy as np

import pgdefer

from .harness import Run, duration, fresh_python, race, table
from .suite import simulated

_LARGE = """
import numpy as np, pgdefer, time
from benchmarks.harness import peak_megabytes
rng = np.random.default_rng(0)
labels, skill = rng.integers(0, 2, {n}), rng.uniform(0.5, 0.8, 1000).astype(np.float32)
def blocks():
    for y in labels.reshape(-1, 5000, 1):
        luck = rng.random((5000, 1000), np.float32)
        luck += rng.normal(0, 0.15, y.shape).astype(np.float32)
        yield (luck < skill) == y
began = time.perf_counter()
votes = pgdefer.Votes.from_blocks(blocks())
built = time.perf_counter()
result = pgdefer.solve(pgdefer.Problem(votes, labels))
print(built - began, time.perf_counter() - built, result.gap, peak_megabytes())
"""
_FINGERPRINT = """
import pgdefer, hashlib
from benchmarks.suite import simulated
for arguments in simulated(100_000, 60), simulated(100_000, 500, votes_per_case=9):
    print(hashlib.sha256(pgdefer.solve(pgdefer.Problem(**arguments)).x).hexdigest())
"""


def measure(run: Run) -> dict[str, Any]:
    passes = {}
    for name, arguments in [
        ("dense 200,000 x 100", simulated(200_000, 100)),
        ("dense 20,000 x 1,000", simulated(20_000, 1000)),
        ("sparse 200,000 x 2,000", simulated(200_000, 2000, votes_per_case=9)),
    ]:
        problem, votes = pgdefer.Problem(**arguments), arguments["votes"]
        stored = np.ones(
            (votes.nbytes + 9 * len(votes)) // 8, np.int64
        )  # with a weight and a label
        unpacked = np.ones(votes.n_votes // 8, np.int64)
        entrants: dict[str, Any] = {
            "pass": partial(problem.at, problem.centre / 10),
            "read": stored.max,
            "read bytes": unpacked.max,
        }
        passes[name] = race(entrants, 3)
    table(
        "A value-and-gradient pass, against one thread reading memory",
        ["problem", "pass", "reading what it reads", "ratio", "reading a byte per vote"],
        [
            [
                name,
                duration(t["pass"]),
                duration(t["read"]),
                f"{t['pass'] / t['read']:.0f}",
                duration(t["read bytes"]),
            ]
            for name, t in passes.items()
        ],
    )

    n = 10**6 if run.full else 10**5
    build, solve, gap, megabytes = map(float, fresh_python(_LARGE.format(n=n)).split())
    print(
        f"\n{n:,} x 1,000 from blocks: {duration(build)} to simulate and store, "
        f"{duration(solve)} to solve"
    )
    run.target(
        f"{1000 * n:.0e} votes solve in under 2 GB: {megabytes:.0f} MB, gap {gap:.0e}",
        megabytes < 2000 and gap <= 1e-6,
    )
    answers = {fresh_python(_FINGERPRINT, NUMBA_NUM_THREADS=count) for count in ("1", "2", "5")}
    run.target("the same bits on 1, 2 and 5 threads", len(answers) == 1)
    return {
        "passes": passes,
        "large": {"cases": n, "build": build, "solve": solve, "megabytes": megabytes},
    }
