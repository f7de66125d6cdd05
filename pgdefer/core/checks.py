"""Array types, size limits, and the checks that turn callers' input into arrays of our own."""

import sys
import unicodedata
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Flags = NDArray[np.bool_]
Seed = int | np.random.Generator | None

MAX_CASES = 2 * 10**8
MAX_EXPERTS = 10**7
MAX_CLASSES = 1000
MAX_EVIDENCE = 5 * 10**8
MAX_WEIGHTS = 3 * 10**7
MAX_CELLS = 2 * 10**10
# Squares and sums of numbers this large are still finite in float64.
MAX_MAGNITUDE = 1e100


def check_limit(size: float, limit: float, what: str) -> None:
    if size > limit:
        raise ValueError(f"{size:,.0f} {what} is past the limit of {limit:,.0f}")


def is_pandas(value: object, *kinds: str) -> bool:
    """Whether ``value`` is one of pandas's named classes, without importing pandas."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, tuple(getattr(pandas, k) for k in kinds))


def is_scipy_sparse(value: object) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and sparse.issparse(value)


def is_missing(values: np.ndarray) -> Flags:
    """NaN, None and pandas's NA, in an array of any type."""
    if values.dtype.kind != "O":
        return values != values
    import pandas as pd

    return pd.isna(values)


def as_numbers(values: Any, name: str) -> np.ndarray:
    """``values`` as a real array with NaN for anything missing. It may be the caller's own."""
    try:
        if type(values) is not np.ndarray and isinstance(values, np.ma.MaskedArray):
            values = np.ma.filled(values.astype(float), np.nan)
        array = np.asarray(values)
        if array.dtype.kind == "O":
            array = np.where(is_missing(array), np.nan, array).astype(float)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} must be a rectangular array of numbers: {error}") from None
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold real numbers, not values of type {array.dtype}")
    return array


def _ends(array: np.ndarray) -> tuple[float, float]:
    """The least and the greatest, or NaN. argmin takes far less time to begin than min."""
    if array.size < 4000:
        return array.item(array.argmin()), array.item(array.argmax())
    return array.min().item(), array.max().item()


def check_range(array: np.ndarray, name: str, low: float, high: float) -> None:
    """Refuse NaN and anything outside [low, high], naming the first offender."""
    if not array.size:
        return
    least, most = _ends(array)
    if not (low <= least and most <= high):
        wide = array.astype(float)
        place = np.argwhere(~((wide >= low) & (wide <= high)))[0]
        where = f"{name}[{', '.join(map(str, place))}]" if array.ndim else name
        allowed = "finite" if -low == high == sys.float_info.max else f"in [{low:g}, {high:g}]"
        raise ValueError(f"{name} must be {allowed}, but {where} is {array[tuple(place)]}")


def check_length(array: np.ndarray, name: str, length: int, per: str = "case") -> None:
    if array.shape != (length,):
        raise ValueError(f"{name} needs one value per {per} ({length}), not shape {array.shape}")


def as_vector(
    values: Any,
    name: str,
    length: int,
    low: float = -sys.float_info.max,
    high: float = sys.float_info.max,
    per: str = "case",
) -> Floats:
    """A float64 copy of ``length`` numbers in [low, high]."""
    array = as_numbers(values, name)
    check_length(array, name, length, per)
    check_range(array, name, low, high)
    return array.astype(float)


def as_table(
    values: Any, name: str, shape: tuple[int, ...], axes: str, low: float, high: float
) -> np.ndarray:
    """An array of this shape with numbers in [low, high]. It may be the caller's own."""
    array = as_numbers(values, name)
    if array.shape != shape:
        raise ValueError(f"{name} must have the shape ({axes}) = {shape}, not {array.shape}")
    check_range(array, name, low, high)
    return array


def as_n_classes(n_classes: Any) -> int:
    count = as_count(n_classes, "n_classes", 2)
    check_limit(count, MAX_CLASSES, "classes")
    return count


def check_codes(array: np.ndarray, name: str, n_classes: int) -> None:
    """Refuse anything but the whole numbers below ``n_classes``, naming the first offender."""
    if array.dtype.kind == "b" or not array.size:
        return
    least, most = _ends(array)
    if 0 <= least <= most < n_classes and (
        array.dtype.kind != "f" or (array == np.floor(array)).all()
    ):
        return
    place = np.argmax(~np.isin(array, np.arange(n_classes)))
    allowed = "0 or 1" if n_classes == 2 else f"a whole number from 0 to {n_classes - 1}"
    raise ValueError(f"{name} must be {allowed}, but {name}[{place}] is {array[place]}")


def as_per_expert(values: Any, name: str, n_experts: int, high: float) -> Floats:
    """One number for all the experts or one for each, in [0, high], as a vector."""
    values = np.full(n_experts, values) if np.ndim(values) == 0 else values
    return as_vector(values, name, n_experts, 0, high, per="expert")


def as_indices(values: Any, name: str, size: int) -> Indices:
    """Whole numbers in [0, size). Kernels do not check bounds, so every index passes here."""
    array = as_numbers(values, name)
    if array.ndim != 1 or array.dtype.kind == "b":
        raise ValueError(f"{name} must be a one-dimensional array of indices")
    check_range(array, name, 0, size - 1)
    indices = array.astype(np.intp, copy=False)
    if array.dtype.kind == "f" and (indices != array).any():
        raise ValueError(f"{name} must hold whole numbers, not {array[indices != array][0]}")
    return indices


def as_number(value: Any, name: str, low: float = 0.0, high: float = MAX_MAGNITUDE) -> float:
    if not (isinstance(value, (float, Real)) and low <= float(value) <= high):
        raise ValueError(f"{name} must be a number in [{low:g}, {high:g}], not {value!r}")
    return float(value)


def as_count(value: Any, name: str, least: int = 0) -> int:
    if not isinstance(value, (int, Integral)) or isinstance(value, bool) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def as_shares(values: Any, name: str, length: int) -> Floats:
    """Non-negative weights, scaled to sum to 1."""
    shares = as_vector(values, name, length, low=0.0)
    if not shares.any():
        raise ValueError(f"{name} is zero for every case")
    shares /= shares.max()
    shares /= shares.sum()
    return shares


def check_choice(value: Any, name: str, choices: Any) -> None:
    if not (value is None or isinstance(value, str)) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def sums_by(index: np.ndarray, values: np.ndarray, length: int) -> Floats:
    """The total of ``values`` under each index. It is float even if there are none."""
    return np.bincount(index, values, length).astype(float, copy=False)


def fold(name: object) -> str:
    """``name`` as text, without its differences of letter case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())


def read_only(array: np.ndarray) -> np.ndarray:
    view = array.view()
    view.flags.writeable = False
    return view
