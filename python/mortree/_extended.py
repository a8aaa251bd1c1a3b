"""Results that an option has added attributes to.

A DataLoader or a pytree takes a named tuple apart and makes it anew from its items alone. So a
result with more attributes is no tuple, but stands in for one.
"""

import importlib
import sys
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar, cast

from ._spaces import Array

_Result = TypeVar("_Result")


class Kind(type):
    """The metaclass of results, under which an extended one is an instance of its class."""

    def __instancecheck__(cls, instance: object) -> bool:
        return super().__instancecheck__(
            instance._items if type(instance) is Extended else instance
        )


class Extended:
    __slots__ = ("__dict__", "_items")

    def __init__(self, items: Any, extras: dict[str, Array]) -> None:
        self._items = items
        for name, value in extras.items():
            setattr(self, name, value)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name == "_items":
            raise AttributeError(name)
        return getattr(self._items, name)

    def __iter__(self) -> Iterator[Array]:
        yield from self._items

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: int | slice) -> Any:
        return self._items[index]

    def __bool__(self) -> bool:
        return bool(self._items)

    def __repr__(self) -> str:
        more = "".join(f", {name}={value!r}" for name, value in vars(self).items())
        return f"{repr(self._items)[:-1]}{more})"

    def __reduce__(self) -> tuple[Any, ...]:
        return with_extras, (self._items, vars(self))

    def _replace(self, **changes: Array) -> "Extended":
        extras = {name: changes.pop(name, value) for name, value in vars(self).items()}
        return Extended(self._items._replace(**changes), extras)

    def pin_memory(self) -> "Extended":
        """For a DataLoader with `pin_memory=True`."""
        parts, names = _taken_apart(self)
        pin = importlib.import_module("torch.utils.data._utils.pin_memory").pin_memory
        return _put_together(names, [pin(part) for part in parts])


def _taken_apart(result: Extended) -> tuple[list[Array], tuple[str, ...]]:
    """Its arrays, and the names of its class and of its extras."""
    items, extras = result._items, vars(result)
    return [*items, *extras.values()], (type(items).__name__, *extras)


def _put_together(names: Sequence[str], parts: Sequence[Array]) -> Extended:
    kind = getattr(sys.modules["mortree"], names[0])
    parts, size = list(parts), len(kind._fields)
    return Extended(kind(*parts[:size]), dict(zip(names[1:], parts[size:], strict=True)))


def _register_with_torch() -> None:
    pytree = importlib.import_module("torch.utils._pytree")
    collation = importlib.import_module("torch.utils.data._utils.collate")

    def flatten(result: Extended) -> tuple[list[Array], list[str]]:
        parts, names = _taken_apart(result)
        return parts, list(names)

    def flatten_with_keys(result: Extended) -> tuple[list[tuple[Any, Array]], list[str]]:
        parts, names = flatten(result)
        keys = map(pytree.GetAttrKey, (*result._items._fields, *vars(result)))
        return list(zip(keys, parts, strict=True)), names

    def collate(batch: Sequence[Extended], **options: Any) -> Extended:
        rows, names = zip(*map(_taken_apart, batch), strict=True)
        return _put_together(names[0], collation.collate(rows, **options))

    collation.default_collate_fn_map[Extended] = collate
    if hasattr(pytree, "GetAttrKey"):  # From PyTorch 2.3 on.
        pytree.register_pytree_node(
            Extended,
            flatten,
            lambda parts, names: _put_together(names, parts),
            serialized_type_name="mortree.Extended",
            flatten_with_keys_fn=flatten_with_keys,
        )


def _register_with_jax() -> None:
    sys.modules["jax"].tree_util.register_pytree_node(Extended, _taken_apart, _put_together)


_unregistered = {"torch": _register_with_torch, "jax": _register_with_jax}


def register_with_frameworks() -> None:
    """Tells those frameworks that the caller has imported."""
    for framework in list(_unregistered):
        if framework in sys.modules and (register := _unregistered.pop(framework, None)):
            register()


def with_extras(items: _Result, extras: dict[str, Array]) -> _Result:
    if not extras:
        return items
    register_with_frameworks()
    return cast(_Result, Extended(items, extras))
