"""Check the theoretical claims, and exit with 1 if a verdict differs from the recorded one."""

import argparse
import json
import runpy
import sys
from pathlib import Path

from . import report
from .verdicts import Claim


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m proofs_checks", description=__doc__)
    try:
        from .claims import CLAIMS
    except ModuleNotFoundError as error:
        parser.error(f"{error.name} is missing: install pgdefer with its proofs extra")
    parser.epilog = f"Claims: {', '.join(CLAIMS)}."
    parser.add_argument(
        "names", nargs="*", metavar="CLAIM", help="a name, or a .py file of yours; by default, all"
    )
    parser.add_argument(
        "--controls", action="store_true", help="run each check's controls, as a file's always are"
    )
    parser.add_argument("--quick", action="store_true", help="smaller searches and ranges")
    parser.add_argument("--figures", type=Path, metavar="FOLDER", help="draw figures there too")
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--json", action="store_true", help="print the verdicts as data")
    output.add_argument("--markdown", action="store_true", help="print the verdict table")
    options = parser.parse_args(argv)
    chosen: list[tuple[Claim, bool]] = []
    for name in dict.fromkeys(options.names or CLAIMS):
        if name in CLAIMS:
            chosen.append((CLAIMS[name], options.controls))
        elif not name.endswith(".py"):
            parser.error(f"no claim is called {name!r}; choose from {', '.join(CLAIMS)}")
        elif not Path(name).is_file():
            parser.error(f"there is no file {name}")
        elif own := _claims_in(name, list(CLAIMS.values())):
            chosen += [(claim, True) for claim in own]
        else:
            parser.error(f"{name} defines no Claim")
    for claim, _ in chosen:
        namesakes = [CLAIMS.get(claim.name, claim), *(c for c, _ in chosen if c.name == claim.name)]
        if any(other is not claim for other in namesakes):
            parser.error(f"two claims are called {claim.name!r}")
    if options.figures:
        try:
            options.figures.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            parser.error(f"cannot use {options.figures} for figures: {error.strerror}")

    judgements = []
    for claim, controls in chosen:
        judgements.append(claim.judge(options.quick, controls))
        if not (options.json or options.markdown):
            print(report.as_text(judgements[-1]), flush=True)
    data = report.as_data(judgements)
    if options.json:
        # A failed search may have found an infinite ratio, which JSON can only hold as a string.
        print(
            json.dumps(json.loads(json.dumps(data, default=_plain), parse_constant=str), indent=2)
        )
    else:
        print((report.as_markdown if options.markdown else report.as_summary)(judgements))
    if options.figures:
        from .figures import draw

        draw(data["claims"], options.figures)
    return 0 if data["as_recorded"] else 1


def _plain(value: object) -> object:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _claims_in(path: str, built_in: list[Claim]) -> list[Claim]:
    """Run a file, which may import its neighbours, and collect its own claims."""
    sys.path.append(str(Path(path).resolve().parent))
    found = {id(each): each for each in runpy.run_path(path).values() if isinstance(each, Claim)}
    return [claim for claim in found.values() if not any(claim is each for each in built_in)]


if __name__ == "__main__":
    sys.exit(main())
