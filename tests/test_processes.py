"""Threads, forks, signals and installs."""

import _thread
import errno
import importlib
import os
import signal
import subprocess
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numba
import pytest
from numpy.testing import assert_array_equal

import pgdefer
from pgdefer.cli import warm_up
from pgdefer.core import progress
from pgdefer.kernels import compiler
from pgdefer.kernels.threads import interruptible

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

    def double(x):
        return 2 * x

    monkeypatch.setattr(CompileResultCacheImpl, "_locator_classes", [])
    with pytest.raises(RuntimeError, match="cannot cache"):
        numba.njit(cache=True)(double)
    assert compiler.compiled()(double)(2) == 4


def test_importing_and_solving_load_no_slow_library():
    code = """pgdefer.solve(p); import sys, pgdefer.cli
print({"cvxpy", "matplotlib", "pandas", "sklearn"} & set(sys.modules))"""
    assert python(LARGE + code) == "set()\n"


def test_a_thread_solves_after_the_main_thread_has_returned():
    code = """import os, threading; os.environ["NUMBA_NUM_THREADS"] = "2"
import pgdefer
def work():
    threading.main_thread().join()
    crowd = pgdefer.simulate.crowd(60_000, 60, rng=0)
    print(pgdefer.solve(pgdefer.Problem(crowd.votes, crowd.labels)).converged)
threading.Thread(target=work).start()"""
    assert python(code) == "True\n"


@pytest.fixture
def kernel(tmp_path, monkeypatch):
    """Imports a package with one kernel afresh, as a new process would."""
    folder = tmp_path / "scratch_kernels"
    folder.mkdir()
    (folder / "loop.py").write_text(
        "from pgdefer.kernels.compiler import compiled\nfrom .settings import FACTOR, FLAGS\n"
        "@compiled(FLAGS)\ndef scale(x):\n    return FACTOR * x\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))

    def load(factor=2, flags=False):
        (folder / "settings.py").write_text(f"FACTOR, FLAGS = {factor}, {flags}")
        compiler._fingerprint.cache_clear()
        for name in ("", ".loop", ".settings"):
            sys.modules.pop("scratch_kernels" + name, None)
        scale = importlib.import_module("scratch_kernels.loop").scale
        return scale(1), "loaded" if scale.stats.cache_hits else "compiled"

    return load


def test_the_cache_notices_flags_and_helpers_in_other_files(kernel):
    assert [kernel(), kernel()] == [(2, "compiled"), (2, "loaded")]
    assert kernel(flags={"nsz"}) == (2, "compiled")
    assert kernel(3, flags={"nsz"}) == (3, "compiled")


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_an_emptied_cache_file_is_replaced(kernel, tmp_path, suffix):
    kernel()
    next(tmp_path.rglob(f"*.{suffix}")).write_bytes(b"")
    assert [kernel(), kernel()] == [(2, "compiled"), (2, "loaded")]


def test_a_full_disk_neither_stops_a_kernel_nor_revives_old_code(kernel, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    kernel()
    monkeypatch.setattr("numba.core.caching.IndexDataCacheFile._save_data", full)
    assert [kernel(3), kernel(3)] == [(3, "compiled"), (3, "compiled")]


@pytest.mark.parametrize(
    "strike",
    [
        "press()",
        "try: press()\n            except KeyboardInterrupt: raise ImportError from None",
        "type('Litter', (), {'__del__': lambda self: press()})(); time.sleep(0.5)",
    ],
    ids=["plainly", "in an extension", "in a finaliser"],
)
def test_ctrl_c_during_imports_prints_one_line(strike):
    code = f"""import runpy, signal, sys, time
signal.signal(signal.SIGINT, signal.default_int_handler)
press = lambda: signal.raise_signal(signal.SIGINT)
class Finder:
    def find_spec(self, name, *_):
        if name == "numpy":
            {strike}
sys.meta_path.insert(0, Finder())
sys.argv[1:] = ["verify"]
runpy.run_module("pgdefer", run_name="__main__")"""
    child = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (child.returncode, child.stderr) == (130, "pgdefer: interrupted\n")


def test_every_public_name_is_there_after_a_bare_import():
    assert python("import pgdefer; print(pgdefer.tables.read_table.__name__)") == "read_table\n"
    assert all(hasattr(pgdefer, name) for name in pgdefer.__all__)
    assert not hasattr(pgdefer, "table")


@pytest.mark.filterwarnings("ignore::pgdefer.ConvergenceWarning")
def test_cvxpy_solves_that_overlap_leave_the_warning_filters_alone(monkeypatch):
    from cvxpy.reductions.solvers.solving_chain import SolvingChain

    crowd = pgdefer.simulate.crowd(40, 3, rng=0)
    problem = pgdefer.Problem(crowd.votes, crowd.labels)
    pgdefer.solve(problem, "cvxpy")  # Imports may add filters of their own.
    before, during, solve = list(warnings.filters), [], SolvingChain.solve_via_data
    together = threading.Barrier(2, timeout=60)

    def overlapping(*arguments, **options):
        together.wait()
        during.append(list(warnings.filters))
        return solve(*arguments, **options)

    monkeypatch.setattr(SolvingChain, "solve_via_data", overlapping)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda _: pgdefer.solve(problem, "cvxpy", max_iter=2), range(2)))
    assert [*during, warnings.filters] == [before] * 3


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_ctrl_c_stops_scs():
    code = """import signal, scs, pgdefer; signal.signal(signal.SIGINT, signal.default_int_handler)
solve = scs.SCS.solve
scs.SCS.solve = lambda *given, **more: print(flush=True) or solve(*given, **more)
crowd = pgdefer.simulate.crowd(300, 5, rng=0)
endless = {"eps_abs": 0, "eps_rel": 0, "max_iters": 10**9}
problem = pgdefer.Problem(crowd.votes, crowd.labels)
pgdefer.solve(problem, "cvxpy", solver="SCS", solver_options=endless)"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as child:
        try:
            child.stdout.readline()
            time.sleep(0.3)
            child.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in child.communicate(timeout=30)[1]
        finally:
            child.kill()


def test_ctrl_c_is_heard_where_it_cannot_end_a_wait():
    """As on Windows, `interrupt_main` only sets a flag for the main thread's next instruction."""
    released, finished = threading.Event(), threading.Event()

    def library():
        time.sleep(0.05)
        _thread.interrupt_main()
        released.wait(10)
        finished.set()

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            interruptible(library)
        assert not finished.is_set()
    finally:
        released.set()
        signal.signal(signal.SIGINT, previous)


