"""Measure pgdefer. The exit status is 1 if a target is missed."""

import atexit
import json
import os
import platform
import sys
from argparse import ArgumentParser
from functools import partial
from importlib import import_module, metadata
from pathlib import Path
from pkgutil import iter_modules
from typing import Any

import llvmlite.binding

from . import scaling
from .harness import Run, isolated

# Every module of this folder that has a `measure` is a section.
_FILES = [file.name for file in iter_modules([str(Path(__file__).parent)]) if file.name[0] != "_"]
SECTIONS = {
    name.removeprefix("against_"): module
    for name in _FILES
    if hasattr(module := import_module(f".{name}", __package__), "measure")
}
_PACKAGES = {
    "numpy",
    "scipy",
    "numba",
    "cvxpy",
    "clarabel",
    "scs",
    "glum",
    "scikit-learn",
    "crowd-kit",
    "pandas",
}


def machine() -> dict[str, Any]:
    versions = {d.name: d.version for d in metadata.distributions() if d.name.lower() in _PACKAGES}
    cpu = f"{llvmlite.binding.get_host_cpu_name()} ({platform.machine()})"
    return {
        "cpu": cpu,
        "cores": os.cpu_count(),
        "python": platform.python_version(),
        **dict(sorted(versions.items())),
    }


def _section(name: str, run: Run, **options: Any) -> tuple[Any, dict[str, bool]]:
    found = SECTIONS[name].measure(run, **options)
    atexit._run_exitfuncs()  # This process is killed, and joblib has folders to clear up.
    sys.stdout.flush()
    return found, run.targets


def main(argv: list[str] | None = None) -> int:
    parser = ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "sections", nargs="*", metavar="SECTION", help=f"of {', '.join(SECTIONS)}; default: all"
    )
    parser.add_argument("--full", action="store_true", help="the published sizes and repeats")
    parser.add_argument("--output", type=Path, default=Path("benchmark-results"), metavar="DIR")
    parser.add_argument(
        "--data", type=Path, default=Path("../shared/data"), metavar="DIR", help="the real crowds"
    )
    parser.add_argument(
        "--solver",
        action="append",
        default=[],
        metavar="MODULE:FUNCTION",
        help="add yours to the scaling plots",
    )
    parser.add_argument(
        "--tol",
        type=float,
        default=scaling.TOLERANCE,
        help="how near the optimum an answer must be, in the scaling plots (default: %(default)g)",
    )
    arguments = parser.parse_args(argv)
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"there is no section {unknown.pop()!r}")
    try:
        entrants = scaling.Entrants.of(arguments.solver, arguments.tol)
    except ValueError as error:
        parser.error(str(error))
    arguments.output.mkdir(parents=True, exist_ok=True)
    run = Run(arguments.full, arguments.output, arguments.data if arguments.data.is_dir() else None)
    report: dict[str, Any] = {"machine": machine(), "full": run.full}
    print(", ".join(f"{name} {value}" for name, value in report["machine"].items()))
    for name in arguments.sections or SECTIONS:
        # A process each, so that no library's thread pool is started before another's fork.
        options = {"entrants": entrants} if name == "scaling" else {}
        report[name], run.targets = isolated(partial(_section, name, run, **options), 7200)
    (run.output / "results.json").write_text(
        json.dumps(report | {"targets": run.targets}, indent=1)
    )
    print(f"\nFigures and results.json are in {run.output}")
    return 0 if all(run.targets.values()) else 1


if __name__ == "__main__":
    raise SystemExit(main())
