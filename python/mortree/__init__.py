"""Exact spatial searches on the CPU and on NVIDIA GPUs, for NumPy, PyTorch, CuPy and JAX."""

from . import _core
from ._files import load
from ._mesh import MeshTree
from ._points import PointTree
from ._results import Closest, Hits, Neighbors

__all__ = ["Closest", "Hits", "MeshTree", "Neighbors", "PointTree", "cuda_available", "load"]
__version__: str = _core.version


def cuda_available() -> bool:
    """Whether this build has the GPU back end, and finds a GPU."""
    return _core.cuda_available()


# Pickles name a class by its module, and the private ones may move.
for _public in (Closest, Hits, MeshTree, Neighbors, PointTree):
    _public.__module__ = __name__
