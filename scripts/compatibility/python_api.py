"""The Python package's public names and their parameters, by importing it.

That happens in a process of its own, with stand-ins for the native module and for the extras. They
define no public name, and so this needs neither a build nor PyTorch and Ray.
"""

import dis
import enum
import importlib
import importlib.abc
import importlib.machinery
import inspect
import json
import os
import subprocess
import sys
import types
import typing
from pathlib import Path
from typing import Any
from unittest import mock

from compatibility.promises import ANY_VALUE, OPTIONAL, Promises

_STOOD_IN = ("linnet._native", "pyarrow", "ray", "sympy", "torch")
_Parameter = inspect.Parameter


class _StandIns(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(self, name: str, *_: Any, **__: Any) -> importlib.machinery.ModuleSpec | None:
        if name not in _STOOD_IN and name.partition(".")[0] not in _STOOD_IN:
            return None
        return importlib.machinery.ModuleSpec(name, self, is_package=True)

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> Any:
        return mock.MagicMock(name=spec.name)

    def exec_module(self, module: types.ModuleType) -> None:
        pass


def _choices(annotation: Any) -> list[str]:
    """Nothing unless it allows only literals and perhaps None."""
    is_union = typing.get_origin(annotation) in (typing.Union, types.UnionType)
    kinds = typing.get_args(annotation) if is_union else (annotation,)
    literals = [kind for kind in kinds if kind is not types.NoneType]
    if not all(typing.get_origin(kind) is typing.Literal for kind in literals):
        return []
    return [f"accepts {value!r}" for kind in literals for value in typing.get_args(kind)]


def _keywords(name: str, options: Any) -> Promises:
    """Those of a TypedDict."""
    return {
        f"{name}({key})": ["by name"]
        + ([OPTIONAL] if key in options.__optional_keys__ else [])
        + (_choices(annotation) or [ANY_VALUE])
        for key, annotation in options.__annotations__.items()
    }


def _parameters(name: str, function: Any, skipped: int = 0) -> Promises:
    promises: Promises = {}
    parameters = [*inspect.signature(function).parameters.values()][skipped:]
    for position, parameter in enumerate(parameters, 1):
        if typing.get_origin(parameter.annotation) is typing.Unpack:
            promises |= _keywords(name, typing.get_args(parameter.annotation)[0])
        elif parameter.kind is _Parameter.VAR_KEYWORD:
            promises[f"{name}(**)"] = [OPTIONAL]
        elif parameter.kind is _Parameter.VAR_POSITIONAL:
            promises[f"{name}(*)"] = [f"position {position}", OPTIONAL]
        else:
            has_name = parameter.kind is not _Parameter.POSITIONAL_ONLY
            traits = [] if parameter.kind is _Parameter.KEYWORD_ONLY else [f"position {position}"]
            traits += ["by name"] if has_name else []
            if parameter.default is not _Parameter.empty:
                traits += [OPTIONAL, f"default {parameter.default!r}"]
            label = parameter.name if has_name else position
            promises[f"{name}({label})"] = traits + (_choices(parameter.annotation) or [ANY_VALUE])
    return promises


def _is_ours(thing: Any) -> bool:
    return str(getattr(thing, "__module__", "")).partition(".")[0] == "linnet"


def _member(name: str, member: Any) -> Promises:
    if isinstance(member, staticmethod | classmethod):
        skipped = int(isinstance(member, classmethod))
        return {name: ["class method"]} | _parameters(name, member.__func__, skipped)
    if inspect.isfunction(member):
        return {name: ["method"]} | _parameters(name, member, 1)
    is_settable = isinstance(member, property) and member.fset is not None
    return {name: ["attribute", *(["settable"] if is_settable else [])]}


def _is_protocol(key: str) -> bool:
    """As __iter__ and __add__ are. The others are plumbing, or vary with Python's version."""
    plumbing = "annotate annotate_func del delattr init post_init replace repr setattr"
    return key.endswith("__") and key.strip("_") not in plumbing.split()


def _class(name: str, kind: Any) -> Promises:
    if typing.is_typeddict(kind):
        return {name: ["options"]} | _keywords(name, kind)
    if issubclass(kind, enum.Enum):
        return {name: ["enum"]} | {f"{name}.{one.name}": [f"value {one.value!r}"] for one in kind}
    # Programs catch an error by any of these.
    bases = kind.__mro__[1:-2] if issubclass(kind, Exception) else ()
    promises: Promises = {name: ["class", *(f"is {base.__name__}" for base in bases)]}
    for owner in filter(_is_ours, reversed(kind.__mro__)):
        fields = [*inspect.get_annotations(owner), *_set_in_constructor(owner)]
        members = dict.fromkeys(fields) | dict(vars(owner))
        for key, member in members.items():
            if not key.startswith("_") or key == "__call__":
                promises |= _member(f"{name}.{key}", member)
            elif _is_protocol(key) and inspect.isfunction(member):
                promises[f"{name}.{key}"] = ["method"]
    if inspect.isfunction(kind.__init__):
        promises |= _parameters(name, kind.__init__, 1)
    return promises


def _set_in_constructor(kind: type) -> list[str]:
    constructor = vars(kind).get("__init__")
    if not inspect.isfunction(constructor):
        return []
    steps = dis.get_instructions(constructor)
    return [step.argval for step in steps if step.opname == "STORE_ATTR"]


def _public_names(module: types.ModuleType) -> list[str]:
    if "__all__" in vars(module):
        return list(module.__all__)
    return [
        name
        for name, value in vars(module).items()
        if not name.startswith("_") and getattr(value, "__module__", "") == module.__name__
    ]


def _describe(name: str, value: Any) -> Promises:
    if isinstance(value, mock.MagicMock):
        raise TypeError(f"{name} is public, but comes from a module that has a stand-in here")
    if inspect.ismodule(value):
        promises: Promises = {name: ["module"]}
        for key in _public_names(value):
            promises |= _describe(f"{name}.{key}", getattr(value, key))
        return promises
    if inspect.isclass(value):
        return _class(name, value)
    if callable(value):
        return {name: ["function"]} | _parameters(name, value)
    return {name: ["attribute"]}


def _print_package() -> None:
    sys.meta_path.insert(0, _StandIns())
    package = importlib.import_module("linnet")
    promises = _describe("linnet", package)
    # These are not in __all__, so that `import *` needs no extra.
    for name in ("__version__", "backend", "from_torch", "ray", "torch"):
        if hasattr(package, name) and name not in package.__all__:
            value = "" if name == "__version__" else getattr(package, name)
            promises |= _describe(f"linnet.{name}", value)
    print(json.dumps(promises))


def read(folder: Path) -> Promises:
    """`folder` holds the package."""
    paths = os.pathsep.join(map(str, [folder, Path(__file__).parents[1]]))
    result = subprocess.run(
        [sys.executable, "-B", "-m", __name__],
        env=os.environ | {"PYTHONPATH": paths},
        stdout=subprocess.PIPE,
        check=True,
    )
    promises: Promises = json.loads(result.stdout)
    return promises


if __name__ == "__main__":
    _print_package()
