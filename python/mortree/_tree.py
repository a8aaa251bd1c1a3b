"""What trees of points and of triangles share."""

import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from . import _core, _precision
from ._frameworks import space_named
from ._spaces import HOST, NUMPY, Array, Caller, Result, Space
from ._tracing import uncompiled

_PICKLE_FORMAT = 1
_UNKNOWN = object()

_Copy: TypeAlias = Callable[[Caller], list[Result]]


@dataclass(slots=True)
class State:
    """All that a refit or rebuild can change. It is swapped by the compiled tree, in one step."""

    space: Space
    dtype: str
    count: int
    layout: Any
    """The Domain of points, or the number of a mesh's vertices."""
    kept: dict[str, Any]
    """What was derived from the tree since the change."""


class Tree:
    __slots__ = ("__weakref__", "_core", "_m")
    _core: _core.AnyTree
    _m: int

    def __len__(self) -> int:
        """The number of points or triangles."""
        state: State = self._core.state
        return state.count

    @uncompiled
    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a .mtree file, whole or not at all. C++ and the command read it too."""
        self._core.save(self._core.state.space.caller(), os.fspath(path))

    def _built(self, state: State, *arrays: Array) -> Any:
        """A new compiled tree, from arrays like those of a snapshot."""
        raise NotImplementedError

    def _snapshot(self) -> tuple[State, list[Array]]:
        """The state, and copies of the points or of the vertices and faces, from one moment."""
        space = self._core.state.space
        results, state = self._core.snapshot(space.caller())
        arrays = [space.shaped(result, (-1, self._m)) for result in results]
        return replace(state, space=space, kept={}), arrays

    def _answering(self, x: Array) -> tuple[Any, State]:
        """The compiled tree that answers for these points, and its state.

        That is a copy in float64 if the tree is in float32 and lies far from the origin, where
        rounding the points would change the answer.
        """
        core = self._core
        state: State = core.state
        if state.dtype == "float32" and _precision.outdoes_float32(getattr(x, "dtype", None)):
            wide = state.kept.get("in float64", _UNKNOWN)
            if wide is _UNKNOWN:
                wide = state.kept["in float64"] = self._in_float64_if_off_center(state.space)
            if wide is not None:
                return wide, wide.state
        return core, state

    def _in_float64_if_off_center(self, space: Space) -> Any:
        if not _precision.can_hold_float64(space):
            return None
        if not _precision.is_off_center(space, *space.run(self._core.sample, (), [(-1, 3)])):
            return None
        state, (points, *rest) = self._snapshot()
        state.dtype = "float64"
        return self._built(state, state.space.cast(points, "float64"), *rest)

    def _attribute(self, name: str, copy: _Copy) -> Array:
        """One of the tree's own arrays. Only NumPy can protect a copy, so only its are kept."""
        # Taken first, so that what is read during another thread's change is not kept past it.
        state: State = self._core.state
        if (known := state.kept.get(name)) is not None:
            return known
        (array,) = state.space.run(copy, (), [(-1, self._m)])
        if state.space is NUMPY:
            array.flags.writeable = False
            state.kept[name] = array
        return state.space.wrap(array)

    def _inputs(self, state: State, *arrays: Array) -> dict[str, Any]:
        """What `_build_in` needs, from a snapshot on the host."""
        raise NotImplementedError

    def _build_in(self, space: Space, inputs: dict[str, Any]) -> None:
        raise NotImplementedError

    # A pickle holds the inputs and not the nodes, so that any release can open it.

    def __getstate__(self) -> dict[str, Any]:
        state, arrays = self._snapshot()
        return {
            "format": _PICKLE_FORMAT,
            "framework": state.space.framework,
            "device": state.space.device,
            "inputs": self._inputs(state, *map(state.space.download, arrays)),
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
