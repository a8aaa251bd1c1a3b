"""Which precision coordinates get, so that no answer depends on digits that were dropped."""

import operator
from functools import cache
from typing import Any

import numpy as np

from . import _arguments as arguments
from ._spaces import HOST, NUMPY, Array, Space, dtype_name

_SAMPLE = 16
_MOST_OFFSET = 256
"""In spreads from the origin. Up to there, float32 moves a point by at most 2^-16 of a spread."""
_EXACT_INTEGERS = {"float32": 2.0**24, "float64": 2.0**53}


def coordinates(space: Space, given: Array, name: str, *widths: int) -> Array:
    """A table of points, in the precision that a new tree gives them."""
    arguments.require_table(given, name, *widths)
    return exactly(space, given, name)


def exactly(space: Space, given: Array, name: str) -> Array:
    """The same, for any shape."""
    dtype = arguments.precision_for(space, given)
    points = space.cast(given, dtype)
    if points is not given and len(points) > 0 and "int" in dtype_name(given.dtype):
        largest = space.compute(lambda _: max(float(points.max()), -float(points.min())))
        if largest >= _EXACT_INTEGERS[dtype]:
            _require_same(space.download(given), space.download(points), name)
    return points


def _require_same(integers: Array, reals: Array, name: str) -> None:
    with np.errstate(invalid="ignore"):
        changed = integers[reals.astype(integers.dtype) != integers]
    if len(changed) > 0:
        raise ValueError(
            f"{name} has integers that {reals.dtype} cannot hold, such as {changed[0]}: "
            "subtract an origin, or convert them if they may be rounded"
        )


@cache
def outdoes_float32(dtype: object) -> bool:
    """Whether it has values that float32 would round. None stands for Python's numbers."""
    exact = ("float32", "float16", "bfloat16", "int16", "uint16", "int8", "uint8", "bool")
    return dtype_name(dtype) not in exact


def can_hold_float64(space: Space) -> bool:
    return space.device == HOST or space.has_64_bits()


def is_off_center(space: Space, points: Array) -> bool:
    """Whether points lie so far from the origin, for their spread, that float32 blurs them.

    Survey coordinates do. Quartiles decide, so that a few strays at the origin do not hide it.
    """
    if len(points) == 0:
        return False
    sample = space.download(space.compute(lambda _: points[:: len(points) // _SAMPLE or 1])).copy()
    sample.sort(axis=0)
    lows, highs = sample[len(sample) // 4].tolist(), sample[-1 - len(sample) // 4].tolist()
    offset: float = max(-min(lows), *highs)
    spread: float = max(map(operator.sub, highs, lows))
    return offset > _MOST_OFFSET * (spread or 1.0)


def replacement(home: Space, dtype: str, value: Any, name: str, m: int) -> tuple[Space, Array, str]:
    """The new points of a tree in `dtype`, and their precision: that, unless they need float64."""
    if home.is_ready(value, dtype):
        arguments.require_table(value, name, m)
        return home, value, dtype
    # Where there is no float64, even a list has to arrive in the tree's precision.
    is_rounded = isinstance(value, (list, tuple)) and not can_hold_float64(home)
    space, given = arguments.taken(home, value, name, dtype if is_rounded else None)
    if NUMPY.is_ready(given, dtype):
        arguments.require_table(given, name, m)
        return space, given, dtype
    points = coordinates(space, given, name, m)
    if dtype == "float32" and outdoes_float32(points.dtype) and is_off_center(space, points):
        dtype = "float64"
    return space, space.cast(points, dtype), dtype
