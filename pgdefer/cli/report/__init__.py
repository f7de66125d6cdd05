"""The report: an evaluation as one page of HTML that needs no other file, and runs no script."""

import base64
import hashlib
import io
import os
import re
from collections.abc import Iterable, Sequence
from datetime import date
from importlib.metadata import version
from typing import Any

import jinja2
from matplotlib.figure import Figure

from ...core.files import FilePath, replacing
from ...evaluation import findings
from . import charts, privacy, selection, spend

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def write_report(
    result: findings.Findings, path: FilePath, argv: Sequence[str], inputs: Iterable[FilePath]
) -> None:
    """The result's notes must not be the readers' own: see `privacy.withheld`."""
    shown = {
        "result": privacy.without_small_groups(result),
        "findings": findings,
        "selection": selection,
        "spend": spend,
    }
    write_page("page.html", path, argv, inputs, charts.all_of(result), **shown)


def write_page(
    template: str,
    path: FilePath,
    argv: Sequence[str],
    inputs: Iterable[FilePath],
    figures: dict[str, Figure],
    **shown: Any,
) -> None:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        # Control characters could reorder or hide the text around a name.
        finalize=lambda value: _visible(value) if type(value) is str else value,
    )
    templates.filters |= {"percent": findings.percent, "points": findings.points}
    templates.filters["count"] = lambda number: f"{number:,.0f}"
    page = templates.get_template(template).render(
        **shown,
        charts={name: _as_address(figure) for name, figure in figures.items()},
        command=privacy.command_line(argv),
        inputs=[_described(each) for each in inputs],
        version=version("pgdefer"),
        today=date.today().isoformat(),
    )
    with replacing(path) as file:
        file.write(page.lstrip().encode())


def _visible(text: str) -> str:
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def _as_address(figure: Figure) -> str:
    picture = io.BytesIO()
    figure.savefig(picture, format="svg", metadata=dict.fromkeys(["Date", "Creator"]))
    return f"data:image/svg+xml;base64,{base64.b64encode(picture.getvalue()).decode()}"


def _described(path: FilePath) -> dict[str, Any]:
    """A pipe has been read already, and has no checksum."""
    digest = None
    if os.path.isfile(path):
        with open(path, "rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
    return {"name": os.path.basename(path), "sha256": digest}
