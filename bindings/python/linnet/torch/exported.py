"""`from_torch`, by way of `torch.export`."""

import inspect
from collections.abc import Mapping
from typing import Any, Unpack

import numpy as np
import torch
from torch.export.graph_signature import ConstantArgument, InputKind, OutputKind, TensorArgument
from torch.utils import _pytree as pytree

from linnet._loading import ModelOptions
from linnet.errors import InvalidArgumentError, UnsupportedError
from linnet.graph import Graph
from linnet.model import Model, Port
from linnet.torch import tracing
from linnet.torch.builder import dtype_name
from linnet.torch.guards import Guards
from linnet.torch.translation import Compiled, Translation


def _positional_names(module: Any) -> list[str]:
    if isinstance(module, torch.export.ExportedProgram):
        names: list[str] = module.module_call_graph[0].signature.forward_arg_names or []
        return names
    parameters = inspect.signature(module.forward).parameters.values()
    return [one.name for one in parameters if one.kind <= one.POSITIONAL_OR_KEYWORD]


def _constants_of(program: torch.export.ExportedProgram) -> dict[str, Any]:
    stored = {**program.state_dict, **program.constants}
    specs = program.graph_signature.input_specs
    return {spec.arg.name: stored[spec.target] for spec in specs if spec.target in stored}


def _versions_of(module: torch.nn.Module) -> list[tuple[int, int]]:
    return [tracing.state_of(tensor) for tensor in (*module.parameters(), *module.buffers())]


def _fits(value: Any, port: Port) -> bool:
    tensor, sizes = torch.as_tensor(value), port.shape or ()
    if dtype_name(tensor.dtype) != port.dtype or tensor.ndim != len(sizes):
        return False
    return all(
        size == n for size, n in zip(sizes, tensor.shape, strict=True) if isinstance(size, int)
    )


