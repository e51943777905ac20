"""Getting a functional graph of ATen's operators from a module."""

import contextlib
import functools
import warnings
from collections.abc import Iterator
from typing import Any

import torch
from torch.export import _patches
from torch.fx.experimental import _config as symbolic_settings

from linnet.torch import decompositions


def state_of(tensor: torch.Tensor) -> tuple[int, int]:
    """It changes with the elements, where PyTorch counts that."""
    return tensor.data_ptr(), 0 if tensor.is_inference() else tensor._version


def _fake_quantize(settings: Any, x: torch.Tensor) -> torch.Tensor:
    if settings is None:
        return x
    scale, zero_point, axis, *limits = settings
    if axis is None:
        return torch.fake_quantize_per_tensor_affine(x, scale, zero_point, *limits)
    return torch.fake_quantize_per_channel_affine(x, scale, zero_point, axis, *limits)


def _frozen_settings(module: Any) -> tuple[Any, ...] | None:
    """Those of a FakeQuantize, whose own code observes its input and branches on tensors."""
    if not module.fake_quant_enabled.item():
        return None
    observer = module.activation_post_process
    limits = observer.quant_min, observer.quant_max
    scale, zero_point = module.scale.detach(), module.zero_point.detach()
    if scale.numel() == 1:
        return scale.item(), round(zero_point.item()), None, *limits
    return scale.clone(), zero_point.round().to(torch.int32), module.ch_axis, *limits


@contextlib.contextmanager
def _for_inference(module: torch.nn.Module) -> Iterator[None]:
    """The module is as it was afterwards."""
    with contextlib.ExitStack() as undo:
        for part in module.modules():
            undo.callback(setattr, part, "training", part.training)
            if hasattr(part, "fake_quant_enabled") and hasattr(part, "scale"):
                part.forward = functools.partial(_fake_quantize, _frozen_settings(part))
                undo.callback(delattr, part, "forward")
        # A graph from export refuses these, since its mode is fixed.
        with contextlib.suppress(NotImplementedError):
            was_training = module.training
            module.eval()
            undo.callback(module.train, was_training)
        # The cache that Hugging Face's models return by default is nothing that export can give.
        config = getattr(module, "config", None)
        if getattr(config, "use_cache", None) is True:
            undo.callback(setattr, config, "use_cache", True)
            config.use_cache = False  # type: ignore[union-attr]
        with torch.no_grad():
            yield


@contextlib.contextmanager
def _any_size() -> Iterator[None]:
    """PyTorch would otherwise assume, and not note, that no size is 1, and unroll an LSTM."""
    with (
        symbolic_settings.patch(backed_size_oblivious=True),
        _patches.register_lstm_while_loop_decomposition(),
        _patches.register_gru_while_loop_decomposition(),
    ):
        yield


def export(
    module: torch.nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any], dynamic_shapes: Any
) -> torch.export.ExportedProgram:
    seen: set[int] = set()

    def distinct(tensor: torch.Tensor) -> torch.Tensor:
        """Export would take one tensor that is given twice for one input."""
        is_repeated = id(tensor) in seen
        seen.add(id(tensor))
        return tensor.clone() if is_repeated else tensor

    args, kwargs = torch.utils._pytree.tree_map_only(torch.Tensor, distinct, (args, kwargs))
    with _for_inference(module), _any_size():
        return torch.export.export(module, args, kwargs, dynamic_shapes=dynamic_shapes)


def decompose(program: torch.export.ExportedProgram) -> torch.export.ExportedProgram:
    with warnings.catch_warnings(), _any_size():
        warnings.simplefilter("ignore", FutureWarning)  # PyTorch's own, about its own code
        return program.run_decompositions(
            decompositions.table_from(torch.export.default_decompositions())
        )
