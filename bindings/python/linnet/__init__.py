"""Linnet runs neural networks on this device: to speak, listen, see and write.

    audio = linnet.Voice("en_US-ljspeech-medium").speak("Hello there.")
    outputs = linnet.load("model.onnx")(inputs)

Calls release the GIL, and Ctrl-C interrupts them. Warnings go to the logger "linnet".
"""

import importlib
from typing import TYPE_CHECKING, Any

from linnet import _native, dsp, npu
from linnet._loading import ModelOptions
from linnet._streams import Stream
from linnet.audio import Audio, Timing, play
from linnet.errors import (
    CancelledError,
    DeviceError,
    Error,
    FileError,
    InvalidArgumentError,
    ModelError,
    OutOfMemoryError,
    RunError,
    TimedOutError,
    UnsupportedError,
)
from linnet.graph import Graph, Value
from linnet.language import Embedder, Generation, GenerationOptions, LanguageModel, Tokenizer
from linnet.model import Device, Model, Port, devices, load
from linnet.operators import Operator, TensorType, operator
from linnet.packing import PackOptions, PackReport, pack
from linnet.session import (
    ExecutionMode,
    GraphOptimizationLevel,
    InferenceSession,
    ModelMetadata,
    NodeArg,
    RunOptions,
    SessionOptions,
    get_available_providers,
    get_device,
    set_default_logger_severity,
)
from linnet.shortcuts import (
    chat,
    classify,
    detect,
    embed,
    extract,
    generate,
    sing,
    speak,
    transcribe,
)
from linnet.speech import SongOptions, SpeechOptions, Voice
from linnet.transcription import Segment, Transcriber, Transcription, TranscriptionOptions
from linnet.vision import (
    Classification,
    Classifier,
    Detection,
    Detector,
    Excerpt,
    Extractor,
    Page,
    PictureOptions,
)

__version__ = _native.version()

__all__ = [
    "Audio",
    "CancelledError",
    "Classification",
    "Classifier",
    "Detection",
    "Detector",
    "Device",
    "DeviceError",
    "Embedder",
    "Error",
    "Excerpt",
    "ExecutionMode",
    "Extractor",
    "FileError",
    "Generation",
    "GenerationOptions",
    "Graph",
    "GraphOptimizationLevel",
    "InferenceSession",
    "InvalidArgumentError",
    "LanguageModel",
    "Model",
    "ModelError",
    "ModelMetadata",
    "ModelOptions",
    "NodeArg",
    "Operator",
    "OutOfMemoryError",
    "PackOptions",
    "PackReport",
    "Page",
    "PictureOptions",
    "Port",
    "RunError",
    "RunOptions",
    "Segment",
    "SessionOptions",
    "SongOptions",
    "SpeechOptions",
    "Stream",
    "TensorType",
    "TimedOutError",
    "Timing",
    "Tokenizer",
    "Transcriber",
    "Transcription",
    "TranscriptionOptions",
    "UnsupportedError",
    "Value",
    "Voice",
    "chat",
    "classify",
    "detect",
    "devices",
    "dsp",
    "embed",
    "extract",
    "generate",
    "get_available_providers",
    "get_device",
    "load",
    "npu",
    "operator",
    "pack",
    "play",
    "set_default_logger_severity",
    "sing",
    "speak",
    "transcribe",
]

if TYPE_CHECKING:
    from linnet import backend as backend
    from linnet import ray as ray
    from linnet import torch as torch
    from linnet.torch import from_torch as from_torch
else:

    def __getattr__(name: str) -> Any:
        """The parts that need onnx, Ray or PyTorch are imported at their first use."""
        if name in ("backend", "ray", "torch"):
            return importlib.import_module(f"linnet.{name}")
        if name == "from_torch":
            return importlib.import_module("linnet.torch").from_torch
        raise AttributeError(f"module 'linnet' has no attribute '{name}'")
