"""A column of any type as codes into its distinct values."""

from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core.checks import Floats
from .distinct import distinct
from .nested import as_cell
from .spelling import FORMULA_START

_EDGES = "".join(c for c in map(chr, range(0x3001)) if c.isspace()) + "\ufeff\u200b"


class Encoded(NamedTuple):
    """``values[codes]`` are the cells. ``stored`` is NaN unless the file holds a typed number."""

    values: pa.StringArray
    stored: Floats
    codes: np.ndarray


def holds_lists(column: Any) -> bool:
    return pa.types.is_nested(column.type) and not pa.types.is_union(column.type)


def encode(column: Any, escaped: bool = False) -> Encoded:
    """Trimmed, with nulls as blanks. ``escaped`` removes the apostrophe that guards a formula."""
    if pa.types.is_union(column.type):
        text, number = encode(column.field(0)), encode(column.field(1))
        values, stored, (first, second) = unite([text, number])
        places = column.offsets.to_numpy() + column.type_codes.to_numpy() * np.intp(first.size)
        return Encoded(values, stored, np.concatenate([first, second])[places])
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_null(column.type):
        return blank(len(column))
    if holds_lists(column) or isinstance(column.type, pa.BaseExtensionType):
        column = pa.array(map(_written, column.to_pylist()), pa.string())
    if pa.types.is_float16(column.type):
        column = column.cast(pa.float64())
    if column.type == pa.large_string():
        column = column.cast(pa.string())
    found, codes = distinct(column)
    stored = np.full(len(found), np.nan)
    if pa.types.is_floating(found.type) or pa.types.is_integer(found.type):
        stored = found.to_numpy(zero_copy_only=False).astype(float)
    elif pa.types.is_decimal(found.type):
        stored = np.array(found.to_pylist(), float)
    values = _as_text(found, stored)
    clean = pc.utf8_trim(values, _EDGES)
    if escaped and pc.any(pc.starts_with(clean, "'")).as_py():
        clean = pc.replace_substring_regex(clean, f"^'({FORMULA_START})", r"\1")
    if found.type == pa.string() and not found.null_count and clean.equals(values):
        return Encoded(values, stored, codes)
    values, stored, (codes,) = _merged([Encoded(clean, stored, codes)])
    return Encoded(values, stored, codes)


def blank(length: int) -> Encoded:
    return Encoded(pa.array([""]), np.full(1, np.nan), np.zeros(length, np.int32))


def unite(parts: Sequence[Encoded]) -> tuple[pa.StringArray, Floats, list[np.ndarray]]:
    """The distinct values of all the parts, and each part's codes into them."""
    if len(parts) == 1:
        return parts[0].values, parts[0].stored, [parts[0].codes]
    return _merged(parts)


def _merged(parts: Sequence[Encoded]) -> tuple[pa.StringArray, Floats, list[np.ndarray]]:
    values, places = distinct(pa.concat_arrays([part.values for part in parts]))
    numbers = np.concatenate([part.stored for part in parts])
    stored = np.full(len(values), np.nan)
    stored[places[~np.isnan(numbers)]] = numbers[~np.isnan(numbers)]
    places = places.astype(np.min_scalar_type(-len(stored)))
    own = np.split(places, np.cumsum([len(part.values) for part in parts]))
    return values, stored, [o.take(p.codes) for o, p in zip(own, parts, strict=False)]


def _written(value: Any) -> str | None:
    """A value that Arrow cannot cast to text, or not exactly."""
    if isinstance(value, bytes):
        with suppress(UnicodeDecodeError):
            if (text := value.decode()).isprintable():
                return text
        return str(UUID(bytes=value)) if len(value) == 16 else value.hex()
    if isinstance(value, Decimal):
        return f"{value:f}".rstrip("0").rstrip(".") if "." in f"{value:f}" else f"{value:f}"
    return None if (cell := as_cell(_without_pairs(value))) is None else str(cell)


def _without_pairs(value: Any) -> Any:
    """Arrow gives a map as a list of pairs."""
    if isinstance(value, list) and value and isinstance(value[0], tuple):
        value = {str(key): inner for key, inner in value}
    if isinstance(value, dict):
        return {key: _without_pairs(inner) for key, inner in value.items()}
    return list(map(_without_pairs, value)) if isinstance(value, list) else value


def _as_text(found: pa.Array, stored: Floats) -> pa.StringArray:
    kind = found.type
    if pa.types.is_decimal(kind) or "binary" in str(kind):
        values = pa.array(map(_written, found.to_pylist()), pa.string())
    else:
        values = found.cast(pa.string())
    if pa.types.is_floating(found.type):
        # Whole numbers are spelled out, up to where the type may have rounded them.
        exact = 2.0 ** (np.finfo(found.type.to_pandas_dtype()).nmant + 1)
        whole = (abs(stored) <= exact) & (stored == np.floor(stored))
        digits = pa.array(np.where(whole, stored, 0).astype(np.int64)).cast(pa.string())
        values = pc.if_else(whole, digits, pc.if_else(np.isnan(stored), "", values))
    return values.fill_null("")