class TorchModel:
    """Called as its module is, and gives the same structure. It has its own copy of the weights.

    It gives tensors, or NumPy arrays if its inputs are those. `model` is the `linnet.Model`
    inside, on flat inputs and outputs, and `graph` is what that was compiled from.
    """

    def __init__(
        self,
        name: str,
        traced: torch.export.ExportedProgram,
        positional_names: list[str],
        options: ModelOptions,
        module: torch.nn.Module | None = None,
    ) -> None:
        self._guards = Guards(traced)
        self._options = options
        self._module = module if self._guards.has_sizes else None
        self._versions = None if self._module is None else _versions_of(self._module)
        self._for_ones: dict[tuple[tuple[str, int], ...], TorchModel] = {}
        program = tracing.decompose(traced)
        signature = program.graph_signature
        if changed := [
            *signature.buffers_to_mutate.values(),
            *signature.parameters_to_mutate.values(),
        ]:
            raise UnsupportedError(f"{name} changes its own '{changed[0]}' as it runs")
        self._inputs = [
            one.arg for one in signature.input_specs if one.kind == InputKind.USER_INPUT
        ]
        self._outputs = signature.output_specs
        self._changed_inputs = list(signature.user_inputs_to_mutate.values())
        self._in_spec, self._out_spec = program.call_spec
        args, kwargs = pytree.tree_unflatten(self._inputs, self._in_spec)
        self._positional_names = positional_names
        self._example_names = self._names_for(len(args)), list(kwargs)

        translation = Translation(name, program.graph_module, _constants_of(program))
        self._compiled = Compiled(translation, options)
        self.graph: Graph = self._compiled.graph
        self.model: Model = self._compiled.model

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        feeds = self._feeds(args, kwargs)
        try:
            self._guards.check(feeds)
        except InvalidArgumentError:
            if other := self._traced_for_ones(feeds):
                return other(*args, **kwargs)
            raise
        for name in self._changed_inputs:
            if sum(one is feeds[name] for one in feeds.values()) > 1:
                raise InvalidArgumentError(
                    f"the input '{name}' is changed, so cannot be given twice"
                )
        results = []
        for spec, result in zip(self._outputs, self._compiled(feeds), strict=True):
            if spec.kind == OutputKind.USER_OUTPUT:
                results.append(result)
            elif isinstance(target := feeds[spec.target], np.ndarray):
                target[...] = result.numpy()
            else:
                target.detach().copy_(result)
        if feeds and not any(isinstance(one, torch.Tensor) for one in feeds.values()):
            results = pytree.tree_map_only(torch.Tensor, _to_numpy, results)
        return pytree.tree_unflatten(results, self._out_spec)

    def __repr__(self) -> str:
        return repr(self.model).replace("linnet.Model", "linnet.torch.TorchModel", 1)

    def _traced_for_ones(self, feeds: dict[str, Any]) -> "TorchModel | None":
        """Code often goes another way at a size of 1, which is too usual an input to refuse."""
        axes = {name: self._guards.varying_axes(name) for name in feeds}
        ones = tuple(
            (name, axis)
            for name in feeds
            for axis in axes[name]
            if np.shape(feeds[name])[axis] == 1
        )
        if not ones or self._module is None or ones in self._for_ones:
            return self._for_ones.get(ones)
        self._guards.check(feeds, least=2)
        fits = all(_fits(feeds[port.name], port) for port in self.model.inputs)
        if not fits or _versions_of(self._module) != self._versions:
            return None
        leaves, sizes = [], torch.export.ShapesCollection()
        for argument in self._inputs:
            leaf = (
                argument.value if isinstance(argument, ConstantArgument) else feeds[argument.name]
            )
            if isinstance(argument, TensorArgument):
                leaf = torch.as_tensor(leaf).clone()
                free = (axis for axis in axes[argument.name] if (argument.name, axis) not in ones)
                sizes[leaf] = dict.fromkeys(free, torch.export.Dim.AUTO)
            leaves.append(leaf)
        args, kwargs = pytree.tree_unflatten(leaves, self._in_spec)
        program = tracing.export(self._module, args, kwargs, sizes)
        other = TorchModel(self.model.name, program, self._positional_names, self._options)
        return self._for_ones.setdefault(ones, other)

    def _names_for(self, count: int) -> list[str]:
        names = self._positional_names
        return [names[index] if index < len(names) else f"#{index}" for index in range(count)]

    def _feeds(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        """An argument may come by position or by name, whichever way the example's did."""
        given = dict(zip(self._names_for(len(args)), args, strict=True)) | kwargs
        positional, named = self._example_names
        if given.keys() != {*positional, *named} or len(given) != len(args) + len(kwargs):
            raise InvalidArgumentError(
                f"{self.model.name} was traced with the inputs {[*positional, *named]}, "
                f"not {[*self._names_for(len(args)), *kwargs]}"
            )
        tree = tuple(given[name] for name in positional), {name: given[name] for name in named}
        try:
            leaves = self._in_spec.flatten_up_to(tree)
        except ValueError as error:
            raise InvalidArgumentError(
                f"the inputs differ in form from the examples: {error}"
            ) from None
        feeds = {}
        for argument, leaf in zip(self._inputs, leaves, strict=True):
            if not isinstance(argument, ConstantArgument):
                feeds[argument.name] = leaf
            elif hasattr(leaf, "shape") or leaf != argument.value:
                raise InvalidArgumentError(
                    f"the input '{argument.name}' was traced as the constant {argument.value!r}"
                )
        return feeds


def _to_numpy(tensor: torch.Tensor) -> Any:
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy()


def from_torch(
    module: torch.nn.Module | torch.export.ExportedProgram,
    example_inputs: Any = (),
    example_kwargs: Mapping[str, Any] | None = None,
    *,
    dynamic_shapes: Any = None,
    **options: Unpack[ModelOptions],
) -> TorchModel:
    """Compiles a module as it is in evaluation mode, or a program from `torch.export`.

    `example_inputs` is a tensor, a tuple of arguments, or a dict of keyword ones. Sizes are those
    of the examples, but where `dynamic_shapes` says otherwise, as for `torch.export.export`. Batch
    norms are folded into the layers before them, and fake quantisation becomes int8.
    """
    if isinstance(module, torch.export.ExportedProgram):
        return TorchModel("the exported program", module, _positional_names(module), options)
    if not isinstance(module, torch.nn.Module):
        raise TypeError(f"expected a torch.nn.Module, not a {type(module).__name__}")
    kwargs = dict(example_kwargs or {})
    if isinstance(example_inputs, Mapping):
        args, kwargs = (), {**example_inputs, **kwargs}
    else:
        args = (
            tuple(example_inputs) if isinstance(example_inputs, tuple | list) else (example_inputs,)
        )
    args, kwargs = pytree.tree_map_only(np.ndarray, torch.tensor, (args, kwargs))
    program = tracing.export(module, args, kwargs, dynamic_shapes)
    return TorchModel(type(module).__name__, program, _positional_names(module), options, module)
