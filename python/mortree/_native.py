"""The spaces in which a call is part of a framework's graph, and which calls need one.

A plain space takes the values of its arrays. A *native* one keeps them as they are, with their
gradients and tracers, and runs each search as an operator of the framework.
"""

import importlib
import sys
from collections.abc import Sequence
from typing import Any

from ._operators import Call
from ._spaces import Array, Space


class NativeSpace(Space):
    is_native = True
    is_traced: bool
    """False if the arrays have values, and only gradients are wanted."""

    def adopt(self, value: Any, name: str, dtype: str | None) -> Array:
        """As an array of this framework on this device."""
        raise NotImplementedError

    def subject_of(self, tree: Any) -> Any:
        """What a traced operator names a tree by."""
        raise NotImplementedError

    def has_gradient(self, *arrays: Array | None) -> bool:
        raise NotImplementedError

    def attach(self, value: Array, expression: Array) -> Array:
        """`value`, with the derivatives of an `expression` that equals it but for rounding."""
        raise NotImplementedError

    def take(self, array: Array, ids: Array) -> Array:
        """`array[ids]`, for ids that are in range."""
        return array[ids]

    def is_ready(self, value: Any, dtype: str) -> bool:
        return False

    def unwrap(self, value: Any) -> Array:
        return value


def run_plainly(plain: Space, call: Call, subject: Any, threads: int = 0) -> list[Array]:
    """From arrays that have values, to arrays that have no gradient."""
    arrays = [None if array is None else plain.unwrap(array) for array in call.arrays]
    results = plain.operate(call._replace(arrays=arrays), subject, threads)
    return list(map(plain.wrap, results))


_finders: dict[str, Any] = {}


def _finder(framework: str) -> Any:
    if framework not in _finders:
        _finders[framework] = importlib.import_module(f"mortree._{framework}_spaces").space_for
    return _finders[framework]


_frameworks: dict[type, str] = {type(None): "", float: ""}


def _framework_of(value: Any) -> str:
    names = [("torch", "Tensor"), ("jax", "Array")]
    known = [
        name for name, kind in names if isinstance(value, getattr(sys.modules.get(name), kind, ()))
    ]
    return _frameworks.setdefault(type(value), known[0] if known else "")


def native_space(values: Sequence[Any], home: Space | None = None) -> NativeSpace | None:
    """None if a call on these values can be plain. `home` is that of its tree, if it has one."""
    framework = ""
    for value in values:
        known = _frameworks.get(type(value))
        framework = framework or (_framework_of(value) if known is None else known)
    if not framework and home is not None and home.framework in ("torch", "jax"):
        framework = home.framework
    return _finder(framework)(values, home) if framework else None
