"""What all loaded models share: their options, and opening again after a fork or unpickling."""

import functools
import os
import weakref
from collections.abc import Callable, Iterable
from typing import Any, Generic, Literal, TypeAlias, TypedDict, TypeVar

PathLike: TypeAlias = str | os.PathLike[str]
Weights: TypeAlias = Literal["f32", "f16", "bf16", "int8", "int4"]

NativeT = TypeVar("NativeT")


class ModelOptions(TypedDict, total=False):
    """The keywords that everything which loads a model takes."""

    device: str
    """A name from `devices()`, or "auto" for the fastest. The default is "cpu"."""
    threads: int
    """Threads of its own. By default all models share one for each usable core."""
    precision: Literal["f32", "f16", "bf16"]
    """Of a GPU's products."""
    fallback: bool
    """If False, an absent or failing device raises `DeviceError` in place of using the CPU."""
    cache: bool
    """If False, the cache of compiled models is neither read nor written."""
    max_weight_bytes: int
    """Streams the weights from their file, keeping at most so many in memory."""


def located(name: PathLike) -> bytes:
    """A name for the C API. A path becomes absolute, so that it can be opened again later."""
    return os.fsencode(os.path.abspath(name) if os.path.exists(name) else name)


def located_or_none(name: PathLike | None) -> bytes | None:
    return None if name is None else located(name)


def all_located(paths: PathLike | Iterable[PathLike]) -> tuple[bytes, ...]:
    return tuple(map(located, [paths] if isinstance(paths, str | os.PathLike) else paths))


class _OpenedOnUse:
    """Gives way to the attribute that it sets, so that later uses cost nothing."""

    def __get__(self, loaded: "Loaded[Any] | None", owner: type) -> Any:
        if loaded is None:
            return self
        native = vars(loaded).setdefault("_native", loaded._open())
        _open_objects.add(loaded)
        return native


class Loaded(Generic[NativeT]):
    """Keeps the way to open its native object, whose threads no other process has.

    So it can be pickled, and a forked child opens its own at the first use.
    """

    def __init__(self, opener: Callable[..., NativeT], *arguments: Any) -> None:
        self._open = functools.partial(opener, *arguments)
        _ = self._native

    # Unlike cached_property in Python 3.11, this has no lock for a fork to leave held.
    _native: NativeT = _OpenedOnUse()  # type: ignore[assignment]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_native"}


_open_objects: weakref.WeakSet[Loaded[Any]] = weakref.WeakSet()


def _forget_native_objects() -> None:
    for loaded in list(_open_objects):
        vars(loaded).pop("_native", None)


os.register_at_fork(after_in_child=_forget_native_objects)
