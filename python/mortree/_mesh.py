"""Searches on a mesh of triangles."""

import math
from typing import Any

import numpy as np

from . import _arguments as arguments
from . import _core, _gradients, _precision
from ._extended import with_extras
from ._frameworks import space_of
from ._native import NativeSpace
from ._operators import Call
from ._results import Closest, Hits
from ._spaces import NUMPY, Array, Space, dtype_name
from ._tracing import compilable, uncompiled
from ._tree import State, Tree, source_of


def _faces_in(space: Space, value: Any) -> Array:
    """In int32. An index that does not fit must stay out of range, and not wrap into it."""
    # A list is narrowed on the host, since JAX may wrap it on the way to a GPU.
    at = space if space_of(value, "faces") else NUMPY
    faces = arguments.array_in(at, value, "faces")
    arguments.require_table(faces, "faces", 3)
    arguments.require_integers(faces, "faces")
    if dtype_name(faces.dtype) != "int32":
        wide = at.cast(faces, "int64")
        faces = at.cast(at.compute(lambda _: wide.clip(-1, arguments.MAX_COUNT)), "int32")
    return faces if at is space else space.upload(faces)


def _update(core: _core.MeshTree, state: State, vertices: Array, faces: Array | None) -> None:
    space = state.space
    corners = None if faces is None else space.export(faces)
    core.update(space.caller(), space.export(vertices), corners, state)


