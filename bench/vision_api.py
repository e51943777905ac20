"""Classifying through the shared library, as an application would."""

import ctypes
from ctypes import POINTER, byref, c_char_p, c_double, c_int64, c_size_t

from bench.library import Handle, ModelOptions, Struct, call, fields


class _ClassifierOptions(Struct):
    _fields_ = fields(model=POINTER(ModelOptions))


class _Finding(Struct):
    _fields_ = fields(id=c_int64, label=c_char_p, score=c_double)


class _Image(Handle):
    kind = "image"


class _Findings(Handle):
    kind = "findings"


class Classifier(Handle):
    kind = "classifier"

    def __init__(self, name: str, threads: int) -> None:
        options = _ClassifierOptions(model=ctypes.pointer(ModelOptions(threads=threads)))
        super().__init__("classifier_load", name.encode(), byref(options))

    def classify(self, path: str) -> list[tuple[int, float]]:
        """The five likeliest classes, with their scores."""
        best = [_Finding() for _ in range(5)]
        with (
            _Image("image_load", path.encode()) as image,
            _Findings("classifier_run", self.handle, image.handle, None) as findings,
        ):
            for index, finding in enumerate(best):
                call("findings_get", findings.handle, c_size_t(index), byref(finding))
        return [(finding.id, finding.score) for finding in best]
