"""JAX's native space, whose operators are calls through XLA's foreign function interface."""

import importlib
import weakref
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np

from . import _arguments as arguments
from . import _core, _extended, _tracing
from ._frameworks import space_of
from ._native import NativeSpace, run_plainly
from ._operators import Call
from ._spaces import HOST, Array, Space, dtype_name

jax = importlib.import_module("jax")
jnp = importlib.import_module("jax.numpy")
_is_staging = _tracing.jax_staging(jax)
_shared: dict[int, _core.AnyTree] = {}
"""The compiled trees that XLA can find, by handle."""


@jax.custom_jvp  # type: ignore[untyped-decorator]
def _attach(value: Array, _: Array) -> Array:
    return value


_attach.defjvp(lambda primals, tangents: (_attach(*primals), tangents[1]))


def _finish_queued_work() -> None:
    """XLA may not have started the queries whose results JAX has already handed out."""
    for platform in {"cpu", jax.default_backend()}:
        for array in jax.live_arrays(platform):
            with suppress(RuntimeError):  # Whoever reads the array hears of its failure.
                array.block_until_ready()


def _share(handle: int, core: _core.AnyTree | None) -> None:
    """Waits for the queries of a tree that is about to change, and names its compiled tree."""
    if handle in _shared:
        _finish_queued_work()
    _core.share_with_xla(handle, core)
    _shared.pop(handle, None)
    if core is not None:
        _shared[handle] = core


class _JaxTraced(NativeSpace):
    framework = "jax"
    xp = jnp
    is_traced = True

    def has_64_bits(self) -> bool:
        return bool(jax.config.jax_enable_x64)

    def adopt(self, value: Any, name: str, dtype: str | None) -> Array:
        if not isinstance(value, jax.Array):
            if (given := space_of(value, name)) is not None and given.device != HOST:
                raise ValueError(f"{name} is from {given.framework}, and the rest jax")
            value = self.upload(arguments.host_array(value, name))
        arguments.require_reals(value, name)
        return value if dtype is None else self.cast(value, dtype)

    def upload(self, array: Array) -> Array:
        return jnp.asarray(array)

    def cast(self, array: Array, dtype: str) -> Array:
        self.require(dtype)
        return array if dtype_name(array.dtype) == dtype else array.astype(dtype)

    def subject_of(self, tree: Any) -> Any:
        handle = tree._registered()
        if handle not in _shared:
            _share(handle, tree._core)
            tree._on_change = _share
            weakref.finalize(tree, _share, handle, None).atexit = False
        return handle

    def operate(self, call: Call, subject: Any = None, threads: int = 0) -> list[Array]:
        arrays = [None if each is None else jax.lax.stop_gradient(each) for each in call.arrays]
        call = call._replace(arrays=arrays)
        if -1 in call.shape:
            return _run_on_values(call)
        kinds = call.typed_kinds("int64" if self.has_64_bits() else "int32")
        results = [jax.ShapeDtypeStruct(shape, dtype) for shape, dtype in kinds]
        operands, given = call.given()
        settings = [subject or 0, len(arrays), given, self.has_64_bits(), *call.numbers()]
        run = jax.ffi.ffi_call("mortree", results, vmap_method="sequential")
        return list(run(*operands, name=call.name, settings=np.array(settings, np.float64)))

    def has_gradient(self, *arrays: Array | None) -> bool:
        # A staged function may be differentiated later. If it is not, XLA drops the expression.
        return any(isinstance(array, jax.core.Tracer) for array in arrays)

    def attach(self, value: Array, expression: Array) -> Array:
        return _attach(value, expression)


def _run_on_values(call: Call) -> list[Array]:
    """For results of an unknown length. Outside `jit` and `vmap`, the arrays have values."""
    if _is_staging() or any(isinstance(array, jax.core.Tracer) for array in call.arrays):
        raise ValueError("under jit and vmap, neighbor_list needs a capacity")
    plain = space_of(call.arrays[0], "positions")
    assert plain is not None
    return run_plainly(plain, call, None)


@cache
def _space() -> NativeSpace:
    if not hasattr(jax, "ffi"):
        raise ImportError("tracing a call of mortree needs JAX 0.5 or later")
    jax.ffi.register_ffi_target("mortree", _core.xla_handler(False), platform="cpu")
    jax.ffi.register_ffi_target("mortree", _core.xla_handler(True), platform="CUDA")
    _extended.register_with_frameworks()
    return _JaxTraced()


def space_for(values: Sequence[Any], _: Space | None) -> NativeSpace | None:
    """XLA decides the device of a traced call."""
    is_traced = any(isinstance(value, jax.core.Tracer) for value in values) or _is_staging()
    return _space() if is_traced else None
