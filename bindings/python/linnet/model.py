"""Any model, on arrays."""

import functools
import json
import operator
import os
import subprocess
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Protocol, TypeAlias, Unpack

from linnet import _native
from linnet._loading import Loaded, ModelOptions, PathLike, all_located, located
from linnet.errors import DeviceError, InvalidArgumentError
from linnet.operators import Operator


class _Message(Protocol):
    def SerializeToString(self) -> bytes: ...  # noqa: N802


ModelSource: TypeAlias = PathLike | bytes | bytearray | memoryview | _Message


@dataclass(frozen=True)
class Port:
    """An input or output, as the model declares it."""

    name: str
    dtype: str
    shape: tuple[int | str | None, ...] | None
    """A size that varies has a name, or is None. The whole is None if any rank will do."""
    kind: Literal["tensor", "sequence", "maps"]
    is_optional: bool

    def __str__(self) -> str:
        sizes = ["..."] if self.shape is None else ["?" if n is None else n for n in self.shape]
        return f"{self.name}: {self.dtype}[{', '.join(map(str, sizes))}]"


@dataclass(frozen=True)
class Device:
    """A device that Linnet knows. `detail` says what it is, or why it is absent."""

    name: str
    detail: str
    is_available: bool


class Model(Loaded[_native.Model]):
    """A compiled model, from `load` or `Graph.compile`. Threads may call one at the same time."""

    def __init__(self, opener: Callable[..., _native.Model], *arguments: Any) -> None:
        super().__init__(opener, *arguments)
        facts = self._native.describe()
        self.name: str = facts["name"]
        self.device: str = facts["device"]
        self.threads: int = facts["threads"]
        self.inputs = tuple(Port(**port) for port in facts["inputs"])
        self.outputs = tuple(Port(**port) for port in facts["outputs"])
        self._input_names = tuple(port.name for port in self.inputs)

    def __call__(self, /, *arrays: Any, **named: Any) -> Any:
        """Runs it on NumPy or DLPack arrays, given in the order of `inputs` or by name.

        Gives a NumPy array, or a tuple of them if the model has several outputs. Dense inputs are
        read in place, and none is written. Lists and numbers take the input's type.
        """
        feeds = dict(zip(self._input_names, arrays, strict=False))
        if len(feeds) < len(arrays):
            raise InvalidArgumentError(f"{self!r} cannot take {len(arrays)} inputs")
        if named:
            if twice := feeds.keys() & named.keys():
                raise InvalidArgumentError(f"the input '{min(twice)}' is given twice")
            feeds.update(named)
        outputs = self._native.run(feeds, None, 0)
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def run(
        self, inputs: Mapping[str, Any], outputs: Iterable[str] | None = None, *, seed: int = 0
    ) -> dict[str, Any]:
        """Gives the named `outputs`, or all, by name. Random operators follow from `seed`."""
        if not 0 <= operator.index(seed) < 2**64:
            raise InvalidArgumentError(f"'seed' must be from 0 to 2**64 - 1, not {seed}")
        if outputs is None:
            outputs = (port.name for port in self.outputs)
        names = [outputs] if isinstance(outputs, str) else list(outputs)
        return dict(zip(names, self._native.run(dict(inputs), names, seed), strict=True))

    @property
    def metadata(self) -> dict[str, str]:
        """The keys and values in its file."""
        return dict(self._native.metadata()["custom_metadata_map"])

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(map(str, ports)) for ports in (self.inputs, self.outputs))
        return f"<linnet.Model {self.name} ({inputs}) -> ({outputs}) on {self.device}>"


def _open(*arguments: Any) -> _native.Model:
    """Pickle cannot name a native function."""
    return _native.load(*arguments)


def load(
    model: ModelSource,
    *,
    operators: Iterable[Operator] = (),
    extensions: PathLike | Iterable[PathLike] = (),
    **options: Unpack[ModelOptions],
) -> Model:
    """Loads and compiles a model.

    `model` is an ONNX or LEF file, a folder, "owner/name" or "owner/name:path" on the hub, a file's
    bytes, or an `onnx.ModelProto`. `operators` are custom ones that it uses, and `extensions` are
    LEFX files to attach.
    """
    if isinstance(model, str | os.PathLike):
        source, in_memory = located(model), False
    elif isinstance(model, bytes | bytearray | memoryview):
        source, in_memory = bytes(model), True
    elif hasattr(model, "SerializeToString"):
        source, in_memory = model.SerializeToString(), True
    else:
        kind = type(model).__name__
        raise TypeError(f"cannot load a {kind}; for a PyTorch module, use linnet.from_torch")
    return Model(_open, source, in_memory, tuple(operators), all_located(extensions), options)


@functools.cache
def _listed_devices() -> tuple[Device, ...]:
    # In another process, since a driver once opened rules out GPUs in forked children, and Mesa's
    # OpenGL crashes libraries that are loaded after it with an LLVM of their own.
    command = [os.path.join(os.path.dirname(__file__), "_bin", "linnet"), "devices", "--json"]
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if result.returncode != 0:
        raise DeviceError(f"the devices cannot be listed: {result.stderr.decode(errors='replace')}")
    listed = json.loads(result.stdout)["devices"]
    return tuple(Device(one["name"], one["detail"], one["available"]) for one in listed)


def devices() -> list[Device]:
    """Every device that has a name, present or not."""
    return list(_listed_devices())
