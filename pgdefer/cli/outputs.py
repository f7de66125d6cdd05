"""Checks on where a command will write, made before it spends any time."""

import os
from argparse import Namespace

from ..core.files import refuse_overwrite

_INPUTS = (
    "file",
    "more_files",
    "truth",
    "answers",
    "gold",
    "model",
    "available",
    "roster",
    "crowd",
    "tweets",
)


def check_output(path: str | None, arguments: Namespace, besides: str | None = None) -> None:
    if path is None:
        return
    if besides is not None and os.path.realpath(path) == os.path.realpath(besides):
        raise ValueError(f"{path} is named for two outputs")
    for name in _INPUTS:
        given = getattr(arguments, name, None)
        refuse_overwrite(path, given if isinstance(given, list) else [given])
    if os.path.isdir(path) or not os.path.isdir(os.path.dirname(os.path.abspath(path))):
        raise ValueError(f"cannot write {path}: it is a folder, or its folder does not exist")


def check_table_output(path: str | None, arguments: Namespace, besides: str | None = None) -> None:
    from ..tables import check_table_path

    check_output(path, arguments, besides)
    check_table_path(path)


def check_report(arguments: Namespace, besides: str | None) -> None:
    check_output(arguments.report, arguments, besides)
    if arguments.report and not arguments.report.lower().endswith((".html", ".htm")):
        raise ValueError(f"the report is a web page, so name it .html, not {arguments.report}")


def check_figure(arguments: Namespace) -> None:
    from .figures import check_format

    check_output(arguments.figure, arguments)
    check_format(arguments.figure)
