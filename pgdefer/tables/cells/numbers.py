"""Numbers as people write them."""

from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core.checks import Floats

if TYPE_CHECKING:
    from .cells import Cells

_MARKS = {"point": ".", "comma": ","}


def parse(values: pa.StringArray, mark: str = ".,", grouped: bool = False) -> Floats:
    """The numbers written with one of the decimal marks in ``mark``, and NaN for other text."""
    values = pc.replace_substring(values, "\u2212", "-")
    separator = f"[{'.' if mark == ',' else ','} '\u2019\u00a0\u202f]"
    whole = rf"(\d+|[1-9]\d?\d?({separator}\d\d\d)+)" if grouped else r"\d+"
    number = rf"^[+-]?({whole}([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d+)?[ \x{{a0}}]?%?$"
    valid = pc.if_else(pc.match_substring_regex(values, number), values, None)
    digits = pc.replace_substring_regex(valid, rf"[^\deE{mark}-]", "")
    numbers = pc.replace_substring(digits, ",", ".").cast(pa.float64())
    percent = pc.ends_with(values, "%").to_numpy(zero_copy_only=False)
    return numbers.to_numpy(zero_copy_only=False) / np.where(percent, 100, 1)


def read_numbers(column: "Cells", decimal: str | None, usual: str | None = None) -> Floats:
    """Each distinct value as a number, or NaN.

    The decimal mark is ``decimal``, else the one that reads more cells, else the ``usual`` one.
    """
    bare = pc.replace_substring_regex(column.written, r"[\s\pZ]*[$€£][\s\pZ]*", "")
    signed = pc.replace_substring_regex(bare, r"^\((.*)\)$|^(.*\d)-$", r"-\1\2")  # Accounting.
    by_mark = {name: parse(signed, mark, grouped=True) for name, mark in _MARKS.items()}
    point, comma = by_mark.values()
    if decimal is not None:
        column.refuse(
            np.isnan(by_mark[decimal]) & ~(np.isnan(point) & np.isnan(comma)) & ~column.missing,
            f"which is not a number with a decimal {decimal}: correct it, or change --decimal",
        )
    elif lead := np.isnan(comma).sum() - np.isnan(point).sum():
        decimal = "point" if lead > 0 else "comma"
    elif (decimal := usual) is None:
        # 1,234 is in doubt anywhere; 1.234 only among semicolons, the sign of decimal commas.
        among_semicolons = any(grid.delimiter == ";" for grid in column.sheet.grids)
        column.refuse(
            (abs(point) > abs(comma)) | among_semicolons & (abs(point) < abs(comma)),
            "whose mark may be for decimals or thousands: give --decimal point or --decimal comma",
        )
    numbers = np.where(np.isnan(column.stored), by_mark[decimal or "point"], column.stored)
    column.refuse(np.isinf(numbers), "which is too large: correct it or leave it blank")
    return np.where(column.missing, np.nan, numbers)