class MeshTree(Tree):
    """An exact index of triangles in 3D, for rays, closest points and signed distances.

    The tree lives on the device of `vertices`, and keeps its own copy of the mesh. Results come in
    the framework of the queries. Ties go to the lowest triangle.

    Args:
        vertices: (n, 3). float32 and float64 stay as they are.
        faces: (triangles, 3) indices into `vertices`.
    """

    __slots__ = ()
    _kind = "MeshTree"
    _core: _core.MeshTree

    @uncompiled
    def __init__(self, vertices: Array, faces: Array) -> None:
        space, given = arguments.first(vertices, "vertices")
        points = _precision.coordinates(space, given, "vertices", 3)
        self._build(space, points, _faces_in(space, faces))
        self._follow(vertices)

    def _follow(self, vertices: Any, faces: tuple[Array, ...] = ()) -> None:
        source = source_of(vertices)
        self._after_change((*source, *(faces or (self.faces,))) if source else ())

    def _build(self, space: Space, vertices: Array, faces: Array) -> None:
        self._m = 3
        dtype = arguments.precision_for(space, vertices)
        state = State(space, dtype, faces.shape[0], vertices.shape[0], {})
        self._core = self._built(state, vertices, faces)

    def _built(self, state: State, *arrays: Array) -> Any:
        core = _core.mesh_tree(state.dtype == "float64", state.space.device)
        _update(core, state, *arrays)
        return core

    @uncompiled
    def rebuild(self, vertices: Array, faces: Array) -> None:
        """Indexes any new mesh. A failure changes nothing."""
        old: State = self._core.state
        space, points, dtype = _precision.replacement(old.space, old.dtype, vertices, "vertices", 3)
        corners = _faces_in(space, faces)
        self._before_change(moves_memory=True)
        if dtype != old.dtype:
            self._build(space, points, corners)
        else:
            new = State(space, dtype, corners.shape[0], points.shape[0], {})
            _update(self._core, new, points, corners)
        self._follow(vertices)

    @uncompiled
    def refit(self, vertices: Array) -> None:
        """Moves the vertices, and keeps the tree's shape. Queries slow down as the mesh deforms."""
        old: State = self._core.state
        space, points, dtype = _precision.replacement(old.space, old.dtype, vertices, "vertices", 3)
        given, wanted = tuple(points.shape), (old.layout, 3)
        if given != wanted:
            raise ValueError(f"vertices must have the shape {wanted}, not {given}")
        self._before_change(moves_memory=dtype != old.dtype)
        if dtype != old.dtype:
            self._build(space, points, *space.run(self._core.faces, (), [(-1, 3)]))
        else:
            _update(self._core, State(space, dtype, old.count, old.layout, {}), points, None)
        self._follow(vertices, self._source[1:])

    @property
    @uncompiled
    def vertices(self) -> Array:
        """The tree's own: read-only in NumPy, and otherwise a new copy each time."""
        return self._attribute("vertices", self._core.coordinates)

    @property
    @uncompiled
    def faces(self) -> Array:
        """The same, in int32."""
        return self._attribute("faces", self._core.faces)

    def __repr__(self) -> str:
        state: State = self._core.state
        return f"<MeshTree of {state.count} triangles, {state.dtype}, on {state.space}>"

    def _trace(
        self, origins: Array, directions: Array, tmin: Any, tmax: Any, name: str, has_normal: bool
    ) -> list[Array]:
        home, subject, state = self._asked(origins, directions, tmin, tmax)
        dtype = state.dtype
        if isinstance(origins, (list, tuple)):
            space, directions = arguments.taken(home, directions, "directions", dtype)
            origins = arguments.array_in(space, origins, "origins", dtype)
        else:
            space, origins = arguments.taken(home, origins, "origins", dtype)
            directions = arguments.array_in(space, directions, "directions", dtype)
        shape = arguments.leading_shape(origins, "origins", 3)
        other = arguments.leading_shape(directions, "directions", 3)
        if other != shape or len(shape) != 1:
            try:
                shape = tuple(
                    getattr(space.xp, "broadcast_shapes", np.broadcast_shapes)(shape, other)
                )
            except (ValueError, RuntimeError):
                raise ValueError(
                    f"origins {(*shape, 3)} and directions {(*other, 3)} do not broadcast"
                ) from None
            origins = arguments.as_rows(space, origins, shape, 3)
            directions = arguments.as_rows(space, directions, shape, 3)

        def limit(value: Any, what: str) -> tuple[float, Array | None]:
            if type(value) is float:
                return value, None
            each = arguments.per_row(space, value, what, dtype, shape)
            return (each, None) if isinstance(each, float) else (0.0, each)

        (least, leasts), (most, mosts) = limit(tmin, "tmin"), limit(tmax, "tmax")
        arrays = origins, directions, leasts, mosts
        call = Call(name, 3, dtype, shape, arrays, (), (has_normal, least, most))
        results = space.operate(call, subject)
        if not isinstance(space, NativeSpace):
            return list(map(space.wrap, results))
        if name == "occluded" or not space.has_gradient(origins, directions, *self._source[:1]):
            return results
        rays = origins.reshape((*shape, 3)), directions.reshape((*shape, 3))
        corners = self._corners(space, subject, dtype, results[1])
        return _gradients.of_hits(space, *rays, corners, results)

    def _corners(self, space: NativeSpace, subject: Any, dtype: str, triangles: Array) -> Array:
        """(..., 3, 3), with gradients if the vertices want them. Those of a miss are arbitrary."""
        if self._source and self._source[1].shape[0] > 0:
            vertices, faces = self._source
            corners = space.take(faces, triangles.clip(0, None))
            return space.take(space.cast(vertices, dtype), corners)
        call = Call("corners", 3, dtype, tuple(triangles.shape), (triangles.reshape(-1),))
        return space.operate(call, subject)[0]

    def _ask(self, name: str, x: Any, max_distance: float) -> list[Array]:
        home, subject, state = self._asked(x)
        space, points, shape = arguments.vectors(home, x, state.dtype, 3)
        limit = arguments.length(max_distance, "max_distance")
        call = Call(name, 3, state.dtype, shape, (points,), (), (limit,))
        results = space.operate(call, subject)
        if not isinstance(space, NativeSpace):
            return list(map(space.wrap, results))
        if name == "contains" or not space.has_gradient(points, *self._source[:1]):
            return results
        is_signed = name == "signed_distance"
        closest = (
            space.operate(call._replace(name="closest_point"), subject) if is_signed else results
        )
        corners = self._corners(space, subject, state.dtype, closest[2])
        closest = _gradients.of_closest(space, points.reshape((*shape, 3)), corners, closest)
        if not is_signed:
            return closest
        distance = space.xp.where(closest[2] >= 0, closest[1], 0)
        return [space.attach(results[0], space.xp.where(results[0] < 0, -distance, distance))]

    @compilable(Hits, "normal")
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
        is_usual = type(tmin) is type(tmax) is float and not normal and not self._source
        if is_usual and type(origins) is type(directions) is np.ndarray and origins.size == 3:
            shape, dtype = origins.shape[:-1], origins.dtype
            hit = np.empty(shape, dtype), np.empty(shape, np.int32), np.empty((*shape, 2), dtype)
            is_one = origins.shape == directions.shape == (*shape, 3)
            if is_one and self._core.single_ray(origins, directions, tmin, tmax, *hit):
                return Hits(*hit)
        results = self._trace(origins, directions, tmin, tmax, "raycast", bool(normal))
        return with_extras(Hits(*results[:3]), {"normal": results[3]} if normal else {})

    @compilable(None)
    def occluded(
        self,
        origins: Array,
        directions: Array,
        tmin: float | Array = 0.0,
        tmax: float | Array = math.inf,
    ) -> Array:
        """Whether each ray hits anything. It takes rays as `raycast` does, and is faster."""
        return self._trace(origins, directions, tmin, tmax, "occluded", False)[0]

    @compilable(Closest)
    def closest_point(self, x: Array, max_distance: float = math.inf) -> Closest:
        """The closest point on the mesh to each of `x`, (..., 3), within `max_distance`."""
        return Closest(*self._ask("closest_point", x, max_distance))

    @compilable(None)
    def signed_distance(self, x: Array, max_distance: float = math.inf) -> Array:
        """The distance to the mesh, negative inside. Past `max_distance`, a signed infinity."""
        return self._ask("signed_distance", x, max_distance)[0]

    @compilable(None)
    def contains(self, x: Array) -> Array:
        """Whether each point is inside, by the winding number of the repaired mesh."""
        return self._ask("contains", x, math.inf)[0]

    def _inputs(self, state: State, *arrays: Array) -> dict[str, Any]:
        return dict(zip(("vertices", "faces"), arrays, strict=True))

    @uncompiled
    def _build_in(self, space: Space, inputs: dict[str, Any]) -> None:
        vertices, faces = space.upload(inputs["vertices"]), space.upload(inputs["faces"])
        self._build(space, vertices, faces)
        self._after_change()
