"""Trees from files."""

import os
from typing import Any

import numpy as np

from . import _arguments as arguments
from . import _core
from ._frameworks import space_of
from ._mesh import MeshTree
from ._points import PointTree
from ._spaces import NUMPY, Array, dtype_name


def load(
    path: str | os.PathLike[str], *, frame: int = 0, dtype: Any = None, like: Array | None = None
) -> Any:
    """A `MeshTree` if the file has triangles, and else a `PointTree` in the file's cell.

    Args:
        path: A .mtree, a mesh (.obj, .ply, .stl, .gltf, .glb), particles (.xyz, .extxyz, LAMMPS
            data and dumps) or a table (.csv, .tsv, .txt, .npy).
        frame: Of a trajectory, from 0, or from the end if negative.
        dtype: float32 or float64. By default that of `like`, or of a .mtree, or else float64.
        like: An array whose framework and device the tree takes. By default NumPy's.
    """
    space = NUMPY if like is None else space_of(like, "like")
    if space is None:
        raise ValueError(f"like must be an array, not {type(like).__name__}")
    if dtype is not None:
        dtype = _precision_named(dtype)
    elif like is not None:
        dtype = arguments.precision_for(space, like)
    frame = arguments.integer(frame, "frame", -arguments.MAX_COUNT)
    os.stat(path)  # For Python's own errors, such as FileNotFoundError.

    results, m, is_mesh, leafsize = _core.read(path, frame)
    points, faces, starts, cells = (
        NUMPY.shaped(result, (-1, width))
        for result, width in zip(results, (m, 3, 1, m * m + m), strict=True)
    )
    with np.errstate(over="ignore"):  # The build names a point that is too large.
        points = points.astype(dtype or points.dtype, copy=False)
    if is_mesh:
        mesh = MeshTree.__new__(MeshTree)
        mesh._build_in(space, {"vertices": points, "faces": faces})
        return mesh

    inputs = {"data": points, "leafsize": leafsize or 32, "cell": None, "pbc": None}
    inputs["starts"] = starts.ravel() if len(starts) > 0 else None
    if len(cells) > 0:
        cells = cells[0] if (cells == cells[0]).all() else cells
        inputs["cell"] = cells[..., : m * m].reshape(*cells.shape[:-1], m, m)
        inputs["pbc"] = cells[..., m * m :]
    tree = PointTree.__new__(PointTree)
    tree._build_in(space, inputs)
    return tree


def _precision_named(dtype: Any) -> str:
    try:
        name: str = np.dtype(dtype).name
    except TypeError:
        name = dtype_name(dtype)
    if name not in ("float32", "float64"):
        raise ValueError(f"dtype must be float32 or float64, not {name}")
    return name
