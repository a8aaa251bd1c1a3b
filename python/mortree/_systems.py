"""Points with their cells and systems, as the calls with no tree take them.

Arrays on a GPU are only checked there, by the search, so that nothing here waits for one.
"""

from typing import Any, NamedTuple

import numpy as np

from . import _arguments as arguments
from . import _precision
from ._frameworks import space_of
from ._native import native_space
from ._spaces import HOST, NUMPY, Array, Space, dtype_name


def first_points(value: Any, name: str, *others: Any) -> tuple[Space, Array]:
    """Where a call runs, and its points, in the precision that a tree would give them."""
    native = native_space((value, *others))
    if native is None:
        space, given = arguments.first(value, name)
    else:
        space, given = native, native.adopt(value, name, None)
    dtype = arguments.precision_for(space, given)
    if dtype_name(given.dtype) == dtype:
        return space, given
    return space, space.cast(given, dtype) if native else _precision.exactly(space, given, name)


def small_array(space: Space, value: Any, name: str, dtype: str | None = None) -> Array:
    """As an array of the call. Unlike points, it may come from the host."""
    if space.device != HOST and not _is_on_gpu(value, name):
        if not getattr(value, "requires_grad", False):
            value = arguments.host_array(value, name)
            return space.upload(value if dtype is None else value.astype(dtype))
        value = value.to(device=space.device)
    return arguments.array_in(space, value, name, dtype)


def _is_on_gpu(value: Any, name: str) -> bool:
    is_cuda = getattr(value, "is_cuda", None)
    return (space_of(value, name) or NUMPY).device != HOST if is_cuda is None else bool(is_cuda)


def integers(space: Space, value: Any, name: str, length: int | None = None) -> Array:
    if not space.has_64_bits() and isinstance(value, (np.ndarray, list, tuple)):
        value = arguments.host_array(value, name)
        if (value > arguments.MAX_COUNT).any() or (value < -arguments.MAX_COUNT).any():
            raise ValueError(f"{name} has a value that JAX would wrap round to 32 bits")
    array = small_array(space, value, name)
    arguments.require_integers(array, name)
    if array.ndim != 1 or (length is not None and array.shape[0] != length):
        wanted = "(systems + 1,)" if length is None else (length,)
        raise ValueError(f"{name} must have the shape {wanted}, not {tuple(array.shape)}")
    if dtype_name(array.dtype) in ("int32", "int64"):
        return array
    return space.cast(array, "int64" if space.has_64_bits() else "int32")


class Systems(NamedTuple):
    points: Array
    cell: Array
    starts: Array
    batch: Array
    """These three may be None."""
    arrays: tuple[Array | None, ...]
    sizes: tuple[int, int]
    """These two are what SystemOperands in packed_systems.hpp reads."""

    def cells_of(self, space: Any, ids: Array) -> Array:
        """The cell of each of these points, or the one of all."""
        cell, clouds = self.cell, self.sizes[1]
        if cell.ndim == 2 or cell.shape[0] == 1:
            return cell.reshape(cell.shape[-2:])
        if self.points.shape[0] == 0:
            return cell.sum(0)  # Any will do for padding, which has no shift.
        if self.batch is not None:
            system = space.take(self.batch, ids)
        elif self.starts is not None:
            own = space.cast(ids, dtype_name(self.starts.dtype))
            system = space.xp.searchsorted(self.starts[1:], own, side="right")
        else:
            system = ids // (self.points.shape[0] // clouds)
        return space.take(cell, system.clip(0, cell.shape[0] - 1))


def systems_of(
    space: Space, points: Array, cell: Any, pbc: Any, starts: Any, batch: Any, clouds: int = 1
) -> Systems:
    """`points` is (n, m), and is so many `clouds` of one size."""
    n, m = points.shape
    count: int | None = clouds
    if starts is not None and batch is not None:
        raise ValueError("give starts or batch, not both")
    if starts is not None:
        starts = integers(space, starts, "starts")
        count = starts.shape[0] - 1
        if starts.shape[0] < 2:
            raise ValueError("starts must have one more entry than there are systems")
    if batch is not None:
        batch, count = integers(space, batch, "batch", n), None

    flags, axes = (None, 2**m - 1) if pbc is None else _periodic_axes(space, pbc, m)
    vectors = None
    if cell is None and pbc is not None and (flags is not None or axes != 0):
        raise ValueError("pbc needs a cell")
    if cell is not None:
        cell = small_array(space, cell, "cell", dtype_name(points.dtype))
        if cell.ndim > 3 or tuple(cell.shape[-2:]) != (m, m):
            wanted = f"({m}, {m}) or (systems, {m}, {m})"
            raise ValueError(f"cell must have the shape {wanted}, not {tuple(cell.shape)}")
        vectors = space.reshaped(cell, (cell.shape[0] if cell.ndim == 3 else 1, m * m))
        for name, table in (("cell", vectors), ("pbc", flags)):
            rows = 1 if table is None else table.shape[0]
            count = rows if count is None and rows > 1 else count
            if rows != 1 and (count is None or rows != count):
                raise ValueError(f"{name} is for {rows} systems, but there are {count or 'some'}")
    return Systems(
        points, cell, starts, batch, (points, vectors, flags, starts, batch), (axes, clouds)
    )


def _periodic_axes(space: Space, pbc: Any, m: int) -> tuple[Array | None, int]:
    """A table of flags, or else a bit for each axis, which needs no copy to a GPU."""
    is_on_host = isinstance(pbc, (bool, int, list, tuple, np.ndarray, np.bool_))
    flags = (
        arguments.host_array(pbc, "pbc") if is_on_host else small_array(space, pbc, "pbc", "bool")
    )
    if flags.ndim > 2 or tuple(flags.shape[-1:]) not in ((), (m,)):
        wanted = f"be one value, or have the shape ({m},) or (systems, {m})"
        raise ValueError(f"pbc must {wanted}, not {tuple(flags.shape)}")
    if is_on_host and (flags.ndim < 2 or not flags.any()):
        each = np.broadcast_to(flags if flags.ndim < 2 else False, m)
        return None, sum(1 << axis for axis in range(m) if each[axis])
    flags = space.upload(flags.astype(bool)) if is_on_host else flags
    return arguments.as_rows(space, flags, tuple(flags.shape[:-1]) or (1,), m), 0
