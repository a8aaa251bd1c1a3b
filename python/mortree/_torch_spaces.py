"""PyTorch's native spaces: one that gives gradients, and one that a tracer can record as well."""

import importlib
from collections.abc import Sequence
from functools import cache
from typing import Any

from . import _arguments as arguments
from . import _tracing
from ._frameworks import space_named, space_of
from ._native import NativeSpace, run_plainly
from ._operators import Call
from ._spaces import HOST, Array, Space, dtype_name

torch = importlib.import_module("torch")
_forward_ad = importlib.import_module("torch.autograd.forward_ad")
_is_transformed = torch._C._functorch.is_functorch_wrapped_tensor
_is_recording = _tracing.torch_recording(torch)
_PLAIN_TYPES = (torch.Tensor, torch.nn.Parameter)


class _TorchGradients(NativeSpace):
    framework = "torch"
    xp = torch
    is_traced = False

    def __init__(self, device: int) -> None:
        super().__init__(device)
        self.place = torch.device("cpu") if device == HOST else torch.device("cuda", device)

    def adopt(self, value: Any, name: str, dtype: str | None) -> Array:
        if not isinstance(value, torch.Tensor):
            if (given := space_of(value, name)) is not None:
                arguments.require_same_device(given, self, name)
            value = self.upload(arguments.host_array(value, name))
        elif value.device != self.place:
            raise ValueError(f"{name} is on {value.device}, but the rest are on {self}")
        elif value.layout is not torch.strided:
            raise ValueError(f"{name} must be a dense tensor")
        arguments.require_reals(value, name)
        return value if dtype is None else self.cast(value, dtype)

    def upload(self, array: Array) -> Array:
        return torch.tensor(array.copy(), device=self.place)

    def cast(self, array: Array, dtype: str) -> Array:
        return array if dtype_name(array.dtype) == dtype else array.to(getattr(torch, dtype))

    def operate(self, call: Call, subject: Any = None, threads: int = 0) -> list[Array]:
        return run_plainly(space_named("torch", self.device), call, subject, threads)

    def has_gradient(self, *arrays: Array | None) -> bool:
        tensors = [array for array in arrays if array is not None]
        if _forward_ad._current_level >= 0 or any(map(_is_transformed, tensors)):
            return len(tensors) > 0
        return torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors)

    def attach(self, value: Array, expression: Array) -> Array:
        return value + (expression - expression.detach())

    def take(self, array: Array, ids: Array) -> Array:
        # Its gradient is one pass of atomic sums, where that of indexing sorts the ids.
        if ids.ndim == 1:
            return array.index_select(0, ids)
        return array.index_select(0, ids.flatten()).reshape((*ids.shape, *array.shape[1:]))


class _TorchTraced(_TorchGradients):
    is_traced = True

    def subject_of(self, tree: Any) -> Any:
        return torch.tensor(tree._registered(), device="cpu")

    def operate(self, call: Call, subject: Any = None, threads: int = 0) -> list[Array]:
        operators = importlib.import_module("mortree.torch")
        results: list[Array] = operators.dispatch(call, subject, self.place)
        return results

    def has_gradient(self, *arrays: Array | None) -> bool:
        # Only torch.compile traces anew when an input comes to need a gradient.
        compiler = torch.compiler
        if compiler.is_compiling() and not getattr(compiler, "is_exporting", lambda: True)():
            return super().has_gradient(*arrays)
        return any(array is not None for array in arrays)


@cache
def space_on(device: int, is_traced: bool) -> NativeSpace:
    return _TorchTraced(device) if is_traced else _TorchGradients(device)


def space_for(values: Sequence[Any], home: Space | None) -> NativeSpace | None:
    first = None
    is_traced, has_gradient = _is_recording(), _forward_ad._current_level >= 0
    for value in values:
        if isinstance(value, torch.Tensor):
            first = value if first is None else first
            is_traced = is_traced or _is_symbolic(value)
            has_gradient = has_gradient or (value.requires_grad and torch.is_grad_enabled())
    if not (is_traced or has_gradient):
        return None
    _tracing.refuse_jit_trace(torch)
    if home is not None:
        return space_on(home.device, is_traced)
    if first is None or not (first.is_cpu or first.is_cuda):
        return None  # The plain call says what is wrong.
    return space_on(HOST if first.is_cpu else first.device.index, is_traced)


def _is_symbolic(tensor: Array) -> bool:
    if type(tensor) in _PLAIN_TYPES:
        return bool(_is_transformed(tensor))
    # Fake and functional tensors take over the dispatch, which most other subclasses do not.
    return bool(torch._C._dispatch_keys(tensor).has(torch._C.DispatchKey.Python))
