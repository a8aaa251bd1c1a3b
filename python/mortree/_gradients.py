"""Derivatives of results, for any native space.

Which pairs, neighbours and triangles a search finds is constant almost everywhere. With those
given, each result is a smooth expression of the inputs, which the framework differentiates to any
order. Only its derivatives are used, so the values stay those of the search, to the bit.

An expression must stay finite where nothing was found, since a framework's `where` passes on a NaN
in the derivative of the side that it does not take.
"""

import numpy as np

from ._native import NativeSpace
from ._spaces import Array, dtype_name


def _dot(a: Array, b: Array) -> Array:
    return (a * b).sum(-1)


def _nonzero(space: NativeSpace, divisor: Array) -> Array:
    return space.xp.where(divisor == 0, 1, divisor)


def length_of(space: NativeSpace, vectors: Array) -> Array:
    """An expression of the length, whose derivative at zero is zero."""
    return space.xp.sqrt(_nonzero(space, _dot(vectors, vectors)))


def where_found(space: NativeSpace, is_found: Array, vectors: Array) -> Array:
    return space.xp.where(is_found[..., None], vectors, 0)


def rows_of(space: NativeSpace, points: Array, ids: Array) -> Array:
    """`points[ids]`. Of no points, padding gets zeros that still lead back to them."""
    if points.shape[0] > 0:
        return space.take(points, ids)
    return space.xp.broadcast_to(points.sum(0), (*ids.shape, points.shape[1]))


def shifted(space: NativeSpace, shifts: Array, cells: Array) -> Array:
    """`shifts @ cells`, without the matrix product that a GPU would round to fewer bits."""
    return (space.cast(shifts, dtype_name(cells.dtype))[..., None] * cells).sum(-2)


def of_hits(
    space: NativeSpace, origins: Array, directions: Array, corners: Array, hits: list[Array]
) -> list[Array]:
    """t, the triangle, uv and perhaps the normal, by Cramer's rule."""
    t, triangle, uv, *normal = hits
    cross = space.xp.linalg.cross
    is_hit = triangle >= 0
    a, b, c = corners[..., 0, :], corners[..., 1, :], corners[..., 2, :]
    from_a, along = where_found(space, is_hit, origins - a), where_found(space, is_hit, directions)
    across = where_found(space, is_hit, cross(b - a, c - a))
    turn = cross(from_a, along)
    volume = _nonzero(space, -_dot(along, across))
    weights = space.xp.stack([_dot(c - a, turn), -_dot(b - a, turn)], -1) / volume[..., None]
    return [
        space.attach(t, _dot(from_a, across) / volume),
        triangle,
        space.attach(uv, weights),
        *(space.attach(unit, across / length_of(space, across)[..., None]) for unit in normal),
    ]


def of_closest(space: NativeSpace, x: Array, corners: Array, closest: list[Array]) -> list[Array]:
    """The point, distance, triangle and uv. The point slides in its face or along its edge."""
    point, distance, triangle, uv = closest
    xp, cross = space.xp, space.xp.linalg.cross
    is_found = triangle >= 0
    a, b, c = corners[..., 0, :], corners[..., 1, :], corners[..., 2, :]
    from_a, ab, ac = (where_found(space, is_found, end - a) for end in (x, b, c))

    def share(way: Array, edge: Array) -> Array:
        return _dot(way, edge) / _nonzero(space, _dot(edge, edge))

    has_b, has_c = uv[..., 0] > 0, uv[..., 1] > 0
    has_a = uv.sum(-1) < 1 - 2 * float(np.finfo(dtype_name(uv.dtype)).eps)
    across, on_bc = cross(ab, ac), share(from_a - ab, ac - ab)
    u = xp.where(
        has_a, xp.where(has_c, share(cross(from_a, ac), across), share(from_a, ab)), -on_bc
    )
    v = xp.where(has_a, xp.where(has_b, share(cross(ab, from_a), across), share(from_a, ac)), on_bc)
    slides = [xp.where(has_b & (has_a | has_c), u, 0), xp.where(has_c & (has_a | has_b), v, 0)]
    uv = space.attach(uv, xp.stack(slides, -1))
    foot = uv[..., :1] * ab + uv[..., 1:] * ac
    # The search knows best whether the point is on the surface, where the distance has a kink.
    way = where_found(space, distance > 0, from_a - foot)
    return [
        space.attach(point, where_found(space, is_found, a) + foot),
        space.attach(distance, length_of(space, way)),
        triangle,
        uv,
    ]
