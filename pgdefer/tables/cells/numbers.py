"""Numbers as people write them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core.checks import Floats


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
