"""What keeps a call out of a framework's trace.

A tracer cannot see into the compiled module. It would take a result for a constant, and give that
for every later input.
"""

import importlib
import sys
from collections.abc import Callable
from functools import wraps
from typing import Any, NoReturn, ParamSpec, TypeVar

import numpy as np

from . import _core

_Parameters = ParamSpec("_Parameters")
_Returned = TypeVar("_Returned")

TORCH_TRACERS = "make_fx, jit.trace, fx, export and torch.func"
JAX_TRACERS = "jit, grad and vmap"


def refuse(what: str, tracers: str) -> NoReturn:
    raise ValueError(f"{what} is being traced: call mortree outside {tracers}")


def _is_within_compile() -> bool:
    """Switching the compiler off takes microseconds, which other calls are spared."""
    compiler = getattr(sys.modules["torch"], "compiler", None)
    is_compiling = getattr(compiler, "is_dynamo_compiling", bool)  # From PyTorch 2.3 on.
    # Between its graphs, the compiler waits for more through a hook on Python's frames.
    return is_compiling() or _core.has_frame_hook()


def uncompiled(method: Callable[_Parameters, _Returned]) -> Callable[_Parameters, _Returned]:
    """Makes `torch.compile` break its graph at the method, and run it as it is.

    It would otherwise compile the package's own code, with an imitation of NumPy.
    """
    disabled: Callable[_Parameters, _Returned] | None = None

    def call(*arguments: _Parameters.args, **options: _Parameters.kwargs) -> _Returned:
        nonlocal disabled
        if "torch._dynamo" not in sys.modules or not _is_within_compile():
            return method(*arguments, **options)
        if disabled is None:
            disabled = sys.modules["torch._dynamo"].disable(method)
        return disabled(*arguments, **options)

    # The compiler counts its attempts by code object, and warns of too many.
    call.__code__ = call.__code__.replace(co_name=method.__name__)
    return wraps(method)(call)


def torch_check(torch: Any) -> Callable[[], None]:
    """A function that raises if PyTorch is recording this thread's operations."""
    is_jit_tracing = getattr(torch._C, "_is_tracing", bool)  # TorchScript is on its way out.
    # Asking for the mode of make_fx is slow, and it always brings a mode of this kind too.
    has_function_mode = torch._C._is_torch_function_mode_enabled

    def is_fx_tracing() -> bool:
        proxies = sys.modules.get("torch.fx.experimental.proxy_tensor")
        if proxies is None:
            return False
        # The first is from PyTorch 2.5 on, and also knows the tracing that precedes dispatch.
        mode = getattr(proxies, "get_proxy_mode", None) or proxies.get_innermost_proxy_mode
        return mode() is not None

    def check() -> None:
        if is_jit_tracing() or (has_function_mode() and is_fx_tracing()):
            refuse("the call", TORCH_TRACERS)

    return check


def jax_check(jax: Any) -> Callable[[], None]:
    """A function that raises if JAX is staging this thread's operations, as `jit` and `scan` do."""
    innermost = getattr(importlib.import_module("jax.extend.core"), "find_top_trace", None)

    def check() -> None:
        if innermost is not None and type(innermost(())).__name__ == "EvalTrace":
            return
        # Under grad and vmap, arrays that are not traced stay as they are, and so may be used.
        if isinstance(jax.device_put(np.float32(0)), jax.core.Tracer):
            refuse("the call", JAX_TRACERS)

    return check
