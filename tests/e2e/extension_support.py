"""What the tests of LEFX files share."""

import contextlib
import ctypes
import json

import numpy as np
import onnx
from onnx import numpy_helper

import capi
import speech_api
import support
from language_api import owned, texts
from speech_support import make_voice

TEXT = "The ferry left at dawn. By noon the wind had turned."


def pack(model, output, *flags):
    support.linnet("pack", model, "-o", output, "--no-measure", *flags)
    return output


def extend(output, *flags):
    support.linnet("pack", *flags, "-o", output)
    return output


def weights_of(path):
    return {
        tensor.name: numpy_helper.to_array(tensor) for tensor in onnx.load(path).graph.initializer
    }


def save_with(source, target, weights):
    """A copy of an ONNX file, and of any config, in which some initializers are replaced."""
    model = onnx.load(source)
    for tensor in model.graph.initializer:
        if tensor.name in weights:
            tensor.CopyFrom(numpy_helper.from_array(weights[tensor.name], tensor.name))
    onnx.save(model, target)
    if (config := source.with_suffix(".onnx.json")).exists():
        target.with_suffix(".onnx.json").write_bytes(config.read_bytes())
    return target


def nudged(array, seed=0, size=0.1):
    noise = np.random.default_rng(seed).normal(0, size * (array.std() or 1), array.shape)
    return (array + noise).astype(array.dtype)


class Voices:
    """A tiny voice as ONNX and LEF, and a variant with other filters in its vocoder."""

    def __init__(self, folder):
        self.onnx = make_voice(folder)
        self.base = pack(self.onnx, folder / "base.lef", "--name", "tiny", "--version", "3.1")
        self.weights = weights_of(self.onnx)
        filters = [name for name, array in self.weights.items() if array.ndim == 3]
        self.changed = {name: nudged(self.weights[name], size=0.5) for name in filters[-3:]}
        self.variant = save_with(self.onnx, folder / "variant.onnx", self.changed)
        self.extension = self.extend(folder / "bright.lefx")

    def extend(self, output, *flags):
        return extend(output, self.variant, "--base", self.base, *flags)


def spoken(voice, *flags, text=TEXT):
    raw = support.linnet("speak", text, "--voice", voice, "--raw", *flags, text=False).stdout
    return np.frombuffer(raw, "<i2")


def attach(kind, handle, path, plugins=(), **fields):
    names = texts([str(plugin) for plugin in plugins])
    options = capi.struct("linnet_attach_options", plugin_count=len(plugins), **fields)
    options.plugins = ctypes.addressof(names)
    with owned("extension", "extension_load", path) as extension:
        capi.call(f"linnet_{kind}_attach", handle, extension, options)


def attached(kind, handle):
    """The name, the blend and whether it is only a dependency, for each."""
    info, found = capi.struct("linnet_extension_info"), []
    with owned("extension_list", f"{kind}_list_extensions", handle) as extensions:
        for index in range(capi.make("linnet_extension_list_get_count", extensions)):
            capi.call("linnet_extension_list_get_info", extensions, index, info)
            assert json.loads(info.manifest)["name"] == info.name.decode()
            found.append((info.name.decode(), info.blend, bool(info.is_dependency)))
    return found


@contextlib.contextmanager
def engine_with(voice, *extensions, **options):
    with speech_api.loaded(voice) as engine:
        for extension in extensions:
            attach("engine", engine, extension, **options)
        yield engine


def synthesized(engine, text=TEXT, **fields):
    function = "linnet_engine_synthesize" + ("_ssml" if text.startswith("<") else "")
    options = capi.struct("linnet_speech_options", **fields)
    return speech_api.samples_of(capi.make(function, engine, text, options))