def test_the_warm_up_compiles_the_step_that_a_solve_takes():
    for job in warm_up.JOBS:
        job()
    code = """from pgdefer.cli import warm_up as w
w.JOBS[0](); first = list(w.propose.signatures); w.JOBS[-1]()
print(len(first), first == w.propose.signatures, w.awaits_compiling(w.propose))"""
    assert python(code) == "1 True False\n"


def test_only_a_first_run_starts_helpers_and_none_outlives_it(monkeypatch):
    started, start = [], subprocess.Popen
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 2)
    monkeypatch.setattr(
        subprocess, "Popen", lambda *a, **k: started.append(start(*a, **k)) or started[-1]
    )
    for is_first in False, True:
        monkeypatch.setattr(warm_up, "awaits_compiling", lambda _, answer=is_first: answer)
        with warm_up.compiling_ahead():
            assert len(started) == is_first
    assert started[0].returncode is not None


def test_predict_and_route_import_only_what_they_need():
    fixtures = PACKAGE.parent / "tests" / "fixtures" / "format-2"
    code = f"""import sys; from pgdefer.cli import main
for command in "predict", "route":
    assert not main([command, {str(fixtures / "model.json")!r}, {str(fixtures / "cases.csv")!r}])
heavy = "sklearn", "matplotlib", "scipy.optimize", "scipy.special", "scipy.linalg"
print([name for name in heavy if name in sys.modules])"""
    # The first may have to compile, which does import more.
    assert python(code).endswith("[]\n") or python(code).endswith("[]\n")


def test_a_library_call_can_show_its_progress(monkeypatch, capsys):
    bar = progress.progress
    monkeypatch.setattr(progress, "progress", lambda name: bars.append(bar(name)) or bars[-1])
    bars, crowd = [], pgdefer.simulate.crowd(200, 5, rng=0)
    with pgdefer.show_progress():
        result = pgdefer.solve(pgdefer.Problem(crowd.votes, crowd.labels))
    assert bars[0].n >= result.n_iter > 0
    assert not capsys.readouterr().out
