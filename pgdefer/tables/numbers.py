"""Numbers as people write them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..core.checks import Flags, Floats
from .sheet import Sheet
from .spelling import MISSING


def missing(values: pa.StringArray) -> Flags:
    found = pc.is_in(pc.utf8_lower(values), pa.array(sorted(MISSING)))
    return found.to_numpy(zero_copy_only=False)


def parse(values: pa.StringArray, mark: str, grouped: bool = False) -> Floats:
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


def read_numbers(column: Sheet, decimal: str | None) -> Floats:
    """Each distinct value as a number, or NaN, by the decimal mark that reads more of them."""
    bare = pc.replace_substring_regex(column.values, r"[\s\pZ]*[$€£][\s\pZ]*", "")
    signed = pc.replace_substring_regex(bare, r"^\((.*)\)$|^(.*\d)-$", r"-\1\2")  # Accounting.
    point, comma = (parse(signed, mark, grouped=True) for mark in ".,")
    lead = np.isnan(comma).sum() - np.isnan(point).sum()
    # 1,234 is in doubt anywhere; 1.234 only among semicolons, the sign of decimal commas.
    in_doubt = (abs(point) > abs(comma)) | (column.delimiter == ";") & (abs(point) < abs(comma))
    if lead == 0 and decimal is None:
        column.refuse(
            in_doubt,
            "whose mark may be for decimals or thousands: give --decimal point or --decimal comma",
        )
    numbers = comma if lead < 0 or (lead == 0 and in_doubt.any() and decimal == "comma") else point
    column.refuse(np.isinf(numbers), "which is too large: correct it or leave it blank")
    return numbers
