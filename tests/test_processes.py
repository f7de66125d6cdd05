"""Threads, forks, signals and installs."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numba
import pytest
from numpy.testing import assert_array_equal

import pgdefer

PACKAGE = Path(pgdefer.__file__).parent
LARGE = """import pgdefer
crowd = pgdefer.simulate.crowd(60_000, 60, rng=0)
p = pgdefer.Problem(crowd.votes, crowd.labels)
"""


def python(code):
    return subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True, timeout=150
    ).stdout


def test_any_thread_count_and_concurrent_solves_give_the_same_bits(monkeypatch):
    crowd = pgdefer.simulate.crowd(60_000, 60, rng=0)
    problem = pgdefer.Problem(crowd.votes, crowd.labels)
    expected = pgdefer.solve(problem).x
    for count in (1, 2, 7):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", count)
        with ThreadPoolExecutor(3) as pool:
            for result in pool.map(pgdefer.solve, [problem] * 6):
                assert_array_equal(result.x, expected)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_solves_after_its_parent():
    code = """import os; first = pgdefer.solve(p).objective
if not os.fork():
    os._exit(7 if pgdefer.solve(p).objective == first else 1)
print(os.waitstatus_to_exitcode(os.wait()[1]))"""
    assert python(LARGE + code) == "7\n"


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_ctrl_c_stops_an_endless_solve():
    code = """import signal; signal.signal(signal.SIGINT, signal.default_int_handler)
announce = lambda step: step.n_iter == 9 and print(flush=True)
pgdefer.solve(p, "pgd", 0, 10**9, step=1e-9, callback=announce)"""
    with subprocess.Popen(
        [sys.executable, "-c", LARGE + code], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as child:
        child.stdout.readline()
        time.sleep(0.1)
        child.send_signal(signal.SIGINT)
        assert b"KeyboardInterrupt" in child.communicate(timeout=30)[1]


def test_a_kernel_compiles_where_no_cache_can_be_written(monkeypatch):
    from numba.core.caching import CompileResultCacheImpl

    from pgdefer.kernels.compiler import compiled

    def double(x):
        return 2 * x

    monkeypatch.setattr(CompileResultCacheImpl, "_locator_classes", [])
    with pytest.raises(RuntimeError, match="cannot cache"):
        numba.njit(cache=True)(double)
    assert compiled()(double)(2) == 4


def test_importing_and_solving_load_no_slow_library():
    code = """pgdefer.solve(p); import sys, pgdefer.cli
print({"cvxpy", "matplotlib", "pandas", "sklearn"} & set(sys.modules))"""
    assert python(LARGE + code) == "set()\n"
