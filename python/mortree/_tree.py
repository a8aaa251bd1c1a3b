"""What trees of points and of triangles share."""

import os
import warnings
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from . import _core
from ._frameworks import space_named
from ._spaces import HOST, NUMPY, Array, Caller, Result, Space

_PICKLE_FORMAT = 1

_Copy: TypeAlias = Callable[[Caller], list[Result]]


class Tree:
    __slots__ = ("__weakref__", "_core", "_count", "_dtype", "_shown", "_space")
    _core: _core.AnyTree
    _count: int
    _dtype: str
    _shown: dict[str, Array]
    """The attributes that were read since the last change, which puts a new dict here."""
    _space: Space

    def __len__(self) -> int:
        """The number of points or triangles."""
        return self._count

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a .mtree file, whole or not at all. C++ and the command read it too."""
        try:
            self._core.save(self._space.caller(), path)
        except RuntimeError as error:
            if "cannot write" not in str(error):
                raise
            raise OSError(str(error)) from None

    def _attribute(self, name: str, copy: _Copy, width: int) -> Array:
        """One of the tree's own arrays. Only NumPy can protect a copy, so only its are kept."""
        # Taken first, so that what is read during another thread's change is not kept past it.
        shown, space = self._shown, self._space
        if name in shown:
            return shown[name]
        (array,) = space.run(copy, (), [(-1, width)])
        if space is NUMPY:
            array.flags.writeable = False
            shown[name] = array
        return space.wrap(array)

    def _on_host(self, copy: _Copy, width: int) -> Array:
        space = self._space
        return space.download(*space.run(copy, (), [(-1, width)]))

    def _inputs(self) -> dict[str, Any]:
        """The constructor's arguments for the tree as it now is, as NumPy arrays and numbers."""
        raise NotImplementedError

    def _build_in(self, space: Space, inputs: dict[str, Any]) -> None:
        raise NotImplementedError

    # A pickle holds the inputs and not the nodes, so that any release can open it.

    def __getstate__(self) -> dict[str, Any]:
        return {
            "format": _PICKLE_FORMAT,
            "framework": self._space.framework,
            "device": self._space.device,
            "inputs": self._inputs(),
            "attributes": getattr(self, "__dict__", {}),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format"] > _PICKLE_FORMAT:
            raise ValueError("this pickle needs a newer mortree")
        self._build_in(_space_or_numpy(state["framework"], state["device"]), state["inputs"])
        if state["attributes"]:
            self.__dict__.update(state["attributes"])


def _space_or_numpy(framework: str, device: int) -> Space:
    reason = "there is no GPU that mortree can use"
    if device == HOST or _core.cuda_available():
        try:
            space = space_named(framework, device)
            space.upload(np.zeros(1, np.float32))
        except (ImportError, RuntimeError, AssertionError) as error:  # PyTorch asserts.
            reason = str(error)
        else:
            return space
    warnings.warn(f"a tree of {framework} is opened with NumPy: {reason}", stacklevel=3)
    return NUMPY
