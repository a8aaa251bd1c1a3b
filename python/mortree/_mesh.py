"""Searches on a mesh of triangles."""

import math
from enum import IntEnum
from typing import Any

import numpy as np

from . import _arguments as arguments
from . import _core
from ._frameworks import space_of
from ._results import Closest, Hits
from ._spaces import NUMPY, Array, Space, dtype_name
from ._tree import Tree


class _Answer(IntEnum):
    """RayAnswer in trees.hpp."""

    ANY_HIT = 0
    FIRST_HIT = 1
    FIRST_HIT_WITH_NORMAL = 2


def _as_int32(space: Space, faces: Array) -> Array:
    if dtype_name(faces.dtype) == "int32":
        return faces
    # An index that does not fit must stay out of range, and not wrap into it.
    wide = space.cast(faces, "int64")
    return space.cast(space.compute(lambda _: wide.clip(-1, arguments.MAX_COUNT)), "int32")


class MeshTree(Tree):
    """An exact index of triangles in 3D, for rays, closest points and signed distances.

    The tree lives on the device of `vertices`, and keeps its own copy of the mesh. Results come in
    the framework of the queries. Ties go to the lowest triangle.

    Args:
        vertices: (n, 3). float32 and float64 stay as they are.
        faces: (triangles, 3) indices into `vertices`.
    """

    __slots__ = ("_vertex_count",)
    _core: _core.MeshTree
    _vertex_count: int

    def __init__(self, vertices: Array, faces: Array) -> None:
        space = space_of(vertices, "vertices") or NUMPY
        points = arguments.array_in(space, vertices, "vertices")
        corners = arguments.array_in(space, faces, "faces")
        self._build(space, space.cast(points, arguments.precision_for(space, points)), corners)

    def _build(self, space: Space, vertices: Array, faces: Array) -> None:
        self._dtype = arguments.precision_for(space, vertices)
        self._core = _core.mesh_tree(self._dtype == "float64", space.device)
        self._rebuild(space, vertices, faces)

    def _rebuild(self, space: Space, vertices: Array, faces: Array) -> None:
        arguments.require_table(vertices, "vertices", 3)
        arguments.require_table(faces, "faces", 3)
        arguments.require_integers(faces, "faces")
        self._update(space, vertices, space.export(_as_int32(space, faces)))
        self._count, self._vertex_count = faces.shape[0], vertices.shape[0]

    def _update(self, space: Space, vertices: Array, faces: object) -> None:
        try:
            self._core.update(space.caller(), space.export(vertices), faces)
            self._space = space
        except ValueError as error:
            if not str(error).startswith("triangle"):
                raise
            raise ValueError(
                f"{'faces' if 'index' in str(error) else 'vertices'}: {error}"
            ) from None
        finally:
            self._shown = {}

    def rebuild(self, vertices: Array, faces: Array) -> None:
        """Indexes any new mesh, in the tree's precision."""
        space, points = arguments.taken(self._space, vertices, "vertices", self._dtype)
        self._rebuild(space, points, arguments.array_in(space, faces, "faces"))

    def refit(self, vertices: Array) -> None:
        """Moves the vertices, and keeps the tree's shape. Queries slow down as the mesh deforms."""
        space, points = arguments.taken(self._space, vertices, "vertices", self._dtype)
        given, wanted = tuple(points.shape), (self._vertex_count, 3)
        if given != wanted:
            raise ValueError(f"vertices must have the shape {wanted}, not {given}")
        self._update(space, points, None)

    @property
    def vertices(self) -> Array:
        """The tree's own: read-only in NumPy, and otherwise a new copy each time."""
        return self._attribute("vertices", self._core.coordinates, 3)

    @property
    def faces(self) -> Array:
        """The same, in int32."""
        return self._attribute("faces", self._core.faces, 3)

    def __repr__(self) -> str:
        return f"<MeshTree of {len(self)} triangles, {self._dtype}, on {self._space}>"

    def _trace(
        self, origins: Array, directions: Array, tmin: Any, tmax: Any, answer: _Answer
    ) -> list[Array]:
        if isinstance(origins, list | tuple):
            space, directions = arguments.taken(self._space, directions, "directions", self._dtype)
            origins = arguments.array_in(space, origins, "origins", self._dtype)
        else:
            space, origins = arguments.taken(self._space, origins, "origins", self._dtype)
            directions = arguments.array_in(space, directions, "directions", self._dtype)
        shape = arguments.leading_shape(origins, "origins", 3)
        other = arguments.leading_shape(directions, "directions", 3)
        if other != shape or len(shape) != 1:
            try:
                shape = np.broadcast_shapes(shape, other)
            except ValueError:
                raise ValueError(
                    f"origins {(*shape, 3)} and directions {(*other, 3)} do not broadcast"
                ) from None
            origins = arguments.as_rows(space, origins, shape, 3)
            directions = arguments.as_rows(space, directions, shape, 3)

        def limit(value: Any, name: str) -> tuple[float, object]:
            if type(value) is float:
                return value, None
            each = arguments.per_row(space, value, name, self._dtype, shape)
            return (each, None) if isinstance(each, float) else (0.0, space.export(each))

        rays = space.export(origins), space.export(directions)
        request = (*rays, *limit(tmin, "tmin"), *limit(tmax, "tmax"), answer)
        results = space.run(self._core.raycast, request, (shape, shape, (*shape, 2), (*shape, 3)))
        return list(map(space.wrap, results))

    def raycast(
        self,
        origins: Array,
        directions: Array,
        tmin: float | Array = 0.0,
        tmax: float | Array = math.inf,
        *,
        normal: bool = False,
    ) -> Hits:
        """The first hit, on either face, with t from `tmin` to `tmax` in units of the direction.

        `origins` and `directions` are (..., 3) and broadcast. A limit is a number, or one for each
        ray. No ray slips between triangles that share an edge. `normal` adds the attribute of that
        name to the result.
        """
        answer = _Answer.FIRST_HIT_WITH_NORMAL if normal else _Answer.FIRST_HIT
        results = self._trace(origins, directions, tmin, tmax, answer)
        hits = Hits(*results[:3])
        if normal:
            hits.normal = results[3]
        return hits

    def occluded(
        self,
        origins: Array,
        directions: Array,
        tmin: float | Array = 0.0,
        tmax: float | Array = math.inf,
    ) -> Array:
        """Whether each ray hits anything. It takes rays as `raycast` does, and is faster."""
        return self._trace(origins, directions, tmin, tmax, _Answer.ANY_HIT)[0]

    def closest_point(self, x: Array, max_distance: float = math.inf) -> Closest:
        """The closest point on the mesh to each of `x`, (..., 3), within `max_distance`."""
        space, points, shape = arguments.vectors(self._space, x, self._dtype, 3)
        limit = arguments.length(max_distance, "max_distance")
        shapes = (*shape, 3), shape, shape, (*shape, 2)
        return Closest(*map(space.wrap, space.run(self._core.closest, (points, limit), shapes)))

    def signed_distance(self, x: Array, max_distance: float = math.inf) -> Array:
        """The distance to the mesh, negative inside. Past `max_distance`, a signed infinity."""
        space, points, shape = arguments.vectors(self._space, x, self._dtype, 3)
        limit = arguments.length(max_distance, "max_distance")
        return space.wrap(*space.run(self._core.signed_distance, (points, limit), [shape]))

    def contains(self, x: Array) -> Array:
        """Whether each point is inside, by its winding number. Triangles must face outward."""
        space, points, shape = arguments.vectors(self._space, x, self._dtype, 3)
        return space.wrap(*space.run(self._core.contains, (points,), [shape]))

    def _inputs(self) -> dict[str, Any]:
        vertices = self._on_host(self._core.coordinates, 3)
        return {"vertices": vertices, "faces": self._on_host(self._core.faces, 3)}

    def _build_in(self, space: Space, inputs: dict[str, Any]) -> None:
        self._build(space, space.upload(inputs["vertices"]), space.upload(inputs["faces"]))
