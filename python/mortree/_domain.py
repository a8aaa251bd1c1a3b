"""The cells and systems of a tree of points. They are small, so they are kept on the host."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ._arguments import host_array, require_integers
from ._spaces import Array

_MOST_STEPS, _MOST_IMAGES = 500, 2**20


def checked_starts(value: Any, count: int) -> Array:
    starts = host_array(value, "starts")
    require_integers(starts, "starts")
    if starts.ndim != 1 or len(starts) < 2:
        raise ValueError(f"starts must have the shape (systems + 1,), not {starts.shape}")
    if starts[0] != 0 or starts[-1] != count or (starts[1:] < starts[:-1]).any():
        raise ValueError(f"starts must rise from 0 to the number of points, {count}")
    return _frozen(starts, np.int32)


def _frozen(array: Array, dtype: type) -> Array:
    own: Array = np.array(array, dtype, order="C")
    own.flags.writeable = False
    return own


def _per_axis(value: Any, name: str, m: int) -> Array:
    array = host_array(value, name)
    if array.ndim > 2 or array.shape[-1:] not in ((), (1,), (m,)):
        raise ValueError(
            f"{name} must be one value, or have the shape ({m},) or (systems, {m}), "
            f"not {array.shape}"
        )
    each = np.empty((*array.shape[:-1], m), array.dtype)
    each[...] = array
    return each


@dataclass(frozen=True, eq=False)
class Domain:
    cell: Array = None
    """(m, m) or (systems, m, m), with the vectors as rows."""
    pbc: Array = None
    """(m,) or (systems, m)."""
    starts: Array = None
    given_pbc: Array = None
    """The caller's own, which a new cell keeps. `pbc` also has the open sides of a boxsize.

    One that has no periodic axis removes the cell, and is not kept.
    """

    def changed(self, n: int, m: int, boxsize: Any, cell: Any, pbc: Any, starts: Any) -> "Domain":
        """For n points in m dimensions. What is None stays as it is."""
        if boxsize is cell is pbc is starts is None and (
            self.starts is None or self.starts[-1] == n
        ):
            return self
        starts = self.starts if starts is None else starts
        starts = None if starts is None else checked_starts(starts, n)
        given_pbc = self.given_pbc if pbc is None else _per_axis(pbc, "pbc", m).astype(bool)
        pbc = self.pbc if boxsize is cell is pbc is None else given_pbc
        kept_pbc = given_pbc if given_pbc is not None and given_pbc.any() else None

        name = "cell" if boxsize is None else "boxsize"
        if boxsize is not None and cell is not None:
            raise ValueError("give boxsize or cell, not both")
        if boxsize is not None:
            sides = _per_axis(boxsize, "boxsize", m).astype(np.float64)
            if not (sides >= 0).all():
                raise ValueError("boxsize must be zero or more")
            sides[np.isinf(sides)] = 0
            cell = sides[..., None] * np.eye(m)
        elif cell is not None:
            cell = host_array(cell, "cell")
            if cell.ndim > 3 or cell.shape[-2:] != (m, m):
                raise ValueError(
                    f"cell must have the shape ({m}, {m}) or (systems, {m}, {m}), not {cell.shape}"
                )
        else:
            cell = self.cell
        if cell is None:
            if pbc is not None and pbc.any():
                raise ValueError("pbc needs a cell or a boxsize")
            return Domain(starts=starts, given_pbc=kept_pbc)

        pbc = np.ones(m, bool) if pbc is None else pbc
        systems = 1 if starts is None else len(starts) - 1
        for what, given in ((name, cell.shape[:-2]), ("pbc", pbc.shape[:-1])):
            if given not in ((), (1,), (systems,)):
                raise ValueError(f"{what} is for {given[0]} systems, but there are {systems}")
        if boxsize is not None:
            pbc = pbc & (sides > 0)
        if not pbc.any():
            return Domain(starts=starts, given_pbc=kept_pbc)
        return Domain(_frozen(cell, np.float64), _frozen(pbc, np.bool_), starts, kept_pbc)

    def pbc_for(self, cell: Any) -> bool | None:
        """What stands for no `pbc` beside a new cell: one of zeros leaves an open tree open."""
        return False if self.cell is None and not host_array(cell, "cell").any() else None

    @cached_property
    def packed(self) -> Array:
        """For the compiled module: a row for each cell, with its vectors and then its flags."""
        if self.cell is None:
            return None
        m = self.cell.shape[-1]
        cells, flags = self.cell.reshape(-1, m * m), self.pbc.reshape(-1, m)
        packed = np.empty((max(len(cells), len(flags)), m * m + m))
        packed[:, : m * m], packed[:, m * m :] = cells, flags
        return packed

    @cached_property
    def _periodic_vectors(self) -> Array:
        return np.where(self.pbc[..., None], self.cell, 0)

    @cached_property
    def _cells_per_length(self) -> Array:
        """One over the height along each periodic axis."""
        return np.linalg.norm(np.linalg.pinv(self._periodic_vectors), axis=-2)

    def require_within_reach(self, radius: float, name: str) -> None:
        """The library keeps this error in the tree, where another thread's call could take it."""
        if self.cell is None or radius < self.one_image_radius:
            return
        steps = min(radius, 1e200) * self._cells_per_length
        images = np.where(self.pbc, 2 * steps.clip(None, _MOST_STEPS) + 3, 1).prod(axis=-1)
        if steps.max() > _MOST_STEPS or images.max() > _MOST_IMAGES:
            raise ValueError(
                f"{name} = {radius} reaches too many images of the cell: the limits are "
                f"{_MOST_STEPS} cells each way and {_MOST_IMAGES} in all"
            )

    @cached_property
    def one_image_radius(self) -> float:
        """A smaller ball holds no point twice."""
        if self.cell is None:
            return np.inf
        return float(0.49 / self._cells_per_length.max())

    @cached_property
    def covering_radius(self) -> float:
        """A ball of this radius holds every point, wherever it is."""
        if self.cell is None or not self.pbc.all():
            return np.inf
        return float(0.51 * np.linalg.norm(self.cell, axis=(-2, -1)).max())

    def boxsize(self) -> Array:
        """None unless the cell is along the axes."""
        if self.cell is None:
            return None
        vectors = self._periodic_vectors
        sides = np.diagonal(vectors, axis1=-2, axis2=-1)
        return np.abs(sides) if np.count_nonzero(vectors) == np.count_nonzero(sides) else None


OPEN_SPACE = Domain()
