"""Searches among points."""

import math
from collections.abc import Sequence
from enum import IntEnum
from itertools import compress, pairwise
from typing import Any, Literal, NamedTuple

import numpy as np

from . import _arguments as arguments
from . import _core
from ._domain import OPEN_SPACE, Domain, checked_starts
from ._spaces import NUMPY, Array, Shape, Space, space_of
from ._tree import Tree

_LARGEST_LEAF = 256


class _Form(IntEnum):
    """ListForm in trees.hpp."""

    OFFSETS = 0
    ROWS = 1
    PAIRS = 2


class _Queries(NamedTuple):
    space: Space
    points: object
    """None for the tree's own."""
    starts: Array
    shape: Shape
    """(-1,) for the tree's own, whose number another thread may change."""


def _sorted_sets(offsets: Array, ids: Array) -> tuple[Array, Array]:
    """A list in NumPy, with each row sorted and without repeats."""
    row_keys = np.arange(len(offsets), dtype=np.int64) << 31
    keys = np.sort(np.repeat(row_keys[:-1], np.diff(offsets)) | ids)
    keys = keys[np.diff(keys, prepend=-1) != 0]
    return np.searchsorted(keys, row_keys), keys & arguments.MAX_COUNT


class PointTree(Tree):
    """An exact index of points in 2D or 3D, which takes the place of SciPy's `cKDTree`.

    The tree lives on the device of `data`, and keeps its own copy of the points. Results come in
    the framework of the queries, or else in that of `data`.

    Args:
        data: (n, 2) or (n, 3). float32 and float64 stay as they are.
        leafsize: The most points in a leaf. More than 256 counts as 256.
        compact_nodes, balanced_tree: SciPy's, and without effect.
        copy_data: Whether the attribute `data` is a copy.
        boxsize: The sides of a periodic box, or one for all. A side of 0 is open.
        cell: The vectors of a periodic cell, as rows.
        pbc: Which axes are periodic. By default, all.
        starts: For a batch: system s has the points from `starts[s]` up to `starts[s + 1]`.
            `boxsize`, `cell` and `pbc` may then have a first axis with one entry for each system.
    """

    __slots__ = ("_data", "_domain", "_leafsize", "_m")
    _core: _core.PointTree
    _data: Array
    _domain: Domain

    def __init__(
        self,
        data: Array,
        leafsize: int = 32,
        compact_nodes: bool = True,
        copy_data: bool = False,
        balanced_tree: bool = True,
        boxsize: Array | None = None,
        *,
        cell: Array | None = None,
        pbc: Array | None = None,
        starts: Array | None = None,
    ) -> None:
        space = space_of(data, "data") or NUMPY
        points = arguments.array_in(space, data, "data")
        points = space.cast(points, arguments.precision_for(space, points))
        self._build(
            space, space.copy(points) if copy_data else points, leafsize, boxsize, cell, pbc, starts
        )

    def _build(self, space: Space, data: Array, leafsize: int, *domain: Any) -> None:
        arguments.require_table(data, "data", 2, 3)
        self._m: int = data.shape[1]
        self._dtype = arguments.precision_for(space, data)
        self._leafsize = min(arguments.integer(leafsize, "leafsize", 1), _LARGEST_LEAF)
        changed = OPEN_SPACE.changed(data.shape[0], self._m, *domain)
        is_double = self._dtype == "float64"
        self._core = _core.point_tree(is_double, space.device, self._m, self._leafsize)
        self._update(space, data, changed, is_refit=False)

    def _update(self, space: Space, data: Array, domain: Domain, *, is_refit: bool) -> None:
        try:
            self._core.update(
                space.caller(), space.export(data), domain.starts, domain.packed, is_refit
            )
        except ValueError as error:
            is_about_data = str(error).startswith("point")
            raise ValueError(f"data: {error}" if is_about_data else str(error)) from None
        self._space, self._data, self._domain = space, data, domain

    def _new_data(self, data: Array) -> tuple[Space, Array]:
        space, points = arguments.taken(self._space, data, "data", self._dtype)
        arguments.require_table(points, "data", self._m)
        return space, points

    def rebuild(
        self,
        data: Array,
        *,
        boxsize: Array | None = None,
        cell: Array | None = None,
        pbc: Array | None = None,
        starts: Array | None = None,
    ) -> None:
        """Indexes any number of new points in the same memory. What is not given stays."""
        space, points = self._new_data(data)
        domain = self._domain.changed(points.shape[0], self._m, boxsize, cell, pbc, starts)
        self._update(space, points, domain, is_refit=False)

    def refit(
        self, data: Array, *, boxsize: Array | None = None, cell: Array | None = None
    ) -> None:
        """Moves the points, and keeps the tree's shape.

        It is faster than a rebuild and as exact, but queries slow down as the points mix.
        """
        space, points = self._new_data(data)
        if points.shape[0] != self.n:
            raise ValueError(f"data has {points.shape[0]} points, but the tree has {self.n}")
        domain = self._domain.changed(self.n, self._m, boxsize, cell, None, None)
        if (domain.cell is None) != (self._domain.cell is None):
            raise ValueError("a refit cannot add or remove the cell or boxsize: rebuild")
        self._update(space, points, domain, is_refit=True)

    @property
    def data(self) -> Array:
        """The points of the last build or refit. Changing them does not change the tree."""
        return self._space.wrap(self._data)

    @property
    def n(self) -> int:
        """The number of points."""
        return int(self._data.shape[0])

    @property
    def m(self) -> int:
        """The number of dimensions."""
        return self._m

    @property
    def leafsize(self) -> int:
        return self._leafsize

    @property
    def boxsize(self) -> Array | None:
        """The sides of the cell, with 0 for an open axis. None unless it lies along the axes."""
        return self._domain.boxsize()

    @property
    def cell(self) -> Array | None:
        return self._domain.cell

    @property
    def pbc(self) -> Array | None:
        return self._domain.pbc

    @property
    def starts(self) -> Array | None:
        return self._domain.starts

    def __repr__(self) -> str:
        return f"<PointTree of {self.n} points in {self._m}D, {self._dtype}, on {self._space}>"

    def _queries(self, x: Array | None, starts: Array | None) -> _Queries:
        if x is None:
            if starts is not None:
                raise ValueError("starts divides x, which is not given")
            return _Queries(self._space, None, None, (-1,))
        space, points, shape = arguments.vectors(self._space, x, self._dtype, self._m)
        systems = 1 if self._domain.starts is None else len(self._domain.starts) - 1
        if starts is not None:
            starts = checked_starts(starts, math.prod(shape))
        if systems != (1 if starts is None else len(starts) - 1):
            raise ValueError(f"starts must divide x into as many systems as the tree's {systems}")
        return _Queries(space, points, starts if systems > 1 else None, shape)

    def query(
        self,
        x: Array | None = None,
        k: int | Sequence[int] = 1,
        eps: float = 0,
        p: float = 2,
        distance_upper_bound: float = math.inf,
        workers: int = -1,
        *,
        exclude_self: bool = False,
        starts: Array | None = None,
    ) -> tuple[Array, Array]:
        """The distances and ids of the nearest neighbours, in order of distance and then of id.

        Rows are padded with infinity and `n`. For k = 1 the last axis is dropped.

        Args:
            x: (..., m). Without it, the tree's own points ask, which is faster.
            k: How many, or a list of the ranks wanted, from 1.
            eps, p: SciPy's. The answer is always exact, and p must be 2.
            distance_upper_bound: Only neighbours nearer than this are found.
            workers: The number of threads on the CPU, or -1 for all.
            exclude_self: Leaves id i out of row i.
            starts: For a batch, where each system's queries start.
        """
        arguments.require_euclidean(p, eps)
        bound = arguments.length(distance_upper_bound, "distance_upper_bound")
        ranks = None
        if isinstance(k, int) or np.ndim(k) == 0:
            most = arguments.integer(k, "k", 1)
        else:
            ranks = [arguments.integer(rank, "k", 1) - 1 for rank in k]
            most = max(ranks, default=0) + 1
        space, points, starts, shape = self._queries(x, starts)
        if ranks is not None or most > 1:
            shape = (*shape, most)
        distances, ids = space.run(
            self._core.nearest,
            (points, starts, most, bound, bool(exclude_self)),
            (shape, shape),
            arguments.threads_for(workers),
        )
        if ranks is not None:
            columns = space.upload(np.array(ranks, np.int32))
            distances, ids = space.compute(lambda _: (distances[..., columns], ids[..., columns]))
        if not shape and space is NUMPY:
            return distances.item(), ids.item()
        return space.wrap(distances), space.wrap(ids)

    def _radius(self, queries: _Queries, r: Any) -> float | Array:
        shape = (self.n,) if queries.points is None else queries.shape
        radius = arguments.per_row(queries.space, r, "r", self._dtype, shape)
        if isinstance(radius, float):
            return arguments.length(radius, "r")
        if not queries.space.compute(lambda _: bool((radius >= 0).all())):
            raise ValueError("r must be zero or more")
        return radius

    def _within(
        self,
        queries: _Queries,
        radius: float | Array,
        form: _Form,
        *,
        threads: int = 0,
        half: bool = False,
        most: int | None = None,
        extras: tuple[bool, bool, bool] = (False, False, False),
    ) -> list[Array]:
        space, points, starts, _ = queries
        radii = None
        if isinstance(radius, float):
            self._domain.require_within_reach(radius, "r")
        else:
            if self._domain.cell is not None and len(radius) > 0:
                self._domain.require_within_reach(float(space.download(radius).max()), "r")
            radius, radii = 0.0, space.export(space.copy(radius))
        shapes: list[Shape] = [(-1, 2)] if form is _Form.PAIRS else [(-1,), (-1,)]
        shapes += compress([(-1,), (-1, self._m), (-1, self._m)], extras)
        request = (points, starts, radius, radii, form, half, most, *extras)
        return space.run(self._core.within, request, shapes, threads)

    def neighbors(
        self,
        r: float | Array,
        x: Array | None = None,
        *,
        half: bool = False,
        max_neighbors: int | None = None,
        distances: bool = False,
        shifts: bool = False,
        displacements: bool = False,
        starts: Array | None = None,
    ) -> tuple[Array, ...]:
        """The points within `r` of each point, as `(offsets, ids)`.

        Row i is `ids[offsets[i]:offsets[i + 1]]`, in an order that repeats but is not sorted. In a
        cell it has every image in range.

        Args:
            r: One radius, or one for each row.
            x: (..., m). Without it, the tree's own points ask, and do not find themselves.
            half: Keeps only i < j, and one of each two opposite images of a point itself.
            max_neighbors: Keeps only the nearest so many of each row, sorted.
            distances, shifts, displacements: Each adds an array to the result, in this order.
                A displacement is `data[j] - data[i] + shift @ cell`.
            starts: For a batch, where each system's queries start.
        """
        queries = self._queries(x, starts)
        if max_neighbors is not None:
            max_neighbors = arguments.integer(max_neighbors, "max_neighbors", 0)
        results = self._within(
            queries,
            self._radius(queries, r),
            _Form.ROWS,
            half=bool(half),
            most=max_neighbors,
            extras=(bool(distances), bool(shifts), bool(displacements)),
        )
        return tuple(map(queries.space.wrap, results))

    def _for_each_id_once(self, space: Space, radius: float | Array) -> tuple[float | Array, bool]:
        """A radius that finds the same ids, and whether it may find several images of one."""
        domain = self._domain
        if domain.cell is None:
            return radius, False
        if isinstance(radius, float):
            return min(radius, domain.covering_radius), radius >= domain.one_image_radius
        repeats = space.compute(lambda _: bool((radius >= domain.one_image_radius).any()))
        return space.compute(lambda _: radius.clip(None, domain.covering_radius)), repeats

    def query_ball_point(
        self,
        x: Array,
        r: float | Array,
        p: float = 2,
        eps: float = 0,
        workers: int = -1,
        return_sorted: bool | None = None,
        return_length: bool = False,
        *,
        starts: Array | None = None,
    ) -> Any:
        """The ids within `r` of each point of `x`, as SciPy gives them. `neighbors` is far faster.

        One point gives a list, and several a NumPy array of lists. They are sorted unless
        `return_sorted` is False. `return_length` gives only their lengths, in the framework of `x`.
        """
        arguments.require_euclidean(p, eps)
        threads = arguments.threads_for(workers)
        if x is None:
            raise ValueError("x must be an array, not None")
        queries = self._queries(x, starts)
        space, shape = queries.space, queries.shape
        radius, repeats = self._for_each_id_once(space, self._radius(queries, r))

        if return_length and not repeats:
            (offsets,) = self._within(queries, radius, _Form.OFFSETS, threads=threads)
        else:
            results = self._within(queries, radius, _Form.ROWS, threads=threads)
            offsets, ids = map(space.download, results)
            if repeats or return_sorted is None or return_sorted:
                offsets, ids = _sorted_sets(offsets, ids)
            if not return_length:
                flat = ids.tolist()
                lists = (flat[begin:end] for begin, end in pairwise(offsets.tolist()))
                return np.fromiter(lists, object, len(offsets) - 1).reshape(shape)[()]
            offsets = space.upload(offsets)
        lengths = space.compute(lambda _: (offsets[1:] - offsets[:-1]).reshape(shape))
        return lengths[()] if space is NUMPY else space.wrap(lengths)

    def query_pairs(
        self,
        r: float,
        p: float = 2,
        eps: float = 0,
        output_type: Literal["set", "ndarray"] = "set",
    ) -> Any:
        """The pairs i < j that are at most `r` apart.

        They are a set of tuples, or with "ndarray" an array (pairs, 2) in the tree's framework.
        """
        arguments.require_euclidean(p, eps)
        if output_type not in ("set", "ndarray"):
            raise ValueError(f"output_type must be 'set' or 'ndarray', not {output_type!r}")
        queries = self._queries(None, None)
        space = queries.space
        radius, repeats = self._for_each_id_once(space, arguments.length(r, "r"))
        (pairs,) = self._within(queries, radius, _Form.PAIRS, half=True)
        if repeats:
            images = space.download(pairs)
            pairs = space.upload(np.unique(images[images[:, 0] != images[:, 1]], axis=0))
        if output_type == "ndarray":
            return space.wrap(pairs)
        return set(zip(*space.download(pairs).T.tolist(), strict=True))

    def cluster(self, eps: float, min_points: int = 1) -> Array:
        """A label for each point: friends-of-friends, or with more `min_points`, DBSCAN.

        A core point has `min_points` within `eps`, counting itself. Labels run from 0 in the order
        of each group's lowest id, and noise has -1.
        """
        space = self._space
        request = arguments.length(eps, "eps"), arguments.integer(min_points, "min_points", 1)
        self._domain.require_within_reach(request[0], "eps")
        return space.wrap(*space.run(self._core.cluster, request, [(-1,)]))

    def _inputs(self) -> dict[str, Any]:
        (points,) = self._core.contents(self._space.caller())
        data = np.ascontiguousarray(NUMPY.shaped(points, (-1, 3))[:, : self._m])
        domain = {"cell": self.cell, "pbc": self.pbc, "starts": self.starts}
        return {"data": data, "leafsize": self._leafsize, **domain}

    def _build_in(self, space: Space, inputs: dict[str, Any]) -> None:
        domain = (None, inputs["cell"], inputs["pbc"], inputs["starts"])
        self._build(space, space.upload(inputs["data"]), inputs["leafsize"], *domain)
