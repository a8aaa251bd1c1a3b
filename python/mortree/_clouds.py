"""Searches of clouds of points, with no tree."""

import math
from typing import Any

from . import _arguments as arguments
from . import _gradients
from ._extended import with_extras
from ._native import NativeSpace
from ._operators import Call
from ._results import Nearest
from ._spaces import Array, Shape, Space, dtype_name
from ._systems import Systems, first_points, integers, systems_of
from ._tracing import compilable


def _as_table(space: Space, array: Array, name: str) -> tuple[Array, Shape]:
    """A cloud or a batch of them as (rows, m), and the shape of its rows."""
    shape = tuple(array.shape)
    if len(shape) not in (2, 3) or shape[-1] not in (2, 3):
        raise ValueError(f"{name} must have the shape (n, 3) or (batch, n, 3), or 2D, not {shape}")
    table = array if len(shape) == 2 else arguments.as_rows(space, array, shape[:-1], shape[-1])
    return table, shape[:-1]


@compilable(Nearest, "displacements", "shifts")
def knn(
    points: Array,
    queries: Array | None = None,
    k: int = 1,
    max_distance: float = math.inf,
    *,
    exclude_self: bool = False,
    cell: Array | None = None,
    pbc: Array | None = None,
    starts: Array | None = None,
    query_starts: Array | None = None,
    all_images: bool = False,
    displacements: bool = False,
    shifts: bool = False,
) -> Nearest:
    """The distances and ids of the k nearest points, in order of distance and then of id.

    Both have the shape of the queries, with k for the last axis. Rows are padded with infinity and
    -1. In a batch of clouds, ids count within each cloud.

    Args:
        points: (n, 3) or (batch, n, 3), or the same in 2D.
        queries: (q, 3) or (batch, q, 3). Without them the points ask, and each finds itself.
        max_distance: Only points at most this far away are found.
        exclude_self: Leaves id i out of row i.
        cell, pbc: As for `neighbor_list`. Each id comes once, at its nearest image.
        starts, query_starts: For systems of different sizes, in one cloud. Ids count through all.
        all_images: Counts each periodic image of a point as a neighbour.
        displacements, shifts: Each adds the attribute of that name to the result.
    """
    space, given = first_points(points, "points", queries, cell, pbc, starts, query_starts)
    if queries is not None:
        # Rounding the queries could change the answer, so the wider precision is taken.
        is_wide = dtype_name(getattr(queries, "dtype", None)) == "float64" and space.has_64_bits()
        given = space.cast(given, "float64") if is_wide else given
        queries = arguments.array_in(space, queries, "queries", dtype_name(given.dtype))
    table, leading = _as_table(space, given, "points")
    asking, shape = (table, leading) if queries is None else _as_table(space, queries, "queries")
    m, dtype = table.shape[1], dtype_name(table.dtype)
    if asking.shape[1] != m or shape[:-1] != leading[:-1]:
        wanted = ", ".join(map(str, (*leading[:-1], "q", m)))
        raise ValueError(f"queries must have the shape ({wanted}), not {(*shape, asking.shape[1])}")
    if starts is not None and len(leading) > 1:
        raise ValueError("starts divides one cloud, and points is a batch")
    if (query_starts is not None) != (starts is not None and queries is not None):
        raise ValueError("query_starts goes with starts and queries, and both together need it")

    systems = systems_of(space, table, cell, pbc, starts, None, math.prod(leading[:-1]))
    if query_starts is not None:
        query_starts = integers(space, query_starts, "query_starts", systems.starts.shape[0])
    if exclude_self and len(leading) > 1 and shape != leading:
        raise ValueError("exclude_self needs as many queries as points in each cloud")
    k = arguments.integer(k, "k", 1)
    native: Any = space if space.is_native else None
    has_gradient = native is not None and native.has_gradient(table, asking, systems.cell)
    has_ways = bool(displacements or shifts or (has_gradient and cell is not None))
    call = Call(
        "knn",
        m,
        dtype,
        (*shape, k),
        (*systems.arrays, None if queries is None else asking, query_starts),
        (*systems.sizes, asking.shape[0], k),
        (has_ways, exclude_self, arguments.length(max_distance, "max_distance"), all_images),
    )
    results = space.operate(call)
    if has_gradient:
        results = _with_gradients(native, systems, asking, results)
    distances, ids, *ways = map(space.wrap, results)
    flags = {"displacements": displacements, "shifts": shifts}
    extras = {name: way for name, way in zip(flags, ways, strict=False) if flags[name]}
    return with_extras(Nearest(distances, ids), extras)


def _with_gradients(
    space: NativeSpace, systems: Systems, asking: Array, results: list[Array]
) -> list[Array]:
    distances, ids, *ways = results
    points = systems.points
    rows = ids.clip(0, None)
    if ids.ndim == 3:
        ones = space.xp.ones_like(ids[:, :1, :1])
        rows = rows + (ones.cumsum(0) - 1) * (points.shape[0] // (ids.shape[0] or 1))
    origins = asking.reshape((*ids.shape[:-1], 1, points.shape[1]))
    way = _gradients.rows_of(space, points, rows) - origins
    if ways and space.has_gradient(systems.cell):
        way = way + _gradients.shifted(space, ways[1], systems.cells_of(space, rows))
    way = _gradients.where_found(space, ids >= 0, way)
    if ways:
        way = ways[0] = space.attach(ways[0], way)
    return [space.attach(distances, _gradients.length_of(space, way)), ids, *ways]


@compilable(None)
def farthest_points(points: Array, count: int) -> Array:
    """The ids of `count` points of each cloud, each the farthest from all that come before it.

    The first is point 0, and ties go to the lowest id. No id comes twice, so -1 follows the last
    point. `points` is (n, 3) or (batch, n, 3), or the same in 2D.
    """
    space, given = first_points(points, "points")
    table, leading = _as_table(space, given, "points")
    count = arguments.integer(count, "count", 0)
    shape, sizes = (*leading[:-1], count), (math.prod(leading[:-1]), count)
    call = Call("farthest_points", table.shape[1], dtype_name(table.dtype), shape, (table,), sizes)
    return space.wrap(*space.operate(call))
