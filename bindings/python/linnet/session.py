"""ONNX Runtime's Python interface, so that `import linnet as ort` is the only change."""

import enum
import functools
import logging
import os
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from linnet import _dtypes, _native
from linnet._loading import ModelOptions, located
from linnet.errors import InvalidArgumentError
from linnet.model import ModelSource, Port, devices, load

Provider: TypeAlias = str | tuple[str, Mapping[str, Any]]

_CPU = "CPUExecutionProvider"
_DEVICES = {
    "CUDAExecutionProvider": "cuda",
    "TensorrtExecutionProvider": "cuda",
    "CoreMLExecutionProvider": "metal",
    "WebGpuExecutionProvider": "vulkan",
    _CPU: "cpu",
}
_logger = logging.getLogger("linnet")

# Its own generator leaves the program's seeded one alone.
_seeds = random.Random()
_new_seed = _seeds.getrandbits
os.register_at_fork(after_in_child=_seeds.seed)


class GraphOptimizationLevel(enum.IntEnum):
    """Accepted. Linnet always optimises."""

    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    """Accepted. Linnet's threads share each node."""

    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class _ConfigEntries:
    def __init__(self) -> None:
        self._entries: dict[str, str] = {}

    def _add(self, key: str, value: str) -> None:
        """Keeps a configuration entry, which changes nothing."""
        self._entries[key] = value

    def _get(self, key: str) -> str:
        """Gives one back."""
        if key not in self._entries:
            raise InvalidArgumentError(f"there is no configuration entry '{key}'")
        return self._entries[key]


class SessionOptions(_ConfigEntries):
    """Only `intra_op_num_threads` has an effect. The others tune ONNX Runtime's own workings."""

    intra_op_num_threads = 0
    inter_op_num_threads = 0
    graph_optimization_level = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode = ExecutionMode.ORT_SEQUENTIAL
    enable_cpu_mem_arena = True
    enable_mem_pattern = True
    enable_mem_reuse = True
    use_deterministic_compute = False
    log_severity_level = -1
    log_verbosity_level = 0
    logid = ""
    # A warning says that these write no file.
    enable_profiling = False
    optimized_model_filepath = ""

    add_session_config_entry = _ConfigEntries._add
    get_session_config_entry = _ConfigEntries._get


class RunOptions(_ConfigEntries):
    """Setting `terminate`, from any thread, makes the runs that have these options raise."""

    log_severity_level = -1
    log_verbosity_level = 0
    logid = ""

    add_run_config_entry = _ConfigEntries._add
    get_run_config_entry = _ConfigEntries._get

    def __init__(self) -> None:
        super().__init__()
        self._cancellation = _native.Cancellation()

    @property
    def terminate(self) -> bool:
        return self._cancellation.is_cancelled

    @terminate.setter
    def terminate(self, value: bool) -> None:
        self._cancellation.is_cancelled = bool(value)


@dataclass(frozen=True)
class NodeArg:
    """An input or output. Its type is such as "tensor(float)"."""

    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    """What the file says of itself."""

    producer_name: str
    graph_name: str
    graph_description: str
    domain: str
    description: str
    version: int
    custom_metadata_map: dict[str, str]


def _node_arg(port: Port) -> NodeArg:
    element = _dtypes.onnx_name(port.dtype)
    kind = {
        "tensor": f"tensor({element})",
        "sequence": f"seq(tensor({element}))",
        "maps": f"seq(map({element},tensor(float)))",
    }[port.kind]
    shape = list(port.shape or ()) if port.kind == "tensor" else []
    return NodeArg(port.name, f"optional({kind})" if port.is_optional else kind, shape)


def get_available_providers() -> list[str]:
    """The providers that this machine has a device for. Software GPUs do not count."""
    present = {one.name for one in devices() if one.is_available and "software" not in one.detail}
    return [provider for provider, device in _DEVICES.items() if device in present]


def get_device() -> str:
    """Gives "GPU" if CUDA is usable, and otherwise "CPU"."""
    return "GPU" if "CUDAExecutionProvider" in get_available_providers() else "CPU"


def set_default_logger_severity(severity: int) -> None:
    """Sets the level of the logger "linnet": 0 is debugging, 2 warnings, and 3 errors."""
    _logger.setLevel(10 * (severity + 1))


def _device_for(providers: Sequence[Provider] | None) -> str:
    """The first that is present. ONNX Runtime too warns of the others, and ends on the CPU."""
    for provider in providers or ():
        name = provider if isinstance(provider, str) else provider[0]
        if name == _CPU or (name in _DEVICES and name in get_available_providers()):
            return _DEVICES[name]
        _logger.warning("the provider %s is not available", name)
    return "cpu"


class InferenceSession:
    """Stands in for `onnxruntime.InferenceSession`. ONNX Runtime's own options objects do too.

    As there, random operators draw new numbers in each run.
    """

    def __init__(
        self,
        path_or_bytes: ModelSource,
        sess_options: Any = None,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        **_hints: Any,
    ) -> None:
        is_path = isinstance(path_or_bytes, str | os.PathLike)
        self._model_path = os.fspath(path_or_bytes) if is_path else None  # type: ignore[arg-type]
        self._source = os.fsdecode(located(self._model_path)) if self._model_path else path_or_bytes
        self._options = sess_options or SessionOptions()
        for name in ("enable_profiling", "optimized_model_filepath"):
            if getattr(self._options, name):
                _logger.warning("%s writes no file; use `linnet run --profile`, or `pack`", name)
        self.set_providers(providers, provider_options)

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: Any = None,
    ) -> list[Any]:
        """The named outputs, or for None, all of them."""
        feeds = input_feed if type(input_feed) is dict else dict(input_feed)
        run = self._model._native.run
        if isinstance(run_options, RunOptions):
            work = functools.partial(run, feeds, output_names or None, _new_seed(64))
            return run_options._cancellation.run(work)
        return run(feeds, output_names or None, _new_seed(64))

    def get_inputs(self) -> list[NodeArg]:
        """The inputs that have no default."""
        return [_node_arg(port) for port in self._model.inputs]

    def get_outputs(self) -> list[NodeArg]:
        """The outputs."""
        return [_node_arg(port) for port in self._model.outputs]

    def get_modelmeta(self) -> ModelMetadata:
        """What the file says of itself."""
        return ModelMetadata(**self._model._native.metadata())

    def get_session_options(self) -> Any:
        """Those that it was given."""
        return self._options

    def get_providers(self) -> list[str]:
        """The one in use, and then the CPU's."""
        first = next(name for name, device in _DEVICES.items() if device == self._model.device)
        return list(dict.fromkeys([first, _CPU]))

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        """Empty ones, since Linnet takes none."""
        return {name: {} for name in self.get_providers()}

    def set_providers(
        self,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        """Loads the model again for the first of them that this machine has."""
        pairs = [provider[1] for provider in providers or () if not isinstance(provider, str)]
        if any(int(one.get("device_id", 0)) != 0 for one in [*pairs, *(provider_options or ())]):
            _logger.warning("device_id is ignored; choose a GPU with CUDA_VISIBLE_DEVICES")
        options: ModelOptions = {
            "device": _device_for(providers),
            "threads": self._options.intra_op_num_threads,
        }
        self._model = load(self._source, **options)
